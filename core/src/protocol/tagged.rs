//! What a protocol with lasting tags consists of. Filters, refreshes, budgets and shared columns see only this.

use psi_kernel::{Element, with_stack_wiped};
use zeroize::Zeroize;

use super::{Line, PublicKey, Reveal};
use crate::filter::Fingerprint;
use crate::key::Item;
use crate::manifest::Parameters;
use crate::policy::Permit;
use crate::polynomial::Tick;
use crate::secret::{Key, Secret};
use crate::{Digest, Result, ensure, labels};

/// The most group elements that one message may carry.
pub const MAX_BATCH: usize = 1 << 14;

/// Points that one thread takes at a time: enough to share an inversion, few enough to share the work.
pub const CHUNK_KEYS: usize = 256;

/// The size of a group element in a message.
pub const ELEMENT_BYTES: usize = 32;

type Maker<T> = fn(&Secret, &Options) -> Result<Box<T>>;

/// From the querier's secret and the publisher's points, to the tags that its queries will give.
pub type Remask = fn(&Secret, &[Element]) -> Result<Vec<Tag>>;

#[derive(Clone, Copy)]
pub struct Tagged {
    pub(super) publisher: Maker<dyn Publisher>,
    pub(super) querier: Maker<dyn Querier>,
    /// The keys in a querier's message. Pending requests depend on it: their blinds are drawn again, batch by batch.
    pub batch_keys: usize,
    /// The keys to give one thread to mask.
    pub chunk_keys: usize,
    /// Of a key in a message, where answers are sorted for a count.
    pub element_bytes: usize,
    pub remask: Option<Remask>,
}

impl Tagged {
    pub(super) const fn new(publisher: Maker<dyn Publisher>, querier: Maker<dyn Querier>) -> Self {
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
    pub tick: Tick<'a>,
}

impl<'a> Options<'a> {
    pub const PLAIN: Options<'static> = Options {
        reveal: Reveal::Matches,
        verifiable: false,
        public_key: None,
        setup: None,
        tick: &|| Ok(()),
    };

    pub fn of(Parameters { reveal, public_key, setup, .. }: &'a Parameters, tick: Tick<'a>) -> Self {
        let setup = Some(&setup[..]).filter(|setup| !setup.is_empty());
        Self { reveal: *reveal, verifiable: public_key.is_some(), public_key: *public_key, setup, tick }
    }
}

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
    fn meet(&mut self, _: &dyn Line) -> Result<()> {
        Ok(())
    }

    /// Answers one message, and takes its keys off the permit.
    fn evaluate(&mut self, permit: &mut Permit, request: &[u8]) -> Result<Vec<u8>>;
}

