//! Blobs in OpenMined's format: one protobuf message each, with no name, version or signature.

use bytes::Bytes;
use psi_core::envelope::{Direction, Envelope};
use psi_core::manifest::Description;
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

/// The current input's `Request` or `Response`, as if it had come in our own blobs.
pub fn read(work: &mut Work, about: &Description, direction: Direction) -> Result<Parcel> {
    let (blob, Description { dataset, epoch, .. }) = (read_blob(work, direction.name())?, about);
    let points = match direction {
        Direction::Request => requested(Request::decode(&blob)?, about)?,
        Direction::Response => Response::decode(&blob)?.0,
    };
    // Under another key, the same request would learn something new.
    let digest = Digest::of_all(&[epoch.as_bytes(), &Digest::of(points.as_flattened()).0]);
    let (mut messages, batches) = (Sorter::new(&work.room()), points.chunks(TAGGED.batch_keys));
    let (dataset, epoch, keys, parts) =
        (dataset.clone(), epoch.clone(), points.len() as u64, batches.len() as u64);
    (0u64..)
        .zip(batches)
        .try_for_each(|(index, batch)| messages.push(&[&index.to_be_bytes(), batch.as_flattened()]))?;
    let envelope =
        Envelope { direction, query_id: random_id(), dataset, epoch, keys, aggregate: None, parts };
    Ok(Parcel { envelope, digest, messages: messages.finish()? })
}

/// Emits what was said as a `Request` or a `Response`.
pub fn emit(work: &mut Work, said: Dictation, about: &Description, direction: Direction) -> Result<()> {
    let (mut points, mut messages) = (Vec::new(), said.messages());
    while let Some(message) = messages.next()? {
        points.extend_from_slice(message.as_chunks().0);
        fits(&work.db, 3 * size_of_val(&points[..]) as u64)?;
    }
    let reveals_matches = about.parameters.reveal == Reveal::Matches;
    let blob = match direction {
        Direction::Request => Request { reveals_matches, points }.encode(),
        Direction::Response => Response(points).encode(),
    };
    work.emit(&[&direction.name(), &&blob[..]])
}

fn requested(Request { reveals_matches, points }: Request, of: &Description) -> Result<Vec<Point>> {
    let (name, reveal) = (&of.dataset, of.parameters.reveal);
    ensure!(
        reveals_matches == (reveal == Reveal::Matches),
        NotAllowed,
        "dataset '{name}' has reveal := '{}', so its client must be created with reveal_intersection = {}",
        reveal.name(),
        !reveals_matches
    );
    Ok(points)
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
