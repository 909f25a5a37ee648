//! The name of every parameter. The catalog and the functions both use these, so a misspelt one does not compile.

use std::fmt;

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
    Dataset = "dataset",
    Epoch = "epoch",
    Epsilon = "epsilon",
    EvenIfDamaged = "even_if_damaged",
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
    MaxAge = "max_age",
    MaxEpsilon = "max_epsilon",
    MaxInvalid = "max_invalid",
    MaxKeys = "max_keys",
    MaxQueries = "max_queries",
    MaxQueryKeys = "max_query_keys",
    MaxRemoved = "max_removed",
    MaxShareBytes = "max_share_bytes",
    MaxValue = "max_value",
    Mbps = "mbps",
    MinCount = "min_count",
    MinGroup = "min_group",
    Name = "name",
    OnDuplicate = "on_duplicate",
    PadTo = "pad_to",
    Partner = "partner",
    Period = "period",
    Protocol = "protocol",
    PublisherKeys = "publisher_keys",
    QuerierKeys = "querier_keys",
    Queries = "queries",
    Region = "region",
    Remote = "remote",
    Replace = "replace",
    Response = "response",
    Reveal = "reveal",
    RunId = "run_id",
    Salt = "salt",
    Share = "share",
    Since = "since",
    Source = "source",
    Sum = "sum",
    Trust = "trust",
    Url = "url",
    UsdPerGb = "usd_per_gb",
    UsdPerHour = "usd_per_hour",
    Verifiable = "verifiable",
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
