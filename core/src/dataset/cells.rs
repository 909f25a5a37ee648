//! One grant's shared columns, as cells of one size that only a key's tag and the grant's secret find and open.
//!
//! A key's record follows its length, and is padded with zeros to whole cells. An entry is a cell's address and the
//! sealed cell. A part is its entries in order. docs/protocol.md has the hashes.

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::share::MAX_RECORD_BYTES;
use crate::crypto::labels;
use crate::crypto::secret::{Key, SEAL_OVERHEAD, Secret};
use crate::filter::{MAX_PART_BITS, prefix};
use crate::{Digest, Result, ensure, error};

pub type Address = u128;

/// Shows the publisher that a report's entry is about a key whose tag the querier has.
pub type Receipt = [u8; 16];

pub const ADDRESS_BYTES: usize = size_of::<Address>();

const LENGTH_BYTES: usize = size_of::<u32>();

/// A cell's size is a multiple of this.
const STEP: usize = 16;

const MAX_STEPS: usize = (LENGTH_BYTES + MAX_RECORD_BYTES).div_ceil(STEP);

/// The most that parts have on average when they are planned. They may grow to twice that.
const PART_BYTES: u64 = 4 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cells {
    pub part_bits: u8,
    pub cell_bytes: u32,
    pub count: u64,
    /// Names the grant's secret.
    pub secret_id: Digest,
    /// Whether the grant admits only queries that report their matches.
    pub mutual: bool,
}

/// How many records there are of each length, in steps.
pub struct Lengths(Vec<u64>);

/// It is in no manifest, offer or export. The publisher gives it out with each query that it has charged.
#[derive(Clone)]
pub struct GrantSecret(Key);

/// All of one key's addresses and keys under one grant come from this.
pub struct Root(Key);

impl Default for Lengths {
    fn default() -> Self {
        Self(vec![0; MAX_STEPS + 1])
    }
}

impl Lengths {
    pub fn add(&mut self, record_bytes: usize) {
        self.0[(LENGTH_BYTES + record_bytes).div_ceil(STEP).min(MAX_STEPS)] += 1;
    }
}

impl Cells {
    /// Chooses the size of a cell that makes the download smallest.
    pub fn plan(Lengths(lengths): &Lengths, secret_id: Digest, mutual: bool) -> Result<Self> {
        let lengths: Vec<_> = lengths.iter().enumerate().filter(|(_, records)| **records > 0).collect();
        let with_size = |cell_steps: usize| {
            let count =
                lengths.iter().map(|(steps, records)| steps.div_ceil(cell_steps) as u64 * **records).sum();
            Self { part_bits: 0, cell_bytes: (cell_steps * STEP) as u32, count, secret_id, mutual }
        };
        let mut cells = (1..=MAX_STEPS).map(with_size).min_by_key(Self::bytes).unwrap_or(with_size(1));
        cells.part_bits = cells.bytes().div_ceil(PART_BYTES).next_power_of_two().ilog2() as u8;
        let fits = cells.part_bits <= MAX_PART_BITS;
        ensure!(fits, BadData, "the shared columns are too large for so many keys; share less");
        Ok(cells)
    }

    /// Whether a dataset of so many keys can have them.
    pub fn is_possible(&self, keys: u64) -> bool {
        let size = self.cell_bytes as usize;
        self.part_bits <= MAX_PART_BITS
            && size.is_multiple_of(STEP)
            && (1..=MAX_STEPS).contains(&(size / STEP))
            && self.count <= keys.saturating_mul(self.cells_for(MAX_RECORD_BYTES) as u64)
    }

    pub fn has_outgrown_parts(&self) -> bool {
        self.bytes() >> self.part_bits > 2 * PART_BYTES
    }

    pub fn entry_bytes(&self) -> usize {
        ADDRESS_BYTES + self.cell_bytes as usize + SEAL_OVERHEAD
    }

    /// Of all entries.
    pub fn bytes(&self) -> u64 {
        self.count.saturating_mul(self.entry_bytes() as u64)
    }

    pub fn part_of(&self, address: Address) -> usize {
        prefix(address, self.part_bits)
    }

