//! Grants and budgets. Evaluating under a dataset's key takes a [`Permit`], and only a charge makes one.

mod reveal;
mod spending;
mod terms;

pub use self::reveal::Reveal;
pub use self::spending::{Permit, Spending};
pub use self::terms::{EPSILON_UNITS, Terms, Time, Usage, epsilon_of};
