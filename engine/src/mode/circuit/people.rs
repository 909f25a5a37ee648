//! A source's rows, brought together by person. Both sides read theirs this way.
//!
//! Rows are one person's if they agree in the column `person`, or without that in all their identifiers.

use psi_core::error::quoted_value;
use psi_core::key::Item;
use psi_core::protocol::aggregate::Amount;
use psi_core::{Digest, Error, Result, ensure};

use super::group_names::{GroupLimits, GroupNames};
use super::times::{Clock, When};
use crate::context::Context;
use crate::rows::amounts::{Decimals, amount, not_a_number};
use crate::rows::key_texts::KeyTexts;
use crate::rows::keys::{Found, KeyReader};
use crate::rows::spill::{Cursor, Field, Sorted, Sorter, packed};
use crate::rows::values::Batch;
use crate::state::progress::Progress;

/// One person's rows are held in memory.
const MAX_ROWS_OF_PERSON: usize = 1 << 20;

/// No identifier has this item, since a digest of zeros is a placeholder.
const NO_ITEM: Item = [0; 32];

/// The columns that follow the key's, in this order.
pub struct Columns<'a> {
    pub sums: &'a [String],
    pub group_by: &'a [String],
    pub has_person: bool,
    pub clock: Clock<'a>,
    pub group_limits: GroupLimits,
}

pub struct People {
    pub reader: KeyReader,
    /// By their numbers in the rows.
    pub groups: Vec<Option<String>>,
    /// For each group, its rows whose time is NULL or does not count in the period.
    pub rows_outside: Vec<u64>,
    /// For each sum.
    pub decimals: Vec<Decimals>,
    rows: Sorted<PersonRow<'static>>,
    format: RowFormat,
    /// Empty if a person is a single identifier, which no two can then share.
    texts: KeyTexts,
}

#[derive(Default)]
pub struct Person {
    /// For each alternative. Of several that differ, it is the least.
    pub identifiers: Vec<Option<Item>>,
    /// How many rows have another identifier than that, and the item of one.
    pub conflicts: Option<(u64, Item)>,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub group: usize,
    pub when: When,
    pub amounts: Vec<Amount>,
    /// How many of the source's rows were added up to this one.
    pub count: u64,
}

pub struct Walk<'a> {
    rows: Cursor<'a, PersonRow<'static>>,
    format: RowFormat,
    adds_up: bool,
    person: Person,
    /// The rows so far of people without any identifier.
    pub rows_without_key: u64,
}

packed! {
    struct PersonRow<'a> {
        person: Item,
        group: u32,
        /// What [`RowFormat`] lists.
        rest: &'a [u8],
    }
}

/// A row has its time if there is any, its identifiers unless the person is its one identifier, and its amounts.
#[derive(Clone, Copy)]
struct RowFormat {
    has_time: bool,
    has_identifiers: bool,
    alternatives: usize,
}

struct Reading<'a> {
    columns: &'a Columns<'a>,
    key_width: usize,
    format: RowFormat,
    groups: GroupNames<'a>,
    rows_outside: Vec<u64>,
    decimals: Vec<Decimals>,
    rows: Sorter<PersonRow<'static>>,
    identifiers: Vec<Item>,
    rest: Vec<u8>,
}

impl People {
    /// Reads the current input.
    pub fn read(
        context: &Context,
        mut reader: KeyReader,
        columns: &Columns,
        progress: &mut Progress,
    ) -> Result<Self> {
        progress.stage("reading", None);
        let mut reading = Reading::new(context, &reader, columns);
        let mut texts = KeyTexts::new(&context.spill());
        while let Some(batch) = context.read()? {
            let found = reader.read(&batch)?;
            if reading.format.has_identifiers {
                found.iter().try_for_each(|found| texts.push(&reader, &batch, found))?;
            }
            let mut found = &found[..];
            for row in 0..batch.rows() {
                let (own, later) = found.split_at(found.iter().take_while(|found| found.row == row).count());
                let is_kept = reading.push(&batch, row, own)?;
                // Whether it is skipped after all depends on its person's other rows.
                reader.skipped -= u64::from(is_kept && own.is_empty());
                found = later;
            }
            progress.advance(batch.rows())?;
        }
        reader.check()?;
        let Reading { format, groups, mut rows_outside, decimals, rows, .. } = reading;
        let groups = groups.finish();
        rows_outside.resize(groups.len(), 0);
        Ok(Self { reader, groups, rows_outside, decimals, rows: rows.finish()?, format, texts })
    }

    /// With `adds_up`, a person's rows of one group and time come as one.
    pub fn walk(&self, adds_up: bool) -> Walk<'_> {
        Walk {
            rows: self.rows.cursor(),
            format: self.format,
            adds_up,
            person: Person::default(),
            rows_without_key: 0,
        }
    }

    /// Adds to `error` how the source spells an identifier.
    pub fn blame(&self, error: Error, item: &Item) -> Error {
        self.texts.blame(error, item, "is one")
    }
}

impl<'a> Reading<'a> {
    fn new(context: &Context, reader: &KeyReader, columns: &'a Columns) -> Self {
        let alternatives = reader.tallies.len();
        let has_identifiers = columns.has_person || alternatives > 1;
        Self {
            columns,
            key_width: reader.width(),
            format: RowFormat { has_time: columns.clock.has_time(), has_identifiers, alternatives },
            groups: GroupNames::new(columns.group_by, columns.group_limits),
            rows_outside: Vec::new(),
            decimals: vec![Decimals::OF_NO_VALUES; columns.sums.len()],
            rows: Sorter::new(&context.spill()),
            identifiers: vec![NO_ITEM; alternatives],
            rest: Vec::new(),
        }
    }

