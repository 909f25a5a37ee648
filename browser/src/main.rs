//! The querier of an exchange by files, as a program for WebAssembly. `browser/js` runs it once for each step.
//!
//! It reads a [`Step`] as JSON, finds that step's files at the paths of [`paths`], and prints the outcome as JSON.
//! The work is the engine's: each step is a call of a SQL function.

#![forbid(unsafe_code)]

mod blob_file;
mod exchange;
mod failure;
mod keys;
mod list;
mod offer;
mod overlap;
mod party;
mod paths;
mod workbook;

use std::io;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::exchange::{Consent, Question};
use crate::failure::Outcome;
use crate::list::List;

#[derive(Deserialize)]
#[serde(tag = "step", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Step {
    Identity,
    TakeOffer { publisher: String },
    Sheets { list: List },
    Columns { list: List, having: Vec<String> },
    Preview { question: Question },
    Request { question: Question, consent: Option<Consent> },
    Open { question: Question, max_rows: Option<usize> },
    Report { question: Question, consent: Consent, share: Vec<String> },
}

fn main() -> io::Result<()> {
    let outcome = match run(serde_json::from_reader(io::stdin())?) {
        Ok(value) => json!({ "value": value }),
        Err(failure) => json!({ "failure": failure }),
    };
    println!("{outcome}");
    Ok(())
}

fn run(step: Step) -> Outcome<Value> {
    Ok(match step {
        Step::Identity => json!(party::identity()?),
        Step::TakeOffer { publisher } => json!(offer::take(&publisher)?),
        Step::Sheets { list } => json!(list.sheets()?),
        Step::Columns { list, having } => json!(list.outline(&having)?),
        Step::Preview { question } => json!(exchange::preview(&question)?),
        Step::Request { question, consent } => json!(exchange::request(&question, consent)?),
        Step::Open { question, max_rows } => json!(overlap::open(&question, max_rows)?),
        Step::Report { question, consent, share } => json!(exchange::report(&question, consent, &share)?),
    })
}
