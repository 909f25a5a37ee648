//! Sending a version's blobs to a partner, who may read them slowly.

use psi_connectors::{Link, Ticket};
use psi_core::manifest::Manifest;
use psi_core::protocol::PIECE_BYTES;
use psi_core::{Result, ensure, locked};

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
            match name.as_str() {
                Manifest::NAME => link.send_chunks(&shipment.signed_manifest()?)?,
                name => self.send_part(&shipment, shipment.index_of(name)?, link)?,
            }
        }
        Ok(())
    }

    fn send_part(&self, shipment: &Shipment, index: usize, link: &mut dyn Link) -> Result<()> {
        let is_large = shipment.manifest.parts[index].bytes > HELD_PART_BYTES as u64;
        let turn = is_large.then(|| locked(&self.loading));
        let (_, blob) = shipment.part(index)?;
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
