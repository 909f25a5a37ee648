//! Looking evaluated keys up in a version. This happens after the querier has hung up.

use bytes::Bytes;
use psi_core::Result;
use psi_core::crypto::secret::Key;
use psi_core::dataset::share::{self, Records};
use psi_core::filter::Fingerprint;
use psi_core::protocol::Tag;
use roaring::RoaringTreemap;

use crate::mode::query::matches::{Matches, RankedRecord};
use crate::peer::version::Version;
use crate::rows::spill::{Packed, Sorted, Sorter, SpillBudget, packed};
use crate::state::progress::Progress;

const KEYS_AT_ONCE: usize = 1 << 18;

packed! {
    pub struct RankedFingerprint {
        fingerprint: Fingerprint,
        rank: u64,
    }
}

packed! {
    /// The same, with the key that its shared record is sealed under.
    pub struct KeyedFingerprint {
        pub fingerprint: Fingerprint,
        pub rank: u64,
        pub record_key: [u8; 32],
    }
}

impl RankedFingerprint {
    pub fn of(tag: &Tag, rank: u64) -> Self {
        Self { fingerprint: tag.fingerprint(), rank }
    }
}

impl KeyedFingerprint {
    pub fn of(tag: &Tag, rank: u64) -> Self {
        Self { fingerprint: tag.fingerprint(), rank, record_key: *tag.record_key().expose() }
    }
}

impl From<KeyedFingerprint> for RankedFingerprint {
    fn from(KeyedFingerprint { fingerprint, rank, .. }: KeyedFingerprint) -> Self {
        Self { fingerprint, rank }
    }
}

/// The ranks of the tags that the version's filter holds.
pub fn in_filter<R>(version: &Version, tags: &Sorted<R>, progress: &mut Progress) -> Result<RoaringTreemap>
where
    R: for<'r> Packed<Unpacked<'r> = R> + Into<RankedFingerprint>,
{
    let filter = version.parameters().filter()?;
    let layout = version.parameters().layout;
    let part_of = |tag: R| layout.part_of(tag.into().fingerprint);
    progress.stage("looking up", Some(layout.parts() as u64));
    let mut found = RoaringTreemap::new();
    let mut tags = tags.cursor();
    while let Some(index) = tags.peek()?.map(part_of) {
        let mut fingerprints = Vec::new();
        let mut ranks = Vec::new();
        while ranks.len() < KEYS_AT_ONCE
            && let Some(tag) = tags.next_if(|tag| part_of(tag) == index)?
        {
            let RankedFingerprint { fingerprint, rank } = tag.into();
            fingerprints.push(fingerprint);
            ranks.push(rank);
        }
        let held = filter.lookup(&layout, &version.part(index)?, &fingerprints)?;
        found.extend(ranks.into_iter().zip(held).filter_map(|(rank, held)| held.then_some(rank)));
        progress.advance(usize::from(fingerprints.len() < KEYS_AT_ONCE))?;
    }
    Ok(found)
}

/// The matches in a version that a release up to 0.3.0 made, with their records.
///
/// A key whose record does not open is no match: the filter was wrong about it.
pub fn with_records(
    version: &Version,
    records: Records,
    tags: &Sorted<KeyedFingerprint>,
    spill: &SpillBudget,
    progress: &mut Progress,
) -> Result<Matches> {
    let parameters = version.parameters();
    let mut ranks = in_filter(version, tags, progress)?;
    let mut opened = Sorter::<RankedRecord>::new(spill);
    let mut tags = tags.cursor();
    let mut part_index = None;
    let mut part = Bytes::new();
    while let Some(KeyedFingerprint { fingerprint, rank, record_key }) = tags.next()? {
        if !ranks.contains(rank) {
            continue;
        }
        let index = parameters.filter_parts() + records.part_of(fingerprint);
        if part_index.replace(index) != Some(index) {
            part = version.part(index)?;
        }
        let record = records.open(&part, fingerprint, &Key::new(record_key));
        match record.filter(|record| share::is_record(&parameters.share, record)) {
            Some(record) => opened.push(RankedRecord { rank, record: &record })?,
            None => drop(ranks.remove(rank)),
        }
        progress.advance(0)?;
    }
    Ok(Matches::new(ranks, opened.finish()?))
}
