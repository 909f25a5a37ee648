//! The protocols. Most give each key a lasting tag, which the publisher computes directly and the querier obliviously.
//!
//! A protocol only turns messages into messages. It is one module and one entry of `PROTOCOLS`.

mod line;
pub mod one_off;
mod oprf;
mod proof;

pub use line::{Line, PIECE_BYTES, Pipe, within};
pub(crate) use oprf::{multiply, scalars};
use serde::{Deserialize, Serialize};
use zeroize::Zeroize;

use self::one_off::OneOff;
use crate::error::choose;
use crate::filter::Fingerprint;
use crate::key::Item;
use crate::policy::Permit;
use crate::secret::{Key, Secret};
use crate::{Digest, Result, ensure, error, labels};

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

pub struct Protocol {
    pub name: &'static str,
    pub way: Way,
    /// Whether a querier that cheats gets past its budget, so that a grant must say that it is trusted.
    pub needs_honest_querier: bool,
    /// What else it takes on trust, in a sentence.
    pub caveat: &'static str,
}

#[derive(Clone, Copy)]
pub enum Way {
    Tagged(Tagged),
    OneOff(&'static dyn OneOff),
}

#[expect(clippy::type_complexity, reason = "two plain constructors")]
#[derive(Clone, Copy)]
pub struct Tagged {
    /// From the dataset's secret, and whether its answers carry proofs.
    pub publisher: fn(&Secret, Reveal, bool) -> Result<Box<dyn Publisher>>,
    /// From a secret that is fresh for each query, and the key that answers must prove themselves by.
    pub querier: fn(&Secret, Reveal, Option<PublicKey>) -> Result<Box<dyn Querier>>,
}

pub static PROTOCOLS: [Protocol; 4] = [
    Protocol {
        name: "oprf",
        way: Way::Tagged(Tagged { publisher: oprf::publisher, querier: oprf::querier }),
        needs_honest_querier: false,
        caveat: "The budget holds against a cheating querier. Without verifiable, a publisher can answer selectively.",
    },
    Protocol {
        name: "spot_fast",
        way: Way::OneOff(&one_off::spot_fast::SpotFast),
        needs_honest_querier: true,
        caveat: "Both sides must follow the protocol: a cheating querier can test any number of keys.",
    },
    Protocol {
        name: "spot_low",
        way: Way::OneOff(&one_off::spot_low::SpotLow),
        needs_honest_querier: true,
        caveat: "A cheating querier can test any number of keys. It holds against a cheating publisher.",
    },
    Protocol {
        name: "poly_dh",
        way: Way::OneOff(&one_off::poly_dh::PolyDh),
        needs_honest_querier: false,
        caveat: "It holds against either side, but a cheating querier can test a few percent more keys than it pays for.",
    },
];

impl Protocol {
    pub const DEFAULT: &str = "oprf";

    pub fn named(name: &str) -> Result<&'static Protocol> {
        choose("protocol", name, &PROTOCOLS, |protocol| protocol.name)
    }

    pub fn one_off(&self) -> Option<&'static dyn OneOff> {
        if let Way::OneOff(protocol) = self.way { Some(protocol) } else { None }
    }

    pub fn tagged(&self) -> Result<Tagged> {
        match self.way {
            Way::Tagged(tagged) => Ok(tagged),
            Way::OneOff(_) => Err(error!(Internal, "protocol '{}' has no lasting tags", self.name)),
        }
    }

    /// Refuses what only the default protocol can do.
    pub fn require_default(&self, what: &str) -> Result<()> {
        let Self { name, .. } = self;
        ensure!(*name == Self::DEFAULT, BadArgument, "{what} needs protocol 'oprf', not '{name}'");
        Ok(())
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
