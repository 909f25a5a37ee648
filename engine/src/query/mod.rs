//! The querier's side of a query: agree on a version, read the keys, have them evaluated, look them up.

mod asked;
mod cache;
mod exchange;
mod imports;
mod lookup;
mod pending;
mod remote;
mod route;
mod runs;
mod version;

use psi_connectors::Offer;
use psi_core::envelope::{Direction, Envelope};
use psi_core::error::printable;
use psi_core::manifest::Description;
use psi_core::protocol::Protocol;
use psi_core::secret::{Secret, random_id};
use psi_core::{Result, ensure};

pub use self::asked::Asked;
use self::exchange::Exchange;
pub use self::lookup::Findings;
use self::remote::Connection;
use self::route::Route;
use self::runs::{Head, Run};
use crate::audit::Entry;
use crate::files::{Doing, present};
use crate::job::Work;
use crate::parcel::{self, Dictation};
use crate::progress::Progress;
use crate::records::Import;
use crate::values::now;
use crate::{Batch, Call, Database};

pub struct Answer {
    pub description: Description,
    pub asked: Asked,
    pub findings: Findings,
}

/// One call about one partner's dataset.
pub struct Session {
    partner: String,
    dataset: String,
    /// Both, as `partner.dataset`.
    remote: String,
    entry: Entry,
    progress: Progress,
}

/// What a partner has granted us. Only a failure is audited, since nothing of ours is sent.
pub fn offers(work: &Work, partner: &str) -> Result<Vec<Offer>> {
    let mut entry = entry(work, partner, None)?;
    let offers = Connection::open(work, partner).and_then(|mut connection| connection.offers(&mut entry));
    if offers.is_ok() { offers } else { entry.close(&work.db.settings.home, offers) }
}

/// Runs the call's query. `watch` sees each batch of the source.
pub fn ask(work: &mut Work, mut watch: impl FnMut(&Batch) -> Result<()>) -> Result<Answer> {
    audited(work, |work, session| {
        let run = Run::of(work, &session.remote)?;
        if let Some((head, saved)) = run.as_ref().map(Run::saved).transpose()?.flatten() {
            session.begin_repeat(work)?;
            let asked = Asked::read(work, &head.description, &mut watch, &mut session.progress)?;
            head.check_input(asked.digest)?;
            return Ok(Answer {
                description: head.description,
                asked,
                findings: Findings::load(saved, &work.room())?,
            });
        }
        let route = Route::open(work, session)?;
        let description = accept(&route.version().manifest.description, &work.call)?;
        let asked = Asked::read(work, &description, &mut watch, &mut session.progress)?;
        let with_records = work.call.function().name == "match" && description.parameters.records.is_some();
        let (tags, version) =
            route.converse(work, session, (asked.keys, asked.digest, with_records), |talk| {
                let exchange = Exchange::new(&description, talk.blinds, &asked.items)?;
                let exchange = if talk.already_sent { exchange.already_sent()? } else { exchange };
                exchange.finish(talk.link, with_records, &work.room(), talk.progress)
            })?;
        let findings = lookup::run(&version, &tags, with_records, &work.room(), &mut session.progress)?;
        let head = Head { description, input: asked.digest };
        run.map_or(Ok(()), |run| run.save(&head, |piece| findings.save(piece)))?;
        Ok(Answer { description: head.description, asked, findings })
    })
}

