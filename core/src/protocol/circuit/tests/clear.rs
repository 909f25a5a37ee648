//! What the publisher does in the clear, against brute force.

use super::*;

const TICKS: u64 = 12;

fn random_touches(random: &mut StdRng, has_values: bool) -> Vec<Touch> {
    let count = random.random_range(0..7);
    let touch = |_| {
        let from = random.random_range(0..TICKS);
        let values = Vec::from_iter(has_values.then(|| random.random_range(0..2)));
        let covers = Stretch {
            from,
            until: random.random_range(from + 1..=TICKS),
            group: random.random_range(0..3),
            values,
        };
        Touch { covers, priority: random.random_range(0..2).into(), time: from as i64 }
    };
    (0..count).map(touch).collect()
}

fn at(stretches: &[Stretch], tick: u64) -> Vec<(usize, Vec<i64>)> {
    let covering = stretches.iter().filter(|stretch| (stretch.from..stretch.until).contains(&tick));
    covering.map(|stretch| (stretch.group, stretch.values.clone())).collect()
}

#[test]
fn each_tick_goes_to_the_touch_that_a_window_query_ranks_first() {
    let mut random = StdRng::seed_from_u64(5);
    for rule in [Credit::Last, Credit::First, Credit::Any].repeat(500) {
        let touches = random_touches(&mut random, rule != Credit::Any);
        let expected = |tick| {
            let covering =
                touches.iter().filter(|touch| (touch.covers.from..touch.covers.until).contains(&tick));
            let rank = |touch: &Touch| match rule {
                Credit::Last => (-touch.priority as i64, -touch.time),
                Credit::First => (-touch.priority as i64, touch.time),
                Credit::Any => (0, 0),
            };
            let ranked: BTreeSet<_> = covering
                .map(|touch| (rank(touch), touch.covers.group, touch.covers.values.clone()))
                .collect();
            let winners = ranked.into_iter().take(if rule == Credit::Any { 3 } else { 1 });
            winners.map(|(_, group, values)| (group, values)).collect::<Vec<_>>()
        };
        let expected: Vec<_> = (0..TICKS).map(expected).collect();
        let stretches = credit(rule, touches);
        assert_eq!((0..TICKS).map(|tick| at(&stretches, tick)).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_row_takes_a_step_and_a_second_only_before_a_gap() {
    let schema = schema(1, 3, &[], TICKS as i64, 1, 3);
    let rows = |rows: &[(u64, u64, usize)]| -> Vec<_> {
        rows.iter().map(|&(from, until, group)| Stretch { from, until, group, values: Vec::new() }).collect()
    };
    for (stretches, tracks, steps) in [
        (rows(&[(0, TICKS, 0)]), 1, 1),
        (rows(&[(0, 3, 0), (3, 5, 1)]), 1, 3),
        (rows(&[(0, 3, 0), (3, 5, 0)]), 1, 2),
        (rows(&[(0, 3, 0), (4, 5, 1)]), 1, 4),
        (rows(&[(0, 3, 0), (2, 5, 1), (5, TICKS, 2)]), 2, 3),
    ] {
        assert_eq!(needs(&schema, &stretches), Needs { tracks, steps });
    }
    let mut too_many = rows(&[(0, 1, 0), (2, 3, 1), (4, 5, 2), (6, TICKS, 0)]);
    assert_eq!(trim(&schema, &mut too_many), 2);
    assert_eq!(too_many, rows(&[(4, 5, 2), (6, TICKS, 0)]));
}

#[test]
fn classes_have_room_for_every_key_and_sizes_are_rounded() {
    let mut keys_by_rows = [0; MAX_SLOTS];
    assert_eq!(Proposal::classes_for(&keys_by_rows), [16, 0, 0, 0, 0, 0, 0]);
    keys_by_rows[..5].copy_from_slice(&[100, 10, 15, 1, 1]);
    assert_eq!(Proposal::classes_for(&keys_by_rows), [96, 0, 16, 16, 0, 0, 0]);
    assert_eq!([0, 1, 99, 101, 1_048_576].map(padded_identifiers), [1, 1, 99, 110, 1_100_000]);
}
