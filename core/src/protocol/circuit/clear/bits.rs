//! Fields of any width, one after the other, each from its lowest bit.

/// Fills bytes that were zero.
pub struct Fields<'a> {
    bytes: &'a mut [u8],
    position: usize,
}

impl<'a> Fields<'a> {
    pub fn at(bytes: &'a mut [u8], position: usize) -> Self {
        Self { bytes, position }
    }

    /// Adds the lowest `width` bits of `value`, which are at most 56.
    pub fn push(&mut self, value: u64, width: usize) {
        let shifted = (value & ((1 << width) - 1)) << (self.position % 8);
        let touched = self.position / 8..(self.position + width).div_ceil(8);
        for (byte, bits) in self.bytes[touched].iter_mut().zip(shifted.to_le_bytes()) {
            *byte |= bits;
        }
        self.position += width;
    }
}
