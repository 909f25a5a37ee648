//! The values of result rows.

use std::io::Write;

use psi_core::policy::Time;

/// A value of a result row, in a text that both engines cast to the column's type.
pub trait Cell {
    /// False for NULL.
    fn write(&self, out: &mut Vec<u8>) -> bool;
}

/// A `TIMESTAMPTZ`.
pub struct Moment(pub Time);

/// An `INTERVAL`.
pub struct Seconds(pub u64);

/// A list of numbers.
pub struct List<'a, T>(pub &'a [T]);

impl<T: ToString> Cell for List<'_, T> {
    fn write(&self, out: &mut Vec<u8>) -> bool {
        write!(out, "{{{}}}", self.0.iter().map(T::to_string).collect::<Vec<_>>().join(",")).is_ok()
    }
}

macro_rules! displayed {
    ($($ty:ty),*) => {$(
        impl Cell for $ty {
            fn write(&self, out: &mut Vec<u8>) -> bool {
                write!(out, "{self}").is_ok()
            }
        }
    )*};
}

displayed!(&str, String, bool, i64, f64, psi_connectors::Identity, psi_connectors::Url);

impl Cell for u64 {
    /// A partner may claim any figure, and the column is a `BIGINT`.
    fn write(&self, out: &mut Vec<u8>) -> bool {
        write!(out, "{}", i64::try_from(*self).unwrap_or(i64::MAX)).is_ok()
    }
}

impl Cell for &[u8] {
    fn write(&self, out: &mut Vec<u8>) -> bool {
        out.extend_from_slice(self);
        true
    }
}

impl<T: Cell> Cell for Option<T> {
    fn write(&self, out: &mut Vec<u8>) -> bool {
        self.as_ref().is_some_and(|value| value.write(out))
    }
}

impl Cell for Moment {
    fn write(&self, out: &mut Vec<u8>) -> bool {
        let moment = jiff::Timestamp::from_microsecond(self.0.max(0));
        moment.is_ok_and(|moment| write!(out, "{}+00", moment.strftime("%Y-%m-%d %H:%M:%S%.f")).is_ok())
    }
}

impl Cell for Seconds {
    fn write(&self, out: &mut Vec<u8>) -> bool {
        // A partner may claim any period, and both engines count days in 32 bits.
        let days = (self.0 / 86_400).min(i32::MAX as u64);
        write!(out, "{days} days {} seconds", self.0 % 86_400).is_ok()
    }
}
