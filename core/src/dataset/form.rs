//! What a version of a dataset holds.

use super::cells::Cells;
use super::share::Records;
use crate::filter::{self, Filter, Fingerprint};
use crate::protocol::aggregate::Points;
use crate::protocol::circuit::Schema;
use crate::protocol::one_off::ReplyRecords;

/// The name of the filter of a version that has none.
const NO_FILTER: &str = "none";

#[derive(Debug, Clone, PartialEq)]
pub enum Form {
    /// A filter of the keys' fingerprints. Only a version that a release up to 0.3.0 made has records.
    Filter { filter: &'static dyn Filter, records: Option<Records> },
    /// One grant's edition: the same filter, and that grant's own cells.
    Cells { filter: &'static dyn Filter, cells: Cells },
    /// The masked keys themselves, each with its group. A querier that makes its own filter of them uses `filter`.
    Points { filter: &'static dyn Filter, points: Points },
    /// Nothing, since the protocol's tags last for one query.
    Nothing,
    /// One grant's edition of that: each reply may hold records.
    Reply(ReplyRecords),
    /// Nothing to download either, but a schema that a querier's plan must fit.
    Circuit(Box<Schema>),
    /// Something in a format of that name, which is not one of ours.
    Foreign(String),
}

/// The fields of a manifest that state a form, beside the name of its filter.
pub(super) struct Contents {
    pub records: Option<Records>,
    pub points: Option<Points>,
    pub schema: Option<Box<Schema>>,
    pub cells: Option<Cells>,
    pub reply_width: Option<u32>,
}

/// Parts that are sorted entries of one size, cut by their first bits.
#[derive(Clone, Copy, PartialEq)]
pub struct List {
    pub(super) name: &'static str,
    pub(super) part_bits: u8,
    pub entry_bytes: usize,
}

impl Form {
    /// From the name of the filter, and what else a manifest states. `None` if they contradict one another.
    pub(super) fn from_fields(name: String, contents: Contents) -> Option<Self> {
        let Contents { records, points, schema, cells, reply_width } = contents;
        match (filter::named(&name), records, points, schema, cells, reply_width) {
            (Ok(filter), records, None, None, None, None) => Some(Self::Filter { filter, records }),
            (Ok(filter), None, Some(points), None, None, None) => Some(Self::Points { filter, points }),
            (Ok(filter), None, None, None, Some(cells), None) => Some(Self::Cells { filter, cells }),
            (Err(_), None, None, schema, None, None) if name == NO_FILTER => {
                Some(schema.map_or(Self::Nothing, Self::Circuit))
            }
            (Err(_), None, None, None, None, Some(width)) if name == NO_FILTER => {
                Some(Self::Reply(ReplyRecords { width }))
            }
            (Err(_), None, None, None, None, None) => Some(Self::Foreign(name)),
            _ => None,
        }
    }

    /// What a manifest states as its `filter`.
    pub fn filter_name(&self) -> &str {
        match self {
            Self::Filter { filter, .. } | Self::Cells { filter, .. } | Self::Points { filter, .. } => {
                filter.name()
            }
            Self::Nothing | Self::Reply(_) | Self::Circuit(_) => NO_FILTER,
            Self::Foreign(name) => name,
        }
    }

    pub fn records(&self) -> Option<Records> {
        if let Self::Filter { records, .. } = self { *records } else { None }
    }

    pub fn cells(&self) -> Option<Cells> {
        if let Self::Cells { cells, .. } = self { Some(*cells) } else { None }
    }

    pub fn reply_records(&self) -> Option<ReplyRecords> {
        if let Self::Reply(records) = self { Some(*records) } else { None }
    }

    pub fn points(&self) -> Option<&Points> {
        if let Self::Points { points, .. } = self { Some(points) } else { None }
    }

    pub fn schema(&self) -> Option<&Schema> {
        if let Self::Circuit(schema) = self { Some(schema) } else { None }
    }

    /// The cells, the records or the points, if there are any.
    pub fn list(&self) -> Option<List> {
        match self {
            Self::Filter { records: Some(records), .. } => Some(List {
                name: "records",
                part_bits: records.part_bits,
                entry_bytes: records.entry_bytes(),
            }),
            Self::Cells { cells, .. } => {
                Some(List { name: "cells", part_bits: cells.part_bits, entry_bytes: cells.entry_bytes() })
            }
            Self::Points { points, .. } => {
                Some(List { name: "points", part_bits: points.part_bits, entry_bytes: Points::ENTRY_BYTES })
            }
            Self::Filter { records: None, .. }
            | Self::Nothing
            | Self::Reply(_)
            | Self::Circuit(_)
            | Self::Foreign(_) => None,
        }
    }
}

impl List {
    /// Which of the list's parts has the entry that starts so.
    pub fn part_of(&self, start: Fingerprint) -> usize {
        filter::prefix(start, self.part_bits)
    }
}
