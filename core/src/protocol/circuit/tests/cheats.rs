//! Parties that do not follow the protocol.

use rand::Rng;

use super::super::lookup::hashes::Bins;
use super::super::lookup::placement::Placement;
use super::super::parties::Asking;
use super::super::release::terms::most_from_one_place;
use super::*;

fn one_match(alternatives: usize, bound: u64, slots: Vec<Slot>) -> World {
    let key = vec![Some(1); alternatives];
    let theirs = vec![(key.clone(), vec![always(0, &[])])];
    World::new(schema(alternatives, 1, &[], 1, 1, 1), 0, &[bound], theirs, vec![(key, slots)])
}

fn only_cell(cells: Cells) -> Vec<i64> {
    cells.into_values().flatten().next().unwrap()
}

/// Asks with some bits flipped in the querier's share of every position.
fn with_flips(world: &World, prepared: Prepared, flips: &[u8]) -> Cells {
    let outcome = world.converse([UNALTERED; 2], |run, places| {
        let mut asking = Asking::look_up(run, prepared)?;
        let mut share = vec![0; flips.len()];
        for at in (0..run.shape.lookups()).map(|position| (position * run.shape.stride()) as u64) {
            asking.shares.read(at, &mut share)?;
            share.iter_mut().zip(flips).for_each(|(byte, flips)| *byte ^= flips);
            asking.shares.write(at, &share)?;
        }
        asking.add_up(places)
    });
    outcome.cells.unwrap()
}

/// Sends the n-th of the places that have an identifier to that identifier's n-th bin.
fn with_repeats(world: &World) -> Prepared {
    let shape = world.shape();
    let mut items = vec![[9; 16]; shape.bins()];
    let mut destinations = vec![None; shape.bins()];
    let lookups = world.lookups();
    for (position, item) in lookups.iter().enumerate().filter(|(_, item)| **item != MISSING) {
        let bins = Bins::new(&shape).of(item).map(|bin| bin as usize);
        let bin = bins.into_iter().find(|bin| destinations[*bin].is_none()).unwrap();
        items[bin] = *item;
        destinations[bin] = Some(position as u32);
    }
    let mut unused =
        (0..shape.bins() as u32).filter(|at| lookups.get(*at as usize).is_none_or(|item| *item == MISSING));
    let destinations =
        destinations.into_iter().map(|position| position.or_else(|| unused.next()).unwrap()).collect();
    Prepared::routing(Placement { items: items.into(), destinations }, &|| Ok(())).unwrap()
}

#[test]
fn a_key_over_its_bound_counts_as_nothing() {
    let figures = |values: &[i64]| {
        only_cell(one_match(1, 100, values.iter().map(|v| slot(0, &[*v])).collect()).cells())
    };
    assert_eq!(figures(&[60, -40]), [1, 20]);
    for values in [&[101][..], &[-101], &[60, -41], &[-128], &[-128; 2], &[-128; 64], &[127; 4]] {
        assert_eq!(figures(values), [0, 0], "{values:?}");
    }
}

#[test]
fn a_place_that_is_not_charged_matches_nothing() {
    let keys = || (0..16).map(|n| vec![Some(n)]);
    let theirs = keys().map(|key| (key, vec![always(0, &[])])).collect();
    let mut world = World::new(
        schema(1, 1, &[], 1, 1, 1),
        0,
        &[],
        theirs,
        keys().map(|key| (key, vec![slot(0, &[])])).collect(),
    );
    for spare_places in [0, 1, 15, 16] {
        world.plan.spare_places = spare_places;
        assert_eq!(only_cell(world.cells()), [world.shape().charge() as i64]);
    }
}

#[test]
fn a_flipped_bit_of_the_tag_is_no_match() {
    let world = one_match(1, 9, vec![slot(0, &[9])]);
    assert_eq!(only_cell(with_flips(&world, world.prepared(), &[0; 8])), [1, 9]);
    for bit in [0, 1, 31, 63] {
        assert_eq!(only_cell(with_flips(&world, world.prepared(), &(1u64 << bit).to_le_bytes())), [0, 0]);
    }
}

