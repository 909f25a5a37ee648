//! Ways to compute a key's tag: directly by the publisher, and obliviously for the querier.
//!
//! A protocol only turns messages into messages. It is one module and one line of `PROTOCOLS`.

mod oprf;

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
}

impl Reveal {
    pub fn named(name: &str) -> Result<Self> {
        choose("reveal", name, &[Reveal::Matches, Reveal::Count], |reveal| reveal.name()).copied()
    }

    /// Refuses a query function that asks for more than this.
    pub fn allows(self, function: &str, dataset: &str) -> Result<()> {
        ensure!(
            self == Reveal::Matches || !["join", "match"].contains(&function),
            NotAllowed,
            "dataset '{dataset}' reveals only a count, so psi.{function} is refused; use psi.count"
        );
        Ok(())
    }

    pub fn name(self) -> &'static str {
        match self {
            Reveal::Matches => "matches",
            Reveal::Count => "count",
        }
    }
}

pub struct Protocol {
    pub name: &'static str,
    /// From the dataset's secret.
    pub publisher: fn(&Secret, Reveal) -> Result<Box<dyn Publisher>>,
    /// From a secret that is fresh for each query.
    pub querier: fn(&Secret, Reveal) -> Result<Box<dyn Querier>>,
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
