//! Distinct items in order, which may be more than fit in memory.

use psi_core::Result;
use psi_core::key::Item;

use super::spill::{SpillBudget, Spool};

pub struct ItemList {
    pub items: Spool<Item>,
    pub count: u64,
}

impl ItemList {
    pub fn new(spill: &SpillBudget) -> Self {
        Self { items: Spool::new(spill), count: 0 }
    }

    pub fn push(&mut self, item: Item) -> Result<()> {
        self.count += 1;
        self.items.push(item)
    }
}
