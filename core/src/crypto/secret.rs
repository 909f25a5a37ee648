//! Randomness, guarded memory and authenticated encryption, all from libsodium.

use libsodium_rs::crypto_aead::xchacha20poly1305 as aead;
use libsodium_rs::crypto_stream::{self, chacha20};
use libsodium_rs::utils::vec_utils::{SecureVec, secure_vec};
use libsodium_rs::{crypto_box, random};
use psi_kernel::cipher::{Cipher, Wide};
use zeroize::Zeroizing;

use super::labels;
use crate::{Digest, Error, Result, ensure, error};

/// What sealing adds to a message: a nonce and an authenticator.
pub const SEAL_OVERHEAD: usize = aead::NPUBBYTES + aead::ABYTES;

pub const AUTHENTICATOR_BYTES: usize = aead::ABYTES;

/// 32 random bytes between guard pages and zeroed when dropped.
pub struct Secret(SecureVec<u8>);

impl Secret {
    pub fn random() -> Result<Self> {
        let mut secret = Self::zero()?;
        random::fill_bytes(&mut secret.0);
        Ok(secret)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        ensure!(bytes.len() == 32, Storage, "a stored secret has the wrong length; restore it from a backup");
        let mut secret = Self::zero()?;
        secret.0.copy_from_slice(bytes);
        Ok(secret)
    }

    /// The bytes themselves, only to be sealed or written to the master key file.
    pub fn expose(&self) -> &[u8] {
        &self.0
    }

    /// Encrypts it for whoever has the key whose [`Key::address`] this is.
    pub fn seal_for(&self, address: &[u8]) -> Result<Vec<u8>> {
        crypto_box::seal_box(&self.0, &crypto_box::PublicKey::from_bytes(address).map_err(failed)?)
            .map_err(failed)
    }

    /// For the master key file. libsodium's hex takes the same time for every value.
    pub fn to_hex(&self) -> Zeroizing<String> {
        Zeroizing::new(libsodium_rs::utils::bin2hex(&self.0))
    }

    pub fn from_hex(text: &str) -> Option<Self> {
        Self::from_bytes(&Zeroizing::new(libsodium_rs::utils::hex2bin(text).ok()?)).ok()
    }

    /// An independent key for the use that `label` names.
    pub fn derive(&self, label: &[u8]) -> Key {
        Key::new(Digest::of_all(&[&self.0, label]).0)
    }

    fn zero() -> Result<Self> {
        secure_vec(32).map(Self).map_err(|e| error!(Internal, "cannot allocate guarded memory: {e}"))
    }
}

/// A short-lived symmetric key, zeroed when dropped.
#[derive(Clone)]
pub struct Key(Zeroizing<[u8; 32]>);

impl Key {
    pub fn new(bytes: [u8; 32]) -> Self {
        Self(Zeroizing::new(bytes))
    }

    pub fn random() -> Result<Self> {
        Ok(Secret::random()?.derive(labels::RUN))
    }

    pub fn expose(&self) -> &[u8; 32] {
        &self.0
    }

    /// An independent key for the use that `label` names.
    pub fn derive(&self, label: &[u8]) -> Key {
        Key::new(Digest::of_all(&[&*self.0, label]).0)
    }

    /// The first half of [`Key::derive`]'s key, for AES or as a short seed.
    pub fn short(&self, label: &[u8]) -> [u8; 16] {
        self.derive(label).0.as_chunks().0[0]
    }

    /// Overwrites `out` with the `index`th pseudorandom stream of this key's that is meant for bulk.
    pub(crate) fn fill(&self, index: u64, out: &mut [u8]) {
        let cipher = Cipher::new(&self.short(labels::BULK));
        let offset = Wide::splat(u128::from(index) << 64);
        let mut row = [Wide::ZERO];
        for (number, out) in (0..).zip(out.chunks_mut(Wide::BYTES)) {
            cipher.stream(&offset, number, &mut row);
            out.copy_from_slice(&row[0].to_bytes()[..out.len()]);
        }
    }

    /// The X25519 public key that this one is the seed of.
    pub fn address(&self) -> Result<[u8; 32]> {
        Ok(*crypto_box::KeyPair::from_seed(&*self.0).map_err(failed)?.public_key.as_bytes())
    }

