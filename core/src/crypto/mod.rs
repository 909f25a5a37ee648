//! The building blocks that the protocols are made of. None of them knows what a key or a dataset is.

pub(crate) mod band;
pub(crate) mod digest;
pub mod ecdsa;
pub mod labels;
pub(crate) mod noise;
#[cfg(feature = "openssl")]
mod openssl;
pub(crate) mod ot;
pub(crate) mod polynomial;
pub(crate) mod rijndael;
pub(crate) mod ristretto;
pub(crate) mod scalar;
pub mod secret;
pub mod wiped;
