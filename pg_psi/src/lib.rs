//! The PostgreSQL extension. Every SQL function is the one C function `psi_call`, which finds its
//! own name in the engine's catalog and drives that job.
//!
//! Only the process's main thread enters PostgreSQL. A PostgreSQL error unwinds through Rust as a panic,
//! which drops the job and so cancels it.

mod api;
mod call;
mod charge_worker;
mod errors;
mod key_copies;
mod mailbox;
mod pair;
mod places;
mod server;
mod settings;
mod source;
mod store;
mod threads;
mod worker;

pgrx::pg_module_magic!();
