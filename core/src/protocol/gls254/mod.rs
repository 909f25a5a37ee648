//! The default protocol on the binary curve GLS-254, as Resende and Aranha have it.
//!
//! Keys are blinded additively, under the rules of [`oprf`](super::oprf), if the dataset states its public key.

mod encoding;
mod field;
mod multiply;
mod point;

use crrl::gls254::{Point, Scalar};
use psi_kernel::Element;
use psi_kernel::binary::Backend;
use zeroize::Zeroizing;

use self::encoding::Inputs;
use self::multiply::{AddMultiples, FixedBase, Multiply, Tabulate};
use super::{CHUNK_KEYS, Options, PublicKey, Publisher, Querier, Tag, Tagged, answers, elements};
use crate::crypto::labels;
use crate::crypto::scalar::Wiped;
use crate::crypto::secret::{Key, Secret};
use crate::key::Item;
use crate::parallel::prelude::*;
use crate::policy::Permit;
use crate::{Error, Result, error};

pub const TAGGED: Tagged = Tagged::new(publisher, querier);

type Scalars = Zeroizing<Vec<Wiped<Scalar>>>;

/// How to read a chunk of inputs.
type Reading<'a> = fn(&'a [Element]) -> Inputs<'a>;

fn publisher(secret: &Secret, _: &Options) -> Result<Box<dyn Publisher>> {
    Ok(Box::new(Server(scalars(&secret.derive(labels::GLS_KEY), 0, 1)?)))
}

fn querier(secret: &Secret, options: &Options) -> Result<Box<dyn Querier>> {
    let blinds = secret.derive(labels::BLINDS);
    let Some(PublicKey(key)) = options.blinding_key() else { return Ok(Box::new(MultiplyingClient(blinds))) };
    let table = |point: &Element| Backend::selected().run_widest(Tabulate(point)).ok_or_else(invalid_point);
    Ok(Box::new(AddingClient { blinds, generator: table(&Point::BASE.encode())?, public_key: table(&key)? }))
}

struct Server(Scalars);

impl Publisher for Server {
    fn setup(&self) -> Option<Vec<u8>> {
        Some(Point::mulgen(&self.0[0].0).encode().to_vec())
    }

    fn mask(&self, items: &[Item]) -> Result<Vec<Tag>> {
        Ok(Tag::all(items, &multiply(Inputs::Hashed, items, &self.0)?))
    }

    fn evaluate(&mut self, permit: &mut Permit, request: &[u8]) -> Result<Vec<u8>> {
        let blinded = elements(request)?;
        permit.spend(blinded.len() as u64)?;
        Ok(multiply(Inputs::Encoded, blinded, &self.0)?.as_flattened().to_vec())
    }
}

/// Both clients draw their blinds again from their key when the answer comes.
struct AddingClient {
    blinds: Key,
    generator: FixedBase,
    public_key: FixedBase,
}

impl Querier for AddingClient {
    fn blind(&mut self, batch: u64, items: &[Item]) -> Result<Vec<u8>> {
        let blinds = scalars(&self.blinds, batch, items.len())?;
        Ok(add_multiples(Inputs::Hashed, items, &self.generator, &blinds)?.as_flattened().to_vec())
    }

    fn finalize(&mut self, batch: u64, items: &[Item], response: &[u8]) -> Result<Vec<Tag>> {
        let evaluated = answers(response, items.len())?;
        let mut blinds = scalars(&self.blinds, batch, items.len())?;
        blinds.iter_mut().for_each(|blind| blind.0 = -blind.0);
        Ok(Tag::all(items, &add_multiples(Inputs::Encoded, evaluated, &self.public_key, &blinds)?))
    }
}

struct MultiplyingClient(Key);

impl Querier for MultiplyingClient {
    fn blind(&mut self, batch: u64, items: &[Item]) -> Result<Vec<u8>> {
        Ok(multiply(Inputs::Hashed, items, &scalars(&self.0, batch, items.len())?)?.as_flattened().to_vec())
    }

    fn finalize(&mut self, batch: u64, items: &[Item], response: &[u8]) -> Result<Vec<Tag>> {
        let evaluated = answers(response, items.len())?;
        let blinds = scalars(&self.0, batch, items.len())?;
        // One inversion serves all: each blind's is the inverse of the product up to it, times the product before it.
        let mut inverses = blinds.clone();
        let mut product = Zeroizing::new(Wiped(Scalar::ONE));
        for (before, blind) in inverses.iter_mut().zip(blinds.iter()) {
            *before = *product;
            product.0 *= blind.0;
        }
        product.0 = Scalar::ONE / product.0;
        for (inverse, blind) in inverses.iter_mut().zip(blinds.iter()).rev() {
            inverse.0 *= product.0;
            product.0 *= blind.0;
        }
        Ok(Tag::all(items, &multiply(Inputs::Encoded, evaluated, &inverses)?))
    }
}

/// Zero has probability 2^-253.
fn scalars(key: &Key, stream: u64, count: usize) -> Result<Scalars> {
    Ok(Zeroizing::new(
        key.stream(stream, 48 * count)?.chunks(48).map(|bytes| Wiped(Scalar::decode_reduce(bytes))).collect(),
    ))
}

fn multiply<'a>(
    read: Reading<'a>,
    inputs: &'a [Element],
    scalars: &[Wiped<Scalar>],
) -> Result<Zeroizing<Vec<Element>>> {
    in_chunks(inputs.len(), |first, out| {
        let inputs = read(&inputs[first..][..out.len()]);
        let scalars = if scalars.len() == 1 { scalars } else { &scalars[first..][..out.len()] };
        Backend::selected().run_widest(Multiply { inputs, scalars, out })
    })
}

fn add_multiples<'a>(
    read: Reading<'a>,
    inputs: &'a [Element],
    base: &FixedBase,
    scalars: &[Wiped<Scalar>],
) -> Result<Zeroizing<Vec<Element>>> {
    in_chunks(inputs.len(), |first, out| {
        let inputs = read(&inputs[first..][..out.len()]);
        Backend::selected().run_widest(AddMultiples {
            inputs,
            base,
            scalars: &scalars[first..][..out.len()],
            out,
        })
    })
}

/// Has `fill` write `count` points on all threads. It is given the number of a chunk's first.
fn in_chunks(
    count: usize,
    fill: impl Fn(usize, &mut [Element]) -> Option<()> + Sync,
) -> Result<Zeroizing<Vec<Element>>> {
    let mut points = Zeroizing::new(vec![Element::default(); count]);
    points.par_chunks_mut(CHUNK_KEYS).enumerate().try_for_each(|(chunk, out)| {
        psi_kernel::with_stack_wiped(|| fill(chunk * CHUNK_KEYS, out)).ok_or_else(invalid_point)
    })?;
    Ok(points)
}

fn invalid_point() -> Error {
    error!(Malformed, "a message holds an invalid point: the neutral element, or no GLS-254 encoding")
}

#[cfg(test)]
mod tests;
