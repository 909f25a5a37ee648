//! What several protocols need of the group ristretto255.

use psi_kernel::{Element, Kernel, Scalar, Scalars};
use zeroize::Zeroizing;

use super::secret::Key;
use crate::{Error, Result, error};

/// Uniform scalars. Zero, which the RFC excludes, has probability 2^-252.
pub fn scalars(key: &Key, stream: u64, len: usize) -> Result<Zeroizing<Vec<Scalar>>> {
    let bytes = key.stream(stream, 64 * len)?;
    Ok(Zeroizing::new(bytes.as_chunks().0.iter().map(Scalar::from_bytes_mod_order_wide).collect()))
}

/// Multiplies points that came from a peer.
pub fn multiply(points: &[Element], scalars: Scalars<'_>, out: &mut [Element]) -> Result<()> {
    Kernel::selected().multiply(points, scalars, out).map_err(|_| invalid_point())
}

pub fn invalid_point() -> Error {
    error!(Malformed, "a message holds an invalid point: the identity, or no ristretto255 encoding")
}

/// A signed number as a scalar, without a branch on the sign.
pub fn signed(value: i64) -> Scalar {
    Scalar::from(value as u64 ^ 1 << 63) - Scalar::from(1u64 << 63)
}
