//! The byte strings that get hashed, laid out once for every backend.

use sha2::{Digest, Sha512};

/// RFC 9380's `Z_pad`: the block of zeros that opens the first hash of `expand_message_xmd`.
pub const Z_PAD: [u8; 128] = [0; 128];

/// The end of RFC 9497's Finalize message.
pub const FINALIZE: &[u8] = b"Finalize";

/// The length of an encoded point, as that message frames it.
pub const ELEMENT_LENGTH: [u8; 2] = [0, 32];

/// Inputs of one length, end to end, so that the backends need not be generic over it.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    bytes: &'a [u8],
    width: usize,
    count: usize,
}

impl<'a> Inputs<'a> {
    pub fn new<const N: usize>(inputs: &'a [[u8; N]]) -> Self {
        Inputs { bytes: inputs.as_flattened(), width: N, count: inputs.len() }
    }

    pub fn count(self) -> usize {
        self.count
    }

    pub fn width(self) -> usize {
        self.width
    }

    pub fn get(self, index: usize) -> &'a [u8] {
        &self.bytes[index * self.width..][..self.width]
    }

    /// The length of each input, as the Finalize message frames it.
    pub fn length_prefix(self) -> [u8; 2] {
        u16::try_from(self.width()).expect("RFC 9497 limits an input to 65,535 bytes").to_be_bytes()
    }
}

/// The constant parts of `expand_message_xmd` for 64 bytes of output, which takes two hashes:
/// `b_0 = H(Z_pad || input || after_input)`, and the result `b_1 = H(b_0 || after_b0)`.
pub struct Domain {
    pub after_input: Vec<u8>,
    pub after_b0: Vec<u8>,
}

impl Domain {
    pub fn new(dst: &[u8]) -> Self {
        match u8::try_from(dst.len()) {
            Ok(length) => Domain {
                after_input: [&[0, 64, 0], dst, &[length]].concat(),
                after_b0: [&[1], dst, &[length]].concat(),
            },
            // RFC 9380, section 5.3.3.
            Err(_) => {
                Domain::new(&Sha512::new_with_prefix(b"H2C-OVERSIZE-DST-").chain_update(dst).finalize())
            }
        }
    }
}
