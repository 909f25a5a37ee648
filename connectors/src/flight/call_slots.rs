//! Sharing out the calls that may run at a time.

use std::sync::{Arc, Mutex};

use psi_core::{Result, ensure, locked};

use super::limits::MAX_CALLS;
use crate::Identity;

/// The holder of each slot that is taken. `None` is a stranger.
#[derive(Clone, Default)]
pub struct CallSlots(Arc<Mutex<Vec<Option<Identity>>>>);

/// Given back when it is dropped.
pub struct CallSlot(CallSlots, Option<Identity>);

impl CallSlots {
    /// Nobody gets more than it leaves free, so that a few slow partners cannot take all between them.
    pub fn take(&self, holder: Option<Identity>, most: usize) -> Result<CallSlot> {
        let mut taken = locked(&self.0);
        let held = taken.iter().filter(|other| **other == holder).count();
        ensure!(held < most, Busy, "its server is busy: it runs at most {most} of your calls at a time");
        ensure!(
            held < MAX_CALLS - taken.len(),
            Busy,
            "its server is busy: its partners share {MAX_CALLS} calls at a time, of which you have {held}"
        );
        taken.push(holder);
        Ok(CallSlot(self.clone(), holder))
    }
}

impl Drop for CallSlot {
    fn drop(&mut self) {
        let mut taken = locked(&self.0.0);
        if let Some(at) = taken.iter().position(|holder| *holder == self.1) {
            taken.swap_remove(at);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_greedy_partner_leaves_room_for_the_next() {
        let call_slots = CallSlots::default();
        let grab = |partner: u8| {
            let holder = Some(Identity::of_key(&[partner]));
            std::iter::from_fn(|| call_slots.take(holder, 48).ok()).collect::<Vec<_>>()
        };
        let held: Vec<_> = (0..9).map(grab).collect();
        assert_eq!(held.iter().map(Vec::len).collect::<Vec<_>>(), [48, 40, 20, 10, 5, 3, 1, 1, 0]);
        drop(held);
        assert_eq!(grab(8).len(), 48);
    }
}
