//! A partner's dataset that came as OpenMined's `ServerSetup`. It says nothing of itself, so the importer does.

use psi_core::dataset::{Description, Form, Parameters};
use psi_core::filter::Layout;
use psi_core::interop::openmined::{NAME, Setup};
use psi_core::key::{Fallback, KeySpec};
use psi_core::policy::Reveal;
use psi_core::registry::Protocol;
use psi_core::{Digest, Result, ensure};

use super::read_blob;
use crate::context::Context;
use crate::interop::setup::SetupImport;
use crate::querier::pending;
use crate::state::exchanges::Import;

/// Reads the current input. Also gives the number of keys, if the set-up says.
pub fn import(context: &Context, stated: &SetupImport) -> Result<(Description, Option<u64>)> {
    let db = &context.db;
    let blob = read_blob(context, "set-up")?;
    let keys = Setup::decode(&blob)?.keys();
    let owner = stated.remote.to_string();
    db.lock_dataset(&owner)?;
    let held = db.get::<Import>(&owner)?;
    ensure!(
        held.as_ref().is_none_or(|import| import.foreign.is_some()),
        AlreadyExists,
        "'{owner}' was imported with a signature, and a set-up has none; choose another name, or run psi.purge first"
    );
    let digest = Digest::of(&blob);
    let before = held.as_ref().and_then(|import| import.foreign.as_ref());
    let is_same = held.as_ref().is_some_and(|import| import.manifest == digest);
    let version = before.map_or(1, |before| before.version + u64::from(!is_same));
    let description = describe(stated, before, version, keys.unwrap_or(0))?;
    // A count's response is sorted, so it must never be read as matches.
    if before.is_some_and(|before| before.parameters.reveal != description.parameters.reveal) {
        pending::forget(db, &owner)?;
    }
    db.store.put_blob(&owner, digest, blob.into())?;
    db.update(&owner, |_| Ok(Import { manifest: digest, foreign: Some(description.clone()) }))?;
    _ = db.store.retain_blobs(&owner, &[digest]);
    Ok((description, keys))
}

fn describe(
    stated: &SetupImport,
    before: Option<&Description>,
    version: u64,
    keys: u64,
) -> Result<Description> {
    let kind = stated.kind.or(before.map(|before| &before.kind[..])).unwrap_or("exact");
    let spec = Protocol::named(NAME)?.adapt(KeySpec::parse(kind)?)?;
    let reveal = stated.reveal.or(before.map(|before| before.parameters.reveal)).unwrap_or(Reveal::Matches);
    ensure!(reveal != Reveal::Aggregate, BadArgument, "protocol '{NAME}' has no aggregates");
    Ok(Description {
        dataset: stated.remote.dataset.clone(),
        epoch: String::new(),
        version,
        protocol: NAME.to_owned(),
        kind: spec.to_string(),
        parameters: Parameters {
            reveal,
            rules: spec.rules(),
            fallback: Fallback::Always,
            form: Form::Foreign(NAME.to_owned()),
            fpr: 0.0,
            layout: Layout::without_filter(0),
            share: Vec::new(),
            public_key: None,
            setup: Vec::new(),
            keys,
            // Its age is unknown, so it is too old for any max_age.
            published_at: 0,
        },
    })
}
