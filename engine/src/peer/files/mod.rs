//! Requests and responses as tables of blobs, for partners who exchange files.

pub mod blobs;
pub mod bundle;
pub mod format;
pub mod sent;
pub mod terms;
