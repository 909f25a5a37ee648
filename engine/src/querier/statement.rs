//! What the calls of one SQL statement share.
//!
//! Both engines copy an expression when they rewrite `BETWEEN`, `CASE` or `nullif`, and then run each copy. The
//! copies must not each be charged.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, TryLockError};

use psi_core::{Cancel, Digest, Result, locked};

use crate::system::file_lock::POLL;

/// A statement may make any number of different calls, and the copies of one come close together.
const ANSWERS_KEPT: usize = 8;

type Slot = Mutex<Option<Arc<dyn Any + Send + Sync>>>;

/// A host keeps one for as long as a statement runs.
#[derive(Default)]
pub struct Statement {
    answers: Mutex<VecDeque<(Digest, Arc<Slot>)>>,
}

impl Statement {
    /// The answer to `question`: that of an earlier call if there was one, and else what `ask` gives.
    pub(crate) fn once<T: Any + Send + Sync>(
        &self,
        question: Digest,
        cancel: &Cancel,
        ask: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let slot = self.slot(question);
        let mut answer = loop {
            match slot.try_lock() {
                Ok(answer) => break answer,
                Err(TryLockError::Poisoned(answer)) => break answer.into_inner(),
                Err(TryLockError::WouldBlock) => std::thread::sleep(POLL),
            }
            cancel.check()?;
        };
        if let Some(known) = answer.clone().and_then(|known| known.downcast().ok()) {
            return Ok(known);
        }
        let new = Arc::new(ask()?);
        *answer = Some(new.clone());
        Ok(new)
    }

    fn slot(&self, question: Digest) -> Arc<Slot> {
        let mut answers = locked(&self.answers);
        if let Some((_, slot)) = answers.iter().find(|(known, _)| *known == question) {
            return slot.clone();
        }
        let slot = Arc::<Slot>::default();
        answers.push_front((question, slot.clone()));
        answers.truncate(ANSWERS_KEPT);
        slot
    }
}
