//! What a dataset discloses to a partner.

use psi_core::key::Fallback;
use psi_core::policy::Reveal;
use psi_core::registry::Protocol;
use serde::{Deserialize, Serialize};

use super::circuit_recipe::CircuitRecipe;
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
    #[serde(default)]
    sums: Vec<String>,
    #[serde(default)]
    show_totals: bool,
    /// Present if rows have time.
    #[serde(default)]
    tick_seconds: Option<u64>,
    #[serde(default)]
    time_columns: Vec<String>,
    #[serde(default)]
    person: Option<String>,
}

impl Disclosure {
    pub fn of(recipe: &Recipe) -> Self {
        let circuit = recipe.circuit.as_ref();
        Self {
            reveal: recipe.reveal,
            share: recipe.share.clone(),
            several_rows: recipe.several_rows,
            group_by: recipe.group_by.clone(),
            min_group: recipe.min_group,
            protocol: recipe.protocol.clone(),
            fallback: recipe.fallback,
            sums: circuit.map_or(Vec::new(), |circuit| circuit.outline.sums.clone()),
            show_totals: circuit.is_some_and(|circuit| circuit.show_totals),
            tick_seconds: circuit
                .and_then(|circuit| Some(circuit.outline.time.as_ref()?.period.tick_seconds)),
            time_columns: circuit.map_or(Vec::new(), CircuitRecipe::time_columns),
            person: circuit.and_then(|circuit| circuit.outline.person.clone()),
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
        if let Some(column) = self.sums.iter().find(|column| !old.sums.contains(column)) {
            return Some(format!("sum has the new column \"{column}\""));
        }
        if self.show_totals && !old.show_totals {
            return Some("show_totals gives exact figures of each group".to_owned());
        }
        if self.tick_seconds.is_some_and(|seconds| old.tick_seconds.is_none_or(|old| seconds < old)) {
            return Some("its rows have time, at a finer resolution than before".to_owned());
        }
        if let Some(column) = self.time_columns.iter().find(|column| !old.time_columns.contains(column)) {
            return Some(format!("its rows take their time from the new column \"{column}\""));
        }
        if let Some(column) = old.person.as_ref().filter(|_| self.person != old.person) {
            return Some(format!("without person := '{column}', the noise would hide less than a person"));
        }
        // Only a circuit keeps to a grant's noise whatever the partner does.
        let weakness =
            |name| Protocol::named(name).ok().map(|protocol| (protocol.budget, !protocol.is_circuit()));
        let is_weaker = weakness(&self.protocol) > weakness(&old.protocol);
        is_weaker.then(|| format!("protocol '{}' is weaker than '{}'", self.protocol, old.protocol))
    }
}
