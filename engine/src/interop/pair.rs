//! PAIR's keys in the store, and its scalar functions.

use psi_core::interop::pair::PairKey;
use psi_core::{Result, ensure, error};
use serde_json::json;

use crate::context::Context;
use crate::state::database::Database;
use crate::state::names::checked_name;
use crate::state::pair_key::SealedPairKey;
pub use psi_core::interop::pair::{Encoding, PairFunction};

/// An opened key, which a host may keep for the rest of a statement.
pub struct Cipher {
    pub name: String,
    key: PairKey,
}

impl Cipher {
    pub fn open(db: &Database, name: &str) -> Result<Self> {
        let missing =
            || error!(NotFound, "there is no PAIR key '{name}'; make or import one with psi.pair_key");
        let sealed: SealedPairKey = db.get(&checked_name(name)?)?.ok_or_else(missing)?;
        let key = PairKey::from_bytes(&db.vault()?.open(&SealedPairKey::context(name), &sealed.key)?);
        Ok(Self {
            name: name.to_owned(),
            key: key.ok_or_else(|| error!(Storage, "the PAIR key '{name}' is damaged"))?,
        })
    }

    pub fn apply(&self, function: PairFunction, ids: &[&[u8]], encoding: Encoding) -> Result<Vec<String>> {
        self.key.apply(function, ids, encoding)
    }
}

/// Makes or imports a key, and gives its salt. Repeating this changes nothing, and it never replaces a key.
pub(crate) fn make_key(
    context: &Context,
    name: &str,
    key: Option<&str>,
    salt: Option<&str>,
) -> Result<String> {
    let db = &context.db;
    let new = PairKey::new(key, salt)?;
    db.keypair()?;
    let vault = db.vault_for_storing(&context.cancel)?;
    let sealed = SealedPairKey { key: vault.seal(&SealedPairKey::context(name), &new.expose())? };
    let entry =
        context.database_change().entry(None, Some(json!({ "name": name, "imported": key.is_some() })));
    db.transact(name, |old: Option<SealedPairKey>, writer| {
        Ok((old.is_some() || writer.write_change(Some(&sealed), &entry)?).then_some(()))
    })?;
    let held = Cipher::open(db, name)?.key;
    ensure!(
        (key.is_none() || held.has_key_of(&new)) && (salt.is_none() || held.salt() == new.salt()),
        AlreadyExists,
        "PAIR key '{name}' exists with another key or salt; choose another name, or remove it with psi.drop_pair_key"
    );
    Ok(held.salt())
}

/// False if there was no such key.
pub(crate) fn drop_key(context: &Context, name: &str) -> Result<bool> {
    let entry = context.database_change().entry(Some(json!({ "name": name })), None);
    Ok(context.db.remove_audited::<SealedPairKey>(name, |_| Ok(entry.clone()))?.is_some())
}
