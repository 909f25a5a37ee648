//! Internet domains.

mod host;
mod providers;

use std::borrow::Cow;

use host::Location;
use idna::AsciiDenyList;

use super::{Invalid, Region, cell, filler};

/// Why `company_domain` skips a value. A contact list is expected to hold many of these.
pub const FREE_MAIL: Invalid = "free-mail provider";

const MALFORMED: Invalid = "not a host, URL or e-mail address";
const ONLY_SUFFIX: Invalid = "no name before the public suffix";
const IP_ADDRESS: Invalid = "IP address";

/// The public suffix and the label before it, in lower case and Punycode.
pub fn registrable(value: &str, _: Option<Region>, out: &mut String) -> Result<(), Invalid> {
    let host = ascii_host(Location::parse(value)?.host)?;
    out.push_str(split(&host)?.1);
    Ok(())
}

/// The same, unless unrelated companies share the domain.
pub fn company(value: &str, _: Option<Region>, out: &mut String) -> Result<(), Invalid> {
    let location = Location::parse(value)?;
    let host = ascii_host(location.host)?;
    let (subdomain, domain) = split(&host)?;
    if providers::is_free_mail(domain) {
        return Err(FREE_MAIL);
    }
    if (location.has_path || !subdomain.is_empty()) && providers::hosts_others(domain) {
        return Err("page on a shared site");
    }
    out.push_str(domain);
    Ok(())
}

fn ascii_host(host: &str) -> Result<Cow<'_, str>, Invalid> {
    // Punycode takes quadratic time. A host has at most 253 characters, of up to four bytes.
    if host.len() > 4 * 253 {
        return Err(cell::TOO_LONG);
    }
    let mut host = idna::domain_to_ascii_cow(host.as_bytes(), AsciiDenyList::URL).map_err(|_| MALFORMED)?;
    if host.ends_with('.') {
        host.to_mut().pop();
    }
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
    };
    if host.len() > 253 || !host.split('.').all(is_label) {
        return Err(MALFORMED);
    }
    // The suffix list would take the last two numbers of an address for a domain.
    match host.rsplit_once('.') {
        Some((_, last)) if last.starts_with(|c: char| c.is_ascii_digit()) => {
            Err(if host.split('.').count() == 4 { IP_ADDRESS } else { MALFORMED })
        }
        _ => Ok(host),
    }
}

/// The labels before the registrable domain, empty for a mere `www`, and that domain.
fn split(host: &str) -> Result<(&str, &str), Invalid> {
    let domain = psi_suffix::registrable(host).ok_or(ONLY_SUFFIX)?.domain;
    // `www.gov.uk` is the site of `gov.uk`, and `www.acme` has lost its suffix. The list itself excepts `www.ck`.
    if domain.starts_with("www.") && domain != "www.ck" {
        return Err(ONLY_SUFFIX);
    }
    if filler::DOMAINS.contains(&domain) {
        return Err(cell::PLACEHOLDER);
    }
    let subdomain = &host[..host.len() - domain.len()];
    let subdomain = if subdomain == "www." { "" } else { subdomain };
    // Under a mistyped or unlisted suffix such as com.uk, every company would be that suffix.
    let looks_like_suffix = domain.split_once('.').is_some_and(|(name, country)| {
        country.len() == 2 && matches!(name, "ac" | "co" | "com" | "edu" | "gov" | "net" | "org")
    });
    if looks_like_suffix && !subdomain.is_empty() {
        return Err("unknown public suffix");
    }
    Ok((subdomain, domain))
}
