//! The hashes of fillers. Pipelines that hash a column also hash what stands for its missing values.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::filler::{CASED_WORDS, NAMES, WORDS};
use super::{email, phone};
use crate::Digest;

/// The commonest fillers with their MD5 and SHA-1, which serve as ids under `exact`, `text` and `uuid`.
const OLDER_HASHES: [(&str, &str, &str); 10] = [
    ("", "d41d8cd98f00b204e9800998ecf8427e", "da39a3ee5e6b4b0d3255bfef95601890afd80709"),
    ("null", "37a6259cc0c1dae299a7866489dff0bd", "2be88ca4242c76e8253ac62474851065032d6833"),
    ("NULL", "6c3e226b4d4795d518ab341b0824ec29", "eef19c54306daa69eda49c0272623bdb5e2b341f"),
    ("undefined", "5e543256c480ac577d30f76f9120eb74", "d5d4cd07616a542891b7ec2d0257b3a24b69856e"),
    ("None", "6adf97f83acf6453d4a6a4b1070f3754", "6eef6648406c333a4035cd5e60d0bf2ecf2606d7"),
    ("none", "334c4a4c42fdb79d7ebc3e73b517e6f8", "71f8e7976e4cbc4561c9d62fb283e7f788202acb"),
    ("N/A", "382b0f5185773fa0f67a8ed8056c7759", "08d2e98e6754af941484848930ccbaddfefe13d6"),
    ("n/a", "274b68192b056e268f128ff63bfcd4a4", "50f013532a9770a2c2cfdc38b7581dd01df69b70"),
    ("nan", "a3d2de7675556553a5f08e4c88d2c228", "11e623a37e87cf7995c466723ec99688d55cae8c"),
    ("unknown", "ad921d60486366258809553a3db49a4a", "50d8b4a941c26b89482c94ab324b5a274f9ced66"),
];

/// Whether these bytes are the hash of a filler.
pub fn is_hash(digest: &[u8]) -> bool {
    static SET: LazyLock<HashSet<Vec<u8>>> = LazyLock::new(|| {
        let whole = spellings().chain(email::common_fillers()).chain(phone::fillers());
        let sha256 = whole.map(|filler| Digest::of(filler.as_bytes()).0.to_vec());
        let older = OLDER_HASHES.iter().flat_map(|(_, md5, sha1)| [md5, sha1]).flat_map(hex::decode);
        sha256.chain(older).collect()
    });
    SET.contains(digest)
}

/// Each word in the cases and brackets that it is met in, and what else is hashed for want of a value.
fn spellings() -> impl Iterator<Item = String> {
    const SCRAPS: [&str; 12] =
        ["", " ", "-", "--", ".", "?", "0", "na", "nan", "nil", "no", "[object Object]"];
    let words = WORDS.into_iter().chain(CASED_WORDS).chain(SCRAPS).chain(NAMES.split_ascii_whitespace());
    let cases = words.flat_map(|word| {
        let (first, rest) = word.split_at(word.len().min(1));
        [word.to_owned(), word.to_lowercase(), word.to_uppercase(), first.to_uppercase() + rest]
    });
    cases.flat_map(|word| [format!("[{word}]"), format!("({word})"), format!("<{word}>"), word])
}

#[cfg(test)]
mod tests {
    use openssl::hash::{MessageDigest, hash};

    use super::*;

    #[test]
    fn the_older_hashes_are_those_of_their_words() {
        for (word, md5, sha1) in OLDER_HASHES {
            assert_eq!(hex::encode(hash(MessageDigest::md5(), word.as_bytes()).unwrap()), md5);
            assert_eq!(hex::encode(hash(MessageDigest::sha1(), word.as_bytes()).unwrap()), sha1);
        }
    }
}
