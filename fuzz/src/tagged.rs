//! Both parties of each protocol with lasting tags, with every message between them open to edits.

use std::sync::{LazyLock, Mutex};

use psi_core::Digest;
use psi_core::crypto::secret::Secret;
use psi_core::key::Item;
use psi_core::policy::{Permit, Reveal, Spending, Terms};
use psi_core::protocol::{ELEMENT_BYTES, Options, PublicKey, Publisher, Querier, Tag, Tagged};
use psi_core::registry::PROTOCOLS;

use crate::accepted;
use crate::edits::{Edits, Tap};
use crate::input::{Input, seed};

/// The numbers of the messages.
const SETUP: u8 = 0;
const PUBLIC_KEY: u8 = 1;
const HANDSHAKE: [u8; 2] = [2, 3];
const REQUEST: u8 = 4;
const RESPONSE: u8 = 5;
const LIST: u8 = 6;
const MESSAGES: u8 = 7;

struct Case {
    tagged: Tagged,
    options: Options<'static>,
    /// Made when first needed and then kept, since an RSA key takes long to make and to verify.
    parties: Mutex<Option<Parties>>,
}

type Parties = (Box<dyn Publisher>, Box<dyn Querier>);

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let all: Vec<_> = PROTOCOLS.iter().filter_map(|protocol| protocol.tagged().ok()).collect();
    let variants =
        [Options { verifiable: true, ..Options::PLAIN }, Options { reveal: Reveal::Count, ..Options::PLAIN }];
    let cases =
        all.iter().map(|tagged| (*tagged, Options::PLAIN)).chain(variants.map(|options| (all[0], options)));
    cases.map(|(tagged, options)| Case { tagged, options, parties: Mutex::default() }).collect()
});

pub fn run(data: &[u8]) -> bool {
    let mut input = Input(data);
    let case = input.pick(&CASES);
    let items = items(0..1 + input.byte() % 10);
    converse(case, &items, &Edits::read(input, MESSAGES)).is_some()
}

pub fn items(numbers: std::ops::Range<u8>) -> Vec<Item> {
    numbers.map(|number| Digest::of(&[number]).0).collect()
}

pub fn permit(keys: u64) -> Permit {
    let terms = Terms { max_keys: keys, ..Terms::default() };
    Spending::default().charge(&Spending::default(), &terms, 0, keys, None, |_| Ok(true)).unwrap().unwrap()
}

fn converse(Case { tagged, options, parties }: &Case, items: &[Item], edits: &Edits) -> Option<()> {
    let [key, blinds] = [1, 2].map(|byte| Secret::from_bytes(&[byte; 32]).unwrap());
    let mut parties = parties.lock().unwrap();
    let querier_of = |setup: &[u8], public_key| {
        accepted(tagged.querier(&blinds, &Options { setup: Some(setup), public_key, ..*options }))
    };
    let (publisher, kept) = parties.get_or_insert_with(|| {
        let publisher = tagged.publisher(&key, options).unwrap();
        let querier = querier_of(&publisher.setup().unwrap_or_default(), publisher.public_key()).unwrap();
        (publisher, querier)
    });

    let setup = publisher.setup().unwrap_or_default();
    let public_key = publisher.public_key();
    let heard_setup = edits.apply(SETUP, &setup);
    let heard_key = public_key.map(|key| edited_key(key, edits));
    let mut other = match (&heard_setup, heard_key) == (&setup, public_key) {
        true => None,
        false => Some(querier_of(&heard_setup, heard_key)?),
    };
    let querier = other.as_mut().unwrap_or(kept);
    let [first, second] = Tap::pair(edits, HANDSHAKE);
    let met = std::thread::scope(|scope| {
        let publisher = scope.spawn(|| accepted(publisher.handshake(&{ first })));
        let querier = accepted(querier.handshake(&{ second }));
        querier.and(publisher.join().unwrap())
    });
    met?;

    // One key is to spare, so that a longer request gets past the permit.
    let request = querier.blind(0, items).unwrap();
    let mut permit = permit(items.len() as u64 + 1);
    let heard_request = edits.apply(REQUEST, &request);
    let response = accepted(publisher.evaluate(&mut permit, &heard_request));
    assert!(response.is_none() || permit.keys_left() <= items.len() as u64);
    // A querier that is kept must hear an answer to each request.
    let heard_response = edits.apply(RESPONSE, response.as_deref().unwrap_or_default());
    let tags = accepted(querier.finalize(0, items, &heard_response))?;
    assert_eq!(tags.len(), items.len());

    let is_proven = public_key.is_some() && heard_key == public_key || setup.len() > ELEMENT_BYTES;
    if is_proven {
        assert!(tags == publisher.mask(items).unwrap());
    }
    if let Some(remask) = tagged.remask {
        let list: Vec<_> = publisher.mask(items).unwrap().iter().flat_map(Tag::point).collect();
        accepted(remask(&blinds, edits.apply(LIST, &list).as_chunks().0))?;
    }
    Some(())
}

/// A manifest holds it in hex.
fn edited_key(key: PublicKey, edits: &Edits) -> PublicKey {
    let Digest(bytes) = serde_json::from_value(serde_json::to_value(key).unwrap()).unwrap();
    let edited = Digest(Input(&edits.apply(PUBLIC_KEY, &bytes)).array());
    serde_json::from_value(edited.to_string().into()).unwrap()
}

pub fn seeds() -> Vec<Vec<u8>> {
    (0..CASES.len() as u8).map(|case| seed(&[case, 1], Edits::idle(MESSAGES))).collect()
}
