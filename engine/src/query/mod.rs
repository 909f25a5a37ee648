//! The querier's side of a query: agree on a version, read the keys, have them evaluated, look them up.

mod cache;
mod exchange;
mod remote;

use psi_connectors::Offer;
use psi_core::error::printable;
use psi_core::filter::{self, Fingerprint};
use psi_core::key::{Item, Kind};
use psi_core::manifest::Description;
use psi_core::protocol::{Protocol, Reveal};
use psi_core::secret::random_id;
use psi_core::{Result, ensure, error};
use roaring::RoaringTreemap;

use self::remote::{Connection, Remote, Version};
use crate::Batch;
use crate::audit::Entry;
use crate::job::Work;
use crate::keys::{Distinct, KeyReader};
use crate::progress::Progress;
use crate::spill::{Sorted, Sorter, field};

pub struct Answer {
    pub version: u64,
    /// How many distinct keys were asked about.
    pub keys: u64,
    pub skipped: u64,
    pub skipped_rows: RoaringTreemap,
    /// An item and the number of a row that has it.
    items: Sorted,
    /// The ranks, among the distinct items, of those that matched.
    found: RoaringTreemap,
}

impl Answer {
    pub fn matches(&self) -> u64 {
        self.found.len()
    }

    pub fn matched_rows(&self) -> Result<RoaringTreemap> {
        let (mut rows, mut records) = (RoaringTreemap::new(), self.items.cursor());
        let (mut last, mut distinct) = (None::<Item>, 0);
        while let Some(record) = records.next()? {
            let item = field(record, 0);
            distinct += u64::from(last.replace(item) != Some(item));
            if self.found.contains(distinct - 1) {
                rows.insert(u64::from_be_bytes(field(record, 32)));
            }
        }
        Ok(rows)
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
    let mut reader = KeyReader::new(&work.call, accept(&description, protocol, &entry.operation)?)?;

    progress.stage("reading", None);
    let (mut items, mut skipped_rows) = (Sorter::new(&work.room()), RoaringTreemap::new());
    while let Some(batch) = work.read()? {
        for (number, item) in (reader.rows..).zip(reader.read(&batch)?) {
            match item {
                Some(item) => items.push(&[&item, &number.to_be_bytes()])?,
                None => drop(skipped_rows.insert(number)),
            }
        }
        watch(&batch)?;
        progress.advance(batch.rows())?;
    }
    reader.check()?;
    let items = items.finish()?;
    let keys = Distinct::of(&items).count()?;

    remote.fetch_parts(entry, progress)?;
    entry.write(&work.db.settings.home)?;
    progress.stage("asking", Some(keys));
    let (fingerprints, version) = remote.query(keys, entry, |link| {
        exchange::run(link, protocol, description.parameters.reveal, &items, &work.room(), progress)
    })?;
    let found = look_up(&version, &fingerprints, progress)?;
    Ok(Answer { version: description.version, keys, skipped: reader.skipped(), skipped_rows, items, found })
}

/// The kind of the dataset's keys, if its terms are ones that this call can agree to.
fn accept(description: &Description, protocol: &Protocol, operation: &str) -> Result<&'static Kind> {
    let Description { dataset, protocol: theirs, kind, parameters, .. } = description;
    let (ours, theirs, kind) = (protocol.name, printable(theirs, 40), &printable(kind, 200));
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
    let known =
        Kind::named(kind).ok().filter(|ours| parameters.rules.get(kind).is_some_and(|v| v == ours.version));
    known.ok_or_else(|| {
        error!(
            NotReady,
            "dataset '{dataset}' follows rules for kind '{kind}' that this release lacks; upgrade it"
        )
    })
}

/// The ranks of the fingerprints that the filter holds. Every part is read, whatever the keys are.
fn look_up(version: &Version, ranked: &Sorted, progress: &mut Progress) -> Result<RoaringTreemap> {
    let parameters = &version.manifest.description.parameters;
    let (filter, layout) = (filter::named(&parameters.filter)?, parameters.layout);
    progress.stage("looking up", Some(layout.parts() as u64));
    let (mut found, mut records) = (RoaringTreemap::new(), ranked.cursor());
    let mut next = || {
        let record = records.next()?;
        Ok(record.map(|r| (Fingerprint::from_be_bytes(field(r, 0)), u64::from_be_bytes(field(r, 16)))))
    };
    let mut pending = next()?;
    for index in 0..layout.parts() {
        let part = version.part(version.manifest.filter_part(index))?;
        loop {
            let (mut fingerprints, mut ranks) = (Vec::new(), Vec::new());
            while let Some((fingerprint, rank)) =
                pending.filter(|(f, _)| layout.part_of(*f) == index && ranks.len() < 1 << 18)
            {
                fingerprints.push(fingerprint);
                ranks.push(rank);
                pending = next()?;
            }
            if ranks.is_empty() {
                break;
            }
            let held = filter.lookup(&layout, &part, &fingerprints)?;
            found.extend(ranks.into_iter().zip(held).filter_map(|(rank, held)| held.then_some(rank)));
            progress.advance(0)?;
        }
        progress.advance(1)?;
    }
    Ok(found)
}
