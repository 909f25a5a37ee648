//! The rows of one of the querier's keys, as its circuit takes them.

use super::bits::Fields;
use crate::protocol::circuit::statement::shape::Shape;

/// The rows of one key that share a tick and a group, added up.
#[derive(Debug, Clone, PartialEq)]
pub struct Slot {
    pub tick: u64,
    pub group: usize,
    /// In each sum's units.
    pub values: Vec<i64>,
}

/// `out` is zeros, and as long as the slots of the key's class are. Those that are left over stay unused.
pub fn write_slots(shape: &Shape, slots: &[Slot], out: &mut [u8]) {
    let mut fields = Fields::at(out, 0);
    for slot in slots {
        fields.push(1, 1);
        fields.push(slot.tick, shape.schema.tick_bits());
        fields.push(slot.group as u64, shape.querier_bits());
        for (value, width) in slot.values.iter().zip(shape.querier_widths()) {
            fields.push(*value as u64, width);
        }
    }
}
