//! The engine's host: a home in a folder, and calls whose sources are files.

use std::collections::VecDeque;
use std::str::FromStr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use psi_core::{Cancel, Error, locked};
use psi_engine::{Batch, Call, Caller, Database, DirStore, Home, Inputs, Settings, Values, run_in_place};

use crate::failure::{Failure, Outcome};
use crate::paths;

/// Lists past an eighth of this are spilled, to files that the page can free.
const MEMORY_LIMIT: usize = 256 << 20;

/// A table that a call reads, in batches.
pub trait Source: Send {
    fn read(&mut self) -> Outcome<Option<Batch>>;
}

/// The result of a call.
pub struct Table {
    columns: Vec<&'static str>,
    pages: Vec<Values>,
}

pub struct Row<'a> {
    columns: &'a [&'static str],
    page: &'a Values,
    first_cell: usize,
}

/// A call's sources, one after the other.
struct Feed {
    sources: VecDeque<Box<dyn Source>>,
    /// The engine can only pass on errors of its own, so a source's is kept here.
    failure: Arc<Mutex<Option<Failure>>>,
}

/// Makes the identity, unless the home has one.
pub fn identity() -> Outcome<String> {
    let table = call("identity", &[], Vec::new(), Failure::from)?;
    Ok(table.rows().filter_map(|row| row.text("identity")).collect())
}

pub fn database() -> Database {
    let home = Home(Some(paths::HOME.into()));
    let settings = Settings {
        prefix: "",
        home: home.clone(),
        master_key_file: None,
        threads: 1,
        memory_limit: MEMORY_LIMIT,
        timeout: Duration::from_secs_f64(Settings::MAX_TIMEOUT_SECONDS),
        caller: Caller::default(),
    };
    Database { store: Arc::new(DirStore::new(home)), settings }
}

/// Runs a SQL function. `sources` are in the order that it reads them, and `explain` is given the engine's error.
pub fn call(
    function: &str,
    arguments: &[(&str, &str)],
    sources: Vec<Box<dyn Source>>,
    explain: fn(Error) -> Failure,
) -> Outcome<Table> {
    let db = database();
    let call = Call::named(function, arguments)?;
    let columns = call.function().returns.columns().unwrap_or_default();
    let inputs = call.plan(&db)?;
    let failure = Arc::new(Mutex::new(None));
    let feed = Feed { sources: sources.into(), failure: failure.clone() };
    match run_in_place(call, inputs, db, Box::new(feed)) {
        Ok(pages) => Ok(Table { columns: columns.iter().map(|(name, _)| *name).collect(), pages }),
        Err(error) => Err(locked(&failure).take().unwrap_or_else(|| explain(error))),
    }
}

impl Inputs for Feed {
    fn read(&mut self) -> psi_core::Result<Option<Batch>> {
        let Some(source) = self.sources.front_mut() else { return Ok(None) };
        let batch = source.read().map_err(|failure| {
            *locked(&self.failure) = Some(failure);
            Cancel::error()
        })?;
        if batch.is_none() {
            self.sources.pop_front();
        }
        Ok(batch)
    }
}

impl Table {
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let columns = &self.columns[..];
        self.pages.iter().flat_map(move |page| {
            (0..page.len()).step_by(columns.len()).map(move |first_cell| Row { columns, page, first_cell })
        })
    }
}

impl<'a> Row<'a> {
    pub fn bytes(&self, column: &str) -> Option<&'a [u8]> {
        let position = self.columns.iter().position(|name| *name == column)?;
        self.page.get(self.first_cell + position)
    }

    pub fn text(&self, column: &str) -> Option<String> {
        self.bytes(column).map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }

    pub fn number<T: FromStr>(&self, column: &str) -> Option<T> {
        self.text(column)?.parse().ok()
    }
}
