//! What a query sets out to learn.

use crate::policy::Reveal;
use crate::{Result, ensure};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Join,
    Match,
    Count,
    Aggregate,
}

impl Operation {
    /// `None` for a name that says nothing of what will be learnt. A peer may send any, since it is only for the audit.
    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::Join, Self::Match, Self::Count, Self::Aggregate];
        all.into_iter().find(|operation| operation.name() == name)
    }

    /// The name of its SQL function.
    pub fn name(self) -> &'static str {
        match self {
            Self::Join => "join",
            Self::Match => "match",
            Self::Count => "count",
            Self::Aggregate => "aggregate",
        }
    }

    /// Refuses this operation on a dataset that reveals something else.
    pub fn check(self, reveal: Reveal, dataset: &str) -> Result<()> {
        let is_allowed = match self {
            Self::Join | Self::Match => reveal == Reveal::Matches,
            Self::Count => matches!(reveal, Reveal::Matches | Reveal::Count),
            Self::Aggregate => reveal == Reveal::Aggregate,
        };
        let (reveals, instead) = match reveal {
            Reveal::Matches => ("matches", "psi.match and GROUP BY"),
            Reveal::Count => ("only a count", "psi.count"),
            Reveal::Aggregate => ("only aggregates", "psi.aggregate"),
        };
        ensure!(
            is_allowed,
            NotAllowed,
            "dataset '{dataset}' reveals {reveals}, so psi.{} is refused; use {instead}",
            self.name()
        );
        Ok(())
    }
}
