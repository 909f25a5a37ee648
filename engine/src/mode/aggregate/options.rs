//! What a querier wants added up.

use psi_core::protocol::aggregate::{Amount, MAX_SUMS};
use psi_core::{Result, ensure, error};

use crate::rows::columns;
use crate::rows::input::InputColumn;

pub struct AggregateOptions {
    pub sums: Vec<String>,
    pub group_by: Option<String>,
    /// For each sum, the most that one key may add to it or take from it.
    pub bounds: Option<Vec<Amount>>,
}

impl AggregateOptions {
    /// From the texts of `sum`, `group_by` and `max_value`.
    pub fn parse(sum: Option<&str>, group_by: Option<&str>, max_value: Option<&str>) -> Result<Self> {
        let sums = sum.map_or(Ok(Vec::new()), |text| columns::list("sum", text))?;
        ensure!(sums.len() <= MAX_SUMS, BadArgument, "sum takes at most {MAX_SUMS} columns");
        let group_by = group_by.map(|text| columns::single("group_by", text)).transpose()?;
        let bounds = max_value.map(|text| parse_bounds(text, sums.len())).transpose()?;
        Ok(Self { sums, group_by, bounds })
    }

    /// Whether it asks for more than a count of all keys.
    pub fn has_columns(&self) -> bool {
        self.columns().next().is_some()
    }

    /// The columns that follow the key's in the input.
    pub fn columns(&self) -> impl Iterator<Item = InputColumn> {
        let group = self.group_by.clone().map(InputColumn::as_text);
        self.sums.iter().cloned().map(InputColumn::typed).chain(group)
    }

    /// What stands for these options in the digests of saved runs and pending requests. It must never change.
    pub fn digest_text(&self) -> String {
        let Some(bounds) = &self.bounds else { return format!("{} None", self.sums.len()) };
        let bounds: Vec<_> = bounds.iter().map(|bound| format!("Amount({})", bound.0)).collect();
        format!("{} Some([{}])", self.sums.len(), bounds.join(", "))
    }
}

/// What stands for a group's name in the same digests.
pub fn group_digest_text(name: Option<&str>) -> String {
    name.map_or("None".to_owned(), |name| format!("Some({name:?})"))
}

fn parse_bounds(text: &str, sums: usize) -> Result<Vec<Amount>> {
    let positive = |text| Amount::parse(text).filter(|bound| bound.0 > 0);
    let bounds: Option<Vec<_>> = text.split(',').map(positive).collect();
    bounds.filter(|bounds| bounds.len() == sums).ok_or_else(|| {
        error!(BadArgument, "max_value must list a positive number for each column of sum, such as '500, 5'")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_and_names_are_digested_as_in_the_first_release() {
        let text = |bounds| AggregateOptions::parse(Some("a, b"), None, bounds).unwrap().digest_text();
        assert_eq!(text(None), "2 None");
        assert_eq!(text(Some("0.000000005, 0.00000007")), "2 Some([Amount(5), Amount(70)])");
        assert_eq!(group_digest_text(None), "None");
        assert_eq!(group_digest_text(Some("é'\"\\\n\u{301}\u{200b}")), r#"Some("é'\"\\\n\u{301}\u{200b}")"#);
    }
}
