//! Each country's numbering plan, from libphonenumber's metadata.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;

use crate::key::Region;

include!(concat!(env!("OUT_DIR"), "/plans.rs"));

/// Its methods take national significant numbers: the digits after the calling code.
pub struct Plan {
    region: &'static str,
    pub code: u16,
    /// Bit `n` is set if some numbers have `n` digits.
    lengths: u32,
    /// With fewer digits and no trunk prefix, a number may have lost its area code.
    usual_length: usize,
    /// Dialled before another country's calling code.
    exit: Option<Pattern>,
    /// Dialled before an area code, with any choice of carrier.
    trunk: Option<Pattern>,
    /// What stands for `trunk` if its last group matches.
    rewrite: Option<&'static str>,
    general: Pattern,
    assigned: Pattern,
    mobile: Pattern,
}

impl Plan {
    pub fn of_region(region: Region) -> Option<&'static Plan> {
        static BY_REGION: LazyLock<HashMap<&str, &Plan>> =
            LazyLock::new(|| PLANS.iter().map(|plan| (plan.region, plan)).collect());
        BY_REGION.get(region.code()).copied()
    }

    /// The plan of the main country with this calling code.
    pub fn of_code(code: u16) -> Option<&'static Plan> {
        sharing(code).next()
    }

    /// The main plan of the calling code that the digits begin with, and the digits after it.
    pub fn of_number(digits: &str) -> Option<(&'static Plan, &str)> {
        if digits.starts_with('0') {
            return None;
        }
        (1..=3).find_map(|length| {
            let (code, rest) = digits.split_at_checked(length)?;
            Some((Plan::of_code(code.parse().ok()?)?, rest))
        })
    }

    /// The lengths in use.
    pub fn lengths(&self) -> impl Iterator<Item = usize> {
        (0..32).filter(|length| self.lengths >> length & 1 == 1)
    }

    /// Whether the number has a length in use, and no zero in front unless the plan keeps those.
    pub fn is_possible(&self, number: &str) -> bool {
        number.len() < 32
            && self.lengths >> number.len() & 1 == 1
            && (!number.starts_with('0') || self.has_shape(number))
    }

    /// Whether the number fits the plan's rough outline.
    pub fn has_shape(&self, number: &str) -> bool {
        self.general.regex().is_match(number)
    }

    /// Whether some country with this calling code gives out numbers in that range.
    pub fn is_assigned(&self, number: &str) -> bool {
        sharing(self.code).any(|plan| plan.has_shape(number) && plan.assigned.regex().is_match(number))
    }

    pub fn is_mobile(&self, number: &str) -> bool {
        self.mobile.regex().is_match(number)
    }

    /// Whether digits dialled with no prefix may be a local number, which every town has again.
    pub fn may_lack_area_code(&self, number: &str) -> bool {
        self.trunk.is_some()
            && number.len() < self.usual_length
            && (number.len() < 9 || !self.is_assigned(number))
    }

    pub fn after_exit<'a>(&self, dialled: &'a str) -> Option<&'a str> {
        Some(&dialled[self.exit.as_ref()?.regex().find(dialled)?.end()..])
    }

    pub fn after_trunk<'a>(&self, dialled: &'a str) -> Option<Cow<'a, str>> {
        let trunk = self.trunk.as_ref()?.regex();
        let rest = &dialled[trunk.find(dialled)?.end()..];
        let Some(rewrite) = self.rewrite else { return Some(rest.into()) };
        let groups = trunk.captures(dialled)?;
        if groups.get(groups.len() - 1).is_none() {
            return Some(rest.into());
        }
        let mut number = String::with_capacity(dialled.len() + rewrite.len());
        groups.expand(rewrite, &mut number);
        Some((number + rest).into())
    }
}

/// The plans with this calling code, the main country's first.
fn sharing(code: u16) -> impl Iterator<Item = &'static Plan> {
    PLANS[PLANS.partition_point(|plan| plan.code < code)..].iter().take_while(move |plan| plan.code == code)
}

/// Compiled when first needed, as most columns meet few countries.
struct Pattern {
    source: &'static str,
    compiled: OnceLock<Regex>,
}

impl Pattern {
    const fn new(source: &'static str) -> Self {
        Self { source, compiled: OnceLock::new() }
    }

    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| Regex::new(self.source).expect("a test compiles every pattern"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles() {
        for plan in &PLANS {
            assert_ne!(plan.lengths, 0, "{}", plan.region);
            let always = [&plan.general, &plan.assigned, &plan.mobile];
            for pattern in always.into_iter().chain(&plan.exit).chain(&plan.trunk) {
                pattern.regex();
            }
        }
    }
}
