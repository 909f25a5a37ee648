//! Numbering a source's groups as they appear. The name of a group of several columns is a JSON object.

use std::collections::HashMap;

use psi_core::{Result, ensure};
use serde_json::Value;

use crate::rows::values::Batch;

pub struct GroupNames<'a> {
    columns: &'a [String],
    limits: GroupLimits,
    /// By the columns' values, each after a byte that says whether it is there, and before one that UTF-8 lacks.
    numbers: HashMap<Vec<u8>, u32>,
    names: Vec<Option<String>>,
    scratch: Vec<u8>,
}

/// All names are held in memory.
#[derive(Clone, Copy)]
pub struct GroupLimits {
    pub groups: usize,
    pub name_bytes: usize,
}

impl<'a> GroupNames<'a> {
    pub fn new(columns: &'a [String], limits: GroupLimits) -> Self {
        Self { columns, limits, numbers: HashMap::new(), names: Vec::new(), scratch: Vec::new() }
    }

    /// The group's columns begin at `first_column`.
    pub fn number_of(&mut self, batch: &Batch, row: usize, first_column: usize) -> Result<u32> {
        if self.columns.is_empty() {
            return Ok(0);
        }
        let values = (first_column..first_column + self.columns.len()).map(|column| batch.get(column, row).1);
        self.scratch.clear();
        for value in values.clone() {
            self.scratch.push(value.is_some().into());
            self.scratch.extend_from_slice(value.unwrap_or_default());
            self.scratch.push(0xff);
        }
        if let Some(number) = self.numbers.get(&self.scratch) {
            return Ok(*number);
        }
        let GroupLimits { groups, name_bytes } = self.limits;
        let name =
            self.name_of(values.map(|value| value.map(|value| String::from_utf8_lossy(value).into_owned())));
        ensure!(
            name.as_ref().is_none_or(|name| name.len() <= name_bytes),
            BadData,
            "a name in group_by has over {name_bytes} bytes; group by something shorter"
        );
        ensure!(
            self.names.len() < groups,
            BadData,
            "group_by has over {groups} values, which makes too many cells; group more coarsely"
        );
        self.numbers.insert(self.scratch.clone(), self.names.len() as u32);
        self.names.push(name);
        Ok(self.names.len() as u32 - 1)
    }

    /// Without any row there is still one group.
    pub fn finish(mut self) -> Vec<Option<String>> {
        self.names.resize(self.names.len().max(1), None);
        self.names
    }

    fn name_of(&self, mut values: impl Iterator<Item = Option<String>>) -> Option<String> {
        if self.columns.len() == 1 {
            return values.next().flatten();
        }
        let member = |(column, value): (&String, Option<String>)| {
            format!("{}:{}", Value::from(&column[..]), Value::from(value))
        };
        Some(format!("{{{}}}", self.columns.iter().zip(values).map(member).collect::<Vec<_>>().join(",")))
    }
}
