//! What a call asks its host to read.

use crate::system::settings::Caller;

/// A source that the host must read for a call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Input {
    /// As the user wrote it: a table's name or a query.
    pub source: String,
    pub columns: Vec<InputColumn>,
    /// Whether the call's result is some of these rows.
    pub picked_from: bool,
    /// Whether a value may take megabytes, as a blob does.
    pub wide: bool,
    /// For a source that was stored earlier, whose rights and names it is to be read with.
    pub stored_by: Option<Caller>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InputColumn {
    pub name: String,
    /// Whether the host casts it to text as a user would, instead of saying what type it has.
    pub as_text: bool,
}

impl Input {
    pub(crate) fn new(source: &str, columns: Vec<InputColumn>) -> Self {
        Self { source: source.to_owned(), columns, picked_from: false, wide: false, stored_by: None }
    }
}

impl InputColumn {
    pub(crate) fn typed(name: String) -> Self {
        Self { name, as_text: false }
    }

    pub(crate) fn as_text(name: String) -> Self {
        Self { name, as_text: true }
    }
}
