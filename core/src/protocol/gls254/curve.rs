//! The prime-order group of GLS-254, on the carry-less multiplication that the CPU turns out to have.
//!
//! The group, its encoding and its hash are those of the crrl crate, which picks its instructions when
//! it is compiled and so cannot use them in a portable binary. The formulas are from Pornin, "Efficient
//! and Complete Formulas for Binary Curves" and "Faster Complete Formulas for the GLS254 Binary Curve".

use crrl::blake2s::Blake2s256;
use crrl::field::GFb254;
use crrl::gls254::Scalar;
use psi_kernel::Element;
use psi_kernel::binary::{Field, Task, Words, invert_all};
use zeroize::Zeroizing;

use super::field::Gf254;
use crate::crypto::labels;
use crate::crypto::scalar::Wiped;
use crate::key::Item;

/// Each input's point times its scalar, encoded. There is one scalar for all, or one for each.
/// It gives `None` if an encoding is invalid or is the neutral element's.
pub struct Multiply<'a> {
    pub inputs: Inputs<'a>,
    pub scalars: &'a [Wiped<Scalar>],
    pub out: &'a mut [Element],
}

#[derive(Clone, Copy)]
pub enum Inputs<'a> {
    Hashed(&'a [Item]),
    Encoded(&'a [Element]),
}

impl Task for Multiply<'_> {
    type Output = Option<()>;

    fn run<W: Words>(self) -> Option<()> {
        let lanes = Gf254::<W>::LANES;
        let points = match self.inputs {
            Inputs::Encoded(encodings) => decode::<W>(encodings)?,
            Inputs::Hashed(items) => {
                let [first, second] = [1, 2]
                    .map(|half| map::<W>(&items.iter().map(|item| hash(half, item)).collect::<Vec<_>>()));
                first.iter().zip(&second).map(|(a, b)| a.plus(b)).collect()
            }
        };
        let digits: Zeroizing<Vec<_>> =
            Zeroizing::new(self.scalars.iter().map(|scalar| digits(&scalar.0)).collect());
        let mut above = Zeroizing::new(Vec::with_capacity(points.len()));
        let mut below = Zeroizing::new(Vec::with_capacity(points.len()));
        for (first, point) in (0..).step_by(lanes).zip(&points) {
            let product = point.times(|lane| &digits[(first + lane).min(digits.len() - 1)]);
            above.push(product.s);
            below.push(product.t);
        }
        // The encoding is the square root of S/T.
        invert_all(&mut below);
        for (out, (above, below)) in self.out.chunks_mut(lanes).zip(above.iter().zip(below.iter())) {
            let ratio = vectorized!(W, above.times(*below));
            out.iter_mut().enumerate().for_each(|(lane, out)| *out = ratio.lane(lane).sqrt().encode());
        }
        Some(())
    }
}

/// With r the root of b, a point's x is r X/Z and its s is r S/Z^2. T is X Z.
#[derive(Clone, Copy, Default)]
struct Point<W> {
    x: Gf254<W>,
    s: Gf254<W>,
    z: Gf254<W>,
    t: Gf254<W>,
}

const WINDOWS: usize = 32;

/// For each half of a scalar, its signed digits of four bits, least significant first.
type Digits = [[i8; WINDOWS]; 2];

/// The scalar is the first half plus the second times the endomorphism's eigenvalue. Both are below 2^127.
fn digits(scalar: &Scalar) -> Digits {
    let (first, first_sign, second, second_sign) = crrl::gls254::Point::split_mu(scalar);
    [(first, first_sign as i8), (second, second_sign as i8)].map(|(half, negative)| {
        // Adding 7 to each digit lets the carries run, and taking it off again leaves -7 to 8.
        let raised = half + u128::MAX / 15 * 7;
        std::array::from_fn(|window| {
            (((raised >> (4 * window)) as i8 & 15).wrapping_sub(7) ^ negative).wrapping_sub(negative)
        })
    })
}

