//! Reading a source's keys: normalising them, and counting what is skipped.

use std::collections::BTreeMap;

use psi_core::key::{FREE_MAIL, Hash, Invalid, Item, KeySpec, Kind, Reading, Region, Side, Spelling, Type};
use psi_core::{Result, ensure, error};
use rayon::prelude::*;

use super::columns;
use super::input::InputColumn;
use super::values::Batch;

pub const DEFAULT_MAX_INVALID: f64 = 0.5;

/// `psi.normalize`: a value's canonical form, or `None` if it is empty or invalid.
pub fn normalize(ty: Type, value: &[u8], kind: &str, region: Option<&str>) -> Result<Option<String>> {
    Kind::named(kind)?.readable(ty, value, region.map(Region::parse).transpose()?)
}

/// How one side reads its keys. The other side's columns and region are its own affair.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct KeyOptions {
    pub key: String,
    pub region: Option<String>,
    pub max_invalid: f64,
}

impl KeyOptions {
    /// The first columns of an input.
    pub fn columns(&self) -> Result<Vec<InputColumn>> {
        Ok(columns::alternatives("key", &self.key)?.concat().into_iter().map(InputColumn::typed).collect())
    }
}

pub struct KeyReader {
    spec: KeySpec,
    side: Side,
    region: Option<Region>,
    max_invalid: f64,
    /// The columns of each alternative.
    pub tallies: Vec<Vec<Tally>>,
    pub rows: u64,
    /// Rows with no key in any alternative.
    pub skipped: u64,
}

/// What one column's values turned out to be.
pub struct Tally {
    pub column: String,
    pub kind: &'static Kind,
    pub empty: u64,
    /// How many for each reason, and the first of them.
    pub invalid: BTreeMap<Invalid, (u64, Vec<u8>)>,
}

/// A key of a batch.
pub struct Found {
    pub item: Item,
    /// Within the batch.
    pub row: usize,
    pub alternative: u8,
    /// Hashed if any of its parts is.
    pub spelling: Spelling,
}

impl KeyReader {
    pub fn new(options: &KeyOptions, spec: KeySpec, side: Side) -> Result<Self> {
        let names = columns::alternatives("key", &options.key)?;
        let key = &options.key;
        ensure!(
            names.iter().map(Vec::len).eq(spec.alternatives().iter().map(Vec::len)),
            BadArgument,
            "key := '{key}' does not fit the kind '{spec}': name one column for each part, with the same commas \
             and bars (a column of NULLs will do for an alternative that you lack)"
        );
        let tallies_of = |(columns, kinds): (Vec<String>, &Vec<&'static Kind>)| {
            columns.into_iter().zip(kinds).map(|(column, kind)| Tally::new(column, kind)).collect()
        };
        let tallies = names.into_iter().zip(spec.alternatives()).map(tallies_of).collect();
        let region = options.region.as_deref().map(Region::parse).transpose()?;
        Ok(Self { spec, side, region, max_invalid: options.max_invalid, tallies, rows: 0, skipped: 0 })
    }

    /// How many of a batch's first columns are the key's.
    pub fn width(&self) -> usize {
        self.tallies.iter().map(Vec::len).sum()
    }

    /// The batch's keys, in the order of its rows.
    pub fn read(&mut self, batch: &Batch) -> Result<Vec<Found>> {
        let tallies = self.tallies.iter_mut().flatten().enumerate();
        let columns = tallies
            .map(|(column, tally)| tally.read(batch, column, self.spec.hash(), self.region))
            .collect::<Result<Vec<_>>>()?;
        let mut found = Vec::with_capacity(batch.rows());
        let mut parts = Vec::new();
        for row in 0..batch.rows() {
            let mut columns = columns.iter();
            let before = found.len();
            let mut filled = 0;
            for (alternative, tallies) in self.tallies.iter().enumerate() {
                let mut spelling = Spelling::Plain;
                parts.clear();
                for (part, its_spelling) in
                    columns.by_ref().take(tallies.len()).filter_map(|items| items[row])
                {
                    parts.push(part);
                    spelling = spelling.max(its_spelling);
                }
                if parts.len() == tallies.len() {
                    let items = self.spec.items(self.side, alternative, filled, &parts);
                    found.extend(items.map(|item| Found {
                        item,
                        row,
                        alternative: alternative as u8,
                        spelling,
                    }));
                    filled |= 1 << alternative;
                }
            }
            self.skipped += u64::from(found.len() == before);
        }
        self.rows += batch.rows() as u64;
        Ok(found)
    }

