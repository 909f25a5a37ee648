//! Evaluating a charged query's keys.

use bytes::Bytes;
use psi_connectors::Link;
use psi_core::policy::Permit;
use psi_core::protocol::{Publisher, Reveal, within};
use psi_core::{Cancel, Result, ensure};

use crate::progress::Progress;
use crate::spill::{Room, Sorter, Spool, field};
use crate::talk::Talk;

pub struct Evaluation<'a> {
    pub publisher: Box<dyn Publisher>,
    pub element_bytes: usize,
    pub cancel: &'a Cancel,
    pub permit: Permit,
    pub pool: Option<&'a rayon::ThreadPool>,
    pub progress: Progress,
}

impl Evaluation<'_> {
    /// Sends every message but the last, and returns that. The first is empty: the query is accepted.
    pub fn run(mut self, link: &mut dyn Link, reveal: Reveal, room: &Room) -> Result<Vec<u8>> {
        if self.permit.keys_left() == 0 {
            return Ok(Vec::new());
        }
        link.send(&[])?;
        self.publisher.meet(&Talk::new(link, self.cancel, self.pool))?;
        if reveal != Reveal::Matches {
            return self.all_sorted(link, room);
        }
        loop {
            let answer = self.next(link)?;
            if self.permit.keys_left() == 0 {
                return Ok(answer);
            }
            link.send(&answer)?;
        }
    }

    fn next(&mut self, link: &mut dyn Link) -> Result<Vec<u8>> {
        let request = self.receive(link)?;
        self.evaluate(&request)
    }

    pub fn receive(&mut self, link: &mut dyn Link) -> Result<Bytes> {
        let request = link.receive()?;
        ensure!(!request.is_empty(), Malformed, "a message of the query holds no key");
        Ok(request)
    }

    pub fn evaluate(&mut self, request: &[u8]) -> Result<Vec<u8>> {
        let before = self.permit.keys_left();
        let answer = within(self.pool, || self.publisher.evaluate(&mut self.permit, request))?;
        self.progress.advance((before - self.permit.keys_left()) as usize).map(|()| answer)
    }

    /// Answers in messages of the same sizes as the requests, in an order that ties no answer to a key.
    fn all_sorted(&mut self, link: &mut dyn Link, room: &Room) -> Result<Vec<u8>> {
        let (mut elements, mut sizes) = (Sorter::new(room), Spool::new(room));
        while self.permit.keys_left() > 0 {
            let answer = self.next(link)?;
            answer.chunks(self.element_bytes).try_for_each(|element| elements.push(&[element]))?;
            sizes.push(&[&answer.len().to_le_bytes()])?;
        }
        let elements = elements.finish()?;

        // Repeating each key a different number of times would label the answers.
        let (mut cursor, mut last) = (elements.cursor(), Vec::new());
        while let Some(element) = cursor.next()? {
            ensure!(last != element, Malformed, "a counting query repeats an element");
            element.clone_into(&mut last);
        }

        let (mut cursor, mut sizes, mut message) = (elements.cursor(), sizes.reader(), Vec::new());
        while let Some(size) = sizes.next()?.map(|size| usize::from_le_bytes(field(size, 0))) {
            if !message.is_empty() {
                link.send(&std::mem::take(&mut message))?;
            }
            for _ in 0..size / self.element_bytes {
                message.extend_from_slice(cursor.next()?.unwrap_or_default());
            }
        }
        Ok(message)
    }
}
