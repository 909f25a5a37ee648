//! Blobs in OpenMined's format: one protobuf message each, with no name, version or signature.

pub mod import;

use bytes::Bytes;
use psi_core::crypto::secret::random_id;
use psi_core::dataset::Description;
use psi_core::interop::openmined::{Builder, Point, Request, Response, Setup, Shape, TAGGED};
use psi_core::policy::Reveal;
use psi_core::wire::{Direction, Envelope};
use psi_core::{Digest, Result, ensure, error};
use roaring::RoaringTreemap;

use crate::context::Context;
use crate::peer::files::blobs::each_blob;
use crate::peer::files::bundle::{Bundle, Numbered, Sent};
use crate::peer::files::format::{ForeignFormat, RankedPoint};
use crate::rows::spill::{Sorted, Sorter};
use crate::state::archive::Archive;
use crate::state::database::Database;
use crate::state::dataset::Dataset;
use crate::state::progress::Progress;

const POINTS_AT_ONCE: usize = 1 << 18;

pub struct OpenMined;

impl ForeignFormat for OpenMined {
    /// The dataset's `ServerSetup`, from the points in its ledger.
    fn export(&self, context: &Context, dataset: &Dataset) -> Result<Vec<u8>> {
        let db = &context.db;
        let recipe = &dataset.recipe;
        let shape =
            Shape::plan(&recipe.filter, dataset.keys(), recipe.max_query_keys.unwrap_or(1), recipe.fpr)?;
        check_memory(db, shape.memory(dataset.keys()))?;
        let mut ledger =
            Archive::open_ledger(db, dataset, dataset.manifest, &dataset.open_secret(&db.vault()?)?)?;
        let mut setup = Builder::new(shape);
        while let Some(masked) = ledger.next_masked()? {
            setup.push(&masked.detail.wide_point());
            context.cancel.check()?;
        }
        Ok(setup.finish())
    }

    fn read(&self, context: &Context, about: &Description, direction: Direction) -> Result<Bundle> {
        let blob = read_blob(context, direction.name())?;
        let points = match direction {
            Direction::Request => requested_points(Request::decode(&blob)?, about)?,
            Direction::Report => return Err(error!(Internal, "this format has no reports")),
            Direction::Response => Response::decode(&blob)?.0,
        };
        // Under another key, the same request would learn something new.
        let digest = Digest::of_all(&[about.epoch.as_bytes(), &Digest::of(points.as_flattened()).0]);
        let batches = points.chunks(TAGGED.batch_keys);
        let envelope = Envelope {
            direction,
            query_id: random_id(),
            dataset: about.dataset.clone(),
            epoch: about.epoch.clone(),
            keys: points.len() as u64,
            aggregate: None,
            parts: batches.len() as u64,
            sharing: Default::default(),
            offer: None,
        };
        let mut messages = Sorter::<Numbered>::new(&context.spill());
        for (index, batch) in (0..).zip(batches) {
            messages.push(Numbered { index, message: batch.as_flattened() })?;
        }
        Ok(Bundle { envelope, digest, messages: messages.finish()? })
    }

    fn write(
        &self,
        context: &Context,
        about: &Description,
        direction: Direction,
        sent: &Sent,
    ) -> Result<Vec<u8>> {
        let mut points = Vec::new();
        let mut messages = sent.messages.reader();
        while let Some(message) = messages.next()? {
            points.extend_from_slice(message.as_chunks().0);
            check_memory(&context.db, 3 * size_of_val(&points[..]) as u64)?;
        }
        let reveals_matches = about.parameters.reveal == Reveal::Matches;
        Ok(match direction {
            Direction::Request => Request { reveals_matches, points }.encode(),
            Direction::Report => return Err(error!(Internal, "this format has no reports")),
            Direction::Response => Response(points).encode(),
        })
    }

    fn look_up(
        &self,
        setup: &[u8],
        points: &Sorted<RankedPoint>,
        progress: &mut Progress,
    ) -> Result<RoaringTreemap> {
        let setup = Setup::decode(setup)?;
        let mut ranked = points.cursor();
        let mut found = RoaringTreemap::new();
        progress.stage("looking up", None);
        while ranked.peek()?.is_some() {
            let mut points = Vec::new();
            let mut ranks = Vec::new();
            while let Some(RankedPoint { point, rank }) = ranked.next_if(|_| points.len() < POINTS_AT_ONCE)? {
                points.push(point);
                ranks.push(rank);
            }
            found.extend(
                ranks.into_iter().zip(setup.lookup(&points)).filter_map(|(rank, held)| held.then_some(rank)),
            );
            progress.advance(points.len())?;
        }
        Ok(found)
    }
}

/// The one message of the current input.
fn read_blob(context: &Context, what: &str) -> Result<Bytes> {
    let mut found = None;
    each_blob(context, |_, blob| {
        check_memory(&context.db, 3 * blob.len() as u64)?;
        ensure!(
            found.replace(blob).is_none(),
            BadData,
            "OpenMined's {what} is one blob, and the table has several"
        );
        Ok(())
    })?;
    found.ok_or_else(|| error!(BadData, "the {what} is missing: the table has no blob"))
}

fn requested_points(Request { reveals_matches, points }: Request, of: &Description) -> Result<Vec<Point>> {
    let name = &of.dataset;
    let reveal = of.parameters.reveal;
    ensure!(
        reveals_matches == (reveal == Reveal::Matches),
        NotAllowed,
        "dataset '{name}' has reveal := '{}', so its client must be created with reveal_intersection = {}",
        reveal.name(),
        !reveals_matches
    );
    Ok(points)
}

fn check_memory(db: &Database, bytes: u64) -> Result<()> {
    let setting = db.settings.prefix;
    let mebibytes = bytes.div_ceil(1 << 20);
    ensure!(
        bytes <= db.settings.memory_limit as u64,
        BadData,
        "an OpenMined message is held in memory whole, and this one needs {setting}memory_limit of {mebibytes} MiB or more"
    );
    Ok(())
}
