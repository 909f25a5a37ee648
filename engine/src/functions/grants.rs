//! What each partner may ask of each dataset.

use psi_core::error::choose;
use psi_core::policy::{EPSILON_UNITS, Terms};
use psi_core::protocol::Reveal;
use psi_core::{Result, ensure, error};

use crate::job::Work;
use crate::records::{Dataset, grant_key};
use crate::values::{Cell, Moment, Seconds};

const DEFAULT_PERIOD_SECONDS: u64 = 30 * 86_400;

/// Where a partner is to learn less than the matches, many queries would tell it more. And where each
/// costs work in all of the dataset's keys, many would be a burden.
const DEFAULT_MAX_QUERIES: u64 = 100;

const DEFAULT_MIN_COUNT: u64 = 50;

/// By whether the partner is taken to be honest.
pub const TRUST: [&str; 2] = ["none", "honest"];

pub fn grant(work: &mut Work) -> Result<()> {
    let Work { call, db, .. } = work;
    let (name, partner) = (call.name("dataset")?, call.name("partner")?);
    let (max_keys, max_queries, period) =
        (call.count("max_keys")?, call.count("max_queries")?, call.seconds("period")?);
    let in_units = |name| {
        Result::Ok(
            call.number(name, 1e-6..=1e6)?.map(|epsilon| (epsilon * EPSILON_UNITS as f64).round() as u64),
        )
    };
    let (expires, min_count, epsilon, max_epsilon) =
        (call.moment("expires")?, call.count("min_count")?, in_units("epsilon")?, in_units("max_epsilon")?);
    let trust = call.text("trust").map(|text| choose("trust", text, &TRUST, |name| name)).transpose()?;
    let dataset = db.dataset(&name)?;
    db.partner(&partner)?;
    ensure!(
        dataset.description.parameters.reveal == Reveal::Aggregate
            || min_count.or(epsilon).or(max_epsilon).is_none(),
        BadArgument,
        "min_count, epsilon and max_epsilon need a dataset with reveal := 'aggregate'; no other can keep to them"
    );
    let terms = db.update(&grant_key(&name, &partner), |old: Option<Terms>| {
        let missing =
            || error!(BadArgument, "a first grant needs max_keys := the keys that the partner may ask about");
        let max_keys = max_keys.or(old.as_ref().map(|old| old.max_keys)).ok_or_else(missing)?;
        let old = old.unwrap_or(Terms { period: DEFAULT_PERIOD_SECONDS, ..Terms::default() });
        let terms = Terms {
            max_keys,
            max_queries: max_queries.or(old.max_queries),
            period: period.unwrap_or(old.period),
            expires: expires.or(old.expires),
            min_count: min_count.or(old.min_count),
            epsilon: epsilon.or(old.epsilon),
            max_epsilon: max_epsilon.or(old.max_epsilon),
            honest: trust.map_or(old.honest, |trust| *trust == TRUST[1]),
        };
        ensure!(
            terms.epsilon.is_some() || terms.max_epsilon.is_none(),
            BadArgument,
            "max_epsilon needs epsilon := what each query spends"
        );
        Ok(terms)
    })?;
    emit(work, &name, &partner, Some(&in_force(terms, &dataset)), &[])
}

pub fn revoke(work: &mut Work) -> Result<()> {
    let Work { call, db, .. } = work;
    let (name, partner, if_exists) = (call.name("dataset")?, call.name("partner")?, call.flag("if_exists")?);
    if db.remove::<Terms>(&grant_key(&name, &partner))?.is_some() {
        return emit(work, &name, &partner, None, &[]);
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
    let reveal = dataset.description.parameters.reveal;
    let limited =
        reveal != Reveal::Matches || dataset.protocol().is_ok_and(|protocol| protocol.one_off().is_some());
    let max_queries = terms.max_queries.or(limited.then_some(DEFAULT_MAX_QUERIES));
    match reveal {
        Reveal::Aggregate => {
            Terms { max_queries, min_count: terms.min_count.or(Some(DEFAULT_MIN_COUNT)), ..terms }
        }
        _ => Terms { max_queries, min_count: None, epsilon: None, max_epsilon: None, ..terms },
    }
}

pub fn epsilon(units: u64) -> f64 {
    units as f64 / EPSILON_UNITS as f64
}

/// A row of the terms, which are NULL for none, with `more` before the last of them.
pub fn emit(
    work: &mut Work,
    dataset: &str,
    partner: &str,
    terms: Option<&Terms>,
    more: &[&dyn Cell],
) -> Result<()> {
    let row: [&dyn Cell; 9] = [
        &dataset,
        &partner,
        &terms.map(|terms| terms.max_keys),
        &terms.and_then(|terms| terms.max_queries),
        &terms.map(|terms| Seconds(terms.period)),
        &terms.and_then(|terms| terms.expires).map(Moment),
        &terms.and_then(|terms| terms.min_count),
        &terms.and_then(|terms| terms.epsilon).map(epsilon),
        &terms.and_then(|terms| terms.max_epsilon).map(epsilon),
    ];
    work.emit(&[&row, more, &[&terms.map(|terms| TRUST[usize::from(terms.honest)])]].concat())
}
