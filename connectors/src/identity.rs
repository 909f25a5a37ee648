//! A database's ECDSA P-256 key pair, the digest by which partners pin it, and signed blobs.

use std::fmt;

use bytes::Bytes;
use psi_core::crypto::ecdsa::{self, POINT_BYTES, SCALAR_BYTES, Signature};
use psi_core::crypto::secret::Secret;
use psi_core::error::printable;
use psi_core::{Digest, Error, Result, ensure, error};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

/// What signing appends to a blob: the signer's SubjectPublicKeyInfo, then r and s.
pub const SIGNATURE_BYTES: usize = SPKI_BYTES + 2 * SCALAR_BYTES;

const SPKI_BYTES: usize = SPKI_START.len() + POINT_BYTES;

// DER has one way to write each key of P-256, so the bytes around its numbers are fixed.

/// A SubjectPublicKeyInfo of RFC 5480, up to its point.
const SPKI_START: &[u8] = b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\
    \x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";

/// A key of RFC 5915 within PKCS #8, up to its scalar.
const PKCS8_START: &[u8] = b"\x30\x81\x87\x02\x01\x00\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\
    \x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x04\x6d\x30\x6b\x02\x01\x01\x04\x20";

/// What stands there between the scalar and the point.
const PKCS8_MIDDLE: &[u8] = b"\xa1\x44\x03\x42\x00";

/// Keeps a blob's signature from passing for a TLS handshake's, which the same key makes.
const SIGNED_BLOB: &[u8] = b"psi/1/signed-blob";

/// The SHA-256 of a SubjectPublicKeyInfo.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity(Digest);

impl Identity {
    pub fn parse(text: &str) -> Result<Self> {
        let digest = text.trim().strip_prefix("sha256:").and_then(Digest::from_hex);
        digest.map(Self).ok_or_else(|| {
            let shown = printable(text, 80);
            error!(
                BadArgument,
                "'{shown}' is not an identity: 'sha256:' and 64 hex digits, as psi.identity() shows on the partner's side"
            )
        })
    }

    pub(crate) fn of_key(spki: &[u8]) -> Self {
        Self(Digest::of(spki))
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.0)
    }
}

pub struct Keypair {
    pkcs8: Zeroizing<Vec<u8>>,
    spki: Vec<u8>,
}

impl Keypair {
    pub fn generate() -> Result<Self> {
        // One draw in four billion is no scalar.
        loop {
            let secret = Secret::random()?;
            if let Some(point) = ecdsa::public_point(secret.expose()) {
                let pkcs8 = [PKCS8_START, secret.expose(), PKCS8_MIDDLE, &point].concat();
                return Ok(Self { pkcs8: Zeroizing::new(pkcs8), spki: [SPKI_START, &point].concat() });
            }
        }
    }

    pub fn from_pkcs8(pkcs8: Zeroizing<Vec<u8>>) -> Result<Self> {
        let point = scalar_of(&pkcs8).and_then(ecdsa::public_point).ok_or_else(not_p256)?;
        Ok(Self { pkcs8, spki: [SPKI_START, &point].concat() })
    }

    pub fn identity(&self) -> Identity {
        Identity::of_key(&self.spki)
    }

    /// The private key in PKCS #8, only to be sealed or given to TLS.
    pub fn expose(&self) -> &[u8] {
        &self.pkcs8
    }

    /// The blob with a signature after it. Arrow readers stop before they reach that.
    pub fn sign(&self, blob: &[u8]) -> Result<Vec<u8>> {
        let signature = self.sign_message(&signed_message(blob))?;
        Ok([blob, &self.spki, &signature].concat())
    }

    pub(crate) fn sign_message(&self, message: &[u8]) -> Result<Signature> {
        let scalar = scalar_of(&self.pkcs8).ok_or_else(not_p256)?;
        ecdsa::sign(scalar, Digest::of(message)).ok_or_else(not_p256)
    }

    #[cfg(unix)]
    pub(crate) fn point(&self) -> &[u8] {
        &self.spki[SPKI_START.len()..]
    }
}

fn scalar_of(pkcs8: &[u8]) -> Option<&[u8]> {
    pkcs8.strip_prefix(PKCS8_START)?.get(..SCALAR_BYTES)
}

/// The blob without its signature, if one of `signers` signed it.
pub fn verify(mut signed: Bytes, signers: &[Identity]) -> Result<Bytes> {
    let altered =
        || error!(Malformed, "its signature does not match: it was altered or truncated; get it again");
    let trailer = signed.split_off(signed.len().checked_sub(SIGNATURE_BYTES).ok_or_else(altered)?);
    let (spki, signature) = trailer.split_at(SPKI_BYTES);
    let point = spki.strip_prefix(SPKI_START).ok_or_else(altered)?;
    if !ecdsa::verify(point, Digest::of(&signed_message(&signed)), signature) {
        return Err(altered());
    }
    let signer = Identity::of_key(spki);
    ensure!(
        signers.contains(&signer),
        WrongIdentity,
        "it is signed by {signer}, which is not this partner's identity; check whom it came from"
    );
    Ok(signed)
}

fn signed_message(blob: &[u8]) -> Vec<u8> {
    [SIGNED_BLOB, &Digest::of(blob).0].concat()
}

fn not_p256() -> Error {
    unusable("it is not a key of P-256")
}

pub(crate) fn unusable(cause: impl fmt::Display) -> Error {
    error!(Internal, "cannot use this database's identity key: {cause}")
}

#[cfg(test)]
mod tests {
    use openssl::ec::{EcGroup, EcKey};
    use openssl::nid::Nid;
    use openssl::pkey::PKey;
    use psi_core::Code;

    use super::*;

    #[test]
    fn keys_are_written_as_openssl_writes_them() {
        let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1).unwrap();
        let theirs = PKey::from_ec_key(EcKey::generate(&curve).unwrap()).unwrap();
        let read = Keypair::from_pkcs8(theirs.private_key_to_pkcs8().unwrap().into()).unwrap();
        assert_eq!(read.spki, theirs.public_key_to_der().unwrap());

        let ours = Keypair::generate().unwrap();
        let read = PKey::private_key_from_pkcs8(ours.expose()).unwrap();
        assert_eq!(read.private_key_to_pkcs8().unwrap(), ours.expose());
        assert_eq!(read.public_key_to_der().unwrap(), ours.spki);
    }

    #[test]
    fn only_an_untouched_blob_from_the_right_signer_verifies() {
        let ours = Keypair::generate().unwrap();
        let theirs = Keypair::generate().unwrap();
        let signed = ours.sign(b"blob").unwrap();
        assert_eq!(verify(signed.clone().into(), &[theirs.identity(), ours.identity()]).unwrap(), "blob");
        assert_eq!(
            verify(signed.clone().into(), &[theirs.identity()]).unwrap_err().code(),
            Code::WrongIdentity
        );
        for i in 0..signed.len() {
            let mut altered = signed.clone();
            altered[i] ^= 1;
            assert!(verify(altered.into(), &[ours.identity()]).is_err());
            assert!(verify(signed[..i].to_vec().into(), &[ours.identity()]).is_err());
        }
    }
}
