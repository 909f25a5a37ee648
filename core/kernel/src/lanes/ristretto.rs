//! Into and out of the ristretto255 group (RFC 9496), with that document's variable names.

use zeroize::Zeroizing;

use super::constants::{
    D, D_MINUS_ONE_SQ, INVSQRT_A_MINUS_D, ONE, ONE_MINUS_D_SQ, SQRT_AD_MINUS_ONE, SQRT_M1,
};
use super::edwards::Point;
use super::field::{Field, MAX_LANES, invert_all, sqrt_ratios};
use crate::{Element, InvalidPoint};

/// Element derivation (section 4.3.4): the sum of the Elligator maps of the two halves.
pub fn from_uniform_bytes<F: Field>(bytes: &[[u8; 64]]) -> Point<F> {
    let one = F::constant(&ONE);
    let d = F::constant(&D);
    let minus_one = one.negated();
    let t = [0, 1].map(|half| F::load(bytes.iter().map(|bytes| &bytes.as_chunks().0[half])));
    let r = t.map(|t| t.squared().times(&F::constant(&SQRT_M1)));
    let ratios = r.map(|r| {
        let u = r.plus(&one).times(&F::constant(&ONE_MINUS_D_SQ));
        (u, minus_one.minus(&r.times(&d)).times(&r.plus(&d)))
    });
    let roots = sqrt_ratios(ratios);
    let [first, second] = [0, 1].map(|half| {
        let t = &t[half];
        let r = &r[half];
        let (_, v) = &ratios[half];
        let (was_square, s) = &roots[half];
        let s = s.times(t).abs().negated().replaced(*was_square, s);
        let c = r.replaced(*was_square, &minus_one);
        let n = c.times(&r.minus(&one)).times(&F::constant(&D_MINUS_ONE_SQ)).minus(v);
        let ss = s.squared();
        Point {
            e: s.plus(&s).times(v),
            f: n.times(&F::constant(&SQRT_AD_MINUS_ONE)),
            g: one.minus(&ss),
            h: one.plus(&ss),
        }
    });
    first.plus(&second.addend())
}

/// Decodes (section 4.3.1) two vectors' worth of points, and refuses the identity too. Lanes past
/// the end of a slice hold the identity. Only the verdict on the whole steers a branch.
pub fn decode<F: Field>(encoded: [&[Element]; 2]) -> Result<[Point<F>; 2], InvalidPoint> {
    let one = F::constant(&ONE);
    let s = encoded.map(|encoded| F::load(encoded.iter()));
    let parts = s.map(|s| {
        let ss = s.squared();
        let u1 = one.minus(&ss);
        let u2 = one.plus(&ss);
        let u2_sqr = u2.squared();
        let v = F::constant(&D).times(&u1.squared()).plus(&u2_sqr).negated();
        (u1, u2, v, v.times(&u2_sqr))
    });
    let roots = sqrt_ratios(parts.map(|(.., denominator)| (one, denominator)));

    let mut faults = 0;
    let points = [0, 1].map(|n| {
        let s = &s[n];
        let (u1, u2, v, _) = &parts[n];
        let (was_square, invsqrt) = &roots[n];
        let den_x = invsqrt.times(u2);
        let den_y = invsqrt.times(&den_x).times(v);
        let x = s.plus(s).times(&den_x).abs();
        let y = u1.times(&den_y);
        let invalid = !was_square | s.is_negative() | s.is_zero() | x.times(&y).is_negative() | y.is_zero();
        let in_use = ((1u16 << encoded[n].len()) - 1) as u8;
        faults |= (invalid & in_use) | differences_from_canonical(s, encoded[n]);
        Point { e: x, f: one, g: y, h: one }
    });
    if faults == 0 { Ok(points) } else { Err(InvalidPoint) }
}

/// Encodes (section 4.3.2) two vectors' worth of points, and writes the first `out.len()`. The identity gives zeros.
pub fn encode<F: Field>(points: &[Point<F>; 2], out: &mut [Element]) {
    let one = F::constant(&ONE);
    let i = F::constant(&SQRT_M1);
    let extended = points.map(|Point { e, f, g, h }| [e.times(&h), g.times(&f), f.times(&h), e.times(&g)]);
    let parts = extended.map(|[x, y, z, _]| (z.plus(&y).times(&z.minus(&y)), x.times(&y)));
    let roots = sqrt_ratios(parts.map(|(u1, u2)| (one, u1.times(&u2.squared()))));
    for (n, out) in out.chunks_mut(F::LANES).enumerate() {
        let [x0, y0, z0, t0] = &extended[n];
        let (u1, u2) = &parts[n];
        let (_, invsqrt) = &roots[n];
        let den1 = invsqrt.times(u1);
        let den2 = invsqrt.times(u2);
        let z_inv = den1.times(&den2).times(t0);

        let rotate = t0.times(&z_inv).is_negative();
        let x = x0.replaced(rotate, &y0.times(&i));
        let y = y0.replaced(rotate, &x0.times(&i));
        let den_inv = den2.replaced(rotate, &den1.times(&F::constant(&INVSQRT_A_MINUS_D)));

        let y = y.replaced(x.times(&z_inv).is_negative(), &y.negated());
        den_inv.times(&z0.minus(&y)).abs().store(out);
    }
}

/// Doubles the points and writes the first `out.len()` encodings.
///
/// For a double (e/f, g/h), the square root of section 4.3.2 is a rational function of e, f, g and
/// h. The identity has efgh = 0, which `invert_all` leaves as zero; s is
/// then zero, the right encoding.
pub fn double_and_encode<F: Field>(points: &mut [Point<F>], out: &mut [Element]) {
    let mut inverses = Zeroizing::new(Vec::with_capacity(points.len()));
    for point in points.iter_mut() {
        *point = point.doubled();
        inverses.push(point.e.times(&point.g).times(&point.f.times(&point.h)));
    }
    invert_all(&mut inverses);

    let i = F::constant(&SQRT_M1);
    for ((point, inverse), out) in points.iter().zip(inverses.iter()).zip(out.chunks_mut(F::LANES)) {
        let Point { e, f, g, h } = point;
        let t = e.times(g);
        let z_inv = t.times(inverse);
        let t_inv = f.times(h).times(inverse);

        let rotate = t.times(&z_inv).is_negative();
        let (e, g) = (e.replaced(rotate, g), g.replaced(rotate, &e.negated()));
        let h = h.replaced(rotate, &f.times(&i));
        let scale = F::constant(&INVSQRT_A_MINUS_D).replaced(rotate, &i);

        let g = g.replaced(e.times(&h).times(&z_inv).is_negative(), &g.negated());
        h.minus(&g).times(&scale).times(&g.times(&t_inv)).abs().store(out);
    }
}

/// Zero if `value`, which was loaded from `encoded`, is stored as the same bytes.
fn differences_from_canonical<F: Field>(value: &F, encoded: &[Element]) -> u8 {
    let mut canonical = [[0; 32]; MAX_LANES];
    value.store(&mut canonical[..encoded.len()]);
    canonical.as_flattened().iter().zip(encoded.as_flattened()).fold(0, |any, (a, b)| any | (a ^ b))
}
