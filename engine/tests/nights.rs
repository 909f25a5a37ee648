//! Random nights of a standing partnership, each held to a plain join.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use psi_engine::in_process::{Arguments, MemoryNetwork, Party, Table};

const PEOPLE: u8 = 24;
const COLUMN_LISTS: [&str; 4] = ["", "tier", "note", "tier, note"];

#[derive(Debug, Clone)]
enum Event {
    /// The publisher's rows: a person, and a number that gives its columns.
    Refresh(BTreeSet<(u8, u8)>),
    Rotate,
    Grant {
        columns: usize,
        mutual: bool,
    },
    RevokeAndGrant,
    Purge,
    Ask {
        people: BTreeSet<u8>,
        remember: bool,
        by_files: bool,
    },
}

struct Partnership {
    publisher: Party,
    querier: Party,
    rows: BTreeSet<(u8, u8)>,
    columns: &'static str,
    mutual: bool,
    /// The people whose answers the querier should have kept.
    kept: BTreeSet<u8>,
    spent: usize,
}

fn event() -> impl Strategy<Value = Event> {
    let ask = (btree_set(0..PEOPLE, 0..16), proptest::bool::weighted(0.7), any::<bool>());
    prop_oneof![
        3 => btree_set((0..PEOPLE, 0..6u8), 0..30).prop_map(Event::Refresh),
        1 => Just(Event::Rotate),
        2 => (0..COLUMN_LISTS.len(), any::<bool>()).prop_map(|(columns, mutual)| Event::Grant { columns, mutual }),
        1 => Just(Event::RevokeAndGrant),
        1 => Just(Event::Purge),
        7 => ask.prop_map(|(people, remember, by_files)| Event::Ask { people, remember, by_files }),
    ]
}

/// Notes differ much in length, so records take differing numbers of cells.
fn values(number: u8) -> BTreeMap<&'static str, String> {
    [("tier", format!("t{}", number % 2)), ("note", "n".repeat(1 + 13 * usize::from(number)))].into()
}

fn lines(table: &Table, columns: &[&str]) -> BTreeSet<String> {
    let lines = table.lines(columns).unwrap();
    let distinct = BTreeSet::from_iter(lines.clone());
    assert_eq!(distinct.len(), lines.len());
    distinct
}

impl Partnership {
    fn new() -> Self {
        let network = Arc::new(MemoryNetwork::default());
        let [publisher, querier] = [(); 2].map(|()| Party::new(Some(network.clone())).unwrap());
        let identity =
            |party: &Party| party.call("identity", &[]).unwrap().lines(&["identity"]).unwrap().remove(0);
        publisher.call("add_partner", &[("name", "q"), ("identity", &identity(&querier))]).unwrap();
        querier
            .call("add_partner", &[("name", "p"), ("identity", &identity(&publisher)), ("url", "p")])
            .unwrap();
        publisher.call("serve", &[("address", "p")]).unwrap();
        let rows = (0..12).map(|person| (person, person % 6)).collect();
        let partnership = Self {
            publisher,
            querier,
            rows,
            columns: "tier",
            mutual: false,
            kept: BTreeSet::new(),
            spent: 0,
        };
        partnership.publish();
        partnership.grant();
        partnership
    }

    fn publish(&self) {
        let line = |(person, number): &(u8, u8)| {
            format!("{person},{},{}", values(*number)["tier"], values(*number)["note"])
        };
        self.publisher
            .put("t", Table::parse(["k,tier,note".to_owned()].into_iter().chain(self.rows.iter().map(line))));
        let options = [
            ("name", "d"),
            ("source", "t"),
            ("key", "k"),
            ("kind", "exact"),
            ("share", "tier, note"),
            ("on_duplicate", "all"),
            ("max_share_bytes", "1000"),
            ("verifiable", "true"),
            ("on_exists", "refresh"),
            ("max_removed", "1"),
        ];
        self.publisher.call("publish", &options).unwrap();
    }

    fn grant(&self) {
        let mutual = self.mutual.to_string();
        let terms = [
            ("dataset", "d"),
            ("partner", "q"),
            ("max_keys", "1e6"),
            ("share", self.columns),
            ("mutual", &mutual),
        ];
        self.publisher.call("grant", &terms).unwrap();
    }

