//! OPRF(ristretto255, SHA-512) of RFC 9497, and its counting variant (PSI-C, of Angelou et al.).

mod additive;
mod proof;

use psi_kernel::{Element, Kernel, RistrettoPoint, Scalar, Scalars};
use zeroize::Zeroizing;

use super::{CHUNK_KEYS, MAX_BATCH, Options, PublicKey, Publisher, Querier, Tag, Tagged, answers, elements};
use crate::crypto::labels;
use crate::crypto::ristretto::{multiply, scalars};
use crate::crypto::secret::{Key, Secret};
use crate::key::Item;
use crate::parallel::prelude::*;
use crate::policy::{Permit, Reveal};
use crate::{Result, ensure, error};

pub const TAGGED: Tagged = Tagged::new(publisher, querier);

pub fn publisher(
    secret: &Secret,
    &Options { reveal, verifiable, .. }: &Options,
) -> Result<Box<dyn Publisher>> {
    let key = scalars(&secret.derive(labels::OPRF_KEY), 0, 1)?;
    let stated = PublicKey(RistrettoPoint::mul_base(&key[0]).compress().0);
    let setup = (reveal == Reveal::Matches && !verifiable).then_some(stated);
    Ok(Box::new(Server { key, reveal, public_key: verifiable.then_some(stated), setup }))
}

pub fn querier(secret: &Secret, options: &Options) -> Result<Box<dyn Querier>> {
    let &Options { reveal, public_key, .. } = options;
    let blinds = secret.derive(labels::BLINDS);
    Ok(match options.blinding_key() {
        Some(key) => Box::new(additive::Client::new(blinds, key, public_key)?),
        None => Box::new(Client { blinds, reveal, public_key }),
    })
}

/// The RFC's two modes hash to the group apart.
fn domain(public_key: Option<PublicKey>) -> &'static [u8] {
    if public_key.is_some() { labels::VOPRF_HASH_TO_GROUP } else { labels::OPRF_HASH_TO_GROUP }
}

struct Server {
    /// One scalar, on the heap so that moving the server leaves no copy.
    key: Zeroizing<Vec<Scalar>>,
    reveal: Reveal,
    public_key: Option<PublicKey>,
    /// The same key, where it serves only for additive blinding.
    setup: Option<PublicKey>,
}

impl Publisher for Server {
    fn setup(&self) -> Option<Vec<u8>> {
        self.setup.map(|PublicKey(key)| key.to_vec())
    }

    fn public_key(&self) -> Option<PublicKey> {
        self.public_key
    }

    fn mask(&self, items: &[Item]) -> Result<Vec<Tag>> {
        let mut tags = vec![Tag::EMPTY; items.len()];
        items.par_chunks(CHUNK_KEYS).zip(tags.par_chunks_mut(CHUNK_KEYS)).with_max_len(1).for_each(
            |(items, tags)| {
                let mut masked = Zeroizing::new(vec![Element::default(); items.len()]);
                let key = Scalars::One(&self.key[0]);
                Kernel::selected().hash_and_multiply(domain(self.public_key), items, key, &mut masked);
                write_tags(self.reveal, items, &masked, tags)
            },
        );
        Ok(tags)
    }

    fn evaluate(&mut self, permit: &mut Permit, request: &[u8]) -> Result<Vec<u8>> {
        let blinded = elements(request)?;
        permit.spend(blinded.len() as u64)?;
        let mut evaluated = vec![Element::default(); blinded.len()];
        (blinded.par_chunks(CHUNK_KEYS).zip(evaluated.par_chunks_mut(CHUNK_KEYS)))
            .try_for_each(|(blinded, out)| multiply(blinded, Scalars::One(&self.key[0]), out))?;
        let Some(PublicKey(public_key)) = self.public_key else { return Ok(evaluated.into_flattened()) };
        let nonce = scalars(&Secret::random()?.derive(labels::PROOF_NONCE), 0, 1)?;
        let proof = proof::generate(&self.key[0], &nonce[0], &public_key, blinded, &evaluated);
        Ok([evaluated.as_flattened(), &proof.map_err(|_| error!(Internal, "cannot prove an answer"))?]
            .concat())
    }
}

/// It blinds by multiplying, as the RFC does. Blinds are drawn again from their key when the answer comes, so none is kept.
struct Client {
    blinds: Key,
    reveal: Reveal,
    public_key: Option<PublicKey>,
}

