//! Deltas of the three filters and of lists of entries, on a base that is hostile too.

use psi_core::Digest;
use psi_core::dataset::share::Records;
use psi_core::dataset::{Description, Form, Manifest, Part, delta};
use psi_core::filter::{self, Filter, Layout};
use psi_core::ipc;
use psi_core::registry::Protocol;

use crate::accepted;
use crate::filter::{NAMES, fingerprints, probe, read_layout, write_layout};
use crate::input::{Input, field};

const BASE: Digest = Digest([0; 32]);
const RECORDS: Records = Records { part_bits: 0, width: 0 };

pub fn run(data: &[u8]) -> bool {
    let mut input = Input(data);
    let mode = input.byte() % 5;
    let Some((filter, layout)) = read_layout(&mut input) else { return false };
    let old = input.field();
    let rest = input.0;
    match mode {
        0 => accepted(filter.patch(&layout, old, rest)).is_some_and(|new| probe(filter, &layout, &new)),
        // No digest fits here, but every step is taken before that is looked at.
        1 | 2 => apply(&description(filter, layout), usize::from(mode - 1), old, rest, Digest::of(old)),
        3 => layout.slots <= 1 << 12 && round_trip(filter, layout, old, rest),
        _ => {
            let entries =
                |keys: &[u8]| fingerprints(keys.iter().copied()).into_iter().flat_map(entry).collect();
            steps_lead_there(&description(filter, layout), 1, entries(old), entries(rest))
        }
    }
}

fn entry(fingerprint: u128) -> Vec<u8> {
    let mut entry = fingerprint.to_be_bytes().to_vec();
    entry.resize(RECORDS.entry_bytes(), 0);
    entry
}

/// Part 0 is the filter's, and part 1 a list.
fn description(filter: &dyn Filter, layout: Layout) -> Description {
    let mut description = crate::manifest::description(Protocol::DEFAULT);
    description.parameters.form =
        Form::Filter { filter: filter::named(filter.name()).unwrap(), records: Some(RECORDS) };
    description.parameters.layout = Layout { part_bits: 0, ..layout };
    description
}

fn apply(description: &Description, index: usize, old: &[u8], steps: &[u8], content: Digest) -> bool {
    let empty = delta::encode(description, "p", BASE, &[]).unwrap();
    let blob = ipc::write_payload(steps, ipc::read_metadata(&mut empty.into()).unwrap()).unwrap();
    let part = Part { name: "p".into(), bytes: 0, blob: content, content };
    let target = Manifest { description: description.clone(), parts: vec![part; 2] };
    accepted(delta::apply(&target, index, blob.into(), BASE, old)).is_some()
}

/// A key is a byte here.
fn round_trip(filter: &dyn Filter, layout: Layout, old: &[u8], new: &[u8]) -> bool {
    let description = description(filter, layout);
    let layout = description.parameters.layout;
    let [old, new] = [old, new].map(|keys| keys.iter().copied().take(64));
    let old = filter.encode(&layout, &fingerprints(old), None).unwrap();
    let members = fingerprints(new);
    let new = filter.encode(&layout, &members, Some(&old)).unwrap();
    assert!(!filter.lookup(&layout, &new, &members).unwrap().contains(&false));
    steps_lead_there(&description, 0, old, new)
}

fn steps_lead_there(description: &Description, index: usize, old: Vec<u8>, new: Vec<u8>) -> bool {
    let Some(step) = delta::step(&description.parameters, index, &old, &new).unwrap() else { return false };
    assert!(apply(description, index, &old, &framed(&step), Digest::of(&new)));
    true
}

fn framed(step: &[u8]) -> Vec<u8> {
    [&(step.len() as u32).to_le_bytes(), step].concat()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (number, filter) in (0..).zip(NAMES.map(|name| filter::named(name).unwrap())) {
        let layout = filter::plan(filter, 8, 1e-3).unwrap();
        let parts = [0..6, 1..7].map(|keys| filter.encode(&layout, &fingerprints(keys), None).unwrap());
        let lists =
            [0..3, 1..4].map(|keys| fingerprints(keys).into_iter().flat_map(entry).collect::<Vec<_>>());
        let mut add = |mode, old: &[u8], rest: &[u8]| {
            seeds.push([&[mode], &write_layout(number, &layout)[..], &field(old), rest].concat())
        };
        for (index, [old, new]) in [parts, lists].iter().enumerate() {
            let step =
                |a, b| delta::step(&description(filter, layout).parameters, index, a, b).unwrap().unwrap();
            add(1 + index as u8, old, &[framed(&step(old, new)), framed(&step(new, old))].concat());
            add(3 + index as u8, b"abcdef", b"bcdefg");
            if index == 0 {
                add(0, old, &step(old, new));
            }
        }
    }
    seeds
}
