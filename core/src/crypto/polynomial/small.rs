//! Polynomials of a few dozen coefficients, by the schoolbook formulas, with one problem in each word of a vector.
//!
//! A point is an element of GF(2^64), and a value or a coefficient is [`SLICES`] of them. Coefficients
//! are those of 1, x, x^2 and so on.

use psi_kernel::binary::{Field, Gf64, Gf64Sum, MAX_WORDS, Task, Words, invert_all};
use zeroize::Zeroizing;

use super::zeros;

pub const SLICES: usize = 7;

pub type Row = [u64; SLICES];

/// Replaces each `size` values by the coefficients of the polynomial through them. A polynomial's points must differ.
pub struct Interpolate<'a> {
    pub size: usize,
    pub points: &'a [u64],
    pub rows: &'a mut [Row],
}

/// The value of one polynomial at each point.
pub struct Evaluate<'a> {
    pub coefficients: &'a [Row],
    pub points: &'a [u64],
    pub values: &'a mut [Row],
}

impl Task for Interpolate<'_> {
    type Output = ();

    fn run<W: Words>(self) {
        let Self { size, points, rows } = self;
        let [mut xs, mut weights, mut quotients] = [(); 3].map(|()| zeros::<Gf64<W>>(size));
        let mut product = zeros::<Gf64<W>>(size + 1);
        let mut terms = zeros::<Gf64<W>>(size * SLICES);
        for (points, rows) in points.chunks(W::COUNT * size).zip(rows.chunks_mut(W::COUNT * size)) {
            // Spare words repeat the last polynomial.
            let starts: [usize; MAX_WORDS] =
                std::array::from_fn(|word| (word * size).min(points.len() - size));
            vectorized!(W, {
                for (i, x) in xs.iter_mut().enumerate() {
                    *x = Gf64(W::from_fn(|word| points[starts[word] + i]));
                }
                vanishing(&xs, &mut product);
                derivative(&product, &xs, &mut weights);
                invert_all(&mut weights);
                for (i, terms) in terms.as_chunks_mut::<SLICES>().0.iter_mut().enumerate() {
                    for (slice, term) in terms.iter_mut().enumerate() {
                        *term = Gf64(W::from_fn(|word| rows[starts[word] + i][slice])).times(weights[i]);
                    }
                }
                // The quotients M/(x - a) give up their coefficients together, from the top.
                quotients.fill(Gf64::default());
                for degree in (0..size).rev() {
                    for (quotient, x) in quotients.iter_mut().zip(xs.iter()) {
                        *quotient = quotient.times(*x) ^ product[degree + 1];
                    }
                    let mut sums = [Gf64Sum::default(); SLICES];
                    for (quotient, terms) in quotients.iter().zip(terms.as_chunks::<SLICES>().0) {
                        for slice in 0..SLICES {
                            sums[slice] = sums[slice].plus(*quotient, terms[slice]);
                        }
                    }
                    for (slice, sum) in sums.into_iter().enumerate() {
                        let words = sum.reduce().0.to_words();
                        for word in 0..W::COUNT {
                            rows[starts[word] + degree][slice] = words[word];
                        }
                    }
                }
            })
        }
    }
}

/// The coefficients of M, the product of all (x - a).
#[inline(always)]
fn vanishing<W: Words>(points: &[Gf64<W>], product: &mut [Gf64<W>]) {
    product[0] = Gf64::small(1);
    for (degree, point) in points.iter().enumerate() {
        let mut below = Gf64::default();
        for coefficient in &mut product[..=degree] {
            (*coefficient, below) = (coefficient.times(*point) ^ below, *coefficient);
        }
        product[degree + 1] = below;
    }
}

/// M' at each point. It has M's odd coefficients, as a polynomial in x^2.
#[inline(always)]
fn derivative<W: Words>(product: &[Gf64<W>], points: &[Gf64<W>], values: &mut [Gf64<W>]) {
    let mut squares = Zeroizing::new(points.to_vec());
    for square in squares.iter_mut() {
        *square = square.times(*square);
    }
    values.fill(Gf64::default());
    for coefficient in product.iter().skip(1).step_by(2).rev() {
        for (value, square) in values.iter_mut().zip(squares.iter()) {
            *value = value.times(*square) ^ *coefficient;
        }
    }
}

impl Task for Evaluate<'_> {
    type Output = ();

    fn run<W: Words>(self) {
        vectorized!(W, {
            for (points, values) in self.points.chunks(W::COUNT).zip(self.values.chunks_mut(W::COUNT)) {
                let x = Gf64(W::from_fn(|word| points[word.min(points.len() - 1)]));
                let mut sums = [Gf64Sum::default(); SLICES];
                let mut power = Gf64::small(1);
                for coefficient in self.coefficients {
                    let this = power;
                    power = power.times(x);
                    for slice in 0..SLICES {
                        sums[slice] = sums[slice].plus(this, Gf64(W::splat(coefficient[slice])));
                    }
                }
                for (slice, sum) in sums.into_iter().enumerate() {
                    for (value, word) in values.iter_mut().zip(sum.reduce().0.to_words()) {
                        value[slice] = word;
                    }
                }
            }
        })
    }
}
