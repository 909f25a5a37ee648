//! Every protocol and mode against a plain join, between two whole parties in this process.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use psi_core::policy::Reveal;
use psi_core::registry::{Capability, PROTOCOLS, Protocol};
use psi_engine::in_process::{Arguments, MemoryNetwork, Party, Table};
use psi_engine::{Cause, Result};

/// Each person is a number. `None` is a row without a key.
type People = Vec<Option<u32>>;

struct Pair {
    publisher: Party,
    querier: Party,
    protocol: &'static Protocol,
    theirs: People,
    ours: People,
}

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Online,
    Files,
}

fn people(numbers: impl IntoIterator<Item = u32>) -> People {
    numbers.into_iter().map(Some).collect()
}

/// The publisher's people and the querier's. Each case is a refresh from the one before.
fn cases() -> Vec<(People, People)> {
    let with_gap = |before: &[u32], after: &[u32]| {
        [people(before.to_vec()), vec![None], people(after.to_vec())].concat()
    };
    vec![
        (people([]), people([])),
        (people([]), people([1, 2])),
        (people([1, 2]), people([])),
        (people([7]), people([7])),
        (people([7]), people([8])),
        (people([1, 2]), people([2, 3])),
        (people(0..300), people([5, 299, 300])),
        (people([5, 150, 999]), people(0..200)),
        (with_gap(&[1, 1, 2], &[3, 3, 3]), with_gap(&[3, 3], &[4, 4, 1])),
        (people(0..45), people(45..90)),
        (people(0..81), people(0..81)),
    ]
}

/// A row has its position, its person's address and number, and the number's remainders by 2 and by 3.
fn table(people: &People) -> Table {
    let line = |(at, person): (usize, &Option<u32>)| match person {
        Some(n) => format!("{at},user{n}@example.com,{n},{},{}", n % 2, n % 3),
        None => format!("{at},,,,"),
    };
    Table::parse(["id,email,n,half,third".to_owned()].into_iter().chain(people.iter().enumerate().map(line)))
}

fn sorted(table: &Table, columns: &[&str]) -> Vec<String> {
    let mut lines = table.lines(columns).unwrap();
    lines.sort();
    lines
}

impl Pair {
    /// The publisher has granted an empty dataset, made with `options`.
    fn new(protocol: &'static Protocol, options: Arguments) -> Self {
        let network = Arc::new(MemoryNetwork::default());
        let [publisher, querier] = [(); 2].map(|()| Party::new(Some(network.clone())).unwrap());
        let identity =
            |party: &Party| party.call("identity", &[]).unwrap().lines(&["identity"]).unwrap().remove(0);
        publisher.call("add_partner", &[("name", "acme"), ("identity", &identity(&querier))]).unwrap();
        querier
            .call("add_partner", &[("name", "bigco"), ("identity", &identity(&publisher)), ("url", "bigco")])
            .unwrap();
        publisher.call("serve", &[("address", "bigco")]).unwrap();

        let mut pair = Self { publisher, querier, protocol, theirs: Vec::new(), ours: Vec::new() };
        pair.fill(Vec::new(), Vec::new());
        pair.publish(options).unwrap();
        let mut terms = vec![("dataset", "d"), ("partner", "acme"), ("max_keys", "1e9"), ("trust", "honest")];
        terms.extend(options.contains(&("reveal", "aggregate")).then_some(("min_count", "0")));
        pair.publisher.call("grant", &terms).unwrap();
        pair
    }

    fn fill(&mut self, theirs: People, ours: People) {
        self.publisher.put("customers", table(&theirs));
        self.querier.put("leads", table(&ours));
        self.theirs = theirs;
        self.ours = ours;
    }

    /// An option that comes later takes the place of an earlier one.
    fn publish(&self, options: Arguments) -> Result<Table> {
        let mut usual = vec![("name", "d"), ("source", "customers"), ("key", "email"), ("kind", "email")];
        usual.push(("protocol", self.protocol.name));
        usual.extend(self.protocol.foreign.is_some().then_some(("max_query_keys", "10000")));
        self.publisher.call("publish", &[&usual, options].concat())
    }

    fn refresh(&mut self, theirs: People, ours: People) {
        self.fill(theirs, ours);
        self.publisher.call("refresh", &[("name", "d"), ("max_removed", "1")]).unwrap();
    }

    /// `options` are those that a request takes too.
    fn ask(&self, route: Route, function: &str, options: Arguments, more: Arguments) -> Table {
        let usual =
            [("remote", "bigco.d"), ("source", "leads"), ("key", "email"), ("protocol", self.protocol.name)];
        let mut arguments = [&usual, options].concat();
        if route == Route::Files {
            self.exchange_files(&arguments);
            arguments.push(("response", "blobs"));
        }
        arguments.extend(more);
        self.querier.call(function, &arguments).unwrap()
    }

