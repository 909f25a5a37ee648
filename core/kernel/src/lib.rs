//! Batched ristretto255 masking: hash to the group, multiply, encode, and RFC 9497's final hash.
//!
//! Every call runs on the calling thread and takes a batch of any size. No branch or address
//! depends on a scalar or on the bytes of an input; lengths are public.

// `lanes` comes first for its macros. It has no backend on other architectures.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[macro_use]
mod lanes;

pub mod band;
pub mod binary;
pub mod cipher;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod doubles;
mod fixed_base;
#[cfg(target_arch = "x86_64")]
mod ifma;
mod message;
mod portable;

use std::fmt;
use std::sync::OnceLock;

pub use curve25519_dalek::{RistrettoPoint, Scalar};
use zeroize::Zeroize;

pub use fixed_base::FixedBase;
use message::{Domain, Inputs};

/// An encoded ristretto255 point.
pub type Element = [u8; 32];

/// What a batch is multiplied by.
#[derive(Clone, Copy)]
pub enum Scalars<'a> {
    /// One scalar for the whole batch.
    One(&'a Scalar),
    /// One scalar for each item of the batch.
    Each(&'a [Scalar]),
}

/// A batch held the identity, or bytes that are not the canonical encoding of a point.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct InvalidPoint;

/// A backend that this CPU can run. All backends give the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel(Backend);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Backend {
    #[cfg(target_arch = "x86_64")]
    Ifma(ifma::Ifma),
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    Doubles(doubles::Doubles),
    Portable,
}

impl Kernel {
    /// The fastest backend, or the one that `PSI_KERNEL` names if this CPU can run it.
    /// The choice is made once per process.
    pub fn selected() -> Kernel {
        static SELECTED: OnceLock<Kernel> = OnceLock::new();
        *SELECTED.get_or_init(|| preferred(Kernel::available(), Kernel::name))
    }

    /// Every backend that this CPU can run, fastest first.
    pub fn available() -> Vec<Kernel> {
        let backends = [
            #[cfg(target_arch = "x86_64")]
            ifma::Ifma::detect().map(Backend::Ifma),
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            doubles::Doubles::detect().map(Backend::Doubles),
            Some(Backend::Portable),
        ];
        backends.into_iter().flatten().map(Kernel).collect()
    }

