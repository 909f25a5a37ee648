//! The querier puts each of its items into one of that item's three bins, one to a bin.

use super::hashes::{Bins, Lookup, MISSING};
use crate::crypto::labels;
use crate::crypto::secret::Key;
use crate::crypto::wiped::Wiped;
use crate::parallel::prelude::*;
use crate::protocol::circuit::statement::shape::Shape;
use crate::{Result, Tick, ensure};

const EMPTY: u32 = u32::MAX;
const ITEMS_PER_TICK: usize = 1 << 16;

pub struct Placement {
    /// Each bin's item. An empty bin has a random one.
    pub items: Wiped<Lookup>,
    /// The position to which each bin's lookup is to be moved. Those past the places' lookups are dropped.
    pub destinations: Wiped<u32>,
}

struct Cuckoo {
    /// The three bins of each lookup.
    bins_of: Wiped<[u32; 3]>,
    /// The lookup that is in each bin.
    occupants: Wiped<u32>,
    /// The last lookup whose search came to each bin.
    visited_by: Wiped<u32>,
    /// The bins that a search has reached, each with the place in this list of the bin that led there.
    queue: Vec<(u32, Option<usize>)>,
}

/// `lookups` has each alternative of each place in turn. No two that are present may be equal.
pub fn place(shape: &Shape, lookups: &[Lookup], tick: Tick) -> Result<Placement> {
    let mut cuckoo = Cuckoo::new(shape, lookups, tick)?;
    for (position, _) in lookups.iter().enumerate().filter(|(_, item)| **item != MISSING) {
        ensure!(
            cuckoo.insert(position as u32),
            Internal,
            "the keys found no room in their bins, which has a chance under 2^-46; nothing was charged, so try again"
        );
        if position.is_multiple_of(ITEMS_PER_TICK) {
            tick()?;
        }
    }

    let mut items = Wiped::<Lookup>::zeros(shape.bins());
    Key::random()?.derive(labels::PADDING).fill(0, items.as_flattened_mut());
    let mut unfilled =
        (0..shape.bins()).filter(|position| lookups.get(*position).is_none_or(|item| *item == MISSING));
    let mut destinations = cuckoo.occupants;
    for (destination, item) in destinations.iter_mut().zip(items.iter_mut()) {
        match *destination {
            EMPTY => *destination = unfilled.next().unwrap_or_default() as u32,
            position => *item = lookups[position as usize],
        }
    }
    Ok(Placement { items, destinations })
}

impl Cuckoo {
    fn new(shape: &Shape, lookups: &[Lookup], tick: Tick) -> Result<Self> {
        let bins = Bins::new(shape);
        let mut bins_of = Wiped::zeros(lookups.len());
        let chunks = bins_of.par_chunks_mut(ITEMS_PER_TICK).zip(lookups.par_chunks(ITEMS_PER_TICK));
        chunks.try_for_each(|(bins_of, items)| {
            bins_of.iter_mut().zip(items).for_each(|(bins_of, item)| *bins_of = bins.of(item));
            tick()
        })?;
        let nobody = || Wiped::from(vec![EMPTY; shape.bins()]);
        Ok(Self { bins_of, occupants: nobody(), visited_by: nobody(), queue: Vec::new() })
    }

    /// Searches breadth first for a free bin, and so fails only if there is no placement at all.
    fn insert(&mut self, lookup: u32) -> bool {
        self.queue.clear();
        let mut mover = lookup;
        let mut from = None;
        loop {
            for bin in self.bins_of[mover as usize] {
                if self.occupants[bin as usize] == EMPTY {
                    self.shift_towards(bin, from, lookup);
                    return true;
                }
                if std::mem::replace(&mut self.visited_by[bin as usize], lookup) != lookup {
                    self.queue.push((bin, from));
                }
            }
            let next = from.map_or(0, |from| from + 1);
            let Some((bin, _)) = self.queue.get(next) else { return false };
            mover = self.occupants[*bin as usize];
            from = Some(next);
        }
    }

    /// Moves each occupant on the way to a `free` bin one step on, and puts `lookup` where the way began.
    fn shift_towards(&mut self, mut free: u32, mut from: Option<usize>, lookup: u32) {
        while let Some(step) = from {
            let (bin, earlier) = self.queue[step];
            self.occupants[free as usize] = self.occupants[bin as usize];
            free = bin;
            from = earlier;
        }
        self.occupants[free as usize] = lookup;
    }
}
