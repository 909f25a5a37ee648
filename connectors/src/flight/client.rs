//! The querier's end: a connection to one partner, made again if it closes between two calls.

use std::time::Duration;

use arrow_flight::flight_service_client::FlightServiceClient;
use arrow_flight::{Criteria, FlightData, FlightDescriptor};
use hyper_util::rt::TokioIo;
use psi_core::channel::Channel;
use psi_core::ipc;
use psi_core::key::Side;
use psi_core::wire::{self, Inquiry, Offer, Query, Ticket};
use psi_core::{Error, Result, ensure, error};
use rustls::ClientConnection;
use rustls::pki_types::ServerName;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tonic::Streaming;
use tonic::transport::{self, Endpoint};

use super::duplex::{Duplex, FRAME_BYTES, MAX_MESSAGE_BYTES, querier_window_bytes, stream_of};
use super::socket::{Socket, WRITE_BYTES};
use super::status::from_status;
use super::tls;
use super::waiter::Waiter;
use crate::{Connection, Identity, Keypair, Route, Timeout, Url, WINDOW};

/// Of all offers together: some ten thousand.
const MAX_OFFERS_BYTES: usize = 4 << 20;

pub struct Client {
    flight: FlightServiceClient<transport::Channel>,
    waiter: Waiter,
    _runtime: Background,
}

impl Client {
    pub fn connect(
        route: &Route,
        keypair: &Keypair,
        pinned: &[Identity],
        timeout: Timeout,
        memory_limit: usize,
    ) -> Result<Self> {
        let runtime = super::server::runtime()?;
        let waiter = Waiter { runtime: runtime.handle().clone(), timeout };
        let runtime = Background(Some(runtime));
        let connector = TlsConnector::from(tls::client_config(keypair, pinned)?);
        let channel = waiter.wait(open(route, connector, querier_window_bytes(memory_limit)))?;
        let flight = FlightServiceClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
        Ok(Self { flight, waiter, _runtime: runtime })
    }

    fn channel(
        &self,
        outgoing: mpsc::Sender<FlightData>,
        incoming: Streaming<FlightData>,
    ) -> Box<dyn Channel> {
        Box::new(Duplex::new(Side::Querier, self.waiter.clone(), outgoing, Some(incoming), |frame| frame))
    }
}

impl Connection for Client {
    fn offers(&mut self, inquiry: &Inquiry) -> Result<Vec<Offer>> {
        let call = self.flight.list_flights(Criteria { expression: wire::encode(inquiry)? });
        self.waiter.wait(async {
            let mut infos = call.await.map_err(|status| from_status(&status))?.into_inner();
            let mut offers = Vec::new();
            let mut bytes = 0;
            while let Some(info) = infos.message().await.map_err(|status| from_status(&status))? {
                bytes += info.app_metadata.len();
                ensure!(
                    bytes <= MAX_OFFERS_BYTES,
                    Malformed,
                    "the partner's offers are too many or too large"
                );
                offers.push(wire::decode("an offer", &info.app_metadata)?);
                if inquiry.dataset.is_some() {
                    break;
                }
            }
            Ok(offers)
        })
    }

    fn download(&mut self, ticket: &Ticket) -> Result<Box<dyn Channel>> {
        let call = self.flight.do_get(arrow_flight::Ticket::new(wire::encode(ticket)?));
        let frames = self.waiter.wait(async { call.await.map_err(|status| from_status(&status)) })?;
        // Nothing is sent in a download.
        let (outgoing, _) = mpsc::channel(1);
        Ok(self.channel(outgoing, frames.into_inner()))
    }

    fn query(&mut self, query: &Query) -> Result<Box<dyn Channel>> {
        let (outgoing, queued) = mpsc::channel(WINDOW + 1);
        let opening = FlightData::from(ipc::frame_schema())
            .with_descriptor(FlightDescriptor::new_cmd(wire::encode(query)?));
        outgoing.try_send(opening).map_err(|_| error!(Internal, "a new channel is full"))?;
        let call = self.flight.do_exchange(stream_of(queued));
        let answers = self.waiter.wait(async { call.await.map_err(|status| from_status(&status)) })?;
        Ok(self.channel(outgoing, answers.into_inner()))
    }
}

/// The first connection is made here rather than in tonic, to tell its failures apart.
async fn open(route: &Route, connector: TlsConnector, window_bytes: u32) -> Result<transport::Channel> {
    let mut first = Some(dial(route, &connector).await?);
    let target = route.clone();
    let connect = tower::service_fn(move |_| {
        let first = first.take();
        let route = target.clone();
        let connector = connector.clone();
        async move {
            let stream = match first {
                Some(stream) => Ok(stream),
                None => dial(&route, &connector).await,
            };
            stream.map(TokioIo::new).map_err(|error| std::io::Error::other(error.message()))
        }
    });
    Endpoint::from_static("http://psi")
        .max_frame_size(FRAME_BYTES)
        .initial_stream_window_size(window_bytes)
        .initial_connection_window_size(window_bytes)
        .connect_with_connector(connect)
        .await
        .map_err(|cause| unreachable(&route.url, cause))
}

async fn dial(route: &Route, connector: &TlsConnector) -> Result<TlsStream<Socket>> {
    let url = &route.url;
    let stream = route.connect().await.map_err(|cause| unreachable(url, cause))?;
    let socket = Socket::new(stream).map_err(|cause| unreachable(url, cause))?;
    // Never verified, but a proxy in front of the partner may route by it.
    let name = ServerName::try_from(url.host.clone()).map_err(|cause| unreachable(url, cause))?;
    let write_more = |tls: &mut ClientConnection| tls.set_buffer_limit(Some(WRITE_BYTES));
    connector.connect_with(name, socket, write_more).await.map_err(|cause| match tls::unexpected_identity(&cause) {
        Some(found) => error!(
            WrongIdentity,
            "the server at {url} has the wrong identity, {found}; check the url, and trust a new identity \
             (psi.add_partner) only after the partner confirms it"
        ),
        None => unreachable(url, format_args!("the TLS handshake failed ({cause})")),
    })
}

fn unreachable(url: &Url, cause: impl std::fmt::Display) -> Error {
    error!(
        Unreachable,
        "cannot reach {url}: {cause}; check the url, the firewall, and that psi.serve runs there"
    )
}

/// A runtime whose end does not wait for a name lookup that hangs.
struct Background(Option<Runtime>);

impl Drop for Background {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_timeout(Duration::from_millis(100));
        }
    }
}
