//! A dataset as one partner is granted it, and a query's way through that gate.

use crate::state::edition::Selection;
use crate::state::partner::Partner;
use crate::state::reports::{Reports, due_name};
use psi_core::channel::Channel;
use psi_core::dataset::cells::GrantSecret;
use psi_core::error;
use psi_core::error::printable;
use psi_core::policy::{Spending, Terms, epsilon_of};
use psi_core::protocol::aggregate::Plan;
use psi_core::protocol::circuit::{Proposal, ReleaseTerms};
use psi_core::wire::{Offer, Operation, Sharing};
use psi_core::{Digest, Result, ensure};

use super::trust::require_noise_or_trust;
use crate::mode::Mode;
use crate::mode::answering::{Answering, Resources};
use crate::state::accounts::Accounts;
use crate::state::audit::Entry;
use crate::state::database::Database;
use crate::state::dataset::Dataset;
use crate::state::directory::Directory;
use crate::state::grant::{Grant, grant_key};
use crate::state::names::checked_name;
use crate::system::clock::now;

pub struct Granted<'a> {
    pub(super) db: &'a Database,
    /// The name that the grant was made to.
    pub partner: String,
    pub(super) holder: Partner,
    pub dataset: Dataset,
    /// `None` if the partner gets the dataset as it is.
    selection: Option<Selection>,
    terms: Terms,
    accounts: Accounts<'a>,
}

/// What a query says of itself when it opens.
pub struct Opening<'a> {
    pub query_id: &'a str,
    pub sharing: &'a Sharing,
    pub keys: u64,
    /// The digest of the version that it has pinned.
    pub manifest: Digest,
    pub plan: Option<&'a Plan>,
    pub circuit: Option<&'a Proposal>,
    /// The digest of a request that came whole.
    pub request: Option<Digest>,
}

impl<'a> Granted<'a> {
    /// The grant that a query of `keys` keys is to use, among those made to the `names` of one partner.
    ///
    /// `is_meant` tells the edition that the query is about. A partner cannot tell a dataset that it may not use from one that does not exist.
    pub fn choose(
        db: &'a Database,
        directory: &Directory,
        names: &[String],
        dataset: &str,
        keys: u64,
        request: Option<Digest>,
        is_meant: impl Fn(&Dataset) -> bool,
    ) -> Result<Self> {
        let mut grants = Self::required(db, directory, names, dataset)?;
        let is_meant = |granted: &Self| granted.seen().is_ok_and(|seen| is_meant(&seen));
        if grants.len() > 1 && grants.iter().any(is_meant) {
            grants.retain(is_meant);
        }
        Self::sort(&mut grants, keys, request)?;
        Ok(grants.swap_remove(0))
    }

    /// Puts first a grant that has answered the same `request` before, or else one that would answer the query.
    ///
    /// If none would, the first is the one whose refusal is of most use.
    pub fn sort(grants: &mut [Self], keys: u64, request: Option<Digest>) -> Result<()> {
        if grants.len() > 1 {
            let spending = grants[0].accounts.read()?;
            grants.sort_by_key(|granted| {
                let is_repeat = request.is_some_and(|request| spending.has_paid(granted.receipt(request)));
                let charge = granted.dataset.protocol().map_or(keys, |protocol| protocol.charge_for(keys));
                let fits = spending.admit(&granted.terms, now(), charge).is_ok();
                (granted.check_trust().is_err(), !is_repeat, !fits)
            });
        }
        Ok(())
    }

    /// The grants of a dataset that are in force. It is an error if there is none.
    pub fn required(
        db: &'a Database,
        directory: &Directory,
        names: &[String],
        dataset: &str,
    ) -> Result<Vec<Self>> {
        let mut grants = Self::all(db, directory, names, dataset)?;
        let name = printable(dataset, 64);
        ensure!(
            !grants.is_empty(),
            NoGrant,
            "there is no grant of a dataset '{name}' to this partner; see psi.offers, or ask for a psi.grant"
        );
        grants.retain(|granted| !granted.has_expired());
        ensure!(
            !grants.is_empty(),
            NoGrant,
            "the grant of dataset '{name}' has expired; ask the publisher to extend it"
        );
        Ok(grants)
    }

