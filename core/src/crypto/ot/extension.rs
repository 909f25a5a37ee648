//! OT extension that holds against a cheating receiver: Keller, Orsini and Scholl's, with the check of
//! each column that their revision of 2022 takes from Roy's SoftSpokenOT. The challenge is a hash of the matrix.
//!
//! Transfers come in blocks of 128, one for each bit of a number. A block is used in just one way: as pads,
//! as rows, or folded.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use psi_kernel::binary::{Backend, Field, Gf128, Gf128Sum, Task, Words};
use psi_kernel::cipher::{Cipher, Wide};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::challenge::ChallengeHash;
use super::meeting::{BothSeeds, ChosenSeeds};
use crate::channel::Channel;
use crate::crypto::labels;
use crate::crypto::secret::Key;
use crate::crypto::wiped::Wiped;
use crate::{Digest, Result, ensure};

pub const BITS: usize = 128;

/// A block has a word of each column.
pub const BLOCK_BYTES: usize = 16 * BITS;

/// Beside its blocks, a message has one with random choices, and the sums of the columns and of the choices.
const EXTRA_BYTES: usize = 2 * BLOCK_BYTES + 16;

pub type Pad = [u8; 32];

/// It makes the choices.
pub struct Receiver {
    session: Session,
    columns: [Vec<Cipher>; 2],
    randomness: Key,
}

pub struct Sender {
    session: Session,
    columns: Vec<Cipher>,
    delta: Zeroizing<u128>,
    /// A failed check may have told the receiver a bit of `delta`, so nothing follows one.
    is_sound: AtomicBool,
}

/// One message's transfers.
pub struct Transfers {
    /// The number of the first block. No number comes twice in a session.
    pub first: u64,
    /// Of each block in turn, and then of the one that covered the choices.
    words: Wiped<u128>,
    delta: Zeroizing<u128>,
}

/// The right to one message's block numbers. With these, several messages can be made or checked at once.
pub struct Ticket {
    first: u64,
    blocks: usize,
}

struct Session {
    transcript: Digest,
    hash: ChallengeHash,
    blocks: u64,
}

/// The length of a message of so many blocks.
pub fn message_bytes(blocks: usize) -> usize {
    blocks * BLOCK_BYTES + EXTRA_BYTES
}

impl Receiver {
    /// `secret` is fresh for this session.
    pub fn handshake(channel: &dyn Channel, secret: &Key, hash: ChallengeHash) -> Result<Self> {
        Ok(Self::new(&BothSeeds::meet(channel, secret)?, secret, hash))
    }

    pub fn new(base: &BothSeeds, secret: &Key, hash: ChallengeHash) -> Self {
        Self {
            session: Session { transcript: base.transcript, hash, blocks: 0 },
            columns: [0, 1].map(|side| base.seeds.iter().map(|pair| Cipher::new(&pair[side])).collect()),
            randomness: secret.derive(labels::CHOICES),
        }
    }

    /// A block of transfers for each number, and the message that makes them.
    pub fn choose(&mut self, numbers: &[u128]) -> Result<(Transfers, Vec<u8>)> {
        let ticket = self.reserve(numbers.len());
        self.fill(ticket, numbers)
    }

    pub fn reserve(&mut self, blocks: usize) -> Ticket {
        self.session.reserve(blocks)
    }

    /// Like [`Receiver::choose`], for as many numbers as were reserved.
    pub fn fill(&self, Ticket { first, blocks }: Ticket, numbers: &[u128]) -> Result<(Transfers, Vec<u8>)> {
        let cover = u128::from_le_bytes(self.randomness.stream(first, 16)?.as_chunks().0[0]);
        let choices = Wiped::from([numbers, &[cover]].concat());
        let mut words = Wiped::zeros((blocks + 1) * BITS);
        let mut message = vec![0; message_bytes(blocks)];
        let (matrix, sums) = message.split_at_mut((blocks + 1) * BLOCK_BYTES);
        let sent = matrix.as_chunks_mut().0;
        expand(self.columns.each_ref(), first, blocks + 1, |block, column, [own, other]| {
            words[block * BITS + column] = own;
            sent[block * BITS + column] = (own ^ other ^ choices[block]).to_le_bytes();
        });
        let challenge = self.session.challenge(first, matrix)?;
        let ours = [&words, &choices]
            .map(|words| Backend::selected().run_widest(Combine { challenge: &challenge, words }));
        for (out, sum) in sums.as_chunks_mut().0.iter_mut().zip(ours.iter().flat_map(|sums| sums.iter())) {
            *out = sum.to_le_bytes();
        }
        Ok((Transfers { first, words, delta: Zeroizing::new(0) }, message))
    }
}

