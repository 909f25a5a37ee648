//! Whole queries by files between two engines, aggregates above all. A go-between that both take for their
//! partner edits each blob and signs it again.

use bytes::Bytes;
use psi_connectors::{Keypair, SIGNATURE_BYTES};
use psi_core::dataset::{Manifest, Part};
use psi_core::ipc;
use psi_core::wire::Envelope;
use psi_engine::in_process::{Party, Table};

use crate::accepted;
use crate::edits::Edits;
use crate::input::{Input, seed};

/// Each of the three steps has its JSON, and then two payloads at most.
const EXPORT: u8 = 0;
const REQUEST: u8 = 3;
const RESPONSE: u8 = 6;
const MESSAGES: u8 = 9;

type Arguments = psi_engine::in_process::Arguments<'static>;

/// Parts and their blobs, by turns.
type Cells = Vec<Vec<u8>>;

struct Case {
    dataset: &'static str,
    publish: Arguments,
    grant: Arguments,
    function: &'static str,
    query: Arguments,
}

const GROUPED: Arguments =
    &[("reveal", "aggregate"), ("protocol", "oprf"), ("group_by", "tier"), ("min_group", "1")];
const SUMMED: Arguments =
    &[("protocol", "oprf"), ("sum", "amount"), ("group_by", "tier"), ("max_value", "9")];

const CASES: [Case; 4] = [
    Case {
        dataset: "exact",
        publish: GROUPED,
        grant: &[("min_count", "2"), ("trust", "honest")],
        function: "aggregate",
        query: SUMMED,
    },
    Case {
        dataset: "noisy",
        publish: GROUPED,
        grant: &[("epsilon", "1"), ("max_epsilon", "1000000"), ("min_count", "0"), ("trust", "honest")],
        function: "aggregate",
        query: SUMMED,
    },
    Case { dataset: "shared", publish: &[("share", "tier")], grant: &[], function: "match", query: &[] },
    Case {
        dataset: "counted",
        publish: &[("reveal", "count")],
        grant: &[("trust", "honest")],
        function: "count",
        query: &[],
    },
];

struct World {
    publisher: Party,
    querier: Party,
    go_between: Keypair,
    exports: Vec<Cells>,
}

thread_local! {
    static WORLD: World = World::new();
}

pub fn run(data: &[u8]) -> bool {
    let mut input = Input(data);
    let number = usize::from(input.byte()) % CASES.len();
    let edits = Edits::read(input, MESSAGES);
    WORLD.with(|world| {
        let remote = format!("other.{}", CASES[number].dataset);
        let answered = world.query(&CASES[number], &remote, &world.exports[number], &edits);
        accepted(call(&world.querier, "purge", &[("remote", &remote)], &[]));
        answered.is_some()
    })
}

impl World {
    fn new() -> Self {
        let publisher = party();
        let querier = party();
        let go_between = Keypair::generate().unwrap();
        for party in [&publisher, &querier] {
            let identity = go_between.identity().to_string();
            call(party, "add_partner", &[("name", "other"), ("identity", &identity)], &[]).unwrap();
        }
        let exports = CASES.iter().map(|&Case { dataset, publish, grant, .. }| {
            let source = [("name", dataset), ("source", "t"), ("key", "key"), ("kind", "exact")];
            call(&publisher, "publish", &[&source, publish].concat(), &[]).unwrap();
            // What one input spends is soon free again.
            let budget = [("max_keys", "1e18"), ("max_queries", "1e18"), ("period", "1 second")];
            let terms = [&[("dataset", dataset), ("partner", "other")], &budget[..], grant].concat();
            call(&publisher, "grant", &terms, &[]).unwrap();
            call(&publisher, "export", &[("dataset", dataset), ("partner", "other")], &[]).unwrap()
        });
        Self { exports: exports.collect(), publisher, querier, go_between }
    }