    /// Leaves the response in the querier's table `blobs`.
    fn exchange_files(&self, request: Arguments) {
        let mut import = vec![("partner", "bigco"), ("source", "blobs")];
        let reveal = self.publisher.call("datasets", &[]).unwrap().lines(&["reveal"]).unwrap().remove(0);
        if self.protocol.foreign.is_some() {
            import.extend([("dataset", "d"), ("kind", "email"), ("reveal", &reveal)]);
        }
        self.querier
            .put("blobs", self.publisher.call("export", &[("dataset", "d"), ("partner", "acme")]).unwrap());
        self.querier.call("import", &import).unwrap();
        self.publisher.put("blobs", self.querier.call("request", request).unwrap());
        let response =
            self.publisher.call("respond", &[("partner", "acme"), ("source", "blobs"), ("dataset", "d")]);
        self.querier.put("blobs", response.unwrap());
    }

    fn routes(&self) -> Vec<Route> {
        let has_files = self.protocol.can(Capability::Files) || self.protocol.foreign.is_some();
        [Route::Online].into_iter().chain(has_files.then_some(Route::Files)).collect()
    }

    /// The position and the person of each of the querier's rows that a plain join keeps.
    fn plain_join(&self) -> Vec<(usize, u32)> {
        let theirs: BTreeSet<_> = self.theirs.iter().flatten().collect();
        let rows = self.ours.iter().enumerate().filter_map(|(at, person)| Some((at, (*person)?)));
        rows.filter(|(_, person)| theirs.contains(person)).collect()
    }

    fn check_join(&self, route: Route) {
        let expected: Vec<_> = self.plain_join().iter().map(|(at, _)| at.to_string()).collect();
        let found = self.ask(route, "join", &[], &[]).lines(&["id"]).unwrap();
        assert_eq!(found, expected, "{}", self.protocol.name);
    }

    fn keys_spent(&self) -> u64 {
        self.publisher.call("grants", &[]).unwrap().lines(&["keys_spent"]).unwrap()[0].parse().unwrap()
    }
}

fn joins_like_plain_sql(mut pair: Pair) {
    for (theirs, ours) in cases() {
        pair.refresh(theirs, ours);
        pair.routes().into_iter().for_each(|route| pair.check_join(route));
    }

    pair.fill(people(0..81), vec![Some(80), Some(81), Some(80), None]);
    let before = pair.keys_spent();
    let counted = pair.ask(Route::Online, "count", &[("pad_to", "9")], &[]);
    assert_eq!(sorted(&counted, &["matches", "keys", "skipped"]), ["1,2,1"]);
    assert_eq!(pair.keys_spent() - before, pair.protocol.charge_for(9));
    let matched = pair.ask(Route::Online, "match", &[], &[("id", "id"), ("all_rows", "true")]);
    assert_eq!(sorted(&matched, &["id", "status"]), ["0,matched", "1,unmatched", "2,matched", "3,skipped"]);

    assert_eq!(sorted(&pair.publisher.call("rotate", &[("name", "d")]).unwrap(), &["added"]), ["0"]);
    pair.fill(people(0..81), people(70..100));
    pair.check_join(Route::Online);
    for party in [&pair.publisher, &pair.querier] {
        assert!(
            sorted(&party.call("audit", &[]).unwrap(), &["outcome"]).iter().all(|outcome| outcome == "ok")
        );
    }
}

fn each_with(is_fit: impl Fn(&Protocol) -> bool) -> impl Iterator<Item = &'static Protocol> {
    PROTOCOLS.iter().filter(move |protocol| is_fit(protocol))
}

fn joins(protocol: &Protocol) -> bool {
    protocol.reveals.contains(&Reveal::Matches)
}

#[test]
fn every_protocol_joins() {
    each_with(joins).for_each(|protocol| joins_like_plain_sql(Pair::new(protocol, &[])));
}

#[test]
fn every_filter_joins() {
    for protocol in ["oprf", "dh"].map(|name| Protocol::named(name).unwrap()) {
        for filter in ["cuckoo", "bloom"] {
            joins_like_plain_sql(Pair::new(protocol, &[("filter", filter)]));
        }
    }
    each_with(|protocol| protocol.can(Capability::Proofs))
        .for_each(|protocol| joins_like_plain_sql(Pair::new(protocol, &[("verifiable", "true")])));
}

#[test]
fn large_and_very_unequal_sets_join() {
    for protocol in each_with(joins) {
        // Enough for several batches of every kind.
        let many = match protocol.name {
            "spot_fast" | "spot_low" => 300_000,
            "rsa" => 600,
            "garbled_aes" => 4000,
            _ => 20_000,
        };
        let mut pair = Pair::new(protocol, &[]);
        for (theirs, ours) in [(many, 3), (3, many / 4), (many / 8, many / 8 + 1)] {
            pair.refresh(people((0..theirs).map(|n| 2 * n)), people((0..ours).map(|n| 3 * n)));
            pair.check_join(Route::Online);
        }
    }
}

