//! The querier's keys as the circuit takes them: each with its lookups and its slots, those with most rows first.

use psi_core::dataset::Description;
use psi_core::key::{Item, Region, Side};
use psi_core::protocol::aggregate::MAX_CELLS;
use psi_core::protocol::circuit::{
    Expense, Lookup, MAX_LOOKUPS, MAX_SLOTS, MISSING, Measure, Proposal, ReleaseTerms, Schema, Shape, Slot,
    lookup_of, write_slots,
};
use psi_core::{Digest, Result, ensure, error};

use super::excess::{Excess, Misfits, OR_TRIM, counted, in_bytes};
use super::group_names::GroupLimits;
use super::measures;
use super::people::{Columns, People, Person, Row};
use super::times::{Clock, When};
use crate::context::Context;
use crate::mode::aggregate::options::AggregateOptions;
use crate::mode::cells::OwnCounts;
use crate::peer::padded_keys;
use crate::peer::session::Session;
use crate::rows::keys::{KeyOptions, KeyReader};
use crate::rows::spill::{Sorted, Sorter, packed};
use crate::state::circuit_recipe::OnExcess;

const GROUP_LIMITS: GroupLimits = GroupLimits { groups: MAX_CELLS, name_bytes: 2048 };

/// A source that was read, and found to fit a version.
pub struct Places {
    pub schema: Schema,
    identifiers: u64,
    /// Its nonce is yet to be drawn.
    pub plan: Proposal,
    /// In order, which gives them their numbers.
    pub groups: Vec<Option<String>>,
    pub counts: Vec<OwnCounts>,
    pub measures: Vec<Measure>,
    pub keys: u64,
    pub skipped: u64,
    /// The digest of all that the result depends on. It is as secret as the keys are.
    pub digest: Digest,
    places: Sorted<Place<'static>>,
    /// The identifiers that several keys have, and so none looks up. They are in order.
    shared: Vec<Lookup>,
}

packed! {
    struct Place<'a> {
        unused_slots: u8,
        /// That of its first row.
        group: u16,
        /// A lookup for each alternative, and then the slots that are used.
        bytes: &'a [u8],
    }
}

/// The pass over all people. It trims each, and counts what it had to.
struct Filling<'a> {
    options: &'a AggregateOptions,
    /// Its plan has no classes yet.
    shape: Shape<'a>,
    measures: &'a [Measure],
    /// For each group of the source, its place in the order of names.
    numbers: Vec<usize>,
    names: Vec<Option<String>>,
    counts: Vec<OwnCounts>,
    keys_by_rows: [u64; MAX_SLOTS],
    /// The same, had no key been trimmed to `max_rows`.
    untrimmed_keys_by_rows: [u64; MAX_SLOTS],
    rows: Excess<usize>,
    conflicts: Misfits,
    lookups: Vec<Lookup>,
    places: Sorter<Place<'static>>,
}

impl Places {
    /// Reads the current input. Everything that can be wrong with it is found here.
    pub fn read(
        session: &mut Session,
        description: &Description,
        schema: &Schema,
        keys: &KeyOptions,
        options: &AggregateOptions,
        pad_to: Option<u64>,
    ) -> Result<Self> {
        let context = session.context;
        let reader = KeyReader::new(keys, description.key_spec()?, Side::Querier)?;
        let people = People::read(
            context,
            reader,
            &columns(description, schema, keys, options)?,
            &mut session.progress,
        )?;
        let mut groups = people.groups.clone();
        groups.sort();
        let measure = |(sum, column): (usize, &String)| {
            measures::of_querier(
                column,
                options.bounds.as_ref().map(|bounds| bounds[sum]),
                people.decimals[sum],
            )
        };
        let measures = options.sums.iter().enumerate().map(measure).collect::<Result<Vec<_>>>()?;
        let identifiers = description.parameters.keys;
        let unsized_plan = Proposal {
            classes: Proposal::classes_for(&[0; MAX_SLOTS]),
            spare_places: 0,
            group_bits: groups.len().next_power_of_two().ilog2() as u8,
            bounds: measures.iter().map(|measure| measure.bound).collect(),
            nonce: [0; 16],
        };

        let shape = Shape::new(schema, identifiers, &unsized_plan)?;
        let mut filling = Filling::new(context, options, shape, &measures, &people, &groups);
        // Each of our rows earns the publisher's values, so with those they must stay apart.
        let mut walk = people.walk(schema.outline.time.is_none() || schema.measures.is_empty());
        while let Some(person) = walk.next()? {
            filling.add(person)?;
            context.cancel.check()?;
        }
        let shared = filling.shared_lookups();
        if options.on_excess != Some(OnExcess::Trim) {
            filling.conflicts.refuse_conflicts(&people)?;
            shared_identifiers(&people, &shared)?.refuse_shared(&people)?;
            filling.refuse_rows()?;
        }

        let plan = filling.plan(pad_to)?;
        let Filling { counts, keys_by_rows, places, .. } = filling;
        let mut places = Self {
            schema: schema.clone(),
            identifiers,
            plan,
            groups,
            counts,
            measures: measures.clone(),
            keys: keys_by_rows.iter().sum(),
            skipped: people.reader.skipped + walk.rows_without_key,
            digest: Digest([0; 32]),
            places: places.finish()?,
            shared,
        };
        places.shape(&places.plan)?;
        places.digest_and_count_losses()?;
        Ok(places)
    }

