//! A version between the reading of its source and the storing of its blobs.

use std::sync::mpsc;

use psi_core::crypto::secret::{Secret, random_id};
use psi_core::dataset::{Form, Manifest};
use psi_core::filter::Layout;
use psi_core::key::Side;
use psi_core::protocol::{CHUNK_KEYS, Options, Publisher, Tagged};
use psi_core::{Digest, Result};

use super::attachment::Attachment;
use super::keeper::Keeper;
use super::mask::{self, Intake, ListEntries, Masker, Outlet};
use super::members::Members;
use super::parts::PartWriter;
use super::resume::Resume;
use super::{Build, BuiltVersion};
use crate::context::Context;
use crate::rows::keys::KeyReader;
use crate::rows::spill::{Raw, Sorted, Sorter};
use crate::state::dataset::{Changes, Dataset};
use crate::state::ledger::{LedgerFormat, LedgerReader, LedgerWriter, StoredLedger};
use crate::state::own_copy::OwnCopy;
use crate::state::progress::Progress;
use crate::system::clock::now;

/// A source that was read and found fit.
pub struct Draft<'a> {
    pub members: Members<'a>,
    context: &'a Context,
    build: &'a Build<'a>,
    reader: KeyReader,
    progress: Progress,
}

/// The secret that a version is made under.
pub struct DatasetKey {
    pub secret: Secret,
    pub epoch: String,
    resume: Option<Resume>,
}

/// How a mode masks its keys.
#[derive(Clone, Copy)]
pub struct Masking<'a> {
    pub tagged: Tagged,
    /// Present if the version has a list beside or in place of a filter.
    pub list: Option<&'a dyn ListEntries>,
}

impl DatasetKey {
    /// The key of the version before if that is kept, and else a new one.
    pub fn of(context: &Context, build: &Build) -> Result<Self> {
        let Some(old) = build.continued() else {
            return Ok(Self { secret: Secret::random()?, epoch: random_id(), resume: None });
        };
        let secret = old.open_secret(&context.db.vault()?)?;
        Ok(Self { secret, epoch: old.description.epoch.clone(), resume: None })
    }
}

impl<'a> Draft<'a> {
    /// Reads the current input. Everything that can be wrong with it is found here, before any masking.
    pub fn read(context: &'a Context, build: &'a Build, attachment: Attachment<'a>) -> Result<Self> {
        // Whatever rules made the version before, this one follows today's.
        let spec = build.recipe.key_spec()?;
        let mut progress = context.progress(build.name)?;
        let mut reader = KeyReader::new(&build.recipe.keys, spec, Side::Publisher)?;
        let members = Members::read(context, attachment, &mut reader, &mut progress)?;
        build.check_size(reader.rows, members.count)?;
        Ok(Self { members, context, build, reader, progress })
    }

    /// The key of the version before if that is kept, else that of an interrupted call, else a new one.
    pub fn resumable_key(&self) -> Result<DatasetKey> {
        let Build { name, recipe, old, .. } = self.build;
        if self.build.continued().is_some() {
            return self.key();
        }
        let (resume, epoch, secret) =
            Resume::open(&self.context.db, name, old.map(|old| old.manifest), recipe)?;
        Ok(DatasetKey { secret, epoch, resume: Some(resume) })
    }

    pub fn key(&self) -> Result<DatasetKey> {
        DatasetKey::of(self.context, self.build)
    }

    /// The old layout of the filter is kept while it fits, since only then can partners catch up by deltas.
    pub fn lay_out(&self) -> Result<Layout> {
        let recipe = &self.build.recipe;
        let count = self.members.count;
        let old = self.build.continued().map(|old| old.description.parameters.layout);
        match old.filter(|old| (old.capacity / 4..=old.capacity).contains(&count)) {
            Some(old) => Ok(old),
            None => psi_core::filter::plan(recipe.own_filter()?, count, recipe.key_fpr()),
        }
    }

