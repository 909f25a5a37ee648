//! The steps of publishing and of querying, each on one slice of the keys and on one thread.
//!
//! A call is JSON that names the step, and then buffers. So is its result. Both ends are of one release.

use std::collections::BTreeMap;

use psi_core::crypto::secret::Secret;
use psi_core::dataset::{Description, Parameters};
use psi_core::filter::{self, Fingerprint, Layout};
use psi_core::key::{Fallback, Item, KeySpec, Rules, Side, Type};
use psi_core::policy::Reveal;
use psi_core::protocol::{Options, Querier};
use psi_core::registry::Protocol;
use psi_core::{Digest, Result, ensure, error};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::rows::keys::{KeyOptions, KeyReader, Tally};
use crate::rows::spill::{Packed, first_bytes, packed};
use crate::rows::values::{Batch, Values};
use crate::state::ledger::{LedgerFormat, LedgerWriter, Masked};
use crate::system::threads::no_threads;

const TAGGED_BYTES: usize = size_of::<Fingerprint>() + size_of::<Item>();

packed! {
    struct TaggedItem {
        fingerprint: Fingerprint,
        item: Item,
    }
}

#[derive(Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
enum Step {
    /// The columns that a key names. A querier passes the dataset's `rules`.
    Columns {
        reading: Reading,
        rules: Option<Rules>,
    },
    /// From each column's presence bytes, 64-bit offsets and data, to the presence bytes and items of
    /// each row's first key, of its second, and so on.
    Read {
        reading: Reading,
        types: Vec<Type>,
    },
    /// Records of `width` bytes, by their first `bits` bits.
    Split {
        width: usize,
        bits: u32,
    },
    /// From the secret and items, to the distinct ones' fingerprints and their ledger's chunks.
    Mask {
        protocol: String,
        reveal: Reveal,
        verifiable: bool,
    },
    Plan {
        filter: String,
        keys: u64,
        fpr: f64,
    },
    Encode {
        filter: String,
        layout: Layout,
    },
    /// From the secret and a database's address.
    Seal,
    /// From the secret and items, to messages.
    Blind {
        description: Description,
    },
    /// From the same and the answers, to fingerprints with their items.
    Unblind {
        description: Description,
        check: String,
    },
    /// From a part of the filter and those, to the items that match.
    LookUp {
        description: Description,
    },
}

/// How a frame's keys are read.
#[derive(Deserialize)]
struct Reading {
    kind: String,
    fallback: Fallback,
    side: Side,
    keys: KeyOptions,
}

impl Reading {
    fn spec(&self) -> Result<KeySpec> {
        KeySpec::parse(&self.kind)?.with_fallback(self.fallback)
    }

    fn reader(&self) -> Result<KeyReader> {
        KeyReader::new(&self.keys, self.spec()?, self.side)
    }
}

type Output = (Value, Vec<Vec<u8>>);

pub fn step(json: &[u8], buffers: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
    let step = serde_json::from_slice(json)
        .map_err(|cause| error!(BadArgument, "an option is not valid: {cause}"))?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1);
    let (value, buffers) = pool
        .build_scoped(|thread| thread.run(), |pool| pool.install(|| run(step, buffers)))
        .map_err(no_threads)??;
    Ok([value.to_string().into_bytes()].into_iter().chain(buffers).collect())
}