    /// A record's cells, one after the other.
    pub fn pad(&self, record: &[u8]) -> Vec<u8> {
        let mut padded = [&(record.len() as u32).to_le_bytes(), record].concat();
        padded.resize(self.cells_for(record.len()) * self.cell_bytes as usize, 0);
        padded
    }

    /// How many cells the record that starts with this one has. `None` if no record is so long.
    pub fn cells_of(&self, first_cell: &[u8]) -> Option<usize> {
        stated_length(first_cell).map(|length| self.cells_for(length))
    }

    /// The record in a key's cells, if they are all there.
    pub fn unpad(padded: &[u8]) -> Option<&[u8]> {
        padded.get(LENGTH_BYTES..)?.get(..stated_length(padded)?)
    }

    /// The sealed cell at an address, if the part has it.
    pub fn find<'a>(&self, part: &'a [u8], address: Address) -> Option<&'a [u8]> {
        super::share::find_entry(part, self.entry_bytes(), address)
    }

    /// How many entries the cells' part `index` has. It is an error unless they are whole, in order and its own.
    pub fn check_part(&self, index: usize, part: &[u8]) -> Result<u64> {
        let entries = part.chunks_exact(self.entry_bytes());
        let is_whole = entries.remainder().is_empty();
        let addresses = entries.map(|entry| Address::from_be_bytes(entry.as_chunks().0[0]));
        let is_sound = is_whole
            && addresses.clone().all(|address| self.part_of(address) == index)
            && addresses.clone().is_sorted_by(|a, b| a < b);
        ensure!(is_sound, Malformed, "a part of the cells is malformed");
        Ok(addresses.len() as u64)
    }

    fn cells_for(&self, record_bytes: usize) -> usize {
        (LENGTH_BYTES + record_bytes).div_ceil(self.cell_bytes as usize)
    }
}

fn stated_length(padded: &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(*padded.first_chunk()?) as usize).filter(|length| *length <= MAX_RECORD_BYTES)
}

impl GrantSecret {
    /// `edition` has random bits that are drawn for the grant, and again whenever its secret is to change.
    pub fn new(dataset_secret: &Secret, edition: Digest) -> Self {
        Self(dataset_secret.derive(labels::GRANT_SECRET).derive(&edition.0))
    }

    pub fn id(&self) -> Digest {
        Digest::of_all(&[labels::GRANT_SECRET_ID, self.0.expose()])
    }

    /// Where the query with these blinds wants the secret sent.
    pub fn address_of(blinds: &Secret) -> Result<[u8; 32]> {
        blinds.derive(labels::REPLY_ADDRESS).address()
    }

    pub fn seal_for(&self, address: &[u8; 32]) -> Result<Vec<u8>> {
        let sealed = Secret::from_bytes(self.0.expose())?.seal_for(address);
        sealed.map_err(|_| error!(Malformed, "the query's address is no public key"))
    }

    pub fn receive(blinds: &Secret, sealed: &[u8]) -> Option<Self> {
        let secret = blinds.derive(labels::REPLY_ADDRESS).receive(sealed)?;
        Some(Self(Key::new(secret.expose().try_into().ok()?)))
    }

    pub fn root(&self, record_key: &[u8; 32]) -> Root {
        Root::from_bytes(Digest::of_all(&[labels::GRANT_ROOT, self.0.expose(), record_key]).0)
    }
}

