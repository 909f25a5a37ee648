//! TLS 1.3 in which each side proves that it holds a key, and no authority or host name counts.

use std::sync::Arc;

use psi_core::Result;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::version::TLS13;
use rustls::{
    CertificateError, ClientConfig, CommonState, DigitallySignedStruct, DistinguishedName, OtherError,
    ServerConfig, SignatureScheme,
};
use rustls_openssl::kx_group;

use crate::identity::{Identity, Keypair, unusable};

type Verdict<T> = std::result::Result<T, rustls::Error>;

/// Stops the handshake, before our own certificate is sent, unless the server is one of `pinned`.
pub fn client_config(keypair: &Keypair, pinned: &[Identity]) -> Result<Arc<ClientConfig>> {
    let (chain, key) = keypair.for_tls()?;
    let mut config = ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&TLS13])
        .map_err(unusable)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(PinnedServer(pinned.to_vec())))
        .with_client_auth_cert(chain, key)
        .map_err(unusable)?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    config.resumption = rustls::client::Resumption::disabled();
    Ok(Arc::new(config))
}

/// Lets in any client that holds its certificate's key. Each call then looks its identity up, which
/// makes a dropped partner a stranger at once, and lets a stranger be told what is wrong.
pub fn server_config(keypair: &Keypair) -> Result<Arc<ServerConfig>> {
    let (chain, key) = keypair.for_tls()?;
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&TLS13])
        .map_err(unusable)?
        .with_client_cert_verifier(Arc::new(AnyClient))
        .with_single_cert(chain, key)
        .map_err(unusable)?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    config.send_tls13_tickets = 0;
    Ok(Arc::new(config))
}

pub fn peer_identity(connection: &CommonState) -> Option<Identity> {
    identity_of(connection.peer_certificates()?.first()?).ok()
}

/// The identity that the server showed, if that is why the handshake failed.
pub fn unexpected_identity(error: &std::io::Error) -> Option<Identity> {
    match error.get_ref()?.downcast_ref()? {
        rustls::Error::InvalidCertificate(CertificateError::Other(other)) => {
            other.0.downcast_ref::<NotPinned>().map(|found| found.0)
        }
        _ => None,
    }
}

#[derive(Debug)]
struct PinnedServer(Vec<Identity>);

#[derive(Debug)]
struct AnyClient;

/// What both verifiers share: the handshake must be signed by the certificate's P-256 key.
macro_rules! proof_of_key {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Verdict<HandshakeSignatureValid> {
            Err(rustls::PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Verdict<HandshakeSignatureValid> {
            // rustls offers the schemes below, but leaves it to the verifier to hold a peer to them.
            if !self.supported_verify_schemes().contains(&signature.scheme) {
                return Err(rustls::PeerMisbehaved::SignedHandshakeWithUnadvertisedSigScheme.into());
            }
            verify_tls13_signature(
                message,
                certificate,
                signature,
                &provider().signature_verification_algorithms,
            )
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ECDSA_NISTP256_SHA256]
        }
    };
}

impl ServerCertVerifier for PinnedServer {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        match identity_of(certificate)? {
            found if self.0.contains(&found) => Ok(ServerCertVerified::assertion()),
            found => Err(CertificateError::Other(OtherError(Arc::new(NotPinned(found)))).into()),
        }
    }

    proof_of_key!();
}

impl ClientCertVerifier for AnyClient {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Verdict<ClientCertVerified> {
        identity_of(certificate).map(|_| ClientCertVerified::assertion())
    }

    proof_of_key!();
}

#[derive(Debug)]
struct NotPinned(Identity);

impl std::fmt::Display for NotPinned {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} is not a pinned identity", self.0)
    }
}

impl std::error::Error for NotPinned {}

fn identity_of(certificate: &CertificateDer<'_>) -> Verdict<Identity> {
    Ok(Identity::of_key(&ParsedCertificate::try_from(certificate)?.subject_public_key_info()))
}

/// The hybrid exchange comes first. A peer that lacks it, such as an older gRPC client, gets a classical one.
fn provider() -> Arc<CryptoProvider> {
    let exchanges = vec![kx_group::X25519MLKEM768, kx_group::X25519, kx_group::SECP256R1];
    Arc::new(rustls_openssl::custom_provider(rustls_openssl::ALL_CIPHER_SUITES.to_vec(), exchanges))
}

#[cfg(test)]
mod tests {
    use rustls::{ClientConnection, Connection, NamedGroup, ServerConnection};

    use super::*;

    fn pass(from: &mut Connection, to: &mut Connection) {
        let mut records = Vec::new();
        while from.wants_write() {
            from.write_tls(&mut records).unwrap();
        }
        let mut unread = &records[..];
        while !unread.is_empty() {
            to.read_tls(&mut unread).unwrap();
            to.process_new_packets().unwrap();
        }
    }

    #[test]
    fn two_databases_agree_on_a_hybrid_post_quantum_exchange() {
        let querier = Keypair::generate().unwrap();
        let publisher = Keypair::generate().unwrap();
        let config = client_config(&querier, &[publisher.identity()]).unwrap();
        let mut client = ClientConnection::new(config, "psi".try_into().unwrap()).unwrap().into();
        let mut server = ServerConnection::new(server_config(&publisher).unwrap()).unwrap().into();
        pass(&mut client, &mut server);
        pass(&mut server, &mut client);
        pass(&mut client, &mut server);

        assert!(!server.is_handshaking());
        assert_eq!(peer_identity(&server), Some(querier.identity()));
        assert_eq!(server.negotiated_key_exchange_group().unwrap().name(), NamedGroup::X25519MLKEM768);
    }
}
