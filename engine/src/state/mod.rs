//! All that a database remembers: its records and blobs, its secrets, the audit, and the work that is running.

pub mod accounts;
pub mod archive;
pub mod audit;
pub mod circuit_recipe;
pub mod database;
pub mod dataset;
pub mod directory;
pub mod disclosure;
pub mod exchanges;
pub mod grant;
pub mod host_proxy;
pub mod identity;
pub mod ledger;
pub mod listener;
pub mod master_key;
pub mod names;
pub mod pair_key;
pub mod partner;
pub mod progress;
pub mod recipe;
pub mod record;
pub mod resealing;
pub mod store;
pub mod transact;
pub mod vault;
