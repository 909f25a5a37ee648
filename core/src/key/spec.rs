//! A dataset's `kind` as a whole: alternatives in order of preference, each of one or more parts.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Hash, Item, Kind};
use crate::crypto::labels;
use crate::error::{choose, printable};
use crate::{Digest, Result, ensure, error};

const MAX_ALTERNATIVES: usize = 16;
const MAX_PARTS: usize = 16;

/// Under [`Fallback::IfMissing`] each alternative that a published row lacks doubles its later keys.
const MAX_ALTERNATIVES_IF_MISSING: usize = 6;

/// For each kind by name, the version or the revision of its rules.
pub type Rules = BTreeMap<String, String>;

#[derive(Clone)]
pub struct KeySpec {
    alternatives: Vec<Vec<&'static Kind>>,
    hash: Option<Hash>,
    fallback: Fallback,
}

/// When a later alternative may match.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fallback {
    #[default]
    Always,
    /// Only if the two rows have no earlier alternative that both fill.
    IfMissing,
}

/// One of the two parties.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Publisher,
    Querier,
}

impl Fallback {
    pub fn named(name: &str) -> Result<Self> {
        choose("fallback", name, &[Self::Always, Self::IfMissing], |fallback| fallback.name()).copied()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Always => "always",
            Self::IfMissing => "if_missing",
        }
    }

    pub fn is_always(&self) -> bool {
        *self == Self::Always
    }
}

impl KeySpec {
    /// Reads text such as `email | name, postal`.
    pub fn parse(text: &str) -> Result<Self> {
        let parts = |alternative: &str| alternative.split(',').map(Kind::named).collect::<Result<Vec<_>>>();
        let alternatives = text.split('|').map(parts).collect::<Result<Vec<_>>>()?;
        let small = alternatives.len() <= MAX_ALTERNATIVES
            && alternatives.iter().all(|parts| parts.len() <= MAX_PARTS);
        ensure!(
            small,
            BadArgument,
            "a key has at most {MAX_ALTERNATIVES} alternatives of {MAX_PARTS} columns"
        );
        Ok(Self { alternatives, hash: None, fallback: Fallback::Always })
    }

    pub fn with_fallback(self, fallback: Fallback) -> Result<Self> {
        ensure!(
            fallback.is_always() || (2..=MAX_ALTERNATIVES_IF_MISSING).contains(&self.alternatives.len()),
            BadArgument,
            "fallback := 'if_missing' needs a key of 2 to {MAX_ALTERNATIVES_IF_MISSING} alternatives, such as \
             'website | company'"
        );
        Ok(Self { fallback, ..self })
    }

    /// The same with a protocol's own hash in place of SHA-256.
    pub(crate) fn with_hash(self, hash: Hash) -> Self {
        Self { hash: Some(hash), ..self }
    }

    pub fn hash(&self) -> Option<Hash> {
        self.hash
    }

    /// A dataset's spec, if this release gives clean values the keys that the dataset's `rules` gave them.
    pub fn of_dataset(kind: &str, rules: &Rules) -> Result<Self> {
        let agrees = |kind: &Kind| rules.get(kind.name).is_some_and(|version| kind.agrees_with(version));
        Self::parse(kind).ok().filter(|spec| spec.kinds().all(agrees)).ok_or_else(|| {
            let kind = printable(kind, 200);
            let rules = printable(&format!("{rules:?}"), 200);
            error!(
                NotReady,
                "the dataset's kind '{kind}' follows rules of a version that this release lacks, {rules}; upgrade \
                 the older side, and if that is the publisher, have it call psi.refresh"
            )
        })
    }

    pub fn alternatives(&self) -> &[Vec<&'static Kind>] {
        &self.alternatives
    }

    /// The version of each kind that it uses, for a manifest.
    pub fn rules(&self) -> Rules {
        self.kinds().map(|kind| (kind.name.to_owned(), kind.version.to_owned())).collect()
    }

    /// The revision of each kind that it uses.
    pub fn revisions(&self) -> Rules {
        self.kinds().map(|kind| (kind.name.to_owned(), kind.revision.to_owned())).collect()
    }