    /// What [`Secret::seal_for`] was given.
    pub fn receive(&self, sealed: &[u8]) -> Option<Secret> {
        let pair = crypto_box::KeyPair::from_seed(&*self.0).ok()?;
        Secret::from_bytes(&Zeroizing::new(
            crypto_box::open_sealed_box(sealed, &pair.public_key, &pair.secret_key).ok()?,
        ))
        .ok()
    }

    /// Encrypts under a fresh nonce. `context` must be given again to open the result.
    pub fn seal(&self, context: &[u8], message: &[u8]) -> Result<Vec<u8>> {
        self.seal_with(aead::Nonce::generate(), context, message)
    }

    /// Like [`Key::seal`], without asking the system for each nonce.
    ///
    /// The nonce is a keyed hash of the context and the message, so it is never used for two of them.
    pub(crate) fn seal_with_nonces(
        &self,
        nonces: &Key,
        context: &[u8; 16],
        message: &[u8],
    ) -> Result<Vec<u8>> {
        let Digest(hash) = Digest::of_all(&[&*nonces.0, context, message]);
        self.seal_with(aead::Nonce::from_bytes(std::array::from_fn(|i| hash[i])), context, message)
    }

    /// Only for a key that seals one message, once: the nonce is zero, and is left out.
    pub(crate) fn seal_once(&self, message: &[u8]) -> Result<Vec<u8>> {
        let sealed = self.seal_with(aead::Nonce::from_bytes([0; aead::NPUBBYTES]), &[], message)?;
        Ok(sealed[aead::NPUBBYTES..].to_vec())
    }

    pub(crate) fn open_once(&self, sealed: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
        self.open(&[], &[&[0; aead::NPUBBYTES], sealed].concat())
    }

    fn seal_with(&self, nonce: aead::Nonce, context: &[u8], message: &[u8]) -> Result<Vec<u8>> {
        let key = aead::Key::from_bytes(&*self.0).map_err(failed)?;
        let sealed = aead::encrypt(message, Some(context), &nonce, &key).map_err(failed)?;
        Ok([nonce.as_ref(), &sealed[..]].concat())
    }

    /// `None` if the key or the context is wrong, or the bytes were altered.
    pub fn open(&self, context: &[u8], sealed: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
        let (nonce, sealed) = sealed.split_first_chunk()?;
        let key = aead::Key::from_bytes(&*self.0).ok()?;
        aead::decrypt(sealed, Some(context), &aead::Nonce::from_bytes(*nonce), &key).ok().map(Zeroizing::new)
    }

    /// The `index`th pseudorandom stream of this key.
    pub(crate) fn stream(&self, index: u64, len: usize) -> Result<Zeroizing<Vec<u8>>> {
        let key = crypto_stream::Key::from_slice(&*self.0).map_err(failed)?;
        let nonce = chacha20::Nonce::from_bytes(index.to_le_bytes());
        chacha20::stream(len, &nonce, &key).map(Zeroizing::new).map_err(failed)
    }
}

/// 128 random bits as hex: the id of a query or of a key epoch.
pub fn random_id() -> String {
    hex::encode(random::bytes(16))
}

fn failed(cause: libsodium_rs::SodiumError) -> Error {
    error!(Internal, "libsodium failed: {cause}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_key_context_and_bytes_open() {
        let secret = Secret::random().unwrap();
        let key = secret.derive(b"one");
        let sealed = key.seal(b"here", b"message").unwrap();
        assert_eq!(sealed.len(), 7 + SEAL_OVERHEAD);
        assert_eq!(*key.open(b"here", &sealed).unwrap(), b"message");
        assert_ne!(sealed, key.seal(b"here", b"message").unwrap());
        assert!(key.open(b"there", &sealed).is_none());
        assert!(secret.derive(b"two").open(b"here", &sealed).is_none());
        for i in 0..sealed.len() {
            let mut altered = sealed.clone();
            altered[i] ^= 1;
            assert!(key.open(b"here", &altered).is_none());
            assert!(key.open(b"here", &sealed[..i]).is_none());
        }
    }
}