    pub fn shape<'a>(&'a self, plan: &'a Proposal) -> Result<Shape<'a>> {
        Shape::new(&self.schema, self.identifiers, plan)
    }

    /// Gives each key's lookups and its used slots, in the order of the places.
    pub fn each_key(
        &self,
        mut each: impl FnMut(&mut dyn Iterator<Item = Lookup>, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut places = self.places.cursor();
        while let Some(place) = places.next()? {
            let (lookups, slots) = place.parts(&self.schema);
            let unless_shared =
                |lookup: &Lookup| if self.shared.binary_search(lookup).is_ok() { MISSING } else { *lookup };
            each(&mut lookups.iter().map(unless_shared), slots)?;
        }
        Ok(())
    }

    fn digest_and_count_losses(&mut self) -> Result<()> {
        let period = self.schema.outline.time.as_ref().map(|time| time.period);
        let mut digest =
            Digest::of(&serde_json::to_vec(&(&self.groups, &self.measures, period)).unwrap_or_default());
        let mut places = self.places.cursor();
        while let Some(place) = places.next()? {
            digest = Digest::of_all(&[&digest.0, &[place.unused_slots], place.bytes]);
            let losses =
                place.parts(&self.schema).0.iter().filter(|lookup| self.shared.binary_search(lookup).is_ok());
            self.counts[usize::from(place.group)].trimmed_rows += losses.count() as u64;
        }
        self.digest = digest;
        Ok(())
    }
}

impl<'a> Place<'a> {
    fn parts(self, schema: &Schema) -> (&'a [Lookup], &'a [u8]) {
        let (lookups, slots) = self.bytes.split_at(schema.alternatives() * size_of::<Lookup>());
        (lookups.as_chunks().0, slots)
    }
}

impl<'a> Filling<'a> {
    fn new(
        context: &Context,
        options: &'a AggregateOptions,
        shape: Shape<'a>,
        measures: &'a [Measure],
        people: &People,
        sorted_groups: &[Option<String>],
    ) -> Self {
        let numbers: Vec<_> =
            people.groups.iter().map(|name| sorted_groups.partition_point(|other| other < name)).collect();
        let mut counts = vec![OwnCounts::default(); numbers.len()];
        numbers
            .iter()
            .zip(&people.rows_outside)
            .for_each(|(number, rows)| counts[*number].rows_outside_period = *rows);
        Self {
            options,
            shape,
            measures,
            numbers,
            names: sorted_groups.to_vec(),
            counts,
            keys_by_rows: [0; MAX_SLOTS],
            untrimmed_keys_by_rows: [0; MAX_SLOTS],
            rows: Excess::default(),
            conflicts: Misfits::default(),
            lookups: Vec::new(),
            places: Sorter::new(&context.spill()),
        }
    }

