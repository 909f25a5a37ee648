//! Workbooks: .xlsx, .xlsb, .xls and .ods. One is held in memory while it is read, so its size is limited.

mod cells;

use std::io::{self, Cursor, Read};

use calamine::{Data, Reader, SheetType, SheetVisible, Sheets};
use psi_core::error::printable;
use psi_core::{Error, Result, ensure, error};

use crate::content::unreadable;
use crate::grid::header::{ROWS_SEARCHED, Sample};
use crate::grid::{Grid, Record, Records, width};
use crate::text::Detected;
use crate::{MAX_COLUMNS, Options, Rows, Stream, names};

pub const ZIP: &[u8] = b"PK\x03\x04";

const MAX_BYTES: u64 = 64 << 20;
const MAX_UNPACKED_BYTES: u64 = 512 << 20;

/// With the empty cells to the left of a value.
const MAX_CELLS: usize = 20_000_000;

type Workbook<'a> = Sheets<Cursor<&'a [u8]>>;

/// Reads the sheet that is named, or else the one visible sheet that has the wanted columns.
pub fn open(bytes: Stream, options: &Options) -> Result<Box<dyn Rows>> {
    let bytes = within_limits(bytes)?;
    let mut workbook = parse(&bytes)?;
    let mut fitting = Vec::new();
    let mut refusal = None;
    for name in candidates(&workbook, options.sheet.as_deref())? {
        let first_rows = read(&mut workbook, &name, ROWS_SEARCHED)?.rows;
        let cells = |row: &Record| row.cells.iter().map(str::to_owned).collect();
        let sample = Sample::new(first_rows.iter().map(cells).collect());
        match sample.header(&options.wanted) {
            Some(titles) => fitting.push((name, titles, sample.above(titles, &options.wanted))),
            None if first_rows.is_empty() => {}
            None => refusal = refusal.or(Some(sample.no_header(&options.wanted))),
        }
    }
    let (name, titles, above) = match &fitting[..] {
        [] => return Err(refusal.unwrap_or_else(|| error!(BadData, "is empty"))),
        [only] => only,
        several => {
            let names = listed(several.iter().map(|(name, ..)| name));
            return Err(error!(
                BadData,
                "has the columns on several sheets, {names}; name one with the option sheet"
            ));
        }
    };
    let sheet = read(&mut workbook, name, usize::MAX)?;
    let mut rows = sheet.rows.into_iter();
    let header = rows.as_slice()[*titles].clone();
    check_digits(&sheet.rounded, &header, &options.wanted)?;
    rows.by_ref().take(*titles).for_each(drop);
    let body = Body { rows, columns: sheet.columns };
    Ok(Box::new(Grid::new(body, *above, &options.wanted, Detected::default())?))
}

/// The names of the visible sheets, without those that are only a chart.
pub fn sheet_names(bytes: Stream) -> Result<Vec<String>> {
    candidates(&parse(&within_limits(bytes)?)?, None)
}

fn parse(bytes: &[u8]) -> Result<Workbook<'_>> {
    calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(|_| {
        error!(
            BadData,
            "is a zip archive, or a workbook that is damaged or has a password; save the sheet as CSV"
        )
    })
}

/// The rows of a sheet that are not blank.
#[derive(Default)]
struct Sheet {
    rows: Vec<Record>,
    /// Of the widest row.
    columns: usize,
    cells: usize,
    /// For each column, the last row with a number that has more digits than a workbook keeps.
    rounded: Vec<Option<u64>>,
}

impl Sheet {
    /// Cells come row by row, from the left. False if the sheet has `max_rows` already.
    fn push(
        &mut self,
        (row, column): (u32, u32),
        value: &Data,
        format: &str,
        max_rows: usize,
    ) -> Result<bool> {
        let text = cells::text(value, format);
        if width([&text]) == 0 {
            return Ok(true);
        }
        let line = u64::from(row) + 1;
        let column = column as usize;
        let last_line = self.rows.last().map_or(0, |last| last.line);
        if line != last_line {
            if self.rows.len() == max_rows {
                return Ok(false);
            }
            self.rows.push(Record { line, follows_gap: line > last_line + 1, ..Record::default() });
        }
        let last = self.rows.len() - 1;
        let cells = &mut self.rows[last].cells;
        ensure!(
            line >= last_line && (cells.len()..MAX_COLUMNS).contains(&column),
            BadData,
            "is damaged in row {line}"
        );
        self.cells += column + 1 - cells.len();
        ensure!(self.cells <= MAX_CELLS, BadData, "has a sheet of over {MAX_CELLS} cells; save it as CSV");
        (cells.len()..column).for_each(|_| cells.push_field(""));
        cells.push_field(&text);
        self.columns = self.columns.max(column + 1);
        self.rounded.resize(self.columns, None);
        if cells::is_rounded(value) {
            self.rounded[column] = Some(line);
        }
        Ok(true)
    }
}

