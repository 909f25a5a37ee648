//! Against the definitions, on every backend.

use super::small::{Evaluate, Interpolate, Row};
use super::*;
use crate::crypto::secret::Key;

fn random(seed: u64, bytes: usize) -> Vec<u8> {
    Key::new([7; 32]).stream(seed, bytes).unwrap().to_vec()
}

fn points(backend: Backend, width: Width, bytes: &[u8], spare_bytes: u64) -> Points<'_> {
    Points { width, bytes, spare_bytes, backend, tick: &|| Ok(()) }
}

/// A polynomial's value, with each W_j multiplied out from its roots.
struct ByDefinition<'a>(&'a [u8], &'a [u8]);

impl ByDefinition<'_> {
    fn over<F: Field>(self) -> Vec<u8> {
        let mut point = self.1.to_vec();
        point[F::BYTES - 1] |= 0x80;
        let s =
            |j: u32, x: F| (0..1 << j).fold(F::small(1), |product, root| product.times(x ^ F::small(root)));
        let w = |j: u32| {
            let mut scale = [s(j, F::small(1 << j))];
            invert_all(&mut scale);
            s(j, F::read(&point)).times(scale[0])
        };
        let w: Vec<_> = (0..8).map(w).collect();
        let terms = self.0.chunks(F::BYTES).enumerate().map(|(i, coefficient)| {
            (0..8).filter(|j| i >> j & 1 == 1).fold(F::read(coefficient), |term, j| term.times(w[j]))
        });
        write(&[terms.fold(F::default(), |sum, term| sum ^ term)]).to_vec()
    }
}

impl Task for ByDefinition<'_> {
    type Output = Vec<u8>;

    fn run<W: Words>(self) -> Vec<u8> {
        if self.1.len() == 14 { self.over::<Gf112<W::Block>>() } else { self.over::<Gf256<W::Block>>() }
    }
}

#[test]
fn evaluation_follows_the_definition() {
    for backend in Backend::available() {
        for width in [Width::Bits112, Width::Bits256] {
            for (count, coefficients) in [(1, 1), (1, 200), (8, 8), (9, 3), (16, 17), (37, 64), (3, 0)] {
                let at = random(1, count * width.bytes());
                let polynomial = random(2, coefficients * width.bytes());
                let map = points(backend, width, &at, 0).evaluation(coefficients).unwrap();
                let expected =
                    at.chunks(width.bytes()).map(|point| backend.run(ByDefinition(&polynomial, point)));
                assert_eq!(
                    *map.apply(&polynomial, &|| Ok(())).unwrap(),
                    expected.collect::<Vec<_>>().concat()
                );
            }
        }
    }
}

#[test]
fn the_polynomial_passes_through_its_points_however_much_of_the_tree_is_kept() {
    let backend = Backend::selected();
    for (width, largest) in [(Width::Bits112, 70_000), (Width::Bits256, 4096)] {
        for count in (1..20).chain([31, 32, 33, 64, 65, 1000, largest]) {
            let at = random(3, count * width.bytes());
            let values = random(4, count * width.bytes());
            let [whole, bare] = [u64::MAX, 0].map(|spare| {
                points(backend, width, &at, spare)
                    .interpolation()
                    .unwrap()
                    .apply(&values, &|| Ok(()))
                    .unwrap()
            });
            assert_eq!((whole.len(), &whole), (values.len(), &bare));
            let back = points(backend, width, &at, 1 << 12).evaluation(count).unwrap();
            assert_eq!(*back.apply(&whole, &|| Ok(())).unwrap(), values, "{count}");
        }
    }
}

#[test]
fn equal_points_are_refused_and_a_tick_stops_the_work() {
    let backend = Backend::selected();
    let at = random(5, 14 * 2000);
    assert!(points(backend, Width::Bits112, &at[..14 * 9].repeat(2), 0).interpolation().is_err());
    let stopped = Points { tick: &|| Err(crate::Cancel::error()), ..points(backend, Width::Bits112, &at, 0) };
    assert!(stopped.interpolation().is_err());
}

#[test]
fn small_polynomials_pass_through_their_points() {
    let times = |a: u64, b: u64| {
        (0..64).rev().fold(0u64, |sum, bit| (sum << 1) ^ ((sum >> 63) * 0x1b) ^ ((b >> bit & 1) * a))
    };
    let words = |seed, count: usize| -> Vec<u64> {
        random(seed, 8 * count).as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect()
    };
    for backend in Backend::available() {
        for (size, polynomials) in [(1, 1), (2, 3), (41, 5), (42, 8)] {
            let points = words(6, size * polynomials);
            let values: Vec<Row> = words(7, 7 * points.len()).as_chunks().0.to_vec();
            let mut rows = values.clone();
            backend.run(Interpolate { size, points: &points, rows: &mut rows });
            for ((coefficients, points), expected) in
                rows.chunks(size).zip(points.chunks(size)).zip(values.chunks(size))
            {
                let horner = |x: &u64| -> Row {
                    std::array::from_fn(|slice| {
                        coefficients.iter().rev().fold(0, |sum, row| times(sum, *x) ^ row[slice])
                    })
                };
                assert_eq!(points.iter().map(horner).collect::<Vec<_>>(), expected);
                let mut values = vec![Row::default(); size];
                backend.run(Evaluate { coefficients, points, values: &mut values });
                assert_eq!(values, expected);
            }
        }
    }
}
