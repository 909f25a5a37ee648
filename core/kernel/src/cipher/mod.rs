//! AES-128 on sixteen blocks side by side, by the CPU's own instructions, chosen at run time.
//!
//! The `aes` crate is fast only on long runs of blocks, and a gate of a circuit has few. It is the fallback here,
//! and on ARM it uses the CPU's AES instructions if there are any.

mod wide;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::OnceLock;

use aes::Aes128Enc;
use aes::cipher::{BlockCipherEncrypt, KeyInit};

pub use self::wide::Wide;

/// A key with its schedule, which is zeroed when it is dropped.
pub struct Cipher(Schedule);

enum Schedule {
    #[cfg(target_arch = "x86_64")]
    Vaes512(x86::RoundKeys),
    #[cfg(target_arch = "x86_64")]
    Vaes(x86::RoundKeys),
    #[cfg(target_arch = "x86_64")]
    AesNi(x86::RoundKeys),
    Portable(Box<Aes128Enc>),
}

/// A backend that this CPU can run. All give the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backend(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    #[cfg(target_arch = "x86_64")]
    Vaes512,
    #[cfg(target_arch = "x86_64")]
    Vaes,
    #[cfg(target_arch = "x86_64")]
    AesNi,
    Portable,
}

/// Runs an `#[inline(always)]` closure, compiled for AVX2 if the CPU has that.
#[inline(always)]
pub fn with_wide_registers<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    return x86::with_avx2_if_present(work);
    #[cfg(not(target_arch = "x86_64"))]
    work()
}

/// The same for AVX-512, if the cipher uses that.
///
/// It suits work on whole rows. A loop that picks words out of them may be compiled to gathers, which are slower than AVX2.
#[inline(always)]
pub fn with_widest_registers<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    return x86::with_avx512_if_selected(work);
    #[cfg(not(target_arch = "x86_64"))]
    work()
}

impl Cipher {
    pub fn new(key: &[u8; 16]) -> Self {
        Backend::selected().cipher(key)
    }

    #[inline]
    pub fn encrypt(&self, rows: &mut [Wide]) {
        match &self.0 {
            #[cfg(target_arch = "x86_64")]
            Schedule::Vaes512(keys) => x86::vaes512::encrypt(keys, rows),
            #[cfg(target_arch = "x86_64")]
            Schedule::Vaes(keys) => x86::vaes::encrypt(keys, rows),
            #[cfg(target_arch = "x86_64")]
            Schedule::AesNi(keys) => x86::aes_ni::encrypt(keys, rows),
            Schedule::Portable(cipher) => rows.iter_mut().for_each(|row| encrypt_portably(cipher, row)),
        }
    }

    /// Fills `out` with E(offset + counter) + offset, where + is XOR.
    ///
    /// The counter of block k in row r is 16 * (`first_row` + r) + k. With an offset of zero this is counter mode.
    #[inline]
    pub fn stream(&self, offset: &Wide, first_row: u64, out: &mut [Wide]) {
        self.stream_around::<false>(offset, first_row, out);
    }

    /// The same with E(x) as the offset, which then never leaves the registers.
    #[inline(always)]
    pub fn hash(&self, x: &Wide, first_row: u64, out: &mut [Wide]) {
        self.stream_around::<true>(x, first_row, out);
    }

    /// The offset is `x`, or its encryption.
    #[inline(always)]
    fn stream_around<const ENCRYPTS_X: bool>(&self, x: &Wide, first_row: u64, out: &mut [Wide]) {
        match &self.0 {
            #[cfg(target_arch = "x86_64")]
            Schedule::Vaes512(keys) => x86::vaes512::stream::<ENCRYPTS_X>(keys, x, first_row, out),
            #[cfg(target_arch = "x86_64")]
            Schedule::Vaes(keys) => x86::vaes::stream::<ENCRYPTS_X>(keys, x, first_row, out),
            #[cfg(target_arch = "x86_64")]
            Schedule::AesNi(keys) => x86::aes_ni::stream::<ENCRYPTS_X>(keys, x, first_row, out),
            Schedule::Portable(cipher) => stream_portably::<ENCRYPTS_X>(cipher, x, first_row, out),
        }
    }
}

