//! A publisher's schema and a querier's plan that go together. Every message's length follows from them.

use super::plan::{MAX_LOOKUPS, Proposal, UNIT_KEYS};
use super::schema::{MAX_BOUND, MAX_IDENTIFIERS, Schema, width_of};
use crate::crypto::band::{BLOCK_BYTES, Segments};
use crate::protocol::aggregate::{MAX_CELLS, MAX_SUMS};
use crate::{Result, ensure};

/// A cell's total stays within this, so that with its noise it fits a signed word.
pub const MAX_TOTAL: u128 = 1 << 62;

#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub schema: &'a Schema,
    pub plan: &'a Proposal,
    /// The publisher's, with their padding.
    pub identifiers: u64,
}

impl<'a> Shape<'a> {
    /// Refuses what cannot be answered. Either statement may come from a peer.
    pub fn new(schema: &'a Schema, identifiers: u64, plan: &'a Proposal) -> Result<Self> {
        let is_schema = schema.is_possible() && (1..=MAX_IDENTIFIERS).contains(&identifiers);
        ensure!(is_schema, Malformed, "the dataset's schema is impossible");
        let lookups = plan.places() * schema.alternatives() as u64;
        ensure!(
            lookups <= MAX_LOOKUPS,
            BadData,
            "the query looks up {lookups} identifiers, and protocol 'circuit' takes at most {MAX_LOOKUPS}; ask about \
             parts of the source in turn, and add up their figures"
        );
        let is_plan = lookups > 0
            && usize::from(plan.spare_places) <= UNIT_KEYS
            && plan.classes.iter().all(|places| places.is_multiple_of(UNIT_KEYS as u32))
            && plan.bounds.len() <= MAX_SUMS
            && plan.bounds.iter().all(|bound| (1..=MAX_BOUND).contains(bound));
        ensure!(is_plan, Malformed, "the query's plan is impossible");

        let shape = Self { schema, plan, identifiers };
        ensure!(
            schema.group_bits() + shape.querier_bits() <= MAX_CELLS.ilog2() as usize,
            BadData,
            "the groups make too many cells, over {MAX_CELLS} once each side's number is rounded up to a power of two: \
             against this dataset group_by may have {} values; group more coarsely",
            MAX_CELLS >> schema.group_bits()
        );
        let rows: u128 = plan.filled_classes().map(|(slots, places)| (slots * places) as u128).sum();
        ensure!(
            schema.measures.iter().all(|measure| rows * u128::from(measure.bound) <= MAX_TOTAL),
            BadData,
            "over so many rows a sum of the publisher's could overflow; ask about parts of the source in turn"
        );
        Ok(shape)
    }

    pub fn places(&self) -> usize {
        self.plan.places() as usize
    }

    /// A lookup for each alternative of each place.
    pub fn lookups(&self) -> usize {
        self.places() * self.schema.alternatives()
    }

    pub fn charged_places(&self) -> usize {
        self.places() - usize::from(self.plan.spare_places)
    }

    /// The identifiers that the query can test.
    pub fn charge(&self) -> u64 {
        (self.charged_places() * self.schema.alternatives()) as u64
    }

    /// There are three tables of a third of them each.
    pub fn bins(&self) -> usize {
        3 * (13 * self.lookups() + 6000).div_ceil(30)
    }

    /// The publisher's store has an entry for each of an identifier's three bins.
    pub fn segments(&self) -> Segments {
        Segments::new(3 * self.identifiers)
    }

    /// A lookup's value as it is held in memory.
    pub fn stride(&self) -> usize {
        self.schema.value_bytes().next_multiple_of(BLOCK_BYTES)
    }

    pub fn querier_bits(&self) -> usize {
        self.plan.group_bits.into()
    }

    pub fn querier_widths(&self) -> impl Iterator<Item = usize> {
        self.plan.bounds.iter().copied().map(width_of)
    }

    /// A slot is a bit that says whether it is used, a tick, the querier's group, and its values.
    pub fn slot_bits(&self) -> usize {
        1 + self.schema.tick_bits() + self.querier_bits() + self.querier_widths().sum::<usize>()
    }

    pub fn slots_bytes(&self, slots: usize) -> usize {
        (slots * self.slot_bits()).div_ceil(8)
    }

    /// What the querier puts into the circuit of one key: its shares of the lookups, and its slots.
    pub fn input_bytes(&self, slots: usize) -> usize {
        self.schema.alternatives() * self.schema.value_bytes() + self.slots_bytes(slots)
    }

    /// The figures of a cell: the keys, the querier's sums, and the publisher's.
    pub fn lanes(&self) -> usize {
        1 + self.plan.bounds.len() + self.schema.measures.len()
    }

    /// With the groups of both sides padded to a power of two.
    pub fn cells(&self) -> usize {
        1 << (self.schema.group_bits() + self.querier_bits())
    }

    /// A table has each lane for each of the publisher's groups. There is one for each of the querier's.
    pub fn table_words(&self) -> usize {
        self.lanes() << self.schema.group_bits()
    }

    /// Cells are numbered by the querier's group, and within that by the publisher's.
    pub fn cell(&self, publisher_group: usize, querier_group: usize) -> usize {
        querier_group << self.schema.group_bits() | publisher_group
    }

    /// Where a cell's lane is among the words of all tables.
    pub fn word_of(&self, cell: usize, lane: usize) -> usize {
        let rows = 1 << self.schema.group_bits();
        cell / rows * self.table_words() + lane * rows + cell % rows
    }
}
