//! How many correlations each round takes and gives.
//!
//! The parameters are our own, and docs/vole.md has their estimated strength. Other libraries' sets must not take
//! their place: some of those have about 100 bits.

/// The first pool comes from the transfers, in messages of so many blocks.
pub const FIRST_POOL_MESSAGES: [usize; 4] = [500, 500, 500, 21];

/// The last of these serves every further round.
const PARAMETERS: [Parameters; 4] = [
    Parameters { height: 3, trees: 560, secret: 960 },
    Parameters { height: 5, trees: 592, secret: 3840 },
    Parameters { height: 7, trees: 1312, secret: 17_408 },
    Parameters { height: 10, trees: 2048, secret: 163_840 },
];

#[derive(Clone, Copy)]
struct Parameters {
    height: usize,
    trees: usize,
    secret: usize,
}

/// A round's pool is the LPN secret, then the noise of each tree that it could have, and then the mask of its check.
#[derive(Clone, Copy)]
pub struct Round {
    pub number: usize,
    /// Fewer than the parameters allow, if this is the last round.
    pub trees: usize,
    /// So many of its first outputs are the next round's pool.
    pub next_pool: usize,
    parameters: Parameters,
}

/// The rounds that supply a number of correlations.
pub struct Rounds {
    number: usize,
    left: u64,
}

impl Parameters {
    fn of_round(number: usize) -> Self {
        PARAMETERS[number.min(PARAMETERS.len() - 1)]
    }

    fn pool(self) -> usize {
        self.secret + self.trees + 1
    }
}

impl Round {
    pub fn height(&self) -> usize {
        self.parameters.height
    }

    pub fn leaves(&self) -> usize {
        1 << self.height()
    }

    pub fn outputs(&self) -> usize {
        self.trees * self.leaves()
    }

    pub fn pool(&self) -> usize {
        self.parameters.pool()
    }

    pub fn secret_length(&self) -> usize {
        self.parameters.secret
    }

    /// Where a tree's noise is in the pool.
    pub fn noise_of(&self, tree: usize) -> usize {
        self.parameters.secret + tree
    }

    pub fn mask_of_check(&self) -> usize {
        self.pool() - 1
    }

    /// The blocks of transfers, of which each level of each tree takes one bit.
    pub fn blocks(&self) -> usize {
        (self.trees * self.height()).div_ceil(128)
    }

    /// What the publisher sends for a tree: two sums for each level, and a correction.
    pub fn tree_bytes(&self) -> usize {
        16 * (2 * self.height() + 1)
    }
}

impl Rounds {
    pub fn new(correlations: u64) -> Self {
        Self { number: 0, left: correlations }
    }
}

impl Iterator for Rounds {
    type Item = Round;

    fn next(&mut self) -> Option<Round> {
        if self.left == 0 {
            return None;
        }
        let parameters = Parameters::of_round(self.number);
        let mut round = Round { number: self.number, trees: parameters.trees, next_pool: 0, parameters };
        self.number += 1;
        if self.left <= round.outputs() as u64 {
            round.trees = (self.left as usize).div_ceil(round.leaves());
            self.left = 0;
        } else {
            round.next_pool = Parameters::of_round(self.number).pool();
            self.left -= (round.outputs() - round.next_pool) as u64;
        }
        Some(round)
    }
}
