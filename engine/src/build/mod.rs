//! Making a version of a dataset: read, mask, encode, store.

mod mask;
mod members;
mod parts;
mod recipe;

use psi_connectors::SIGNATURE_BYTES;
use psi_core::manifest::{Description, Manifest, Parameters};
use psi_core::protocol::Protocol;
use psi_core::scheme::Scheme;
use psi_core::secret::{Secret, random_id};
use psi_core::share::Records;
use psi_core::{Digest, Result, filter};

use self::members::Members;
pub use self::recipe::Recipe;
use crate::job::Work;
use crate::keys::KeyReader;
use crate::records::Dataset;
use crate::values::now;

/// Stores a version's blobs and returns the record that would publish them.
pub fn version(work: &mut Work, name: &str, version: u64, recipe: Recipe) -> Result<Dataset> {
    let scheme = Scheme::parse(&recipe.kind)?;
    let (mut progress, mut reader) = (work.progress(name)?, KeyReader::new(&recipe.keys, scheme.clone())?);
    let members = Members::read(work, &recipe, &mut reader, &mut progress)?;
    let layout = filter::plan(filter::named(&recipe.filter)?, members.count, recipe.fpr)?;
    let records = (!recipe.share.is_empty())
        .then(|| Records::plan(layout.capacity, members.longest_record))
        .transpose()?;

    let (epoch, secret) = (random_id(), Secret::random()?);
    let publisher = (Protocol::named(&recipe.protocol)?.publisher)(&secret, recipe.reveal)?;
    progress.stage("masking", Some(members.count));
    let entries = mask::run(&*publisher, records, members.walk(&recipe), &work.room(), &mut progress)?;

    let description = Description {
        dataset: name.to_owned(),
        epoch,
        version,
        protocol: recipe.protocol.clone(),
        kind: recipe.kind.clone(),
        parameters: Parameters {
            reveal: recipe.reveal,
            rules: scheme.rules(),
            filter: recipe.filter.clone(),
            fpr: recipe.fpr,
            layout,
            share: recipe.share.clone(),
            records,
            keys: members.count,
            published_at: now(),
        },
    };
    let manifest =
        Manifest { parts: parts::write(&work.db, &description, &entries, &mut progress)?, description };
    let blob = manifest.encode()?;
    let dataset = Dataset {
        manifest: Digest::of(&blob),
        secret: work.db.vault()?.seal_dataset_secret(&manifest.description.epoch, &secret)?,
        recipe,
        rows_read: reader.rows,
        skipped: reader.skipped,
        filter_bytes: manifest.total_bytes() + (blob.len() + SIGNATURE_BYTES) as u64,
        description: manifest.description,
    };
    work.db.store.put_blob(name, dataset.manifest, blob)?;
    Ok(dataset)
}
