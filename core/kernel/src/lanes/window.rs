//! Multiplication of a different point by a different scalar in each lane, in signed 4-bit windows.

use zeroize::{Zeroize, Zeroizing};

use super::compact;
use super::edwards::{Addend, Point};
use super::field::{Field, MAX_LANES, Mask};
use crate::Scalar;

pub const WINDOWS: usize = 63;

/// The largest magnitude of a digit, and so the size of a table.
pub const MULTIPLES: usize = 8;

/// For each lane, digits d_i in -8..=8 such that the sum of d_i 16^i is a scalar, modulo the group order.
pub struct Digits {
    pub magnitudes: [[u8; MAX_LANES]; WINDOWS],
    pub negative: [Mask; WINDOWS],
}

impl Digits {
    pub fn of_halves<'a>(scalars: impl Iterator<Item = &'a Scalar>) -> Self {
        Self::of(scalars.map(Scalar::div_by_2))
    }

    /// Lanes past the last scalar hold zero.
    ///
    /// With c the sum of 8 * 16^i, the digits of k are those of (k + c) mod l, less 8 each, and no
    /// carry runs between them. As l < 2^252 + 2^248, the top one is at most 16 - 8.
    pub fn of(scalars: impl Iterator<Item = Scalar>) -> Self {
        let mut offset = [0x88; 32];
        offset[31] = 0x08;
        let offset = Scalar::from_bytes_mod_order(offset);
        let mut shifted = Zeroizing::new([offset; MAX_LANES]);
        for (shifted, scalar) in shifted.iter_mut().zip(scalars) {
            *shifted += scalar;
        }

        let mut digits = Digits { magnitudes: [[0; MAX_LANES]; WINDOWS], negative: [0; WINDOWS] };
        for (lane, shifted) in shifted.iter().enumerate() {
            let bytes = shifted.as_bytes();
            for window in 0..WINDOWS {
                let width = if window == WINDOWS - 1 { 0x1f } else { 0x0f };
                let digit = ((bytes[window / 2] >> (4 * (window % 2))) & width) as i8 - 8;
                let sign = digit >> 7;
                digits.magnitudes[window][lane] = ((digit ^ sign) - sign) as u8;
                digits.negative[window] |= (sign as u8 & 1) << lane;
            }
        }
        digits
    }
}

impl Drop for Digits {
    fn drop(&mut self) {
        self.magnitudes.zeroize();
        self.negative.zeroize();
    }
}

/// The product, up to a point of order 4, which ristretto255 ignores.
pub fn multiply<F: Field>(point: &Point<F>, digits: &Digits) -> Point<F> {
    let table = multiples(point);
    vectorized!(F, {
        let top = WINDOWS - 1;
        let mut sum = read(&table, &digits.magnitudes[top]).point(digits.negative[top]);
        for window in (0..top).rev() {
            for _ in 0..4 {
                sum.double();
            }
            sum.add(&read(&table, &digits.magnitudes[window]), digits.negative[window]);
        }
        sum
    })
}

/// P, 2P, ..., 8P.
pub fn multiples<F: Field>(point: &Point<F>) -> [Addend<F>; MULTIPLES] {
    let once = point.addend();
    let p2 = point.doubled();
    let p3 = p2.plus(&once);
    let p4 = p2.doubled();
    let p6 = p3.doubled();
    let p5 = p4.plus(&once);
    let p7 = p6.plus(&once);
    let p8 = p4.doubled();
    [once, p2.addend(), p3.addend(), p4.addend(), p5.addend(), p6.addend(), p7.addend(), p8.addend()]
}

/// Each lane's multiple. Every entry is read, whatever the digits are.
#[inline(always)]
pub fn read<F: Field>(table: &[Addend<F>; MULTIPLES], magnitudes: &[u8; MAX_LANES]) -> Addend<F> {
    if F::COMPACT {
        return compact::read(table, magnitudes);
    }
    let mut found = Addend::identity();
    // Spelt out, because a loop would keep `found` in memory.
    macro_rules! visit {
        ($($multiple:literal)*) => {
            $(found = Addend::select(F::lanes_with(magnitudes, $multiple), &table[$multiple - 1], &found);)*
        };
    }
    visit!(1 2 3 4 5 6 7 8);
    found
}
