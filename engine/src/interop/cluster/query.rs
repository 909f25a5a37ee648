//! A database's identity and audit, lent to a cluster that blinds its own keys.

use psi_connectors::WINDOW;
use psi_core::protocol::{ELEMENT_BYTES, MAX_BATCH};
use psi_core::registry::{Capability, Protocol};
use psi_core::{Digest, Result, ensure, error};

use crate::context::Context;
use crate::peer::files::blobs::{BlobSink, each_blob};
use crate::peer::session::Session;
use crate::peer::window::{Requests, exchange_all};
use crate::peer::{Parts, Peer, QueryHeader};
use crate::querier::{QueryRequest, audited};
use crate::rows::spill::{Raw, Spool, SpoolReader};
use crate::state::progress::Progress;

/// Gives `sink` the blob `description`, which is JSON, and each part's checked payload.
pub fn filter(context: &Context, request: &QueryRequest, sink: BlobSink) -> Result<()> {
    audited(context, &request.remote, |session| {
        let mut peer = open(session, request)?;
        peer.fetch_parts(session, Parts::Filter)?;
        let json = serde_json::to_vec(peer.version.description());
        sink("description", &json.map_err(|cause| error!(Internal, "cannot write JSON: {cause}"))?)?;
        for index in 0..peer.version.parameters().filter_parts() {
            sink(&format!("filter-{index}"), &peer.version.part(index)?)?;
        }
        Ok(())
    })
}

/// Sends each blob of the current input as a message of one query, and gives `sink` its answer under the same name.
///
/// `epoch` is that of the filter which the cluster has.
pub fn query(context: &Context, request: &QueryRequest, epoch: &str, sink: BlobSink) -> Result<()> {
    let mut names = Spool::<Raw>::new(&context.spill());
    let mut messages = Spool::<Raw>::new(&context.spill());
    let mut keys = 0;
    each_blob(context, |name, blob| {
        let elements = blob.len() / ELEMENT_BYTES;
        let fits = blob.len().is_multiple_of(ELEMENT_BYTES) && (1..=MAX_BATCH).contains(&elements);
        ensure!(fits, BadData, "blob {name} is not a message of blinded keys");
        keys += elements as u64;
        names.push(name.as_bytes())?;
        messages.push(&blob)
    })?;
    let answers = audited(context, &request.remote, |session| {
        let peer = open(session, request)?;
        let has_same_key = peer.version.description().epoch == epoch;
        ensure!(has_same_key, Stale, "the dataset got a new secret key since its filter was fetched");
        let header = QueryHeader::new(keys, Digest([0; 32]));
        peer.converse(session, header, |channel, progress| {
            let mut relay =
                Relay { messages: messages.reader(), answers: Spool::new(&context.spill()), progress };
            exchange_all(channel, WINDOW, &mut relay)?;
            Ok(relay.answers)
        })
    })?;
    let mut names = names.reader();
    let mut answers = answers.reader();
    while let Some((name, answer)) = names.next()?.zip(answers.next()?) {
        sink(&String::from_utf8_lossy(name), answer)?;
    }
    Ok(())
}

fn open(session: &mut Session, request: &QueryRequest) -> Result<Peer> {
    let peer = Peer::online(session, request.network, None)?;
    request.terms.check(peer.version.description())?;
    ensure!(
        peer.version.description().protocol()?.can(Capability::ClusterQueries),
        BadArgument,
        "a cluster queries only by protocol {}",
        Protocol::names_with(Capability::ClusterQueries)
    );
    Ok(peer)
}

struct Relay<'a> {
    messages: SpoolReader<'a, Raw>,
    answers: Spool<Raw>,
    progress: &'a mut Progress,
}

impl Requests for Relay<'_> {
    fn next_request(&mut self) -> Result<Option<Vec<u8>>> {
        Ok(self.messages.next()?.map(<[u8]>::to_vec))
    }

    fn take_answer(&mut self, answer: &[u8]) -> Result<()> {
        self.answers.push(answer)?;
        self.progress.advance(answer.len() / ELEMENT_BYTES)
    }
}
