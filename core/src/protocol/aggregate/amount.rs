//! Exact decimals, as whole billionths.

use std::fmt;

use serde::{Deserialize, Serialize};

pub const NANOS: i128 = 1_000_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amount(pub i128);

impl Amount {
    /// Plain digits with at most 9 decimal places that are not zero, and at most 20 before the point.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.trim().strip_prefix(['-', '+']).unwrap_or(text.trim());
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let written = whole.len() + fraction.len() > 0;
        let fraction = fraction.trim_end_matches('0');
        let number = |digits: &str| {
            digits.bytes().try_fold(0, |n, c| c.is_ascii_digit().then(|| 10 * n + i128::from(c - b'0')))
        };
        if !written || whole.len() > 20 || fraction.len() > 9 {
            return None;
        }
        let size = number(whole)? * NANOS + number(fraction)? * 10i128.pow(9 - fraction.len() as u32);
        Some(Self(if text.trim().starts_with('-') { -size } else { size }))
    }

    /// The largest power of ten, up to `unit`, that this is a whole number of.
    pub fn unit_within(self, mut unit: i128) -> i128 {
        while self.0 % unit != 0 {
            unit /= 10;
        }
        unit
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}.{:09}", if self.0 < 0 { "-" } else { "" }, self.0.abs() / NANOS, self.0.abs() % NANOS)
    }
}
