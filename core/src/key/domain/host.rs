//! Finds the host in a URL, an e-mail address or a bare name.

use super::{IP_ADDRESS, MALFORMED};
use crate::key::{Invalid, cell};

const SEVERAL: Invalid = "several values; keep one a row";

/// About the longest URL that web servers take.
const MAX_BYTES: usize = 8192;

pub struct Location<'a> {
    /// As written, and not yet checked.
    pub host: &'a str,
    /// Whether the value points below the site's front page.
    pub has_path: bool,
}

impl<'a> Location<'a> {
    pub fn parse(value: &'a str) -> Result<Self, Invalid> {
        if value.len() > MAX_BYTES {
            return Err(cell::TOO_LONG);
        }
        let value = unwrapped(value)?;
        let url = after_scheme(value);
        let rest = url.unwrap_or(value);
        let (authority, path) = rest.split_at(rest.find(['/', '\\', '?', '#']).unwrap_or(rest.len()));
        if authority.contains([',', ';']) || continues_a_list(path) {
            return Err(SEVERAL);
        }
        // medium.com/@ann is a URL, but ann.lee/sales@acme.com is an address, and not at ann.lee.
        let ends_in_a_host = path.rsplit_once('@').is_some_and(|(user, _)| !user.ends_with(['/', '=']));
        if url.is_none() && ends_in_a_host && !path.contains('=') {
            return Err(MALFORMED);
        }
        let host = match authority.split_once('@') {
            Some((_, host)) if host.contains('@') => return Err(SEVERAL),
            Some((_, host)) => host,
            None => authority,
        };
        if host.strip_prefix('[').is_some_and(|rest| rest.contains(']')) {
            return Err(IP_ADDRESS);
        }
        let host = host.split_once(':').filter(|(_, port)| cell::is_digits(port)).map_or(host, |(h, _)| h);
        let page = path.split(['?', '#']).next().unwrap_or_default();
        Ok(Self { host: host.strip_prefix("*.").unwrap_or(host), has_path: page.len() > 1 })
    }
}

/// Drops quotes, a list's trailing separator, and the name in `Ann Lee <ann@acme.com>`.
fn unwrapped(value: &str) -> Result<&str, Invalid> {
    let value = value.trim_matches(|c| matches!(c, '"' | '\'' | ',' | ';' | ' ') || cell::is_invisible(c));
    match value.strip_suffix('>').and_then(|value| value.split_once('<')) {
        Some((_, inside)) if inside.contains('<') => Err(SEVERAL),
        Some((name, inside)) if name.contains('@') && name.trim_matches(['"', '\'', ' ']) != inside => {
            Err(SEVERAL)
        }
        Some((_, inside)) => Ok(inside.trim()),
        None => Ok(value),
    }
}

/// What follows `spec://`, `//` or `mailto:`, or one of the usual slips in typing them.
fn after_scheme(value: &str) -> Option<&str> {
    let (spec, rest) = value.split_at(value.bytes().take_while(u8::is_ascii_alphanumeric).count());
    let is = |name: &str| spec.eq_ignore_ascii_case(name);
    if is("mailto") {
        rest.strip_prefix(':')
    } else if (is("http") || is("https")) && rest.starts_with([':', '/']) {
        let rest = rest.trim_start_matches([':', '/', '\\']);
        // A form that adds the spec does so even if the user typed one.
        let again = cell::strip_prefix(rest, "http://").or_else(|| cell::strip_prefix(rest, "https://"));
        Some(again.unwrap_or(rest))
    } else {
        rest.strip_prefix(if spec.is_empty() { "//" } else { "://" })
    }
}

/// A path may hold spaces and commas, but not before what looks like another site.
fn continues_a_list(path: &str) -> bool {
    let mut items = path.split([' ', '\t', '\n', ',', ';', '|']).skip(1);
    items.any(|item| {
        item.contains("://")
            || item.split('/').next().and_then(psi_suffix::registrable).is_some_and(|site| site.is_listed)
    })
}