impl Querier for Client {
    fn blind(&mut self, batch: u64, items: &[Item]) -> Result<Vec<u8>> {
        let mut blinded = vec![Element::default(); items.len()];
        let chunks = items.par_chunks(CHUNK_KEYS).zip(blinded.par_chunks_mut(CHUNK_KEYS)).enumerate();
        chunks.try_for_each(|(chunk, (items, out))| {
            let blinds = self.blinds(batch, chunk, items.len())?;
            Kernel::selected().hash_and_multiply(domain(self.public_key), items, self.each(&blinds), out);
            Result::Ok(())
        })?;
        Ok(blinded.into_flattened())
    }

    fn finalize(&mut self, batch: u64, items: &[Item], response: &[u8]) -> Result<Vec<Tag>> {
        let evaluated = proven(self.public_key, response, items.len(), || self.blind(batch, items))?;

        let mut tags = vec![Tag::EMPTY; items.len()];
        let chunks = items
            .par_chunks(CHUNK_KEYS)
            .zip(evaluated.par_chunks(CHUNK_KEYS))
            .zip(tags.par_chunks_mut(CHUNK_KEYS));
        chunks.enumerate().try_for_each(|(chunk, ((items, evaluated), tags))| {
            let mut blinds = self.blinds(batch, chunk, items.len())?;
            psi_kernel::invert_all(&mut blinds);
            let mut masked = Zeroizing::new(vec![Element::default(); items.len()]);
            multiply(evaluated, self.each(&blinds), &mut masked)?;
            write_tags(self.reveal, items, &masked, tags);
            Result::Ok(())
        })?;
        Ok(tags)
    }
}

impl Client {
    fn blinds(&self, batch: u64, chunk: usize, len: usize) -> Result<Zeroizing<Vec<Scalar>>> {
        match self.reveal {
            Reveal::Matches => blinds_of_chunk(&self.blinds, batch, chunk, len),
            Reveal::Count | Reveal::Aggregate => scalars(&self.blinds, 0, 1),
        }
    }

    fn each<'a>(&self, blinds: &'a [Scalar]) -> Scalars<'a> {
        match self.reveal {
            Reveal::Matches => Scalars::Each(blinds),
            Reveal::Count | Reveal::Aggregate => Scalars::One(&blinds[0]),
        }
    }
}

fn blinds_of_chunk(blinds: &Key, batch: u64, chunk: usize, len: usize) -> Result<Zeroizing<Vec<Scalar>>> {
    // Past the largest batch, chunks would take the next batch's blinds.
    ensure!(chunk < MAX_BATCH / CHUNK_KEYS, Internal, "a batch has more than {MAX_BATCH} keys");
    scalars(blinds, batch * (MAX_BATCH / CHUNK_KEYS) as u64 + chunk as u64, len)
}

