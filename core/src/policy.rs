//! Grants and budgets. Evaluating under a dataset's key takes a [`Permit`], and only a charge makes one.

use serde::{Deserialize, Serialize};

use crate::{Digest, Result, ensure};

/// Microseconds since 1970, UTC.
pub type Time = i64;

/// Epsilon is counted in billionths, so that ten times 0.1 is exactly 1.
pub const EPSILON_UNITS: u64 = 1_000_000_000;

/// Charges are kept exactly up to this many; past it the closest in time are merged.
const MAX_CHARGES: usize = 1000;
const MAX_RECEIPTS: usize = 200;

/// What a publisher allows one partner on one dataset.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub max_keys: u64,
    pub max_queries: Option<u64>,
    /// The length of the rolling window, in seconds.
    pub period: u64,
    pub expires: Option<Time>,
    /// An aggregate's cell with fewer matches is withheld.
    pub min_count: Option<u64>,
    /// What each query spends, and all may spend for life, in [`EPSILON_UNITS`].
    pub epsilon: Option<u64>,
    pub max_epsilon: Option<u64>,
    /// Whether the partner is trusted to follow a protocol that cannot hold it to its budget.
    #[serde(default)]
    pub honest: bool,
}

/// Everything that one partner was ever charged for one dataset, oldest first.
///
/// Charges outside the window are kept, since a later grant may have a longer one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    charges: Vec<(Time, Usage)>,
    /// The digests of the latest requests that came as files.
    receipts: Vec<Digest>,
    pub epsilon: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub keys: u64,
    pub queries: u64,
}

/// The right to have a number of keys evaluated. It cannot be copied or made by other means.
#[derive(Debug)]
pub struct Permit {
    is_repeat: bool,
    keys_left: u64,
}

impl Terms {
    pub fn keys_left(&self, used: Usage) -> u64 {
        self.max_keys.saturating_sub(used.keys)
    }

    pub fn queries_left(&self, used: Usage) -> Option<u64> {
        self.max_queries.map(|max| max.saturating_sub(used.queries))
    }

    pub fn epsilon_left(&self, spending: &Spending) -> Option<u64> {
        self.max_epsilon.map(|max| max.saturating_sub(spending.epsilon))
    }

    /// Refuses a query of `keys` keys that does not fit whole.
    pub fn admit(&self, used: Usage, keys: u64) -> Result<()> {
        let advice =
            "it was not charged; wait for earlier queries to leave the period, or ask the publisher for more";
        let (max, left) = (self.max_keys, self.keys_left(used));
        ensure!(
            keys <= left,
            BudgetSpent,
            "the query needs {keys} keys and the budget has {left} of {max} left (max_keys); {advice}"
        );
        let queries = used.queries;
        ensure!(
            self.queries_left(used) != Some(0),
            BudgetSpent,
            "the budget of queries is spent after {queries} (max_queries); {advice}"
        );
        Ok(())
    }
}

impl Spending {
    /// What counts against `terms` at `now`.
    pub fn used(&self, terms: &Terms, now: Time) -> Usage {
        let window = i64::try_from(terms.period).unwrap_or(i64::MAX).saturating_mul(1_000_000);
        let recent = self.charges.iter().filter(|(time, _)| *time > now.saturating_sub(window));
        recent.fold(Usage::default(), |total, (_, usage)| total.plus(*usage))
    }

    /// Charges one query. `commit` must make the new spending durable; if it says that another charge
    /// came first, there is no permit and the caller starts again from what that one left.
    ///
    /// A request whose `receipt` is known gets the same answer as before, so it is free.
    pub fn charge(
        mut self,
        terms: &Terms,
        now: Time,
        keys: u64,
        receipt: Option<Digest>,
        commit: impl FnOnce(&Spending) -> Result<bool>,
    ) -> Result<Option<Permit>> {
        if receipt.is_some_and(|receipt| self.receipts.contains(&receipt)) {
            return Ok(Some(Permit { keys_left: keys, is_repeat: true }));
        }
        terms.admit(self.used(terms, now), keys)?;
        ensure!(
            terms.epsilon_left(&self).is_none_or(|left| terms.epsilon <= Some(left)),
            BudgetSpent,
            "the privacy budget is spent (max_epsilon), and it is for life; the query was not charged"
        );
        self.epsilon = self.epsilon.saturating_add(terms.epsilon.unwrap_or(0));
        self.receipts.extend(receipt);
        self.receipts.drain(..self.receipts.len().saturating_sub(MAX_RECEIPTS));
        // A clock that was set back must not make a charge look older than the one before it.
        let time = self.charges.last().map_or(now, |(latest, _)| now.max(*latest));
        self.charges.push((time, Usage { keys, queries: 1 }));
        self.merge_closest();
        Ok(commit(&self)?.then_some(Permit { keys_left: keys, is_repeat: false }))
    }

    /// Moves the earlier of two charges to the later one's time, which can only delay its release.
    fn merge_closest(&mut self) {
        if self.charges.len() <= MAX_CHARGES {
            return;
        }
        // Measured from the charge before the pair, so that a merged charge is not moved again and again.
        let span = |&i: &usize| self.charges[i + 1].0 - self.charges[i - 1].0;
        if let Some(i) = (1..self.charges.len() - 1).min_by_key(span) {
            let (_, earlier) = self.charges.remove(i);
            self.charges[i].1 = self.charges[i].1.plus(earlier);
        }
    }
}

impl Usage {
    fn plus(self, other: Usage) -> Usage {
        Usage {
            keys: self.keys.saturating_add(other.keys),
            queries: self.queries.saturating_add(other.queries),
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Time = 1_000_000;

    fn charge(spending: &mut Spending, terms: &Terms, now: Time, keys: u64) -> bool {
        let before = spending.clone();
        let commit = |new: &Spending| {
            *spending = new.clone();
            Ok(true)
        };
        before.charge(terms, now, keys, None, commit).is_ok()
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
        assert!(Spending::default().charge(&terms, 0, 1, None, |_| Ok(false)).unwrap().is_none());
    }
}
