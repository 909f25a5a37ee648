//! `profile`: what a source's keys would come to, with nothing sent or stored.

use psi_core::Result;
use psi_core::error::printable;
use psi_core::key::{Item, KeySpec, Side, Spelling};

use crate::rows::keys::{Found, KeyReader};
use crate::rows::spill::{Sorter, packed};
use crate::sql::param::Param;
use crate::sql::requests::key_options;
use crate::sql::work::Work;

pub fn profile(work: &Work) -> Result<()> {
    let options = key_options(&work.call)?;
    let spec = KeySpec::parse(work.call.required(Param::Kind)?)?;
    let mut reader = KeyReader::new(&options, spec, Side::Querier)?;
    work.with_threads(|| {
        let counts = count(work, &mut reader)?;
        let none = None::<&str>;
        let no_count = None::<u64>;
        for ((key, tallies), [plain, hashed]) in reader.names().iter().zip(&reader.tallies).zip(counts) {
            let kind = tallies.iter().map(|tally| tally.kind.name).collect::<Vec<_>>().join(", ");
            work.emit(&[key, &kind, &"valid", &none, &plain.rows, &plain.distinct, &none])?;
            if hashed.rows > 0 {
                work.emit(&[key, &kind, &"valid", &"SHA-256 hash", &hashed.rows, &hashed.distinct, &none])?;
            }
            for tally in tallies {
                let column = &tally.column;
                let kind = &tally.kind.name;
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

#[derive(Clone, Copy, Default)]
struct Count {
    rows: u64,
    distinct: u64,
}

packed! {
    struct SpelledKey {
        item: Item,
        alternative: u8,
        is_hashed: bool,
    }
}

/// For each alternative, the counts of plain and of hashed keys. A key that comes both ways is distinct among the plain.
fn count(work: &Work, reader: &mut KeyReader) -> Result<Vec<[Count; 2]>> {
    let mut keys = Sorter::<SpelledKey>::new(&work.spill());
    while let Some(batch) = work.read()? {
        for Found { item, alternative, spelling, .. } in reader.read(&batch)? {
            keys.push(SpelledKey { item, alternative, is_hashed: spelling == Spelling::Hashed })?;
        }
    }
    let keys = keys.finish()?;
    let mut keys = keys.cursor();
    let mut counts = vec![[Count::default(); 2]; reader.tallies.len()];
    let mut last = None;
    while let Some(key) = keys.next()? {
        let count = &mut counts[usize::from(key.alternative)][usize::from(key.is_hashed)];
        count.rows += 1;
        count.distinct += u64::from(last.replace(key.item) != Some(key.item));
    }
    Ok(counts)
}
