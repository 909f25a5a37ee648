//! Publishing seals each identifier with its key's payload, and states the schema. Nothing is masked before a query.

use psi_core::dataset::{Form, Manifest};
use psi_core::filter::Layout;
use psi_core::key::{Region, Side};
use psi_core::protocol::aggregate::Amount;
use psi_core::protocol::circuit::{
    GroupTotals, MAX_GROUP_NAME_BYTES, MAX_IDENTIFIERS, MAX_PAYLOAD_BYTES, PublishedGroup, Schema, Stretch,
    padded_identifiers, write_payload,
};
use psi_core::{Digest, Result, ensure, error};

use super::excess::Misfits;
use super::group_names::GroupLimits;
use super::identifiers::{self, Entries, LedgerEntry};
use super::people::{Columns, People, Row};
use super::stretches::Fitter;
use super::times::Clock;
use super::{measures, published_groups};
use crate::context::Context;
use crate::mode::build::draft::DatasetKey;
use crate::mode::build::{Build, BuiltVersion};
use crate::rows::keys::KeyReader;
use crate::rows::spill::{Sorter, first_bytes};
use crate::state::circuit_recipe::{CircuitRecipe, OnExcess};
use crate::state::dataset::{CircuitCounts, Dataset};
use crate::state::ledger::LedgerFormat;
use crate::state::progress::Progress;
use crate::system::clock::now;

/// Before the small ones are merged.
const GROUP_LIMITS: GroupLimits = GroupLimits { groups: 1 << 18, name_bytes: MAX_GROUP_NAME_BYTES };

/// The manifest's metadata holds the schema.
const MAX_SCHEMA_BYTES: usize = 56 << 10;

/// What the pass over all people makes.
struct Payloads {
    entries: Entries,
    totals: Vec<GroupTotals>,
    trimmed_rows: u64,
    rows_without_key: u64,
}

pub fn publish(context: &Context, build: &Build) -> Result<Dataset> {
    let recipe =
        build.recipe.circuit.as_ref().ok_or_else(|| error!(Storage, "the dataset's recipe is damaged"))?;
    let mut progress = context.progress(build.name)?;
    let people = read_people(context, build, recipe, &mut progress)?;
    let min_group = if recipe.outline.group_by.is_empty() { 0 } else { build.recipe.min_group };
    let published = published_groups::choose(&people, min_group)?;
    let mut schema = schema_of(recipe, &people, published.groups)?;
    progress.stage("arranging", None);
    let payloads = make_payloads(context, recipe, &schema, &people, &published.numbers, &mut progress)?;
    if recipe.show_totals {
        schema.groups.iter_mut().zip(payloads.totals).for_each(|(group, totals)| group.totals = Some(totals));
    }
    check_size(&schema)?;

    let census = identifiers::census(&payloads.entries)?;
    if recipe.on_excess == OnExcess::Error {
        census.shared.refuse_shared(&people)?;
    }
    let counts = CircuitCounts {
        identifiers: census.identifiers,
        trimmed_rows: payloads.trimmed_rows + census.losses,
        rows_outside_period: people.rows_outside.iter().sum(),
    };
    let rows_read = people.reader.rows;
    let skipped = people.reader.skipped + payloads.rows_without_key;
    drop(people);
    check_counts(build, rows_read, &counts)?;

    let key = DatasetKey::of(context, build)?;
    let stated = padded_identifiers(counts.identifiers);
    let rules = build.recipe.key_spec()?.rules();
    let form = Form::Circuit(schema.into());
    let mut description =
        build.description(key.epoch.clone(), rules, form, Layout::without_filter(stated), stated);
    progress.stage("storing", Some(counts.identifiers));
    let format = LedgerFormat::new(&key.secret, &description)?;
    let (ledger, changes) = identifiers::store(context, build, &format, &payloads.entries, &mut progress)?;
    let changes = build.with_removed(changes, counts.identifiers)?;
    description.parameters.published_at = now();
    let manifest = Manifest { description, parts: Vec::new() };
    let built = BuiltVersion { manifest, ledger, part_changes: None, rows_read, skipped, changes };
    Ok(Dataset { circuit: Some(counts), ..build.record(context, &key.secret, built)? })
}

fn read_people(
    context: &Context,
    build: &Build,
    recipe: &CircuitRecipe,
    progress: &mut Progress,
) -> Result<People> {
    let outline = &recipe.outline;
    let region = build.recipe.keys.region.as_deref().map(Region::parse).transpose()?;
    let columns = Columns {
        sums: &outline.sums,
        group_by: &outline.group_by,
        has_person: outline.person.is_some(),
        clock: outline.time.as_ref().map_or(Clock::Timeless, |timing| Clock::Publisher { timing, region }),
        group_limits: GROUP_LIMITS,
    };
    let reader = KeyReader::new(&build.recipe.keys, build.recipe.key_spec()?, Side::Publisher)?;
    People::read(context, reader, &columns, progress)
}

