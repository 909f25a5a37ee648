//! Handing a version out as files.

use psi_core::dataset::Manifest;
use psi_core::{Digest, Result, ensure};

use super::shipment::{Shipment, Since};
use crate::context::Context;
use crate::peer::files::blobs::BlobSink;
use crate::peer::files::format::ForeignFormats;
use crate::state::dataset::Dataset;

/// With `since`, only what has changed after that version is given.
pub fn export(
    context: &Context,
    name: &str,
    since: Option<u64>,
    foreign_formats: ForeignFormats,
    sink: BlobSink,
) -> Result<()> {
    let dataset = context.db.dataset(name)?;
    let protocol = dataset.protocol()?;
    if let Some(format) = foreign_formats(protocol.name) {
        ensure!(since.is_none(), BadArgument, "protocol '{}' has no deltas; leave since out", protocol.name);
        record_export(context, &dataset, since)?;
        return sink("setup", &format.export(context, &dataset)?);
    }
    protocol.require_files()?;
    let version = dataset.description.version;
    ensure!(
        since <= Some(version),
        BadArgument,
        "since must be a version that the partner has; the latest is {version}"
    );
    let shipment = Shipment::new(&context.db, &dataset, dataset.manifest, since.map(Since::Version))?;
    record_export(context, &dataset, since)?;
    sink(Manifest::NAME, &shipment.signed_manifest()?)?;
    for (index, part) in shipment.manifest.parts.iter().enumerate() {
        if since != Some(version) && !shipment.is_unchanged(index) {
            let (name, blob) = shipment.part(index)?;
            let is_whole = name != part.name || Digest::of(&blob) == part.blob;
            ensure!(is_whole, Storage, "part {name} is damaged; restore a backup, or refresh the dataset");
            sink(&name, &blob)?;
        }
    }
    Ok(())
}

/// The row is written before the first blob, and outlasts a rollback: the caller has the blobs all the same.
fn record_export(context: &Context, dataset: &Dataset, since: Option<u64>) -> Result<()> {
    let mut exported = dataset.for_audit();
    exported["since"] = since.into();
    context.dataset_change(&dataset.description.dataset).entry(None, Some(exported)).write(&context.db)
}
