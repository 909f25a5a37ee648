//! The columns of a list that a call reads, as the engine's source.

use psi_core::key::KeySpec;
use psi_engine::{Batch, Type, Values, columns, normalize};
use serde::Deserialize;

use crate::failure::{Failure, Outcome, Reason};
use crate::list::{List, Rows};
use crate::party::Source;

/// Stands in a `key :=` for a column that the list lacks.
const MISSING: &str = "(no column)";

/// A column for each part of each alternative of the dataset's kind, or `None` where the list has none.
#[derive(Deserialize)]
pub struct KeyColumns(Vec<Vec<Option<String>>>);

/// Where the values of a batch's column come from.
#[derive(Clone, Copy)]
enum Origin {
    Column(usize),
    Null,
    RowNumber,
}

pub struct ListSource {
    rows: Rows,
    origins: Vec<Origin>,
    next_row: u64,
}

impl KeyColumns {
    /// The argument `key`.
    pub fn argument(&self) -> String {
        let written = |name: &Option<String>| columns::written(name.as_deref().unwrap_or(MISSING));
        let alternative = |parts: &Vec<_>| parts.iter().map(written).collect::<Vec<_>>().join(", ");
        self.0.iter().map(alternative).collect::<Vec<_>>().join(" | ")
    }

    /// A list without a header would lose its first value, as the name of its column.
    pub fn check_are_names(&self, spec: &KeySpec, region: Option<&str>) -> Outcome<()> {
        for (name, kind) in self.0.iter().flatten().zip(spec.alternatives().iter().flatten()) {
            let Some(name) = name else { continue };
            let is_key =
                |text: &str| matches!(normalize(Type::Text, text.as_bytes(), kind.name, region), Ok(Some(_)));
            // Under some kinds, any word is a key.
            if is_key(name) && !is_key("Column") {
                let message = format!(
                    "“{name}” looks like a value, and not like the name of a column. Put a row of names at the top of \
                     your list, or rename that column."
                );
                return Err(Failure::new(Reason::BadList, message));
            }
        }
        Ok(())
    }

    /// The list's columns among them, and then `others`, each once.
    pub fn names_with(&self, others: &[String]) -> Vec<String> {
        let mut names = Vec::new();
        for name in self.0.iter().flatten().flatten().chain(others) {
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
        names
    }
}

impl ListSource {
    /// The key's columns, and then `others`.
    pub fn new(list: &List, key: &KeyColumns, others: &[String]) -> Outcome<Self> {
        let names = key.names_with(others);
        let origin = |name: Option<&String>| {
            let position = names.iter().position(|known| Some(known) == name);
            position.map_or(Origin::Null, Origin::Column)
        };
        let read = key.0.iter().flatten().map(Option::as_ref).chain(others.iter().map(Some));
        let origins = read.map(origin).collect();
        Ok(Self { rows: list.some_columns(&names)?, origins, next_row: 0 })
    }

    /// Adds a last column that numbers the rows from zero.
    pub fn numbered(mut self) -> Self {
        self.origins.push(Origin::RowNumber);
        self
    }

    fn type_of(&self, origin: Origin) -> Type {
        use psi_reader::Type::*;
        let Origin::Column(column) = origin else { return Type::Text };
        match self.rows.columns()[column].ty {
            Text => Type::Text,
            Integer | Decimal(_) => Type::Number,
            Boolean => Type::Boolean,
            Number | Json => Type::Json,
        }
    }
}

impl Source for ListSource {
    fn read(&mut self) -> Outcome<Option<Batch>> {
        let columns = self.origins.iter().map(|origin| (self.type_of(*origin), Values::default())).collect();
        let mut batch = Batch { columns };
        while batch.bytes() < Batch::BYTES
            && let Some(row) = self.rows.next()?
        {
            for (origin, (_, values)) in self.origins.iter().zip(&mut batch.columns) {
                match origin {
                    Origin::Column(column) => values.push(row[*column].as_ref().map(String::as_bytes)),
                    Origin::Null => values.push(None),
                    Origin::RowNumber => values.push(Some(self.next_row.to_string().as_bytes())),
                }
            }
            self.next_row += 1;
        }
        Ok((batch.rows() > 0).then_some(batch))
    }
}
