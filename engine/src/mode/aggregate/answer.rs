//! Answering an aggregate: match the two lists, add up each cell, and release what the gate lets out.
//!
//! No count is kept. With groups of one person each, the counts would show the publisher who is in the querier's table.

use psi_core::channel::Channel;
use psi_core::crypto::labels;
use psi_core::crypto::secret::Secret;
use psi_core::protocol::aggregate::{Gate, Group, HASH_BYTES, Plan, Totals, short_hash};
use psi_core::protocol::{ELEMENT_BYTES, Tagged};
use psi_core::{Result, ensure, error};

use crate::mode::answering::{Answering, Evaluation, receive_keys};
use crate::peer::metered::metered;
use crate::rows::spill::{Raw, Sorted, Sorter, SpillBudget, Spool, packed};
use crate::state::audit::Entry;

const KEYS_AT_ONCE: usize = 4096;
const CELLS_PER_MESSAGE: usize = 512;

struct Tally<'a> {
    plan: &'a Plan,
    groups: &'a [Group],
    gate: Gate,
    epsilon: Option<u64>,
    spill: &'a SpillBudget,
}

packed! {
    /// A key of either side under both masks. Of two that are equal, ours sorts first.
    struct HashedKey<'a> {
        hash: [u8; HASH_BYTES],
        is_theirs: bool,
        group: u16,
        ciphertexts: &'a [u8],
    }
}

packed! {
    struct CellEntry<'a> {
        cell: u32,
        ciphertexts: &'a [u8],
    }
}

/// Sends every message but the last, and returns that.
pub fn answer(
    query: &Answering,
    tagged: Tagged,
    plan: &Plan,
    entry: &mut Entry,
    channel: &dyn Channel,
) -> Result<Vec<u8>> {
    let secret = query.secret()?;
    query.dataset.check_pinned(plan.manifest).map_err(|error| match query.receipt {
        Some(_) => error!(
            BadData,
            "the request is for another version, which is no longer kept; send a new psi.export"
        ),
        None => error,
    })?;
    let parameters = query.parameters_of(plan.manifest)?;
    let groups = parameters.groups();
    // A free repeat must draw the very same noise.
    let seed = match query.receipt {
        Some(receipt) => secret.derive(&[labels::NOISE, &receipt.0].concat()),
        None => Secret::random()?.derive(labels::NOISE),
    };
    let gate = Gate::new(plan, groups.len(), query.terms, &seed)?;
    let tally = Tally { plan, groups, gate, epsilon: query.terms.epsilon, spill: &query.resources.spill };

    let evaluation = query.begin_evaluation(tagged, &secret, entry)?;
    // How much is sent shows how many cells were withheld, so the audit gets the size that it has with none.
    let whole_answer = tally.whole_answer_bytes();
    let last = metered(channel, query.resources.pool, entry, |channel| tally.run(evaluation, channel));
    entry.bytes_sent = last.as_ref().map_or(0, |last| whole_answer - last.len() as u64);
    last
}

