//! The life of one connection to the server: a handshake, then calls, each within its limits.

use std::convert::Infallible;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use arrow_flight::flight_service_server::FlightServiceServer;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use psi_core::{Result, error};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio_rustls::LazyConfigAcceptor;
use tokio_rustls::server::TlsStream;
use tonic::body::Body;
use tower::ServiceExt;

use super::call_slots::CallSlots;
use super::connection_slots::{Activity, ConnectionSlots};
use super::duplex::{FRAME_BYTES, WIDE_WINDOW_BYTES};
use super::handler::Call;
use super::limits::{
    HANDSHAKE_TIMEOUT, IDLE_TIMEOUTS, MAX_CALLS, MAX_CONNECTIONS, MAX_HANDSHAKES, MAX_LOOKUPS,
    MAX_WIDE_WINDOWS, PARTNER, Quota, STRANGERS,
};
use super::socket::{Socket, WRITE_BYTES};
use super::status::to_status;
use super::tls;
use super::waiter::Waiter;
use crate::{Identity, Service};

/// What every connection shares.
pub struct Shared {
    pub service: Arc<dyn Service>,
    pub waiter: Waiter,
    /// A permit for each call's thread. A server that stops takes them all.
    pub threads: Arc<Semaphore>,
    lookups: Arc<Semaphore>,
    wide_windows: Arc<Semaphore>,
    call_slots: CallSlots,
    handshakes: ConnectionSlots<IpAddr>,
    strangers: ConnectionSlots<IpAddr>,
    partners: ConnectionSlots<Identity>,
}

impl Shared {
    pub fn new(service: Arc<dyn Service>, waiter: Waiter) -> Self {
        Self {
            service,
            waiter,
            threads: Semaphore::new(MAX_CALLS).into(),
            lookups: Semaphore::new(MAX_LOOKUPS).into(),
            wide_windows: Semaphore::new(MAX_WIDE_WINDOWS).into(),
            call_slots: CallSlots::default(),
            handshakes: ConnectionSlots::new(MAX_HANDSHAKES, MAX_HANDSHAKES),
            strangers: ConnectionSlots::new(STRANGERS.connections, STRANGERS.connections),
            partners: ConnectionSlots::new(MAX_CONNECTIONS, PARTNER.connections),
        }
    }

    /// Returns when the connection has ended, for whatever reason.
    pub async fn converse(self: Arc<Self>, socket: TcpStream, address: IpAddr) -> Option<()> {
        let source = source_of(address);
        let handshake = self.handshake(socket);
        let (mut stream, peer, known) =
            self.handshakes.take(source)?.keep_for(HANDSHAKE_TIMEOUT, handshake).await??;
        let (slot, quota) = if known {
            (self.partners.take(peer)?, &PARTNER)
        } else {
            (self.strangers.take(source)?, &STRANGERS)
        };
        let wide_window = known.then(|| self.wide_windows.clone().try_acquire_owned().ok()).flatten();
        let window_bytes = if wide_window.is_some() { WIDE_WINDOW_BYTES } else { quota.window_bytes };
        if wide_window.is_some() {
            stream.get_mut().1.set_buffer_limit(Some(WRITE_BYTES));
        }
        let timeout = self.waiter.timeout.silence;
        let caller = Caller { peer, known, quota, activity: slot.activity.clone(), shared: self };
        let answer = service_fn(move |request| {
            let answer = caller.clone().answer(request);
            async { Ok::<_, Infallible>(answer.await.unwrap_or_else(|error| to_status(&error).into_http())) }
        });
        let connection = hyper::server::conn::http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(timeout)
            .keep_alive_timeout(timeout)
            .max_concurrent_streams(quota.calls_per_connection)
            .max_frame_size(FRAME_BYTES.min(window_bytes))
            .initial_stream_window_size(window_bytes)
            .initial_connection_window_size(window_bytes)
            .serve_connection(TokioIo::new(stream), answer);
        let connection = tokio::time::timeout(quota.lifetime, connection);
        slot.keep_for(timeout.saturating_mul(IDLE_TIMEOUTS), connection).await.map(drop)
    }

    /// Also says whether the peer is a partner. One that does not even begin TLS costs the database nothing.
    async fn handshake(&self, socket: TcpStream) -> Option<(TlsStream<Socket>, Identity, bool)> {
        let hello = LazyConfigAcceptor::new(Default::default(), Socket::new(socket).ok()?).await.ok()?;
        let config = self.look_up(|service| tls::server_config(&service.keypair()?)).await?.ok()?;
        let stream = hello.into_stream(config).await.ok()?;
        let peer = tls::peer_identity(stream.get_ref().1)?;
        Some((stream, peer, self.look_up(move |service| service.knows(peer)).await?))
    }

    /// The thread keeps the turn, since it goes on when the handshake is given up.
    async fn look_up<T: Send + 'static>(
        &self,
        ask: impl FnOnce(&dyn Service) -> T + Send + 'static,
    ) -> Option<T> {
        let turn = self.lookups.clone().acquire_owned().await.ok()?;
        let service = self.service.clone();
        let answer = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            ask(&*service)
        });
        answer.await.ok()
    }
}

/// The other end of a connection.
#[derive(Clone)]
struct Caller {
    peer: Identity,
    known: bool,
    quota: &'static Quota,
    activity: Activity,
    shared: Arc<Shared>,
}

impl Caller {
    /// A call needs its slot before any of its message is read, so those without one hold no memory.
    async fn answer(self, request: Request<Incoming>) -> Result<Response<Body>> {
        let Self { peer, known, quota, activity, shared } = self;
        let slot = shared.call_slots.take(known.then_some(peer), quota.calls)?;
        let timeout = shared.waiter.timeout.silence;
        let call = Call { peer, shared, slot: slot.into(), working: activity.begin().into() };
        let flight = FlightServiceServer::new(call).max_decoding_message_size(quota.message_bytes);
        let Ok(response) = tokio::time::timeout(timeout, flight.oneshot(request)).await.map_err(|_| {
            error!(Timeout, "timed out: the call had not begun after {} s", timeout.as_secs_f64())
        })?;
        Ok(response)
    }
}

/// Whoever has one IPv6 address has the whole /64.
fn source_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
