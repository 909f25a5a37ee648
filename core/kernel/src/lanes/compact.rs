//! The inner loop's steps for a [`Field::COMPACT`] backend: the formulas of [`super::edwards`], with a
//! call for each product.
//!
//! They work in place, because every copy of a field element is a trip through memory. The order keeps
//! each call apart from the one whose result it needs, so that the two overlap.

use super::edwards::{Addend, Point};
use super::field::{Field, MAX_LANES, Mask};
use super::window::MULTIPLES;

#[inline(always)]
pub fn double<F: Field>(point: &mut Point<F>) {
    let y = point.g.times(&point.f);
    let x = point.e.times(&point.h);
    let z = point.f.times(&point.h);
    let yy = y.squared();
    let sum = F::carry(x.loose() + y.loose());
    let xx = x.squared();
    let zz = z.squared();
    let ss = sum.squared();
    point.g = F::carry(yy.loose() + xx.loose());
    point.f = F::carry(yy.loose() - xx.loose());
    point.h = F::carry(zz.loose() + zz.loose() - point.f.loose());
    point.e = F::carry(ss.loose() - point.g.loose());
}

#[inline(always)]
pub fn add<F: Field>(point: &mut Point<F>, other: &Addend<F>, negate: Mask) {
    let y = point.g.times(&point.f);
    let y_minus_x = F::select(negate, &other.y_plus_x, &other.y_minus_x);
    let y_plus_x = F::select(negate, &other.y_minus_x, &other.y_plus_x);
    let x = point.e.times(&point.h);
    let z = point.f.times(&point.h);
    let t = point.e.times(&point.g);
    let sum = F::carry(y.loose() + x.loose());
    let difference = F::carry(y.loose() - x.loose());
    let d = z.times(&other.two_z);
    let c = t.times(&other.two_d_t);
    let a = difference.times(&y_minus_x);
    let b = sum.times(&y_plus_x);
    let sum = F::carry(d.loose() + c.loose());
    let difference = F::carry(d.loose() - c.loose());
    point.f = F::select(negate, &difference, &sum);
    point.h = F::select(negate, &sum, &difference);
    point.g = F::carry(b.loose() + a.loose());
    point.e = F::carry(b.loose() - a.loose());
}

/// One coordinate at a time, as the registers cannot hold all four.
#[inline(always)]
pub fn read<F: Field>(table: &[Addend<F>; MULTIPLES], magnitudes: &[u8; MAX_LANES]) -> Addend<F> {
    let masks = std::array::from_fn(|entry| F::lanes_with(magnitudes, entry as u8 + 1));
    let identity = Addend::identity();
    macro_rules! coordinates {
        ($($name:ident)*) => {
            Addend { $($name: pick(&masks, table.each_ref().map(|entry| &entry.$name), &identity.$name)),* }
        };
    }
    coordinates!(y_plus_x y_minus_x two_z two_d_t)
}

#[inline(never)]
fn pick<F: Field>(masks: &[Mask; MULTIPLES], entries: [&F; MULTIPLES], otherwise: &F) -> F {
    vectorized!(F, {
        let mut found = *otherwise;
        for (mask, entry) in masks.iter().zip(&entries) {
            found = F::select(*mask, entry, &found);
        }
        found
    })
}