    /// The values that a key of `batch` was made of.
    pub fn values_of<'a>(&self, batch: &'a Batch, found: &Found) -> impl Iterator<Item = &'a [u8]> {
        let alternative = usize::from(found.alternative);
        let first: usize = self.tallies[..alternative].iter().map(Vec::len).sum();
        let columns = first..first + self.tallies[alternative].len();
        let row = found.row;
        columns.map(move |column| batch.get(column, row).1.unwrap_or_default())
    }

    /// Fails if so many values of a column were invalid that it, or its kind, is probably the wrong one.
    pub fn check(&self) -> Result<()> {
        for tally @ Tally { column, kind, empty, .. } in self.tallies.iter().flatten() {
            let count = tally.faults().map(|(_, count, _)| count).sum::<u64>();
            let given = self.rows - empty;
            let Some((reason, _, example)) = tally.faults().max_by_key(|(_, count, _)| *count) else {
                continue;
            };
            if count as f64 > self.max_invalid * given as f64 {
                let kind = kind.name;
                let error = error!(
                    BadData,
                    "{count} of the {given} non-empty values in column \"{column}\" are invalid for kind '{kind}' \
                     (most often: {reason}); check the column with psi.profile, or raise max_invalid"
                );
                return Err(error.with_example(example));
            }
        }
        Ok(())
    }

    /// An alternative's columns, as `matched_on` shows them.
    pub fn names(&self) -> Vec<String> {
        let names = |tallies: &Vec<Tally>| {
            tallies.iter().map(|tally| &tally.column[..]).collect::<Vec<_>>().join(", ")
        };
        self.tallies.iter().map(names).collect()
    }
}

impl Tally {
    fn new(column: String, kind: &'static Kind) -> Self {
        Self { column, kind, empty: 0, invalid: BTreeMap::new() }
    }

    /// Each reason with its count and example. A free-mail address is well formed, and skipping it is what its kind is for.
    pub fn faults(&self) -> impl Iterator<Item = (Invalid, u64, &[u8])> {
        let faults = self.invalid.iter().filter(|(reason, _)| **reason != FREE_MAIL);
        faults.map(|(reason, (count, example))| (*reason, *count, &example[..]))
    }

    fn read(
        &mut self,
        batch: &Batch,
        column: usize,
        hash: Option<Hash>,
        region: Option<Region>,
    ) -> Result<Vec<Option<(Item, Spelling)>>> {
        let read = |scratch: &mut String, row| {
            let (ty, value) = batch.get(column, row);
            self.kind.read_by(hash, ty, value, region, scratch)
        };
        let readings: Vec<_> =
            (0..batch.rows()).into_par_iter().with_min_len(128).map_init(String::new, read).collect();
        let mut items = Vec::with_capacity(readings.len());
        for (row, reading) in readings.into_iter().enumerate() {
            let (reading, spelling) =
                reading.map_err(|error| error.during(format_args!("column \"{}\"", self.column)))?;
            let example = || (0, batch.get(column, row).1.unwrap_or_default().to_vec());
            match reading {
                Reading::Key(_) => {}
                Reading::Empty => self.empty += 1,
                Reading::Invalid(reason) => self.invalid.entry(reason).or_insert_with(example).0 += 1,
            }
            items.push(if let Reading::Key(item) = reading { Some((item, spelling)) } else { None });
        }
        Ok(items)
    }
}
