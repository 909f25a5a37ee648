//! A mutual result against a partner that alters its files, and signs them again.

use std::collections::BTreeSet;

use bytes::Bytes;
use psi_connectors::{Keypair, SIGNATURE_BYTES};
use psi_core::dataset::cells::{ADDRESS_BYTES, Cells};
use psi_core::dataset::{Form, Manifest, Part};
use psi_core::wire::Envelope;
use psi_engine::Result;
use psi_engine::in_process::{Party, Table};

const QUERY: [(&str, &str); 3] = [("remote", "p.d"), ("source", "t"), ("key", "k")];
const LIMIT: (&str, &str) = ("max_publisher_keys", "100");
const OTHER_KEY_OR_PROOFS: &str = "another public key, or has gained or lost its proofs";

/// A receipt, a nonce and an authenticator, after a length.
const EMPTY_ENTRY_BYTES: usize = 4 + 16 + 40;

/// The publisher has the keys 0 to 19, and the querier 15 to 24.
struct Scene {
    publisher: Party,
    querier: Party,
}

fn numbers(keys: impl IntoIterator<Item = u32>) -> Table {
    Table::parse(["k".to_owned()].into_iter().chain(keys.into_iter().map(|key| key.to_string())))
}

fn table(blobs: impl IntoIterator<Item = (String, Vec<u8>)>) -> Table {
    let rows = blobs.into_iter().map(|(name, blob)| vec![Some(name.into_bytes()), Some(blob)]);
    Table { rows: rows.collect(), ..Table::parse(["part,blob"]) }
}

fn blob(table: &Table, name: &str) -> Bytes {
    let row = table.rows.iter().find(|row| row[0].as_deref() == Some(name.as_bytes())).unwrap();
    row[1].clone().unwrap().into()
}

fn unsigned(blob: Bytes) -> Bytes {
    blob.slice(..blob.len() - SIGNATURE_BYTES)
}

fn opened(blobs: &Table, name: &str) -> (Envelope, Vec<u8>) {
    let (envelope, _, message) = Envelope::unwrap(unsigned(blob(blobs, name))).unwrap();
    (envelope, message.to_vec())
}

fn signed(by: &Keypair, envelope: &Envelope, messages: &[&[u8]]) -> Table {
    let each = (0..).zip(messages).map(|(index, message)| {
        (envelope.part_name(index), by.sign(&envelope.wrap(index, message).unwrap()).unwrap())
    });
    table(each)
}

fn keypair(party: &Party) -> Keypair {
    party.db().keypair().unwrap()
}

impl Scene {
    fn new() -> Self {
        let [publisher, querier] = [(); 2].map(|()| Party::new(None).unwrap());
        for (party, name, other) in [(&publisher, "q", &querier), (&querier, "p", &publisher)] {
            party
                .call("add_partner", &[("name", name), ("identity", &keypair(other).identity().to_string())])
                .unwrap();
        }
        publisher.put("t", numbers(0..20));
        querier.put("t", numbers(15..25));
        // Nearly half of all keys pass this filter, so a report that went by it would show.
        let options = [
            ("name", "d"),
            ("source", "t"),
            ("key", "k"),
            ("kind", "exact"),
            ("verifiable", "true"),
            ("fpr", "0.5"),
        ];
        publisher.call("publish", &options).unwrap();
        publisher
            .call("grant", &[("dataset", "d"), ("partner", "q"), ("max_keys", "1e6"), ("mutual", "true")])
            .unwrap();
        let scene = Self { publisher, querier };
        scene.import_altered(|_, _| ());
        scene
    }

    /// Gives the cells' one part as it was imported.
    fn import_altered(&self, alter: impl FnOnce(&mut Cells, &mut Vec<u8>)) -> Vec<u8> {
        let export = self.publisher.call("export", &[("dataset", "d"), ("partner", "q")]).unwrap();
        let mut manifest = Manifest::decode(unsigned(blob(&export, "manifest"))).unwrap();
        let mut entries = manifest.parts[1].decode(blob(&export, "cells-00000")).unwrap().to_vec();
        let Form::Cells { cells, .. } = &mut manifest.description.parameters.form else {
            panic!("it has no cells")
        };
        alter(cells, &mut entries);
        let (part, cells) = Part::encode(&manifest.description, "cells-00000".into(), &entries).unwrap();
        manifest.parts[1] = part;
        let blobs = [
            ("manifest", keypair(&self.publisher).sign(&manifest.encode().unwrap()).unwrap()),
            ("filter-00000", blob(&export, "filter-00000").into()),
            ("cells-00000", cells),
        ];
        self.import(table(blobs.map(|(name, blob)| (name.to_owned(), blob))));
        entries
    }

