//! Who we are, whom we know, and whether we listen.

use crate::publisher::editions::renew_for_partner;
use crate::state::reports;
use psi_connectors::{Identity, Proxy, Url};
use psi_core::crypto::secret::random_id;
use psi_core::error::printable;
use psi_core::key::Fallback;
use psi_core::policy::epsilon_of;
use psi_core::protocol::circuit::Outline;
use psi_core::{Result, ensure, error};
use serde_json::Value;

use crate::querier::{forget, offers};
use crate::rows::columns;
use crate::sql::cells::{Moment, Seconds};
use crate::sql::param::Param;
use crate::sql::plain_query::publisher_half;
use crate::sql::rules;
use crate::sql::work::Work;
use crate::state::accounts;
use crate::state::audit::Removed;
use crate::state::directory::{Directory, keep_changeover};
use crate::state::grant::{Grant, grant_parties};
use crate::state::partner::Partner;

pub fn add(work: &Work) -> Result<()> {
    let change = work.database_change();
    let call = &work.call;
    let db = &work.db;
    let name = call.name(Param::Name)?;
    let identities = call.text(Param::Identity).map(identities).transpose()?;
    let url = call.text(Param::Url).map(Url::parse).transpose()?.map(|url| url.to_string());
    // An empty text takes the proxy away.
    let proxy = call
        .text(Param::Proxy)
        .map(|text| Some(text).filter(|text| !text.trim().is_empty()).map(Proxy::parse).transpose());
    let proxy = proxy.transpose()?.map(|proxy| proxy.map(|proxy| proxy.to_string()));
    let replace = call.flag(Param::Replace)?;
    // Made now, so that a query never has to write: it may run on a standby.
    db.keypair()?;
    if let (Some(both @ [_, _]), false) = (identities.as_deref(), replace) {
        check_one_partner(&Directory::read(db)?, both)?;
    }
    let (old, partner) = db.transact(&name, |old: Option<Partner>, writer| {
        let mut partner = match &old {
            Some(old) => with_identities(&name, old, identities.as_deref(), replace)?,
            None => new_partner(identities.clone())?,
        };
        partner.url = url.clone().or(partner.url);
        partner.proxy = proxy.clone().unwrap_or(partner.proxy);
        if let Some(old) = old.as_ref().filter(|old| old.tenure != partner.tenure) {
            keep_changeover(db, &name, old)?;
        }
        let change = change.with_partner(&name, Some(&partner));
        let entry = change.entry(old.as_ref().map(Partner::for_audit), Some(partner.for_audit()));
        Ok(writer.write_change(Some(&partner), &entry)?.then_some((old, partner)))
    })?;
    if let Some(old) = old.filter(|old| old.tenure != partner.tenure) {
        forget::forget_queries(db, &name, Some(&old))?;
        if !shares_identity(&old.identities, &partner.identities) {
            forget::forget_imports(db, &name)?;
            reports::forget_partner(&db.settings.home, &name)?;
        }
        // The identity is gone whatever becomes of this. Until it works, the partner's queries are refused.
        if let Err(error) = renew_for_partner(work, &name) {
            db.store.warn(&format!(
                "run psi.grant again for each dataset of partner '{name}': {}",
                error.message()
            ));
        }
    }
    emit(work, &name, Some(&partner))
}

pub fn drop(work: &Work) -> Result<()> {
    let change = work.database_change();
    let call = &work.call;
    let db = &work.db;
    let name = call.name(Param::Name)?;
    let if_exists = call.flag(Param::IfExists)?;
    let grants = db.keys_where::<Grant>(|(_, partner)| partner == name)?;
    // The partner goes first: from then on its grants are void, whatever else fails.
    let dropped = db.remove_audited(&name, |old: Option<&Partner>| {
        old.map_or(Ok(()), |old| keep_changeover(db, &name, old))?;
        let mut terms = old.map_or(Value::Null, Partner::for_audit);
        terms["grants"] = grants.iter().map(|key| grant_parties(key).0).collect();
        Ok(change.with_partner(&name, old).entry(Some(terms), None))
    })?;
    if dropped.is_none() && !if_exists {
        db.partner(&name)?;
    }
    db.remove_where::<Grant>(|(_, partner)| partner == name)?;
    forget::forget_queries(db, &name, dropped.as_ref().and_then(Removed::whole))?;
    forget::forget_imports(db, &name)?;
    reports::forget_partner(&db.settings.home, &name)?;
    dropped.map_or(Ok(()), |dropped| emit(work, &name, dropped.whole()))
}

pub fn serve(work: &Work) -> Result<()> {
    let address = Url::parse(work.call.required(Param::Address)?)?;
    // A server without its key could only fail each handshake, with nobody to tell.
    work.db.keypair()?;
    let url = work.listener.serve(&address)?;
    // Each query does this for its own partner, so a failure here only starts a period later.
    _ = accounts::notice_clock_everywhere(&work.db);
    work.emit(&[&url])
}

