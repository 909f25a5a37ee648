//! The publisher offers nothing, and tags all its keys anew for each query.

pub mod answer;
pub mod ask;
mod look_up;
pub mod publish;

use psi_core::channel::PIECE_BYTES;
use psi_core::protocol::one_off::ReplyRecords;

/// How many records each piece has, of those that follow a message of `count` tags.
fn pieces(records: ReplyRecords, count: usize) -> impl Iterator<Item = usize> {
    let most = PIECE_BYTES / records.sealed_bytes();
    (0..count).step_by(most).map(move |first| most.min(count - first))
}
