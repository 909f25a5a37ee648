//! What a querier insists on before it sends a key.

use psi_core::dataset::Description;
use psi_core::error::printable;
use psi_core::policy::Reveal;
use psi_core::registry::{Capability, Protocol};
use psi_core::wire::Operation;
use psi_core::{Result, ensure, error};

use crate::system::clock::now;

/// How far ahead of ours a publisher's clock may be before its dates say nothing.
const CLOCK_SKEW_SECONDS: u64 = 300;

pub struct QuerierTerms {
    /// `None` for a request that may serve any of them later.
    pub operation: Option<Operation>,
    /// `None` takes any that shows the publisher none of our keys.
    pub protocol: Option<&'static Protocol>,
    pub verifiable: bool,
    pub max_age_seconds: Option<u64>,
    /// Whether answers are to be kept.
    pub remember: bool,
    pub reporting: Reporting,
}

/// Whether the publisher may learn the matches.
#[derive(Clone, Copy, PartialEq)]
pub enum Reporting {
    Refused,
    Agreed {
        max_publisher_keys: u64,
    },
    /// The call only opens a response, and sends nothing.
    Moot,
}

impl QuerierTerms {
    /// Refuses a version that these terms rule out.
    pub fn check(&self, description: &Description) -> Result<()> {
        let Description { dataset, protocol, parameters, .. } = description;
        let theirs = printable(protocol, 40);
        let is_implied =
            description.protocol().is_ok_and(|theirs| theirs.implied_for.contains(&parameters.reveal));
        let ours = self.protocol.unwrap_or(Protocol::default_for(parameters.reveal)).name;
        ensure!(
            theirs == ours || (is_implied && self.protocol.is_none()),
            NotAllowed,
            "dataset '{dataset}' uses protocol '{theirs}', not '{ours}'; if its privacy is enough for you, name it with \
             protocol :="
        );
        if let Some(operation) = self.operation {
            operation.check(parameters.reveal, dataset)?;
        }
        ensure!(
            parameters.public_key.is_some() || !self.verifiable,
            NotAllowed,
            "dataset '{dataset}' is not verifiable; ask the publisher to publish it with verifiable := true"
        );
        let can_remember =
            |protocol: &Protocol| protocol.can(Capability::SharedColumns) && !protocol.reads_every_key();
        ensure!(
            !self.remember || (parameters.reveal == Reveal::Matches && can_remember(description.protocol()?)),
            NotAllowed,
            "remember needs a dataset with reveal := 'matches' whose answers last, as under protocol 'oprf'; dataset \
             '{dataset}' has reveal '{}' and protocol '{theirs}'",
            parameters.reveal.name()
        );
        self.check_reporting(description)?;
        self.max_age_seconds.map_or(Ok(()), |max_age| check_age(description, max_age))
    }

    fn check_reporting(&self, Description { dataset, kind, parameters, .. }: &Description) -> Result<()> {
        let cells = parameters.form.cells().filter(|cells| cells.mutual).map(|cells| cells.count);
        match (self.reporting, cells) {
            (Reporting::Refused, Some(cells)) => Err(error!(
                NotAllowed,
                "the grant of dataset '{dataset}' is mutual: its publisher is to learn which of its keys you have. To \
                 agree, use psi.join or psi.match with mutual := true and max_publisher_keys := the most keys that it may \
                 test against yours; it now has {cells}, of kind '{}'",
                printable(kind, 200)
            )),
            (Reporting::Agreed { .. }, None) => Err(error!(
                NotAllowed,
                "the grant of dataset '{dataset}' is not mutual, so its publisher takes no report; leave mutual out, or \
                 ask for psi.grant(mutual := true)"
            )),
            (Reporting::Agreed { max_publisher_keys }, Some(cells)) if cells > max_publisher_keys => {
                Err(error!(
                    NotAllowed,
                    "dataset '{dataset}' could test {cells} keys against yours (a long record counts as several), which is \
                 over max_publisher_keys ({max_publisher_keys}); nothing was sent"
                ))
            }
            _ => Ok(()),
        }
    }
}

fn check_age(Description { dataset, parameters, .. }: &Description, max_age: u64) -> Result<()> {
    let age = now().saturating_sub(parameters.published_at);
    let seconds = age.unsigned_abs() / 1_000_000;
    ensure!(
        age <= max_age as i64 * 1_000_000,
        NotAllowed,
        "dataset '{dataset}' was published {seconds} seconds ago, which is older than max_age; ask the publisher to refresh it"
    );
    ensure!(
        age >= 0 || seconds <= max_age.min(CLOCK_SKEW_SECONDS),
        NotAllowed,
        "dataset '{dataset}' is dated {seconds} seconds in the future, so its age is unknown and max_age refuses it; \
         check the clocks of both sides, and ask the publisher to refresh it"
    );
    Ok(())
}
