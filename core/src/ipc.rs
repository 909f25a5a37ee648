//! Arrow IPC, written with the `arrow` crates and read strictly.
//!
//! Arrow's own stream reader allocates whatever a header claims and panics on buffers out of bounds.
//! This one takes only the columns it expects, and checks every length against the bytes at hand.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryArray, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::writer::{DictionaryTracker, EncodedData, IpcDataGenerator, IpcWriteOptions, StreamWriter};
use arrow_ipc::{FieldNode, Message, MessageArgs, MessageHeader, MetadataVersion, RecordBatchArgs};
use arrow_schema::{ArrowError, DataType, Field, Fields, Schema};
use bytes::Bytes;
use flatbuffers::{FlatBufferBuilder, VerifierOptions};

use crate::{Error, Result, ensure, error};

pub type Metadata = BTreeMap<String, String>;

/// The version of every blob and message. A reader refuses one that it does not know.
pub const FORMAT_VERSION: u32 = 1;

const MAX_HEADER_BYTES: usize = 64 << 10;

const CONTINUATION: [u8; 4] = [0xff; 4];

/// An IPC stream of one batch.
pub fn write(fields: Fields, columns: Vec<ArrayRef>, mut metadata: Metadata) -> Result<Vec<u8>> {
    metadata.insert("format_version".into(), FORMAT_VERSION.to_string());
    let schema = Arc::new(Schema::new_with_metadata(fields, metadata));
    let batch = RecordBatch::try_new(schema.clone(), columns).map_err(unwritable)?;
    let out = Vec::with_capacity(batch.get_array_memory_size() + 2048);
    let mut writer = StreamWriter::try_new(out, &schema).map_err(unwritable)?;
    writer.write(&batch).map_err(unwritable)?;
    writer.into_inner().map_err(unwritable)
}

/// Reads what [`write`] wrote with the same `fields`.
pub fn read(fields: Fields, mut stream: Bytes) -> Result<(Metadata, RecordBatch)> {
    let metadata = read_metadata(&mut stream)?;
    let header = next_header(&mut stream)?;
    let body = take(&mut stream, parse(&header)?.bodyLength())?;
    ensure!(next_header(&mut stream)?.is_empty() && stream.is_empty(), Malformed, "bytes follow its batch");
    Ok((metadata, read_batch(fields, &header, body)?))
}

/// Reads the schema metadata off the front of a stream, and checks the format version.
pub fn read_metadata(stream: &mut Bytes) -> Result<Metadata> {
    let header = next_header(stream)?;
    let schema = parse(&header)?.header_as_schema().ok_or_else(|| unreadable("no schema"))?;
    let pairs = schema.custom_metadata().into_iter().flatten();
    let metadata: Metadata =
        pairs.filter_map(|pair| Some((pair.key()?.to_owned(), pair.value()?.to_owned()))).collect();
    let version = metadata.get("format_version").and_then(|text| text.parse().ok());
    check_version(version.ok_or_else(|| unreadable("no format version"))?)?;
    Ok(metadata)
}

pub fn check_version(version: u32) -> Result<()> {
    ensure!(
        version == FORMAT_VERSION,
        Malformed,
        "it has format version {version} and this release reads version {FORMAT_VERSION}; upgrade the older side"
    );
    Ok(())
}

/// A blob that carries one run of bytes: a single binary cell.
pub fn write_payload(payload: &[u8], metadata: Metadata) -> Result<Vec<u8>> {
    write(payload_fields(), vec![Arc::new(BinaryArray::from_iter_values([payload]))], metadata)
}

pub fn read_payload(blob: Bytes) -> Result<(Metadata, Bytes)> {
    let (metadata, batch) = read(payload_fields(), blob)?;
    Ok((metadata, only_cell(&batch)?))
}

/// The schema message that opens a stream of [`write_frame`]s.
pub fn frame_schema() -> EncodedData {
    let schema = Schema::new(payload_fields());
    let options = IpcWriteOptions::default();
    let mut dictionaries = DictionaryTracker::new(false);
    IpcDataGenerator {}.schema_to_bytes_with_dictionary_tracker(&schema, &mut dictionaries, &options)
}

/// One message of a stream that is framed by its transport, as Flight's are.
///
/// Arrow's writer would copy the payload twice, and a circuit sends gigabytes of them.
pub fn write_frame(payload: &[u8]) -> Result<EncodedData> {
    let length = i32::try_from(payload.len()).map_err(|_| error!(Internal, "a message is too long"))?;
    let offsets = [0, length].map(i32::to_le_bytes);
    let body_bytes = size_of_val(&offsets) + payload.len().next_multiple_of(8);
    let mut body = Vec::with_capacity(body_bytes);
    body.extend_from_slice(offsets.as_flattened());
    body.extend_from_slice(payload);
    body.resize(body_bytes, 0);
    Ok(EncodedData { ipc_message: frame_header(length.into(), body_bytes as i64), arrow_data: body })
}

/// Describes one binary cell: no bitmap of NULLs, two offsets, and the payload.
fn frame_header(payload_bytes: i64, body_bytes: i64) -> Vec<u8> {
    let mut builder = FlatBufferBuilder::new();
    let places = [(0, 0), (0, 8), (8, payload_bytes)];
    let buffers = places.map(|(offset, length)| arrow_ipc::Buffer::new(offset, length));
    let batch = RecordBatchArgs {
        length: 1,
        nodes: Some(builder.create_vector(&[FieldNode::new(1, 0)])),
        buffers: Some(builder.create_vector(&buffers)),
        ..Default::default()
    };
    let message = MessageArgs {
        version: MetadataVersion::V5,
        header_type: MessageHeader::RecordBatch,
        header: Some(arrow_ipc::RecordBatch::create(&mut builder, &batch).as_union_value()),
        bodyLength: body_bytes,
        custom_metadata: None,
    };
    let root = Message::create(&mut builder, &message);
    builder.finish(root, None);
    builder.finished_data().to_vec()
}

