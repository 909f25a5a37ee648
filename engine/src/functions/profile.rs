//! `profile`: what a source's keys would come to, with nothing sent or stored.

use psi_core::Result;
use psi_core::error::printable;
use psi_core::scheme::Scheme;

use crate::job::Work;
use crate::keys::{KeyOptions, KeyReader};
use crate::spill::{Sorter, field};

pub fn profile(work: &mut Work) -> Result<()> {
    let mut reader =
        KeyReader::new(&KeyOptions::of(&work.call)?, Scheme::parse(work.call.required("kind")?)?)?;
    work.with_threads(|work| {
        let counts = count(work, &mut reader)?;
        let (none, no_count) = (None::<&str>, None::<u64>);
        for ((key, tallies), (rows, distinct)) in reader.names().iter().zip(&reader.tallies).zip(counts) {
            let kind = tallies.iter().map(|tally| tally.kind.name).collect::<Vec<_>>().join(", ");
            work.emit(&[key, &kind, &"valid", &none, &rows, &distinct, &none])?;
            for tally in tallies {
                let (column, kind) = (&tally.column, &tally.kind.name);
                work.emit(&[column, kind, &"empty", &none, &tally.empty, &no_count, &none])?;
                for (reason, (rows, example)) in &tally.invalid {
                    let example = printable(&String::from_utf8_lossy(example), 80);
                    work.emit(&[column, kind, &"invalid", reason, rows, &no_count, &example])?;
                }
            }
        }
        Ok(())
    })
}

/// For each alternative, its rows with a key and its distinct keys.
fn count(work: &mut Work, reader: &mut KeyReader) -> Result<Vec<(u64, u64)>> {
    let mut items = Sorter::new(&work.room());
    while let Some(batch) = work.read()? {
        reader.read(&batch)?.iter().try_for_each(|found| items.push(&[&found.item, &[found.alternative]]))?;
    }
    let (items, mut counts, mut last) = (items.finish()?, vec![(0, 0); reader.tallies.len()], None);
    let mut records = items.cursor();
    while let Some(record) = records.next()?.map(|record| field::<33>(record, 0)) {
        let (rows, distinct) = &mut counts[usize::from(record[32])];
        *rows += 1;
        *distinct += u64::from(last.replace(record) != Some(record));
    }
    Ok(counts)
}
