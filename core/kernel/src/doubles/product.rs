//! Exact products and squares of carried limbs, in the fractions that [`super::field`] describes.
//!
//! Adding a product to a sum between 2 and 4 rounds it to whole units. What the sum gained is then the
//! product's high part, and a second fused multiply-add leaves the low part, at most half a unit.
//!
//! Sixteen registers hold little more than the open columns, and a spill costs far more than a load.
//! So the work goes row by row, and a product reads its factors from memory each time.

use super::vectors::{Floats, add, fetch, mul, mul_add, mul_sub, pinned, round, splat, sub, sub_product};

pub const RADIX: f64 = (1u64 << 51) as f64;
pub const UNIT: f64 = 1.0 / RADIX;

/// Adding this to a value between -1 and 1 rounds it to whole units.
pub const ROUNDER: f64 = 3.0;

/// A constant as an operand in memory.
macro_rules! constant {
    ($value:expr) => {
        fetch(&const { splat($value) })
    };
}

/// Each half of a column takes at most three products, of about 1/4 each.
#[inline(always)]
pub fn product(a: &[Floats; 5], b: &[Floats; 5]) -> [Floats; 5] {
    let mut columns = Columns::new();
    limbs!(|i| {
        let factor = fetch(&a[i]);
        limbs!(|j| {
            columns.add(i + j, i >= 3, factor, || fetch(&b[j]));
            if i == 4 || j == 0 {
                columns.close(i + j);
            }
        });
    });
    columns.reduce()
}

/// Each half of a column takes at most one doubled product and one square.
#[inline(always)]
pub fn square(a: &[Floats; 5]) -> [Floats; 5] {
    let mut columns = Columns::new();
    limbs!(|i| {
        let doubled = add(a[i], a[i]);
        limbs!(|j| if j >= i {
            columns.add(i + j, i % 2 == 1, if j == i { a[i] } else { doubled }, || a[j]);
            if j <= i + 1 {
                columns.close(i + j);
            }
        });
    });
    columns.reduce()
}

/// Adds each carry to the next limb. The top one comes round as 19 times itself.
#[inline(always)]
pub fn add_carries(limbs: [Floats; 5], carries: [Floats; 5]) -> [Floats; 5] {
    let unit = constant!(UNIT);
    limbs!(|k| match k {
        0 => mul_add(carries[4], constant!(19.0 * UNIT), limbs[0]),
        _ => mul_add(carries[k - 1], unit, limbs[k]),
    })
}

/// Column k is the sum of a_i b_j over i + j = k. Every index is a constant once inlined, so no test
/// of one, or of an `Option`, is left in the compiled code.
struct Columns {
    /// Each column's high parts, in two halves, as one sum would leave the range from 2 to 4. One half
    /// is added to the rounder and the other is subtracted from it, so their difference is the whole.
    rising: [Floats; 9],
    falling: [Floats; 9],
    lows: [Option<Floats>; 9],
    /// The limbs of the result: column k's low parts, scaled up, plus column k - 1's high parts.
    limbs: [Option<Floats>; 10],
}

impl Columns {
    #[inline(always)]
    fn new() -> Self {
        let mut rounders = [constant!(ROUNDER); 9];
        // This one leaves even units, which `reduce` needs of the last limb.
        rounders[8] = splat(2.0 * ROUNDER);
        Columns { rising: rounders, falling: rounders, lows: [None; 9], limbs: [None; 10] }
    }

    /// The products of one half must add up to less than 1 in magnitude.
    #[inline(always)]
    fn add(&mut self, k: usize, falling: bool, a: Floats, b: impl Fn() -> Floats) {
        let high = if falling {
            let before = self.falling[k];
            self.falling[k] = sub_product(a, b(), before);
            sub(before, self.falling[k])
        } else {
            let before = self.rising[k];
            self.rising[k] = mul_add(a, b(), before);
            sub(self.rising[k], before)
        };
        let low = mul_sub(a, b(), high);
        self.lows[k] = Some(pinned(match self.lows[k] {
            Some(lows) => add(lows, low),
            None => low,
        }));
    }

    /// Columns close in order, each after its last product.
    #[inline(always)]
    fn close(&mut self, k: usize) {
        let low = self.lows[k].unwrap();
        self.limbs[k] = Some(pinned(match self.limbs[k] {
            Some(high) => mul_add(low, constant!(RADIX), high),
            None => mul(low, constant!(RADIX)),
        }));
        self.limbs[k + 1] = Some(sub(self.rising[k], self.falling[k]));
    }

    /// Folds and carries the ten limbs. A product gives one limb at most 1/2 and the next about 1/4, so
    /// limb 4 is at most about 3.5, limb 5 about 3.25, and the others about 2.75: all are exact.
    ///
    /// Limb k + 5, of value u, folds into limb k, of value c. A double cannot hold 19u + c, but it comes
    /// within 8 units, which is enough to choose the carry q, at most 63. Then 19u - q is within about
    /// 1/2 of -c, and so exact, but for limb 4, where it may pass 4. There u is in even units, which a
    /// double holds up to 8; and q is at most 8, so limb 0 gains at most 152 units.
    #[inline(always)]
    fn reduce(&self) -> [Floats; 5] {
        let lower = limbs!(|k| self.limbs[k].unwrap());
        let upper = limbs!(|k| self.limbs[k + 5].unwrap());
        let nineteen = constant!(19.0);
        let carries = limbs!(|k| round(mul_add(upper[k], nineteen, lower[k])));
        let carried_in = add_carries(lower, carries);
        limbs!(|k| add(mul_sub(upper[k], nineteen, carries[k]), carried_in[k]))
    }
}
