//! The querier's side of a circuit: prepare, converse, hang up, and only then look at the cells.

use psi_core::Result;
use psi_core::crypto::labels;
use psi_core::crypto::secret::Key;
use psi_core::key::Side;
use psi_core::protocol::aggregate::{Amount, NANOS};
use psi_core::protocol::circuit::{
    self, Expense, MISSING, Measure, Prepared, Proposal, ReleaseTerms, Run, SealedCells, Shape,
};

use super::places::Places;
use super::reporting::Reporting;
use crate::mode::cells::ResultCell;
use crate::peer::deadline::Deadline;
use crate::peer::session::Session;
use crate::peer::{Peer, QueryHeader};
use crate::rows::spill::{Raw, SpillBudget, Spool};
use crate::system::memory::Allowance;

/// A publisher may take as long for so many bytes of its answers as for one of its keys.
const BYTES_LIKE_A_KEY: u64 = 320;

/// The standard deviation of the noise on each figure, in its column's own scale.
pub struct Deviations {
    /// On the matches, and then on each of the querier's sums.
    pub own: Vec<f64>,
    pub publisher_sums: Vec<f64>,
}

pub fn ask(session: &mut Session, peer: Peer, places: &Places) -> Result<Vec<ResultCell>> {
    let context = session.context;
    let plan = Proposal { nonce: Key::random()?.short(labels::CIRCUIT_NONCE), ..places.plan.clone() };
    let shape = places.shape(&plan)?;
    let expense = Expense::of(&shape, &peer.release_terms()?);
    let allowance = Allowance::new(&context.db.settings);
    let protocol = peer.version.description().protocol()?;
    let lease = allowance.lease(protocol, shape.charge(), expense.memory(Side::Querier))?;
    let spill = context.spill();
    let tick = || context.cancel.check();
    session.progress.stage("placing", None);
    let (prepared, slots) = prepare(&shape, places, &spill, &tick)?;

    let header =
        QueryHeader { circuit: Some(plan.clone()), ..QueryHeader::new(shape.charge(), places.digest) };
    let sealed = peer.converse(session, header, |channel, progress| {
        let work = shape.identifiers + expense.publisher_sends / BYTES_LIKE_A_KEY;
        let channel = Deadline::new(channel, work, context.db.settings.timeout);
        let channel = Reporting::new(&channel, progress, "asking", expense.bytes());
        let run =
            Run { shape, channel: &channel, scratch: &spill, spare_bytes: lease.spare_bytes, tick: &tick };
        let mut slots = slots.reader();
        let sealed = circuit::ask(&run, prepared, &mut |out| {
            slots.next()?.inspect(|slots| out.copy_from_slice(slots));
            Ok(())
        })?;
        // This comes once the publisher's audit is complete.
        run.channel.receive_exactly(1, "the circuit's end")?;
        Ok(sealed)
    })?;
    Ok(open(&shape, places, &sealed))
}

pub fn deviations(shape: &Shape, places: &Places, terms: &ReleaseTerms) -> Deviations {
    let mut own = terms.deviations(shape);
    for (deviation, measure) in own[1..].iter_mut().zip(measures(places)) {
        *deviation *= measure.unit() as f64 / NANOS as f64;
    }
    Deviations { publisher_sums: own.split_off(1 + places.measures.len()), own }
}

/// Places and routes the lookups, and lays out the slots of every place.
///
/// Empty places are laid out too, so that the pace of the query does not tell them from keys.
fn prepare(
    shape: &Shape,
    places: &Places,
    spill: &SpillBudget,
    tick: psi_core::Tick,
) -> Result<(Prepared, Spool<Raw>)> {
    let mut lookups = zeroize::Zeroizing::new(Vec::with_capacity(shape.lookups()));
    let mut slots = Spool::<Raw>::new(spill);
    let classes = shape.plan.filled_classes();
    let mut lengths =
        classes.flat_map(|(slots, places)| std::iter::repeat_n(shape.slots_bytes(slots), places));
    let mut padded = Vec::new();
    places.each_key(|own_lookups, used_slots| {
        lookups.extend(own_lookups);
        used_slots.clone_into(&mut padded);
        padded.resize(lengths.next().unwrap_or(0), 0);
        slots.push(&padded)
    })?;
    lengths.try_for_each(|length| slots.push(&vec![0; length]))?;
    lookups.resize(shape.lookups(), MISSING);
    Ok((Prepared::new(shape, &lookups, tick)?, slots))
}

fn open(shape: &Shape, places: &Places, sealed: &SealedCells) -> Vec<ResultCell> {
    let deviations = deviations(shape, places, &sealed.terms);
    let mut cells = Vec::new();
    for (theirs, group) in places.schema.groups.iter().enumerate() {
        for (ours, name) in places.groups.iter().enumerate() {
            let mut cell = ResultCell {
                publisher_group: group.name.clone(),
                querier_group: name.clone(),
                is_remainder: group.is_remainder,
                deviations: deviations.own.clone(),
                publisher_deviations: deviations.publisher_sums.clone(),
                publisher_totals: group.totals.clone(),
                ..ResultCell::default()
            };
            if let Some(lanes) = sealed.open(shape, theirs, ours) {
                let sums = lanes[1..].iter().zip(measures(places));
                let mut sums: Vec<Amount> = sums.map(|(units, measure)| measure.amount(*units)).collect();
                cell.publisher_sums = sums.split_off(places.measures.len());
                cell.figures = Some((lanes[0], sums));
            }
            cells.push(cell);
        }
    }
    cells
}

/// In the order of the lanes.
fn measures(places: &Places) -> impl Iterator<Item = &Measure> {
    places.measures.iter().chain(&places.schema.measures)
}
