//! Arrow Flight's calls, handed to a [`Service`](crate::Service) on threads of their own.

use std::sync::Arc;

use arrow_flight::flight_service_server::FlightService;
use arrow_flight::{
    Action, ActionType, Criteria, Empty, FlightData, FlightDescriptor, FlightInfo, HandshakeRequest,
    HandshakeResponse, PollInfo, PutResult, SchemaResult,
};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use psi_core::secret::random_id;
use psi_core::{Result, error, ipc};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinHandle;
use tonic::{Request, Response, Status, Streaming};

use crate::link::{Duplex, stream_of};
use crate::server::Shared;
use crate::status::to_status;
use crate::wire::{self, Inquiry};
use crate::{Identity, Link, Query, Service, Ticket};

type Reply<T> = std::result::Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, std::result::Result<T, Status>>;

/// The calls of one connection.
pub struct Session {
    pub peer: Identity,
    pub shared: Arc<Shared>,
    /// What is left of the peer's own quota.
    pub calls: Arc<Semaphore>,
}

#[tonic::async_trait]
impl FlightService for Session {
    type ListFlightsStream = Replies<FlightInfo>;
    type DoGetStream = Replies<FlightData>;
    type DoExchangeStream = Replies<FlightData>;
    type HandshakeStream = Replies<HandshakeResponse>;
    type DoPutStream = Replies<PutResult>;
    type DoActionStream = Replies<arrow_flight::Result>;
    type ListActionsStream = Replies<ActionType>;

    async fn list_flights(&self, request: Request<Criteria>) -> Reply<Self::ListFlightsStream> {
        let (peer, expression) = (self.peer, request.into_inner().expression);
        let call = self.spawn(move |service| {
            let inquiry = match expression.is_empty() {
                true => Inquiry { query_id: random_id(), operation: "offers".to_owned(), dataset: None },
                false => wire::decode("the criteria", &expression)?,
            };
            let offers =
                service.offers(peer, &inquiry.query_id, &inquiry.operation, inquiry.dataset.as_deref())?;
            let infos = offers.iter().map(|offer| {
                let path = FlightDescriptor::new_path(vec![offer.dataset.clone()]);
                Ok(FlightInfo::new().with_descriptor(path).with_app_metadata(wire::encode(offer)?))
            });
            infos.collect::<Result<Vec<_>>>()
        })?;
        Ok(Response::new(stream::iter(outcome(call).await?).map(Ok).boxed()))
    }

    async fn do_get(&self, request: Request<arrow_flight::Ticket>) -> Reply<Self::DoGetStream> {
        let peer = self.peer;
        let ticket: Ticket =
            wire::decode("the ticket", &request.into_inner().ticket).map_err(|e| to_status(&e))?;
        self.answer(None, move |service, link| service.download(peer, &ticket, link))
    }

    async fn do_exchange(&self, request: Request<Streaming<FlightData>>) -> Reply<Self::DoExchangeStream> {
        let (peer, mut frames) = (self.peer, request.into_inner());
        let first = tokio::time::timeout(self.shared.waiter.patience.timeout, frames.message()).await;
        let first = first
            .map_err(|_| to_status(&error!(Timeout, "timed out waiting for the query's descriptor")))??;
        let command = first.and_then(|frame| frame.flight_descriptor).unwrap_or_default().cmd;
        let query: Query = wire::decode("the query's descriptor", &command).map_err(|e| to_status(&e))?;
        self.answer(Some(frames), move |service, link| service.query(peer, &query, link))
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

impl Session {
    /// Streams the schema, then whatever `work` sends, then its error if it has one.
    fn answer(
        &self,
        incoming: Option<Streaming<FlightData>>,
        work: impl FnOnce(&dyn Service, &mut dyn Link) -> Result<()> + Send + 'static,
    ) -> Reply<Replies<FlightData>> {
        let (outgoing, queued) = mpsc::channel(2);
        let mut link =
            Duplex { waiter: self.shared.waiter.clone(), outgoing, wrap: Ok, incoming, is_querier: false };
        let call = self.spawn(move |service| work(service, &mut link))?;
        let failure = stream::once(outcome(call)).filter_map(|outcome| async { outcome.err().map(Err) });
        let schema = stream::iter([Ok(ipc::frame_schema().into())]);
        Ok(Response::new(schema.chain(stream_of(queued)).chain(failure).boxed()))
    }

    fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Service) -> Result<T> + Send + 'static,
    ) -> std::result::Result<JoinHandle<Result<T>>, Status> {
        let busy = |_| to_status(&error!(Busy, "its server is busy with other calls"));
        let place = [
            self.calls.clone().try_acquire_owned().map_err(busy)?,
            self.shared.calls.clone().try_acquire_owned().map_err(busy)?,
        ];
        let service = self.shared.service.clone();
        Ok(tokio::task::spawn_blocking(move || {
            let _place = place;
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
