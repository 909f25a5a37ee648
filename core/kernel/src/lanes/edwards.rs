//! The group law of edwards25519, after Hisil, Wong, Carter and Dawson (2008).
//!
//! The formulas are complete, so no lane is a special case. Sums are taken of uncarried products,
//! and carried once. What is marked for inlining is fast only within [`Field::vectorized`].

use zeroize::Zeroize;

use super::compact;
use super::constants::{ONE, TWO, TWO_D, ZERO};
use super::field::{Field, Mask};

/// The point (e/f, g/h).
///
/// Its extended coordinates are (X : Y : Z : T) = (eh : gf : fh : eg). Leaving those products to the
/// next operation lets a doubling skip T, which it does not need.
#[derive(Clone, Copy)]
pub struct Point<F> {
    pub e: F,
    pub f: F,
    pub g: F,
    pub h: F,
}

/// A point made ready to be added many times.
#[derive(Clone, Copy)]
pub struct Addend<F> {
    pub y_plus_x: F,
    pub y_minus_x: F,
    pub two_z: F,
    pub two_d_t: F,
}

impl<F: Field> Point<F> {
    #[inline(always)]
    pub fn double(&mut self) {
        if F::COMPACT { compact::double(self) } else { *self = self.inlined_double() }
    }

    /// Adds `other`, or subtracts it in the lanes of `negate`.
    #[inline(always)]
    pub fn add(&mut self, other: &Addend<F>, negate: Mask) {
        if F::COMPACT { compact::add(self, other, negate) } else { *self = self.inlined_sum(other, negate) }
    }

    /// (2XY / (Y^2 - X^2), (Y^2 + X^2) / (2Z^2 - Y^2 + X^2)).
    #[inline(always)]
    fn inlined_double(&self) -> Self {
        // Each value is carried as soon as it can be, which leaves fewer registers to spill.
        let y = self.g.loose_product(&self.f);
        let x = self.e.loose_product(&self.h);
        let sum = F::carry(x + y);
        let y = F::carry(y);
        let x = F::carry(x);
        let z = F::carry(self.f.loose_product(&self.h));
        let yy = y.loose_square();
        let xx = x.loose_square();
        let f = F::carry(yy - xx);
        let g = F::carry(yy + xx);
        let e = F::carry(sum.loose_square() - g.loose());
        let zz = z.loose_square();
        Point { e, f, g, h: F::carry(zz + zz - f.loose()) }
    }

    #[inline(always)]
    fn inlined_sum(&self, other: &Addend<F>, negate: Mask) -> Self {
        let x = self.e.loose_product(&self.h);
        let y = self.g.loose_product(&self.f);
        let z = F::carry(self.f.loose_product(&self.h));
        let t = F::carry(self.e.loose_product(&self.g));
        // Negating `other` swaps Y + X with Y - X, and changes the sign of c.
        let a = F::carry(y - x).loose_product(&F::select(negate, &other.y_plus_x, &other.y_minus_x));
        let b = F::carry(y + x).loose_product(&F::select(negate, &other.y_minus_x, &other.y_plus_x));
        let e = F::carry(b - a);
        let g = F::carry(b + a);
        let c = t.loose_product(&other.two_d_t);
        let d = z.loose_product(&other.two_z);
        let sum = F::carry(d + c);
        let difference = F::carry(d - c);
        Point { e, f: F::select(negate, &difference, &sum), g, h: F::select(negate, &sum, &difference) }
    }

    pub fn addend(&self) -> Addend<F> {
        vectorized!(F, {
            let x = self.e.loose_product(&self.h);
            let y = self.g.loose_product(&self.f);
            let z = self.f.loose_product(&self.h);
            let t = F::carry(self.e.loose_product(&self.g));
            Addend {
                y_plus_x: F::carry(y + x),
                y_minus_x: F::carry(y - x),
                two_z: F::carry(z + z),
                two_d_t: F::carry(t.loose_product(&F::constant(&TWO_D))),
            }
        })
    }

    /// [`Point::double`] as a call, for use outside the inner loop.
    pub fn doubled(&self) -> Self {
        vectorized!(F, {
            let mut point = *self;
            point.double();
            point
        })
    }

    /// [`Point::add`] as a call.
    pub fn plus(&self, other: &Addend<F>) -> Self {
        vectorized!(F, {
            let mut point = *self;
            point.add(other, 0);
            point
        })
    }
}

impl<F: Field> Addend<F> {
    #[inline(always)]
    pub fn identity() -> Self {
        let one = F::constant(&ONE);
        Addend { y_plus_x: one, y_minus_x: one, two_z: F::constant(&TWO), two_d_t: F::constant(&ZERO) }
    }

    #[inline(always)]
    pub fn select(mask: Mask, set: &Self, clear: &Self) -> Self {
        Addend {
            y_plus_x: F::select(mask, &set.y_plus_x, &clear.y_plus_x),
            y_minus_x: F::select(mask, &set.y_minus_x, &clear.y_minus_x),
            two_z: F::select(mask, &set.two_z, &clear.two_z),
            two_d_t: F::select(mask, &set.two_d_t, &clear.two_d_t),
        }
    }

    /// The point itself, or its negative in the lanes of `negate`.
    #[inline(always)]
    pub fn point(&self, negate: Mask) -> Point<F> {
        let two_x = self.y_plus_x.minus(&self.y_minus_x);
        let two_y = self.y_plus_x.plus(&self.y_minus_x);
        Point { e: two_x.replaced(negate, &two_x.negated()), f: self.two_z, g: two_y, h: self.two_z }
    }
}

impl<F: Field> Zeroize for Point<F> {
    fn zeroize(&mut self) {
        [&mut self.e, &mut self.f, &mut self.g, &mut self.h].into_iter().for_each(F::zeroize);
    }
}
