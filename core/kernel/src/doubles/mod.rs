//! The backend on doubles, for AVX2 and for NEON: one key in each of four lanes.
#![allow(unsafe_code)]

mod field;
mod product;
#[cfg_attr(target_arch = "x86_64", path = "avx2.rs")]
#[cfg_attr(target_arch = "aarch64", path = "neon.rs")]
mod vectors;

use std::sync::LazyLock;

use crate::lanes::fixed;
use crate::message::{Domain, Inputs};
use crate::{Element, InvalidPoint, Scalar, Scalars, lanes, portable};
use field::Vector;
pub use vectors::NAME;

const LANES: usize = 4;

/// Proof that this CPU can run the backend, and the only way into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Doubles(());

pub struct Table(fixed::Table<Vector>);

impl Doubles {
    pub fn detect() -> Option<Doubles> {
        vectors::are_present().then_some(Doubles(()))
    }

    pub fn hash_and_multiply(
        self,
        domain: &Domain,
        inputs: Inputs<'_>,
        scalars: Scalars<'_>,
        out: &mut [Element],
    ) {
        lanes::map_and_multiply::<Vector>(expander(domain, inputs), scalars, out)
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
}

impl Table {
    pub fn hash_and_add(&self, domain: &Domain, inputs: Inputs<'_>, scalars: &[Scalar], out: &mut [Element]) {
        self.0.map_and_add(expander(domain, inputs), scalars, out)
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

fn expander(domain: &Domain, inputs: Inputs<'_>) -> impl FnMut(usize, &mut [[u8; 64]]) {
    let expand = portable::expander(domain);
    move |first, bytes| (first..).zip(bytes).for_each(|(index, bytes)| expand(inputs.get(index), bytes))
}
