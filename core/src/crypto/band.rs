//! The random band store of Bienstock, Patel, Seo and Yeo ("Near-Optimal Oblivious Key-Value Stores"), in segments.
//!
//! An entry has a start and a band of 256 bits. Its value is the XOR of the columns from its start on that its band
//! picks. The time that solving takes depends on the bands, and so does that of reading values of several blocks.

use super::wiped::Wiped;

/// A band reaches this many columns past its start.
const OVERHANG: usize = 255;

const MAX_STARTS: u64 = (1 << 16) - OVERHANG as u64;

/// Values are held in whole blocks of this size.
pub const BLOCK_BYTES: usize = 16;

/// How a store for some number of entries is cut up.
#[derive(Clone, Copy)]
pub struct Segments {
    pub count: u64,
    starts: u64,
}

/// Its bit 0 is set, unless it stands for an empty row.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Band([u128; 2]);

/// One segment's equations, in echelon form.
pub struct Solver {
    bands: Wiped<Band>,
    columns: Wiped<u8>,
    value_bytes: usize,
}

impl Segments {
    /// There is at least one entry.
    pub fn new(entries: u64) -> Self {
        let all_starts = (11 * entries).div_ceil(10);
        let count = all_starts.div_ceil(MAX_STARTS);
        Self { count, starts: all_starts.div_ceil(count) }
    }

    /// Of each segment.
    pub fn columns(self) -> usize {
        self.starts as usize + OVERHANG
    }

    /// An entry's place among all starts, from 64 random bits. It grows with them.
    pub fn position(self, random: u64) -> u64 {
        ((u128::from(random) * u128::from(self.count * self.starts)) >> 64) as u64
    }

    pub fn segment_of(self, position: u64) -> u64 {
        position / self.starts
    }

    /// Within its segment.
    pub fn start_of(self, position: u64) -> usize {
        (position % self.starts) as usize
    }
}

impl Band {
    pub fn new(low: u128, high: u128) -> Self {
        Self([low | 1, high])
    }

    pub fn from_bytes(random: &[u8; 32]) -> Self {
        let halves = random.as_chunks().0;
        Self::new(u128::from_le_bytes(halves[0]), u128::from_le_bytes(halves[1]))
    }

    /// The XOR of two bands, shifted down to its lowest set bit, and by how much. `None` if they are equal.
    fn cancel(self, other: Self) -> Option<(Self, usize)> {
        let low = self.0[0] ^ other.0[0];
        let high = self.0[1] ^ other.0[1];
        match (low.trailing_zeros(), high.trailing_zeros()) {
            (128, 128) => None,
            (128, shift) => Some((Self([high >> shift, 0]), 128 + shift as usize)),
            // Both had bit 0 set, so the shift is at least one.
            (shift, _) => Some((Self([low >> shift | high << (128 - shift), high >> shift]), shift as usize)),
        }
    }

    fn words(self) -> [u64; 4] {
        let Self([low, high]) = self;
        [low as u64, (low >> 64) as u64, high as u64, (high >> 64) as u64]
    }
}

impl Solver {
    /// A column that no equation fixes keeps what it has in `columns`.
    ///
    /// If the other side sees the store, those must be secret and random: a zero would prove an entry's absence.
    pub fn new(columns: Wiped<u8>, value_bytes: usize) -> Self {
        Self { bands: Wiped::zeros(columns.len() / value_bytes), columns, value_bytes }
    }

    /// False if the entry depends on earlier ones, and so was left out. `value` is used up.
    pub fn insert(&mut self, mut start: usize, mut band: Band, value: &mut [u8]) -> bool {
        loop {
            let row = &mut self.columns[start * self.value_bytes..][..self.value_bytes];
            if self.bands[start] == Band::default() {
                self.bands[start] = band;
                row.copy_from_slice(value);
                return true;
            }
            let Some((rest, shift)) = band.cancel(self.bands[start]) else { return false };
            xor_into(value, row);
            band = rest;
            start += shift;
        }
    }

    /// The columns.
    pub fn solve(mut self) -> Wiped<u8> {
        let mut value = Wiped::zeros(self.value_bytes);
        for (column, band) in self.bands.iter().enumerate().rev() {
            if *band != Band::default() {
                // The column still holds its equation's value, which bit 0 of the band picks too.
                read(&self.columns, column, *band, &mut value);
                self.columns[column * self.value_bytes..][..self.value_bytes].copy_from_slice(&value);
            }
        }
        self.columns
    }
}