fn run(step: Step, buffers: &[&[u8]]) -> Result<Output> {
    match (step, buffers) {
        (Step::Columns { reading, rules }, []) => columns(&reading, rules.as_ref()),
        (Step::Read { reading, types }, _) => read(&reading, &types, buffers),
        (Step::Split { width, bits }, [records]) => Ok(split(records, width, bits)),
        (Step::Mask { protocol, reveal, verifiable }, [secret, items]) => {
            let options = Options { reveal, verifiable, ..Options::PLAIN };
            mask(Protocol::named(&protocol)?, &options, &Secret::from_bytes(secret)?, &distinct(items))
        }
        (Step::Plan { filter, keys, fpr }, []) => {
            Ok((json!(filter::plan(filter::named(&filter)?, keys, fpr)?), Vec::new()))
        }
        (Step::Encode { filter, layout }, [fingerprints]) => encode(&filter, &layout, fingerprints),
        (Step::Seal, [secret, address]) => Ok(only(Secret::from_bytes(secret)?.seal_for(address)?)),
        (Step::Blind { description }, [secret, items]) => Slice::new(&description, secret, items)?.blind(),
        (Step::Unblind { description, check }, [secret, items, answers @ ..]) => {
            Slice::new(&description, secret, items)?.unblind(&check, answers)
        }
        (Step::LookUp { description }, [part, records]) => look_up(&description.parameters, part, records),
        _ => Err(error!(Internal, "a step was given the wrong buffers")),
    }
}

fn only(buffer: Vec<u8>) -> Output {
    (Value::Null, vec![buffer])
}

fn columns(reading: &Reading, rules: Option<&Rules>) -> Result<Output> {
    if let Some(rules) = rules {
        KeySpec::of_dataset(&reading.kind, rules)?;
    }
    let spec = reading.spec()?;
    let reader = reading.reader()?;
    let names: Vec<_> = reader.tallies.iter().flatten().map(|tally| &tally.column).collect();
    let plan = json!({
        "columns": names,
        "most_items": spec.most_items(reading.side),
        "rules": spec.rules(),
        "revisions": spec.revisions(),
    });
    Ok((plan, Vec::new()))
}

fn read(reading: &Reading, types: &[Type], buffers: &[&[u8]]) -> Result<Output> {
    let mut reader = reading.reader()?;
    let most_items = reading.spec()?.most_items(reading.side);
    let columns = types.iter().zip(buffers.as_chunks().0).map(|(ty, buffers)| (*ty, values_of(buffers)));
    let batch = Batch { columns: columns.collect() };
    // An example would be a key, in the cluster's logs.
    let keys = reader.read(&batch).map_err(|error| error.split_detail().0)?;

    let mut out = vec![[vec![0; batch.rows()], vec![0; batch.rows() * size_of::<Item>()]]; most_items];
    let mut keys_of_row = vec![0; batch.rows()];
    for found in keys {
        let [present, items] = &mut out[keys_of_row[found.row]];
        present[found.row] = 1;
        items.as_chunks_mut().0[found.row] = found.item;
        keys_of_row[found.row] += 1;
    }
    let counts = |tally: &Tally| [reader.rows - tally.empty, tally.faults().map(|(_, count, _)| count).sum()];
    let columns: Vec<_> = reader.tallies.iter().flatten().flat_map(counts).collect();
    Ok((json!([&[reader.rows, reader.skipped][..], &columns].concat()), out.into_flattened()))
}

fn values_of([present, offsets, data]: &[&[u8]; 3]) -> Values {
    let offset = |row: usize| u64::from_le_bytes(offsets.as_chunks().0[row]) as usize;
    let mut values = Values::default();
    for (row, is_present) in present.iter().enumerate() {
        values.push((*is_present != 0).then(|| &data[offset(row)..offset(row + 1)]));
    }
    values
}

fn split(records: &[u8], width: usize, bits: u32) -> Output {
    let mut slices = BTreeMap::<u32, Vec<u8>>::new();
    for record in records.chunks_exact(width) {
        let slice = u32::from_be_bytes(first_bytes(record)).unbounded_shr(32 - bits);
        slices.entry(slice).or_default().extend_from_slice(record);
    }
    (slices.keys().copied().collect(), slices.into_values().collect())
}

