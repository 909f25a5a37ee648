//! Masking the keys that no ledger knows yet, on all threads.

use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use psi_core::protocol::{Publisher, Tag};
use psi_core::{Digest, Result, error};
use rayon::prelude::*;

use super::members::{Member, Walk};
use crate::rows::spill::{Raw, Sorted, Sorter, first_bytes};
use crate::state::dataset::Changes;
use crate::state::ledger::{Chunk, Detail, LedgerReader, LedgerWriter, Masked};
use crate::state::progress::Progress;

/// Batches grow until threads seldom wait for each other, and a cancellation still waits only a moment.
const FIRST_STEP_CHUNKS: usize = 4;
const LARGEST_BATCH_BYTES: usize = 8 << 20;
const STEP_TIME: Duration = Duration::from_millis(40);

/// How a mode makes each key's entry in a version's list.
pub trait ListEntries: Sync {
    fn entry_bytes(&self) -> usize;

    /// What the ledger must keep of a tag, so that the entry can be made again without masking.
    fn key_of(&self, tag: &Tag) -> [u8; 32];

    /// `record` is the lines of the key's attachment.
    fn entry(&self, masked: &Masked, record: &[u8]) -> Result<Vec<u8>>;
}

/// The members, each beside what is known of it.
pub(super) struct Intake<'a> {
    pub members: Walk<'a>,
    /// The ledger of the version before, to count the changes by.
    pub before: Option<LedgerReader<'a>>,
    /// What an interrupted call masked under the same secret. If this is `None`, `before` has that secret.
    pub resumed: Option<LedgerReader<'a>>,
    pub changes: Changes,
}

pub(super) struct Masker<'a> {
    /// `None` if no tag lasts, so that the ledger is all that is kept.
    pub publisher: Option<&'a dyn Publisher>,
    pub chunk_keys: usize,
    pub list: Option<&'a dyn ListEntries>,
    pub keeps_wide_points: bool,
    pub keeps_record_keys: bool,
}

/// Where the results go.
pub(super) struct Outlet<'a> {
    /// Each member's fingerprint, or its entry in the dataset's list.
    pub entries: Sorter<Raw>,
    pub ledger: LedgerWriter<'a>,
    pub full_chunks: SyncSender<Chunk>,
}

struct Task {
    member: Member,
    /// The start of the digest of the member's record.
    digest: [u8; 8],
    masked: Option<Masked>,
}

/// Gives the entries in order.
pub(super) fn run(
    intake: &mut Intake,
    masker: &Masker,
    mut outlet: Outlet,
    progress: &mut Progress,
) -> Result<Sorted<Raw>> {
    let entry_bytes = masker.list.map_or(0, ListEntries::entry_bytes);
    let largest = LARGEST_BATCH_BYTES / (size_of::<Task>() + entry_bytes);
    let mut step = FIRST_STEP_CHUNKS * masker.chunk_keys;
    let mut done = Vec::new();
    let mut done_entries = Vec::new();
    let mut batch = intake.take(Vec::new(), step, largest)?;
    while !(batch.is_empty() && done.is_empty()) {
        let started = Instant::now();
        let unmasked = batch.iter().filter(|task| task.masked.is_none()).count();
        // While one batch is masked, one thread files the batch before it and fetches the next.
        let file_and_fetch = || {
            outlet.file(&done, &done_entries)?;
            intake.take(done, step, largest)
        };
        let (next, entries) = rayon::join(file_and_fetch, || masker.complete(&mut batch));
        progress.advance(batch.len())?;
        done_entries = entries?;
        done = std::mem::replace(&mut batch, next?);
        if unmasked >= step && started.elapsed() < STEP_TIME {
            step *= 2;
        }
    }
    outlet.finish()
}

impl Intake<'_> {
    /// Refills `batch` until it has `unmasked` tasks that need masking, or `largest` in all.
    fn take(&mut self, mut batch: Vec<Task>, mut unmasked: usize, largest: usize) -> Result<Vec<Task>> {
        batch.clear();
        while unmasked > 0 && batch.len() < largest {
            let Some(member) = self.members.next()? else { break };
            let digest =
                if member.record.is_empty() { [0; 8] } else { first_bytes(&Digest::of(&member.record).0) };
            let before = self.before.as_mut().map_or(Ok(None), |ledger| ledger.find(&member.item))?;
            self.changes.added += u64::from(before.is_none());
            self.changes.changed += u64::from(before.is_some_and(|before| before.detail.digest != digest));
            let masked = self.resumed.as_mut().map_or(Ok(before), |ledger| ledger.find(&member.item))?;
            unmasked -= usize::from(masked.is_none());
            batch.push(Task { member, digest, masked });
        }
        Ok(batch)
    }
}

impl Masker<'_> {
    /// Masks what is not masked yet. Returns each task's entry, if the dataset has a list.
    fn complete(&self, batch: &mut [Task]) -> Result<Vec<Vec<u8>>> {
        let Some(publisher) = self.publisher else { return Ok(Vec::new()) };
        let mut unmasked: Vec<_> = batch.iter_mut().filter(|task| task.masked.is_none()).collect();
        unmasked.par_chunks_mut(self.chunk_keys).with_max_len(1).try_for_each(|tasks| {
            let items: Vec<_> = tasks.iter().map(|task| task.member.item).collect();
            for (task, tag) in tasks.iter_mut().zip(&publisher.mask(&items)?) {
                task.masked = Some(self.masked(tag));
            }
            Result::Ok(())
        })?;
        let Some(list) = self.list else { return Ok(Vec::new()) };
        let entries = batch
            .par_iter()
            .with_min_len(64)
            .map(|task| list.entry(&task.masked.unwrap_or_default(), &task.member.record));
        entries.collect()
    }

    fn masked(&self, tag: &Tag) -> Masked {
        let mut detail = Detail::default();
        if let Some(list) = self.list {
            detail.key = list.key_of(tag);
        } else if self.keeps_record_keys {
            detail.key = *tag.record_key().expose();
        } else if self.keeps_wide_points {
            let [prefix, rest @ ..] = tag.wide_point();
            detail.prefix = prefix;
            detail.key = rest;
        }
        Masked { fingerprint: tag.fingerprint(), detail }
    }
}

impl Outlet<'_> {
    fn file(&mut self, batch: &[Task], entries: &[Vec<u8>]) -> Result<()> {
        for (at, task) in batch.iter().enumerate() {
            match (entries.get(at), &task.masked) {
                (Some(entry), _) => self.entries.push(entry)?,
                (None, Some(masked)) => self.entries.push(&masked.fingerprint.to_be_bytes())?,
                (None, None) => {}
            }
            let mut masked = task.masked.unwrap_or_default();
            masked.detail.digest = task.digest;
            if let Some(chunk) = self.ledger.push(&task.member.item, &masked) {
                hand_over(&self.full_chunks, chunk)?;
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<Sorted<Raw>> {
        if let Some(chunk) = self.ledger.finish() {
            hand_over(&self.full_chunks, chunk)?;
        }
        drop(self.full_chunks);
        self.entries.finish()
    }
}

fn hand_over(full_chunks: &SyncSender<Chunk>, chunk: Chunk) -> Result<()> {
    full_chunks.send(chunk).map_err(|_| error!(Internal, "the ledger cannot be stored"))
}
