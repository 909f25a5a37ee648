//! The arguments that several functions share, as the typed requests that the rest of the engine takes.

use psi_core::error::choose;
use psi_core::filter::{self, FPR_RANGE};
use psi_core::key::{Fallback, KeySpec, Region};
use psi_core::policy::Reveal;
use psi_core::protocol::aggregate::MAX_SUMS;
use psi_core::protocol::circuit::MAX_SLOTS;
use psi_core::registry::Protocol;
use psi_core::wire::Operation;
use psi_core::{Digest, Result, ensure};

use super::call::Call;
use super::circuit_options::{self, circuit_recipe, list, single};
use super::param::Param;
use super::work::Work;
use crate::interop::foreign_format;
use crate::mode::aggregate::options::AggregateOptions;
use crate::publisher::versions::Publication;
use crate::querier::QueryRequest;
use crate::querier::terms::{QuerierTerms, Reporting};
use crate::rows::amounts::Bound;
use crate::rows::keys::{DEFAULT_MAX_INVALID, KeyOptions};
use crate::state::circuit_recipe::OnExcess;
use crate::state::recipe::{DEFAULT_FPR, Recipe};
use crate::system::settings::Settings;
use psi_core::dataset::share::{self, MAX_COLUMNS};
use psi_core::error;

const DEFAULT_MAX_SHARE_BYTES: u64 = 256;
const DEFAULT_MIN_GROUP: u64 = 50;
const DEFAULT_MAX_REMOVED: f64 = 0.5;

pub fn key_options(call: &Call) -> Result<KeyOptions> {
    call.text(Param::Region).map(Region::parse).transpose()?;
    Ok(KeyOptions {
        key: call.required(Param::Key)?.to_owned(),
        region: call.text(Param::Region).map(str::to_owned),
        max_invalid: call.number(Param::MaxInvalid, 0.0..=1.0)?.unwrap_or(DEFAULT_MAX_INVALID),
    })
}

pub fn aggregate_options(call: &Call) -> Result<AggregateOptions> {
    let sums = list(call, Param::Sum)?;
    ensure!(sums.len() <= MAX_SUMS, BadArgument, "sum takes at most {MAX_SUMS} columns");
    Ok(AggregateOptions {
        group_by: list(call, Param::GroupBy)?,
        bounds: call.text(Param::MaxValue).map(|text| Bound::parse_list(text, sums.len())).transpose()?,
        person: single(call, Param::Person)?,
        event_time: single(call, Param::EventTime)?,
        max_rows: call.count_within(Param::MaxRows, 1..=MAX_SLOTS as u64)?.map(|rows| rows as usize),
        on_excess: call.text(Param::OnExcess).map(OnExcess::named).transpose()?,
        sums,
    })
}

pub fn query_request(work: &Work, operation: Option<Operation>) -> Result<QueryRequest<'_>> {
    let call = &work.call;
    let text = serde_json::to_vec(&(call.function().name, call.arguments())).unwrap_or_default();
    Ok(QueryRequest {
        remote: call.remote()?,
        terms: QuerierTerms {
            operation,
            protocol: protocol(call)?,
            verifiable: call.flag(Param::Verifiable)?,
            max_age_seconds: call.seconds(Param::MaxAge)?,
            remember: call.flag(Param::Remember)?,
            reporting: reporting(call)?,
        },
        own_columns: own_columns(call)?,
        pad_to: call.count(Param::PadTo)?,
        run_id: call.text(Param::RunId),
        has_response: call.text(Param::Response).is_some(),
        statement: &call.statement,
        signature: Digest::of(&text),
        network: &*work.network,
        foreign_formats: foreign_format,
    })
}

/// The querier's columns that go with a report.
pub fn own_columns(call: &Call) -> Result<Vec<String>> {
    let names = list(call, Param::Share)?;
    ensure!(share::are_few(&names), BadArgument, "share lists too many columns; the limit is {MAX_COLUMNS}");
    Ok(names)
}

fn reporting(call: &Call) -> Result<Reporting> {
    let is_report = call.function().name == "report";
    let only_opens = call.text(Param::Response).is_some() && !is_report;
    let agrees = is_report || call.flag(Param::Mutual)?;
    let max_publisher_keys = call.count(Param::MaxPublisherKeys)?;
    let has_options = max_publisher_keys.is_some() || call.text(Param::Share).is_some();
    if only_opens {
        ensure!(
            !agrees && !has_options,
            BadArgument,
            "a call with response := sends nothing; leave out mutual, max_publisher_keys and share, and make the report \
             with psi.report"
        );
        return Ok(Reporting::Moot);
    }
    if !agrees {
        ensure!(!has_options, BadArgument, "max_publisher_keys and share need mutual := true");
        return Ok(Reporting::Refused);
    }
    let missing = || {
        error!(
            BadArgument,
            "a report needs max_publisher_keys := the most keys that the publisher may test against yours"
        )
    };
    Ok(Reporting::Agreed { max_publisher_keys: max_publisher_keys.ok_or_else(missing)? })
}