#[test]
fn shared_columns_come_with_their_keys() {
    for protocol in each_with(|protocol| protocol.can(Capability::SharedColumns)) {
        let mut pair = Pair::new(protocol, &[("share", "third")]);
        pair.refresh(people(0..40), people(30..50));
        let expected: Vec<_> =
            pair.plain_join().iter().map(|(_, n)| format!(r#"{n},{{"third":"{}"}}"#, n % 3)).collect();
        for route in pair.routes() {
            assert_eq!(sorted(&pair.ask(route, "match", &[], &[("id", "n")]), &["id", "shared"]), expected);
        }
    }
}

#[test]
fn a_row_matches_by_its_first_alternative_that_does() {
    for protocol in each_with(|protocol| joins(protocol) && protocol.foreign.is_none()) {
        let mut pair = Pair::new(protocol, &[("key", "email | n"), ("kind", "email | exact")]);
        pair.refresh(people(990..1000), Vec::new());
        pair.querier
            .put("leads", Table::parse(["id,e,n", "1,user995@example.com,996", "2,,996", "3,a@b.example,5"]));
        let found = pair.ask(Route::Online, "match", &[("key", "e | n")], &[("id", "id")]);
        assert_eq!(sorted(&found, &["id", "matched_on"]), ["1,e", "2,n"]);
    }
}

#[test]
fn counts_equal_plain_ones() {
    for protocol in each_with(|protocol| protocol.reveals.contains(&Reveal::Count)) {
        let mut pair = Pair::new(protocol, &[("reveal", "count")]);
        for (theirs, ours) in cases() {
            pair.refresh(theirs, ours);
            let common: BTreeSet<_> = pair.plain_join().into_iter().map(|(_, person)| person).collect();
            for route in pair.routes() {
                assert_eq!(
                    sorted(&pair.ask(route, "count", &[], &[]), &["matches"]),
                    [common.len().to_string()]
                );
            }
        }
    }
}

#[test]
fn aggregates_equal_plain_ones() {
    each_with(|protocol| protocol.reveals.contains(&Reveal::Aggregate)).for_each(aggregates_like_plain_sql);
}

fn aggregates_like_plain_sql(protocol: &'static Protocol) {
    let options = [("reveal", "aggregate"), ("group_by", "half"), ("min_group", "1")];
    let mut pair = Pair::new(protocol, &options);
    for (theirs, ours) in cases() {
        pair.refresh(theirs, ours);
        let mut cells = BTreeMap::<_, (BTreeSet<u32>, u32)>::new();
        for (_, n) in pair.plain_join() {
            let (persons, sum) = cells.entry((n % 2, n % 3)).or_default();
            persons.insert(n);
            *sum += n;
        }
        let line = |((half, third), (persons, sum)): (_, (BTreeSet<_>, _))| {
            format!("{},{half},{third},{{{sum}.000000000}}", persons.len())
        };
        let expected: BTreeSet<_> = cells.into_iter().map(line).collect();
        for route in pair.routes() {
            let found = pair.ask(route, "aggregate", &[("sum", "n"), ("group_by", "third")], &[]);
            let lines = sorted(&found, &["matches", "publisher_group", "querier_group", "sums"]);
            assert_eq!(
                lines.into_iter().filter(|line| !line.starts_with("0,")).collect::<BTreeSet<_>>(),
                expected
            );
        }
    }
}

#[test]
fn what_a_protocol_cannot_do_is_refused_without_a_charge() {
    for protocol in each_with(|protocol| joins(protocol) && protocol.name != Protocol::DEFAULT) {
        let pair = Pair::new(protocol, &[]);
        let name = protocol.name;
        let refusal = pair
            .querier
            .call("join", &[("remote", "bigco.d"), ("source", "leads"), ("key", "email"), ("pad_to", "5")]);
        assert_eq!(refusal.is_ok(), protocol.implied_for.contains(&Reveal::Matches));
        if let Err(refusal) = refusal {
            assert!(refusal.message().contains(&format!("uses protocol '{name}', not 'oprf'")), "{refusal}");
            assert_eq!((refusal.code().cause(), pair.keys_spent()), (Cause::Policy, 0));
        }

        let hidden = Reveal::ALL.into_iter().filter(|reveal| !protocol.reveals.contains(reveal));
        for option in hidden.map(|reveal| ("reveal", reveal.name())).chain([("verifiable", "true")]) {
            let refusal = pair.publish(&[("name", "other"), option]).unwrap_err();
            assert!(refusal.message().contains(&format!("needs protocol 'oprf', not '{name}'")), "{refusal}");
        }
        let exported = pair.publisher.call("export", &[("dataset", "d")]);
        assert_eq!(exported.is_ok(), pair.routes().contains(&Route::Files), "{name}");
    }
}
