//! What a version of a dataset holds.

use super::share::Records;
use crate::filter::{self, Filter, Fingerprint};
use crate::protocol::aggregate::Points;
use crate::protocol::circuit::Schema;

/// The name of the filter of a version that has none.
const NO_FILTER: &str = "none";

#[derive(Debug, Clone, PartialEq)]
pub enum Form {
    /// A filter of the keys' fingerprints and, if columns are shared, a sealed record for each key.
    Filter { filter: &'static dyn Filter, records: Option<Records> },
    /// The masked keys themselves, each with its group. A querier that makes its own filter of them uses `filter`.
    Points { filter: &'static dyn Filter, points: Points },
    /// Nothing, since the protocol's tags last for one query.
    Nothing,
    /// Nothing to download either, but a schema that a querier's plan must fit.
    Circuit(Box<Schema>),
    /// Something in a format of that name, which is not one of ours.
    Foreign(String),
}

/// Parts that are sorted entries of one size, cut by their first bits.
#[derive(Clone, Copy, PartialEq)]
pub struct List {
    pub(super) name: &'static str,
    pub(super) part_bits: u8,
    pub entry_bytes: usize,
}

impl Form {
    /// From the four fields that state it in a manifest. `None` if they contradict one another.
    pub(super) fn from_fields(
        name: String,
        records: Option<Records>,
        points: Option<Points>,
        schema: Option<Box<Schema>>,
    ) -> Option<Self> {
        match (filter::named(&name), records, points, schema) {
            (Ok(filter), records, None, None) => Some(Self::Filter { filter, records }),
            (Ok(filter), None, Some(points), None) => Some(Self::Points { filter, points }),
            (Err(_), None, None, schema) if name == NO_FILTER => {
                Some(schema.map_or(Self::Nothing, Self::Circuit))
            }
            (Err(_), None, None, None) => Some(Self::Foreign(name)),
            _ => None,
        }
    }

    /// What a manifest states as its `filter`.
    pub fn filter_name(&self) -> &str {
        match self {
            Self::Filter { filter, .. } | Self::Points { filter, .. } => filter.name(),
            Self::Nothing | Self::Circuit(_) => NO_FILTER,
            Self::Foreign(name) => name,
        }
    }

    pub fn records(&self) -> Option<Records> {
        if let Self::Filter { records, .. } = self { *records } else { None }
    }

    pub fn points(&self) -> Option<&Points> {
        if let Self::Points { points, .. } = self { Some(points) } else { None }
    }

    pub fn schema(&self) -> Option<&Schema> {
        if let Self::Circuit(schema) = self { Some(schema) } else { None }
    }

    /// The records or the points, if there are any.
    pub fn list(&self) -> Option<List> {
        match self {
            Self::Filter { records: Some(records), .. } => Some(List {
                name: "records",
                part_bits: records.part_bits,
                entry_bytes: records.entry_bytes(),
            }),
            Self::Points { points, .. } => {
                Some(List { name: "points", part_bits: points.part_bits, entry_bytes: Points::ENTRY_BYTES })
            }
            Self::Filter { records: None, .. } | Self::Nothing | Self::Circuit(_) | Self::Foreign(_) => None,
        }
    }
}

impl List {
    /// Which of the list's parts has the entry that starts so.
    pub fn part_of(&self, start: Fingerprint) -> usize {
        filter::prefix(start, self.part_bits)
    }
}
