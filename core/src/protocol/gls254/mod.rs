//! The default protocol on the binary curve GLS-254, as Resende and Aranha have it.

mod curve;
mod field;

use crrl::gls254::Scalar;
use psi_kernel::Element;
use psi_kernel::binary::Backend;
use zeroize::Zeroizing;

use self::curve::{Inputs, Multiply};
use super::{CHUNK_KEYS, Options, Publisher, Querier, Tag, Tagged, answers, elements};
use crate::crypto::labels;
use crate::crypto::scalar::Wiped;
use crate::crypto::secret::{Key, Secret};
use crate::key::Item;
use crate::parallel::prelude::*;
use crate::policy::Permit;
use crate::{Result, error};

pub const TAGGED: Tagged = Tagged::new(publisher, querier);

type Scalars = Zeroizing<Vec<Wiped<Scalar>>>;

fn publisher(secret: &Secret, _: &Options) -> Result<Box<dyn Publisher>> {
    Ok(Box::new(Server(scalars(&secret.derive(labels::GLS_KEY), 0, 1)?)))
}

fn querier(secret: &Secret, _: &Options) -> Result<Box<dyn Querier>> {
    Ok(Box::new(Client(secret.derive(labels::BLINDS))))
}

struct Server(Scalars);

impl Publisher for Server {
    fn mask(&self, items: &[Item]) -> Result<Vec<Tag>> {
        Ok(Tag::all(items, &multiply(Inputs::Hashed, items, &self.0)?))
    }

    fn evaluate(&mut self, permit: &mut Permit, request: &[u8]) -> Result<Vec<u8>> {
        let blinded = elements(request)?;
        permit.spend(blinded.len() as u64)?;
        Ok(multiply(Inputs::Encoded, blinded, &self.0)?.as_flattened().to_vec())
    }
}

/// Blinds are drawn again from their key when the answer comes.
struct Client(Key);

impl Querier for Client {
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
    read: fn(&'a [Element]) -> Inputs<'a>,
    inputs: &'a [Element],
    scalars: &[Wiped<Scalar>],
) -> Result<Zeroizing<Vec<Element>>> {
    let mut products = Zeroizing::new(vec![Element::default(); inputs.len()]);
    let chunks = inputs.par_chunks(CHUNK_KEYS).zip(products.par_chunks_mut(CHUNK_KEYS)).enumerate();
    let done = chunks.try_for_each(|(chunk, (inputs, out))| {
        let scalars = if scalars.len() == 1 { scalars } else { &scalars[chunk * CHUNK_KEYS..][..out.len()] };
        psi_kernel::with_stack_wiped(|| {
            Backend::selected().run(Multiply { inputs: read(inputs), scalars, out })
        })
        .ok_or(())
    });
    done.map(|()| products).map_err(|()| {
        error!(Malformed, "a message holds an invalid point: the neutral element, or no GLS-254 encoding")
    })
}