    /// `"ifma"`, `"avx2"`, `"neon"` or `"portable"`.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::Ifma(_) => "ifma",
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            Backend::Doubles(_) => doubles::NAME,
            Backend::Portable => "portable",
        }
    }

    /// `out[i] = encode(scalar_i * hash_to_ristretto255(inputs[i]))`, with RFC 9380's
    /// `expand_message_xmd` on SHA-512 under `dst`.
    ///
    /// # Panics
    /// If `out` or `Scalars::Each` differs in length from `inputs`.
    pub fn hash_and_multiply<const N: usize>(
        self,
        dst: &[u8],
        inputs: &[[u8; N]],
        scalars: Scalars<'_>,
        out: &mut [Element],
    ) {
        self.hash_and_multiply_inputs(dst, Inputs::new(inputs), scalars, out);
    }

    /// `out[i] = encode(scalar_i * map(uniform[i]))`, with RFC 9496's one-way map.
    ///
    /// # Panics
    /// If `out` or `Scalars::Each` differs in length from `uniform`.
    pub fn map_and_multiply(self, uniform: &[[u8; 64]], scalars: Scalars<'_>, out: &mut [Element]) {
        assert_eq!(uniform.len(), out.len(), "one output for each input");
        scalars.assert_covers(out.len());
        with_stack_wiped(|| match self.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::Ifma(ifma) => ifma.map_and_multiply(uniform, scalars, out),
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            Backend::Doubles(doubles) => doubles.map_and_multiply(uniform, scalars, out),
            Backend::Portable => portable::map_and_multiply(uniform, scalars, out),
        })
    }

    /// `out[i] = encode(scalar_i * decode(points[i]))`.
    ///
    /// # Errors
    /// If any point is the identity or is not canonically encoded. `out` is then all zeros.
    ///
    /// # Panics
    /// If `out` or `Scalars::Each` differs in length from `points`.
    pub fn multiply(
        self,
        points: &[Element],
        scalars: Scalars<'_>,
        out: &mut [Element],
    ) -> Result<(), InvalidPoint> {
        assert_eq!(points.len(), out.len(), "one output for each point");
        scalars.assert_covers(out.len());
        let result = with_stack_wiped(|| match self.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::Ifma(ifma) => ifma.multiply(points, scalars, out),
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            Backend::Doubles(doubles) => doubles.multiply(points, scalars, out),
            Backend::Portable => portable::multiply(points, scalars, out),
        });
        result.inspect_err(|_| out.as_flattened_mut().zeroize())
    }

    /// `out[i] = encode(scalars[i] * generator)`.
    ///
    /// # Panics
    /// If `out` differs in length from `scalars`.
    pub fn multiply_generator(self, scalars: &[Scalar], out: &mut [Element]) {
        assert_eq!(scalars.len(), out.len(), "one output for each scalar");
        with_stack_wiped(|| match self.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::Ifma(ifma) => ifma.multiply_generator(scalars, out),
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            Backend::Doubles(doubles) => doubles.multiply_generator(scalars, out),
            Backend::Portable => portable::multiply_generator(scalars, out),
        })
    }

    /// The sum of public points.
    ///
    /// # Errors
    /// If any point is the identity or is not canonically encoded.
    pub fn sum(self, points: &[Element]) -> Result<RistrettoPoint, InvalidPoint> {
        match self.0 {
            // Bringing the lanes together costs about as much as decoding this many one by one.
            #[cfg(target_arch = "x86_64")]
            Backend::Ifma(ifma) if points.len() > 16 => {
                Ok(portable::half_sum(&ifma.doubled_partial_sums(points)?))
            }
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            Backend::Doubles(doubles) if points.len() > 16 => {
                Ok(portable::half_sum(&doubles.doubled_partial_sums(points)?))
            }
            _ => portable::sum(points),
        }
    }

    /// RFC 9497's Finalize hash:
    /// `SHA-512(len2(input) || input || len2(element) || element || "Finalize")`.
    ///
    /// # Panics
    /// If the three slices differ in length, or if `N` does not fit the RFC's two length bytes.
    pub fn finalize<const N: usize>(self, inputs: &[[u8; N]], elements: &[Element], out: &mut [[u8; 64]]) {
        self.finalize_inputs(Inputs::new(inputs), elements, out);
    }

    fn hash_and_multiply_inputs(
        self,
        dst: &[u8],
        inputs: Inputs<'_>,
        scalars: Scalars<'_>,
        out: &mut [Element],
    ) {
        assert_eq!(inputs.count(), out.len(), "one output for each input");
        scalars.assert_covers(out.len());
        let domain = Domain::new(dst);
        with_stack_wiped(|| match self.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::Ifma(ifma) => ifma.hash_and_multiply(&domain, inputs, scalars, out),
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            Backend::Doubles(doubles) => doubles.hash_and_multiply(&domain, inputs, scalars, out),
            Backend::Portable => portable::hash_and_multiply(&domain, inputs, scalars, out),
        })
    }

    fn finalize_inputs(self, inputs: Inputs<'_>, elements: &[Element], out: &mut [[u8; 64]]) {
        assert_eq!(inputs.count(), elements.len(), "one element for each input");
        assert_eq!(inputs.count(), out.len(), "one output for each input");
        with_stack_wiped(|| match self.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::Ifma(ifma) => ifma.finalize(inputs, elements, out),
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            Backend::Doubles(_) => portable::finalize(inputs, elements, out),
            Backend::Portable => portable::finalize(inputs, elements, out),
        })
    }
}

/// The backend that `PSI_KERNEL` names, or else the first. The choice `avx2` rules out those for AVX-512.
fn preferred<B: Copy>(mut available: Vec<B>, name: fn(B) -> &'static str) -> B {
    let wanted = std::env::var("PSI_KERNEL").unwrap_or_default();
    if wanted.eq_ignore_ascii_case("avx2") {
        available.retain(|backend| !name(*backend).ends_with("512"));
    }
    *available.iter().find(|backend| name(**backend).eq_ignore_ascii_case(&wanted)).unwrap_or(&available[0])
}

/// Replaces each scalar by its inverse, with one shared inversion. No scalar may be zero.
pub fn invert_all(scalars: &mut [Scalar]) {
    with_stack_wiped(|| Scalar::invert_batch_alloc(scalars).zeroize());
}

/// Tables, field elements and spilled registers are copied about the stack, out of the reach of any
/// destructor. So this runs `work` in a frame of its own, then zeroes the stack that it used.
pub fn with_stack_wiped<R>(work: impl FnOnce() -> R) -> R {
    /// More than the deepest call of an optimised build needs.
    const STACK_BYTES: usize = 96 * 1024;

    #[inline(never)]
    fn run<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    let result = run(work);
    zeroize::zeroize_stack::<STACK_BYTES>();
    result
}

impl<'a> Scalars<'a> {
    fn get(self, index: usize) -> &'a Scalar {
        match self {
            Scalars::One(scalar) => scalar,
            Scalars::Each(scalars) => &scalars[index],
        }
    }

    fn assert_covers(self, count: usize) {
        if let Scalars::Each(scalars) = self {
            assert_eq!(scalars.len(), count, "one scalar for each item");
        }
    }
}

impl fmt::Display for InvalidPoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a point is the identity or not a canonical ristretto255 encoding")
    }
}

impl std::error::Error for InvalidPoint {}
