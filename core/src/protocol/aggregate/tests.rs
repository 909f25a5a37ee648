use super::*;
use crate::Cancel;
use crate::crypto::secret::{Key, Secret};
use crate::policy::Terms;

/// Sums `values` into one cell, and opens what the gate releases of it `times` times.
fn run(values: &[i64], bound: Option<u64>, terms: &Terms, times: usize) -> (Plan, Vec<Option<Figures>>) {
    let asker = Asker::new(&Secret::random().unwrap()).unwrap();
    let plan = Plan {
        manifest: Digest([0; 32]),
        groups: 1,
        sums: 1,
        bounds: bound.map(|bound| vec![bound]),
        public_key: asker.public_key(),
    };
    let keys: Vec<_> = values.iter().map(|value| ([1; 32], 0, vec![*value])).collect();
    let mut totals = Totals::new(&plan);
    let entries = asker.entries(0, &keys).unwrap();
    totals
        .add(
            values.len(),
            &entries.chunks(plan.entry_bytes()).flat_map(|entry| entry[34..].to_vec()).collect::<Vec<_>>(),
        )
        .unwrap();
    let mut gate = Gate::new(&plan, 1, terms, &Key::new([7; 32])).unwrap();
    let cells: Vec<_> = (0..times).map(|_| gate.release(&totals)).collect();
    assert!(times == 1 || cells[0][8..] != cells[1][8..]);
    let range = times as u64 * values.iter().map(|value| value.unsigned_abs()).sum::<u64>();
    let opened = asker.open(&plan, terms.epsilon, &[range], &cells, &Cancel::default()).unwrap();
    (plan, opened)
}

#[test]
fn sums_are_exact_to_the_ends_of_their_range() {
    let many: Vec<i64> = (-300..700).collect();
    for values in [
        &[][..],
        &[0],
        &[1],
        &[-1],
        &[511],
        &[512],
        &[-512],
        &[-513],
        &[2147483647, 1],
        &[-(1 << 34)],
        &[5, -5],
        &many,
    ] {
        let expected = Some((values.len() as i64, vec![values.iter().sum()]));
        for times in [1, 2] {
            assert_eq!(run(values, None, &Terms::default(), times).1, vec![expected.clone(); times]);
        }
    }
}

#[test]
fn cells_that_together_pass_the_range_and_the_noise_are_refused() {
    let asker = Asker::new(&Secret::random().unwrap()).unwrap();
    let manifest = Digest([0; 32]);
    let public_key = asker.public_key();
    let plan = Plan { manifest, groups: 1, sums: 1, bounds: Some(vec![10]), public_key };
    let opens = |epsilon, sums: &[i64]| {
        let cell =
            |sum: &i64| [&[0; 8], &asker.entries(0, &[([1; 32], 0, vec![*sum])]).unwrap()[34..]].concat();
        let cells: Vec<_> = sums.iter().map(cell).collect();
        asker.open(&plan, epsilon, &[100], &cells, &Cancel::default()).map(drop).map_err(|error| error.code())
    };
    assert_eq!(opens(None, &[60, -40, 0]), Ok(()));
    assert_eq!(opens(None, &[60, -40, 1]), Err(crate::Code::Malformed));
    // The noise has a deviation of 28, so one cell may be this far out.
    assert_eq!(opens(Some(EPSILON_UNITS), &[1400, 20, -20]), Ok(()));
    assert_eq!(opens(Some(EPSILON_UNITS), &[1400; 3]), Err(crate::Code::Malformed));
}

#[test]
fn a_cell_under_the_threshold_is_withheld() {
    let terms = Terms { min_count: Some(3), ..Terms::default() };
    assert_eq!(run(&[1, 2], None, &terms, 1).1, [None]);
    assert_eq!(run(&[1, 2, 3], None, &terms, 1).1, [Some((3, vec![6]))]);
}

#[test]
fn the_noise_has_the_stated_mean_and_variance() {
    let terms = Terms { epsilon: Some(EPSILON_UNITS / 2), ..Terms::default() };
    let draws = 4000;
    let (plan, cells) = run(&[40, -10], Some(50), &terms, draws);
    // Each figure has half of 0.5, so the scales are 1 / 0.25 and 50 / 0.25.
    for (figure, exact, scale) in [(0, 2.0, 4.0), (1, 30.0, 200.0f64)] {
        let noise = cells.iter().flatten().map(|(count, sums)| [*count, sums[0]][figure] as f64 - exact);
        let (mean, square) = noise
            .fold((0.0, 0.0), |(mean, square), x| (mean + x / draws as f64, square + x * x / draws as f64));
        let ratio = (-1.0 / scale).exp();
        let variance = 2.0 * ratio / (1.0 - ratio).powi(2);
        assert!((plan.deviations(terms.epsilon)[figure].powi(2) / variance - 1.0).abs() < 1e-9);
        assert!(mean.abs() < 4.0 * (variance / draws as f64).sqrt(), "mean {mean}");
        assert!((square / variance - 1.0).abs() < 0.14, "variance {square} for {variance}");
    }
}

#[test]
fn amounts_are_read_exactly_or_not_at_all() {
    for (text, shown) in
        [("-.50", "-0.500000000"), (" +12. ", "12.000000000"), ("0.1000000000000", "0.100000000")]
    {
        assert_eq!(Amount::parse(text).unwrap().to_string(), shown);
    }
    for text in ["", "-", ".", "1e3", "1,5", "NaN", "0.0000000001", "--1", "100000000000000000000"] {
        assert_eq!(Amount::parse(text), None, "{text}");
    }
}

/// If this fails, repeats of stored requests would get new noise: change how receipts are made, so that they
/// are charged anew.
#[test]
fn the_noise_of_a_seed_never_changes() {
    use rand::{Rng, SeedableRng};

    // The first test vector of draft-strombergson-chacha-test-vectors, for 12 rounds and a key of 256 bits.
    let mut stream = [0; 16];
    chacha20::ChaCha12Rng::from_seed([0; 32]).fill_bytes(&mut stream);
    assert_eq!(hex::encode(stream), "9bf49a6a0755f953811fce125f2683d5");

    let terms = Terms { epsilon: Some(EPSILON_UNITS / 10), ..Terms::default() };
    let (_, cells) = run(&[], Some(500), &terms, 4);
    let noise: Vec<_> = cells.into_iter().flatten().map(|(count, sums)| (count, sums[0])).collect();
    assert_eq!(noise, [(29, 12179), (17, 11140), (44, -2183), (7, 12045)]);
}
