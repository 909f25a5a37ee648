//! A database's ECDSA P-256 key pair, the digest by which partners pin it, and signed blobs.

use std::fmt;

use bytes::Bytes;
use openssl::bn::{BigNum, BigNumContext};
use openssl::ec::{EcGroup, EcKey, EcPoint};
use openssl::ecdsa::EcdsaSig;
use openssl::error::ErrorStack;
use openssl::md::Md;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::pkey_ctx::{NonceType, PkeyCtx};
use psi_core::error::printable;
use psi_core::{Digest, Error, Result, ensure, error};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

/// What signing appends to a blob: the signer's SubjectPublicKeyInfo, then r and s.
pub const SIGNATURE_BYTES: usize = SPKI_BYTES + 2 * SCALAR_BYTES;

const SPKI_BYTES: usize = 91;
const POINT_BYTES: usize = 65;
const SCALAR_BYTES: usize = 32;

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
    key: PKey<Private>,
    pkcs8: Zeroizing<Vec<u8>>,
    spki: Vec<u8>,
}

impl Keypair {
    pub fn generate() -> Result<Self> {
        let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1).map_err(unusable)?;
        let key = EcKey::generate(&curve).and_then(PKey::from_ec_key).map_err(unusable)?;
        Self::from_pkcs8(Zeroizing::new(key.private_key_to_pkcs8().map_err(unusable)?))
    }

    pub fn from_pkcs8(pkcs8: Zeroizing<Vec<u8>>) -> Result<Self> {
        let key = PKey::private_key_from_pkcs8(&pkcs8).map_err(unusable)?;
        let spki = key.public_key_to_der().map_err(unusable)?;
        if spki.len() != SPKI_BYTES {
            return Err(unusable("it is not a key of P-256"));
        }
        Ok(Self { key, pkcs8, spki })
    }

    pub fn identity(&self) -> Identity {
        Identity::of_key(&self.spki)
    }

    /// The private key, only to be sealed.
    pub fn expose(&self) -> &[u8] {
        &self.pkcs8
    }

    /// The blob with a signature after it. Arrow readers stop before they reach that.
    pub fn sign(&self, blob: &[u8]) -> Result<Vec<u8>> {
        let der = self.sign_message(&signed_message(blob)).map_err(unusable)?;
        let signature = EcdsaSig::from_der(&der).map_err(unusable)?;
        let r = signature.r().to_vec_padded(SCALAR_BYTES as i32).map_err(unusable)?;
        let s = signature.s().to_vec_padded(SCALAR_BYTES as i32).map_err(unusable)?;
        Ok([blob, &self.spki, &r, &s].concat())
    }

    pub(crate) fn for_tls(&self) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
        Ok((vec![self.certificate()?], PrivatePkcs8KeyDer::from(self.pkcs8.to_vec()).into()))
    }

    /// It comes out the same each time, since most gRPC clients can pin a certificate's bytes but not a key.
    fn certificate(&self) -> Result<CertificateDer<'static>> {
        let mut parameters = rcgen::CertificateParams::new(["psi".to_owned()]).map_err(unusable)?;
        // RFC 5280 allows a positive number of 20 bytes.
        let mut serial_number = Digest::of(self.point()).0[..20].to_vec();
        serial_number[0] &= 0x7f;
        parameters.serial_number = Some(serial_number.into());
        Ok(parameters.self_signed(self).map_err(unusable)?.into())
    }

    /// An ECDSA signature in DER. Its nonce is that of RFC 6979, so a message always gets the same one.
    fn sign_message(&self, message: &[u8]) -> std::result::Result<Vec<u8>, ErrorStack> {
        let mut signer = PkeyCtx::new(&self.key)?;
        signer.sign_init()?;
        signer.set_signature_md(Md::sha256())?;
        signer.set_nonce_type(NonceType::DETERMINISTIC_K)?;
        let mut signature = Vec::new();
        signer.sign_to_vec(&Digest::of(message).0, &mut signature)?;
        Ok(signature)
    }

    fn point(&self) -> &[u8] {
        &self.spki[SPKI_BYTES - POINT_BYTES..]
    }
}

impl rcgen::PublicKeyData for Keypair {
    fn der_bytes(&self) -> &[u8] {
        self.point()
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        &rcgen::PKCS_ECDSA_P256_SHA256
    }
}

impl rcgen::SigningKey for Keypair {
    fn sign(&self, message: &[u8]) -> std::result::Result<Vec<u8>, rcgen::Error> {
        self.sign_message(message).map_err(|_| rcgen::Error::RemoteKeyError)
    }
}

/// The blob without its signature, if one of `signers` signed it.
pub fn verify(mut signed: Bytes, signers: &[Identity]) -> Result<Bytes> {
    let altered =
        || error!(Malformed, "its signature does not match: it was altered or truncated; get it again");
    let trailer = signed.split_off(signed.len().checked_sub(SIGNATURE_BYTES).ok_or_else(altered)?);
    let (spki, signature) = trailer.split_at(SPKI_BYTES);
    if !is_signature(spki, signature, &signed_message(&signed)).unwrap_or(false) {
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

/// Of `spki` only the point is read, so that a stranger's bytes meet no parser of keys.
fn is_signature(spki: &[u8], signature: &[u8], message: &[u8]) -> std::result::Result<bool, ErrorStack> {
    let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1)?;
    let mut scratch = BigNumContext::new()?;
    let point = EcPoint::from_bytes(&curve, &spki[SPKI_BYTES - POINT_BYTES..], &mut scratch)?;
    let key = EcKey::from_public_key(&curve, &point)?;
    let (r, s) = signature.split_at(SCALAR_BYTES);
    let signature = EcdsaSig::from_private_components(BigNum::from_slice(r)?, BigNum::from_slice(s)?)?;
    signature.verify(&Digest::of(message).0, &key)
}

fn signed_message(blob: &[u8]) -> Vec<u8> {
    [SIGNED_BLOB, &Digest::of(blob).0].concat()
}

pub(crate) fn unusable(cause: impl fmt::Display) -> Error {
    error!(Internal, "cannot use this database's identity key: {cause}")
}

#[cfg(test)]
mod tests {
    use psi_core::Code;

    use super::*;

    #[test]
    fn a_key_always_has_the_same_certificate() {
        let first = Keypair::generate().unwrap();
        assert_eq!(Keypair::from_pkcs8(first.pkcs8.clone()).unwrap().certificate(), first.certificate());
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
