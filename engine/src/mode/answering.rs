//! A query that a publisher has let in, and the evaluation of its keys.

use std::ops::RangeInclusive;

use bytes::Bytes;
use psi_core::channel::Channel;
use psi_core::crypto::secret::Secret;
use psi_core::dataset::Parameters;
use psi_core::dataset::cells::GrantSecret;
use psi_core::policy::{Permit, Terms};
use psi_core::protocol::aggregate::Plan;
use psi_core::protocol::circuit::Proposal;
use psi_core::protocol::{Publisher, Tagged};
use psi_core::wire::ReplyTo;
use psi_core::{Cancel, Code, Digest, Result, ensure};
use rayon::ThreadPool;

use crate::rows::spill::SpillBudget;
use crate::state::accounts::Accounts;
use crate::state::audit::Entry;
use crate::state::database::Database;
use crate::state::dataset::Dataset;
use crate::state::progress::Progress;
use crate::system::memory::{Allowance, Lease};

/// One query, with all that the publisher has to answer it with.
pub struct Answering<'a> {
    pub db: &'a Database,
    pub dataset: &'a Dataset,
    /// The grant's terms, with their defaults.
    pub terms: &'a Terms,
    pub accounts: &'a Accounts<'a>,
    /// How many keys the query announces.
    pub keys: u64,
    /// The digest of the version that the query has pinned, in the grant's edition if it has one.
    pub manifest: Digest,
    /// The digest of that version in the dataset itself.
    pub own_manifest: Digest,
    pub grant_secret: Option<GrantSecret>,
    pub reply_to: Option<ReplyTo>,
    pub wants_records: bool,
    pub plan: Option<&'a Plan>,
    pub circuit: Option<&'a Proposal>,
    /// Names a request that came whole, and is free to repeat.
    pub receipt: Option<Digest>,
    pub resources: Resources<'a>,
}

/// What the work of one query may use.
pub struct Resources<'a> {
    pub cancel: &'a Cancel,
    pub spill: SpillBudget,
    pub memory: &'a Allowance,
    /// `None` if the calling thread is in a pool already.
    pub pool: Option<&'a ThreadPool>,
}

/// The publisher's key, with the right to use it on a query's keys.
pub struct Evaluation {
    pub publisher: Box<dyn Publisher>,
    pub permit: Permit,
    pub progress: Progress,
}

impl Answering<'_> {
    pub fn secret(&self) -> Result<Secret> {
        self.dataset.open_secret(&self.db.vault()?)
    }

    /// The first message for a query that asks for the grant's secret. It is one byte if the grant has none.
    pub fn sealed_grant_secret(&self) -> Result<Option<Vec<u8>>> {
        let sealed = |to: ReplyTo| {
            self.grant_secret.as_ref().map_or(Ok(vec![0]), |secret| secret.seal_for(&to.address))
        };
        self.reply_to.map(sealed).transpose()
    }

    /// The parameters of the current version or, by its manifest, of the one before.
    pub fn parameters_of(&self, manifest: Digest) -> Result<Parameters> {
        Ok(self.db.manifest(self.dataset, manifest)?.0.description.parameters)
    }

    /// Memory for work that cannot spill.
    pub fn lease_memory(&self, wanted: RangeInclusive<u64>) -> Result<Lease<'_>> {
        self.resources.memory.lease(self.dataset.protocol()?, self.keys, wanted).map_err(|error| match error
            .code()
        {
            Code::Busy => error,
            _ => error
                .with_code(Code::NotAllowed)
                .during("on the publisher's side, whose server reads its settings when it starts"),
        })
    }

    /// Charges the partner for good. Whatever could refuse the query must come before this.
    pub fn charge(&self, entry: &mut Entry) -> Result<(Permit, Progress)> {
        let name = &self.dataset.description.dataset;
        let progress = Progress::start(&self.db.settings, self.resources.cancel, &entry.operation, name)?;
        let keys = self.dataset.protocol()?.charge_for(self.keys);
        let permit = self.accounts.charge(self.terms, keys, self.receipt, entry)?;
        Ok((permit, progress))
    }

    /// Makes the dataset's key ready, and then charges the partner.
    pub fn begin_evaluation(&self, tagged: Tagged, secret: &Secret, entry: &mut Entry) -> Result<Evaluation> {
        let tick = || self.resources.cancel.check();
        let publisher = tagged.publisher(secret, &self.dataset.description.parameters.options(&tick))?;
        let (permit, mut progress) = self.charge(entry)?;
        progress.stage("answering", Some(self.keys));
        Ok(Evaluation { publisher, permit, progress })
    }
}

impl Evaluation {
    pub fn is_done(&self) -> bool {
        self.permit.keys_left() == 0
    }

    /// Answers one message of blinded keys.
    pub fn evaluate(&mut self, channel: &dyn Channel, request: &[u8]) -> Result<Vec<u8>> {
        let keys_before = self.permit.keys_left();
        let answer = channel.compute(|| self.publisher.evaluate(&mut self.permit, request))?;
        self.progress.advance((keys_before - self.permit.keys_left()) as usize)?;
        Ok(answer)
    }
}

/// The querier's next message, where a sign of life has no place.
pub fn receive_keys(channel: &dyn Channel) -> Result<Bytes> {
    let request = channel.receive()?;
    ensure!(!request.is_empty(), Malformed, "a message of the query holds no key");
    Ok(request)
}
