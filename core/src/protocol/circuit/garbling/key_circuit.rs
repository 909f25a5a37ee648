//! The circuit of one key: which of its rows meet which of the publisher's, and what they add to their cells.
//!
//! Whatever its inputs are, a key adds no more to a lane than [the noise](super::super::release::terms) allows for.

use std::ops::BitXor;

use super::gates::Gates;
use crate::Result;
use crate::crypto::wiped::Wiped;
use crate::protocol::circuit::statement::schema::TAG_BYTES;
use crate::protocol::circuit::statement::shape::Shape;

/// Where a circuit's results go. An *event* is one slot against one track.
pub trait Tally {
    type Gates: Gates;

    fn gates(&mut self) -> &mut Self::Gates;

    /// Adds `weight` to a lane of the current event if the wire is 1.
    fn weigh(&mut self, lane: usize, wire: &Wire<Self>, weight: u64);

    /// Begins an event in the publisher's group of that number.
    fn begin_event(&mut self, group: &[Wire<Self>]);

    fn end_event(&mut self, group: &[Wire<Self>]) -> Result<()>;

    /// Moves a slot's events into the cells of the querier's group of that number.
    fn end_slot(&mut self, group: &[Wire<Self>]) -> Result<()>;
}

pub type Wire<T> = <<T as Tally>::Gates as Gates>::Wire;

/// Adds up the bytes that the publisher sends for one key.
pub struct Counter {
    pub bytes: usize,
    rows: usize,
    lanes: usize,
}

#[derive(Clone, Copy, Default)]
pub struct Uncounted;

struct Slot<'a, W> {
    is_used: W,
    tick: &'a [W],
    group: &'a [W],
    values: Vec<&'a [W]>,
}

/// What later slots must know of an event, so that a key counts once in a cell.
struct Event<W: Copy + Default> {
    is_hit: W,
    state: Wiped<W>,
}

/// `wires` are the value of each lookup, and then the slots.
pub fn run<T: Tally>(tally: &mut T, shape: &Shape, slot_count: usize, wires: &[Wire<T>]) -> Result<()> {
    let schema = shape.schema;
    let (lookups, slots) = wires.split_at(8 * schema.alternatives() * schema.value_bytes());
    let slots: Vec<_> =
        slots.chunks(shape.slot_bits()).take(slot_count).map(|slot| Slot::of(shape, slot)).collect();
    let (is_found, payload) = first_found(tally.gates(), shape, lookups);
    let counts = and_within_bounds(tally.gates(), is_found, shape, &slots);

    let mut events_by_track: Vec<Vec<Event<Wire<T>>>> = (0..schema.tracks).map(|_| Vec::new()).collect();
    for (number, slot) in slots.iter().enumerate() {
        let gates = tally.gates();
        let slot_counts = gates.and(&counts, &slot.is_used);
        let in_same_group =
            |earlier: &Slot<_>| gates.and_equal(gates.constant(true), earlier.group, slot.group);
        let shares_group: Wiped<_> = slots[..number].iter().map(in_same_group).collect();
        for (track, events) in payload.chunks(schema.steps * schema.step_bits()).zip(&mut events_by_track) {
            let gates = tally.gates();
            let state = state_at(gates, shape, track, slot.tick);
            let event = Event { is_hit: gates.and(&slot_counts, &state[0]), state };
            let is_new = is_first_in_its_cell(gates, shape, &event, events, &shares_group);
            add_event(tally, shape, slot, &event, &is_new)?;
            events.push(event.without_values(shape));
        }
        tally.end_slot(slot.group)?;
    }
    Ok(())
}

/// Whether any lookup was found, and the payload of the first that was.
fn first_found<G: Gates>(gates: &mut G, shape: &Shape, lookups: &[G::Wire]) -> (G::Wire, Wiped<G::Wire>) {
    let schema = shape.schema;
    let payload_bits = schema.tracks * schema.steps * schema.step_bits();
    let mut any_is_found = G::Wire::default();
    let mut chosen = Wiped::<G::Wire>::zeros(0);
    for (from_last, value) in lookups.chunks(8 * schema.value_bytes()).rev().enumerate() {
        let (tag, payload) = value.split_at(8 * TAG_BYTES);
        let is_found = gates.and_none_of(gates.not(&tag[0]), tag[1..].iter().copied());
        if from_last == 0 {
            any_is_found = is_found;
            chosen = payload[..payload_bits].to_vec().into();
            continue;
        }
        any_is_found = gates.or(&any_is_found, &is_found);
        for (chosen, bit) in chosen.iter_mut().zip(payload) {
            *chosen = *chosen ^ gates.and(&is_found, &(*chosen ^ *bit));
        }
    }
    (any_is_found, chosen)
}

/// The AND of `start` and of whether each of the querier's sums stays within its bound, without signs.
fn and_within_bounds<G: Gates>(
    gates: &mut G,
    start: G::Wire,
    shape: &Shape,
    slots: &[Slot<G::Wire>],
) -> G::Wire {
    let mut all = start;
    for (sum, (bound, width)) in shape.plan.bounds.iter().zip(shape.querier_widths()).enumerate() {
        let mut total = Wiped::zeros(width + slots.len().ilog2() as usize);
        for slot in slots {
            let digits = &slot.values[sum][..width - 1];
            let sign = slot.values[sum][width - 1];
            gates.add(&mut total, digits.iter().map(|digit| *digit ^ sign), sign);
        }
        let bound: Wiped<_> = (0..total.len()).map(|bit| gates.constant(bound >> bit & 1 == 1)).collect();
        let is_over = gates.is_less(&bound, &total);
        all = gates.and(&all, &gates.not(&is_over));
    }
    all
}

