//! A circuit's schema and plan as a peer may state them, and both parties of a query with every message open to edits.

use psi_core::key::Side;
use psi_core::protocol::circuit::{
    self, Expense, MISSING, Measure, Period, Prepared, Proposal, ReleaseTerms, Run, Schema, Shape, Stretches,
    Timing,
};
use psi_core::scratch::InMemory;

use crate::accepted;
use crate::edits::{Edits, Tap};
use crate::input::{Input, field, seed};
use crate::tagged::permit;

/// The publisher sends 24 messages, and the querier 23.
const STARTS: [u8; 2] = [0, 24];
const MESSAGES: u8 = 47;

const TERMS: ReleaseTerms = ReleaseTerms { epsilon: Some(1_000_000_000), min_count: 1, is_honest: false };

pub fn schema() -> Schema {
    let mut schema =
        Schema { measures: vec![Measure { decimals: 2, bound: 9 }], steps: 2, ..Schema::of_count() };
    let stretches = Stretches::Stated { valid_from: Some("from".into()), valid_until: None };
    schema.outline.time =
        Some(Timing { period: Period { start: 0, end: 4_000_000, tick_seconds: 1 }, stretches });
    schema.outline.sums.push("cost".into());
    schema
}

pub fn plan() -> Proposal {
    Proposal { group_bits: 1, bounds: vec![5], ..Proposal::of_count([0, 16, 0, 0, 0, 0, 0]) }
}

pub fn run(data: &[u8]) -> bool {
    let mut input = Input(data);
    // A conversation takes a thousand times as long as reading the statements, so that also runs alone.
    match input.byte() {
        0 => converse(&Edits::read(input, MESSAGES)).is_some(),
        _ => read_statements(input).is_some(),
    }
}

fn read_statements(mut input: Input) -> Option<()> {
    let identifiers = u64::from_le_bytes(input.array());
    let schema = serde_json::from_slice(input.field()).ok()?;
    let plan = serde_json::from_slice(input.field()).ok()?;
    let terms: ReleaseTerms = serde_json::from_slice(input.0).ok()?;
    let shape = accepted(Shape::new(&schema, identifiers, &plan))?;
    let expense = Expense::of(&shape, &terms);
    assert!(expense.bytes() > 2048 * shape.charge() && !expense.memory(Side::Publisher).is_empty());
    accepted(terms.check(&shape))?;
    assert!(terms.deviations(&shape).iter().all(|deviation| deviation.is_finite()));
    Some(())
}

fn converse(edits: &Edits) -> Option<()> {
    let schema = schema();
    let plan = plan();
    let shape = Shape::new(&schema, 3, &plan).unwrap();
    let [first, second] = Tap::pair(edits, STARTS);
    std::thread::scope(|scope| {
        let publisher = scope.spawn(|| {
            let channel = first;
            let run = Run { shape, channel: &channel, scratch: &InMemory, spare_bytes: 0, tick: &|| Ok(()) };
            accepted(circuit::answer(&run, &TERMS, &mut permit(shape.charge()), &mut |_| Ok(false)))
        });
        let run = Run { shape, channel: &second, scratch: &InMemory, spare_bytes: 0, tick: &|| Ok(()) };
        let prepared = Prepared::new(&shape, &[MISSING; 16], run.tick).unwrap();
        let sealed = accepted(circuit::ask(&run, prepared, &mut |_| Ok(())));
        drop(second);
        publisher.join().unwrap()?;
        sealed?.open(&shape, 0, 1).inspect(|figures| assert_eq!(figures.len(), 3));
        Some(())
    })
}

pub fn seeds() -> Vec<Vec<u8>> {
    let statements = [
        9u64.to_le_bytes().to_vec(),
        field(&serde_json::to_vec(&schema()).unwrap()),
        field(&serde_json::to_vec(&plan()).unwrap()),
        serde_json::to_vec(&TERMS).unwrap(),
    ];
    vec![seed(&[0], Edits::idle(16)), seed(&[1], statements.concat())]
}
