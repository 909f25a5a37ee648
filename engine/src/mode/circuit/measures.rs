//! Choosing a sum's unit. Its bound in that unit is public, so it follows the column's type rather than its values.

use psi_core::protocol::aggregate::NANOS;
use psi_core::protocol::circuit::{MAX_BOUND, Measure};
use psi_core::{Result, ensure, error};

use crate::rows::amounts::{Bound, Decimals, MAX_DECIMALS, written};

/// A single value's digits must not show in the dataset, so one that is finer than the unit is an error.
pub fn of_publisher(column: &str, bound: Bound, decimals: Decimals) -> Result<Measure> {
    let wanted = bound.decimals.max(decimals.declared().unwrap_or(0));
    ensure!(
        decimals.needed() <= wanted,
        BadData,
        "column \"{column}\" has no fixed number of decimal places, and a value with more than its max_value; write that \
         as '{}', or cast the column to a DECIMAL",
        written(bound.amount, decimals.needed())
    );
    finest_that_fits(column, bound, decimals, wanted)
}

/// Without a bound the plan states the largest, which says nothing of the values.
pub fn of_querier(column: &str, bound: Option<Bound>, decimals: Decimals) -> Result<Measure> {
    let Some(bound) = bound else { return Ok(Measure { decimals: decimals.needed(), bound: MAX_BOUND }) };
    finest_that_fits(
        column,
        bound,
        decimals,
        bound.decimals.max(decimals.declared().unwrap_or(decimals.needed())),
    )
}

fn finest_that_fits(column: &str, bound: Bound, decimals: Decimals, wanted: u32) -> Result<Measure> {
    let of_bound = MAX_DECIMALS - bound.amount.unit_within(NANOS).ilog10();
    let mut choices = (decimals.needed().max(of_bound)..=wanted).rev();
    choices.find_map(|decimals| Measure::new(decimals, bound.amount)).ok_or_else(|| {
        error!(
            BadData,
            "column \"{column}\" is out of range: its max_value is over 2^40 of its last decimal place; round or divide \
             its values, or lower max_value"
        )
    })
}
