//! The join itself, a segment of the store at a time.
//!
//! The querier solves for an X that gives each of its items that item's own value, and sends X + a. The publisher
//! adds that times Δ to b, which makes c + XΔ. So at an item that X fits, both find the same output.

mod entries;

use zeroize::Zeroizing;

use self::entries::{Entry, SortedEntries, Store};
use super::share::{Share, element};
use super::supply::{Publisher, Querier, Supply};
use super::{correlations, opening};
use crate::Result;
use crate::crypto::band::Solver;
use crate::crypto::ot::extension::times_offset;
use crate::crypto::wiped::Wiped;
use crate::protocol::one_off::{Members, OwnTags, Run, Tags};

/// The publisher streams a segment's keys, since it may have far more than the querier.
pub const PUBLISHER_BATCH: usize = 1 << 15;

const ELEMENT_BYTES: usize = 16;

/// An item that does not fit the store gets no tag, and changes no message. Another seed is never asked for.
pub fn ask(run: &Run, items: Members, tags: OwnTags) -> Result<()> {
    let Run { channel, secret, .. } = run;
    let (seed, transfers) = opening::as_querier(run)?;
    let store = Store::new(seed, run.sizes.querier);
    let entries = SortedEntries::new(run, &store, items)?;
    let party = Querier { channel: *channel, seed, secret, transfers };
    let mut supply = Supply::new(party, *channel, seed, correlations(run.sizes.querier))?;
    entries.each_batch(usize::MAX, &|| channel.keep_alive(), &mut |_, entries| {
        let (solution, fitting) = solve(&store, entries);
        let shares = supply.take(store.columns())?;
        let masked =
            shares.iter().enumerate().map(|(at, Share([a, _]))| (element(&solution, at) ^ a).to_le_bytes());
        channel.send_pieces(masked.collect::<Vec<_>>().as_flattened())?;

        let columns: Wiped<_> = shares.iter().map(|Share([_, c])| c.to_le_bytes()).collect();
        let no_offsets = Wiped::zeros(fitting.len());
        let digests = channel.compute(|| store.tags(columns.as_flattened(), &fitting, &no_offsets));
        fitting.iter().zip(&digests).try_for_each(|(entry, digest)| tags(entry.position as usize, digest))
    })
}

pub fn answer(run: &Run, items: Members, tags: Tags) -> Result<()> {
    let Run { channel, secret, .. } = run;
    let (seed, transfers) = opening::as_publisher(run)?;
    let delta = Zeroizing::new(transfers.offset());
    let store = Store::new(seed, run.sizes.querier);
    let entries = SortedEntries::new(run, &store, items)?;
    let party = Publisher { channel: *channel, seed, secret, transfers };
    let mut supply = Supply::new(party, *channel, seed, correlations(run.sizes.querier))?;

    // No key is read before the whole store has come. Otherwise the pace of each segment would tell the querier how
    // many of our keys lie there, and an empty one would rule out a share of all possible keys.
    let segment_bytes = ELEMENT_BYTES * store.columns();
    let all_bytes = ELEMENT_BYTES as u64 * correlations(run.sizes.querier);
    let mut shelf = run.scratch.shelf(all_bytes)?;
    for at in (0..all_bytes).step_by(segment_bytes) {
        let shares = supply.take(store.columns())?;
        let masked = channel.receive_exactly(segment_bytes, "the store")?;
        let mut products: Wiped<u128> = (0..store.columns()).map(|at| element(&masked, at)).collect();
        times_offset(&mut products, *delta);
        let sums =
            shares.iter().zip(products.iter()).map(|(Share([b]), product)| (b ^ product).to_le_bytes());
        shelf.write(at, sums.collect::<Wiped<_>>().as_flattened())?;
    }

    let mut columns = Wiped::zeros(segment_bytes);
    let mut next_segment = 0;
    entries.each_batch(PUBLISHER_BATCH, &|| channel.keep_alive(), &mut |begins_segment, entries| {
        if begins_segment {
            shelf.read(next_segment, &mut columns)?;
            next_segment += segment_bytes as u64;
        }
        channel.keep_alive()?;
        let mut offsets: Wiped<u128> = entries.iter().map(Entry::value).collect();
        times_offset(&mut offsets, *delta);
        let digests = channel.compute(|| store.tags(&columns, entries, &offsets));
        tags(&digests, &entries.iter().map(|entry| entry.position).collect::<Vec<_>>())
    })
}

/// Gives X, and the entries that it fits. Its free columns are zero, which is safe only because it is never sent unmasked.
fn solve(store: &Store, entries: &[Entry]) -> (Wiped<u8>, Vec<Entry>) {
    let mut solver = Solver::new(Wiped::zeros(ELEMENT_BYTES * store.columns()), ELEMENT_BYTES);
    let mut fitting = Vec::with_capacity(entries.len());
    store.each_band(entries, |entry, start, band| {
        if solver.insert(start, band, &mut entry.value().to_le_bytes()) {
            fitting.push(*entry);
        }
    });
    (solver.solve(), fitting)
}
