//! A source's rows: naming them, taking them from the host, reading their keys, and sorting them.

pub mod amounts;
pub mod columns;
pub mod input;
pub mod interval;
pub mod items;
pub mod key_texts;
pub mod keys;
pub mod source;
pub mod spill;
pub mod values;
