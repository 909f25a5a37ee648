//! Into and out of the group: hashing, decoding and encoding, a batch at a time.

use crrl::blake2s::Blake2s256;
use crrl::field::GFb254;
use psi_kernel::Element;
use psi_kernel::binary::{Field, MAX_WORDS, Words, invert_all};
use zeroize::Zeroizing;

use super::field::Gf254;
use super::point::Point;
use crate::crypto::labels;
use crate::key::Item;

#[derive(Clone, Copy)]
pub enum Inputs<'a> {
    Hashed(&'a [Item]),
    Encoded(&'a [Element]),
}

impl Inputs<'_> {
    /// `None` if an encoding is invalid or is the neutral element's.
    pub fn points<W: Words>(self) -> Option<Zeroizing<Vec<Point<W>>>> {
        let points = match self {
            Self::Encoded(encodings) => decode(encodings)?,
            Self::Hashed(items) => {
                let [first, second] = [1, 2]
                    .map(|half| map::<W>(&items.iter().map(|item| hash(half, item)).collect::<Vec<_>>()));
                first.iter().zip(&second).map(|(a, b)| a.plus(b)).collect()
            }
        };
        Some(Zeroizing::new(points))
    }
}

/// An encoding is the square root of S/T. The neutral element's T is zero, and must not disturb the others' inverses.
pub fn encode<W: Words>(points: &[Point<W>], out: &mut [Element]) {
    let mut above = Zeroizing::new(Vec::with_capacity(points.len()));
    let mut below = Zeroizing::new(Vec::with_capacity(points.len()));
    for point in points {
        vectorized!(W, {
            let is_neutral = Gf254::<W>::mask(|lane| u64::from(point.t.lane(lane).iszero() & 1));
            above.push(point.s ^ point.s.masked(is_neutral));
            below.push(point.t ^ Gf254::one().masked(is_neutral));
        });
    }
    invert_all(&mut below);
    for (out, (above, below)) in out.chunks_mut(Gf254::<W>::LANES).zip(above.iter().zip(below.iter())) {
        let ratio = vectorized!(W, above.times(*below));
        out.iter_mut().enumerate().for_each(|(lane, out)| *out = ratio.lane(lane).sqrt().encode());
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
            let mut encodings = [Element::default(); MAX_WORDS / 2];
            encodings.iter_mut().zip(preimages).for_each(|(encoding, each)| *encoding = pick(each).encode());
            Gf254::<W>::load(&encodings[..preimages.len()])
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
