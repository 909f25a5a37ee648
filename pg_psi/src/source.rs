//! Reading a source through a cursor, with the caller's rights and in the caller's transaction.

use psi_engine::source::{Identifier, Source, classify, quoted};
use psi_engine::{Batch, Input, Result, ensure, error};

use crate::api::roles::Owner;
use crate::api::rows::Rows;
use crate::api::spi::{Cursor, Fetched, describe};
use crate::api::value::{Converter, Value};
use crate::places::{Places, rows_at};

const BATCH_ROWS: usize = 2048;
const PLACES_AT_ONCE: usize = 8192;

/// A value is held several times over on its way, so a longer one is refused before it is unpacked.
const MAX_VALUE_BYTES: usize = 32 << 20;

pub struct Reader {
    cursor: Cursor,
    /// For each column of the input, its position in the cursor.
    columns: Vec<(usize, Converter)>,
    /// Present if the result is some of these rows. The cursor's last column then serves it.
    picks: Option<Picks>,
    max_value_bytes: usize,
    owner: Option<Owner>,
}

/// What is kept of a source's rows until it is known which of them matched.
enum Picks {
    /// Of a plain table that has more than the key, only where they are.
    Places {
        table: String,
        places: Places,
    },
    Whole(Rows),
}

impl Reader {
    /// `result` is where the call's rows will go.
    pub fn open(input: &Input, result: &Rows, memory_limit: usize) -> Result<Self> {
        let owner = input.stored_by.as_ref().map(Owner::of).transpose()?;
        Owner::acting(owner.clone().as_ref(), || Self::open_as(input, result, memory_limit, owner))
    }

    fn open_as(input: &Input, result: &Rows, memory_limit: usize, owner: Option<Owner>) -> Result<Self> {
        let text = input.source.trim();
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
        let picks = input.picked_from.then(|| match &relation {
            Some(table) if available.len() > positions.len() && result.has_places() => {
                Picks::Places { table: table.clone(), places: Places::default() }
            }
            _ => Picks::Whole(Rows::like(result)),
        });
        // Of a table, only the columns needed: the caller may have rights on no others.
        let sql = relation.map_or(all, |relation| {
            let mut list: Vec<_> =
                positions.iter().map(|&at| format!("t.{}", quoted(&available[at]))).collect();
            positions = (0..list.len()).collect();
            let (last, only) = match picks {
                Some(Picks::Places { .. }) => (Some("t.ctid"), "ONLY "),
                Some(Picks::Whole(_)) => (Some("(t.*)::record"), ""),
                None => (None, ""),
            };
            list.extend(last.map(str::to_owned));
            format!("SELECT {} FROM {only}{relation} AS t", list.join(", "))
        });
        let cursor = Cursor::open(&sql)?;
        let columns = positions.into_iter().zip(&input.columns);
        let columns =
            columns.map(|(at, column)| (at, Converter::new(cursor.type_of(at), column.as_text))).collect();
        let max_value_bytes = if input.wide { memory_limit.max(MAX_VALUE_BYTES) } else { MAX_VALUE_BYTES };
        Ok(Self { cursor, columns, picks, max_value_bytes, owner })
    }

    pub fn next(&mut self) -> Result<Option<Batch>> {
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
            let last = self.columns.len();
            match &mut self.picks {
                Some(Picks::Places { places, .. }) => {
                    fetched.places(last).for_each(|place| places.push(place))
                }
                Some(Picks::Whole(kept)) => {
                    fetched.column(last).flatten().for_each(|row| kept.push_composite(row))
                }
                None => {}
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

    /// Adds to `result` the rows whose number `wanted` picks, if the result is some of these rows.
    pub fn pick(&mut self, result: &mut Rows, wanted: impl Fn(u64) -> bool) -> Result<()> {
        match self.picks.take() {
            Some(Picks::Places { table, places }) => {
                let mut picked =
                    (0..).zip(places.iter()).filter(|(row, _)| wanted(*row)).map(|(_, place)| place);
                while let some @ [_, ..] = &picked.by_ref().take(PLACES_AT_ONCE).collect::<Vec<_>>()[..] {
                    let rows = self.cursor.open_beside(&rows_at(&table, some))?;
                    let mut keep = |fetched: &Fetched| {
                        fetched.column(0).flatten().for_each(|row| result.push_composite(row))
                    };
                    while rows.fetch(BATCH_ROWS, Batch::BYTES, &[], &mut keep).is_some() {}
                    rows.close();
                }
            }
            Some(Picks::Whole(kept)) => kept.move_to(result, wanted),
            None => {}
        }
        Ok(())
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
