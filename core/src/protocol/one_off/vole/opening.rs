//! The start of a query: the joint seed, and the base transfers.

use super::kem;
use super::seed::{Nonce, Seed};
use crate::Result;
use crate::crypto::labels;
use crate::crypto::ot::base::{RECEIVER_BYTES, SENDER_BYTES};
use crate::crypto::ot::challenge::ChallengeHash;
use crate::crypto::ot::extension::{Receiver, Sender};
use crate::crypto::ot::meeting::{BothSeeds, ChosenSeeds, TRANSFERS};
use crate::protocol::one_off::Run;

const NONCE_BYTES: usize = size_of::<Nonce>();

/// What the querier and the publisher send.
pub const BYTES: (usize, usize) =
    (NONCE_BYTES + SENDER_BYTES + kem::BYTES.0, NONCE_BYTES + TRANSFERS * RECEIVER_BYTES + kem::BYTES.1);

/// Our nonce goes out only after the publisher's, so that the publisher cannot steer the code or the store.
pub fn as_querier(Run { channel, sizes, secret, .. }: &Run) -> Result<(Seed, Receiver)> {
    let theirs = channel.receive_exactly(NONCE_BYTES, "the nonce")?;
    let ours = secret.short(labels::VOLE_NONCE);
    channel.send_pieces(&ours)?;
    let seed = Seed::new(&theirs, &ours, *sizes);

    let of_transfers = secret.derive(labels::VOLE_TRANSFERS);
    let mut base = BothSeeds::meet(*channel, &of_transfers)?;
    kem::harden_both(*channel, seed, &secret.derive(labels::VOLE_KEM), &mut base)?;
    Ok((seed, Receiver::new(&base, &of_transfers, ChallengeHash::Sha256)))
}

pub fn as_publisher(Run { channel, sizes, secret, .. }: &Run) -> Result<(Seed, Sender)> {
    let ours = secret.short(labels::VOLE_NONCE);
    channel.send_pieces(&ours)?;
    let seed = Seed::new(&ours, &channel.receive_exactly(NONCE_BYTES, "the nonce")?, *sizes);

    let mut base = ChosenSeeds::meet(*channel, &secret.derive(labels::VOLE_TRANSFERS))?;
    kem::harden_chosen(*channel, seed, &secret.derive(labels::VOLE_KEM), &mut base)?;
    Ok((seed, Sender::new(&base, ChallengeHash::Sha256)))
}
