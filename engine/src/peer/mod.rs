//! A partner as a querier reaches it: over a connection now, or by files that went there and back.

pub mod cache;
pub mod deadline;
pub mod files;
#[cfg(unix)]
pub mod memory;
pub mod metered;
pub mod network;
pub mod online;
pub mod session;
pub mod version;
pub mod window;

use std::sync::Arc;

use psi_core::channel::Channel;
use psi_core::crypto::secret::Secret;
use psi_core::dataset::cells::GrantSecret;
use psi_core::protocol::aggregate::Plan;
use psi_core::protocol::circuit::{Proposal, ReleaseTerms};
use psi_core::protocol::{Options, PublicKey};
use psi_core::wire::Sharing;
use psi_core::{Digest, Result, Tick, ensure, error};

use self::files::bundle::{Bundle, FileChannel};
use self::metered::metered;
use self::network::Network;
use self::online::Online;
use self::session::Session;
use self::version::Version;
use crate::state::progress::Progress;

/// The publisher of one version, for one query.
pub struct Peer {
    pub version: Arc<Version>,
    /// All of the query's secrets come from this.
    pub blinds: Secret,
    /// Whether only keys without a kept answer are sent.
    pub remembers: bool,
    way: Way,
}

enum Way {
    Online { publisher: Online, pad_to: Option<u64> },
    Files { response: Box<Bundle>, requested: QueryHeader },
}

/// What a query is about.
pub struct QueryHeader {
    /// How many keys it sends, with the padding.
    pub keys: u64,
    /// The digest of what is asked about, which stays on this side.
    pub input: Digest,
    pub aggregate: Option<Plan>,
    pub circuit: Option<Proposal>,
    /// The dataset's public key, if the keys are blinded additively.
    pub blinding_key: Option<PublicKey>,
    /// For a request, whether its answer must carry proofs.
    pub expects_proofs: bool,
    /// For a request, whether it leaves out the keys whose answers are kept.
    pub remembers: bool,
    /// Under a protocol without a filter, whether the reply is to have the shared columns.
    pub wants_records: bool,
}

impl QueryHeader {
    /// Of a query that has no plan.
    pub fn new(keys: u64, input: Digest) -> Self {
        Self {
            keys,
            input,
            aggregate: None,
            circuit: None,
            blinding_key: None,
            expects_proofs: false,
            remembers: false,
            wants_records: false,
        }
    }
}

/// Which of a version's parts a query needs.
#[derive(Clone, Copy, PartialEq)]
pub enum Parts {
    Filter,
    All,
}

impl Peer {
    /// Connects, and pins the version that is on offer now.
    pub fn online(session: &mut Session, network: &dyn Network, pad_to: Option<u64>) -> Result<Self> {
        let publisher = Online::open(session, network)?;
        let version = publisher.version.clone();
        Ok(Self {
            version,
            blinds: Secret::random()?,
            remembers: false,
            way: Way::Online { publisher, pad_to },
        })
    }

    /// A publisher that has already answered the request that was made under `blinds`.
    pub fn by_files(version: Version, response: Bundle, blinds: Secret, requested: QueryHeader) -> Self {
        Self {
            version: version.into(),
            blinds,
            remembers: requested.remembers,
            way: Way::Files { response: response.into(), requested },
        }
    }

    /// Whether the query's messages went out earlier, under the same blinds.
    pub fn is_already_sent(&self) -> bool {
        matches!(self.way, Way::Files { .. })
    }

    /// The digest of the source that a request was made of.
    pub fn requested_input(&self) -> Option<Digest> {
        if let Way::Files { requested, .. } = &self.way { Some(requested.input) } else { None }
    }

