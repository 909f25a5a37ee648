//! The name of every parameter. The catalog and the functions both use these, so a misspelt one does not compile.

use std::fmt;

use super::signature::Role;

macro_rules! params {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy)]
        pub enum Param {
            $($variant,)*
        }

        impl Param {
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

params! {
    Address = "address",
    AllRows = "all_rows",
    Before = "before",
    Confirm = "confirm",
    Credit = "credit",
    Dataset = "dataset",
    Epoch = "epoch",
    Epsilon = "epsilon",
    EvenIfDamaged = "even_if_damaged",
    EventTime = "event_time",
    Expires = "expires",
    Fallback = "fallback",
    Filter = "filter",
    Fpr = "fpr",
    GroupBy = "group_by",
    Id = "id",
    Identity = "identity",
    IfExists = "if_exists",
    Key = "key",
    Kind = "kind",
    Lookback = "lookback",
    LookbackColumn = "lookback_column",
    MaxAge = "max_age",
    MaxBytes = "max_bytes",
    MaxEpsilon = "max_epsilon",
    MaxGroups = "max_groups",
    MaxInvalid = "max_invalid",
    MaxKeys = "max_keys",
    MaxPublisherKeys = "max_publisher_keys",
    MaxQueries = "max_queries",
    MaxQueryKeys = "max_query_keys",
    MaxRemoved = "max_removed",
    MaxRows = "max_rows",
    MaxShareBytes = "max_share_bytes",
    MaxValue = "max_value",
    Mbps = "mbps",
    MinCount = "min_count",
    MinGroup = "min_group",
    Mutual = "mutual",
    Name = "name",
    OnDuplicate = "on_duplicate",
    OnExcess = "on_excess",
    OnExists = "on_exists",
    PadTo = "pad_to",
    Partner = "partner",
    Period = "period",
    PeriodEnd = "period_end",
    PeriodStart = "period_start",
    Person = "person",
    Priority = "priority",
    Protocol = "protocol",
    Proxy = "proxy",
    PublisherKeys = "publisher_keys",
    QuerierKeys = "querier_keys",
    Queries = "queries",
    Region = "region",
    Remember = "remember",
    Remote = "remote",
    Replace = "replace",
    Resolution = "resolution",
    Response = "response",
    Reveal = "reveal",
    RunId = "run_id",
    Salt = "salt",
    Share = "share",
    ShowTotals = "show_totals",
    Since = "since",
    Source = "source",
    Sum = "sum",
    Trust = "trust",
    Url = "url",
    UsdPerGb = "usd_per_gb",
    UsdPerHour = "usd_per_hour",
    ValidFrom = "valid_from",
    ValidUntil = "valid_until",
    Verifiable = "verifiable",
}

impl Param {
    /// The role that it has in most functions.
    pub const fn role(self) -> Role {
        use Param::*;
        match self {
            Source => Role::Rows,
            Response => Role::Blobs,
            EventTime | GroupBy | Id | Key | LookbackColumn | Person | Priority | Share | Sum | ValidFrom
            | ValidUntil => Role::Columns,
            _ => Role::Value,
        }
    }
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
