//! The prime-order group of GLS-254, on the carry-less multiplication that the CPU turns out to have.
//!
//! The group, its encoding and its hash are those of the crrl crate, which picks its instructions when
//! it is compiled and so cannot use them in a portable binary. The formulas are from Pornin, "Efficient
//! and Complete Formulas for Binary Curves" and "Faster Complete Formulas for the GLS254 Binary Curve".

use psi_kernel::binary::{Field, Words, invert_all};
use zeroize::{DefaultIsZeroes, Zeroizing};

use super::field::Gf254;

/// With r the root of b, a point's x is r X/Z and its s is r S/Z^2. T is X Z.
#[derive(Clone, Copy, Default)]
pub struct Point<W> {
    pub x: Gf254<W>,
    pub s: Gf254<W>,
    pub z: Gf254<W>,
    pub t: Gf254<W>,
}

/// A point whose Z is 1, and whose T is therefore its X.
#[derive(Clone, Copy, Default)]
pub struct Affine<W> {
    pub x: Gf254<W>,
    pub s: Gf254<W>,
}

impl<W: Words> DefaultIsZeroes for Point<W> {}

impl<W: Words> DefaultIsZeroes for Affine<W> {}

impl<W: Words> Point<W> {
    /// Complete: it has no special case.
    pub fn plus(&self, other: &Self) -> Self {
        vectorized!(W, {
            let xx = self.x.times(other.x).squared();
            let zz = self.z.times(other.z).squared();
            let ss = self.s.times(other.s);
            let tt = self.t.times(other.t).times_uu();
            let mixed = (self.s ^ self.t).times(other.s ^ other.t);
            let x = mixed ^ ss;
            let z = (xx ^ zz).times_root_b();
            Self { x, s: (zz.times(ss ^ tt) ^ xx.times(mixed ^ tt)).times_root_b(), z, t: x.times(z) }
        })
    }

    /// Doubling is cheaper on the short Weierstrass curve, so this goes there and back.
    pub fn doubled(&self, times: u32) -> Self {
        vectorized!(W, {
            let mut x = self.x.times_root_b();
            let mut z = self.z;
            let mut t = self.t.times_root_b();
            let mut y = self.s.times_root_b() ^ x.squared() ^ t.times_u();
            for _ in 0..times {
                let d = (x ^ z.times_root_b()).squared();
                let inner = y.times(y ^ t ^ d);
                x = d.squared();
                z = t.squared();
                t = x.times(z);
                y = (inner ^ z.times_u() ^ z.times_b()).squared() ^ t.times_uu();
            }
            Self {
                x: z.times_root_b(),
                s: (y ^ x.squared() ^ t.times_uu()).times_root_b(),
                z: x,
                t: t.times_root_b(),
            }
        })
    }
}

impl<W: Words> Affine<W> {
    /// With one inversion for all. No point's Z is zero.
    pub fn all(points: &[Point<W>]) -> Zeroizing<Vec<Self>> {
        let mut inverses: Zeroizing<Vec<_>> = Zeroizing::new(points.iter().map(|point| point.z).collect());
        invert_all(&mut inverses);
        let scaled = points.iter().zip(inverses.iter()).map(|(point, inverse)| {
            vectorized!(W, Self { x: point.x.times(*inverse), s: point.s.times(inverse.squared()) })
        });
        Zeroizing::new(scaled.collect())
    }

    #[inline(always)]
    pub fn neutral() -> Self {
        Self { x: Gf254::default(), s: Gf254::one().times_root_b() }
    }

    /// [`Point::plus`], less the products with Z.
    #[inline(always)]
    pub fn plus(&self, other: &Self) -> Point<W> {
        let product = self.x.times(other.x);
        let xx = product.squared();
        let ss = self.s.times(other.s);
        let tt = product.times_uu();
        let mixed = (self.s ^ self.x).times(other.s ^ other.x);
        let x = mixed ^ ss;
        let z = (xx ^ Gf254::one()).times_root_b();
        Point { x, s: (ss ^ tt ^ xx.times(mixed ^ tt)).times_root_b(), z, t: x.times(z) }
    }

    /// Multiplies by a square root of -1 modulo the group's order.
    #[inline(always)]
    pub fn endomorphism(&self) -> Self {
        let x = self.x.conjugate();
        Self { x, s: self.s.conjugate() ^ x.times_uu() }
    }
}
