//! The querier's side of an aggregate as it stands in its source: each key's group and totals.

use std::collections::HashMap;

use psi_core::dataset::Description;
use psi_core::error::quoted_value;
use psi_core::key::{Item, Side};
use psi_core::protocol::aggregate::{Amount, MAX_CELLS, MAX_RANGE, NANOS};
use psi_core::{Cancel, Digest, Error, Result, ensure, error};

use super::options::{AggregateOptions, group_digest_text};
use crate::mode::cells::OwnCounts;
use crate::peer::session::Session;
use crate::rows::amounts::{self, Bound};
use crate::rows::key_texts::{KeyTexts, blame, in_groups};
use crate::rows::keys::{Found, KeyOptions, KeyReader};
use crate::rows::spill::{Sorted, Sorter, packed};
use crate::rows::values::Batch;

/// Every cell's name is held in memory.
const MAX_GROUP_NAME_BYTES: usize = 2048;

/// The digest takes in so many keys at a time. Saved runs depend on this.
const KEYS_PER_DIGEST: u64 = 1024;

pub struct Contributions<'a> {
    pub options: &'a AggregateOptions,
    /// The names of the groups, in the order in which they first appeared.
    pub groups: Vec<Option<String>>,
    pub measures: Measures,
    rows: Sorted<KeyedAmounts<'static>>,
    /// Empty without `group_by`.
    texts: KeyTexts,
}

/// What one pass over the distinct keys finds.
pub struct Measures {
    pub keys: u64,
    /// For each group.
    pub counts: Vec<OwnCounts>,
    /// For each sum, its last decimal place, in billionths.
    pub units: Vec<i128>,
    /// For each sum, how many units its values make without their signs.
    pub ranges: Vec<u64>,
    /// The digest of all that the result depends on. It is as secret as the keys are.
    pub digest: Digest,
}

/// A distinct key of the source.
pub struct Contribution<'a> {
    pub item: Item,
    /// Its group's place in [`Contributions::groups`].
    pub group: usize,
    /// Each is within its bound.
    pub totals: &'a [Amount],
    was_clamped: bool,
}

packed! {
    /// One row of the source.
    struct KeyedAmounts<'a> {
        item: Item,
        group: u16,
        amounts: &'a [u8],
    }
}

/// Numbers the groups as they appear.
#[derive(Default)]
struct Groups {
    places: HashMap<Option<Vec<u8>>, u16>,
    names: Vec<Option<String>>,
}

impl<'a> Contributions<'a> {
    /// Reads the current input. Everything that can be wrong with it is found here.
    pub fn read(
        session: &mut Session,
        description: &Description,
        keys: &KeyOptions,
        options: &'a AggregateOptions,
    ) -> Result<Self> {
        options.check_without_circuit(description)?;
        let context = session.context;
        let mut reader = KeyReader::new(keys, description.key_spec()?, Side::Querier)?;
        let mut rows = Sorter::<KeyedAmounts>::new(&context.spill());
        let mut texts = KeyTexts::new(&context.spill());
        let mut groups = Groups::default();
        let mut amounts = Vec::new();
        session.progress.stage("reading", None);
        while let Some(batch) = context.read()? {
            for found in reader.read(&batch)? {
                amounts.clear();
                for (sum, name) in options.sums.iter().enumerate() {
                    amounts.extend(amount(&reader, &batch, &found, sum, name)?.0.to_be_bytes());
                }
                let mut name = None;
                if !options.group_by.is_empty() {
                    texts.push(&reader, &batch, &found)?;
                    name = batch.get(batch.columns.len() - 1, found.row).1;
                }
                rows.push(KeyedAmounts {
                    item: found.item,
                    group: groups.place_of(name)?,
                    amounts: &amounts,
                })?;
            }
            session.progress.advance(batch.rows())?;
        }
        reader.check()?;

        // Without any key there is still one group.
        let mut groups = groups.names;
        groups.resize(groups.len().max(1), None);
        let measures = Measures::of_no_keys(options, groups.len());
        let unmeasured = Self { options, groups, measures, rows: rows.finish()?, texts };
        Ok(Self { measures: unmeasured.measure(&context.cancel)?, ..unmeasured })
    }

