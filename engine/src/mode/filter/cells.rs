//! Finding keys in a grant's cells, after hanging up. The filter has no say: a key matches if its whole record opens.

use bytes::Bytes;
use psi_core::dataset::cells::{Address, Cells, GrantSecret, Root};
use psi_core::dataset::share;
use psi_core::{Result, error};
use roaring::RoaringTreemap;

use super::lookup::KeyedFingerprint;
use crate::mode::query::matches::{Evidence, Matches, RankedRecord, RankedRoot};
use crate::peer::session::Session;
use crate::peer::version::Version;
use crate::rows::spill::{Sorted, Sorter, packed};
use crate::state::progress::Progress;

packed! {
    struct Sought {
        address: Address,
        rank: u64,
        index: u32,
        root: [u8; 32],
    }
}

packed! {
    struct Opened<'a> {
        rank: u64,
        index: u32,
        root: [u8; 32],
        cell: &'a [u8],
    }
}

/// A cell that is missing or does not open is no match and no error, since an error for one chosen key could tell a
/// publisher that it was asked about.
pub fn look_up(
    session: &mut Session,
    version: &Version,
    cells: Cells,
    tags: &Sorted<KeyedFingerprint>,
) -> Result<Matches> {
    let spill = session.context.spill();
    let secret = grant_secret(session, cells)?;
    let mut first_cells = Sorter::<Sought>::new(&spill);
    let mut tags = tags.cursor();
    while let Some(KeyedFingerprint { rank, record_key, .. }) = tags.next()? {
        first_cells.push(Sought::new(&secret.root(&record_key), rank, 0))?;
    }

    let mut opened = Sorter::<Opened>::new(&spill);
    let mut further_cells = Sorter::<Sought>::new(&spill);
    let mut cells_left = cells.count;
    each_found(version, cells, &first_cells.finish()?, &mut session.progress, |first| {
        let Some(count) = cells.cells_of(first.cell).filter(|count| *count as u64 <= cells_left) else {
            return Ok(());
        };
        cells_left -= count as u64;
        let root = Root::from_bytes(first.root);
        (1..count as u32).try_for_each(|index| further_cells.push(Sought::new(&root, first.rank, index)))?;
        opened.push(first)
    })?;
    each_found(version, cells, &further_cells.finish()?, &mut session.progress, |cell| opened.push(cell))?;
    assemble(session, version, cells, &opened.finish()?)
}

fn grant_secret(session: &Session, cells: Cells) -> Result<GrantSecret> {
    session.grant_secret.clone().filter(|secret| secret.id() == cells.secret_id).ok_or_else(|| {
        error!(
            Stale,
            "the answer is for other shared columns than are held here, since the grant has changed; by files, import a \
             new psi.export, and if that does not help make a new request"
        )
    })
}

fn each_found(
    version: &Version,
    cells: Cells,
    sought: &Sorted<Sought>,
    progress: &mut Progress,
    mut each: impl FnMut(Opened) -> Result<()>,
) -> Result<()> {
    progress.stage("looking up", Some(1 << cells.part_bits));
    let mut sought = sought.cursor();
    for index in 0..1 << cells.part_bits {
        let is_here = |sought: Sought| cells.part_of(sought.address) == index;
        // Before a report, neither a part's absence nor the time to load it may depend on our keys.
        let is_needed = cells.mutual || sought.peek()?.is_some_and(is_here);
        let part =
            if is_needed { version.part(version.parameters().filter_parts() + index)? } else { Bytes::new() };
        while let Some(Sought { address, rank, index, root }) = sought.next_if(is_here)? {
            let sealed = cells.find(&part, address);
            if let Some(cell) = sealed.and_then(|sealed| Root::from_bytes(root).open(address, sealed)) {
                each(Opened { rank, index, root, cell: &cell })?;
            }
        }
        progress.advance(1)?;
    }
    Ok(())
}

/// Joins each key's cells. If one is missing, the rest are too short for their record.
fn assemble(
    session: &Session,
    version: &Version,
    cells: Cells,
    opened: &Sorted<Opened<'static>>,
) -> Result<Matches> {
    let spill = session.context.spill();
    let names = &version.parameters().share;
    let mut ranks = RoaringTreemap::new();
    let mut records = Sorter::<RankedRecord>::new(&spill);
    let mut roots = Sorter::<RankedRoot>::new(&spill);
    let mut opened = opened.cursor();
    let mut padded = Vec::new();
    while let Some(Opened { rank, root, .. }) = opened.peek()? {
        padded.clear();
        while let Some(Opened { cell, .. }) = opened.next_if(|next| next.rank == rank)? {
            padded.extend_from_slice(cell);
        }
        let Some(record) = Cells::unpad(&padded).filter(|record| share::is_record(names, record)) else {
            continue;
        };
        ranks.insert(rank);
        records.push(RankedRecord { rank, record })?;
        if cells.mutual {
            roots.push(RankedRoot { rank, root })?;
        }
        spill.check_cancel()?;
    }
    let evidence = Evidence {
        query_id: session.entry.query_id.clone(),
        secret_id: cells.secret_id,
        roots: roots.finish()?,
    };
    Ok(Matches { evidence: cells.mutual.then_some(evidence), ..Matches::new(ranks, records.finish()?) })
}

impl Sought {
    fn new(root: &Root, rank: u64, index: u32) -> Self {
        Self { address: root.address(index), rank, index, root: *root.expose() }
    }
}
