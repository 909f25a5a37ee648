//! The publisher's half of a mutual result: taking a partner's report, and finding its keys in a source.

use psi_core::channel::Channel;
use psi_core::crypto::secret::SEAL_OVERHEAD;
use psi_core::dataset::cells::{GrantSecret, Receipt};
use psi_core::dataset::share::{self, MAX_RECORD_BYTES};
use psi_core::key::Item;
use psi_core::wire::ReportHeader;
use psi_core::{Code, Result, ensure};

use super::granted::Granted;
use crate::mode::answering::Resources;
use crate::rows::spill::{BatchReader, Raw, Sorted, Sorter, SpillBudget, packed};
use crate::state::archive::Archive;
use crate::state::ledger::LedgerReader;
use crate::state::reports::{Reported, Reports, due_name};
use crate::system::clock::now;

/// A report may have so many bytes, and so many more for each key of the dataset.
const MAX_BYTES: u64 = 64 << 20;
const MAX_BYTES_A_KEY: u64 = 1024;

const MAX_ENTRY_BYTES: usize = size_of::<Receipt>() + SEAL_OVERHEAD + MAX_RECORD_BYTES;

/// The publisher's last message, whatever it made of the entries.
pub const TAKEN: [u8; 1] = [1];

packed! {
    struct OwnReceipt {
        receipt: Receipt,
        item: Item,
        record_key: [u8; 32],
    }
}

packed! {
    struct Accepted<'a> {
        item: Item,
        record: &'a [u8],
    }
}

impl Granted<'_> {
    /// Makes the report the last one, and gives how many of its entries are about keys of the dataset.
    ///
    /// That is none for a report that comes after a later query's, which stays the last.
    pub fn take_report(
        &self,
        query_id: &str,
        header: &ReportHeader,
        resources: &Resources,
        channel: &dyn Channel,
    ) -> Result<u64> {
        let (secret, reports) = self.reporting()?;
        let name = due_name(query_id, &secret);
        let _turn = reports.lock(resources.cancel)?;
        ensure!(
            reports.is_due(name) && header.secret_id == secret.id(),
            NotAllowed,
            "no report is due for that query: it has been reported, it was never charged, or the grant has changed \
             since; run a new query"
        );
        let most_keys = self.dataset.description.parameters.layout.capacity;
        let is_possible = header.entries <= most_keys && share::are_few(&header.columns);
        ensure!(
            is_possible,
            Malformed,
            "the report has more entries than there are keys, or too many columns"
        );
        channel.send(&[])?;

        let spill = &resources.spill;
        let max_bytes = MAX_BYTES + MAX_BYTES_A_KEY * most_keys;
        let entries = receive(channel, header.entries, max_bytes, spill)?;
        let mut count = 0;
        if !reports.is_outdated(name) {
            let receipts = self.own_receipts(&secret, query_id, channel, spill)?;
            let accepted = accept(&entries, &receipts, &secret, &header.columns, max_bytes, channel, spill)?;
            count = self.save_report(&reports, &header.columns, &accepted, channel)?;
        }
        reports.settle(name, resources.cancel)?;
        Ok(count)
    }

    fn ledger(&self) -> Result<LedgerReader<'_>> {
        let secret = self.dataset.open_secret(&self.db.vault()?)?;
        Archive::open_ledger(self.db, &self.dataset, self.dataset.manifest, &secret)
    }

    fn own_receipts(
        &self,
        secret: &GrantSecret,
        query_id: &str,
        channel: &dyn Channel,
        spill: &SpillBudget,
    ) -> Result<Sorted<OwnReceipt>> {
        let mut receipts = Sorter::<OwnReceipt>::new(spill);
        let mut ledger = self.ledger()?;
        let mut pulse = pulse(channel);
        while let Some((item, masked)) = ledger.next_entry()? {
            let record_key = masked.detail.key;
            receipts.push(OwnReceipt {
                receipt: secret.root(&record_key).receipt(query_id),
                item,
                record_key,
            })?;
            pulse()?;
        }
        receipts.finish_with(&|| channel.keep_alive())
    }

    /// A key keeps the time of its first report for as long as it is in the dataset.
    fn save_report(
        &self,
        reports: &Reports,
        columns: &[String],
        accepted: &Sorted<Accepted<'static>>,
        channel: &dyn Channel,
    ) -> Result<u64> {
        let last = match reports.last() {
            // The master key was reset.
            Err(error) if error.code() == Code::MasterKey => None,
            last => last?,
        };
        let mut old = last.map_or(BatchReader::empty(), |(_, records)| records);
        let mut ledger = self.ledger()?;
        let mut accepted = accepted.cursor();
        let mut pulse = pulse(channel);
        let mut count = 0;
        let now = now();
        reports.save(columns, now, |saved| {
            while let Some((item, _)) = ledger.next_entry()? {
                while old.next_if(|old| old.item < item)?.is_some() {}
                let earlier = old.next_if(|old| old.item == item)?.map(|old| old.first_matched_at);
                let record = accepted.next_if(|new| new.item == item)?.map(|new| new.record);
                if earlier.is_some() || record.is_some() {
                    count += u64::from(record.is_some());
                    saved.push(Reported {
                        item,
                        first_matched_at: earlier.unwrap_or(now as u64),
                        is_in_last_report: record.is_some(),
                        record: record.unwrap_or_default(),
                    })?;
                }
                pulse()?;
            }
            Ok(())
        })?;
        Ok(count)
    }
}

