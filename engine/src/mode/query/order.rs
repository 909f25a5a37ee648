//! The keys that a query sends: its own and its padding, and in which order.

use std::ops::RangeFrom;

use psi_core::crypto::labels;
use psi_core::crypto::secret::{Key, Secret};
use psi_core::key::Item;
use psi_core::{Digest, Result, ensure};

use super::keys::QueryKeys;
use crate::peer::padded_keys;
use crate::rows::items::ItemList;
use crate::rows::spill::{Cursor, Sorted, Sorter, SpillBudget, first_bytes, packed};

/// That many keys make some 32 GB of blobs.
const MAX_PADDING_BY_FILES: u64 = 1_000_000_000;

pub enum Order<'a> {
    /// By rank, and then the padding. That shows nothing as long as the blinds are fresh.
    Ranked(&'a QueryKeys, Padding),
    /// The same for other keys than a source's. Their ranks are their positions.
    Listed(&'a ItemList, Padding),
    Shuffled(Sorted<Shuffled>),
}

/// Walks the keys of an [`Order`].
pub enum Keys<'a> {
    Ranked { own: OwnItems<'a>, padding: Padding, ranks: RangeFrom<u64> },
    Shuffled(Cursor<'a, Shuffled>),
}

/// Gives the next so many items, or fewer at the end.
type OwnItems<'a> = Box<dyn FnMut(usize) -> Result<Vec<Item>> + 'a>;

packed! {
    pub struct Shuffled {
        random: [u8; 16],
        item: Item,
        rank: u64,
    }
}

/// Random keys that match nothing. Once they are masked, nobody can tell them from real ones.
#[derive(Clone)]
pub struct Padding {
    key: Key,
    left: u64,
}

/// How many keys a request is to have. It is made before any publisher could refuse it, so it has a limit of its own.
pub fn padded_request_keys(keys: u64, pad_to: Option<u64>) -> Result<u64> {
    let total = padded_keys(keys, pad_to)?;
    ensure!(
        total - keys <= MAX_PADDING_BY_FILES,
        BadArgument,
        "pad_to ({total}) adds more than {MAX_PADDING_BY_FILES} keys to a request; lower it"
    );
    Ok(total)
}

impl<'a> Order<'a> {
    /// The keys by rank, and after them as much padding as makes `total`.
    pub fn ranked(keys: &'a QueryKeys, blinds: &Secret, total: u64) -> Self {
        Self::Ranked(keys, Padding::new(blinds, total.saturating_sub(keys.count)))
    }

    pub fn listed(list: &'a ItemList, blinds: &Secret, total: u64) -> Self {
        Self::Listed(list, Padding::new(blinds, total.saturating_sub(list.count)))
    }

    /// All of its items, the padding too.
    pub fn to_list(&self, spill: &SpillBudget) -> Result<ItemList> {
        let mut list = ItemList::new(spill);
        let mut keys = self.keys();
        while let items @ [_, ..] = &keys.take(1 << 14)?.0[..] {
            spill.check_cancel()?;
            items.iter().try_for_each(|item| list.push(*item))?;
        }
        Ok(list)
    }

    /// Under a mask that lasts, a publisher could line two queries up, and read a new key's hash from its place.
    pub fn shuffled(&self, spill: &SpillBudget) -> Result<Self> {
        let seed = Key::random()?;
        let mut keys = self.keys();
        let mut shuffled = Sorter::<Shuffled>::new(spill);
        while let (items, ranks) = keys.take(1024)?
            && !items.is_empty()
        {
            for (item, rank) in items.into_iter().zip(ranks) {
                let random = first_bytes(&Digest::of_all(&[seed.expose(), &rank.to_be_bytes()]).0);
                shuffled.push(Shuffled { random, item, rank })?;
            }
        }
        shuffled.finish().map(Order::Shuffled)
    }

    pub fn keys(&self) -> Keys<'_> {
        match self {
            Self::Ranked(keys, padding) => {
                let mut own = keys.distinct();
                Keys::Ranked {
                    own: Box::new(move |count| own.take(count)),
                    padding: padding.clone(),
                    ranks: 0..,
                }
            }
            Self::Listed(list, padding) => {
                let mut own = list.items.reader();
                Keys::Ranked {
                    own: Box::new(move |count| own.take_items(count)),
                    padding: padding.clone(),
                    ranks: 0..,
                }
            }
            Self::Shuffled(keys) => Keys::Shuffled(keys.cursor()),
        }
    }
}

impl Keys<'_> {
    /// The next `count` items, or fewer at the end, and their ranks.
    pub fn take(&mut self, count: usize) -> Result<(Vec<Item>, Vec<u64>)> {
        match self {
            Self::Ranked { own, padding, ranks } => {
                let mut items = own(count)?;
                items.extend(padding.by_ref().take(count - items.len()));
                let ranks = ranks.by_ref().take(items.len()).collect();
                Ok((items, ranks))
            }
            Self::Shuffled(keys) => {
                let mut taken = Vec::new();
                while taken.len() < count
                    && let Some(key) = keys.next()?
                {
                    taken.push((key.item, key.rank));
                }
                Ok(taken.into_iter().unzip())
            }
        }
    }
}

impl Padding {
    pub fn new(blinds: &Secret, count: u64) -> Self {
        Self { key: blinds.derive(labels::PADDING), left: count }
    }

    pub fn len(&self) -> u64 {
        self.left
    }
}

impl Iterator for Padding {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        self.left = self.left.checked_sub(1)?;
        Some(Digest::of_all(&[self.key.expose(), &self.left.to_le_bytes()]).0)
    }
}
