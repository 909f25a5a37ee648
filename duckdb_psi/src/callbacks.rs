//! The helper functions that the SQL of [`crate::sql`] calls.

use std::sync::Arc;

use psi_engine::pair::PairFunction;
use psi_engine::{Batch, Call, Digest, Input, Result, Step, Type, Values, ensure, error};

use crate::api::{Chunk, Connection, Output, Scalar, Snapshot, Source, Ty};
use crate::instance::{Instance, Running};
use crate::scalars::{catalog, normalize, pair, shared_value};
use crate::values::{type_named, unescape};
use crate::{settings, sql};

type Callback = fn(&Instance, &Snapshot, &Chunk, &mut Output) -> Result<()>;

pub fn register(connection: &Connection, instance: &Arc<Instance>) -> Result<()> {
    let scalars: [(&str, &[Ty], Ty, Callback); 11] = [
        ("psi_pair_encrypt", &[Ty::Text; 3], Ty::Text, |_, s, i, o| pair(PairFunction::Encrypt, s, i, o)),
        ("psi_pair_reencrypt", &[Ty::Text; 3], Ty::Text, |_, s, i, o| pair(PairFunction::Reencrypt, s, i, o)),
        ("psi_pair_decrypt", &[Ty::Text; 3], Ty::Text, |_, s, i, o| pair(PairFunction::Decrypt, s, i, o)),
        ("psi_normalize", &[Ty::Text; 4], Ty::Text, |_, _, i, o| normalize(i, o)),
        ("psi_catalog", &[], Ty::Text, |_, _, _, o| catalog(o)),
        ("psi_shared_value", &[Ty::Text; 2], Ty::Text, |_, _, i, o| shared_value(i, o)),
        ("psi_sql", &[Ty::Text], Ty::Text, write_sql),
        ("psi_feed", &[Ty::BigInt; 2], Ty::BigInt, feed),
        ("psi_fed", &[Ty::BigInt; 2], Ty::BigInt, end_input),
        ("psi_step", &[Ty::BigInt; 2], Ty::Rows, step),
        ("psi_hit", &[Ty::BigInt; 2], Ty::Boolean, hit),
    ];
    for (name, parameters, result, callback) in scalars {
        let instance = instance.clone();
        let body = Box::new(move |snapshot: &_, input: &_, output: &mut _| {
            callback(&instance, snapshot, input, output)
        });
        connection.register_scalar(Scalar { name, parameters, result, body })?;
    }
    let instance = instance.clone();
    let start = Box::new(move |snapshot: &_, texts: &[Option<String>]| {
        let [Some(function), plan, arguments @ ..] = texts else {
            return Err(error!(BadArgument, "no function is named"));
        };
        let call = Call::new(function, arguments.to_vec())?;
        let db = settings::database(snapshot)?;
        let inputs = call.plan(&db)?;
        // A prepared statement can outlive the state that it was written for.
        let current = *plan == Some(plan_id(&inputs));
        ensure!(current, NotReady, "the dataset changed since this statement was prepared; prepare it again");
        let lease = instance.start(call, inputs, db, snapshot.connection)?;
        Ok((lease.number, Box::new(lease) as _))
    });
    connection.register_source(Source { name: "psi_job", start })
}

pub fn plan_id(inputs: &[Input]) -> String {
    Digest::of(format!("{inputs:?}").as_bytes()).to_string()
}

/// `psi_sql(function, arguments...)`: the statement that runs a call.
fn write_sql(_: &Instance, snapshot: &Snapshot, input: &Chunk, output: &mut Output) -> Result<()> {
    output.texts(|row| {
        let text =
            |column| Ok(input.texts(column)?.get(row).map(|text| String::from_utf8_lossy(text).into_owned()));
        let arguments = (1..input.width()).map(text).collect::<Result<Vec<_>>>()?;
        ensure!(
            !arguments.iter().flatten().any(|text| text.contains('\0')),
            BadArgument,
            "an argument holds a NUL character"
        );
        let call = Call::new(&text(0)?.unwrap_or_default(), arguments)?;
        Ok(Some(sql::statement(&call, &call.plan(&settings::database(snapshot)?)?)))
    })
}

/// `psi_feed(job, row_number, value, type, value, type, ...)`: the row's number in the job.
///
/// The given number only keeps DuckDB from evaluating the function once for equal values.
fn feed(instance: &Instance, _: &Snapshot, input: &Chunk, output: &mut Output) -> Result<()> {
    let column = |at| Ok((type_named(input.texts(at + 1)?.get(0).unwrap_or_default()), input.texts(at)?));
    let columns = (2..input.width()).step_by(2).map(column).collect::<Result<Vec<_>>>()?;
    let first = instance.with_job(input.integers(0)?.get(0), |running| {
        // DuckDB's chunks have as many rows however wide those are, and ours are copies.
        let mut rows = 0..input.len();
        while !rows.is_empty() {
            let mut batch =
                Batch { columns: columns.iter().map(|(ty, _)| (*ty, Values::default())).collect() };
            while batch.bytes() < Batch::BYTES
                && let Some(row) = rows.next()
            {
                for ((ty, values), (_, texts)) in batch.columns.iter_mut().zip(&columns) {
                    match ty {
                        Type::Bytes => values.push(texts.get(row).map(unescape).as_deref()),
                        _ => values.push(texts.get(row)),
                    }
                }
            }
            hand_over(running, Some(batch))?;
        }
        running.fed += input.len() as i64;
        Ok(running.fed - input.len() as i64)
    })?;
    output.integers(|row| Ok(first + row as i64))
}

/// `psi_fed(job, rows)`: ends the input, and gives the job again.
fn end_input(instance: &Instance, _: &Snapshot, input: &Chunk, output: &mut Output) -> Result<()> {
    let jobs = input.integers(0)?;
    let counts = input.integers(1)?;
    output.integers(|row| {
        instance.with_job(jobs.get(row), |running| {
            let whole = counts.get(row) == Some(std::mem::take(&mut running.fed));
            ensure!(whole, Internal, "DuckDB did not hand over each row of the source exactly once");
            hand_over(running, None).map(|()| jobs.get(row).unwrap_or_default())
        })
    })
}

/// `psi_step(job, step_number)`: some result rows, or none yet, or NULL when the job wants input or is done.
fn step(instance: &Instance, _: &Snapshot, input: &Chunk, output: &mut Output) -> Result<()> {
    instance.with_job(input.integers(0)?.get(0), |running| match running.job.step()? {
        Step::Hungry | Step::Done => output.rows(None, running.width),
        Step::Rows(cells) => output.rows(Some(&cells), running.width),
        Step::Working | Step::Errand(_) => output.rows(Some(&Values::default()), running.width),
    })
}

/// `psi_hit(job, row)`: whether a finished job picked the row.
fn hit(instance: &Instance, _: &Snapshot, input: &Chunk, output: &mut Output) -> Result<()> {
    let rows = input.integers(1)?;
    instance.with_job(input.integers(0)?.get(0), |running| {
        output.booleans(|row| Ok(rows.get(row).is_some_and(|row| running.job.selected(row as u64))))
    })
}

/// A job that reads does nothing slow between two batches, so this wait is short.
fn hand_over(running: &mut Running, batch: Option<Batch>) -> Result<()> {
    loop {
        match running.job.step()? {
            Step::Hungry => {
                running.job.feed(batch);
                return Ok(());
            }
            Step::Working => {}
            _ => return Err(error!(BadArgument, "the job wants no input")),
        }
    }
}
