//! What a source can ask: which of its keys match, how many do, and what its values add up to.

use psi_core::dataset::Description;
use psi_core::{Digest, Result, ensure};
use roaring::RoaringTreemap;

use super::forget;
use super::report::{OwnRecords, Report};
use crate::mode::aggregate::contributions::Contributions;
use crate::mode::aggregate::options::AggregateOptions;
use crate::mode::cells::{ResultCell, completed};
use crate::mode::circuit::places::Places;
use crate::mode::query::keys::QueryKeys;
use crate::mode::query::matches::{Matches, RankedRecord, Wanted};
use crate::mode::{Mode, aggregate, circuit};
use crate::peer::Peer;
use crate::peer::network::Network;
use crate::peer::online::send_report;
use crate::peer::session::Session;
use crate::rows::keys::KeyOptions;
use crate::rows::spill::{Sorter, SpillBudget};
use crate::state::sealed_file::{PieceReader, PieceWriter};

/// A source that was read, with the means to get its answer and to save that.
pub trait Question {
    type Answer: Send + Sync + 'static;

    /// The digest of all that the answer depends on, on this side.
    fn digest(&self) -> Digest;

    fn ask(&self, session: &mut Session, peer: Peer) -> Result<Self::Answer>;

    /// Tells the publisher the answer, if that was agreed.
    fn report(&self, _: &mut Session, _: &dyn Network, _: &Self::Answer) -> Result<()> {
        Ok(())
    }

    /// The keys and their matches, if the answer is about single keys.
    fn matches<'a>(&'a self, _: &'a Self::Answer) -> Option<(&'a QueryKeys, &'a Matches)> {
        None
    }

    fn save(answer: &Self::Answer, run: &mut PieceWriter) -> Result<()>;

    fn load(&self, run: &mut PieceReader, spill: &SpillBudget) -> Result<Self::Answer>;
}

pub struct WhichMatch {
    pub keys: QueryKeys,
    pub wanted: Wanted,
    /// Present if the call agrees to report its matches.
    pub own: Option<OwnRecords>,
}

/// A source that is to be added up, as its dataset's protocol takes it.
pub enum WhatTotals<'a> {
    Light(Box<Contributions<'a>>),
    Circuit(Box<Places>, &'a AggregateOptions),
}

/// A circuit counts as it adds up. Under any other protocol the querier counts its matches.
pub enum HowMany<'a> {
    Matching(Box<WhichMatch>),
    Circuit(WhatTotals<'a>),
}

pub enum Counted {
    Matches(Box<Matches>),
    Cells(Vec<ResultCell>),
}

impl<'a> WhatTotals<'a> {
    pub fn read(
        session: &mut Session,
        description: &Description,
        keys: &KeyOptions,
        options: &'a AggregateOptions,
        pad_to: Option<u64>,
    ) -> Result<Self> {
        Ok(match description.parameters.form.schema() {
            Some(schema) => Self::Circuit(
                Places::read(session, description, schema, keys, options, pad_to)?.into(),
                options,
            ),
            None => Self::Light(Contributions::read(session, description, keys, options)?.into()),
        })
    }

    /// The cells with what this side alone knows of their groups.
    pub fn complete(&self, cells: &[ResultCell]) -> Vec<ResultCell> {
        match self {
            Self::Light(contributions) => {
                completed(cells, &contributions.groups, &contributions.measures.counts)
            }
            Self::Circuit(places, _) => completed(cells, &places.groups, &places.counts),
        }
    }
}

impl Question for WhichMatch {
    type Answer = Matches;

    fn digest(&self) -> Digest {
        self.keys.digest
    }

    fn ask(&self, session: &mut Session, peer: Peer) -> Result<Matches> {
        Mode::of_version(peer.version.description())?.ask(session, peer, &self.keys, self.wanted)
    }

    fn report(&self, session: &mut Session, network: &dyn Network, matches: &Matches) -> Result<()> {
        let Some((own, evidence)) = self.own.as_ref().zip(matches.evidence.as_ref()) else { return Ok(()) };
        let report = Report::new(own, evidence, &session.context.spill())?;
        let remote = &session.remote;
        ensure!(
            !forget::is_forgotten(&session.context.db.settings.home, remote),
            NotAllowed,
            "psi.drop_partner or psi.purge ran during the query of '{remote}', so its matches were not reported"
        );
        send_report(session, network, report.header.clone(), |channel| report.send(channel))
    }

    fn matches<'a>(&'a self, matches: &'a Matches) -> Option<(&'a QueryKeys, &'a Matches)> {
        Some((&self.keys, matches))
    }

    /// The first piece is the ranks that match, those that were not asked, and how many keys were counted if that is
    /// known. Each further one is a rank with its record.
    fn save(matches: &Matches, run: &mut PieceWriter) -> Result<()> {
        let mut piece = Vec::new();
        _ = matches.ranks.serialize_into(&mut piece);
        _ = matches.not_asked.serialize_into(&mut piece);
        piece.extend(matches.counted.into_iter().flat_map(u64::to_be_bytes));
        run.push(&piece)?;
        let mut records = matches.records.cursor();
        while let Some(RankedRecord { rank, record }) = records.next()? {
            run.push(&[&rank.to_be_bytes(), record].concat())?;
        }
        Ok(())
    }

    fn load(&self, run: &mut PieceReader, spill: &SpillBudget) -> Result<Matches> {
        let first = run.next()?.ok_or_else(|| run.damaged())?;
        let mut first = &first[..];
        let ranks = RoaringTreemap::deserialize_from(&mut first).map_err(|_| run.damaged())?;
        // A run that a release up to 0.3.0 saved ends here.
        let not_asked = RoaringTreemap::deserialize_from(&mut first).unwrap_or_default();
        let counted = first.try_into().ok().map(u64::from_be_bytes);
        let mut records = Sorter::<RankedRecord>::new(spill);
        while let Some(piece) = run.next()? {
            let (rank, record) = piece.split_first_chunk().ok_or_else(|| run.damaged())?;
            records.push(RankedRecord { rank: u64::from_be_bytes(*rank), record })?;
        }
        Ok(Matches { not_asked, counted, ..Matches::new(ranks, records.finish()?) })
    }
}

