//! E-mail addresses.

use super::{Invalid, Region};

/// Lower-cased and otherwise untouched, as everyone who hashes addresses does it.
pub fn plain(value: &str, _: Option<Region>, out: &mut String) -> Result<(), Invalid> {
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

/// As Google's advertising products ask: white space goes, and Gmail has two domains.
pub fn google(value: &str, region: Option<Region>, out: &mut String) -> Result<(), Invalid> {
    if value.contains(char::is_whitespace) {
        plain(&value.replace(char::is_whitespace, ""), region, out)?;
    } else {
        plain(value, region, out)?;
    }
    gmail(&["@gmail.com", "@googlemail.com"], out)
}

/// As Unified ID 2.0 asks: only gmail.com is special.
pub fn uid2(value: &str, region: Option<Region>, out: &mut String) -> Result<(), Invalid> {
    plain(value, region, out)?;
    gmail(&["@gmail.com"], out)
}

/// Gmail delivers to one mailbox whatever the dots, and whatever follows a plus sign.
fn gmail(domains: &[&str], address: &mut String) -> Result<(), Invalid> {
    let Some(domain) = domains.iter().find(|&domain| address.ends_with(domain)) else { return Ok(()) };
    address.truncate(address.find('+').unwrap_or(address.len() - domain.len()));
    address.retain(|c| c != '.');
    if address.is_empty() {
        return Err("nothing before or after the @ sign");
    }
    address.push_str(domain);
    Ok(())
}
