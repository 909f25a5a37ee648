//! One version of a dataset as a partner sees it: what it holds, its blobs, and the changes that lead to it.

pub mod cells;
pub mod delta;
mod description;
mod form;
mod manifest;
pub mod share;

pub use self::description::{Description, Parameters};
pub use self::form::{Form, List};
pub use self::manifest::{Manifest, Part};
