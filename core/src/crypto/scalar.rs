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

impl<S: Copy> DefaultIsZeroes for Wiped<S> where Self: Default {}