    fn live(&mut self, event: Event) {
        match event {
            Event::Refresh(rows) => {
                self.rows = rows;
                self.publish();
            }
            Event::Rotate => {
                self.publisher.call("rotate", &[("name", "d")]).unwrap();
                self.kept.clear();
            }
            Event::Grant { columns, mutual } => {
                self.columns = COLUMN_LISTS[columns];
                self.mutual = mutual;
                self.grant();
            }
            Event::RevokeAndGrant => {
                self.publisher.call("revoke", &[("dataset", "d"), ("partner", "q")]).unwrap();
                self.grant();
            }
            Event::Purge => {
                self.querier.call("purge", &[("remote", "p.d")]).unwrap();
                self.kept.clear();
            }
            Event::Ask { people, remember, by_files } => self.ask(&people, remember, by_files),
        }
    }

    fn ask(&mut self, people: &BTreeSet<u8>, remember: bool, by_files: bool) {
        let own_rows = people.iter().map(|person| format!("{person},own{person}"));
        self.querier.put("t", Table::parse(["k,own".to_owned()].into_iter().chain(own_rows)));
        let mut query = vec![("remote", "p.d"), ("source", "t"), ("key", "k")];
        query.extend(remember.then_some(("remember", "true")));
        let agreement: Arguments =
            if self.mutual { &[("mutual", "true"), ("max_publisher_keys", "1000")] } else { &[] };
        let found = if by_files {
            self.ask_by_files(&query, agreement)
        } else {
            let share: Arguments = if self.mutual { &[("share", "own")] } else { &[] };
            self.querier.call("match", &[&query, agreement, share].concat()).unwrap()
        };

        let common = self.rows.iter().filter(|(person, _)| people.contains(person));
        let expected = common.clone().map(|(person, number)| format!("{person},{}", self.shared(*number)));
        assert_eq!(lines(&found, &["id", "shared"]), expected.collect());
        if self.mutual {
            let reported = self
                .publisher
                .call("matched", &[("dataset", "d"), ("partner", "q"), ("source", "t")])
                .unwrap();
            let expected = common.map(|(person, _)| format!(r#"{person},{{"own":"own{person}"}}"#));
            assert_eq!(lines(&reported, &["id", "shared"]), expected.collect());
        }

        self.spent += people.iter().filter(|person| !(remember && self.kept.contains(person))).count();
        if remember {
            self.kept.extend(people);
        }
        assert_eq!(
            lines(&self.publisher.call("grants", &[]).unwrap(), &["keys_spent"]),
            [self.spent.to_string()].into()
        );
    }

    fn ask_by_files(&self, query: Arguments, agreement: Arguments) -> Table {
        let Self { publisher, querier, .. } = self;
        querier.put("blobs", publisher.call("export", &[("dataset", "d"), ("partner", "q")]).unwrap());
        querier.call("import", &[("partner", "p"), ("source", "blobs")]).unwrap();
        publisher.put("blobs", querier.call("request", &[query, agreement].concat()).unwrap());
        querier.put("blobs", publisher.call("respond", &[("partner", "q"), ("source", "blobs")]).unwrap());
        if self.mutual {
            let options = [("response", "blobs"), ("max_publisher_keys", "1000"), ("share", "own")];
            publisher.put("blobs", querier.call("report", &[&query[..3], &options].concat()).unwrap());
            publisher.call("take_report", &[("partner", "q"), ("source", "blobs")]).unwrap();
        }
        querier.call("match", &[query, &[("response", "blobs")]].concat()).unwrap()
    }

    fn shared(&self, number: u8) -> String {
        let field = |name| format!(r#""{name}":"{}""#, values(number)[name]);
        match self.columns {
            "" => String::new(),
            columns => format!("{{{}}}", columns.split(", ").map(field).collect::<Vec<_>>().join(",")),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), max_shrink_iters: 20, ..Default::default() })]

    #[test]
    fn every_night_equals_a_plain_join_and_pays_only_for_new_keys(events in vec(event(), 14)) {
        let mut partnership = Partnership::new();
        events.into_iter().for_each(|event| partnership.live(event));
    }
}
