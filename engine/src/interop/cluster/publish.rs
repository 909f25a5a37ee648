//! Taking in a dataset that a cluster has masked.

use std::collections::BTreeMap;

use psi_core::crypto::secret::{SEAL_OVERHEAD, random_id};
use psi_core::dataset::{Description, Form, Manifest, Part};
use psi_core::filter::Layout;
use psi_core::key::{Fallback, KeySpec, Rules};
use psi_core::policy::Reveal;
use psi_core::protocol::Options;
use psi_core::registry::{Capability, Protocol};
use psi_core::{Error, Result, ensure, error};
use serde::Deserialize;

use crate::context::Context;
use crate::mode::build::{Build, BuiltVersion};
use crate::peer::files::blobs::each_blob;
use crate::publisher::versions::{Publication, reserve};
use crate::rows::spill::{Sorted, Sorter, packed};
use crate::state::database::Database;
use crate::state::dataset::{Changes, Dataset};
use crate::state::ledger::{StoredLedger, name_of_sealed};
use crate::state::recipe::Recipe;
use crate::system::clock::now;

/// The blob `header`. The others are `ledger-...`, which sort in their order, and `filter-<number>`.
#[derive(Deserialize)]
struct Header {
    /// Sealed for this database.
    #[serde(with = "hex")]
    secret: Vec<u8>,
    rules: Rules,
    layout: Layout,
    keys: u64,
    rows_read: u64,
    skipped: u64,
    ledger_chunks: usize,
    /// How the cluster made its keys. A package of an earlier release states neither.
    #[serde(default)]
    fallback: Fallback,
    #[serde(default)]
    revisions: Rules,
}

packed! {
    struct FilterPart<'a> {
        index: u32,
        payload: &'a [u8],
    }
}

/// The address that a cluster is to seal the new dataset's secret for.
///
/// This also refuses now what [`take_in`] would refuse after all the masking.
pub fn intake_address(db: &Database, publication: &Publication) -> Result<[u8; 32]> {
    reserve(db, publication)?;
    ensure!(
        is_fit(&publication.recipe)?,
        BadArgument,
        "a cluster publishes no aggregates, and only by protocol {}",
        Protocol::names_with(Capability::ClusterPublishing)
    );
    db.vault()?.intake_key().address()
}

/// Makes a version of the blobs in the current input.
pub fn take_in(context: &Context, build: &Build) -> Result<Dataset> {
    let recipe = &build.recipe;
    let (header, ledger, payloads) = read_blobs(context, build.name)?;
    build.check_size(header.rows_read, header.keys)?;
    let secret = context.db.vault()?.intake_key().receive(&header.secret).ok_or_else(incomplete)?;
    ensure!(is_fit(recipe)? && header.keys <= 1 << 40, BadData, "a cluster made no such dataset");
    let filter = recipe.own_filter()?;
    let layout = psi_core::filter::plan(filter, header.keys, recipe.fpr)?;
    ensure!(
        header.layout == layout && header.fallback == recipe.fallback,
        BadData,
        "the filter was made with other options"
    );

    let rules = KeySpec::of_dataset(&recipe.kind, &header.rules)?.rules();
    let form = Form::Filter { filter, records: None };
    let mut description = build.description(random_id(), rules, form, layout, header.keys);
    let options = Options { reveal: recipe.reveal, verifiable: recipe.verifiable, ..Options::PLAIN };
    let publisher = recipe.protocol()?.tagged()?.publisher(&secret, &options)?;
    description.parameters.public_key = publisher.public_key();
    description.parameters.setup = publisher.setup().unwrap_or_default();
    description.parameters.published_at = now();
    let parts = store_parts(context, &description, &payloads)?;
    let built = BuiltVersion {
        manifest: Manifest { description, parts },
        ledger,
        part_changes: None,
        rows_read: header.rows_read,
        skipped: header.skipped,
        changes: Changes { added: header.keys, ..Changes::default() },
    };
    // The cluster's release made the keys, and it may not be ours.
    Ok(Dataset { revisions: header.revisions, ..build.record(context, &secret, built)? })
}

fn is_fit(recipe: &Recipe) -> Result<bool> {
    Ok(recipe.protocol()?.can(Capability::ClusterPublishing) && recipe.reveal != Reveal::Aggregate)
}

/// The ledger's chunks are stored on the way.
fn read_blobs(
    context: &Context,
    dataset: &str,
) -> Result<(Header, StoredLedger, Sorted<FilterPart<'static>>)> {
    let mut header = None;
    let mut chunks = BTreeMap::new();
    let mut payloads = Sorter::<FilterPart>::new(&context.spill());
    each_blob(context, |name, blob| match name.split_once('-') {
        Some(("filter", index)) => {
            payloads.push(FilterPart { index: index.parse().map_err(|_| incomplete())?, payload: &blob })
        }
        Some(("ledger", _)) if blob.len() < SEAL_OVERHEAD => Err(incomplete()),
        Some(("ledger", place)) => {
            let digest = name_of_sealed(&blob);
            chunks.insert(place.to_owned(), digest);
            context.db.store.put_blob(dataset, digest, blob.into())
        }
        _ => {
            header = Some(serde_json::from_slice::<Header>(&blob).map_err(|_| incomplete())?);
            Ok(())
        }
    })?;
    let header = header.filter(|header| header.ledger_chunks == chunks.len()).ok_or_else(incomplete)?;
    let ledger = StoredLedger { chunks: chunks.into_values().collect(), ..StoredLedger::default() };
    Ok((header, ledger, payloads.finish()?))
}

fn store_parts(
    context: &Context,
    description: &Description,
    payloads: &Sorted<FilterPart<'static>>,
) -> Result<Vec<Part>> {
    let parameters = &description.parameters;
    let mut payloads = payloads.cursor();
    let mut parts = Vec::new();
    for (index, name) in (0..).zip(parameters.part_names()) {
        let payload = payloads.next_if(|part| part.index == index)?.ok_or_else(incomplete)?.payload;
        parameters.filter()?.check(&parameters.layout, payload).map_err(|_| incomplete())?;
        let (part, blob) = Part::encode(description, name, payload)?;
        context.db.store.put_blob(&description.dataset, part.blob, blob)?;
        context.cancel.check()?;
        parts.push(part);
    }
    Ok(parts)
}

fn incomplete() -> Error {
    error!(BadData, "these are not all the blobs that a cluster made for this database")
}
