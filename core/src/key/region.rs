//! The country whose conventions a side's own values follow.

use crate::error::printable;
use crate::{Result, error};

/// An ISO 3166 code, in capitals.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Region([u8; 2]);

impl Region {
    pub fn parse(text: &str) -> Result<Self> {
        let code = text.trim().to_ascii_uppercase().into_bytes().try_into().ok();
        code.filter(|code: &[u8; 2]| code.is_ascii()).map(Self).ok_or_else(|| {
            error!(
                BadArgument,
                "region must be a country's two-letter code such as 'US', not '{}'",
                printable(text, 40)
            )
        })
    }
}