impl Sender {
    /// `secret` is fresh for this session.
    pub fn handshake(channel: &dyn Channel, secret: &Key, hash: ChallengeHash) -> Result<Self> {
        Ok(Self::new(&ChosenSeeds::meet(channel, secret)?, hash))
    }

    pub fn new(base: &ChosenSeeds, hash: ChallengeHash) -> Self {
        Self {
            session: Session { transcript: base.transcript, hash, blocks: 0 },
            columns: base.seeds.iter().map(Cipher::new).collect(),
            delta: base.choices.clone(),
            is_sound: true.into(),
        }
    }

    /// Refuses a message of more than `most` blocks, and one whose columns do not all hold the same choices.
    pub fn accept(&mut self, message: &[u8], most: usize) -> Result<Transfers> {
        let count = message.len().saturating_sub(EXTRA_BYTES) / BLOCK_BYTES;
        let fits = (1..=most).contains(&count) && message.len() == message_bytes(count);
        ensure!(
            fits,
            Malformed,
            "a message of {} bytes is not the transfers of 1 to {most} keys",
            message.len()
        );
        let ticket = self.reserve(count);
        self.check(ticket, message)
    }

    pub fn reserve(&mut self, blocks: usize) -> Ticket {
        self.session.reserve(blocks)
    }

    /// Like [`Sender::accept`], for a message that has the length of the blocks that were reserved.
    pub fn check(&self, Ticket { first, blocks }: Ticket, message: &[u8]) -> Result<Transfers> {
        let (matrix, sums) = message.split_at((blocks + 1) * BLOCK_BYTES);
        let word = |bytes: &[u8], at: usize| u128::from_le_bytes(bytes.as_chunks().0[at]);
        let delta_masks: Wiped<u128> = (0..BITS).map(|column| spread(*self.delta, column)).collect();
        let mut words = Wiped::zeros((blocks + 1) * BITS);
        expand([&self.columns], first, blocks + 1, |block, column, [own]| {
            words[block * BITS + column] = own ^ word(matrix, block * BITS + column) & delta_masks[column];
        });
        let challenge = self.session.challenge(first, matrix)?;
        let ours = Backend::selected().run_widest(Combine { challenge: &challenge, words: &words });
        let wrong = (0..BITS).fold(0, |wrong, column| {
            wrong | ours[column] ^ word(sums, column) ^ word(sums, BITS) & delta_masks[column]
        });
        let is_consistent = bool::from(wrong.to_le_bytes().ct_eq(&[0; 16]));
        let was_sound = self.is_sound.fetch_and(is_consistent, SeqCst);
        ensure!(was_sound && is_consistent, Malformed, "the querier's oblivious transfers are inconsistent");
        Ok(Transfers { first, words, delta: self.delta.clone() })
    }

    /// The secret by which the two sides' rows differ where the choice is 1.
    pub fn offset(&self) -> u128 {
        *self.delta
    }
}

impl Transfers {
    pub fn blocks(&self) -> usize {
        self.words.len() / BITS - 1
    }

    /// The sum of x^c times the word of column c, in GF(2^128). The receiver's is the sender's plus its number times
    /// the offset.
    pub fn folded(&self, block: usize) -> u128 {
        let mut low = 0;
        let mut high = 0u128;
        for word in self.columns(block).iter().rev() {
            high = high << 1 | low >> 127;
            low = low << 1 ^ word;
        }
        // x^128 is x^7 + x^2 + x + 1, and multiplying by that overflows once more.
        let high = high ^ high >> 121 ^ high >> 126;
        low ^ high ^ high << 1 ^ high << 2 ^ high << 7
    }

    /// A row for each transfer, as its low and its high word. The receiver's is the sender's, plus the offset if it chose 1.
    pub fn rows(&self, block: usize, rows: &mut [[u64; 2]; BITS]) {
        for (row, word) in rows.iter_mut().zip(self.columns(block)) {
            *row = [*word as u64, (word >> 64) as u64];
        }
        transpose(rows);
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
        let mut rows = Zeroizing::new([[0; 2]; BITS]);
        let number = (self.first + block as u64).to_le_bytes();
        self.rows(block, &mut rows);
        offsets.map(|offset| {
            let pad = |(bit, [low, high]): (u8, &[u64; 2])| {
                let row = u128::from(*low) | u128::from(*high) << 64;
                Digest::of_all(&[labels::OT_PAD, &number, &[bit], &(row ^ offset).to_le_bytes()]).0
            };
            Zeroizing::new((0..).zip(rows.iter()).map(pad).collect())
        })
    }

    fn columns(&self, block: usize) -> &[u128; BITS] {
        &self.words.as_chunks().0[..self.blocks()][block]
    }
}

