//! The two formats in which requests and responses travel as files.

use psi_connectors::Identity;
use psi_core::Result;
use psi_core::envelope::{Direction, Envelope};
use psi_core::manifest::Description;

use crate::job::Work;
use crate::openmined;
use crate::parcel::{Dictation, Parcel};

pub enum Format {
    /// Our own blobs, which say what they are about and are signed by one of these.
    Signed(Vec<Identity>),
    /// One bare message, taken to be about this version.
    OpenMined(Box<Description>),
}

impl Format {
    /// `foreign` is the version in question, if its messages are OpenMined's. An unknown partner is
    /// refused in either format, though OpenMined's has no use for its identities.
    pub fn of(work: &Work, partner: &str, foreign: Option<&Description>) -> Result<Self> {
        let identities = work.db.partner(partner)?.identities;
        Ok(foreign
            .map_or(Self::Signed(identities), |description| Self::OpenMined(description.clone().into())))
    }

    /// Reads the current input.
    pub fn read(&self, work: &mut Work, direction: Direction) -> Result<Parcel> {
        match self {
            Self::Signed(sender) => Parcel::read(work, sender, direction),
            Self::OpenMined(description) => openmined::read(work, description, direction),
        }
    }

    /// Emits what was said as the call's result.
    pub fn emit(&self, work: &mut Work, said: Dictation, envelope: Envelope) -> Result<()> {
        match self {
            Self::Signed(_) => said.emit(work, envelope),
            Self::OpenMined(description) => openmined::emit(work, said, description, envelope.direction),
        }
    }
}
