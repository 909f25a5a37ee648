//! Every SQL function and view. Both extensions and the `psi` command declare theirs from this one table, so they
//! cannot differ.
//!
//! Programs depend on the order of parameters and columns: add at the end only.

use psi_core::error::printable;
use psi_core::{Result, error};

use super::call::Call;
use super::functions::{
    advise, aggregates, audit, cluster, datasets, exchange, grants, keys, partners, profile, publish,
    queries, views,
};
use super::param::Param;
use super::param::Param::*;
use super::signature::SqlType::*;
pub use super::signature::{Columns, Function, Isolation, Parameter, Returns, Role, SqlType};
use super::work::Work;
use crate::rows::input::Input;
use crate::state::database::Database;

/// The parameters of a query function, with its own in the middle and at the end.
macro_rules! query_parameters {
    ([$($own:expr),*], [$($last:expr),*]) => {
        &[required(Remote), required(Source), needed(Key), $($own,)* optional(Protocol, Text),
            optional(Region, Text), optional(MaxInvalid, Double),
            optional(MaxAge, Interval), optional(RunId, Text), optional(Response, Text),
            optional(PadTo, BigInt), optional(Verifiable, Boolean), $($last,)*]
    };
}

const PARTNER: Columns = &[("partner", Text), ("identity", Text), ("url", Text), ("proxy", Text)];
const IDENTITY: Columns = &[("identity", Text)];
const BLOBS: Columns = &[("part", Text), ("blob", Blob)];
const URL: Columns = &[("url", Text)];

const REFRESHED: Columns = &[
    ("dataset", Text),
    ("version", BigInt),
    ("rows_read", BigInt),
    ("keys", BigInt),
    ("skipped", BigInt),
    ("filter_bytes", BigInt),
    ("added", BigInt),
    ("removed", BigInt),
    ("changed", BigInt),
    ("reveal", Text),
    ("share", Text),
    ("trimmed_rows", BigInt),
    ("rows_outside_period", BigInt),
];

const PUBLISHED: Columns = &[
    ("dataset", Text),
    ("version", BigInt),
    ("rows_read", BigInt),
    ("keys", BigInt),
    ("skipped", BigInt),
    ("filter_bytes", BigInt),
    ("reveal", Text),
    ("share", Text),
    ("trimmed_rows", BigInt),
    ("rows_outside_period", BigInt),
];

const REFRESHING: &[Parameter] = &[
    required(Name),
    optional(Source, Text),
    optional(MaxRemoved, Double),
    optional(PeriodStart, WrittenTime),
    optional(PeriodEnd, WrittenTime),
];

const GRANTS: Columns = &[
    ("dataset", Text),
    ("partner", Text),
    ("max_keys", BigInt),
    ("max_queries", BigInt),
    ("period", Interval),
    ("expires", Timestamp),
    ("min_count", BigInt),
    ("epsilon", Double),
    ("max_epsilon", Double),
    ("keys_spent", BigInt),
    ("queries_spent", BigInt),
    ("keys_left", BigInt),
    ("queries_left", BigInt),
    ("epsilon_spent", Double),
    ("epsilon_left", Double),
    ("trust", Text),
    ("max_bytes", BigInt),
    ("query", Text),
    ("share", Text),
    ("mutual", Boolean),
];

const TERMS: Columns = &[
    ("dataset", Text),
    ("partner", Text),
    ("max_keys", BigInt),
    ("max_queries", BigInt),
    ("period", Interval),
    ("expires", Timestamp),
    ("min_count", BigInt),
    ("epsilon", Double),
    ("max_epsilon", Double),
    ("trust", Text),
    ("max_bytes", BigInt),
    ("query", Text),
    ("share", Text),
    ("mutual", Boolean),
];

const AGGREGATING: &[Parameter] = query_parameters!(
    [optional(Sum, Text), optional(GroupBy, Text), optional(MaxValue, Text)],
    [optional(EventTime, Text), optional(Person, Text), optional(MaxRows, BigInt), optional(OnExcess, Text)]
);

const IF_EXISTS: Parameter = optional(IfExists, Boolean);
const BLOB_SOURCE: Parameter = Parameter { role: Role::Blobs, ..required(Source) };

/// Those of `publish` that a cluster has too.
macro_rules! cluster_parameters {
    ($($own:expr),*) => {
        &[required(Name), $($own,)* needed(Key), needed(Kind), optional(Reveal, Text),
            optional(Protocol, Text), optional(Filter, Text), optional(Fpr, Double), optional(Replace, Boolean),
            optional(Verifiable, Boolean), optional(Region, Text), optional(MaxInvalid, Double),
            optional(MaxRemoved, Double), optional(Fallback, Text)]
    };
}

