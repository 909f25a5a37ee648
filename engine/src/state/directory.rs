//! Who is who: the names that an identity has, and the identities that are one partner.
//!
//! Spending is kept in an *account* for each identity. Identities that one name has listed together, as in a key
//! changeover, are one partner for good, and a budget counts all their accounts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use psi_connectors::Identity;
use psi_core::{Digest, Result, locked};

use super::database::Database;
use super::partner::{Changeover, Partner};
use super::store::Table;

/// Every partner at one moment.
pub struct Directory {
    partners: BTreeMap<String, Partner>,
    /// For each account, those that a name has or had beside it.
    neighbours: BTreeMap<String, BTreeSet<String>>,
}

impl Directory {
    pub fn read(db: &Database) -> Result<Self> {
        let partners: BTreeMap<_, _> = db.list::<Partner>()?.into_iter().collect();
        let present = partners.iter().map(|(name, partner)| own_accounts(name, partner));
        // Nothing says whose a damaged changeover was, and leaving it out would free some partner's budget.
        let former = db.list_all::<Changeover>()?.into_iter().map(|(_, changeover)| Ok(changeover?.accounts));
        let former = former.collect::<Result<Vec<_>>>()?;
        let mut neighbours = BTreeMap::<_, BTreeSet<_>>::new();
        for accounts in present.chain(former).filter(|accounts| accounts.len() > 1) {
            for account in &accounts {
                neighbours.entry(account.clone()).or_default().extend(accounts.iter().cloned());
            }
        }
        Ok(Self { partners, neighbours })
    }

    pub fn partner(&self, name: &str) -> Option<&Partner> {
        self.partners.get(name)
    }

    /// One identity may have been added under several names, each with its own grants.
    pub fn names_of(&self, identity: Identity) -> Vec<String> {
        let known = self.partners.iter().filter(|(_, partner)| partner.identities.contains(&identity));
        known.map(|(name, _)| name.clone()).collect()
    }

    /// `name`, and then the other names that each of its identities has.
    pub fn with_aliases(&self, name: &str) -> Vec<String> {
        let identities = self.partner(name).map_or(&[][..], |partner| &partner.identities);
        let has_all = |other: &Partner| identities.iter().all(|identity| other.identities.contains(identity));
        let others = self.partners.iter().filter(|(other, _)| *other != name && !identities.is_empty());
        let aliases = others.filter(|(_, other)| has_all(other)).map(|(alias, _)| alias.clone());
        [name.to_owned()].into_iter().chain(aliases).collect()
    }

    /// Every account of the partner that has this name. All its names get the same list.
    pub fn accounts_of(&self, name: &str) -> BTreeSet<String> {
        let mut unvisited = self.partner(name).map_or(Vec::new(), |partner| own_accounts(name, partner));
        let mut accounts = BTreeSet::new();
        while let Some(account) = unvisited.pop() {
            if accounts.insert(account.clone()) {
                unvisited.extend(self.neighbours.get(&account).into_iter().flatten().cloned());
            }
        }
        accounts
    }
}

/// A server's directory, read again only when a partner has changed.
#[derive(Default)]
pub struct CachedDirectory(Mutex<Option<(String, Arc<Directory>)>>);

impl CachedDirectory {
    /// A changeover is stored only just before its partner changes, so the partners' stamp covers both.
    pub fn current(&self, db: &Database) -> Result<Arc<Directory>> {
        let stamp = db.store.stamp(Table::Partners)?;
        if let Some((_, known)) = locked(&self.0).as_ref().filter(|(known, _)| Some(known) == stamp.as_ref())
        {
            return Ok(known.clone());
        }
        let directory = Arc::new(Directory::read(db)?);
        *locked(&self.0) = stamp.map(|stamp| (stamp, directory.clone()));
        Ok(directory)
    }
}

/// Keeps it on record that a name's accounts belong together, before the name is changed or dropped.
pub fn keep_changeover(db: &Database, name: &str, partner: &Partner) -> Result<()> {
    let accounts = own_accounts(name, partner);
    if accounts.len() > 1 {
        let key = Digest::of(accounts.join(" ").as_bytes()).to_string();
        db.update(&key, |_| Ok(Changeover { accounts: accounts.clone() }))?;
    }
    Ok(())
}

fn own_accounts(name: &str, partner: &Partner) -> Vec<String> {
    let mut accounts: Vec<_> = partner.identities.iter().map(Identity::to_string).collect();
    // Without an identity, only the name can say who spent.
    if accounts.is_empty() {
        accounts.push(format!("{}:{name}", Partner::NO_IDENTITY));
    }
    // Format version 1 kept spending under the name, and had no tenure.
    if partner.tenure.is_empty() {
        accounts.push(name.to_owned());
    }
    accounts
}
