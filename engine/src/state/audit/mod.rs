//! The audit: a row for each query and each change, chained under a key so that none can be altered unnoticed.
//!
//! A call that sends or evaluates keys writes a `started` row first, so a crash cannot hide it. Its
//! last row has the same id and takes that one's place.
//!
//! Only a writer outside any caller's transaction adds to the chain, or one open transaction would stall all
//! queries. The rows of the others wait: see [`waiting`].

mod archive;
mod chain;
mod changes;
mod entry;
mod reading;
mod waiting;
mod writing;

pub use self::archive::archive;
pub use self::chain::{SealedChainKey, check_key, start_under_new_key};
pub use self::changes::Change;
pub use self::entry::Entry;
pub use self::reading::{read, verify};
pub use self::waiting::{has_waiting_rows, take_in_waiting_rows};
pub use self::writing::Removed;