    /// Makes the grant an ordinary one, and gives the export that was imported.
    fn import_one_sided(&self) -> Table {
        self.publisher.call("grant", &[("dataset", "d"), ("partner", "q"), ("mutual", "false")]).unwrap();
        let export = self.publisher.call("export", &[("dataset", "d")]).unwrap();
        self.import(export.clone());
        export
    }

    fn import_without_proofs(&self, export: &Table, keeps_key: bool) {
        let mut manifest = Manifest::decode(unsigned(blob(export, "manifest"))).unwrap();
        let parameters = &mut manifest.description.parameters;
        let key = serde_json::to_value(parameters.public_key.take()).unwrap();
        parameters.setup = hex::decode(key.as_str().unwrap()).unwrap();
        parameters.setup[0] ^= u8::from(!keeps_key);
        let altered = keypair(&self.publisher).sign(&manifest.encode().unwrap()).unwrap();
        self.import(table([("manifest".to_owned(), altered)]));
    }

    fn import(&self, blobs: Table) {
        self.querier.put("blobs", blobs);
        self.querier.call("import", &[("partner", "p"), ("source", "blobs")]).unwrap();
    }

    fn request(&self) -> Result<Table> {
        self.querier.call("request", &[&QUERY[..], &[("mutual", "true"), LIMIT]].concat())
    }

    fn respond(&self, request: Table) -> Result<Table> {
        self.publisher.put("blobs", request);
        self.publisher.call("respond", &[("partner", "q"), ("source", "blobs")])
    }

    fn count(&self, response: Table) -> Result<Table> {
        self.querier.put("blobs", response);
        self.querier.call("count", &[&QUERY[..], &[("response", "blobs")]].concat())
    }

    fn report_of(&self, response: Table) -> Result<Table> {
        self.querier.put("blobs", response);
        self.querier.call("report", &[&QUERY[..], &[("response", "blobs"), LIMIT]].concat())
    }

    fn report(&self) -> Table {
        self.report_of(self.respond(self.request().unwrap()).unwrap()).unwrap()
    }

    /// How many matches the publisher accepts.
    fn take(&self, report: Table) -> Result<String> {
        self.publisher.put("blobs", report);
        let taken = self.publisher.call("take_report", &[("partner", "q"), ("source", "blobs")])?;
        Ok(taken.lines(&["matches"])?.remove(0))
    }
}

#[test]
fn a_filter_without_cells_gives_an_empty_report() {
    let scene = Scene::new();
    scene.querier.put("t", numbers(0..200));
    assert_eq!(opened(&scene.report(), "report-00000").1.len(), 20 * EMPTY_ENTRY_BYTES);
    scene.import_altered(|cells, entries| {
        cells.count = 0;
        entries.clear();
    });
    assert!(opened(&scene.report(), "report-00000").1.is_empty());
}

#[test]
fn malformed_or_uncounted_cells_are_refused_before_any_key_is_sent() {
    type Fault = fn(&mut Cells, &mut Vec<u8>);
    let faults: [(Fault, &str); 4] = [
        (|cells, entries| entries.rotate_left(cells.entry_bytes()), "malformed"),
        (|_, entries| entries.push(0), "malformed"),
        (|cells, _| cells.count = 3, "has 20 cells, and claims 3"),
        (
            |cells, entries| {
                cells.count = 101;
                entries.resize(cells.bytes() as usize, 0);
            },
            "over max_publisher_keys",
        ),
    ];
    for (fault, expected) in faults {
        let scene = Scene::new();
        scene.import_altered(fault);
        for keys in [0..0, 0..20, 100..120] {
            scene.querier.put("t", numbers(keys));
            let error = scene.request().unwrap_err();
            assert!(error.message().contains(expected), "{error}");
        }
    }
}

#[test]
fn a_wrong_answer_gives_no_report() {
    let scene = Scene::new();
    let response = scene.respond(scene.request().unwrap()).unwrap();
    let (envelope, secret) = opened(&response, "response-00000");
    let (_, mut answer) = opened(&response, "response-00001");
    answer[..64].rotate_left(32);
    let error =
        scene.report_of(signed(&keypair(&scene.publisher), &envelope, &[&secret, &answer])).unwrap_err();
    assert!(error.message().contains("proof"), "{error}");
}

