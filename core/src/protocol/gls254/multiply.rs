//! Multiples of points, by signed windows of four bits in both halves of a scalar.

use crrl::gls254::Scalar;
use psi_kernel::Element;
use psi_kernel::binary::{Task, Words};
use zeroize::Zeroizing;

use super::encoding::{Inputs, encode};
use super::field::Gf254;
use super::point::{Affine, Point};
use crate::crypto::scalar::Wiped;

const WINDOWS: usize = 32;

/// The largest magnitude of a digit, and so the size of a point's table.
const MULTIPLES: usize = 8;

/// For each half of a scalar, its signed digits, least significant first.
type Digits = [[i8; WINDOWS]; 2];

/// Each input's point times its scalar, encoded. There is one scalar for all, or one for each.
///
/// These tasks give `None` if an encoding is invalid or is the neutral element's.
pub struct Multiply<'a> {
    pub inputs: Inputs<'a>,
    pub scalars: &'a [Wiped<Scalar>],
    pub out: &'a mut [Element],
}

/// Makes the table of an encoded point.
pub struct Tabulate<'a>(pub &'a Element);

/// For each window i, the X and S of the first multiples of 16^i times a point.
pub struct FixedBase(Vec<[Element; 2]>);

/// Each input's point plus its scalar times the base, encoded. A sum that is neutral is zeros, and no error.
pub struct AddMultiples<'a> {
    pub inputs: Inputs<'a>,
    pub base: &'a FixedBase,
    pub scalars: &'a [Wiped<Scalar>],
    pub out: &'a mut [Element],
}

impl Task for Multiply<'_> {
    type Output = Option<()>;

    fn run<W: Words>(self) -> Option<()> {
        let mut points = self.inputs.points::<W>()?;
        let tables = tables_of(&points);
        let digits = digits_of(self.scalars);
        for (vector, (point, table)) in points.iter_mut().zip(tables.chunks(MULTIPLES)).enumerate() {
            *point = term(table, &digits, vector, WINDOWS - 1);
            for window in (0..WINDOWS - 1).rev() {
                *point = point.doubled(4).plus(&term(table, &digits, vector, window));
            }
        }
        encode(&points, self.out);
        Some(())
    }
}

impl Task for Tabulate<'_> {
    type Output = Option<FixedBase>;

    fn run<W: Words>(self) -> Option<FixedBase> {
        let base = Inputs::Encoded(std::slice::from_ref(self.0)).points::<W>()?[0];
        let powers: Vec<_> =
            std::iter::successors(Some(base), |point| Some(point.doubled(4))).take(WINDOWS).collect();
        let encoded = |Affine { x, s }: &Affine<W>| [x, s].map(|coordinate| coordinate.lane(0).encode());
        Some(FixedBase(tables_of(&powers).iter().map(encoded).collect()))
    }
}

impl Task for AddMultiples<'_> {
    type Output = Option<()>;

    fn run<W: Words>(self) -> Option<()> {
        let mut points = self.inputs.points::<W>()?;
        let in_every_lane = |[x, s]: &[Element; 2]| Affine { x: Gf254::load(&[x]), s: Gf254::load(&[s]) };
        let tables: Vec<Affine<W>> = self.base.0.iter().map(in_every_lane).collect();
        let digits = digits_of(self.scalars);
        for (vector, point) in points.iter_mut().enumerate() {
            for (window, table) in tables.chunks(MULTIPLES).enumerate() {
                *point = point.plus(&term(table, &digits, vector, window));
            }
        }
        encode(&points, self.out);
        Some(())
    }
}

/// P, 2P, ..., 8P of each point in turn.
fn tables_of<W: Words>(points: &[Point<W>]) -> Zeroizing<Vec<Affine<W>>> {
    let mut multiples = Zeroizing::new(vec![Point::default(); MULTIPLES * points.len()]);
    for (point, table) in points.iter().zip(multiples.chunks_mut(MULTIPLES)) {
        table[0] = *point;
        for multiple in 2..=MULTIPLES {
            table[multiple - 1] = if multiple % 2 == 0 {
                table[multiple / 2 - 1].doubled(1)
            } else {
                table[multiple - 2].plus(point)
            };
        }
    }
    Affine::all(&multiples)
}

/// A scalar is its first half plus its second times the endomorphism's eigenvalue. Both are below 2^127.
fn digits_of(scalars: &[Wiped<Scalar>]) -> Zeroizing<Vec<Digits>> {
    let digits = |Wiped(scalar): &Wiped<Scalar>| {
        let (first, first_sign, second, second_sign) = crrl::gls254::Point::split_mu(scalar);
        [(first, first_sign as i8), (second, second_sign as i8)].map(|(half, negative)| {
            // Adding 7 to each digit lets the carries run, and taking it off again leaves -7 to 8.
            let raised = half + u128::MAX / 15 * 7;
            std::array::from_fn(|window| {
                (((raised >> (4 * window)) as i8 & 15).wrapping_sub(7) ^ negative).wrapping_sub(negative)
            })
        })
    };
    Zeroizing::new(scalars.iter().map(digits).collect())
}

/// What one window of both halves adds, for the keys of one vector. Lanes past the last scalar repeat it.
fn term<W: Words>(table: &[Affine<W>], digits: &[Digits], vector: usize, window: usize) -> Point<W> {
    let of_lane = |lane: usize| &digits[(vector * Gf254::<W>::LANES + lane).min(digits.len() - 1)];
    vectorized!(W, {
        let first = pick(table, |lane| of_lane(lane)[0][window]);
        let second = pick(table, |lane| of_lane(lane)[1][window]);
        first.plus(&second.endomorphism())
    })
}

/// Reads every multiple, whatever the digits.
#[inline(always)]
fn pick<W: Words>(table: &[Affine<W>], digit: impl Fn(usize) -> i8) -> Affine<W> {
    let sign = |word: usize| i64::from(digit(word / 2) >> 7);
    let signs = W::from_fn(|word| sign(word) as u64);
    let magnitudes = W::from_fn(|word| ((i64::from(digit(word / 2)) ^ sign(word)) - sign(word)) as u64);
    // The compiler must not learn that a lane's words are alike, or it may branch on them.
    let [signs, magnitudes] = std::hint::black_box([signs, magnitudes]);
    let mut picked = Affine::neutral();
    picked.s = picked.s.masked(magnitudes.equals(W::default()));
    for (magnitude, multiple) in (1..).zip(&table[..MULTIPLES]) {
        let mask = magnitudes.equals(W::splat(magnitude));
        picked.x = picked.x ^ multiple.x.masked(mask);
        picked.s = picked.s ^ multiple.s.masked(mask);
    }
    Affine { s: picked.s ^ picked.x.masked(signs), ..picked }
}
