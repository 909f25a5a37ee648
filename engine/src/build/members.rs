//! A source's distinct keys in order, each with its shared record.

use std::collections::BTreeMap;

use psi_core::key::Item;
use psi_core::protocol::Reveal;
use psi_core::{Result, ensure, error, share};

use super::Recipe;
use crate::job::Work;
use crate::keys::KeyReader;
use crate::progress::Progress;
use crate::spill::{Cursor, Sorted, Sorter, field};

/// Before merging; the names are all held in memory.
const MAX_GROUPS: usize = 1 << 18;
const MAX_GROUP_BYTES: usize = 256;

pub struct Members {
    /// An item and one shared row's line.
    rows: Sorted,
    pub count: u64,
    pub longest_record: usize,
    /// For an aggregate, how many keys each group has.
    pub group_sizes: BTreeMap<Option<String>, u64>,
}

pub struct Member {
    pub item: Item,
    /// Its shared rows; or for an aggregate its group, as a space and the name, or nothing for NULL.
    pub record: Vec<u8>,
}

impl Member {
    pub fn group(&self) -> Option<String> {
        self.record.get(1..).map(|name| String::from_utf8_lossy(name).into_owned())
    }
}

impl Members {
    /// Everything that can be wrong with the source is found here, before any masking.
    pub fn read(
        work: &mut Work,
        recipe: &Recipe,
        reader: &mut KeyReader,
        progress: &mut Progress,
    ) -> Result<Self> {
        progress.stage("reading", None);
        let (mut rows, mut line) = (Sorter::new(&work.room()), Vec::new());
        while let Some(batch) = work.read()? {
            for found in reader.read(&batch)? {
                if !recipe.share.is_empty() {
                    let shared =
                        (reader.width()..batch.columns.len()).map(|column| batch.get(column, found.row));
                    share::write_line(shared, &mut line);
                    fits(recipe, &line)?;
                }
                if recipe.group_by.is_some() {
                    line = batch
                        .get(reader.width(), found.row)
                        .1
                        .map_or(Vec::new(), |name| [b" ", name].concat());
                    ensure!(
                        line.len() <= MAX_GROUP_BYTES + 1,
                        BadData,
                        "a name in group_by has over {MAX_GROUP_BYTES} bytes"
                    );
                }
                rows.push(&[&found.item, &line])?;
            }
            progress.advance(batch.rows())?;
        }
        reader.check()?;
        let (rows, mut count, mut longest_record) = (rows.finish()?, 0, 0);
        let (mut walk, mut group_sizes) = (Walk { rows: rows.cursor(), recipe }, BTreeMap::new());
        while let Some(member) = walk.next()? {
            (count, longest_record) = (count + 1, longest_record.max(member.record.len()));
            if recipe.reveal == Reveal::Aggregate {
                *group_sizes.entry(member.group()).or_default() += 1;
                ensure!(
                    group_sizes.len() <= MAX_GROUPS,
                    BadData,
                    "group_by has over {MAX_GROUPS} values; group more coarsely"
                );
            }
        }
        drop(walk);
        Ok(Self { rows, count, longest_record, group_sizes })
    }

    pub fn walk<'a>(&'a self, recipe: &'a Recipe) -> Walk<'a> {
        Walk { rows: self.rows.cursor(), recipe }
    }
}

pub struct Walk<'a> {
    rows: Cursor<'a>,
    recipe: &'a Recipe,
}

impl Walk<'_> {
    pub fn next(&mut self) -> Result<Option<Member>> {
        let Some(first) = self.rows.seek(|_| true)? else { return Ok(None) };
        let (item, mut record, mut last_line): (Item, _, _) = (field(first, 0), first[32..].to_vec(), 0);
        while let Some(line) = self.rows.next()?.and_then(|row| row.strip_prefix(&item)) {
            if *line == record[last_line..] {
                continue;
            }
            last_line = record.len() + 1;
            record.extend([b"\n", line].concat());
            if self.recipe.reveal == Reveal::Aggregate {
                let problem = "a key is in two groups of group_by, and overlapping groups single people out";
                return Err(error!(BadData, "{problem}; give each key one group, such as its last")
                    .with_example(&record));
            }
            if !self.recipe.several_rows {
                let error = error!(
                    BadData,
                    "a key has differing values in the shared columns ({}); give each key one row, or pass \
                     on_duplicate := 'all' to share them all",
                    self.recipe.share.join(", ")
                );
                return Err(error.with_example(&record));
            }
            fits(self.recipe, &record)?;
        }
        Ok(Some(Member { item, record }))
    }
}

fn fits(recipe: &Recipe, record: &[u8]) -> Result<()> {
    let (bytes, limit) = (record.len() as u64, recipe.max_share_bytes);
    if bytes <= limit {
        return Ok(());
    }
    let advice = "share less, or raise it; every key's record is padded to the longest";
    Err(error!(
        BadData,
        "a key's shared values take {bytes} bytes or more, over max_share_bytes ({limit}); {advice}"
    )
    .with_example(record))
}
