//! E-mail addresses.

use super::Invalid;

/// Lower-cased and otherwise untouched, as everyone who hashes addresses does it.
pub fn plain(value: &str, out: &mut String) -> Result<(), Invalid> {
    let (user, domain) = value.split_once('@').ok_or("no @ sign")?;
    if user.is_empty() || domain.is_empty() {
        return Err("nothing before or after the @ sign");
    }
    if domain.contains('@') {
        return Err("more than one @ sign");
    }
    if !value.bytes().all(|byte| byte.is_ascii_graphic()) && value.contains(char::is_whitespace) {
        return Err("white space inside");
    }
    if value.is_ascii() {
        out.push_str(value);
        out.make_ascii_lowercase();
    } else {
        out.push_str(&value.to_lowercase());
    }
    Ok(())
}
