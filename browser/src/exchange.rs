//! What goes to the publisher: the request, a preview of its keys, and the report.

use psi_engine::columns;
use serde::{Deserialize, Serialize};

use crate::blob_file::{self, BlobFile, Content};
use crate::failure::{Failure, Outcome, Reason};
use crate::keys::{KeyColumns, ListSource};
use crate::list::List;
use crate::offer::Remote;
use crate::party::{self, Row, Source, Table};

/// Which keys of which list are looked for in which dataset.
#[derive(Deserialize)]
pub struct Question {
    pub offer: Remote,
    pub list: List,
    pub key: KeyColumns,
    region: Option<String>,
}

/// The user's agreement that the publisher learns the matches too.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Consent {
    max_publisher_keys: u64,
}

/// A row of `psi.profile`.
#[derive(Serialize)]
pub struct Finding {
    column: Option<String>,
    status: Option<String>,
    reason: Option<String>,
    rows: Option<u64>,
    distinct: Option<u64>,
    example: Option<String>,
}

impl Question {
    /// Runs a SQL function that takes a source and its key. If that `opens` the response, it reads it first.
    pub fn call(
        &self,
        function: &str,
        own: &[(&str, &str)],
        list: ListSource,
        opens: bool,
    ) -> Outcome<Table> {
        let key = self.key.argument();
        let mut arguments = [own, &[("source", "list"), ("key", &key)]].concat();
        arguments.extend(self.region.as_deref().map(|region| ("region", region)));
        let mut sources: Vec<Box<dyn Source>> = vec![Box::new(list)];
        if !opens {
            return party::call(function, &arguments, sources, Failure::from);
        }
        arguments.push(("response", "file"));
        sources.insert(0, Box::new(BlobFile::open(Content::Response)?));
        party::call(function, &arguments, sources, Failure::of_blobs)
    }

    pub fn keys(&self) -> Outcome<ListSource> {
        let spec = self.offer.description()?.key_spec()?;
        self.key.check_are_names(&spec, self.region.as_deref())?;
        ListSource::new(&self.list, &self.key, &[])
    }
}

/// Sends and stores nothing.
pub fn preview(question: &Question) -> Outcome<Vec<Finding>> {
    let kind = question.offer.description()?.kind;
    let profile = question.call("profile", &[("kind", &kind)], question.keys()?, false)?;
    let finding = |row: Row| Finding {
        column: row.text("key"),
        status: row.text("status"),
        reason: row.text("reason"),
        rows: row.number("rows"),
        distinct: row.number("distinct_keys"),
        example: row.text("example"),
    };
    Ok(profile.rows().map(finding).collect())
}

pub fn request(question: &Question, consent: Option<Consent>) -> Outcome<()> {
    let is_mutual = question.offer.description()?.parameters.is_mutual();
    if is_mutual && consent.is_none() {
        let message = "The publisher asks to learn the overlap too. Agree to that, or ask them for a grant that is \
                       not mutual.";
        return Err(Failure::new(Reason::NeedsConsent, message));
    }
    let remote = question.offer.name();
    let limit = consent.filter(|_| is_mutual).map(|consent| consent.max_publisher_keys.to_string());
    let mut arguments = vec![("remote", &remote[..])];
    if let Some(limit) = &limit {
        arguments.extend([("mutual", "true"), ("max_publisher_keys", limit)]);
    }
    blob_file::save(&question.call("request", &arguments, question.keys()?, false)?)
}

/// `share` names the list's columns that the publisher gets for each match.
pub fn report(question: &Question, consent: Consent, share: &[String]) -> Outcome<()> {
    let remote = question.offer.name();
    let limit = consent.max_publisher_keys.to_string();
    let shared = columns::written_list(share);
    let mut arguments = vec![("remote", &remote[..]), ("max_publisher_keys", &limit)];
    if !share.is_empty() {
        arguments.push(("share", &shared));
    }
    let list = ListSource::new(&question.list, &question.key, share)?;
    blob_file::save(&question.call("report", &arguments, list, true)?)
}