    /// False if the row belongs to nobody. `found` are its identifiers.
    fn push(&mut self, batch: &Batch, row: usize, found: &[Found]) -> Result<bool> {
        let group_column = self.key_width + self.columns.sums.len();
        let person_column = group_column + self.columns.group_by.len();
        let time_column = person_column + usize::from(self.columns.has_person);
        self.identifiers.fill(NO_ITEM);
        found.iter().for_each(|found| self.identifiers[usize::from(found.alternative)] = found.item);
        let name = self.columns.has_person.then(|| batch.get(person_column, row).1).flatten();
        let person = match (name.filter(|name| !name.is_empty()), found) {
            (Some(name), _) => Digest::of_all(&[b"person", name]).0,
            (None, []) => return Ok(false),
            (None, [only]) => only.item,
            (None, _) => Digest::of_all(&[b"identifiers", self.identifiers.as_flattened()]).0,
        };

        let group = self.groups.number_of(batch, row, group_column)?;
        let when = self.columns.clock.read(batch, row, time_column)?;
        if when.is_none() {
            self.rows_outside.resize(self.rows_outside.len().max(group as usize + 1), 0);
            self.rows_outside[group as usize] += 1;
        }
        let Some(when) = when.or(self.columns.clock.outside_period()) else { return Ok(true) };
        self.rest.clear();
        if self.format.has_time {
            when.write(&mut self.rest);
        }
        if self.format.has_identifiers {
            self.rest.extend_from_slice(self.identifiers.as_flattened());
        }
        self.push_amounts(batch, row)?;
        self.rows.push(PersonRow { person, group, rest: &self.rest })?;
        Ok(true)
    }

    fn push_amounts(&mut self, batch: &Batch, row: usize) -> Result<()> {
        for ((column, name), decimals) in (self.key_width..).zip(self.columns.sums).zip(&mut self.decimals) {
            let (ty, value) = batch.get(column, row);
            let example = || format!("example: {}", quoted_value(value.unwrap_or_default()));
            let amount = amount(name, ty, value)?.ok_or_else(|| not_a_number(name).with_detail(example()))?;
            value.inspect(|text| decimals.observe(amount, text));
            self.rest.extend(amount.0.to_be_bytes());
        }
        Ok(())
    }
}

impl Walk<'_> {
    /// The next person who has an identifier.
    pub fn next(&mut self) -> Result<Option<&mut Person>> {
        while let Some(PersonRow { person: id, .. }) = self.rows.peek()? {
            let person = &mut self.person;
            person.identifiers.clear();
            person.identifiers.resize(self.format.alternatives, (!self.format.has_identifiers).then_some(id));
            person.conflicts = None;
            person.rows.clear();
            while let Some(row) = self.rows.next_if(|row| row.person == id)? {
                person.add(row, self.format, self.adds_up)?;
            }
            if person.identifiers.iter().any(Option::is_some) {
                return Ok(Some(&mut self.person));
            }
            self.rows_without_key += person.rows.iter().map(|row| row.count).sum::<u64>();
        }
        Ok(None)
    }
}

impl Person {
    /// Orders this person's groups by their names in a way that favours no group over all people.
    pub fn lot(&self, group: &[u8]) -> Digest {
        Digest::of_all(&[self.identifiers.iter().flatten().next().unwrap_or(&NO_ITEM), group])
    }

    fn add(
        &mut self,
        PersonRow { group, mut rest, .. }: PersonRow,
        format: RowFormat,
        adds_up: bool,
    ) -> Result<()> {
        let group = group as usize;
        let when = if format.has_time { When::read(&mut rest) } else { When::ALWAYS };
        if format.has_identifiers {
            (0..format.alternatives)
                .for_each(|alternative| self.identify(alternative, Item::read(&mut rest)));
        }
        let amounts = rest.as_chunks().0.iter().map(|amount| Amount(i128::from_be_bytes(*amount)));
        match self.rows.last_mut().filter(|last| adds_up && last.group == group && last.when == when) {
            Some(last) => last.add(amounts, 1),
            None => self.rows.push(Row { group, when, amounts: amounts.collect(), count: 1 }),
        }
        ensure!(
            self.rows.len() <= MAX_ROWS_OF_PERSON,
            BadData,
            "one key has over {MAX_ROWS_OF_PERSON} rows, as a placeholder or a robot would; leave it out of the source"
        );
        Ok(())
    }

    fn identify(&mut self, alternative: usize, item: Item) {
        if item == NO_ITEM {
            return;
        }
        let known = self.identifiers[alternative].get_or_insert(item);
        if *known != item {
            self.conflicts.get_or_insert((0, item)).0 += 1;
            *known = item.min(*known);
        }
    }
}

impl Row {
    pub fn add(&mut self, amounts: impl Iterator<Item = Amount>, count: u64) {
        self.amounts
            .iter_mut()
            .zip(amounts)
            .for_each(|(total, amount)| total.0 = total.0.saturating_add(amount.0));
        self.count += count;
    }
}
