//! The querier's own keys, read from its source.

use psi_core::dataset::Description;
use psi_core::key::{Item, Side};
use psi_core::{Digest, Result};
use roaring::RoaringTreemap;

use super::matches::Matches;
use crate::context::Context;
use crate::peer::session::Session;
use crate::rows::keys::{Found, KeyOptions, KeyReader};
use crate::rows::spill::{Cursor, Raw, Sorted, Sorter, SpillBudget, packed};
use crate::rows::values::Batch;
use crate::state::progress::Progress;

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
    pub rank: u64,
    pub row: u64,
    pub alternative: u8,
    /// Empty if nothing is shared, or wanted.
    pub record: &'a [u8],
}

/// Sees each batch of a source, with its keys.
pub type Watch<'a> = &'a mut dyn FnMut(&Batch, &[Found]) -> Result<()>;

/// Distinct keys. With alternatives these are distinct combinations of them, so that someone who has two counts once.
#[derive(Default)]
pub struct KeyCounts {
    pub matching: u64,
    pub asked: u64,
    pub not_asked: u64,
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
    /// Reads the current input for a query of the described version.
    pub fn read(
        session: &mut Session,
        description: &Description,
        options: &KeyOptions,
        watch: Watch,
    ) -> Result<Self> {
        let reader = KeyReader::new(options, description.key_spec()?, Side::Querier)?;
        Self::read_with(session.context, reader, &mut session.progress, watch)
    }

    pub fn read_with(
        context: &Context,
        mut reader: KeyReader,
        progress: &mut Progress,
        watch: Watch,
    ) -> Result<Self> {
        progress.stage("reading", None);
        let mut keys = Sorter::<KeyOfRow>::new(&context.spill());
        let mut keyed_rows = RoaringTreemap::new();
        while let Some(batch) = context.read()? {
            let first_row = reader.rows;
            let found = reader.read(&batch)?;
            for key in &found {
                keys.push(KeyOfRow {
                    item: key.item,
                    row: first_row + key.row as u64,
                    alternative: key.alternative,
                })?;
            }
            let mut rows: Vec<_> = found.iter().map(|key| first_row + key.row as u64).collect();
            rows.dedup();
            for run in rows.chunk_by(|row, next| row + 1 == *next) {
                keyed_rows.insert_range(run[0]..=run[run.len() - 1]);
            }
            watch(&batch, &found)?;
            progress.advance(batch.rows())?;
        }
        reader.check()?;
        let keys = keys.finish()?;
        let (count, digest) = Distinct::of(&keys).count_and_digest()?;
        Ok(Self { reader, count, digest, keyed_rows, keys })
    }

    pub fn distinct(&self) -> Distinct<'_> {
        Distinct::of(&self.keys)
    }

    /// Gives each distinct item, after its rank.
    pub fn each_distinct(&self, mut each: impl FnMut(u64, Item) -> Result<()>) -> Result<()> {
        let mut last = None;
        self.each_key(
            |rank, key| if last.replace(rank) == Some(rank) { Ok(()) } else { each(rank, key.item) },
        )
    }

    /// The rows that have a key of one of these ranks.
    pub fn rows_with(&self, ranks: &RoaringTreemap) -> Result<RoaringTreemap> {
        let mut rows = RoaringTreemap::new();
        if !ranks.is_empty() {
            self.each_key(|rank, key| {
                if ranks.contains(rank) {
                    rows.insert(key.row);
                }
                Ok(())
            })?;
        }
        Ok(rows)
    }

    pub fn count_matches(&self, matches: &Matches, spill: &SpillBudget) -> Result<KeyCounts> {
        if self.reader.tallies.len() == 1 {
            let not_asked = matches.not_asked.len();
            let asked = matches.counted.unwrap_or(self.count - not_asked);
            return Ok(KeyCounts { matching: matches.ranks.len(), asked, not_asked });
        }
        let combinations = self.combinations(spill)?;
        let mut combinations = combinations.cursor();
        let mut counts = KeyCounts::default();
        let mut last = Vec::new();
        while let Some(combination) = combinations.next()? {
            if combination != last {
                let has_one_of = |ranks: &RoaringTreemap| {
                    combination.as_chunks().0.iter().any(|rank| ranks.contains(u64::from_be_bytes(*rank)))
                };
                let is_match = has_one_of(&matches.ranks);
                let is_known = is_match || !has_one_of(&matches.not_asked);
                counts.matching += u64::from(is_match);
                counts.asked += u64::from(is_known);
                counts.not_asked += u64::from(!is_known);
                combination.clone_into(&mut last);
            }
        }
        Ok(counts)
    }

    pub fn each_match(&self, matches: &Matches, mut each: impl FnMut(Hit) -> Result<()>) -> Result<()> {
        let mut records = matches.records.cursor();
        self.each_key(|rank, KeyOfRow { row, alternative, .. }| {
            if !matches.ranks.contains(rank) {
                return Ok(());
            }
            records.skip_while(|record| record.rank < rank)?;
            let record = records.peek()?.map_or(&[][..], |ranked| ranked.record);
            each(Hit { rank, row, alternative, record })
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
