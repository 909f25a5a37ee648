//! The SQL functions: their catalog, their arguments, their bodies, and the jobs that run them.
//!
//! No other module knows a [`Call`](call::Call). Arguments leave this one as typed requests.

pub mod call;
pub mod catalog;
mod cells;
mod circuit_options;
pub mod description;
mod functions;
mod given_terms;
pub mod in_place;
#[cfg(unix)]
#[doc(hidden)]
pub mod in_process;
#[cfg(unix)]
pub mod job;
mod param;
mod plain_query;
mod requests;
mod rules;
pub mod shared;
mod signature;
mod work;
