//! What a dataset discloses to a partner.

use psi_core::key::Fallback;
use psi_core::policy::Reveal;
use psi_core::registry::Protocol;
use serde::{Deserialize, Serialize};

use super::recipe::Recipe;

/// The options of `publish` that decide what a partner can learn.
#[derive(Clone, Serialize, Deserialize)]
pub struct Disclosure {
    reveal: Reveal,
    share: Vec<String>,
    several_rows: bool,
    group_by: Option<String>,
    min_group: u64,
    protocol: String,
    #[serde(default)]
    fallback: Fallback,
}

impl Disclosure {
    pub fn of(recipe: &Recipe) -> Self {
        Self {
            reveal: recipe.reveal,
            share: recipe.share.clone(),
            several_rows: recipe.several_rows,
            group_by: recipe.group_by.clone(),
            min_group: recipe.min_group,
            protocol: recipe.protocol.clone(),
            fallback: recipe.fallback,
        }
    }

    /// In words, a way in which this discloses more than `old`. `None` if there is none.
    pub fn beyond(&self, old: &Self) -> Option<String> {
        // A count has no threshold or noise, and an aggregate has sums: each tells what the other does not.
        if self.reveal != old.reveal && old.reveal != Reveal::Matches {
            return Some(format!("reveal := '{}' in place of '{}'", self.reveal.name(), old.reveal.name()));
        }
        if let Some(column) = self.share.iter().find(|column| !old.share.contains(column)) {
            return Some(format!("share has the new column \"{column}\""));
        }
        if self.several_rows && !old.several_rows && !self.share.is_empty() {
            return Some("on_duplicate := 'all' shares more rows of a key".to_owned());
        }
        if self.fallback == Fallback::Always && old.fallback == Fallback::IfMissing {
            return Some("fallback := 'always' matches rows that 'if_missing' keeps apart".to_owned());
        }
        if let Some(column) = &self.group_by {
            if self.group_by != old.group_by {
                return Some(format!("group_by := '{column}' is another grouping"));
            }
            if self.min_group < old.min_group {
                return Some(format!("min_group := {} in place of {}", self.min_group, old.min_group));
            }
        }
        let budget = |name| Protocol::named(name).ok().map(|protocol| protocol.budget);
        let is_weaker = budget(&self.protocol) > budget(&old.protocol);
        is_weaker.then(|| format!("protocol '{}' is weaker than '{}'", self.protocol, old.protocol))
    }
}
