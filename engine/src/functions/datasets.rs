//! A published dataset's blobs: handing them out, and removing them.

use psi_core::manifest::Manifest;
use psi_core::policy::{Spending, Terms};
use psi_core::{Code, Result, ensure};

use crate::Database;
use crate::job::Work;
use crate::records::Dataset;

pub fn unpublish(work: &mut Work) -> Result<()> {
    let Work { call, db, .. } = work;
    let name = call.name("name")?;
    if !call.flag("if_exists")? {
        db.dataset(&name)?;
    }
    lock(db, &name)?;
    let removed = db.remove::<Dataset>(&name)?;
    forget_grants(db, &name)?;
    sweep(db, &name)?;
    removed.map_or(Ok(()), |_| work.emit(&[&name]))
}

pub fn export(work: &mut Work) -> Result<()> {
    let dataset = work.db.dataset(&work.call.name("dataset")?)?;
    let (manifest, blob) = work.db.manifest(&dataset)?;
    work.emit(&[&Manifest::NAME, &&work.db.keypair()?.sign(&blob)?[..]])?;
    for part in &manifest.parts {
        let blob = bytes::Bytes::from(work.db.blob(&dataset, part.blob)?);
        part.decode(blob.clone()).map_err(|error| error.with_code(Code::Storage))?;
        work.emit(&[&part.name, &&blob[..]])?;
    }
    Ok(())
}

/// Makes this call the dataset's only writer.
pub fn lock(db: &Database, name: &str) -> Result<()> {
    let locked = db.store.try_lock(name)?;
    ensure!(
        locked,
        NotReady,
        "another call is changing dataset '{name}'; wait for it to end (see psi.progress)"
    );
    Ok(())
}

pub fn forget_grants(db: &Database, name: &str) -> Result<()> {
    db.remove_where::<Terms>(|(dataset, _)| dataset == name)?;
    db.remove_where::<Spending>(|(dataset, _)| dataset == name)
}

/// Removes the blobs that the dataset's record does not lead to: of old versions, and of failed calls.
pub fn sweep(db: &Database, name: &str) -> Result<()> {
    let mut keep = Vec::new();
    if let Some(dataset) = db.get::<Dataset>(name)? {
        keep.push(dataset.manifest);
        keep.extend(db.manifest(&dataset)?.0.parts.iter().map(|part| part.blob));
    }
    db.store.retain_blobs(name, &keep)
}