#[test]
fn a_query_that_does_not_agree_is_refused() {
    let scene = Scene::new();
    let (mut envelope, message) = opened(&scene.request().unwrap(), "request-00000");
    envelope.sharing.agrees_to_report = false;
    let error = scene.respond(signed(&keypair(&scene.querier), &envelope, &[&message])).unwrap_err();
    assert!(error.message().contains("does not agree"), "{error}");
}

#[test]
fn receipts_from_addresses_or_from_another_query_are_dropped() {
    let scene = Scene::new();
    let cells = scene.import_altered(|_, _| ());
    let (_, earlier) = opened(&scene.report(), "report-00000");
    let mut of_addresses = earlier.clone();
    for (entry, cell) in of_addresses.chunks_mut(EMPTY_ENTRY_BYTES).zip(cells.chunks(cells.len() / 20)) {
        entry[4..][..ADDRESS_BYTES].copy_from_slice(&cell[..ADDRESS_BYTES]);
    }
    for forged in [earlier, of_addresses] {
        let (envelope, _) = opened(&scene.report(), "report-00000");
        assert_eq!(scene.take(signed(&keypair(&scene.querier), &envelope, &[&forged])).unwrap(), "0");
    }
    assert_eq!(scene.take(scene.report()).unwrap(), "5");
}

#[test]
fn a_query_is_reported_once_and_never_over_a_later_one() {
    let scene = Scene::new();
    let request = scene.request().unwrap();
    let earlier = scene.report_of(scene.respond(request.clone()).unwrap()).unwrap();
    scene.querier.put("t", numbers(18..25));
    assert_eq!(scene.take(scene.report()).unwrap(), "2");
    assert_eq!(scene.take(earlier.clone()).unwrap(), "0");
    scene.respond(request).unwrap();
    assert!(scene.take(earlier).unwrap_err().message().contains("no report is due"));
    let matched =
        scene.publisher.call("matched", &[("dataset", "d"), ("partner", "q"), ("source", "t")]).unwrap();
    assert_eq!(matched.lines(&["id"]).unwrap(), ["18", "19"]);
}

#[test]
fn unmatched_rows_change_neither_the_receipts_nor_the_size() {
    let scene = Scene::new();
    let response = scene.respond(scene.request().unwrap()).unwrap();
    let receipts = [15..25, 15..21, 15..900].map(|keys| {
        scene.querier.put("t", numbers(keys));
        let (_, message) = opened(&scene.report_of(response.clone()).unwrap(), "report-00000");
        assert_eq!(message.len(), 5 * EMPTY_ENTRY_BYTES);
        message.chunks(EMPTY_ENTRY_BYTES).map(|entry| entry[4..20].to_vec()).collect::<Vec<_>>()
    });
    assert!(receipts[0].is_sorted() && BTreeSet::from(receipts).len() == 1);
}

#[test]
fn a_response_is_opened_only_under_the_key_and_the_proofs_of_its_request() {
    for keeps_key in [true, false] {
        let scene = Scene::new();
        let export = scene.import_one_sided();
        let response = scene.respond(scene.querier.call("request", &QUERY).unwrap()).unwrap();

        scene.import_without_proofs(&export, keeps_key);
        let error = scene.count(response).unwrap_err();
        assert!(error.message().contains(OTHER_KEY_OR_PROOFS), "{error}");
    }
}

#[test]
fn a_request_made_without_proofs_is_not_opened_with_them() {
    let scene = Scene::new();
    let export = scene.import_one_sided();
    scene.import_without_proofs(&export, true);
    let response = scene.respond(scene.querier.call("request", &QUERY).unwrap()).unwrap();

    scene.import(export);
    let error = scene.count(response).unwrap_err();
    assert!(error.message().contains(OTHER_KEY_OR_PROOFS), "{error}");
}

#[test]
fn a_manifest_cannot_claim_more_cells_than_its_parts_hold() {
    let scene = Scene::new();
    let export = scene.publisher.call("export", &[("dataset", "d"), ("partner", "q")]).unwrap();
    let mut manifest = Manifest::decode(unsigned(blob(&export, "manifest"))).unwrap();
    let Form::Cells { cells, .. } = &mut manifest.description.parameters.form else {
        panic!("it has no cells")
    };
    cells.count *= 1000;
    let error = Manifest::decode(manifest.encode().unwrap().into()).unwrap_err();
    assert!(error.message().contains("too small for the cells"), "{error}");
}
