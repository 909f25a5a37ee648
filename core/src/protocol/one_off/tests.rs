//! Both parties in one process.

use std::collections::HashSet;
use std::sync::Mutex;

use bytes::Bytes;

use super::*;
use crate::Code;
use crate::channel::Pipe;
use crate::registry::{Protocol, Way};
use crate::scratch::InMemory;

const NAMES: [&str; 4] = ["spot_fast", "spot_low", "poly_dh", "vole"];

/// Changes a side's message, given its number.
pub(super) type Tamper<'a> = &'a (dyn Fn(Side, usize, &mut Vec<u8>) + Sync);

struct Tapped<'a> {
    pipe: Pipe,
    side: Side,
    tamper: Tamper<'a>,
    sent: &'a Mutex<Vec<Vec<u8>>>,
}

impl Channel for Tapped<'_> {
    fn send(&self, message: &[u8]) -> Result<()> {
        let mut message = message.to_vec();
        let mut sent = self.sent.lock().unwrap();
        (self.tamper)(self.side, sent.len(), &mut message);
        sent.push(message.clone());
        self.pipe.send(&message)
    }

    fn receive(&self) -> Result<Bytes> {
        self.pipe.receive()
    }
}

fn named(name: &str) -> &'static dyn OneOff {
    let Way::OneOff(protocol) = Protocol::named(name).unwrap().way else { unreachable!() };
    protocol
}

/// Items with as much structure as there can be.
pub(super) fn items(numbers: std::ops::Range<u64>) -> Vec<Item> {
    numbers.map(|n| std::array::from_fn(|i| if i < 24 { 0 } else { n.to_be_bytes()[i - 24] })).collect()
}

pub(super) struct Outcome {
    pub matches: Vec<usize>,
    /// How many of the querier's items got a tag.
    pub tagged: usize,
    theirs: Vec<Digest>,
    /// The querier's messages, and the publisher's.
    pub sent: [Vec<Vec<u8>>; 2],
}

pub(super) fn run(name: &str, members: &[Item], asked: &[Item], tamper: Tamper) -> Result<Outcome> {
    let protocol = named(name);
    let sizes = Sizes { publisher: members.len() as u64, querier: asked.len() as u64 };
    let sent = [Mutex::default(), Mutex::default()];
    let [first, second] = Pipe::pair();
    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    let side = |pipe, side, sent, work: &mut dyn FnMut(&Run) -> Result<()>| {
        work(&Run {
            channel: &Tapped { pipe, side, tamper, sent },
            sizes,
            secret: Key::random()?,
            scratch: &InMemory,
            spare_bytes: 0,
        })
    };
    let outcomes = std::thread::scope(|scope| {
        let publisher = scope.spawn(|| {
            let mut members = members.iter().copied();
            side(first, Side::Publisher, &sent[1], &mut |run| {
                let mut permit = Permit::for_tests(protocol.charge(sizes.querier));
                let mut next = |count| Ok(members.by_ref().take(count).collect());
                answer(protocol, run, &mut permit, &mut next, &mut |tags, _| {
                    theirs.extend_from_slice(tags);
                    Ok(())
                })
            })
        });
        let querier = side(second, Side::Querier, &sent[0], &mut |run| {
            let mut asked = asked.iter().copied();
            protocol.ask(run, &mut |count| Ok(asked.by_ref().take(count).collect()), &mut |position, tag| {
                ours.push((position, *tag));
                Ok(())
            })
        });
        [querier, publisher.join().unwrap()]
    });
    if let Some(error) =
        outcomes.into_iter().filter_map(Result::err).min_by_key(|error| error.code() == Code::Unreachable)
    {
        return Err(error);
    }
    ours.sort();
    assert!(ours.is_sorted_by(|a, b| a.0 < b.0));
    let held: HashSet<_> = theirs.iter().collect();
    assert_eq!(held.len() as u64, protocol.reply(sizes, 1e-12).tags);
    let matches = ours.iter().filter(|(_, tag)| held.contains(tag)).map(|(position, _)| *position).collect();
    Ok(Outcome { matches, tagged: ours.len(), theirs, sent: sent.map(|sent| sent.into_inner().unwrap()) })
}

#[test]
fn tags_agree_on_the_intersection_and_sizes_fix_the_traffic() {
    for name in NAMES {
        for (members, asked) in
            [(0..1, 0..2), (5..7, 0..2), (0..9000, 8990..9033), (40..43, 0..5000), (0..700, 0..700)]
        {
            let outcome = run(name, &items(members.clone()), &items(asked.clone()), &|_, _, _| ()).unwrap();
            let expected =
                asked.clone().enumerate().filter(|(_, n)| members.contains(n)).map(|(position, _)| position);
            assert_eq!(outcome.matches, expected.collect::<Vec<_>>(), "{name}");
            assert_eq!(outcome.tagged, asked.clone().count());
            let sizes = Sizes { publisher: members.count() as u64, querier: asked.count() as u64 };
            let [up, down] = outcome.sent.map(|messages| messages.concat().len() as u64);
            assert_eq!((up, down), named(name).traffic(sizes), "{name}");
        }
    }
}

