//! Blind RSA (Kiss, Liu, Schneider, Asokan, Pinkas, section 2.1), as RFC 9474's
//! RSABSSA-SHA384-PSSZERO-Deterministic with 3072 bits. A tag holds the hash of the item's signature.
//!
//! OpenSSL signs. The querier's few products are crypto-bigint's, which has a constant-time gcd.

mod key;

use std::collections::VecDeque;

use crypto_bigint::modular::{FixedMontyForm, FixedMontyParams};
use crypto_bigint::{CtEq, CtSelect, U3072};
use sha2::{Digest as _, Sha384};
use zeroize::Zeroizing;

use self::key::{BYTES, PrivateKey};
use super::{Options, Publisher, Querier, Tag, Tagged};
use crate::crypto::labels;
use crate::crypto::secret::{Key, Secret};
use crate::key::Item;
use crate::parallel::prelude::*;
use crate::policy::Permit;
use crate::{Digest, Result, ensure, error};

/// A signature takes about a millisecond.
pub const TAGGED: Tagged = Tagged { batch_keys: 64, chunk_keys: 8, ..Tagged::new(publisher, querier) };

/// Big-endian.
type Number = [u8; BYTES];

type Residue = FixedMontyForm<{ U3072::LIMBS }>;

fn publisher(secret: &Secret, options: &Options) -> Result<Box<dyn Publisher>> {
    Ok(Box::new(PrivateKey::new(secret, options.setup, options.tick)?))
}

fn querier(secret: &Secret, options: &Options) -> Result<Box<dyn Querier>> {
    Ok(Box::new(Client::new(secret, options)?))
}

impl Publisher for PrivateKey {
    fn setup(&self) -> Option<Vec<u8>> {
        Some(self.setup.clone())
    }

    fn mask(&self, items: &[Item]) -> Result<Vec<Tag>> {
        items.iter().map(|item| Ok(tag(item, &Zeroizing::new(self.sign(&encode(item))?)))).collect()
    }

    fn evaluate(&mut self, permit: &mut Permit, request: &[u8]) -> Result<Vec<u8>> {
        let blinded = numbers(request)?;
        let inside = |number: &Number| *number < self.modulus && *number != [0; BYTES];
        ensure!(blinded.iter().all(inside), Malformed, "a blinded key is zero, or not below the modulus");
        permit.spend(blinded.len() as u64)?;
        Ok(blinded.par_iter().map(|number| self.sign(number)).collect::<Result<Vec<_>>>()?.into_flattened())
    }
}

struct Client {
    modulus: FixedMontyParams<{ U3072::LIMBS }>,
    blinds: Key,
    unanswered: VecDeque<Batch>,
}

struct Batch {
    blinded: Vec<Number>,
    inverses: Zeroizing<Vec<Residue>>,
}

impl Querier for Client {
    fn blind(&mut self, batch: u64, items: &[Item]) -> Result<Vec<u8>> {
        let blinds = self.blinds(batch, items.len())?;
        let blinded = items.par_iter().zip(&*blinds).map(|(item, blind)| {
            // A product would show a factor that an encoding shares with the modulus, and so would the RFC's error.
            // Only a cheat has such a modulus. The key is replaced, and then matches nothing.
            let encoded = U3072::from_be_slice(&encode(item));
            let coprime = self.modulus.modulus().gcd_unsigned(&encoded).as_ref().ct_eq(&U3072::ONE);
            bytes(&(Residue::new(&U3072::ONE.ct_select(&encoded, coprime), &self.modulus) * raised(blind)))
        });
        let blinded: Vec<Number> = blinded.collect();
        let message = blinded.as_flattened().to_vec();
        self.unanswered.push_back(Batch { blinded, inverses: self.inverses(&blinds)? });
        Ok(message)
    }

    fn finalize(&mut self, _: u64, items: &[Item], response: &[u8]) -> Result<Vec<Tag>> {
        Ok(items
            .iter()
            .zip(self.signatures(response)?.iter())
            .map(|(item, signature)| tag(item, signature))
            .collect())
    }
}

impl Client {
    fn new(secret: &Secret, options: &Options) -> Result<Self> {
        let modulus = key::verified_modulus(options.setup.unwrap_or_default(), options.tick)?;
        let odd = U3072::from_be_slice(&modulus).to_odd().into_option().ok_or_else(key::malformed)?;
        Ok(Self {
            modulus: FixedMontyParams::new_vartime(odd),
            blinds: secret.derive(labels::BLINDS),
            unanswered: VecDeque::new(),
        })
    }

    /// Uniform below the modulus, which is at least half of the range that they are drawn from.
    fn blinds(&self, batch: u64, count: usize) -> Result<Zeroizing<Vec<Residue>>> {
        let key = self.blinds.derive(&batch.to_le_bytes());
        let mut blinds = Zeroizing::new(Vec::with_capacity(count));
        for attempt in 0.. {
            let drawn = Zeroizing::new(U3072::from_be_slice(&key.stream(attempt, BYTES)?));
            if blinds.len() == count {
                break;
            } else if *drawn < **self.modulus.modulus() {
                blinds.push(Residue::from_montgomery(*drawn, &self.modulus));
            }
        }
        Ok(blinds)
    }