/// Multiplies each value by the offset, in the field of [`Transfers::folded`].
pub fn times_offset(values: &mut [u128], offset: u128) {
    Backend::selected().run(Scale { values, factor: offset });
}

/// All ones if that bit of the number is set.
pub fn spread(number: u128, bit: usize) -> u128 {
    std::hint::black_box(number >> bit & 1).wrapping_neg()
}

impl Session {
    /// One more block covers the choices.
    fn reserve(&mut self, blocks: usize) -> Ticket {
        let first = self.blocks;
        self.blocks += blocks as u64 + 1;
        Ticket { first, blocks }
    }

    /// A factor for each block but the last.
    fn challenge(&self, first: u64, matrix: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        self.hash.factors(&self.transcript, first, matrix, matrix.len() / BLOCK_BYTES - 1)
    }
}

/// Runs each column's seeds in counter mode, and gives `each` a block, a column, and their word under each of the `seeds`.
#[inline(always)]
fn expand<const N: usize>(
    seeds: [&Vec<Cipher>; N],
    first: u64,
    blocks: usize,
    mut each: impl FnMut(usize, usize, [u128; N]),
) {
    /// Their words of one block fill a cache line.
    const COLUMNS_AT_ONCE: usize = 4;
    let mut words = Wiped::<Wide>::zeros(N * COLUMNS_AT_ONCE);
    let end = first + blocks as u64;
    let row_length = Wide::BLOCKS as u64;
    for row in first / row_length..end.div_ceil(row_length) {
        let counters = first.max(row * row_length)..end.min((row + 1) * row_length);
        for first_column in (0..BITS).step_by(COLUMNS_AT_ONCE) {
            for (column, words) in (first_column..).zip(words.chunks_mut(N)) {
                for (words, seeds) in words.iter_mut().zip(seeds) {
                    seeds[column].stream(&Wide::ZERO, row, std::slice::from_mut(words));
                }
            }
            for counter in counters.clone() {
                let block = (counter - first) as usize;
                let k = (counter % row_length) as usize;
                for column in 0..COLUMNS_AT_ONCE {
                    each(
                        block,
                        first_column + column,
                        std::array::from_fn(|n| words[column * N + n].block(k)),
                    );
                }
            }
        }
    }
}

struct Scale<'a> {
    values: &'a mut [u128],
    factor: u128,
}

impl Task for Scale<'_> {
    type Output = ();

    fn run<W: Words>(self) {
        let mut product = [0; 16];
        vectorized!(W::Block, {
            let factor = Gf128::<W::Block>::read(&self.factor.to_le_bytes());
            for value in self.values {
                factor.times(Gf128::read(&value.to_le_bytes())).write(&mut product);
                *value = u128::from_le_bytes(product);
            }
        });
    }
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
        if width == BITS { self.on::<W>(width) } else { self.on::<W::Block>(width) }
    }
}

impl Combine<'_> {
    /// A vector takes as many columns as it has blocks, and each sum is reduced only at its end.
    fn on<W: Words>(self, width: usize) -> Zeroizing<Vec<u128>> {
        let columns_at_once = W::COUNT / 2;
        let half_of = |word: u128, at: usize| (word >> (64 * (at % 2))) as u64;
        let mut unreduced = Wiped::<Gf128Sum<W>>::zeros(width / columns_at_once);
        let mut sums = Zeroizing::new(self.words[self.words.len() - width..].to_vec());
        vectorized!(W, {
            for (factor, row) in self.challenge.as_chunks().0.iter().zip(self.words.chunks(width)) {
                let factor = W::from_fn(|at| half_of(u128::from_le_bytes(*factor), at));
                for (sum, words) in unreduced.iter_mut().zip(row.chunks_exact(columns_at_once)) {
                    *sum = sum.plus(factor, W::from_fn(|at| half_of(words[at / 2], at)));
                }
            }
            for (sums, unreduced) in sums.chunks_mut(columns_at_once).zip(unreduced.iter()) {
                let reduced = unreduced.reduce().to_words();
                for (sum, [low, high]) in sums.iter_mut().zip(reduced.as_chunks().0) {
                    *sum ^= u128::from(*low) | u128::from(*high) << 64;
                }
            }
        });
        sums
    }
}

