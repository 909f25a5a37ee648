//! The engine's store in the extension's tables, reached as their owner through fixed statements.

use psi_engine::{
    Caller, Code, Commit, Digest, Listener, LockMode, Result, Store, Swap, Table, Url, ensure, error,
};

use crate::api::spi::{self, Outcome};
use crate::api::{background, roles, session, text as encoding};
use crate::{charge_worker, server};

/// The kind of the audit's rows among the records. Their keys are their numbers, padded so that they sort.
const AUDIT: &[u8] = b"audit";

#[derive(Clone, Copy, PartialEq)]
pub enum Tables {
    /// In the transaction of the statement that is running.
    InCall,
    /// The same, but spending and the audit's chain are read and written by the charge worker, where no rollback reaches.
    Charging,
    /// Each statement or commit in a short transaction of its own.
    ChargeWorker,
    /// The same, in the one thread that all partners' calls go through. It waits for no row's lock.
    Server,
}

impl Tables {
    fn run(&self, sql: &'static str, arguments: &[&[u8]]) -> Result<Outcome> {
        self.within_transaction(|| spi::execute(sql, arguments))
    }

    fn within_transaction<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let run = || roles::as_extension_owner(body);
        if self.is_transactional() { run() } else { background::transaction(run) }
    }

    fn needs_charge_worker(&self, table: Table) -> bool {
        *self == Tables::Charging && matches!(table, Table::Spending | Table::AuditKey | Table::AuditEnd)
    }

    fn commit_here(&self, commit: &Commit) -> Result<bool> {
        let settings: &[_] = if *self == Tables::Server { &[(c"lock_timeout", c"1ms")] } else { &[] };
        let outcome = self.within_transaction(|| {
            session::with_settings(settings, || {
                // In a caller's transaction only the first swap can lose a race, so nothing needs undoing.
                for change in &commit.swaps {
                    ensure!(swap(change)?, Stale, "another writer came first");
                }
                commit.audit_rows.iter().try_for_each(|(number, row)| add_audit_row(*number, row))
            })
        });
        match outcome {
            Err(error) if error.code() == Code::Stale => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }
}

impl Store for Tables {
    fn get(&self, table: Table, key: &str) -> Result<Option<String>> {
        if self.needs_charge_worker(table) {
            return charge_worker::get(table, key, charge_worker::LONG_WAIT);
        }
        let sql = "SELECT record FROM psi_private.records WHERE kind = $1 AND key = $2";
        let record = self.run(sql, &[table.name().as_bytes(), key.as_bytes()])?.cells.pop().map(text);
        // The charge worker may have stored the identity after this transaction's snapshot.
        if record.is_none()
            && table == Table::Identity
            && self.is_transactional()
            && session::has_fixed_snapshot()
        {
            return Ok(charge_worker::get(table, key, charge_worker::BRIEF_WAIT).ok().flatten());
        }
        Ok(record)
    }

    fn list(&self, table: Table) -> Result<Vec<(String, String)>> {
        let sql = "SELECT key, record FROM psi_private.records WHERE kind = $1";
        Ok(pairs(self.run(sql, &[table.name().as_bytes()])?).collect())
    }

    /// Each version of a row has the number of the transaction that wrote it.
    fn stamp(&self, table: Table) -> Result<Option<String>> {
        let sql = "SELECT int8send(count(*)) || int8send(coalesce(sum(hashoid(xmin::text::oid)), 0)) \
                   FROM psi_private.records WHERE kind = $1";
        Ok(self.run(sql, &[table.name().as_bytes()])?.cells.pop().map(|stamp| Digest::of(&stamp).to_string()))
    }

    fn commit(&self, commit: Commit) -> Result<bool> {
        if !self.is_transactional() {
            return self.commit_here(&commit);
        }
        if commit.swaps.iter().any(|swap| self.needs_charge_worker(swap.table)) {
            return charge_worker::commit(commit, charge_worker::LONG_WAIT);
        }
        // An identity that a caller has seen must outlast its transaction. The charge worker cannot see an extension
        // that is not committed yet, and then the identity goes with that.
        if let [Swap { table: Table::Identity, old: None, .. }] = commit.swaps[..]
            && let Ok(done) = charge_worker::commit(commit.clone(), charge_worker::BRIEF_WAIT)
        {
            return Ok(done);
        }
        if commit.swaps.iter().any(|swap| swap.table == Table::AuditQueue) {
            charge_worker::catch_up_afterwards();
        }
        self.commit_here(&commit)
    }

    fn is_transactional(&self) -> bool {
        matches!(self, Tables::InCall | Tables::Charging)
    }

