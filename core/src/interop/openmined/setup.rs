//! The package's `ServerSetup`: the masked points as they are, as a Golomb-compressed set, or in a Bloom filter.

use std::f64::consts::LN_2;

use super::Point;
use super::messages::{self, Writer, unreadable};
use crate::filter::bits::{BitReader, BitWriter};
use crate::{Digest, Result, ensure, error};

/// The package reads no larger range, and no more hashes are ever of use.
const MAX_RANGE: u64 = 1 << 63;
const MAX_HASHES: u64 = 128;

#[derive(Clone, Copy)]
pub enum Shape {
    Raw,
    Golomb { range: u64 },
    Bloom { hashes: u64, bytes: u64 },
}

impl Shape {
    pub const RAW: &str = "raw";

    /// `fpr` is for a whole query of `query_keys` keys. The arithmetic is the package's, step for step.
    pub fn plan(filter: &str, keys: u64, query_keys: u64, fpr: f64) -> Result<Self> {
        let rate = fpr / query_keys as f64;
        let count = keys.max(query_keys) as f64;
        match filter {
            Self::RAW => Ok(Self::Raw),
            "bloom" => {
                let hashes = (-rate.log2()).ceil() as u64;
                let bytes = (-count * rate.log2() / LN_2 / 8.0).ceil() as u64;
                ensure!(
                    bytes < 1 << 28,
                    BadData,
                    "the Bloom filter would be too large for the package to read"
                );
                Ok(Self::Bloom { hashes, bytes })
            }
            "golomb" => {
                ensure!(
                    count / rate < MAX_RANGE as f64,
                    BadArgument,
                    "OpenMined's Golomb set cannot meet fpr := {fpr:e} for {keys} keys and max_query_keys := {query_keys}; \
                     raise fpr, or use filter := 'raw'"
                );
                Ok(Self::Golomb { range: (count / rate) as u64 })
            }
            _ => Err(error!(BadArgument, "protocol 'openmined' takes filter := 'golomb', 'bloom' or 'raw'")),
        }
    }

    /// About what building it takes, and its message.
    pub fn memory(self, keys: u64) -> u64 {
        match self {
            Self::Raw => keys * (33 + 2 * 35),
            Self::Golomb { .. } => keys * 3 * 8,
            Self::Bloom { bytes, .. } => 3 * bytes,
        }
    }
}

pub struct Builder {
    shape: Shape,
    points: Vec<Point>,
    values: Vec<u64>,
    bits: Vec<u8>,
}

impl Builder {
    pub fn new(shape: Shape) -> Self {
        let bits = if let Shape::Bloom { bytes, .. } = shape { vec![0; bytes as usize] } else { Vec::new() };
        Self { shape, points: Vec::new(), values: Vec::new(), bits }
    }

