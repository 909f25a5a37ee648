//! From a source to a dataset: read, mask, encode, and switch the pointer last.

use std::time::{Duration, Instant};

use psi_connectors::SIGNATURE_BYTES;
use psi_core::filter::{self, FPR_RANGE, Filter, Fingerprint};
use psi_core::key::Kind;
use psi_core::manifest::{Description, Manifest, Parameters, Part, filter_part_name};
use psi_core::protocol::{CHUNK_KEYS, Protocol, Publisher, Reveal, Tag};
use psi_core::secret::{Secret, random_id};
use psi_core::{Digest, Result, ensure};
use rayon::prelude::*;

use super::datasets::{forget_grants, lock, sweep};
use crate::job::Work;
use crate::keys::{Distinct, KeyReader};
use crate::progress::Progress;
use crate::records::Dataset;
use crate::spill::{Sorted, Sorter, field};
use crate::values::now;
use crate::{Call, Database, Input};

const DEFAULT_FPR: f64 = 1e-12;

/// Batches grow until threads seldom wait for each other, and a cancellation still waits only a moment.
const FIRST_STEP: usize = 1024;
const LARGEST_STEP: usize = 1 << 17;
const STEP_TIME: Duration = Duration::from_millis(40);

/// How many parts are encoded and stored at a time.
const PARTS_AT_ONCE: usize = 4;

pub fn plan(call: &Call, _: &Database) -> Result<Vec<Input>> {
    Ok(vec![Input { source: call.required("source")?.to_owned(), columns: KeyReader::columns(call)? }])
}

pub fn publish(work: &mut Work) -> Result<()> {
    let (name, options) = (work.call.name("name")?, Options::of(&work.call)?);
    work.db.keypair()?;
    lock(&work.db, &name)?;
    let old = work.db.get::<Dataset>(&name)?;
    ensure!(
        old.is_none() || work.call.flag("replace")?,
        AlreadyExists,
        "dataset '{name}' already exists; pass replace := true to publish it anew and keep its grants"
    );
    let built = work.with_threads(|work| {
        let version = old.as_ref().map_or(1, |old| old.description.version + 1);
        let dataset = build(work, &name, version, &options)?;
        if old.is_none() {
            forget_grants(&work.db, &name)?;
        }
        work.cancel.check()?;
        work.db.update(&name, |_| Ok(dataset.clone())).map(drop)
    });
    // Whatever this leaves behind goes with the next change.
    _ = sweep(&work.db, &name);
    built?;
    let Dataset { description, rows_read, skipped, filter_bytes, .. } = work.db.dataset(&name)?;
    work.emit(&[
        &name,
        &description.version,
        &rows_read,
        &description.parameters.keys,
        &skipped,
        &filter_bytes,
    ])
}

struct Options {
    kind: &'static Kind,
    reveal: Reveal,
    protocol: &'static Protocol,
    filter: &'static dyn Filter,
    fpr: f64,
}

impl Options {
    fn of(call: &Call) -> Result<Self> {
        Ok(Self {
            kind: Kind::named(call.required("kind")?)?,
            reveal: call.text("reveal").map_or(Ok(Reveal::Matches), Reveal::named)?,
            protocol: Protocol::named(call.text("protocol").unwrap_or(Protocol::DEFAULT))?,
            filter: filter::named(call.text("filter").unwrap_or(filter::DEFAULT))?,
            fpr: call.number("fpr", FPR_RANGE)?.unwrap_or(DEFAULT_FPR),
        })
    }
}

