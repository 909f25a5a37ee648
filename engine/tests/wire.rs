//! What crosses the wire inside TLS, and what happens when it is wrong.

mod support;

use std::collections::HashSet;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::sync::{Arc, Mutex};

use psi_connectors::{Client, Connection, Identity, Keypair};
use psi_core::dataset::Manifest;
use psi_core::wire::{Direction, Envelope, Inquiry};
use psi_engine::in_process::Table;
use psi_engine::{Cause, Digest, Result, Server, Url};
use sha2::{Digest as _, Sha512};
use support::{Interrupted, Kind, Party, Relay, Tamper, timeout};

struct Scene {
    querier: Party,
    relay: Arc<Relay>,
    _servers: [Server; 2],
    publisher: Party,
}

fn emails(numbers: std::ops::Range<u32>) -> Vec<String> {
    numbers.map(|n| format!("user{n}@example.com")).collect()
}

impl Scene {
    /// `reveal` may also be "verifiable".
    fn new(reveal: &str) -> Self {
        let publisher = Party::new();
        let querier = Party::new();
        let keypair = Keypair::generate().unwrap();
        let anywhere = Url::parse("127.0.0.1:0").unwrap();
        let middle = keypair.identity().to_string();
        let options = [
            ("name", "d"),
            ("source", "t"),
            ("key", "k"),
            ("kind", "email"),
            ("protocol", "oprf"),
            if reveal == "verifiable" { (reveal, "true") } else { ("reveal", reveal) },
        ];
        publisher.call("publish", &options, &emails(0..300)).unwrap();
        publisher.call("add_partner", &[("name", "q"), ("identity", &middle)], &[]).unwrap();
        let terms = [("dataset", "d"), ("partner", "q"), ("max_keys", "100000"), ("trust", "honest")];
        publisher.call("grant", &terms, &[]).unwrap();
        let real = psi_engine::serve(publisher.db(), &anywhere).unwrap();
        let upstream = (real.url().clone(), Identity::parse(&publisher.identity()).unwrap());
        let relay =
            Arc::new(Relay { keypair, upstream, tamper: Mutex::new(|_, _| ()), seen: Mutex::default() });
        let front = Server::start(&anywhere, relay.clone(), timeout()).unwrap();
        let both = format!("{middle}, {}", publisher.identity());
        let url = front.url().to_string();
        querier.call("add_partner", &[("name", "p"), ("identity", &both), ("url", &url)], &[]).unwrap();
        Self { querier, relay, _servers: [front, real], publisher }
    }

    fn count(&self, tamper: Tamper) -> Result<String> {
        *self.relay.tamper.lock().unwrap() = tamper;
        let arguments = [("remote", "p.d"), ("source", "t"), ("key", "k")];
        self.querier.call("count", &arguments, &emails(200..400)).map(|mut cells| cells.remove(0))
    }

    /// Group `many` has 90 matches and `few` has 10; every key's value is 987654321.
    fn aggregate(&self, tamper: Tamper) -> Result<Vec<String>> {
        *self.relay.tamper.lock().unwrap() = tamper;
        let row = |(at, email)| format!("{email},987654321,{}", if at < 10 { "few" } else { "many" });
        let rows: Vec<_> = emails(200..400).into_iter().enumerate().map(row).collect();
        self.querier.call(
            "aggregate",
            &[
                ("remote", "p.d"),
                ("source", "t"),
                ("key", "k"),
                ("sum", "v"),
                ("group_by", "g"),
                ("protocol", "oprf"),
            ],
            &rows,
        )
    }

    fn seen(&self, kind: Kind) -> Vec<u8> {
        self.relay
            .seen
            .lock()
            .unwrap()
            .iter()
            .filter(|seen| seen.0 == kind)
            .flat_map(|seen| seen.1.clone())
            .collect()
    }
}

#[test]
fn no_key_or_plain_hash_is_sent_and_no_element_twice() {
    for reveal in ["matches", "count"] {
        let scene = Scene::new(reveal);
        (0..2).for_each(|_| assert_eq!(scene.count(|_, _| ()).unwrap(), "100"));
        let all =
            [Kind::Manifest, Kind::Part, Kind::Request, Kind::Answer].map(|kind| scene.seen(kind)).concat();
        let windows: HashSet<_> = all.windows(8).collect();
        for email in emails(0..400) {
            let sha256 = Digest::of(email.as_bytes());
            let hex = sha256.to_string();
            let sha512 = Sha512::digest(&email);
            let twice = Digest::of(&sha256.0);
            for telltale in [email.as_bytes(), &sha256.0, hex.as_bytes(), &sha512, &twice.0] {
                assert!(!windows.contains(&telltale[..8]), "{email} shows under {reveal}");
            }
        }
        let elements = [scene.seen(Kind::Request), scene.seen(Kind::Answer)].concat();
        assert_eq!(elements.chunks(32).collect::<HashSet<_>>().len(), 2 * 2 * 200);
    }
}

