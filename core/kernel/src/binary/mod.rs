//! Binary fields on the CPU's carry-less multiplication, chosen at run time.
//!
//! Code is written once against [`Words`], as a [`Task`], and a [`Backend`] runs it.

#[cfg(target_arch = "aarch64")]
mod arm;
mod fields;
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::ops::{BitAnd, BitXor};
use std::sync::OnceLock;

pub use fields::{Field, Gf64, Gf64Sum, Gf112, Gf128, Gf128Sum, Gf256, invert_all};

/// The most words that a vector has.
pub const MAX_WORDS: usize = 8;

/// A vector of 64-bit words, in blocks of two. Its methods are fast only within [`Words::vectorized`].
pub trait Words:
    Copy + Default + Send + Sync + 'static + BitXor<Output = Self> + BitAnd<Output = Self>
{
    const COUNT: usize;

    /// The same CPU's vector of one block.
    type Block: Words;

    /// Runs an `#[inline(always)]` closure, compiled with the backend's CPU features.
    fn vectorized<R>(work: impl FnOnce() -> R) -> R;

    #[inline(always)]
    fn splat(word: u64) -> Self {
        Self::from_words([word; MAX_WORDS])
    }

    #[inline(always)]
    fn from_fn(mut word: impl FnMut(usize) -> u64) -> Self {
        let mut words = [0; MAX_WORDS];
        for (at, out) in words[..Self::COUNT].iter_mut().enumerate() {
            *out = word(at);
        }
        Self::from_words(words)
    }

    /// From the first `COUNT` words.
    fn from_words(words: [u64; MAX_WORDS]) -> Self;

    /// Those past `COUNT` are zero.
    fn to_words(self) -> [u64; MAX_WORDS];

    /// In each block, the carry-less product of one word of each. Bit 0 of `WHICH` picks the word
    /// of `self` and bit 4 that of `other`.
    fn clmul<const WHICH: i32>(self, other: Self) -> Self;

    /// All ones in each word that is equal in both.
    fn equals(self, other: Self) -> Self;

    /// In each block, the low word of `self` and then that of `other`.
    fn lows(self, other: Self) -> Self;

    fn highs(self, other: Self) -> Self;

    /// Shifts each word.
    fn shl<const BITS: i32>(self) -> Self;

    fn shr<const BITS: i32>(self) -> Self;

    /// Shifts each block.
    fn shr_bytes<const BYTES: i32>(self) -> Self;
}

/// Work for any kind of vector. Only this way can a vector's type be named, so none is used on a CPU that lacks it.
pub trait Task {
    type Output;

    fn run<W: Words>(self) -> Self::Output;
}

/// A backend that this CPU can run. All give the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backend(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    #[cfg(target_arch = "aarch64")]
    Pmull,
    #[cfg(target_arch = "x86_64")]
    Vpclmul512,
    #[cfg(target_arch = "x86_64")]
    Vpclmul,
    #[cfg(target_arch = "x86_64")]
    Pclmul,
    Portable,
}

impl Backend {
    /// The fastest, or the one that `PSI_KERNEL` names.
    pub fn selected() -> Self {
        static SELECTED: OnceLock<Backend> = OnceLock::new();
        *SELECTED.get_or_init(|| crate::preferred(Self::available(), Self::name))
    }

    /// Fastest first.
    pub fn available() -> Vec<Self> {
        let kinds = [
            #[cfg(target_arch = "aarch64")]
            arm::has_pmull().then_some(Kind::Pmull),
            #[cfg(target_arch = "x86_64")]
            x86::has_vpclmul512().then_some(Kind::Vpclmul512),
            #[cfg(target_arch = "x86_64")]
            x86::has_vpclmul().then_some(Kind::Vpclmul),
            #[cfg(target_arch = "x86_64")]
            x86::has_pclmul().then_some(Kind::Pclmul),
            Some(Kind::Portable),
        ];
        kinds.into_iter().flatten().map(Self).collect()
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "aarch64")]
            Kind::Pmull => "pmull",
            #[cfg(target_arch = "x86_64")]
            Kind::Vpclmul512 => "vpclmul512",
            #[cfg(target_arch = "x86_64")]
            Kind::Vpclmul => "vpclmul",
            #[cfg(target_arch = "x86_64")]
            Kind::Pclmul => "pclmul",
            Kind::Portable => "portable",
        }
    }

    /// Like [`Backend::run`], for a task that also gains from vectors of four blocks.
    pub fn run_widest<T: Task>(self, task: T) -> T::Output {
        #[cfg(target_arch = "x86_64")]
        if self.0 == Kind::Vpclmul512 {
            return task.run::<x86::Quadruple>();
        }
        self.run(task)
    }

    /// On vectors of one or two blocks.
    pub fn run<T: Task>(self, task: T) -> T::Output {
        match self.0 {
            #[cfg(target_arch = "aarch64")]
            Kind::Pmull => task.run::<arm::Block>(),
            #[cfg(target_arch = "x86_64")]
            Kind::Vpclmul512 | Kind::Vpclmul => task.run::<x86::Double>(),
            #[cfg(target_arch = "x86_64")]
            Kind::Pclmul => task.run::<x86::Single>(),
            Kind::Portable => task.run::<portable::Block>(),
        }
    }
}
