//! The CSV files of `(part, blob)` rows that either engine reads and writes.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use csv::{ByteRecord, Reader, ReaderBuilder};
use psi_engine::{Batch, Type, Values, blob_from_text};

use crate::failure::{Failure, Outcome, Reason};
use crate::party::{Source, Table};
use crate::paths;

/// Which step of the exchange made a file.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Export,
    Request,
    Response,
    Report,
}

pub struct BlobFile {
    reader: Reader<File>,
    /// The row that was read to tell the content.
    first: Option<(Vec<u8>, Vec<u8>)>,
}

impl BlobFile {
    /// Opens the publisher's file, unless it is that of another step.
    pub fn open(expected: Content) -> Outcome<Self> {
        let reader = ReaderBuilder::new().has_headers(false).from_path(paths::BLOBS).map_err(foreign)?;
        let mut file = Self { reader, first: None };
        let first = file.next_row().ok().flatten().ok_or_else(|| foreign("it does not start with a blob"))?;
        let content = Content::of_part(&first.0);
        if content != expected {
            let message = format!("This is {}. Choose {} instead.", content.words(), expected.words());
            return Err(Failure::new(Reason::WrongFile, message));
        }
        file.first = Some(first);
        Ok(file)
    }

    fn next_row(&mut self) -> Outcome<Option<(Vec<u8>, Vec<u8>)>> {
        let mut record = ByteRecord::new();
        while self
            .reader
            .read_byte_record(&mut record)
            .map_err(|cause| Failure::altered().with_detail(cause))?
        {
            let [part, text] = record.iter().collect::<Vec<_>>()[..] else { return Err(Failure::altered()) };
            let is_header = part == b"part" && text == b"blob";
            if !is_header {
                let blob = blob_from_text(text).ok_or_else(Failure::altered)?;
                return Ok(Some((part.to_vec(), blob)));
            }
        }
        Ok(None)
    }
}

impl Source for BlobFile {
    fn read(&mut self) -> Outcome<Option<Batch>> {
        let row = match self.first.take() {
            None => self.next_row()?,
            first => first,
        };
        let column = |ty, value: &[u8]| {
            let mut values = Values::default();
            values.push(Some(value));
            (ty, values)
        };
        Ok(row.map(|(part, blob)| Batch {
            columns: vec![column(Type::Text, &part), column(Type::Bytes, &blob)],
        }))
    }
}

impl Content {
    fn of_part(name: &[u8]) -> Self {
        let starts = [("request-", Self::Request), ("response-", Self::Response), ("report-", Self::Report)];
        let found = starts.into_iter().find(|(start, _)| name.starts_with(start.as_bytes()));
        found.map_or(Self::Export, |(_, content)| content)
    }

    fn words(self) -> &'static str {
        match self {
            Self::Export => "the publisher's first file",
            Self::Request => "a request, which is for the publisher",
            Self::Response => "the publisher's response",
            Self::Report => "a report, which is for the publisher",
        }
    }
}

/// Saves a call's blobs as the step's result, as PostgreSQL would write them.
pub fn save(blobs: &Table) -> Outcome<()> {
    let write = || -> io::Result<()> {
        let mut file = BufWriter::new(File::create(paths::RESULT)?);
        for row in blobs.rows() {
            let part = row.text("part").unwrap_or_default();
            writeln!(file, "{part},\\x{}", hex::encode(row.bytes("blob").unwrap_or_default()))?;
        }
        file.flush()
    };
    write().map_err(|cause| Failure::new(Reason::Other, "The file could not be written.").with_detail(cause))
}

fn foreign(cause: impl ToString) -> Failure {
    let message = "This is not a file of the exchange. Choose the CSV file that the publisher sent, just as it came: \
                   not Parquet, not compressed, and not saved from a spreadsheet.";
    Failure::new(Reason::WrongFile, message).with_detail(cause)
}
