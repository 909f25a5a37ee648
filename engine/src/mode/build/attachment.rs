//! What goes with each key beside its item: its shared rows, or its group. Either is held as lines of text.

use psi_core::dataset::share;
use psi_core::error::quoted_value;
use psi_core::{Result, ensure, error};

use crate::rows::key_texts::in_groups;
use crate::rows::values::Batch;
use crate::state::recipe::Recipe;

const MAX_GROUP_BYTES: usize = 256;

#[derive(Clone, Copy)]
pub enum Attachment<'a> {
    /// A line for each distinct row of the shared columns. Without such columns it is empty.
    Shared(&'a Recipe),
    /// One line: a space and the name, or nothing for NULL.
    Group,
}

impl Attachment<'_> {
    /// A row's line, from the batch's columns after the key's `width`.
    pub fn write_line(self, batch: &Batch, row: usize, width: usize, line: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Shared(recipe) => {
                share::write_line((width..batch.columns.len()).map(|column| batch.get(column, row)), line);
                fits(recipe, line)
            }
            Self::Group => {
                *line = batch.get(width, row).1.map_or(Vec::new(), |name| [b" ", name].concat());
                ensure!(
                    line.len() <= MAX_GROUP_BYTES + 1,
                    BadData,
                    "a name in group_by has over {MAX_GROUP_BYTES} bytes"
                );
                Ok(())
            }
        }
    }

    /// Judges the record of a key that has differing lines.
    pub fn check_several(self, record: &[u8]) -> Result<()> {
        match self {
            Self::Shared(recipe) if recipe.several_rows => fits(recipe, record),
            Self::Shared(recipe) => Err(error!(
                BadData,
                "a key has differing values in the shared columns ({}); give each key one row, or pass \
                 on_duplicate := 'all' to share them all",
                recipe.share.join(", ")
            )),
            Self::Group => Err(error!(
                BadData,
                "a key is in two groups of group_by, and overlapping groups single people out; give each key one \
                 group, such as its last"
            )),
        }
    }

    /// What an error says of a key that has this record, or line.
    pub fn describe(self, record: &[u8]) -> String {
        let lines = record.split(|byte| *byte == b'\n').take(2);
        match self {
            Self::Shared(_) => format!("has {}", lines.map(quoted_value).collect::<Vec<_>>().join(" and ")),
            Self::Group => in_groups(lines.map(|line| line.get(1..))),
        }
    }
}

pub fn group_name(record: &[u8]) -> Option<String> {
    record.get(1..).map(|name| String::from_utf8_lossy(name).into_owned())
}

fn fits(recipe: &Recipe, record: &[u8]) -> Result<()> {
    let bytes = record.len() as u64;
    let limit = recipe.max_share_bytes;
    ensure!(
        bytes <= limit,
        BadData,
        "a key's shared values take {bytes} bytes or more, over max_share_bytes ({limit}); share less, or raise it"
    );
    Ok(())
}
