//! Times key to tag (hash to the group, multiply, encode, finalize) on one thread, and prints one
//! line of JSON. With `--operations` it times each backend's calls one by one instead, and with
//! `--sustained <keys>` the chosen backend over that many keys without a break.

#[path = "../tests/sodium/mod.rs"]
mod sodium;

use std::hint::black_box;

use curve25519_dalek::RistrettoPoint;
use psi_kernel::{Kernel, Scalar, Scalars};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha512};

const KEYS: usize = 2048;
const CHUNK: usize = 256;
const ROUNDS: usize = 15;
const DST: &[u8] = b"HashToGroup-OPRFV1-\x00-ristretto255-SHA512";

type Key = [u8; 32];
type Tag = [u8; 64];

fn main() {
    let keys: Vec<Key> = (0..KEYS).map(|n| sodium::sha512(&[&n.to_le_bytes()]).as_chunks().0[0]).collect();
    let times = match std::env::args().nth(1).as_deref() {
        None => key_to_tag(&keys),
        Some("--operations") => operations(&keys),
        Some("--sustained") => {
            sustained(&keys, std::env::args().nth(2).and_then(|n| n.parse().ok()).unwrap_or(1 << 20))
        }
        Some(other) => {
            eprintln!("unknown argument {other}: the options are --operations and --sustained <keys>");
            std::process::exit(2);
        }
    };
    println!("{}", json!({ "keys": KEYS, "microseconds_per_key": times }));
}

fn key_to_tag(keys: &[Key]) -> Map<String, Value> {
    let secret = &scalar_from(b"secret");
    let expected = with_libsodium(secret, keys);
    let mut best = Best::default();
    // Every round runs every contender, so that a busy spell does not fall on one of them alone.
    for _ in 0..ROUNDS {
        assert!(best.time("libsodium", || with_libsodium(secret, keys)) == expected);
        assert!(best.time("dalek", || with_dalek(secret, keys)) == expected, "dalek differs");
        for kernel in Kernel::available() {
            let tags = best.time(kernel.name(), || with_kernel(kernel, secret, keys));
            assert!(tags == expected, "{} differs", kernel.name());
        }
    }
    best.0
}

/// On a shared machine, the best of many short rounds is a speed that no long run keeps up.
fn sustained(keys: &[Key], total: usize) -> Map<String, Value> {
    let kernel = Kernel::selected();
    let secret = scalar_from(b"secret");
    let rounds = total.div_ceil(KEYS);
    let start = thread_cpu_nanoseconds();
    (0..rounds).for_each(|_| drop(black_box(with_kernel(kernel, &secret, black_box(keys)))));
    let per_key = (thread_cpu_nanoseconds() - start) / (rounds * KEYS) as f64 / 1e3;
    Map::from_iter([(kernel.name().to_owned(), per_key.into())])
}

fn operations(keys: &[Key]) -> Map<String, Value> {
    let blinds: Vec<Scalar> = keys.iter().map(|key| scalar_from(key)).collect();
    let uniform: Vec<_> = keys.iter().map(|key| sodium::expand_message(DST, key)).collect();
    let one = Scalars::One(&blinds[0]);
    let each = Scalars::Each(&blinds);
    let mut points = vec![[0; 32]; KEYS];
    let mut products = vec![[0; 32]; KEYS];
    let mut tags = vec![[0; 64]; KEYS];
    let mut best = Best::default();
    for _ in 0..ROUNDS {
        for kernel in Kernel::available() {
            let name = |operation: &str| format!("{} {operation}", kernel.name());
            best.time(&name("mask"), || kernel.hash_and_multiply(DST, keys, one, &mut points));
            best.time(&name("blind"), || kernel.hash_and_multiply(DST, keys, each, &mut points));
            best.time(&name("map"), || kernel.map_and_multiply(&uniform, one, &mut products));
            best.time(&name("evaluate"), || kernel.multiply(&points, one, &mut products)).unwrap();
            best.time(&name("unblind"), || kernel.multiply(&points, each, &mut products)).unwrap();
            best.time(&name("finalize"), || kernel.finalize(keys, &products, &mut tags));
        }
        let mut inverses = blinds.clone();
        best.time("invert_all", || psi_kernel::invert_all(&mut inverses));
    }
    best.0
}

fn with_libsodium(secret: &Scalar, keys: &[Key]) -> Vec<Tag> {
    let element = |key: &Key| sodium::multiply(secret.as_bytes(), &sodium::hash_to_group(DST, key)).unwrap();
    keys.iter().map(|key| sodium::finalize(key, &element(key))).collect()
}

fn with_dalek(secret: &Scalar, keys: &[Key]) -> Vec<Tag> {
    let sha512 =
        |parts: &[&[u8]]| -> Tag { parts.iter().fold(Sha512::new(), Digest::chain_update).finalize().into() };
    let length = [DST.len() as u8];
    let tag = |key: &Key| {
        let b0 = sha512(&[&[0; 128], key, &[0, 64, 0], DST, &length]);
        let point = RistrettoPoint::from_uniform_bytes(&sha512(&[&b0, &[1], DST, &length]));
        sha512(&[&[0, 32], key, &[0, 32], (point * secret).compress().as_bytes(), b"Finalize"])
    };
    keys.iter().map(tag).collect()
}

fn with_kernel(kernel: Kernel, secret: &Scalar, keys: &[Key]) -> Vec<Tag> {
    let mut tags = vec![[0; 64]; keys.len()];
    let mut elements = [[0; 32]; CHUNK];
    for (keys, tags) in keys.chunks(CHUNK).zip(tags.chunks_mut(CHUNK)) {
        let elements = &mut elements[..keys.len()];
        kernel.hash_and_multiply(DST, keys, Scalars::One(secret), elements);
        kernel.finalize(keys, elements, tags);
    }
    tags
}

fn scalar_from(seed: &[u8]) -> Scalar {
    Scalar::from_bytes_mod_order_wide(&sodium::sha512(&[seed]))
}

/// The best round of each contender, in microseconds per key.
#[derive(Default)]
struct Best(Map<String, Value>);

impl Best {
    fn time<R>(&mut self, name: &str, work: impl FnOnce() -> R) -> R {
        let start = thread_cpu_nanoseconds();
        let result = black_box(work());
        let per_key = ((thread_cpu_nanoseconds() - start) / KEYS as f64).round() / 1e3;
        let so_far = self.0.get(name).and_then(Value::as_f64).unwrap_or(f64::INFINITY);
        self.0.insert(name.to_owned(), per_key.min(so_far).into());
        result
    }
}

#[allow(unsafe_code)]
fn thread_cpu_nanoseconds() -> f64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is a valid place for the result.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut now) }, 0);
    now.tv_sec as f64 * 1e9 + now.tv_nsec as f64
}
