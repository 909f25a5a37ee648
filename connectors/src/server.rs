//! The publisher's end: a listener, and the life of each connection.

use std::collections::HashMap;
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use psi_core::{Cancel, Result, error};
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_rustls::TlsAcceptor;

use crate::flight::Session;
use crate::link::{FLOW_WINDOW_BYTES, FRAME_BYTES, MAX_MESSAGE_BYTES, Waiter};
use crate::{Identity, Keypair, Link, Offer, Patience, Query, Ticket, Url, tls};

const MAX_HANDSHAKES: usize = 256;
const MAX_CALLS: u32 = 128;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// What one identity may hold at a time, so that none can starve the others.
struct Quota {
    connections: usize,
    calls: usize,
    calls_per_connection: u32,
    message_bytes: usize,
    window_bytes: u32,
    lifetime: Duration,
}

const PARTNER: Quota = Quota {
    connections: 128,
    calls: 48,
    calls_per_connection: 4,
    message_bytes: MAX_MESSAGE_BYTES,
    window_bytes: FLOW_WINDOW_BYTES,
    lifetime: Duration::from_secs(7 * 86_400),
};

/// All unknown identities share this one: just enough to be told that they are unknown.
const STRANGERS: Quota = Quota {
    connections: 16,
    calls: 4,
    calls_per_connection: 1,
    message_bytes: 16 << 10,
    window_bytes: 65_535,
    lifetime: Duration::from_secs(5),
};

/// What the server asks of the database. Each call has its own thread and may block.
/// `peer` has proved that it holds that identity's key, and nothing else: it may be a stranger.
pub trait Service: Send + Sync + 'static {
    /// Asked for each connection, so that a new identity needs no restart.
    fn keypair(&self) -> Result<Keypair>;

    /// Whether a connection gets a partner's share of the server. Each call must still be checked.
    fn knows(&self, peer: Identity) -> bool;

    fn offers(
        &self,
        peer: Identity,
        query_id: &str,
        operation: &str,
        dataset: Option<&str>,
    ) -> Result<Vec<Offer>>;

    fn download(&self, peer: Identity, ticket: &Ticket, link: &mut dyn Link) -> Result<()>;

    fn query(&self, peer: Identity, query: &Query, link: &mut dyn Link) -> Result<()>;
}

/// Serves until it is dropped.
pub struct Server {
    url: Url,
    shared: Arc<Shared>,
    runtime: Runtime,
}

/// What every connection shares.
pub(crate) struct Shared {
    pub service: Arc<dyn Service>,
    pub waiter: Waiter,
    pub calls: Arc<Semaphore>,
    /// What is left of each identity's quota; `None` is the strangers'.
    shares: Mutex<HashMap<Option<Identity>, Share>>,
}

#[derive(Clone)]
struct Share {
    connections: Arc<Semaphore>,
    calls: Arc<Semaphore>,
}

impl Server {
    /// `patience.cancel` is raised when the server stops.
    pub fn start(address: &Url, service: Arc<dyn Service>, patience: Patience) -> Result<Self> {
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
        let waiter = Waiter { runtime: runtime.handle().clone(), patience };
        let shared = Arc::new(Shared {
            service,
            waiter,
            calls: Arc::new(Semaphore::new(MAX_CALLS as usize)),
            shares: Mutex::default(),
        });
        runtime.spawn(accept(listener, shared.clone()));
        Ok(Self { url, shared, runtime })
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    fn cancel(&self) -> &Cancel {
        &self.shared.waiter.patience.cancel
    }
}

impl Drop for Server {
    /// Calls under way see the flag and end first, because they wait on the runtime's timers.
    fn drop(&mut self) {
        self.cancel().cancel();
        if let Ok(all) = self.runtime.block_on(self.shared.calls.acquire_many(MAX_CALLS)) {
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
    let handshakes = Arc::new(Semaphore::new(MAX_HANDSHAKES));
    loop {
        match (listener.accept().await, handshakes.clone().try_acquire_owned()) {
            (Ok((socket, _)), Ok(place)) => drop(tokio::spawn(converse(socket, shared.clone(), place))),
            (Ok(_), Err(_)) => {}
            // Out of descriptors, most likely; some will be closed soon.
            (Err(_), _) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn converse(socket: TcpStream, shared: Arc<Shared>, handshaking: OwnedSemaphorePermit) -> Option<()> {
    socket.set_nodelay(true).ok()?;
    let handshake = async {
        let (service, _place) = (shared.service.clone(), handshaking);
        let config = tokio::task::spawn_blocking(move || tls::server_config(&service.keypair()?));
        let stream = TlsAcceptor::from(config.await.ok()?.ok()?).accept(socket).await.ok()?;
        let (service, peer) = (shared.service.clone(), tls::peer_identity(stream.get_ref().1)?);
        Some((stream, peer, tokio::task::spawn_blocking(move || service.knows(peer)).await.ok()?))
    };
    let (stream, peer, known) = tokio::time::timeout(HANDSHAKE_TIMEOUT, handshake).await.ok()??;
    let quota = if known { PARTNER } else { STRANGERS };
    let fresh = || Share {
        connections: Semaphore::new(quota.connections).into(),
        calls: Semaphore::new(quota.calls).into(),
    };
    let share = shared.shares.lock().ok()?.entry(known.then_some(peer)).or_insert_with(fresh).clone();
    let _place = share.connections.try_acquire().ok()?;

    let timeout = shared.waiter.patience.timeout;
    let session = Session { peer, shared, calls: share.calls.clone() };
    let flight = FlightServiceServer::new(session).max_decoding_message_size(quota.message_bytes);
    let connection = hyper::server::conn::http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(timeout)
        .keep_alive_timeout(timeout)
        .max_concurrent_streams(quota.calls_per_connection)
        .max_frame_size(FRAME_BYTES.min(quota.window_bytes))
        .initial_stream_window_size(quota.window_bytes)
        .initial_connection_window_size(quota.window_bytes)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(flight));
    tokio::time::timeout(quota.lifetime, connection).await.ok()?.ok()
}
