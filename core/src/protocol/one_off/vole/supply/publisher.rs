//! The publisher's messages in making correlations.

use psi_kernel::with_stack_wiped;

use super::{CHALLENGE_BYTES, Party, check_of, weigh_leaves};
use crate::Result;
use crate::channel::Channel;
use crate::crypto::labels;
use crate::crypto::ot::extension::{BITS, Sender, Transfers, message_bytes, times_offset};
use crate::crypto::secret::Key;
use crate::crypto::wiped::Wiped;
use crate::parallel::prelude::*;
use crate::protocol::one_off::vole::rounds::{FIRST_POOL_MESSAGES, Round};
use crate::protocol::one_off::vole::seed::Seed;
use crate::protocol::one_off::vole::share::{Share, element};
use crate::protocol::one_off::vole::trees::{Whole, sum};

const TREES_AT_ONCE: usize = 16;

pub struct Publisher<'a> {
    pub channel: &'a dyn Channel,
    pub seed: Seed,
    pub secret: &'a Key,
    pub transfers: Sender,
}

impl Party<1> for Publisher<'_> {
    type Forest = Whole;

    fn first_pool(&mut self) -> Result<Wiped<Share<1>>> {
        let mut pool = Wiped::zeros(FIRST_POOL_MESSAGES.iter().sum());
        let mut shares = pool.iter_mut();
        for blocks in FIRST_POOL_MESSAGES {
            let transfers = self.accept(blocks)?;
            (0..blocks).zip(&mut shares).for_each(|(block, share)| *share = Share([transfers.folded(block)]));
        }
        Ok(pool)
    }

    fn plant(&mut self, round: Round, pool: &[Share<1>]) -> Result<Whole> {
        let random = self.secret.derive(labels::VOLE_ROOTS).stream(round.number as u64, 16 * round.trees)?;
        let roots = (0..round.trees).map(|tree| element(&random, tree)).collect();
        let forest = Whole { seed: self.seed, round, roots };
        let transfers = self.accept(round.blocks())?;
        self.channel.send_pieces(&self.channel.compute(|| seal_trees(&forest, pool, &transfers)))?;
        self.answer_check(&forest, pool)?;
        Ok(forest)
    }
}

impl Publisher<'_> {
    /// No block is used before its check. Without that the querier could learn Δ, and test any number of keys.
    fn accept(&mut self, blocks: usize) -> Result<Transfers> {
        let message = self.channel.receive_exactly(message_bytes(blocks), "the transfers")?;
        self.transfers.accept(&message, blocks)
    }

    fn answer_check(&self, forest: &Whole, pool: &[Share<1>]) -> Result<()> {
        let round = &forest.round;
        let challenge = self.channel.receive_exactly(CHALLENGE_BYTES, "the challenge")?;
        let Share([leaves]) =
            self.channel.compute(|| weigh_leaves(forest, round, &challenge.as_chunks().0[0]));
        let mut noise = Wiped::from(vec![element(&challenge, 1)]);
        times_offset(&mut noise, self.transfers.offset());
        let Share([b]) = pool[round.mask_of_check()];
        self.channel.send_pieces(&check_of(self.seed, round, b ^ noise[0] ^ leaves))
    }
}

/// For each tree, both sums of each level under their pads, and then its noise's b plus the sum of its leaves.
fn seal_trees(forest: &Whole, pool: &[Share<1>], transfers: &Transfers) -> Vec<u8> {
    let round = &forest.round;
    let pads_of = |block| with_stack_wiped(|| transfers.both(block));
    let pads: Vec<_> = (0..round.blocks()).into_par_iter().map(pads_of).collect();
    let mut message = vec![0; round.trees * round.tree_bytes()];
    message.par_chunks_mut(TREES_AT_ONCE * round.tree_bytes()).enumerate().for_each(|(chunk, out)| {
        let mut nodes = Wiped::zeros(round.leaves());
        with_stack_wiped(|| {
            for (tree, out) in (chunk * TREES_AT_ONCE..).zip(out.chunks_mut(round.tree_bytes())) {
                let out = out.as_chunks_mut().0;
                forest.sums_of_levels(tree, &mut nodes, |level, sums| {
                    let transfer = tree * round.height() + level;
                    for half in 0..2 {
                        let pad = element(&pads[transfer / BITS][half][transfer % BITS], 0);
                        out[2 * level + half] = (sums[half] ^ pad).to_le_bytes();
                    }
                });
                out[2 * round.height()] = (pool[round.noise_of(tree)].0[0] ^ sum(&nodes)).to_le_bytes();
            }
        });
    });
    message
}
