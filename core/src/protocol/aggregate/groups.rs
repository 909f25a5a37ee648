//! The publisher's groups, and its list of points.

use std::collections::{BTreeMap, HashMap};

use psi_kernel::Element;
use serde::{Deserialize, Serialize};

use crate::filter::MAX_PART_BITS;
use crate::{Result, ensure};

const KEYS_PER_PART: u64 = 1 << 17;

/// Every blob's metadata lists the groups.
const MAX_JSON_BYTES: usize = 56 << 10;

/// A part is sorted entries: a masked key, and its group's number as two big-endian bytes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Points {
    pub part_bits: u8,
    pub groups: Vec<Group>,
}

/// Its name, how many keys it has, and whether the small groups were merged into it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Group(pub Option<String>, pub u64, pub bool);

impl Points {
    pub const ENTRY_BYTES: usize = 34;

    /// Merges the groups under `min_group` into a remainder, which has no name. If that is small too, the smallest
    /// group joins it.
    ///
    /// Also gives the number of each group that stays; every other key belongs to [`Points::remainder`].
    pub fn plan(
        capacity: u64,
        sizes: &BTreeMap<Option<String>, u64>,
        min_group: u64,
    ) -> Result<(Self, HashMap<Option<String>, u16>)> {
        let large = sizes.iter().filter(|(_, size)| **size >= min_group);
        let mut groups: Vec<_> = large.map(|(name, size)| Group(name.clone(), *size, false)).collect();
        let mut rest: u64 = sizes.values().filter(|size| **size < min_group).sum();
        let smallest = (0..groups.len()).min_by_key(|at| groups[*at].1);
        if let Some(smallest) = smallest.filter(|_| (1..min_group).contains(&rest)) {
            rest += groups.remove(smallest).1;
        }
        let numbers =
            groups.iter().zip(0..=u16::MAX).map(|(group, number)| (group.0.clone(), number)).collect();
        if rest > 0 || groups.is_empty() {
            groups.push(Group(None, rest, rest > 0));
        }
        let count = groups.len();
        let bytes = serde_json::to_vec(&groups).unwrap_or_default().len();
        ensure!(
            bytes <= MAX_JSON_BYTES,
            BadData,
            "{count} groups are too many, or their names too long; group more coarsely, or raise min_group"
        );
        Ok((
            Self { part_bits: capacity.div_ceil(KEYS_PER_PART).next_power_of_two().ilog2() as u8, groups },
            numbers,
        ))
    }

    pub fn remainder(&self) -> u16 {
        self.groups.iter().position(|group| group.2).unwrap_or(0) as u16
    }

    pub fn is_possible(&self, keys: u64) -> bool {
        let total = self.groups.iter().try_fold(0u64, |total, group| total.checked_add(group.1));
        self.part_bits <= MAX_PART_BITS
            && (1..=super::MAX_CELLS).contains(&self.groups.len())
            && total == Some(keys)
    }

    pub fn entry(point: &Element, group: u16) -> Vec<u8> {
        [&point[..], &group.to_be_bytes()].concat()
    }
}
