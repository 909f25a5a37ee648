//! The values of a column that is summed, and the bounds that users write for them.

use psi_core::key::Type;
use psi_core::protocol::aggregate::{Amount, NANOS};
use psi_core::{Result, ensure, error};
use serde::{Deserialize, Serialize};

pub const MAX_DECIMALS: u32 = 9;

/// One number of `max_value`.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Bound {
    pub amount: Amount,
    /// As it was written, with any zeros at its end.
    pub decimals: u32,
}

/// How many decimal places a column's values have.
#[derive(Clone, Copy)]
pub struct Decimals {
    /// The largest power of ten, up to one, that every value is a whole number of.
    unit: i128,
    /// The fewest and the most that any value was written with.
    written: Option<(u32, u32)>,
}

/// NULL adds nothing. Text is read as a number, since that is how a CSV file's columns come.
///
/// `None` if the value is no number, for which [`not_a_number`] is the error.
pub fn amount(column: &str, ty: Type, value: Option<&[u8]>) -> Result<Option<Amount>> {
    ensure!(
        !matches!(ty, Type::Float32 | Type::Float64),
        BadData,
        "column \"{column}\" is a float, which has no exact sum; cast it to a decimal, such as DECIMAL(18, 2)"
    );
    Ok(value.map_or(Some(Amount(0)), |value| std::str::from_utf8(value).ok().and_then(Amount::parse)))
}

pub fn not_a_number(column: &str) -> psi_core::Error {
    error!(
        BadData,
        "a value in column \"{column}\" is out of range or no number: a value has at most 20 digits and 9 decimal \
         places; cast or round it"
    )
}

impl Bound {
    pub fn parse_list(text: &str, sums: usize) -> Result<Vec<Self>> {
        let positive = |text: &str| {
            let amount = Amount::parse(text).filter(|amount| amount.0 > 0)?;
            Some(Self { amount, decimals: written_decimals(text.as_bytes()) })
        };
        let bounds: Option<Vec<_>> = text.split(',').map(positive).collect();
        bounds.filter(|bounds| bounds.len() == sums).ok_or_else(|| {
            error!(
                BadArgument,
                "max_value must list a positive number for each column of sum, such as '500, 5'"
            )
        })
    }
}

impl Decimals {
    pub const OF_NO_VALUES: Self = Self { unit: NANOS, written: None };

    pub fn observe(&mut self, amount: Amount, text: &[u8]) {
        let written = written_decimals(text);
        let (fewest, most) = self.written.unwrap_or((written, written));
        self.written = Some((fewest.min(written), most.max(written)));
        if written > self.needed() {
            self.unit = amount.unit_within(self.unit);
        }
    }

    /// The fewest that lose no digit.
    pub fn needed(self) -> u32 {
        MAX_DECIMALS - self.unit.ilog10()
    }

    /// A column's declared scale shows in that all its values are written with it.
    pub fn declared(self) -> Option<u32> {
        self.written.filter(|(fewest, most)| fewest == most).map(|(scale, _)| scale)
    }
}

/// An amount as people write it, with at least so many decimal places.
pub fn written(amount: Amount, decimals: u32) -> String {
    let decimals = decimals.max(MAX_DECIMALS - amount.unit_within(NANOS).ilog10());
    let text = amount.to_string();
    text[..text.len() - (MAX_DECIMALS - decimals) as usize].trim_end_matches('.').to_owned()
}

fn written_decimals(text: &[u8]) -> u32 {
    let text = text.trim_ascii_end();
    let after_point = text.iter().rposition(|byte| *byte == b'.').map_or(0, |point| text.len() - point - 1);
    after_point.min(MAX_DECIMALS as usize) as u32
}