struct Body {
    rows: std::vec::IntoIter<Record>,
    columns: usize,
}

impl Records for Body {
    const LINE: &str = "row";

    fn read(&mut self, record: &mut Record) -> Result<bool> {
        let Some(next) = self.rows.next() else { return Ok(false) };
        *record = next;
        (record.cells.len()..self.columns).for_each(|_| record.cells.push_field(""));
        Ok(true)
    }

    /// A cell of a sheet cannot slip out of its column.
    fn check(&mut self, _: &Record, _: &[String]) -> Result<()> {
        Ok(())
    }
}

fn within_limits(stream: Stream) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    let is_small = bytes.len() as u64 <= MAX_BYTES && !unpacks_to_more(&bytes, MAX_UNPACKED_BYTES);
    ensure!(
        is_small,
        BadData,
        "is a workbook over the limit of {} MiB, or of {} MiB unpacked; save the sheet as CSV",
        MAX_BYTES >> 20,
        MAX_UNPACKED_BYTES >> 20
    );
    Ok(bytes)
}

/// The sizes that an archive states give a quick answer, but only unpacking it gives a sure one.
fn unpacks_to_more(bytes: &[u8], limit: u64) -> bool {
    let Ok(mut archive) = zip::ZipArchive::new(Cursor::new(bytes)) else { return false };
    if archive.decompressed_size().is_some_and(|stated| stated > limit.into()) {
        return true;
    }
    let mut total = 0;
    (0..archive.len()).any(|index| {
        let mut left = archive.by_index(index).map(|entry| entry.take(limit + 1));
        if let Ok(entry) = &mut left {
            _ = io::copy(entry, &mut io::sink());
            total += limit + 1 - entry.limit();
        }
        total > limit
    })
}

fn candidates(workbook: &Workbook, sheet: Option<&str>) -> Result<Vec<String>> {
    let tables = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let Some(sheet) = sheet else {
        let visible = tables.filter(|sheet| sheet.visible == SheetVisible::Visible);
        return Ok(visible.map(|sheet| sheet.name.clone()).collect());
    };
    let all: Vec<_> = tables.map(|sheet| sheet.name.clone()).collect();
    let named: Vec<_> = names::find(sheet, &all).into_iter().map(|at| all[at].clone()).collect();
    ensure!(
        !named.is_empty(),
        NotFound,
        "has no sheet '{}'; it has {}",
        printable(sheet, 60),
        listed(all.iter())
    );
    Ok(named)
}

fn read(workbook: &mut Workbook, name: &str, max_rows: usize) -> Result<Sheet> {
    let mut sheet = Sheet::default();
    // Only this format can be read cell by cell, and with each cell's number format.
    if let Sheets::Xlsx(workbook) = workbook {
        let mut reader = workbook.worksheet_cells_reader(name).map_err(damaged)?;
        while let Some((cell, style)) = reader.next_cell_with_style_id().map_err(damaged)? {
            let format = reader.styles().get(style).and_then(|style| style.number_format.as_ref());
            let format = format.map_or("", |format| &format.format_code);
            if !sheet.push(cell.get_position(), &cell.get_value().clone().into(), format, max_rows)? {
                break;
            }
        }
        return Ok(sheet);
    }
    let range = workbook.worksheet_range(name).map_err(damaged)?;
    let (top, left) = range.start().unwrap_or_default();
    for (row, column, value) in range.used_cells() {
        if !sheet.push((top + row as u32, left + column as u32), value, "", max_rows)? {
            break;
        }
    }
    Ok(sheet)
}

/// A rounded id would miss its match, and match every other id that was rounded to the same.
fn check_digits(rounded: &[Option<u64>], header: &Record, wanted: &[String]) -> Result<()> {
    let cells: Vec<_> = header.cells.iter().collect();
    for name in wanted {
        let mut rows = names::find(name, &cells).into_iter().filter_map(|column| rounded[column]);
        if let Some(row) = rows.find(|row| *row > header.line) {
            return Err(error!(
                BadData,
                "has a number of over 15 digits in row {row} of column {}, and a workbook keeps only 15; export the \
                 column as text",
                printable(name, 60)
            ));
        }
    }
    Ok(())
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    names.map(|name| format!("'{}'", printable(name, 60))).collect::<Vec<_>>().join(", ")
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    error!(BadData, "is a workbook that cannot be read: {cause}")
}
