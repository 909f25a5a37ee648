//! The querier's calls, whatever the mode: their audit, their repeats, and what is kept between them.

pub mod agreed_kind;
pub mod ask;
mod first_matches;
pub mod forget;
pub mod imports;
pub mod offers;
pub mod pending;
pub mod plan;
mod questions;
mod report;
pub mod request;
pub mod runs;
pub mod statement;
pub mod terms;

use psi_core::dataset::Description;
use psi_core::{Digest, Result};

use self::statement::Statement;
use self::terms::{QuerierTerms, Reporting};
use crate::context::Context;
use crate::peer::files::format::ForeignFormats;
use crate::peer::network::Network;
use crate::peer::session::Session;
use crate::state::names::Remote;

/// A call about a partner's dataset, with the options that every such call has.
pub struct QueryRequest<'a> {
    pub remote: Remote,
    pub terms: QuerierTerms,
    pub pad_to: Option<u64>,
    /// The querier's columns that go with a report.
    pub own_columns: Vec<String>,
    pub run_id: Option<&'a str>,
    /// Whether a response by files is the first input, before the source.
    pub has_response: bool,
    pub statement: &'a Statement,
    /// Equal for two calls of the same function with the same arguments.
    pub signature: Digest,
    pub network: &'a dyn Network,
    pub foreign_formats: ForeignFormats,
}

impl QueryRequest<'_> {
    pub fn agrees_to_report(&self) -> bool {
        matches!(self.terms.reporting, Reporting::Agreed { .. })
    }

    /// Refuses a version that the call's terms rule out, or that an earlier agreement to report does.
    fn accept(&self, context: &Context, description: &Description) -> Result<()> {
        self.terms.check(description)?;
        if self.agrees_to_report() {
            agreed_kind::hold(&context.db.settings.home, &self.remote, description)?;
        }
        Ok(())
    }
}

/// Runs `body` in a session, and records its outcome in the audit.
pub fn audited<T>(
    context: &Context,
    remote: &Remote,
    body: impl FnOnce(&mut Session) -> Result<T>,
) -> Result<T> {
    let mut session = Session::start(context, remote)?;
    let home = &context.db.settings.home;
    forget::note_dataset(home, &remote.partner, &remote.dataset)?;
    let outcome = body(&mut session);
    let erased = forget::again_if_forgotten(home, remote);
    session.entry.close(&context.db, erased.and(outcome))
}
