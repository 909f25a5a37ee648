//! Telling a table's name from the text of a query, the same way in every host.

const QUERY_WORDS: [&str; 7] = ["select", "from", "with", "values", "table", "pivot", "unpivot"];

#[derive(Debug, PartialEq, Eq)]
pub enum Source {
    Query,
    /// A table function with its arguments.
    Call,
    /// Identifiers parted by dots.
    Name(Vec<Identifier>),
    /// A path, or a name that SQL would need quotes for.
    Other,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Identifier {
    pub name: String,
    pub quoted: bool,
}

pub fn classify(text: &str) -> Source {
    let text = text.trim();
    let (word, after) = text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()));
    let keyword = QUERY_WORDS.iter().any(|known| word.eq_ignore_ascii_case(known));
    let continues = after.starts_with(|c: char| c.is_whitespace() || "(*'\"".contains(c));
    let comment =
        text.starts_with("--") || (text.starts_with("/*") && text.contains("*/") && text.contains(' '));
    if (keyword && continues) || comment || text.starts_with('(') {
        return Source::Query;
    }
    match name(text) {
        Some((parts, "")) => Source::Name(parts),
        Some((_, rest)) if rest.starts_with('(') && rest.ends_with(')') => Source::Call,
        _ => Source::Other,
    }
}

/// A name as SQL takes it to the letter.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The dotted name at the start of `text`, and what follows it.
fn name(mut text: &str) -> Option<(Vec<Identifier>, &str)> {
    let mut parts = Vec::new();
    loop {
        let (part, rest) = identifier(text)?;
        parts.push(part);
        match rest.strip_prefix('.') {
            Some(rest) => text = rest,
            None => return Some((parts, rest)),
        }
    }
}

fn identifier(text: &str) -> Option<(Identifier, &str)> {
    let Some(mut rest) = text.strip_prefix('"') else {
        let (word, rest) = text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()));
        return (!word.is_empty()).then(|| (Identifier { name: word.to_owned(), quoted: false }, rest));
    };
    let mut name = String::new();
    loop {
        let (piece, after) = rest.split_once('"')?;
        name.push_str(piece);
        match after.strip_prefix('"') {
            Some(after) => (name, rest) = (name + "\"", after),
            None => return Some((Identifier { name, quoted: true }, after)),
        }
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queries_names_and_paths_are_told_apart() {
        for query in
            ["SELECT 1", " from t", "select*from t", "(VALUES (1))", "-- note\nSELECT 1", "/* a */ TABLE t"]
        {
            assert_eq!(classify(query), Source::Query, "{query}");
        }
        for other in ["my leads", "/data/from.csv", "/*/x.csv", "from-crm.csv", "\"open", "t; DROP TABLE t"] {
            assert_eq!(classify(other), Source::Other, "{other}");
        }
        assert_eq!(classify("read_csv('a b.csv')"), Source::Call);
        let part = |name: &str, quoted| Identifier { name: name.to_owned(), quoted };
        assert_eq!(
            classify(r#"values."a.""b""#),
            Source::Name(vec![part("values", false), part("a.\"b", true)])
        );
    }
}
