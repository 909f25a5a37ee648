//! The publisher's calls, whatever the mode: switching versions, letting partners in, charging them, and the audit of it.

mod download;
pub mod export;
mod granted;
pub mod replacement;
pub mod respond;
pub mod service;
mod shipment;
pub mod trust;
pub mod versions;
