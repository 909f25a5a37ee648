//! Masking the keys that no ledger knows yet, on all threads.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use psi_core::aggregate::Points;
use psi_core::protocol::Publisher;
use psi_core::secret::Key;
use psi_core::share::Records;
use psi_core::{Digest, Result};
use rayon::prelude::*;

use super::attachment::group_name;
use super::members::{Member, Walk};
use crate::ledger::{self, Chunk, Detail, Masked};
use crate::progress::Progress;
use crate::records::Changes;
use crate::spill::{Sorter, field};

/// Batches grow until threads seldom wait for each other, and a cancellation still waits only a moment.
const FIRST_STEP_CHUNKS: usize = 4;
const LARGEST_BATCH_BYTES: usize = 8 << 20;
const STEP_TIME: Duration = Duration::from_millis(40);

/// The members, each beside what is known of it.
pub struct Intake<'a> {
    pub members: Walk<'a>,
    /// The version before, to count the changes by.
    pub before: Option<ledger::Reader<'a>>,
    /// What was masked under the same secret. `None` if that is `before`.
    pub resumed: Option<ledger::Reader<'a>>,
    pub changes: Changes,
}

pub struct Masker<'a> {
    /// `None` if no tag lasts, so that the ledger is all that is kept.
    pub publisher: Option<&'a dyn Publisher>,
    pub chunk_keys: usize,
    pub entries: Entries,
    pub version: u64,
}

/// What is published of each key, beside or in place of its fingerprint.
pub enum Entries {
    None,
    /// None either, but the ledger keeps its point, for OpenMined's set-up.
    P256,
    /// With the key that their nonces come from.
    Records(Records, Key),
    /// The number of each group, and that of all others.
    Points(HashMap<Option<String>, u16>, u16),
}

/// Where the results go.
pub struct Outlet<'a> {
    /// Each member's fingerprint, or its entry in the dataset's list.
    pub entries: Sorter,
    pub ledger: ledger::Writer,
    pub full_chunks: &'a (dyn Fn(Chunk) -> Result<()> + Sync),
}

struct Task {
    member: Member,
    digest: [u8; 8],
    masked: Option<Masked>,
}

pub fn run(intake: &mut Intake, masker: &Masker, outlet: &mut Outlet, progress: &mut Progress) -> Result<()> {
    let entry_bytes =
        if let Entries::Records(records, _) = &masker.entries { records.entry_bytes() } else { 0 };
    let largest = LARGEST_BATCH_BYTES / (size_of::<Task>() + entry_bytes);
    let (mut step, mut done, mut entries) = (FIRST_STEP_CHUNKS * masker.chunk_keys, Vec::new(), Vec::new());
    let mut batch = intake.take(Vec::new(), step, largest)?;
    while !(batch.is_empty() && done.is_empty()) {
        let (started, unmasked) = (Instant::now(), batch.iter().filter(|task| task.masked.is_none()).count());
        // While one batch is masked, one thread files the batch before it and fetches the next.
        let (next, new_entries) = rayon::join(
            || outlet.file(&done, &entries).and_then(|()| intake.take(done, step, largest)),
            || masker.complete(&mut batch),
        );
        progress.advance(batch.len())?;
        (done, entries, batch) = (batch, new_entries?, next?);
        if unmasked >= step && started.elapsed() < STEP_TIME {
            step *= 2;
        }
    }
    Ok(())
}

impl Intake<'_> {
    /// Refills `batch` until it has `unmasked` tasks that need masking, or `largest` in all.
    fn take(&mut self, mut batch: Vec<Task>, mut unmasked: usize, largest: usize) -> Result<Vec<Task>> {
        batch.clear();
        while unmasked > 0 && batch.len() < largest {
            let Some(member) = self.members.next()? else { break };
            let digest =
                if member.record.is_empty() { [0; 8] } else { field(&Digest::of(&member.record).0, 0) };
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
    /// Masks what is not masked yet. Returns each task's entry, if the dataset has entries.
    fn complete(&self, batch: &mut [Task]) -> Result<Vec<Vec<u8>>> {
        let Some(publisher) = self.publisher else { return Ok(Vec::new()) };
        let mut unmasked: Vec<_> = batch.iter_mut().filter(|task| task.masked.is_none()).collect();
        unmasked.par_chunks_mut(self.chunk_keys).with_max_len(1).try_for_each(|tasks| {
            let items: Vec<_> = tasks.iter().map(|task| task.member.item).collect();
            for (task, tag) in tasks.iter_mut().zip(&publisher.mask(&items)?) {
                let key = match self.entries {
                    Entries::None => [0; 32],
                    Entries::Records(..) => *tag.record_key().expose(),
                    Entries::Points(..) | Entries::P256 => tag.point(),
                };
                task.masked = Some(Masked {
                    fingerprint: tag.fingerprint(),
                    detail: Detail {
                        key,
                        prefix: tag.p256_point()[0],
                        digest: task.digest,
                        since: self.version,
                    },
                });
            }
            Result::Ok(())
        })?;
        if let Entries::None | Entries::P256 = self.entries {
            return Ok(Vec::new());
        }
        let entries = batch.par_iter_mut().with_min_len(64).map(|task| {
            let Masked { fingerprint, detail } = task.masked.get_or_insert_default();
            if detail.digest != task.digest {
                (detail.digest, detail.since) = (task.digest, self.version);
            }
            match &self.entries {
                Entries::Records(records, nonces) => records.entry(
                    *fingerprint,
                    &Key::new(detail.key),
                    (nonces, detail.since),
                    &task.member.record,
                ),
                Entries::Points(numbers, rest) => Ok(Points::entry(
                    &detail.key,
                    *numbers.get(&group_name(&task.member.record)).unwrap_or(rest),
                )),
                Entries::None | Entries::P256 => Ok(Vec::new()),
            }
        });
        entries.collect()
    }
}

impl Outlet<'_> {
    fn file(&mut self, batch: &[Task], entries: &[Vec<u8>]) -> Result<()> {
        for (at, task) in batch.iter().enumerate() {
            if let Some(masked) = &task.masked {
                self.entries
                    .push(&[entries.get(at).map_or(&masked.fingerprint.to_be_bytes(), Vec::as_slice)])?;
            }
            self.ledger
                .push(&task.member.item, &task.masked.unwrap_or_default())
                .map_or(Ok(()), self.full_chunks)?;
        }
        Ok(())
    }
}
