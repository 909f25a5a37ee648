//! Boolean gates, and the small circuits that are made of them. A number's wires come lowest bit first.

use std::ops::BitXor;

/// One way to run a circuit: garbling it, evaluating it, or counting its bytes.
pub trait Gates {
    /// XOR is free, and the default is the constant 0.
    type Wire: Copy + Default + BitXor<Output = Self::Wire>;

    fn and(&mut self, a: &Self::Wire, b: &Self::Wire) -> Self::Wire;

    fn not(&self, wire: &Self::Wire) -> Self::Wire;

    fn or(&mut self, a: &Self::Wire, b: &Self::Wire) -> Self::Wire {
        *a ^ *b ^ self.and(a, b)
    }

    /// A public bit.
    fn constant(&self, bit: bool) -> Self::Wire {
        let zero = Self::Wire::default();
        if bit { self.not(&zero) } else { zero }
    }

    /// The AND of `start` and of the negation of each of `wires`.
    fn and_none_of(&mut self, start: Self::Wire, wires: impl Iterator<Item = Self::Wire>) -> Self::Wire {
        wires.fold(start, |all, wire| self.and(&all, &self.not(&wire)))
    }

    /// The AND of `start` and of whether two numbers are equal.
    fn and_equal(&mut self, start: Self::Wire, x: &[Self::Wire], y: &[Self::Wire]) -> Self::Wire {
        self.and_none_of(start, x.iter().zip(y).map(|(x, y)| *x ^ *y))
    }

    /// Whether x < y, without signs.
    fn is_less(&mut self, x: &[Self::Wire], y: &[Self::Wire]) -> Self::Wire {
        side_by_side!(widest, {
            let mut is_less = Self::Wire::default();
            for (x, y) in x.iter().zip(y) {
                is_less = *y ^ self.and(&(*x ^ is_less), &(*y ^ is_less));
            }
            is_less
        })
    }

    /// Adds `addend` and `carry` to `total`, modulo its width. The addend's missing top bits are zeros.
    fn add(
        &mut self,
        total: &mut [Self::Wire],
        mut addend: impl Iterator<Item = Self::Wire>,
        mut carry: Self::Wire,
    ) {
        let width = total.len();
        for (bit, x) in total.iter_mut().enumerate() {
            let y = addend.next().unwrap_or_default();
            let x_and_carry_differ = *x ^ carry;
            *x = x_and_carry_differ ^ y;
            if bit + 1 < width {
                carry = carry ^ self.and(&x_and_carry_differ, &(y ^ carry));
            }
        }
    }
}
