//! Where a partner listens.

use std::fmt;
use std::net::SocketAddr;

use psi_core::error::printable;
use psi_core::{Result, ensure, error};

const SCHEME: &str = "grpc+tls";
const DEFAULT_PORT: u16 = 7433;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Url {
    /// A name or an address; an IPv6 address has no brackets here.
    pub host: String,
    pub port: u16,
}

impl Url {
    /// Reads `grpc+tls://host:port`, where the scheme and the port may be left out.
    pub fn parse(text: &str) -> Result<Self> {
        let shown = printable(text, 100);
        let (scheme, rest) = text.trim().split_once("://").unwrap_or((SCHEME, text.trim()));
        ensure!(
            scheme.eq_ignore_ascii_case(SCHEME),
            BadArgument,
            "the url '{shown}' must start with {SCHEME}://; there is no mode without TLS"
        );
        Self::host_and_port(rest.trim_end_matches('/')).ok_or_else(|| {
            error!(
                BadArgument,
                "'{shown}' is not a host and a port; write it like 'db.example.com:{DEFAULT_PORT}'"
            )
        })
    }

    /// The host and the port.
    pub(crate) fn authority(&self) -> String {
        let Self { host, port } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }

    pub(crate) fn host_and_port(text: &str) -> Option<Self> {
        let (host, port) = match text.strip_prefix('[') {
            Some(rest) => {
                rest.split_once(']').filter(|(host, _)| host.parse::<std::net::Ipv6Addr>().is_ok())?
            }
            None => {
                let (host, port) = text.split_at(text.find(':').unwrap_or(text.len()));
                let name =
                    !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
                name.then_some((host, port))?
            }
        };
        let port = if port.is_empty() { DEFAULT_PORT } else { port.strip_prefix(':')?.parse().ok()? };
        Some(Self { host: host.to_owned(), port })
    }
}

impl From<SocketAddr> for Url {
    fn from(address: SocketAddr) -> Self {
        Self { host: address.ip().to_string(), port: address.port() }
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}://{}", self.authority())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_completed_or_refused() {
        for (text, full) in [
            ("grpc+tls://a.example:1/", "grpc+tls://a.example:1"),
            ("a.example", "grpc+tls://a.example:7433"),
            ("[::1]:0", "grpc+tls://[::1]:0"),
        ] {
            assert_eq!(Url::parse(text).unwrap().to_string(), full);
        }
        for bad in ["grpc://a:1", "https://a", "", ":1", "a:x", "a:70000", "a b", "a/b", "[x]:1", "::1"] {
            assert!(Url::parse(bad).is_err(), "{bad}");
        }
    }
}
