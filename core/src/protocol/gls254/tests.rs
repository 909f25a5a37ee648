//! Every backend against the crrl crate.

use std::ops::{BitAnd, BitXor};

use crrl::gls254::{Point, Scalar};
use psi_kernel::Element;
use psi_kernel::binary::{Backend, MAX_WORDS, Task, Words};

use super::encoding::Inputs;
use super::multiply::{AddMultiples, Multiply, Tabulate};
use crate::Digest;
use crate::crypto::labels;
use crate::crypto::scalar::Wiped;
use crate::key::Item;

/// Four lanes made of a backend's narrowest vector, so that a CPU without AVX-512 tests that width too.
#[derive(Clone, Copy, Default)]
struct FourOf<B>([B; 4]);

impl<B: Words> FourOf<B> {
    fn with(self, other: Self, each: fn(B, B) -> B) -> Self {
        Self(std::array::from_fn(|at| each(self.0[at], other.0[at])))
    }
}

impl<B: Words> Words for FourOf<B> {
    const COUNT: usize = 8;
    type Block = B;

    fn vectorized<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    fn from_words(words: [u64; MAX_WORDS]) -> Self {
        Self(std::array::from_fn(|at| B::from_fn(|word| words[2 * at + word])))
    }

    fn to_words(self) -> [u64; MAX_WORDS] {
        std::array::from_fn(|word| self.0[word / 2].to_words()[word % 2])
    }

    fn clmul<const WHICH: i32>(self, other: Self) -> Self {
        self.with(other, B::clmul::<WHICH>)
    }

    fn equals(self, other: Self) -> Self {
        self.with(other, B::equals)
    }

    fn lows(self, other: Self) -> Self {
        self.with(other, B::lows)
    }

    fn highs(self, other: Self) -> Self {
        self.with(other, B::highs)
    }

    fn shl<const BITS: i32>(self) -> Self {
        Self(self.0.map(B::shl::<BITS>))
    }

    fn shr<const BITS: i32>(self) -> Self {
        Self(self.0.map(B::shr::<BITS>))
    }

    fn shr_bytes<const BYTES: i32>(self) -> Self {
        Self(self.0.map(B::shr_bytes::<BYTES>))
    }
}

impl<B: Words> BitXor for FourOf<B> {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        self.with(other, B::bitxor)
    }
}

impl<B: Words> BitAnd for FourOf<B> {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.with(other, B::bitand)
    }
}

struct InFourLanes<T>(T);

impl<T: Task> Task for InFourLanes<T> {
    type Output = T::Output;

    fn run<W: Words>(self) -> T::Output {
        self.0.run::<FourOf<W::Block>>()
    }
}

/// Each backend as it is, and then the fastest in four lanes.
fn backends() -> impl Iterator<Item = Option<Backend>> {
    Backend::available().into_iter().map(Some).chain([None])
}

fn run<T: Task>(backend: Option<Backend>, task: T) -> T::Output {
    match backend {
        Some(backend) => backend.run_widest(task),
        None => Backend::selected().run(InFourLanes(task)),
    }
}

fn multiply(
    backend: Option<Backend>,
    inputs: Inputs,
    scalars: &[Wiped<Scalar>],
    count: usize,
) -> Option<Vec<Element>> {
    let mut out = vec![Element::default(); count];
    run(backend, Multiply { inputs, scalars, out: &mut out }).map(|()| out)
}

fn samples() -> (Vec<Item>, Vec<Point>, Vec<Wiped<Scalar>>) {
    let items: Vec<Item> = (0..67u8).map(|n| Digest::of(&[n]).0).collect();
    let edges = [Scalar::ONE, -Scalar::ONE, Scalar::MU, -Scalar::MU, Scalar::ONE.half(), Scalar::from_u32(8)];
    let scalars =
        edges.into_iter().chain(items.iter().map(|item| Scalar::decode_reduce(item))).map(Wiped).collect();
    let points = items
        .iter()
        .map(|item| Point::hash_to_curve("", &[labels::GLS_HASH_TO_GROUP, item].concat()))
        .collect();
    (items, points, scalars)
}

#[test]
fn products_equal_those_of_crrl() {
    let (items, points, scalars) = samples();
    let encoded: Vec<_> = points.iter().map(|point| point.encode()).collect();
    for backend in backends() {
        for (count, scalars) in
            [(1, &scalars[9..10]), (2, &scalars[..2]), (5, &scalars[7..8]), (67, &scalars[..67])]
        {
            let product = |at: usize| (points[at] * scalars[at.min(scalars.len() - 1)].0).encode();
            let expected = Some((0..count).map(product).collect());
            assert_eq!(multiply(backend, Inputs::Hashed(&items[..count]), scalars, count), expected);
            assert_eq!(multiply(backend, Inputs::Encoded(&encoded[..count]), scalars, count), expected);
        }
    }
}

/// The base is the second point, and the second scalar is -1.
#[test]
fn sums_equal_those_of_crrl_and_a_neutral_one_disturbs_no_other() {
    let (items, points, scalars) = samples();
    let expected: Vec<_> =
        points.iter().zip(&scalars).map(|(point, scalar)| (point + points[1] * scalar.0).encode()).collect();
    assert_eq!(expected[1], [0; 32]);
    for backend in backends() {
        let base = run(backend, Tabulate(&points[1].encode())).unwrap();
        let mut out = vec![[1; 32]; 67];
        let sums = AddMultiples {
            inputs: Inputs::Hashed(&items),
            base: &base,
            scalars: &scalars[..67],
            out: &mut out,
        };
        run(backend, sums).unwrap();
        assert_eq!(out, expected);
    }
}

#[test]
fn what_crrl_refuses_and_the_neutral_element_are_refused() {
    for backend in backends() {
        let decodes =
            |bytes: Element| multiply(backend, Inputs::Encoded(&[bytes]), &[Wiped(Scalar::ONE)], 1).is_some();
        assert!(!decodes([0; 32]) && run(backend, Tabulate(&[0; 32])).is_none());
        for mut bytes in (0..200u8).map(|n| Digest::of(&[n]).0) {
            bytes[31] &= 0x7f | bytes[0] & bytes[1];
            assert_eq!(decodes(bytes), Point::decode(&bytes).is_some());
        }
    }
}