    /// What the query's protocol is to know of the version. A response is unblinded the way its request was blinded.
    pub fn options<'a>(&'a self, tick: Tick<'a>) -> Result<Options<'a>> {
        let options = self.version.parameters().options(tick);
        let Way::Files { requested, .. } = &self.way else { return Ok(options) };
        let options = Options { may_add_blinds: requested.blinding_key.is_some(), ..options };
        // Keys are hashed differently with proofs. A proof over an additive request that was rebuilt with the other
        // hash would hold only if the publisher had guessed its keys.
        let has_same_proofs = match requested.blinding_key {
            Some(_) => options.verifiable == requested.expects_proofs,
            None => options.verifiable || !requested.expects_proofs,
        };
        ensure!(
            options.blinding_key() == requested.blinding_key && has_same_proofs,
            BadData,
            "the version imported since the request has another public key, or has gained or lost its proofs; make a \
             new request"
        );
        Ok(options)
    }

    /// How many keys a query about `keys` of its own has with its padding.
    pub fn total_keys(&self, keys: u64) -> Result<u64> {
        match &self.way {
            Way::Online { pad_to, .. } => padded_keys(keys, *pad_to),
            Way::Files { requested, .. } => Ok(requested.keys),
        }
    }

    /// The terms on which a circuit's cells are offered.
    pub fn release_terms(&self) -> Result<ReleaseTerms> {
        let offered = if let Way::Online { publisher, .. } = &self.way { publisher.release } else { None };
        let terms = offered.filter(|terms| terms.epsilon != Some(0));
        terms.ok_or_else(|| error!(Malformed, "the offer of a circuit lacks its terms"))
    }

    /// Whether the publisher's offer shows that it would refuse a query of `keys` keys.
    pub fn is_over_budget(&mut self, session: &Session, keys: u64) -> Result<bool> {
        match &mut self.way {
            Way::Online { publisher, .. } => publisher.is_over_budget(session, keys),
            Way::Files { .. } => Ok(false),
        }
    }

    /// Has the parts here and checked. An import was checked whole when it was made.
    pub fn fetch_parts(&mut self, session: &mut Session, parts: Parts) -> Result<()> {
        match &mut self.way {
            Way::Online { publisher, .. } => publisher.fetch_parts(session, parts),
            Way::Files { .. } => Ok(()),
        }
    }

    /// Has the query charged if it was not, lets `talk` exchange its messages, and hangs up.
    ///
    /// What follows depends on our keys, so the publisher must not see how long it takes.
    pub fn converse<T>(
        self,
        session: &mut Session,
        header: QueryHeader,
        talk: impl FnOnce(&dyn Channel, &mut Progress) -> Result<T>,
    ) -> Result<T> {
        let sharing = match &self.way {
            Way::Online { .. } => Sharing::of_query(self.version.parameters(), &self.blinds)?,
            Way::Files { response, .. } => response.envelope.sharing.clone(),
        };
        let sharing = Sharing { wants_records: header.wants_records, ..sharing };
        let gives_secret = sharing.reply_to.is_some();
        let talk = |channel: &dyn Channel, progress: &mut Progress| {
            let sealed = gives_secret.then(|| channel.receive()).transpose()?;
            let grant_secret = sealed.and_then(|sealed| GrantSecret::receive(&self.blinds, &sealed));
            Ok((grant_secret, talk(channel, progress)?))
        };
        let (grant_secret, answer) = match self.way {
            Way::Online { publisher, .. } => publisher.query(session, header, sharing, talk)?,
            Way::Files { response, requested } => {
                ensure!(
                    header.input == requested.input,
                    BadData,
                    "the source has changed since the request was made; run it on the same rows with the same \
                     options, or make a new request"
                );
                session.progress.stage("unblinding", Some(header.keys));
                let channel = FileChannel::new(session.context, Some(&response));
                metered(&channel, None, &mut session.entry, |channel| talk(channel, &mut session.progress))?
            }
        };
        session.grant_secret = grant_secret;
        Ok(answer)
    }
}

/// How many keys a query with `keys` of its own is to send.
pub fn padded_keys(keys: u64, pad_to: Option<u64>) -> Result<u64> {
    let total = pad_to.unwrap_or(keys);
    ensure!(keys <= total, BadData, "the source has {keys} keys, more than pad_to ({total}); raise it");
    Ok(total)
}