/// To be called for each key of long work.
fn pulse(channel: &dyn Channel) -> impl FnMut() -> Result<()> {
    let mut calls = 0u64;
    move || {
        calls += 1;
        if calls.is_multiple_of(1 << 14) { channel.keep_alive() } else { Ok(()) }
    }
}

fn receive(channel: &dyn Channel, count: u64, max_bytes: u64, spill: &SpillBudget) -> Result<Sorted<Raw>> {
    let mut received = BatchReader::<Raw>::new(|| {
        let message = channel.receive()?;
        ensure!(!message.is_empty(), Malformed, "a message of the report holds no entry");
        Ok(Some(message.to_vec().into()))
    });
    let mut entries = Sorter::<Raw>::new(spill);
    let mut bytes = 0;
    for _ in 0..count {
        let entry = received.next()?.unwrap_or_default();
        bytes += entry.len() as u64;
        let fits = entry.len() <= MAX_ENTRY_BYTES && bytes <= max_bytes;
        ensure!(
            fits,
            NotAllowed,
            "the report is over the limit of {max_bytes} bytes, or an entry is; share less"
        );
        entries.push(entry)?;
    }
    entries.finish_with(&|| channel.keep_alive())
}

/// Drops the entries whose receipt is unknown, or that do not open.
fn accept(
    entries: &Sorted<Raw>,
    receipts: &Sorted<OwnReceipt>,
    secret: &GrantSecret,
    columns: &[String],
    max_bytes: u64,
    channel: &dyn Channel,
    spill: &SpillBudget,
) -> Result<Sorted<Accepted<'static>>> {
    let mut accepted = Sorter::<Accepted>::new(spill);
    let name_bytes: usize = columns.iter().map(String::len).sum();
    let mut bytes = 0;
    let mut entries = entries.cursor();
    let mut receipts = receipts.cursor();
    let mut pulse = pulse(channel);
    while let Some(OwnReceipt { receipt, item, record_key }) = receipts.next()? {
        entries.skip_while(|entry| entry < &receipt[..])?;
        if let Some(entry) = entries.next_if(|entry| entry.starts_with(&receipt))?
            && let Some(record) = secret.root(&record_key).open_report_entry(entry)
            && share::is_record(columns, &record)
        {
            // In a result, each row is given the names.
            bytes += (record.len() + record.split(|byte| *byte == b'\n').count() * name_bytes) as u64;
            ensure!(
                bytes <= max_bytes,
                NotAllowed,
                "with its columns' names the report is over {max_bytes} bytes; share less"
            );
            accepted.push(Accepted { item, record: &record })?;
        }
        pulse()?;
    }
    accepted.finish_with(&|| channel.keep_alive())
}