    fn query(&self, case: &Case, remote: &str, export: &Cells, edits: &Edits) -> Option<Cells> {
        let from_other = [("partner", "other"), ("source", "blobs")];
        let asking = [&[("remote", remote), ("source", "t"), ("key", "key")], case.query].concat();
        accepted(call(&self.querier, "import", &from_other, &self.edit_export(export, edits)?))?;
        let request = accepted(call(&self.querier, "request", &asking, &[]))?;
        let request = self.edit_bundle(&request, edits, REQUEST)?;
        let response = accepted(call(&self.publisher, "respond", &from_other, &request))?;
        let response = self.edit_bundle(&response, edits, RESPONSE)?;
        let asking = [&asking[..], &[("response", "blobs")]].concat();
        accepted(call(&self.querier, case.function, &asking, &response))
    }

    fn edit_export(&self, export: &Cells, edits: &Edits) -> Option<Cells> {
        // The terms name the manifest, which is about to change. They only inform, so they can be left out.
        let rows = export.chunks(2).filter(|row| row[0] != b"terms");
        let (manifests, parts): (Vec<_>, Vec<_>) = rows.partition(|row| row[0] == Manifest::NAME.as_bytes());
        let mut manifest = Manifest::decode(unsigned(&manifests[0][1])).unwrap();
        let mut cells = Vec::new();
        let parameters = edits.apply(EXPORT, &serde_json::to_vec(&manifest.description.parameters).unwrap());
        manifest.description.parameters = serde_json::from_slice(&parameters).ok()?;
        for ((number, row), part) in (EXPORT + 1..).zip(parts).zip(&mut manifest.parts) {
            let payload = edits.apply(number, &ipc::read_payload(row[1].clone().into()).unwrap().1);
            let blob;
            (*part, blob) = Part::encode(&manifest.description, part.name.clone(), &payload).ok()?;
            cells.extend([row[0].clone(), blob]);
        }
        cells.extend([Manifest::NAME.into(), self.go_between.sign(&manifest.encode().unwrap()).unwrap()]);
        Some(cells)
    }

    fn edit_bundle(&self, bundle: &Cells, edits: &Edits, first: u8) -> Option<Cells> {
        let mut cells = Vec::new();
        for (number, row) in (first + 1..).zip(bundle.chunks(2)) {
            let (envelope, index, message) = Envelope::unwrap(unsigned(&row[1])).unwrap();
            let json = edits.apply(first, &serde_json::to_vec(&envelope).unwrap());
            let blob =
                serde_json::from_slice::<Envelope>(&json).ok()?.wrap(index, &edits.apply(number, &message));
            cells.extend([row[0].clone(), self.go_between.sign(&blob.unwrap()).unwrap()]);
        }
        Some(cells)
    }
}

fn unsigned(blob: &[u8]) -> Bytes {
    Bytes::copy_from_slice(&blob[..blob.len() - SIGNATURE_BYTES])
}

/// Both sides have the same keys.
fn party() -> Party {
    let mut party = Party::new(None).unwrap();
    party.settings.threads = 1;
    party.settings.memory_limit = 16 << 20;
    party.put("t", Table::parse(["key,tier,amount", "a,x,1", "b,x,5", "c,y,9"]));
    party
}

/// The cells of a call's result, with `blobs` as the table of that name.
fn call(
    party: &Party,
    function: &str,
    arguments: &[(&str, &str)],
    blobs: &[Vec<u8>],
) -> psi_core::Result<Cells> {
    let rows = blobs.chunks(2).map(|row| row.iter().cloned().map(Some).collect()).collect();
    party.put("blobs", Table { rows, ..Table::parse(["part,blob"]) });
    let result = party.call(function, arguments)?;
    Ok(result.rows.into_iter().flatten().map(Option::unwrap_or_default).collect())
}

pub fn seeds() -> Vec<Vec<u8>> {
    (0..CASES.len() as u8).map(|case| seed(&[case], Edits::idle(MESSAGES))).collect()
}
