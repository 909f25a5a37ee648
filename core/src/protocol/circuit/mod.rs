//! A join with groups, sums and times, of which only the totals come out. docs/circuit.md has the steps.
//!
//! The publisher garbles. After the plan and the base transfers the querier sends nothing but choices of transfers,
//! and every guarantee rests on that. The parts are published ones, but their assembly has no published proof.
//!
//! 1. [`clear`]: each side puts its own rows into the form that the circuit takes.
//! 2. [`lookup`]: the sides get shares of the payload that the publisher has for each of the querier's identifiers.
//! 3. [`switching`]: the querier moves those shares to its keys' places, unseen.
//! 4. [`garbling`]: a circuit for each key adds it to shares of the cells.
//! 5. [`release`]: the publisher adds noise, and opens the cells that pass the threshold.

mod clear;
mod expense;
mod garbling;
mod lookup;
mod parties;
mod pipeline;
mod release;
mod statement;
mod switching;

pub use self::clear::credit::{Touch, credit, union_by_group};
pub use self::clear::payload::{Needs, Stretch, drop_overlaps, needs, trim, write_payload};
pub use self::clear::slots::{Slot, write_slots};
pub use self::expense::Expense;
pub use self::garbling::rehearsal::{Rehearsal, rehearse};
pub use self::lookup::hashes::{Lookup, MISSING, lookup_of};
pub use self::lookup::store::{Identifier, NextIdentifier};
pub use self::parties::{Prepared, SealedCells, answer, ask};
pub use self::pipeline::Run;
pub use self::release::terms::ReleaseTerms;
pub use self::statement::outline::{Credit, Outline, Period, Stretches, Timing, Touches};
pub use self::statement::plan::{MAX_LOOKUPS, MAX_SLOTS, Proposal};
pub use self::statement::schema::{
    GroupTotals, MAX_BOUND, MAX_GROUP_NAME_BYTES, MAX_GROUPS, MAX_IDENTIFIERS, MAX_PAYLOAD_BYTES, Measure,
    PublishedGroup, Schema, padded_identifiers,
};
pub use self::statement::shape::Shape;

#[cfg(test)]
mod tests;
