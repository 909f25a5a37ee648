//! The machine that the engine runs on: the host's settings, files, locks, memory, threads and the clock.

pub mod clock;
pub mod file_lock;
pub mod files;
pub mod memory;
#[cfg_attr(unix, path = "platform/unix.rs")]
#[cfg_attr(target_os = "wasi", path = "platform/wasi.rs")]
pub mod platform;
pub mod settings;
pub mod threads;
