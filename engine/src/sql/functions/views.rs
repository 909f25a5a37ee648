//! The views.

use psi_core::Result;
use psi_core::policy::epsilon_of;

use crate::rows::columns;
use crate::sql::cells::{Cell, Moment, Seconds};
use crate::sql::plain_query::own_half;
use crate::sql::rules;
use crate::sql::work::Work;
use crate::state::accounts::Accounts;
use crate::state::circuit_recipe::CircuitRecipe;
use crate::state::dataset::Dataset;
use crate::state::directory::Directory;
use crate::state::grant::{Grant, grant_parties};
use crate::state::identity::OwnIdentity;
use crate::state::partner::Partner;
use crate::state::vault::IDENTITY;
use crate::state::{audit, progress};
use crate::system::clock::now;

/// A view makes no identity: that is NULL until a call has needed one.
pub fn status(work: &Work) -> Result<()> {
    let identity = work.db.get::<OwnIdentity>(IDENTITY)?.map(|own| own.identity);
    work.emit(&[&env!("CARGO_PKG_VERSION"), &identity, &work.listener.url()?, &psi_core::kernel_name()])
}

pub fn partners(work: &Work) -> Result<()> {
    let partners = work.db.list_all::<Partner>()?;
    partners.iter().try_for_each(|(name, partner)| super::partners::emit(work, name, partner.as_ref().ok()))
}

pub fn datasets(work: &Work) -> Result<()> {
    for (name, dataset) in work.db.list::<Dataset>()? {
        let description = &dataset.description;
        let parameters = &dataset.description.parameters;
        let rules = rules::shown(&description.kind, &dataset.revisions);
        let circuit = dataset.recipe.circuit.as_ref();
        let period = circuit.and_then(|circuit| Some(circuit.outline.time.as_ref()?.period));
        work.emit(&[
            &name,
            &description.kind,
            &parameters.reveal.name(),
            &description.protocol,
            &dataset.recipe.filter,
            &dataset.recipe.fpr,
            &description.version,
            &Moment(parameters.published_at),
            &dataset.rows_read,
            &dataset.keys(),
            &dataset.skipped,
            &dataset.filter_bytes,
            &dataset.recipe.source,
            &dataset.recipe.keys.key,
            &dataset.recipe.share_list(),
            &work.db.store.renamed(&dataset.recipe.owner)?.user,
            &dataset.recipe.group_by,
            &dataset.recipe.verifiable,
            &dataset.recipe.group_by.as_ref().map(|_| dataset.recipe.min_group),
            &parameters.fallback.name(),
            &rules.rules,
            &rules.differ,
            &circuit
                .map(|circuit| columns::written_list(&circuit.outline.sums))
                .filter(|sums| !sums.is_empty()),
            &circuit.and_then(CircuitRecipe::bound_list),
            &circuit.map(|circuit| circuit.max_groups),
            &period.and(circuit).map(|circuit| circuit.max_rows),
            &circuit.map(|circuit| circuit.on_excess.name()),
            &circuit.and_then(|circuit| circuit.outline.person.clone()),
            &circuit.map(|circuit| circuit.show_totals),
            &period.map(|period| Moment(period.start)),
            &period.map(|period| Moment(period.end)),
            &period.map(|period| Seconds(period.tick_seconds)),
            &own_half(&dataset),
            &period.and(circuit).map(|circuit| columns::written_list(&circuit.time_columns())),
        ])?;
    }
    Ok(())
}

pub fn grants(work: &Work) -> Result<()> {
    let directory = Directory::read(&work.db)?;
    for (key, grant) in work.db.list_all::<Grant>()? {
        let (name, partner) = grant_parties(&key);
        let Ok(Some(dataset)) = work.db.get::<Dataset>(name) else { continue };
        let Some(holder) = directory.partner(partner) else { continue };
        // What is damaged shows as NULL.
        let grant = match grant {
            Ok(grant) if !grant.holds_for(&dataset, holder) => continue,
            grant => grant.ok(),
        };
        let terms = grant.as_ref().map(|grant| dataset.terms_in_force(&grant.terms));
        let spending = Accounts::of(&work.db, &directory, name, partner).read().ok();
        let both = terms.as_ref().zip(spending.as_ref());
        let usage = both.map(|(terms, spending)| (terms, spending.used(terms, now())));
        let spent: [&dyn Cell; 6] = [
            &usage.map(|(_, used)| used.keys),
            &usage.map(|(_, used)| used.queries),
            &usage.map(|(terms, used)| terms.keys_left(used)),
            &usage.and_then(|(terms, used)| terms.queries_left(used)),
            &spending.as_ref().map(|spending| epsilon_of(spending.epsilon)),
            &both.and_then(|(terms, spending)| terms.epsilon_left(spending.epsilon)).map(epsilon_of),
        ];
        super::grants::emit(work, name, partner, grant.as_ref().map(|grant| (&dataset, grant)), &spent)?;
    }
    Ok(())
}

pub fn progress(work: &Work) -> Result<()> {
    progress::read(&work.db.settings.home)?.into_iter().try_for_each(|report| {
        let progress::Report { started_at, db_user, operation, dataset, stage, done, total } = report;
        work.emit(&[&Moment(started_at), &db_user, &operation, &dataset, &stage, &done, &total])
    })
}

pub fn audit(work: &Work) -> Result<()> {
    audit::read(&work.db, |entry| {
        work.emit(&[
            &Moment(entry.time),
            &entry.query_id,
            &entry.db_user,
            &entry.role,
            &entry.partner,
            &entry.dataset,
            &entry.operation,
            &entry.keys,
            &entry.bytes_sent,
            &entry.bytes_received,
            &entry.outcome,
            &entry.details,
            &entry.identity,
        ])
    })
}
