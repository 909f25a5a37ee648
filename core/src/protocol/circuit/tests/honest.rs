//! Parties that follow the protocol.

use std::collections::HashSet;

use rand::seq::SliceRandom;

use super::*;
use crate::policy::EPSILON_UNITS;

/// Each alternative is shuffled on its own, so that a key's identifiers point at different keys of the other side.
fn random_identifiers(random: &mut StdRng, alternatives: usize, keys: usize) -> Vec<Identifiers> {
    let mut identifiers = vec![Vec::new(); keys];
    for _ in 0..alternatives {
        let mut numbers: Vec<u32> = (0..50).collect();
        numbers.shuffle(random);
        identifiers
            .iter_mut()
            .zip(numbers)
            .for_each(|(key, number)| key.push(random.random_bool(0.8).then_some(number)));
    }
    identifiers
}

fn random_rows(random: &mut StdRng, schema: &Schema) -> Vec<Stretch> {
    let mut row = || {
        let from = random.random_range(0..schema.ticks());
        let value = |measure: &Measure| {
            [-1, 0, 1][random.random_range(0..3)] * measure.bound as i64 / random.random_range(1..3)
        };
        let values = schema.measures.iter().map(value).collect();
        let group = random.random_range(0..schema.groups.len());
        Stretch { from, until: random.random_range(from + 1..=schema.ticks()), group, values }
    };
    let mut rows: Vec<_> = (0..6).map(|_| row()).collect();
    rows.truncate(random.random_range(0..7));
    drop_overlaps(&mut rows);
    trim(schema, &mut rows);
    rows
}

/// The last slot often brings the key's total to exactly the bound.
fn random_slots(random: &mut StdRng, ticks: u64, groups: usize, bounds: &[u64], most: usize) -> Vec<Slot> {
    let mut left = bounds.to_vec();
    let count = random.random_range(1..=most);
    let slot = |_| {
        let value = |left: &mut u64| {
            let size = if random.random_bool(0.3) { *left } else { random.random_range(0..=*left) };
            *left -= size;
            if random.random() { size as i64 } else { -(size as i64) }
        };
        let values = left.iter_mut().map(value).collect();
        Slot { tick: random.random_range(0..ticks), group: random.random_range(0..groups), values }
    };
    (0..count).map(slot).collect()
}

fn random_world(random: &mut StdRng) -> World {
    let mut pick = |choices: &[usize]| choices[random.random_range(0..choices.len())];
    let alternatives = pick(&[1, 2, 3]);
    let ticks = pick(&[1, 1, 2, 5, 8]);
    let steps = if ticks == 1 { 1 } else { pick(&[1, 2, 5]) };
    let schema = schema(
        alternatives,
        pick(&[1, 2, 3, 8]),
        &[7, MAX_BOUND][..pick(&[0, 1, 2])],
        ticks as i64,
        pick(&[1, 3]),
        steps,
    );
    let bounds = &[8, 1, MAX_BOUND][..pick(&[0, 1, 3])];
    let [group_bits, most_slots, min_count] = [pick(&[0, 1, 3]), pick(&[1, 3, 9]), pick(&[0, 0, 1, 2])];
    let [their_keys, our_keys] = [(); 2].map(|()| pick(&[0, 1, 17, 40, 40, 40]));

    let theirs = random_identifiers(random, alternatives, their_keys);
    let theirs = theirs.into_iter().map(|key| (key, random_rows(random, &schema))).collect();
    let ours = random_identifiers(random, alternatives, our_keys);
    let slots = |key| (key, random_slots(random, ticks as u64, 1 << group_bits, bounds, most_slots));
    let world = World::new(schema, group_bits as u8, bounds, theirs, ours.into_iter().map(slots).collect());
    World { terms: ReleaseTerms { min_count: min_count as u64, ..EXACT }, ..world }
}

#[test]
fn random_plans_equal_a_plain_join_and_take_the_counted_bytes() {
    let mut random = StdRng::seed_from_u64(4);
    let mut filled_cells = 0;
    for _ in 0..60 {
        let world = random_world(&mut random);
        let outcome = world.converse([UNALTERED; 2], |run, places| ask(run, world.prepared(), places));
        let cells = outcome.cells.unwrap();
        assert_eq!(cells, world.plain(), "{:?} {:?}", world.schema, world.plan);
        filled_cells += cells.values().flatten().filter(|figures| figures[0] > 0).count();

        let expense = Expense::of(&world.shape(), &world.terms);
        let sent =
            [outcome.querier_sent, outcome.publisher_sent].map(|messages| messages.concat().len() as u64);
        assert_eq!(sent, [expense.querier_sends, expense.publisher_sends]);
    }
    assert!(filled_cells > 100);
}

#[test]
fn several_segments_and_batches_add_up() {
    let theirs =
        (0..45_000).map(|n| (vec![Some(2 * n)], vec![always(n as usize % 3, &[(n % 100).into()])])).collect();
    let ours = (0..9000).map(|n| (vec![Some(3 * n)], vec![slot(n as usize % 2, &[-i64::from(n)])])).collect();
    let world = World::new(schema(1, 3, &[MAX_BOUND], 1, 1, 1), 1, &[9000], theirs, ours);
    assert_eq!(world.cells(), world.plain());
}

