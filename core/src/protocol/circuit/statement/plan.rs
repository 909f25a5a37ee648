//! All that a querier states of its query.

use serde::{Deserialize, Serialize};

/// The most rows that one of the querier's keys may have.
pub const MAX_SLOTS: usize = 64;

/// The most identifiers that a query may look up, with its padding.
pub const MAX_LOOKUPS: u64 = 1 << 22;

/// So many keys go through the circuit side by side.
pub const UNIT_KEYS: usize = 16;

const CLASSES: usize = MAX_SLOTS.ilog2() as usize + 1;

/// A querier's plan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proposal {
    /// How many places there are with 1, 2, 4, ... slots for rows. Each is a multiple of 16.
    pub classes: [u32; CLASSES],
    /// So many of the last places only fill up a unit. They can match nothing, and are not charged.
    pub spare_places: u8,
    pub group_bits: u8,
    /// For each sum, the most units that one key's values may make without their signs.
    pub bounds: Vec<u64>,
    /// It decides the bins of an identifier.
    #[serde(with = "hex")]
    pub nonce: [u8; 16],
}

impl Proposal {
    /// A plan without a group or a sum, for an estimate.
    pub fn of_count(classes: [u32; CLASSES]) -> Self {
        Self { classes, spare_places: 0, group_bits: 0, bounds: Vec::new(), nonce: [0; 16] }
    }

    /// The least classes that have room for `keys_by_rows[n]` keys of n + 1 rows, and at least 16 places.
    pub fn classes_for(keys_by_rows: &[u64; MAX_SLOTS]) -> [u32; CLASSES] {
        let mut classes = [0; CLASSES];
        let mut room_above = 0;
        for (class, places) in classes.iter_mut().enumerate().rev() {
            let needy: u64 = keys_by_rows[(1 << class) / 2..].iter().sum();
            let room = needy.max(u64::from(class == 0)).next_multiple_of(UNIT_KEYS as u64);
            *places = u32::try_from(room - room_above).unwrap_or(u32::MAX);
            room_above = room;
        }
        classes
    }

    pub fn places(&self) -> u64 {
        self.classes.iter().copied().map(u64::from).sum()
    }

    /// The slots and the number of places of each class that has any, in the order of the places: the largest first.
    pub fn filled_classes(&self) -> impl Iterator<Item = (usize, usize)> {
        let classes = self.classes.iter().enumerate().rev().filter(|(_, places)| **places > 0);
        classes.map(|(class, places)| (1 << class, *places as usize))
    }

    pub fn most_slots(&self) -> usize {
        self.filled_classes().next().map_or(1, |(slots, _)| slots)
    }
}
