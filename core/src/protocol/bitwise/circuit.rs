//! AES-128 as a circuit of XOR and AND gates, on wires that carry any 128-bit labels.
//!
//! The key is expanded outside it, and the S-box is Boyar and Peralta's with 32 AND gates ("A new
//! combinational logic minimization technique with applications to cryptology").

use std::ops::BitXor;

pub const ROUNDS: usize = 10;
pub const AND_GATES: usize = ROUNDS * 16 * 32;

/// One bit of each of the state's 16 bytes.
#[derive(Clone, Copy, Default)]
pub struct Wires(pub [u128; 16]);

/// By bit, least significant first.
pub type State = [Wires; 8];

pub trait Gates {
    fn and(&mut self, a: Wires, b: Wires) -> Wires;

    /// Adds [`round_keys`]`[round]`.
    fn add_key(&mut self, round: usize, state: &mut State);
}

/// With the S-box's constant, which passes through the other steps unchanged and so needs no gate.
pub fn round_keys(key: &[u8; 16]) -> zeroize::Zeroizing<Vec<u8>> {
    let mut keys = crate::crypto::rijndael::expand(key, 16 * (ROUNDS + 1));
    keys[16..].iter_mut().for_each(|byte| *byte ^= 0x63);
    keys
}

/// Wire `bit` of the input is bit `bit` of the block, read as a little-endian number. So too for the output.
pub fn encrypt(gates: &mut impl Gates, input: impl Fn(usize) -> u128) -> [u128; 128] {
    let mut state: State =
        std::array::from_fn(|bit| Wires(std::array::from_fn(|byte| input(8 * byte + bit))));
    gates.add_key(0, &mut state);
    for round in 1..=ROUNDS {
        state = substitute(gates, state).map(|wires| wires.moved(|byte| (byte + 4 * (byte % 4)) % 16));
        if round < ROUNDS {
            state = mix_columns(state);
        }
        gates.add_key(round, &mut state);
    }
    std::array::from_fn(|bit| state[bit % 8].0[bit / 8])
}

/// With b the byte below a in its column, and c and d the others, a becomes 2 (a + b) + b + c + d.
fn mix_columns(state: State) -> State {
    let below = |wires: Wires, rows: usize| wires.moved(|byte| byte / 4 * 4 + (byte + rows) % 4);
    let sums = state.map(|wires| wires ^ below(wires, 1));
    std::array::from_fn(|bit| {
        let shifted = if bit == 0 { Wires::default() } else { sums[bit - 1] };
        let doubled = if 0x1b >> bit & 1 == 1 { shifted ^ sums[7] } else { shifted };
        doubled ^ below(state[bit], 1) ^ below(sums[bit], 2)
    })
}

