//! Partners' filters that came as files. They cannot be fetched again, so they are kept in the store.

use std::collections::HashMap;

use crate::peer::files::terms;
use bytes::Bytes;
use psi_connectors::Identity;
use psi_core::dataset::{Description, Manifest, delta};
use psi_core::ipc;
use psi_core::wire::Offer;
use psi_core::{Cancel, Digest, Error, Result, ensure, error};

use crate::context::Context;
use crate::peer::files::blobs::each_blob;
use crate::peer::files::format::ForeignFormats;
use crate::peer::session::querier_entry;
use crate::peer::version::{Base, PartStore, Version, open_manifest};
use crate::rows::spill::{Spool, Text, packed};
use crate::state::database::Database;
use crate::state::exchanges::Import;
use crate::state::names::Remote;
use crate::state::partner::Partner;
use crate::system::clock::now;

#[derive(Clone)]
struct ImportStore {
    db: Database,
    owner: String,
}

struct Export {
    signed_manifest: Bytes,
    signed_terms: Option<Bytes>,
    blobs: Spool<NamedBlob<'static>>,
}

packed! {
    struct NamedBlob<'a> {
        name: Text<'a>,
        blob: &'a [u8],
    }
}

pub fn missing(remote: &Remote) -> Error {
    error!(NotFound, "the filter of '{remote}' is not here; give its psi.export to psi.import first")
}

pub fn find(db: &Database, remote: &Remote, foreign_formats: ForeignFormats) -> Result<Option<Version>> {
    let store = ImportStore { db: db.clone(), owner: remote.to_string() };
    let Some(import) = db.get::<Import>(&store.owner)? else { return Ok(None) };
    let Some(description) = import.foreign else {
        return Ok(
            Base::on(&store, import.manifest).map(|held| Version::new(held.manifest, held.digest, store))
        );
    };
    let foreign = foreign_formats(&description.protocol);
    let manifest = Manifest { description, parts: Vec::new() };
    Ok(Some(Version { foreign, ..Version::new(manifest, import.manifest, store) }))
}

/// What the version that was imported as `partner.dataset` says of itself.
pub fn imported_description(db: &Database, partner: &str, dataset: &str) -> Result<Description> {
    let remote = Remote::new(partner, dataset)?;
    let version = find(db, &remote, |_| None)?.ok_or_else(|| missing(&remote))?;
    Ok(version.manifest.description)
}

/// Runs `import`, which gives the description of what it took in, and records its outcome in the audit.
pub fn audited_import<T>(
    context: &Context,
    name: &str,
    import: impl FnOnce(&Partner) -> Result<(Description, T)>,
) -> Result<(Description, T)> {
    let partner = context.db.partner(name)?;
    let mut entry = querier_entry(context, name, &partner, None);
    let imported = import(&partner);
    entry.dataset = imported.as_ref().ok().map(|(description, _)| description.dataset.clone());
    entry.close(&context.db, imported)
}

/// Reads the current input, which is a partner's export. Nothing changes unless it gives a whole version.
pub fn import(
    context: &Context,
    partner: &str,
    signers: &[Identity],
) -> Result<(Description, Option<Offer>)> {
    let db = &context.db;
    let Export { signed_manifest, signed_terms, blobs } = read_export(context)?;
    let (manifest, blob) = open_manifest(signed_manifest, signers)?;
    let offer = signed_terms.map(|signed| terms::open_blob(signed, signers)).transpose()?;
    let are_its_terms = offer.as_ref().is_none_or(|offer| offer.manifest == Digest::of(&blob));
    ensure!(are_its_terms, BadData, "blob terms is for another version");
    manifest.description.protocol()?.require_files()?;
    let remote = Remote::new(partner, &manifest.description.dataset)?;
    let store = ImportStore { db: db.clone(), owner: remote.to_string() };
    db.lock_dataset(&store.owner)?;

    let base = db.get::<Import>(&store.owner)?.and_then(|import| Base::on(&store, import.manifest));
    let version = Version::new(manifest, Digest::of(&blob), store.clone());
    let take_in = || {
        if let Some(base) = &base {
            check_newer(version.description(), &base.manifest.description)?;
        }
        take_in_parts(&version, &blobs, base.as_ref(), signers, &context.cancel)?;
        version.check_filter(|| context.cancel.check())?;
        version.store.put(version.digest, &blob)?;
        db.update(&store.owner, |_| Ok(Import { manifest: version.digest, foreign: None }))
    };
    let outcome = take_in();
    // Whether it worked or not, only the blobs of the version that is now held stay.
    if let Ok(held) = find(db, &remote, |_| None) {
        _ = db.store.retain_blobs(&store.owner, &held.map_or(Vec::new(), |held| held.digests()));
    }
    outcome?;
    match &offer {
        Some(offer) => terms::keep(&db.settings.home, &remote, offer)?,
        None => terms::forget(&db.settings.home, &store.owner)?,
    }
    Ok((version.manifest.description, offer))
}

