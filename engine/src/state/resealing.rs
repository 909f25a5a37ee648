//! Moving every stored secret to the newest master key.

use psi_core::{Code, Result};

use super::audit::SealedChainKey;
use super::database::Database;
use super::dataset::Dataset;
use super::exchanges::PendingRequest;
use super::identity::OwnIdentity;
use super::pair_key::SealedPairKey;
use super::record::Record;
use super::vault::{IDENTITY, Sealed};

/// A secret that a lost key had sealed stays as it is.
pub fn reseal_all(db: &Database) -> Result<()> {
    let vault = db.vault()?;
    let reseal = |context: &str, sealed: &mut Sealed| {
        *sealed = vault.reseal(context, sealed)?;
        Ok(())
    };
    change_each(db, |_, own: &mut OwnIdentity| reseal(IDENTITY, &mut own.private_key))?;
    change_each(db, |_, chain: &mut SealedChainKey| chain.resealed(&vault).map(|new| *chain = new))?;
    change_each(db, |key, request: &mut PendingRequest| reseal(key, &mut request.secrets))?;
    change_each(db, |name, pair: &mut SealedPairKey| reseal(&SealedPairKey::context(name), &mut pair.key))?;
    change_each(db, |_, dataset: &mut Dataset| dataset.reseal(&vault))
}

fn change_each<R: Record>(db: &Database, change: impl Fn(&str, &mut R) -> Result<()>) -> Result<()> {
    db.list::<R>()?.iter().try_for_each(|(key, _)| {
        db.transact(key, |mut record: Option<R>, writer| {
            match record.as_mut().map_or(Ok(()), |record| change(key, record)) {
                Err(error) if error.code() == Code::MasterKey => return Ok(Some(())),
                outcome => outcome?,
            }
            Ok(writer.write(record.as_ref())?.then_some(()))
        })
    })
}
