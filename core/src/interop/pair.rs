//! IAB Tech Lab's PAIR, as Optable's library does it: ids that each side encrypts under a key of its own, in either order.

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use libsodium_rs::utils::{
    BASE64_VARIANT_ORIGINAL_NO_PADDING, BASE64_VARIANT_URLSAFE_NO_PADDING, base642bin,
};
use psi_kernel::{Element, Kernel, Scalar, Scalars};
use sha2::{Digest as _, Sha512};
use zeroize::Zeroizing;

use crate::crypto::ristretto::scalars;
use crate::crypto::secret::Key;
use crate::error::choose;
use crate::{Digest, Result, error};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PairFunction {
    Encrypt,
    Reencrypt,
    Decrypt,
}

impl PairFunction {
    pub const ALL: [Self; 3] = [Self::Encrypt, Self::Reencrypt, Self::Decrypt];

    /// Of its SQL function.
    pub fn name(self) -> &'static str {
        match self {
            Self::Encrypt => "pair_encrypt",
            Self::Reencrypt => "pair_reencrypt",
            Self::Decrypt => "pair_decrypt",
        }
    }
}

/// How an encrypted id is written. Either is read, with or without padding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Encoding {
    /// Padded, as Optable's library writes it.
    Base64,
    /// With `-` and `_`, and without padding, so that it needs no escaping in a URL or a bid request.
    Base64Url,
}

impl Encoding {
    pub fn named(name: &str) -> Result<Self> {
        choose("encoding", name, &[Self::Base64, Self::Base64Url], |encoding| encoding.name()).copied()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Base64 => "base64",
            Self::Base64Url => "base64url",
        }
    }

    fn write(self, point: &Element) -> String {
        match self {
            Self::Base64 => STANDARD.encode(point),
            Self::Base64Url => URL_SAFE_NO_PAD.encode(point),
        }
    }
}

pub struct PairKey {
    /// The key and its inverse.
    scalars: Zeroizing<Vec<Scalar>>,
    salt: [u8; 32],
}

impl PairKey {
    /// From base64. What is left out is drawn at random.
    pub fn new(key: Option<&str>, salt: Option<&str>) -> Result<Self> {
        let bytes = |name: &str, text: Option<&str>, random: &[u8; 32]| match text {
            Some(text) => secret_bytes(text)
                .filter(|bytes| bytes.len() == 32)
                .ok_or_else(|| error!(BadArgument, "{name} must be 32 bytes in base64")),
            None => Ok(Zeroizing::new(random.to_vec())),
        };
        let key = bytes("key", key, scalars(&Key::random()?, 0, 1)?[0].as_bytes())?;
        let both = Zeroizing::new([&key[..], &bytes("salt", salt, Key::random()?.expose())?].concat());
        Self::from_bytes(&both).ok_or_else(|| {
            error!(BadArgument, "key must be a little-endian scalar of ristretto255, and not zero")
        })
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let ([key, salt], []) = bytes.as_chunks::<32>() else { return None };
        let key = Zeroizing::new(
            Scalar::from_canonical_bytes(*key).into_option().filter(|key| *key != Scalar::ZERO)?,
        );
        Some(Self { scalars: Zeroizing::new(vec![*key, key.invert()]), salt: *salt })
    }

    /// Only to be sealed.
    pub fn expose(&self) -> Zeroizing<Vec<u8>> {
        Zeroizing::new([&self.scalars[0].as_bytes()[..], &self.salt].concat())
    }

    pub fn has_key_of(&self, other: &Self) -> bool {
        self.scalars[0] == other.scalars[0]
    }

    pub fn salt(&self) -> String {
        STANDARD.encode(self.salt)
    }

    pub fn apply(&self, function: PairFunction, ids: &[&[u8]], encoding: Encoding) -> Result<Vec<String>> {
        let kernel = Kernel::selected();
        let mut out = vec![Element::default(); ids.len()];
        let key = Scalars::One(&self.scalars[usize::from(function == PairFunction::Decrypt)]);
        if function == PairFunction::Encrypt {
            let uniform = ids.iter().map(|id| Sha512::digest(Digest::of_all(&[&self.salt, id]).0).into());
            kernel.map_and_multiply(&uniform.collect::<Vec<_>>(), key, &mut out);
        } else {
            let decoded = ids.iter().map(|id| element(id)).collect::<Option<Vec<Element>>>();
            decoded.and_then(|points| kernel.multiply(&points, key, &mut out).ok()).ok_or_else(|| {
                let name = function.name();
                error!(BadData, "psi.{name} takes an encrypted id: the base64 of a ristretto255 point other than the identity")
            })?;
        }
        Ok(out.iter().map(|point| encoding.write(point)).collect())
    }
}

/// libsodium decodes in constant time.
fn secret_bytes(text: &str) -> Option<Zeroizing<Vec<u8>>> {
    let text = text.trim();
    let bare = text.strip_suffix('=').unwrap_or(text);
    let variants = [BASE64_VARIANT_ORIGINAL_NO_PADDING, BASE64_VARIANT_URLSAFE_NO_PADDING];
    variants.into_iter().find_map(|variant| base642bin(bare, variant).ok()).map(Zeroizing::new)
}

fn element(id: &[u8]) -> Option<Element> {
    let bare = id.strip_suffix(b"=").unwrap_or(id);
    STANDARD_NO_PAD.decode(bare).or_else(|_| URL_SAFE_NO_PAD.decode(bare)).ok()?.try_into().ok()
}
