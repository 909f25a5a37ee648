//! The querier's own keys, read from its source.

use psi_core::dataset::Description;
use psi_core::key::{Item, Side};
use psi_core::{Digest, Result};
use roaring::RoaringTreemap;

use super::matches::Matches;
use crate::peer::session::Session;
use crate::rows::keys::{KeyOptions, KeyReader};
use crate::rows::spill::{Cursor, Raw, Sorted, Sorter, SpillBudget, packed};
use crate::rows::values::Batch;

pub struct QueryKeys {
    pub reader: KeyReader,
    /// How many distinct keys there are.
    pub count: u64,
    /// The digest of the distinct keys. It is as secret as they are.
    pub digest: Digest,
    /// The rows that have a key.
    pub keyed_rows: RoaringTreemap,
    keys: Sorted<KeyOfRow>,
}

/// A key of a row that matched.
pub struct Hit<'a> {
    pub row: u64,
    pub alternative: u8,
    /// Empty if nothing is shared, or wanted.
    pub record: &'a [u8],
}

/// The distinct items in order.
pub struct Distinct<'a> {
    keys: Cursor<'a, KeyOfRow>,
    last: Option<Item>,
}

packed! {
    struct KeyOfRow {
        item: Item,
        row: u64,
        alternative: u8,
    }
}

packed! {
    struct RankOfRow {
        row: u64,
        rank: u64,
    }
}

impl QueryKeys {
    /// Reads the current input for a query of the described version. `watch` sees each batch of it.
    pub fn read(
        session: &mut Session,
        description: &Description,
        options: &KeyOptions,
        watch: &mut dyn FnMut(&Batch) -> Result<()>,
    ) -> Result<Self> {
        let mut reader = KeyReader::new(options, description.key_spec()?, Side::Querier)?;
        session.progress.stage("reading", None);
        let mut keys = Sorter::<KeyOfRow>::new(&session.context.spill());
        let mut keyed_rows = RoaringTreemap::new();
        while let Some(batch) = session.context.read()? {
            let first_row = reader.rows;
            for found in reader.read(&batch)? {
                let row = first_row + found.row as u64;
                keys.push(KeyOfRow { item: found.item, row, alternative: found.alternative })?;
                keyed_rows.insert(row);
            }
            watch(&batch)?;
            session.progress.advance(batch.rows())?;
        }
        reader.check()?;
        let keys = keys.finish()?;
        let (count, digest) = Distinct::of(&keys).count_and_digest()?;
        Ok(Self { reader, count, digest, keyed_rows, keys })
    }

    pub fn distinct(&self) -> Distinct<'_> {
        Distinct::of(&self.keys)
    }

    /// How many distinct keys match, and how many there are.
    ///
    /// With alternatives these are distinct combinations of them, so that someone who matches by two counts once.
    pub fn count_matches(&self, matches: &Matches, spill: &SpillBudget) -> Result<(u64, u64)> {
        if self.reader.tallies.len() == 1 {
            return Ok((matches.ranks.len(), self.count));
        }
        let combinations = self.combinations(spill)?;
        let mut combinations = combinations.cursor();
        let mut matching = 0;
        let mut all = 0;
        let mut last = Vec::new();
        while let Some(combination) = combinations.next()? {
            if combination != last {
                let mut ranks = combination.as_chunks().0.iter().map(|rank| u64::from_be_bytes(*rank));
                matching += u64::from(ranks.any(|rank| matches.ranks.contains(rank)));
                all += 1;
                combination.clone_into(&mut last);
            }
        }
        Ok((matching, all))
    }

    pub fn each_match(&self, matches: &Matches, mut each: impl FnMut(Hit) -> Result<()>) -> Result<()> {
        let mut records = matches.records.cursor();
        self.each_key(|rank, KeyOfRow { row, alternative, .. }| {
            if !matches.ranks.contains(rank) {
                return Ok(());
            }
            records.skip_while(|record| record.rank < rank)?;
            let record = records.peek()?.map_or(&[][..], |ranked| ranked.record);
            each(Hit { row, alternative, record })
        })
    }

    /// For each row that has a key, the ranks of its keys in order.
    fn combinations(&self, spill: &SpillBudget) -> Result<Sorted<Raw>> {
        let mut by_row = Sorter::<RankOfRow>::new(spill);
        self.each_key(|rank, key| by_row.push(RankOfRow { row: key.row, rank }))?;
        let by_row = by_row.finish()?;
        let mut keys = by_row.cursor();
        let mut combinations = Sorter::<Raw>::new(spill);
        while let Some(first) = keys.peek()? {
            let mut ranks = Vec::new();
            while let Some(key) = keys.next_if(|key| key.row == first.row)? {
                ranks.extend(key.rank.to_be_bytes());
            }
            combinations.push(&ranks)?;
        }
        combinations.finish()
    }

    /// Gives each key of each row, after the rank of its item.
    fn each_key(&self, mut each: impl FnMut(u64, KeyOfRow) -> Result<()>) -> Result<()> {
        let mut keys = self.keys.cursor();
        let mut last = None;
        let mut distinct = 0;
        while let Some(key) = keys.next()? {
            distinct += u64::from(last.replace(key.item) != Some(key.item));
            each(distinct - 1, key)?;
        }
        Ok(())
    }
}

impl<'a> Distinct<'a> {
    fn of(keys: &'a Sorted<KeyOfRow>) -> Self {
        Self { keys: keys.cursor(), last: None }
    }

    /// The next `limit` items, or fewer at the end.
    pub fn take(&mut self, limit: usize) -> Result<Vec<Item>> {
        let mut items = Vec::with_capacity(limit);
        while items.len() < limit
            && let Some(KeyOfRow { item, .. }) = self.keys.next()?
        {
            if self.last.replace(item) != Some(item) {
                items.push(item);
            }
        }
        Ok(items)
    }

    /// Saved runs and pending requests hold this digest, so the way in which it is made must never change.
    fn count_and_digest(mut self) -> Result<(u64, Digest)> {
        let mut count = 0;
        let mut digest = Digest([0; 32]);
        while let items @ [_, ..] = &self.take(1024)?[..] {
            count += items.len() as u64;
            digest = Digest::of_all(&[&digest.0, items.as_flattened()]);
        }
        Ok((count, digest))
    }
}
