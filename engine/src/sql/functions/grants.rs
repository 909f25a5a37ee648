//! What each partner may ask of each dataset.

use psi_core::error::choose;
use psi_core::policy::{EPSILON_UNITS, Terms, epsilon_of};
use psi_core::{Code, Result, ensure, error};

use crate::publisher::replacement::hold_for_grant;
use crate::publisher::trust::require_noise_or_trust;
use crate::sql::call::Call;
use crate::sql::cells::{Cell, Moment, Seconds};
use crate::sql::param::Param;
use crate::sql::plain_query::own_half;
use crate::sql::work::Work;
use crate::state::accounts::Accounts;
use crate::state::dataset::Dataset;
use crate::state::directory::Directory;
use crate::state::disclosure::Disclosure;
use crate::state::grant::{Grant, grant_key};
use crate::state::partner::Partner;
use crate::system::clock::now;

pub fn grant(work: &Work) -> Result<()> {
    let call = &work.call;
    let db = &work.db;
    let name = call.name(Param::Dataset)?;
    let partner_name = call.name(Param::Partner)?;
    let given = GivenTerms::of(call)?;
    let dataset = hold_for_grant(db, &name, &work.cancel)?;
    let partner = db.partner(&partner_name)?;
    given.check_fits(&dataset)?;
    let arguments = format!("'{partner_name}'{}", written_terms(call));
    let change = work.dataset_change(&name).with_partner(&partner_name, Some(&partner));
    let grant = db.update_audited(&grant_key(&name, &partner_name), |old: Option<Grant>| {
        let old = old.filter(|old| old.holds_for(&dataset, &partner));
        let terms = given.apply(old.as_ref().map(|old| old.terms.clone()))?;
        require_noise_or_trust(&dataset.terms_in_force(&terms), &dataset, &arguments)
            .map_err(|error| error.with_code(Code::BadArgument))?;
        let new = Grant {
            terms,
            partner_id: partner.id.clone(),
            dataset_id: dataset.id.clone(),
            disclosure: Some(Disclosure::of(&dataset.recipe)),
        };
        let entry =
            change.entry(old.map(|old| old.for_audit(Some(&dataset))), Some(new.for_audit(Some(&dataset))));
        Ok((new, entry))
    })?;
    emit(work, &name, &partner_name, Some((&dataset, &dataset.terms_in_force(&grant.terms))), &[])
}

pub fn revoke(work: &Work) -> Result<()> {
    let call = &work.call;
    let db = &work.db;
    let name = call.name(Param::Dataset)?;
    let partner = call.name(Param::Partner)?;
    let if_exists = call.flag(Param::IfExists)?;
    // Neither is needed to take a right away, so either may be damaged.
    let dataset = db.get::<Dataset>(&name).ok().flatten();
    let holder = db.get::<Partner>(&partner).ok().flatten();
    let change = work.dataset_change(&name).with_partner(&partner, holder.as_ref());
    let revoked = db.remove_audited(&grant_key(&name, &partner), |old: Option<&Grant>| {
        Ok(change.entry(old.map(|old| old.for_audit(dataset.as_ref())), None))
    })?;
    if revoked.is_some() {
        Accounts::of(db, &Directory::read(db)?, &name, &partner).remove_damaged()?;
        return emit(work, &name, &partner, None, &[]);
    }
    ensure!(
        if_exists,
        NotFound,
        "there is no grant of dataset '{name}' to partner '{partner}'; see psi.grants"
    );
    Ok(())
}

/// A row of a grant's terms, which are NULL for none, with `more` before the last three.
pub fn emit(
    work: &Work,
    dataset: &str,
    partner: &str,
    granted: Option<(&Dataset, &Terms)>,
    more: &[&dyn Cell],
) -> Result<()> {
    let terms = granted.map(|(_, terms)| terms);
    let row: [&dyn Cell; 9] = [
        &dataset,
        &partner,
        &terms.map(|terms| terms.max_keys),
        &terms.and_then(|terms| terms.max_queries),
        &terms.map(|terms| Seconds(terms.period)),
        &terms.and_then(|terms| terms.expires).map(Moment),
        &terms.and_then(|terms| terms.min_count),
        &terms.and_then(|terms| terms.epsilon).map(epsilon_of),
        &terms.and_then(|terms| terms.max_epsilon).map(epsilon_of),
    ];
    let query = granted.and_then(|(dataset, _)| own_half(dataset));
    work.emit(
        &[&row, more, &[&terms.map(Terms::trust), &terms.and_then(|terms| terms.max_bytes), &query]].concat(),
    )
}

