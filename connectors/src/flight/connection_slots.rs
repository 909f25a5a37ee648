//! A bounded set of connections, in which a newcomer takes an idle one's slot instead of being turned away.
//!
//! Were newcomers turned away, whoever opened enough connections and said nothing would lock everyone else out.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use psi_core::locked;
use tokio::sync::oneshot;
use tokio::time::Instant;

/// `K` tells whose a connection is.
pub struct ConnectionSlots<K> {
    all: usize,
    each: usize,
    taken: Mutex<Vec<Occupant<K>>>,
}

struct Occupant<K> {
    owner: K,
    activity: Activity,
    /// Dropped to evict, and closed when the connection ends by itself.
    stay: oneshot::Sender<()>,
}

pub struct ConnectionSlot {
    pub activity: Activity,
    evicted: oneshot::Receiver<()>,
}

/// How many calls a connection is working on, and since when.
#[derive(Clone)]
pub struct Activity(Arc<Mutex<(usize, Instant)>>);

/// Keeps its connection from being idle.
pub struct Working(Activity);

impl<K: Copy + Eq + Hash> ConnectionSlots<K> {
    pub fn new(all: usize, each: usize) -> Self {
        Self { all, each, taken: Mutex::default() }
    }

    /// If there is no room, whoever holds the most loses the one that has been idle longest. `None` if none is idle.
    pub fn take(&self, owner: K) -> Option<ConnectionSlot> {
        let mut taken = locked(&self.taken);
        taken.retain(|occupant| !occupant.stay.is_closed());
        let mut held = HashMap::from([(owner, 0)]);
        taken.iter().for_each(|occupant| *held.entry(occupant.owner).or_default() += 1);
        let has_its_share = held[&owner] >= self.each;
        if has_its_share || taken.len() >= self.all {
            let liable = taken.iter().enumerate().filter(|(_, other)| !has_its_share || other.owner == owner);
            let ranked = liable.filter_map(|(at, other)| {
                Some((Reverse(held[&other.owner]), other.activity.idle_since()?, at))
            });
            let (.., at) = ranked.min()?;
            taken.remove(at);
        }
        let activity = Activity(Arc::new((0, Instant::now()).into()));
        let (stay, evicted) = oneshot::channel();
        taken.push(Occupant { owner, activity: activity.clone(), stay });
        Some(ConnectionSlot { activity, evicted })
    }
}

impl ConnectionSlot {
    /// Runs `work` until the slot is given to another or has been idle for `longest`.
    pub async fn keep_for<T>(mut self, longest: Duration, work: impl Future<Output = T>) -> Option<T> {
        let idle_too_long = async {
            let idle = || self.activity.idle_since().map_or(Duration::ZERO, |since| since.elapsed());
            while let Some(left) = longest.checked_sub(idle()) {
                tokio::time::sleep(left).await;
            }
        };
        tokio::select! {
            biased;
            _ = &mut self.evicted => None,
            outcome = work => Some(outcome),
            () = idle_too_long => None,
        }
    }
}

impl Activity {
    pub fn begin(&self) -> Working {
        locked(&self.0).0 += 1;
        Working(self.clone())
    }

    fn idle_since(&self) -> Option<Instant> {
        let (calls, since) = *locked(&self.0);
        (calls == 0).then_some(since)
    }
}

impl Drop for Working {
    fn drop(&mut self) {
        let mut state = locked(&self.0.0);
        *state = (state.0 - 1, Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use oneshot::error::TryRecvError;

    use super::*;

    fn kept(slots: &mut [ConnectionSlot]) -> String {
        let mark = |slot: &mut ConnectionSlot| {
            if slot.evicted.try_recv() == Err(TryRecvError::Empty) { '+' } else { '-' }
        };
        slots.iter_mut().map(mark).collect()
    }

    #[test]
    fn only_idleness_runs_a_slot_out() {
        let runtime = crate::flight::server::runtime().unwrap();
        let all = ConnectionSlots::new(2, 2);
        let busy = all.take('a').unwrap();
        let idle = all.take('a').unwrap();
        let brief = Duration::from_millis(5);
        let _working = busy.activity.begin();
        let work = async { tokio::time::sleep(10 * brief).await };
        assert_eq!(runtime.block_on(busy.keep_for(brief, work)), Some(()));
        assert_eq!(runtime.block_on(idle.keep_for(brief, std::future::pending::<()>())), None);
    }

    #[test]
    fn whoever_holds_the_most_makes_room() {
        let all = ConnectionSlots::new(4, 4);
        let mut slots: Vec<_> = "abbbcbb".chars().map(|owner| all.take(owner).unwrap()).collect();
        assert_eq!(kept(&mut slots), "+---+++");
    }

    #[test]
    fn an_owner_with_its_share_displaces_only_its_own_idle_connections() {
        let all = ConnectionSlots::new(9, 2);
        let mut slots: Vec<_> = "abb".chars().map(|owner| all.take(owner).unwrap()).collect();
        let _first = slots[1].activity.begin();
        slots.push(all.take('b').unwrap());
        assert_eq!(kept(&mut slots), "++-+");
        let _second = slots[3].activity.begin();
        assert!(all.take('b').is_none());
        slots.pop();
        assert!(all.take('b').is_some());
    }
}