    fn add(&mut self, person: &mut Person) -> Result<()> {
        let lost_identifiers = self.conflicts.note_conflicts(person);
        let mut rows = std::mem::take(&mut person.rows);
        rows.iter_mut().for_each(|row| row.group = self.numbers[row.group]);
        let first_group = rows[0].group;
        self.counts[first_group].trimmed_rows += lost_identifiers;
        let room = self.take_room(&rows);
        rows.retain(|row| row.when != When::NEVER);
        rows.chunk_by(|a, b| a.group == b.group).for_each(|rows| self.counts[rows[0].group].keys += 1);
        self.keep_latest(person, &mut rows);
        let slots = self.clamped(&rows)?;
        person.rows = rows;

        let lookups = person.identifiers.iter().map(|item| item.as_ref().map_or(MISSING, lookup_of));
        let first = self.lookups.len();
        self.lookups.extend(lookups);
        ensure!(
            self.lookups.len() as u64 <= MAX_LOOKUPS,
            BadData,
            "the source's keys times their alternatives are over {MAX_LOOKUPS}, the most that protocol 'circuit' takes; \
             ask about parts of the source in turn, and add up their figures"
        );
        let mut bytes = self.lookups[first..].concat();
        let slots_start = bytes.len();
        bytes.resize(slots_start + self.shape.slots_bytes(slots.len()), 0);
        write_slots(&self.shape, &slots, &mut bytes[slots_start..]);
        self.places.push(Place {
            unused_slots: (MAX_SLOTS - room) as u8,
            group: first_group as u16,
            bytes: &bytes,
        })
    }

    /// How many slots a key gets. With time it has one for each row of the source, whatever the period and its ticks.
    fn take_room(&mut self, rows: &[Row]) -> usize {
        let source_rows = rows.iter().map(|row| row.count as usize).sum();
        let wanted = if self.options.event_time.is_some() { source_rows } else { rows.len() };
        let room = wanted.min(self.options.max_rows.unwrap_or(MAX_SLOTS));
        self.keys_by_rows[room - 1] += 1;
        self.untrimmed_keys_by_rows[wanted.min(MAX_SLOTS) - 1] += 1;
        room
    }

    /// Leaves the rows with the latest first.
    fn keep_latest(&mut self, person: &Person, rows: &mut Vec<Row>) {
        let max_rows = self.options.max_rows.unwrap_or(MAX_SLOTS);
        if rows.len() > 1 {
            let lot = |row: &Row| person.lot(self.names[row.group].as_deref().unwrap_or_default().as_bytes());
            rows.sort_by_cached_key(|row| (std::cmp::Reverse(row.when.from), lot(row)));
        }
        self.rows.note(rows.len(), max_rows);
        for row in rows.drain(max_rows.min(rows.len())..) {
            self.counts[row.group].trimmed_rows += row.count;
        }
    }

    /// Cuts each value to what the earlier rows have left of its sum's bound.
    fn clamped(&mut self, rows: &[Row]) -> Result<Vec<Slot>> {
        let mut slots: Vec<_> = rows
            .iter()
            .map(|row| Slot { tick: row.when.from, group: row.group, values: Vec::new() })
            .collect();
        let mut clamped_groups = Vec::new();
        for (sum, measure) in self.measures.iter().enumerate() {
            let mut left = i128::from(measure.bound);
            for (row, slot) in rows.iter().zip(&mut slots) {
                let units = row.amounts[sum].0 / measure.unit();
                let value = units.clamp(-left, left);
                left -= value.abs();
                slot.values.push(value as i64);
                clamped_groups.extend((value != units).then_some(row.group));
            }
            ensure!(
                clamped_groups.is_empty() || self.options.bounds.is_some(),
                BadData,
                "column \"{}\" is out of range: without their signs one key's values come to over 2^40 of their last \
                 decimal place; round or divide them, or clamp them with max_value",
                self.options.sums[sum]
            );
        }
        clamped_groups.sort_unstable();
        clamped_groups.dedup();
        clamped_groups.into_iter().for_each(|group| self.counts[group].clamped_keys += 1);
        Ok(slots)
    }

