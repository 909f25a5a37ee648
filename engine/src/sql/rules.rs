//! Telling users which rules made a dataset's keys, and whether they are this release's.

use psi_core::error::printable;
use psi_core::key::{KeySpec, Rules};

/// The columns `rules` and `rules_differ`.
pub struct Shown {
    pub rules: Option<String>,
    pub differ: bool,
}

/// `revisions` is empty for a dataset that a release up to 0.2.0 made or offers.
pub fn shown(kind: &str, revisions: &Rules) -> Shown {
    let ours = KeySpec::parse(kind).ok();
    // Those releases all had the rules that a kind's version still names.
    let theirs = match &ours {
        Some(spec) if revisions.is_empty() => spec.rules(),
        _ => revisions.clone(),
    };
    let listed: Vec<_> = theirs.iter().map(|(kind, revision)| format!("{kind} {revision}")).collect();
    Shown {
        rules: (!listed.is_empty()).then(|| printable(&listed.join(", "), 4096)),
        differ: ours.is_none_or(|spec| spec.revisions() != theirs),
    }
}
