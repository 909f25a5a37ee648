//! The 128 base transfers that an extension starts from, as each side is left with them.

use zeroize::Zeroizing;

use super::Seed;
use super::base::{self, RECEIVER_BYTES, SENDER_BYTES};
use crate::channel::Channel;
use crate::crypto::secret::Key;
use crate::{Digest, Result};

pub const TRANSFERS: usize = 128;

/// What the extension's receiver has.
pub struct BothSeeds {
    pub seeds: Zeroizing<Vec<[Seed; 2]>>,
    /// The digest of every message so far.
    pub transcript: Digest,
}

/// What the extension's sender has.
pub struct ChosenSeeds {
    pub seeds: Zeroizing<Vec<Seed>>,
    /// A bit for each transfer.
    pub choices: Zeroizing<u128>,
    pub transcript: Digest,
}

impl BothSeeds {
    /// `secret` is fresh for this meeting.
    pub fn meet(channel: &dyn Channel, secret: &Key) -> Result<Self> {
        let ours = base::Sender::new(secret)?;
        channel.send_pieces(&ours.message)?;
        let theirs = channel.receive_exactly(TRANSFERS * RECEIVER_BYTES, "the base transfers")?;
        let seeds = channel.compute(|| ours.seeds(&theirs, TRANSFERS))?;
        Ok(Self { seeds, transcript: Digest::of_all(&[&ours.message, &theirs]) })
    }
}

impl ChosenSeeds {
    /// `secret` is fresh for this meeting.
    pub fn meet(channel: &dyn Channel, secret: &Key) -> Result<Self> {
        let ours = channel.compute(|| base::Receiver::new(secret, TRANSFERS))?;
        channel.send_pieces(ours.message())?;
        let theirs = channel.receive_exactly(SENDER_BYTES, "the base transfers")?;
        Ok(Self {
            seeds: channel.compute(|| ours.seeds(&theirs.as_chunks().0[0]))?,
            choices: Zeroizing::new(u128::from_le_bytes(ours.choices.as_chunks().0[0])),
            transcript: Digest::of_all(&[&theirs, ours.message()]),
        })
    }
}