    pub fn each_key(&self, mut each: impl FnMut(Contribution) -> Result<()>) -> Result<()> {
        let mut rows = self.rows.cursor();
        let mut totals = vec![Amount(0); self.options.sums.len()];
        while let Some(KeyedAmounts { item, group, .. }) = rows.peek()? {
            totals.fill(Amount(0));
            while let Some(row) = rows.next_if(|row| row.item == item)? {
                if row.group != group {
                    return Err(self.in_two_groups(&item, [group, row.group]));
                }
                for (total, amount) in totals.iter_mut().zip(row.amounts.as_chunks().0) {
                    total.0 = total.0.saturating_add(i128::from_be_bytes(*amount));
                }
            }
            let mut was_clamped = false;
            for (total, Bound { amount: bound, .. }) in
                totals.iter_mut().zip(self.options.bounds.iter().flatten())
            {
                was_clamped |= total.0.saturating_abs() > bound.0;
                total.0 = total.0.clamp(-bound.0, bound.0);
            }
            each(Contribution { item, group: group.into(), totals: &totals, was_clamped })?;
        }
        Ok(())
    }

    fn in_two_groups(&self, item: &Item, places: [u16; 2]) -> Error {
        let error = error!(
            BadData,
            "a key is in two groups of group_by, and overlapping groups single people out; give each key one group, \
             sum a column for each group instead, or ask for a dataset of protocol 'circuit'"
        );
        let names = places.iter().map(|place| self.groups[usize::from(*place)].as_deref().map(str::as_bytes));
        self.texts.blame(error, item, &in_groups(names))
    }

    fn measure(&self, cancel: &Cancel) -> Result<Measures> {
        let digest_of = |name: &Option<String>| Digest::of(group_digest_text(name.as_deref()).as_bytes());
        let group_digests: Vec<_> = self.groups.iter().map(digest_of).collect();
        let mut measures = Measures::of_no_keys(self.options, self.groups.len());
        let mut sizes = vec![0i128; self.options.sums.len()];
        let mut undigested = Vec::new();
        self.each_key(|Contribution { item, group, totals, was_clamped }| {
            measures.keys += 1;
            measures.counts[group].keys += 1;
            measures.counts[group].clamped_keys += u64::from(was_clamped);
            undigested.extend([item, group_digests[group].0].as_flattened());
            for (sum, total) in totals.iter().enumerate() {
                measures.units[sum] = total.unit_within(measures.units[sum]);
                sizes[sum] = sizes[sum].saturating_add(total.0.saturating_abs());
                undigested.extend(total.0.to_be_bytes());
            }
            if measures.keys.is_multiple_of(KEYS_PER_DIGEST) {
                measures.digest = Digest::of_all(&[&measures.digest.0, &std::mem::take(&mut undigested)]);
                cancel.check()?;
            }
            Ok(())
        })?;
        measures.digest = Digest::of_all(&[&measures.digest.0, &undigested]);
        for (sum, name) in self.options.sums.iter().enumerate() {
            let unit = measures.units[sum];
            ensure!(
                sizes[sum].max(bound_of(self.options, sum).0) / unit <= MAX_RANGE.into(),
                BadData,
                "column \"{name}\" is out of range: without their signs its values, or its max_value, come to over 2^44 \
                 of their last decimal place; round or divide them, or clamp them with a smaller max_value"
            );
            measures.ranges.push((sizes[sum] / unit) as u64);
        }
        Ok(measures)
    }
}

impl Measures {
    fn of_no_keys(options: &AggregateOptions, groups: usize) -> Self {
        Self {
            keys: 0,
            counts: vec![OwnCounts::default(); groups],
            units: (0..options.sums.len()).map(|sum| bound_of(options, sum).unit_within(NANOS)).collect(),
            ranges: Vec::new(),
            digest: Digest::of(options.digest_text().as_bytes()),
        }
    }
}

impl Groups {
    fn place_of(&mut self, name: Option<&[u8]>) -> Result<u16> {
        ensure!(
            name.is_none_or(|name| name.len() <= MAX_GROUP_NAME_BYTES),
            BadData,
            "a name in group_by has over {MAX_GROUP_NAME_BYTES} bytes; group by something shorter"
        );
        let place = *self.places.entry(name.map(<[u8]>::to_vec)).or_insert_with(|| {
            self.names.push(name.map(|name| String::from_utf8_lossy(name).into_owned()));
            self.names.len() as u16 - 1
        });
        let are_few = self.names.len() <= MAX_CELLS;
        ensure!(are_few, BadData, "group_by makes too many cells, over {MAX_CELLS}; group more coarsely");
        Ok(place)
    }
}

/// Zero if the sum has no bound.
fn bound_of(options: &AggregateOptions, sum: usize) -> Amount {
    options.bounds.as_ref().map_or(Amount(0), |bounds| bounds[sum].amount)
}

fn amount(reader: &KeyReader, batch: &Batch, found: &Found, sum: usize, name: &str) -> Result<Amount> {
    let (ty, value) = batch.get(reader.width() + sum, found.row);
    amounts::amount(name, ty, value)?.ok_or_else(|| {
        let fault = format!("has {}", quoted_value(value.unwrap_or_default()));
        blame(amounts::not_a_number(name), reader.values_of(batch, found), &fault)
    })
}
