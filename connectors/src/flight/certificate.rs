//! A key pair as TLS wants it: with a certificate, which it signs itself.

use openssl::bn::BigNum;
use openssl::ecdsa::EcdsaSig;
use openssl::error::ErrorStack;
use psi_core::crypto::ecdsa::{SCALAR_BYTES, Signature};
use psi_core::{Digest, Result};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};

use crate::identity::{Keypair, unusable};

impl Keypair {
    pub(super) fn for_tls(&self) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
        Ok((vec![self.certificate()?], PrivatePkcs8KeyDer::from(self.expose().to_vec()).into()))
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
        let signature = self.sign_message(message).map_err(|_| rcgen::Error::RemoteKeyError)?;
        in_der(&signature).map_err(|_| rcgen::Error::RemoteKeyError)
    }
}

fn in_der(signature: &Signature) -> std::result::Result<Vec<u8>, ErrorStack> {
    let (r, s) = signature.split_at(SCALAR_BYTES);
    EcdsaSig::from_private_components(BigNum::from_slice(r)?, BigNum::from_slice(s)?)?.to_der()
}

#[cfg(test)]
mod tests {
    use openssl::pkey::PKey;
    use openssl::x509::X509;

    use super::*;

    #[test]
    fn a_key_always_has_the_same_certificate_which_openssl_verifies() {
        let keypair = Keypair::generate().unwrap();
        let certificate = keypair.certificate().unwrap();
        let again = Keypair::from_pkcs8(keypair.expose().to_vec().into()).unwrap();
        assert_eq!(again.certificate().unwrap(), certificate);
        let key = PKey::private_key_from_pkcs8(keypair.expose()).unwrap();
        assert!(X509::from_der(&certificate).unwrap().verify(&key).unwrap());
    }
}
