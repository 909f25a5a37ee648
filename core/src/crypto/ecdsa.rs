//! ECDSA on P-256, which identities sign with. It needs no OpenSSL, so that a browser signs as a database does.

use crrl::p256::{PrivateKey, PublicKey};
use psi_kernel::with_stack_wiped;

use crate::Digest;

/// A point in the uncompressed form of SEC 1.
pub const POINT_BYTES: usize = 65;

/// A scalar, with its most significant byte first.
pub const SCALAR_BYTES: usize = 32;

/// The scalars r and s.
pub type Signature = [u8; 2 * SCALAR_BYTES];

/// `None` unless `secret` is a scalar from 1 to the group's order less one.
pub fn public_point(secret: &[u8]) -> Option<[u8; POINT_BYTES]> {
    with_stack_wiped(|| Some(PrivateKey::decode(secret)?.to_public_key().encode_uncompressed()))
}

/// The nonce is that of RFC 6979, so a digest always gets the same signature. `None` as for [`public_point`].
pub fn sign(secret: &[u8], digest: Digest) -> Option<Signature> {
    with_stack_wiped(|| Some(PrivateKey::decode(secret)?.sign_hash(&digest.0, &[])))
}

pub fn verify(point: &[u8], digest: Digest, signature: &[u8]) -> bool {
    PublicKey::decode(point).is_some_and(|key| key.verify_hash(signature, &digest.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// RFC 6979, appendix A.2.5.
    #[test]
    fn the_signature_is_that_of_the_specification() {
        let secret = hex::decode("c9afa9d845ba75166b5c215767b1d6934e50c3db36e89b127b8a622b120f6721").unwrap();
        let signature = sign(&secret, Digest::of(b"sample")).unwrap();
        assert_eq!(
            hex::encode(signature),
            "efd48b2aacb6a8fd1140dd9cd45e81d69d2c877b56aaf991c34d0ea84eaf3716\
             f7cb1c942d657c41d436c7a1b6e29f65f3e900dbb9aff4064dc4ab2f843acda8"
        );
        let point = public_point(&secret).unwrap();
        assert!(verify(&point, Digest::of(b"sample"), &signature));
        assert!(!verify(&point, Digest::of(b"test"), &signature));
        assert!(!verify(&point, Digest::of(b"sample"), &[0; 64]));
    }

    #[test]
    fn only_a_scalar_in_range_is_a_secret() {
        assert_eq!(public_point(&[0; 32]), None);
        assert_eq!(public_point(&[0xff; 32]), None);
    }
}
