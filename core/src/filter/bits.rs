//! Bit strings, least significant bit first, and Rice codes in them.

#[derive(Default)]
pub struct BitWriter {
    bytes: Vec<u8>,
    pending: u128,
    pending_bits: u32,
}

impl BitWriter {
    pub fn position(&self) -> usize {
        self.bytes.len() * 8 + self.pending_bits as usize
    }

    /// Writes the low `bits` bits of `value`.
    pub fn write(&mut self, value: u128, bits: u32) {
        if bits > 64 {
            self.write(value, 64);
            return self.write(value >> 64, bits - 64);
        }
        self.pending |= (value & mask(bits)) << self.pending_bits;
        self.pending_bits += bits;
        if self.pending_bits >= 64 {
            self.bytes.extend((self.pending as u64).to_le_bytes());
            self.pending >>= 64;
            self.pending_bits -= 64;
        }
    }

    /// `value >> k` zeros, a one, then the low `k` bits.
    pub fn write_rice(&mut self, value: u128, k: u32) {
        let mut zeros = value >> k;
        while zeros >= 63 {
            self.write(0, 63);
            zeros -= 63;
        }
        self.write(1 << zeros, zeros as u32 + 1);
        self.write(value, k);
    }

    /// Sorted values below `range`: how many (32 bits), a Rice parameter (8 bits), and their gaps.
    pub fn write_list(&mut self, sorted: &[u128], range: u128) {
        let k = rice_parameter(range, sorted.len()).min(BitReader::MAX_BITS);
        let mut previous = 0;
        self.write(sorted.len() as u128, 32);
        self.write(k.into(), 8);
        sorted.iter().for_each(|&value| self.write_rice(value - std::mem::replace(&mut previous, value), k));
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.bytes.extend(&self.pending.to_le_bytes()[..self.pending_bits.div_ceil(8) as usize]);
        self.bytes
    }
}

/// The Rice parameter that suits gaps between `count` uniform values below `range`.
pub fn rice_parameter(range: u128, count: usize) -> u32 {
    // 0.96 is twice the logarithm of the golden ratio, where one more bit starts to pay.
    (range / count.max(1) as u128 / 25 * 24).max(1).ilog2()
}

/// Reads bits `position..end`. Every read past the end gives `None`.
pub struct BitReader<'a> {
    bytes: &'a [u8],
    position: usize,
    end: usize,
}

impl<'a> BitReader<'a> {
    /// The most bits that one read may take.
    pub const MAX_BITS: u32 = 96;

    /// The longest list that is read; a value may cost its sender one bit.
    pub const MAX_LIST: usize = 1 << 20;

    pub fn new(bytes: &'a [u8], position: usize, end: usize) -> Option<Self> {
        (position <= end && end <= bytes.len() * 8).then_some(Self { bytes, position, end })
    }

    pub fn whole(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0, end: bytes.len() * 8 }
    }

    /// From the next whole byte on.
    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.position.div_ceil(8)..]
    }

    pub fn read_list(&mut self, range: u128) -> Option<Vec<u128>> {
        let count = self.read(32).filter(|count| *count <= Self::MAX_LIST as u128)?;
        let k = self.read(8).filter(|k| *k <= Self::MAX_BITS.into())? as u32;
        let mut value = 0u128;
        let values = (0..count).map(|_| {
            value = value.checked_add(self.read_rice(k)?).filter(|value| *value < range)?;
            Some(value)
        });
        values.collect()
    }

    pub fn is_done(&self) -> bool {
        self.position == self.end
    }

    pub fn read(&mut self, bits: u32) -> Option<u128> {
        let value = self.peek() & mask(bits);
        self.skip(bits)?;
        Some(value)
    }

    pub fn read_rice(&mut self, k: u32) -> Option<u128> {
        let mut high = 0u128;
        loop {
            let zeros = (self.peek() as u64).trailing_zeros();
            high += u128::from(zeros);
            if zeros < 64 {
                self.skip(zeros + 1)?;
                return Some(high << k | self.read(k)?);
            }
            self.skip(64)?;
        }
    }

    fn skip(&mut self, bits: u32) -> Option<()> {
        self.position = Some(self.position + bits as usize).filter(|&next| next <= self.end)?;
        Some(())
    }

    /// At least the next 120 bits, padded with zeros.
    fn peek(&self) -> u128 {
        let rest = &self.bytes[self.position / 8..];
        let window = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 16];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        u128::from_le_bytes(window) >> (self.position % 8)
    }
}

fn mask(bits: u32) -> u128 {
    (1 << bits) - 1
}