fn schema_of(recipe: &CircuitRecipe, people: &People, groups: Vec<PublishedGroup>) -> Result<Schema> {
    let outline = recipe.outline.clone();
    let sums = outline.sums.iter().zip(&recipe.bounds).zip(&people.decimals);
    let measures = sums.map(|((column, bound), decimals)| measures::of_publisher(column, *bound, *decimals));
    let schema = Schema {
        measures: measures.collect::<Result<_>>()?,
        // A key cannot be in more groups than there are, and their number is public.
        tracks: groups.len().min(recipe.max_groups as usize),
        steps: outline.time.as_ref().map_or(1, |time| time.steps_for(recipe.max_rows)) as usize,
        outline,
        groups,
    };
    ensure!(
        schema.payload_bytes() <= MAX_PAYLOAD_BYTES,
        BadData,
        "with these caps each key's rows take {} bytes, and protocol 'circuit' has room for {MAX_PAYLOAD_BYTES}; lower \
         max_groups, max_rows or max_value, sum fewer columns, or choose a coarser resolution",
        schema.payload_bytes()
    );
    Ok(schema)
}

/// `numbers` are the published numbers of the source's groups.
fn make_payloads(
    context: &Context,
    recipe: &CircuitRecipe,
    schema: &Schema,
    people: &People,
    numbers: &[usize],
    progress: &mut Progress,
) -> Result<Payloads> {
    let is_timeless = schema.outline.time.is_none();
    let group_digests: Vec<_> =
        schema.groups.iter().map(|group| Digest::of(format!("{:?}", group.name).as_bytes())).collect();
    let mut totals =
        vec![GroupTotals { keys: 0, sums: vec![Amount(0); schema.measures.len()] }; schema.groups.len()];
    let mut entries = Sorter::<LedgerEntry>::new(&context.spill());
    let mut fitter = Fitter::new(schema);
    let mut conflicts = Misfits::default();
    let mut payload = vec![0; schema.payload_bytes()];
    let mut walk = people.walk(is_timeless);
    while let Some(person) = walk.next()? {
        fitter.trimmed_rows += conflicts.note_conflicts(person);
        renumber(&mut person.rows, numbers, is_timeless);
        add_to_totals(&mut totals, &person.rows);
        let stretches = fitter.fit(&person.rows, |group| person.lot(&group_digests[group].0));
        payload.fill(0);
        write_payload(schema, &stretches, &mut payload);
        let digest = digest_of(schema, &group_digests, &stretches);
        for (item, alternative) in person.identifiers.iter().zip(0..) {
            item.map_or(Ok(()), |item| {
                entries.push(LedgerEntry { item, digest, alternative, payload: &payload })
            })?;
        }
        progress.advance(1)?;
    }
    if recipe.on_excess == OnExcess::Error {
        conflicts.refuse_conflicts(people)?;
        fitter.refuse_excess(recipe)?;
    }
    let rows_without_key = walk.rows_without_key;
    Ok(Payloads { entries: entries.finish()?, totals, trimmed_rows: fitter.trimmed_rows, rows_without_key })
}

/// Leaves the rows by their published group. Without time, those that meet in the remainder are added up.
fn renumber(rows: &mut Vec<Row>, numbers: &[usize], adds_up: bool) {
    rows.iter_mut().for_each(|row| row.group = numbers[row.group]);
    rows.sort_unstable_by_key(|row| row.group);
    rows.dedup_by(|row, kept| {
        let is_added = adds_up && row.group == kept.group;
        if is_added {
            kept.add(row.amounts.iter().copied(), row.count);
        }
        is_added
    });
}

fn add_to_totals(totals: &mut [GroupTotals], rows: &[Row]) {
    for rows in rows.chunk_by(|a, b| a.group == b.group) {
        let totals = &mut totals[rows[0].group];
        totals.keys += 1;
        for row in rows {
            totals
                .sums
                .iter_mut()
                .zip(&row.amounts)
                .for_each(|(total, amount)| total.0 = total.0.saturating_add(amount.0));
        }
    }
}

/// It stays the same when groups are numbered anew, or when the period moves along.
fn digest_of(schema: &Schema, group_digests: &[Digest], stretches: &[Stretch]) -> [u8; 8] {
    let first_tick = schema.outline.time.as_ref().map_or(0, |time| -time.period.tick_of(0));
    let since_1970 =
        |tick: u64| if tick == 0 || tick == schema.ticks() { 0 } else { first_tick + tick as i64 };
    let mut meaning = Vec::new();
    for stretch in stretches {
        meaning.extend(&group_digests[stretch.group].0[..8]);
        meaning
            .extend([stretch.from, stretch.until].map(|tick| since_1970(tick).to_le_bytes()).as_flattened());
        let amounts =
            stretch.values.iter().zip(&schema.measures).map(|(value, measure)| measure.amount(*value));
        meaning.extend(amounts.flat_map(|amount| amount.0.to_le_bytes()));
    }
    first_bytes(&Digest::of(&meaning).0)
}

fn check_size(schema: &Schema) -> Result<()> {
    ensure!(
        serde_json::to_vec(schema).unwrap_or_default().len() <= MAX_SCHEMA_BYTES,
        BadData,
        "the groups' names and totals take over {MAX_SCHEMA_BYTES} bytes; group more coarsely, or by something shorter"
    );
    ensure!(
        schema.is_possible(),
        BadData,
        "a group's total is out of range for show_totals; divide the values"
    );
    Ok(())
}

fn check_counts(build: &Build, rows_read: u64, counts: &CircuitCounts) -> Result<()> {
    ensure!(
        counts.identifiers > 0 || counts.rows_outside_period == 0,
        BadData,
        "none of the source's {rows_read} rows has a key and a time that counts between period_start and period_end; \
         nothing was changed"
    );
    ensure!(
        counts.identifiers <= MAX_IDENTIFIERS / 2,
        BadData,
        "protocol 'circuit' takes at most 2^31 identifiers"
    );
    build.check_size(rows_read, counts.identifiers)
}