/// The elements of an answer for `keys` keys, without its proof if it is to have one. `request` gives what it answers.
fn proven(
    public_key: Option<PublicKey>,
    response: &[u8],
    keys: usize,
    request: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<&[Element]> {
    let Some(PublicKey(public_key)) = public_key else { return answers(response, keys) };
    let unproven = || {
        error!(
            Malformed,
            "an answer's proof fails: it was not made with the secret key of the published dataset"
        )
    };
    let (evaluated, proof) = response.split_last_chunk().ok_or_else(unproven)?;
    let evaluated = answers(evaluated, keys)?;
    proof::verify(&public_key, request()?.as_chunks().0, evaluated, proof)
        .map(|()| evaluated)
        .ok_or_else(unproven)
}

/// In place, since moving a tag would leave a copy that nothing zeroes.
fn write_tags(reveal: Reveal, items: &[Item], masked: &[Element], tags: &mut [Tag]) {
    let mut outputs = Zeroizing::new(vec![[0; 64]; masked.len()]);
    match reveal {
        Reveal::Matches => Kernel::selected().finalize(items, masked, &mut outputs),
        // The querier does not know which item an answer belongs to, so the item stays out of the tag.
        Reveal::Count | Reveal::Aggregate => {
            outputs.iter_mut().zip(masked).for_each(|(out, point)| out[..32].copy_from_slice(point))
        }
    }
    tags.iter_mut().zip(outputs.iter()).for_each(|(tag, output)| tag.0 = *output);
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::Digest;

    fn items(n: u32) -> Vec<Item> {
        (0..n).map(|i| Digest::of(&i.to_le_bytes()).0).collect()
    }

    fn parties(options: Options) -> (Box<dyn Publisher>, Box<dyn Querier>) {
        let publisher = publisher(&Secret::random().unwrap(), &options).unwrap();
        let setup = publisher.setup();
        let options = Options { public_key: publisher.public_key(), setup: setup.as_deref(), ..options };
        (publisher, querier(&Secret::random().unwrap(), &options).unwrap())
    }

    #[test]
    fn counting_tags_equal_direct_ones() {
        let (mut publisher, mut querier) = parties(Options { reveal: Reveal::Count, ..Options::PLAIN });
        let items = items(601);
        let response =
            publisher.evaluate(&mut Permit::for_tests(601), &querier.blind(1, &items).unwrap()).unwrap();
        assert!(querier.finalize(1, &items, &response).unwrap() == publisher.mask(&items).unwrap());
        assert!(querier.finalize(1, &items[1..], &response).is_err());
    }

    #[test]
    fn an_answer_under_another_key_is_caught() {
        let [(mut honest, mut querier), (mut other, _)] =
            [(); 2].map(|()| parties(Options { verifiable: true, ..Options::PLAIN }));
        let items = items(300);
        let request = querier.blind(0, &items).unwrap();
        let [good, bad] =
            [&mut honest, &mut other].map(|key| key.evaluate(&mut Permit::for_tests(300), &request).unwrap());
        assert!(querier.finalize(0, &items, &good).unwrap() == honest.mask(&items).unwrap());
        for answer in [bad.clone(), [&bad[..32], &good[32..]].concat()] {
            assert!(querier.finalize(0, &items, &answer).err().unwrap().message().contains("proof fails"));
        }
        assert!(querier.finalize(0, &items, &good[..good.len() - 64]).is_err());
    }

    #[test]
    fn both_kinds_of_blinding_give_the_direct_tags() {
        for (verifiable, may_add_blinds) in [(false, false), (false, true), (true, false), (true, true)] {
            let (mut publisher, mut querier) =
                parties(Options { verifiable, may_add_blinds, ..Options::PLAIN });
            let items = items(300);
            let response =
                publisher.evaluate(&mut Permit::for_tests(300), &querier.blind(2, &items).unwrap());
            assert!(
                querier.finalize(2, &items, &response.unwrap()).unwrap() == publisher.mask(&items).unwrap()
            );
        }
    }

    /// The publisher answers k(B - H(y)) at one place, which unblinds to the identity if its guess y is right.
    #[test]
    fn a_right_guess_at_a_key_gives_no_error_and_leaves_the_other_tags_right() {
        let (mut publisher, mut querier) = parties(Options::PLAIN);
        let items = items(20);
        let mut request = querier.blind(0, &items).unwrap();
        let mut guess = [Element::default()];
        Kernel::selected().hash_and_multiply(
            domain(None),
            &items[7..8],
            Scalars::One(&-Scalar::ONE),
            &mut guess,
        );
        let place: &mut Element = &mut request.as_chunks_mut().0[7];
        *place = Kernel::selected().sum(&[*place, guess[0]]).unwrap().compress().0;

        let response = publisher.evaluate(&mut Permit::for_tests(20), &request).unwrap();
        let mut expected = publisher.mask(&items).unwrap();
        write_tags(Reveal::Matches, &items[7..8], &[[0; 32]], &mut expected[7..8]);
        assert!(querier.finalize(0, &items, &response).unwrap() == expected);
    }

    #[test]
    fn a_public_key_that_is_no_point_is_refused_before_any_key_is_blinded() {
        for setup in [[0; 32], [0xff; 32]] {
            assert!(
                querier(&Secret::random().unwrap(), &Options { setup: Some(&setup), ..Options::PLAIN })
                    .is_err()
            );
        }
    }

    #[test]
    fn no_blind_is_used_twice() {
        let (_, mut querier) = parties(Options::PLAIN);
        let same = vec![[1; 32]; 3 * CHUNK_KEYS];
        let blinded = [querier.blind(0, &same).unwrap(), querier.blind(1, &same).unwrap()].concat();
        assert_eq!(blinded.chunks(32).collect::<HashSet<_>>().len(), 6 * CHUNK_KEYS);
    }
}