    /// The offer of the grant in force that has most room for a query, if there is one.
    pub fn best_offer(grants: &[Self]) -> Result<Option<Offer>> {
        let grants: Vec<_> = grants.iter().filter(|granted| !granted.has_expired()).collect();
        let Some(spending) = grants.first().map(|granted| granted.accounts.read_by_clock()).transpose()?
        else {
            return Ok(None);
        };
        let best = grants.into_iter().max_by_key(|granted| {
            let terms = &granted.terms;
            let is_usable = granted.check_trust().is_ok() && spending.admit(terms, now(), 0).is_ok();
            (is_usable, terms.keys_left(spending.used(terms, now())))
        });
        Ok(best.map(|granted| granted.offer(&spending)))
    }

    /// The grants of a dataset to any of the `names`, expired or not.
    pub fn all(
        db: &'a Database,
        directory: &Directory,
        names: &[String],
        dataset: &str,
    ) -> Result<Vec<Self>> {
        let Ok(name) = checked_name(dataset) else { return Ok(Vec::new()) };
        let Some(dataset) = db.get::<Dataset>(&name)? else { return Ok(Vec::new()) };
        let mut grants = Vec::new();
        for partner in names {
            let Some(holder) = directory.partner(partner) else { continue };
            let holds = |grant: &Grant| grant.holds_for(&dataset, holder);
            if let Some(grant) = db.get::<Grant>(&grant_key(&name, partner))?.filter(holds) {
                grants.push(Self {
                    db,
                    partner: partner.clone(),
                    holder: holder.clone(),
                    selection: Selection::of(&grant, &dataset, partner, holder),
                    terms: dataset.terms_in_force(&grant.terms),
                    dataset: dataset.clone(),
                    accounts: Accounts::of(db, directory, &name, partner),
                });
            }
        }
        Ok(grants)
    }

    /// The dataset in this grant's edition.
    pub fn seen(&self) -> Result<Dataset> {
        self.selection
            .as_ref()
            .map_or_else(|| Ok(self.dataset.clone()), |selection| self.dataset.seen_through(selection))
    }

    pub fn has_edition_of(&self, other: &Self) -> bool {
        let id = |granted: &Self| granted.selection.as_ref().map(|selection| selection.id);
        id(self) == id(other)
    }

    pub(super) fn is_mutual(&self) -> bool {
        self.selection.as_ref().is_some_and(|selection| selection.mutual)
    }

    pub(super) fn grant_secret(&self) -> Result<Option<GrantSecret>> {
        let Some(selection) = &self.selection else { return Ok(None) };
        Ok(Some(GrantSecret::new(&self.dataset.open_secret(&self.db.vault()?)?, selection.id)))
    }

    /// The grant as it is now.
    pub fn current_offer(&self) -> Result<Offer> {
        Ok(self.offer(&self.accounts.read()?))
    }

    pub fn period(&self) -> u64 {
        self.terms.period
    }

    fn has_expired(&self) -> bool {
        self.terms.expires.is_some_and(|expires| expires <= now())
    }

    /// The check of the operation only spares an honest partner a charge. What holds back a dishonest one is the protocol.
    pub fn allows(&self, operation: &str) -> Result<()> {
        self.check_trust()?;
        self.seen()?;
        let description = &self.dataset.description;
        let check =
            |operation: Operation| operation.check(description.parameters.reveal, &description.dataset);
        Operation::named(operation).map_or(Ok(()), check)
    }

    /// Refuses a partner that could work out more than the dataset is meant to reveal, unless it is trusted not to.
    fn check_trust(&self) -> Result<()> {
        let protocol = self.dataset.protocol()?;
        let name = &self.dataset.description.dataset;
        ensure!(
            self.terms.honest || !protocol.needs_honest_querier(),
            NotAllowed,
            "dataset '{name}' uses protocol '{}', in which a querier that cheats can test any number of keys, past \
             its budget; if the publisher trusts this partner not to, it must say so with psi.grant(trust := 'honest')",
            protocol.name
        );
        require_noise_or_trust(&self.terms, &self.dataset, &format!("'{}'", self.partner))
    }

