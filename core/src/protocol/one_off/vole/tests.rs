//! What is particular to this protocol. The tests of all protocols without a filter cover it too.

use psi_kernel::cipher::{Cipher, Wide};

use super::rounds::Rounds;
use super::seed::Seed;
use super::share::Share;
use super::supply::{Publisher, Querier, Supply};
use super::{Vole, code, correlations, kem, opening};
use crate::channel::{Channel, Pipe};
use crate::crypto::ot::extension::times_offset;
use crate::crypto::ot::meeting::{BothSeeds, ChosenSeeds};
use crate::crypto::secret::Key;
use crate::key::Side;
use crate::protocol::one_off::tests::{Tamper, items, run};
use crate::protocol::one_off::{OneOff, Run, Sizes};
use crate::scratch::InMemory;
use crate::{Code, Digest};

/// The numbers of some messages of each side, in a query of one round.
const QUERIERS_FIRST_POOL: usize = 3;
const QUERIERS_CHOICES: usize = 7;
const QUERIERS_CHALLENGE: usize = 8;
const PUBLISHERS_KEM: usize = 2;
const PUBLISHERS_TREES: usize = 3;

fn both<A: Send, B>(first: impl FnOnce(&Run) -> A + Send, second: impl FnOnce(&Run) -> B) -> (A, B) {
    fn side(channel: &dyn Channel) -> Run<'_> {
        let sizes = Sizes { publisher: 1, querier: 1 };
        Run { channel, sizes, secret: Key::random().unwrap(), scratch: &InMemory, spare_bytes: 0 }
    }
    let [near, far] = Pipe::pair();
    std::thread::scope(|scope| {
        let first = scope.spawn(move || first(&side(&far)));
        let second = second(&side(&near));
        (first.join().unwrap(), second)
    })
}

/// By shifts, as the field is defined.
fn product(a: u128, b: u128) -> u128 {
    (0..128).rev().fold(0, |sum: u128, bit| sum << 1 ^ ((sum >> 127) * 0x87) ^ ((b >> bit & 1) * a))
}

fn refusal(side: Side, number: usize, change: impl Fn(&mut Vec<u8>) + Sync) -> String {
    let tamper: Tamper = &|by, at, message| {
        if (by, at) == (side, number) {
            change(message)
        }
    };
    let error = run("vole", &items(0..9), &items(0..9), tamper).err().unwrap();
    assert_eq!(error.code(), Code::Malformed);
    error.message().to_owned()
}

/// This takes in two full rounds of the last parameters, and a piece of a third.
#[test]
fn every_round_gives_correlations_and_none_twice() {
    const COUNT: u64 = 4_100_000;
    const AT_ONCE: usize = 41_000;
    assert_eq!(
        Rounds::new(COUNT).map(|round| round.trees).collect::<Vec<_>>(),
        [560, 592, 1312, 2048, 2048, 230]
    );
    let ((delta, theirs), ours) = both(
        |run| {
            let (seed, transfers) = opening::as_publisher(run).unwrap();
            let delta = transfers.offset();
            let party = Publisher { channel: run.channel, seed, secret: &run.secret, transfers };
            let mut supply = Supply::new(party, run.channel, seed, COUNT).unwrap();
            (delta, (0..100).map(|_| supply.take(AT_ONCE).unwrap()).collect::<Vec<_>>())
        },
        |run| {
            let (seed, transfers) = opening::as_querier(run).unwrap();
            let party = Querier { channel: run.channel, seed, secret: &run.secret, transfers };
            let mut supply = Supply::new(party, run.channel, seed, COUNT).unwrap();
            (0..100).map(|_| supply.take(AT_ONCE).unwrap()).collect::<Vec<_>>()
        },
    );
    let mut all = Vec::new();
    for (ours, theirs) in ours.iter().zip(&theirs) {
        let mut products: Vec<_> = ours.iter().map(|Share([a, _])| *a).collect();
        all.extend_from_slice(&products);
        times_offset(&mut products, delta);
        assert_eq!(products[0], product(ours[0].0[0], delta));
        assert!((0..AT_ONCE).all(|at| ours[at].0[1] == theirs[at].0[0] ^ products[at]));
    }
    all.sort_unstable();
    all.dedup();
    assert_eq!(all.len() as u64, COUNT);
}

