//! X25519 messages that are uniform 256-bit strings: Elligator 2 (Bernstein, Hamburg, Krasnova, Lange),
//! over the whole curve.

use crrl::field::GF25519;
use curve25519_dalek::constants::EIGHT_TORSION;
use curve25519_dalek::{EdwardsPoint, MontgomeryPoint};
use subtle::{ConditionallySelectable, ConstantTimeEq};

/// The curve is v^2 = u^3 + A u^2 + u, and the map's non-square is 2.
const A: GF25519 = GF25519::w64le(486_662, 0, 0, 0);

/// A message for the clamped scalar, which about half of all scalars and `coins` have.
///
/// Three coins pick a point of small order to add, without which every message would decode to the
/// subgroup. The others pick among the point's four roots, and fill the top bit.
pub fn encode(scalar: &[u8; 32], coins: u8) -> Option<[u8; 32]> {
    let mut torsion = EIGHT_TORSION[0];
    (0..)
        .zip(&EIGHT_TORSION)
        .for_each(|(at, point)| torsion.conditional_assign(point, (coins & 7).ct_eq(&at)));
    let u = GF25519::decode_reduce(
        (EdwardsPoint::mul_base_clamped(*scalar) + torsion).to_montgomery().as_bytes(),
    );
    let mask = |coin: u8| u32::from(coins >> coin & 1).wrapping_neg();
    let mut above = u;
    let mut below = u + A;
    GF25519::cswap(&mut above, &mut below, mask(3));
    let (root, is_square) = (-above / below.mul2()).sqrt();
    let mut message = GF25519::select(&root, &-root, mask(4)).encode();
    message[31] |= coins & 0x80;
    // A scalar that has no message is never used, so this tells nothing about one that is.
    (is_square != 0).then_some(message)
}

/// Any string is a point of the curve.
pub fn decode(message: &[u8; 32]) -> MontgomeryPoint {
    let mut root = *message;
    root[31] &= 0x7f;
    let u = -A / (GF25519::ONE + GF25519::decode_reduce(&root).square().mul2());
    let is_off_curve = ((u * (u.square() + A * u + GF25519::ONE)).legendre() >> 1) as u32;
    MontgomeryPoint(GF25519::select(&u, &(-u - A), is_off_curve).encode())
}

#[cfg(test)]
mod tests {
    use curve25519_dalek::edwards::CompressedEdwardsY;
    use libsodium_rs::crypto_core::ed25519;
    use libsodium_rs::crypto_scalarmult::curve25519;

    use super::*;
    use crate::Digest;

    fn messages() -> impl Iterator<Item = ([u8; 32], [u8; 32])> {
        (0..8000u32)
            .map(|seed| Digest::of(&seed.to_le_bytes()))
            .filter_map(|Digest(scalar)| Some((scalar, encode(&scalar, Digest::of(&scalar).0[0])?)))
    }

    #[test]
    fn the_map_and_the_agreement_are_libsodiums() {
        let other = Digest::of(b"other").0;
        for (scalar, message) in messages().take(200) {
            // libsodium clears the cofactor, and takes the top bit for the sign.
            let theirs = CompressedEdwardsY::from_slice(&ed25519::from_uniform(&message).unwrap()).unwrap();
            let ours = decode(&message).to_edwards(0).unwrap().mul_by_cofactor();
            assert_eq!(ours.to_montgomery(), theirs.decompress().unwrap().to_montgomery());
            let shared =
                curve25519::scalarmult(&scalar, &curve25519::scalarmult_base(&other).unwrap()).unwrap();
            assert_eq!(decode(&message).mul_clamped(other).0, shared);
        }
    }

    /// The known ways to tell Elligator messages from random ones: fixed bits, the subgroup, and a lopsided root.
    #[test]
    fn messages_look_random() {
        let messages: Vec<_> = messages().map(|(_, message)| message).collect();
        let is_near = |share: f64, test: &dyn Fn(&[u8; 32]) -> bool| {
            let found = messages.iter().filter(|message| test(message)).count() as f64;
            let all = messages.len() as f64;
            (found - share * all).abs() < 5.0 * (all * share * (1.0 - share)).sqrt()
        };
        assert!((3800..4200).contains(&messages.len()));
        assert!((0..256).all(|bit| is_near(0.5, &|message| message[bit / 8] >> (bit % 8) & 1 == 1)));
        let point = |message: &[u8; 32]| decode(message).to_edwards(0).unwrap();
        assert!(is_near(0.125, &|message| point(message).is_torsion_free()));
        assert!(is_near(0.25, &|message| (point(message) + point(message)).is_torsion_free()));
        assert!(is_near(0.5, &|message| {
            let root = GF25519::decode_reduce(&[&message[..31], &[message[31] & 0x7f]].concat());
            (-A / (GF25519::ONE + root.square().mul2())).encode() == decode(message).0
        }));
    }
}
