//! Arrow Flight's calls, handed to a [`Service`](crate::Service) on threads of their own.

use std::sync::Arc;

use arrow_flight::flight_service_server::FlightService;
use arrow_flight::{
    Action, ActionType, Criteria, Empty, FlightData, FlightDescriptor, FlightInfo, HandshakeRequest,
    HandshakeResponse, PollInfo, PutResult, SchemaResult,
};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use psi_core::channel::Channel;
use psi_core::crypto::secret::random_id;
use psi_core::ipc;
use psi_core::key::Side;
use psi_core::wire::{self, Inquiry, Query, Ticket};
use psi_core::{Cancel, Result, error};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tonic::{Request, Response, Status, Streaming};

use super::call_slots::CallSlot;
use super::connection::Shared;
use super::connection_slots::Working;
use super::duplex::{Duplex, stream_of};
use super::status::to_status;
use crate::{Identity, Service};

type Reply<T> = std::result::Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, std::result::Result<T, Status>>;

/// One call that has been let in.
pub struct Call {
    pub peer: Identity,
    pub shared: Arc<Shared>,
    /// Held for as long as the call holds memory: by its thread, and by replies that are not yet sent.
    pub slot: Arc<CallSlot>,
    /// Held by its thread alone, so that a peer which never reads the last replies counts as idle.
    pub working: Arc<Working>,
}

#[tonic::async_trait]
impl FlightService for Call {
    type ListFlightsStream = Replies<FlightInfo>;
    type DoGetStream = Replies<FlightData>;
    type DoExchangeStream = Replies<FlightData>;
    type HandshakeStream = Replies<HandshakeResponse>;
    type DoPutStream = Replies<PutResult>;
    type DoActionStream = Replies<arrow_flight::Result>;
    type ListActionsStream = Replies<ActionType>;

    async fn list_flights(&self, request: Request<Criteria>) -> Reply<Self::ListFlightsStream> {
        let peer = self.peer;
        let expression = request.into_inner().expression;
        let call = self.spawn(move |service| {
            let inquiry = match expression.is_empty() {
                true => Inquiry { query_id: random_id(), operation: "offers".to_owned(), dataset: None },
                false => wire::decode("the criteria", &expression)?,
            };
            let offers = service.offers(peer, &inquiry)?;
            let infos = offers.iter().map(|offer| {
                let path = FlightDescriptor::new_path(vec![offer.dataset.clone()]);
                Ok(FlightInfo::new().with_descriptor(path).with_app_metadata(wire::encode(offer)?))
            });
            infos.collect::<Result<Vec<_>>>()
        })?;
        Ok(self.reply(stream::iter(outcome(call).await?).map(Ok)))
    }

    async fn do_get(&self, request: Request<arrow_flight::Ticket>) -> Reply<Self::DoGetStream> {
        let peer = self.peer;
        let ticket: Ticket =
            wire::decode("the ticket", &request.into_inner().ticket).map_err(|e| to_status(&e))?;
        self.answer(None, move |service, channel| service.download(peer, &ticket, channel))
    }

    async fn do_exchange(&self, request: Request<Streaming<FlightData>>) -> Reply<Self::DoExchangeStream> {
        let peer = self.peer;
        let mut frames = request.into_inner();
        let command =
            frames.message().await?.and_then(|frame| frame.flight_descriptor).unwrap_or_default().cmd;
        let query: Query = wire::decode("the query's descriptor", &command).map_err(|e| to_status(&e))?;
        self.answer(Some(frames), move |service, channel| service.query(peer, &query, channel))
    }

    async fn handshake(&self, _: Request<Streaming<HandshakeRequest>>) -> Reply<Self::HandshakeStream> {
        unsupported()
    }

    async fn get_flight_info(&self, _: Request<FlightDescriptor>) -> Reply<FlightInfo> {
        unsupported()
    }

    async fn poll_flight_info(&self, _: Request<FlightDescriptor>) -> Reply<PollInfo> {
        unsupported()
    }

    async fn get_schema(&self, _: Request<FlightDescriptor>) -> Reply<SchemaResult> {
        unsupported()
    }

    async fn do_put(&self, _: Request<Streaming<FlightData>>) -> Reply<Self::DoPutStream> {
        unsupported()
    }

    async fn do_action(&self, _: Request<Action>) -> Reply<Self::DoActionStream> {
        unsupported()
    }

    async fn list_actions(&self, _: Request<Empty>) -> Reply<Self::ListActionsStream> {
        unsupported()
    }
}

impl Call {
    /// Streams the schema, then whatever `work` sends, then its error if it has one.
    fn answer(
        &self,
        incoming: Option<Streaming<FlightData>>,
        work: impl FnOnce(&dyn Service, &dyn Channel) -> Result<()> + Send + 'static,
    ) -> Reply<Replies<FlightData>> {
        // A query goes on computing while a whole batch of its answers is sent.
        let (outgoing, queued) = mpsc::channel(if incoming.is_some() { 4 } else { 2 });
        let channel = Duplex::new(Side::Publisher, self.shared.waiter.clone(), outgoing, incoming, Ok);
        let call = self.spawn(move |service| work(service, &channel))?;
        let failure = stream::once(outcome(call)).filter_map(|outcome| async { outcome.err().map(Err) });
        let schema = stream::iter([Ok(ipc::frame_schema().into())]);
        Ok(self.reply(schema.chain(stream_of(queued)).chain(failure)))
    }

    fn reply<T>(
        &self,
        replies: impl Stream<Item = std::result::Result<T, Status>> + Send + 'static,
    ) -> Response<Replies<T>> {
        let slot = self.slot.clone();
        Response::new(
            replies
                .inspect(move |_| {
                    let _held = &slot;
                })
                .boxed(),
        )
    }

    fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Service) -> Result<T> + Send + 'static,
    ) -> std::result::Result<JoinHandle<Result<T>>, Status> {
        let thread = self.shared.threads.clone().try_acquire_owned();
        let thread = thread.map_err(|_| to_status(&Cancel::error()))?;
        let service = self.shared.service.clone();
        let held = (thread, self.slot.clone(), self.working.clone());
        Ok(tokio::task::spawn_blocking(move || {
            let _held = held;
            work(&*service)
        }))
    }
}

async fn outcome<T>(call: JoinHandle<Result<T>>) -> std::result::Result<T, Status> {
    let outcome = call.await.unwrap_or_else(|_| Err(error!(Internal, "a call panicked")));
    outcome.map_err(|error| to_status(&error))
}

fn unsupported<T>() -> Reply<T> {
    Err(Status::unimplemented("this server answers ListFlights, DoGet and DoExchange only"))
}
