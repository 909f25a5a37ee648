//! One call of a SQL function, from its arguments to its rows.

use psi_engine::{Call, Database, Job, Result, Step, ensure, error};

use crate::api::invocation::Invocation;
use crate::api::rows::Rows;
use crate::api::value::Value;
use crate::settings;
use crate::source::Reader;
use crate::store::Tables;
use crate::threads::Threaded;

pub fn run(invocation: &Invocation) -> Result<()> {
    let call = Call::new(&invocation.name(), invocation.arguments()?)?;
    let (columns, settings) = (call.function().returns.columns(), settings::current());
    let inputs =
        call.plan(&Database { store: std::sync::Arc::new(Tables::InCall), settings: settings.clone() })?;
    let mut result = invocation.result()?;
    // The source's rows wait here until it is known which of them matched.
    let mut kept = columns.is_none().then(|| Rows::like(&result));
    // Opened first, so that a mistake in a source costs no connection.
    let readers = inputs.iter().map(Reader::open);
    let host = if call.function().name == "respond" { Tables::Charging } else { Tables::InCall };
    let mut readers = readers.collect::<Result<std::collections::VecDeque<_>>>()?;
    ensure!(
        kept.as_ref().is_none_or(Rows::fits_its_table),
        NotReady,
        "the source's columns changed after the statement began; run it again"
    );

    let job = Threaded::start(|| Job::start_relayed(call, inputs, settings))?;
    loop {
        pgrx::check_for_interrupts!();
        match job.with(Job::step)? {
            Step::Working => {}
            Step::Errand(errand) => errand(&host),
            Step::Hungry => {
                let reader =
                    readers.front_mut().ok_or_else(|| error!(Internal, "a job wants a source too many"))?;
                let batch = reader.next(kept.as_mut());
                if batch.is_none() {
                    readers.pop_front().into_iter().for_each(Reader::close);
                }
                job.with(|job| job.feed(batch));
            }
            Step::Rows(cells) => {
                if let Some(columns) = columns {
                    result.push_cells(&cells, columns);
                }
            }
            Step::Done => break,
        }
    }
    readers.into_iter().for_each(Reader::close);
    if let Some(kept) = kept {
        kept.move_to(&mut result, |row| job.with(|job| job.selected(row)));
    }
    Ok(())
}

/// `psi.normalize(value, kind, region)`.
pub fn normalize([value, kind, region]: [Option<Value>; 3]) -> Result<Option<String>> {
    let (Some((ty, value)), Some((_, kind))) = (value.map(Value::read), kind.map(Value::read)) else {
        return Ok(None);
    };
    let region = region.map(|region| String::from_utf8_lossy(&region.read().1).into_owned());
    psi_engine::normalize(ty, &value, &String::from_utf8_lossy(&kind), region.as_deref())
}
