//! The field against num-bigint, with limbs at the bounds that the code states. Limbs count units here.

use num_bigint::{BigInt, BigUint};
use proptest::array::{uniform4, uniform5};
use proptest::prelude::*;

use super::*;
use crate::doubles::Doubles;
use crate::doubles::product::RADIX;
use crate::lanes::testing::{check_if, p};

const HALF: i64 = 1 << 50;
const CARRIED: i64 = HALF + (1 << 8);
const LOOSE: i64 = 1 << 53;

type Lanes = [[i64; 5]; LANES];

#[test]
fn products_and_squares_are_right_and_carried() {
    check((within(CARRIED), within(CARRIED)), |(a, b)| assert_products(&a, &b));
}

/// Large limbs whose products fall halfway between two units, or nearly, make both parts of every
/// column as large as they can be at once. Random limbs never do.
#[test]
fn products_are_right_when_every_rounding_is_at_its_worst() {
    // (2^50 - 2^25 m)(2^50 - 2^25 n) is 2^50 mn modulo 2^51, so odd m and n give a tie. Against 2^50,
    // any odd limb gives one.
    let tie = (0..8i64).prop_map(|m| HALF - ((2 * m + 1) << 25));
    let limb = prop_oneof![tie.clone(), tie.prop_map(|n| n - 1), Just(HALF), HALF - 4..=CARRIED];
    let factor =
        uniform4((uniform5(limb), prop_oneof![Just(1), Just(-1)]).prop_map(|(x, sign)| x.map(|n| n * sign)));
    check((factor.clone(), factor), |(a, b)| assert_products(&a, &b));
}

#[test]
fn any_limbs_up_to_four_can_be_carried() {
    check(within(LOOSE), |a| {
        assert_carried(Vector::carry(Loose { limbs: pack(&a).0, carried: false }), |lane| value(&a[lane]));
    });
}

#[test]
fn sums_and_differences_are_carried() {
    check((within(CARRIED), within(CARRIED), within(CARRIED)), |(a, b, c)| {
        let sum = Vector::carry(pack(&a).loose() + pack(&b).loose() - pack(&c).loose());
        assert_carried(sum, |lane| value(&a[lane]) + value(&b[lane]) + p() - value(&c[lane]));
    });
}

#[test]
fn encodings_signs_and_zeros_are_those_of_the_canonical_value() {
    check(within(CARRIED), |a| {
        let x = pack(&a);
        let mut bytes = [[0; 32]; LANES];
        x.store(&mut bytes);
        for lane in 0..LANES {
            let expected = value(&a[lane]);
            assert_eq!(BigUint::from_bytes_le(&bytes[lane]), expected);
            assert_eq!(x.is_negative() >> lane & 1 == 1, expected.bit(0));
            assert_eq!(x.is_zero() >> lane & 1 == 1, expected == BigUint::ZERO);
        }
        assert_carried(Vector::load(bytes.iter()), |lane| value(&a[lane]));
    });
}

#[test]
fn any_255_bits_are_loaded_carried() {
    let limb = prop_oneof![0..2u64, (1u64 << 50) - 2..(1 << 50) + 2, LOW_51 - 20..=LOW_51, 0..=LOW_51];
    check(uniform4(uniform5(limb).prop_map(limbs::to_bytes)), |bytes| {
        assert_carried(Vector::load(bytes.iter()), |lane| BigUint::from_bytes_le(&bytes[lane]));
    });
}

fn check<S: Strategy>(strategy: S, property: impl Fn(S::Value)) {
    check_if(Doubles::detect().is_some(), "AVX2 and FMA, or NEON", strategy, property);
}

/// Limbs of magnitude up to `bound`, most of them at an edge, and values around zero.
fn within(bound: i64) -> impl Strategy<Value = Lanes> {
    let size = prop_oneof![0..2i64, HALF - 19..HALF + 3, bound - 2..=bound, 0..=bound];
    uniform4(prop_oneof![
        4 => uniform5((size, any::<bool>()).prop_map(|(size, negative)| if negative { -size } else { size })),
        1 => uniform5(bound - 1024..=bound),
        1 => uniform5(-bound..1024 - bound),
        1 => prop_oneof![Just([bound; 5]), Just([-bound; 5]), Just([0; 5])],
        1 => (-20..=20i64).prop_map(|low| [low, 0, 0, 0, 0]),
    ])
}

fn assert_products(a: &Lanes, b: &Lanes) {
    assert_carried(pack(a).times(&pack(b)), |lane| value(&a[lane]) * value(&b[lane]));
    assert_carried(pack(a).squared(), |lane| value(&a[lane]).pow(2));
}

fn assert_carried(actual: Vector, expected: impl Fn(usize) -> BigUint) {
    for lane in 0..LANES {
        let limbs = actual.0.map(|limb| f64::from_bits(to_words(bits(limb))[lane]) * RADIX);
        assert!(limbs.iter().all(|limb| limb.fract() == 0.0 && limb.abs() <= CARRIED as f64), "{limbs:?}");
        assert_eq!(value(&limbs.map(|limb| limb as i64)), expected(lane) % p());
    }
}

fn value(limbs: &[i64; 5]) -> BigUint {
    let signed = limbs.iter().rev().fold(BigInt::ZERO, |sum, &limb| (sum << 51) + limb);
    (signed + BigInt::from(p() << 3)).to_biguint().unwrap() % p()
}

fn pack(lanes: &Lanes) -> Vector {
    Vector(std::array::from_fn(|k| from_doubles(lanes.map(|limbs| limbs[k] as f64 * UNIT))))
}
