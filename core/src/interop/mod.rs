//! Other projects' protocols, byte for byte as their libraries speak them.

#[cfg(feature = "openmined")]
pub mod openmined;
pub mod pair;
