//! What an entry of a ledger holds, and how its chunks are sealed.

use psi_core::crypto::labels;
use psi_core::crypto::secret::{Key, SEAL_OVERHEAD, Secret};
use psi_core::dataset::{Description, Form};
use psi_core::filter::Fingerprint;
use psi_core::key::Item;
use psi_core::protocol::{Tag, WidePoint};
use psi_core::{Digest, Result};

use super::Chunk;
use crate::rows::spill::Field;

pub const CHUNK_ENTRIES: usize = 1 << 15;

/// What is known of a key once it is masked.
#[derive(Clone, Copy, Default)]
pub struct Masked {
    pub fingerprint: Fingerprint,
    pub detail: Detail,
}

/// What it takes to make a key's cells, or its entry in the dataset's list, without masking it again.
#[derive(Clone, Copy, Default)]
pub struct Detail {
    /// The key of its shared record, or its masked point.
    pub key: [u8; 32],
    /// If the point is wide, the byte that goes before `key`.
    pub prefix: u8,
    /// The start of the digest of its record's text.
    pub digest: [u8; 8],
    /// Releases up to 0.3.0 kept a version here. It is carried along, so that their entries need no patch.
    pub unused: [u8; 8],
}

#[derive(Clone)]
pub struct LedgerFormat {
    key: Key,
    shape: Shape,
    /// Zero unless the shape has a payload.
    payload_bytes: usize,
    is_patch: bool,
}

/// What follows the item in an entry. The number is stored, as the context of the sealing.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Fingerprint = 0,
    FingerprintAndDetail = 1,
    Nothing = 2,
    FingerprintAndWidePoint = 3,
    /// A circuit's: the digest of the key's rows, the identifier's alternative, and the payload.
    Payload = 4,
}

/// Gathers entries into chunks.
pub struct LedgerWriter<'a> {
    format: &'a LedgerFormat,
    chunk: Chunk,
}

/// The name of a sealed blob. Its nonce names it well enough, since the sealing guards its contents.
pub fn name_of_sealed(sealed: &[u8]) -> Digest {
    Digest::of(&sealed[..sealed.len().min(SEAL_OVERHEAD)])
}

impl Masked {
    pub fn without_detail(tag: &Tag) -> Self {
        Self { fingerprint: tag.fingerprint(), detail: Detail::default() }
    }
}

impl Detail {
    pub fn wide_point(&self) -> WidePoint {
        std::array::from_fn(|i| if i == 0 { self.prefix } else { self.key[i - 1] })
    }
}

impl LedgerFormat {
    pub fn new(secret: &Secret, description: &Description) -> Result<Self> {
        let form = &description.parameters.form;
        if let Some(schema) = form.schema() {
            return Ok(Self {
                shape: Shape::Payload,
                payload_bytes: schema.payload_bytes(),
                ..Self::of_fingerprints(secret)
            });
        }
        let shape = if form.list().is_some() {
            Shape::FingerprintAndDetail
        } else if description.protocol()?.foreign.is_some() {
            // The other project's set-up is made of the points themselves.
            Shape::FingerprintAndWidePoint
        } else if *form == Form::Nothing {
            Shape::Nothing
        } else {
            Shape::Fingerprint
        };
        Ok(Self { shape, ..Self::of_fingerprints(secret) })
    }

    pub fn of_fingerprints(secret: &Secret) -> Self {
        Self {
            key: secret.derive(labels::LEDGER),
            shape: Shape::Fingerprint,
            payload_bytes: 0,
            is_patch: false,
        }
    }

    /// The format for a dataset that may have an own copy.
    pub fn with_own_copy(self, has_own_copy: bool) -> Self {
        if has_own_copy { Self { shape: Shape::FingerprintAndDetail, ..self } } else { self }
    }

    pub fn has_same_entries(&self, other: &Self) -> bool {
        self.shape == other.shape
    }

    /// The format of this ledger's patches.
    pub fn of_patches(&self) -> Self {
        Self { is_patch: true, ..self.clone() }
    }

    pub fn keeps_wide_points(&self) -> bool {
        self.shape == Shape::FingerprintAndWidePoint
    }

    pub fn seal(&self, chunk: &[u8]) -> Result<Vec<u8>> {
        self.key.seal(&self.context(), chunk)
    }

    pub fn open(&self, sealed: &[u8]) -> Option<Chunk> {
        self.key.open(&self.context(), sealed)
    }

    /// In a patch, a byte follows each entry that says whether its item stays.
    pub fn entry_bytes(&self) -> usize {
        let bytes = match self.shape {
            Shape::Nothing => 32,
            Shape::Fingerprint => 48,
            Shape::FingerprintAndWidePoint => 81,
            Shape::FingerprintAndDetail => 96,
            Shape::Payload => 41 + self.payload_bytes,
        };
        bytes + usize::from(self.is_patch)
    }

    pub(super) fn read(&self, entry: &[u8]) -> Masked {
        let fields = &mut &entry[size_of::<Item>()..];
        let mut masked = Masked::default();
        if self.shape == Shape::Payload {
            masked.detail.digest = Field::read(fields);
        } else if self.shape != Shape::Nothing {
            masked.fingerprint = Field::read(fields);
        }
        if self.shape == Shape::FingerprintAndWidePoint {
            masked.detail.prefix = Field::read(fields);
            masked.detail.key = Field::read(fields);
        }
        if self.shape == Shape::FingerprintAndDetail {
            masked.detail.key = Field::read(fields);
            masked.detail.digest = Field::read(fields);
            masked.detail.unused = Field::read(fields);
        }
        masked
    }

    fn write(&self, item: &Item, masked: &Masked, out: &mut Vec<u8>) {
        item.write(out);
        if self.shape != Shape::Nothing {
            masked.fingerprint.write(out);
        }
        if self.shape == Shape::FingerprintAndWidePoint {
            masked.detail.wide_point().write(out);
        }
        if self.shape == Shape::FingerprintAndDetail {
            masked.detail.key.write(out);
            masked.detail.digest.write(out);
            masked.detail.unused.write(out);
        }
    }

    fn context(&self) -> Vec<u8> {
        if self.is_patch { vec![self.shape as u8, 1] } else { vec![self.shape as u8] }
    }
}

impl<'a> LedgerWriter<'a> {
    pub fn new(format: &'a LedgerFormat) -> Self {
        Self { format, chunk: Chunk::default() }
    }

    /// Gives a chunk when one is full.
    pub fn push(&mut self, item: &Item, masked: &Masked) -> Option<Chunk> {
        let full = CHUNK_ENTRIES * self.format.entry_bytes();
        // All of it is reserved at once, since growing would leave copies behind.
        let missing = full - self.chunk.len();
        self.chunk.reserve_exact(missing);
        self.format.write(item, masked, &mut self.chunk);
        (self.chunk.len() == full).then(|| std::mem::take(&mut self.chunk))
    }

    pub fn finish(self) -> Option<Chunk> {
        Some(self.chunk).filter(|chunk| !chunk.is_empty())
    }
}