/// Sets `value` to a segment's value at a start and a band. Each column has as many bytes as `value`.
pub fn read(columns: &[u8], start: usize, band: Band, value: &mut [u8]) {
    let value_bytes = value.len();
    if let (BLOCK_BYTES, Some(window)) = (value_bytes, columns[start * value_bytes..].first_chunk()) {
        return value.copy_from_slice(&psi_kernel::band::picked_sum(window, band.words()));
    }
    let mut done = 0;
    while done < value_bytes {
        let window = &columns[start * value_bytes + done..];
        let rest = &mut value[done..];
        done += match rest.len() {
            128.. => read_strip::<128>(window, value_bytes, band, rest),
            64.. => read_strip::<64>(window, value_bytes, band, rest),
            32.. => read_strip::<32>(window, value_bytes, band, rest),
            _ => read_strip::<16>(window, value_bytes, band, rest),
        };
    }
}

/// Both have a whole number of blocks.
#[inline(always)]
pub fn xor_into(sum: &mut [u8], other: &[u8]) {
    for (sum, other) in sum.as_chunks_mut::<BLOCK_BYTES>().0.iter_mut().zip(other.as_chunks().0) {
        *sum = (u128::from_le_bytes(*sum) ^ u128::from_le_bytes(*other)).to_le_bytes();
    }
}

/// Adds up as many bytes of each picked column as fit into the CPU's registers, and returns their number.
fn read_strip<const BYTES: usize>(window: &[u8], value_bytes: usize, band: Band, out: &mut [u8]) -> usize {
    let mut sum = [0; BYTES];
    for (mut bits, first) in band.words().into_iter().zip((0..).step_by(64)) {
        while bits != 0 {
            let column = &window[(first + bits.trailing_zeros() as usize) * value_bytes..][..BYTES];
            for at in 0..BYTES {
                sum[at] ^= column[at];
            }
            bits &= bits - 1;
        }
    }
    out[..BYTES].copy_from_slice(&sum);
    BYTES
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, RngExt, SeedableRng};

    use super::*;

    /// Whether a full segment with bands of `width` bits can be solved. If so, every entry is read back.
    fn solves(random: &mut StdRng, entries: u64, width: u32, value_bytes: usize) -> bool {
        let segments = Segments::new(entries);
        let mut solver = Solver::new(Wiped::zeros(segments.columns() * value_bytes), value_bytes);
        let mut stored = Vec::new();
        for _ in 0..entries {
            let start = segments.start_of(segments.position(random.random()));
            let [low, high] = random.random::<[u128; 2]>();
            let band = if width == 256 { Band::new(low, high) } else { Band::new(low >> (128 - width), 0) };
            let mut value = vec![0; value_bytes];
            random.fill_bytes(&mut value);
            if !solver.insert(start, band, &mut value.clone()) {
                return false;
            }
            stored.push((start, band, value));
        }
        let columns = solver.solve();
        for (start, band, value) in stored {
            let mut found = vec![0; value_bytes];
            read(&columns, start, band, &mut found);
            assert_eq!(found, value);
        }
        true
    }

    #[test]
    fn every_entry_is_read_back() {
        let mut random = StdRng::seed_from_u64(1);
        for (entries, value_bytes) in [(1, 16), (2, 1024), (300, 48), (5000, 240), (59_346, 16)] {
            assert!(solves(&mut random, entries, 256, value_bytes));
        }
    }

    /// The chance for bands of 256 bits is extrapolated from this line, 2^(11.2 - 0.271 w).
    #[test]
    fn narrow_bands_fail_as_often_as_the_fit_says() {
        let mut random = StdRng::seed_from_u64(2);
        for (width, likely) in [(40, 25..=60), (48, 5..=28), (56, 0..=10), (64, 0..=4)] {
            let failures = (0..60).filter(|_| !solves(&mut random, 59_346, width, 16)).count();
            assert!(likely.contains(&failures), "{failures} of 60 at {width} bits");
        }
    }

    #[test]
    fn a_second_segment_begins_where_the_first_is_full() {
        assert_eq!([59_346, 59_347].map(|entries| Segments::new(entries).count), [1, 2]);
        assert_eq!(Segments::new(59_346).columns(), 1 << 16);
    }
}
