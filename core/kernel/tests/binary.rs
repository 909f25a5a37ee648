//! Every backend's binary fields against long multiplication and division on big integers.

use num_bigint::BigUint;
use psi_kernel::binary::*;
use sha2::{Digest, Sha256};

fn reference(a: &[u8], b: &[u8], tail: u32) -> Vec<u8> {
    let bits = 8 * a.len() as u64;
    let length = a.len();
    let a = BigUint::from_bytes_le(a);
    let b = BigUint::from_bytes_le(b);
    let modulus = BigUint::from(1u8) << bits | BigUint::from(tail);
    let mut product = (0..bits).filter(|i| b.bit(*i)).fold(BigUint::ZERO, |sum, i| sum ^ (&a << i));
    while product.bits() > bits {
        product ^= &modulus << (product.bits() - 1 - bits);
    }
    let mut bytes = product.to_bytes_le();
    bytes.resize(length, 0);
    bytes
}

fn bytes<F: Field>(element: F) -> Vec<u8> {
    let mut out = vec![0; F::BYTES];
    element.write(&mut out);
    out
}

fn check<F: Field>(tail: u32) {
    let random = (0..40u8).map(|seed| Sha256::digest([seed]).into());
    let samples: Vec<[u8; 32]> = [[0xff; 32], [0x80; 32], [1; 32]].into_iter().chain(random).collect();
    let samples: Vec<_> = samples.iter().map(|sample| &sample[..F::BYTES]).collect();
    for a in &samples {
        for b in &samples {
            assert_eq!(bytes(F::read(a).times(F::read(b))), reference(a, b, tail));
        }
    }
    // The inverse is a power, which is right only if the modulus is irreducible.
    let mut inverses: Vec<_> = samples.iter().map(|sample| F::read(sample)).collect();
    invert_all(&mut inverses);
    for (sample, inverse) in samples.iter().zip(inverses) {
        assert_eq!(reference(sample, &bytes(inverse), tail), bytes(F::small(1)));
    }
}

struct AllFields;

impl Task for AllFields {
    type Output = ();

    fn run<W: Words>(self) {
        check::<Gf64<W>>(0x1b);
        check::<Gf112<W::Block>>(0x39);
        check::<Gf128<W::Block>>(0x87);
        check::<Gf256<W::Block>>(0x425);

        let a = [u64::MAX, 3 << 62, 77, 1 << 63, 0, 9, u64::MAX, 1];
        let b = [5, u64::MAX, 1 << 60, 1 << 63, 7, 9, u64::MAX, 1 << 63];
        let lanes = Gf64(W::from_words(a)).times(Gf64(W::from_words(b))).0.to_words();
        for i in 0..W::COUNT {
            assert_eq!(lanes[i].to_le_bytes()[..], reference(&a[i].to_le_bytes(), &b[i].to_le_bytes(), 0x1b));
        }

        let [x, y] = [a, b].map(W::from_words);
        let block = |words: [u64; 8], at: usize| [words[at], words[at + 1]].map(u64::to_le_bytes).concat();
        let sum = Gf128Sum::default().plus(x, y).plus(y, y).reduce().to_words();
        for at in (0..W::COUNT).step_by(2) {
            assert_eq!(block(sum, at), reference(&block((x ^ y).to_words(), at), &block(b, at), 0x87));
        }
        assert!((0..W::COUNT).all(|i| x.equals(y).to_words()[i] == if a[i] == b[i] { u64::MAX } else { 0 }));
    }
}

#[test]
fn products_and_inverses() {
    Backend::available().into_iter().for_each(|backend| backend.run_widest(AllFields));
}
