//! Both parties of each protocol without a filter, with every message between them open to edits.

use psi_core::crypto::secret::Key;
use psi_core::protocol::one_off::{self, OneOff, Reply, Run, Sizes};
use psi_core::registry::PROTOCOLS;
use psi_core::scratch::InMemory;

use crate::accepted;
use crate::edits::{Edits, Tap};
use crate::input::{Input, seed};
use crate::tagged::{items, permit};

/// Where the numbers of the publisher's and of the querier's messages start, and the reply's.
const STARTS: [u8; 2] = [0, 8];
const REPLY: u8 = 20;
const MESSAGES: u8 = 21;

fn protocols() -> Vec<&'static dyn OneOff> {
    PROTOCOLS.iter().filter_map(|protocol| protocol.one_off()).collect()
}

pub fn run(data: &[u8]) -> bool {
    let mut input = Input(data);
    let protocol = *input.pick(&protocols());
    let [mode, members, asked] = input.array();
    let sizes = Sizes {
        publisher: 1 + u64::from(members % 64),
        querier: protocol.min_keys() + u64::from(asked % 64),
    };
    // A conversation takes a thousand times as long as reading a reply, so that also runs alone.
    match mode {
        0 => converse(protocol, sizes, &Edits::read(input, MESSAGES)).is_some(),
        _ => read_reply(protocol.reply(sizes, 0.5f64.powi(i32::from(mode % 67).max(1))), input.0).is_some(),
    }
}

fn converse(protocol: &dyn OneOff, sizes: Sizes, edits: &Edits) -> Option<()> {
    let [first, second] = Tap::pair(edits, STARTS);
    let reply = protocol.reply(sizes, 1e-12);
    let mut theirs = Vec::new();
    let mut ours = Vec::new();
    let talked = std::thread::scope(|scope| {
        let publisher = scope.spawn(|| {
            let channel = first;
            let mut members = items(0..sizes.publisher as u8).into_iter();
            let run = Run {
                channel: &channel,
                sizes,
                secret: Key::new([1; 32]),
                scratch: &InMemory,
                spare_bytes: 0,
            };
            let mut next = |count| Ok(members.by_ref().take(count).collect());
            accepted(one_off::answer(
                protocol,
                &run,
                &mut permit(protocol.charge(sizes.querier)),
                &mut next,
                &mut |tags, _| {
                    theirs.extend(tags.iter().map(|tag| reply.cut(tag)[..reply.tag_bytes()].to_vec()));
                    Ok(())
                },
            ))
        });
        let run =
            Run { channel: &second, sizes, secret: Key::new([2; 32]), scratch: &InMemory, spare_bytes: 0 };
        let mut asked = items(0..sizes.querier as u8).into_iter();
        let mut next = |count| Ok(asked.by_ref().take(count).collect());
        let querier = accepted(protocol.ask(&run, &mut next, &mut |position, _| {
            ours.push(position);
            Ok(())
        }));
        drop(second);
        querier.and(publisher.join().unwrap())
    });
    talked?;
    assert_eq!((ours.len() as u64, theirs.len() as u64), (sizes.querier, reply.tags));
    theirs.sort();
    read_reply(reply, &edits.apply(REPLY, &reply.encode(&theirs.concat())))
}

fn read_reply(reply: Reply, message: &[u8]) -> Option<()> {
    let count = reply.tags as usize;
    let tags = accepted(reply.decode(message, count, &[]))?;
    let again = reply.encode(&tags);
    assert!(again.len() <= reply.longest(count) && reply.decode(&again, count, &[]) == Ok(tags));
    Some(())
}

pub fn seeds() -> Vec<Vec<u8>> {
    let each = (0..).zip(protocols()).flat_map(|(number, protocol)| {
        let reply = protocol.reply(Sizes { publisher: 3, querier: protocol.min_keys() + 2 }, 0.5);
        let mut tags: Vec<_> = items(0..reply.tags as u8).into_iter().map(psi_core::Digest).collect();
        tags.sort();
        let tags: Vec<_> =
            tags.iter().flat_map(|tag| reply.cut(tag).into_iter().take(reply.tag_bytes())).collect();
        [seed(&[number, 0, 2, 2], Edits::idle(MESSAGES)), seed(&[number, 1, 2, 2], reply.encode(&tags))]
    });
    each.collect()
}
