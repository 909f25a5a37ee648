//! What two parties say to each other beside a protocol's own messages.

mod envelope;
mod messages;
mod operation;
mod sharing;

pub use self::envelope::{Direction, Envelope};
pub use self::messages::{Inquiry, Offer, Query, Ticket, decode, encode};
pub use self::operation::Operation;
pub use self::sharing::{ReplyTo, ReportHeader, Sharing};
