//! Correlations on demand. Both sides take them in the same amounts, and so run each round at the same point.

mod publisher;
mod querier;

use psi_kernel::cipher::Cipher;
use psi_kernel::with_stack_wiped;

pub use self::publisher::Publisher;
pub use self::querier::Querier;
use super::code;
use super::rounds::{Round, Rounds};
use super::seed::Seed;
use super::share::Share;
use super::trees::Forest;
use crate::channel::Channel;
use crate::crypto::wiped::Wiped;
use crate::parallel::prelude::*;
use crate::{Result, error};

/// The key of the check's weights, and the querier's masked sum of its noise.
pub const CHALLENGE_BYTES: usize = 32;

pub const CHECK_BYTES: usize = 32;

/// The outputs that one thread takes at a time. It is a multiple of every tree's leaves.
const GROUP: usize = 4096;

/// One side's messages.
pub trait Party<const N: usize> {
    type Forest: Forest<N>;

    fn first_pool(&mut self) -> Result<Wiped<Share<N>>>;

    /// Makes a round's trees with the other side, and checks them.
    fn plant(&mut self, round: Round, pool: &[Share<N>]) -> Result<Self::Forest>;
}

pub struct Supply<'a, const N: usize, P: Party<N>> {
    party: P,
    channel: &'a dyn Channel,
    seed: Seed,
    rounds: Rounds,
    next_pool: Wiped<Share<N>>,
    current: Option<Harvest<N, P::Forest>>,
}

/// A round whose trees have passed their check.
struct Harvest<const N: usize, F> {
    round: Round,
    forest: F,
    pool: Wiped<Share<N>>,
    code: Cipher,
    /// No output is given twice.
    taken: usize,
}

impl<'a, const N: usize, P: Party<N>> Supply<'a, N, P> {
    /// For so many correlations in all.
    pub fn new(mut party: P, channel: &'a dyn Channel, seed: Seed, correlations: u64) -> Result<Self> {
        let next_pool = party.first_pool()?;
        Ok(Self { party, channel, seed, rounds: Rounds::new(correlations), next_pool, current: None })
    }

    pub fn take(&mut self, count: usize) -> Result<Wiped<Share<N>>> {
        let mut shares = Wiped::zeros(count);
        let mut filled = 0;
        while filled < count {
            match self.current.as_mut().filter(|harvest| harvest.taken < harvest.round.outputs()) {
                Some(harvest) => filled += harvest.fill(self.channel, &mut shares[filled..]),
                None => self.run_next_round()?,
            }
        }
        Ok(shares)
    }

    fn run_next_round(&mut self) -> Result<()> {
        self.current = None;
        let round = self.rounds.next().ok_or_else(|| error!(Internal, "the correlations have run out"))?;
        let pool = std::mem::replace(&mut self.next_pool, Wiped::zeros(round.next_pool));
        let forest = self.party.plant(round, &pool)?;
        let code = self.seed.cipher("code", &[round.number]);
        let harvest = self.current.insert(Harvest { round, forest, pool, code, taken: 0 });
        harvest.fill(self.channel, &mut self.next_pool);
        Ok(())
    }
}

impl<const N: usize, F: Forest<N>> Harvest<N, F> {
    /// Writes as many of the next outputs as there are and as fit, and gives their number.
    fn fill(&mut self, channel: &dyn Channel, out: &mut [Share<N>]) -> usize {
        let count = out.len().min(self.round.outputs() - self.taken);
        let Self { round, forest, pool, code, taken } = &*self;
        channel.compute(|| {
            out[..count].par_chunks_mut(GROUP).enumerate().for_each(|(group, outputs)| {
                let first = taken + group * GROUP;
                with_stack_wiped(|| {
                    write_leaves(forest, round, first, outputs);
                    code::encode(code, &pool[..round.secret_length()], first, outputs);
                });
            });
        });
        self.taken += count;
        count
    }
}

/// The sum of all of a round's leaves, each times its weight from the challenge.
fn weigh_leaves<const N: usize>(forest: &impl Forest<N>, round: &Round, challenge: &[u8; 16]) -> Share<N> {
    let challenge = Cipher::new(challenge);
    let mut sums = Wiped::<Share<N>>::zeros(round.outputs().div_ceil(GROUP));
    sums.par_iter_mut().enumerate().for_each(|(group, sum)| {
        let first = group * GROUP;
        let mut leaves = Wiped::zeros(GROUP.min(round.outputs() - first));
        with_stack_wiped(|| {
            write_leaves(forest, round, first, &mut leaves);
            *sum = code::weigh(&challenge, first, &leaves);
        });
    });
    Share(std::array::from_fn(|n| sums.iter().fold(0, |total, sum| total ^ sum.0[n])))
}

/// Fills `out` with the leaves from number `first` on, counted through all trees.
fn write_leaves<const N: usize>(forest: &impl Forest<N>, round: &Round, first: usize, out: &mut [Share<N>]) {
    let mut nodes = Wiped::zeros(round.leaves());
    let mut leaves = Wiped::zeros(round.leaves());
    let mut written = 0;
    while written < out.len() {
        let next = first + written;
        forest.grow(next / round.leaves(), &mut nodes, &mut leaves);
        let wanted = &leaves[next % round.leaves()..];
        let count = wanted.len().min(out.len() - written);
        out[written..][..count].copy_from_slice(&wanted[..count]);
        written += count;
    }
}

/// What both sides must find. It is sent only as a hash: for a false challenge, the value itself would give Δ away.
fn check_of(seed: Seed, round: &Round, value: u128) -> [u8; CHECK_BYTES] {
    seed.hash("check", &[round.number], &[&value.to_le_bytes()])
}
