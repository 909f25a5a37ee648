//! Cutting masked keys into a version's parts, and storing those.

use psi_core::Result;
use psi_core::filter::{self, Fingerprint};
use psi_core::manifest::{Description, Part};
use rayon::prelude::*;

use crate::Database;
use crate::progress::Progress;
use crate::spill::{Cursor, Sorted, field};

/// How many parts are encoded and stored at a time.
const PARTS_AT_ONCE: usize = 4;

/// `entries` start with their fingerprints.
pub fn write(
    db: &Database,
    description: &Description,
    entries: &Sorted,
    progress: &mut Progress,
) -> Result<Vec<Part>> {
    let parameters = &description.parameters;
    let (filter, layout) = (filter::named(&parameters.filter)?, &parameters.layout);
    let names: Vec<_> = parameters.part_names().enumerate().collect();
    progress.stage("writing", Some(names.len() as u64));
    let (mut for_filter, mut for_records, mut parts) = (entries.cursor(), entries.cursor(), Vec::new());
    for group in names.chunks(PARTS_AT_ONCE) {
        let contents =
            group.iter().map(|&(index, _)| match (index.checked_sub(layout.parts()), parameters.records) {
                (Some(index), Some(records)) => {
                    gather(&mut for_records, records.entry_bytes(), |f| records.part_of(f) == index)
                }
                _ => gather(&mut for_filter, 16, |fingerprint| layout.part_of(fingerprint) == index),
            });
        let stored = contents.collect::<Result<Vec<_>>>()?.into_par_iter().zip(group).map(
            |(content, (index, name))| {
                let payload = match *index < layout.parts() {
                    true => filter.encode(
                        layout,
                        &content
                            .as_chunks()
                            .0
                            .iter()
                            .map(|f| Fingerprint::from_be_bytes(*f))
                            .collect::<Vec<_>>(),
                    )?,
                    false => content,
                };
                let (part, blob) = Part::encode(description, name.clone(), &payload)?;
                db.store.put_blob(&description.dataset, part.blob, blob).map(|()| part)
            },
        );
        parts.extend(stored.collect::<Result<Vec<_>>>()?);
        progress.advance(group.len())?;
    }
    Ok(parts)
}

/// The first `bytes` of each next entry, for as long as they belong to the part.
fn gather(entries: &mut Cursor, bytes: usize, belongs: impl Fn(Fingerprint) -> bool) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    entries.seek(|entry| {
        let inside = belongs(Fingerprint::from_be_bytes(field(entry, 0)));
        content.extend_from_slice(if inside { &entry[..bytes] } else { &[] });
        !inside
    })?;
    Ok(content)
}
