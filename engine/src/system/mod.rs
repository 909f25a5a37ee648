//! The machine that the engine runs on: the host's settings, files, locks, memory, threads and the clock.

pub mod clock;
pub mod file_lock;
pub mod files;
pub mod memory;
pub mod settings;
pub mod threads;