static DEFINITIONS: &[Definition] = &[
    plain("identity", &[], IDENTITY, keys::identity),
    plain("rotate_identity", &[], IDENTITY, keys::rotate_identity),
    plain("rotate_master_key", &[], IDENTITY, keys::rotate_master_key).needing(Isolation::SeesEveryCommit),
    plain("reset_master_key", &[optional(Confirm, Boolean)], IDENTITY, keys::reset_master_key),
    plain(
        "verify_audit",
        &[],
        &[("intact", Boolean), ("rows", BigInt), ("first_bad_row", BigInt)],
        audit::verify,
    ),
    plain(
        "archive_audit",
        &[Parameter { ty: Timestamp, ..required(Before) }, optional(EvenIfDamaged, Boolean)],
        &[("rows", BigInt), ("file", Text)],
        audit::archive,
    ),
    plain(
        "add_partner",
        &[
            required(Name),
            optional(Identity, Text),
            optional(Url, Text),
            optional(Replace, Boolean),
            optional(Proxy, Text),
        ],
        PARTNER,
        partners::add,
    ),
    plain("drop_partner", &[required(Name), IF_EXISTS], PARTNER, partners::drop),
    plain("serve", &[required(Address)], URL, partners::serve),
    plain("stop", &[], URL, partners::stop),
    plain(
        "offers",
        &[required(Partner)],
        &[
            ("dataset", Text),
            ("kind", Text),
            ("reveal", Text),
            ("protocol", Text),
            ("share", Text),
            ("version", BigInt),
            ("published_at", Timestamp),
            ("keys", BigInt),
            ("keys_left", BigInt),
            ("queries_left", BigInt),
            ("epsilon_left", Double),
            ("fallback", Text),
            ("rules", Text),
            ("rules_differ", Boolean),
            ("query", Text),
            ("max_keys", BigInt),
            ("period", Interval),
            ("expires", Timestamp),
            ("mutual", Boolean),
            ("group_by", Text),
            ("sum", Text),
            ("min_count", BigInt),
            ("epsilon", Double),
        ],
        partners::offers,
    )
    .asking_partner(),
    plain(
        "publish",
        &[
            required(Name),
            required(Source),
            needed(Key),
            needed(Kind),
            optional(Reveal, Text),
            optional(Protocol, Text),
            optional(Filter, Text),
            optional(Fpr, Double),
            optional(Replace, Boolean),
            optional(Share, Text),
            optional(MaxShareBytes, BigInt),
            optional(OnDuplicate, Text),
            optional(GroupBy, Text),
            optional(MinGroup, BigInt),
            optional(Verifiable, Boolean),
            optional(Region, Text),
            optional(MaxInvalid, Double),
            optional(MaxQueryKeys, BigInt),
            optional(MaxRemoved, Double),
            optional(Fallback, Text),
            optional(Sum, Text),
            optional(MaxValue, Text),
            optional(MaxGroups, BigInt),
            optional(MaxRows, BigInt),
            optional(OnExcess, Text),
            optional(Person, Text),
            optional(ShowTotals, Boolean),
            optional(EventTime, Text),
            optional(Credit, Text),
            optional(Priority, Text),
            optional(Lookback, Interval),
            optional(LookbackColumn, Text),
            optional(ValidFrom, Text),
            optional(ValidUntil, Text),
            optional(PeriodStart, WrittenTime),
            optional(PeriodEnd, WrittenTime),
            optional(Resolution, Interval),
            optional(OnExists, Text),
        ],
        PUBLISHED,
        publish::publish,
    )
    .reading(publish::plan),
    plain("refresh", REFRESHING, REFRESHED, publish::refresh).reading(publish::plan_refresh),
    plain("rotate", REFRESHING, REFRESHED, publish::rotate).reading(publish::plan_refresh),
    plain("unpublish", &[required(Name), IF_EXISTS], &[("dataset", Text)], datasets::unpublish),
    plain(
        "export",
        &[required(Dataset), optional(Since, BigInt), optional(Partner, Text)],
        BLOBS,
        datasets::export,
    ),
    plain(
        "import",
        &[
            required(Partner),
            BLOB_SOURCE,
            optional(Dataset, Text),
            optional(Kind, Text),
            optional(Reveal, Text),
        ],
        &[
            ("partner", Text),
            ("dataset", Text),
            ("version", BigInt),
            ("keys", BigInt),
            ("share", Text),
            ("keys_left", BigInt),
            ("max_keys", BigInt),
            ("period", Interval),
            ("expires", Timestamp),
            ("mutual", Boolean),
        ],
        exchange::import,
    )
    .reading(exchange::plan),
    plain(
        "request",
        &[
            required(Remote),
            required(Source),
            needed(Key),
            optional(Protocol, Text),
            optional(Region, Text),
            optional(MaxInvalid, Double),
            optional(MaxAge, Interval),
            optional(PadTo, BigInt),
            optional(Verifiable, Boolean),
            optional(Sum, Text),
            optional(GroupBy, Text),
            optional(MaxValue, Text),
            optional(Remember, Boolean),
            optional(Mutual, Boolean),
            optional(MaxPublisherKeys, BigInt),
        ],
        BLOBS,
        exchange::request,
    )
    .reading(aggregates::plan)
    .asking_partner(),
    plain("respond", &[required(Partner), BLOB_SOURCE, optional(Dataset, Text)], BLOBS, exchange::respond)
        .reading(exchange::plan)
        .needing(Isolation::Charges),
    plain(
        "report",
        &[
            required(Remote),
            required(Source),
            needed(Key),
            needed(Response),
            optional(MaxPublisherKeys, BigInt),
            optional(Share, Text),
            optional(Region, Text),
            optional(MaxInvalid, Double),
        ],
        BLOBS,
        exchange::report,
    )
    .reading(queries::plan),
    plain(
        "take_report",
        &[required(Partner), BLOB_SOURCE],
        &[("dataset", Text), ("partner", Text), ("matches", BigInt)],
        exchange::take_report,
    )
    .reading(exchange::plan),
    plain(
        "matched",
        &[required(Dataset), required(Partner), required(Source), optional(Key, Text), optional(Id, Text)],
        &[("id", Text), ("shared", Json), ("first_matched_at", Timestamp), ("reported_at", Timestamp)],
        queries::matched,
    )
    .reading(queries::plan_matched),
    plain("purge", &[required(Remote)], &[("partner", Text), ("dataset", Text)], exchange::purge),
    plain(
        "grant",
        &[
            required(Dataset),
            required(Partner),
            optional(MaxKeys, BigInt),
            optional(MaxQueries, BigInt),
            optional(Period, WrittenInterval),
            optional(Expires, Timestamp),
            optional(MinCount, BigInt),
            optional(Epsilon, Double),
            optional(MaxEpsilon, Double),
            optional(Trust, Text),
            optional(MaxBytes, BigInt),
            plain_text(Share),
            optional(Mutual, Boolean),
        ],
        TERMS,
        grants::grant,
    ),
    plain("revoke", &[required(Dataset), required(Partner), IF_EXISTS], TERMS, grants::revoke),
    define(
        "join",
        query_parameters!(
            [],
            [
                optional(Remember, Boolean),
                optional(Mutual, Boolean),
                optional(MaxPublisherKeys, BigInt),
                optional(Share, Text)
            ]
        ),
        Returns::SourceRows,
        queries::join,
    )
    .reading(queries::plan)
    .asking_partner(),
    plain(
        "match",
        query_parameters!(
            [optional(Id, Text), optional(AllRows, Boolean)],
            [
                optional(Remember, Boolean),
                optional(Mutual, Boolean),
                optional(MaxPublisherKeys, BigInt),
                optional(Share, Text)
            ]
        ),
        &[
            ("id", Text),
            ("status", Text),
            ("matched_on", Text),
            ("shared", Json),
            ("first_matched_at", Timestamp),
        ],
        queries::match_ids,
    )
    .reading(queries::plan_match)
    .asking_partner(),
    plain(
        "count",
        query_parameters!(
            [],
            [optional(Person, Text), optional(OnExcess, Text), optional(Remember, Boolean)]
        ),
        &[
            ("matches", BigInt),
            ("keys", BigInt),
            ("skipped", BigInt),
            ("version", BigInt),
            ("suppressed", Boolean),
            ("noise_stddev", Double),
            ("trimmed_rows", BigInt),
            ("not_asked", BigInt),
        ],
        aggregates::count,
    )
    .reading(aggregates::plan)
    .asking_partner(),
    plain(
        "aggregate",
        AGGREGATING,
        &[
            ("publisher_group", Text),
            ("querier_group", Text),
            ("matches", BigInt),
            ("sums", Decimals),
            ("suppressed", Boolean),
            ("is_remainder", Boolean),
            ("noise_stddev", Double),
            ("version", BigInt),
            ("sum_noise_stddev", Doubles),
            ("clamped_keys", BigInt),
            ("publisher_sums", Decimals),
            ("publisher_sum_noise_stddev", Doubles),
            ("trimmed_rows", BigInt),
            ("querier_keys", BigInt),
            ("publisher_keys", BigInt),
            ("publisher_totals", Decimals),
            ("rows_outside_period", BigInt),
        ],
        aggregates::aggregate,
    )
    .reading(aggregates::plan)
    .asking_partner(),
    plain(
        "plan",
        AGGREGATING,
        &[
            ("keys", BigInt),
            ("cells", BigInt),
            ("bytes", BigInt),
            ("noise_stddev", Double),
            ("sum_noise_stddev", Doubles),
            ("query", Text),
            ("publisher_sum_noise_stddev", Doubles),
        ],
        aggregates::forecast,
    )
    .reading(aggregates::plan)
    .asking_partner(),
    plain(
        "profile",
        &[required(Source), needed(Key), needed(Kind), optional(Region, Text)],
        &[
            ("key", Text),
            ("kind", Text),
            ("status", Text),
            ("reason", Text),
            ("rows", BigInt),
            ("distinct_keys", BigInt),
            ("example", Text),
        ],
        profile::profile,
    )
    .reading(queries::plan),
    plain(
        "advise",
        &[
            Parameter { ty: BigInt, ..required(PublisherKeys) },
            Parameter { ty: BigInt, ..required(QuerierKeys) },
            optional(Queries, BigInt),
            optional(Mbps, Double),
            optional(UsdPerHour, Double),
            optional(UsdPerGb, Double),
        ],
        &[
            ("protocol", Text),
            ("seconds", Double),
            ("bytes", BigInt),
            ("cost", Double),
            ("trust", Text),
            ("caveat", Text),
            ("publish_seconds", Double),
            ("query_seconds", Double),
            ("cpu_seconds", Double),
            ("memory_limit", BigInt),
            ("time_rank", BigInt),
            ("bytes_rank", BigInt),
            ("cost_rank", BigInt),
        ],
        advise::advise,
    ),
    plain(
        "pair_key",
        &[required(Name), plain_text(Key), optional(Salt, Text)],
        &[("name", Text), ("salt", Text)],
        keys::pair_key,
    ),
    plain("drop_pair_key", &[required(Name), IF_EXISTS], &[("name", Text)], keys::drop_pair_key),
    plain(
        "cluster_key",
        cluster_parameters!(),
        &[
            ("address", Blob),
            ("filter", Text),
            ("fpr", Double),
            ("reveal", Text),
            ("max_invalid", Double),
            ("fallback", Text),
        ],
        cluster::key,
    ),
    plain("cluster_publish", cluster_parameters!(BLOB_SOURCE), PUBLISHED, cluster::publish)
        .reading(exchange::plan),
    plain(
        "cluster_filter",
        &[
            required(Remote),
            optional(Protocol, Text),
            optional(MaxAge, Interval),
            optional(Verifiable, Boolean),
        ],
        BLOBS,
        cluster::filter,
    )
    .asking_partner(),
    plain(
        "cluster_query",
        &[required(Remote), BLOB_SOURCE, optional(Epoch, Text), optional(Protocol, Text)],
        BLOBS,
        cluster::query,
    )
    .reading(exchange::plan)
    .asking_partner(),
    view("status", &[("version", Text), ("identity", Text), ("url", Text), ("kernel", Text)], views::status),
    view("partners", PARTNER, views::partners),
    view(
        "datasets",
        &[
            ("dataset", Text),
            ("kind", Text),
            ("reveal", Text),
            ("protocol", Text),
            ("filter", Text),
            ("fpr", Double),
            ("version", BigInt),
            ("published_at", Timestamp),
            ("rows_read", BigInt),
            ("keys", BigInt),
            ("skipped", BigInt),
            ("filter_bytes", BigInt),
            ("source", Text),
            ("key", Text),
            ("share", Text),
            ("owner", Text),
            ("group_by", Text),
            ("verifiable", Boolean),
            ("min_group", BigInt),
            ("fallback", Text),
            ("rules", Text),
            ("rules_differ", Boolean),
            ("sum", Text),
            ("max_value", Text),
            ("max_groups", BigInt),
            ("max_rows", BigInt),
            ("on_excess", Text),
            ("person", Text),
            ("show_totals", Boolean),
            ("period_start", Timestamp),
            ("period_end", Timestamp),
            ("resolution", Interval),
            ("query", Text),
            ("time_columns", Text),
        ],
        views::datasets,
    ),
    view("grants", GRANTS, views::grants),
    view(
        "progress",
        &[
            ("started_at", Timestamp),
            ("db_user", Text),
            ("operation", Text),
            ("dataset", Text),
            ("stage", Text),
            ("done", BigInt),
            ("total", BigInt),
        ],
        views::progress,
    ),
    view(
        "audit",
        &[
            ("time", Timestamp),
            ("query_id", Text),
            ("db_user", Text),
            ("role", Text),
            ("partner", Text),
            ("dataset", Text),
            ("operation", Text),
            ("keys", BigInt),
            ("bytes_sent", BigInt),
            ("bytes_received", BigInt),
            ("outcome", Text),
            ("details", Text),
            ("identity", Text),
        ],
        views::audit,
    ),
];