/// Swaps ever smaller off-diagonal squares.
fn transpose(matrix: &mut [[u64; 2]; BITS]) {
    #[inline(always)]
    fn swap_squares<const SIZE: usize>(matrix: &mut [[u64; 2]; BITS]) {
        let mask = u64::MAX / ((1 << SIZE) + 1);
        for rows in matrix.as_flattened_mut().chunks_exact_mut(4 * SIZE) {
            let (upper, lower) = rows.split_at_mut(2 * SIZE);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let swapped = (*upper >> SIZE ^ *lower) & mask;
                *upper ^= swapped << SIZE;
                *lower ^= swapped;
            }
        }
    }
    side_by_side!({
        let (upper, lower) = matrix.split_at_mut(64);
        upper.iter_mut().zip(lower).for_each(|(upper, lower)| std::mem::swap(&mut upper[1], &mut lower[0]));
        swap_squares::<32>(matrix);
        swap_squares::<16>(matrix);
        swap_squares::<8>(matrix);
        swap_squares::<4>(matrix);
        swap_squares::<2>(matrix);
        swap_squares::<1>(matrix);
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use aes::Aes128Enc;
    use aes::cipher::{BlockCipherEncrypt, KeyInit};

    use super::*;
    use crate::channel::Pipe;

    fn handshake() -> (Sender, Receiver) {
        let [first, second] = Pipe::pair();
        let hash = ChallengeHash::Blake3;
        std::thread::scope(|scope| {
            let sender = scope.spawn(|| Sender::handshake(&first, &Key::random().unwrap(), hash).unwrap());
            let receiver = Receiver::handshake(&second, &Key::random().unwrap(), hash).unwrap();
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
    fn folded_blocks_and_rows_differ_by_the_choices_times_the_offset() {
        for _ in 0..20 {
            let (mut sender, mut receiver) = handshake();
            let numbers: Vec<_> =
                (0..18).map(|n| u128::MAX.wrapping_mul(0x9e37_79b9_u128.wrapping_pow(n) - 1)).collect();
            let (ours, message) = receiver.choose(&numbers).unwrap();
            let theirs = sender.accept(&message, 18).unwrap();
            let mut products = numbers.clone();
            times_offset(&mut products, sender.offset());
            for (block, number) in numbers.iter().enumerate() {
                assert_eq!(ours.folded(block) ^ theirs.folded(block), products[block]);
                let [mut own_rows, mut their_rows] = [[[0; 2]; BITS]; 2];
                ours.rows(block, &mut own_rows);
                theirs.rows(block, &mut their_rows);
                for bit in 0..BITS {
                    let [low, high] =
                        [0, 1].map(|half| u128::from(own_rows[bit][half] ^ their_rows[bit][half]));
                    assert_eq!(low | high << 64, sender.offset() & spread(*number, bit));
                }
            }
        }
    }

    #[test]
    fn a_receiver_with_other_choices_in_some_columns_is_refused_for_good() {
        let (mut sender, mut receiver) = handshake();
        let (transfers, mut message) = receiver.choose(&[7]).unwrap();
        // It flips one choice in half of the columns, and then makes its sums by the book.
        (0..64).for_each(|column| message[16 * column] ^= 1);
        message.truncate(2 * BLOCK_BYTES);
        let cover = u128::from_le_bytes(receiver.randomness.stream(0, 16).unwrap().as_chunks().0[0]);
        let challenge = receiver.session.challenge(0, &message).unwrap();
        for words in [&transfers.words[..], &[7, cover]] {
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
    fn a_column_is_its_seed_in_counter_mode_from_any_block_on() {
        let seeds: Vec<_> = (0..BITS as u8).map(|column| Cipher::new(&[column; 16])).collect();
        for (first, blocks) in [(0, 16), (15, 2), (21, 40)] {
            let mut words = vec![0; blocks * BITS];
            expand([&seeds], first, blocks, |block, column, [word]| words[block * BITS + column] ^= word);
            for (at, word) in words.iter().enumerate() {
                let mut expected = (u128::from(first) + (at / BITS) as u128).to_le_bytes();
                Aes128Enc::new(&[(at % BITS) as u8; 16].into()).encrypt_block((&mut expected).into());
                assert_eq!(word.to_le_bytes(), expected);
            }
        }
    }

    #[test]
    fn every_backend_combines_as_single_products_do() {
        let challenge: Vec<_> = (0..48).map(|n: u8| n.wrapping_mul(151) ^ 0xa5).collect();
        for width in [1, BITS] {
            let words: Vec<_> = (0..4 * width as u32).map(|n| 0x9e37_79b9_u128.wrapping_pow(n + 5)).collect();
            let mut expected = words[3 * width..].to_vec();
            for (factor, row) in challenge.as_chunks().0.iter().zip(words.chunks(width)) {
                let mut products = row.to_vec();
                times_offset(&mut products, u128::from_le_bytes(*factor));
                expected.iter_mut().zip(products).for_each(|(sum, product)| *sum ^= product);
            }
            for backend in Backend::available() {
                assert_eq!(*backend.run_widest(Combine { challenge: &challenge, words: &words }), expected);
            }
        }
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
