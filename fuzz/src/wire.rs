//! Flight's frames and JSON, OpenMined's protobuf, and PAIR's ids.

use std::fmt::Debug;
use std::sync::LazyLock;

use bytes::Bytes;
use psi_core::Digest;
use psi_core::interop::openmined::{Builder, Point, Request, Response, Setup, Shape};
use psi_core::interop::pair::{Encoding, PairFunction, PairKey};
use psi_core::ipc;
use psi_core::wire::{self, Inquiry, Offer, Query, Ticket};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::accepted;
use crate::input::{Input, field, seed};

const POINTS: [Point; 3] = [[2; 33], [3; 33], [0xff; 33]];

static PAIR_KEY: LazyLock<PairKey> = LazyLock::new(|| PairKey::from_bytes(&[7; 64]).unwrap());

pub fn run(data: &[u8]) -> bool {
    let mut input = Input(data);
    match input.byte() % 9 {
        0 => frame(input.field(), input.0),
        1 => json::<Offer>(input.0),
        2 => json::<Inquiry>(input.0),
        3 => json::<Ticket>(input.0),
        4 => json::<Query>(input.0),
        5 => accepted(Request::decode(input.0))
            .inspect(|request| assert_eq!(Request::decode(&request.encode()).as_ref(), Ok(request)))
            .is_some(),
        6 => accepted(Response::decode(input.0))
            .inspect(|response| assert_eq!(Response::decode(&response.encode()).unwrap().0, response.0))
            .is_some(),
        7 => setup(input.0),
        _ => pair(input.0),
    }
}

fn frame(header: &[u8], body: &[u8]) -> bool {
    let payload = accepted(ipc::read_frame(header, Bytes::copy_from_slice(body)));
    payload.inspect(|payload| assert!(payload.as_ref().map_or(0, Bytes::len) <= body.len())).is_some()
}

fn json<T: Serialize + DeserializeOwned + PartialEq + Debug>(text: &[u8]) -> bool {
    let Some(message) = accepted(wire::decode::<T>("it", text)) else { return false };
    assert_eq!(wire::decode("it", &wire::encode(&message).unwrap()), Ok(message));
    true
}

fn setup(message: &[u8]) -> bool {
    let Some(setup) = accepted(Setup::decode(message)) else { return false };
    let found = setup.lookup(&POINTS);
    assert!(setup.keys() != Some(0) || !found.contains(&true));
    assert_eq!(setup.lookup(&POINTS[1..2]), found[1..2]);
    true
}

/// An id has one spelling, so taking a layer off again gives the same text.
fn pair(id: &[u8]) -> bool {
    let Some(twice) = accepted(PAIR_KEY.apply(PairFunction::Reencrypt, &[id], Encoding::Base64)) else {
        return false;
    };
    let again =
        |encoding| PAIR_KEY.apply(PairFunction::Decrypt, &[twice[0].as_bytes()], encoding).unwrap().concat();
    let bare = id.strip_suffix(b"=").unwrap_or(id);
    let spellings = [Encoding::Base64, Encoding::Base64Url].map(again);
    assert!(spellings.iter().any(|spelling| spelling.trim_end_matches('=').as_bytes() == bare));
    true
}

pub fn seeds() -> Vec<Vec<u8>> {
    let text = || "name".to_owned();
    let manifest = Digest([1; 32]);
    let offer = Offer {
        release: Some(psi_core::protocol::circuit::ReleaseTerms::EXACT),
        outline: serde_json::to_value(crate::circuit::schema().outline).ok(),
        dataset: text(),
        manifest,
        kind: text(),
        reveal: text(),
        protocol: text(),
        share: vec![text()],
        version: 1,
        published_at: 2,
        keys: 3,
        keys_left: 4,
        queries_left: Some(5),
        epsilon_left: Some(0.5),
        revisions: [(text(), text())].into(),
        fallback: Some(text()),
        max_keys: Some(1),
        period: Some(1),
        expires: None,
        mutual: false,
    };
    let ticket =
        Ticket { query_id: text(), dataset: text(), manifest, parts: vec![text()], since: Some(manifest) };
    let aggregate = Some(crate::manifest::plan());
    let query = Query {
        query_id: text(),
        dataset: text(),
        manifest,
        operation: text(),
        keys: 1,
        aggregate,
        circuit: Some(crate::circuit::plan()),
        sharing: Default::default(),
    };
    let frames = [ipc::frame_schema(), ipc::write_frame(b"payload").unwrap()]
        .map(|frame| [&[0], &field(&frame.ipc_message)[..], &frame.arrow_data].concat());
    let setups = ["raw", "golomb", "bloom"].map(|filter| {
        let mut builder = Builder::new(Shape::plan(filter, 2, 2, 1e-3).unwrap());
        POINTS[..2].iter().for_each(|point| builder.push(point));
        seed(&[7], builder.finish())
    });
    let others = [
        seed(&[1], wire::encode(&offer).unwrap()),
        seed(
            &[2],
            wire::encode(&Inquiry { query_id: text(), operation: text(), dataset: Some(text()) }).unwrap(),
        ),
        seed(&[3], wire::encode(&ticket).unwrap()),
        seed(&[4], wire::encode(&query).unwrap()),
        seed(&[5], Request { reveals_matches: true, points: POINTS.into() }.encode()),
        seed(&[6], Response(POINTS.into()).encode()),
        seed(&[8], &PAIR_KEY.apply(PairFunction::Encrypt, &[b"ann"], Encoding::Base64).unwrap()[0]),
    ];
    [&frames[..], &setups, &others].concat()
}
