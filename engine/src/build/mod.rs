//! Making a version of a dataset: read, mask what is new, encode, store.
//!
//! A first publication is a refresh from nothing, and a rotation is one that may reuse no masking.

mod ledger;
mod mask;
mod members;
mod parts;
mod recipe;
mod resume;

use std::sync::mpsc;

use psi_connectors::SIGNATURE_BYTES;
use psi_core::aggregate::Points;
use psi_core::manifest::{Description, Manifest, Parameters};
use psi_core::protocol::{Protocol, Reveal};
use psi_core::scheme::Scheme;
use psi_core::secret::{SEAL_OVERHEAD, Secret};
use psi_core::share::Records;
use psi_core::{Digest, Result, ensure, error, filter, labels};

use self::mask::{Entries, Intake, Masker, Outlet};
use self::members::Members;
pub use self::recipe::Recipe;
pub use self::resume::Resume;
use crate::Database;
use crate::archive::Archive;
use crate::job::Work;
use crate::keys::KeyReader;
use crate::progress::Progress;
use crate::records::{Changes, Dataset};
use crate::spill::{Sorted, Sorter};
use crate::values::now;

pub struct Build<'a> {
    pub name: &'a str,
    pub recipe: Recipe,
    /// The version that the new one takes the place of.
    pub old: Option<&'a Dataset>,
    /// Unless the dataset starts afresh, how it follows from `old`.
    pub sequel: Option<Sequel>,
}

#[derive(Clone, Copy)]
pub struct Sequel {
    pub same_secret: bool,
    pub max_removed: f64,
}

