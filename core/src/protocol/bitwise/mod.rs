//! Protocols in which the querier's only messages are oblivious transfers, one for each bit of a key's
//! 128-bit hash (Kiss, Liu, Schneider, Asokan, Pinkas, sections 2.3, 2.4 and 4.2).
//!
//! Since the transfers hold against a cheating querier, it evaluates one input for each key that it is
//! charged. The publisher is trusted to follow the protocol.

mod circuit;
mod garbled_aes;
mod naor_reingold;

use std::collections::VecDeque;
use std::marker::PhantomData;

use zeroize::Zeroizing;

use super::{Options, Publisher, Querier, Tag, Tagged};
use crate::channel::{Channel, PIECE_BYTES};
use crate::crypto::labels;
use crate::crypto::ot::challenge::ChallengeHash;
use crate::crypto::ot::extension::{Pad, Receiver, Sender, Transfers};
use crate::crypto::secret::{Key, Secret};
use crate::key::Item;
use crate::parallel::prelude::*;
use crate::policy::Permit;
use crate::{Digest, Result, ensure, error};

pub const NAOR_REINGOLD: Tagged = tagged::<naor_reingold::NaorReingold>();
pub const GARBLED_AES: Tagged = tagged::<garbled_aes::GarbledAes>();

type Output = [u8; 32];

/// A pseudorandom function under the dataset's key.
trait Function: Sized + Send + Sync + 'static {
    const ANSWER_BYTES: usize;

    fn new(secret: &Secret) -> Result<Self>;

    fn direct(&self, inputs: &[u128], outputs: &mut [Output]);

    /// What turns one of each pair of `pads` into the output for those choices. `randomness` is for this alone.
    fn answer(&self, pads: [&[Pad]; 2], randomness: &Key, out: &mut [u8]) -> Result<()>;

    /// Whether it fails must not depend on the input.
    fn open(input: u128, pads: &[Pad], answer: &[u8]) -> Result<Output>;
}

/// An answer is one message, so memory does not grow with the query.
const fn tagged<F: Function>() -> Tagged {
    Tagged { batch_keys: PIECE_BYTES / F::ANSWER_BYTES, ..Tagged::new(publisher::<F>, querier::<F>) }
}

fn publisher<F: Function>(secret: &Secret, _: &Options) -> Result<Box<dyn Publisher>> {
    Ok(Box::new(Server { function: F::new(secret)?, session: None }))
}

fn querier<F: Function>(_: &Secret, _: &Options) -> Result<Box<dyn Querier>> {
    Ok(Box::new(Client::<F> { receiver: None, unanswered: VecDeque::new(), function: PhantomData }))
}

struct Server<F> {
    function: F,
    session: Option<(Sender, Key)>,
}

impl<F: Function> Publisher for Server<F> {
    fn mask(&self, items: &[Item]) -> Result<Vec<Tag>> {
        let mut outputs = Zeroizing::new(vec![Output::default(); items.len()]);
        self.function.direct(&inputs(items), &mut outputs);
        Ok(Tag::all(items, &outputs))
    }

    fn handshake(&mut self, channel: &dyn Channel) -> Result<()> {
        let sender = Sender::handshake(channel, &Key::random()?, ChallengeHash::Sha256)?;
        self.session = Some((sender, Key::random()?));
        Ok(())
    }

    fn evaluate(&mut self, permit: &mut Permit, request: &[u8]) -> Result<Vec<u8>> {
        let (sender, randomness) = self.session.as_mut().ok_or_else(unmet)?;
        let transfers = sender.accept(request, tagged::<F>().batch_keys)?;
        permit.spend(transfers.blocks() as u64)?;
        let mut answers = vec![0; transfers.blocks() * F::ANSWER_BYTES];
        answers.par_chunks_mut(F::ANSWER_BYTES).enumerate().try_for_each(|(block, out)| {
            let [zeros, ones] = transfers.both(block);
            let own = randomness.derive(&(transfers.first + block as u64).to_le_bytes());
            psi_kernel::with_stack_wiped(|| self.function.answer([&zeros, &ones], &own, out))
        })?;
        Ok(answers)
    }
}

struct Client<F> {
    receiver: Option<Receiver>,
    unanswered: VecDeque<Transfers>,
    function: PhantomData<F>,
}

impl<F: Function> Querier for Client<F> {
    fn handshake(&mut self, channel: &dyn Channel) -> Result<()> {
        self.receiver = Some(Receiver::handshake(channel, &Key::random()?, ChallengeHash::Sha256)?);
        Ok(())
    }

    fn blind(&mut self, _: u64, items: &[Item]) -> Result<Vec<u8>> {
        let (transfers, message) = self.receiver.as_mut().ok_or_else(unmet)?.choose(&inputs(items))?;
        self.unanswered.push_back(transfers);
        Ok(message)
    }

    fn finalize(&mut self, _: u64, items: &[Item], response: &[u8]) -> Result<Vec<Tag>> {
        let transfers =
            self.unanswered.pop_front().filter(|sent| sent.blocks() == items.len()).ok_or_else(unmet)?;
        let bytes = response.len();
        let keys = items.len();
        ensure!(bytes == keys * F::ANSWER_BYTES, Malformed, "the answer has {bytes} bytes for {keys} keys");
        let mut outputs = Zeroizing::new(vec![Output::default(); keys]);
        let answers = response.par_chunks(F::ANSWER_BYTES).zip(inputs(items)).zip(&mut *outputs).enumerate();
        answers.try_for_each(|(block, ((answer, input), output))| {
            F::open(input, &transfers.chosen(block), answer).map(|opened| *output = opened)
        })?;
        Ok(Tag::all(items, &outputs))
    }
}

/// Items may be any bytes that a table holds as hashes, so they are hashed again before they are cut.
fn inputs(items: &[Item]) -> Vec<u128> {
    items.iter().map(|item| word(&Digest::of_all(&[labels::BITWISE_INPUT, item]).0)).collect()
}

/// The first 16 bytes.
fn word(bytes: &[u8]) -> u128 {
    u128::from_le_bytes(bytes.as_chunks().0[0])
}

fn unmet() -> crate::Error {
    error!(Internal, "the oblivious transfers are out of step")
}