#[test]
fn a_lookup_in_the_position_of_another_alternative_is_no_match() {
    let world = one_match(2, 9, vec![slot(0, &[9])]);
    let mut lookups = world.lookups();
    lookups.swap(0, 1);
    let prepared = Prepared::new(&world.shape(), &lookups, &|| Ok(())).unwrap();
    assert_eq!(only_cell(with_flips(&world, prepared, &[])), [0, 0]);
}

#[test]
fn unequal_columns_end_the_query_at_any_stage() {
    let world =
        World { terms: ReleaseTerms { min_count: 1, ..EXACT }, ..one_match(1, 9, vec![slot(0, &[9])]) };
    let honest = world.converse([UNALTERED; 2], |run, places| ask(run, world.prepared(), places));
    let last = honest.querier_sent.len() - 1;
    for altered in [1, 3, last - 1, last] {
        let alter = |number, message: &mut [u8]| {
            (0..64).for_each(|column| message[16 * column] ^= u8::from(number == altered))
        };
        let alter = |number, message: &mut [u8]| {
            if number > 0 {
                alter(number, message)
            }
        };
        let outcome = world.converse([UNALTERED, &alter], |run, places| ask(run, world.prepared(), places));
        assert!(outcome.answered.unwrap_err().message().contains("inconsistent"));
        assert!(outcome.cells.is_err());
    }
}

#[test]
fn one_key_of_the_publishers_moves_a_lane_by_no_more_than_the_noise_allows_for() {
    let rows = |groups: [usize; 2]| groups.map(|group| always(group, &[3])).to_vec();
    // The victim has the identifiers 1 and 1. Without it, the first three places fall back to other people.
    let mut theirs: Vec<_> = (2..5).map(|n| (vec![None, Some(n)], rows([2, 3]))).collect();
    theirs.push((vec![Some(1), Some(1)], rows([0, 1])));
    let keys = (2..5).map(|n| vec![Some(1), Some(n)]).chain(vec![vec![None, Some(1)]; 3]);
    let ours = keys.map(|key| (key, vec![slot(0, &[5]), slot(1, &[5])])).collect();
    let with = World::new(schema(2, 4, &[3], 1, 2, 1), 1, &[10], theirs, ours);
    let mut without = with.clone();
    without.theirs.pop();

    let shape = with.shape();
    let places_moved = ReleaseTerms { is_honest: false, ..EXACT }.places_moved(&shape);
    let allowed: Vec<_> = most_from_one_place(&shape).map(|most| (places_moved * most) as i64).collect();
    for payload_flips in [0u16, 0b111_000_111_000, 0xfff, 0x5a5, 0x041] {
        let flips = [&[0; 8][..], &payload_flips.to_le_bytes()].concat();
        let [before, after] = [&with, &without].map(|world| with_flips(world, with_repeats(world), &flips));
        let pairs = || before.values().flatten().zip(after.values().flatten());
        let moved: Vec<i64> =
            (0..3).map(|lane| pairs().map(|(a, b)| (a[lane] - b[lane]).abs()).sum()).collect();
        assert!(moved.iter().zip(&allowed).all(|(moved, allowed)| moved <= allowed), "{moved:?}");
        match payload_flips {
            // The keys and the querier's sum reach the bound, and so does the publisher's once it is the most negative.
            0 => assert_eq!(moved[..2], allowed[..2]),
            0b111_000_111_000 => assert_eq!(moved, allowed),
            _ => {}
        }
    }
}

#[test]
fn random_answers_change_no_length_and_raise_nothing() {
    let slots = vec![slot(0, &[4]), slot(1, &[5])];
    let world =
        World::new(schema(2, 4, &[3], 8, 2, 2), 1, &[9], Vec::new(), vec![(vec![Some(1), None], slots)]);
    let world = World { terms: ReleaseTerms { min_count: 1, ..EXACT }, ..world };
    let query = |alter| world.converse([alter, UNALTERED], |run, places| ask(run, world.prepared(), places));
    // The first two messages are the terms and the base transfers.
    let randomise = |number: usize, message: &mut [u8]| {
        if number >= 2 {
            StdRng::seed_from_u64(number as u64).fill_bytes(message);
        }
    };
    let cheated = query(&randomise);
    assert!(cheated.cells.is_ok() && cheated.answered.is_ok());
    assert_eq!(lengths(&cheated.querier_sent), lengths(&query(UNALTERED).querier_sent));
}
