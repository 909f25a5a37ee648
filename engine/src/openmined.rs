//! Blobs in OpenMined's format: one protobuf message each, with no name, version or signature.

use bytes::Bytes;
use psi_core::envelope::{Direction, Envelope};
use psi_core::protocol::Reveal;
use psi_core::protocol::openmined::{Builder, Point, Request, Response, TAGGED};
use psi_core::secret::random_id;
use psi_core::{Digest, Result, ensure, error};

use crate::Database;
use crate::job::Work;
use crate::ledger;
use crate::parcel::{self, Dictation, Parcel};
use crate::records::Dataset;
use crate::spill::Sorter;

/// The one message of the current input.
pub fn read_blob(work: &mut Work, what: &str) -> Result<Bytes> {
    let (mut found, db) = (None, work.db.clone());
    parcel::each_blob(work, |_, blob| {
        fits(&db, 3 * blob.len() as u64)?;
        ensure!(
            found.replace(blob).is_none(),
            BadData,
            "OpenMined's {what} is one blob, and the table has several"
        );
        Ok(())
    })?;
    found.ok_or_else(|| error!(BadData, "the {what} is missing: the table has no blob"))
}

/// The dataset's `ServerSetup`, from the points in its ledger.
pub fn export(work: &mut Work, dataset: &Dataset) -> Result<()> {
    let (db, keys) = (&work.db, dataset.description.parameters.keys);
    let shape = dataset.recipe.openmined_shape(keys)?;
    fits(db, shape.memory(keys))?;
    let secret = db.vault()?.dataset_secret(&dataset.description.epoch, &dataset.secret)?;
    let (mut ledger, mut setup) =
        (ledger::Reader::stored(db, dataset, dataset.manifest, &secret)?, Builder::new(shape));
    while let Some(masked) = ledger.next_masked()? {
        setup.push(&masked.detail.p256_point());
        work.cancel.check()?;
    }
    drop(ledger);
    work.emit(&[&"setup", &&setup.finish()[..]])
}

/// A partner's `Request` to this dataset, as if it had come in our own blobs.
pub fn read_request(work: &Work, blob: &[u8], dataset: &Dataset) -> Result<Parcel> {
    let (Request { reveals_matches, points }, description) = (Request::decode(blob)?, &dataset.description);
    let (name, reveal) = (&description.dataset, description.parameters.reveal);
    ensure!(
        reveals_matches == (reveal == Reveal::Matches),
        NotAllowed,
        "dataset '{name}' has reveal := '{}', so its client must be created with reveal_intersection = {}",
        reveal.name(),
        !reveals_matches
    );
    // Under another key, the same request would learn something new.
    let digest = Digest::of_all(&[description.epoch.as_bytes(), &Digest::of(points.as_flattened()).0]);
    parcel_of(work, &points, Direction::Request, name, &description.epoch, digest)
}

pub fn read_response(work: &mut Work, dataset: &str) -> Result<Parcel> {
    let Response(points) = Response::decode(&read_blob(work, "response")?)?;
    parcel_of(work, &points, Direction::Response, dataset, "", Digest([0; 32]))
}

/// Emits what was said as a `Request` for that `reveal`, or without one as a `Response`.
pub fn emit(work: &mut Work, said: Dictation, request: Option<Reveal>) -> Result<()> {
    let (mut points, mut messages) = (Vec::new(), said.messages());
    while let Some(message) = messages.next()? {
        points.extend_from_slice(message.as_chunks().0);
        fits(&work.db, 3 * size_of_val(&points[..]) as u64)?;
    }
    match request {
        Some(reveal) => work.emit(&[
            &"request",
            &&Request { reveals_matches: reveal == Reveal::Matches, points }.encode()[..],
        ]),
        None => work.emit(&[&"response", &&Response(points).encode()[..]]),
    }
}

fn parcel_of(
    work: &Work,
    points: &[Point],
    direction: Direction,
    dataset: &str,
    epoch: &str,
    digest: Digest,
) -> Result<Parcel> {
    let (mut messages, batches) = (Sorter::new(&work.room()), points.chunks(TAGGED.batch_keys));
    let (dataset, epoch, keys, parts) =
        (dataset.to_owned(), epoch.to_owned(), points.len() as u64, batches.len() as u64);
    (0u64..)
        .zip(batches)
        .try_for_each(|(index, batch)| messages.push(&[&index.to_be_bytes(), batch.as_flattened()]))?;
    let envelope =
        Envelope { direction, query_id: random_id(), dataset, epoch, keys, aggregate: None, parts };
    Ok(Parcel { envelope, digest, messages: messages.finish()? })
}

fn fits(db: &Database, bytes: u64) -> Result<()> {
    let (setting, mebibytes) = (db.settings.prefix, bytes.div_ceil(1 << 20));
    ensure!(
        bytes <= db.settings.memory_limit as u64,
        BadData,
        "an OpenMined message is held in memory whole, and this one needs {setting}memory_limit of {mebibytes} MiB or more"
    );
    Ok(())
}
