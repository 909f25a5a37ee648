//! A function with its arguments, and the checks that turn their text into values.

use std::ops::RangeInclusive;
use std::sync::Arc;

use psi_core::error::printable;
use psi_core::{Error, Result, ensure, error};

use super::param::Param;
use super::signature::Function;
use crate::querier::statement::Statement;
use crate::rows::interval;
use crate::state::names::{Remote, checked_name};

/// A hundred years.
const MAX_SECONDS: u64 = 36_525 * 86_400;

#[derive(Clone)]
pub struct Call {
    function: &'static Function,
    /// The text of each parameter, in their order. One that was left out is NULL.
    arguments: Vec<Option<String>>,
    pub(crate) statement: Arc<Statement>,
}

impl Call {
    pub(super) fn of(function: &'static Function, mut arguments: Vec<Option<String>>) -> Result<Self> {
        ensure!(arguments.len() <= function.parameters.len(), BadArgument, "too many arguments");
        arguments.resize(function.parameters.len(), None);
        Ok(Self { function, arguments, statement: Arc::default() })
    }

    /// Makes it one among the calls of a statement.
    pub fn within(self, statement: Arc<Statement>) -> Self {
        Self { statement, ..self }
    }

    pub fn function(&self) -> &'static Function {
        self.function
    }

    pub fn arguments(&self) -> &[Option<String>] {
        &self.arguments
    }

    /// `None` if the argument is NULL, or if this function has no such parameter.
    pub(crate) fn text(&self, parameter: Param) -> Option<&str> {
        let position = self.function.parameters.iter().position(|known| known.name == parameter.name())?;
        self.arguments[position].as_deref()
    }

    pub(crate) fn required(&self, parameter: Param) -> Result<&str> {
        let function = self.function.name;
        let text = self.text(parameter).filter(|text| !text.trim().is_empty());
        text.ok_or_else(|| error!(BadArgument, "psi.{function} needs {parameter} := '...'"))
    }

    /// The name of a partner or a dataset.
    pub(crate) fn name(&self, parameter: Param) -> Result<String> {
        checked_name(self.required(parameter)?)
    }

    pub fn remote(&self) -> Result<Remote> {
        let parts = self.required(Param::Remote)?.split_once('.');
        let (partner, dataset) =
            parts.ok_or_else(|| self.unfit(Param::Remote, "of the form 'partner.dataset'"))?;
        Remote::new(partner, dataset)
    }

    pub(crate) fn flag(&self, parameter: Param) -> Result<bool> {
        let parsed =
            self.parsed(parameter, "true or false", |text| text.to_ascii_lowercase().parse().ok())?;
        Ok(parsed.unwrap_or(false))
    }

    pub fn count(&self, parameter: Param) -> Result<Option<u64>> {
        self.parsed(parameter, "a whole number, zero or more", |text| {
            let whole = |number: &f64| number.fract() == 0.0 && (0.0..i64::MAX as f64).contains(number);
            let exact = text.parse::<i64>().ok().and_then(|number| number.try_into().ok());
            exact.or_else(|| text.parse().ok().filter(whole).map(|number| number as u64))
        })
    }

    pub fn count_within(&self, parameter: Param, range: RangeInclusive<u64>) -> Result<Option<u64>> {
        match self.count(parameter) {
            Ok(count) if count.is_none_or(|count| range.contains(&count)) => Ok(count),
            _ => {
                Err(self
                    .unfit(parameter, &format!("a whole number from {} to {}", range.start(), range.end())))
            }
        }
    }

    pub fn number(&self, parameter: Param, range: RangeInclusive<f64>) -> Result<Option<f64>> {
        let expected = format!("a number from {:?} to {:?}", range.start(), range.end());
        self.parsed(parameter, &expected, |text| text.parse().ok().filter(|number| range.contains(number)))
    }

    pub fn seconds(&self, parameter: Param) -> Result<Option<u64>> {
        self.parsed(parameter, "an interval from one second to a hundred years, such as '30 days'", |text| {
            interval::seconds(text).filter(|seconds| (1..=MAX_SECONDS).contains(seconds))
        })
    }

    /// Like [`Call::seconds`], for a parameter whose unit must not be guessed.
    pub fn period(&self, parameter: Param) -> Result<Option<u64>> {
        if let Some(text) = self.text(parameter) {
            ensure!(
                !interval::is_ambiguous_interval(text),
                BadArgument,
                "{parameter} := '{}' is ambiguous; write its unit out, as in '30 days', '1 month' or '1 minute'",
                printable(text, 80)
            );
        }
        self.seconds(parameter)
    }

    /// A time without an offset is in UTC.
    pub fn moment(&self, parameter: Param) -> Result<Option<i64>> {
        self.parsed(parameter, "a time such as '2030-01-31 12:00:00+00'", |text| {
            let civil = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
            text.parse().ok().or_else(civil).map(jiff::Timestamp::as_microsecond)
        })
    }

    pub(super) fn parsed<T>(
        &self,
        parameter: Param,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        self.text(parameter)
            .map(|text| parse(text.trim()).ok_or_else(|| self.unfit(parameter, expected)))
            .transpose()
    }

    fn unfit(&self, parameter: Param, expected: &str) -> Error {
        let given = printable(self.text(parameter).unwrap_or_default(), 80);
        error!(BadArgument, "{parameter} must be {expected}, not '{given}'")
    }
}
