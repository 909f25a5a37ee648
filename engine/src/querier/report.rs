//! The querier's half of a mutual result: its own columns, and the report of its matches.
//!
//! A report has no item, tag, rank or row id, and nothing of a row that did not match.

use std::ops::Range;

use psi_core::channel::Channel;
use psi_core::crypto::secret::Key;
use psi_core::dataset::cells::Root;
use psi_core::dataset::share::{self, MAX_RECORD_BYTES};
use psi_core::key::Item;
use psi_core::wire::ReportHeader;
use psi_core::{Result, ensure};

use crate::mode::query::matches::{Evidence, RankedRoot};
use crate::rows::keys::Found;
use crate::rows::spill::{BatchWriter, Raw, Sorted, Sorter, SpillBudget, Spool, packed};
use crate::rows::values::Batch;

/// Gathers the querier's columns while its source is read.
pub struct OwnRows {
    names: Vec<String>,
    /// Where they are in a batch.
    columns: Range<usize>,
    lines: Sorter<KeyedLine<'static>>,
}

/// The record of each of the querier's distinct keys, by rank. There are none if it names no column.
pub struct OwnRecords {
    names: Vec<String>,
    records: Spool<Raw>,
}

pub struct Report {
    pub header: ReportHeader,
    /// In the order of their receipts.
    entries: Sorted<Raw>,
}

packed! {
    struct KeyedLine<'a> {
        item: Item,
        line: &'a [u8],
    }
}

impl OwnRows {
    /// The columns follow the key's `width`.
    pub fn new(names: &[String], width: usize, spill: &SpillBudget) -> Self {
        Self { names: names.to_vec(), columns: width..width + names.len(), lines: Sorter::new(spill) }
    }

    pub fn read(&mut self, batch: &Batch, keys: &[Found]) -> Result<()> {
        if self.names.is_empty() {
            return Ok(());
        }
        let mut line = Vec::new();
        for key in keys {
            share::write_line(self.columns.clone().map(|column| batch.get(column, key.row)), &mut line);
            check_length(&line)?;
            self.lines.push(KeyedLine { item: key.item, line: &line })?;
        }
        Ok(())
    }

    /// Checks every key's record before anything is asked, since no later failure may depend on which keys match.
    pub fn finish(self, spill: &SpillBudget) -> Result<OwnRecords> {
        let lines = self.lines.finish()?;
        let mut lines = lines.cursor();
        let mut records = Spool::<Raw>::new(spill);
        while let Some(KeyedLine { item, line }) = lines.next()? {
            let mut record = line.to_vec();
            let mut last_line_start = 0;
            while let Some(KeyedLine { line, .. }) = lines.next_if(|next| next.item == item)? {
                if *line != record[last_line_start..] {
                    record.push(b'\n');
                    last_line_start = record.len();
                    record.extend_from_slice(line);
                    check_length(&record)?;
                }
            }
            records.push(&record)?;
        }
        Ok(OwnRecords { names: self.names, records })
    }
}

fn check_length(record: &[u8]) -> Result<()> {
    let fits = record.len() <= MAX_RECORD_BYTES;
    ensure!(fits, BadData, "a key's values in share take over {MAX_RECORD_BYTES} bytes; share less");
    Ok(())
}

impl Report {
    pub fn new(own: &OwnRecords, evidence: &Evidence, spill: &SpillBudget) -> Result<Self> {
        let nonces = Key::random()?;
        let mut header =
            ReportHeader { secret_id: evidence.secret_id, columns: own.names.clone(), entries: 0 };
        let mut entries = Sorter::<Raw>::new(spill);
        let mut records = own.records.reader();
        let mut records_read = 0;
        let mut roots = evidence.roots.cursor();
        while let Some(RankedRoot { rank, root }) = roots.next()? {
            (records_read..rank).try_for_each(|_| records.next().map(drop))?;
            records_read = rank + 1;
            let record = records.next()?.unwrap_or_default();
            entries.push(&Root::from_bytes(root).report_entry(&evidence.query_id, record, &nonces)?)?;
            header.entries += 1;
            spill.check_cancel()?;
        }
        Ok(Self { header, entries: entries.finish()? })
    }

    pub fn send(&self, channel: &dyn Channel) -> Result<()> {
        let mut messages = BatchWriter::<Raw>::new(|message| channel.send(message));
        let mut entries = self.entries.cursor();
        while let Some(entry) = entries.next()? {
            messages.push(entry)?;
        }
        messages.finish()
    }
}
