//! The field against num-bigint, with limbs at the bounds that the code states.

use num_bigint::BigUint;
use proptest::array::{uniform5, uniform8};
use proptest::prelude::*;

use super::*;
use crate::ifma::Ifma;
use crate::lanes::field::invert_all;
use crate::lanes::testing::{check_if, p};

const CARRIED: u64 = (1 << 51) + (1 << 18);
const PRODUCT: u64 = 1 << 59;
const SUBTRAHEND: u64 = (1 << 61) - (1 << 15);

type Lanes = [Limbs; LANES];

#[test]
fn products_and_squares_are_right_and_within_bounds() {
    check((below(CARRIED), below(CARRIED)), |(a, b)| {
        let x = Vector(pack(&a));
        let y = Vector(pack(&b));
        assert_limbs(x.loose_product(&y).0, PRODUCT, |lane| value(&a[lane]) * value(&b[lane]));
        assert_limbs(x.loose_square().0, PRODUCT, |lane| value(&a[lane]).pow(2));
        assert_limbs(x.times(&y).0, CARRIED, |lane| value(&a[lane]) * value(&b[lane]));
    });
}

#[test]
fn any_limbs_can_be_carried() {
    check(below(u64::MAX), |a| {
        assert_limbs(Vector::carry(Loose(pack(&a))).0, CARRIED, |lane| value(&a[lane]));
    });
}

#[test]
fn subtraction_never_wraps() {
    check((below(3 * PRODUCT), below(SUBTRAHEND)), |(a, b)| {
        let difference = Loose(pack(&a)) - Loose(pack(&b));
        assert_limbs(difference.0, 3 * PRODUCT + (1 << 61), |lane| value(&a[lane]) + p() - value(&b[lane]));
    });
}

#[test]
fn encodings_signs_and_zeros_are_those_of_the_canonical_value() {
    check(below(CARRIED), |a| {
        let x = Vector(pack(&a));
        let mut bytes = [[0; 32]; LANES];
        x.store(&mut bytes);
        for lane in 0..LANES {
            let expected = value(&a[lane]);
            assert_eq!(BigUint::from_bytes_le(&bytes[lane]), expected);
            assert_eq!(x.is_negative() >> lane & 1 == 1, expected.bit(0));
            assert_eq!(x.is_zero() >> lane & 1 == 1, expected == BigUint::ZERO);
        }
        assert_limbs(Vector::load(bytes.iter()).0, 1 << 51, |lane| value(&a[lane]));
    });
}

#[test]
fn a_shared_inversion_passes_over_zeros() {
    check(proptest::collection::vec(below(CARRIED), 0..4), |batch| {
        let mut inverses: Vec<Vector> = batch.iter().map(|a| Vector(pack(a))).collect();
        invert_all(&mut inverses);
        for (a, inverse) in batch.iter().zip(inverses) {
            for (a, inverse) in a.iter().map(value).zip(unpack(inverse.0).iter().map(value)) {
                let expected = BigUint::from(a != BigUint::ZERO);
                assert_eq!(if a == BigUint::ZERO { inverse } else { a * inverse % p() }, expected);
            }
        }
    });
}

fn check<S: Strategy>(strategy: S, property: impl Fn(S::Value)) {
    check_if(Ifma::detect().is_some(), "AVX-512 IFMA", strategy, property);
}

/// Limbs below `bound`, most of them at an edge, and values around zero and p.
fn below(bound: u64) -> impl Strategy<Value = Lanes> {
    let limb = prop_oneof![0..2u64, LOW_51 - 19..LOW_51 + 3, bound - 2..bound, 0..bound];
    uniform8(prop_oneof![
        4 => uniform5(limb),
        1 => uniform5(bound - 1024..bound),
        1 => Just([bound - 1; 5]),
        1 => Just([0; 5]),
        1 => (LOW_51 - 20..LOW_51 + 3).prop_map(|low| [low, LOW_51, LOW_51, LOW_51, LOW_51]),
    ])
}

fn assert_limbs(actual: [__m512i; 5], bound: u64, expected: impl Fn(usize) -> BigUint) {
    for (lane, limbs) in unpack(actual).iter().enumerate() {
        assert!(limbs.iter().all(|&limb| limb < bound), "{limbs:x?} passes {bound:x}");
        assert_eq!(value(limbs), expected(lane) % p());
    }
}

fn value(limbs: &Limbs) -> BigUint {
    limbs.iter().rev().fold(BigUint::ZERO, |sum, &limb| (sum << 51) + limb) % p()
}

fn pack(lanes: &Lanes) -> [__m512i; 5] {
    std::array::from_fn(|k| from_words(lanes.map(|limbs| limbs[k])))
}

fn unpack(limbs: [__m512i; 5]) -> Lanes {
    std::array::from_fn(|lane| limbs.map(|limb| to_words(limb)[lane]))
}
