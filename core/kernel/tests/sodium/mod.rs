//! The kernel's work done by libsodium alone: the tests' reference, and the benchmark's baseline.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use libsodium_sys as ffi;

/// RFC 9380's `hash_to_ristretto255`.
pub fn hash_to_group(dst: &[u8], input: &[u8]) -> [u8; 32] {
    let uniform = expand_message(dst, input);
    let mut point = [0; 32];
    // SAFETY: it reads 64 bytes and writes 32.
    unsafe { ffi::crypto_core_ristretto255_from_hash(point.as_mut_ptr(), uniform.as_ptr()) };
    point
}

/// RFC 9380's `expand_message_xmd`, for 64 bytes.
pub fn expand_message(dst: &[u8], input: &[u8]) -> [u8; 64] {
    let Ok(length) = u8::try_from(dst.len()) else {
        return expand_message(&sha512(&[b"H2C-OVERSIZE-DST-", dst]), input);
    };
    let b0 = sha512(&[&[0; 128], input, &[0, 64, 0], dst, &[length]]);
    sha512(&[&b0, &[1], dst, &[length]])
}

/// `None` if the point is invalid or the product is the identity.
pub fn multiply(scalar: &[u8; 32], point: &[u8; 32]) -> Option<[u8; 32]> {
    let mut product = [0; 32];
    // SAFETY: all three buffers have the 32 bytes that it takes.
    let status =
        unsafe { ffi::crypto_scalarmult_ristretto255(product.as_mut_ptr(), scalar.as_ptr(), point.as_ptr()) };
    (status == 0).then_some(product)
}

/// RFC 9497's Finalize hash.
pub fn finalize(input: &[u8], element: &[u8; 32]) -> [u8; 64] {
    sha512(&[&u16::try_from(input.len()).unwrap().to_be_bytes(), input, &[0, 32], element, b"Finalize"])
}

pub fn sha512(parts: &[&[u8]]) -> [u8; 64] {
    static READY: std::sync::Once = std::sync::Once::new();
    // SAFETY: it takes no arguments, and may be called from any thread.
    READY.call_once(|| assert!(unsafe { ffi::sodium_init() } >= 0));

    let mut state = MaybeUninit::uninit();
    let mut digest = [0; 64];
    // SAFETY: the first call initialises the state, each part comes with its length, and a digest has 64 bytes.
    unsafe {
        ffi::crypto_hash_sha512_init(state.as_mut_ptr());
        for part in parts {
            ffi::crypto_hash_sha512_update(state.as_mut_ptr(), part.as_ptr(), part.len() as u64);
        }
        ffi::crypto_hash_sha512_final(state.as_mut_ptr(), digest.as_mut_ptr());
    }
    digest
}
