//! The plain SQL that a circuit stands for. Both engines run it, given the publisher's rows as a table of the dataset's name.
//!
//! An outline may come from a partner, so each of its names is quoted.

use psi_core::error::printable;
use psi_core::key::{KeySpec, Region};
use psi_core::protocol::circuit::{Credit, Outline, Period, Stretches, Timing, Touches};

use crate::mode::aggregate::options::AggregateOptions;
use crate::rows::source::{self, Source};
use crate::state::dataset::Dataset;

/// The querier's half of a call.
pub struct QuerierHalf<'a> {
    pub source: &'a str,
    pub key: Vec<Vec<String>>,
    pub region: Option<&'a str>,
    pub options: &'a AggregateOptions,
    pub min_count: u64,
}

/// The columns of one side that the other steps use.
struct Half<'a> {
    side: &'static str,
    key: &'a [Vec<String>],
    region: Option<&'a str>,
    person: Option<&'a String>,
    group_by: &'a [String],
    sums: &'a [String],
}

/// `None` unless the dataset is a circuit's.
pub fn own_half(Dataset { description, recipe, .. }: &Dataset) -> Option<String> {
    publisher_half(&description.dataset, &description.kind, &recipe.circuit.as_ref()?.outline)
}

/// `None` if a partner's kind or outline makes no sense.
pub fn publisher_half(dataset: &str, kind: &str, outline: &Outline) -> Option<String> {
    let mut columns = Half::of_publisher(outline).columns(&KeySpec::parse(kind).ok()?);
    if let Some(timing) = &outline.time {
        timing.period.check().ok()?;
        columns.extend(columns_of_time(timing));
    }
    Some(format!("SELECT {}\nFROM {}", columns.join(",\n    "), name(dataset)))
}

pub fn whole_query(dataset: &str, kind: &str, outline: &Outline, ours: &QuerierHalf) -> Option<String> {
    let AggregateOptions { person, group_by, sums, .. } = ours.options;
    let publisher = Half::of_publisher(outline);
    let querier = Half {
        side: "querier",
        key: &ours.key,
        region: ours.region,
        person: person.as_ref(),
        group_by,
        sums,
    };
    let steps = [
        ("publisher", publisher_half(dataset, kind, outline)?),
        ("querier", querier_half(&querier, &KeySpec::parse(kind).ok()?, outline, ours)),
        ("pair", pairs(outline.key.len())),
        ("joined", joined(&publisher, &querier, outline.time.as_ref())),
    ];
    let steps = steps.map(|(name, sql)| format!("{name} AS (\n  {}\n)", sql.replace('\n', "\n  ")));

    let groups = [publisher.groups(), querier.groups()].concat().join(", ");
    let sums = [querier.values(), publisher.values()].concat();
    let sums: String = sums
        .iter()
        .map(|value| format!(", coalesce(sum({value}), 0) AS {}", value.replace("value", "sum")))
        .collect();
    Some(format!(
        "-- Before any noise, max_value, min_group and trimming.\nWITH {}\n\
         SELECT {groups}, count(DISTINCT person) AS matches{sums}\nFROM joined WHERE credit_rank = 1\n\
         GROUP BY {groups} HAVING count(DISTINCT person) >= {}",
        steps.join(", "),
        ours.min_count
    ))
}

fn querier_half(querier: &Half, spec: &KeySpec, outline: &Outline, ours: &QuerierHalf) -> String {
    let mut columns = querier.columns(spec);
    let source = ours.source.trim().trim_end_matches(';');
    let mut from = match source::classify(source) {
        Source::Query => format!("({source}\n) AS source"),
        Source::Name(_) | Source::Call => source.to_owned(),
        Source::Other => source::quoted(source),
    };
    if let Some((Timing { period, .. }, column)) = outline.time.as_ref().zip(ours.options.event_time.as_ref())
    {
        columns.extend([
            format!("{} AS tick", tick(period, column)),
            "row_number() OVER () AS row_id".to_owned(),
        ]);
        let time = seconds(column);
        from += &format!(
            "\nWHERE {time} >= {} AND {time} < {}",
            period.start as f64 / 1e6,
            period.end as f64 / 1e6
        );
    }
    format!("SELECT {}\nFROM {from}", columns.join(",\n    "))
}

/// Each of the querier's people meets the one that has its first matching identifier.
fn pairs(alternatives: usize) -> String {
    let by_alternative = (1..=alternatives).map(|number| {
        format!(
            "SELECT {number} AS alternative, q.person AS querier_person, p.person AS publisher_person\n  \
             FROM querier q JOIN publisher p USING (key_{number})"
        )
    });
    format!(
        "SELECT DISTINCT ON (querier_person) querier_person, publisher_person FROM (\n  {}\n) AS found \
         ORDER BY querier_person, alternative",
        by_alternative.collect::<Vec<_>>().join("\n  UNION ")
    )
}

