//! What each partner may ask of each dataset.

use psi_core::crypto::secret::random_id;
use psi_core::policy::{Terms, epsilon_of};
use psi_core::{Code, Result, ensure};

use crate::publisher::editions;
use crate::publisher::replacement::hold_for_grant;
use crate::publisher::trust::require_noise_or_trust;
use crate::rows::columns;
use crate::sql::call::Call;
use crate::sql::cells::{Cell, Moment, Seconds};
use crate::sql::given_terms::GivenTerms;
use crate::sql::param::Param;
use crate::sql::plain_query::own_half;
use crate::sql::work::Work;
use crate::state::accounts::Accounts;
use crate::state::dataset::Dataset;
use crate::state::directory::Directory;
use crate::state::edition::Selection;
use crate::state::grant::{Grant, grant_key};
use crate::state::partner::Partner;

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
    let key = grant_key(&name, &partner_name);
    let fresh_secret_id = random_id();
    let next = |old: Option<&Grant>| {
        let grant = given.next_grant(old, &dataset, &partner, &fresh_secret_id)?;
        require_noise_or_trust(&dataset.terms_in_force(&grant.terms), &dataset, &arguments)
            .map_err(|error| error.with_code(Code::BadArgument))?;
        Result::Ok(grant)
    };
    let holds = |old: &Grant| old.holds_for(&dataset, &partner);
    // The edition comes first, so that no grant is ever without it.
    let planned = next(db.get::<Grant>(&key)?.filter(holds).as_ref())?;
    if let Some(selection) = Selection::of(&planned, &dataset, &partner_name, &partner) {
        editions::provide(work, &dataset, &selection)?;
    }
    let grant = db.update_audited(&key, |old: Option<Grant>| {
        let old = old.filter(holds);
        let new = next(old.as_ref())?;
        let entry =
            change.entry(old.map(|old| old.for_audit(Some(&dataset))), Some(new.for_audit(Some(&dataset))));
        Ok((new, entry))
    })?;
    emit(work, &name, &partner_name, Some((&dataset, &grant)), &[])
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

/// A row of a grant's terms, which are NULL for none, with `more` before the last five.
pub fn emit(
    work: &Work,
    dataset: &str,
    partner: &str,
    granted: Option<(&Dataset, &Grant)>,
    more: &[&dyn Cell],
) -> Result<()> {
    let terms = granted.map(|(dataset, grant)| dataset.terms_in_force(&grant.terms));
    let terms = terms.as_ref();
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
    let share = granted.map(|(dataset, grant)| columns::written_list(&grant.columns(&dataset.recipe.share)));
    let last: [&dyn Cell; 5] = [
        &terms.map(Terms::trust),
        &terms.and_then(|terms| terms.max_bytes),
        &query,
        &share.filter(|share| !share.is_empty()),
        &granted.map(|(_, grant)| grant.mutual),
    ];
    work.emit(&[&row, more, &last].concat())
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
