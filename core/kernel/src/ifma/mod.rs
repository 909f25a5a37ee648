//! The AVX-512 IFMA backend: one key in each of eight lanes.
#![allow(unsafe_code)]

mod field;
mod sha512;

use std::arch::x86_64::__m512i;
use std::sync::LazyLock;

use crate::lanes::fixed;
use crate::message::{Domain, ELEMENT_LENGTH, FINALIZE, Inputs};
use crate::{Element, InvalidPoint, Scalar, Scalars, lanes};
use field::Vector;
use sha512::Messages;

const LANES: usize = 8;

/// Proof that this CPU can run the backend, and the only way into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ifma(());

pub struct Table(fixed::Table<Vector>);

impl Ifma {
    pub fn detect() -> Option<Ifma> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512ifma");
        present.then_some(Ifma(()))
    }

    pub fn hash_and_multiply(
        self,
        domain: &Domain,
        inputs: Inputs<'_>,
        scalars: Scalars<'_>,
        out: &mut [Element],
    ) {
        // SAFETY: `self` shows that the CPU has AVX-512F.
        let expander = unsafe { expander(domain, inputs) };
        lanes::map_and_multiply::<Vector>(expander, scalars, out)
    }

    pub fn map_and_multiply(self, uniform: &[[u8; 64]], scalars: Scalars<'_>, out: &mut [Element]) {
        lanes::map_and_multiply::<Vector>(lanes::copying(uniform), scalars, out)
    }

    pub fn multiply(
        self,
        points: &[Element],
        scalars: Scalars<'_>,
        out: &mut [Element],
    ) -> Result<(), InvalidPoint> {
        lanes::multiply::<Vector>(points, scalars, out)
    }

    pub fn multiply_generator(self, scalars: &[Scalar], out: &mut [Element]) {
        static TABLE: LazyLock<fixed::Table<Vector>> = LazyLock::new(fixed::Table::of_generator);
        TABLE.multiply(scalars, out)
    }

    pub fn table(self, base: &Element) -> Result<Table, InvalidPoint> {
        fixed::Table::new(base).map(Table)
    }

    pub fn doubled_partial_sums(self, points: &[Element]) -> Result<Vec<Element>, InvalidPoint> {
        fixed::doubled_partial_sums::<Vector>(points)
    }

    pub fn finalize(self, inputs: Inputs<'_>, elements: &[Element], out: &mut [[u8; 64]]) {
        // SAFETY: `self` shows that the CPU has AVX-512F.
        unsafe { finalize(inputs, elements, out) }
    }
}

impl Table {
    pub fn hash_and_add(&self, domain: &Domain, inputs: Inputs<'_>, scalars: &[Scalar], out: &mut [Element]) {
        // SAFETY: only an `Ifma` makes a table, which shows that the CPU has AVX-512F.
        let expander = unsafe { expander(domain, inputs) };
        self.0.map_and_add(expander, scalars, out)
    }

    pub fn add(
        &self,
        points: &[Element],
        scalars: &[Scalar],
        out: &mut [Element],
    ) -> Result<(), InvalidPoint> {
        self.0.add(points, scalars, out)
    }
}

/// `expand_message_xmd` of the inputs from a given one on, a vector's worth at a time.
#[target_feature(enable = "avx512f")]
fn expander(domain: &Domain, inputs: Inputs<'_>) -> impl FnMut(usize, &mut [[u8; 64]]) {
    let mut b0 = Messages::after_z_pad(&[&vec![0; inputs.width()][..], &domain.after_input].concat());
    let mut b1 = Messages::new(&[&[0; 64][..], &domain.after_b0].concat());
    move |first: usize, digests: &mut [[u8; 64]]| {
        for lane in 0..digests.len() {
            b0.write(lane, 0, inputs.get(first + lane));
        }
        b0.digest(digests);
        for (lane, digest) in digests.iter().enumerate() {
            b1.write(lane, 0, digest);
        }
        b1.digest(digests);
    }
}

#[target_feature(enable = "avx512f")]
fn finalize(inputs: Inputs<'_>, elements: &[Element], out: &mut [[u8; 64]]) {
    let length = inputs.length_prefix();
    let before_element = [&length[..], &vec![0; inputs.width()], &ELEMENT_LENGTH].concat();
    let mut messages = Messages::new(&[&before_element[..], &Element::default(), FINALIZE].concat());
    for (first, out) in (0..).step_by(LANES).zip(out.chunks_mut(LANES)) {
        for lane in 0..out.len() {
            messages.write(lane, length.len(), inputs.get(first + lane));
            messages.write(lane, before_element.len(), &elements[first + lane]);
        }
        messages.digest(out);
    }
}

#[inline(always)]
fn from_words(words: [u64; LANES]) -> __m512i {
    // SAFETY: both types are 64 bytes, and any bits are valid in both.
    unsafe { std::mem::transmute(words) }
}

#[inline(always)]
fn to_words(vector: __m512i) -> [u64; LANES] {
    // SAFETY: both types are 64 bytes, and any bits are valid in both.
    unsafe { std::mem::transmute(vector) }
}
