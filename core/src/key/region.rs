//! The country whose conventions a side's own values follow.

use crate::error::printable;
use crate::{Result, error};

/// An ISO 3166 code, in capitals.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Region(&'static str);

include!(concat!(env!("OUT_DIR"), "/regions.rs"));

/// The only codes of ISO 3166 that have no telephone numbering plan.
const WITHOUT_PLAN: [&str; 7] = ["AQ", "BV", "GS", "HM", "PN", "TF", "UM"];

impl Region {
    pub fn parse(text: &str) -> Result<Self> {
        let code = text.trim();
        let code = if code.eq_ignore_ascii_case("UK") { "GB" } else { code };
        let known = WITH_PLAN.into_iter().chain(WITHOUT_PLAN).find(|known| known.eq_ignore_ascii_case(code));
        known.map(Self).ok_or_else(|| {
            error!(
                BadArgument,
                "region must be a country's two-letter code such as 'US', not '{}'",
                printable(text, 40)
            )
        })
    }

    pub fn code(self) -> &'static str {
        self.0
    }

    /// Whether the United States Postal Service delivers there.
    pub(super) fn has_zip_codes(self) -> bool {
        matches!(self.0, "US" | "PR" | "VI" | "GU" | "AS" | "MP" | "UM" | "FM" | "MH" | "PW")
    }
}