    fn shared_lookups(&mut self) -> Vec<Lookup> {
        let mut lookups = std::mem::take(&mut self.lookups);
        lookups.sort_unstable_by_key(|lookup| u128::from_be_bytes(*lookup));
        let repeated = lookups.chunk_by(Lookup::eq).filter(|equal| equal.len() > 1 && equal[0] != MISSING);
        repeated.map(|equal| equal[0]).collect()
    }

    fn refuse_rows(&self) -> Result<()> {
        let Excess { keys, most } = self.rows;
        if keys == 0 {
            return Ok(());
        }
        let bytes_of = |keys_by_rows| {
            let plan = Proposal { classes: Proposal::classes_for(keys_by_rows), ..self.shape.plan.clone() };
            Shape::new(self.shape.schema, self.shape.identifiers, &plan)
                .map(|shape| in_bytes(Expense::of(&shape, &ReleaseTerms::EXACT).bytes()))
        };
        let trimmed = bytes_of(&self.keys_by_rows)?;
        let remedy = if most <= MAX_SLOTS {
            format!(
                "max_rows := {most} would do, at {} in place of {trimmed}. Raise it",
                bytes_of(&self.untrimmed_keys_by_rows)?
            )
        } else {
            format!(
                "It would take {most}, and the most is {MAX_SLOTS}, at {trimmed}. Add up a key's rows by the day or so"
            )
        };
        Err(error!(
            BadData,
            "{} more rows than max_rows ({}); nothing was charged. {remedy}, {OR_TRIM} to keep the latest",
            counted(keys, "key has", "keys have"),
            self.options.max_rows.unwrap_or(MAX_SLOTS)
        ))
    }

    /// With `pad_to` and `max_rows` together, every place has that many rows, and the plan says nothing of the source.
    fn plan(&self, pad_to: Option<u64>) -> Result<Proposal> {
        let keys = self.keys_by_rows.iter().sum();
        let total = padded_keys(keys, pad_to)?;
        ensure!(
            total <= MAX_LOOKUPS,
            BadArgument,
            "under protocol 'circuit', pad_to may be at most {MAX_LOOKUPS}"
        );
        let mut keys_by_rows = self.keys_by_rows;
        keys_by_rows[0] += total - keys;
        if let Some(max_rows) = pad_to.and(self.options.max_rows) {
            keys_by_rows = std::array::from_fn(|at| if at + 1 == max_rows { total.max(1) } else { 0 });
        }
        let plan = Proposal { classes: Proposal::classes_for(&keys_by_rows), ..self.shape.plan.clone() };
        Ok(Proposal { spare_places: (plan.places() - total) as u8, ..plan })
    }
}

fn columns<'a>(
    description: &Description,
    schema: &Schema,
    keys: &KeyOptions,
    options: &'a AggregateOptions,
) -> Result<Columns<'a>> {
    let dataset = &description.dataset;
    let region = keys.region.as_deref().map(Region::parse).transpose()?;
    let clock = match (&schema.outline.time, &options.event_time) {
        (None, None) => Clock::Timeless,
        (Some(time), Some(event_time)) => Clock::Querier { period: time.period, event_time, region },
        (Some(_), None) => {
            return Err(error!(
                BadArgument,
                "dataset '{dataset}' has time, so the query needs event_time := the column of each row's time"
            ));
        }
        (None, Some(_)) => {
            return Err(error!(
                BadArgument,
                "dataset '{dataset}' has no time; leave event_time out, and pick the rows in the source"
            ));
        }
    };
    Ok(Columns {
        sums: &options.sums,
        group_by: &options.group_by,
        has_person: options.person.is_some(),
        clock,
        group_limits: GROUP_LIMITS,
    })
}

/// Finds the item of a `shared` lookup again, so that an error can show it.
fn shared_identifiers(people: &People, shared: &[Lookup]) -> Result<Misfits> {
    let mut misfits = Misfits::default();
    let mut walk = people.walk(true);
    while misfits.count < shared.len() as u64
        && let Some(person) = walk.next()?
    {
        let is_shared = |item: &&Item| shared.binary_search(&lookup_of(item)).is_ok();
        if let Some(item) = person.identifiers.iter().flatten().find(is_shared) {
            misfits.note(item);
            misfits.count = shared.len() as u64;
        }
    }
    Ok(misfits)
}
