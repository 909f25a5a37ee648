//! Sending a version's blobs to a partner, who may read them slowly.

use std::sync::Mutex;

use psi_core::channel::{Channel, PIECE_BYTES};
use psi_core::dataset::Manifest;
use psi_core::wire::Ticket;
use psi_core::{Result, ensure, locked};

use super::shipment::{Shipment, Since};
use crate::rows::spill::{Raw, SpillBudget, Spool};
use crate::state::database::Database;
use crate::state::dataset::Dataset;

/// A larger part waits on disk for a partner to read it.
const HELD_PART_BYTES: usize = 2 << 20;

/// The downloads of one server.
pub struct Downloads {
    spill: SpillBudget,
    /// Lets one call at a time have a large part in memory.
    loading: Mutex<()>,
}

impl Downloads {
    pub fn new(spill: SpillBudget) -> Self {
        Self { spill, loading: Mutex::default() }
    }

    /// Sends all but the empty message that ends the last blob.
    pub fn send(
        &self,
        db: &Database,
        dataset: &Dataset,
        ticket: &Ticket,
        channel: &dyn Channel,
    ) -> Result<()> {
        let shipment = Shipment::new(db, dataset, ticket.manifest, ticket.since.map(Since::Manifest))?;
        let is_plausible = (1..=shipment.manifest.parts.len() + 1).contains(&ticket.parts.len());
        ensure!(is_plausible, Malformed, "the ticket lists no part, or more than there are");
        for (position, name) in ticket.parts.iter().enumerate() {
            if position > 0 {
                channel.send(&[])?;
            }
            match name.as_str() {
                Manifest::NAME => channel.send_pieces(&shipment.signed_manifest()?)?,
                name => self.send_part(&shipment, shipment.index_of(name)?, channel)?,
            }
        }
        Ok(())
    }

    fn send_part(&self, shipment: &Shipment, index: usize, channel: &dyn Channel) -> Result<()> {
        let is_large = shipment.manifest.parts[index].bytes > HELD_PART_BYTES as u64;
        let turn = is_large.then(|| locked(&self.loading));
        let (_, blob) = shipment.part(index)?;
        if blob.len() <= HELD_PART_BYTES {
            drop(turn);
            return channel.send_pieces(&blob);
        }
        let mut pieces = Spool::<Raw>::new(&self.spill);
        blob.chunks(PIECE_BYTES).try_for_each(|piece| pieces.push(piece))?;
        drop(blob);
        drop(turn);
        let mut pieces = pieces.reader();
        while let Some(piece) = pieces.next()? {
            channel.send(piece)?;
        }
        Ok(())
    }
}
