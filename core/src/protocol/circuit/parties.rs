//! Each side's whole query, stage by stage. Every secret is fresh, and nothing is reused by another query.

use super::garbling::{self, NextPlace};
use super::lookup::hashes::Lookup;
use super::lookup::placement::{Placement, place};
use super::lookup::reading;
use super::lookup::store::{self, NextIdentifier, Tags};
use super::pipeline::{Link, Run};
use super::release::terms::ReleaseTerms;
use super::release::{self, Released};
use super::statement::shape::Shape;
use super::switching;
use super::switching::network::Crossings;
use crate::crypto::labels;
use crate::crypto::ot::challenge::ChallengeHash;
use crate::crypto::ot::extension::{Receiver, Sender};
use crate::crypto::secret::Key;
use crate::crypto::wiped::Wiped;
use crate::policy::Permit;
use crate::scratch::Shelf;
use crate::{Code, Digest, Result, Tick};

/// The querier's work whose time depends on its keys. It is done before the query opens.
pub struct Prepared {
    items: Wiped<Lookup>,
    crossings: Crossings,
}

/// What the querier is left with. It must hang up before it looks.
pub struct SealedCells {
    pub terms: ReleaseTerms,
    own_shares: Wiped<u64>,
    released: Released,
}

/// A querier that has its shares of each place's lookups.
pub(super) struct Asking<'a> {
    link: Link<'a, Receiver>,
    terms: ReleaseTerms,
    pub shares: Box<dyn Shelf>,
}

/// Answers a query whose terms were [checked](ReleaseTerms::check).
pub fn answer(
    run: &Run,
    terms: &ReleaseTerms,
    permit: &mut Permit,
    next_identifier: NextIdentifier,
) -> Result<()> {
    permit.spend(run.shape.charge())?;
    let secret = Key::random()?;
    let opening = terms.opening(&secret.short(labels::CIRCUIT_NONCE));
    run.channel.send(&opening)?;
    let of_transfers = secret.derive(labels::CIRCUIT_TRANSFERS);
    let transfers = Sender::handshake(run.channel, &of_transfers, ChallengeHash::Blake3)?;
    let mut link = Link { run, seed: joint_seed(&run.shape, &opening), transfers };

    let mut tags = Tags::zeros(run.shape.schema.alternatives());
    secret.derive(labels::CIRCUIT_TAGS).fill(0, tags.as_flattened_mut());
    let folded = store::take_choices(&mut link)?;
    let noise = release::noise(run, terms, &secret)?;
    let mut shares = store::send(&link, folded, &secret, &tags, next_identifier)?;
    switching::answer(&mut link, &mut *shares)?;
    let roots = secret.derive(labels::CIRCUIT_ROOTS);
    let cells = garbling::answer(&mut link, &roots, &tags, &*shares, noise)?;
    release::answer(&mut link, terms, &roots, &cells)
}

pub fn ask(run: &Run, prepared: Prepared, next_place: NextPlace) -> Result<SealedCells> {
    Asking::look_up(run, prepared)?.add_up(next_place)
}

impl Prepared {
    /// `lookups` has each alternative of each place in turn. No two that are present may be equal.
    pub fn new(shape: &Shape, lookups: &[Lookup], tick: Tick) -> Result<Self> {
        Self::routing(place(shape, lookups, tick)?, tick)
    }

    pub(super) fn routing(Placement { items, destinations }: Placement, tick: Tick) -> Result<Self> {
        Ok(Self { items, crossings: Crossings::route(destinations, tick)? })
    }
}

impl<'a> Asking<'a> {
    pub fn look_up(run: &'a Run, Prepared { items, crossings }: Prepared) -> Result<Self> {
        let opening = run.channel.receive_exactly(ReleaseTerms::OPENING_BYTES, "the terms")?;
        let terms = ReleaseTerms::from_opening(&opening)?;
        terms.check(&run.shape).map_err(|error| error.with_code(Code::Malformed))?;
        let transfers = Receiver::handshake(run.channel, &Key::random()?, ChallengeHash::Blake3)?;
        let mut link = Link { run, seed: joint_seed(&run.shape, &opening), transfers };
        let mut shares = reading::ask(&mut link, &items)?;
        drop(items);
        switching::ask(&mut link, &crossings, &mut *shares)?;
        Ok(Self { link, terms, shares })
    }

    pub fn add_up(mut self, next_place: NextPlace) -> Result<SealedCells> {
        let own_shares = garbling::ask(&mut self.link, &mut *self.shares, next_place)?;
        let released = release::ask(&mut self.link, &self.terms, &own_shares)?;
        Ok(SealedCells { terms: self.terms, own_shares, released })
    }
}

impl SealedCells {
    /// A cell's figure in each lane, unless it was withheld.
    pub fn open(&self, shape: &Shape, publisher_group: usize, querier_group: usize) -> Option<Vec<i64>> {
        let cell = shape.cell(publisher_group, querier_group);
        let figure = |lane| {
            let word = shape.word_of(cell, lane);
            self.own_shares[word].wrapping_add(self.released.shares[word]) as i64
        };
        self.released.is_open[cell].then(|| (0..shape.lanes()).map(figure).collect())
    }
}

/// The plan has the querier's nonce, and the publisher's comes after it.
fn joint_seed(shape: &Shape, opening: &[u8]) -> Key {
    let plan = serde_json::to_vec(shape.plan).unwrap_or_default();
    Key::new(Digest::of_all(&[labels::CIRCUIT_SEED, opening, &plan]).0)
}
