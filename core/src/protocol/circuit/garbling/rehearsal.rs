//! The circuits alone, on made-up labels and on one thread, for timing them.

use psi_kernel::cipher::Wide;

use super::evaluator::Evaluator;
use super::garbler::Garbler;
use super::hash::{Hash, Unit};
use super::key_circuit::{self, Counter};
use super::tables::Tables;
use super::wires::{Offset, WIRES_PER_BLOCK};
use crate::Result;
use crate::crypto::secret::Key;
use crate::protocol::circuit::statement::plan::UNIT_KEYS;
use crate::protocol::circuit::statement::shape::Shape;

/// What the two sides did together.
pub struct Rehearsal {
    pub aes_blocks: u64,
    pub bytes: u64,
}

/// Garbles and evaluates the circuit of every place.
pub fn rehearse(shape: &Shape) -> Result<Rehearsal> {
    let seed = Key::new([0; 32]);
    let offset = Offset::with_colour(u128::MAX / 3);
    let mut done = Rehearsal { aes_blocks: 0, bytes: 0 };
    for (slots, places) in shape.plan.filled_classes() {
        let count = WIRES_PER_BLOCK * shape.input_bytes(slots);
        let wires: Vec<_> = (0..count as u64).map(Wide::counting_from).collect();
        let mut answer = vec![0; UNIT_KEYS * Counter::of(shape, slots).bytes];
        for unit in 0..places / UNIT_KEYS {
            let hash = || Hash::new(&seed, Unit::Keys(unit));
            let mut garbling =
                Tables::new(Garbler::new(hash(), hash(), &offset, &mut answer), shape, &|| Ok(()));
            key_circuit::run(&mut garbling, shape, slots, &wires)?;
            let garbled_rows = garbling.party.hash.work;
            garbling.finish()?;
            let mut evaluating = Tables::new(Evaluator::new(hash(), &answer), shape, &|| Ok(()));
            key_circuit::run(&mut evaluating, shape, slots, &wires)?;
            done.aes_blocks += (garbled_rows + evaluating.party.hash.work) * Wide::BLOCKS as u64;
            done.bytes += answer.len() as u64;
        }
    }
    Ok(done)
}
