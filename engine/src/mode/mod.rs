//! The ways to publish a dataset, to ask about it and to answer. Each folder has the three side by side.
//!
//! A dataset's protocol and its `reveal` choose the mode, here and nowhere else.

pub mod aggregate;
pub mod answering;
pub mod build;
pub mod cells;
pub mod circuit;
pub mod editions;
mod filter;
mod one_off;
mod points;
pub mod query;

use psi_core::channel::Channel;
use psi_core::dataset::Description;
use psi_core::policy::Reveal;
use psi_core::protocol::one_off::OneOff;
use psi_core::protocol::{Remask, Tagged};
use psi_core::registry::{Protocol, Way};
use psi_core::{Result, error};

use self::answering::Answering;
use self::build::Build;
pub use self::filter::kept::KeptAnswers;
pub use self::points::masked_copy::masked_copy_owner;
use self::query::keys::QueryKeys;
use self::query::matches::{Matches, Wanted};
use crate::context::Context;
use crate::peer::Peer;
use crate::peer::session::Session;
use crate::state::audit::Entry;
use crate::state::dataset::Dataset;

#[derive(Clone, Copy)]
pub enum Mode {
    /// The publisher offers a filter of its keys' tags, and a querier gets the tags of its own keys.
    Filter(Tagged),
    /// The publisher lists its masked keys, and a querier makes the filter under a mask of its own.
    Points(Tagged, Remask),
    /// The publisher offers nothing, and tags all its keys anew for each query.
    OneOff(&'static dyn OneOff),
    /// The publisher lists its masked keys by group, and adds up a querier's encrypted values.
    Aggregate(Tagged),
    /// The publisher offers only a schema, and a garbled circuit adds up the rows of both sides that meet.
    Circuit,
}

impl Mode {
    pub fn of(protocol: &Protocol, reveal: Reveal) -> Self {
        match protocol.way {
            Way::Circuit => Self::Circuit,
            Way::OneOff(one_off) => Self::OneOff(one_off),
            Way::Tagged(tagged) if reveal == Reveal::Aggregate => Self::Aggregate(tagged),
            Way::Tagged(tagged) => {
                tagged.remask.map_or(Self::Filter(tagged), |remask| Self::Points(tagged, remask))
            }
        }
    }

    pub fn of_version(description: &Description) -> Result<Self> {
        Ok(Self::of(description.protocol()?, description.parameters.reveal))
    }

    /// Reads the current input, stores a version's blobs, and returns the record that would publish them.
    pub fn publish(self, context: &Context, build: &Build) -> Result<Dataset> {
        match self {
            Self::Filter(tagged) => filter::publish::publish(context, build, tagged),
            Self::Points(tagged, _) => points::publish::publish(context, build, tagged),
            Self::OneOff(protocol) => one_off::publish::publish(context, build, protocol),
            Self::Aggregate(tagged) => aggregate::publish::publish(context, build, tagged),
            Self::Circuit => circuit::publish::publish(context, build),
        }
    }

    /// Finds which of the querier's keys the peer has.
    pub fn ask(self, session: &mut Session, peer: Peer, keys: &QueryKeys, wanted: Wanted) -> Result<Matches> {
        let reveal = peer.version.parameters().reveal;
        let mut matches = match self {
            Self::Filter(tagged) => filter::ask::ask(session, peer, tagged, keys, wanted)?,
            Self::Points(tagged, remask) => points::ask::ask(session, peer, tagged, remask, keys)?,
            Self::OneOff(protocol) => one_off::ask::ask(session, peer, protocol, keys, wanted)?,
            Self::Aggregate(_) | Self::Circuit => {
                return Err(error!(Internal, "an aggregate has no matches"));
            }
        };
        if reveal == Reveal::Matches {
            // A filter can be wrong about padding too.
            matches.ranks.remove_range(keys.count..);
        }
        Ok(matches)
    }

    /// Charges for a query and answers it, but for the last message, which it returns.
    pub fn answer(self, query: &Answering, entry: &mut Entry, channel: &dyn Channel) -> Result<Vec<u8>> {
        let wrong_kind = || {
            error!(
                NotAllowed,
                "the query is not of the kind that dataset '{}' answers", query.dataset.description.dataset
            )
        };
        match (self, query.plan, query.circuit) {
            (Self::Filter(tagged) | Self::Points(tagged, _), None, None) => {
                filter::answer::answer(query, tagged, entry, channel)
            }
            (Self::OneOff(protocol), None, None) => one_off::answer::answer(query, protocol, entry, channel),
            (Self::Aggregate(tagged), Some(plan), None) => {
                aggregate::answer::answer(query, tagged, plan, entry, channel)
            }
            (Self::Circuit, None, Some(plan)) => circuit::answer::answer(query, plan, entry, channel),
            _ => Err(wrong_kind()),
        }
    }
}
