//! What a querier wants added up.

use psi_core::dataset::Description;
use psi_core::policy::Reveal;
use psi_core::protocol::circuit::ReleaseTerms;
use psi_core::{Result, ensure, error};

use crate::rows::amounts::Bound;
use crate::rows::input::InputColumn;
use crate::state::circuit_recipe::OnExcess;

#[derive(Default)]
pub struct AggregateOptions {
    pub sums: Vec<String>,
    pub group_by: Vec<String>,
    /// For each sum, the most that one key may add to it or take from it.
    pub bounds: Option<Vec<Bound>>,
    /// This and the rest are for a circuit alone.
    pub person: Option<String>,
    pub event_time: Option<String>,
    pub max_rows: Option<usize>,
    pub on_excess: Option<OnExcess>,
}

impl AggregateOptions {
    /// Whether it asks for more than a count of all keys.
    pub fn has_columns(&self) -> bool {
        self.columns().next().is_some()
    }

    /// The columns that follow the key's in the input.
    pub fn columns(&self) -> impl Iterator<Item = InputColumn> {
        let texts = self.group_by.iter().chain(&self.person).cloned().map(InputColumn::as_text);
        let time = self.event_time.clone().map(InputColumn::typed);
        self.sums.iter().cloned().map(InputColumn::typed).chain(texts).chain(time)
    }

    /// Refuses what only a circuit can do, for a version that has another protocol.
    pub fn check_without_circuit(&self, description: &Description) -> Result<()> {
        let given = [
            ("group_by with several columns", self.group_by.len() > 1),
            ("person", self.person.is_some()),
            ("event_time", self.event_time.is_some()),
            ("max_rows", self.max_rows.is_some()),
            ("on_excess", self.on_excess.is_some()),
        ];
        let Some((option, _)) = given.into_iter().find(|(_, is_given)| *is_given) else { return Ok(()) };
        Err(error!(
            BadArgument,
            "{option} needs a dataset of protocol 'circuit', which '{}' is not", description.dataset
        ))
    }

    /// Refuses what a circuit's publisher would, or would answer only with noise that drowns everything.
    pub fn check_for(&self, description: &Description, terms: &ReleaseTerms) -> Result<()> {
        ensure!(
            description.parameters.reveal == Reveal::Aggregate
                || (self.sums.is_empty() && self.group_by.is_empty()),
            NotAllowed,
            "dataset '{}' reveals only a count, so it takes no sum or group_by",
            description.dataset
        );
        ensure!(
            terms.epsilon.is_none() || self.sums.is_empty() || self.bounds.is_some(),
            NotAllowed,
            "this grant adds noise (epsilon), so it needs max_value := the most that one key may add to each sum"
        );
        Ok(())
    }

    /// What stands for these options in the digests of saved runs and pending requests. It must never change.
    pub fn digest_text(&self) -> String {
        let Some(bounds) = &self.bounds else { return format!("{} None", self.sums.len()) };
        let bounds: Vec<_> = bounds.iter().map(|bound| format!("Amount({})", bound.amount.0)).collect();
        format!("{} Some([{}])", self.sums.len(), bounds.join(", "))
    }
}

/// What stands for a group's name in the same digests.
pub fn group_digest_text(name: Option<&str>) -> String {
    name.map_or("None".to_owned(), |name| format!("Some({name:?})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_and_names_are_digested_as_in_the_first_release() {
        let text = |bounds| {
            AggregateOptions { sums: vec![String::new(); 2], bounds, ..Default::default() }.digest_text()
        };
        assert_eq!(text(None), "2 None");
        assert_eq!(
            text(Bound::parse_list("0.000000005, 0.00000007", 2).ok()),
            "2 Some([Amount(5), Amount(70)])"
        );
        assert_eq!(group_digest_text(None), "None");
        assert_eq!(group_digest_text(Some("é'\"\\\n\u{301}\u{200b}")), r#"Some("é'\"\\\n\u{301}\u{200b}")"#);
    }
}