/// The S-box without its constant. Names are the paper's, in which x0 is the top bit.
fn substitute(gates: &mut impl Gates, [x7, x6, x5, x4, x3, x2, x1, x0]: State) -> State {
    let mut and = |a, b| gates.and(a, b);

    let y14 = x3 ^ x5;
    let y13 = x0 ^ x6;
    let y9 = x0 ^ x3;
    let y8 = x0 ^ x5;
    let t0 = x1 ^ x2;
    let y1 = t0 ^ x7;
    let y12 = y13 ^ y14;
    let y4 = y1 ^ x3;
    let y2 = y1 ^ x0;
    let y5 = y1 ^ x6;
    let t1 = x4 ^ y12;
    let y3 = y5 ^ y8;
    let y15 = t1 ^ x5;
    let y20 = t1 ^ x1;
    let y6 = y15 ^ x7;
    let y10 = y15 ^ t0;
    let y11 = y20 ^ y9;
    let y7 = x7 ^ y11;
    let y17 = y10 ^ y11;
    let y19 = y10 ^ y8;
    let y16 = t0 ^ y11;

    let t2 = and(y12, y15);
    let t7 = and(y13, y16);
    let t12 = and(y9, y11);
    let t14 = and(y14, y17) ^ t12;
    let t16 = and(y8, y10) ^ t12;
    let t21 = and(y3, y6) ^ t2 ^ t14 ^ y20;
    let t22 = and(y4, x7) ^ t2 ^ t16 ^ y19;
    let t23 = and(y5, y1) ^ t7 ^ t14 ^ y13 ^ y16;
    let t24 = and(y2, y7) ^ t7 ^ t16 ^ x0 ^ y16;

    // The inverse in GF(16).
    let t25 = t21 ^ t22;
    let t26 = and(t21, t23);
    let t27 = t24 ^ t26;
    let t29 = and(t25, t27) ^ t22;
    let t33 = and(t22 ^ t26, t23 ^ t24) ^ t24;
    let t36 = and(t24, t27 ^ t33);
    let t37 = t36 ^ t23 ^ t33;
    let t40 = and(t29, t27 ^ t36) ^ t25;
    let t41 = t40 ^ t37;
    let t42 = t29 ^ t33;
    let t43 = t29 ^ t40;
    let t44 = t33 ^ t37;

    let factors = [t44, t37, t33, t43, t40, t29, t42, t42 ^ t41, t41];
    let others = [y15, y6, x7, y16, y1, y7, y11, y17, y10, y12, y3, y4, y13, y5, y2, y9, y14, y8];
    let z: [Wires; 18] = std::array::from_fn(|i| and(factors[i % 9], others[i]));

    let t46 = z[15] ^ z[16];
    let t48 = z[5] ^ z[13];
    let t53 = z[0] ^ z[3];
    let t57 = z[2] ^ z[12] ^ t53;
    let t58 = z[4] ^ t46;
    let t59 = z[3] ^ z[6] ^ z[7];
    let t62 = z[7] ^ z[8] ^ t58;
    let t63 = z[9] ^ z[10] ^ t58;
    let t64 = z[4] ^ t59;
    let t65 = z[14] ^ t57 ^ t62;
    let t66 = z[1] ^ t63;
    let s3 = t53 ^ t66;
    let s0 = t59 ^ t63;
    let s1 = t64 ^ s3;
    let s2 = z[16] ^ z[17] ^ t64 ^ t65;
    let s4 = z[2] ^ z[5] ^ t66;
    [t48 ^ t46 ^ t57, z[12] ^ t48 ^ t62, z[10] ^ z[11] ^ t65, s4, s3, s2, s1, s0]
}

impl Wires {
    fn moved(self, source: impl Fn(usize) -> usize) -> Self {
        Self(std::array::from_fn(|byte| self.0[source(byte)]))
    }
}

impl BitXor for Wires {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        Self(std::array::from_fn(|byte| self.0[byte] ^ other.0[byte]))
    }
}

#[cfg(test)]
mod tests {
    use aes::cipher::{BlockCipherEncrypt, KeyInit};

    use super::*;
    use crate::Digest;

    /// Labels are the bits themselves.
    struct Plain(Vec<u8>, usize);

    impl Gates for Plain {
        fn and(&mut self, a: Wires, b: Wires) -> Wires {
            self.1 += 16;
            Wires(std::array::from_fn(|byte| a.0[byte] & b.0[byte]))
        }

        fn add_key(&mut self, round: usize, state: &mut State) {
            (0..128).for_each(|bit| {
                state[bit % 8].0[bit / 8] ^= u128::from(self.0[16 * round + bit / 8] >> (bit % 8) & 1)
            });
        }
    }

    #[test]
    fn it_equals_the_aes_crate() {
        for seed in 0..200u8 {
            let random = Digest::of(&[seed]).0;
            let key = random.as_chunks::<16>().0[0];
            let mut block = aes::Block::from(random.as_chunks::<16>().0[1]);
            let mut gates = Plain(round_keys(&key).to_vec(), 0);
            let input = u128::from_le_bytes(block.0);
            let output = encrypt(&mut gates, |bit| input >> bit & 1);
            aes::Aes128Enc::new(&key.into()).encrypt_block(&mut block);
            assert_eq!((0..128).map(|bit| output[bit] << bit).sum::<u128>(), u128::from_le_bytes(block.0));
            assert_eq!(gates.1, AND_GATES);
        }
    }
}