/// The payload of a frame, or `None` for one that carries only a schema or a descriptor.
pub fn read_frame(header: &[u8], body: Bytes) -> Result<Option<Bytes>> {
    if header.is_empty() || parse(header)?.header_as_schema().is_some() {
        return Ok(None);
    }
    only_cell(&read_batch(payload_fields(), header, body)?).map(Some)
}

fn payload_fields() -> Fields {
    vec![Field::new("payload", DataType::Binary, false)].into()
}

fn only_cell(batch: &RecordBatch) -> Result<Bytes> {
    ensure!(batch.num_rows() == 1, Malformed, "a message has {} rows instead of one", batch.num_rows());
    let column = batch.column(0).as_binary::<i32>();
    let cell = column.values().slice_with_length(column.value_offsets()[0] as usize, column.value(0).len());
    Ok(Bytes::from_owner(cell))
}

fn read_batch(fields: Fields, header: &[u8], body: Bytes) -> Result<RecordBatch> {
    let message = parse(header)?;
    let batch = message.header_as_record_batch().ok_or_else(|| unreadable("no batch"))?;
    let within = |n: i64| (0..=body.len() as i64).contains(&n);
    let mut buffers = batch.buffers().into_iter().flatten();
    let mut nodes = batch.nodes().into_iter().flatten();
    let plain = batch.compression().is_none()
        && batch.variadicBufferCounts().is_none_or(|counts| counts.is_empty())
        && within(batch.length())
        && buffers.all(|b| within(b.offset()) && within(b.length()) && within(b.offset() + b.length()))
        && nodes.all(|node| node.length() == batch.length() && node.null_count() == 0);
    if !plain {
        return Err(unreadable("compressed, or with impossible lengths"));
    }
    // Arrow asserts, rather than checks, that a buffer of offsets or numbers holds a whole number of them.
    let widths = fields.iter().flat_map(|field| match field.data_type() {
        DataType::Binary | DataType::Utf8 => vec![1, 4, 1],
        other => vec![1, other.primitive_width().unwrap_or(1) as i64],
    });
    if batch.buffers().into_iter().flatten().zip(widths).any(|(b, width)| b.length() % width != 0) {
        return Err(unreadable("a ragged buffer"));
    }
    let schema = Arc::new(Schema::new(fields));
    let body = Buffer::from(body);
    arrow_ipc::reader::read_record_batch(&body, batch, schema, &HashMap::new(), None, &message.version())
        .map_err(|_| unreadable("other columns than expected"))
}

/// The next message's header; empty at the end of the stream.
fn next_header(stream: &mut Bytes) -> Result<Bytes> {
    let prefix = take(stream, 8)?;
    if prefix[..4] != CONTINUATION {
        return Err(unreadable("no message marker"));
    }
    take(stream, i32::from_le_bytes([prefix[4], prefix[5], prefix[6], prefix[7]]).into())
}

fn take(stream: &mut Bytes, len: i64) -> Result<Bytes> {
    match usize::try_from(len) {
        Ok(len) if len <= stream.len() => Ok(stream.split_to(len)),
        _ => Err(unreadable("truncated")),
    }
}

fn parse(header: &[u8]) -> Result<Message<'_>> {
    // Many entries may point at one string, so a small header could otherwise unfold into gigabytes.
    let limits =
        VerifierOptions { max_apparent_size: MAX_HEADER_BYTES, max_tables: 1024, ..Default::default() };
    arrow_ipc::root_as_message_with_opts(&limits, header).map_err(|_| unreadable("a damaged header"))
}

fn unreadable(why: &str) -> Error {
    error!(Malformed, "it is not valid Arrow data ({why})")
}

fn unwritable(cause: ArrowError) -> Error {
    error!(Internal, "cannot write Arrow data: {cause}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrow_reads_what_we_write() {
        let blob = write_payload(b"hello", [("dataset".into(), "d".into())].into()).unwrap();
        let mut reader = arrow_ipc::reader::StreamReader::try_new(&blob[..], None).unwrap();
        assert_eq!(reader.schema().metadata().get("dataset").unwrap(), "d");
        assert_eq!(reader.next().unwrap().unwrap().column(0).as_binary::<i32>().value(0), b"hello");
        let (metadata, payload) = read_payload(blob.into()).unwrap();
        assert_eq!((&metadata["format_version"][..], &payload[..]), ("1", &b"hello"[..]));
    }

    #[test]
    fn a_frame_of_any_length_is_read_back() {
        for length in 0..20 {
            let payload: Vec<u8> = (0..length).collect();
            let frame = write_frame(&payload).unwrap();
            assert_eq!(parse(&frame.ipc_message).unwrap().bodyLength() as usize, frame.arrow_data.len());
            assert!(frame.arrow_data.len().is_multiple_of(8));
            assert_eq!(read_frame(&frame.ipc_message, frame.arrow_data.into()).unwrap().unwrap(), payload);
        }
    }

    #[test]
    fn damage_never_panics_and_truncation_is_refused() {
        let blob = write_payload(&[7; 100], Metadata::new()).unwrap();
        for i in 0..blob.len() {
            assert!(read_payload(blob[..i].to_vec().into()).is_err());
            for byte in 0..=255 {
                let mut damaged = blob.clone();
                damaged[i] = byte;
                if let Ok((_, payload)) = read_payload(damaged.into()) {
                    assert!(payload.len() < blob.len());
                }
            }
        }
    }
}
