//! What a `source` argument stands for after `FROM`.

use psi_engine::Input;
use psi_engine::source::{Source, classify, quoted};

use crate::sql::{list, literal};

const TEXT_FILES: [&str; 3] = [".csv", ".tsv", ".txt"];

pub fn relation(input: &Input) -> String {
    let text = input.source.trim();
    match classify(text) {
        // `query` accepts one SELECT and nothing else, so the text cannot reach out of its place.
        Source::Query => format!("query({})", literal(text)),
        Source::Call => format!("query({})", literal(&format!("FROM {text}"))),
        _ if is_text_file(text) => {
            // Left to guess, the reader would take a leading zero or a plus sign off a key.
            let types = list(distinct_names(input).map(|name| format!("{}: 'VARCHAR'", literal(name))));
            format!("read_csv({}, header = true, types = {{{types}}})", literal(text))
        }
        Source::Name(parts) if parts.len() <= 3 => {
            parts.iter().map(|part| quoted(&part.name)).collect::<Vec<_>>().join(".")
        }
        // A path, or a table whose name needed quotes.
        Source::Name(_) | Source::Other => quoted(text),
    }
}

fn is_text_file(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    let plain = path.trim_end_matches(".gz").trim_end_matches(".zst");
    TEXT_FILES.iter().any(|extension| plain.ends_with(extension))
}

fn distinct_names(input: &Input) -> impl Iterator<Item = &str> {
    let names = input.columns.iter().map(|column| column.name.as_str());
    let first = move |&(position, name): &(usize, &str)| {
        !input.columns[..position].iter().any(|c| c.name.eq_ignore_ascii_case(name))
    };
    names.enumerate().filter(first).map(|(_, name)| name)
}
