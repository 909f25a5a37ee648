//! Counting the keys that are past a cap, and the errors that both sides have for their identifiers.

use psi_core::key::Item;
use psi_core::{Error, Result, error};

use super::people::{People, Person};

pub const OR_TRIM: &str = "or pass on_excess := 'trim'";

/// The keys that are past one cap.
#[derive(Clone, Copy, Default)]
pub struct Excess<T> {
    pub keys: u64,
    /// The least cap that they would all fit.
    pub most: T,
}

/// Identifiers that break the rule of one for each person and alternative.
#[derive(Default)]
pub struct Misfits {
    pub count: u64,
    example: Item,
}

impl<T: Copy + Ord> Excess<T> {
    pub fn note(&mut self, needed: T, cap: T) {
        if needed > cap {
            self.keys += 1;
            self.most = self.most.max(needed);
        }
    }
}

impl Misfits {
    pub fn note(&mut self, item: &Item) {
        self.count += 1;
        self.example = *item;
    }

    /// Notes a person whose rows have differing identifiers, and gives the number of rows that lose theirs.
    pub fn note_conflicts(&mut self, person: &Person) -> u64 {
        person.conflicts.inspect(|(_, item)| self.note(item)).map_or(0, |(rows, _)| rows)
    }

    pub fn refuse_conflicts(&self, people: &People) -> Result<()> {
        self.refuse(people, || {
            error!(
                BadData,
                "{} different values in one alternative of key, and a person has one of each; give all of a person's \
                 rows the same, such as the latest, {OR_TRIM} to keep one of them",
                counted(self.count, "person has", "persons have")
            )
        })
    }

    pub fn refuse_shared(&self, people: &People) -> Result<()> {
        self.refuse(people, || {
            error!(
                BadData,
                "{} to more than one key, and an identifier stands for one person; name the column that says which rows \
                 are one person's with person :=, make such identifiers NULL, {OR_TRIM} to take them from all who have them",
                counted(self.count, "identifier belongs", "identifiers belong")
            )
        })
    }

    fn refuse(&self, people: &People, error: impl FnOnce() -> Error) -> Result<()> {
        if self.count == 0 { Ok(()) } else { Err(people.blame(error(), &self.example)) }
    }
}

/// Such as "1 key has" or "3 keys have".
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// Such as "12.5 MB".
pub fn in_bytes(bytes: u64) -> String {
    let power = (bytes.max(1).ilog10() / 3).clamp(1, 4);
    format!(
        "{:.1} {}",
        bytes as f64 / 1000f64.powi(power as i32),
        ["kB", "MB", "GB", "TB"][power as usize - 1]
    )
}
