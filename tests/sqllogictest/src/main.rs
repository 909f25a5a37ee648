//! Runs a sqllogictest file on databases that the parent process holds.
//!
//! Usage: `psi-sqllogictest FILE CONNECTION=ENGINE...`
//!
//! Each statement goes to standard output as a line of JSON, and its outcome comes back on standard
//! input. `tests/sql/test_sqllogic.py` is the other end.

use std::cell::RefCell;
use std::collections::HashMap;
use std::process::ExitCode;
use std::{env, future, io};

use serde::Deserialize;
use serde_json::json;
use sqllogictest::{Connection, DB, DBOutput, DefaultColumnType, Record, Runner};

const USAGE: &str = "usage: psi-sqllogictest FILE CONNECTION=ENGINE...";

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (file, connections) = arguments.split_first().expect(USAGE);
    let engines = connections.iter().map(|argument| argument.split_once('=').expect(USAGE)).collect();
    match run_file(file, &engines) {
        Ok(()) => ExitCode::SUCCESS,
        Err(complaint) => {
            eprintln!("{complaint}");
            ExitCode::FAILURE
        }
    }
}

fn run_file(file: &str, engines: &HashMap<&str, &str>) -> Result<(), String> {
    let records = sqllogictest::parse_file(file).map_err(|error| error.to_string())?;

    // The runner opens a connection at its first record, and does not say which one it opens.
    let current = RefCell::new(String::new());
    let records = records.into_iter().inspect(|record| {
        if let Some(name) = connection_of(record) {
            current.replace(name.to_owned());
        }
    });
    let mut runner = Runner::new(|| {
        let connection = current.borrow().clone();
        let Some(engine) = engines.get(connection.as_str()) else {
            panic!("there is no connection named {connection}");
        };
        future::ready(Ok(Database { connection, engine: engine.to_string() }))
    });

    // The engines give some columns different types, so only their number is compared.
    runner.with_column_validator(|actual, expected| actual.len() == expected.len());
    runner.run_multi(records).map_err(|error| error.display(false).to_string())
}

fn connection_of(record: &Record<DefaultColumnType>) -> Option<&str> {
    match record {
        Record::Statement { connection, .. }
        | Record::Query { connection, .. }
        | Record::Let { connection, .. } => match connection {
            Connection::Default => Some("default"),
            Connection::Named(name) => Some(name),
        },
        _ => None,
    }
}

/// One of the parent's databases.
struct Database {
    connection: String,
    engine: String,
}

/// The parent's reply to a statement.
#[derive(Deserialize)]
#[serde(untagged)]
enum Outcome {
    Rows { columns: usize, rows: Vec<Vec<String>> },
    Failure { error: String },
}

impl DB for Database {
    type Error = io::Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> io::Result<DBOutput<DefaultColumnType>> {
        println!("{}", json!({ "connection": self.connection, "sql": sql }));

        // A broken link panics, because an error would satisfy `statement error`.
        let mut reply = String::new();
        io::stdin().read_line(&mut reply).expect("cannot read the reply");
        match serde_json::from_str(&reply).expect("cannot parse the reply") {
            Outcome::Rows { columns, rows } => {
                let types = vec![DefaultColumnType::Any; columns];
                Ok(DBOutput::Rows { types, rows })
            }
            Outcome::Failure { error } => Err(io::Error::other(error)),
        }
    }

    /// `onlyif` and `skipif` take this as a label.
    fn engine_name(&self) -> &str {
        &self.engine
    }
}