fn joined(publisher: &Half, querier: &Half, time: Option<&Timing>) -> String {
    let columns =
        [publisher.groups(), querier.groups(), querier.values(), publisher.values()].concat().join(", ");
    let [their_rows, our_rows] =
        [publisher, querier].map(|half| if time.is_some() { half.side.to_owned() } else { half.added_up() });
    let groups = publisher.groups().join(", ");
    let rank = match time.map(|time| &time.stretches) {
        Some(Stretches::Touches(Touches { credit: Credit::Any, .. })) => {
            format!("row_number() OVER (PARTITION BY row_id, {groups})")
        }
        Some(Stretches::Touches(Touches { credit, priority, .. })) => {
            let priority = if priority.is_some() { "priority DESC NULLS LAST, " } else { "" };
            let direction = if *credit == Credit::Last { " DESC" } else { "" };
            let ties = [publisher.groups(), publisher.values()].concat().join(" NULLS FIRST, ");
            format!(
                "row_number() OVER (PARTITION BY row_id ORDER BY {priority}touched_at{direction}, {ties} NULLS FIRST)"
            )
        }
        _ => "1".to_owned(),
    };
    let covers = if time.is_some() { " AND from_tick <= tick AND tick < until_tick" } else { "" };
    format!(
        "SELECT q.person, {columns},\n    {rank} AS credit_rank\n\
         FROM pair JOIN {our_rows} q ON q.person = querier_person\n\
         JOIN {their_rows} p ON p.person = publisher_person{covers}"
    )
}

fn columns_of_time(Timing { period, stretches }: &Timing) -> Vec<String> {
    let ticks = period.ticks();
    match stretches {
        Stretches::Stated { valid_from, valid_until } => {
            let or_else = |column: &Option<String>, open: u64| {
                column
                    .as_ref()
                    .map_or(open.to_string(), |column| format!("coalesce({}, {open})", tick(period, column)))
            };
            vec![
                format!("{} AS from_tick", or_else(valid_from, 0)),
                format!("{} AS until_tick", or_else(valid_until, ticks)),
            ]
        }
        Stretches::Touches(Touches { event_time, priority, lookback_seconds, lookback_column, .. }) => {
            let from = format!("{} + 1", tick(period, event_time));
            let lookbacks: Vec<_> = lookback_column
                .iter()
                .map(|column| seconds(column))
                .chain(lookback_seconds.map(|s| s.to_string()))
                .collect();
            let until = match &lookbacks[..] {
                [] => ticks.to_string(),
                _ => format!("{from} + floor(coalesce({}) / {})", lookbacks.join(", "), period.tick_seconds),
            };
            let columns = [
                format!("{} AS touched_at", name(event_time)),
                format!("{from} AS from_tick"),
                format!("{until} AS until_tick"),
            ];
            columns
                .into_iter()
                .chain(priority.iter().map(|column| format!("{} AS priority", name(column))))
                .collect()
        }
    }
}

impl<'a> Half<'a> {
    fn of_publisher(Outline { key, region, person, group_by, sums, .. }: &'a Outline) -> Self {
        Self { side: "publisher", key, region: region.as_deref(), person: person.as_ref(), group_by, sums }
    }

    fn columns(&self, spec: &KeySpec) -> Vec<String> {
        let region = self.region.and_then(|region| Region::parse(region).ok());
        let region = region.map_or(String::new(), |region| format!(", '{}'", region.code()));
        let keys = self.key.iter().zip(spec.alternatives()).map(|(columns, kinds)| {
            let parts = columns
                .iter()
                .zip(kinds)
                .map(|(column, kind)| format!("psi.normalize({}, '{}'{region})", name(column), kind.name));
            parts.collect::<Vec<_>>().join(" || ',' || ")
        });
        let keys: Vec<_> = keys.collect();
        let person = match (self.person, &keys[..]) {
            (Some(column), _) => name(column),
            (None, [only]) => only.clone(),
            (None, _) => format!("concat({})", keys.join(", '|', ")),
        };
        let groups = self.group_by.iter().map(|column| name(column)).chain(["NULL".to_owned()]);
        let named = |(value, alias): (String, String)| format!("{value} AS {alias}");
        let mut columns = vec![format!("{person} AS person")];
        columns.extend(keys.into_iter().zip((1..).map(|number| format!("key_{number}"))).map(named));
        columns.extend(groups.map(|group| format!("CAST({group} AS text)")).zip(self.groups()).map(named));
        columns.extend(self.sums.iter().map(|column| name(column)).zip(self.values()).map(named));
        columns
    }

    /// Without time, a person's rows of one group count as one.
    fn added_up(&self) -> String {
        let groups = self.groups().join(", ");
        let sums: String = self.values().iter().map(|value| format!(", sum({value}) AS {value}")).collect();
        format!("(SELECT person, {groups}{sums} FROM {} GROUP BY person, {groups})", self.side)
    }

    fn groups(&self) -> Vec<String> {
        match self.group_by.len() {
            0 | 1 => vec![format!("{}_group", self.side)],
            count => (1..=count).map(|number| format!("{}_group_{number}", self.side)).collect(),
        }
    }

    fn values(&self) -> Vec<String> {
        (1..=self.sums.len()).map(|number| format!("{}_value_{number}", self.side)).collect()
    }
}

fn tick(period: &Period, column: &str) -> String {
    format!("floor(({} - {}) / {})", seconds(column), period.start as f64 / 1e6, period.tick_seconds)
}

/// Of an interval, or of a time since 1970. A time without a zone is in UTC.
fn seconds(column: &str) -> String {
    format!("extract(epoch FROM {})", name(column))
}

fn name(column: &str) -> String {
    source::quoted(&printable(column, 1000))
}
