//! Lists of column names, as `key` and its kin spell them.

use std::collections::HashSet;

use psi_core::error::printable;
use psi_core::{Result, ensure};

/// Names parted by commas within an alternative and by bars between them.
///
/// A name stands as it is, spaces and all, or in double quotes if it holds one of the separators.
pub fn alternatives(parameter: &str, text: &str) -> Result<Vec<Vec<String>>> {
    let names = |alternative| split(alternative, ',').into_iter().map(unquote).collect::<Vec<_>>();
    let parsed: Vec<_> = split(text, '|').into_iter().map(names).collect();
    let named = parsed.iter().flatten().all(|name| !name.is_empty() && !name.contains('\0'));
    ensure!(named, BadArgument, "{parameter} := '{}' lacks a column's name", printable(text, 80));
    Ok(parsed)
}

/// Distinct names parted by commas.
pub fn list(parameter: &str, text: &str) -> Result<Vec<String>> {
    let mut parsed = alternatives(parameter, text)?;
    let names = parsed.remove(0);
    let shown = printable(text, 80);
    let distinct = names.iter().collect::<HashSet<_>>().len() == names.len();
    ensure!(
        parsed.is_empty() && distinct,
        BadArgument,
        "{parameter} takes different columns parted by commas, not '{shown}'"
    );
    Ok(names)
}

pub fn single(parameter: &str, text: &str) -> Result<String> {
    let mut names = alternatives(parameter, text)?.concat();
    ensure!(names.len() == 1, BadArgument, "{parameter} takes one column, not '{}'", printable(text, 80));
    Ok(names.remove(0))
}

/// A name as it stands in a list.
pub fn written(name: &str) -> String {
    let is_plain = !name.contains([',', '|', '"']) && name.trim() == name;
    if is_plain { name.to_owned() } else { super::source::quoted(name) }
}

/// The reverse of [`list`].
pub fn written_list(names: &[String]) -> String {
    names.iter().map(|name| written(name)).collect::<Vec<_>>().join(", ")
}

fn split(text: &str, separator: char) -> Vec<&str> {
    // A lone quote, as in `size 5"`, is part of a name.
    let paired = text.matches('"').count().is_multiple_of(2);
    let mut quoted = false;
    let parts = text.split(|c| {
        quoted ^= paired && c == '"';
        c == separator && !quoted
    });
    parts.collect()
}

fn unquote(name: &str) -> String {
    let name = name.trim();
    let inner = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let inner = inner.filter(|inner| !inner.replace("\"\"", "").contains('"'));
    inner.map_or_else(|| name.to_owned(), |inner| inner.replace("\"\"", "\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stand_bare_or_quoted() {
        let parsed = alternatives("key", r#" e mail | "a,|""b" , Work "E-Mail" "#).unwrap();
        assert_eq!(parsed, [vec!["e mail"], vec![r#"a,|"b"#, r#"Work "E-Mail""#]]);
        assert!(alternatives("key", "a,").is_err());
        assert!(single("id", "a, b").is_err());
    }
}
