//! Manifests, parts and envelopes, and the Arrow reader under them. A partner signs what it likes.

use bytes::Bytes;
use psi_core::Digest;
use psi_core::dataset::share::Records;
use psi_core::dataset::{Description, Form, Manifest, Parameters, Part, delta};
use psi_core::filter::{self, Layout};
use psi_core::ipc;
use psi_core::key::{KeySpec, Side};
use psi_core::policy::Reveal;
use psi_core::protocol::aggregate::{Group, Plan, Points};
use psi_core::protocol::one_off::Sizes;
use psi_core::registry::{PROTOCOLS, Protocol};
use psi_core::wire::{Direction, Envelope};

use crate::accepted;
use crate::input::{Input, seed};

pub fn run(data: &[u8]) -> bool {
    let mut input = Input(data);
    let mode = input.byte() % 5;
    let blob = Bytes::copy_from_slice(input.0);
    match mode {
        0 => open(blob),
        1 => written(input).is_some_and(open),
        2 => part(blob),
        3 => envelope(blob),
        _ => serde_json::from_slice::<Envelope>(&blob)
            .is_ok_and(|own| envelope(own.wrap(0, b"").unwrap().into())),
    }
}

/// A manifest from its parameters as JSON, which can then change in length.
fn written(mut input: Input) -> Option<Bytes> {
    let protocol = input.pick(PROTOCOLS).name;
    let bytes = u64::from_le_bytes(input.array());
    let description =
        Description { parameters: serde_json::from_slice(input.0).ok()?, ..description(protocol) };
    let Parameters { layout, form, .. } = &description.parameters;
    let bits =
        [Some(layout.part_bits), form.records().map(|r| r.part_bits), form.points().map(|p| p.part_bits)];
    let names = match bits.iter().all(|bits| *bits <= Some(6)) {
        true => description.parameters.part_names().collect(),
        false => Vec::new(),
    };
    let part = |name| Part { name, bytes, blob: Digest([1; 32]), content: Digest([2; 32]) };
    Some(Manifest { parts: names.into_iter().map(part).collect(), description }.encode().unwrap().into())
}

/// A manifest that opens can be worked with.
fn open(blob: Bytes) -> bool {
    let Some(manifest) = accepted(Manifest::decode(blob)) else { return false };
    let Description { protocol, kind, parameters, .. } = &manifest.description;
    accepted(
        KeySpec::of_dataset(kind, &parameters.rules).and_then(|spec| spec.with_fallback(parameters.fallback)),
    );
    if let Some(list) = parameters.form.list() {
        assert_eq!(parameters.filter_parts() + list.part_of(u128::MAX) + 1, manifest.parts.len());
    }
    match Protocol::named(protocol).unwrap().one_off() {
        Some(protocol) => {
            for querier in [1, protocol.max_keys()] {
                let sizes = Sizes { publisher: parameters.keys, querier };
                assert!(protocol.reply(sizes, parameters.fpr).tag_bytes() <= 32);
                assert!(!protocol.memory(sizes, Side::Querier).is_empty());
            }
        }
        None if parameters.form.schema().is_some() => {}
        None => {
            // Where the querier makes the filter, it plans it from these.
            let kind = parameters.filter().unwrap();
            let layout = accepted(filter::plan(kind, parameters.keys, parameters.fpr));
            assert!(layout.is_none_or(|layout| kind.accepts(&layout)), "{layout:?}");
        }
    }
    true
}

fn part(blob: Bytes) -> bool {
    delta::is_delta(&blob);
    let Some((metadata, payload)) = accepted(ipc::read_payload(blob.clone())) else { return false };
    let part = Part {
        name: "p".into(),
        bytes: blob.len() as u64,
        blob: Digest::of(&blob),
        content: Digest::of(&payload),
    };
    assert_eq!(part.decode(blob).unwrap(), payload);
    accepted(Description::from_metadata(&metadata)).is_some()
}

fn envelope(blob: Bytes) -> bool {
    let Some((envelope, ..)) = accepted(Envelope::unwrap(blob)) else { return false };
    for epsilon in [None, Some(1), Some(u64::MAX)] {
        if let Some(plan) =
            envelope.aggregate.as_ref().filter(|plan| accepted(plan.check(3, epsilon)).is_some())
        {
            let deviations = plan.deviations(epsilon);
            assert!(
                deviations.len() == 1 + usize::from(plan.sums) && deviations.iter().all(|d| d.is_finite())
            );
        }
    }
    true
}

pub fn description(protocol: &str) -> Description {
    Description {
        dataset: "customers".into(),
        epoch: "e".into(),
        version: 1,
        protocol: protocol.into(),
        kind: "email".into(),
        parameters: Parameters {
            reveal: Reveal::Matches,
            rules: KeySpec::parse("email").unwrap().rules(),
            fallback: Default::default(),
            form: Form::Filter { filter: filter::named(filter::DEFAULT).unwrap(), records: None },
            fpr: 1e-9,
            layout: Layout { capacity: 12, part_bits: 1, slots: 8, bits: 30 },
            share: Vec::new(),
            public_key: None,
            setup: Vec::new(),
            keys: 9,
            published_at: 1,
        },
    }
}

pub fn plan() -> Plan {
    Plan { manifest: Digest([1; 32]), groups: 2, sums: 1, bounds: Some(vec![9]), public_key: [3; 32] }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    let description = description(Protocol::DEFAULT);
    let plain = &description.parameters;
    let groups = vec![Group(Some("a".into()), 5, false), Group(None, 4, true)];
    let points = Points { part_bits: 1, groups };
    let filters = ["golomb", "cuckoo", "bloom"].map(|name| filter::named(name).unwrap());
    let mut all = Vec::new();
    for ((protocol, filter), number) in PROTOCOLS.iter().zip(filters.into_iter().cycle()).zip(0..) {
        let form = match (protocol.one_off(), protocol.remask()) {
            _ if protocol.is_circuit() => Form::Circuit(crate::circuit::schema().into()),
            (Some(_), _) => Form::Nothing,
            (_, Some(_)) => Form::Points { filter, points: points.clone() },
            _ => Form::Filter { filter, records: None },
        };
        all.push((number, Parameters { form, reveal: protocol.reveals[0], ..plain.clone() }));
    }
    let form = Form::Filter { filter: filters[0], records: Some(Records { part_bits: 1, width: 16 }) };
    all.push((0, Parameters { share: vec!["tier".into()], form, setup: vec![1, 2], ..plain.clone() }));
    let form = Form::Points { filter: filters[0], points };
    all.push((0, Parameters { reveal: Reveal::Aggregate, form, ..plain.clone() }));
    for (protocol, parameters) in all {
        let text = seed(&[protocol, 99, 0, 0, 0, 0, 0, 0, 0], serde_json::to_vec(&parameters).unwrap());
        seeds.extend([seed(&[0], written(Input(&text)).unwrap()), seed(&[1], text)]);
    }
    let envelope = Envelope {
        direction: Direction::Request,
        query_id: "00".into(),
        dataset: "customers".into(),
        epoch: "e".into(),
        keys: 3,
        aggregate: Some(plan()),
        parts: 1,
        sharing: Default::default(),
        offer: None,
    };
    seeds.push(seed(&[2], Part::encode(&description, "filter-00000".into(), b"payload").unwrap().1));
    seeds.push(seed(&[3], envelope.wrap(0, b"message").unwrap()));
    seeds.push(seed(&[4], serde_json::to_vec(&envelope).unwrap()));
    seeds
}
