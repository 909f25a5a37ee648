//! A dataset version as Arrow blobs: a manifest, and the parts that it lists by digest.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, FixedSizeBinaryArray, StringArray, UInt64Array};
use arrow_buffer::Buffer;
use arrow_schema::{DataType, Field, Fields};
use bytes::Bytes;

use super::description::Description;
use crate::filter::MAX_PART_BYTES;
use crate::ipc;
use crate::{Digest, Result, ensure, error};

#[derive(Debug, Clone, PartialEq)]
pub struct Manifest {
    pub description: Description,
    pub parts: Vec<Part>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Part {
    pub name: String,
    /// The size and digest of the whole blob.
    pub bytes: u64,
    pub blob: Digest,
    /// The digest of its payload alone, which does not depend on the version or on an Arrow writer.
    pub content: Digest,
}

impl Manifest {
    /// The name of the manifest among a version's blobs.
    pub const NAME: &str = "manifest";

    /// The blob whose digest identifies this version. It is signed when it is sent.
    pub fn encode(&self) -> Result<Vec<u8>> {
        let digests = |pick: fn(&Part) -> [u8; 32]| -> ArrayRef {
            let bytes: Vec<u8> = self.parts.iter().flat_map(pick).collect();
            Arc::new(FixedSizeBinaryArray::new(32, Buffer::from_vec(bytes), None))
        };
        let columns: Vec<ArrayRef> = vec![
            Arc::new(StringArray::from_iter_values(self.parts.iter().map(|part| &part.name))),
            Arc::new(UInt64Array::from_iter_values(self.parts.iter().map(|part| part.bytes))),
            digests(|part| part.blob.0),
            digests(|part| part.content.0),
        ];
        ipc::write(manifest_fields(), columns, self.description.metadata(Self::NAME)?)
    }

    pub fn decode(blob: Bytes) -> Result<Self> {
        Self::parse(blob).map_err(|error| error.during("cannot use the filter's manifest"))
    }

    pub fn total_bytes(&self) -> u64 {
        self.parts.iter().map(|part| part.bytes).sum()
    }

    fn parse(blob: Bytes) -> Result<Self> {
        let (metadata, batch) = ipc::read(manifest_fields(), blob)?;
        let digest = |column: usize, row: usize| {
            let bytes = batch.column(column).as_fixed_size_binary().value(row);
            Digest(std::array::from_fn(|i| bytes[i]))
        };
        let parts = (0..batch.num_rows()).map(|row| Part {
            name: batch.column(0).as_string::<i32>().value(row).to_owned(),
            bytes: batch.column(1).as_primitive::<UInt64Type>().value(row),
            blob: digest(2, row),
            content: digest(3, row),
        });
        let manifest = Self { description: Description::from_metadata(&metadata)?, parts: parts.collect() };
        manifest.check()?;
        Ok(manifest)
    }

    fn check(&self) -> Result<()> {
        let parameters = &self.description.parameters;
        parameters.check(&self.description.protocol)?;
        let names = self.parts.iter().map(|part| part.name.clone());
        ensure!(names.eq(parameters.part_names()), Malformed, "it lists the wrong parts");
        // What a querier is made to download stays in proportion to the keys that the publisher claims.
        let form = &parameters.form;
        let record_bytes = form.records().map_or(0, |records| records.entry_bytes() as u64);
        let cell_bytes = form.cells().map_or(0, |cells| cells.bytes().saturating_add(cells.bytes() / 64));
        let fair = parameters.layout.capacity.saturating_mul(64 + record_bytes);
        let fair = fair.saturating_add(cell_bytes).saturating_add(1 << 20);
        let small = self.parts.iter().all(|part| part.bytes <= MAX_PART_BYTES);
        ensure!(small, Malformed, "it lists a part of more than {MAX_PART_BYTES} bytes");
        ensure!(self.total_bytes() <= fair, Malformed, "its parts are too large for the keys that it claims");
        // The number of cells bounds the work of looking keys up in them.
        let holds_cells = form.cells().is_none_or(|cells| cells.bytes() <= self.total_bytes());
        ensure!(holds_cells, Malformed, "its parts are too small for the cells that it claims");
        Ok(())
    }
}

impl Part {
    /// Wraps a payload as a blob of the version that `description` describes.
    pub fn encode(description: &Description, name: String, payload: &[u8]) -> Result<(Part, Vec<u8>)> {
        let blob = ipc::write_payload(payload, description.metadata(&name)?)?;
        let bytes = blob.len() as u64;
        ensure!(bytes <= MAX_PART_BYTES, Internal, "part {name} has {bytes} bytes, which is over the limit");
        Ok((Part { name, bytes, blob: Digest::of(&blob), content: Digest::of(payload) }, blob))
    }

    /// The payload of `blob`, if that is this very part.
    pub fn decode(&self, blob: Bytes) -> Result<Bytes> {
        let name = &self.name;
        let expected = self.bytes;
        let got = blob.len() as u64;
        let advice = "get the filter again, and if that does not help ask the publisher to check its storage";
        ensure!(got >= expected, Malformed, "part {name} is truncated: {got} of {expected} bytes; {advice}");
        let altered =
            || error!(Malformed, "part {name} was altered: its digest is not the manifest's; {advice}");
        if Digest::of(&blob) != self.blob {
            return Err(altered());
        }
        let (_, payload) =
            ipc::read_payload(blob).map_err(|e| e.during(format_args!("cannot use part {name}")))?;
        if Digest::of(&payload) != self.content {
            return Err(altered());
        }
        Ok(payload)
    }
}

fn manifest_fields() -> Fields {
    let columns = [
        ("part", DataType::Utf8),
        ("bytes", DataType::UInt64),
        ("sha256", DataType::FixedSizeBinary(32)),
        ("payload_sha256", DataType::FixedSizeBinary(32)),
    ];
    columns.into_iter().map(|(name, ty)| Field::new(name, ty, false)).collect()
}