/// The call's terms but `trust` as SQL, so that a statement which an error offers drops none of them.
fn written_terms(call: &Call) -> String {
    let given = call.function().parameters.iter().zip(call.arguments());
    let terms = given.filter(|(parameter, _)| parameter.optional && parameter.name != "trust");
    let written = terms.filter_map(|(parameter, text)| {
        let text = text.as_deref()?.trim();
        let quote = if text.parse::<f64>().is_ok() { "" } else { "'" };
        Some(format!(", {} := {quote}{}{quote}", parameter.name, text.replace('\'', "''")))
    });
    written.collect()
}

/// The terms that a call of `grant` gives. Those that it leaves out are kept.
struct GivenTerms {
    max_keys: Option<u64>,
    max_queries: Option<u64>,
    period: Option<u64>,
    expires: Option<i64>,
    min_count: Option<u64>,
    epsilon: Option<u64>,
    max_epsilon: Option<u64>,
    honest: Option<bool>,
    max_bytes: Option<u64>,
}

impl GivenTerms {
    fn of(call: &Call) -> Result<Self> {
        let in_units = |parameter| -> Result<_> {
            let epsilon = call.number(parameter, 1e-6..=1e6)?;
            Ok(epsilon.map(|epsilon| (epsilon * EPSILON_UNITS as f64).round() as u64))
        };
        let trust = call
            .text(Param::Trust)
            .map(|text| choose("trust", text, &Terms::TRUST, |name| name))
            .transpose()?;
        Ok(Self {
            max_keys: call.count(Param::MaxKeys)?,
            max_queries: call.count(Param::MaxQueries)?,
            period: call.period(Param::Period)?,
            expires: call.moment(Param::Expires)?,
            min_count: call.count(Param::MinCount)?,
            epsilon: in_units(Param::Epsilon)?,
            max_epsilon: in_units(Param::MaxEpsilon)?,
            honest: trust.map(|trust| *trust == Terms::TRUST[1]),
            max_bytes: call.count(Param::MaxBytes)?,
        })
    }

    fn check_fits(&self, dataset: &Dataset) -> Result<()> {
        let protocol = dataset.protocol()?;
        ensure!(
            protocol.has_threshold_and_noise(dataset.description.parameters.reveal)
                || self.min_count.or(self.epsilon).or(self.max_epsilon).is_none(),
            BadArgument,
            "min_count, epsilon and max_epsilon need a dataset with reveal := 'aggregate', or with protocol := 'circuit'; no \
             other can keep to them. One with reveal := 'count' otherwise gives exact counts, and is granted with trust := 'honest'"
        );
        ensure!(
            protocol.is_circuit() || self.max_bytes.is_none(),
            BadArgument,
            "max_bytes needs a dataset of protocol 'circuit'"
        );
        Ok(())
    }

    fn apply(&self, old: Option<Terms>) -> Result<Terms> {
        let missing =
            || error!(BadArgument, "a first grant needs max_keys := the keys that the partner may ask about");
        let max_keys = self.max_keys.or(old.as_ref().map(|old| old.max_keys)).ok_or_else(missing)?;
        let old = old.unwrap_or(Terms { period: Terms::DEFAULT_PERIOD_SECONDS, ..Terms::default() });
        ensure!(
            self.expires.is_some() || old.expires.is_none_or(|expires| expires > now()),
            NotReady,
            "this grant has expired, and would stay so; nothing was changed. Pass expires := its new end, or \
             psi.revoke it first for a grant without an end"
        );
        let terms = Terms {
            max_keys,
            max_queries: self.max_queries.or(old.max_queries),
            period: self.period.unwrap_or(old.period),
            expires: self.expires.or(old.expires),
            min_count: self.min_count.or(old.min_count),
            epsilon: self.epsilon.or(old.epsilon),
            max_epsilon: self.max_epsilon.or(old.max_epsilon),
            lowest_epsilon: [self.epsilon, old.epsilon, old.lowest_epsilon].into_iter().flatten().min(),
            honest: self.honest.unwrap_or(old.honest),
            max_bytes: self.max_bytes.or(old.max_bytes),
        };
        ensure!(
            terms.epsilon.is_some() || terms.max_epsilon.is_none(),
            BadArgument,
            "max_epsilon needs epsilon := what each query spends"
        );
        Ok(terms)
    }
}
