//! OT extension that holds against a cheating receiver: Keller, Orsini and Scholl's, with the check of
//! each column that their revision of 2022 takes from Roy's SoftSpokenOT. The challenge is a hash of the matrix.
//!
//! Transfers come in blocks of 128, one for each bit of a number. They are random: a pad is the hash of a row.

use aes::Aes128Enc;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use psi_kernel::binary::{Backend, Field, Gf128, Task, Words};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::base::{self, RECEIVER_BYTES, SENDER_BYTES};
use crate::channel::Channel;
use crate::crypto::labels;
use crate::crypto::secret::Key;
use crate::{Digest, Result, ensure};

pub const BITS: usize = 128;

/// A word of each column, or after transposing a row for each transfer.
type Block = [u128; BITS];

const BLOCK_BYTES: usize = 16 * BITS;

/// Beside its blocks, a message has one with random choices, and the sums of the columns and of the choices.
const EXTRA_BYTES: usize = 2 * BLOCK_BYTES + 16;

pub type Pad = [u8; 32];

/// It makes the choices.
pub struct Receiver {
    session: Session,
    columns: [Vec<Aes128Enc>; 2],
    randomness: Key,
}

pub struct Sender {
    session: Session,
    columns: Vec<Aes128Enc>,
    delta: Zeroizing<u128>,
    /// A failed check may have told the receiver a bit of `delta`, so nothing follows one.
    is_sound: bool,
}

/// One message's transfers.
pub struct Transfers {
    /// The number of the first block. No number comes twice in a session.
    pub first: u64,
    blocks: Zeroizing<Vec<Block>>,
    delta: Zeroizing<u128>,
}

struct Session {
    transcript: Digest,
    blocks: u64,
}

impl Receiver {
    /// `secret` is fresh for this session.
    pub fn handshake(channel: &dyn Channel, secret: &Key) -> Result<Self> {
        let ours = base::Sender::new(secret)?;
        channel.send_pieces(&ours.message)?;
        let theirs = channel.receive_exactly(BITS * RECEIVER_BYTES, "the base transfers")?;
        let seeds = channel.compute(|| ours.seeds(&theirs, BITS))?;
        let columns =
            [0, 1].map(|side| seeds.iter().map(|pair| Aes128Enc::new((&pair[side]).into())).collect());
        Ok(Self {
            session: Session::new(&ours.message, &theirs),
            columns,
            randomness: secret.derive(labels::CHOICES),
        })
    }

    /// A block of transfers for each number, and the message that makes them.
    pub fn choose(&mut self, numbers: &[u128]) -> Result<(Transfers, Vec<u8>)> {
        let first = self.session.take(numbers.len() + 1);
        let cover = u128::from_le_bytes(self.randomness.stream(first, 16)?.as_chunks().0[0]);
        let choices = Zeroizing::new([numbers, &[cover]].concat());
        let [mut blocks, others] =
            self.columns.each_ref().map(|columns| expand(columns, first, choices.len()));
        let mut message = Vec::with_capacity(numbers.len() * BLOCK_BYTES + EXTRA_BYTES);
        for ((block, other), choice) in blocks.iter().zip(others.iter()).zip(choices.iter()) {
            message
                .extend((0..BITS).flat_map(|column| (block[column] ^ other[column] ^ choice).to_le_bytes()));
        }
        let challenge = self.session.challenge(first, &message)?;
        let sums = [blocks.as_flattened(), &choices]
            .map(|words| Backend::selected().run(Combine { challenge: &challenge, words }));
        message.extend(sums.iter().flat_map(|sums| sums.iter()).flat_map(|sum| sum.to_le_bytes()));
        blocks.pop();
        Ok((Transfers { first, blocks, delta: Zeroizing::new(0) }, message))
    }
}

impl Sender {
    /// `secret` is fresh for this session.
    pub fn handshake(channel: &dyn Channel, secret: &Key) -> Result<Self> {
        let ours = channel.compute(|| base::Receiver::new(secret, BITS))?;
        channel.send_pieces(ours.message())?;
        let theirs = channel.receive_exactly(SENDER_BYTES, "the base transfers")?;
        let seeds = channel.compute(|| ours.seeds(&theirs.as_chunks().0[0]))?;
        Ok(Self {
            session: Session::new(&theirs, ours.message()),
            columns: seeds.iter().map(|seed| Aes128Enc::new(seed.into())).collect(),
            delta: Zeroizing::new(u128::from_le_bytes(ours.choices.as_chunks().0[0])),
            is_sound: true,
        })
    }