#[test]
fn a_count_is_answered_in_sorted_order() {
    let scene = Scene::new("count");
    scene.count(|_, _| ()).unwrap();
    assert!(scene.seen(Kind::Answer).chunks(32).is_sorted());
}

#[test]
fn each_fault_has_its_own_error_and_the_server_goes_on() {
    macro_rules! on {
        ($kind:ident, |$message:ident| $change:expr) => {
            (|kind, $message| {
                if kind == Kind::$kind {
                    $change
                }
            }) as Tamper
        };
    }
    let faults = [
        ("matches", on!(Manifest, |m| m[100] ^= 1), "signature does not match"),
        ("matches", on!(Manifest, |m| m.truncate(50)), "altered or truncated"),
        ("matches", on!(Part, |m| m.truncate(900)), "filter-00000 is truncated"),
        ("matches", on!(Part, |m| m[1500] ^= 1), "filter-00000 was altered"),
        ("matches", on!(Part, |m| m.push(0)), "longer than"),
        ("matches", on!(Request, |m| m[..32].fill(0xff)), "invalid point"),
        ("matches", on!(Request, |m| m[..32].fill(0)), "invalid point"),
        ("matches", on!(Request, |m| m.truncate(33)), "group elements"),
        ("matches", on!(Request, |m| m.extend_from_within(..32)), "more keys than it announced"),
        ("verifiable", on!(Answer, |m| m.copy_within(..32, 32)), "proof fails"),
        ("count", on!(Request, |m| m.copy_within(..32, 32)), "repeats an element"),
        ("matches", on!(Answer, |m| m[..32].fill(0xff)), "invalid point"),
        ("matches", on!(Answer, |m| m.truncate(32)), "1 elements for 200 keys"),
    ];
    for (reveal, fault, expected) in faults {
        let scene = Scene::new(reveal);
        let error = scene.count(fault).unwrap_err();
        assert!(error.message().contains(expected), "{error} lacks {expected}");
        assert_eq!(error.code().cause(), Cause::Peer);
        assert_eq!(scene.count(|_, _| ()).unwrap(), "100");
    }
}

#[test]
fn an_aggregate_sends_no_value_and_no_withheld_figure() {
    let scene = Scene::new("aggregate");
    let cells = scene.aggregate(|_, _| ()).unwrap();
    assert_eq!(
        [&cells[1..5], &cells[18..22]].concat(),
        ["few", "", "", "true", "many", "90", "{88888888890.000000000}", "false"]
    );

    // Epsilon; a zero for the withheld cell; and a one, the count and one ciphertext for the other.
    let answer = scene.seen(Kind::Answer);
    let released = [&[1][..], &90u64.to_be_bytes()].concat();
    assert_eq!(answer.len(), 8 + 1 + (1 + 8 + 64));
    assert!((answer[8] == 0 && answer[9..18] == released) || (answer[8..17] == released && answer[81] == 0));

    // The request is hashes, group numbers and points, and though all values are equal no two points are.
    let request = scene.seen(Kind::Request);
    let entries = request[300 * 12..].chunks(98);
    let points: HashSet<_> =
        entries.clone().flat_map(|entry| [&entry[..32], &entry[34..66], &entry[66..]]).collect();
    assert_eq!(
        (points.len(), entries.clone().all(|entry| entry[32..34] <= [0, 1][..]), entries.is_sorted()),
        (600, true, true)
    );
    let value = psi_kernel::RistrettoPoint::mul_base(&987_654_321u64.into()).compress().0;
    for telltale in [
        &value[..],
        b"987654321",
        &987_654_321u64.to_le_bytes()[..5],
        &987_654_321u64.to_be_bytes()[3..],
        b"many",
    ] {
        assert!(!request.windows(telltale.len()).any(|window| window == telltale));
    }
}

#[test]
fn a_faulty_aggregate_is_refused() {
    let faults: [(Tamper, &str); 5] = [
        (
            |kind, m| {
                if kind == Kind::Request && m.len() > 3600 {
                    m[..32].fill(0)
                }
            },
            "invalid point",
        ),
        (
            |kind, m| {
                if kind == Kind::Request && m.len() == 3600 {
                    m.copy_within(..12, 12)
                }
            },
            "repeats a point",
        ),
        (
            |kind, m| {
                if kind == Kind::Request && m.len() > 3600 {
                    m.copy_within(..98, 98)
                }
            },
            "repeats a point",
        ),
        (
            |kind, m| {
                if kind == Kind::Request && m.len() > 3600 {
                    m[34..66].fill(0xff)
                }
            },
            "encrypted value",
        ),
        (
            |kind, m| {
                if kind == Kind::Answer && m.len() > 8 {
                    m.push(1)
                }
            },
            "not the cells",
        ),
    ];
    let scene = Scene::new("aggregate");
    for (fault, expected) in faults {
        let error = scene.aggregate(fault).unwrap_err();
        assert!(error.message().contains(expected), "{error} lacks {expected}");
    }
    assert!(scene.aggregate(|_, _| ()).is_ok());
}