pub trait Querier: Send + Sync {
    fn meet(&mut self, _: &dyn Line) -> Result<()> {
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

    fn meet(&mut self, line: &dyn Line) -> Result<()> {
        with_stack_wiped(|| self.0.meet(line))
    }

    fn evaluate(&mut self, permit: &mut Permit, request: &[u8]) -> Result<Vec<u8>> {
        with_stack_wiped(|| self.0.evaluate(permit, request))
    }
}

impl Querier for Wiping<dyn Querier> {
    fn meet(&mut self, line: &dyn Line) -> Result<()> {
        with_stack_wiped(|| self.0.meet(line))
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

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::Code;
    use crate::protocol::{PROTOCOLS, Pipe, Way};

    struct Parties {
        name: &'static str,
        tagged: Tagged,
        publisher: Box<dyn Publisher>,
        querier: Box<dyn Querier>,
        blinds: Secret,
    }

    fn all() -> impl Iterator<Item = Parties> {
        PROTOCOLS.iter().filter_map(|protocol| {
            let (Way::Tagged(tagged), [first, second]) = (protocol.way, Pipe::pair()) else { return None };
            let mut publisher =
                tagged.publisher(&Secret::from_bytes(&[4; 32]).unwrap(), &Options::PLAIN).unwrap();
            let (setup, blinds) = (publisher.setup(), Secret::random().unwrap());
            let mut querier =
                tagged.querier(&blinds, &Options { setup: setup.as_deref(), ..Options::PLAIN }).unwrap();
            std::thread::scope(|scope| {
                scope.spawn(|| publisher.meet(&first).unwrap());
                querier.meet(&second).unwrap();
            });
            Some(Parties { name: protocol.name, tagged, publisher, querier, blinds })
        })
    }

    /// They differ in their last bytes only.
    fn items(count: usize) -> Vec<Item> {
        (0..count)
            .map(|n| std::array::from_fn(|i| if i < 30 { 0 } else { (n >> (8 * (i - 30))) as u8 }))
            .collect()
    }

    #[test]
    fn oblivious_tags_equal_direct_ones() {
        for Parties { name, tagged, mut publisher, mut querier, blinds } in all() {
            let batches = [1, tagged.batch_keys.min(601), 3].map(items);
            let requests: Vec<_> =
                (0..).zip(&batches).map(|(batch, items)| querier.blind(batch, items).unwrap()).collect();
            for ((batch, items), request) in (0..).zip(&batches).zip(requests) {
                let mut permit = Permit::for_tests(items.len() as u64);
                let (response, mut direct) =
                    (publisher.evaluate(&mut permit, &request).unwrap(), publisher.mask(items).unwrap());
                if let Some(remask) = tagged.remask {
                    direct = remask(&blinds, &direct.iter().map(Tag::point).collect::<Vec<_>>()).unwrap();
                }
                assert!(querier.finalize(batch, items, &response).unwrap() == direct, "{name}");
                assert_eq!(
                    direct.iter().map(Tag::fingerprint).collect::<HashSet<_>>().len(),
                    items.len(),
                    "{name}"
                );
                assert!(permit.keys_left() == 0 && response.len() <= crate::protocol::PIECE_BYTES, "{name}");
            }
        }
    }

    /// So no blind, transfer or circuit is used twice. Two protocols have one blind for all keys.
    #[test]
    fn nothing_repeats_when_one_key_is_asked_about_again_and_again() {
        for Parties { name, mut publisher, mut querier, .. } in
            all().filter(|parties| !["dh", "openmined"].contains(&parties.name))
        {
            let mut traffic = Vec::new();
            for batch in 0..2 {
                let request = querier.blind(batch, &[[1; 32]; 3]).unwrap();
                traffic.extend(publisher.evaluate(&mut Permit::for_tests(3), &request).unwrap());
                traffic.extend(request);
            }
            assert_eq!(traffic.chunks(16).collect::<HashSet<_>>().len(), traffic.len() / 16, "{name}");
        }
    }

    #[test]
    fn bad_messages_and_the_neutral_element_are_refused() {
        for Parties { name, mut publisher, mut querier, .. } in all() {
            let (two, mut batch) = (items(2), 0);
            let mut ask = |querier: &mut Box<dyn Querier>| {
                batch += 1;
                (batch, querier.blind(batch, &two).unwrap())
            };
            let spoilers: [fn(&mut Vec<u8>); 4] =
                [|m| _ = m.pop(), Vec::clear, |m| m.fill(0), |m| m.fill(0xff)];
            // Any bytes of the right length are some garbled circuit.
            for spoil in &spoilers[..if name == "garbled_aes" { 2 } else { 4 }] {
                let (batch, request) = ask(&mut querier);
                let mut response = publisher.evaluate(&mut Permit::for_tests(2), &request).unwrap();
                spoil(&mut response);
                assert_eq!(
                    querier.finalize(batch, &two, &response).err().unwrap().code(),
                    Code::Malformed,
                    "{name}"
                );
            }
            let (_, request) = ask(&mut querier);
            assert!(publisher.evaluate(&mut Permit::for_tests(1), &request).is_err(), "{name}");
            for spoil in spoilers {
                let mut request = request.clone();
                spoil(&mut request);
                assert_eq!(
                    publisher.evaluate(&mut Permit::for_tests(9), &request).unwrap_err().code(),
                    Code::Malformed,
                    "{name}"
                );
            }
        }
    }
}
