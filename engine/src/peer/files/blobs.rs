//! Tables of `(part, blob)` rows.

use bytes::Bytes;
use psi_core::error::printable;
use psi_core::key::Type;
use psi_core::{Result, ensure, error};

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
            ensure!(ty == Type::Bytes, BadData, "the column blob must be binary (BLOB or bytea), not text");
            let blob = blob.ok_or_else(|| error!(Malformed, "blob {name} is missing: it is NULL"))?;
            each(&name, Bytes::copy_from_slice(blob))?;
            context.cancel.check()?;
        }
    }
    Ok(())
}