impl Backend {
    /// The fastest, or the one that `PSI_KERNEL` names.
    #[inline]
    pub fn selected() -> Self {
        static SELECTED: OnceLock<Backend> = OnceLock::new();
        *SELECTED.get_or_init(|| crate::preferred(Self::available(), Self::name))
    }

    /// Fastest first.
    pub fn available() -> Vec<Self> {
        let kinds = [
            #[cfg(target_arch = "x86_64")]
            x86::has_vaes512().then_some(Kind::Vaes512),
            #[cfg(target_arch = "x86_64")]
            x86::has_vaes().then_some(Kind::Vaes),
            #[cfg(target_arch = "x86_64")]
            x86::has_aes_ni().then_some(Kind::AesNi),
            Some(Kind::Portable),
        ];
        kinds.into_iter().flatten().map(Self).collect()
    }

    #[cfg(target_arch = "x86_64")]
    #[inline]
    pub(crate) fn has_avx512(self) -> bool {
        self.0 == Kind::Vaes512
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Vaes512 => "vaes512",
            #[cfg(target_arch = "x86_64")]
            Kind::Vaes => "vaes",
            #[cfg(target_arch = "x86_64")]
            Kind::AesNi => "aes_ni",
            Kind::Portable => "portable",
        }
    }

    pub fn cipher(self, key: &[u8; 16]) -> Cipher {
        Cipher(match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Vaes512 => Schedule::Vaes512(x86::RoundKeys::new(key)),
            #[cfg(target_arch = "x86_64")]
            Kind::Vaes => Schedule::Vaes(x86::RoundKeys::new(key)),
            #[cfg(target_arch = "x86_64")]
            Kind::AesNi => Schedule::AesNi(x86::RoundKeys::new(key)),
            Kind::Portable => Schedule::Portable(Aes128Enc::new(key.into()).into()),
        })
    }
}

#[inline(never)]
fn stream_portably<const ENCRYPTS_X: bool>(cipher: &Aes128Enc, x: &Wide, first_row: u64, out: &mut [Wide]) {
    let mut offset = *x;
    if ENCRYPTS_X {
        encrypt_portably(cipher, &mut offset);
    }
    for (number, row) in (first_row..).zip(out) {
        *row = offset ^ Wide::counting_from(16 * number);
        encrypt_portably(cipher, row);
        *row ^= offset;
    }
}

fn encrypt_portably(cipher: &Aes128Enc, row: &mut Wide) {
    let mut bytes = row.to_bytes();
    cipher.encrypt_blocks(aes::Block::cast_slice_from_core_mut(bytes.as_chunks_mut().0));
    *row = Wide::from_bytes(&bytes);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_backend_gives_the_vector_of_fips_197() {
        let plain = u128::from_le_bytes(std::array::from_fn(|i| 0x11 * i as u8));
        for backend in Backend::available() {
            let mut rows = [Wide::splat(plain); 3];
            backend.cipher(&std::array::from_fn(|i| i as u8)).encrypt(&mut rows);
            assert_eq!(rows, [Wide::splat(0x69c4e0d86a7b0430d8cdb78070b4c55a_u128.swap_bytes()); 3]);
        }
    }

    #[test]
    fn every_backend_streams_and_hashes_as_the_aes_crate_encrypts() {
        let key = [0xa7; 16];
        let reference = |block: u128| {
            let mut block = block.to_le_bytes();
            Aes128Enc::new((&key).into()).encrypt_block((&mut block).into());
            u128::from_le_bytes(block)
        };
        let x = Wide::from_fn(|k| 0x0123_4567_89ab_cdef_u128.wrapping_pow(k as u32 + 2));
        for backend in Backend::available() {
            let mut streamed = [Wide::ZERO; 5];
            let mut hashed = [Wide::ZERO; 5];
            backend.cipher(&key).stream(&x, 254, &mut streamed);
            backend.cipher(&key).hash(&x, 254, &mut hashed);
            for (row, k) in (0..5).flat_map(|row| (0..16).map(move |k| (row, k))) {
                let counter = (16 * (254 + row) + k) as u128;
                let once = reference(x.block(k));
                assert_eq!(
                    streamed[row].block(k),
                    reference(x.block(k) ^ counter) ^ x.block(k),
                    "{backend:?}"
                );
                assert_eq!(hashed[row].block(k), reference(once ^ counter) ^ once, "{backend:?}");
            }
        }
    }
}