/// Stores a version's blobs and returns the record that would publish them.
fn build(work: &mut Work, name: &str, version: u64, options: &Options) -> Result<Dataset> {
    let &Options { kind, reveal, protocol, filter, fpr } = options;
    let (mut progress, mut reader) = (work.progress(name)?, KeyReader::new(&work.call, kind)?);
    let items = read(work, &mut reader, &mut progress)?;
    let keys = Distinct::of(&items).count()?;
    let layout = filter::plan(filter, keys, fpr)?;

    let (epoch, secret) = (random_id(), Secret::random()?);
    progress.stage("masking", Some(keys));
    let fingerprints = mask(work, &*(protocol.publisher)(&secret, reveal)?, items, &mut progress)?;

    let rules = [(kind.name.to_owned(), kind.version.to_owned())].into();
    let description = Description {
        dataset: name.to_owned(),
        epoch,
        version,
        protocol: protocol.name.to_owned(),
        kind: kind.name.to_owned(),
        parameters: Parameters {
            reveal,
            rules,
            filter: filter.name().to_owned(),
            fpr,
            layout,
            keys,
            published_at: now(),
        },
    };
    progress.stage("writing", Some(keys));
    let parts = write_filter(&work.db, &description, filter, &fingerprints, &mut progress)?;
    let manifest = Manifest { description, parts };
    let blob = manifest.encode()?;
    let dataset = Dataset {
        manifest: Digest::of(&blob),
        secret: work.db.vault()?.seal_dataset_secret(&manifest.description.epoch, &secret)?,
        owner: work.db.settings.user.clone(),
        source: work.call.required("source")?.to_owned(),
        key: work.call.required("key")?.to_owned(),
        rows_read: reader.rows,
        skipped: reader.skipped(),
        filter_bytes: manifest.total_bytes() + (blob.len() + SIGNATURE_BYTES) as u64,
        description: manifest.description,
    };
    work.db.store.put_blob(name, dataset.manifest, blob)?;
    Ok(dataset)
}

fn read(work: &mut Work, reader: &mut KeyReader, progress: &mut Progress) -> Result<Sorted> {
    progress.stage("reading", None);
    let mut items = Sorter::new(&work.room());
    while let Some(batch) = work.read()? {
        reader.read(&batch)?.iter().flatten().try_for_each(|item| items.push(&[item]))?;
        progress.advance(batch.rows())?;
    }
    reader.check()?;
    items.finish()
}

fn mask(work: &Work, publisher: &dyn Publisher, items: Sorted, progress: &mut Progress) -> Result<Sorted> {
    let (mut distinct, mut fingerprints) = (Distinct::of(&items), Sorter::new(&work.room()));
    let (mut step, mut masked) = (FIRST_STEP, Vec::<Vec<Fingerprint>>::new());
    let mut batch = distinct.take(step)?;
    while !(batch.is_empty() && masked.is_empty()) {
        let started = Instant::now();
        // While one batch is masked, one thread files the batch before it and fetches the next.
        let (next, newly_masked) = rayon::join(
            || {
                masked
                    .iter()
                    .flatten()
                    .try_for_each(|fingerprint| fingerprints.push(&[&fingerprint.to_be_bytes()]))?;
                distinct.take(step)
            },
            || {
                let chunks = batch.par_chunks(CHUNK_KEYS).with_max_len(1);
                chunks.map(|items| publisher.mask(items).iter().map(Tag::fingerprint).collect()).collect()
            },
        );
        progress.advance(batch.len())?;
        (batch, masked) = (next?, newly_masked);
        if started.elapsed() < STEP_TIME {
            step = (2 * step).min(LARGEST_STEP);
        }
    }
    fingerprints.finish()
}

fn write_filter(
    db: &Database,
    description: &Description,
    filter: &dyn Filter,
    fingerprints: &Sorted,
    progress: &mut Progress,
) -> Result<Vec<Part>> {
    let (layout, mut cursor) = (&description.parameters.layout, fingerprints.cursor());
    let mut next = || Ok(cursor.next()?.map(|record| Fingerprint::from_be_bytes(field(record, 0))));
    let mut pending = next()?;
    let mut parts = Vec::new();
    while parts.len() < layout.parts() {
        let mut group = Vec::new();
        for index in (parts.len()..layout.parts()).take(PARTS_AT_ONCE) {
            let mut members = Vec::new();
            while let Some(fingerprint) = pending.filter(|fingerprint| layout.part_of(*fingerprint) == index)
            {
                members.push(fingerprint);
                pending = next()?;
            }
            progress.advance(members.len())?;
            group.push((index, members));
        }
        let stored = group.into_par_iter().map(|(index, members)| {
            let (part, blob) =
                Part::encode(description, filter_part_name(index), &filter.encode(layout, &members)?)?;
            db.store.put_blob(&description.dataset, part.blob, blob).map(|()| part)
        });
        parts.extend(stored.collect::<Result<Vec<_>>>()?);
    }
    Ok(parts)
}
