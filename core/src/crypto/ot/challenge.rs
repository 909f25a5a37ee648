//! The challenge by which the sender of transfers checks their matrix. It is a hash of that matrix.

use zeroize::Zeroizing;

use crate::crypto::labels;
use crate::crypto::secret::Key;
use crate::{Digest, Result};

/// A protocol fixes which one it uses.
#[derive(Clone, Copy)]
pub enum ChallengeHash {
    Sha256,
    /// Several times as fast, which counts where the matrices add up to gigabytes.
    Blake3,
}

impl ChallengeHash {
    /// So many factors of 16 bytes, for the message that begins with the block `first`.
    pub fn factors(
        self,
        transcript: &Digest,
        first: u64,
        matrix: &[u8],
        count: usize,
    ) -> Result<Zeroizing<Vec<u8>>> {
        let context = [labels::OT_CHALLENGE, &transcript.0, &first.to_le_bytes()].concat();
        let seed = match self {
            Self::Sha256 => Digest::of_all(&[&context, matrix]).0,
            // As a key, the context leaves the matrix aligned with the hash's chunks.
            Self::Blake3 => blake3::keyed_hash(&Digest::of(&context).0, matrix).into(),
        };
        Key::new(seed).stream(0, 16 * count)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// Partners of other releases must find the same. The value is from Python's SHA-256 and OpenSSL's ChaCha20.
    #[test]
    fn sha256_gives_the_factor_that_the_manual_describes() {
        let factors = ChallengeHash::Sha256.factors(&Digest([1; 32]), 21, &[2; 4096], 1).unwrap();
        assert_eq!(hex::encode(&*factors), "e1943accd03b283aeefdfb76a1c99af9");
    }

    #[test]
    fn the_factors_depend_on_the_session_the_place_and_each_end_of_the_matrix() {
        let matrix = vec![0; 5000];
        let mut seen = HashSet::new();
        for hash in [ChallengeHash::Sha256, ChallengeHash::Blake3] {
            let mut note = |session: u8, first, matrix: &[u8]| {
                let factors = hash.factors(&Digest([session; 32]), first, matrix, 2).unwrap();
                assert!(seen.insert(factors.to_vec()));
            };
            note(0, 0, &matrix);
            note(1, 0, &matrix);
            note(0, 1, &matrix);
            note(0, 0, &[&[1], &matrix[1..]].concat());
            note(0, 0, &[&matrix[1..], &[1]].concat());
        }
    }
}
