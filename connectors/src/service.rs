//! The three calls that a querier makes of a publisher, as each end sees them.

use psi_core::Result;
use psi_core::channel::Channel;
use psi_core::wire::{Inquiry, Offer, Query, Ticket};

use crate::{Identity, Keypair};

/// How many messages a querier may send before it reads an answer; sending that many never blocks.
pub const WINDOW: usize = 32;

/// The querier's end.
pub trait Connection: Send {
    /// Every dataset granted to us, or just the inquiry's, whose absence is then an error.
    fn offers(&mut self, inquiry: &Inquiry) -> Result<Vec<Offer>>;

    /// The channel brings the ticket's blobs in its order, each ended by an empty message.
    fn download(&mut self, ticket: &Ticket) -> Result<Box<dyn Channel>>;

    /// Opens a query. The publisher's first message says that it is accepted and charged.
    fn query(&mut self, query: &Query) -> Result<Box<dyn Channel>>;
}

/// The publisher's end. Each call has its own thread and may block.
///
/// `peer` has proved that it holds that identity's key, and nothing else: it may be a stranger.
pub trait Service: Send + Sync + 'static {
    /// Asked for each connection, so that a new identity needs no restart.
    fn keypair(&self) -> Result<Keypair>;

    /// Whether a connection gets a partner's share of the server. Each call must still be checked.
    fn knows(&self, peer: Identity) -> bool;

    fn offers(&self, peer: Identity, inquiry: &Inquiry) -> Result<Vec<Offer>>;

    fn download(&self, peer: Identity, ticket: &Ticket, channel: &dyn Channel) -> Result<()>;

    fn query(&self, peer: Identity, query: &Query, channel: &dyn Channel) -> Result<()>;
}
