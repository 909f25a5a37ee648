//! AES-128 in a garbled circuit: free XOR (Kolesnikov, Schneider) and half gates (Zahur, Rosulek, Evans).
//!
//! Each key gets a circuit of its own, with its own offset and its own fixed key for the gates' hash.
//! One fixed key for all would lose a bit of security with each doubling of the gates ever sent.

use aes::Aes128Enc;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use zeroize::Zeroizing;

use super::circuit::{self, AND_GATES, Gates, State, Wires};
use super::{Function, Output, word};
use crate::Result;
use crate::crypto::labels;
use crate::crypto::ot::extension::{BITS, Pad, spread};
use crate::crypto::secret::{Key, Secret};

pub struct GarbledAes {
    cipher: Box<Aes128Enc>,
    round_keys: Zeroizing<Vec<u8>>,
}

impl Function for GarbledAes {
    /// The hash's key, the output's decoding bits, a correction for each input bit, and two rows for each gate.
    const ANSWER_BYTES: usize = 16 * (2 + BITS + 2 * AND_GATES);

    fn new(secret: &Secret) -> Result<Self> {
        let key = secret.derive(labels::AES_KEY);
        let key = &key.expose().as_chunks().0[0];
        Ok(Self { cipher: Box::new(Aes128Enc::new(key.into())), round_keys: circuit::round_keys(key) })
    }

    fn direct(&self, inputs: &[u128], outputs: &mut [Output]) {
        let mut blocks = Zeroizing::new(inputs.iter().map(|input| input.to_le_bytes()).collect::<Vec<_>>());
        self.cipher.encrypt_blocks(aes::Block::cast_slice_from_core_mut(&mut blocks));
        outputs.iter_mut().zip(blocks.iter()).for_each(|(output, block)| output[..16].copy_from_slice(block));
    }

    /// An input bit's label for 0 is its pad for 0. The correction turns its pad for 1 into its label for 1.
    fn answer(&self, [zeros, ones]: [&[Pad]; 2], randomness: &Key, out: &mut [u8]) -> Result<()> {
        let offset = word(randomness.expose()) | 1;
        let hash_key = randomness.expose().as_chunks().0[1];
        let (head, tables) = out.as_chunks_mut::<16>().0.split_at_mut(2 + BITS);
        let mut garbler =
            Garbler { hash: Hash::new(&hash_key), offset, round_keys: &self.round_keys, tables };
        let labels = circuit::encrypt(&mut garbler, |bit| word(&zeros[bit]));
        head[0] = hash_key;
        head[1] = colours(&labels).to_le_bytes();
        (0..BITS)
            .for_each(|bit| head[2 + bit] = (word(&zeros[bit]) ^ word(&ones[bit]) ^ offset).to_le_bytes());
        Ok(())
    }

    fn open(input: u128, pads: &[Pad], answer: &[u8]) -> Result<Output> {
        let (head, tables) = answer.as_chunks::<16>().0.split_at(2 + BITS);
        let label = |bit: usize| word(&pads[bit]) ^ word(&head[2 + bit]) & spread(input, bit);
        let labels = circuit::encrypt(&mut Evaluator { hash: Hash::new(&head[0]), tables }, label);
        let mut output = Output::default();
        output[..16].copy_from_slice(&(colours(&labels) ^ word(&head[1])).to_le_bytes());
        Ok(output)
    }
}

/// A label's colour is its lowest bit. A wire's two labels differ in it.
fn colours(labels: &[u128; BITS]) -> u128 {
    (0..BITS).fold(0, |colours, bit| colours | (labels[bit] & 1) << bit)
}

/// Its wires carry the labels for 0.
struct Garbler<'a> {
    hash: Hash,
    offset: u128,
    round_keys: &'a [u8],
    tables: &'a mut [[u8; 16]],
}

impl Gates for Garbler<'_> {
    fn and(&mut self, a: Wires, b: Wires) -> Wires {
        let first = self.hash.gates;
        let offsets = Wires([self.offset; 16]);
        let [a0, b0, a1, b1] = self.hash.next([a, b, a ^ offsets, b ^ offsets]);
        Wires(std::array::from_fn(|i| {
            let a_colour = spread(a.0[i], 0);
            let b_colour = spread(b.0[i], 0);
            let ours = a0.0[i] ^ a1.0[i] ^ b_colour & self.offset;
            let theirs = b0.0[i] ^ b1.0[i];
            self.tables[2 * (first + i)..][..2]
                .copy_from_slice(&[ours, theirs ^ a.0[i]].map(u128::to_le_bytes));
            a0.0[i] ^ a_colour & ours ^ b0.0[i] ^ b_colour & theirs
        }))
    }

    /// Adding a bit that only we know swaps a wire's labels, which the evaluator cannot see.
    fn add_key(&mut self, round: usize, state: &mut State) {
        let key = word(&self.round_keys[16 * round..]);
        (0..BITS).for_each(|bit| state[bit % 8].0[bit / 8] ^= self.offset & spread(key, bit));
    }
}

struct Evaluator<'a> {
    hash: Hash,
    tables: &'a [[u8; 16]],
}

impl Gates for Evaluator<'_> {
    fn and(&mut self, a: Wires, b: Wires) -> Wires {
        let first = self.hash.gates;
        let [ha, hb] = self.hash.next([a, b]);
        Wires(std::array::from_fn(|i| {
            let [ours, theirs] = [0, 1].map(|half| word(&self.tables[2 * (first + i) + half]));
            ha.0[i] ^ spread(a.0[i], 0) & ours ^ hb.0[i] ^ spread(b.0[i], 0) & (theirs ^ a.0[i])
        }))
    }

    fn add_key(&mut self, _: usize, _: &mut State) {}
}

/// With E fixed-key AES, E(E(x) + tweak) + E(x). It is tweakable circular correlation robust (Guo, Katz,
/// Wang, Yu: "Efficient and Secure Multiparty Computation from Fixed-Key Block Ciphers").
struct Hash {
    cipher: Aes128Enc,
    gates: usize,
}

impl Hash {
    fn new(key: &[u8; 16]) -> Self {
        Self { cipher: Aes128Enc::new(key.into()), gates: 0 }
    }

    /// For the next 16 gates. Wires alternate between their first and their second inputs, each with its own tweak.
    fn next<const N: usize>(&mut self, wires: [Wires; N]) -> [Wires; N] {
        let encrypt = |wires: [Wires; N]| {
            let mut blocks = wires.map(|wires| wires.0.map(u128::to_le_bytes));
            self.cipher.encrypt_blocks(aes::Block::cast_slice_from_core_mut(blocks.as_flattened_mut()));
            blocks.map(|blocks| Wires(blocks.map(u128::from_le_bytes)))
        };
        let tweaks = |input: usize| Wires(std::array::from_fn(|i| (2 * (self.gates + i) + input) as u128));
        let once = encrypt(wires);
        let twice = encrypt(std::array::from_fn(|n| once[n] ^ tweaks(n % 2)));
        self.gates += 16;
        std::array::from_fn(|n| once[n] ^ twice[n])
    }
}
