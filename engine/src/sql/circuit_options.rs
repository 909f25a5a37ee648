//! The options of `publish` and `refresh` that only protocol `circuit` has.

use psi_core::key::{Region, moment};
use psi_core::policy::{Reveal, Time};
use psi_core::protocol::aggregate::MAX_SUMS;
use psi_core::protocol::circuit::{Credit, MAX_GROUPS, Outline, Period, Stretches, Timing, Touches};
use psi_core::{Result, ensure, error};

use super::call::Call;
use super::param::Param::{self, *};
use crate::rows::amounts::Bound;
use crate::rows::columns;
use crate::state::circuit_recipe::{self, CircuitRecipe};

const DEFAULT_MAX_ROWS: u64 = 8;
const DEFAULT_TICK_SECONDS: u64 = 60;

/// Past this no payload fits, whatever the other options are.
const MAX_ROWS: u64 = 4096;

const OF_PEOPLE: &[Param] = &[Person, OnExcess];
const OF_FIGURES: &[Param] = &[Sum, MaxValue, MaxGroups, ShowTotals];
const OF_TOUCHES: &[Param] = &[EventTime, Param::Credit, Priority, Lookback, LookbackColumn];
const OF_STATED_TIMES: &[Param] = &[ValidFrom, ValidUntil];
const OF_ANY_TIME: &[Param] = &[PeriodStart, PeriodEnd, Resolution, MaxRows];

/// Refuses these options for a dataset of another protocol.
pub fn refuse_all(call: &Call) -> Result<()> {
    let all = [OF_PEOPLE, OF_FIGURES, OF_TOUCHES, OF_STATED_TIMES, OF_ANY_TIME].concat();
    refuse(call, &all, "needs reveal := 'aggregate' with protocol 'circuit', its default")
}

pub fn circuit_recipe(call: &Call, reveal: Reveal) -> Result<CircuitRecipe> {
    if reveal != Reveal::Aggregate {
        refuse(
            call,
            &[OF_FIGURES, OF_TOUCHES, OF_STATED_TIMES, OF_ANY_TIME].concat(),
            "needs reveal := 'aggregate'",
        )?;
    }
    let sums = list(call, Sum)?;
    ensure!(sums.len() <= MAX_SUMS, BadArgument, "sum takes at most {MAX_SUMS} columns");
    ensure!(
        sums.is_empty() || call.text(MaxValue).is_some(),
        BadArgument,
        "a publisher's sum needs max_value := a round bound on each column's values, such as '40.00'; partners see it"
    );
    let bounds = call.text(MaxValue).map_or(Ok(Vec::new()), |text| Bound::parse_list(text, sums.len()))?;
    let time = timing(call)?;
    let credits_any = matches!(&time, Some(Timing { stretches: Stretches::Touches(touches), .. }) if touches.credit == Credit::Any);
    ensure!(
        !credits_any || (sums.is_empty() && call.text(Priority).is_none()),
        BadArgument,
        "credit := 'any' picks no single touch, so it takes neither sum nor priority"
    );
    let outline = Outline {
        key: columns::alternatives("key", call.required(Key)?)?,
        region: call.text(Param::Region).map(str::to_owned),
        person: single(call, Person)?,
        group_by: list(call, GroupBy)?,
        sums,
        time,
    };
    Ok(CircuitRecipe {
        outline,
        bounds,
        max_groups: call.count_within(MaxGroups, 1..=MAX_GROUPS as u64)?.unwrap_or(1),
        max_rows: call.count_within(MaxRows, 1..=MAX_ROWS)?.unwrap_or(DEFAULT_MAX_ROWS),
        on_excess: call.text(OnExcess).map(circuit_recipe::OnExcess::named).transpose()?.unwrap_or_default(),
        show_totals: call.flag(ShowTotals)?,
    })
}

/// Applies the `period_start` and `period_end` of a refresh. One that is left out stays.
pub fn move_period(call: &Call, recipe: Option<&mut CircuitRecipe>) -> Result<()> {
    let Some(Outline { time: Some(Timing { period, .. }), region, .. }) =
        recipe.map(|recipe| &mut recipe.outline)
    else {
        return refuse(call, &[PeriodStart, PeriodEnd], "needs a dataset that was published with time");
    };
    period.start = time_of(call, PeriodStart, region.as_deref())?.unwrap_or(period.start);
    period.end = time_of(call, PeriodEnd, region.as_deref())?.unwrap_or(period.end);
    period.check()
}

pub fn list(call: &Call, parameter: Param) -> Result<Vec<String>> {
    call.text(parameter).map_or(Ok(Vec::new()), |text| columns::list(parameter.name(), text))
}

pub fn single(call: &Call, parameter: Param) -> Result<Option<String>> {
    call.text(parameter).map(|text| columns::single(parameter.name(), text)).transpose()
}

fn timing(call: &Call) -> Result<Option<Timing>> {
    let tick_seconds = call.period(Resolution)?.unwrap_or(DEFAULT_TICK_SECONDS);
    let Some(stretches) = stretches(call, tick_seconds)? else {
        refuse(call, OF_ANY_TIME, "needs rows with time: event_time, or valid_from and valid_until")?;
        return Ok(None);
    };
    let edge = |parameter| {
        let missing =
            || error!(BadArgument, "rows with time need period_start and period_end, such as '2026-03-01'");
        time_of(call, parameter, call.text(Param::Region))?.ok_or_else(missing)
    };
    let period = Period { start: edge(PeriodStart)?, end: edge(PeriodEnd)?, tick_seconds };
    period.check()?;
    Ok(Some(Timing { period, stretches }))
}

fn stretches(call: &Call, tick_seconds: u64) -> Result<Option<Stretches>> {
    let Some(event_time) = single(call, EventTime)? else {
        refuse(call, OF_TOUCHES, "needs event_time := the column of each touch's time")?;
        let valid_from = single(call, ValidFrom)?;
        let valid_until = single(call, ValidUntil)?;
        return Ok((valid_from.is_some() || valid_until.is_some())
            .then_some(Stretches::Stated { valid_from, valid_until }));
    };
    refuse(call, OF_STATED_TIMES, "takes the place of event_time; give one or the other")?;
    let lookback_seconds = call.period(Lookback)?;
    ensure!(
        lookback_seconds.is_none_or(|seconds| seconds.is_multiple_of(tick_seconds)),
        BadArgument,
        "lookback must be a whole number of times the resolution, which is {tick_seconds} seconds"
    );
    Ok(Some(Stretches::Touches(Touches {
        event_time,
        credit: call.text(Param::Credit).map_or(Ok(Credit::Last), Credit::named)?,
        priority: single(call, Priority)?,
        lookback_seconds,
        lookback_column: single(call, LookbackColumn)?,
    })))
}

/// It is read as a column's times are, so that the two agree whatever the session's time zone is.
fn time_of(call: &Call, parameter: Param, region: Option<&str>) -> Result<Option<Time>> {
    let region = region.map(Region::parse).transpose()?;
    call.parsed(parameter, "a date or a time, such as '2026-03-01'", |text| moment(text, region).ok())
}

fn refuse(call: &Call, parameters: &[Param], why: &str) -> Result<()> {
    match parameters.iter().find(|parameter| call.text(**parameter).is_some()) {
        Some(parameter) => Err(error!(BadArgument, "{parameter} {why}")),
        None => Ok(()),
    }
}