impl Question for WhatTotals<'_> {
    type Answer = Vec<ResultCell>;

    fn digest(&self) -> Digest {
        match self {
            Self::Light(contributions) => contributions.measures.digest,
            Self::Circuit(places, _) => places.digest,
        }
    }

    fn ask(&self, session: &mut Session, peer: Peer) -> Result<Self::Answer> {
        match self {
            Self::Light(contributions) => aggregate::ask::ask(session, peer, contributions),
            Self::Circuit(places, options) => {
                options.check_for(peer.version.description(), &peer.release_terms()?)?;
                circuit::ask::ask(session, peer, places)
            }
        }
    }

    fn save(cells: &Self::Answer, run: &mut PieceWriter) -> Result<()> {
        run.push(&serde_json::to_vec(cells).unwrap_or_default())
    }

    fn load(&self, run: &mut PieceReader, _: &SpillBudget) -> Result<Self::Answer> {
        let cells = run.next()?.and_then(|json| serde_json::from_slice(&json).ok());
        cells.ok_or_else(|| run.damaged())
    }
}

impl Question for HowMany<'_> {
    type Answer = Counted;

    fn digest(&self) -> Digest {
        match self {
            Self::Matching(question) => question.digest(),
            Self::Circuit(question) => question.digest(),
        }
    }

    fn ask(&self, session: &mut Session, peer: Peer) -> Result<Counted> {
        match self {
            Self::Matching(question) => Ok(Counted::Matches(question.ask(session, peer)?.into())),
            Self::Circuit(question) => question.ask(session, peer).map(Counted::Cells),
        }
    }

    fn matches<'a>(&'a self, answer: &'a Counted) -> Option<(&'a QueryKeys, &'a Matches)> {
        match (self, answer) {
            (Self::Matching(question), Counted::Matches(matches)) => question.matches(matches),
            _ => None,
        }
    }

    fn save(answer: &Counted, run: &mut PieceWriter) -> Result<()> {
        match answer {
            Counted::Matches(matches) => WhichMatch::save(matches, run),
            Counted::Cells(cells) => WhatTotals::save(cells, run),
        }
    }

    fn load(&self, run: &mut PieceReader, spill: &SpillBudget) -> Result<Counted> {
        match self {
            Self::Matching(question) => Ok(Counted::Matches(question.load(run, spill)?.into())),
            Self::Circuit(question) => question.load(run, spill).map(Counted::Cells),
        }
    }
}
