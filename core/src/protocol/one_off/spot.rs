//! What SpOT-Light's two protocols share: steps 1 to 3 of its figure 5, and the hash H of steps 5 and 6.
//!
//! The publisher is the paper's Alice and the querier its Bob.

use zeroize::Zeroizing;

use super::Run;
use crate::crypto::labels;
use crate::crypto::ot::base::{self, RECEIVER_BYTES, SENDER_BYTES};
use crate::crypto::ot::sparse::{Matrix, WIDTH};
use crate::crypto::polynomial::small::Row;
use crate::key::Item;
use crate::parallel::prelude::*;
use crate::{Digest, Result};

pub const ROW_BYTES: usize = WIDTH / 8;

/// What the querier and the publisher send before the polynomials.
pub const OPENING_BYTES: (u64, u64) = ((SENDER_BYTES + SEED_BYTES) as u64, (WIDTH * RECEIVER_BYTES) as u64);

const SEED_BYTES: usize = 16;

/// Chooses the hash functions of one query.
pub struct Seed([u8; SEED_BYTES]);

impl Seed {
    /// Replaces each item by its hash. The first half of that names its rows of the matrices, and the
    /// second gives its point and its bins.
    pub fn hash(&self, items: &mut [Item]) {
        items.par_iter_mut().with_min_len(1024).for_each(|item| *item = Digest::of_all(&[&self.0, item]).0)
    }
}

pub fn input(hash: &Item) -> [u8; 16] {
    std::array::from_fn(|i| hash[i])
}

pub struct Bob {
    pub seed: Seed,
    t: Matrix,
    u: Matrix,
}

impl Bob {
    pub fn handshake(Run { channel, secret, .. }: &Run) -> Result<Self> {
        let sender = base::Sender::new(secret)?;
        let seed = Seed(input(secret.derive(labels::SPOT_SEED).expose()));
        channel.send_pieces(&[&sender.message[..], &seed.0].concat())?;
        let theirs = channel.receive_exactly(WIDTH * RECEIVER_BYTES, "the base transfers")?;
        let seeds = channel.compute(|| sender.seeds(&theirs, WIDTH))?;
        let [t, u] = [0, 1].map(|side| Matrix::new(seeds.iter().map(|pair| &pair[side])));
        Ok(Self { seed, t, u })
    }

    /// R(y) = T(y) + U(y) and H(T(y)) for each input. `second` is 1 for one that is to have its second row.
    pub fn rows(
        &self,
        inputs: &[[u8; 16]],
        second: impl Fn(usize) -> u64,
        rows: &mut [Row],
        tags: &mut [Digest],
    ) {
        let [t, u] = [&self.t, &self.u].map(|matrix| {
            let mut both = Zeroizing::new(vec![[Row::default(); 2]; inputs.len()]);
            matrix.rows(inputs, &mut both);
            both
        });
        for (at, (row, out)) in rows.iter_mut().zip(tags).enumerate() {
            let mask = second(at).wrapping_neg();
            let pick = |[a, b]: &[Row; 2]| -> Row { std::array::from_fn(|i| a[i] ^ mask & (a[i] ^ b[i])) };
            let t = pick(&t[at]);
            let u = pick(&u[at]);
            *row = std::array::from_fn(|i| t[i] ^ u[i]);
            *out = tag(&t);
        }
    }
}

pub struct Alice {
    pub seed: Seed,
    pub q: Matrix,
    s: Zeroizing<Vec<u64>>,
}

impl Alice {
    pub fn handshake(Run { channel, secret, .. }: &Run) -> Result<Self> {
        let receiver = channel.compute(|| base::Receiver::new(secret, WIDTH))?;
        channel.send_pieces(receiver.message())?;
        let theirs = channel.receive_exactly(SENDER_BYTES + SEED_BYTES, "the base transfers")?;
        let seeds = channel.compute(|| receiver.seeds(&std::array::from_fn(|i| theirs[i])))?;
        Ok(Self {
            seed: Seed(std::array::from_fn(|i| theirs[SENDER_BYTES + i])),
            q: Matrix::new(seeds.iter()),
            s: Zeroizing::new(row_of(&receiver.choices).to_vec()),
        })
    }

    /// H(Q(x) + s P(x)).
    pub fn tag(&self, q: &Row, p: &Row) -> Digest {
        tag(&std::array::from_fn(|i| q[i] ^ self.s[i] & p[i]))
    }
}

fn tag(row: &Row) -> Digest {
    Digest::of_all(&[labels::SPOT_TAG, &bytes_of(row)])
}

pub fn bytes_of(row: &Row) -> [u8; ROW_BYTES] {
    let mut bytes = [0; ROW_BYTES];
    bytes.as_chunks_mut().0.iter_mut().zip(row).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
    bytes
}

pub fn row_of(bytes: &[u8]) -> Row {
    std::array::from_fn(|i| u64::from_le_bytes(bytes.as_chunks().0[i]))
}