/// A function with the code that carries it out.
pub(super) struct Definition {
    function: Function,
    plan: Planner,
    pub run: Body,
}

type Planner = fn(&Call, &Database) -> Result<Vec<Input>>;
type Body = fn(&Work) -> Result<()>;

pub fn functions() -> impl Iterator<Item = &'static Function> {
    DEFINITIONS.iter().map(|definition| &definition.function)
}

impl Call {
    /// Arguments may be missing at the end, as from SQL that was declared by an earlier release.
    pub fn new(function: &str, arguments: Vec<Option<String>>) -> Result<Self> {
        Self::of(&Definition::named(function)?.function, arguments)
    }

    /// A call from its named arguments. A name that the function lacks is an error.
    pub fn named(function: &str, arguments: &[(&str, &str)]) -> Result<Self> {
        let parameters = Self::new(function, Vec::new())?.function().parameters;
        let mut texts = vec![None; parameters.len()];
        for (name, text) in arguments {
            let position = parameters.iter().position(|parameter| parameter.name == *name);
            let position =
                position.ok_or_else(|| error!(BadArgument, "psi.{function} has no parameter {name}"))?;
            texts[position] = Some((*text).to_owned());
        }
        Self::new(function, texts)
    }

    /// What the call will read, in order. Planning has no effects.
    pub fn plan(&self, db: &Database) -> Result<Vec<Input>> {
        (Definition::named(self.function().name)?.plan)(self, db)
    }
}

