//! What a server gives to whom. `docs/limits.md` states these figures.
//!
//! Together they keep its sockets and its calls' files under the 1,024 descriptors that a process is usually allowed.

use std::time::Duration;

use super::duplex::{FLOW_WINDOW_BYTES, MAX_MESSAGE_BYTES};

pub const MAX_HANDSHAKES: usize = 128;
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// How many handshakes may be asking the database something, so that a flood of them leaves it time for the calls.
pub const MAX_LOOKUPS: usize = 4;

/// Of all partners together. Being more than the calls, it always includes one that is idle.
pub const MAX_CONNECTIONS: usize = 256;
pub const MAX_CALLS: usize = 128;

/// So many of the partners' connections get a wide window. A partner can fill it with bytes that we have yet to read.
pub const MAX_WIDE_WINDOWS: usize = 4;

/// A connection without a call is closed after this many times the timeout setting. That is long because a querier
/// reads its source between two calls, and those of version 0.2.0 do not connect again.
pub const IDLE_TIMEOUTS: u32 = 60;

/// What one identity may hold at a time.
pub struct Quota {
    pub connections: usize,
    pub calls: usize,
    pub calls_per_connection: u32,
    pub message_bytes: usize,
    pub window_bytes: u32,
    pub lifetime: Duration,
}

pub const PARTNER: Quota = Quota {
    connections: 128,
    calls: 48,
    calls_per_connection: 4,
    message_bytes: MAX_MESSAGE_BYTES,
    window_bytes: FLOW_WINDOW_BYTES,
    lifetime: Duration::from_secs(7 * 86_400),
};

/// All unknown identities share this one: just enough to be told that they are unknown.
pub const STRANGERS: Quota = Quota {
    connections: 16,
    calls: 4,
    calls_per_connection: 1,
    message_bytes: 16 << 10,
    window_bytes: 65_535,
    lifetime: Duration::from_secs(5),
};
