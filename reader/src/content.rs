//! From a file's bytes to its format.

use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;
use psi_core::{Error, Result, ensure, error};

use crate::text::Text;
use crate::{File, Options, Rows, Stream, delimited, json, workbook};

/// The header of a text file must lie within this.
const START_BYTES: u64 = 1 << 20;

const GZIP: &[u8] = b"\x1f\x8b";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";
const WORKBOOKS: [&[u8]; 2] = [workbook::ZIP, b"\xd0\xcf\x11\xe0"];

const REFUSED: [(&[u8], &str); 4] = [
    (b"\xfd7zXZ", "compressed with xz; unpack it, or use gzip"),
    (b"BZh91AY", "compressed with bzip2; unpack it, or use gzip"),
    (b"%PDF-", "a PDF document; export the table as CSV"),
    (b"PAR1\x15", "Parquet; unpack it, and name it .parquet"),
];

/// The messages of its errors follow the file's name, as in "has no column".
pub fn open(file: &File, options: &Options) -> Result<Box<dyn Rows>> {
    let (magic, bytes) = unpacked((file.open)().map_err(unreadable)?).map_err(unreadable)?;
    if is_workbook(&magic) {
        return workbook::open(bytes, options);
    }
    if let Some((_, what)) = REFUSED.iter().find(|(refused, _)| magic.starts_with(refused)) {
        return Err(error!(BadData, "is {what}"));
    }
    ensure!(options.sheet.is_none(), BadArgument, "is no workbook, so it has no sheet");
    let text = Text::new(bytes, options.encoding.as_deref())?;
    let encoding = text.encoding();
    let (start, text) = peek(Box::new(text), START_BYTES).map_err(unreadable)?;
    if is_json(&file.name, &String::from_utf8_lossy(&start))? {
        json::open(text, options, encoding)
    } else {
        delimited::open(&start, text, options, encoding)
    }
}

/// Empty unless the file is a workbook.
pub fn sheet_names(file: &File) -> Result<Vec<String>> {
    let (magic, bytes) = unpacked((file.open)().map_err(unreadable)?).map_err(unreadable)?;
    if is_workbook(&magic) { workbook::sheet_names(bytes) } else { Ok(Vec::new()) }
}

fn is_workbook(magic: &[u8]) -> bool {
    WORKBOOKS.iter().any(|workbook| magic.starts_with(workbook))
}

pub fn unreadable(cause: io::Error) -> Error {
    match cause.downcast::<Error>() {
        Ok(ours) => ours,
        Err(cause) => error!(BadData, "cannot be read: {cause}"),
    }
}

/// The first bytes of the content, and all of it.
fn unpacked(stream: Stream) -> io::Result<(Vec<u8>, Stream)> {
    match peek(stream, 8)? {
        (magic, packed) if magic.starts_with(GZIP) => peek(Box::new(MultiGzDecoder::new(packed)), 8),
        (magic, packed) if magic.starts_with(ZSTD) => peek(Box::new(zstd::Decoder::new(packed)?), 8),
        plain => Ok(plain),
    }
}

/// The first `bytes` of a stream, and the stream as it was.
fn peek(mut stream: Stream, bytes: u64) -> io::Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    stream.by_ref().take(bytes).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}

/// Whether a text is JSON and not CSV. It is an error if it is neither.
fn is_json(name: &str, start: &str) -> Result<bool> {
    if let Some((before, _)) = start.split_once('\0') {
        let line = before.matches('\n').count() + 1;
        return Err(error!(
            BadData,
            "is not text: it has binary data (a NUL) on line {line}. If it is UTF-16 without a byte-order mark, name \
             its encoding: utf-16le or utf-16be"
        ));
    }
    let start = start.trim_start();
    ensure!(!start.is_empty(), BadData, "is empty");
    let opening = start.chars().take(9).collect::<String>().to_ascii_lowercase();
    let is_markup = ["<?xml", "<!doctype", "<html", "<table"].iter().any(|tag| opening.starts_with(tag));
    ensure!(!is_markup, BadData, "is HTML or XML; save it as CSV or as a workbook");

    let opens = |first, next: &[char]| {
        start.strip_prefix(first).is_some_and(|rest: &str| rest.trim_start().starts_with(next))
    };
    // The name only gets a broken JSON file the fitting error.
    let name = name.to_ascii_lowercase();
    let is_named_json =
        [".json", ".jsonl", ".ndjson"].iter().any(|end| name.trim_end_matches(".gz").ends_with(end));
    Ok(opens('{', &['"', '}'])
        || opens('[', &['{', '[', ']'])
        || (is_named_json && start.contains(['{', '['])))
}
