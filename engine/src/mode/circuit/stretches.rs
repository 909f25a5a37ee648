//! From a publisher's person to the rows of a payload, within the dataset's caps.

use psi_core::protocol::aggregate::Amount;
use psi_core::protocol::circuit::{
    self, Expense, MAX_GROUPS, Proposal, ReleaseTerms, Schema, Shape, Stretch, Stretches, Touch,
};
use psi_core::{Digest, Result, ensure};

use super::excess::{Excess, OR_TRIM, counted, in_bytes};
use super::people::Row;
use crate::rows::amounts::written;
use crate::state::circuit_recipe::CircuitRecipe;

/// It trims every key, and counts what it had to, so that a caller who did not ask for that can refuse.
pub struct Fitter<'a> {
    schema: &'a Schema,
    pub trimmed_rows: u64,
    /// For each sum, in its units.
    values: Vec<Excess<i128>>,
    overlapping_keys: u64,
    tracks: Excess<usize>,
    steps: Excess<usize>,
}

impl<'a> Fitter<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        let values = vec![Excess::default(); schema.measures.len()];
        Self {
            schema,
            trimmed_rows: 0,
            values,
            overlapping_keys: 0,
            tracks: Excess::default(),
            steps: Excess::default(),
        }
    }

    /// `rows` have the groups' published numbers. Without time, each has a group of its own.
    ///
    /// Of rows that begin together, those whose group has the lowest `lot` are trimmed first.
    pub fn fit(&mut self, rows: &[Row], lot: impl Fn(usize) -> Digest) -> Vec<Stretch> {
        let schema = self.schema;
        self.note_values(rows);
        let covering = rows.iter().filter(|row| row.when.from < row.when.until);
        let mut stretches = match schema.outline.time.as_ref().map(|time| &time.stretches) {
            Some(Stretches::Touches(touches)) => {
                let touch = |row: &Row| Touch {
                    covers: self.stretch(row),
                    priority: row.when.priority,
                    time: row.when.time,
                };
                circuit::credit(touches.credit, covering.map(touch).collect())
            }
            _ => self.with_remainder_united(covering.map(|row| self.stretch(row)).collect()),
        };
        let overlaps = circuit::drop_overlaps(&mut stretches);
        self.overlapping_keys += u64::from(overlaps > 0);
        self.trimmed_rows += overlaps as u64;

        let needs = circuit::needs(schema, &stretches);
        self.tracks.note(needs.tracks, schema.tracks);
        self.steps.note(needs.steps, schema.steps);
        if !needs.fit(schema) {
            stretches.sort_by_cached_key(|stretch| (stretch.from, lot(stretch.group)));
            self.trimmed_rows += circuit::trim(schema, &mut stretches) as u64;
        }
        stretches
    }

    /// Fails if any key was past a cap, and says which cap would do and what that costs.
    pub fn refuse_excess(&self, recipe: &CircuitRecipe) -> Result<()> {
        let schema = self.schema;
        ensure!(
            self.overlapping_keys == 0,
            BadData,
            "{} rows of one group whose times overlap, which would count a partner's row twice; groups below min_group \
             are one group. Make them one row, lower min_group, use event_time with a credit rule, {OR_TRIM} to keep the later ones",
            counted(self.overlapping_keys, "key has", "keys have")
        );
        let tracks = self.tracks.most;
        ensure!(
            self.tracks.keys == 0,
            BadData,
            "{} in more than max_groups ({}) groups at a time, or in groups that overlap in turn. max_groups := {tracks} would do, {}, and any noise grows \
             {:.1} times. Raise it, {OR_TRIM}",
            counted(self.tracks.keys, "key is", "keys are"),
            recipe.max_groups,
            self.cost_of(Schema { tracks: tracks.min(MAX_GROUPS), ..schema.clone() }),
            tracks as f64 / schema.tracks as f64
        );
        if let Some(time) = schema.outline.time.as_ref().filter(|_| self.steps.keys > 0) {
            let rows = time.rows_for(self.steps.most as u64);
            return Err(psi_core::error!(
                BadData,
                "{} more stretches of time than max_rows ({}) has room for. max_rows := {rows} would do, {}. Raise it, \
                 choose a coarser resolution, {OR_TRIM} to keep the latest",
                counted(self.steps.keys, "key has", "keys have"),
                recipe.max_rows,
                self.cost_of(Schema { steps: time.steps_for(rows) as usize, ..schema.clone() })
            ));
        }
        (0..self.values.len()).try_for_each(|sum| self.refuse_values(recipe, sum))
    }

    fn refuse_values(&self, recipe: &CircuitRecipe, sum: usize) -> Result<()> {
        let Excess { keys, most } = self.values[sum];
        let measure = self.schema.measures[sum];
        let mut wider = self.schema.clone();
        wider.measures[sum].bound = most.try_into().unwrap_or(u64::MAX);
        let error = || {
            psi_core::error!(
                BadData,
                "{} a value in column \"{}\" past its max_value ({}); without time, a key's rows of one group are added up \
                 first. A max_value of {} would do, {}. Raise it to a round number, since partners see it, {OR_TRIM} to clamp them",
                counted(keys, "key has", "keys have"),
                recipe.outline.sums[sum],
                written(recipe.bounds[sum].amount, recipe.bounds[sum].decimals),
                written(rounded_up(Amount(most * measure.unit())), 0),
                self.cost_of(wider)
            )
        };
        if keys == 0 { Ok(()) } else { Err(error()) }
    }

    fn note_values(&mut self, rows: &[Row]) {
        let measures = &self.schema.measures;
        let size = |row: &Row, sum: usize| row.amounts[sum].0.saturating_abs() / measures[sum].unit();
        for (sum, excess) in self.values.iter_mut().enumerate() {
            excess.note(rows.iter().map(|row| size(row, sum)).max().unwrap_or(0), measures[sum].bound.into());
        }
        let is_clamped =
            |row: &&Row| (0..measures.len()).any(|sum| size(row, sum) > measures[sum].bound.into());
        self.trimmed_rows += rows.iter().filter(is_clamped).count() as u64;
    }

    fn stretch(&self, row: &Row) -> Stretch {
        let values = row.amounts.iter().zip(&self.schema.measures).map(|(amount, measure)| {
            let bound = i128::from(measure.bound);
            (amount.0 / measure.unit()).clamp(-bound, bound) as i64
        });
        Stretch { from: row.when.from, until: row.when.until, group: row.group, values: values.collect() }
    }

    /// Rows of two small groups may overlap once they are in the remainder, through no fault of the source's.
    fn with_remainder_united(&self, stretches: Vec<Stretch>) -> Vec<Stretch> {
        if !self.schema.measures.is_empty() {
            return stretches;
        }
        let (merged, mut named): (_, Vec<_>) =
            stretches.into_iter().partition(|stretch| self.schema.groups[stretch.group].is_remainder);
        named.extend(circuit::union_by_group(merged));
        named
    }

    fn cost_of(&self, wider: Schema) -> String {
        match bytes_a_key(&wider).zip(bytes_a_key(self.schema)) {
            Some((more, now)) => format!(
                "at {} for each key of a partner's query in place of {}",
                in_bytes(more),
                in_bytes(now)
            ),
            None => "but is more than protocol 'circuit' takes".to_owned(),
        }
    }
}

/// For a query of many keys that have one row each, and no group or sum of their own.
fn bytes_a_key(schema: &Schema) -> Option<u64> {
    const KEYS: u32 = 1 << 16;
    let classes = std::array::from_fn(|class| if class == 0 { KEYS } else { 0 });
    let plan = Proposal::of_count(classes);
    Some(Expense::of(&Shape::new(schema, 1, &plan).ok()?, &ReleaseTerms::EXACT).bytes() / u64::from(KEYS))
}

/// To two significant digits. An error is logged, so it must not hold a value itself.
fn rounded_up(Amount(size): Amount) -> Amount {
    let step = 10i128.pow(size.max(10).ilog10() - 1);
    Amount(((size - 1) / step).saturating_add(1).saturating_mul(step))
}
