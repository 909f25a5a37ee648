//! Lists of records that may be larger than memory.

mod batches;
mod budget;
mod packing;
mod scratch;
mod sorter;
mod spool;

pub use self::batches::{BatchReader, BatchWriter};
pub use self::budget::SpillBudget;
pub(crate) use self::packing::packed;
pub use self::packing::{Field, Packed, Raw, Text, first_bytes};
pub use self::sorter::{Cursor, Sorted, Sorter};
pub use self::spool::{Spool, SpoolReader};

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use psi_core::Cancel;

    use super::*;

    #[test]
    fn a_sort_that_rewrites_its_list_ticks() {
        let spill = SpillBudget { bytes: 4096, folder: std::env::temp_dir(), cancel: Cancel::default() };
        let mut sorter = Sorter::<u64>::new(&spill);
        (0..20_000).rev().for_each(|number| sorter.push(number).unwrap());
        let hung_up = sorter.finish_with(&|| Err(psi_core::error!(Unreachable, "it hung up")));
        assert_eq!(hung_up.err().unwrap().message(), "it hung up");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_budget_gives_the_same_lists(records in vec(vec(0u8..3, 0..20), 0..400), bytes in 1usize..9000) {
            let spill = SpillBudget { bytes, folder: std::env::temp_dir(), cancel: Cancel::default() };
            let mut sorter = Sorter::<Raw>::new(&spill);
            let mut spool = Spool::<Raw>::new(&spill);
            for record in &records {
                sorter.push(record).unwrap();
                spool.push(record).unwrap();
            }
            let mut reader = spool.reader();
            for record in &records {
                prop_assert_eq!(reader.next().unwrap(), Some(&record[..]));
            }
            prop_assert_eq!(reader.next().unwrap(), None);

            let sorted = sorter.finish().unwrap();
            let mut expected = records.clone();
            expected.sort();
            for _ in 0..2 {
                let mut cursor = sorted.cursor();
                for record in &expected {
                    prop_assert_eq!(cursor.next_if(|_| false).unwrap(), None);
                    prop_assert_eq!(cursor.peek().unwrap(), Some(&record[..]));
                    prop_assert_eq!(cursor.next().unwrap(), Some(&record[..]));
                }
                prop_assert_eq!(cursor.next().unwrap(), None);
            }
        }
    }
}