    fn offer(&self, spending: &Spending) -> Offer {
        let used = spending.used(&self.terms, now());
        let Dataset { description, manifest, .. } = self.seen().unwrap_or_else(|_| self.dataset.clone());
        let circuit = self.dataset.recipe.circuit.as_ref();
        Offer {
            dataset: description.dataset,
            manifest,
            max_keys: Some(self.terms.max_keys),
            period: Some(self.terms.period),
            expires: self.terms.expires,
            mutual: self.is_mutual(),
            kind: description.kind,
            reveal: description.parameters.reveal.name().to_owned(),
            protocol: description.protocol,
            share: description.parameters.share,
            version: description.version,
            published_at: description.parameters.published_at,
            keys: description.parameters.keys,
            keys_left: self.terms.keys_left(used),
            queries_left: self.terms.queries_left(used),
            epsilon_left: self.terms.epsilon_left(spending.epsilon).map(epsilon_of),
            revisions: self.dataset.revisions.clone(),
            fallback: Some(description.parameters.fallback.name().to_owned()),
            release: circuit.map(|_| ReleaseTerms::of(&self.terms)),
            outline: circuit.and_then(|circuit| serde_json::to_value(&circuit.outline).ok()),
        }
    }

    /// Charges for a query and answers it, but for the last message, which it returns.
    pub fn answer(
        &self,
        opening: Opening,
        resources: Resources,
        entry: &mut Entry,
        channel: &dyn Channel,
    ) -> Result<Vec<u8>> {
        self.check_trust()?;
        let Opening { query_id, sharing, keys, manifest, plan, circuit, request } = opening;
        let description = &self.dataset.description;
        let seen = self.seen()?;
        seen.check_pinned(manifest)?;
        ensure!(
            sharing.agrees_to_report || !self.is_mutual(),
            NotAllowed,
            "the grant of dataset '{}' is mutual, and the query does not agree to report its matches; it was not \
             charged. By files, it needs a new psi.export",
            description.dataset
        );
        let most = self.dataset.recipe.max_query_keys.unwrap_or(u64::MAX);
        ensure!(
            keys <= most,
            NotAllowed,
            "the query has {keys} keys, and dataset '{}' was sized for max_query_keys := {most}; it was not charged",
            description.dataset
        );
        let Self { db, dataset, terms, accounts, .. } = self;
        let receipt = request.map(|request| self.receipt(request));
        let query = Answering {
            db,
            dataset,
            terms,
            accounts,
            keys,
            manifest,
            own_manifest: dataset.previous.filter(|_| manifest != seen.manifest).unwrap_or(dataset.manifest),
            grant_secret: self.grant_secret()?,
            reply_to: sharing.reply_to,
            wants_records: sharing.wants_records,
            plan,
            circuit,
            receipt,
            resources,
        };
        let last = Mode::of_version(description)?.answer(&query, entry, channel)?;
        if self.is_mutual() {
            let (secret, reports) = self.reporting()?;
            reports.expect(due_name(query_id, &secret), query.resources.cancel)?;
        }
        Ok(last)
    }

    pub(super) fn reporting(&self) -> Result<(GrantSecret, Reports)> {
        let secret = self.grant_secret()?.filter(|_| self.is_mutual());
        let secret =
            secret.ok_or_else(|| error!(NotAllowed, "the grant is not mutual, so it takes no report"))?;
        Ok((secret, Reports::new(self.db, &self.dataset, &self.partner, &self.holder)?))
    }

    /// A free repeat must give the very same answer, so under other terms it is another request.
    fn receipt(&self, request: Digest) -> Digest {
        let spelled = |term: Option<u64>| term.map_or("None".to_owned(), |term| format!("Some({term})"));
        let terms = format!("{} {}", spelled(self.terms.epsilon), spelled(self.terms.min_count));
        Digest::of_all(&[&request.0, terms.as_bytes()])
    }
}

/// Tells the edition that has a manifest.
pub fn has_version(manifest: Digest) -> impl Fn(&Dataset) -> bool {
    move |seen| seen.check_pinned(manifest).is_ok()
}

/// Tells the edition whose cells are under a secret, or one that has none.
pub fn has_cells(secret_id: Option<Digest>) -> impl Fn(&Dataset) -> bool {
    move |seen| seen.description.parameters.form.cells().map(|cells| cells.secret_id) == secret_id
}
