//! A database without a host: the engine on a temporary folder.

use std::sync::Arc;
use std::time::Duration;

use psi_engine::{
    Batch, Call, Caller, Database, DirStore, Home, Job, Listener, Result, Settings, Step, Type, Url, Values,
};

/// Each column's name and values.
pub type Table<'a> = &'a [(&'a str, Vec<Vec<u8>>)];

pub struct Party(tempfile::TempDir);

struct NoListener;

impl Listener for NoListener {
    fn serve(&self, _: &Url) -> Result<Url> {
        unreachable!("files are all that is exchanged")
    }

    fn stop(&self) -> Result<Option<Url>> {
        Ok(None)
    }
}

pub fn call(function: &str, arguments: &[(&str, &str)]) -> Call {
    let parameters = Call::new(function, Vec::new()).unwrap().function().parameters.iter();
    let given =
        parameters.map(|p| arguments.iter().find(|(name, _)| *name == p.name).map(|a| a.1.to_owned()));
    Call::new(function, given.collect()).unwrap()
}

impl Party {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// The cells of a call's result. Every source is read from `table`.
    pub fn call(&self, function: &str, arguments: &[(&str, &str)], table: Table) -> Result<Vec<Vec<u8>>> {
        let (call, db) = (call(function, arguments), self.database());
        let inputs = call.plan(&db)?;
        let batches = inputs.iter().flat_map(|input| {
            let columns = input.columns.iter().map(|wanted| {
                let (mut values, column) =
                    (Values::default(), table.iter().find(|(name, _)| *name == wanted.name));
                column.unwrap().1.iter().for_each(|value| values.push(Some(value)));
                (if wanted.name == "blob" { Type::Bytes } else { Type::Text }, values)
            });
            [Some(Batch { columns: columns.collect() }), None]
        });
        let mut batches = batches.collect::<Vec<_>>().into_iter();
        let (mut job, mut cells) = (Job::start(call, inputs, db, Arc::new(NoListener))?, Vec::new());
        loop {
            match job.step()? {
                Step::Hungry => job.feed(batches.next().flatten()),
                Step::Rows(rows) => {
                    cells.extend((0..rows.len()).map(|i| rows.get(i).unwrap_or_default().to_vec()))
                }
                Step::Done => return Ok(cells),
                Step::Working | Step::Errand(_) => {}
            }
        }
    }

    fn database(&self) -> Database {
        let settings = Settings {
            prefix: "psi_",
            home: Home(Some(self.0.path().to_owned())),
            master_key_file: None,
            threads: 1,
            memory_limit: 16 << 20,
            timeout: Duration::from_secs(60),
            caller: Caller::default(),
        };
        Database { store: Arc::new(DirStore::new(settings.home.clone())), settings }
    }
}