    /// A position is the number of the last row before it.
    fn audit_rows(&self, position: u64) -> Result<Vec<(String, u64)>> {
        let sql = "SELECT key, record FROM psi_private.records WHERE kind = $1 AND key > $2 ORDER BY key LIMIT 1000";
        let rows = pairs(self.run(sql, &[AUDIT, audit_key(position).as_bytes()])?);
        let numbered = rows.map(|(key, row)| match key.parse() {
            Ok(number) if audit_key(number) == key => Ok((row, number)),
            _ => Err(error!(Storage, "a row of the audit has been given a key that is no number")),
        });
        numbered.collect()
    }

    fn remove_audit_rows(&self, position: u64) -> Result<()> {
        let sql = "DELETE FROM psi_private.records WHERE kind = $1 AND key <= $2";
        self.run(sql, &[AUDIT, audit_key(position).as_bytes()]).map(drop)
    }

    fn log(&self, line: &str) {
        pgrx::log!("pg_psi: {}", encoding::for_message(line));
    }

    fn warn(&self, line: &str) {
        pgrx::warning!("{}", encoding::for_message(line));
    }

    fn renamed(&self, stored: &Caller) -> Result<Caller> {
        self.within_transaction(|| Ok(roles::renamed(stored)))
    }

    fn try_lock(&self, owner: &str) -> Result<bool> {
        self.try_lock_name(owner, LockMode::Exclusive)
    }

    fn try_lock_name(&self, name: &str, mode: LockMode) -> Result<bool> {
        let sql = match mode {
            LockMode::Exclusive => {
                "SELECT $1 WHERE pg_try_advisory_xact_lock(('x' || encode($1, 'hex'))::bit(64)::bigint)"
            }
            LockMode::Shared => {
                "SELECT $1 WHERE pg_try_advisory_xact_lock_shared(('x' || encode($1, 'hex'))::bit(64)::bigint)"
            }
        };
        Ok(self.run(sql, &[&Digest::of(format!("pg_psi {name}").as_bytes()).0[..8]])?.rows == 1)
    }

    fn blob(&self, owner: &str, digest: Digest) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT blob FROM psi_private.blobs WHERE owner = $1 AND digest = $2";
        Ok(self.run(sql, &[owner.as_bytes(), &digest.0])?.cells.pop())
    }

    fn put_blob(&self, owner: &str, digest: Digest, blob: Vec<u8>) -> Result<()> {
        let sql = "INSERT INTO psi_private.blobs VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        self.run(sql, &[owner.as_bytes(), &digest.0, &blob]).map(drop)
    }

    fn retain_blobs(&self, owner: &str, keep: &[Digest]) -> Result<()> {
        let sql = "DELETE FROM psi_private.blobs WHERE owner = $1 AND digest NOT IN \
                   (SELECT substr($2, at, 32) FROM generate_series(1, length($2), 32) AS at)";
        let keep: Vec<u8> = keep.iter().flat_map(|digest| digest.0).collect();
        self.run(sql, &[owner.as_bytes(), &keep]).map(drop)
    }
}

impl Listener for Tables {
    fn serve(&self, address: &Url) -> Result<Url> {
        match self {
            Tables::InCall | Tables::Charging => server::start(address),
            Tables::ChargeWorker | Tables::Server => Err(error!(Internal, "a worker starts no server")),
        }
    }

    fn url(&self) -> Result<Option<Url>> {
        server::url()
    }

    fn stop(&self) -> Result<Option<Url>> {
        server::stop()
    }
}

fn swap(Swap { table, key, old, new }: &Swap) -> Result<bool> {
    let sql = match (old, new) {
        (None, None) => {
            "SELECT $1 WHERE NOT EXISTS (SELECT FROM psi_private.records WHERE kind = $1 AND key = $2)"
        }
        (None, Some(_)) => "INSERT INTO psi_private.records VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        // A record that is not UTF-8 is damaged, and could never equal its text.
        (Some(old), None) if old.contains(char::REPLACEMENT_CHARACTER) => {
            "DELETE FROM psi_private.records WHERE kind = $1 AND key = $2"
        }
        (Some(_), None) => "DELETE FROM psi_private.records WHERE kind = $1 AND key = $2 AND record = $3",
        _ => "UPDATE psi_private.records SET record = $4 WHERE kind = $1 AND key = $2 AND record = $3",
    };
    let texts = [table.name(), key].into_iter().chain(old.as_deref()).chain(new.as_deref());
    Ok(spi::execute(sql, &texts.map(str::as_bytes).collect::<Vec<_>>())?.rows == 1)
}

fn add_audit_row(number: u64, row: &str) -> Result<()> {
    let sql = "INSERT INTO psi_private.records VALUES ($1, $2, $3)";
    spi::execute(sql, &[AUDIT, audit_key(number).as_bytes(), row.as_bytes()]).map(drop)
}

fn audit_key(number: u64) -> String {
    format!("{number:020}")
}

fn pairs(outcome: Outcome) -> impl Iterator<Item = (String, String)> {
    let mut cells = outcome.cells.into_iter().map(text);
    std::iter::from_fn(move || cells.next().zip(cells.next()))
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).into_owned()
}
