//! Any text as the rows of a circuit's two sides, and as the options that say how to read them.

use std::sync::Arc;

use psi_engine::in_process::{Arguments, MemoryNetwork, Party, Table};

use crate::accepted;
use crate::input::{Input, field, seed};

const HEADER: &str = "email,phone,person,group,amount,time,until,lookback,priority";

const TIMES: [Arguments; 4] = [
    &[("event_time", "time"), ("lookback_column", "lookback"), ("priority", "priority")],
    &[("event_time", "time"), ("credit", "first"), ("lookback", "2 days"), ("on_excess", "trim")],
    &[("valid_from", "time"), ("valid_until", "until"), ("max_groups", "2")],
    &[("valid_until", "until"), ("on_excess", "trim"), ("show_totals", "true")],
];

thread_local! {
    static PARTY: Party = party();
}

/// One party that is its own partner.
fn party() -> Party {
    let mut party = Party::new(Some(Arc::new(MemoryNetwork::default()))).unwrap();
    party.settings.threads = 1;
    let identity = party.call("identity", &[]).unwrap().lines(&["identity"]).unwrap().remove(0);
    party.call("add_partner", &[("name", "self"), ("identity", &identity), ("url", "self")]).unwrap();
    party.call("serve", &[("address", "self")]).unwrap();
    party
}

pub fn run(data: &[u8]) -> bool {
    let mut input = Input(data);
    let time = *input.pick(&TIMES);
    let [start, end, max_value] = [(); 3].map(|()| String::from_utf8_lossy(input.field()).replace('\0', ""));
    let mut table = Table::parse([HEADER].into_iter().chain(String::from_utf8_lossy(input.0).lines()));
    table.rows.iter_mut().for_each(|row| row.resize(table.columns.len(), None));
    let rows = [
        ("source", "t"),
        ("key", "email | phone"),
        ("person", "person"),
        ("group_by", "group"),
        ("sum", "amount"),
        ("max_value", &max_value),
    ];
    let dataset = [
        ("name", "d"),
        ("kind", "exact | exact"),
        ("reveal", "aggregate"),
        ("min_group", "2"),
        ("period_start", &start),
        ("period_end", &end),
    ];
    PARTY
        .with(|party| {
            party.put("t", table);
            party.call("unpublish", &[("name", "d"), ("if_exists", "true")]).unwrap();
            accepted(party.call("publish", &[&rows, &dataset[..], time].concat()))?;
            party
                .call("grant", &[("dataset", "d"), ("partner", "self"), ("max_keys", "0"), ("epsilon", "1")])
                .unwrap();
            accepted(
                party.call("plan", &[&rows[..], &[("remote", "self.d"), ("event_time", "until")]].concat()),
            )
        })
        .is_some()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let options =
        ["2026-03-01", "2026-04-01 12:00:00+02", "9.50"].map(|text| field(text.as_bytes())).concat();
    let rows = "a,1,,x,1.25,2026-03-02 10:00,2026-03-03,1 day,1\nb,,7,x,-3.00,2026-03-04T01:02:03.5Z,5 Mar 2026,,true";
    (0..TIMES.len() as u8).map(|time| seed(&[time], [&options, rows.as_bytes()].concat())).collect()
}
