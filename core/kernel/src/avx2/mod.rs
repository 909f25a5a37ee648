//! The AVX2 backend: one key in each of four lanes.
#![allow(unsafe_code)]

mod field;
mod product;
mod vectors;

use std::sync::LazyLock;

use crate::lanes::fixed::Table;
use crate::message::{Domain, Inputs};
use crate::{Element, InvalidPoint, Scalar, Scalars, lanes, portable};
use field::Vector;

const LANES: usize = 4;

/// Proof that this CPU can run the backend, and the only way into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Avx2> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Avx2(()))
    }

    pub fn hash_and_multiply(
        self,
        domain: &Domain,
        inputs: Inputs<'_>,
        scalars: Scalars<'_>,
        out: &mut [Element],
    ) {
        let expand = portable::expander(domain);
        let fill = |first: usize, bytes: &mut [[u8; 64]]| {
            (first..).zip(bytes).for_each(|(index, bytes)| expand(inputs.get(index), bytes))
        };
        lanes::map_and_multiply::<Vector>(fill, scalars, out)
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
        static TABLE: LazyLock<Table<Vector>> = LazyLock::new(Table::new);
        TABLE.multiply(scalars, out)
    }

    pub fn doubled_partial_sums(self, points: &[Element]) -> Result<Vec<Element>, InvalidPoint> {
        lanes::fixed::doubled_partial_sums::<Vector>(points)
    }
}
