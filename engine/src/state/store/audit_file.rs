//! The audit of a store in a folder: one file, with a row on each line. A position is an offset in it.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use psi_core::Result;

use crate::system::files::{self, Doing};
use crate::system::platform::open_to_append;

pub fn length(path: &Path) -> Result<u64> {
    Ok(files::present(path.metadata()).doing("read", path)?.map_or(0, |file| file.len()))
}

/// Makes `rows` all that follows a position. Durable when it returns. If it fails, it leaves none of them.
pub fn write_at(path: &Path, position: u64, rows: &[(u64, String)]) -> Result<()> {
    let mut file = open_to_append(path).doing("open", path)?;
    file.set_len(position).doing("write", path)?;
    // The newline goes first, so that a damaged line does not spoil the next.
    let lines: String = rows.iter().flat_map(|(_, row)| ["\n", row]).collect();
    let written = file.write_all(lines.as_bytes()).and_then(|()| file.sync_data());
    written.inspect_err(|_| _ = file.set_len(position)).doing("write", path)?;
    if position == 0 { files::sync_parent(path) } else { Ok(()) }
}

pub fn remove_before(path: &Path, position: u64) -> Result<()> {
    let mut rest = File::open(path).doing("open", path)?;
    let mut draft = files::draft(path, &[])?;
    rest.seek(SeekFrom::Start(position))
        .and_then(|_| io::copy(&mut rest, &mut draft))
        .doing("write", path)?;
    files::persist(draft, path)
}