    /// Masks what is new, stores the version's blobs, and returns the record that would publish them.
    pub fn store(
        mut self,
        key: &DatasetKey,
        form: Form,
        layout: Layout,
        masking: Option<Masking>,
    ) -> Result<Dataset> {
        let Self { context, build, .. } = self;
        let rules = build.recipe.key_spec()?.rules();
        let mut description = build.description(key.epoch.clone(), rules, form, layout, self.members.count);
        let publisher = masking.map(|masking| self.publisher(masking.tagged, &key.secret)).transpose()?;
        if let Some(publisher) = &publisher {
            description.parameters.public_key = publisher.public_key();
            description.parameters.setup = publisher.setup().unwrap_or_default();
        }
        let format =
            LedgerFormat::new(&key.secret, &description)?.with_own_copy(build.recipe.keeps_own_copy());
        let masker = Masker {
            publisher: publisher.as_deref(),
            chunk_keys: masking.map_or(CHUNK_KEYS, |masking| masking.tagged.chunk_keys),
            list: masking.and_then(|masking| masking.list),
            keeps_wide_points: format.keeps_wide_points(),
            keeps_record_keys: build.recipe.keeps_own_copy(),
        };
        let (entries, mut ledger, changes) = self.mask(key, &masker, &format)?;
        ledger.own_copy =
            build.recipe.keeps_own_copy().then(|| self.store_own_copy(&key.secret)).transpose()?;
        drop(self.members);

        description.parameters.published_at = now();
        let writer = PartWriter::new(&context.db, &description, build.continued())?;
        let (parts, part_changes) = writer.write(&entries, &mut self.progress)?;
        let manifest = Manifest { description, parts };
        let KeyReader { rows: rows_read, skipped, .. } = self.reader;
        let built = BuiltVersion { manifest, ledger, part_changes, rows_read, skipped, changes };
        build.record(context, &key.secret, built)
    }

    fn store_own_copy(&self, secret: &Secret) -> Result<Vec<Digest>> {
        OwnCopy::store(&self.context.db, self.build.name, secret, |records| {
            let mut members = self.members.walk();
            while let Some(member) = members.next()? {
                records.push(&member.record)?;
                self.context.cancel.check()?;
            }
            Ok(())
        })
    }

    fn publisher(&self, tagged: Tagged, secret: &Secret) -> Result<Box<dyn Publisher>> {
        let options = Options {
            reveal: self.build.recipe.reveal,
            verifiable: self.build.recipe.verifiable,
            setup: self.build.continued().map(|old| &old.description.parameters.setup[..]),
            tick: &|| self.context.cancel.check(),
            ..Options::PLAIN
        };
        tagged.publisher(secret, &options)
    }

    /// Gives the entries in order, the new ledger, which is stored on the way, and the changes in the keys.
    fn mask(
        &mut self,
        key: &DatasetKey,
        masker: &Masker,
        format: &LedgerFormat,
    ) -> Result<(Sorted<Raw>, StoredLedger, Changes)> {
        let Self { context, build, members, progress, .. } = self;
        let db = &context.db;
        progress.stage(if masker.publisher.is_some() { "masking" } else { "storing" }, Some(members.count));
        let before = build.ledger_before(db)?;
        // A ledger without record keys is of no use to one that needs them.
        let is_reusable = before.as_ref().is_none_or(|before| before.format.has_same_entries(format));
        let resumed = key.resume.as_ref().map(|resume| resume.reader(format));
        let resumed =
            resumed.or_else(|| (!is_reusable).then(|| LedgerReader::new(format, std::iter::empty())));
        let mut intake = Intake { members: members.walk(), before, resumed, changes: Changes::default() };
        let mut keeper = Keeper::new(db, build.name, format, key.resume.as_ref());
        if let Some(old) = build.continued().filter(|_| is_reusable) {
            keeper = keeper.following(old, &key.secret, members.count)?;
        }

        // Chunks are stored by a thread of their own, so that no masking thread waits for the disk.
        let (full_chunks, chunks) = mpsc::sync_channel(2);
        let outlet =
            Outlet { entries: Sorter::new(&context.spill()), ledger: LedgerWriter::new(format), full_chunks };
        let (entries, ledger) = std::thread::scope(|scope| {
            let keeping = scope.spawn(|| keeper.keep(chunks));
            let entries = mask::run(&mut intake, masker, outlet, progress);
            (entries, keeping.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        // If the ledger could not be stored, that is why the masking stopped.
        let ledger = ledger?;
        let entries = entries?;

        Ok((entries, ledger, build.with_removed(intake.changes, members.count)?))
    }
}
