//! The answers that a querier keeps, so that it sends and pays for a key only once under each of a dataset's secrets.
//!
//! What is kept, dropped or asked again never depends on what matched, or the next query's size would tell.

use psi_core::Result;
use psi_core::dataset::Description;
use psi_core::filter::Fingerprint;
use psi_core::key::Item;
use psi_core::protocol::PublicKey;
use serde::{Deserialize, Serialize};

use crate::mode::query::keys::QueryKeys;
use crate::peer::session::Session;
use crate::rows::items::ItemList;
use crate::rows::spill::{BatchReader, SpillBudget, packed};
use crate::state::sealed_file::SealedFile;
use crate::system::file_lock::Lockable;
use crate::system::files;

/// No other query of the dataset uses them until this is dropped.
pub struct KeptAnswers {
    file: SealedFile,
    head: Head,
    _turn: Lockable,
}

/// What the answers hold under.
#[derive(PartialEq, Serialize, Deserialize)]
struct Head {
    protocol: String,
    epoch: String,
    is_verifiable: bool,
    public_key: Option<PublicKey>,
}

packed! {
    /// All that is ever needed of an item's tag. They are stored in item order.
    pub struct Answer {
        pub item: Item,
        pub fingerprint: Fingerprint,
        pub record_key: [u8; 32],
    }
}

impl KeptAnswers {
    /// Destroys those that do not hold for the described version, so that there is no going back to them.
    pub fn open(session: &Session, description: &Description) -> Result<Self> {
        let file = session.kept_file("answers")?;
        let _turn = file.lock(&session.context.cancel)?;
        let Description { protocol, epoch, parameters, .. } = description.clone();
        let options = parameters.options(&|| Ok(()));
        let head =
            Head { protocol, epoch, is_verifiable: options.verifiable, public_key: options.blinding_key() };
        if file.open::<Head>()?.is_some_and(|(kept, _)| kept != head) {
            files::remove(&file.path)?;
        }
        Ok(Self { file, head, _turn })
    }

    pub fn answers(&self) -> Result<BatchReader<'_, Answer>> {
        self.file.records()
    }

    /// The keys that have no answer yet.
    pub fn unasked(&self, keys: &QueryKeys, spill: &SpillBudget) -> Result<ItemList> {
        let mut unasked = ItemList::new(spill);
        let mut answers = self.answers()?;
        keys.each_distinct(|_, item| {
            while answers.next_if(|answer| answer.item < item)?.is_some() {}
            if answers.next_if(|answer| answer.item == item)?.is_none() {
                unasked.push(item)?;
            }
            Ok(())
        })?;
        Ok(unasked)
    }

    /// Adds all of a query's answers, which come in item order, or none.
    pub fn add(&self, mut next_new: impl FnMut() -> Result<Option<Answer>>) -> Result<()> {
        let mut old = self.answers()?;
        self.file.save_records::<Answer>(&self.head, |answers| {
            while let Some(new) = next_new()? {
                while let Some(before) = old.next_if(|old| old.item < new.item)? {
                    answers.push(before)?;
                }
                old.next_if(|old| old.item == new.item)?;
                answers.push(new)?;
            }
            while let Some(after) = old.next()? {
                answers.push(after)?;
            }
            Ok(())
        })
    }
}