fn mask(protocol: &Protocol, options: &Options, secret: &Secret, items: &[Item]) -> Result<Output> {
    let tagged = protocol.tagged()?;
    let publisher = tagged.publisher(secret, options)?;
    let format = LedgerFormat::of_fingerprints(secret);
    let mut ledger = LedgerWriter::new(&format);
    let mut fingerprints = Vec::with_capacity(size_of::<Fingerprint>() * items.len());
    let mut chunks = Vec::new();
    for items in items.chunks(tagged.chunk_keys) {
        for (item, tag) in items.iter().zip(&publisher.mask(items)?) {
            let masked = Masked::without_detail(tag);
            fingerprints.extend(masked.fingerprint.to_be_bytes());
            chunks.extend(ledger.push(item, &masked).map(|chunk| format.seal(&chunk)).transpose()?);
        }
    }
    chunks.extend(ledger.finish().map(|chunk| format.seal(&chunk)).transpose()?);
    chunks.insert(0, fingerprints);
    Ok((items.len().into(), chunks))
}

fn encode(filter: &str, layout: &Layout, fingerprints: &[u8]) -> Result<Output> {
    let mut sorted: Vec<_> =
        fingerprints.as_chunks().0.iter().map(|bytes| Fingerprint::from_be_bytes(*bytes)).collect();
    sorted.sort_unstable();
    Ok(only(filter::named(filter)?.encode(layout, &sorted, None)?))
}

fn look_up(parameters: &Parameters, part: &[u8], records: &[u8]) -> Result<Output> {
    let mut records: Vec<_> = records.chunks_exact(TAGGED_BYTES).map(TaggedItem::unpack).collect();
    records.sort_unstable_by_key(|record| record.fingerprint);
    let fingerprints: Vec<_> = records.iter().map(|record| record.fingerprint).collect();
    let held = parameters.filter()?.lookup(&parameters.layout, part, &fingerprints)?;
    let matching = records.iter().zip(held).filter(|(_, held)| *held);
    Ok(only(matching.flat_map(|(record, _)| record.item).collect()))
}

/// One slice of a query's keys.
///
/// Its blinds follow from the query's secret and its own keys. So a task that is run again sends the
/// same, and no blind is ever used for another key.
struct Slice {
    items: Vec<Item>,
    querier: Box<dyn Querier>,
    batch_keys: usize,
    /// Tells whether two slices have the same keys, and nothing else.
    check: String,
}

impl Slice {
    fn new(description: &Description, secret: &[u8], items: &[u8]) -> Result<Self> {
        let tagged = description.protocol()?.tagged()?;
        let items = distinct(items);
        let key = Secret::from_bytes(secret)?.derive(&Digest::of(items.as_flattened()).0);
        let blinds = Secret::from_bytes(key.expose())?;
        let querier = tagged.querier(&blinds, &description.parameters.options(&|| Ok(())))?;
        let check = hex::encode(&Digest::of(key.expose()).0[..8]);
        Ok(Self { items, querier, batch_keys: tagged.batch_keys, check })
    }

    fn blind(mut self) -> Result<Output> {
        let batches = (0..).zip(self.items.chunks(self.batch_keys));
        let messages =
            batches.map(|(batch, items)| self.querier.blind(batch, items)).collect::<Result<_>>()?;
        Ok((self.check.into(), messages))
    }

    fn unblind(mut self, check: &str, answers: &[&[u8]]) -> Result<Output> {
        let batches = self.items.chunks(self.batch_keys);
        let is_same = check == self.check && answers.len() == batches.len();
        ensure!(is_same, BadData, "the source gave other keys when it was read again; store it first");
        let mut records = Vec::with_capacity(self.items.len() * TAGGED_BYTES);
        for ((batch, items), answer) in (0..).zip(batches).zip(answers) {
            for (tag, item) in self.querier.finalize(batch, items, answer)?.iter().zip(items) {
                TaggedItem::pack(TaggedItem { fingerprint: tag.fingerprint(), item: *item }, &mut records);
            }
        }
        Ok(only(records))
    }
}

fn distinct(items: &[u8]) -> Vec<Item> {
    let mut items = items.as_chunks().0.to_vec();
    items.sort_unstable();
    items.dedup();
    items
}
