//! `advise`.

use psi_core::policy::Terms;
use psi_core::protocol::one_off::Sizes;
use psi_core::{Result, ensure, error};

use crate::advice::{self, Advice, Scenario, USD_PER_GB, USD_PER_HOUR};
use crate::sql::param::Param;
use crate::sql::work::Work;

const MAX_KEYS: u64 = 1 << 40;
const DEFAULT_MBPS: f64 = 100.0;

pub fn advise(work: &Work) -> Result<()> {
    let all = advice::advise(work, &scenario(work)?)?;
    for advice @ Advice { estimate, total, usd } in &all {
        let rank = |figure: fn(&Advice) -> f64| {
            1 + all.iter().filter(|other| figure(other) < figure(advice)).count() as u64
        };
        work.emit(&[
            &estimate.protocol.name,
            &rounded(total.seconds),
            &(total.bytes as u64),
            &rounded(*usd),
            &Terms::TRUST[usize::from(estimate.protocol.needs_honest_querier())],
            &estimate.protocol.caveat,
            &rounded(estimate.publishing.seconds),
            &rounded(estimate.query.seconds),
            &rounded(total.cpu_seconds),
            &estimate.memory_limit,
            &rank(|advice| advice.total.seconds),
            &rank(|advice| advice.total.bytes),
            &rank(|advice| advice.usd),
        ])?;
    }
    Ok(())
}

fn scenario(work: &Work) -> Result<Scenario> {
    let call = &work.call;
    let keys = |parameter| {
        let keys =
            call.count(parameter)?.ok_or_else(|| error!(BadArgument, "psi.advise needs {parameter}"))?;
        ensure!(keys <= MAX_KEYS, BadArgument, "{parameter} may be at most {MAX_KEYS}");
        Ok(keys)
    };
    Ok(Scenario {
        sizes: Sizes { publisher: keys(Param::PublisherKeys)?, querier: keys(Param::QuerierKeys)? },
        queries: call.count(Param::Queries)?.unwrap_or(1) as f64,
        bytes_a_second: call.number(Param::Mbps, 1e-3..=1e9)?.unwrap_or(DEFAULT_MBPS) * 1e6 / 8.0,
        threads: work.db.settings.thread_count() as f64,
        usd_per_hour: call.number(Param::UsdPerHour, 0.0..=1e9)?.unwrap_or(USD_PER_HOUR),
        usd_per_gb: call.number(Param::UsdPerGb, 0.0..=1e9)?.unwrap_or(USD_PER_GB),
    })
}

/// To three digits, since more would claim too much.
fn rounded(figure: f64) -> f64 {
    format!("{figure:.2e}").parse().unwrap_or(figure)
}
