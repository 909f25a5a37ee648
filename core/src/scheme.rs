//! A dataset's `kind` as a whole: alternatives in order of preference, each of one or more parts.

use std::collections::BTreeMap;
use std::fmt;

use crate::error::printable;
use crate::key::{Hash, Item, Kind};
use crate::protocol::openmined;
use crate::{Digest, Result, ensure, error, labels};

const MAX_ALTERNATIVES: usize = 16;
const MAX_PARTS: usize = 16;

#[derive(Clone)]
pub struct Scheme(Vec<Vec<&'static Kind>>, Option<Hash>);

impl Scheme {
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
        Ok(Self(alternatives, None))
    }

    /// OpenMined's clients hash a key's bytes their own way, and know of no composite key.
    pub fn for_protocol(self, protocol: &str) -> Result<Self> {
        if protocol != openmined::NAME {
            return Ok(self);
        }
        let advice = "join the parts into one text in the source, as the other side does";
        ensure!(
            self.0.concat().len() == 1,
            BadArgument,
            "protocol '{protocol}' takes a key of one column; {advice}"
        );
        Ok(Self(self.0, Some(openmined::item)))
    }

    pub fn hash(&self) -> Option<Hash> {
        self.1
    }

    /// A dataset's scheme, if this release has the very rules that its keys were made by.
    pub fn of_dataset(kind: &str, rules: &BTreeMap<String, String>) -> Result<Self> {
        Self::parse(kind).ok().filter(|scheme| scheme.rules() == *rules).ok_or_else(|| {
            let (kind, rules) = (printable(kind, 200), printable(&format!("{rules:?}"), 200));
            error!(
                NotReady,
                "the dataset's kind '{kind}' follows rules of a version that this release lacks, {rules}; upgrade \
                 the older side, and if that is the publisher, publish again with replace := true"
            )
        })
    }

    pub fn alternatives(&self) -> &[Vec<&'static Kind>] {
        &self.0
    }

    /// The version of each kind that it uses.
    pub fn rules(&self) -> BTreeMap<String, String> {
        self.0.iter().flatten().map(|kind| (kind.name.to_owned(), kind.version.to_owned())).collect()
    }

    /// The item of one alternative. Parts have a fixed width, so no two lists of them run together.
    pub fn item(&self, alternative: usize, parts: &[Item]) -> Item {
        match (&self.0[..], parts) {
            ([_], [only]) => *only,
            _ => Digest::of_all(&[labels::KEY, &[alternative as u8], parts.as_flattened()]).0,
        }
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = |parts: &Vec<&Kind>| parts.iter().map(|kind| kind.name).collect::<Vec<_>>().join(", ");
        f.write_str(&self.0.iter().map(parts).collect::<Vec<_>>().join(" | "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_rules_are_refused() {
        let scheme = Scheme::parse("EMAIL|text,exact").unwrap();
        assert_eq!(scheme.to_string(), "email | text, exact");
        assert!(Scheme::of_dataset(&scheme.to_string(), &scheme.rules()).is_ok());
        let mut newer = scheme.rules();
        newer.insert("text".into(), "99".into());
        assert!(Scheme::of_dataset(&scheme.to_string(), &newer).is_err());
        assert!(Scheme::of_dataset("email | passport", &scheme.rules()).is_err());
    }
}
