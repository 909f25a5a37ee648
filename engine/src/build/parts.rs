//! Cutting masked keys into a version's parts, and storing those with their changes since the version before.

use psi_core::filter::{self, Fingerprint};
use psi_core::manifest::{Description, Manifest, Part};
use psi_core::{Digest, Result, delta};
use rayon::prelude::*;

use crate::Database;
use crate::archive::Change;
use crate::progress::Progress;
use crate::records::Dataset;
use crate::spill::{Cursor, Sorted, field};

/// How many parts are encoded and stored at a time.
const PARTS_AT_ONCE: usize = 4;

pub struct Writer<'a> {
    pub db: &'a Database,
    pub description: &'a Description,
    /// The version before, if it has the same secret and layout.
    pub base: Option<(&'a Dataset, Manifest)>,
}

impl Writer<'_> {
    /// `entries` start with their fingerprints.
    pub fn write(&self, entries: &Sorted, progress: &mut Progress) -> Result<(Vec<Part>, Vec<Change>)> {
        let parameters = &self.description.parameters;
        let names: Vec<_> = parameters.part_names().enumerate().collect();
        progress.stage("writing", Some(names.len() as u64));
        let (mut for_filter, mut for_records, mut parts) = (entries.cursor(), entries.cursor(), Vec::new());
        for group in names.chunks(PARTS_AT_ONCE) {
            let contents = group.iter().map(|&(index, _)| {
                match parameters.list().filter(|_| index >= parameters.filter_parts()) {
                    Some(list) => gather(&mut for_records, list.entry_bytes, |start| {
                        parameters.filter_parts() + list.part_of(start) == index
                    }),
                    None => gather(&mut for_filter, 16, |fingerprint| {
                        parameters.layout.part_of(fingerprint) == index
                    }),
                }
            });
            let contents = contents.collect::<Result<Vec<_>>>()?.into_par_iter().zip(group);
            parts.extend(
                contents
                    .map(|(content, (index, name))| self.store(*index, name, content))
                    .collect::<Result<Vec<_>>>()?,
            );
            progress.advance(group.len())?;
        }
        Ok(parts.into_iter().unzip())
    }

    fn store(&self, index: usize, name: &str, mut payload: Vec<u8>) -> Result<(Part, Change)> {
        let Description { dataset, parameters, .. } = self.description;
        let old = self.base.as_ref().map(|(record, manifest)| {
            let part = &manifest.parts[index];
            part.decode(self.db.blob(record, part.blob)?.into())
        });
        // A damaged part is simply made anew.
        let old = old.and_then(Result::ok);
        if parameters.entry_bytes(index).is_none() {
            let fingerprints: Vec<_> =
                payload.as_chunks().0.iter().map(|bytes| Fingerprint::from_be_bytes(*bytes)).collect();
            payload = filter::named(&parameters.filter)?.encode(
                &parameters.layout,
                &fingerprints,
                old.as_deref(),
            )?;
        }
        let change = match old {
            Some(old) if old == payload => Change::None,
            Some(old) => match delta::step(parameters, index, &old, &payload)? {
                Some(step) => {
                    let (blob, bytes) = (Digest::of(&step), step.len() as u64);
                    self.db.store.put_blob(dataset, blob, step).map(|()| Change::Step { blob, bytes })?
                }
                None => Change::Whole,
            },
            None => Change::Whole,
        };
        let (part, blob) = Part::encode(self.description, name.to_owned(), &payload)?;
        self.db.store.put_blob(dataset, part.blob, blob).map(|()| (part, change))
    }
}

/// The first `bytes` of each next entry, for as long as they belong to the part.
fn gather(entries: &mut Cursor, bytes: usize, belongs: impl Fn(Fingerprint) -> bool) -> Result<Vec<u8>> {
    entries.take_while(bytes, |entry| belongs(Fingerprint::from_be_bytes(field(entry, 0))))
}
