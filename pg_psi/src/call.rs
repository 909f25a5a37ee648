//! One call of a SQL function, from its arguments to its rows.

use psi_engine::catalog::Isolation;
use psi_engine::{Call, Database, Job, Result, Step, ensure, error, has_waiting_rows};

use crate::api::invocation::Invocation;
use crate::api::session;
use crate::api::value::Value;
use crate::source::Reader;
use crate::store::Tables;
use crate::threads::Threaded;
use crate::{charge_worker, key_copies, settings};

pub fn run(invocation: &Invocation) -> Result<()> {
    let call = Call::new(&invocation.name(), invocation.arguments()?)?.within(invocation.statement());
    check_session(&call)?;
    let has_default_key = settings::given_key_file().is_none();
    if has_default_key {
        // A key file that is damaged fails only the calls that need it.
        _ = key_copies::merge();
    }
    let outcome = {
        let _if_cut_short = CatchUpIfUnwinding;
        run_job(invocation, call)
    };
    if has_default_key {
        _ = key_copies::merge();
    }
    let is_due = || {
        Result::Ok(has_waiting_rows(&settings::current().home) || (has_default_key && key_copies::are_due()?))
    };
    if is_due()? {
        charge_worker::catch_up();
        // The charge worker cannot see an extension that this transaction has made or updated.
        if is_due()? {
            charge_worker::catch_up_afterwards();
        }
    }
    outcome
}

/// A cancelled call writes its last audit row as it unwinds, and no worker can be waited for then.
struct CatchUpIfUnwinding;

impl Drop for CatchUpIfUnwinding {
    fn drop(&mut self) {
        if std::thread::panicking() {
            charge_worker::catch_up_afterwards();
        }
    }
}

fn check_session(call: &Call) -> Result<()> {
    let function = call.function();
    ensure!(
        function.isolation != Isolation::SeesEveryCommit || !session::has_fixed_snapshot(),
        NotReady,
        "psi.{} must see every secret that is committed; run it after BEGIN ISOLATION LEVEL READ COMMITTED",
        function.name
    );
    ensure!(
        !(function.asks_partner && session::is_restoring_view()),
        NotReady,
        "a restore does not query a partner, since that would spend the budget; the view stays empty until you \
         REFRESH it"
    );
    Ok(())
}

fn run_job(invocation: &Invocation, call: Call) -> Result<()> {
    let columns = call.function().returns.columns();
    let settings = settings::current();
    let inputs =
        call.plan(&Database { store: std::sync::Arc::new(Tables::InCall), settings: settings.clone() })?;
    let mut result = invocation.result()?;
    // Opened first, so that a mistake in a source costs no connection.
    let readers = inputs.iter().map(|input| Reader::open(input, &result, settings.memory_limit));
    let host =
        if call.function().isolation == Isolation::Charges { Tables::Charging } else { Tables::InCall };
    let mut readers = readers.collect::<Result<Vec<_>>>()?;
    ensure!(
        columns.is_some() || result.fits_its_table(),
        NotReady,
        "the source's columns changed after the statement began; run it again"
    );

    let job = Threaded::start(|| Job::start_proxied(call, inputs, settings))?;
    let mut current = 0;
    loop {
        pgrx::check_for_interrupts!();
        match job.with(Job::step)? {
            Step::Working => {}
            Step::Errand(errand) => errand(&host),
            Step::Hungry => {
                let reader = readers
                    .get_mut(current)
                    .ok_or_else(|| error!(Internal, "a job wants a source too many"))?;
                let batch = reader.next()?;
                current += usize::from(batch.is_none());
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
    for mut reader in readers {
        reader.pick(&mut result, |row| job.with(|job| job.selected(row)))?;
        reader.close();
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
