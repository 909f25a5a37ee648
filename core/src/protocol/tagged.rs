//! What a protocol with lasting tags consists of. Filters, refreshes, budgets and shared columns see only this.

use psi_kernel::{Element, with_stack_wiped};
use serde::{Deserialize, Serialize};
use zeroize::Zeroize;

use crate::channel::Channel;
use crate::crypto::labels;
use crate::crypto::secret::{Key, Secret};
use crate::filter::Fingerprint;
use crate::key::Item;
use crate::policy::{Permit, Reveal};
use crate::{Digest, Result, Tick, ensure};

/// The most group elements that one message may carry.
pub const MAX_BATCH: usize = 1 << 14;

/// Points that one thread takes at a time: enough to share an inversion, few enough to share the work.
pub const CHUNK_KEYS: usize = 256;

/// The size of a group element in a message.
pub const ELEMENT_BYTES: usize = 32;

/// A compressed point of a curve whose encoding takes a byte more than ours.
pub type WidePoint = [u8; 33];

type Maker<T> = fn(&Secret, &Options) -> Result<Box<T>>;

/// From the querier's secret and the publisher's points, to the tags that its queries will give.
pub type Remask = fn(&Secret, &[Element]) -> Result<Vec<Tag>>;

#[derive(Clone, Copy)]
pub struct Tagged {
    pub(crate) publisher: Maker<dyn Publisher>,
    pub(crate) querier: Maker<dyn Querier>,
    /// The keys in a querier's message. Pending requests depend on it: their blinds are drawn again, batch by batch.
    pub batch_keys: usize,
    /// The keys to give one thread to mask.
    pub chunk_keys: usize,
    /// Of a key in a message, where answers are sorted for a count.
    pub element_bytes: usize,
    pub remask: Option<Remask>,
}

impl Tagged {
    pub(crate) const fn new(publisher: Maker<dyn Publisher>, querier: Maker<dyn Querier>) -> Self {
        Self {
            publisher,
            querier,
            batch_keys: 4096,
            chunk_keys: CHUNK_KEYS,
            element_bytes: ELEMENT_BYTES,
            remask: None,
        }
    }

    /// From the dataset's secret.
    pub fn publisher(&self, secret: &Secret, options: &Options) -> Result<Box<dyn Publisher>> {
        Ok(Box::new(Wiping(with_stack_wiped(|| (self.publisher)(secret, options))?)))
    }

    /// From a secret that is fresh for each query, unless there is `remask`.
    pub fn querier(&self, secret: &Secret, options: &Options) -> Result<Box<dyn Querier>> {
        Ok(Box::new(Wiping(with_stack_wiped(|| (self.querier)(secret, options))?)))
    }
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub reveal: Reveal,
    /// Whether answers carry proofs.
    pub verifiable: bool,
    /// For a querier, what those are checked against.
    pub public_key: Option<PublicKey>,
    /// What [`Publisher::setup`] gave. A publisher is without it only while its secret is new.
    pub setup: Option<&'a [u8]>,
    /// False only for the answer to a request that was blinded by multiplying.
    pub may_add_blinds: bool,
    pub tick: Tick<'a>,
}

impl Options<'_> {
    pub const PLAIN: Options<'static> = Options {
        reveal: Reveal::Matches,
        verifiable: false,
        public_key: None,
        setup: None,
        may_add_blinds: true,
        tick: &|| Ok(()),
    };

    /// The dataset's public key, if its keys are to be blinded additively. Versions up to 0.3.0 may state none.
    pub fn blinding_key(&self) -> Option<PublicKey> {
        let stated = self.public_key.or_else(|| self.setup?.try_into().ok().map(PublicKey));
        stated.filter(|_| self.may_add_blinds && self.reveal == Reveal::Matches)
    }
}

/// What evaluations can be checked against, in hex.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicKey(#[serde(with = "hex")] pub(super) Element);

pub trait Publisher: Send + Sync {
    /// If its answers carry proofs.
    fn public_key(&self) -> Option<PublicKey> {
        None
    }

    /// Whatever else of its key is public.
    fn setup(&self) -> Option<Vec<u8>> {
        None
    }

