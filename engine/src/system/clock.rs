//! The time of day.

use psi_core::policy::Time;

pub fn now() -> Time {
    jiff::Timestamp::now().as_microsecond()
}
