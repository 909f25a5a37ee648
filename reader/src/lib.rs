//! Reads CSV, TSV, JSON and workbooks as people save them.
//!
//! The content decides the format. Every value comes out as it is written, and what could be read in two ways is an
//! error that names its line. The caller supplies the bytes, so nothing here touches a file system.

#![forbid(unsafe_code)]

mod content;
mod delimited;
mod grid;
mod json;
pub mod names;
mod source;
mod text;
mod types;
mod workbook;

use std::io::{self, Read};
use std::sync::Arc;

pub use self::source::{Column, Scan, Source, Survey};
pub use self::types::Type;
use psi_core::Result;

/// The longest row. It bounds what a quote that is never closed can make us hold.
const MAX_ROW_BYTES: usize = 8 << 20;

/// The most columns that a file may have.
const MAX_COLUMNS: usize = 16_384;

pub type Stream = Box<dyn Read + Send>;

/// Bytes that can be read from the start any number of times.
#[derive(Clone)]
pub struct File {
    /// What messages call it.
    pub name: String,
    pub open: Arc<dyn Fn() -> io::Result<Stream> + Send + Sync>,
}

#[derive(Clone, Default)]
pub struct Options {
    /// Columns that the file must have, in any case or spelling. They also tell its header from a title.
    pub wanted: Vec<String>,
    /// Of a text file that is not UTF-8 and has no byte-order mark.
    pub encoding: Option<String>,
    pub sheet: Option<String>,
}

/// The rows of one file, in any format.
trait Rows: Send {
    /// The columns' names as they are written. Those of a JSON file grow as it is read.
    fn header(&self) -> &[String];

    /// Moves to the next row. False at the end.
    fn advance(&mut self) -> Result<bool>;

    fn cell(&self, column: usize) -> Cell<'_>;

    /// Where the current row has the `index`th of [`Options::wanted`].
    fn wanted(&self, index: usize) -> Option<usize>;

    /// What was left out or assumed so far.
    fn notes(&self) -> Vec<String>;

    /// Whether the format says of each value what type it has.
    fn is_typed(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Cell<'a> {
    Null,
    /// Text of a format that has no types.
    Written(&'a str),
    /// One JSON value, other than null.
    Json(&'a str),
}
