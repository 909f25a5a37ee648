//! What a partner may ask of a dataset.

use psi_core::Result;
use psi_core::policy::{Spending, Terms, epsilon_of};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::database::Database;
use super::dataset::Dataset;
use super::disclosure::Disclosure;
use super::partner::Partner;
use super::recipe::Recipe;
use super::record::Record;
use super::store::Table;

/// One partner's right to query one dataset.
#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    #[serde(flatten)]
    pub terms: Terms,
    /// The [`Partner::id`] and the [`Dataset::id`] that it was made for.
    #[serde(default)]
    pub partner_id: String,
    #[serde(default)]
    pub dataset_id: String,
    /// What the dataset disclosed then.
    #[serde(default)]
    pub disclosure: Option<Disclosure>,
    /// The shared columns that the partner gets. A grant that a release up to 0.3.0 made has them all.
    #[serde(default)]
    pub share: Option<Vec<String>>,
    /// Whether it admits only queries that report their matches.
    #[serde(default)]
    pub mutual: bool,
    /// Drawn for a new grant, and again when either of those changes. The grant's secret follows from it.
    #[serde(default)]
    pub secret_id: String,
}

impl Record for Grant {
    const TABLE: Table = Table::Grants;
}

impl Record for Spending {
    const TABLE: Table = Table::Spending;
}

impl Grant {
    /// Whether this is still the dataset and the partner that it was made for.
    ///
    /// A grant that commits after either was removed, or after the dataset came to disclose more, is void.
    pub fn holds_for(&self, dataset: &Dataset, partner: &Partner) -> bool {
        let disclosed = self.disclosure_of(&dataset.recipe);
        self.dataset_id == dataset.id
            && self.partner_id == partner.id
            && self.disclosure.as_ref().is_none_or(|granted| disclosed.beyond(granted).is_none())
    }

    /// What a dataset of this recipe would disclose under it.
    pub fn disclosure_of(&self, recipe: &Recipe) -> Disclosure {
        Disclosure::of(&Recipe { share: self.columns(&recipe.share), ..recipe.clone() })
    }

    /// Those of a dataset's shared columns that the partner gets.
    pub fn columns(&self, shared: &[String]) -> Vec<String> {
        let is_granted =
            |column: &&String| self.share.as_ref().is_none_or(|granted| granted.contains(column));
        shared.iter().filter(is_granted).cloned().collect()
    }

    /// The terms in force.
    pub fn for_audit(&self, dataset: Option<&Dataset>) -> Value {
        let terms = dataset.map_or(self.terms.clone(), |dataset| dataset.terms_in_force(&self.terms));
        let expires = terms.expires.and_then(|time| jiff::Timestamp::from_microsecond(time).ok());
        json!({
            "max_keys": terms.max_keys,
            "max_queries": terms.max_queries,
            "period_seconds": terms.period,
            "expires": expires.map(|time| time.to_string()),
            "min_count": terms.min_count,
            "epsilon": terms.epsilon.map(epsilon_of),
            "max_epsilon": terms.max_epsilon.map(epsilon_of),
            "trust": terms.trust(),
            "max_bytes": terms.max_bytes,
            "share": dataset.map(|dataset| self.columns(&dataset.recipe.share)),
            "mutual": self.mutual,
        })
    }
}

/// The key of a grant. With an account in place of the partner, it is the key of what was spent.
pub fn grant_key(dataset: &str, partner: &str) -> String {
    format!("{dataset}.{partner}")
}

/// The dataset and the partner.
pub fn grant_parties(key: &str) -> (&str, &str) {
    key.split_once('.').unwrap_or((key, ""))
}

impl Database {
    /// The keys of the grants, or of the spending, whose dataset and partner `wanted` picks.
    pub(crate) fn keys_where<R: Record>(&self, wanted: impl Fn((&str, &str)) -> bool) -> Result<Vec<String>> {
        let keys = self.store.list(R::TABLE)?.into_iter().map(|(key, _)| key);
        let mut keys: Vec<_> = keys.filter(|key| wanted(grant_parties(key))).collect();
        keys.sort();
        Ok(keys)
    }

    pub(crate) fn remove_where<R: Record>(&self, doomed: impl Fn((&str, &str)) -> bool) -> Result<()> {
        self.keys_where::<R>(doomed)?.iter().try_for_each(|key| self.remove::<R>(key))
    }
}
