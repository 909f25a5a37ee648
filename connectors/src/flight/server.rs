//! The publisher's end: a listener.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use psi_core::{Result, error};
use tokio::runtime::Runtime;

use super::connection::Shared;
use super::limits::MAX_CALLS;
use super::waiter::Waiter;
use crate::{NotForChildren, Service, Timeout, Url};

/// Serves until it is dropped.
pub struct Server {
    url: Url,
    shared: Arc<Shared>,
    runtime: Runtime,
}

impl Server {
    /// `timeout.cancel` is raised when the server stops.
    pub fn start(address: &Url, service: Arc<dyn Service>, timeout: Timeout) -> Result<Self> {
        let runtime = runtime()?;
        let cannot_listen = |cause: std::io::Error| {
            let Url { host, port } = address;
            error!(CannotListen, "cannot listen on {host}:{port}: {cause}; choose another address or port")
        };
        let listener = TcpListener::bind((address.host.as_str(), address.port)).map_err(cannot_listen)?;
        let url = listener.local_addr().map_err(cannot_listen)?.into();
        listener.set_nonblocking(true).map_err(cannot_listen)?;
        let listener = {
            let _inside = runtime.enter();
            tokio::net::TcpListener::from_std(listener).map_err(cannot_listen)?
        };
        let waiter = Waiter { runtime: runtime.handle().clone(), timeout };
        let shared = Arc::new(Shared::new(service, waiter));
        runtime.spawn(accept(listener, shared.clone()));
        Ok(Self { url, shared, runtime })
    }

    pub fn url(&self) -> &Url {
        &self.url
    }
}

impl Drop for Server {
    /// Calls under way see the flag and end first, because they wait on the runtime's timers.
    fn drop(&mut self) {
        self.shared.waiter.timeout.cancel.cancel();
        if let Ok(all) = self.runtime.block_on(self.shared.threads.acquire_many(MAX_CALLS as u32)) {
            all.forget();
        }
    }
}

pub(crate) fn runtime() -> Result<Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(1).thread_name("psi-network").enable_all().build();
    runtime.map_err(|cause| error!(Internal, "cannot start the network thread: {cause}"))
}

async fn accept(listener: tokio::net::TcpListener, shared: Arc<Shared>) {
    let _listed = NotForChildren::new(&listener);
    loop {
        match listener.accept().await {
            Ok((socket, address)) => drop(tokio::spawn(shared.clone().converse(socket, address.ip()))),
            // Out of descriptors, most likely; some will be closed soon.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
        // The connection that has lost its slot to this one closes before the next is accepted.
        tokio::task::yield_now().await;
    }
}