#[test]
fn no_tag_lasts_beyond_its_query() {
    for name in NAMES {
        let [first, second] =
            [(); 2].map(|()| run(name, &items(0..50), &items(0..50), &|_, _, _| ()).unwrap().theirs);
        assert!(first.iter().all(|tag| !second.contains(tag)));
    }
}

/// Whether a count of coin tosses is within 6.5 standard deviations, which fails by chance once in 10^10.
fn is_fair(heads: usize, tosses: usize) -> bool {
    (heads as f64 - tosses as f64 / 2.0).abs() < 3.25 * (tosses as f64).sqrt()
}

#[test]
fn polynomials_look_random_whatever_the_keys() {
    for (name, width) in NAMES.into_iter().zip([56, 14, 32]) {
        let sent = run(name, &items(0..1), &items(0..4000), &|_, _, _| ()).unwrap().sent;
        let bytes = sent[0][usize::from(name != "poly_dh")..].concat();
        let coefficients: Vec<_> = bytes.chunks(width).collect();
        assert_eq!(coefficients.iter().collect::<HashSet<_>>().len(), coefficients.len());
        for bit in 0..8 * width {
            let ones = coefficients.iter().filter(|coefficient| coefficient[bit / 8] >> (bit % 8) & 1 == 1);
            assert!(is_fair(ones.count(), coefficients.len()), "{name}, bit {bit}");
        }
        // Each degree of the bins' polynomials apart: one that was not padded would lack its top coefficients.
        for degree in 0..41 {
            let bytes: Vec<u8> =
                coefficients.iter().skip(degree).step_by(41).flat_map(|bytes| bytes.to_vec()).collect();
            assert!(
                is_fair(bytes.iter().map(|byte| byte.count_ones() as usize).sum(), 8 * bytes.len()),
                "{name}"
            );
        }
        let mut counts = [0f64; 256];
        bytes.iter().for_each(|byte| counts[usize::from(*byte)] += 1.0);
        let mean = bytes.len() as f64 / 256.0;
        let chi_squared: f64 = counts.iter().map(|count| (count - mean).powi(2) / mean).sum();
        assert!((130.0..440.0).contains(&chi_squared), "{name}: {chi_squared}");
    }
}

#[test]
fn messages_of_the_wrong_length_or_with_bad_points_are_refused() {
    let refused =
        |name, tamper: Tamper| run(name, &items(0..9), &items(0..9), tamper).err().map(|error| error.code());
    for name in NAMES {
        let sent = run(name, &items(0..9), &items(0..9), &|_, _, _| ()).unwrap().sent;
        for (side, sent) in [Side::Querier, Side::Publisher].into_iter().zip(sent) {
            for (number, change) in (0..sent.len()).flat_map(|number| [(number, -1), (number, 1)]) {
                let resize = |by, at, message: &mut Vec<u8>| {
                    if (by, at) == (side, number) {
                        message.resize(message.len().strict_add_signed(change), 0)
                    }
                };
                assert_eq!(refused(name, &resize), Some(Code::Malformed), "{name}");
            }
        }
        let point = if name == "poly_dh" { 0 } else { 0xff };
        let spoil = |by, _, message: &mut Vec<u8>| {
            if by == Side::Publisher && message.len() >= 32 {
                message[..32].fill(point)
            }
        };
        assert_eq!(refused(name, &spoil), Some(Code::Malformed), "{name}");
    }
}

#[test]
fn a_constant_polynomial_is_refused() {
    let flatten = |by, _, message: &mut Vec<u8>| {
        if by == Side::Querier {
            message[32..].fill(0)
        }
    };
    let refusal = run("poly_dh", &items(0..9), &items(0..9), &flatten).err().unwrap();
    assert!(refusal.message().contains("constant"));
    assert!(run("poly_dh", &items(0..9), &items(0..1), &|_, _, _| ()).is_err());
}

#[test]
fn a_reply_comes_back_whole_or_not_at_all() {
    let sizes = |querier| Sizes { publisher: 0, querier };
    for count in [1, 2, 3000] {
        for reply in [
            Reply::whole(count),
            Reply::short(count, sizes(1), 0.5),
            Reply::short(count, sizes(1 << 40), 1e-20),
        ] {
            let mut tags: Vec<_> = (0..count)
                .map(|n| reply.cut(&Digest::of(&n.to_le_bytes()))[..reply.tag_bytes()].to_vec())
                .collect();
            tags.sort();
            let flat = tags.concat();
            let count = count as usize;
            let message = reply.encode(&flat);
            assert!(message.len().abs_diff(reply.bytes() as usize) < 16 + message.len() / 200);
            assert!(message.len() <= reply.longest(count));
            assert_eq!(reply.decode(&message, count, &[]).unwrap(), flat);
            assert!(reply.decode(&message, count + 1, &[]).is_err());
            assert!(reply.decode(&message[..message.len() - 1], count, &[]).is_err());
            assert!(reply.decode(&[&message[..], &[0]].concat(), count, &[]).is_err());
            assert!(reply.decode(&message, count, &[0xff; 32]).unwrap_err().message().contains("not sorted"));
        }
    }
    assert!(Reply::whole(2).decode(&[[2; 32], [1; 32]].concat(), 2, &[]).is_err());
}
