//! Memory for the protocols that hold a whole query, which cannot spill.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering};

use psi_core::registry::Protocol;
use psi_core::{Result, ensure, error};

use super::settings::Settings;

/// What they may take between them. The rest of the limit is for the lists that are sorted meanwhile.
pub struct Allowance {
    total: u64,
    taken: AtomicU64,
    setting: String,
}

/// Given back when it is dropped.
pub struct Lease<'a> {
    allowance: &'a Allowance,
    bytes: u64,
    /// Beyond the least that was asked for.
    pub spare_bytes: u64,
}

impl Allowance {
    pub fn new(settings: &Settings) -> Self {
        let total = settings.memory_limit as u64 / 4 * 3;
        let setting = format!("{}memory_limit", settings.prefix);
        Self { total, taken: AtomicU64::new(0), setting }
    }

    /// The setting that a need of so many bytes takes.
    pub fn limit_for(bytes: u64) -> u64 {
        bytes.div_ceil(3) * 4
    }

    /// The least that is `wanted`, and up to half of what that leaves free.
    pub fn lease(&self, protocol: &Protocol, keys: u64, wanted: RangeInclusive<u64>) -> Result<Lease<'_>> {
        let Self { total, setting, .. } = self;
        let (least, most) = wanted.into_inner();
        let name = protocol.name;
        ensure!(
            least <= *total,
            BadData,
            "for this query of {keys} keys under protocol '{name}', {setting} must be at least {} MiB; raise it, {}",
            Self::limit_for(least).div_ceil(1 << 20),
            match protocol.is_circuit() {
                true => "or ask with fewer keys or groups, or a lower max_rows or max_value",
                false => "or use protocol 'oprf', which takes any size",
            }
        );
        let share = |taken: u64| Some(most.min(least + (total - taken).checked_sub(least)? / 2));
        let before =
            self.taken.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |taken| Some(taken + share(taken)?));
        let bytes = before.ok().and_then(share);
        let bytes = bytes.ok_or_else(|| {
            error!(Busy, "other queries hold the memory that this one needs (see {setting})")
        })?;
        Ok(Lease { allowance: self, bytes, spare_bytes: bytes - least })
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.allowance.taken.fetch_sub(self.bytes, Ordering::SeqCst);
    }
}

/// A query's size comes from a peer. Past this, working out its needs could overflow, and no machine has the memory.
pub fn plausible(keys: u64) -> u64 {
    keys.min(1 << 40)
}

#[cfg(test)]
mod tests {
    use psi_core::Code;

    use super::*;

    #[test]
    fn leases_share_the_total_and_give_it_back() {
        let allowance = Allowance { total: 100, taken: AtomicU64::new(0), setting: "limit".into() };
        let lease = |wanted| allowance.lease(Protocol::named("spot_low").unwrap(), 1, wanted);
        assert_eq!(lease(101..=200).err().unwrap().code(), Code::BadData);
        let first = lease(10..=60).unwrap();
        assert_eq!((first.spare_bytes, lease(30..=90).unwrap().spare_bytes), (45, 7));
        assert_eq!(lease(46..=46).err().unwrap().code(), Code::Busy);
        drop(first);
        assert!(lease(100..=100).is_ok());
    }
}
