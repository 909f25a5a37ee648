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

pub struct Reports {
    last: SealedFile,
    due: SealedFile,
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
            due: file(path.with_extension("due"), "due reports")?,
            last: file(path, "report")?,
            parties: [dataset.id.clone(), partner.id.clone()],
        })
    }

    /// Every change takes this first.
    pub fn lock(&self, cancel: &Cancel) -> Result<Lockable> {
        self.last.lock(cancel)
    }

    /// Names the queries that were charged and are not reported yet. A list that cannot be read starts afresh.
    pub fn due(&self) -> Vec<Digest> {
        self.due.open().ok().flatten().map(|(due, _)| due).unwrap_or_default()
    }

    pub fn set_due(&self, due: &[Digest]) -> Result<()> {
        self.due.save(&&due[due.len().saturating_sub(MAX_DUE)..], |_| Ok(()))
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
        let path = folder.join(name_for(dataset));
        files::remove(&path.with_extension("due"))?;
        files::remove(&path)?;
    }
    Ok(())
}

fn folder_name(partner: &str) -> String {
    format!("{FOLDER}/{}", name_for(partner))
}

/// What a query is noted as while its report is due.
pub fn due_name(query_id: &str, secret: &GrantSecret) -> Digest {
    Digest::of_all(&[&secret.id().0, query_id.as_bytes()])
}
