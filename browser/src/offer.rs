//! The publisher's first file: taking it in, and what it offers on which terms.

use psi_core::dataset::Description;
use psi_core::policy::Reveal;
use psi_core::registry::Protocol;
use psi_engine::{forget_agreed_kind, imported_description};
use serde::{Deserialize, Serialize};

use crate::blob_file::{BlobFile, Content};
use crate::failure::{Failure, Outcome, Reason};
use crate::party::{self, Row};

/// A publisher's dataset that has been taken in.
#[derive(Serialize, Deserialize)]
pub struct Remote {
    /// Its identity.
    publisher: String,
    dataset: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Offer {
    #[serde(flatten)]
    remote: Remote,
    version: u64,
    /// In milliseconds since 1970.
    published_at: i64,
    keys: u64,
    /// The kind of each part of each alternative.
    kinds: Vec<Vec<&'static str>>,
    is_count_only: bool,
    shared_columns: Vec<String>,
    is_verifiable: bool,
    /// Under a mutual grant, how many keys the publisher can test against ours.
    mutual_keys: Option<u64>,
    /// The rest is there if the file was made for this partner.
    keys_left: Option<u64>,
    /// In ISO 8601.
    expires: Option<String>,
}

impl Remote {
    /// The name that SQL has for it.
    pub fn name(&self) -> String {
        format!("{}.{}", partner_name(&self.publisher), self.dataset)
    }

    /// The user chooses a column for each kind before agreeing to a report, so an earlier agreement has no say.
    pub fn agree_anew(&self) -> Outcome<()> {
        let home = party::database().settings.home;
        Ok(forget_agreed_kind(&home, &partner_name(&self.publisher), &self.dataset)?)
    }

    pub fn description(&self) -> Outcome<Description> {
        let partner = partner_name(&self.publisher);
        imported_description(&party::database(), &partner, &self.dataset).map_err(|error| {
            Failure::new(Reason::OutOfDate, "Open the publisher's first file again.")
                .with_detail(error.message())
        })
    }
}

pub fn take(publisher: &str) -> Outcome<Offer> {
    let publisher = publisher.trim().to_ascii_lowercase();
    let partner = add_partner(&publisher)?;
    let file = Box::new(BlobFile::open(Content::Export)?);
    let arguments = [("partner", &partner[..]), ("source", "file")];
    let imported = party::call("import", &arguments, vec![file], Failure::of_blobs)?;
    let row = imported.rows().next().ok_or_else(Failure::altered)?;
    describe(Remote { publisher, dataset: row.text("dataset").unwrap_or_default() }, &row)
}

/// Gives the partner's name.
fn add_partner(identity: &str) -> Outcome<String> {
    if identity == party::identity()? {
        let message = "This is your own identity. Enter the one that the publisher sent you.";
        return Err(Failure::new(Reason::BadIdentity, message));
    }
    let name = partner_name(identity);
    party::call("add_partner", &[("name", &name), ("identity", identity)], Vec::new(), |error| {
        let message =
            "This is not an identity. Paste the publisher's whole: sha256: and 64 digits and letters.";
        Failure::new(Reason::BadIdentity, message).with_detail(error.message())
    })?;
    Ok(name)
}

/// A partner is named after its identity, so that one home serves any number of them.
fn partner_name(identity: &str) -> String {
    hex::encode(&psi_core::Digest::of(identity.as_bytes()).0[..16])
}

fn describe(remote: Remote, imported: &Row) -> Outcome<Offer> {
    let description = remote.description()?;
    check_is_for_us(&description)?;
    let spec = description.key_spec()?;
    let kinds = spec.alternatives().iter().map(|parts| parts.iter().map(|kind| kind.name).collect());
    let parameters = description.parameters;
    Ok(Offer {
        remote,
        version: description.version,
        published_at: parameters.published_at / 1000,
        keys: parameters.keys,
        kinds: kinds.collect(),
        is_count_only: parameters.reveal == Reveal::Count,
        is_verifiable: parameters.public_key.is_some(),
        mutual_keys: parameters.form.cells().filter(|cells| cells.mutual).map(|cells| cells.count),
        shared_columns: parameters.share,
        keys_left: imported.number("keys_left"),
        expires: imported.text("expires").map(|moment| moment.replace(' ', "T").replace("+00", "Z")),
    })
}

fn check_is_for_us(description: &Description) -> Outcome<()> {
    let is_default = description.protocol == Protocol::default_for(Reveal::Matches).name;
    if is_default && description.parameters.reveal != Reveal::Aggregate {
        return Ok(());
    }
    let message = "This file needs a database on your side. Ask the publisher to publish with protocol 'oprf', and \
                   with reveal 'matches' or 'count'.";
    Err(Failure::new(Reason::Unsupported, message))
}
