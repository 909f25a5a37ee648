//! The smallest host of the engine: a whole party within this process, with its tables in memory.
//!
//! The tests and the fuzzer run on it. No extension does.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use psi_connectors::Url;
use psi_core::key::Type;
use psi_core::{Cancel, Result, error, locked};
use tempfile::TempDir;

use super::call::Call;
use super::job::{Job, Step};
pub use super::param::Param;
pub use crate::peer::memory::MemoryNetwork;
use crate::peer::network::{Flight, Network};
use crate::publisher::service::service;
use crate::rows::input::Input;
use crate::rows::values::{Batch, Values};
use crate::state::database::Database;
use crate::state::listener::Listener;
use crate::state::store::DirStore;
use crate::system::files::Doing;
use crate::system::settings::{Caller, Home, Settings};

/// A source or a result. A column named `blob` is binary, and every other is text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
}

pub type Row = Vec<Option<Vec<u8>>>;

/// Named arguments, as SQL would write them.
pub type Arguments<'a> = &'a [(&'a str, &'a str)];

pub struct Party {
    pub settings: Settings,
    /// `None` if it reaches its partners over sockets.
    memory: Option<Arc<MemoryNetwork>>,
    tables: Mutex<HashMap<String, Table>>,
    _home: TempDir,
}

struct MemoryListener {
    memory: Option<Arc<MemoryNetwork>>,
    db: Database,
}

impl Party {
    pub fn new(memory: Option<Arc<MemoryNetwork>>) -> Result<Self> {
        let home = tempfile::tempdir().doing("make", Path::new("a temporary folder"))?;
        let settings = Settings {
            prefix: "psi_",
            home: Home(Some(home.path().to_owned())),
            master_key_file: None,
            threads: 2,
            memory_limit: Settings::DEFAULT_MEMORY_LIMIT,
            timeout: Duration::from_secs(20),
            caller: Caller::default(),
        };
        Ok(Self { settings, memory, tables: Mutex::default(), _home: home })
    }

    pub fn db(&self) -> Database {
        Database {
            store: Arc::new(DirStore::new(self.settings.home.clone())),
            settings: self.settings.clone(),
        }
    }

    /// Makes or replaces the table that calls name as a source.
    pub fn put(&self, name: &str, table: Table) {
        locked(&self.tables).insert(name.to_owned(), table);
    }

    pub fn call(&self, function: &str, arguments: Arguments) -> Result<Table> {
        let call = Call::named(function, arguments)?;
        let columns = call.function().returns.columns();
        let inputs = call.plan(&self.db())?;
        let mut source = Table::default();
        let mut batches = Vec::new();
        for input in &inputs {
            let missing = || error!(NotFound, "there is no table {}", input.source);
            source = locked(&self.tables).get(&input.source).cloned().ok_or_else(missing)?;
            batches.extend([Some(source.batch(input)?), None]);
        }

        let network = self.memory.clone().map_or(Arc::new(Flight) as Arc<dyn Network>, |memory| memory);
        let listener = Arc::new(MemoryListener { memory: self.memory.clone(), db: self.db() });
        let mut job = Job::start_on(network, call, inputs, self.db(), listener)?;
        let cells = finish(&mut job, batches)?;
        let Some(columns) = columns else {
            let picked = (0..).zip(source.rows).filter(|(row, _)| job.selected(*row));
            return Ok(Table { columns: source.columns, rows: picked.map(|(_, row)| row).collect() });
        };
        let rows = cells.chunks(columns.len()).map(<[_]>::to_vec).collect();
        Ok(Table { columns: columns.iter().map(|(name, _)| (*name).to_owned()).collect(), rows })
    }
}

/// Feeds a job to its end, and gives the cells of its result.
fn finish(job: &mut Job, batches: Vec<Option<Batch>>) -> Result<Row> {
    let mut batches = batches.into_iter();
    let mut cells = Vec::new();
    loop {
        match job.step()? {
            Step::Hungry => job.feed(batches.next().flatten()),
            Step::Rows(page) => cells.extend((0..page.len()).map(|at| page.get(at).map(<[u8]>::to_vec))),
            Step::Done => return Ok(cells),
            Step::Working | Step::Errand(_) => {}
        }
    }
}

impl Table {
    /// From lines with commas between their cells, of which the first names the columns. An empty cell is NULL.
    pub fn parse(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut lines = lines.into_iter();
        let header = lines.next().map_or(String::new(), |line| line.as_ref().to_owned());
        let cell = |text: &str| (!text.is_empty()).then(|| text.as_bytes().to_vec());
        let rows = lines.map(|line| line.as_ref().split(',').map(cell).collect()).collect();
        Self { columns: header.split(',').map(str::to_owned).collect(), rows }
    }

    /// Each row's values in these columns, with commas between them. NULL is empty.
    pub fn lines(&self, columns: &[&str]) -> Result<Vec<String>> {
        let positions = columns.iter().map(|name| self.position(name)).collect::<Result<Vec<_>>>()?;
        let text = |cell: &Option<Vec<u8>>| {
            String::from_utf8_lossy(cell.as_deref().unwrap_or_default()).into_owned()
        };
        let line = |row: &Row| positions.iter().map(|at| text(&row[*at])).collect::<Vec<_>>().join(",");
        Ok(self.rows.iter().map(line).collect())
    }

    fn position(&self, name: &str) -> Result<usize> {
        let position = self.columns.iter().position(|column| column == name);
        position.ok_or_else(|| error!(NotFound, "there is no column {name}"))
    }

    fn batch(&self, input: &Input) -> Result<Batch> {
        let mut columns = Vec::new();
        for column in &input.columns {
            let position = self.position(&column.name)?;
            let mut values = Values::default();
            self.rows.iter().for_each(|row| values.push(row[position].as_deref()));
            columns.push((if column.name == "blob" { Type::Bytes } else { Type::Text }, values));
        }
        Ok(Batch { columns })
    }
}

impl Listener for MemoryListener {
    fn serve(&self, address: &Url) -> Result<Url> {
        let memory = self
            .memory
            .as_ref()
            .ok_or_else(|| error!(NotReady, "a party on sockets starts its own server"))?;
        memory.listen(address, service(self.db.clone(), Cancel::default())?);
        Ok(address.clone())
    }

    fn url(&self) -> Result<Option<Url>> {
        Ok(None)
    }

    fn stop(&self) -> Result<Option<Url>> {
        Err(error!(NotReady, "a server in memory lasts as long as its network"))
    }
}
