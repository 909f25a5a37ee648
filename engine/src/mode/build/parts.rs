//! Cutting masked keys into a version's parts, and storing those with their changes since the version before.

use bytes::Bytes;
use psi_core::dataset::{Description, List, Manifest, Part, delta};
use psi_core::filter::{Fingerprint, Layout};
use psi_core::{Digest, Result};
use rayon::prelude::*;

use crate::rows::spill::{Cursor, Raw, Sorted, first_bytes};
use crate::state::archive::PartChange;
use crate::state::database::Database;
use crate::state::dataset::Dataset;
use crate::state::progress::Progress;

/// How many parts are encoded and stored at a time.
pub const PARTS_AT_ONCE: usize = 4;

pub struct PartWriter<'a> {
    db: &'a Database,
    description: &'a Description,
    /// The version before, if it has the same secret and layout.
    base: Option<(&'a Dataset, Manifest)>,
}

/// What goes into one part.
enum Content {
    Fingerprints(Vec<Fingerprint>),
    Entries(Vec<u8>),
}

/// The fingerprints of the next entries, for as long as they belong to part `index` of a filter.
pub fn fingerprints_of_part(
    entries: &mut Cursor<Raw>,
    layout: &Layout,
    index: usize,
) -> Result<Vec<Fingerprint>> {
    let mut fingerprints = Vec::new();
    while let Some(entry) = entries.next_if(|entry| layout.part_of(start_of(entry)) == index)? {
        fingerprints.push(start_of(entry));
    }
    Ok(fingerprints)
}

impl<'a> PartWriter<'a> {
    /// `continued` is the version whose secret the described one keeps.
    pub fn new(
        db: &'a Database,
        description: &'a Description,
        continued: Option<&'a Dataset>,
    ) -> Result<Self> {
        let shape = |of: &Description| (of.parameters.layout, of.parameters.form.list());
        let base = match continued.filter(|old| shape(&old.description) == shape(description)) {
            Some(old) => Some((old, db.manifest(old, old.manifest)?.0)),
            None => None,
        };
        Ok(Self { db, description, base })
    }

    /// Also gives how each part has changed, if there is a version that they follow from.
    pub fn write(
        &self,
        entries: &Sorted<Raw>,
        progress: &mut Progress,
    ) -> Result<(Vec<Part>, Option<Vec<PartChange>>)> {
        let parameters = &self.description.parameters;
        let names: Vec<_> = parameters.part_names().enumerate().collect();
        progress.stage("writing", Some(names.len() as u64));
        let mut for_filter = entries.cursor();
        let mut for_list = entries.cursor();
        let mut content_of =
            |index: usize| match index.checked_sub(parameters.filter_parts()).zip(parameters.form.list()) {
                Some((index, list)) => entries_of_part(&mut for_list, list, index).map(Content::Entries),
                None => fingerprints_of_part(&mut for_filter, &parameters.layout, index)
                    .map(Content::Fingerprints),
            };
        let mut stored = Vec::new();
        for group in names.chunks(PARTS_AT_ONCE) {
            let contents = group.iter().map(|(index, _)| content_of(*index)).collect::<Result<Vec<_>>>()?;
            let parts = contents
                .into_par_iter()
                .zip(group)
                .map(|(content, (index, name))| self.store(*index, name, content));
            stored.extend(parts.collect::<Result<Vec<_>>>()?);
            progress.advance(group.len())?;
        }
        let (parts, changes) = stored.into_iter().unzip();
        Ok((parts, self.base.is_some().then_some(changes)))
    }

    fn store(&self, index: usize, name: &str, content: Content) -> Result<(Part, PartChange)> {
        let parameters = &self.description.parameters;
        let old = self.old_payload(index);
        let payload = match content {
            Content::Fingerprints(sorted) => {
                parameters.filter()?.encode(&parameters.layout, &sorted, old.as_deref())?
            }
            Content::Entries(entries) => entries,
        };
        self.store_payload(index, name, old.as_deref(), &payload)
    }

    /// `old` is the part's payload in the version before.
    pub fn store_payload(
        &self,
        index: usize,
        name: &str,
        old: Option<&[u8]>,
        payload: &[u8],
    ) -> Result<(Part, PartChange)> {
        let change = match old {
            Some(old) => self.store_change(index, old, payload)?,
            None => PartChange::Whole,
        };
        let (part, blob) = Part::encode(self.description, name.to_owned(), payload)?;
        self.db.store.put_blob(&self.description.dataset, part.blob, blob)?;
        Ok((part, change))
    }

    /// `None` also if the part is damaged. It is then simply made anew.
    pub fn old_payload(&self, index: usize) -> Option<Bytes> {
        let (dataset, manifest) = self.base.as_ref()?;
        let part = &manifest.parts[index];
        part.decode(self.db.blob(dataset, part.blob).ok()?.into()).ok()
    }

    fn store_change(&self, index: usize, old: &[u8], new: &[u8]) -> Result<PartChange> {
        if old == new {
            return Ok(PartChange::None);
        }
        let Some(step) = delta::step(&self.description.parameters, index, old, new)? else {
            return Ok(PartChange::Whole);
        };
        let blob = Digest::of(&step);
        let bytes = step.len() as u64;
        self.db.store.put_blob(&self.description.dataset, blob, step)?;
        Ok(PartChange::Step { blob, bytes })
    }
}

fn entries_of_part(entries: &mut Cursor<Raw>, list: List, index: usize) -> Result<Vec<u8>> {
    let mut part = Vec::new();
    while let Some(entry) = entries.next_if(|entry| list.part_of(start_of(entry)) == index)? {
        part.extend_from_slice(entry);
    }
    Ok(part)
}

/// Every entry starts with uniform bits, which choose its part. Unless it is a point, they are its fingerprint.
fn start_of(entry: &[u8]) -> Fingerprint {
    Fingerprint::from_be_bytes(first_bytes(entry))
}
