//! The SQL that declares a function, and the statement that each call of it expands to.
//!
//! DuckDB's C API has no function that takes a table, and notices an interrupt only between callbacks.
//! So a statement feeds the source to the job through a scalar, and steps the job in a recursive CTE.
//! Each CTE takes the job's number from the one before, which is what orders them. No helper is
//! volatile: DuckDB would prune an unused one, and repeat one under a correlated `EXISTS`.

use psi_engine::catalog::{Columns, Function, Returns, SqlType};
use psi_engine::pair::PairFunction;
use psi_engine::source::quoted;
use psi_engine::{Call, Input};

use crate::callbacks::plan_id;
use crate::source;

pub fn scalars() -> String {
    let normalize = "CREATE MACRO psi.main.normalize(value, kind, region := NULL) AS \
                     psi_normalize(CAST(value AS VARCHAR), typeof(value), kind, region);";
    let pair = |name| {
        format!(
            "CREATE MACRO psi.main.{name}(id, name, encoding := 'base64') AS \
             psi_{name}(CAST(id AS VARCHAR), name, encoding);"
        )
    };
    normalize.to_owned() + &PairFunction::ALL.map(PairFunction::name).map(pair).concat()
}

pub fn declaration(function: &Function) -> String {
    let name = quoted(function.name);
    let parameters = function.parameters.iter();
    if let (Returns::View(_), Ok(call)) = (function.returns, Call::new(function.name, Vec::new())) {
        return format!("CREATE VIEW psi.main.{name} AS {};\n", statement(&call, &[]));
    }
    let declared = parameters.clone().map(|p| quoted(p.name) + if p.optional { " := NULL" } else { "" });
    let arguments = parameters.map(|p| format!("CAST({} AS VARCHAR)", quoted(p.name)));
    let arguments = list([literal(function.name)].into_iter().chain(arguments));
    format!("CREATE MACRO psi.main.{name}({}) AS TABLE FROM query(psi_sql({arguments}));\n", list(declared))
}

pub fn statement(call: &Call, inputs: &[Input]) -> String {
    let arguments = call.arguments().iter().map(|text| text.as_deref().map_or("NULL".to_owned(), literal));
    let arguments =
        list([literal(call.function().name), literal(&plan_id(inputs))].into_iter().chain(arguments));
    let mut ctes = vec![format!("__psi_job0 AS MATERIALIZED (FROM psi_job([{arguments}]))")];
    for (n, input) in inputs.iter().enumerate() {
        ctes.extend([stepping(n), feeding(n, input)]);
    }
    ctes.push(stepping(inputs.len()));
    let result = match call.function().returns.columns() {
        Some(columns) => rows(inputs.len(), columns),
        None => {
            format!(
                "SELECT * EXCLUDE (__psi_row) FROM __psi_source{} WHERE psi_hit({}, __psi_row)",
                inputs.len() - 1,
                stepped(inputs.len())
            )
        }
    };
    format!("WITH RECURSIVE {}\n{result}", ctes.join(",\n"))
}

/// Steps the job until it wants input `n` or is done.
fn stepping(n: usize) -> String {
    format!(
        "__psi_run{n}(job, step, page) AS (SELECT job, 0::BIGINT, []::BLOB[][] FROM __psi_job{n} UNION ALL \
         SELECT job, step + 1, psi_step(job, step) FROM __psi_run{n} WHERE page IS NOT NULL)"
    )
}

/// The job's number, once `stepping(n)` has ended.
fn stepped(n: usize) -> String {
    format!("(SELECT max(job) FROM __psi_run{n} WHERE page IS NULL)")
}

fn feeding(n: usize, input: &Input) -> String {
    let relation = source::relation(input);
    let values = list(input.columns.iter().zip(&relation.columns).map(|(column, name)| {
        let value = format!("__psi_from.{}", quoted(name));
        let ty = if column.as_text { "'VARCHAR'".to_owned() } else { format!("typeof({value})") };
        format!("CAST({value} AS VARCHAR), {ty}")
    }));
    let job = stepped(n);
    let from = &relation.sql;
    let next = n + 1;
    let (materialized, kept) = match (input.picked_from, relation.has_aliases) {
        (false, _) => ("", String::new()),
        (true, false) => ("MATERIALIZED", "__psi_from.*, ".to_owned()),
        (true, true) => ("MATERIALIZED", format!("__psi_from.* EXCLUDE ({}), ", relation.columns.join(", "))),
    };
    format!(
        "__psi_ready{n} AS MATERIALIZED {job},\n\
         __psi_source{n} AS {materialized} (SELECT {kept}psi_feed((FROM __psi_ready{n}), row_number() OVER (), {values}) \
         AS __psi_row FROM {from} AS __psi_from),\n\
         __psi_job{next}(job) AS MATERIALIZED (SELECT psi_fed((FROM __psi_ready{n}), count(__psi_row)) FROM __psi_source{n})"
    )
}

fn rows(n: usize, columns: Columns) -> String {
    let cells = list(columns.iter().zip(1..).map(|((name, ty), position)| {
        let cell = format!("cells[{position}]");
        let name = quoted(name);
        let ty = match ty {
            SqlType::Blob => return format!("{cell} AS {name}"),
            SqlType::Decimals | SqlType::Doubles => {
                let element = if *ty == SqlType::Doubles { "DOUBLE" } else { "DECIMAL(38, 9)" };
                return format!("CAST(translate(decode({cell}), '{{}}', '[]') AS {element}[]) AS {name}");
            }
            SqlType::Text => "VARCHAR",
            SqlType::BigInt => "BIGINT",
            SqlType::Double => "DOUBLE",
            SqlType::Boolean => "BOOLEAN",
            SqlType::Timestamp | SqlType::WrittenTime => "TIMESTAMPTZ",
            SqlType::Interval | SqlType::WrittenInterval => "INTERVAL",
            SqlType::Json => "JSON",
        };
        format!("CAST(decode({cell}) AS {ty}) AS {name}")
    }));
    format!("SELECT {cells} FROM (SELECT unnest(page) AS cells FROM __psi_run{n})")
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
