//! What an aggregate sends, and what it gets back.

use std::time::{Duration, Instant};

use psi_core::channel::Channel;
use psi_core::key::Item;
use psi_core::protocol::aggregate::{Asker, HASH_BYTES, Plan, Points};
use psi_core::{Result, ensure, error};

use super::contributions::{Contributions, Measures};
use crate::mode::query::order::Padding;
use crate::peer::version::Version;
use crate::rows::spill::{Raw, Sorted, Sorter, SpillBudget, first_bytes, packed};
use crate::state::progress::Progress;

const MESSAGE_BYTES: usize = 384 << 10;
const POINTS_AT_ONCE: usize = 8192;

/// Both lists are made before the query is opened, since each must be sorted whole.
pub struct Upload {
    pub hashes: Sorted<GroupedHash>,
    /// Our encrypted entries in the order of their masked keys, which is a shuffle.
    pub entries: Sorted<Raw>,
}

packed! {
    /// One of the publisher's keys under both masks.
    pub struct GroupedHash {
        group: u16,
        hash: [u8; HASH_BYTES],
    }
}

/// The publisher's answer.
pub struct SealedCells {
    /// What the publisher says it has spent.
    pub epsilon: Option<u64>,
    /// A cell that was withheld is empty.
    pub cells: Vec<Vec<u8>>,
}

impl Upload {
    pub fn send(&self, channel: &dyn Channel, progress: &mut Progress) -> Result<()> {
        let mut hashes = self.hashes.cursor();
        while hashes.peek()?.is_some() {
            let mut message = Vec::new();
            while let Some(next) = hashes.next_if(|_| message.len() < MESSAGE_BYTES)? {
                message.extend(next.hash);
            }
            channel.send(&message)?;
            progress.advance(0)?;
        }
        let mut entries = self.entries.cursor();
        while let Some(entry_bytes) = entries.peek()?.map(<[u8]>::len) {
            let mut message = Vec::new();
            while let Some(entry) = entries.next_if(|_| message.len() < MESSAGE_BYTES)? {
                message.extend_from_slice(entry);
            }
            channel.send(&message)?;
            progress.advance(message.len() / entry_bytes)?;
        }
        Ok(())
    }
}

/// Masks the publisher's points, and checks that they are those that its manifest promises.
pub fn hashes(
    asker: &Asker,
    version: &Version,
    spill: &SpillBudget,
    progress: &mut Progress,
) -> Result<Sorted<GroupedHash>> {
    let parameters = version.parameters();
    let other_groups = || error!(Malformed, "the publisher's groups are not those of its manifest");
    progress.stage("masking the publisher's keys", Some(parameters.keys));
    let mut keys_due: Vec<_> = parameters.groups().iter().map(|group| group.1).collect();
    let mut hashes = Sorter::<GroupedHash>::new(spill);
    let mut last_point = None::<[u8; 32]>;
    for index in 0..version.manifest.parts.len() {
        for entries in version.part(index)?.chunks(POINTS_AT_ONCE * Points::ENTRY_BYTES) {
            for ((group, hash), entry) in
                asker.remask(entries)?.into_iter().zip(entries.chunks(Points::ENTRY_BYTES))
            {
                let point = first_bytes(entry);
                let is_in_order = last_point.replace(point) < Some(point);
                ensure!(is_in_order, Malformed, "the publisher's list repeats a point, or is out of order");
                let due = keys_due.get_mut(usize::from(group)).filter(|due| **due > 0);
                *due.ok_or_else(other_groups)? -= 1;
                hashes.push(GroupedHash { group, hash })?;
            }
            progress.advance(entries.len() / Points::ENTRY_BYTES)?;
        }
    }
    if keys_due.iter().any(|due| *due > 0) {
        return Err(other_groups());
    }
    hashes.finish()
}

/// Masks our keys and encrypts their totals. `group_numbers` are what the publisher is to see of our groups.
pub fn entries(
    asker: &Asker,
    contributions: &Contributions,
    group_numbers: &[u16],
    padding: Padding,
    spill: &SpillBudget,
    progress: &mut Progress,
) -> Result<Sorted<Raw>> {
    let Measures { keys, units, .. } = &contributions.measures;
    progress.stage("encrypting", Some(keys + padding.len()));
    let batch_keys = POINTS_AT_ONCE / (1 + units.len());
    let mut encryptor =
        Encryptor { asker, batch_keys, batch: Vec::new(), batches: 0, entries: Sorter::new(spill), progress };
    contributions.each_key(|key| {
        let totals = key.totals.iter().zip(units).map(|(total, unit)| (total.0 / unit) as i64);
        encryptor.push(key.item, group_numbers[key.group], totals.collect())
    })?;
    for item in padding {
        let group = u32::from_be_bytes(first_bytes(&item)) as usize % group_numbers.len();
        encryptor.push(item, group_numbers[group], vec![0; units.len()])?;
    }
    encryptor.flush()?;
    encryptor.entries.finish()
}

struct Encryptor<'a> {
    asker: &'a Asker,
    batch_keys: usize,
    batch: Vec<(Item, u16, Vec<i64>)>,
    batches: u32,
    entries: Sorter<Raw>,
    progress: &'a mut Progress,
}

impl Encryptor<'_> {
    fn push(&mut self, item: Item, group: u16, totals: Vec<i64>) -> Result<()> {
        self.batch.push((item, group, totals));
        if self.batch.len() >= self.batch_keys { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        if batch.is_empty() {
            return Ok(());
        }
        let entries = self.asker.entries(self.batches, &batch)?;
        self.batches += 1;
        entries.chunks(entries.len() / batch.len()).try_for_each(|entry| self.entries.push(entry))?;
        self.progress.advance(batch.len())
    }
}

pub fn receive(
    channel: &dyn Channel,
    plan: &Plan,
    publisher_groups: usize,
    longest_wait: Duration,
) -> Result<SealedCells> {
    let malformed = || error!(Malformed, "the partner's answer is not the cells that were asked for");
    let started = Instant::now();
    let next_message = || loop {
        ensure!(
            started.elapsed() <= longest_wait,
            Timeout,
            "timed out: the answer takes far longer than its keys explain"
        );
        // An empty message only says that the publisher is still at work.
        let message = channel.receive()?;
        if !message.is_empty() {
            return Ok(message);
        }
    };
    let epsilon = u64::from_be_bytes(next_message()?[..].try_into().map_err(|_| malformed())?);
    let epsilon = (epsilon > 0).then_some(epsilon);
    plan.check(publisher_groups, epsilon).map_err(|_| malformed())?;

    let count = plan.cells(publisher_groups);
    let mut cells = Vec::new();
    while cells.len() < count {
        let message = next_message()?;
        let mut rest = &message[..];
        while let [is_released @ (0 | 1), after @ ..] = rest
            && cells.len() < count
        {
            let cell_bytes = usize::from(*is_released) * plan.cell_bytes();
            let (cell, after) = after.split_at_checked(cell_bytes).ok_or_else(malformed)?;
            cells.push(cell.to_vec());
            rest = after;
        }
        if !rest.is_empty() {
            return Err(malformed());
        }
    }
    Ok(SealedCells { epsilon, cells })
}
