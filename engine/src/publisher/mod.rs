//! The publisher's calls, whatever the mode: switching versions, letting partners in, charging them, and the audit of it.

mod download;
pub mod editions;
pub mod export;
mod granted;
pub mod matched;
pub mod replacement;
mod reports;
pub mod respond;
#[cfg(unix)]
pub mod service;
mod shipment;
mod sweep;
pub mod trust;
pub mod versions;
