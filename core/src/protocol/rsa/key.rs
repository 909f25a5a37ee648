//! The publisher's RSA key, and its proof that raising to 65,537 permutes the numbers below the modulus.
//! Without that, a blinded key would not hide the key. The proof is from Goldberg, Reyzin, Sagga and
//! Baldimtsi, "Efficient Noninteractive Certification of RSA Moduli and Beyond", with alpha = 65,537.
//!
//! The primes are drawn from the dataset's secret, so there is nothing else to seal. What is published is
//! the modulus, the proof, and the numbers of the two draws that were prime. Draws are independent, so
//! those say nothing of the primes, and they save searching again.

use openssl::bn::{BigNum, BigNumContext, BigNumRef};
use openssl::error::ErrorStack;
use openssl::pkey::Private;
use openssl::rsa::{Padding, Rsa};

use super::Number;
use crate::crypto::labels;
use crate::crypto::secret::{Key, Secret};
use crate::parallel::prelude::*;
use crate::{Digest, Error, Result, Tick, ensure, error};

pub const BYTES: usize = 384;
const EXPONENT: u32 = 65_537;

/// The paper's m1 and m2 for 128 bits: the first roots are of degree e N, and the rest of degree e.
const WIDE_ROOTS: usize = 8;
const ROOTS: usize = 9;

const SETUP_BYTES: usize = (1 + ROOTS) * BYTES + 8;

pub struct PrivateKey {
    key: Rsa<Private>,
    pub modulus: Number,
    pub setup: Vec<u8>,
}

impl PrivateKey {
    /// The key that `setup` was published for, or without one a new key.
    pub fn new(secret: &Secret, setup: Option<&[u8]>, tick: Tick) -> Result<Self> {
        let seed = secret.derive(labels::RSA_PRIMES);
        let context = &mut BigNumContext::new_secure()?;
        let draws = match setup.and_then(<[u8]>::last_chunk::<8>) {
            Some(draws) => [0, 1].map(|at| u32::from_le_bytes(draws.as_chunks().0[at])),
            None => find_prime(&seed, 0, tick)
                .and_then(|first| Ok([first, find_prime(&seed, first + 1, tick)?]))?,
        };
        let p = draw(&seed, draws[0])?;
        let q = draw(&seed, draws[1])?;
        let e = BigNum::from_u32(EXPONENT)?;
        let less_one = |prime: &BigNum| computed(|out| out.checked_sub(prime, &*BigNum::from_u32(1)?));
        let p1 = less_one(&p)?;
        let q1 = less_one(&q)?;
        let totient = computed(|out| out.checked_mul(&p1, &q1, context))?;
        let mut inverse =
            |number: &BigNum, modulus: &BigNum| computed(|out| out.mod_inverse(number, modulus, context));
        let d = inverse(&e, &totient)?;
        let dp = inverse(&e, &p1)?;
        let dq = inverse(&e, &q1)?;
        // By Fermat, since the steps of Euclid's algorithm on two primes would depend on them.
        let exponent = less_one(&p1)?;
        let q_inverse = computed(|out| out.mod_exp(&q, &exponent, &p, context))?;
        let mut n = BigNum::new()?;
        n.checked_mul(&p, &q, context)?;
        let modulus = number(&n)?;
        let key = Rsa::from_private_components(n, e, d, p, q, dp, dq, q_inverse)?;
        let setup = match setup {
            Some(setup) => setup.to_vec(),
            None => [&modulus[..], &prove(&key, &totient, tick)?, draws.map(u32::to_le_bytes).as_flattened()]
                .concat(),
        };
        ensure!(setup.starts_with(&modulus), Storage, "the dataset's RSA key is damaged; publish it again");
        Ok(Self { key, modulus, setup })
    }

    /// OpenSSL blinds the number, takes constant time, and checks the result against faults.
    pub fn sign(&self, number: &Number) -> Result<Number> {
        let mut signature = [0; BYTES];
        self.key.private_decrypt(number, &mut signature, Padding::NONE)?;
        Ok(signature)
    }
}

/// The modulus of a publisher's setup, if its proof holds.
pub fn verified_modulus(setup: &[u8], tick: Tick) -> Result<Number> {
    let [modulus, roots @ ..] = setup.as_chunks::<BYTES>().0 else { return Err(malformed()) };
    let n = BigNum::from_slice(modulus)?;
    let e = BigNum::from_u32(EXPONENT)?;
    let has_small_factor =
        !n.is_odd() || (3..EXPONENT).step_by(2).any(|factor| !matches!(n.mod_word(factor), Ok(1..)));
    if setup.len() != SETUP_BYTES || modulus[0] < 0x80 || has_small_factor {
        return Err(malformed());
    }
    let mut wide = n.to_owned()?;
    wide.mul_word(EXPONENT)?;
    roots.par_iter().enumerate().try_for_each(|(index, root)| {
        let mut power = BigNum::new()?;
        let degree = if index < WIDE_ROOTS { &wide } else { &e };
        power.mod_exp(&*BigNum::from_slice(root)?, degree, &n, &mut *BigNumContext::new()?)?;
        if number(&power)? == challenge(modulus, index)? { tick() } else { Err(malformed()) }
    })?;
    Ok(*modulus)
}

pub fn malformed() -> Error {
    error!(
        Malformed,
        "the publisher's RSA key is not well formed, and could expose the keys asked about; nothing more was sent"
    )
}