    /// Refuses a message of more than `most` blocks, and one whose columns do not all hold the same choices.
    pub fn accept(&mut self, message: &[u8], most: usize) -> Result<Transfers> {
        let count = message.len().saturating_sub(EXTRA_BYTES) / BLOCK_BYTES;
        let fits = (1..=most).contains(&count) && message.len() == count * BLOCK_BYTES + EXTRA_BYTES;
        ensure!(
            fits,
            Malformed,
            "a message of {} bytes is not the transfers of 1 to {most} keys",
            message.len()
        );
        let first = self.session.take(count + 1);
        let (matrix, sums) = message.split_at((count + 1) * BLOCK_BYTES);
        let word = |bytes: &[u8], at: usize| u128::from_le_bytes(bytes.as_chunks().0[at]);
        let mut blocks = expand(&self.columns, first, count + 1);
        for (at, own) in blocks.as_flattened_mut().iter_mut().enumerate() {
            *own ^= word(matrix, at) & spread(*self.delta, at % BITS);
        }
        let challenge = self.session.challenge(first, matrix)?;
        let ours = Backend::selected().run(Combine { challenge: &challenge, words: blocks.as_flattened() });
        let wrong = (0..BITS).fold(0, |wrong, column| {
            wrong | ours[column] ^ word(sums, column) ^ word(sums, BITS) & spread(*self.delta, column)
        });
        self.is_sound &= bool::from(wrong.to_le_bytes().ct_eq(&[0; 16]));
        ensure!(self.is_sound, Malformed, "the querier's oblivious transfers are inconsistent");
        blocks.pop();
        Ok(Transfers { first, blocks, delta: self.delta.clone() })
    }
}

impl Transfers {
    pub fn blocks(&self) -> usize {
        self.blocks.len()
    }

    /// The receiver's pads of one block.
    pub fn chosen(&self, block: usize) -> Zeroizing<Vec<Pad>> {
        let [pads] = self.pads(block, [0]);
        pads
    }

    /// The sender's pads of one block: for the choice 0, and for 1.
    pub fn both(&self, block: usize) -> [Zeroizing<Vec<Pad>>; 2] {
        self.pads(block, [0, *self.delta])
    }

    fn pads<const N: usize>(&self, block: usize, offsets: [u128; N]) -> [Zeroizing<Vec<Pad>>; N] {
        let mut rows = Zeroizing::new(self.blocks[block]);
        let number = (self.first + block as u64).to_le_bytes();
        transpose(&mut rows);
        offsets.map(|offset| {
            let pad = |(bit, row): (u8, &u128)| {
                Digest::of_all(&[labels::OT_PAD, &number, &[bit], &(row ^ offset).to_le_bytes()]).0
            };
            Zeroizing::new((0..).zip(rows.iter()).map(pad).collect())
        })
    }
}

/// All ones if that bit of the number is set.
pub fn spread(number: u128, bit: usize) -> u128 {
    std::hint::black_box(number >> bit & 1).wrapping_neg()
}

impl Session {
    fn new(sender: &[u8], receiver: &[u8]) -> Self {
        Self { transcript: Digest::of_all(&[sender, receiver]), blocks: 0 }
    }

    fn take(&mut self, blocks: usize) -> u64 {
        self.blocks += blocks as u64;
        self.blocks - blocks as u64
    }

    /// A factor for each block but the last.
    fn challenge(&self, first: u64, matrix: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        let seed = Digest::of_all(&[labels::OT_CHALLENGE, &self.transcript.0, &first.to_le_bytes(), matrix]);
        Key::new(seed.0).stream(0, 16 * (matrix.len() / BLOCK_BYTES - 1))
    }
}

/// Each column's seed in counter mode.
fn expand(columns: &[Aes128Enc], first: u64, count: usize) -> Zeroizing<Vec<Block>> {
    let counters: Vec<_> = (u128::from(first)..).take(count).map(u128::to_le_bytes).collect();
    let mut blocks = Zeroizing::new(vec![[0; BITS]; count]);
    let mut words = Zeroizing::new(counters.clone());
    for (at, column) in columns.iter().enumerate() {
        words.copy_from_slice(&counters);
        column.encrypt_blocks(aes::Block::cast_slice_from_core_mut(&mut words));
        blocks.iter_mut().zip(words.iter()).for_each(|(block, word)| block[at] = u128::from_le_bytes(*word));
    }
    blocks
}