impl Root {
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(Key::new(bytes))
    }

    pub fn expose(&self) -> &[u8; 32] {
        self.0.expose()
    }

    pub fn address(&self, cell: u32) -> Address {
        Address::from_be_bytes(self.hash(labels::CELL_ADDRESS, &cell.to_le_bytes()).as_chunks().0[0])
    }

    /// `nonces` is drawn anew for each version, so a cell that is sealed again has nothing in common with the old one.
    pub fn entry(&self, address: Address, cell: &[u8], nonces: &Key) -> Result<Vec<u8>> {
        let address = address.to_be_bytes();
        Ok([&address[..], &self.key(labels::CELL_KEY).seal_with_nonces(nonces, &address, cell)?].concat())
    }

    pub fn open(&self, address: Address, sealed: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
        self.key(labels::CELL_KEY).open(&address.to_be_bytes(), sealed)
    }

    pub fn receipt(&self, query_id: &str) -> Receipt {
        self.hash(labels::RECEIPT, query_id.as_bytes()).as_chunks().0[0]
    }

    /// An entry of a report: the receipt, and the querier's record under a key that only this key's tag gives.
    pub fn report_entry(&self, query_id: &str, record: &[u8], nonces: &Key) -> Result<Vec<u8>> {
        let receipt = self.receipt(query_id);
        Ok([&receipt[..], &self.key(labels::REPORT_KEY).seal_with_nonces(nonces, &receipt, record)?].concat())
    }

    pub fn open_report_entry(&self, entry: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
        let (receipt, sealed) = entry.split_at_checked(size_of::<Receipt>())?;
        self.key(labels::REPORT_KEY).open(receipt, sealed)
    }

    fn key(&self, label: &[u8]) -> Key {
        Key::new(self.hash(label, &[]))
    }

    fn hash(&self, label: &[u8], more: &[u8]) -> [u8; 32] {
        Digest::of_all(&[label, self.0.expose(), more]).0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn planned(records: &[(usize, usize)]) -> Cells {
        let mut lengths = Lengths::default();
        for (bytes, times) in records {
            (0..*times).for_each(|_| lengths.add(*bytes));
        }
        Cells::plan(&lengths, Digest([0; 32]), false).unwrap()
    }

    #[test]
    fn one_long_record_adds_only_its_own_cells() {
        let short = planned(&[(20, 10_000)]);
        let with_long = planned(&[(20, 10_000), (6396, 1)]);
        assert_eq!((short.cell_bytes, short.count), (32, 10_000));
        assert_eq!((with_long.cell_bytes, with_long.count), (32, 10_200));
    }

    #[test]
    fn records_of_lengths_around_a_cell_come_back_whole() {
        let cells = planned(&[(28, 1)]);
        for (length, count) in [(0, 1), (27, 1), (28, 1), (29, 2), (60, 2), (61, 3), (MAX_RECORD_BYTES, 2049)]
        {
            let record = vec![7; length];
            let padded = cells.pad(&record);
            assert_eq!((padded.len(), cells.cells_of(&padded[..32])), (32 * count, Some(count)));
            assert_eq!(Cells::unpad(&padded), Some(&record[..]));
        }
        assert_eq!(Cells::unpad(&cells.pad(&[7; 29])[..32]), None);
        assert_eq!(cells.cells_of(&(MAX_RECORD_BYTES as u32 + 1).to_le_bytes()), None);
    }

    #[test]
    fn a_cell_takes_both_the_tag_and_the_secret_of_its_own_grant() {
        let dataset = Secret::random().unwrap();
        let [ours, theirs] = [1, 2].map(|edition| GrantSecret::new(&dataset, Digest([edition; 32])));
        let root = ours.root(&[1; 32]);
        let address = root.address(0);
        let part = root.entry(address, &[9; 16], &Key::random().unwrap()).unwrap();
        let sealed = planned(&[(1, 1)]).find(&part, address).unwrap();
        assert_eq!(root.open(address, sealed).unwrap()[..], [9; 16]);
        assert!(root.open(root.address(1), sealed).is_none());
        for other in [theirs.root(&[1; 32]), ours.root(&[2; 32])] {
            assert!(other.address(0) != address && other.open(address, sealed).is_none());
        }
    }

    #[test]
    fn a_part_must_be_whole_sorted_and_in_its_place() {
        let cells = Cells { part_bits: 1, ..planned(&[(1, 1)]) };
        let entry = |first: u8| vec![first; cells.entry_bytes()];
        assert_eq!(cells.check_part(0, &[entry(1), entry(2)].concat()), Ok(2));
        for part in [[entry(2), entry(1)], [entry(1), entry(1)], [entry(1), entry(200)], [entry(1), vec![2]]]
        {
            assert!(cells.check_part(0, &part.concat()).is_err());
        }
    }
}
