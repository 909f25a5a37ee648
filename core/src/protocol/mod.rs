//! The protocols. Most give each key a lasting tag, which the publisher computes directly and the querier obliviously.
//!
//! A protocol only turns messages into messages. It is one module here and one entry of the [`registry`](crate::registry).

pub mod aggregate;
pub(crate) mod bitwise;
pub mod circuit;
pub(crate) mod dh;
pub(crate) mod gls254;
pub mod one_off;
pub(crate) mod oprf;
#[cfg(feature = "rsa")]
pub(crate) mod rsa;
mod tagged;

pub use self::tagged::{
    CHUNK_KEYS, ELEMENT_BYTES, MAX_BATCH, Options, PublicKey, Publisher, Querier, Remask, Tag, Tagged,
    WidePoint,
};
use self::tagged::{answers, elements};
