//! What a publisher chose for a dataset of protocol `circuit`, beside what every dataset has.

use psi_core::Result;
use psi_core::protocol::circuit::{Outline, Stretches};
use serde::{Deserialize, Serialize};

use crate::rows::amounts::{Bound, written};
use crate::rows::input::InputColumn;

#[derive(Clone, Serialize, Deserialize)]
pub struct CircuitRecipe {
    pub outline: Outline,
    /// One for each sum.
    pub bounds: Vec<Bound>,
    pub max_groups: u64,
    pub max_rows: u64,
    pub on_excess: OnExcess,
    pub show_totals: bool,
}

/// What to do with a key that is past a cap.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnExcess {
    #[default]
    Error,
    Trim,
}

impl OnExcess {
    pub fn named(name: &str) -> Result<Self> {
        psi_core::error::choose("on_excess", name, &[Self::Error, Self::Trim], |choice| choice.name())
            .copied()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Trim => "trim",
        }
    }
}

impl CircuitRecipe {
    /// The columns that follow the key's in the input: the sums, the groups, the person, and those of time.
    pub fn columns(&self) -> Vec<InputColumn> {
        let Outline { sums, group_by, person, .. } = &self.outline;
        let sums = sums.iter().cloned().map(InputColumn::typed);
        let texts = group_by.iter().chain(person).cloned().map(InputColumn::as_text);
        sums.chain(texts).chain(self.time_columns().into_iter().map(InputColumn::typed)).collect()
    }

    pub fn time_columns(&self) -> Vec<String> {
        match self.outline.time.as_ref().map(|time| &time.stretches) {
            None => Vec::new(),
            Some(Stretches::Stated { valid_from, valid_until }) => {
                valid_from.iter().chain(valid_until).cloned().collect()
            }
            Some(Stretches::Touches(touches)) => {
                let others = touches.priority.iter().chain(&touches.lookback_column);
                [&touches.event_time].into_iter().chain(others).cloned().collect()
            }
        }
    }

    /// As `max_value` lists them.
    pub fn bound_list(&self) -> Option<String> {
        let bounds: Vec<_> = self.bounds.iter().map(|bound| written(bound.amount, bound.decimals)).collect();
        (!bounds.is_empty()).then(|| bounds.join(", "))
    }
}
