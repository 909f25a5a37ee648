//! The three filters under any layout, and the records of shared columns.

use psi_core::Digest;
use psi_core::crypto::secret::Key;
use psi_core::dataset::cells::{Cells, Root};
use psi_core::dataset::share::{self, Records};
use psi_core::filter::{self, Filter, Fingerprint, Layout, MAX_PART_BITS};

use crate::accepted;
use crate::input::{Input, field, seed};

pub const NAMES: [&str; 3] = ["golomb", "cuckoo", "bloom"];

pub fn run(data: &[u8]) -> bool {
    let mut input = Input(data);
    match input.byte() % 4 {
        0 => records(input),
        1 => rows(input),
        _ => read_layout(&mut input).is_some_and(|(filter, layout)| probe(filter, &layout, input.0)),
    }
}

/// One that a manifest may state.
pub fn read_layout(input: &mut Input) -> Option<(&'static dyn Filter, Layout)> {
    let filter = filter::named(input.pick::<&str>(&NAMES)).unwrap();
    let [part_bits, bits] = input.array();
    let layout = Layout { capacity: 0, part_bits, slots: u32::from_le_bytes(input.array()), bits };
    (part_bits <= MAX_PART_BITS && filter.accepts(&layout)).then_some((filter, layout))
}

pub fn write_layout(filter: u8, layout: &Layout) -> Vec<u8> {
    seed(&[filter, layout.part_bits, layout.bits], layout.slots.to_le_bytes())
}

pub fn fingerprints(numbers: impl IntoIterator<Item = u8>) -> Vec<Fingerprint> {
    let of = |number| Fingerprint::from_be_bytes(Digest::of(&[number]).0.as_chunks().0[0]);
    let mut all: Vec<_> = numbers.into_iter().map(of).collect();
    all.sort_unstable();
    all.dedup();
    all
}

/// A part that passes its check answers every lookup, and alike whatever else is looked up.
pub fn probe(filter: &dyn Filter, layout: &Layout, part: &[u8]) -> bool {
    let wanted = [vec![0], fingerprints(0..6), vec![u128::MAX]].concat();
    let wanted: Vec<_> = wanted.into_iter().map(|fingerprint| fingerprint >> layout.part_bits).collect();
    let found = accepted(filter.lookup(layout, part, &wanted));
    if accepted(filter.check(layout, part)).is_none() {
        return false;
    }
    assert_eq!(filter.lookup(layout, part, &wanted[3..4]).unwrap(), found.unwrap()[3..4]);
    true
}

/// The publisher has every cell's key, so it chooses the text as well as the part around it.
fn records(mut input: Input) -> bool {
    let cell_bytes = 16 * (1 + input.short() as u32 % 8);
    let cells = Cells { part_bits: 0, cell_bytes, count: 1, secret_id: Digest([0; 32]), mutual: true };
    let root = Root::from_bytes([1; 32]);
    let before = input.field();
    let mut cell = input.field().to_vec();
    cell.resize(cell_bytes as usize, 0);
    let part = [before, &root.entry(1 << 127, &cell, &Key::new([2; 32])).unwrap(), input.0].concat();
    let is_sound = cells.check_part(0, &part).is_ok();
    assert!(Records { part_bits: 0, width: cell_bytes }.open(&part, 1 << 127, &Key::new([1; 32])).is_none());
    let Some(opened) = cells.find(&part, 1 << 127).and_then(|sealed| root.open(1 << 127, sealed)) else {
        return false;
    };
    assert_eq!(*opened, cell);
    assert_eq!(Cells::unpad(&opened).is_some(), cells.cells_of(&opened) == Some(1));
    is_sound
}

/// The engine parts a record's rows by control characters, and the host takes each for JSON.
fn rows(mut input: Input) -> bool {
    let repeats = 1 + input.short() % 1024;
    let names = String::from_utf8_lossy(input.field());
    let names = names.split(',').map(str::to_owned).collect::<Vec<_>>();
    let record = input.0;
    let record = vec![record; repeats.min(share::MAX_RECORD_BYTES / (record.len() + 1))].join(&b'\n');
    let Some(objects) = share::are_few(&names).then(|| share::objects(&names, &record)).flatten() else {
        return false;
    };
    for object in [&objects[0], &objects[objects.len() - 1]] {
        assert!(
            !object.contains(['\0', '\n']) && serde_json::from_str::<serde::de::IgnoredAny>(object).is_ok()
        );
    }
    true
}

pub fn seeds() -> Vec<Vec<u8>> {
    let text = br#"[1.50,"a\u00e9",{"b":[null,true]}]"#;
    let cell = [&(text.len() as u32).to_le_bytes()[..], text].concat();
    let mut seeds = vec![
        [&[0, 2, 0], &field(&[0; 104])[..], &field(&cell), &[0xff; 104]].concat(),
        [&[1, 1, 0], &field(b"x,y,z")[..], text].concat(),
    ];
    for (number, filter) in (0..).zip(NAMES.map(|name| filter::named(name).unwrap())) {
        for (planned, keys, fpr) in [(0, 0, 0.5), (4, 12, 1e-3), (10, 10, 1e-20), (900, 20, 0.1)] {
            let layout = filter::plan(filter, planned, fpr).unwrap();
            let part = filter.encode(&layout, &fingerprints(0..keys), None).unwrap();
            seeds.push([&[2], &write_layout(number, &layout)[..], &part].concat());
        }
    }
    seeds
}