pub fn stop(work: &Work) -> Result<()> {
    work.emit(&[&work.listener.stop()?])
}

pub fn offers(work: &Work) -> Result<()> {
    let partner = work.call.name(Param::Partner)?;
    for offer in offers::offers(work, &*work.network, &partner)? {
        let rules = rules::shown(&offer.kind, &offer.revisions);
        let outline = offer.outline.and_then(|outline| serde_json::from_value::<Outline>(outline).ok());
        let outline = outline.as_ref();
        let query = outline.and_then(|outline| publisher_half(&offer.dataset, &offer.kind, outline));
        let fallback = printable(offer.fallback.as_deref().unwrap_or(Fallback::Always.name()), 40);
        let [dataset, kind, reveal, protocol, share] =
            [offer.dataset, offer.kind, offer.reveal, offer.protocol, columns::written_list(&offer.share)]
                .map(|text| printable(&text, 4096));
        work.emit(&[
            &dataset,
            &kind,
            &reveal,
            &protocol,
            &Some(share).filter(|share| !share.is_empty()),
            &offer.version,
            &Moment(offer.published_at),
            &offer.keys,
            &offer.keys_left,
            &offer.queries_left,
            &offer.epsilon_left,
            &fallback,
            &rules.rules,
            &rules.differ,
            &query,
            &offer.max_keys,
            &offer.period.map(Seconds),
            &offer.expires.map(Moment),
            &offer.mutual,
            &outline.and_then(|outline| column_list(&outline.group_by)),
            &outline.and_then(|outline| column_list(&outline.sums)),
            &offer.release.map(|terms| terms.min_count),
            &offer.release.and_then(|terms| terms.epsilon).map(epsilon_of),
        ])?;
    }
    Ok(())
}

/// A partner's columns as a parameter would list them. `None` if there are none.
fn column_list(names: &[String]) -> Option<String> {
    let written: Vec<_> = names.iter().map(|name| columns::written(name)).collect();
    (!written.is_empty()).then(|| printable(&written.join(", "), 4096))
}

/// A damaged partner has only its name.
pub fn emit(work: &Work, name: &str, partner: Option<&Partner>) -> Result<()> {
    work.emit(&[
        &name,
        &partner.map(Partner::identity_list),
        &partner.and_then(|partner| partner.url.clone()),
        &partner.and_then(|partner| partner.proxy.clone()),
    ])
}

/// Two identities that are listed together share their grants, and their spending for good.
fn check_one_partner(directory: &Directory, identities: &[Identity]) -> Result<()> {
    let holders: Vec<_> =
        identities.iter().filter_map(|identity| directory.names_of(*identity).pop()).collect();
    if let [first, second] = &holders[..] {
        ensure!(
            directory.accounts_of(first) == directory.accounts_of(second),
            AlreadyExists,
            "these identities are those of two partners, '{first}' and '{second}'. If they are one company, which \
             is to have the grants and the spending of both, pass replace := true"
        );
    }
    Ok(())
}

fn new_partner(identities: Option<Vec<Identity>>) -> Result<Partner> {
    let missing = || error!(BadArgument, "a new partner needs its identity, as its psi.identity() shows");
    Ok(Partner {
        identities: identities.ok_or_else(missing)?,
        url: None,
        proxy: None,
        id: random_id(),
        tenure: random_id(),
    })
}

fn with_identities(
    name: &str,
    old: &Partner,
    identities: Option<&[Identity]>,
    replace: bool,
) -> Result<Partner> {
    let Some(identities) = identities.filter(|new| *new != old.identities) else { return Ok(old.clone()) };
    let is_changeover = shares_identity(&old.identities, identities);
    ensure!(
        is_changeover || replace,
        AlreadyExists,
        "partner '{name}' has another identity, and its grants would pass to this one. If it has changed its key, \
         list both for now, as 'old, new'. To hand the name and its grants over, pass replace := true"
    );
    let keeps_all = is_changeover && old.identities.iter().all(|identity| identities.contains(identity));
    let tenure = if keeps_all { old.tenure.clone() } else { random_id() };
    Ok(Partner { identities: identities.to_vec(), tenure, ..old.clone() })
}

fn shares_identity(old: &[Identity], new: &[Identity]) -> bool {
    old.iter().any(|identity| new.contains(identity))
}

fn identities(list: &str) -> Result<Vec<Identity>> {
    if list == Partner::NO_IDENTITY {
        return Ok(Vec::new());
    }
    let texts = list.split(|c: char| c == ',' || c.is_whitespace()).filter(|text| !text.is_empty());
    let mut identities = texts.map(Identity::parse).collect::<Result<Vec<_>>>()?;
    identities.dedup();
    let few = (1..=2).contains(&identities.len());
    ensure!(few, BadArgument, "identity must list one identity, or two for a changeover");
    Ok(identities)
}
