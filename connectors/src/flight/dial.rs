//! Opening the socket at the start of a [`Route`].

use std::fmt;

use hyper::Uri;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tower::ServiceExt;

use crate::{Route, Url};

impl Route {
    /// The error says why the partner cannot be reached.
    pub(crate) async fn connect(&self) -> Result<TcpStream, String> {
        let Some(proxy) = &self.proxy else {
            return connect(&self.url).await.map_err(|cause| cause.to_string());
        };
        let failed = |cause: &dyn fmt::Display| format!("the proxy {proxy} gave no way there ({cause})");
        let uri =
            |url: &Url| format!("http://{}", url.authority()).parse::<Uri>().map_err(|cause| failed(&cause));
        let mut stream = Some(connect(&proxy.0).await.map_err(|cause| failed(&cause))?);
        let connected = tower::service_fn(move |_| {
            std::future::ready(
                stream
                    .take()
                    .map(TokioIo::new)
                    .ok_or_else(|| std::io::Error::other("the connection is used up")),
            )
        });
        let tunnel = Tunnel::new(uri(&proxy.0)?, connected).oneshot(uri(&self.url)?).await;
        tunnel.map(TokioIo::into_inner).map_err(|cause| failed(&cause))
    }
}

async fn connect(url: &Url) -> std::io::Result<TcpStream> {
    TcpStream::connect((url.host.as_str(), url.port)).await
}
