//! What a `source` argument stands for after `FROM`.

use std::fs::{self, File};
use std::io::Read;

use psi_engine::source::{Source, classify, quoted};
use psi_engine::{Input, columns};

use crate::paths::{is_pattern, is_remote};
use crate::reading::alias;
use crate::settings::absolute;
use crate::sql::{list, literal};

/// A source with one of these endings is a file, whether it exists or not.
const TEXT_FILES: [&str; 3] = [".csv", ".tsv", ".txt"];

/// With these it could also be a table in a schema, such as `raw.json`.
const OTHER_FILES: [&str; 9] =
    [".tab", ".json", ".jsonl", ".ndjson", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"];

/// DuckDB and its extensions read these, and guess nothing.
const TYPED_FILES: [&str; 6] = [".duckdb", ".db", ".avro", ".arrow", ".arrows", ".vortex"];

/// A blob of 16 MiB takes up to four times that as text.
const MAX_BLOB_LINE_BYTES: usize = 65 << 20;

pub struct Relation {
    pub sql: String,
    /// The name that each of the input's columns has in it.
    pub columns: Vec<String>,
    /// Whether those are columns beside the source's own.
    pub has_aliases: bool,
}

pub fn relation(input: &Input) -> Relation {
    let text = input.source.trim();
    let names: Vec<_> = input.columns.iter().map(|column| column.name.clone()).collect();
    let sql = match classify(text) {
        // `query` accepts one SELECT and nothing else, so the text cannot reach out of its place.
        Source::Query => format!("query({})", literal(text)),
        Source::Call => format!("query({})", literal(&format!("FROM {text}"))),
        class => match (file(text, &class), class) {
            (Some(Reader::Ours), _) if input.wide => read_csv_of_blobs(text),
            (Some(Reader::Ours), _) => return read_by_us(text, &names, input.picked_from),
            (Some(Reader::Parquet), _) => format!("read_parquet({})", literal(&glob::Pattern::escape(text))),
            (Some(Reader::RemotePattern), _) => read_csv_without_guesses(text),
            (None, Source::Name(parts)) if parts.len() <= 3 => {
                parts.iter().map(|part| quoted(&part.name)).collect::<Vec<_>>().join(".")
            }
            // A path, or a table whose name needed quotes.
            (None, _) => quoted(text),
        },
    };
    Relation { sql, columns: names, has_aliases: false }
}

enum Reader {
    Ours,
    /// Of one local file, whose name DuckDB would take for a pattern.
    Parquet,
    /// Only DuckDB can list a remote folder.
    RemotePattern,
}

/// `None` if DuckDB is to find out what the source is.
fn file(text: &str, class: &Source) -> Option<Reader> {
    let lower = text.to_ascii_lowercase();
    let path = if lower.starts_with("http") { lower.split('?').next().unwrap_or_default() } else { &lower };
    let ends_with = |endings: &[&str]| {
        endings.iter().any(|ending| path.trim_end_matches(".gz").trim_end_matches(".zst").ends_with(ending))
    };
    if is_remote(text) && is_pattern(text) {
        return ends_with(&TEXT_FILES).then_some(Reader::RemotePattern);
    }
    let local = absolute(text).and_then(|path| Some((fs::metadata(&path).ok()?, path)));
    let local = local.filter(|(found, _)| !found.is_dir());
    let is_ours =
        ends_with(&TEXT_FILES) || (ends_with(&OTHER_FILES) && (local.is_some() || *class == Source::Other));
    // A bare name is a table's, even if a file has that name too.
    let is_path = is_ours || text.contains('/') || (ends_with(&[".parquet"]) && *class == Source::Other);
    match local.filter(|_| is_path && !ends_with(&TYPED_FILES)) {
        Some((found, path)) if found.is_file() && is_parquet(&path) => Some(Reader::Parquet),
        Some(_) => Some(Reader::Ours),
        None => is_ours.then_some(Reader::Ours),
    }
}

fn is_parquet(path: &std::path::Path) -> bool {
    let mut start = [0; 5];
    let is_read = File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    is_read && start.starts_with(b"PAR1") && !start[4].is_ascii_alphanumeric()
}

fn read_by_us(path: &str, names: &[String], whole_rows: bool) -> Relation {
    let function = if whole_rows { "psi_read_rows_and_keys" } else { "psi_read_keys" };
    let wanted = list(names.iter().map(|name| columns::written(name)));
    Relation {
        sql: format!("{function}({}, columns := {})", literal(path), literal(&wanted)),
        columns: (0..names.len()).map(alias).collect(),
        has_aliases: true,
    }
}

/// DuckDB finds the separator, and takes every value as text.
fn read_csv_without_guesses(pattern: &str) -> String {
    format!(
        "read_csv({}, header = true, skip = 0, all_varchar = true, quote = '\"', escape = '\"', comment = '')",
        literal(pattern)
    )
}

/// As either engine's `COPY` writes it. A header, if there is one, comes as a row.
fn read_csv_of_blobs(path: &str) -> String {
    format!(
        "read_csv({}, auto_detect = false, header = false, delim = ',', quote = '\"', escape = '\"', \
         columns = {{part: 'VARCHAR', blob: 'VARCHAR'}}, force_not_null = ['blob'], parallel = false, \
         max_line_size = {MAX_BLOB_LINE_BYTES}, buffer_size = {MAX_BLOB_LINE_BYTES})",
        literal(path)
    )
}