/// The first half of a query by files: its messages, and what their blobs are to say.
pub fn request(work: &mut Work) -> Result<(Dictation<'static>, Envelope)> {
    audited(work, |work, Session { remote, entry, progress, .. }| {
        let description = accept(&imports::open(&work.db, remote)?.manifest.description, &work.call)?;
        let (asked, blinds) =
            (Asked::read(work, &description, &mut |_| Ok(()), progress)?, Secret::random()?);
        progress.stage("blinding", Some(asked.keys));
        let (mut messages, mut exchange) =
            (Dictation::new(None, &work.room()), Exchange::new(&description, &blinds, &asked.items)?);
        while let sent @ 1.. = exchange.send(&mut entry.meter(&mut messages))? {
            progress.advance(sent)?;
        }
        pending::keep(&work.db, remote, &entry.query_id, &blinds, asked.digest)?;
        entry.keys = asked.keys;
        let (Description { dataset, epoch, .. }, query_id) = (description, entry.query_id.clone());
        Ok((
            messages,
            Envelope { direction: Direction::Request, query_id, dataset, epoch, keys: asked.keys, parts: 0 },
        ))
    })
}

pub fn import(work: &mut Work, partner: &str) -> Result<Description> {
    let (mut entry, signers) = (entry(work, partner, None)?, work.db.partner(partner)?.identities);
    let imported = imports::import(work, partner, &signers);
    entry.dataset = imported.as_ref().ok().map(|description| description.dataset.clone());
    entry.close(&work.db.settings.home, imported)
}

/// Forgets a dataset's filter, cached or imported, its pending requests and its saved runs.
pub fn purge(db: &Database, partner: &str, dataset: &str) -> Result<()> {
    let remote = format!("{partner}.{dataset}");
    for folder in [cache::folder_name(&remote), runs::folder_name(&remote)]
        .iter()
        .filter_map(|name| db.settings.home.find(name))
    {
        present(std::fs::remove_dir_all(&folder)).doing("remove", &folder)?;
    }
    if db.get::<Import>(&remote)?.is_some() {
        crate::functions::datasets::lock(db, &remote)?;
        db.remove::<Import>(&remote)?;
        db.store.retain_blobs(&remote, &[])?;
    }
    pending::forget(db, &remote)
}

impl Session {
    /// A repeat has no use for a response, but must read past it to its source.
    fn begin_repeat(&mut self, work: &mut Work) -> Result<()> {
        self.entry.details = Some("a repeat of an earlier run_id, free of charge".to_owned());
        if work.call.text("response").is_some() { parcel::each_blob(work, |_, _| Ok(())) } else { Ok(()) }
    }
}

fn audited<T>(work: &mut Work, body: impl FnOnce(&mut Work, &mut Session) -> Result<T>) -> Result<T> {
    let (partner, dataset) = work.call.remote()?;
    let (remote, entry) = (format!("{partner}.{dataset}"), entry(work, &partner, Some(&dataset))?);
    let mut session = Session { progress: work.progress(&remote)?, partner, dataset, remote, entry };
    let outcome = body(work, &mut session);
    session.entry.close(&work.db.settings.home, outcome)
}

fn entry(work: &Work, partner: &str, dataset: Option<&str>) -> Result<Entry> {
    work.db.partner(partner)?;
    let mut entry =
        Entry::new(&work.db.settings, "querier", &random_id(), work.call.function().name, dataset);
    entry.partner = Some(partner.to_owned());
    Ok(entry)
}

/// The description, if its terms are ones that this call can agree to.
fn accept(description: &Description, call: &Call) -> Result<Description> {
    let Description { dataset, protocol, parameters, .. } = description;
    let (ours, theirs) =
        (Protocol::named(call.text("protocol").unwrap_or(Protocol::DEFAULT))?.name, printable(protocol, 40));
    ensure!(
        theirs == ours,
        NotAllowed,
        "dataset '{dataset}' uses protocol '{theirs}', not '{ours}'; if its privacy is enough for you, name it with \
         protocol :="
    );
    parameters.reveal.allows(call.function().name, dataset)?;
    let age = now().saturating_sub(parameters.published_at);
    ensure!(
        call.seconds("max_age")?.is_none_or(|seconds| age <= seconds as i64 * 1_000_000),
        NotAllowed,
        "dataset '{dataset}' was published {} seconds ago, which is older than max_age; ask the publisher to refresh it",
        age / 1_000_000
    );
    Ok(description.clone())
}
