//! A request or a response as rows of signed blobs, for partners who exchange files.

use bytes::Bytes;
use psi_connectors::{Identity, Link, verify};
use psi_core::envelope::{Direction, Envelope};
use psi_core::error::printable;
use psi_core::{Digest, Result, ensure, error};

use crate::job::Work;
use crate::spill::{Cursor, Reader, Room, Sorted, Sorter, Spool, field};
use crate::{Input, InputColumn, Type};

/// Our own blobs are numbered after a dash.
const FOREIGN: &str = " (a message of OpenMined's needs dataset := its name)";

/// Any table of `(part, blob)` rows.
pub fn input(source: &str) -> Input {
    let columns = ["part", "blob"].map(|name| InputColumn::typed(name.to_owned()));
    Input { wide: true, ..Input::new(source, columns.into()) }
}

/// Reads the current input, which is an [`input`].
pub fn each_blob(work: &mut Work, mut each: impl FnMut(&str, Bytes) -> Result<()>) -> Result<()> {
    while let Some(batch) = work.read()? {
        for row in 0..batch.rows() {
            let name = printable(&String::from_utf8_lossy(batch.get(0, row).1.unwrap_or_default()), 40);
            let (ty, blob) = batch.get(1, row);
            ensure!(ty == Type::Bytes, BadData, "the column blob must be binary (BLOB or bytea), not text");
            let blob = blob.ok_or_else(|| error!(Malformed, "blob {name} is missing: it is NULL"))?;
            each(&name, Bytes::copy_from_slice(blob))?;
            work.cancel.check()?;
        }
    }
    Ok(())
}

/// All messages of one request or response, each once and signed by the sender.
pub struct Parcel {
    pub envelope: Envelope,
    /// Of the envelope and every message.
    pub digest: Digest,
    /// A number and its message.
    pub messages: Sorted,
}

impl Parcel {
    pub fn read(work: &mut Work, sender: &[Identity], direction: Direction) -> Result<Self> {
        let (mut envelope, mut messages, what) = (None, Sorter::new(&work.room()), direction.name());
        each_blob(work, |name, blob| {
            let opened = verify(blob, sender).and_then(Envelope::unwrap);
            let (own, index, message) = opened.map_err(|error| {
                error.during(format_args!(
                    "cannot use blob {name}{}",
                    if name.contains('-') { "" } else { FOREIGN }
                ))
            })?;
            ensure!(own.direction == direction, BadData, "blob {name} is not part of a {what}");
            ensure!(
                *envelope.get_or_insert_with(|| own.clone()) == own,
                BadData,
                "the blobs are of several {what}s; give one"
            );
            // A blob outside the count would be answered without being part of the digest that makes a repeat free.
            ensure!(index < own.parts, Malformed, "blob {name} is not among those that its {what} announces");
            messages.push(&[&index.to_be_bytes(), &message])
        })?;
        let envelope: Envelope =
            envelope.ok_or_else(|| error!(BadData, "the {what} is missing: the table has no blob"))?;
        let (messages, mut digest) = (messages.finish()?, Digest::of(&envelope.wrap(0, &[])?));
        let mut cursor = messages.cursor();
        for expected in 0..=envelope.parts {
            let record = cursor.next()?;
            let index = record.map_or(envelope.parts, |record| u64::from_be_bytes(field(record, 0)));
            ensure!(index >= expected, BadData, "blob {} is duplicated", envelope.part_name(index));
            ensure!(index == expected, BadData, "blob {} is missing", envelope.part_name(expected));
            digest = Digest::of_all(&[&digest.0, record.unwrap_or_default()]);
        }
        drop(cursor);
        Ok(Self { envelope, digest, messages })
    }
}

/// A conversation in which all that the other side says is already there, and ours is written down.
pub struct Dictation<'a> {
    heard: Option<Cursor<'a>>,
    said: Spool,
    count: u64,
}

impl<'a> Dictation<'a> {
    pub fn new(heard: Option<&'a Parcel>, room: &Room) -> Self {
        Self { heard: heard.map(|parcel| parcel.messages.cursor()), said: Spool::new(room), count: 0 }
    }

    pub fn messages(&self) -> Reader<'_> {
        self.said.reader()
    }

    /// Emits what was said as the call's result. There is always a blob, if only an empty one.
    pub fn emit(self, work: &mut Work, envelope: Envelope) -> Result<()> {
        let (envelope, keypair) = (Envelope { parts: self.count.max(1), ..envelope }, work.db.keypair()?);
        let mut messages = self.said.reader();
        (0..envelope.parts).try_for_each(|index| {
            let blob = keypair.sign(&envelope.wrap(index, messages.next()?.unwrap_or_default())?)?;
            work.emit(&[&envelope.part_name(index), &&blob[..]])
        })
    }
}

impl Link for Dictation<'_> {
    /// An empty message only tells a waiting querier that it was charged, so it is left out.
    fn send(&mut self, message: &[u8]) -> Result<()> {
        self.count += u64::from(!message.is_empty());
        if message.is_empty() { Ok(()) } else { self.said.push(&[message]) }
    }

    fn receive(&mut self) -> Result<Bytes> {
        let record = self.heard.as_mut().map_or(Ok(None), Cursor::next)?;
        record
            .map(|record| Bytes::copy_from_slice(&record[8..]))
            .ok_or_else(|| error!(Malformed, "the blobs end too early"))
    }
}
