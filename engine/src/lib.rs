//! Each SQL function as a job, for any host database.
//!
//! A host declares its SQL from the [`catalog`], turns a call into a [`Job`], feeds it the source's
//! values and takes its rows. It supplies a [`Store`] and a [`Listener`], and nothing else.
//!
//! docs/architecture.md maps the modules. Each imports only those below it there.

#![forbid(unsafe_code)]
// WebAssembly has no threads or sockets, and so leaves unused what only a `Job` or a server calls.
#![cfg_attr(not(unix), allow(dead_code, unused_imports))]

mod advice;
mod context;
mod interop;
mod mode;
mod peer;
mod publisher;
mod querier;
mod rows;
mod sql;
mod state;
mod system;

pub use context::Inputs;
pub use interop::{cluster, pair};
pub use peer::cache::drop_cache_of_format_1;
pub use peer::files::blobs::blob_from_text;
#[cfg(unix)]
pub use psi_connectors::Server;
pub use psi_connectors::{NotForChildren, Url};
pub use psi_core::crypto::secret::random_id;
pub use psi_core::key::Type;
pub use psi_core::{Cancel, Cause, Code, Digest, Error, Result, ensure, error, locked};
#[cfg(unix)]
pub use publisher::service::serve;
pub use querier::agreed_kind::forget_agreed_kind;
pub use querier::imports::imported_description;
pub use querier::statement::Statement;
pub use rows::input::{Input, InputColumn};
pub use rows::interval::is_ambiguous_interval;
pub use rows::keys::normalize;
pub use rows::values::{Batch, Values};
pub use rows::{columns, source};
pub use sql::call::Call;
pub use sql::in_place::run_in_place;
#[cfg(unix)]
pub use sql::in_process;
#[cfg(unix)]
pub use sql::job::{Job, Step};
pub use sql::{catalog, description, shared};
pub use state::audit::{has_waiting_rows, take_in_waiting_rows};
pub use state::database::Database;
pub use state::host_proxy::{Errand, Host, HostProxy};
pub use state::listener::{Listener, serve_again};
pub use state::master_key::merge_master_key_files;
pub use state::store::{Commit, DirStore, Store, Swap, Table};
pub use system::file_lock::LockMode;
pub use system::settings::{Caller, Home, Settings, parse_size};
pub use system::threads::without_panic;
