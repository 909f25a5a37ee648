//! What must hold for every protocol with lasting tags.

use std::collections::HashSet;

use super::*;
use crate::Code;
use crate::channel::{PIECE_BYTES, Pipe};
use crate::crypto::secret::Secret;
use crate::key::Item;
use crate::policy::Permit;
use crate::protocol::{Options, Publisher, Querier, Tag};

struct Parties {
    name: &'static str,
    tagged: Tagged,
    publisher: Box<dyn Publisher>,
    querier: Box<dyn Querier>,
    blinds: Secret,
}

fn all() -> impl Iterator<Item = Parties> {
    PROTOCOLS.iter().filter_map(|protocol| {
        let (Way::Tagged(tagged), [first, second]) = (protocol.way, Pipe::pair()) else { return None };
        let mut publisher =
            tagged.publisher(&Secret::from_bytes(&[4; 32]).unwrap(), &Options::PLAIN).unwrap();
        let setup = publisher.setup();
        let blinds = Secret::random().unwrap();
        let mut querier =
            tagged.querier(&blinds, &Options { setup: setup.as_deref(), ..Options::PLAIN }).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| publisher.handshake(&first).unwrap());
            querier.handshake(&second).unwrap();
        });
        Some(Parties { name: protocol.name, tagged, publisher, querier, blinds })
    })
}

/// They differ in their last bytes only.
fn items(count: usize) -> Vec<Item> {
    (0..count)
        .map(|n| std::array::from_fn(|i| if i < 30 { 0 } else { (n >> (8 * (i - 30))) as u8 }))
        .collect()
}

#[test]
fn oblivious_tags_equal_direct_ones() {
    for Parties { name, tagged, mut publisher, mut querier, blinds } in all() {
        let batches = [1, tagged.batch_keys.min(601), 3].map(items);
        let requests: Vec<_> =
            (0..).zip(&batches).map(|(batch, items)| querier.blind(batch, items).unwrap()).collect();
        for ((batch, items), request) in (0..).zip(&batches).zip(requests) {
            let mut permit = Permit::for_tests(items.len() as u64);
            let response = publisher.evaluate(&mut permit, &request).unwrap();
            let mut direct = publisher.mask(items).unwrap();
            if let Some(remask) = tagged.remask {
                direct = remask(&blinds, &direct.iter().map(Tag::point).collect::<Vec<_>>()).unwrap();
            }
            assert!(querier.finalize(batch, items, &response).unwrap() == direct, "{name}");
            assert_eq!(
                direct.iter().map(Tag::fingerprint).collect::<HashSet<_>>().len(),
                items.len(),
                "{name}"
            );
            assert!(permit.keys_left() == 0 && response.len() <= PIECE_BYTES, "{name}");
        }
    }
}

/// So no blind, transfer or circuit is used twice. Two protocols have one blind for all keys.
#[test]
fn nothing_repeats_when_one_key_is_asked_about_again_and_again() {
    for Parties { name, mut publisher, mut querier, .. } in
        all().filter(|parties| !["dh", "openmined"].contains(&parties.name))
    {
        let mut traffic = Vec::new();
        for batch in 0..2 {
            let request = querier.blind(batch, &[[1; 32]; 3]).unwrap();
            traffic.extend(publisher.evaluate(&mut Permit::for_tests(3), &request).unwrap());
            traffic.extend(request);
        }
        assert_eq!(traffic.chunks(16).collect::<HashSet<_>>().len(), traffic.len() / 16, "{name}");
    }
}

#[test]
fn bad_messages_and_the_neutral_element_are_refused() {
    for Parties { name, mut publisher, mut querier, .. } in all() {
        let two = items(2);
        let mut batch = 0;
        let mut ask = |querier: &mut Box<dyn Querier>| {
            batch += 1;
            (batch, querier.blind(batch, &two).unwrap())
        };
        let spoilers: [fn(&mut Vec<u8>); 4] = [|m| _ = m.pop(), Vec::clear, |m| m.fill(0), |m| m.fill(0xff)];
        // Any bytes of the right length are some garbled circuit.
        for spoil in &spoilers[..if name == "garbled_aes" { 2 } else { 4 }] {
            let (batch, request) = ask(&mut querier);
            let mut response = publisher.evaluate(&mut Permit::for_tests(2), &request).unwrap();
            spoil(&mut response);
            assert_eq!(
                querier.finalize(batch, &two, &response).err().unwrap().code(),
                Code::Malformed,
                "{name}"
            );
        }
        let (_, request) = ask(&mut querier);
        assert!(publisher.evaluate(&mut Permit::for_tests(1), &request).is_err(), "{name}");
        for spoil in spoilers {
            let mut request = request.clone();
            spoil(&mut request);
            assert_eq!(
                publisher.evaluate(&mut Permit::for_tests(9), &request).unwrap_err().code(),
                Code::Malformed,
                "{name}"
            );
        }
    }
}
