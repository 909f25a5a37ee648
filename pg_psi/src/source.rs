//! Reading a source through a cursor, with the caller's rights and in the caller's transaction.

use psi_engine::source::{Identifier, Source, classify, quoted};
use psi_engine::{Batch, Input, Result, ensure, error};

use crate::api::roles::Owner;
use crate::api::rows::Rows;
use crate::api::spi::{Cursor, Fetched, describe};
use crate::api::value::{Converter, Value};

const BATCH_ROWS: usize = 2048;

/// A value is held several times over on its way, so a longer one is refused before it is unpacked.
const MAX_VALUE_BYTES: usize = 32 << 20;

pub struct Reader {
    cursor: Cursor,
    /// For each column of the input, its position in the cursor.
    columns: Vec<(usize, Converter)>,
    /// Whether the cursor's last column is the whole row.
    whole_rows: bool,
    max_value_bytes: usize,
    owner: Option<Owner>,
}

impl Reader {
    pub fn open(input: &Input, memory_limit: usize) -> Result<Self> {
        let owner = input.stored_by.as_ref().map(Owner::of).transpose()?;
        Owner::acting(owner.clone().as_ref(), || Self::open_as(input, memory_limit, owner))
    }

    fn open_as(input: &Input, memory_limit: usize, owner: Option<Owner>) -> Result<Self> {
        let text = input.source.trim();
        let whole_rows = input.picked_from;
        let relation = match classify(text) {
            Source::Query => None,
            Source::Call => Some(text.to_owned()),
            Source::Name(parts) => Some(parts.iter().map(folded).collect::<Vec<_>>().join(".")),
            Source::Other => Some(quoted(text)),
        };
        let all = relation.as_ref().map_or(text.to_owned(), |relation| format!("SELECT * FROM {relation}"));
        let available = describe(&all)?;
        let positions = input.columns.iter().map(|column| find(&available, &column.name));
        let mut positions = positions.collect::<Result<Vec<_>>>()?;
        // Of a table, only the columns needed: the caller may have rights on no others.
        let sql = relation.map_or(all, |relation| {
            let mut list: Vec<_> =
                positions.iter().map(|&at| format!("t.{}", quoted(&available[at]))).collect();
            positions = (0..list.len()).collect();
            list.extend(whole_rows.then(|| "(t.*)::record".to_owned()));
            format!("SELECT {} FROM {relation} AS t", list.join(", "))
        });
        let cursor = Cursor::open(&sql)?;
        let columns = positions.into_iter().zip(&input.columns);
        let columns =
            columns.map(|(at, column)| (at, Converter::new(cursor.type_of(at), column.as_text))).collect();
        let max_value_bytes = if input.wide { memory_limit.max(MAX_VALUE_BYTES) } else { MAX_VALUE_BYTES };
        Ok(Self { cursor, columns, whole_rows, max_value_bytes, owner })
    }

    /// The next rows, which are also added to `kept` if they are read whole.
    pub fn next(&mut self, kept: Option<&mut Rows>) -> Result<Option<Batch>> {
        let kept = kept.filter(|_| self.whole_rows);
        let positions: Vec<_> = self.columns.iter().map(|(at, _)| *at).collect();
        let read = |fetched: &Fetched| {
            // Only a batch's last row can be past its bytes.
            let last_values = positions.iter().filter_map(|at| fetched.column(*at).next_back()?);
            let longest = last_values.map(Value::unpacked_bytes).max().unwrap_or(0);
            ensure!(
                longest <= self.max_value_bytes,
                BadData,
                "a value of the source has {longest} bytes, over the limit of {} MiB; leave that row out, or use the \
                 column's sha256",
                self.max_value_bytes >> 20
            );
            if let Some(kept) = kept {
                fetched.column(self.columns.len()).flatten().for_each(|row| kept.push_composite(row));
            }
            let columns = self
                .columns
                .iter_mut()
                .map(|(at, converter)| (converter.ty, converter.convert(fetched.column(*at))));
            Ok(Batch { columns: columns.collect() })
        };
        Owner::acting(self.owner.as_ref(), || self.cursor.fetch(BATCH_ROWS, Batch::BYTES, &positions, read))
            .transpose()
    }

    pub fn close(self) {
        Owner::acting(self.owner.as_ref(), || self.cursor.close());
    }
}

/// A name as it stands, or else in any case.
fn find(available: &[String], name: &str) -> Result<usize> {
    let exact = available.iter().position(|column| column == name);
    let lower = name.to_lowercase();
    exact.or_else(|| available.iter().position(|column| column.to_lowercase() == lower)).ok_or_else(|| {
        error!(NotFound, "the source has no column \"{name}\"; its columns are {}", available.join(", "))
    })
}

fn folded(part: &Identifier) -> String {
    quoted(&if part.quoted { part.name.clone() } else { part.name.to_ascii_lowercase() })
}
