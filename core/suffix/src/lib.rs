//! The Public Suffix List, compiled once.
//!
//! `psl` holds the list as generic code, which is compiled wherever it is called and takes most of a
//! minute. Calling it only from here keeps that out of every rebuild of `psi-core`.

/// A public suffix with the label before it.
pub struct Registrable<'a> {
    pub domain: &'a str,
    /// False if the last label merely stands in for a suffix that the list lacks.
    pub is_listed: bool,
}

/// `host` is in lower case. `None` if it is no more than a suffix.
#[inline(never)]
pub fn registrable(host: &str) -> Option<Registrable<'_>> {
    let found = psl::domain(host.as_bytes())?;
    let domain = host.get(host.len() - found.as_bytes().len()..)?;
    Some(Registrable { domain, is_listed: found.suffix().is_known() })
}
