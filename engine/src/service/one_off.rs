//! Answering a query whose protocol has no filter: tag every key of the dataset, and send the tags sorted.

use psi_core::policy::Permit;
use psi_core::protocol::Line;
use psi_core::protocol::one_off::{self, OneOff, Run, Sizes};
use psi_core::secret::Key;
use psi_core::{Digest, Result};

use crate::ledger;
use crate::memory::Lease;
use crate::progress::Progress;
use crate::spill::{Room, Sorter};

pub struct Response<'a> {
    pub protocol: &'a dyn OneOff,
    pub sizes: Sizes,
    pub fpr: f64,
    pub members: ledger::Reader<'a>,
    pub lease: Lease<'a>,
}

impl Response<'_> {
    /// Sends every message but the last, and returns that.
    pub fn run(
        mut self,
        line: &dyn Line,
        mut permit: Permit,
        room: &Room,
        mut progress: Progress,
    ) -> Result<Vec<u8>> {
        let Self { protocol, sizes, .. } = self;
        let (reply, mut sorter) = (protocol.reply(sizes, self.fpr), Sorter::new(room));
        progress.stage("answering", Some(reply.tags));
        let mut keep = |digests: &[Digest]| {
            digests.chunks(1 << 14).try_for_each(|digests| {
                digests
                    .iter()
                    .try_for_each(|digest| sorter.push(&[&reply.cut(digest)[..reply.tag_bytes()]]))?;
                progress.advance(digests.len()).and_then(|()| line.tick())
            })
        };
        let run = Run { line, sizes, secret: Key::random()?, spare_bytes: self.lease.spare_bytes };
        one_off::answer(
            protocol,
            &run,
            &mut permit,
            &mut |count| self.members.items(count, || line.tick()),
            &mut keep,
        )?;
        drop(self.lease);

        let (sorted, mut message, mut tags) = (sorter.finish()?, Vec::new(), Vec::new());
        let mut cursor = sorted.cursor();
        for count in reply.messages() {
            line.send(&message)?;
            tags.clear();
            for _ in 0..count {
                tags.extend_from_slice(cursor.next()?.unwrap_or_default());
            }
            message = reply.encode(&tags);
        }
        Ok(message)
    }
}