impl Tally<'_> {
    fn run(mut self, mut evaluation: Evaluation, channel: &dyn Channel) -> Result<Vec<u8>> {
        channel.send(&[])?;
        let mut keys = Sorter::new(self.spill);
        self.receive_ours(channel, &mut keys)?;
        self.receive_theirs(&mut evaluation, channel, &mut keys)?;
        let by_cell = self.assign(&keys.finish_with(&|| channel.keep_alive())?, channel)?;
        let released = self.add_up(&by_cell, channel)?;

        let mut released = released.reader();
        let mut message = self.epsilon.unwrap_or(0).to_be_bytes().to_vec();
        for cell in 0..self.cells() {
            if cell.is_multiple_of(CELLS_PER_MESSAGE) {
                channel.send(&std::mem::take(&mut message))?;
            }
            message.extend_from_slice(released.next()?.unwrap_or_default());
        }
        Ok(message)
    }

    fn cells(&self) -> usize {
        self.plan.cells(self.groups.len())
    }

    /// The size of the answer if no cell is withheld: epsilon, and each cell after its flag.
    fn whole_answer_bytes(&self) -> u64 {
        (size_of::<u64>() + self.cells() * (1 + self.plan.cell_bytes())) as u64
    }

    /// Takes our own keys back under both masks, group after group.
    fn receive_ours(&self, channel: &dyn Channel, keys: &mut Sorter<HashedKey<'static>>) -> Result<()> {
        let numbered = self.groups.iter().zip(0u16..);
        let mut numbers = numbered.flat_map(|(group, number)| (0..group.1).map(move |_| number)).peekable();
        let altered = || error!(Malformed, "the query does not return our keys as they were published");
        while numbers.peek().is_some() {
            for hash in receive_keys(channel)?.chunks(HASH_BYTES) {
                let hash = hash.try_into().map_err(|_| altered())?;
                let group = numbers.next().ok_or_else(altered)?;
                keys.push(HashedKey { hash, is_theirs: false, group, ciphertexts: &[] })?;
            }
        }
        Ok(())
    }

    fn receive_theirs(
        &self,
        evaluation: &mut Evaluation,
        channel: &dyn Channel,
        keys: &mut Sorter<HashedKey<'static>>,
    ) -> Result<()> {
        while !evaluation.is_done() {
            let message = receive_keys(channel)?;
            let entries = message.chunks(self.plan.entry_bytes()).map(|entry| self.plan.read_entry(entry));
            let entries = entries.collect::<Result<Vec<_>>>()?;
            let blinded: Vec<_> = entries.iter().map(|entry| entry.point).collect();
            let evaluated = evaluation.evaluate(channel, blinded.as_flattened())?;
            for (point, entry) in evaluated.chunks(ELEMENT_BYTES).zip(entries) {
                let hash = short_hash(point);
                keys.push(HashedKey {
                    hash,
                    is_theirs: true,
                    group: entry.group,
                    ciphertexts: entry.ciphertexts,
                })?;
            }
        }
        Ok(())
    }

    /// Puts each of their entries in its cell.
    ///
    /// Those that match nothing get a cell past the last. They are checked and added like the rest, so that neither
    /// an error nor the time tells them apart.
    fn assign(
        &self,
        keys: &Sorted<HashedKey<'static>>,
        channel: &dyn Channel,
    ) -> Result<Sorted<CellEntry<'static>>> {
        let mut keys = keys.cursor();
        let mut by_cell = Sorter::<CellEntry>::new(self.spill);
        let mut last = None::<HashedKey>;
        for position in 0usize.. {
            let Some(key) = keys.next()? else { break };
            let equal =
                last.replace(HashedKey { ciphertexts: &[], ..key }).filter(|last| last.hash == key.hash);
            ensure!(
                equal.is_none_or(|equal| equal.is_theirs != key.is_theirs),
                Malformed,
                "the query repeats a point"
            );
            if key.is_theirs {
                let cell = equal
                    .map_or(self.cells(), |ours| self.plan.cells(ours.group.into()) + usize::from(key.group));
                by_cell.push(CellEntry { cell: cell as u32, ciphertexts: key.ciphertexts })?;
            }
            if position.is_multiple_of(KEYS_AT_ONCE) {
                channel.keep_alive()?;
            }
        }
        by_cell.finish_with(&|| channel.keep_alive())
    }

    /// Gives what is sent of each cell. One cell's points are held at a time.
    fn add_up(&mut self, by_cell: &Sorted<CellEntry<'static>>, channel: &dyn Channel) -> Result<Spool<Raw>> {
        let mut entries = by_cell.cursor();
        let mut released = Spool::<Raw>::new(self.spill);
        // Stopping at an invalid point would tell by the time which cell its key is in.
        let mut validity = Ok(());
        for cell in 0..=self.cells() as u32 {
            let mut totals = Totals::new(self.plan);
            while entries.peek()?.is_some_and(|entry| entry.cell == cell) {
                let mut keys = 0;
                let mut ciphertexts = Vec::new();
                while let Some(entry) = entries.next_if(|entry| entry.cell == cell && keys < KEYS_AT_ONCE)? {
                    keys += 1;
                    ciphertexts.extend_from_slice(entry.ciphertexts);
                }
                validity = validity.and(channel.compute(|| totals.add(keys, &ciphertexts)));
                channel.keep_alive()?;
            }
            if (cell as usize) < self.cells() {
                let figures = self.gate.release(&totals);
                released.push(&[&[u8::from(!figures.is_empty())], &figures[..]].concat())?;
                channel.keep_alive()?;
            }
        }
        validity.map(|()| released)
    }
}
