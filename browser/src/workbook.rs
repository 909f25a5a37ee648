//! The overlap as a workbook. A value is a number or a text there, and never a formula or a link.

use psi_engine::Values;
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};

use crate::failure::{Failure, Outcome, Reason};
use crate::paths;

/// The most digits that a workbook keeps of a number.
const MAX_DIGITS: usize = 15;

/// The most that a workbook's cell holds, in UTF-16.
const MAX_CELL_LENGTH: usize = 32_767;

/// Keeps the page's memory bounded, however many rows a key shares.
const MAX_CELLS: usize = 10_000_000;
const MAX_BYTES: usize = 256 << 20;

const COLUMN_WIDTH: u8 = 24;

pub struct Sheet {
    pub names: Vec<String>,
    /// Row after row.
    cells: Values,
}

impl Sheet {
    pub fn new(names: Vec<String>) -> Self {
        Self { names, cells: Values::default() }
    }

    pub fn push<'a>(&mut self, row: impl Iterator<Item = Option<&'a str>>) -> Outcome<()> {
        row.for_each(|value| self.cells.push(value.map(str::as_bytes)));
        if self.cells.len() > MAX_CELLS || self.cells.bytes() > MAX_BYTES {
            return Err(too_large("it has over ten million cells, or 256 MiB of text"));
        }
        Ok(())
    }

    pub fn first_rows(&self, count: usize) -> Vec<Vec<Option<String>>> {
        let row =
            |row| (0..self.names.len()).map(|column| self.get(row, column).map(str::to_owned)).collect();
        (0..self.rows().min(count)).map(row).collect()
    }

    /// How many values the workbook cannot hold whole.
    pub fn cut_values(&self) -> usize {
        let texts = (0..self.cells.len()).filter_map(|cell| str::from_utf8(self.cells.get(cell)?).ok());
        texts.filter(|text| !fits(text)).count()
    }

    /// Saves it as the step's result.
    pub fn save(&self) -> Outcome<()> {
        let mut workbook = Workbook::new();
        self.fill(workbook.add_worksheet()).map_err(too_large)?;
        workbook.save(paths::RESULT).map_err(too_large)
    }

    fn fill(&self, sheet: &mut Worksheet) -> Result<(), XlsxError> {
        sheet.set_name("Overlap")?;
        sheet.set_freeze_panes(1, 0)?;
        for (column, name) in (0..u16::MAX).zip(&self.names) {
            sheet.write_string_with_format(0, column, fitted(name), &Format::new().set_bold())?;
            sheet.set_column_width(column, COLUMN_WIDTH)?;
            let number_format = self.number_format(column.into());
            for row in 0..self.rows() {
                let Some(text) = self.get(row, column.into()) else { continue };
                let line = row as u32 + 1;
                match (&number_format, text.parse::<f64>()) {
                    (Some(format), Ok(number)) => {
                        sheet.write_number_with_format(line, column, number, format)?
                    }
                    _ => sheet.write_string(line, column, fitted(text))?,
                };
            }
        }
        Ok(())
    }

    /// `None` unless one format shows each of the column's values as it is written.
    fn number_format(&self, column: usize) -> Option<Format> {
        let mut all_places = (0..self.rows()).filter_map(|row| self.get(row, column)).map(decimal_places);
        let places = all_places.next()??;
        let code = if places == 0 { "0".to_owned() } else { format!("0.{}", "0".repeat(places)) };
        all_places.all(|other| other == Some(places)).then(|| Format::new().set_num_format(code))
    }

    fn rows(&self) -> usize {
        self.cells.len() / self.names.len()
    }

    fn get(&self, row: usize, column: usize) -> Option<&str> {
        str::from_utf8(self.cells.get(row * self.names.len() + column)?).ok()
    }
}

fn fits(text: &str) -> bool {
    text.encode_utf16().count() <= MAX_CELL_LENGTH
}

/// Failing would be worse than cutting: a complaint would tell the publisher that the key of its long value matched.
fn fitted(text: &str) -> String {
    if fits(text) {
        return text.to_owned();
    }
    let start: Vec<_> = text.encode_utf16().take(MAX_CELL_LENGTH - 1).collect();
    String::from_utf16_lossy(&start) + "…"
}

/// `None` for a text such as `007` or `+44`, which would not look the same as a number.
fn decimal_places(text: &str) -> Option<usize> {
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
    let places = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let is_short = text.bytes().filter(u8::is_ascii_digit).count() <= MAX_DIGITS;
    (is_short && format!("{number:.places$}") == text).then_some(places)
}

fn too_large(cause: impl ToString) -> Failure {
    let message = "The overlap is too large for a workbook. Remove the columns that you do not need from your list. \
                   Then open the same response again.";
    Failure::new(Reason::TooLarge, message).with_detail(cause)
}
