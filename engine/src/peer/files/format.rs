//! The formats in which requests and responses travel as files.

use psi_connectors::Identity;
use psi_core::Result;
use psi_core::dataset::Description;
use psi_core::protocol::WidePoint;
use psi_core::wire::{Direction, Envelope};
use roaring::RoaringTreemap;

use super::blobs::BlobSink;
use super::bundle::{Bundle, Sent};
use crate::context::Context;
use crate::rows::spill::{Sorted, packed};
use crate::state::dataset::Dataset;
use crate::state::partner::Partner;
use crate::state::progress::Progress;

pub enum FileFormat<'a> {
    /// Our own blobs, which say what they are about. Those that are read must be signed by one of these.
    Signed(&'a [Identity]),
    /// One bare message, which is taken to be about this version.
    Foreign(&'static dyn ForeignFormat, &'a Description),
}

/// Another project's files: a set-up in place of our manifest and filter, and one message each way.
pub trait ForeignFormat: Sync {
    /// The set-up of a dataset of ours.
    fn export(&self, context: &Context, dataset: &Dataset) -> Result<Vec<u8>>;

    /// Reads the current input as if it had come in our own blobs.
    fn read(&self, context: &Context, about: &Description, direction: Direction) -> Result<Bundle>;

    fn write(
        &self,
        context: &Context,
        about: &Description,
        direction: Direction,
        sent: &Sent,
    ) -> Result<Vec<u8>>;

    /// The ranks of the points that a partner's set-up holds.
    fn look_up(
        &self,
        setup: &[u8],
        points: &Sorted<RankedPoint>,
        progress: &mut Progress,
    ) -> Result<RoaringTreemap>;
}

/// Finds the format of a protocol that is another project's.
pub type ForeignFormats = fn(protocol: &str) -> Option<&'static dyn ForeignFormat>;

packed! {
    /// A querier's key under the publisher's mask, and its place among the querier's distinct keys.
    pub struct RankedPoint {
        pub point: WidePoint,
        pub rank: u64,
    }
}

impl<'a> FileFormat<'a> {
    /// `foreign` is the version in question with its format, if that is another project's.
    pub fn new(partner: &'a Partner, foreign: Option<(&'static dyn ForeignFormat, &'a Description)>) -> Self {
        foreign.map_or(Self::Signed(&partner.identities), |(format, about)| Self::Foreign(format, about))
    }

    /// Reads the current input.
    pub fn read(&self, context: &Context, direction: Direction) -> Result<Bundle> {
        match self {
            Self::Signed(sender) => Bundle::read(context, sender, direction),
            Self::Foreign(format, about) => format.read(context, about, direction),
        }
    }

    /// Gives `sink` the blobs of what was sent. There is always a blob, if only an empty one.
    pub fn write(&self, context: &Context, envelope: Envelope, sent: &Sent, sink: BlobSink) -> Result<()> {
        if let Self::Foreign(format, about) = self {
            return sink(envelope.direction.name(), &format.write(context, about, envelope.direction, sent)?);
        }
        let envelope = Envelope { parts: sent.count.max(1), ..envelope };
        let keypair = context.db.keypair()?;
        let mut messages = sent.messages.reader();
        for index in 0..envelope.parts {
            let blob = envelope.wrap(index, messages.next()?.unwrap_or_default())?;
            sink(&envelope.part_name(index), &keypair.sign(&blob)?)?;
        }
        Ok(())
    }
}