fn prove(key: &Rsa<Private>, totient: &BigNum, tick: Tick) -> Result<Vec<u8>> {
    let context = &mut BigNumContext::new_secure()?;
    let mut wide = key.n().to_owned()?;
    let mut roots = Vec::new();
    wide.mul_word(EXPONENT)?;
    for index in 0..ROOTS {
        let exponent = computed(|out| {
            out.mod_inverse(if index < WIDE_ROOTS { &wide } else { key.e() }, totient, context)
        })?;
        let challenge = BigNum::from_slice(&challenge(&number(key.n())?, index)?)?;
        roots.extend(number(&*computed(|out| out.mod_exp(&challenge, &exponent, key.n(), context))?)?);
        tick()?;
    }
    Ok(roots)
}

/// Uniform below the modulus.
fn challenge(modulus: &Number, index: usize) -> Result<Number> {
    let seed = Key::new(Digest::of_all(&[labels::RSA_CHALLENGE, modulus, &[index as u8]]).0);
    let mut draws = (0..).map(|attempt| Ok(seed.stream(attempt, BYTES)?.as_chunks().0[0]));
    draws.find(|drawn| !matches!(drawn, Ok(drawn) if drawn >= modulus)).unwrap_or_else(|| Err(malformed()))
}

/// The number of the first draw from `first` on that is a fit prime.
fn find_prime(seed: &Key, first: u32, tick: Tick) -> Result<u32> {
    let context = &mut BigNumContext::new_secure()?;
    for attempt in first.. {
        let candidate = draw(seed, attempt)?;
        if candidate.mod_word(EXPONENT)? != 1 && candidate.is_prime_fasttest(0, context, true)? {
            return Ok(attempt);
        }
        tick()?;
    }
    Err(error!(Internal, "no draw is prime"))
}

/// Odd, and with its top two bits set, so that the product of two has all its bits.
fn draw(seed: &Key, attempt: u32) -> Result<BigNum> {
    let mut bytes = seed.stream(attempt.into(), BYTES / 2)?;
    bytes[0] |= 0xc0;
    bytes[BYTES / 2 - 1] |= 1;
    let mut candidate = computed(|_| Ok(()))?;
    Ok(candidate.copy_from_slice(&bytes).map(|()| candidate)?)
}

/// A secret number: it is zeroed when freed, and OpenSSL takes its constant-time paths for it.
fn computed(work: impl FnOnce(&mut BigNum) -> std::result::Result<(), ErrorStack>) -> Result<BigNum> {
    let mut number = BigNum::new_secure()?;
    number.set_const_time();
    Ok(work(&mut number).map(|()| number)?)
}

fn number(value: &BigNumRef) -> Result<Number> {
    Ok(value.to_vec_padded(BYTES as i32)?.as_chunks().0[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    const GO_ON: Tick = &|| Ok(());

    #[test]
    fn a_key_comes_back_from_its_secret_and_an_altered_setup_is_refused() {
        let secret = Secret::from_bytes(&[2; 32]).unwrap();
        let key = PrivateKey::new(&secret, None, GO_ON).unwrap();
        assert!(key.key.check_key().unwrap());
        assert_eq!(verified_modulus(&key.setup, GO_ON).unwrap(), key.modulus);
        let again = PrivateKey::new(&secret, Some(&key.setup), GO_ON).unwrap();
        assert_eq!(again.sign(&[7; BYTES]).unwrap(), key.sign(&[7; BYTES]).unwrap());

        for number in 0..=ROOTS {
            let mut altered = key.setup.clone();
            altered[number * BYTES + 100] ^= 1;
            assert!(verified_modulus(&altered, GO_ON).is_err());
        }
        for bad in [&[][..], &key.setup[..SETUP_BYTES - BYTES], &[0; SETUP_BYTES], &[0xff; SETUP_BYTES]] {
            assert_eq!(verified_modulus(bad, GO_ON), Err(malformed()));
        }
    }

    /// With e dividing p - 1, a blinded key would give away 16 bits of the key. The cheat proves what it can.
    #[test]
    fn a_modulus_that_the_exponent_does_not_permute_is_refused() {
        let context = &mut BigNumContext::new().unwrap();
        let seed = Key::new([3; 32]);
        let e = BigNum::from_u32(EXPONENT).unwrap();
        let q = draw(&seed, find_prime(&seed, 0, GO_ON).unwrap()).unwrap();
        let one = BigNum::from_u32(1).unwrap();
        let step = &e + &e;
        let mut p = &(&(&q / &step) * &step) + &one;
        while !p.is_prime_fasttest(0, context, true).unwrap() {
            p = &p + &step;
        }
        let n = &p * &q;
        let order = &(&(&p - &one) / &e) * &(&q - &one);
        let mut setup = number(&n).unwrap().to_vec();
        for index in 0..ROOTS {
            let degree = if index < WIDE_ROOTS { &e * &n } else { &e * &one };
            let exponent = computed(|out| out.mod_inverse(&degree, &order, context)).unwrap();
            let challenge = BigNum::from_slice(&challenge(&number(&n).unwrap(), index).unwrap()).unwrap();
            setup.extend(
                number(&computed(|out| out.mod_exp(&challenge, &exponent, &n, context)).unwrap()).unwrap(),
            );
        }
        setup.resize(SETUP_BYTES, 0);
        assert_eq!(verified_modulus(&setup, GO_ON), Err(malformed()));
    }
}
