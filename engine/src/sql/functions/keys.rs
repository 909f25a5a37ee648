//! This database's identity, its master key, and its PAIR keys.

use psi_core::{Code, Result, ensure, error};

use crate::interop::pair;
use crate::querier::forget;
use crate::sql::param::Param;
use crate::sql::work::Work;
use crate::state::identity::OwnIdentity;
use crate::state::resealing::reseal_all;
use crate::state::vault::IDENTITY;
use crate::state::{audit, master_key};
use crate::system::file_lock::LockMode;

pub fn identity(work: &Work) -> Result<()> {
    work.emit(&[&work.db.keypair()?.identity()])
}

pub fn rotate_identity(work: &Work) -> Result<()> {
    // With the wrong master key, the new identity would be sealed apart from every other secret.
    work.db.keypair()?;
    work.db.lock_master_key(LockMode::Shared, &work.cancel)?;
    replace_identity(work)
}

pub fn rotate_master_key(work: &Work) -> Result<()> {
    let db = &work.db;
    db.keypair()?;
    db.lock_master_key(LockMode::Exclusive, &work.cancel)?;
    let entry = work.database_change().entry(None, None);
    db.transact(IDENTITY, |own: Option<OwnIdentity>, writer| {
        Ok(writer.write_change(own.as_ref(), &entry)?.then_some(()))
    })?;
    master_key::add_new_key(&db.master_key_file()?)?;
    reseal_all(db)?;
    identity(work)
}

/// Starts again after the master key was lost. What that key sealed is kept, in case it turns up.
pub fn reset_master_key(work: &Work) -> Result<()> {
    let db = &work.db;
    let path = db.master_key_file()?;
    match db.keypair().and_then(|_| audit::check_key(db)) {
        Err(error) if error.code() == Code::MasterKey => {}
        Err(error) => return Err(error),
        Ok(_) => {
            return Err(error!(
                NotReady,
                "the master key in {} works; psi.rotate_master_key changes it",
                path.display()
            ));
        }
    }
    ensure!(
        work.call.flag(Param::Confirm)?,
        BadArgument,
        "this gives the database a new identity, which every partner must add, and each dataset must then be \
         rotated. If the key that belongs in {} is really lost, pass confirm := true",
        path.display()
    );
    db.lock_master_key(LockMode::Exclusive, &work.cancel)?;
    // A file that cannot be read may be the right one with the wrong permissions, so that stays an error.
    if master_key::read(&path)?.is_none() {
        master_key::create(&path)?;
    }
    forget::forget_all_runs_and_answers(&db.settings.home)?;
    audit::start_under_new_key(db)?;
    replace_identity(work)
}

pub fn pair_key(work: &Work) -> Result<()> {
    let name = work.call.name(Param::Name)?;
    let salt = pair::make_key(work, &name, work.call.text(Param::Key), work.call.text(Param::Salt))?;
    work.emit(&[&name, &salt])
}

pub fn drop_pair_key(work: &Work) -> Result<()> {
    let name = work.call.name(Param::Name)?;
    let if_exists = work.call.flag(Param::IfExists)?;
    if pair::drop_key(work, &name)? {
        return work.emit(&[&name]);
    }
    ensure!(if_exists, NotFound, "there is no PAIR key '{name}'");
    Ok(())
}

fn replace_identity(work: &Work) -> Result<()> {
    let change = work.database_change();
    let new = OwnIdentity::generate(&work.db.vault()?)?;
    work.db.update_audited(IDENTITY, |old: Option<OwnIdentity>| {
        Ok((new.clone(), change.entry(old.map(|old| old.for_audit()), Some(new.for_audit()))))
    })?;
    work.emit(&[&new.identity])
}