#[test]
fn the_widest_payload_passes_through_many_batches_of_switches() {
    let schema = schema(1, 2, &[MAX_BOUND], 1 << 20, 1, 129);
    let row = |n: u32| Stretch { from: n.into(), until: 5000, group: n as usize % 2, values: vec![n.into()] };
    let theirs = (0..40).map(|n| (vec![Some(100 * n)], vec![row(n)])).collect();
    let ours =
        (0..3000).map(|n| (vec![Some(n)], vec![Slot { tick: 20, group: 0, values: Vec::new() }])).collect();
    let world = World::new(schema, 0, &[], theirs, ours);
    assert_eq!(world.schema.payload_bytes(), MAX_PAYLOAD_BYTES);
    assert_eq!(world.cells(), world.plain());
}

#[test]
fn what_either_side_sends_has_the_same_lengths_whatever_the_keys_are() {
    let sent = |first_key: u32| {
        let theirs = (0..20).map(|n| (vec![Some(n)], vec![always(n as usize, &[])])).collect();
        let ours = (first_key..first_key + 10)
            .map(|n| (vec![Some(n)], vec![slot(n as usize % 2, &[n.into()])]))
            .collect();
        let world = World::new(schema(1, 20, &[], 1, 1, 1), 1, &[100], theirs, ours);
        let world = World { terms: ReleaseTerms { min_count: 1, ..EXACT }, ..world };
        let outcome = world.converse([UNALTERED; 2], |run, places| ask(run, world.prepared(), places));
        [lengths(&outcome.querier_sent), lengths(&outcome.publisher_sent)]
    };
    assert!(sent(0) == sent(15) && sent(0) == sent(50));
}

#[test]
fn a_nearly_empty_store_has_no_zero_or_repeated_column_and_is_new_each_time() {
    let world = World::new(
        schema(1, 1, &[], 1, 1, 1),
        0,
        &[],
        vec![(vec![Some(1)], vec![always(0, &[])])],
        Vec::new(),
    );
    let mut seen = HashSet::from([vec![0; 9]]);
    for _ in 0..2 {
        let outcome = world.converse([UNALTERED; 2], |run, places| ask(run, world.prepared(), places));
        let store = &outcome.publisher_sent[2];
        assert_eq!(store.len(), 9 * world.shape().segments().columns());
        assert!(store.chunks(9).all(|column| seen.insert(column.to_vec())));
    }
}

#[test]
fn every_lane_of_empty_cells_has_the_stated_noise() {
    let world = World::new(schema(2, 64, &[100], 1, 2, 1), 6, &[10], Vec::new(), Vec::new());
    let world = World {
        terms: ReleaseTerms { epsilon: Some(EPSILON_UNITS), min_count: 0, is_honest: false },
        ..world
    };
    let cells = world.cells();
    // f = 3 * 3 and there are 3 lanes. One place adds at most 2, 2 * 10 and 2 * 128.
    for (lane, most) in [2.0, 20.0, 256.0].into_iter().enumerate() {
        let stated = world.terms.deviations(&world.shape())[lane];
        assert!((stated / (2f64.sqrt() * 27.0 * most) - 1.0).abs() < 0.001);
        let squares: f64 = cells.values().flatten().map(|figures| (figures[lane] as f64).powi(2)).sum();
        assert!(((squares / 4096.0).sqrt() / stated - 1.0).abs() < 0.12);
    }
}

#[test]
fn the_threshold_goes_by_the_count_that_is_released() {
    let world = World::new(schema(1, 32, &[], 1, 1, 1), 5, &[], Vec::new(), Vec::new());
    let terms = ReleaseTerms { epsilon: Some(EPSILON_UNITS), min_count: 2, is_honest: true };
    let counts: Vec<_> =
        World { terms, ..world.clone() }.cells().into_values().flatten().map(|figures| figures[0]).collect();
    // At a scale of 1, a tenth of the draws are 2 or more.
    assert!((40..180).contains(&counts.len()) && counts.iter().min() == Some(&2));
    let unreachable = World { terms: ReleaseTerms { min_count: u64::MAX, ..terms }, ..world };
    assert!(unreachable.cells().values().all(Option::is_none));
}

/// In kilobytes for each of a million keys, as docs/circuit.md has them.
#[test]
fn bytes_stay_near_the_design() {
    let minutes = 91 * 1440;
    for (schema, group_bits, bounds, class, design) in [
        (schema(1, 1, &[], 1, 1, 1), 0, &[][..], 0, 6.5),
        (schema(2, 1, &[], 1, 1, 1), 0, &[], 0, 12.9),
        (schema(1, 16, &[], 1, 1, 1), 6, &[], 0, 7.3),
        (schema(1, 16, &[], 1, 1, 1), 6, &[50_000], 0, 11.8),
        (schema(1, 256, &[], 1, 1, 1), 6, &[50_000], 0, 66.0),
        (schema(1, 16, &[], minutes, 1, 16), 6, &[50_000], 0, 30.0),
        (schema(1, 16, &[], minutes, 1, 16), 6, &[50_000], 2, 81.0),
        (schema(1, 16, &[], minutes, 1, 8), 6, &[50_000], 2, 55.0),
    ] {
        let classes = std::array::from_fn(|at| if at == class { 1_000_000 } else { 0 });
        let plan = Proposal { group_bits, bounds: bounds.to_vec(), ..Proposal::of_count(classes) };
        let bytes = Expense::of(&Shape::new(&schema, 1, &plan).unwrap(), &EXACT).bytes();
        assert!(bytes as f64 <= 1.1 * design * 1e9, "{bytes} for {design}");
    }
}