    /// The most items that one row can have.
    pub fn most_items(&self, side: Side) -> usize {
        match (self.fallback, side) {
            (Fallback::IfMissing, Side::Publisher) => 1 << (self.alternatives.len() - 1),
            _ => self.alternatives.len(),
        }
    }

    /// A row's items for one alternative. Bit `n` of `filled` is set if the row fills the earlier alternative `n`.
    ///
    /// Under [`Fallback::IfMissing`] a querier's item says which earlier alternatives its row fills, and a
    /// publisher has an item for each such set that shares none with its own row's. So the querier still pays
    /// for one key, and a match does not tell it which of the others the publisher's row fills.
    pub fn items(
        &self,
        side: Side,
        alternative: usize,
        filled: u16,
        parts: &[Item],
    ) -> impl Iterator<Item = Item> {
        let (sets, barred) = match (self.fallback, side) {
            (Fallback::Always, _) => (0..1, 0),
            (Fallback::IfMissing, Side::Querier) => (filled..filled + 1, 0),
            (Fallback::IfMissing, Side::Publisher) => (0..1 << alternative, filled),
        };
        sets.filter(move |set| set & barred == 0)
            .map(move |set| self.item(alternative as u8, set as u8, parts))
    }

    /// Parts have a fixed width, so no two lists of them run together.
    fn item(&self, alternative: u8, querier_fills: u8, parts: &[Item]) -> Item {
        match (&self.alternatives[..], parts, querier_fills) {
            ([_], [only], _) => *only,
            (_, _, 0) => Digest::of_all(&[labels::KEY, &[alternative], parts.as_flattened()]).0,
            _ => {
                Digest::of_all(&[labels::FALLBACK_KEY, &[alternative, querier_fills], parts.as_flattened()]).0
            }
        }
    }

    fn kinds(&self) -> impl Iterator<Item = &'static Kind> {
        self.alternatives.iter().flatten().copied()
    }
}

impl fmt::Display for KeySpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = |parts: &Vec<&Kind>| parts.iter().map(|kind| kind.name).collect::<Vec<_>>().join(", ");
        f.write_str(&self.alternatives.iter().map(parts).collect::<Vec<_>>().join(" | "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_rules_are_refused() {
        let spec = KeySpec::parse("EMAIL|text,exact").unwrap();
        assert_eq!(spec.to_string(), "email | text, exact");
        assert!(KeySpec::of_dataset(&spec.to_string(), &spec.rules()).is_ok());
        let mut newer = spec.rules();
        newer.insert("text".into(), "99".into());
        assert!(KeySpec::of_dataset(&spec.to_string(), &newer).is_err());
        assert!(KeySpec::of_dataset("email | passport", &spec.rules()).is_err());
    }

    #[test]
    fn other_outside_data_is_no_reason_to_refuse() {
        let rules = |version: &str| Rules::from([("domain".to_owned(), version.to_owned())]);
        assert!(KeySpec::of_dataset("domain", &rules("1+psl-2.0.0")).is_ok());
        assert!(KeySpec::of_dataset("domain", &rules("1")).is_ok());
        assert!(KeySpec::of_dataset("domain", &rules("10+psl-2.1.281")).is_err());
        assert!(KeySpec::of_dataset("domain", &Rules::new()).is_err());
    }

    #[test]
    fn if_missing_matches_only_rows_that_fill_no_earlier_alternative_both() {
        let spec = KeySpec::parse("text|text|text|text").unwrap().with_fallback(Fallback::IfMissing).unwrap();
        let items = |side, filled| spec.items(side, 3, filled, &[[7; 32]]).collect::<Vec<_>>();
        for theirs in 0..8 {
            let published = items(Side::Publisher, theirs);
            assert!(published.len() <= spec.most_items(Side::Publisher));
            for ours in 0..8 {
                let [asked] = items(Side::Querier, ours)[..] else { panic!("a querier pays for one key") };
                assert_eq!(published.contains(&asked), theirs & ours == 0);
            }
        }
    }
}
