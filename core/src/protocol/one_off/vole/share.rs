//! One side's part of a correlation.

/// The querier's is `[a, c]`, and the publisher's `[b]`. Most steps do the same to each of its elements.
#[derive(Clone, Copy)]
pub struct Share<const N: usize>(pub [u128; N]);

impl<const N: usize> Default for Share<N> {
    fn default() -> Self {
        Self([0; N])
    }
}

/// The element of 16 bytes that is number `at` in `bytes`.
pub fn element(bytes: &[u8], at: usize) -> u128 {
    u128::from_le_bytes(bytes.as_chunks().0[at])
}
