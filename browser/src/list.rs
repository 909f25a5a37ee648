//! The user's own table: a CSV file, or a sheet of a workbook.

use std::collections::HashMap;
use std::fs;
use std::sync::Arc;

use psi_reader::{Column, File, Options, Scan, Source, Stream};
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Outcome, Reason};
use crate::paths;

const MAX_ROWS: u64 = 500_000;

/// Of all the values that are read of a list. A compressed file could unpack to any size.
const MAX_BYTES: usize = 256 << 20;

const SAMPLE_ROWS: usize = 5;

#[derive(Deserialize)]
pub struct List {
    /// The file's name, for messages.
    name: String,
    sheet: Option<String>,
    encoding: Option<String>,
}

/// What the user needs to see in order to choose columns.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outline {
    /// As the header has them, which may be empty or repeated.
    columns: Vec<String>,
    /// Those that name one column, and so can be a key or be shared.
    choices: Vec<String>,
    rows: u64,
    first_rows: Vec<Vec<Option<String>>>,
    /// What was left out or assumed.
    notes: Vec<String>,
}

/// Rows of some columns, within the limits.
pub struct Rows {
    scan: Scan,
    rows: u64,
    bytes: usize,
}

impl List {
    /// Empty unless it is a workbook.
    pub fn sheets(&self) -> Outcome<Vec<String>> {
        self.file().sheet_names().map_err(Failure::of_list)
    }

    /// The header is the row that has the names `having`. A key's columns also decide what is a footer.
    pub fn outline(&self, having: &[String]) -> Outcome<Outline> {
        // Counting stops at the limit, and a survey would not.
        let mut counted = Rows::new(self.source(having), Vec::new());
        while counted.next()?.is_some() {}

        let source = self.source(having);
        let survey = source.survey(true).map_err(Failure::of_list)?;
        let columns: Vec<_> = survey.columns.iter().map(|column| column.written.clone()).collect();
        let choices = unambiguous(&columns);
        let mut notes = survey.notes;
        if choices.len() < columns.len() {
            notes.push("A column that has no name, or the same as another, cannot be chosen.".to_owned());
        }

        let mut rows = Rows::new(source, survey.columns);
        let mut first_rows = Vec::new();
        while first_rows.len() < SAMPLE_ROWS
            && let Some(row) = rows.next()?
        {
            first_rows.push(row);
        }
        Ok(Outline { columns, choices, rows: counted.rows, first_rows, notes })
    }

    /// Only the named columns, in that order.
    pub fn some_columns(&self, names: &[String]) -> Outcome<Rows> {
        let source = self.source(names);
        let columns = source.wanted().map_err(Failure::of_list)?;
        Ok(Rows::new(source, columns))
    }

    /// Every column of the rows that [`List::some_columns`] gives for the same names.
    pub fn all_columns(&self, names: &[String]) -> Outcome<Rows> {
        let source = self.source(names);
        let columns = source.survey(true).map_err(Failure::of_list)?.columns;
        Ok(Rows::new(source, columns))
    }

    fn source(&self, wanted: &[String]) -> Source {
        let options =
            Options { wanted: wanted.to_vec(), encoding: self.encoding.clone(), sheet: self.sheet.clone() };
        Source { files: vec![self.file()], options }
    }

    fn file(&self) -> File {
        let open = || Ok(Box::new(fs::File::open(paths::LIST)?) as Stream);
        File { name: self.name.clone(), open: Arc::new(open) }
    }
}

/// The reader takes a name in any spelling, so only an exact and single one is sure to mean its column.
fn unambiguous(header: &[String]) -> Vec<String> {
    let mut counts = HashMap::<&str, usize>::new();
    for name in header {
        *counts.entry(name).or_default() += 1;
    }
    header.iter().filter(|name| !name.is_empty() && counts[name.as_str()] == 1).cloned().collect()
}

impl Rows {
    fn new(source: Source, columns: Vec<Column>) -> Self {
        Self { scan: Arc::new(source).scan(columns), rows: 0, bytes: 0 }
    }

    pub fn columns(&self) -> &[Column] {
        self.scan.columns()
    }

    pub fn names(&self) -> Vec<String> {
        self.columns().iter().map(|column| column.name.clone()).collect()
    }

    pub fn next(&mut self) -> Outcome<Option<Vec<Option<String>>>> {
        if !self.scan.advance().map_err(Failure::of_list)? {
            return Ok(None);
        }
        let mut row = Vec::new();
        for column in 0..self.columns().len() {
            let value = self.scan.value(column).map_err(Failure::of_list)?;
            self.bytes += value.as_ref().map_or(0, |value| value.len());
            row.push(value.map(Into::into));
        }
        self.rows += 1;
        if self.rows > MAX_ROWS || self.bytes > MAX_BYTES {
            let message = "This list has over 500,000 rows or 256 MiB of text, which is more than this page takes. \
                           Split it, or use the psi command.";
            return Err(Failure::new(Reason::TooLarge, message));
        }
        Ok(Some(row))
    }
}
