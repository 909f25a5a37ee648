//! The way to a partner: direct, or through an HTTP proxy. TLS runs from end to end either way.

use std::fmt;

use psi_core::{Result, ensure, error};

use crate::Url;

#[derive(Clone)]
pub struct Route {
    pub url: Url,
    pub proxy: Option<Proxy>,
}

/// One that takes `CONNECT`.
#[derive(Clone)]
pub struct Proxy(pub(crate) Url);

impl Proxy {
    /// Reads `http://host:port`. The error does not repeat the text, which may hold a password.
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(
            !text.contains('@'),
            BadArgument,
            "proxy takes no user name or password, which would be stored and sent in the clear; have the proxy admit \
             this machine by its address"
        );
        let text = text.trim().trim_end_matches('/');
        let address = text.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("http"));
        let has_port = text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        let url = address.filter(|_| has_port).and_then(|(_, address)| Url::host_and_port(address));
        url.map(Self).ok_or_else(|| error!(BadArgument, "proxy must be like 'http://proxy.example.com:3128'"))
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "http://{}", self.0.authority())
    }
}

impl From<Url> for Route {
    fn from(url: Url) -> Self {
        Self { url, proxy: None }
    }
}
