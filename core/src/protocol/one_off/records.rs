//! Shared columns in a reply: a record for each tag, all of one length, each under a key that only that tag gives.

use crate::crypto::labels;
use crate::crypto::secret::{AUTHENTICATOR_BYTES, Key};
use crate::{Digest, Result, ensure};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ReplyRecords {
    /// Every record's text is padded with zeros to this length.
    pub width: u32,
}

impl ReplyRecords {
    /// In steps, so that the width tells little of the longest record.
    pub fn for_longest(bytes: usize) -> Self {
        Self { width: bytes.max(1).next_multiple_of(16) as u32 }
    }

    pub fn sealed_bytes(self) -> usize {
        self.width as usize + AUTHENTICATOR_BYTES
    }

    /// From a tag before it is cut. The tag lasts for one query, so this seals one message, once.
    pub fn key(tag: &Digest) -> Key {
        Key::new(Digest::of_all(&[labels::VOLE_RECORD, &tag.0]).0)
    }

    pub fn seal(self, key: &Key, text: &[u8]) -> Result<Vec<u8>> {
        ensure!(text.len() <= self.width as usize, Internal, "a record is wider than planned");
        let mut padded = text.to_vec();
        padded.resize(self.width as usize, 0);
        key.seal_once(&padded)
    }

    pub fn open(key: &Key, sealed: &[u8]) -> Option<Vec<u8>> {
        key.open_once(sealed)?.split(|byte| *byte == 0).next().map(<[u8]>::to_vec)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_has_one_length_and_opens_only_under_its_own_tag() {
        let records = ReplyRecords::for_longest(17);
        let [own, other] = [1, 2].map(|tag| ReplyRecords::key(&Digest([tag; 32])));
        for text in [&b""[..], b"[1]", &[b'x'; 32]] {
            let sealed = records.seal(&own, text).unwrap();
            assert_eq!(sealed.len(), 32 + 16);
            assert_eq!(ReplyRecords::open(&own, &sealed).unwrap(), text);
            assert_eq!(ReplyRecords::open(&other, &sealed), None);
            assert_eq!(ReplyRecords::open(&own, &sealed[1..]), None);
        }
    }
}
