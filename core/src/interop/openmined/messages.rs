//! The package's protobuf messages. Fields are read one by one, so that memory stays in proportion to the bytes.

use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};

use super::Point;
use crate::{Error, Result, error};

#[derive(Debug, PartialEq)]
pub struct Request {
    /// PSI, or else PSI-C.
    pub reveals_matches: bool,
    pub points: Vec<Point>,
}

pub struct Response(pub Vec<Point>);

impl Request {
    pub fn encode(&self) -> Vec<u8> {
        let mut message = Writer::default();
        message.number(1, self.reveals_matches.into());
        self.points.iter().for_each(|point| message.bytes(2, point));
        message.0
    }

    pub fn decode(message: &[u8]) -> Result<Self> {
        let read = || Some(Self { reveals_matches: number(message, 1)? != 0, points: points(message, 2)? });
        read().filter(|_| lacks(message, 3)).ok_or_else(|| unreadable("Request"))
    }
}

impl Response {
    pub fn encode(&self) -> Vec<u8> {
        let mut message = Writer::default();
        self.0.iter().for_each(|point| message.bytes(1, point));
        message.0
    }

    pub fn decode(message: &[u8]) -> Result<Self> {
        points(message, 1)
            .filter(|_| lacks(message, 2) && lacks(message, 3))
            .map(Self)
            .ok_or_else(|| unreadable("Response"))
    }
}

pub(super) fn unreadable(name: &str) -> Error {
    error!(Malformed, "the blob is not a {name} of openmined.psi; pass that message's serialised bytes")
}

#[derive(Default)]
pub(super) struct Writer(pub Vec<u8>);

impl Writer {
    /// Zero is left out.
    pub fn number(&mut self, field: u32, value: u64) {
        if value != 0 {
            encode_key(field, WireType::Varint, &mut self.0);
            encode_varint(value, &mut self.0);
        }
    }

    pub fn bytes(&mut self, field: u32, value: &[u8]) {
        encode_key(field, WireType::LengthDelimited, &mut self.0);
        encode_varint(value.len() as u64, &mut self.0);
        self.0.extend_from_slice(value);
    }
}

enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

/// Calls `each` with a field's values. No message of the package has other types, or a field past the third.
fn read<'a>(mut message: &'a [u8], field: u32, mut each: impl FnMut(Value<'a>) -> Option<()>) -> Option<()> {
    while !message.is_empty() {
        let (number, ty) = decode_key(&mut message).ok()?;
        let first = decode_varint(&mut message).ok()?;
        let value = match ty {
            WireType::Varint if number <= 3 => Value::Number(first),
            WireType::LengthDelimited if number <= 3 => {
                Value::Bytes(message.split_off(..usize::try_from(first).ok()?)?)
            }
            _ => return None,
        };
        if number == field {
            each(value)?;
        }
    }
    Some(())
}

/// Without this check, another kind of message would pass for an empty one.
fn lacks(message: &[u8], field: u32) -> bool {
    read(message, field, |_| None).is_some()
}

pub(super) fn number(message: &[u8], field: u32) -> Option<u64> {
    let mut last = 0;
    read(message, field, |value| match value {
        Value::Number(number) => {
            last = number;
            Some(())
        }
        Value::Bytes(_) => None,
    })?;
    Some(last)
}

/// `Some(None)` if the field is absent.
pub(super) fn bytes(message: &[u8], field: u32) -> Option<Option<&[u8]>> {
    let mut last = None;
    read(message, field, |value| match value {
        Value::Bytes(bytes) => {
            last = Some(bytes);
            Some(())
        }
        Value::Number(_) => None,
    })?;
    Some(last)
}

pub(super) fn points(message: &[u8], field: u32) -> Option<Vec<Point>> {
    let mut points = Vec::new();
    read(message, field, |value| match value {
        Value::Bytes(point) => point.try_into().ok().map(|point| points.push(point)),
        Value::Number(_) => None,
    })?;
    Some(points)
}
