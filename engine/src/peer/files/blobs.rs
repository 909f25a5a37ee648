//! Tables of `(part, blob)` rows.

use bytes::Bytes;
use psi_core::error::printable;
use psi_core::key::Type;
use psi_core::{Result, error};

use crate::context::Context;
use crate::rows::input::{Input, InputColumn};

/// Takes each row of such a table.
pub type BlobSink<'a> = &'a mut dyn FnMut(&str, &[u8]) -> Result<()>;

pub fn input(source: &str) -> Input {
    let columns = ["part", "blob"].map(|name| InputColumn::typed(name.to_owned()));
    Input { wide: true, ..Input::new(source, columns.into()) }
}

/// Reads the current input, which is an [`input`].
pub fn each_blob(context: &Context, mut each: impl FnMut(&str, Bytes) -> Result<()>) -> Result<()> {
    while let Some(batch) = context.read()? {
        for row in 0..batch.rows() {
            let name = printable(&String::from_utf8_lossy(batch.get(0, row).1.unwrap_or_default()), 40);
            let (ty, blob) = batch.get(1, row);
            let blob = blob.ok_or_else(|| error!(Malformed, "blob {name} is missing: it is NULL"))?;
            let is_header = ty != Type::Bytes && name == "part" && blob == b"blob";
            if ty == Type::Bytes {
                each(&name, Bytes::copy_from_slice(blob))?;
            } else if !is_header {
                let unreadable = || {
                    error!(
                        BadData,
                        "the column blob must be binary (BLOB or bytea), or the text that COPY writes for that; blob {name} is neither"
                    )
                };
                each(&name, blob_from_text(blob).ok_or_else(unreadable)?.into())?;
            }
            context.cancel.check()?;
        }
    }
    Ok(())
}

/// PostgreSQL writes `\x` and then hex. DuckDB writes printable bytes as they are, and `\x` before each other one's hex.
///
/// Every blob has several bytes that are not printable, so the two cannot be confused.
pub fn blob_from_text(text: &[u8]) -> Option<Vec<u8>> {
    if let Some(digits) = text.strip_prefix(b"\\x").filter(|digits| !digits.contains(&b'\\')) {
        return hex::decode(digits).ok();
    }
    let mut runs = text.split(|byte| *byte == b'\\');
    let mut blob = runs.next()?.to_vec();
    let has_escapes = blob.len() < text.len();
    for run in runs {
        let (digits, printable) = run.strip_prefix(b"x")?.split_at_checked(2)?;
        let mut byte = [0];
        hex::decode_to_slice(digits, &mut byte).ok()?;
        blob.extend(byte.iter().chain(printable));
    }
    (has_escapes || text.is_empty()).then_some(blob)
}
