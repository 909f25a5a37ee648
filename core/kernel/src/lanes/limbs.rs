//! Integers in radix 2^51, and the macros that the backends write their fields with.

/// An integer in radix 2^51, least significant limb first.
pub type Limbs = [u64; 5];

pub const LOW_51: u64 = (1 << 51) - 1;

/// Reads a little-endian integer, ignoring bit 255.
pub fn from_bytes(bytes: &[u8; 32]) -> Limbs {
    let [a, b, c, d] = std::array::from_fn(|k| u64::from_le_bytes(bytes.as_chunks().0[k]));
    [a, a >> 51 | b << 13, b >> 38 | c << 26, c >> 25 | d << 39, d >> 12].map(|part| part & LOW_51)
}

/// Each limb must be below 2^51.
pub fn to_bytes([a, b, c, d, e]: Limbs) -> [u8; 32] {
    let words = [a | b << 51, b >> 13 | c << 38, c >> 26 | d << 25, d >> 39 | e << 12];
    let mut bytes = [0; 32];
    bytes.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    bytes
}

/// An array with one expression for each limb. Unlike a closure, it cannot fail to be inlined.
macro_rules! limbs {
    (|$k:ident| $limb:expr) => {
        limbs!($k, $limb, 0 1 2 3 4)
    };
    ($k:ident, $limb:expr, $($index:literal)*) => {
        [$({ let $k: usize = $index; $limb }),*]
    };
}

/// Safe names for single instructions.
macro_rules! instructions {
    ($($visibility:vis fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty { $call:expr })*) => {$(
        #[inline(always)]
        $visibility fn $name($($argument: $type),*) -> $result {
            // SAFETY: the CPU has these features (see the top of the backend's file).
            unsafe { $call }
        }
    )*};
}