impl Build<'_> {
    /// Stores a version's blobs and returns the record that would publish them.
    pub fn run(self, work: &mut Work) -> Result<Dataset> {
        let (name, recipe) = (self.name, &self.recipe);
        let scheme = match self.before() {
            Some(old) => Scheme::of_dataset(&old.description.kind, &old.description.parameters.rules)?,
            None => Scheme::parse(&recipe.kind)?,
        };
        let (mut progress, mut reader) =
            (work.progress(name)?, KeyReader::new(&recipe.keys, scheme.clone())?);
        let members = Members::read(work, recipe, &mut reader, &mut progress)?;
        self.check_removed(self.old_keys().saturating_sub(members.count))?;

        let (db, vault) = (&work.db, work.db.vault()?);
        let (resume, epoch, secret) = match self.continued() {
            Some(old) => (
                None,
                old.description.epoch.clone(),
                vault.dataset_secret(&old.description.epoch, &old.secret)?,
            ),
            None => Resume::open(db, name, self.old.map(|old| old.manifest), recipe)
                .map(|(r, e, s)| (Some(r), e, s))?,
        };
        let publisher =
            (Protocol::named(&recipe.protocol)?.publisher)(&secret, recipe.reveal, recipe.verifiable)?;
        let (mut description, entries) = self.describe(epoch, &secret, &scheme, &members)?;
        description.parameters.public_key = publisher.public_key();
        let masker = Masker { publisher: &*publisher, entries, version: description.version };
        progress.stage("masking", Some(members.count));
        let (entries, ledger, mut changes) =
            self.mask(work, &masker, &secret, resume.as_ref(), members, &mut progress)?;
        changes.removed = (self.old_keys() + changes.added).saturating_sub(description.parameters.keys);
        self.check_removed(changes.removed)?;

        description.parameters.published_at = now();
        let shape = |d: &Description| (d.parameters.layout, d.parameters.list());
        let base = self.continued().filter(|old| shape(&old.description) == shape(&description));
        let base = base
            .map(|old| db.manifest(old, old.manifest).map(|(manifest, _)| (old, manifest)))
            .transpose()?;
        let writer = parts::Writer { db, description: &description, base };
        let (parts, part_changes) = writer.write(&entries, &mut progress)?;
        let base = writer.base.and(self.continued());
        let manifest = Manifest { parts, description };
        let blob = manifest.encode()?;
        let dataset = Dataset {
            manifest: Digest::of(&blob),
            previous: self.continued().map(|old| old.manifest),
            archive: Archive::store(db, &manifest, ledger, base.map(|old| (old, part_changes)))?,
            secret: vault.seal_dataset_secret(&manifest.description.epoch, &secret)?,
            rows_read: reader.rows,
            skipped: reader.skipped,
            changes,
            filter_bytes: manifest.total_bytes() + (blob.len() + SIGNATURE_BYTES) as u64,
            description: manifest.description,
            recipe: self.recipe,
        };
        db.store.put_blob(name, dataset.manifest, blob)?;
        Ok(dataset)
    }

    /// The version whose keys the new one is compared with.
    fn before(&self) -> Option<&Dataset> {
        self.sequel.and(self.old)
    }

    /// The version whose secret the new one keeps.
    fn continued(&self) -> Option<&Dataset> {
        self.sequel.filter(|sequel| sequel.same_secret).and(self.old)
    }

    fn old_keys(&self) -> u64 {
        self.before().map_or(0, |old| old.description.parameters.keys)
    }

    fn check_removed(&self, removed: u64) -> Result<()> {
        let (old, limit) = (self.old_keys(), self.sequel.map_or(1.0, |sequel| sequel.max_removed));
        ensure!(
            removed as f64 <= limit * old as f64,
            BadData,
            "the source has lost {removed} or more of the dataset's {old} keys, over max_removed ({limit}), which \
             is how a failed load looks; nothing was changed. If it is meant, pass max_removed := 1"
        );
        Ok(())
    }

    /// Keeps the old layout while it fits, since only then can partners catch up by deltas.
    fn describe(
        &self,
        epoch: String,
        secret: &Secret,
        scheme: &Scheme,
        members: &Members,
    ) -> Result<(Description, Entries)> {
        let (recipe, keys) = (&self.recipe, members.count);
        let fits = |old: &&Parameters| {
            (old.layout.capacity / 4..=old.layout.capacity).contains(&keys)
                && old.records.is_none_or(|records| members.longest_record <= records.width as usize)
        };
        let (layout, records) = match self.continued().map(|old| &old.description.parameters).filter(fits) {
            Some(old) => (old.layout, old.records),
            None => {
                let layout = filter::plan(filter::named(&recipe.filter)?, keys, recipe.fpr)?;
                (
                    layout,
                    (!recipe.share.is_empty())
                        .then(|| Records::plan(layout.capacity, members.longest_record))
                        .transpose()?,
                )
            }
        };
        let min_group = if recipe.group_by.is_some() { recipe.min_group } else { 0 };
        let points = (recipe.reveal == Reveal::Aggregate)
            .then(|| Points::plan(layout.capacity, &members.group_sizes, min_group));
        let (entries, points) = match (points.transpose()?, records) {
            (Some((points, numbers)), _) => (Entries::Points(numbers, points.remainder()), Some(points)),
            (None, Some(records)) => (Entries::Records(records, secret.derive(labels::RECORD_NONCES)), None),
            (None, None) => (Entries::None, None),
        };
        let description = Description {
            dataset: self.name.to_owned(),
            epoch,
            version: self.old.map_or(1, |old| old.description.version + 1),
            protocol: recipe.protocol.clone(),
            kind: recipe.kind.clone(),
            parameters: Parameters {
                reveal: recipe.reveal,
                rules: scheme.rules(),
                filter: recipe.filter.clone(),
                fpr: recipe.fpr,
                layout,
                share: recipe.share.clone(),
                records,
                points,
                public_key: None,
                keys,
                published_at: 0,
            },
        };
        Ok((description, entries))
    }

    /// The entries in order, and the names of the new ledger's chunks, which are stored on the way.
    fn mask(
        &self,
        work: &Work,
        masker: &Masker,
        secret: &Secret,
        resume: Option<&Resume>,
        members: Members,
        progress: &mut Progress,
    ) -> Result<(Sorted, Vec<Digest>, Changes)> {
        let (db, detailed) = (&work.db, !matches!(masker.entries, Entries::None));
        let format = ledger::Format::new(secret, detailed);
        let old_format = |old: &Dataset| {
            Ok(ledger::Format::new(
                &db.vault()?.dataset_secret(&old.description.epoch, &old.secret)?,
                detailed,
            ))
        };
        let before = self.before().map(|old| old_format(old).map(|format| (old, format))).transpose()?;
        let mut intake = Intake {
            members: members.walk(&self.recipe),
            before: before.as_ref().map(|(old, format)| stored_ledger(db, old, format)).transpose()?,
            resumed: resume.map(|resume| resume.reader(&format)),
            changes: Changes::default(),
        };

        // Chunks are stored by a thread of their own, so that no masking thread waits for the disk.
        let (send, chunks) = mpsc::sync_channel::<ledger::Chunk>(2);
        let store = |(index, chunk): (usize, ledger::Chunk)| {
            let sealed = format.seal(&chunk)?;
            resume.inspect(|resume| resume.keep(index, &sealed));
            // Its nonce names it well enough: the sealing guards its contents.
            let name = Digest::of(&sealed[..SEAL_OVERHEAD]);
            db.store.put_blob(self.name, name, sealed).map(|()| name)
        };
        std::thread::scope(|scope| {
            let stored =
                scope.spawn(|| chunks.into_iter().enumerate().map(store).collect::<Result<Vec<_>>>());
            let entries = {
                let full_chunks = move |chunk| {
                    send.send(chunk).map_err(|_| error!(Internal, "the ledger cannot be stored"))
                };
                let mut outlet = Outlet {
                    entries: Sorter::new(&work.room()),
                    ledger: ledger::Writer::new(&format),
                    full_chunks: &full_chunks,
                };
                mask::run(&mut intake, masker, &mut outlet, progress)
                    .and_then(|()| outlet.ledger.finish().map_or(Ok(()), &full_chunks))
                    .and_then(|()| outlet.entries.finish())
            };
            let ledger = stored.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            Ok((entries?, ledger, intake.changes))
        })
    }
}

fn stored_ledger<'a>(
    db: &'a Database,
    old: &'a Dataset,
    format: &'a ledger::Format,
) -> Result<ledger::Reader<'a>> {
    let damaged =
        || error!(Storage, "the dataset's stored keys are damaged; publish it again with replace := true");
    let chunks = Archive::of(db, old)?
        .ledger
        .into_iter()
        .map(move |name| format.open(&db.blob(old, name)?).ok_or_else(damaged));
    Ok(ledger::Reader::new(format, chunks))
}
