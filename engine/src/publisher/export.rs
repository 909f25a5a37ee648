//! Handing a version out as files.

use psi_core::dataset::Manifest;
use psi_core::{Digest, Result, ensure};

use super::granted::Granted;
use super::shipment::{Shipment, Since};
use crate::context::Context;
use crate::peer::files::blobs::BlobSink;
use crate::peer::files::format::ForeignFormats;
use crate::peer::files::terms;
use crate::state::dataset::Dataset;
use crate::state::directory::Directory;
use psi_core::wire::Offer;

/// With `since`, only what has changed after that version is given.
pub fn export(
    context: &Context,
    name: &str,
    partner: Option<&str>,
    since: Option<u64>,
    foreign_formats: ForeignFormats,
    sink: BlobSink,
) -> Result<()> {
    let (dataset, offer) = edition_for(context, name, partner)?;
    let protocol = dataset.protocol()?;
    if let Some(format) = foreign_formats(protocol.name) {
        ensure!(since.is_none(), BadArgument, "protocol '{}' has no deltas; leave since out", protocol.name);
        record_export(context, &dataset, partner, since)?;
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
    record_export(context, &dataset, partner, since)?;
    sink(Manifest::NAME, &shipment.signed_manifest()?)?;
    if let Some(offer) = offer {
        sink(terms::BLOB_NAME, &terms::signed_blob(&offer, &context.db.keypair()?)?)?;
    }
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

/// The dataset as the partner is to get it, and its terms.
fn edition_for(context: &Context, name: &str, partner: Option<&str>) -> Result<(Dataset, Option<Offer>)> {
    let db = &context.db;
    let dataset = db.dataset(name)?;
    let Some(partner) = partner else {
        ensure!(
            dataset.recipe.share.is_empty(),
            BadArgument,
            "dataset '{name}' has shared columns, which are sealed for each grant; pass partner := whom the export is for"
        );
        return Ok((dataset, None));
    };
    db.partner(partner)?;
    let granted = Granted::choose(db, &Directory::read(db)?, &[partner.to_owned()], name, 0, None, |_| true)?;
    Ok((granted.seen()?, Some(granted.current_offer()?)))
}

/// The row is written before the first blob, and outlasts a rollback: the caller has the blobs all the same.
fn record_export(
    context: &Context,
    dataset: &Dataset,
    partner: Option<&str>,
    since: Option<u64>,
) -> Result<()> {
    let mut exported = dataset.for_audit();
    exported["since"] = since.into();
    let mut change = context.dataset_change(&dataset.description.dataset);
    if let Some(name) = partner {
        change = change.with_partner(name, Some(&context.db.partner(name)?));
    }
    change.entry(None, Some(exported)).write(&context.db)
}
