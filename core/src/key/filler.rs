//! What stands in a column where a value is missing. Were it a key, every row that has it would match every other.

use std::collections::HashSet;
use std::sync::LazyLock;

/// What programs and forms write for a missing value. These are no key in any kind, in whatever case.
pub const WORDS: [&str; 13] = [
    "#n/a",
    "n/a",
    "none",
    "not applicable",
    "not available",
    "not provided",
    "not set",
    "not specified",
    "null",
    "object object",
    "redacted",
    "undefined",
    "unknown",
];

/// The same, but only in this case: `Nan` is a name, and `NAN` an airport.
pub const CASED_WORDS: [&str; 3] = ["NaN", "\\N", "<NA>"];

/// What people type for the name of a person or a company, without spaces and punctuation.
pub const NAMES: &str = "
    anonymous asdf asdfasdf deleted dummy false firstname firstnamelastname fnu lastname lnu noname none
    notapplicable notavailable notgiven notknown notprovided notset notspecified null nullnull objectobject
    placeholder qwerty redacted tba tbc tbd test testing testtest testuser true undefined undefinedundefined unk
    unknown unknownunknown withheld xxx xxxx xxxxx
";

/// What people type for a web site, or after the `@` of an address.
pub const DOMAINS: [&str; 13] = [
    "n.a",
    "na.com",
    "no-email.com",
    "noemail.com",
    "noemail.net",
    "noemail.org",
    "nomail.com",
    "none.com",
    "notprovided.com",
    "nowebsite.com",
    "null.com",
    "tbd.com",
    "unknown.com",
];

/// Whether the text is a word for a missing value, bare or in brackets.
pub fn is_word(text: &[u8]) -> bool {
    /// That of `[not applicable]`.
    const MAX_BYTES: usize = 16;
    let text = text.trim_ascii();
    if text.len() > MAX_BYTES {
        return false;
    }
    let bare = match text {
        [b'[', inner @ .., b']'] | [b'(', inner @ .., b')'] | [b'<', inner @ .., b'>'] => inner,
        _ => text,
    };
    WORDS.iter().any(|word| bare.eq_ignore_ascii_case(word.as_bytes()))
        || CASED_WORDS.iter().any(|word| text == word.as_bytes())
}

/// `folded` has only lower-case letters and digits.
pub fn is_name(folded: &str) -> bool {
    static SET: LazyLock<HashSet<&str>> = LazyLock::new(|| NAMES.split_ascii_whitespace().collect());
    SET.contains(folded)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_is_found_in_brackets() {
        for word in WORDS {
            assert!(is_word(format!("[{word}]").as_bytes()), "{word}");
        }
    }
}
