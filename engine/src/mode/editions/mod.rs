//! Making each grant's edition of a version from the publisher's own copy.

mod changes;
mod edits;
mod parts;

use psi_core::crypto::secret::Secret;
use psi_core::dataset::cells::{Cells, GrantSecret, Lengths};
use psi_core::dataset::share::Cut;
use psi_core::dataset::{Description, Form, Manifest, Part};
use psi_core::protocol::one_off::ReplyRecords;
use psi_core::{Code, Digest, Result};

use self::changes::{Changes, Step};
use self::edits::Edits;
use crate::context::Context;
use crate::state::archive::{Archive, PartChange};
use crate::state::dataset::{Dataset, Edition};
use crate::state::edition::Selection;
use crate::state::ledger::StoredLedger;
use crate::state::own_copy::OwnCopy;
use crate::state::progress::Progress;

/// Makes one edition.
struct Maker<'a> {
    context: &'a Context,
    dataset: &'a Dataset,
    dataset_secret: &'a Secret,
    selection: &'a Selection,
    cut: Cut,
    progress: &'a mut Progress,
}

/// Stores the blobs of each edition, and adds it to the record. `continued` is the version whose secret it keeps.
pub fn add_editions(
    context: &Context,
    dataset: &mut Dataset,
    continued: Option<&Dataset>,
    selections: &[Selection],
) -> Result<()> {
    if selections.is_empty() {
        return Ok(());
    }
    let dataset_secret = dataset.open_secret(&context.db.vault()?)?;
    let mut progress = context.progress(&dataset.description.dataset)?;
    progress.stage("sealing columns", Some(selections.len() as u64));
    let has_cells = !dataset.protocol()?.reads_every_key();
    let follows = |old: &&Dataset| has_cells && selections.iter().any(|selection| old.has_edition(selection));
    let changes =
        continued.filter(follows).map(|old| Changes::between(context, old, dataset, &dataset_secret));
    let changes = unless_damaged(changes.transpose())?.flatten();

    for selection in selections {
        let cut = Cut::new(&dataset.recipe.share, &selection.columns);
        let mut maker = Maker {
            context,
            dataset,
            dataset_secret: &dataset_secret,
            selection,
            cut,
            progress: &mut progress,
        };
        let old = continued.and_then(|old| old.seen_through(selection).ok());
        let edition = if has_cells {
            maker.with_cells(old.as_ref().zip(changes.as_ref()))?
        } else {
            maker.with_reply(old.as_ref())?
        };
        dataset.editions.insert(selection.id.to_string(), edition);
        progress.advance(1)?;
    }
    Ok(())
}

impl Maker<'_> {
    /// Under a protocol whose tags last for one query, an edition only says what each reply will hold.
    fn with_reply(&mut self, old: Option<&Dataset>) -> Result<Edition> {
        let mut longest = 0;
        self.each_length(|bytes| longest = longest.max(bytes))?;
        let description = self.describe(Form::Reply(ReplyRecords::for_longest(longest)));
        self.record(Manifest { description, parts: Vec::new() }, old, None)
    }

    fn with_cells(&mut self, before: Option<(&Dataset, &Changes)>) -> Result<Edition> {
        let followed = before.map(|(old, changes)| self.following(old, changes)).transpose();
        match unless_damaged(followed)?.flatten().flatten() {
            Some(edition) => Ok(edition),
            None => Ok(Edition { previous: before.map(|(old, _)| old.manifest), ..self.afresh()? }),
        }
    }

    fn afresh(&mut self) -> Result<Edition> {
        let mut lengths = Lengths::default();
        self.each_length(|bytes| lengths.add(bytes))?;
        let secret = self.grant_secret();
        let cells = Cells::plan(&lengths, secret.id(), self.selection.mutual)?;
        let mut own_copy = self.own_copy()?;
        let mut edits = Edits::new(Cells { count: 0, ..cells }, secret, &self.cut, &self.context.spill())?;
        while let Some(own) = own_copy.next()? {
            edits.push(Step { record_key: own.record_key, old: None, new: Some(own.record) })?;
        }
        self.write(edits, None)
    }

    /// Keeps every entry whose cell is unchanged. `None` if the parts have to be cut anew.
    fn following(&mut self, old: &Dataset, changes: &Changes) -> Result<Option<Edition>> {
        let parameters = &old.description.parameters;
        let has_same_layout = parameters.layout == self.dataset.description.parameters.layout;
        let Some(cells) = parameters.form.cells().filter(|_| has_same_layout) else { return Ok(None) };
        let mut edits = Edits::new(cells, self.grant_secret(), &self.cut, &self.context.spill())?;
        changes.each(|step| edits.push(step))?;
        if edits.cells()?.has_outgrown_parts() {
            return Ok(None);
        }
        self.write(edits, Some(old)).map(Some)
    }

    fn write(&mut self, mut edits: Edits, old: Option<&Dataset>) -> Result<Edition> {
        let db = &self.context.db;
        let filter = self.dataset.description.parameters.filter()?;
        let description = self.describe(Form::Cells { filter, cells: edits.cells()? });
        let mut stored = self.filter_parts()?;
        stored.extend(parts::write(db, &description, old, &edits.finish()?, self.progress)?);
        let (parts, changes) = stored.into_iter().unzip();
        self.record(Manifest { description, parts }, old, Some(changes))
    }

    /// The filter's blobs are those of the dataset itself, and so are its changes.
    fn filter_parts(&self) -> Result<Vec<(Part, PartChange)>> {
        let db = &self.context.db;
        let (manifest, _) = db.manifest(self.dataset, self.dataset.manifest)?;
        let last = Archive::of(db, self.dataset)?.history.pop();
        let changes =
            last.into_iter().flat_map(|past| past.changes).chain(std::iter::repeat(PartChange::Whole));
        Ok(manifest.parts.into_iter().zip(changes).collect())
    }

    fn record(
        &self,
        manifest: Manifest,
        old: Option<&Dataset>,
        changes: Option<Vec<PartChange>>,
    ) -> Result<Edition> {
        let db = &self.context.db;
        let blob = manifest.encode()?;
        let digest = Digest::of(&blob);
        db.store.put_blob(&manifest.description.dataset, digest, blob)?;
        Ok(Edition {
            manifest: digest,
            previous: old.map(|old| old.manifest),
            archive: Archive::store(db, &manifest, StoredLedger::default(), old, changes)?,
            description: manifest.description,
        })
    }

    fn describe(&self, form: Form) -> Description {
        let mut description = self.dataset.description.clone();
        description.parameters.form = form;
        description.parameters.share = self.selection.columns.clone();
        description
    }

    /// Gives the length of each key's record, as it is cut for this grant.
    fn each_length(&self, mut each: impl FnMut(usize)) -> Result<()> {
        let mut own_copy = self.own_copy()?;
        while let Some(own) = own_copy.next()? {
            each(self.cut.of(&own.record)?.len());
            self.context.cancel.check()?;
        }
        Ok(())
    }

    fn grant_secret(&self) -> GrantSecret {
        GrantSecret::new(self.dataset_secret, self.selection.id)
    }
}

impl<'a> Maker<'a> {
    fn own_copy(&self) -> Result<OwnCopy<'a>> {
        OwnCopy::open(&self.context.db, self.dataset, self.dataset.manifest, self.dataset_secret)
    }
}

/// What is damaged of the version before is simply made anew.
fn unless_damaged<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.code() == Code::Storage => Ok(None),
        outcome => outcome.map(Some),
    }
}