    pub fn push(&mut self, point: &Point) {
        match self.shape {
            Shape::Raw => self.points.push(*point),
            Shape::Golomb { range } => self.values.push(hashed(&[], point, range)),
            Shape::Bloom { hashes, bytes } => {
                positions(point, hashes, bytes).for_each(|bit| self.bits[bit / 8] |= 1 << (bit % 8))
            }
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        let mut inner = Writer::default();
        let mut message = Writer::default();
        let field = match self.shape {
            Shape::Raw => {
                self.points.sort_unstable();
                self.points.iter().for_each(|point| inner.bytes(1, point));
                1
            }
            Shape::Golomb { range } => {
                let (divisor, codes) = compress(self.values);
                inner.number(1, divisor.into());
                inner.number(2, range);
                if !codes.is_empty() {
                    inner.bytes(3, &codes);
                }
                2
            }
            Shape::Bloom { hashes, .. } => {
                inner.number(1, hashes);
                inner.bytes(2, &self.bits);
                3
            }
        };
        message.bytes(field, &inner.0);
        message.0
    }
}

/// The Rice parameter and the codes.
fn compress(mut values: Vec<u64>) -> (u32, Vec<u8>) {
    values.sort_unstable();
    let Some(largest) = values.last() else { return (0, Vec::new()) };
    let mean = (largest + 1) as f64 / values.len() as f64;
    // Past 2^53 the package's formula loses all precision, and any parameter is read alike.
    let exact = (-(-(1.0 - 1.0 / mean).log2()).log2()).round().max(0.0);
    let divisor = if exact < 63.0 { exact as u32 } else { mean.log2() as u32 - 1 };
    let mut codes = BitWriter::default();
    let mut previous = 0;
    values.dedup();
    values.iter().for_each(|value| {
        codes.write_rice((value - std::mem::replace(&mut previous, *value)).into(), divisor)
    });
    (divisor, codes.finish())
}

/// A partner's, checked.
pub enum Setup<'a> {
    Raw(Vec<Point>),
    Golomb { divisor: u32, range: u64, codes: &'a [u8] },
    Bloom { hashes: u64, bits: &'a [u8] },
}

impl<'a> Setup<'a> {
    pub fn decode(message: &'a [u8]) -> Result<Self> {
        Self::parse(message).ok_or_else(|| unreadable("ServerSetup"))
    }

    fn parse(message: &'a [u8]) -> Option<Self> {
        match [messages::bytes(message, 1)?, messages::bytes(message, 2)?, messages::bytes(message, 3)?] {
            [Some(raw), None, None] => {
                let mut points = messages::points(raw, 1)?;
                points.sort_unstable();
                Some(Self::Raw(points))
            }
            [None, Some(set), None] => Some(Self::Golomb {
                divisor: messages::number(set, 1).filter(|divisor| *divisor < 64)? as u32,
                // A range that overflowed is sent as -2^63, which reads here as the 2^63 that it means.
                range: messages::number(set, 2).filter(|range| (1..=MAX_RANGE).contains(range))?,
                codes: messages::bytes(set, 3)?.unwrap_or_default(),
            }),
            [None, None, Some(filter)] => Some(Self::Bloom {
                hashes: messages::number(filter, 1).filter(|hashes| (1..=MAX_HASHES).contains(hashes))?,
                bits: messages::bytes(filter, 2)?.filter(|bits| !bits.is_empty())?,
            }),
            _ => None,
        }
    }

    /// A Bloom filter does not say.
    pub fn keys(&self) -> Option<u64> {
        match *self {
            Self::Raw(ref points) => Some(points.len() as u64),
            Self::Golomb { divisor, codes, .. } => Some(values(divisor, codes).count() as u64),
            Self::Bloom { .. } => None,
        }
    }

    /// Which of the points it holds.
    pub fn lookup(&self, points: &[Point]) -> Vec<bool> {
        match *self {
            Self::Raw(ref held) => points.iter().map(|point| held.binary_search(point).is_ok()).collect(),
            Self::Golomb { divisor, range, codes } => {
                let mut wanted: Vec<_> = points
                    .iter()
                    .enumerate()
                    .map(|(at, point)| (u128::from(hashed(&[], point, range)), at))
                    .collect();
                wanted.sort_unstable();
                let mut held = values(divisor, codes).peekable();
                let mut found = vec![false; points.len()];
                for (value, at) in wanted {
                    while held.next_if(|held| *held < value).is_some() {}
                    found[at] = held.peek() == Some(&value);
                }
                found
            }
            Self::Bloom { hashes, bits } => {
                let holds = |point| {
                    positions(point, hashes, bits.len() as u64).all(|bit| bits[bit / 8] >> (bit % 8) & 1 == 1)
                };
                points.iter().map(holds).collect()
            }
        }
    }
}

fn values(divisor: u32, codes: &[u8]) -> impl Iterator<Item = u128> {
    let mut codes = BitReader::whole(codes);
    std::iter::from_fn(move || codes.read_rice(divisor)).scan(0u128, |value, gap| {
        *value = value.checked_add(gap)?;
        Some(*value)
    })
}

fn positions(point: &Point, hashes: u64, bytes: u64) -> impl Iterator<Item = usize> + use<> {
    let [first, step] = [b"1", b"2"].map(|prefix| hashed(prefix, point, 8 * bytes));
    (0..hashes).map(move |i| ((first + i * step) % (8 * bytes)) as usize)
}

/// SHA-256 as a big-endian number, modulo `range`.
fn hashed(prefix: &[u8], point: &Point, range: u64) -> u64 {
    let Digest(digest) = Digest::of_all(&[prefix, point]);
    let words = digest.as_chunks().0.iter().map(|word| u128::from(u64::from_be_bytes(*word)));
    words.fold(0, |rest, word| (rest << 64 | word) % u128::from(range)) as u64
}
