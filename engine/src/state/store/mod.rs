//! Where a database keeps its records and blobs.

mod audit_file;
mod dir;

pub use dir::DirStore;
use psi_core::{Digest, Result};
use serde::{Deserialize, Serialize};

use crate::system::file_lock::LockMode;
use crate::system::settings::Caller;

/// In the home. It has the chain of a store in a folder, and had the unchained rows of format version 1.
pub const AUDIT_FILE: &str = "audit.jsonl";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Table {
    Identity,
    Partners,
    Datasets,
    Grants,
    /// Apart from the grants, so that editing a grant stalls no query.
    Spending,
    Imports,
    Requests,
    PairKeys,
    Changeovers,
    AuditKey,
    /// Apart from its key, so that sealing that anew stalls no query.
    AuditEnd,
    /// Rows that were written in a caller's transaction, and are not chained yet.
    AuditQueue,
}

impl Table {
    pub fn name(self) -> &'static str {
        match self {
            Table::Identity => "identity",
            Table::Partners => "partners",
            Table::Datasets => "datasets",
            Table::Grants => "grants",
            Table::Spending => "spending",
            Table::Imports => "imports",
            Table::Requests => "requests",
            Table::PairKeys => "pair_keys",
            Table::Changeovers => "changeovers",
            Table::AuditKey => "audit_key",
            Table::AuditEnd => "audit_end",
            Table::AuditQueue => "audit_queue",
        }
    }
}

/// The change of one record from `old` to `new`, either of which may be absent.
#[derive(Clone, Serialize, Deserialize)]
pub struct Swap {
    pub table: Table,
    pub key: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

/// Changes that take place together or not at all.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Commit {
    pub swaps: Vec<Swap>,
    /// Rows for the end of the audit, each after its number.
    pub audit_rows: Vec<(u64, String)>,
}

impl From<Swap> for Commit {
    fn from(swap: Swap) -> Self {
        Self { swaps: vec![swap], audit_rows: Vec::new() }
    }
}

/// Records are JSON text that only the engine understands. Blobs belong to an owner and never change.
pub trait Store: Send + Sync {
    fn get(&self, table: Table, key: &str) -> Result<Option<String>>;

    /// Every key and record, in any order.
    fn list(&self, table: Table) -> Result<Vec<(String, String)>>;

    /// A text that changes whenever one of a table's records does. `None` if that cannot be promised now.
    fn stamp(&self, table: Table) -> Result<Option<String>>;

    /// Makes the changes durable, if each record still is its `old`. False if one is not.
    fn commit(&self, commit: Commit) -> Result<bool>;

    /// Whether the caller can still roll [`Store::commit`] back. One that adds to the audit is never rolled back.
    fn is_transactional(&self) -> bool;

    /// The next rows of the audit from a position on, each with the position after it. The first position is 0.
    fn audit_rows(&self, position: u64) -> Result<Vec<(String, u64)>>;

    /// Removes the rows before a position.
    fn remove_audit_rows(&self, position: u64) -> Result<()>;

    /// Writes a line to the host's log.
    fn log(&self, line: &str);

    /// Tells the caller of something that its result cannot show.
    fn warn(&self, line: &str) {
        self.log(line);
    }

    /// Someone who was stored, under the name that they have now.
    fn renamed(&self, stored: &Caller) -> Result<Caller> {
        Ok(stored.clone())
    }

    /// Makes this call the only writer of an owner's blobs until it ends. False if another is.
    fn try_lock(&self, owner: &str) -> Result<bool>;

    /// Locks a name until this call's changes are committed. False if another call's lock is in the way.
    fn try_lock_name(&self, name: &str, mode: LockMode) -> Result<bool>;

    fn blob(&self, owner: &str, digest: Digest) -> Result<Option<Vec<u8>>>;

    fn put_blob(&self, owner: &str, digest: Digest, blob: Vec<u8>) -> Result<()>;

    /// Removes an owner's other blobs.
    fn retain_blobs(&self, owner: &str, keep: &[Digest]) -> Result<()>;
}
