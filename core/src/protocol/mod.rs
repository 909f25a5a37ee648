//! Ways to compute a key's tag: directly by the publisher, and obliviously for the querier.
//!
//! A protocol only turns messages into messages. It is one module and one line of `PROTOCOLS`.

mod oprf;
mod proof;

pub(crate) use oprf::{multiply, scalars};
use serde::{Deserialize, Serialize};
use zeroize::Zeroize;

use crate::error::choose;
use crate::filter::Fingerprint;
use crate::key::Item;
use crate::policy::Permit;
use crate::secret::{Key, Secret};
use crate::{Digest, Result, ensure, labels};

/// The most keys that one message may carry.
pub const MAX_BATCH: usize = 1 << 14;

/// Keys that one thread takes at a time: enough to share an inversion, few enough to share the work.
pub const CHUNK_KEYS: usize = 256;

/// The size of a blinded or evaluated key in a message.
pub const ELEMENT_BYTES: usize = 32;

/// The most that a partner can learn from a dataset.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reveal {
    Matches,
    /// The querier blinds every key alike and gets the answers sorted, so it cannot tell them apart.
    Count,
    /// Sums and counts by group, from [`crate::aggregate`]. A tag is then a point that the querier gets to see.
    Aggregate,
}

/// What evaluations can be checked against, in hex.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicKey(#[serde(with = "hex")] psi_kernel::Element);

impl Reveal {
    pub fn named(name: &str) -> Result<Self> {
        choose("reveal", name, &[Reveal::Matches, Reveal::Count, Reveal::Aggregate], |reveal| reveal.name())
            .copied()
    }

    /// Refuses a query function that asks for more than this.
    pub fn allows(self, function: &str, dataset: &str) -> Result<()> {
        let (refused, reveals, instead): (&[&str], _, _) = match self {
            Reveal::Matches => (&["aggregate"], "matches", "psi.match and GROUP BY"),
            Reveal::Count => (&["join", "match", "aggregate"], "only a count", "psi.count"),
            Reveal::Aggregate => (&["join", "match", "count"], "only aggregates", "psi.aggregate"),
        };
        ensure!(
            !refused.contains(&function),
            NotAllowed,
            "dataset '{dataset}' reveals {reveals}, so psi.{function} is refused; use {instead}"
        );
        Ok(())
    }

    pub fn name(self) -> &'static str {
        match self {
            Reveal::Matches => "matches",
            Reveal::Count => "count",
            Reveal::Aggregate => "aggregate",
        }
    }
}

#[expect(clippy::type_complexity, reason = "two plain constructors")]
pub struct Protocol {
    pub name: &'static str,
    /// From the dataset's secret, and whether its answers carry proofs.
    pub publisher: fn(&Secret, Reveal, bool) -> Result<Box<dyn Publisher>>,
    /// From a secret that is fresh for each query, and the key that answers must prove themselves by.
    pub querier: fn(&Secret, Reveal, Option<PublicKey>) -> Result<Box<dyn Querier>>,
}

static PROTOCOLS: [Protocol; 1] =
    [Protocol { name: "oprf", publisher: oprf::publisher, querier: oprf::querier }];

impl Protocol {
    pub const DEFAULT: &str = "oprf";

    pub fn named(name: &str) -> Result<&'static Protocol> {
        choose("protocol", name, &PROTOCOLS, |protocol| protocol.name)
    }
}

pub trait Publisher: Send + Sync {
    /// If its answers carry proofs.
    fn public_key(&self) -> Option<PublicKey>;

    /// The tags of the publisher's own keys.
    fn mask(&self, items: &[Item]) -> Vec<Tag>;

    /// Answers one message, element for element, and takes its keys off the permit.
    fn evaluate(&self, permit: &mut Permit, request: &[u8]) -> Result<Vec<u8>>;
}

pub trait Querier: Send + Sync {
    /// The message for batch number `batch`. Each number is used for one batch only.
    fn blind(&self, batch: u64, items: &[Item]) -> Result<Vec<u8>>;

    /// The tags in the answer to that batch. Under [`Reveal::Count`] they belong to no item in particular.
    fn finalize(&self, batch: u64, items: &[Item], response: &[u8]) -> Result<Vec<Tag>>;
}

/// A key under the dataset's secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Tag([u8; 64]);

impl Tag {
    const EMPTY: Tag = Tag([0; 64]);

    /// Under [`Reveal::Aggregate`], the masked key.
    pub fn point(&self) -> [u8; 32] {
        std::array::from_fn(|i| self.0[i])
    }

    /// What this key's shared record is sealed under.
    pub fn record_key(&self) -> Key {
        Key::new(Digest::of_all(&[labels::RECORD_KEY, &self.0]).0)
    }

    pub fn fingerprint(&self) -> Fingerprint {
        let Digest(digest) = Digest::of_all(&[labels::FINGERPRINT, &self.0]);
        Fingerprint::from_be_bytes(std::array::from_fn(|i| digest[i]))
    }
}

impl Drop for Tag {
    fn drop(&mut self) {
        self.0.zeroize();
    }
}
