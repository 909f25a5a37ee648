//! The querier's messages in making correlations.

use subtle::ConstantTimeEq;

use super::{CHECK_BYTES, Party, check_of, weigh_leaves};
use crate::channel::Channel;
use crate::crypto::labels;
use crate::crypto::ot::extension::{BITS, Receiver, Transfers, spread};
use crate::crypto::secret::Key;
use crate::crypto::wiped::Wiped;
use crate::protocol::one_off::vole::rounds::{FIRST_POOL_MESSAGES, Round};
use crate::protocol::one_off::vole::seed::Seed;
use crate::protocol::one_off::vole::share::{Share, element};
use crate::protocol::one_off::vole::trees::Punctured;
use crate::{Result, ensure};

pub struct Querier<'a> {
    pub channel: &'a dyn Channel,
    pub seed: Seed,
    pub secret: &'a Key,
    pub transfers: Receiver,
}

impl Party<2> for Querier<'_> {
    type Forest = Punctured;

    fn first_pool(&mut self) -> Result<Wiped<Share<2>>> {
        let mut pool = Wiped::zeros(FIRST_POOL_MESSAGES.iter().sum());
        let mut shares = pool.iter_mut();
        for (message, blocks) in FIRST_POOL_MESSAGES.into_iter().enumerate() {
            let (numbers, transfers) = self.choose_at_random(labels::VOLE_BASE_NUMBERS, message, blocks)?;
            for ((block, number), share) in numbers.iter().enumerate().zip(&mut shares) {
                *share = Share([*number, transfers.folded(block)]);
            }
        }
        Ok(pool)
    }

    fn plant(&mut self, round: Round, pool: &[Share<2>]) -> Result<Punctured> {
        let (choices, transfers) =
            self.choose_at_random(labels::VOLE_CHOICES, round.number, round.blocks())?;
        let message = self.channel.receive_exactly(round.trees * round.tree_bytes(), "the trees")?;
        let forest = open_trees(self.seed, round, pool, choices, &transfers, &message);
        self.check(&forest, pool)?;
        Ok(forest)
    }
}

impl Querier<'_> {
    fn choose_at_random(
        &mut self,
        label: &[u8],
        stream: usize,
        blocks: usize,
    ) -> Result<(Wiped<u128>, Transfers)> {
        let random = self.secret.derive(label).stream(stream as u64, 16 * blocks)?;
        let numbers: Wiped<u128> = (0..blocks).map(|block| element(&random, block)).collect();
        let (transfers, message) = self.transfers.choose(&numbers)?;
        self.channel.send_pieces(&message)?;
        Ok((numbers, transfers))
    }

    /// The challenge goes out only once all trees are here. A failure is final: a publisher can bet on the noise's
    /// places, at the risk of being caught.
    fn check(&self, forest: &Punctured, pool: &[Share<2>]) -> Result<()> {
        let round = &forest.round;
        let challenge = self.secret.derive(labels::VOLE_CHALLENGES).stream(round.number as u64, 16)?;
        let Share([noise, leaves]) =
            self.channel.compute(|| weigh_leaves(forest, round, &challenge.as_chunks().0[0]));
        let Share([a, c]) = pool[round.mask_of_check()];
        self.channel.send_pieces(&[&challenge[..], &(a ^ noise).to_le_bytes()].concat())?;
        let theirs = self.channel.receive_exactly(CHECK_BYTES, "the check")?;
        let is_consistent = bool::from(theirs.ct_eq(&check_of(self.seed, round, c ^ leaves)));
        ensure!(is_consistent, Malformed, "the publisher's trees are inconsistent");
        Ok(())
    }
}

fn open_trees(
    seed: Seed,
    round: Round,
    pool: &[Share<2>],
    choices: Wiped<u128>,
    transfers: &Transfers,
    message: &[u8],
) -> Punctured {
    let height = round.height();
    let of_tree = |tree: usize| &message[tree * round.tree_bytes()..][..round.tree_bytes()];
    let mut opened = Wiped::zeros(round.trees * height);
    for (block, opened) in opened.chunks_mut(BITS).enumerate() {
        for (bit, (opened, pad)) in opened.iter_mut().zip(transfers.chosen(block).iter()).enumerate() {
            let transfer = block * BITS + bit;
            let [lower, upper] =
                [0, 1].map(|half| element(of_tree(transfer / height), 2 * (transfer % height) + half));
            *opened = element(pad, 0) ^ lower ^ spread(choices[block], bit) & (lower ^ upper);
        }
    }
    let noise = (0..round.trees).map(|tree| {
        let Share([a, c]) = pool[round.noise_of(tree)];
        Share([a, c ^ element(of_tree(tree), 2 * height)])
    });
    Punctured { seed, round, choices, opened, noise: noise.collect() }
}
