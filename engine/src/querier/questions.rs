//! The two things that a source can ask: which of its keys match, and what its values add up to.

use psi_core::{Digest, Result};
use roaring::RoaringTreemap;

use super::runs::{RunReader, RunWriter};
use crate::mode::aggregate::ask::ResultCell;
use crate::mode::aggregate::contributions::Contributions;
use crate::mode::query::keys::QueryKeys;
use crate::mode::query::matches::{Matches, RankedRecord, Wanted};
use crate::mode::{Mode, aggregate};
use crate::peer::Peer;
use crate::peer::session::Session;
use crate::rows::spill::{Sorter, SpillBudget};

/// A source that was read, with the means to get its answer and to save that.
pub trait Question {
    type Answer: Send + Sync + 'static;

    /// The digest of all that the answer depends on, on this side.
    fn digest(&self) -> Digest;

    fn ask(&self, session: &mut Session, peer: Peer) -> Result<Self::Answer>;

    fn save(answer: &Self::Answer, run: &mut RunWriter) -> Result<()>;

    fn load(run: &mut RunReader, spill: &SpillBudget) -> Result<Self::Answer>;
}

pub struct WhichMatch {
    pub keys: QueryKeys,
    pub wanted: Wanted,
}

impl Question for WhichMatch {
    type Answer = Matches;

    fn digest(&self) -> Digest {
        self.keys.digest
    }

    fn ask(&self, session: &mut Session, peer: Peer) -> Result<Matches> {
        Mode::of_version(peer.version.description())?.ask(session, peer, &self.keys, self.wanted)
    }

    /// The first piece is the ranks, and each further one a rank with its record.
    fn save(matches: &Matches, run: &mut RunWriter) -> Result<()> {
        let mut piece = Vec::new();
        _ = matches.ranks.serialize_into(&mut piece);
        run.push(&piece)?;
        let mut records = matches.records.cursor();
        while let Some(RankedRecord { rank, record }) = records.next()? {
            run.push(&[&rank.to_be_bytes(), record].concat())?;
        }
        Ok(())
    }

    fn load(run: &mut RunReader, spill: &SpillBudget) -> Result<Matches> {
        let ranks = run.next()?.and_then(|ranks| RoaringTreemap::deserialize_from(&ranks[..]).ok());
        let ranks = ranks.ok_or_else(|| run.damaged())?;
        let mut records = Sorter::<RankedRecord>::new(spill);
        while let Some(piece) = run.next()? {
            let (rank, record) = piece.split_first_chunk().ok_or_else(|| run.damaged())?;
            records.push(RankedRecord { rank: u64::from_be_bytes(*rank), record })?;
        }
        Ok(Matches { ranks, records: records.finish()? })
    }
}

impl Question for Contributions<'_> {
    type Answer = Vec<ResultCell>;

    fn digest(&self) -> Digest {
        self.measures.digest
    }

    fn ask(&self, session: &mut Session, peer: Peer) -> Result<Self::Answer> {
        aggregate::ask::ask(session, peer, self)
    }

    fn save(cells: &Self::Answer, run: &mut RunWriter) -> Result<()> {
        run.push(&serde_json::to_vec(cells).unwrap_or_default())
    }

    fn load(run: &mut RunReader, _: &SpillBudget) -> Result<Self::Answer> {
        let cells = run.next()?.and_then(|json| serde_json::from_slice(&json).ok());
        cells.ok_or_else(|| run.damaged())
    }
}
