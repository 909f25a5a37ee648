//! Multiples of the generator and sums, on every backend, against libsodium.

use psi_kernel::{Element, InvalidPoint, Kernel, Scalar};

#[test]
#[allow(unsafe_code, reason = "libsodium's bindings")]
fn every_backend_agrees_with_libsodium() {
    let edges = [Scalar::ONE, -Scalar::ONE, Scalar::from(8u8), Scalar::from(u128::MAX)];
    let spread =
        std::iter::successors(Some(Scalar::from(0x9e37_79b9_7f4a_7c15u64)), |x| Some(x * x + Scalar::ONE));
    let scalars: Vec<_> = edges.into_iter().chain(spread).take(600).collect();
    let mut expected = vec![Element::default(); 600];
    let mut sums = vec![Element::default(); 601];
    for (at, scalar) in scalars.iter().enumerate() {
        let before = sums[at];
        // SAFETY: every buffer has the 32 bytes that libsodium reads or writes.
        let failures = unsafe {
            libsodium_sys::crypto_scalarmult_ristretto255_base(
                expected[at].as_mut_ptr(),
                scalar.as_bytes().as_ptr(),
            ) | libsodium_sys::crypto_core_ristretto255_add(
                sums[at + 1].as_mut_ptr(),
                before.as_ptr(),
                expected[at].as_ptr(),
            )
        };
        assert_eq!(failures, 0);
    }
    for kernel in Kernel::available() {
        for count in [0, 1, 2, 7, 8, 9, 16, 17, 31, 33, 513, 600] {
            let mut points = vec![Element::default(); count];
            kernel.multiply_generator(&scalars[..count], &mut points);
            assert_eq!(points, expected[..count], "{count} on {}", kernel.name());
            assert_eq!(
                kernel.sum(&points).unwrap().compress().0,
                sums[count],
                "{count} on {}",
                kernel.name()
            );
            for bad in [[0; 32], [0xff; 32]] {
                assert_eq!(kernel.sum(&[&points[..], &[bad]].concat()), Err(InvalidPoint));
            }
        }
    }
}
