//! Opening a response: how many keys match, or which rows do and what the publisher shares of them.

use std::collections::BTreeMap;

use psi_core::policy::Reveal;
use psi_engine::shared;
use serde::Serialize;

use crate::exchange::Question;
use crate::failure::{Failure, Outcome};
use crate::keys::ListSource;
use crate::party::Table;
use crate::workbook::Sheet;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Overlap {
    /// In distinct keys.
    Count { matches: u64, keys: u64, not_asked: u64 },
    /// In rows of the list. The step's result is a workbook with all of the `rows`.
    Rows {
        matched: u64,
        unmatched: u64,
        skipped: u64,
        not_asked: u64,
        cut_values: usize,
        columns: Vec<String>,
        rows: Vec<Vec<Option<String>>>,
    },
}

/// For each row of the list that matched, a JSON object for each row that its key shares.
type Matches<'a> = BTreeMap<u64, Vec<&'a [u8]>>;

/// `max_rows` limits the rows of the outcome, and not those of the workbook.
pub fn open(question: &Question, max_rows: Option<usize>) -> Outcome<Overlap> {
    let dataset = question.offer.description()?;
    let keys = question.keys(&dataset)?;
    let parameters = dataset.parameters;
    let remote = question.offer.name();
    if parameters.reveal == Reveal::Count {
        return count(question, &remote, keys);
    }
    let arguments = [("remote", &remote[..]), ("id", "row"), ("all_rows", "true")];
    let verdicts = question.call_on_response("match", &arguments, keys.numbered())?;
    let matches = matches(&verdicts);
    let sheet = matching_rows(question, &matches, &parameters.share)?;
    sheet.save()?;
    let rows_that_are = |status: &str| {
        verdicts.rows().filter(|row| row.bytes("status") == Some(status.as_bytes())).count() as u64
    };
    Ok(Overlap::Rows {
        matched: matches.len() as u64,
        unmatched: rows_that_are("unmatched"),
        skipped: rows_that_are("skipped"),
        not_asked: rows_that_are("not_asked"),
        cut_values: sheet.cut_values(),
        rows: sheet.first_rows(max_rows.unwrap_or(usize::MAX)),
        columns: sheet.names,
    })
}

fn count(question: &Question, remote: &str, keys: ListSource) -> Outcome<Overlap> {
    let counted = question.call_on_response("count", &[("remote", remote)], keys)?;
    let figure = |column| counted.rows().find_map(|row| row.number(column)).ok_or_else(Failure::altered);
    Ok(Overlap::Count { matches: figure("matches")?, keys: figure("keys")?, not_asked: figure("not_asked")? })
}

fn matches(verdicts: &Table) -> Matches<'_> {
    let mut matches = Matches::new();
    for verdict in verdicts.rows().filter(|row| row.bytes("status") == Some(b"matched")) {
        if let Some(row) = verdict.number("id") {
            matches.entry(row).or_default().push(verdict.bytes("shared").unwrap_or_default());
        }
    }
    matches
}

/// The list's own columns, and then the shared ones.
fn matching_rows(question: &Question, matches: &Matches, shared_names: &[String]) -> Outcome<Sheet> {
    let mut rows = question.list.all_columns(&question.key.names_with(&[]))?;
    let mut sheet = Sheet::new(all_names(rows.names(), shared_names));
    let mut number = 0;
    while let Some(own) = rows.next()? {
        for object in matches.get(&number).into_iter().flatten() {
            let theirs: Vec<_> = shared_names.iter().map(|name| shared::value(object, name)).collect();
            sheet.push(own.iter().chain(&theirs).map(Option::as_deref))?;
        }
        number += 1;
    }
    Ok(sheet)
}

/// A shared column must not pass for one of the list's own.
fn all_names(mut names: Vec<String>, shared_names: &[String]) -> Vec<String> {
    for shared_name in shared_names {
        let mut name = shared_name.clone();
        while names.iter().any(|taken| taken.to_lowercase() == name.to_lowercase()) {
            name = format!("publisher_{name}");
        }
        names.push(name);
    }
    names
}
