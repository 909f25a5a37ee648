//! What goes to the publisher: the request, a preview of its keys, and the report.

use psi_core::dataset::Description;
use psi_engine::columns;
use serde::{Deserialize, Serialize};

use crate::blob_file::{self, BlobFile, Content};
use crate::failure::{Failure, Outcome, Reason};
use crate::keys::{KeyColumns, ListSource};
use crate::list::List;
use crate::offer::Remote;
use crate::party::{self, Row, Table};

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
    /// Runs a SQL function that takes a source and its key.
    pub fn call(&self, function: &str, own: &[(&str, &str)], list: ListSource) -> Outcome<Table> {
        let key = self.key.argument();
        party::call(function, &self.arguments(own, &key), vec![Box::new(list)], Failure::from)
    }

    /// The same for one that first reads the publisher's response.
    pub fn call_on_response(&self, function: &str, own: &[(&str, &str)], list: ListSource) -> Outcome<Table> {
        let key = self.key.argument();
        let mut arguments = self.arguments(own, &key);
        arguments.push(("response", "file"));
        let response = BlobFile::open(Content::Response)?;
        party::call(function, &arguments, vec![Box::new(response), Box::new(list)], Failure::of_blobs)
    }

    fn arguments<'a>(&'a self, own: &[(&'a str, &'a str)], key: &'a str) -> Vec<(&'a str, &'a str)> {
        let mut arguments = [own, &[("source", "list"), ("key", key)]].concat();
        arguments.extend(self.region.as_deref().map(|region| ("region", region)));
        arguments
    }

    pub fn keys(&self, dataset: &Description) -> Outcome<ListSource> {
        let spec = dataset.key_spec()?;
        self.key.check_are_names(&spec, self.region.as_deref())?;
        ListSource::new(&self.list, &self.key, &[])
    }
}

/// Sends and stores nothing.
pub fn preview(question: &Question) -> Outcome<Vec<Finding>> {
    let dataset = question.offer.description()?;
    let profile = question.call("profile", &[("kind", &dataset.kind)], question.keys(&dataset)?)?;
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
    let dataset = question.offer.description()?;
    let is_mutual = dataset.parameters.is_mutual();
    if is_mutual && consent.is_none() {
        let message = "The publisher asks to learn the overlap too. Agree to that, or ask them for a grant that is \
                       not mutual.";
        return Err(Failure::new(Reason::NeedsConsent, message));
    }
    let remote = question.offer.name();
    let limit = consent.filter(|_| is_mutual).map(|consent| consent.max_publisher_keys.to_string());
    let mut arguments = vec![("remote", &remote[..])];
    if let Some(limit) = &limit {
        question.offer.agree_anew()?;
        arguments.extend([("mutual", "true"), ("max_publisher_keys", limit)]);
    }
    blob_file::save(&question.call("request", &arguments, question.keys(&dataset)?)?)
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
    blob_file::save(&question.call_on_response("report", &arguments, list)?)
}
