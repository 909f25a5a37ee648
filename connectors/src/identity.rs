//! A database's ECDSA P-256 key pair, the digest by which partners pin it, and signed blobs.

use std::fmt;

use bytes::Bytes;
use p256::ecdsa::signature::Signer;
use p256::pkcs8::DecodePrivateKey;
use psi_core::error::printable;
use psi_core::{Digest, Error, Result, ensure, error};
use rcgen::PublicKeyData;
use ring::rand::SystemRandom;
use ring::signature::{
    ECDSA_P256_SHA256_FIXED, ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, UnparsedPublicKey,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

/// What signing appends to a blob: the signer's SubjectPublicKeyInfo, then r and s.
pub const SIGNATURE_BYTES: usize = SPKI_BYTES + 64;

const SPKI_BYTES: usize = 91;
const POINT_BYTES: usize = 65;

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
    certificate: CertificateDer<'static>,
}

impl Keypair {
    pub fn generate() -> Result<Self> {
        let key =
            Zeroizing::new(rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(unusable)?);
        Self::from_pkcs8(Zeroizing::new(key.serialize_der()))
    }

    /// Only the key is pinned, so its certificate is not stored. It comes out the same each time.
    pub fn from_pkcs8(pkcs8: Zeroizing<Vec<u8>>) -> Result<Self> {
        let der = PrivatePkcs8KeyDer::from(&pkcs8[..]);
        let key = rcgen::KeyPair::from_pkcs8_der_and_sign_algo(&der, &rcgen::PKCS_ECDSA_P256_SHA256);
        let key = Zeroizing::new(key.map_err(unusable)?);
        let parameters = rcgen::CertificateParams::new(["psi".to_owned()]).map_err(unusable)?;
        let signer = p256::ecdsa::SigningKey::from_pkcs8_der(&pkcs8).map_err(unusable)?;
        let certificate = parameters.self_signed(&Repeatable { key: &key, signer }).map_err(unusable)?.into();
        Ok(Self { spki: key.subject_public_key_info(), certificate, pkcs8 })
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
        let random = SystemRandom::new();
        let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &self.pkcs8, &random)
            .map_err(unusable)?;
        let signature = key.sign(&random, &signed_message(blob)).map_err(unusable)?;
        Ok([blob, &self.spki, signature.as_ref()].concat())
    }

    pub(crate) fn for_tls(&self) -> (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>) {
        (vec![self.certificate.clone()], PrivatePkcs8KeyDer::from(self.pkcs8.to_vec()).into())
    }
}

/// Signs by RFC 6979, without chance. Most gRPC clients can pin a certificate's bytes, but not a key.
struct Repeatable<'a> {
    key: &'a rcgen::KeyPair,
    signer: p256::ecdsa::SigningKey,
}

impl PublicKeyData for Repeatable<'_> {
    fn der_bytes(&self) -> &[u8] {
        self.key.der_bytes()
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        self.key.algorithm()
    }
}

impl rcgen::SigningKey for Repeatable<'_> {
    fn sign(&self, message: &[u8]) -> std::result::Result<Vec<u8>, rcgen::Error> {
        let signature: p256::ecdsa::DerSignature =
            self.signer.try_sign(message).map_err(|_| rcgen::Error::RemoteKeyError)?;
        Ok(signature.as_bytes().to_vec())
    }
}

/// The blob without its signature, if one of `signers` signed it.
pub fn verify(mut signed: Bytes, signers: &[Identity]) -> Result<Bytes> {
    let altered =
        || error!(Malformed, "its signature does not match: it was altered or truncated; get it again");
    let trailer = signed.split_off(signed.len().checked_sub(SIGNATURE_BYTES).ok_or_else(altered)?);
    let (spki, signature) = trailer.split_at(SPKI_BYTES);
    let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, &spki[SPKI_BYTES - POINT_BYTES..]);
    key.verify(&signed_message(&signed), signature).map_err(|_| altered())?;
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
        assert_eq!(Keypair::from_pkcs8(first.pkcs8.clone()).unwrap().certificate, first.certificate);
    }

    #[test]
    fn only_an_untouched_blob_from_the_right_signer_verifies() {
        let (ours, theirs) = (Keypair::generate().unwrap(), Keypair::generate().unwrap());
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