    /// The tags of the publisher's own keys.
    fn mask(&self, items: &[Item]) -> Result<Vec<Tag>>;

    /// Comes before a query's first message.
    fn handshake(&mut self, _: &dyn Channel) -> Result<()> {
        Ok(())
    }

    /// Answers one message, and takes its keys off the permit.
    fn evaluate(&mut self, permit: &mut Permit, request: &[u8]) -> Result<Vec<u8>>;
}

pub trait Querier: Send + Sync {
    fn handshake(&mut self, _: &dyn Channel) -> Result<()> {
        Ok(())
    }

    /// The message for batch number `batch`. Each number is used for one batch only.
    fn blind(&mut self, batch: u64, items: &[Item]) -> Result<Vec<u8>>;

    /// The tags in the answer to that batch. Answers come in order. Under [`Reveal::Count`] the tags
    /// belong to no item in particular.
    fn finalize(&mut self, batch: u64, items: &[Item], response: &[u8]) -> Result<Vec<Tag>>;
}

/// A party that leaves nothing on the stack of the thread that calls it.
struct Wiping<P: ?Sized>(Box<P>);

impl Publisher for Wiping<dyn Publisher> {
    fn public_key(&self) -> Option<PublicKey> {
        self.0.public_key()
    }

    fn setup(&self) -> Option<Vec<u8>> {
        self.0.setup()
    }

    fn mask(&self, items: &[Item]) -> Result<Vec<Tag>> {
        with_stack_wiped(|| self.0.mask(items))
    }

    fn handshake(&mut self, channel: &dyn Channel) -> Result<()> {
        with_stack_wiped(|| self.0.handshake(channel))
    }

    fn evaluate(&mut self, permit: &mut Permit, request: &[u8]) -> Result<Vec<u8>> {
        with_stack_wiped(|| self.0.evaluate(permit, request))
    }
}

impl Querier for Wiping<dyn Querier> {
    fn handshake(&mut self, channel: &dyn Channel) -> Result<()> {
        with_stack_wiped(|| self.0.handshake(channel))
    }

    fn blind(&mut self, batch: u64, items: &[Item]) -> Result<Vec<u8>> {
        with_stack_wiped(|| self.0.blind(batch, items))
    }

    fn finalize(&mut self, batch: u64, items: &[Item], response: &[u8]) -> Result<Vec<Tag>> {
        with_stack_wiped(|| self.0.finalize(batch, items, response))
    }
}

/// A key under the dataset's secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Tag(pub(super) [u8; 64]);

impl Tag {
    pub(super) const EMPTY: Tag = Tag([0; 64]);

    /// A tag is only ever hashed, so it can be an item and its value side by side.
    pub(super) fn of(item: &Item, value: &[u8; 32]) -> Self {
        Self(std::array::from_fn(|i| if i < 32 { item[i] } else { value[i - 32] }))
    }

    pub(super) fn all(items: &[Item], values: &[[u8; 32]]) -> Vec<Self> {
        items.iter().zip(values).map(|(item, value)| Self::of(item, value)).collect()
    }

    /// Where a dataset is a list of points, the masked key.
    pub fn point(&self) -> [u8; 32] {
        std::array::from_fn(|i| self.0[i])
    }

    pub fn of_wide_point([prefix, x @ ..]: &WidePoint) -> Self {
        Self::of(x, &[*prefix; 32])
    }

    /// The masked key, under a protocol whose points are wide.
    pub fn wide_point(&self) -> WidePoint {
        std::array::from_fn(|i| self.0[(i + 32) % 33])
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

pub(super) fn elements(message: &[u8]) -> Result<&[Element]> {
    let (elements, rest) = message.as_chunks::<ELEMENT_BYTES>();
    ensure!(
        rest.is_empty() && (1..=MAX_BATCH).contains(&elements.len()),
        Malformed,
        "a message of {} bytes is not 1 to {MAX_BATCH} group elements",
        message.len()
    );
    Ok(elements)
}

/// An element for each of `keys` keys.
pub(super) fn answers(message: &[u8], keys: usize) -> Result<&[Element]> {
    let elements = elements(message)?;
    ensure!(elements.len() == keys, Malformed, "the answer has {} elements for {keys} keys", elements.len());
    Ok(elements)
}
