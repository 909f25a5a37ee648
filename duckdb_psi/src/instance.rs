//! What one DuckDB database has running: its jobs and its server. Closing the database ends them.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, Weak};

use psi_engine::{
    Call, Database, DirStore, Job, Listener, Result, Server, Settings, Statement, Url, error, locked,
    serve_again,
};

#[derive(Default)]
pub struct Instance {
    jobs: Mutex<HashMap<i64, Arc<Mutex<Running>>>>,
    /// The statement that each connection is running, for as long as one of its calls has a lease.
    statements: Mutex<HashMap<u64, Weak<Statement>>>,
    /// With the address as it was asked for.
    server: Arc<Mutex<Option<(Url, Server)>>>,
}

pub struct Running {
    pub job: Job,
    /// The cells in a result row.
    pub width: usize,
    /// The rows received of the current input.
    pub fed: i64,
}

/// Ends a job when its statement ends.
pub struct Lease {
    instance: Arc<Instance>,
    pub number: i64,
    _statement: Arc<Statement>,
}

impl Instance {
    pub fn start(
        self: &Arc<Self>,
        call: Call,
        inputs: Vec<psi_engine::Input>,
        db: Database,
        connection: u64,
    ) -> Result<Lease> {
        let statement = self.statement_of(connection);
        let call = call.within(statement.clone());
        let width = call.function().returns.columns().map_or(1, <[_]>::len);
        let listener = Arc::new(InProcess { server: self.server.clone(), settings: db.settings.clone() });
        let running = Running { job: Job::start(call, inputs, db, listener)?, width, fed: 0 };
        // Random, so that no statement stumbles on another's job.
        let number = RandomState::new().hash_one(0) as i64;
        locked(&self.jobs).insert(number, Arc::new(Mutex::new(running)));
        Ok(Lease { instance: self.clone(), number, _statement: statement })
    }

    fn statement_of(&self, connection: u64) -> Arc<Statement> {
        let mut statements = locked(&self.statements);
        statements.retain(|_, statement| statement.strong_count() > 0);
        let statement = statements.get(&connection).and_then(Weak::upgrade).unwrap_or_default();
        statements.insert(connection, Arc::downgrade(&statement));
        statement
    }

    pub fn with_job<T>(
        &self,
        number: Option<i64>,
        body: impl FnOnce(&mut Running) -> Result<T>,
    ) -> Result<T> {
        let running = number.and_then(|number| locked(&self.jobs).get(&number).cloned());
        let running = running
            .ok_or_else(|| error!(BadArgument, "no such job; use the functions in psi, not their helpers"))?;
        body(&mut locked(&running))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // Outside the lock, since a job takes a moment to end.
        let running = locked(&self.instance.jobs).remove(&self.number);
        drop(running);
    }
}

struct InProcess {
    server: Arc<Mutex<Option<(Url, Server)>>>,
    settings: Settings,
}

impl Listener for InProcess {
    fn serve(&self, address: &Url) -> Result<Url> {
        let mut slot = locked(&self.server);
        if let Some((asked, server)) = &*slot {
            return serve_again(address, asked, server.url());
        }
        let db = Database {
            store: Arc::new(DirStore::new(self.settings.home.clone())),
            settings: self.settings.clone(),
        };
        Ok(slot.insert((address.clone(), psi_engine::serve(db, address)?)).1.url().clone())
    }

    fn url(&self) -> Result<Option<Url>> {
        Ok(locked(&self.server).as_ref().map(|(_, server)| server.url().clone()))
    }

    fn stop(&self) -> Result<Option<Url>> {
        Ok(locked(&self.server).take().map(|(_, server)| server.url().clone()))
    }
}