impl<W: Words> Point<W> {
    fn times<'a>(&self, digits: impl Fn(usize) -> &'a Digits) -> Self {
        let one = Gf254::small(1);
        let neutral = Self { s: one.times_root_b(), z: one, ..Self::default() };
        let mut multiples = [neutral; 9];
        multiples[1] = *self;
        for at in 2..9 {
            multiples[at] =
                if at % 2 == 0 { multiples[at / 2].doubled(1) } else { multiples[at - 1].plus(self) };
        }
        let term = |window: usize| {
            let [first, second] =
                [0, 1].map(|half| Self::pick(&multiples, |lane| digits(lane)[half][window]));
            first.plus(&second.endomorphism())
        };
        (0..WINDOWS - 1).rev().fold(term(WINDOWS - 1), |sum, window| sum.doubled(4).plus(&term(window)))
    }

    /// Reads every multiple, whatever the digits.
    fn pick(multiples: &[Self; 9], digit: impl Fn(usize) -> i8) -> Self {
        let sign = |lane| i64::from(digit(lane) >> 7);
        let magnitudes: [u64; 2] =
            std::array::from_fn(|lane| ((i64::from(digit(lane)) ^ sign(lane)) - sign(lane)) as u64);
        vectorized!(W, {
            let mut picked = Self::default();
            for (at, multiple) in multiples.iter().enumerate() {
                let mask = Gf254::<W>::mask(|lane| (magnitudes[lane] ^ at as u64).wrapping_sub(1) >> 63);
                picked.x = picked.x ^ multiple.x.masked(mask);
                picked.s = picked.s ^ multiple.s.masked(mask);
                picked.z = picked.z ^ multiple.z.masked(mask);
                picked.t = picked.t ^ multiple.t.masked(mask);
            }
            Self { s: picked.s ^ picked.t.masked(Gf254::<W>::mask(|lane| sign(lane) as u64 & 1)), ..picked }
        })
    }

    /// Complete: it has no special case.
    fn plus(&self, other: &Self) -> Self {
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
    fn doubled(&self, times: u32) -> Self {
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

    /// Multiplies by a square root of -1 modulo the group's order.
    fn endomorphism(&self) -> Self {
        vectorized!(W, {
            let t = self.t.conjugate();
            Self { x: self.x.conjugate(), s: self.s.conjugate() ^ t.times_uu(), z: self.z.conjugate(), t }
        })
    }
}

/// An encoding w, with d = w^2 + w + u and e = b/d^2. It is a point's if e has trace zero.
#[derive(Clone, Copy)]
struct Preimage {
    w: GFb254,
    d: GFb254,
    e: GFb254,
}

fn decode<W: Words>(encodings: &[Element]) -> Option<Vec<Point<W>>> {
    let ws = encodings.iter().map(|encoding| GFb254::decode(encoding)).collect::<Option<Vec<_>>>()?;
    let ds: Vec<_> = ws.iter().map(|w| w.square() + w + GFb254::U).collect();
    let es = b_over::<W>(&ds.iter().map(|d| d.square()).collect::<Vec<_>>());
    // Zero, which stands for the neutral element, fails this too.
    let valid = es.iter().all(|e| e.trace() == 0);
    valid.then(|| {
        lift(&(0..ws.len()).map(|at| Preimage { w: ws[at], d: ds[at], e: es[at] }).collect::<Vec<_>>())
    })
}

/// One of the two field elements that an item's point comes from.
fn hash(half: u8, item: &Item) -> Element {
    let mut hash = Blake2s256::new();
    [&[half, b'R'], labels::GLS_HASH_TO_GROUP, item].iter().for_each(|piece| hash.update(piece));
    hash.finalize()
}

/// Shallue and van de Woestijne's map: of three candidates m for d^2, whose b/m add up to zero, one or all are valid.
fn map<W: Words>(hashes: &[Element]) -> Vec<Point<W>> {
    let candidates = hashes.iter().flat_map(|hash| {
        let mut bytes = *hash;
        // The two low bits of the second half give c the trace 1 and c/z the trace 0.
        (bytes[15], bytes[16], bytes[31]) = (bytes[15] & 0x7f, bytes[16] & !2 | 1, bytes[31] & 0x7f);
        let c = GFb254::decode_ct(&bytes).0;
        [c, c + GFb254::w64le(4, 0, 0, 0), c + c.square().div_z2()]
    });
    let candidates: Vec<_> = candidates.collect();
    let quotients = b_over::<W>(&candidates);
    let preimages =
        hashes.iter().zip(candidates.chunks(3).zip(quotients.chunks(3))).map(|(hash, (ms, es))| {
            let first_valid = |values: &[GFb254]| {
                [1, 0].iter().fold(values[2], |later, at| {
                    GFb254::select(&values[*at], &later, es[*at].trace().wrapping_neg())
                })
            };
            let d = first_valid(ms).sqrt();
            let (mut low, high) = d.qsolve().to_components();
            low.set_bit(0, u32::from(hash[16] & 1));
            Preimage { w: GFb254::from_b127(low, high), d, e: first_valid(es) }
        });
    lift(&preimages.collect::<Vec<_>>())
}

/// x is d times a root f of f^2 + f = e, the one that gives it trace zero, and s is x w^2.
fn lift<W: Words>(preimages: &[Preimage]) -> Vec<Point<W>> {
    let points = preimages.chunks(Gf254::<W>::LANES).map(|preimages| {
        let gather = |pick: fn(&Preimage) -> GFb254| {
            Gf254::<W>::load(
                &[0, preimages.len() - 1].map(|at| &preimages[at]).map(|each| pick(each).encode()),
            )
        };
        let w = gather(|each| each.w);
        let d = gather(|each| each.d);
        let f = gather(|each| each.e.qsolve());
        let one = Gf254::small(1);
        vectorized!(W, {
            let x = d.times(f);
            let x = x ^ d.masked(Gf254::<W>::mask(|lane| x.lane(lane).trace().into()));
            Point { x, s: x.times(w.squared()).times_root_b(), z: one.times_root_b(), t: x.times_root_b() }
        })
    });
    points.collect()
}

/// b/m for each m, none of which is zero.
fn b_over<W: Words>(values: &[GFb254]) -> Vec<GFb254> {
    let lanes = Gf254::<W>::LANES;
    let encodings = values.iter().map(|value| value.encode()).collect::<Vec<_>>();
    let mut vectors: Vec<_> = encodings.chunks(lanes).map(Gf254::<W>::load).collect();
    invert_all(&mut vectors);
    (0..values.len()).map(|at| vectors[at / lanes].lane(at % lanes).mul_b()).collect()
}

#[cfg(test)]
mod tests {
    use crrl::gls254::Point;
    use psi_kernel::binary::Backend;

    use super::*;
    use crate::Digest;

    fn run(
        backend: Backend,
        inputs: Inputs,
        scalars: &[Wiped<Scalar>],
        count: usize,
    ) -> Option<Vec<Element>> {
        let mut out = vec![Element::default(); count];
        backend.run(Multiply { inputs, scalars, out: &mut out }).map(|()| out)
    }

    #[test]
    fn every_backend_equals_crrl() {
        let items: Vec<Item> = (0..67u8).map(|n| Digest::of(&[n]).0).collect();
        let edges =
            [Scalar::ONE, -Scalar::ONE, Scalar::MU, -Scalar::MU, Scalar::ONE.half(), Scalar::from_u32(8)];
        let scalars: Vec<_> = edges
            .into_iter()
            .chain(items.iter().map(|item| Scalar::decode_reduce(item)))
            .map(Wiped)
            .collect();
        let points: Vec<_> = items
            .iter()
            .map(|item| Point::hash_to_curve("", &[labels::GLS_HASH_TO_GROUP, item].concat()))
            .collect();
        let encoded: Vec<_> = points.iter().map(|point| point.encode()).collect();
        for backend in Backend::available() {
            for (count, scalars) in
                [(1, &scalars[9..10]), (2, &scalars[..2]), (5, &scalars[7..8]), (67, &scalars[..67])]
            {
                let expected = (0..count)
                    .map(|at| (points[at] * scalars[at.min(scalars.len() - 1)].0).encode())
                    .collect();
                let expected = Some(expected);
                assert_eq!(run(backend, Inputs::Hashed(&items[..count]), scalars, count), expected);
                assert_eq!(run(backend, Inputs::Encoded(&encoded[..count]), scalars, count), expected);
            }
        }
    }

    #[test]
    fn what_crrl_refuses_and_the_neutral_element_are_refused() {
        for backend in Backend::available() {
            let decodes =
                |bytes: Element| run(backend, Inputs::Encoded(&[bytes]), &[Wiped(Scalar::ONE)], 1).is_some();
            assert!(!decodes([0; 32]));
            for mut bytes in (0..200u8).map(|n| Digest::of(&[n]).0) {
                bytes[31] &= 0x7f | bytes[0] & bytes[1];
                assert_eq!(decodes(bytes), Point::decode(&bytes).is_some());
            }
        }
    }
}