/// `words` is a row for each factor and one more. This gives the last row plus the others times their factors.
struct Combine<'a> {
    challenge: &'a [u8],
    words: &'a [u128],
}

impl Task for Combine<'_> {
    type Output = Zeroizing<Vec<u128>>;

    fn run<W: Words>(self) -> Self::Output {
        let width = self.words.len() / (self.challenge.len() / 16 + 1);
        let mut sums = Zeroizing::new(self.words[self.words.len() - width..].to_vec());
        let mut product = [0; 16];
        vectorized!(W::Block, {
            for (factor, row) in self.challenge.chunks_exact(16).zip(self.words.chunks(width)) {
                let factor = Gf128::<W::Block>::read(factor);
                for (sum, word) in sums.iter_mut().zip(row) {
                    factor.times(Gf128::read(&word.to_le_bytes())).write(&mut product);
                    *sum ^= u128::from_le_bytes(product);
                }
            }
        });
        sums
    }
}

/// Swaps ever smaller off-diagonal squares.
fn transpose(matrix: &mut Block) {
    for size in [64, 32, 16, 8, 4, 2, 1] {
        let mask = u128::MAX / ((1 << size) + 1);
        for upper in (0..BITS).filter(|row| row & size == 0) {
            let swapped = (matrix[upper] >> size ^ matrix[upper + size]) & mask;
            (matrix[upper], matrix[upper + size]) =
                (matrix[upper] ^ swapped << size, matrix[upper + size] ^ swapped);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::channel::Pipe;

    fn handshake() -> (Sender, Receiver) {
        let [first, second] = Pipe::pair();
        std::thread::scope(|scope| {
            let sender = scope.spawn(|| Sender::handshake(&first, &Key::random().unwrap()).unwrap());
            let receiver = Receiver::handshake(&second, &Key::random().unwrap()).unwrap();
            (sender.join().unwrap(), receiver)
        })
    }

    #[test]
    fn the_receiver_has_the_chosen_pads_and_none_comes_twice() {
        let (mut sender, mut receiver) = handshake();
        let numbers = [0, u128::MAX, 0xabcdef << 70 | 5, 0];
        let mut seen = HashSet::new();
        for _ in 0..2 {
            let (ours, message) = receiver.choose(&numbers).unwrap();
            let theirs = sender.accept(&message, 4).unwrap();
            for (block, number) in numbers.iter().enumerate() {
                let chosen = ours.chosen(block);
                let both = theirs.both(block);
                assert!((0..BITS).all(|bit| chosen[bit] == both[(number >> bit & 1) as usize][bit]));
                seen.extend(both.iter().flat_map(|pads| pads.to_vec()));
            }
        }
        assert_eq!(seen.len(), 2 * 4 * 2 * BITS);
    }

    #[test]
    fn a_receiver_with_other_choices_in_some_columns_is_refused_for_good() {
        let (mut sender, mut receiver) = handshake();
        let (_, mut message) = receiver.choose(&[7]).unwrap();
        // It flips one choice in half of the columns, and then makes its sums by the book.
        (0..64).for_each(|column| message[16 * column] ^= 1);
        message.truncate(2 * BLOCK_BYTES);
        let cover = u128::from_le_bytes(receiver.randomness.stream(0, 16).unwrap().as_chunks().0[0]);
        let challenge = receiver.session.challenge(0, &message).unwrap();
        for words in [expand(&receiver.columns[0], 0, 2).as_flattened(), &[7, cover]] {
            message.extend(
                Backend::selected()
                    .run(Combine { challenge: &challenge, words })
                    .iter()
                    .flat_map(|sum| sum.to_le_bytes()),
            );
        }
        assert!(sender.accept(&message, 1).err().unwrap().message().contains("inconsistent"));
        assert!(sender.accept(&receiver.choose(&[7]).unwrap().1, 1).is_err());
    }

    #[test]
    fn a_replay_and_wrong_lengths_are_refused() {
        let (mut sender, mut receiver) = handshake();
        let (_, message) = receiver.choose(&[1, 2]).unwrap();
        for (bad, most) in [(&message[..], 1), (&message[1..], 2), (&message[2 * BLOCK_BYTES..], 2), (&[], 2)]
        {
            assert!(sender.accept(bad, most).is_err());
        }
        assert!(sender.accept(&message, 2).is_ok() && sender.accept(&message, 2).is_err());
    }
}