/// What `publish` does about a dataset that is there already.
#[derive(Clone, Copy, PartialEq)]
pub enum OnExists {
    Error,
    Replace,
    Refresh,
}

pub fn on_exists(call: &Call) -> Result<OnExists> {
    let choices =
        [("error", OnExists::Error), ("replace", OnExists::Replace), ("refresh", OnExists::Refresh)];
    let replace = call.flag(Param::Replace)?;
    let Some(text) = call.text(Param::OnExists) else {
        return Ok(if replace { OnExists::Replace } else { OnExists::Error });
    };
    let (name, chosen) = *choose("on_exists", text, &choices, |(name, _)| name)?;
    ensure!(
        !replace || chosen == OnExists::Replace,
        BadArgument,
        "replace := true contradicts on_exists := '{name}'"
    );
    Ok(chosen)
}

/// `source` is empty if a cluster makes the dataset.
pub fn publication(call: &Call, source: &str, settings: &Settings) -> Result<Publication> {
    Ok(Publication {
        name: call.name(Param::Name)?,
        recipe: recipe(call, source, settings)?,
        replace: on_exists(call)? == OnExists::Replace,
        max_removed: max_removed(call)?,
    })
}

pub fn max_removed(call: &Call) -> Result<f64> {
    Ok(call.number(Param::MaxRemoved, 0.0..=1.0)?.unwrap_or(DEFAULT_MAX_REMOVED))
}

pub fn recipe(call: &Call, source: &str, settings: &Settings) -> Result<Recipe> {
    let on_duplicate = call.text(Param::OnDuplicate).unwrap_or("error");
    let max_query_keys = call.count(Param::MaxQueryKeys)?;
    let default_fpr = (DEFAULT_FPR * max_query_keys.unwrap_or(1) as f64).min(0.5);
    let reveal = call.text(Param::Reveal).map_or(Ok(Reveal::Matches), Reveal::named)?;
    let protocol = protocol(call)?.unwrap_or(Protocol::default_for(reveal));
    let circuit = protocol.is_circuit().then(|| circuit_recipe(call, reveal)).transpose()?;
    if circuit.is_none() {
        circuit_options::refuse_all(call)?;
    }
    let group_by = list(call, Param::GroupBy)?;
    ensure!(
        group_by.len() <= 1 || circuit.is_some(),
        BadArgument,
        "group_by takes one column, unless reveal := 'aggregate' has protocol 'circuit', its default"
    );
    let recipe = Recipe {
        source: source.to_owned(),
        owner: settings.caller.clone(),
        keys: key_options(call)?,
        kind: KeySpec::parse(call.required(Param::Kind)?)?.to_string(),
        reveal,
        protocol: protocol.name.to_owned(),
        filter: call.text(Param::Filter).unwrap_or(filter::DEFAULT).to_owned(),
        fpr: call.number(Param::Fpr, FPR_RANGE)?.unwrap_or(default_fpr),
        max_query_keys,
        share: list(call, Param::Share)?,
        max_share_bytes: call.count(Param::MaxShareBytes)?.unwrap_or(DEFAULT_MAX_SHARE_BYTES),
        several_rows: *choose("on_duplicate", on_duplicate, &["error", "all"], |name| name)? == "all",
        group_by: (!group_by.is_empty()).then(|| group_by.join(", ")),
        min_group: call.count(Param::MinGroup)?.unwrap_or(DEFAULT_MIN_GROUP),
        verifiable: call.flag(Param::Verifiable)?,
        fallback: call.text(Param::Fallback).map_or(Ok(Fallback::Always), Fallback::named)?,
        circuit,
    };
    let recipe = recipe.checked()?;
    let is_grouped = recipe.group_by.is_some() || call.text(Param::MinGroup).is_some();
    ensure!(
        !is_grouped || recipe.reveal == Reveal::Aggregate,
        BadArgument,
        "group_by and min_group need reveal := 'aggregate'"
    );
    Ok(recipe)
}

fn protocol(call: &Call) -> Result<Option<&'static Protocol>> {
    call.text(Param::Protocol).map(Protocol::named).transpose()
}
