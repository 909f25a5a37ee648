//! What every filter must do.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::Digest;

pub fn fingerprints(range: std::ops::Range<u64>) -> Vec<Fingerprint> {
    let hash = |i: u64| Fingerprint::from_be_bytes(*Digest::of(&i.to_le_bytes()).0.first_chunk().unwrap());
    let mut all: Vec<_> = range.map(hash).collect();
    all.sort_unstable();
    all
}

fn of_part(layout: &Layout, part: usize, all: &[Fingerprint]) -> Vec<Fingerprint> {
    all.iter().copied().filter(|&fingerprint| layout.part_of(fingerprint) == part).collect()
}

fn build(filter: &dyn Filter, members: &[Fingerprint], fpr: f64) -> (Layout, Vec<Vec<u8>>) {
    let layout = plan(filter, members.len() as u64, fpr).unwrap();
    assert!(filter.accepts(&layout));
    let parts = (0..layout.parts())
        .map(|part| filter.encode(&layout, &of_part(&layout, part, members), None).unwrap());
    (layout, parts.inspect(|part| filter.check(&layout, part).unwrap()).collect())
}

fn hits(filter: &dyn Filter, layout: &Layout, parts: &[Vec<u8>], asked: &[Fingerprint]) -> usize {
    let found = parts
        .iter()
        .enumerate()
        .flat_map(|(i, part)| filter.lookup(layout, part, &of_part(layout, i, asked)).unwrap());
    found.filter(|&hit| hit).count()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn members_are_found_and_others_are_not(start in 0u64..1 << 40, n in 0u64..3000, exponent in 12..=20) {
        for filter in FILTERS {
            let members = fingerprints(start..start + n);
            let (layout, parts) = build(filter, &members, 10f64.powi(exponent).recip());
            prop_assert_eq!(hits(filter, &layout, &parts, &members), n as usize);
            prop_assert_eq!(hits(filter, &layout, &parts, &fingerprints(start + n / 2..start + n + 500)) as u64, n - n / 2);
        }
    }

    #[test]
    fn a_patch_gives_the_new_part_and_a_damaged_one_never_panics(cut in 0u64..900, more in 0u64..300, at: usize, byte: u8) {
        for (filter, fpr) in FILTERS.into_iter().flat_map(|filter| [(filter, 1e-12), (filter, 0.3)]) {
            let (layout, old) = build(filter, &fingerprints(0..900), fpr);
            let members = fingerprints(cut..900 + more);
            let new = filter.encode(&layout, &members, Some(&old[0])).unwrap();
            let mut delta = filter.diff(&layout, &old[0], &new).unwrap();
            prop_assert_eq!(&filter.patch(&layout, &old[0], &delta).unwrap(), &new);
            prop_assert_eq!(hits(filter, &layout, std::slice::from_ref(&new), &members), members.len());
            prop_assert!(fpr > 0.1 || hits(filter, &layout, &[new], &fingerprints(0..cut)) == 0);
            let at = at % delta.len();
            delta[at] = byte;
            _ = filter.patch(&layout, &old[0], &delta);
        }
    }

    #[test]
    fn a_damaged_part_never_panics(at in 0usize..4000, byte: u8, cut in 0usize..4000) {
        for filter in FILTERS {
            let members = fingerprints(0..600);
            let (layout, mut parts) = build(filter, &members, 1e-12);
            let len = parts[0].len();
            prop_assert!(filter.lookup(&layout, &parts[0][..cut % len], &members).is_err());
            parts[0][at % len] = byte;
            let found = filter.lookup(&layout, &parts[0], &members);
            if filter.check(&layout, &parts[0]).is_ok() {
                prop_assert_eq!(found.unwrap().len(), members.len());
            }
        }
    }
}

#[test]
fn the_false_positive_rate_holds() {
    let members = fingerprints(0..300_000);
    let others = fingerprints(1 << 32..(1 << 32) + 400_000);
    for filter in FILTERS {
        for fpr in [0.5, 1e-2] {
            let (layout, parts) = build(filter, &members, fpr);
            assert_eq!(hits(filter, &layout, &parts, &members), members.len());
            let rate = hits(filter, &layout, &parts, &others) as f64 / others.len() as f64;
            assert!(rate > 0.0 && rate <= fpr, "{} at {fpr}: {rate}", filter.name());
        }
    }
}

#[test]
fn golomb_takes_at_most_two_bits_over_the_rate() {
    let members = fingerprints(0..300_000);
    for fpr in [1e-12, 9.2e-5, 3e-7] {
        let (_, parts) = build(named("golomb").unwrap(), &members, fpr);
        let bits = 8.0 * parts.concat().len() as f64 / members.len() as f64;
        assert!(bits <= 2.0 - fpr.log2(), "{bits} bits a key at {fpr}");
    }
}

#[test]
fn golomb_refuses_a_block_stuffed_to_slow_one_lookup() {
    let golomb = named("golomb").unwrap();
    let stuffed = vec![7 << 100; 1600];
    let layout = plan(golomb, 100_000, 1e-12).unwrap();
    assert!(golomb.check(&layout, &golomb.encode(&layout, &stuffed, None).unwrap()).is_err());
}

#[test]
fn the_rate_holds_when_a_filter_is_full() {
    let others = fingerprints(1 << 32..(1 << 32) + 400_000);
    for filter in FILTERS {
        let layout = plan(filter, 40_000, 1e-2).unwrap();
        let part = filter.encode(&layout, &fingerprints(0..layout.capacity), None).unwrap();
        // Three standard deviations over the 4,000 that the rate allows.
        assert!(hits(filter, &layout, &[part], &others) <= 4190, "{}", filter.name());
    }
}

#[test]
fn no_claim_of_keys_overflows_a_plan() {
    for keys in [1 << 35, u64::MAX / 5 * 4 + 4, u64::MAX] {
        assert!(FILTERS.iter().all(|filter| plan(*filter, keys, 1e-9).is_err()));
    }
}
