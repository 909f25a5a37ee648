//! The chain of the audit's rows.
//!
//! A row is one line of JSON with its `number`, the *link* of the row before, its entry, and last a `mac`. Its link
//! is the SHA-256 of all that precedes the `mac`, and that is a hash of the link under the chain's key. A record
//! names the last row under the same key, so rows cannot be cut off the end either.

use psi_core::crypto::labels;
use psi_core::crypto::secret::Secret;
use psi_core::{Digest, Result, error};
use serde::{Deserialize, Serialize};

use super::Entry;
use crate::state::database::Database;
use crate::state::record::Record;
use crate::state::store::{Commit, Swap, Table};
use crate::state::transact::{Writer, retry};
use crate::state::vault::{Sealed, Vault};

/// The key of the one record of each of the two tables below.
pub const ONLY: &str = "audit";

const MAC_FIELD: &str = ",\"mac\":\"";

/// A row's number and link. The default stands before the first row.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub number: u64,
    pub link: Digest,
}

/// The marks are the context of the sealing, so only a holder of the master key can move them.
#[derive(Serialize, Deserialize)]
pub struct SealedChainKey {
    key: Sealed,
    marks: Marks,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Marks {
    /// The rows up to this have been archived.
    pub archived: Point,
    /// The rows up to this were chained under a key that is lost. Their links still lead here.
    pub keyed_after: Point,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct End {
    pub last: Point,
    mac: Digest,
    /// The file of waiting rows that was last taken from, and the offset reached.
    pub taken: Option<(String, u64)>,
}

impl Record for SealedChainKey {
    const TABLE: Table = Table::AuditKey;
}

impl Record for End {
    const TABLE: Table = Table::AuditEnd;
}

pub struct ChainKey {
    key: Secret,
    pub marks: Marks,
}

/// A row as it is read back.
pub struct Row {
    pub point: Point,
    pub previous: Digest,
    mac: Digest,
    pub entry: Entry,
}

#[derive(Serialize, Deserialize)]
struct Body<E> {
    number: u64,
    previous: Digest,
    #[serde(flatten)]
    entry: E,
}

/// Goes on under a new key after the master key was lost.
pub fn start_under_new_key(db: &Database) -> Result<()> {
    retry(|| {
        let (end, end_writer) = db.open::<End>(ONLY)?;
        let (old, key_writer) = db.open::<SealedChainKey>(ONLY)?;
        let Ok(Some(old)) = old else { return Ok(Some(())) };
        let (last, taken) = end.ok().flatten().map_or((Point::default(), None), |end| (end.last, end.taken));
        let key = ChainKey { key: Secret::random()?, marks: Marks { keyed_after: last, ..old.marks } };
        let end = End { last, mac: key.mac(labels::AUDIT_END, last), taken };
        let swaps = vec![key_writer.swap(Some(&key.seal(&db.vault()?)?))?, end_writer.swap(Some(&end))?];
        Ok(db.store.commit(Commit { swaps, audit_rows: Vec::new() })?.then_some(()))
    })
}

/// Fails if the master key does not open the chain's key.
pub fn check_key(db: &Database) -> Result<()> {
    let (Ok(Some(sealed)), _) = db.open::<SealedChainKey>(ONLY)? else { return Ok(()) };
    sealed.open(&db.vault()?).map(drop)
}

/// The chain as one writer found it.
pub struct Appender<'a> {
    db: &'a Database,
    key: ChainKey,
    /// What stores the key, if it is new.
    new_key: Option<Swap>,
    last: Point,
    pub taken: Option<(String, u64)>,
    end_writer: Writer<'a>,
}

impl<'a> Appender<'a> {
    pub fn open(db: &'a Database) -> Result<Self> {
        // The end is read first: a writer that makes the key meanwhile also moves the end, and we start again.
        let (end, end_writer) = db.open::<End>(ONLY)?;
        let (sealed, key_writer) = db.open::<SealedChainKey>(ONLY)?;
        // Read after the key that it seals, so that a rotation in between does no harm.
        let vault = db.vault()?;
        let is_new = matches!((&end, &sealed), (Ok(None), Ok(None)));
        // A damaged key is replaced. The rows that it vouched for then show as bad.
        let (key, new_key) = match sealed.ok().flatten() {
            Some(sealed) => (sealed.open(&vault)?, None),
            None => {
                let key = ChainKey { key: Secret::random()?, marks: Marks::default() };
                let swap = key_writer.swap(Some(&key.seal(&vault)?))?;
                (key, Some(swap))
            }
        };
        let taken = end.as_ref().ok().and_then(|end| end.as_ref()?.taken.clone());
        let last = match end {
            Ok(Some(end)) if key.vouches_for_end(&end) => end.last,
            _ => after_damage(db, is_new, key.marks)?,
        };
        Ok(Self { db, key, new_key, last, taken, end_writer })
    }

