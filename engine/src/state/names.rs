//! The names of partners and datasets.

use std::fmt;

use psi_core::error::printable;
use psi_core::{Result, ensure};

const MAX_NAME_BYTES: usize = 63;

/// A partner's dataset. Its text is `partner.dataset`, which no dataset of our own can be called.
#[derive(Clone)]
pub struct Remote {
    pub partner: String,
    pub dataset: String,
}

impl Remote {
    pub fn new(partner: &str, dataset: &str) -> Result<Self> {
        Ok(Self { partner: checked_name(partner)?, dataset: checked_name(dataset)? })
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.partner, self.dataset)
    }
}

pub fn checked_name(name: &str) -> Result<String> {
    let plain = name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
    ensure!(
        plain && (1..=MAX_NAME_BYTES).contains(&name.len()),
        BadArgument,
        "'{}' is not a usable name: use letters, digits, _ and -, up to {MAX_NAME_BYTES} bytes",
        printable(name, 80)
    );
    Ok(name.to_owned())
}
