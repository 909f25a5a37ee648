//! Sending a version's blobs to a partner, who may read them slowly.

use std::sync::PoisonError;

use psi_connectors::{Link, Ticket};
use psi_core::manifest::Manifest;
use psi_core::protocol::PIECE_BYTES;
use psi_core::{Result, ensure};

use super::Gate;
use crate::archive::{Shipment, Since};
use crate::records::Dataset;
use crate::spill::{Room, Spool};

/// A larger part waits on disk for a partner to read it.
const HELD_PART_BYTES: usize = 2 << 20;

impl Gate {
    /// Sends all but the empty message that ends the last blob.
    pub(super) fn send_parts(&self, dataset: &Dataset, ticket: &Ticket, link: &mut dyn Link) -> Result<()> {
        let shipment = Shipment::new(&self.db, dataset, ticket.manifest, ticket.since.map(Since::Manifest))?;
        let sane = (1..=shipment.manifest.parts.len() + 1).contains(&ticket.parts.len());
        ensure!(sane, Malformed, "the ticket lists no part, or more than there are");
        for (position, name) in ticket.parts.iter().enumerate() {
            if position > 0 {
                link.send(&[])?;
            }
            self.send_blob(link, || match name.as_str() {
                Manifest::NAME => shipment.signed_manifest(),
                name => Ok(shipment.part(shipment.index_of(name)?)?.1),
            })?;
        }
        Ok(())
    }

    fn send_blob(&self, link: &mut dyn Link, load: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        let turn = self.loading.lock().unwrap_or_else(PoisonError::into_inner);
        let blob = load()?;
        if blob.len() <= HELD_PART_BYTES {
            drop(turn);
            return link.send_chunks(&blob);
        }
        let mut spool = Spool::new(&Room::new(&self.db.settings, &self.cancel));
        blob.chunks(PIECE_BYTES).try_for_each(|chunk| spool.push(&[chunk]))?;
        drop((blob, turn));
        let mut chunks = spool.reader();
        while let Some(chunk) = chunks.next()? {
            link.send(chunk)?;
        }
        Ok(())
    }
}
