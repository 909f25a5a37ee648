//! What a partner has been charged, and the charge that makes a [`Permit`].

use serde::{Deserialize, Serialize};

use super::terms::{Terms, Time, Usage};
use crate::{Digest, Result, ensure};

/// Charges are kept exactly up to this many; past it the closest in time are merged.
const MAX_CHARGES: usize = 1000;
const MAX_RECEIPTS: usize = 200;

/// Everything that one partner was ever charged for one dataset, oldest first.
///
/// Charges outside the window are kept, since a later grant may have a longer one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    charges: Vec<Charge>,
    /// The digests of the latest requests that came as files.
    receipts: Vec<Digest>,
    pub epsilon: u64,
}

/// A charge is stored as the list `[time, usage]` or `[time, usage, seen_ahead_at]`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredCharge", into = "StoredCharge")]
struct Charge {
    time: Time,
    usage: Usage,
    /// What the clock read when `time` was first seen to lie in the future.
    ///
    /// Either the clock was fast then, or it is slow now, and nothing says which. So the charge counts from this
    /// reading for as long as `time` is in the future, and from `time` if the clock gets there within the period.
    seen_ahead_at: Option<Time>,
}

#[derive(Serialize, Deserialize)]
struct StoredCharge(Time, Usage, #[serde(default, skip_serializing_if = "Option::is_none")] Option<Time>);

/// The right to have a number of keys evaluated. It cannot be copied or made by other means.
#[derive(Debug)]
pub struct Permit {
    is_repeat: bool,
    keys_left: u64,
}

impl Spending {
    /// What counts against `terms` at `now`.
    pub fn used(&self, terms: &Terms, now: Time) -> Usage {
        let start = window_start(terms, now);
        let recent = self.charges.iter().filter(|charge| charge.counts_from(now) > start);
        recent.fold(Usage::default(), |total, charge| total.plus(charge.usage))
    }

    /// The spending of two accounts together, to be read and not stored.
    pub fn plus(mut self, other: &Spending) -> Spending {
        self.charges.extend(&other.charges);
        self.receipts.extend(&other.receipts);
        self.epsilon = self.epsilon.saturating_add(other.epsilon);
        self
    }

    pub fn has_paid(&self, receipt: Digest) -> bool {
        self.receipts.contains(&receipt)
    }

    /// Refuses a query of `keys` keys that does not fit whole.
    pub fn admit(&self, terms: &Terms, now: Time, keys: u64) -> Result<()> {
        let advice =
            "it was not charged; wait for earlier queries to leave the period, or ask the publisher for more";
        let used = self.used(terms, now);
        let left = terms.keys_left(used);
        ensure!(
            keys <= left,
            BudgetSpent,
            "the query needs {keys} keys and the budget has {left} of {} left (max_keys); {advice}",
            terms.max_keys
        );
        ensure!(
            terms.queries_left(used) != Some(0),
            BudgetSpent,
            "the budget of queries is spent after {} (max_queries); {advice}",
            used.queries
        );
        ensure!(
            terms.epsilon_left(self.epsilon).is_none_or(|left| terms.epsilon <= Some(left)),
            BudgetSpent,
            "the privacy budget is spent (max_epsilon), and it is for life; the query was not charged"
        );
        Ok(())
    }

    /// Charges one query. `elsewhere` is what the same partner has spent in its other accounts.
    ///
    /// `commit` must make the new spending durable; if it says that another charge came first, there is no
    /// permit and the caller starts again from what that one left.
    ///
    /// A request whose `receipt` is known gets the same answer as before, so it is free.
    pub fn charge(
        mut self,
        elsewhere: &Spending,
        terms: &Terms,
        now: Time,
        keys: u64,
        receipt: Option<Digest>,
        commit: impl FnOnce(&Spending) -> Result<bool>,
    ) -> Result<Option<Permit>> {
        let total = self.clone().plus(elsewhere);
        if receipt.is_some_and(|receipt| total.has_paid(receipt)) {
            return Ok(Some(Permit { keys_left: keys, is_repeat: true }));
        }
        total.admit(terms, now, keys)?;
        self.epsilon = self.epsilon.saturating_add(terms.epsilon.unwrap_or(0));
        self.receipts.extend(receipt);
        self.receipts.drain(..self.receipts.len().saturating_sub(MAX_RECEIPTS));
        self.accept_clock(window_start(terms, now), now);
        // A clock that was set back must not make a charge look older than the one before it.
        let time = self.charges.last().map_or(now, |latest| now.max(latest.time));
        self.charges.push(Charge { time, usage: Usage { keys, queries: 1 }, seen_ahead_at: None });
        self.notice_clock(now);
        self.merge_closest(now);
        Ok(commit(&self)?.then_some(Permit { keys_left: keys, is_repeat: false }))
    }

    /// Starts the period of each charge that lies in the future. True if there is a change to store.
    pub fn notice_clock(&mut self, now: Time) -> bool {
        let mut changed = false;
        for charge in self.charges.iter_mut().filter(|charge| charge.time > now) {
            if charge.seen_ahead_at.is_none_or(|seen| seen > now) {
                charge.seen_ahead_at = Some(now);
                changed = true;
            }
        }
        changed
    }

    /// A charge that has left the window by today's clock must not count again when its own time comes.
    fn accept_clock(&mut self, window_start: Time, now: Time) {
        for charge in self.charges.iter_mut().filter(|charge| charge.counts_from(now) <= window_start) {
            charge.time = charge.counts_from(now);
            charge.seen_ahead_at = None;
        }
        self.charges.sort_by_key(|charge| charge.time);
    }

    /// Moves the earlier of two charges to the later one's time, which can only delay its release.
    fn merge_closest(&mut self, now: Time) {
        if self.charges.len() <= MAX_CHARGES {
            return;
        }
        // Measured from the charge before the pair, so that a merged charge is not moved again and again.
        let span = |&i: &usize| self.charges[i + 1].time - self.charges[i - 1].time;
        if let Some(i) = (1..self.charges.len() - 1).min_by_key(span) {
            let earlier = self.charges.remove(i);
            let later = &mut self.charges[i];
            later.usage = later.usage.plus(earlier.usage);
            later.seen_ahead_at = later.seen_ahead_at.map(|seen| seen.max(earlier.counts_from(now)));
        }
    }
}

impl Charge {
    fn counts_from(&self, now: Time) -> Time {
        if self.time <= now { self.time } else { self.seen_ahead_at.unwrap_or(now) }
    }
}

impl From<StoredCharge> for Charge {
    fn from(StoredCharge(time, usage, seen_ahead_at): StoredCharge) -> Self {
        Self { time, usage, seen_ahead_at }
    }
}

impl From<Charge> for StoredCharge {
    fn from(charge: Charge) -> Self {
        Self(charge.time, charge.usage, charge.seen_ahead_at)
    }
}

impl Permit {
    pub fn is_repeat(&self) -> bool {
        self.is_repeat
    }

    pub fn keys_left(&self) -> u64 {
        self.keys_left
    }

    pub(crate) fn spend(&mut self, keys: u64) -> Result<()> {
        ensure!(
            keys <= self.keys_left,
            Malformed,
            "the query sent more keys than it announced and was charged for"
        );
        self.keys_left -= keys;
        Ok(())
    }

    #[cfg(test)]
    pub(crate) fn for_tests(keys: u64) -> Self {
        Self { keys_left: keys, is_repeat: false }
    }
}

fn window_start(terms: &Terms, now: Time) -> Time {
    let window = i64::try_from(terms.period).unwrap_or(i64::MAX).saturating_mul(1_000_000);
    now.saturating_sub(window)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Time = 1_000_000;
    const YEAR: Time = 365 * 86_400 * SECOND;

    fn charge(spending: &mut Spending, terms: &Terms, now: Time, keys: u64) -> bool {
        spending.notice_clock(now);
        let before = spending.clone();
        let commit = |new: &Spending| {
            *spending = new.clone();
            Ok(true)
        };
        before.charge(&Spending::default(), terms, now, keys, None, commit).is_ok()
    }

    #[test]
    fn the_window_rolls_and_a_refusal_costs_nothing() {
        let terms = Terms { max_keys: 10, max_queries: Some(3), period: 60, ..Terms::default() };
        let mut spending = Spending::default();
        assert!(charge(&mut spending, &terms, 0, 6));
        assert!(!charge(&mut spending, &terms, SECOND, 5));
        assert!(charge(&mut spending, &terms, 2 * SECOND, 4));
        assert!(charge(&mut spending, &terms, 3 * SECOND, 0));
        assert!(!charge(&mut spending, &terms, 4 * SECOND, 0));
        assert_eq!(spending.used(&terms, 60 * SECOND), Usage { keys: 4, queries: 2 });
        assert!(charge(&mut spending, &terms, 60 * SECOND, 6));
    }

    #[test]
    fn a_charge_made_by_a_fast_clock_counts_for_one_period() {
        let terms = Terms { max_keys: 10, period: 60, ..Terms::default() };
        let mut spending = Spending::default();
        assert!(charge(&mut spending, &terms, YEAR, 10));
        assert!(!charge(&mut spending, &terms, 0, 1));
        assert!(!charge(&mut spending, &terms, 59 * SECOND, 1));
        assert!(charge(&mut spending, &terms, 60 * SECOND, 10));
        assert!(charge(&mut spending, &terms, 120 * SECOND, 10));
        assert_eq!(spending.used(&terms, YEAR), Usage::default());
    }

    #[test]
    fn setting_the_clock_back_and_right_again_frees_nothing() {
        let terms = Terms { max_keys: 10, period: 60, ..Terms::default() };
        let mut spending = Spending::default();
        assert!(charge(&mut spending, &terms, YEAR, 6));
        assert!(!charge(&mut spending, &terms, 0, 5));
        assert!(charge(&mut spending, &terms, SECOND, 4));
        assert!(!charge(&mut spending, &terms, YEAR + 2 * SECOND, 1));
    }

    #[test]
    fn merging_never_forgets_a_charge_early() {
        let terms = Terms { max_keys: u64::MAX, max_queries: None, period: 1000, ..Terms::default() };
        let mut spending = Spending::default();
        (1..=3000).for_each(|i| assert!(charge(&mut spending, &terms, i * SECOND, 1)));
        assert_eq!(spending.charges.len(), MAX_CHARGES);
        assert!((1000..1010).contains(&spending.used(&terms, 3000 * SECOND).keys));
        assert_eq!(spending.used(&Terms { period: 9999, ..terms }, 3000 * SECOND).keys, 3000);
    }

    #[test]
    fn a_lost_race_gives_no_permit() {
        let terms = Terms { max_keys: 1, max_queries: None, period: 1, ..Terms::default() };
        let nothing = Spending::default();
        assert!(nothing.clone().charge(&nothing, &terms, 0, 1, None, |_| Ok(false)).unwrap().is_none());
    }
}
