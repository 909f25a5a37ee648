//! Looking evaluated keys up in a version, after the publisher is out of earshot.

use psi_core::filter::{self, Fingerprint};
use psi_core::secret::Key;
use psi_core::{Result, share};
use roaring::RoaringTreemap;

use super::exchange::Recorder;
use super::runs::Saved;
use super::version::Version;
use crate::progress::Progress;
use crate::spill::{Room, Sorted, Sorter, field};

const KEYS_AT_ONCE: usize = 1 << 18;

/// What a query found. A key's rank is its place among the distinct items.
pub struct Findings {
    pub ranks: RoaringTreemap,
    /// A rank and its key's shared record, if records were asked for.
    pub records: Sorted,
}

impl Findings {
    pub fn save(&self, piece: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (mut ranks, mut records) = (Vec::new(), self.records.cursor());
        _ = self.ranks.serialize_into(&mut ranks);
        piece(&ranks)?;
        while let Some(record) = records.next()? {
            piece(record)?;
        }
        Ok(())
    }

    pub fn load(mut saved: Saved, room: &Room) -> Result<Self> {
        let ranks = saved.next()?.and_then(|ranks| RoaringTreemap::deserialize_from(&ranks[..]).ok());
        let (ranks, mut records) = (ranks.ok_or_else(|| saved.damaged())?, Sorter::new(room));
        while let Some(record) = saved.next()? {
            records.push(&[&record])?;
        }
        Ok(Self { ranks, records: records.finish()? })
    }
}

/// A fingerprint, a rank and, `with_records`, the record's key.
pub fn recorder(with_records: bool) -> Recorder {
    match with_records {
        true => |tag, rank| {
            [&tag.fingerprint().to_be_bytes()[..], &rank.to_be_bytes(), tag.record_key().expose()]
                .concat()
                .into()
        },
        false => |tag, rank| [&tag.fingerprint().to_be_bytes()[..], &rank.to_be_bytes()].concat().into(),
    }
}

/// `tags` are from [`recorder`].
pub fn run(
    version: &Version,
    tags: &Sorted,
    with_records: bool,
    room: &Room,
    progress: &mut Progress,
) -> Result<Findings> {
    let (mut ranks, mut records) = (in_filter(version, tags, progress)?, Sorter::new(room));
    let parameters = &version.manifest.description.parameters;
    if let Some((layout, list)) = parameters.records.zip(parameters.list()).filter(|_| with_records) {
        let (mut tags, mut part) = (tags.cursor(), None);
        while let Some(tag) = tags.next()? {
            let (fingerprint, rank) = parse(tag);
            if !ranks.contains(rank) {
                continue;
            }
            let index = list.part_of(fingerprint);
            let (_, payload) = match part.take().filter(|(held, _)| *held == index) {
                Some(held) => part.insert(held),
                None => part.insert((index, version.part(parameters.filter_parts() + index)?)),
            };
            let record = layout.open(payload, fingerprint, &Key::new(field(tag, 24)));
            match record.filter(|record| share::objects(&parameters.share, record).is_some()) {
                Some(record) => records.push(&[&rank.to_be_bytes(), &record])?,
                None => drop(ranks.remove(rank)),
            }
            progress.advance(0)?;
        }
    }
    Ok(Findings { ranks, records: records.finish()? })
}

fn in_filter(version: &Version, tags: &Sorted, progress: &mut Progress) -> Result<RoaringTreemap> {
    let parameters = &version.manifest.description.parameters;
    let (filter, layout) = (filter::named(&parameters.filter)?, parameters.layout);
    progress.stage("looking up", Some(layout.parts() as u64));
    let (mut found, mut tags) = (RoaringTreemap::new(), tags.cursor());
    let mut pending = tags.next()?.map(parse);
    while let Some(index) = pending.map(|(fingerprint, _)| layout.part_of(fingerprint)) {
        let (mut fingerprints, mut ranks) = (Vec::new(), Vec::new());
        while let Some((fingerprint, rank)) =
            pending.filter(|(f, _)| layout.part_of(*f) == index && ranks.len() < KEYS_AT_ONCE)
        {
            fingerprints.push(fingerprint);
            ranks.push(rank);
            pending = tags.next()?.map(parse);
        }
        let held = filter.lookup(&layout, &version.part(index)?, &fingerprints)?;
        found.extend(ranks.into_iter().zip(held).filter_map(|(rank, held)| held.then_some(rank)));
        progress.advance(usize::from(fingerprints.len() < KEYS_AT_ONCE))?;
    }
    Ok(found)
}

fn parse(tag: &[u8]) -> (Fingerprint, u64) {
    (Fingerprint::from_be_bytes(field(tag, 0)), u64::from_be_bytes(field(tag, 16)))
}