#[test]
fn a_request_cannot_bring_keys_that_its_receipt_leaves_out() {
    let scene = Scene::new("matches");
    scene.count(|_, _| ()).unwrap();
    let manifest =
        psi_connectors::verify(scene.seen(Kind::Manifest).into(), &[scene.relay.upstream.1]).unwrap();
    let epoch = Manifest::decode(manifest).unwrap().description.epoch;
    let points = scene.seen(Kind::Request);
    let respond = |parts, second: usize| {
        let query_id = "00".into();
        let dataset = "d".into();
        let epoch = epoch.clone();
        let envelope = Envelope {
            direction: Direction::Request,
            query_id,
            dataset,
            epoch,
            keys: 2,
            aggregate: None,
            parts,
            sharing: Default::default(),
            offer: None,
        };
        let blob = |index, point: usize| {
            scene.relay.keypair.sign(&envelope.wrap(index, &points[32 * point..][..32]).unwrap()).unwrap()
        };
        let rows = [blob(0, 0), blob(1, second)].map(|blob| vec![Some(b"part".to_vec()), Some(blob)]);
        let request = Table { rows: rows.into(), ..Table::parse(["part,blob"]) };
        scene.publisher.call_on("respond", &[("partner", "q"), ("source", "t")], request)
    };
    (0..2).for_each(|parts| assert!(respond(parts, 1).unwrap_err().message().contains("not among those")));
    [1, 1, 2].into_iter().for_each(|second| drop(respond(2, second).unwrap()));
    assert_eq!(scene.publisher.call("grants", &[], &[]).unwrap()[9], "204");
}

#[test]
fn a_querier_connects_again_between_calls_and_still_pins_the_identity() {
    let publisher = Party::new();
    let keypair = Keypair::generate().unwrap();
    publisher
        .call("add_partner", &[("name", "q"), ("identity", &keypair.identity().to_string())], &[])
        .unwrap();
    // No other test has this address, so none takes the port in between.
    let mut server = psi_engine::serve(publisher.db(), &Url::parse("127.0.0.2:0").unwrap()).unwrap();
    let url = server.url().clone();
    let pinned = Identity::parse(&publisher.identity()).unwrap();
    let mut client = Client::connect(&url.clone().into(), &keypair, &[pinned], timeout(), 64 << 20).unwrap();
    let inquiry = Inquiry { query_id: "q".into(), operation: "offers".into(), dataset: None };
    for (party, is_pinned) in [(&publisher, true), (&Party::new(), false)] {
        drop(server);
        server = psi_engine::serve(party.db(), &url).unwrap();
        // The first call may come before the client has seen its connection close.
        let offers = client.offers(&inquiry).or_else(|_| client.offers(&inquiry));
        match offers {
            Ok(offers) => assert!(is_pinned && offers.is_empty()),
            Err(error) => assert!(!is_pinned && error.message().contains("wrong identity"), "{error}"),
        }
    }
}

#[test]
fn a_refresh_at_any_moment_of_a_download_fails_no_query() {
    let publisher = Arc::new(Party::new());
    let querier = Party::new();
    let options = [("name", "d"), ("source", "t"), ("key", "k"), ("kind", "email")];
    publisher.call("publish", &options, &emails(0..3000)).unwrap();
    publisher.call("add_partner", &[("name", "q"), ("identity", &querier.identity())], &[]).unwrap();
    publisher.call("grant", &[("dataset", "d"), ("partner", "q"), ("max_keys", "100000")], &[]).unwrap();
    let party = publisher.clone();
    let end = AtomicU32::new(3001);
    let refresh = Arc::new(move || {
        party.call("refresh", &[("name", "d")], &emails(0..end.fetch_add(1, SeqCst))).unwrap();
    });

    let reads_left = Arc::new(AtomicI32::new(-1));
    let mut db = publisher.db();
    let left = reads_left.clone();
    let interruption = refresh.clone();
    db.store = Arc::new(Interrupted(db.store, move || {
        if left.fetch_sub(1, SeqCst) == 0 {
            interruption();
        }
    }));
    let server = psi_engine::serve(db, &Url::parse("127.0.0.1:0").unwrap()).unwrap();
    let identity = publisher.identity();
    let url = server.url().to_string();
    querier.call("add_partner", &[("name", "p"), ("identity", &identity), ("url", &url)], &[]).unwrap();
    let count = || querier.call("count", &[("remote", "p.d"), ("source", "t"), ("key", "k")], &emails(0..9));

    let is_past_the_last_read = |moment: &i32| {
        count().unwrap();
        refresh();
        reads_left.store(*moment, SeqCst);
        assert_eq!(count().unwrap()[0], "9", "before read {moment}");
        reads_left.swap(-1, SeqCst) >= 0
    };
    let reads = (0..).find(is_past_the_last_read).unwrap();
    assert!(reads >= 3, "a delta takes the manifest, the history and a step");
}
