//! Every domain-separation label. Changing one changes the stored and wire formats.

/// RFC 9497, section 4.1, for mode 0 of ristretto255-SHA512.
pub const OPRF_HASH_TO_GROUP: &[u8] = b"HashToGroup-OPRFV1-\x00-ristretto255-SHA512";

pub const FINGERPRINT: &[u8] = b"psi/1/fingerprint";
pub const OPRF_KEY: &[u8] = b"psi/1/oprf-key";
pub const BLINDS: &[u8] = b"psi/1/blinds";
pub const KEY: &[u8] = b"psi/1/key";
pub const RECORD_KEY: &[u8] = b"psi/1/record-key";
