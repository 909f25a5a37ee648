//! Lists of records that may be larger than memory.

mod sorter;
mod spool;

use std::path::PathBuf;

use psi_core::Cancel;
pub use sorter::{Cursor, Sorted, Sorter};
pub use spool::{Reader, Spool};

use crate::Settings;

/// A call has at most this many lists in memory at a time, counting the slack of growing them.
const SHARES: usize = 8;

/// What one list may hold in memory, and where the rest goes.
#[derive(Clone)]
pub struct Room {
    bytes: usize,
    folder: PathBuf,
    cancel: Cancel,
}

impl Room {
    pub fn new(settings: &Settings, cancel: &Cancel) -> Self {
        // Past 64 MiB a run sorts no faster, and sorting it would hold up a cancellation.
        let bytes = (settings.memory_limit.max(Settings::MIN_MEMORY_LIMIT) / SHARES).min(64 << 20);
        let home = settings.home.0.clone().filter(|home| home.is_dir());
        Self { bytes, folder: home.unwrap_or_else(std::env::temp_dir), cancel: cancel.clone() }
    }

    /// The room of one among `calls` that run together.
    pub fn shared_by(self, calls: usize) -> Self {
        Self { bytes: (self.bytes / calls).max(Settings::MIN_MEMORY_LIMIT / SHARES), ..self }
    }
}

/// The `N` bytes at `at` of a record that this process wrote.
pub fn field<const N: usize>(record: &[u8], at: usize) -> [u8; N] {
    let mut field = [0; N];
    field.copy_from_slice(&record[at..at + N]);
    field
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_room_gives_the_same_lists(records in vec(vec(0u8..3, 0..20), 0..400), bytes in 1usize..9000) {
            let room = Room { bytes, folder: std::env::temp_dir(), cancel: Cancel::default() };
            let (mut sorter, mut spool) = (Sorter::new(&room), Spool::new(&room));
            for record in &records {
                let (front, back) = record.split_at(record.len() / 2);
                sorter.push(&[front, back]).unwrap();
                spool.push(&[front, back]).unwrap();
            }
            let mut reader = spool.reader();
            for record in &records {
                prop_assert_eq!(reader.next().unwrap(), Some(&record[..]));
            }
            prop_assert_eq!(reader.next().unwrap(), None);

            let (sorted, mut expected) = (sorter.finish().unwrap(), records.clone());
            expected.sort();
            for _ in 0..2 {
                let mut cursor = sorted.cursor();
                for record in &expected {
                    prop_assert_eq!(cursor.next().unwrap(), Some(&record[..]));
                }
                prop_assert_eq!(cursor.next().unwrap(), None);
            }
        }
    }
}
