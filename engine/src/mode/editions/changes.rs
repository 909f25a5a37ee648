//! The keys whose shared columns differ between two versions. They are found once, for all grants.

use psi_core::Result;
use psi_core::crypto::secret::Secret;

use crate::context::Context;
use crate::rows::spill::{Spool, Text, packed};
use crate::state::dataset::Dataset;
use crate::state::own_copy::{OwnCopy, OwnRecord};

pub struct Changes(Spool<Change<'static>>);

/// One key's record of all columns, before and afterwards. It is `None` in a version that lacks the key.
pub struct Step {
    pub record_key: [u8; 32],
    pub old: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
}

packed! {
    struct Change<'a> {
        record_key: [u8; 32],
        was_there: bool,
        is_there: bool,
        old: Text<'a>,
        new: &'a [u8],
    }
}

impl Changes {
    /// Both versions have `secret`.
    pub fn between(context: &Context, old: &Dataset, new: &Dataset, secret: &Secret) -> Result<Self> {
        let mut changes = Self(Spool::new(&context.spill()));
        let mut olds = OwnCopy::open(&context.db, old, old.manifest, secret)?;
        let mut news = OwnCopy::open(&context.db, new, new.manifest, secret)?;
        let mut next_old = olds.next()?;
        while let Some(new) = news.next()? {
            while let Some(removed) = next_old.take_if(|old| old.item < new.item) {
                changes.push(Some(&removed), None)?;
                next_old = olds.next()?;
            }
            let old = next_old.take_if(|old| old.item == new.item);
            if old.is_some() {
                next_old = olds.next()?;
            }
            if old.as_ref().is_none_or(|old| old.record != new.record) {
                changes.push(old.as_ref(), Some(&new))?;
            }
            context.cancel.check()?;
        }
        while let Some(removed) = next_old {
            changes.push(Some(&removed), None)?;
            next_old = olds.next()?;
        }
        Ok(changes)
    }

    pub fn each(&self, mut each: impl FnMut(Step) -> Result<()>) -> Result<()> {
        let mut changes = self.0.reader();
        while let Some(Change { record_key, was_there, is_there, old: Text(old), new }) = changes.next()? {
            each(Step {
                record_key,
                old: was_there.then(|| old.to_vec()),
                new: is_there.then(|| new.to_vec()),
            })?;
        }
        Ok(())
    }

    fn push(&mut self, old: Option<&OwnRecord>, new: Option<&OwnRecord>) -> Result<()> {
        self.0.push(Change {
            record_key: old.or(new).map(|own| own.record_key).unwrap_or_default(),
            was_there: old.is_some(),
            is_there: new.is_some(),
            old: Text(old.map_or(&[], |own| &own.record)),
            new: new.map_or(&[], |own| &own.record),
        })
    }
}
