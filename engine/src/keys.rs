//! Reading a source's keys: normalising, counting what is skipped, and walking the distinct ones.

use psi_core::key::{Invalid, Item, Kind, Reading};
use psi_core::{Result, error};
use rayon::prelude::*;

use crate::spill::{Cursor, Sorted, field};
use crate::{Batch, Call, InputColumn, columns};

const DEFAULT_MAX_INVALID: f64 = 0.5;

/// Reads the first column of each batch as keys of one kind.
pub struct KeyReader {
    column: String,
    kind: &'static Kind,
    pub rows: u64,
    empty: u64,
    invalid: u64,
    first_invalid: Option<(Invalid, Vec<u8>)>,
}

impl KeyReader {
    pub fn columns(call: &Call) -> Result<Vec<InputColumn>> {
        Ok(vec![InputColumn { name: columns::single("key", call.required("key")?)?, as_text: false }])
    }

    pub fn new(call: &Call, kind: &'static Kind) -> Result<Self> {
        let column = columns::single("key", call.required("key")?)?;
        Ok(Self { column, kind, rows: 0, empty: 0, invalid: 0, first_invalid: None })
    }

    /// An item for each row, or `None` if it is skipped.
    pub fn read(&mut self, batch: &Batch) -> Result<Vec<Option<Item>>> {
        let read = |scratch: &mut String, row| {
            let (ty, value) = batch.get(0, row);
            self.kind.read(ty, value, None, scratch)
        };
        let readings: Vec<_> =
            (0..batch.rows()).into_par_iter().with_min_len(128).map_init(String::new, read).collect();
        self.rows += readings.len() as u64;
        let items = readings.into_iter().enumerate().map(|(row, reading)| {
            match reading.map_err(|error| error.during(format_args!("column \"{}\"", self.column)))? {
                Reading::Key(item) => return Ok(Some(item)),
                Reading::Empty => self.empty += 1,
                Reading::Invalid(reason) => {
                    self.invalid += 1;
                    self.first_invalid
                        .get_or_insert_with(|| (reason, batch.get(0, row).1.unwrap_or_default().to_vec()));
                }
            }
            Ok(None)
        });
        items.collect()
    }

    pub fn skipped(&self) -> u64 {
        self.empty + self.invalid
    }

    /// Fails if so many keys were invalid that the column or the kind is probably the wrong one.
    pub fn check(&self) -> Result<()> {
        let (Self { column, invalid, .. }, given) = (self, self.rows - self.empty);
        match &self.first_invalid {
            Some((reason, example)) if *invalid as f64 > DEFAULT_MAX_INVALID * given as f64 => {
                let kind = self.kind.name;
                let error = error!(
                    BadData,
                    "{invalid} of the {given} non-empty values in column \"{column}\" are invalid for kind '{kind}' \
                     (the first: {reason}); check that this is the right column"
                );
                Err(error.with_example(example))
            }
            _ => Ok(()),
        }
    }
}

/// The distinct items of sorted records that start with one.
pub struct Distinct<'a> {
    cursor: Cursor<'a>,
    last: Option<Item>,
}

impl<'a> Distinct<'a> {
    pub fn of(records: &'a Sorted) -> Self {
        Self { cursor: records.cursor(), last: None }
    }

    /// The next `limit` items, or fewer at the end.
    pub fn take(&mut self, limit: usize) -> Result<Vec<Item>> {
        let mut items = Vec::with_capacity(limit);
        while items.len() < limit {
            let Some(item) = self.cursor.next()?.map(|record| field(record, 0)) else { break };
            if self.last.replace(item) != Some(item) {
                items.push(item);
            }
        }
        Ok(items)
    }

    pub fn count(mut self) -> Result<u64> {
        let mut count = 0;
        while let more @ 1.. = self.take(1024)?.len() {
            count += more as u64;
        }
        Ok(count)
    }
}