fn read_export(context: &Context) -> Result<Export> {
    let mut manifest = None;
    let mut signed_terms = None;
    let mut blobs = Spool::<NamedBlob>::new(&context.spill());
    each_blob(context, |name, blob| {
        if name == terms::BLOB_NAME {
            ensure!(
                signed_terms.replace(blob).is_none(),
                BadData,
                "blob terms is duplicated; import one export at a time"
            );
            return Ok(());
        }
        if name != Manifest::NAME {
            return blobs.push(NamedBlob { name: Text(name.as_bytes()), blob: &blob });
        }
        ensure!(
            manifest.replace(blob).is_none(),
            BadData,
            "the manifest is duplicated; import one export at a time"
        );
        Ok(())
    })?;
    let missing = || {
        error!(
            BadData,
            "the manifest is missing; import every row of a psi.export, or for another project's set-up pass \
             dataset := a name"
        )
    };
    Ok(Export { signed_manifest: manifest.ok_or_else(missing)?, signed_terms, blobs })
}

fn check_newer(new: &Description, held: &Description) -> Result<()> {
    let held_date = held.parameters.published_at;
    let is_newer = if held.epoch == new.epoch {
        new.version >= held.version
    } else {
        // A date in the future is that of a wrong clock, and must not bar every export until then.
        new.parameters.published_at >= held_date || (held_date > now() && new.version > held.version)
    };
    ensure!(
        is_newer,
        BadData,
        "this is version {}, older than version {}, which is held here; psi.purge forgets that",
        new.version,
        held.version
    );
    Ok(())
}

fn take_in_parts(
    version: &Version,
    blobs: &Spool<NamedBlob<'static>>,
    base: Option<&Base>,
    signers: &[Identity],
    cancel: &Cancel,
) -> Result<()> {
    let Manifest { description, parts } = &version.manifest;
    let mut indexes = HashMap::new();
    for (index, part) in parts.iter().enumerate() {
        indexes.extend([(part.name.clone(), index), (delta::name(&part.name), index)]);
    }
    let is_held_already = base.is_some_and(|base| base.digest == version.digest);
    let mut seen = vec![false; parts.len()];
    let mut blobs = blobs.reader();
    while let Some(named) = blobs.next()? {
        let name = String::from_utf8_lossy(named.name.0);
        let blob = Bytes::copy_from_slice(named.blob);
        let index =
            *indexes.get(&*name).ok_or_else(|| error!(BadData, "blob {name} is not part of this version"))?;
        ensure!(!std::mem::replace(&mut seen[index], true), BadData, "blob {name} is duplicated");
        let stated =
            ipc::read_metadata(&mut blob.clone()).and_then(|metadata| Description::from_metadata(&metadata));
        // The filter's blobs are common to all editions, so they state other parameters than the manifest.
        let identify = |of: &Description| (of.dataset.clone(), of.epoch.clone(), of.version);
        let is_another = stated.is_ok_and(|stated| identify(&stated) != identify(description));
        ensure!(!is_another, BadData, "blob {name} is for another version, or was altered");
        if is_held_already && delta::is_delta(&blob) {
            // Importing the same changes twice must not fail for want of their base.
            psi_connectors::verify(blob, signers)?;
        } else {
            version.take_in(index, blob, base, signers)?;
        }
        cancel.check()?;
    }
    for index in (0..parts.len()).filter(|index| !seen[*index]) {
        let advice = "import every row of the export; one made with since := needs that very version here";
        ensure!(version.held(index)?.is_some(), BadData, "blob {} is missing; {advice}", parts[index].name);
    }
    Ok(())
}

impl PartStore for ImportStore {
    fn get(&self, digest: Digest) -> Result<Option<Bytes>> {
        let blob = self.db.store.blob(&self.owner, digest)?;
        Ok(blob.filter(|blob| Digest::of(blob) == digest).map(Bytes::from))
    }

    fn put(&self, digest: Digest, payload: &[u8]) -> Result<()> {
        self.db.store.put_blob(&self.owner, digest, payload.to_vec())
    }
}