#[test]
fn the_code_and_the_weights_are_those_of_their_definition() {
    let cipher = Cipher::new(&[7; 16]);
    let block = |counter: usize| {
        let mut row = [Wide::splat(counter as u128)];
        cipher.encrypt(&mut row);
        row[0].block(0)
    };
    let secret: Vec<_> = (0..960).map(|at| Share([block(1 << 40 | at)])).collect();
    let mut outputs = [Share([5]); 37];
    code::encode(&cipher, &secret, 1001, &mut outputs);
    for (i, Share([output])) in (1001..).zip(outputs) {
        let random = |term: usize| (block(13 * i + 10 + term / 4) >> (32 * (term % 4))) as u32 as usize;
        let terms =
            (0..10).map(|term| product(block(13 * i + term), secret[(random(term) * 960) >> 32].0[0]));
        assert_eq!(output, terms.fold(5, |sum, term| sum ^ term));
    }
    let weighed = (0..333).fold(0, |sum, at| sum ^ product(block(4096 + at), secret[at].0[0]));
    assert_eq!(code::weigh(&cipher, 4096, &secret[..333]).0, [weighed]);
}

#[test]
fn a_second_round_and_a_second_segment_join_like_the_first() {
    let rounds = |keys| Rounds::new(correlations(keys)).count();
    assert_eq!([1, 3840, 3841].map(rounds), [1, 1, 2]);
    for keys in [1, 3840, 3841, 59_346, 59_347] {
        let outcome =
            run("vole", &items(keys / 2..keys / 2 + 70_000), &items(0..keys), &|_, _, _| ()).unwrap();
        assert!(outcome.matches.into_iter().eq(keys as usize / 2..keys as usize), "{keys}");
        let [up, down] = outcome.sent.map(|messages| messages.concat().len() as u64);
        assert_eq!((up, down), Vole.traffic(Sizes { publisher: 70_000, querier: keys }));
    }
}

#[test]
fn the_charge_is_the_columns_of_the_store() {
    assert_eq!([1, 59_346, 59_347, 1 << 20].map(|keys| Vole.charge(keys)), [257, 65_536, 65_792, 1_158_030]);
}

#[test]
fn the_querier_refuses_a_changed_sum_correction_or_challenge() {
    let flip =
        |bytes: &'static [usize]| move |message: &mut Vec<u8>| bytes.iter().for_each(|at| message[*at] ^= 1);
    // The querier opens one of a level's two sums, so both are changed.
    for bytes in [&[0, 16][..], &[64, 80], &[96]] {
        assert!(refusal(Side::Publisher, PUBLISHERS_TREES, flip(bytes)).contains("trees are inconsistent"));
    }
    for bytes in [&[0], &[16]] {
        assert!(refusal(Side::Querier, QUERIERS_CHALLENGE, flip(bytes)).contains("trees are inconsistent"));
    }
    assert!(
        refusal(Side::Publisher, PUBLISHERS_KEM, |message| message[..2].fill(0xff)).contains("out of range")
    );
}

#[test]
fn the_publisher_refuses_columns_that_hold_other_numbers() {
    for number in [QUERIERS_FIRST_POOL, QUERIERS_CHOICES] {
        let refusal =
            refusal(Side::Querier, number, |message| (0..64).for_each(|column| message[16 * column] ^= 1));
        assert!(refusal.contains("transfers are inconsistent"), "{refusal}");
    }
}

/// An item that comes twice depends on itself, as a failed one does on others.
#[test]
fn an_item_that_does_not_fit_gets_no_tag_and_changes_no_length() {
    let lengths = |asked: &[_]| {
        let outcome = run("vole", &items(0..9), asked, &|_, _, _| ()).unwrap();
        (outcome.tagged, outcome.sent.map(|messages| messages.iter().map(Vec::len).collect::<Vec<_>>()))
    };
    let (all, usual) = lengths(&items(0..3));
    let (fewer, with_failure) = lengths(&[items(0..2), items(0..1)].concat());
    assert_eq!((all, fewer, usual), (3, 2, with_failure));
}

/// Both classical seeds of each pair are known to the publisher here, as if ristretto255 were broken.
#[test]
fn under_ml_kem_alone_the_publisher_gets_just_one_seed_of_each_pair() {
    let choices = 0x0123_4567_89ab_cdef_0f1e_2d3c_4b5a_6978;
    let transcript = Digest([0; 32]);
    let (chosen, pairs) = both(
        |run| {
            let mut base =
                ChosenSeeds { seeds: vec![[0; 16]; 128].into(), choices: choices.into(), transcript };
            kem::harden_chosen(run.channel, Seed([1; 16]), &run.secret, &mut base).map(|()| base).unwrap()
        },
        |run| {
            let mut base = BothSeeds { seeds: vec![[[0; 16]; 2]; 128].into(), transcript };
            kem::harden_both(run.channel, Seed([1; 16]), &run.secret, &mut base).map(|()| base).unwrap()
        },
    );
    for (number, (seed, pair)) in chosen.seeds.iter().zip(pairs.seeds.iter()).enumerate() {
        let choice = (choices >> number) as usize & 1;
        assert!(*seed == pair[choice] && !chosen.seeds.contains(&pair[1 - choice]));
    }
    assert!(chosen.transcript == pairs.transcript && chosen.transcript != transcript);
}
