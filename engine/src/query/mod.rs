//! The querier's side of a query: agree on a version, read the keys, have them evaluated, look them up.

mod cache;
mod exchange;
mod lookup;
mod remote;

use psi_connectors::Offer;
use psi_core::error::printable;
use psi_core::key::Item;
use psi_core::manifest::Description;
use psi_core::protocol::{Protocol, Reveal};
use psi_core::scheme::Scheme;
use psi_core::secret::random_id;
use psi_core::{Result, ensure};
use roaring::RoaringTreemap;

use self::lookup::Findings;
use self::remote::{Connection, Remote};
use crate::Batch;
use crate::audit::Entry;
use crate::job::Work;
use crate::keys::{Distinct, KeyOptions, KeyReader};
use crate::progress::Progress;
use crate::spill::{Sorted, Sorter, field};

pub struct Answer {
    pub description: Description,
    pub reader: KeyReader,
    /// How many distinct keys were asked about.
    pub keys: u64,
    /// The rows that have a key.
    pub keyed_rows: RoaringTreemap,
    /// An item, the number of a row that has it, and as which alternative.
    items: Sorted,
    findings: Findings,
}

/// A key of a row that matched.
pub struct Hit<'a> {
    pub row: u64,
    pub alternative: u8,
    /// Empty if nothing is shared, or asked for.
    pub record: &'a [u8],
}

impl Answer {
    pub fn matches(&self) -> u64 {
        self.findings.ranks.len()
    }

    pub fn each_match(&self, mut each: impl FnMut(Hit) -> Result<()>) -> Result<()> {
        let (mut items, mut records) = (self.items.cursor(), self.findings.records.cursor());
        let (mut last, mut distinct) = (None::<Item>, 0);
        while let Some(entry) = items.next()? {
            let item = field(entry, 0);
            distinct += u64::from(last.replace(item) != Some(item));
            let rank = distinct - 1;
            if self.findings.ranks.contains(rank) {
                let record = records
                    .seek(|record| u64::from_be_bytes(field(record, 0)) >= rank)?
                    .map_or(&[][..], |r| &r[8..]);
                each(Hit { row: u64::from_be_bytes(field(entry, 32)), alternative: entry[40], record })?;
            }
        }
        Ok(())
    }
}

/// What a partner has granted us. Only a failure is audited, since nothing of ours is sent.
pub fn offers(work: &Work, partner: &str) -> Result<Vec<Offer>> {
    let mut entry = entry(work, partner, None)?;
    let offers = Connection::open(work, partner).and_then(|mut connection| connection.offers(&mut entry));
    if offers.is_ok() { offers } else { entry.close(&work.db.settings.home, offers) }
}

/// Runs the call's query, under audit. `watch` sees each batch of the source.
pub fn ask(work: &mut Work, watch: impl FnMut(&Batch) -> Result<()>) -> Result<Answer> {
    let (partner, dataset) = work.call.remote()?;
    let protocol = Protocol::named(work.call.text("protocol").unwrap_or(Protocol::DEFAULT))?;
    let mut entry = entry(work, &partner, Some(&dataset))?;
    let answer = work.progress(&format!("{partner}.{dataset}")).and_then(|mut progress| {
        let remote = Remote::open(Connection::open(work, &partner)?, work, &dataset, &mut entry)?;
        run(work, remote, protocol, watch, &mut entry, &mut progress)
    });
    entry.close(&work.db.settings.home, answer)
}

fn entry(work: &Work, partner: &str, dataset: Option<&str>) -> Result<Entry> {
    work.db.partner(partner)?.address(partner)?;
    let mut entry =
        Entry::new(&work.db.settings, "querier", &random_id(), work.call.function().name, dataset);
    entry.partner = Some(partner.to_owned());
    Ok(entry)
}

fn run(
    work: &mut Work,
    mut remote: Remote,
    protocol: &Protocol,
    mut watch: impl FnMut(&Batch) -> Result<()>,
    entry: &mut Entry,
    progress: &mut Progress,
) -> Result<Answer> {
    let description = remote.manifest.description.clone();
    let mut reader =
        KeyReader::new(&KeyOptions::of(&work.call)?, accept(&description, protocol, &entry.operation)?)?;

    progress.stage("reading", None);
    let (mut items, mut keyed_rows) = (Sorter::new(&work.room()), RoaringTreemap::new());
    while let Some(batch) = work.read()? {
        let first = reader.rows;
        for found in reader.read(&batch)? {
            let row = first + found.row as u64;
            items.push(&[&found.item, &row.to_be_bytes(), &[found.alternative]])?;
            keyed_rows.insert(row);
        }
        watch(&batch)?;
        progress.advance(batch.rows())?;
    }
    reader.check()?;
    let items = items.finish()?;
    let keys = Distinct::of(&items).count()?;

    let with_records = entry.operation == "match" && description.parameters.records.is_some();
    remote.fetch_parts(with_records, entry, progress)?;
    entry.write(&work.db.settings.home)?;
    progress.stage("asking", Some(keys));
    let (fingerprints, version) = remote.query(keys, entry, |link| {
        exchange::run(
            link,
            protocol,
            description.parameters.reveal,
            with_records,
            &items,
            &work.room(),
            progress,
        )
    })?;
    let findings = lookup::run(&version, &fingerprints, with_records, &work.room(), progress)?;
    Ok(Answer { description, reader, keys, keyed_rows, items, findings })
}

/// The dataset's scheme of keys, if its terms are ones that this call can agree to.
fn accept(description: &Description, protocol: &Protocol, operation: &str) -> Result<Scheme> {
    let Description { dataset, protocol: theirs, kind, parameters, .. } = description;
    let (ours, theirs) = (protocol.name, printable(theirs, 40));
    ensure!(
        theirs == ours,
        NotAllowed,
        "dataset '{dataset}' uses protocol '{theirs}', not '{ours}'; if its privacy is enough for you, name it with \
         protocol :="
    );
    ensure!(
        parameters.reveal == Reveal::Matches || operation == "count",
        NotAllowed,
        "dataset '{dataset}' reveals only a count, so psi.{operation} is refused; use psi.count"
    );
    Scheme::of_dataset(kind, &parameters.rules)
}