impl Definition {
    pub fn named(name: &str) -> Result<&'static Self> {
        let found = DEFINITIONS.iter().find(|definition| definition.function.name == name);
        found.ok_or_else(|| error!(BadArgument, "there is no function {}", printable(name, 40)))
    }

    const fn reading(self, plan: Planner) -> Self {
        Self { plan, ..self }
    }

    const fn needing(mut self, isolation: Isolation) -> Self {
        self.function.isolation = isolation;
        self
    }

    const fn asking_partner(mut self) -> Self {
        self.function.asks_partner = true;
        self
    }
}

const fn define(
    name: &'static str,
    parameters: &'static [Parameter],
    returns: Returns,
    run: Body,
) -> Definition {
    let function = Function { name, parameters, returns, isolation: Isolation::Any, asks_partner: false };
    Definition { function, plan: |_, _| Ok(Vec::new()), run }
}

const fn plain(
    name: &'static str,
    parameters: &'static [Parameter],
    columns: Columns,
    run: Body,
) -> Definition {
    define(name, parameters, Returns::Rows(columns), run)
}

const fn view(name: &'static str, columns: Columns, run: Body) -> Definition {
    define(name, &[], Returns::View(columns), run)
}

const fn required(parameter: Param) -> Parameter {
    Parameter { optional: false, ..needed(parameter) }
}

/// A text that SQL passes by name, and that no call can do without.
const fn needed(parameter: Param) -> Parameter {
    Parameter { needed: true, ..optional(parameter, Text) }
}

/// An optional text whose name stands for a source's columns in other functions, but not in this one.
const fn plain_text(parameter: Param) -> Parameter {
    Parameter { role: Role::Value, ..optional(parameter, Text) }
}

const fn optional(parameter: Param, ty: SqlType) -> Parameter {
    Parameter { name: parameter.name(), ty, optional: true, needed: false, role: parameter.role() }
}
