//! crrl's integers modulo a group's order, as secrets.

use crrl::field::ModInt256;
use zeroize::DefaultIsZeroes;

#[derive(Clone, Copy)]
pub struct Wiped<S>(pub S);

impl<const A: u64, const B: u64, const C: u64, const D: u64> Default for Wiped<ModInt256<A, B, C, D>> {
    fn default() -> Self {
        Self(ModInt256::ZERO)
    }
}

/// Only on ARM does crrl give these scalars a type of their own.
#[cfg(target_arch = "aarch64")]
impl Default for Wiped<crrl::gls254::Scalar> {
    fn default() -> Self {
        Self(crrl::gls254::Scalar::ZERO)
    }
}

impl<S: Copy> DefaultIsZeroes for Wiped<S> where Self: Default {}
