//! What changes in a part from one version to the next, and a blob of several such steps.
//!
//! Nothing here needs to be trusted: a patched part must have the digest that the signed manifest lists.

use bytes::Bytes;

use crate::dataset::{Description, Manifest, Parameters};
use crate::filter::MAX_PART_BYTES;
use crate::filter::bits::{BitReader, BitWriter};
use crate::filter::multiset::{compare, merge};
use crate::ipc;
use crate::{Digest, Result, ensure, error};

const PREFIX: &str = "delta-";

/// The most steps in one blob.
pub const MAX_STEPS: usize = 64;

/// The step between two payloads of part `index`, under one layout. `None` if a step would save little.
pub fn step(parameters: &Parameters, index: usize, old: &[u8], new: &[u8]) -> Result<Option<Vec<u8>>> {
    let step = match parameters.entry_bytes(index) {
        Some(size) => diff_entries(size, old, new),
        None => parameters.filter()?.diff(&parameters.layout, old, new)?,
    };
    Ok((step.len() <= new.len() / 2 + 64
        && BitReader::whole(&step).read(32) <= Some(BitReader::MAX_LIST as u128))
    .then_some(step))
}

pub fn name(part: &str) -> String {
    format!("{PREFIX}{part}")
}

/// The blob that takes a part from the version whose manifest is `base` to the one described.
pub fn encode(description: &Description, part: &str, base: Digest, steps: &[Vec<u8>]) -> Result<Vec<u8>> {
    let mut metadata = description.metadata(&name(part))?;
    metadata.insert("base".into(), base.to_string());
    let framed = steps.iter().map(|step| [&(step.len() as u32).to_le_bytes(), &step[..]].concat());
    ipc::write_payload(&framed.collect::<Vec<_>>().concat(), metadata)
}

pub fn is_delta(blob: &Bytes) -> bool {
    ipc::read_metadata(&mut blob.clone())
        .is_ok_and(|metadata| metadata.get("part").is_some_and(|part| part.starts_with(PREFIX)))
}

/// The payload of part `index` of `target`, from its payload in the version whose manifest is `base`.
pub fn apply(target: &Manifest, index: usize, blob: Bytes, base: Digest, old: &[u8]) -> Result<Bytes> {
    let (metadata, mut steps) = ipc::read_payload(blob)?;
    let part = &target.parts[index];
    let parameters = &target.description.parameters;
    let advice = "get the whole filter, or the changes since the version that is held here";
    let ours = Description::from_metadata(&metadata)? == target.description
        && metadata.get("base") == Some(&base.to_string());
    ensure!(ours, Malformed, "the delta of part {} is for another version; {advice}", part.name);
    let mut payload = old.to_vec();
    for _ in 0..MAX_STEPS {
        let Some(length) = steps.first_chunk().map(|length| u32::from_le_bytes(*length) as usize) else {
            break;
        };
        ensure!(
            length <= steps.len() - 4 && payload.len() as u64 <= MAX_PART_BYTES,
            Malformed,
            "a delta is damaged"
        );
        let step = steps.split_to(4 + length).slice(4..);
        payload = match parameters.entry_bytes(index) {
            Some(size) => {
                patch_entries(size, &payload, &step).ok_or_else(|| error!(Malformed, "a delta is damaged"))?
            }
            None => parameters.filter()?.patch(&parameters.layout, &payload, &step)?,
        };
    }
    ensure!(
        Digest::of(&payload) == part.content,
        Malformed,
        "the delta of part {} gives the wrong result; {advice}",
        part.name
    );
    Ok(payload.into())
}

/// The positions of the removed entries, then the added ones.
fn diff_entries(size: usize, old: &[u8], new: &[u8]) -> Vec<u8> {
    let old: Vec<_> = old.chunks(size).collect();
    let new: Vec<_> = new.chunks(size).collect();
    let (removed, added) = compare(&old, &new);
    let mut positions = BitWriter::default();
    positions.write_list(&removed, old.len() as u128);
    [positions.finish(), added.concat()].concat()
}

fn patch_entries(size: usize, old: &[u8], step: &[u8]) -> Option<Vec<u8>> {
    let old = old.chunks(size).collect::<Vec<_>>();
    let mut reader = BitReader::whole(step);
    let removed = reader.read_list(old.len() as u128)?;
    Some(merge(old, &removed, reader.rest().chunks(size)).concat())
}
