//! Adding secret multiples of one public point, which is how keys are blinded and unblinded additively.

use std::sync::OnceLock;

use curve25519_dalek::constants::RISTRETTO_BASEPOINT_COMPRESSED;
use zeroize::Zeroize;

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use crate::doubles;
#[cfg(target_arch = "x86_64")]
use crate::ifma;
use crate::message::{Domain, Inputs};
use crate::{Backend, Element, InvalidPoint, Kernel, Scalar, portable, with_stack_wiped};

/// A table of a point's multiples. A scalar means the same on every backend.
pub struct FixedBase(Table);

enum Table {
    #[cfg(target_arch = "x86_64")]
    Ifma(ifma::Table),
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    Doubles(doubles::Table),
    Portable(portable::Table),
}

impl FixedBase {
    /// # Errors
    /// If the point is the identity or is not canonically encoded.
    pub fn new(kernel: Kernel, base: &Element) -> Result<Self, InvalidPoint> {
        Ok(Self(match kernel.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::Ifma(ifma) => Table::Ifma(ifma.table(base)?),
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            Backend::Doubles(doubles) => Table::Doubles(doubles.table(base)?),
            Backend::Portable => Table::Portable(portable::Table::new(base)?),
        }))
    }

    /// The group's generator, on [`Kernel::selected`].
    pub fn generator() -> &'static Self {
        static GENERATOR: OnceLock<FixedBase> = OnceLock::new();
        GENERATOR.get_or_init(|| {
            Self::new(Kernel::selected(), &RISTRETTO_BASEPOINT_COMPRESSED.0)
                .expect("the generator is a point")
        })
    }

    /// `out[i] = encode(hash_to_ristretto255(inputs[i]) + scalars[i] * base)`.
    ///
    /// # Panics
    /// If the three slices differ in length.
    pub fn hash_and_add<const N: usize>(
        &self,
        dst: &[u8],
        inputs: &[[u8; N]],
        scalars: &[Scalar],
        out: &mut [Element],
    ) {
        assert!(
            inputs.len() == out.len() && scalars.len() == out.len(),
            "a scalar and an output for each input"
        );
        let domain = Domain::new(dst);
        let inputs = Inputs::new(inputs);
        with_stack_wiped(|| match &self.0 {
            #[cfg(target_arch = "x86_64")]
            Table::Ifma(table) => table.hash_and_add(&domain, inputs, scalars, out),
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            Table::Doubles(table) => table.hash_and_add(&domain, inputs, scalars, out),
            Table::Portable(table) => table.hash_and_add(&domain, inputs, scalars, out),
        })
    }

    /// `out[i] = encode(decode(points[i]) + scalars[i] * base)`. A sum that is the identity is zeros, and no error.
    ///
    /// # Errors
    /// If any of the `points` is the identity or is not canonically encoded. `out` is then all zeros.
    ///
    /// # Panics
    /// If the three slices differ in length.
    pub fn add(
        &self,
        points: &[Element],
        scalars: &[Scalar],
        out: &mut [Element],
    ) -> Result<(), InvalidPoint> {
        assert!(
            points.len() == out.len() && scalars.len() == out.len(),
            "a scalar and an output for each point"
        );
        let result = with_stack_wiped(|| match &self.0 {
            #[cfg(target_arch = "x86_64")]
            Table::Ifma(table) => table.add(points, scalars, out),
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            Table::Doubles(table) => table.add(points, scalars, out),
            Table::Portable(table) => table.add(points, scalars, out),
        });
        result.inspect_err(|_| out.as_flattened_mut().zeroize())
    }
}
