//! The Naor-Reingold function on ristretto255: the generator times a_0 and each a_i whose input bit is set.
//!
//! For bit i the querier gets r_i or r_i a_i, and it is sent the generator times a_0 over all the r_i.

use crrl::field::ModInt256;
use psi_kernel::{Kernel, RistrettoPoint, Scalar, Scalars};
use zeroize::Zeroizing;

use super::{Function, Output};
use crate::Result;
use crate::crypto::labels;
use crate::crypto::ot::extension::{BITS, Pad, spread};
use crate::crypto::ristretto::multiply;
use crate::crypto::scalar::Wiped;
use crate::crypto::secret::{Key, Secret};

/// Modulo the group's order. Unlike dalek's, these stay in Montgomery form between products.
type Exponent = ModInt256<0x5812_631a_5cf5_d3ed, 0x14de_f9de_a2f7_9cd6, 0, { 1 << 60 }>;

/// Masking takes this many bits of an input at a time.
const WINDOW: usize = 4;

pub struct NaorReingold {
    /// a_1 to a_128, and then a_0.
    key: Zeroizing<Vec<Wiped<Exponent>>>,
    /// For each window, the product for each value of its bits.
    products: Zeroizing<Vec<Wiped<Exponent>>>,
}

impl Function for NaorReingold {
    const ANSWER_BYTES: usize = 32 * (BITS + 1);

    fn new(secret: &Secret) -> Result<Self> {
        let bytes = secret.derive(labels::NAOR_REINGOLD_KEY).stream(0, 64 * (BITS + 1))?;
        let key: Zeroizing<Vec<_>> =
            Zeroizing::new(bytes.chunks(64).map(|bytes| Wiped(Exponent::decode_reduce(bytes))).collect());
        let products = (0..(BITS / WINDOW) << WINDOW).map(|at: usize| {
            let set = (0..WINDOW).filter(|bit| at >> bit & 1 == 1);
            Wiped(set.fold(Exponent::ONE, |product, bit| product * key[(at >> WINDOW) * WINDOW + bit].0))
        });
        Ok(Self { products: Zeroizing::new(products.collect()), key })
    }

    fn direct(&self, inputs: &[u128], outputs: &mut [Output]) {
        let exponents = inputs.iter().map(|input| {
            let windows = self.products.chunks(1 << WINDOW).enumerate();
            scalar(windows.fold(self.key[BITS].0, |product, (window, products)| {
                let digit = (input >> (WINDOW * window)) as u32 % (1 << WINDOW);
                let mut picked = Exponent::ZERO;
                for (value, product) in (0..).zip(products) {
                    picked.set_cond(&product.0, (((digit ^ value) as i32 - 1) >> 31) as u32);
                }
                product * picked
            }))
        });
        Kernel::selected().multiply_generator(&Zeroizing::new(exponents.collect::<Vec<_>>()), outputs)
    }

    /// A pad for 0 is r_i itself: 2^256 is so near a multiple of the order that the bias is 2^-127.
    fn answer(&self, [zeros, ones]: [&[Pad]; 2], _: &Key, out: &mut [u8]) -> Result<()> {
        let out = out.as_chunks_mut::<32>().0;
        let mut product = Exponent::ONE;
        for bit in 0..BITS {
            let factor = Exponent::decode_reduce(&zeros[bit]);
            let keyed = (factor * self.key[bit].0).encode32();
            out[bit] = std::array::from_fn(|i| keyed[i] ^ ones[bit][i]);
            product *= factor;
        }
        out[BITS] = RistrettoPoint::mul_base(&scalar(self.key[BITS].0 / product)).compress().0;
        Ok(())
    }

    fn open(input: u128, pads: &[Pad], answer: &[u8]) -> Result<Output> {
        let answer = answer.as_chunks::<32>().0;
        let mut output = [Output::default()];
        let product = (0..BITS).fold(Exponent::ONE, |product, bit| {
            let chosen = spread(input, bit) as u8;
            product
                * Exponent::decode_reduce(&std::array::from_fn::<_, 32, _>(|i| {
                    pads[bit][i] ^ answer[bit][i] & chosen
                }))
        });
        multiply(&answer[BITS..], Scalars::One(&Zeroizing::new(scalar(product))), &mut output)
            .map(|()| output[0])
    }
}

fn scalar(exponent: Exponent) -> Scalar {
    Scalar::from_bytes_mod_order(exponent.encode32())
}

#[cfg(test)]
mod tests {
    use libsodium_rs::crypto_core::ristretto255::{scalar_mul, scalar_reduce};
    use libsodium_rs::crypto_scalarmult::ristretto255::scalarmult_base;

    use super::*;

    #[test]
    fn the_function_is_as_defined_in_libsodium() {
        let secret = Secret::from_bytes(&[5; 32]).unwrap();
        let inputs = [0, 1, u128::MAX, 0x1234_5678_9abc_def0 << 61];
        let bytes = secret.derive(labels::NAOR_REINGOLD_KEY).stream(0, 64 * (BITS + 1)).unwrap();
        let key: Vec<_> = bytes.chunks(64).map(|bytes| scalar_reduce(bytes).unwrap()).collect();
        let mut outputs = [Output::default(); 4];
        NaorReingold::new(&secret).unwrap().direct(&inputs, &mut outputs);
        for (input, output) in inputs.iter().zip(outputs) {
            let set = (0..BITS).filter(|bit| input >> bit & 1 == 1);
            let exponent = set.fold(key[BITS], |product, bit| scalar_mul(&product, &key[bit]).unwrap());
            assert_eq!(output, scalarmult_base(&exponent).unwrap());
        }
    }
}