/// A track's state at a tick: the XOR of the changes of its steps so far.
fn state_at<G: Gates>(gates: &mut G, shape: &Shape, track: &[G::Wire], tick: &[G::Wire]) -> Wiped<G::Wire> {
    if tick.is_empty() {
        return track.to_vec().into();
    }
    let mut state = Wiped::<G::Wire>::zeros(shape.schema.state_bits());
    for step in track.chunks(shape.schema.step_bits()) {
        let (step_tick, change) = step.split_at(tick.len());
        let is_to_come = gates.is_less(tick, step_tick);
        let has_come = gates.not(&is_to_come);
        for (bit, change) in state.iter_mut().zip(change) {
            *bit = *bit ^ gates.and(&has_come, change);
        }
    }
    state
}

/// `shares_group` says for each earlier event of the track whether its slot is in the same group of the querier's.
fn is_first_in_its_cell<G: Gates>(
    gates: &mut G,
    shape: &Shape,
    event: &Event<G::Wire>,
    earlier: &[Event<G::Wire>],
    shares_group: &[G::Wire],
) -> G::Wire {
    let mut is_first = event.is_hit;
    for (earlier, shares_group) in earlier.iter().zip(shares_group) {
        let mut is_same_cell = gates.and(&earlier.is_hit, shares_group);
        // Without time a track has one state, and so one group.
        if shape.schema.tick_bits() > 0 {
            is_same_cell = gates.and_equal(is_same_cell, earlier.group(shape), event.group(shape));
        }
        is_first = gates.and(&is_first, &gates.not(&is_same_cell));
    }
    is_first
}

fn add_event<T: Tally>(
    tally: &mut T,
    shape: &Shape,
    slot: &Slot<Wire<T>>,
    event: &Event<Wire<T>>,
    is_new: &Wire<T>,
) -> Result<()> {
    let publisher_values = fields(&event.state[1 + shape.schema.group_bits()..], shape.schema.widths());
    tally.begin_event(event.group(shape));
    tally.weigh(0, is_new, 1);
    for (value, lane) in slot.values.iter().chain(&publisher_values).zip(1..) {
        for (bit, wire) in value.iter().enumerate() {
            let weight = if bit + 1 == value.len() { (1u64 << bit).wrapping_neg() } else { 1 << bit };
            let wire = tally.gates().and(&event.is_hit, wire);
            tally.weigh(lane, &wire, weight);
        }
    }
    tally.end_event(event.group(shape))
}

fn fields<W>(mut wires: &[W], widths: impl Iterator<Item = usize>) -> Vec<&[W]> {
    widths.filter_map(|width| wires.split_off(..width)).collect()
}

impl<'a, W: Copy> Slot<'a, W> {
    fn of(shape: &Shape, wires: &'a [W]) -> Self {
        let (tick, rest) = wires[1..].split_at(shape.schema.tick_bits());
        let (group, values) = rest.split_at(shape.querier_bits());
        Self { is_used: wires[0], tick, group, values: fields(values, shape.querier_widths()) }
    }
}

impl<W: Copy + Default> Event<W> {
    fn group(&self, shape: &Shape) -> &[W] {
        &self.state[1..][..shape.schema.group_bits()]
    }

    fn without_values(self, shape: &Shape) -> Self {
        Self { state: self.state[..=shape.schema.group_bits()].to_vec().into(), ..self }
    }
}

impl Counter {
    pub fn of(shape: &Shape, slots: usize) -> Self {
        let mut counter = Self { bytes: 0, rows: 1 << shape.schema.group_bits(), lanes: shape.lanes() };
        // Counting cannot fail.
        _ = run(&mut counter, shape, slots, &vec![Uncounted; 8 * shape.input_bytes(slots)]);
        counter
    }
}

impl Gates for Counter {
    type Wire = Uncounted;

    fn and(&mut self, _: &Uncounted, _: &Uncounted) -> Uncounted {
        self.bytes += 32;
        Uncounted
    }

    fn not(&self, _: &Uncounted) -> Uncounted {
        Uncounted
    }
}

impl Tally for Counter {
    type Gates = Self;

    fn gates(&mut self) -> &mut Self {
        self
    }

    fn weigh(&mut self, _: usize, _: &Uncounted, _: u64) {
        self.bytes += 8 * self.rows;
    }

    fn begin_event(&mut self, _: &[Uncounted]) {}

    fn end_event(&mut self, group: &[Uncounted]) -> Result<()> {
        self.bytes += group.len() * 4 * self.rows * self.lanes;
        Ok(())
    }

    fn end_slot(&mut self, group: &[Uncounted]) -> Result<()> {
        if !group.is_empty() {
            self.bytes += 32 * group.len() + 8 * self.rows * self.lanes;
        }
        Ok(())
    }
}

impl BitXor for Uncounted {
    type Output = Self;

    fn bitxor(self, _: Self) -> Self {
        self
    }
}