    /// False if another writer came first.
    pub fn commit(self, mut swaps: Vec<Swap>, entries: &[Entry]) -> Result<bool> {
        let mut last = self.last;
        let mut audit_rows = Vec::new();
        for entry in entries {
            let body = serde_json::to_string(&Body { number: last.number + 1, previous: last.link, entry });
            let mut body = body.map_err(|cause| error!(Internal, "cannot write an audit row: {cause}"))?;
            body.pop();
            last = Point { number: last.number + 1, link: Digest::of(body.as_bytes()) };
            audit_rows.push((
                last.number,
                format!("{body}{MAC_FIELD}{}\"}}", self.key.mac(labels::AUDIT_ROW, last)),
            ));
        }
        let end = End { last, mac: self.key.mac(labels::AUDIT_END, last), taken: self.taken };
        swaps.extend(self.new_key);
        swaps.push(self.end_writer.swap(Some(&end))?);
        self.db.store.commit(Commit { swaps, audit_rows })
    }
}

/// Where to go on when no end can be trusted. Unless the audit is new, the next row leaves a break that shows.
fn after_damage(db: &Database, is_new: bool, marks: Marks) -> Result<Point> {
    let mut number = marks.archived.number;
    let mut is_empty = true;
    each_line(db, |line, _| {
        is_empty = false;
        number = number.max(Row::parse(line).map_or(0, |row| row.point.number));
        Ok(true)
    })?;
    Ok(if is_new && is_empty { Point::default() } else { Point { number, link: Digest::of(b"a break") } })
}

/// Gives each stored line and the position after it to `each`, for as long as that says true.
pub fn each_line(db: &Database, mut each: impl FnMut(&str, u64) -> Result<bool>) -> Result<()> {
    let mut position = 0;
    while let lines @ [.., (_, next)] = &db.store.audit_rows(position)?[..] {
        position = *next;
        for (line, after) in lines {
            if !each(line, *after)? {
                return Ok(());
            }
        }
    }
    Ok(())
}

impl Default for Point {
    fn default() -> Self {
        Self { number: 0, link: Digest([0; 32]) }
    }
}

impl Row {
    pub fn parse(line: &str) -> Option<Self> {
        let (body, mac) = line.rsplit_once(MAC_FIELD)?;
        let mac = Digest::from_hex(mac.strip_suffix("\"}")?)?;
        let Body { number, previous, entry } = serde_json::from_str(line).ok()?;
        Some(Self { point: Point { number, link: Digest::of(body.as_bytes()) }, previous, mac, entry })
    }
}

impl ChainKey {
    pub fn vouches_for(&self, row: &Row) -> bool {
        let lost = self.marks.keyed_after;
        match row.point.number.cmp(&lost.number) {
            std::cmp::Ordering::Less => true,
            std::cmp::Ordering::Equal => row.point == lost,
            std::cmp::Ordering::Greater => row.mac == self.mac(labels::AUDIT_ROW, row.point),
        }
    }

    pub fn vouches_for_end(&self, end: &End) -> bool {
        end.mac == self.mac(labels::AUDIT_END, end.last)
    }

    pub fn seal(&self, vault: &Vault) -> Result<SealedChainKey> {
        Ok(SealedChainKey { key: vault.seal(&self.marks.context(), self.key.expose())?, marks: self.marks })
    }

    /// The input has one length, so a plain hash after the key is a sound MAC.
    fn mac(&self, label: &[u8], point: Point) -> Digest {
        Digest::of_all(&[self.key.derive(label).expose(), &point.number.to_be_bytes(), &point.link.0])
    }
}

impl SealedChainKey {
    pub fn open(&self, vault: &Vault) -> Result<ChainKey> {
        Ok(ChainKey {
            key: Secret::from_bytes(&vault.open(&self.marks.context(), &self.key)?)?,
            marks: self.marks,
        })
    }

    /// The same key under the vault's newest.
    pub fn resealed(&self, vault: &Vault) -> Result<Self> {
        self.open(vault)?.seal(vault)
    }

    /// Not vouched for until the key is opened.
    pub fn archived(&self) -> Point {
        self.marks.archived
    }
}

impl Marks {
    fn context(&self) -> String {
        let Self { archived, keyed_after } = self;
        format!("audit {} {} {} {}", archived.number, archived.link, keyed_after.number, keyed_after.link)
    }
}
