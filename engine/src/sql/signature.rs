//! A SQL function as a host declares it.

pub struct Function {
    pub name: &'static str,
    pub parameters: &'static [Parameter],
    pub returns: Returns,
    pub isolation: Isolation,
    /// Whether it may spend a partner's budget, or needs a partner to be there.
    pub asks_partner: bool,
}

/// What a function needs of a host that has transactions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Isolation {
    Any,
    /// It charges a partner, which no rollback may undo.
    Charges,
    /// It would miss what was committed after the caller's snapshot.
    SeesEveryCommit,
}

pub struct Parameter {
    pub name: &'static str,
    pub ty: SqlType,
    /// An optional parameter is NULL by default, and the engine knows what that stands for.
    pub optional: bool,
    /// Whether every call must give it, even if it is optional so that SQL can pass it by name.
    pub needed: bool,
    pub role: Role,
}

/// What an argument names. The `psi` command reads files for some of them.
#[derive(Debug, Clone, Copy)]
pub enum Role {
    /// Nothing but itself.
    Value,
    /// A source of the caller's own rows.
    Rows,
    /// Columns of that source.
    Columns,
    /// A source of `(part, blob)` rows.
    Blobs,
}

#[derive(Clone, Copy)]
pub enum Returns {
    Rows(Columns),
    /// Rows, read as a view.
    View(Columns),
    /// Some of the rows of its source.
    SourceRows,
}

impl Returns {
    /// `None` if they are the source's.
    pub fn columns(self) -> Option<Columns> {
        match self {
            Returns::Rows(columns) | Returns::View(columns) => Some(columns),
            Returns::SourceRows => None,
        }
    }
}

pub type Columns = &'static [(&'static str, SqlType)];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SqlType {
    Text,
    BigInt,
    Double,
    Boolean,
    Timestamp,
    Interval,
    /// A parameter that takes an interval, or its text as the caller wrote it.
    WrittenInterval,
    /// A parameter that takes a date or a time, or its text as the caller wrote it.
    WrittenTime,
    Json,
    Blob,
    /// `DECIMAL(38, 9)[]`.
    Decimals,
    Doubles,
}
