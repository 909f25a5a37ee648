//! Additive blinding on every backend, against plain multiplication and curve25519-dalek's points.

use psi_kernel::{Element, FixedBase, InvalidPoint, Kernel, RistrettoPoint, Scalar, Scalars};

const DST: &[u8] = b"fixed base";

fn scalars(count: usize) -> Vec<Scalar> {
    let edges = [Scalar::ONE, -Scalar::ONE, Scalar::ZERO, Scalar::from(8u8), Scalar::from(u128::MAX)];
    let spread =
        std::iter::successors(Some(Scalar::from(0x9e37_79b9_7f4a_7c15u64)), |x| Some(x * x + Scalar::ONE));
    edges.into_iter().chain(spread).take(count).collect()
}

fn table(kernel: Kernel, multiple: Scalar) -> FixedBase {
    FixedBase::new(kernel, &RistrettoPoint::mul_base(&multiple).compress().0).unwrap()
}

#[test]
fn what_one_backend_blinds_any_unblinds_to_the_masked_key() {
    let key = -Scalar::from(0x1234_5678_9abc_u64);
    let portable = *Kernel::available().last().unwrap();
    for count in [0, 1, 3, 4, 5, 8, 9, 16, 17, 37] {
        let inputs: Vec<_> = (0..count as u8).map(|n| [n; 32]).collect();
        let blinds = scalars(count);
        let negated: Vec<_> = blinds.iter().map(|blind| -blind).collect();
        let [mut masked, mut blinded, mut answers, mut unblinded] =
            [(); 4].map(|()| vec![Element::default(); count]);
        portable.hash_and_multiply(DST, &inputs, Scalars::One(&key), &mut masked);
        for first in Kernel::available() {
            table(first, Scalar::ONE).hash_and_add(DST, &inputs, &blinds, &mut blinded);
            portable.multiply(&blinded, Scalars::One(&key), &mut answers).unwrap();
            for second in Kernel::available() {
                table(second, key).add(&answers, &negated, &mut unblinded).unwrap();
                assert_eq!(unblinded, masked, "{count} from {} to {}", first.name(), second.name());
            }
        }
    }
}

#[test]
fn a_sum_that_is_the_identity_is_zeros_and_disturbs_no_other() {
    let multiples: Vec<_> = (1..=19u8).map(Scalar::from).collect();
    let encoded = |multiple: Scalar| RistrettoPoint::mul_base(&multiple).compress().0;
    let points: Vec<_> = multiples.iter().copied().map(encoded).collect();
    let minus_six = -Scalar::from(6u8);
    let expected: Vec<_> = multiples.iter().map(|multiple| encoded(multiple + minus_six)).collect();
    assert_eq!(expected[5], [0; 32]);
    for kernel in Kernel::available() {
        let mut sums = [[1; 32]; 19];
        table(kernel, Scalar::ONE).add(&points, &[minus_six; 19], &mut sums).unwrap();
        assert_eq!(sums[..], expected, "{}", kernel.name());
    }
}

#[test]
fn the_identity_and_bad_encodings_are_refused_as_a_base_and_as_a_point() {
    for kernel in Kernel::available() {
        for bad in [[0; 32], [0xff; 32]] {
            assert!(FixedBase::new(kernel, &bad).is_err());
            assert_eq!(
                table(kernel, Scalar::ONE).add(&[bad], &[Scalar::ONE], &mut [[0; 32]]),
                Err(InvalidPoint)
            );
        }
    }
}
