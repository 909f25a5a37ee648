//! How a query reaches its publisher: over a connection now, or as files some time ago.

use psi_connectors::Link;
use psi_core::envelope::Direction;
use psi_core::secret::Secret;
use psi_core::{Digest, Result, ensure};

use super::remote::{Connection, Remote};
use super::version::Version;
use super::{Session, imports, pending};
use crate::job::Work;
use crate::parcel::{Dictation, Parcel};
use crate::progress::Progress;

pub enum Route {
    Online(Remote),
    Files { version: Version, response: Parcel, blinds: Secret, input: Digest },
}

/// One side of a query, for whichever route it takes.
pub struct Talk<'a> {
    pub link: &'a mut dyn Link,
    pub blinds: &'a Secret,
    /// Whether the messages to send went out earlier, under the same blinds.
    pub already_sent: bool,
    pub progress: &'a mut Progress,
}

impl Route {
    /// With `response :=`, this reads the call's first input.
    pub fn open(work: &mut Work, session: &mut Session) -> Result<Self> {
        let Session { partner, dataset, remote, entry, .. } = session;
        if work.call.text("response").is_none() {
            return Ok(Self::Online(Remote::open(Connection::open(work, partner)?, work, dataset, entry)?));
        }
        let response = Parcel::read(work, &work.db.partner(partner)?.identities, Direction::Response)?;
        let ((blinds, input), version) =
            (pending::find(&work.db, remote, &response.envelope)?, imports::open(&work.db, remote)?);
        entry.name_query(&response.envelope.query_id, dataset);
        ensure!(
            response.envelope.epoch == version.manifest.description.epoch,
            BadData,
            "the response is for another version than the one imported since, which has a new secret key; make a new request"
        );
        Ok(Self::Files { version, response, blinds, input })
    }

    pub fn version(&self) -> &Version {
        match self {
            Self::Online(remote) => &remote.version,
            Self::Files { version, .. } => version,
        }
    }

    /// Has the query charged, if it was not, and holds the conversation. `input` is the digest of what is asked.
    pub fn converse<T>(
        self,
        work: &Work,
        session: &mut Session,
        (keys, input, with_records): (u64, Digest, bool),
        talk: impl FnOnce(Talk) -> Result<T>,
    ) -> Result<(T, Version)> {
        let Session { entry, progress, .. } = session;
        match self {
            Self::Online(remote) => {
                let (remote, blinds) =
                    (remote.fetch_parts(with_records, entry, progress)?, &Secret::random()?);
                entry.write(&work.db.settings.home)?;
                progress.stage("asking", Some(keys));
                remote.query(keys, entry, |link| talk(Talk { link, blinds, already_sent: false, progress }))
            }
            Self::Files { version, response, blinds, input: requested } => {
                let advice = "run it on the same rows with the same options, or make a new request";
                ensure!(
                    input == requested,
                    BadData,
                    "the source has changed since the request was made; {advice}"
                );
                progress.stage("unblinding", Some(keys));
                let mut link = Dictation::new(Some(&response), &work.room());
                let link = &mut entry.meter(&mut link);
                Ok((talk(Talk { link, blinds: &blinds, already_sent: true, progress })?, version))
            }
        }
    }
}
