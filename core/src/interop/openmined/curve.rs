//! P-256 as the package uses it. OpenSSL multiplies, and crrl's field finds the points.

use crrl::field::{GFp256, ModInt256};
use openssl::bn::{BigNum, BigNumContext};
use openssl::ec::{EcGroup, EcPoint, PointConversionForm};
use openssl::nid::Nid;
use zeroize::Zeroizing;

use crate::crypto::scalar::Wiped;
use crate::crypto::secret::Key;
use crate::key::Item;
use crate::{Digest, Result, error};

pub const POINT_BYTES: usize = 33;

/// Compressed, as in SEC 1.
pub type Point = [u8; POINT_BYTES];

const B: GFp256 =
    GFp256::w64be(0x5ac6_35d8_aa3a_93e7, 0xb3eb_bd55_7698_86bc, 0x651d_06b0_cc53_b0f6, 0x3bce_3c3e_27d2_604b);

type Scalar =
    ModInt256<0xf3b9_cac2_fc63_2551, 0xbce6_faad_a717_9e84, 0xffff_ffff_ffff_ffff, 0xffff_ffff_0000_0000>;

/// The first candidate for a key's x, big-endian. The later ones follow from it, so it can stand for the key.
pub fn item(key: &[u8]) -> Item {
    let mut wide = [1, 2].map(|half| Digest::of_all(&[&[half], key]).0);
    wide.as_flattened_mut().reverse();
    reversed(GFp256::decode_reduce(wide.as_flattened()).encode32())
}

pub struct Exponent(Box<Zeroizing<Wiped<Scalar>>>);

impl Exponent {
    pub fn draw(key: &Key) -> Result<Self> {
        Ok(Self::of(&key.stream(0, 48)?))
    }

    pub fn of(little_endian: &[u8]) -> Self {
        Self(Box::new(Zeroizing::new(Wiped(Scalar::decode_reduce(little_endian)))))
    }

    pub fn inverse(&self) -> Self {
        Self(Box::new(Zeroizing::new(Wiped(Scalar::ONE / self.0.0))))
    }

    /// The package tries candidates until one is on the curve, so the time depends on the key.
    pub fn times_hashes(&self, items: &[Item]) -> Result<Vec<Point>> {
        self.multiply(items.iter().map(|first| {
            let candidates = std::iter::successors(Some(*first), |x| {
                Some(item(&x[x.iter().take_while(|byte| **byte == 0).count()..]))
            });
            candidates.take(256).find_map(|x| uncompressed(&x, 0))
        }))
    }

    pub fn times(&self, points: &[Point]) -> Result<Vec<Point>> {
        self.multiply(
            points
                .iter()
                .map(|[prefix, x @ ..]| uncompressed(x, prefix.checked_sub(2).filter(|parity| *parity < 2)?)),
        )
    }

    fn multiply(&self, points: impl Iterator<Item = Option<[u8; 65]>>) -> Result<Vec<Point>> {
        let group = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1)?;
        let context = &mut BigNumContext::new_secure()?;
        let mut scalar = BigNum::new_secure()?;
        let mut product = EcPoint::new(&group)?;
        scalar.set_const_time();
        scalar.copy_from_slice(&*Zeroizing::new(reversed(self.0.0.encode32())))?;
        let products = points.map(|point| {
            let point = point.ok_or_else(|| {
                error!(Malformed, "a message holds an invalid point: it is not compressed P-256")
            })?;
            product.mul2(&group, &*EcPoint::from_bytes(&group, &point, context)?, &scalar, context)?;
            let bytes = product.to_bytes(&group, PointConversionForm::COMPRESSED, context)?;
            bytes.try_into().map_err(|_| error!(Internal, "a product is the neutral element"))
        });
        products.collect()
    }
}

fn uncompressed(x_bytes: &[u8; 32], parity: u8) -> Option<[u8; 65]> {
    let x = GFp256::decode(&reversed(*x_bytes))?;
    let square = x * (x.square() - GFp256::from_u32(3)) + B;
    // The root is the even one.
    let (y, _) = (square.legendre() == 1).then(|| square.sqrt())?;
    let y = reversed(if parity == 0 { y } else { -y }.encode32());
    [&[4], &x_bytes[..], &y].concat().try_into().ok()
}

fn reversed(mut bytes: [u8; 32]) -> [u8; 32] {
    bytes.reverse();
    bytes
}
