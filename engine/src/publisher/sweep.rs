//! Tidying a dataset's blobs.

use psi_core::Result;

use crate::state::archive::Archive;
use crate::state::database::Database;
use crate::state::dataset::Dataset;

/// Removes the blobs that the dataset's record does not lead to: of old versions, and of failed calls.
pub fn sweep(db: &Database, name: &str) -> Result<()> {
    let mut keep = Vec::new();
    let own = db.get::<Dataset>(name)?;
    let editions = own.iter().flat_map(|own| own.editions.values().map(|edition| own.with_edition(edition)));
    for dataset in own.clone().into_iter().chain(editions) {
        keep.extend(Archive::of(db, &dataset)?.blobs().chain([dataset.archive]));
        for digest in dataset.previous.into_iter().chain([dataset.manifest]) {
            keep.extend(db.manifest(&dataset, digest)?.0.parts.iter().map(|part| part.blob).chain([digest]));
        }
    }
    db.store.retain_blobs(name, &keep)
}
