//! What a publisher keeps of one partner's reports about one dataset, in sealed files.

use psi_core::dataset::cells::GrantSecret;
use psi_core::key::Item;
use psi_core::policy::Time;
use psi_core::{Cancel, Digest, Result};
use serde::{Deserialize, Serialize};

use super::database::Database;
use super::dataset::Dataset;
use super::partner::Partner;
use super::sealed_file::SealedFile;
use crate::rows::spill::{BatchReader, BatchWriter, packed};
use crate::system::file_lock::Lockable;
use crate::system::files::{self, name_for};
use crate::system::settings::Home;

const FOLDER: &str = "reports";

/// So many of a partner's latest queries may still be reported.
const MAX_DUE: usize = 64;

/// As many as there are requests that are free to repeat.
const MAX_SETTLED: usize = 200;

/// The names of a partner's latest queries, oldest first.
#[derive(Default, Serialize, Deserialize)]
struct Queries {
    /// Charged, and not reported yet.
    due: Vec<Digest>,
    /// So many of those are older than the last report's.
    outdated: usize,
    settled: Vec<Digest>,
}

pub struct Reports {
    last: SealedFile,
    queries: SealedFile,
    /// The ids of the dataset and of the partner, so that nothing passes to a later one of that name.
    parties: [String; 2],
}

#[derive(Serialize, Deserialize)]
pub struct Head {
    parties: [String; 2],
    /// The names of the partner's own columns.
    pub columns: Vec<String>,
    pub reported_at: Time,
}

packed! {
    /// A key of the dataset that some report has had. They are stored in item order.
    pub struct Reported<'a> {
        pub item: Item,
        pub first_matched_at: u64,
        pub is_in_last_report: bool,
        pub record: &'a [u8],
    }
}

impl Reports {
    pub fn new(db: &Database, dataset: &Dataset, partner_name: &str, partner: &Partner) -> Result<Self> {
        let name = &dataset.description.dataset;
        let path = db.settings.home.folder(&folder_name(partner_name))?.join(name_for(name));
        let file =
            |path, what| SealedFile::new(db, path, format!("{what} {name} {partner_name}"), "delete it");
        Ok(Self {
            queries: file(path.with_file_name(queries_name(name)), "reported queries")?,
            last: file(path, "report")?,
            parties: [dataset.id.clone(), partner.id.clone()],
        })
    }

    /// Whoever takes a report holds this, so a partner's reports come one at a time.
    pub fn lock(&self, cancel: &Cancel) -> Result<Lockable> {
        self.last.lock(cancel)
    }

    /// Allows one report for a query that was charged, however often a request by files is answered.
    pub fn expect(&self, name: Digest, cancel: &Cancel) -> Result<()> {
        self.change_queries(cancel, |queries| {
            if !queries.due.contains(&name) && !queries.settled.contains(&name) {
                queries.due.push(name);
            }
        })
    }

    pub fn is_due(&self, name: Digest) -> bool {
        self.queries().due.contains(&name)
    }

    /// Whether a later query has been reported, whose report must not give way to this one's.
    pub fn is_outdated(&self, name: Digest) -> bool {
        let queries = self.queries();
        queries.due.iter().take(queries.outdated).any(|due| *due == name)
    }

    pub fn settle(&self, name: Digest, cancel: &Cancel) -> Result<()> {
        self.change_queries(cancel, |queries| {
            if let Some(position) = queries.due.iter().position(|due| *due == name) {
                queries.settled.push(queries.due.remove(position));
                queries.outdated = position.max(queries.outdated.saturating_sub(1));
            }
        })
    }

    /// A list that cannot be read starts afresh.
    fn queries(&self) -> Queries {
        self.queries.open().ok().flatten().map(|(queries, _)| queries).unwrap_or_default()
    }

    fn change_queries(&self, cancel: &Cancel, change: impl FnOnce(&mut Queries)) -> Result<()> {
        let _turn = self.queries.lock(cancel)?;
        let mut queries = self.queries();
        change(&mut queries);
        let too_many = queries.due.len().saturating_sub(MAX_DUE);
        queries.due.drain(..too_many);
        queries.outdated = queries.outdated.saturating_sub(too_many);
        queries.settled.drain(..queries.settled.len().saturating_sub(MAX_SETTLED));
        self.queries.save(&queries, |_| Ok(()))
    }

    pub fn last(&self) -> Result<Option<(Head, BatchReader<'_, Reported<'static>>)>> {
        let last = self.last.open::<Head>()?.filter(|(head, _)| head.parties == self.parties);
        Ok(last.map(|(head, pieces)| (head, pieces.into_records())))
    }

    pub fn save(
        &self,
        columns: &[String],
        reported_at: Time,
        write: impl FnOnce(&mut BatchWriter<Reported<'static>>) -> Result<()>,
    ) -> Result<()> {
        self.last.save_records(
            &Head { parties: self.parties.clone(), columns: columns.to_vec(), reported_at },
            write,
        )
    }
}

pub fn forget_partner(home: &Home, partner: &str) -> Result<()> {
    home.find(&folder_name(partner)).map_or(Ok(()), |folder| files::remove_folder(&folder))
}

pub fn forget_dataset(home: &Home, dataset: &str) -> Result<()> {
    for folder in home.find(FOLDER).map_or(Ok(Vec::new()), |all| files::list(&all))? {
        files::remove(&folder.join(queries_name(dataset)))?;
        files::remove(&folder.join(name_for(dataset)))?;
    }
    Ok(())
}

fn queries_name(dataset: &str) -> String {
    name_for(&format!("queries of {dataset}"))
}

fn folder_name(partner: &str) -> String {
    format!("{FOLDER}/{}", name_for(partner))
}

/// What a query is noted as while its report is due.
pub fn due_name(query_id: &str, secret: &GrantSecret) -> Digest {
    Digest::of_all(&[&secret.id().0, query_id.as_bytes()])
}
