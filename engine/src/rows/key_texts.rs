//! Keys as their rows spell them, for errors that are found only once the rows are sorted by hash.

use psi_core::error::quoted_value;
use psi_core::key::Item;
use psi_core::{Error, Result};

use super::keys::{Found, KeyReader};
use super::spill::{SpillBudget, Spool, first_bytes, packed};
use super::values::Batch;

/// Enough of an item to tell it from the others.
const ITEM_BYTES: usize = 12;

/// An error shows no more of a value than this.
const VALUE_BYTES: usize = 400;

/// Ends each value of a key.
const END: u8 = 0;

packed! {
    struct KeyText<'a> {
        item_start: [u8; ITEM_BYTES],
        values: &'a [u8],
    }
}

pub struct KeyTexts {
    texts: Spool<KeyText<'static>>,
    scratch: Vec<u8>,
}

impl KeyTexts {
    pub fn new(spill: &SpillBudget) -> Self {
        Self { texts: Spool::new(spill), scratch: Vec::new() }
    }

    pub fn push(&mut self, reader: &KeyReader, batch: &Batch, found: &Found) -> Result<()> {
        self.scratch.clear();
        for value in reader.values_of(batch, found) {
            self.scratch.extend_from_slice(&value[..value.len().min(VALUE_BYTES)]);
            self.scratch.push(END);
        }
        self.texts.push(KeyText { item_start: first_bytes(&found.item), values: &self.scratch })
    }

    /// Adds to `error` which key it is about, and what is wrong with that key.
    pub fn blame(&self, error: Error, item: &Item, fault: &str) -> Error {
        let mut texts = self.texts.reader();
        while let Ok(Some(text)) = texts.next() {
            if let (true, [values @ .., END]) = (item.starts_with(&text.item_start), text.values) {
                return blame(error, values.split(|byte| *byte == END), fault);
            }
        }
        error
    }
}

/// Adds to `error` the values of the key that it is about, and what is wrong with that key.
pub fn blame<'a>(error: Error, values: impl Iterator<Item = &'a [u8]>, fault: &str) -> Error {
    let values: Vec<_> = values.map(quoted_value).collect();
    error.with_detail(format!("the key {} {fault}", values.join(", ")))
}

/// The fault of a key that is in these groups.
pub fn in_groups<'a>(names: impl Iterator<Item = Option<&'a [u8]>>) -> String {
    let names: Vec<_> = names.map(|name| name.map_or("NULL".to_owned(), quoted_value)).collect();
    format!("is in {}", names.join(" and "))
}