    /// With one inversion. Whether it fails does not depend on any key.
    fn inverses(&self, blinds: &[Residue]) -> Result<Zeroizing<Vec<Residue>>> {
        let mut inverses = Zeroizing::new(blinds.to_vec());
        let mut product = Zeroizing::new(Residue::one(&self.modulus));
        for (before, blind) in inverses.iter_mut().zip(blinds) {
            *before = *product;
            *product *= blind;
        }
        *product = product.invert().into_option().ok_or_else(key::malformed)?;
        for (inverse, blind) in inverses.iter_mut().zip(blinds).rev() {
            *inverse *= *product;
            *product *= blind;
        }
        Ok(inverses)
    }

    /// Each is verified while it is still blinded, which comes to the same and involves no secret.
    fn signatures(&mut self, response: &[u8]) -> Result<Zeroizing<Vec<Number>>> {
        let batch =
            self.unanswered.pop_front().ok_or_else(|| error!(Internal, "an answer has no request"))?;
        let answers = numbers(response)?;
        let keys = batch.blinded.len();
        ensure!(
            answers.len() == keys,
            Malformed,
            "the answer has {} signatures for {keys} keys",
            answers.len()
        );
        let mut signatures = Zeroizing::new(vec![[0; BYTES]; keys]);
        signatures.par_iter_mut().enumerate().try_for_each(|(at, signature)| {
            let answer = Residue::new(&U3072::from_be_slice(&answers[at]), &self.modulus);
            ensure!(
                bytes(&raised(&answer)) == batch.blinded[at],
                Malformed,
                "an answer is not a valid signature"
            );
            *signature = bytes(&(answer * batch.inverses[at]));
            Ok(())
        })?;
        Ok(signatures)
    }
}

/// To the public exponent, 65,537.
fn raised(number: &Residue) -> Residue {
    (0..16).fold(*number, |power, _| power.square()) * number
}

fn bytes(residue: &Residue) -> Number {
    let mut bytes = [0; BYTES];
    bytes.copy_from_slice(residue.retrieve().to_be_bytes().as_slice());
    bytes
}

fn numbers(message: &[u8]) -> Result<&[Number]> {
    let (numbers, rest) = message.as_chunks();
    let fits = rest.is_empty() && (1..=TAGGED.batch_keys).contains(&numbers.len());
    ensure!(
        fits,
        Malformed,
        "a message of {} bytes is not 1 to {} RSA numbers",
        message.len(),
        TAGGED.batch_keys
    );
    Ok(numbers)
}

/// EMSA-PSS of RFC 8017, with SHA-384 and no salt.
fn encode(item: &Item) -> Number {
    const MASKED: usize = BYTES - 48 - 1;
    let hash = Sha384::new_with_prefix([0; 8]).chain_update(Sha384::digest(item)).finalize();
    let mut encoded = [0xbc; BYTES];
    for (counter, block) in (0u32..).zip(encoded[..MASKED].chunks_mut(48)) {
        block.copy_from_slice(
            &Sha384::new_with_prefix(hash).chain_update(counter.to_be_bytes()).finalize()[..block.len()],
        );
    }
    encoded[0] &= 0x7f;
    encoded[MASKED - 1] ^= 1;
    encoded[MASKED..][..48].copy_from_slice(&hash);
    encoded
}

fn tag(item: &Item, signature: &Number) -> Tag {
    Tag::of(item, &Zeroizing::new(Digest::of(signature).0))
}

#[cfg(test)]
mod tests {
    use rsa::signature::Verifier;

    use super::*;

    #[test]
    fn another_implementation_verifies_the_signatures() {
        let mut key = PrivateKey::new(&Secret::from_bytes(&[1; 32]).unwrap(), None, &|| Ok(())).unwrap();
        let options = Options { setup: Some(&key.setup), ..Options::PLAIN };
        let mut client = Client::new(&Secret::random().unwrap(), &options).unwrap();
        let items = [[0; 32], [9; 32], [255; 32]];
        let response = key.evaluate(&mut Permit::for_tests(3), &client.blind(0, &items).unwrap()).unwrap();

        let modulus = rsa::BigUint::from_bytes_be(&key.modulus);
        let public = rsa::RsaPublicKey::new(modulus, 65_537u32.into()).unwrap();
        let verifier = rsa::pss::VerifyingKey::<rsa::sha2::Sha384>::new_with_salt_len(public, 0);
        for (item, signature) in items.iter().zip(client.signatures(&response).unwrap().iter()) {
            let signature = rsa::pss::Signature::try_from(&signature[..]).unwrap();
            assert!(
                verifier.verify(item, &signature).is_ok() && verifier.verify(&item[1..], &signature).is_err()
            );
        }
    }

    #[test]
    fn a_blinded_key_never_shows_a_factor_of_the_modulus() {
        // Were such a modulus let in, a third of the encodings would share its factor 3.
        let modulus = FixedMontyParams::new_vartime(U3072::MAX.to_odd().unwrap());
        let mut client = Client { modulus, blinds: Key::new([2; 32]), unanswered: VecDeque::new() };
        let mut sent = 0;
        for n in 0..200u8 {
            if let Ok(blinded) = client.blind(n.into(), &[[n; 32]]) {
                assert_eq!(U3072::from_be_slice(&blinded).gcd(&U3072::MAX), U3072::ONE);
                sent += 1;
            }
        }
        assert!(sent > 30);
    }
}
