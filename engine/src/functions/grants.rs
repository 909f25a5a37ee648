//! What each partner may ask of each dataset.

use psi_core::policy::Terms;
use psi_core::protocol::Reveal;
use psi_core::{Result, ensure, error};

use crate::job::Work;
use crate::records::{Dataset, grant_key};
use crate::values::Seconds;

const DEFAULT_PERIOD_SECONDS: u64 = 30 * 86_400;

/// Where a partner is to learn less than the matches, many queries would tell it more.
const DEFAULT_MAX_QUERIES: u64 = 100;

pub fn grant(work: &mut Work) -> Result<()> {
    let Work { call, db, .. } = work;
    let (name, partner) = (call.name("dataset")?, call.name("partner")?);
    let (max_keys, max_queries, period) =
        (call.count("max_keys")?, call.count("max_queries")?, call.seconds("period")?);
    let dataset = db.dataset(&name)?;
    db.partner(&partner)?;
    let terms = db.update(&grant_key(&name, &partner), |old: Option<Terms>| {
        let missing =
            || error!(BadArgument, "a first grant needs max_keys := the keys that the partner may ask about");
        let old = old.as_ref();
        Ok(Terms {
            max_keys: max_keys.or(old.map(|old| old.max_keys)).ok_or_else(missing)?,
            max_queries: max_queries.or(old.and_then(|old| old.max_queries)),
            period: period.or(old.map(|old| old.period)).unwrap_or(DEFAULT_PERIOD_SECONDS),
        })
    })?;
    emit(work, &name, &partner, Some(&in_force(terms, &dataset)))
}

pub fn revoke(work: &mut Work) -> Result<()> {
    let Work { call, db, .. } = work;
    let (name, partner, if_exists) = (call.name("dataset")?, call.name("partner")?, call.flag("if_exists")?);
    if db.remove::<Terms>(&grant_key(&name, &partner))?.is_some() {
        return emit(work, &name, &partner, None);
    }
    ensure!(
        if_exists,
        NotFound,
        "there is no grant of dataset '{name}' to partner '{partner}'; see psi.grants"
    );
    Ok(())
}

/// The terms with their defaults. These follow the dataset, which may be replaced under a grant.
pub fn in_force(terms: Terms, dataset: &Dataset) -> Terms {
    let guarded = dataset.description.parameters.reveal != Reveal::Matches;
    Terms { max_queries: terms.max_queries.or(guarded.then_some(DEFAULT_MAX_QUERIES)), ..terms }
}

fn emit(work: &mut Work, dataset: &str, partner: &str, terms: Option<&Terms>) -> Result<()> {
    work.emit(&[
        &dataset,
        &partner,
        &terms.map(|terms| terms.max_keys),
        &terms.and_then(|terms| terms.max_queries),
        &terms.map(|terms| Seconds(terms.period)),
    ])
}
