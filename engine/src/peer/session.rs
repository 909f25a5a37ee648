//! One call about one partner's dataset, with its audit entry and its progress.

use psi_core::Result;
use psi_core::crypto::secret::random_id;

use crate::context::Context;
use crate::state::audit::Entry;
use crate::state::names::Remote;
use crate::state::partner::Partner;
use crate::state::progress::Progress;
use crate::state::sealed_file::SealedFile;
use crate::system::files::name_for;
use psi_core::dataset::cells::GrantSecret;

pub struct Session<'a> {
    pub context: &'a Context,
    pub remote: Remote,
    pub partner: Partner,
    pub entry: Entry,
    pub progress: Progress,
    /// What the publisher gave out when it charged the query.
    pub grant_secret: Option<GrantSecret>,
}

impl<'a> Session<'a> {
    pub fn start(context: &'a Context, remote: &Remote) -> Result<Self> {
        let partner = context.db.partner(&remote.partner)?;
        let entry = querier_entry(context, &remote.partner, &partner, Some(&remote.dataset));
        let progress = context.progress(&remote.to_string())?;
        Ok(Self { context, remote: remote.clone(), partner, entry, progress, grant_secret: None })
    }

    /// One of the files that `remember` keeps of the dataset.
    pub fn kept_file(&self, name: &str) -> Result<SealedFile> {
        let db = &self.context.db;
        let path = db.settings.home.folder(&kept_folder_name(&self.remote))?.join(name);
        SealedFile::new(
            db,
            path,
            format!("kept {name} {}", self.scope()),
            "forget the kept answers with psi.purge",
        )
    }

    /// Names the dataset for as long as the partner stays the same. What is kept of a query is sealed under this.
    pub fn scope(&self) -> String {
        match self.partner.tenure.as_str() {
            "" => self.remote.to_string(),
            tenure => format!("{}.{tenure}", self.remote),
        }
    }
}

pub const KEPT_FOLDER: &str = "kept";

pub fn kept_folder_name(remote: &Remote) -> String {
    format!("{KEPT_FOLDER}/{}", name_for(&remote.to_string()))
}

/// The audit entry of a new call to the partner of that name.
pub fn querier_entry(context: &Context, name: &str, partner: &Partner, dataset: Option<&str>) -> Entry {
    let mut entry = Entry::new(&context.db.settings, "querier", &random_id(), context.operation, dataset);
    entry.partner = Some(name.to_owned());
    entry.identity = Some(partner.identity_list());
    entry
}
