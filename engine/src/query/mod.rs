//! The querier's side of a query: agree on a version, read the keys, have them evaluated, look them up.

pub mod aggregate;
mod asked;
mod cache;
mod exchange;
mod imports;
mod lookup;
mod masked;
mod one_off;
mod order;
mod pending;
mod remote;
mod route;
mod runs;
mod version;

use psi_connectors::Offer;
use psi_core::envelope::{Direction, Envelope};
use psi_core::error::printable;
use psi_core::manifest::Description;
use psi_core::protocol::{Protocol, Reveal};
use psi_core::secret::{Secret, random_id};
use psi_core::{Result, ensure};

pub use self::asked::Asked;
use self::exchange::Exchange;
pub use self::lookup::Findings;
use self::masked::MaskedCopy;
use self::order::{Order, Padding};
use self::remote::Connection;
use self::route::{Ask, Route};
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
        let mut findings = match Protocol::named(&description.protocol)?.one_off() {
            Some(protocol) => one_off::ask(work, session, route, protocol, &description, &asked)?,
            None => ask_filter(work, session, route, &description, &asked)?,
        };
        if description.parameters.reveal == Reveal::Matches {
            // A filter can be wrong about padding too.
            findings.ranks.remove_range(asked.keys..);
        }
        let head = Head { description, input: asked.digest };
        run.map_or(Ok(()), |run| run.save(&head, |piece| findings.save(piece)))?;
        Ok(Answer { description: head.description, asked, findings })
    })
}

fn ask_filter(
    work: &Work,
    session: &mut Session,
    route: Route,
    description: &Description,
    asked: &Asked,
) -> Result<Findings> {
    let with_records = work.call.function().name == "match" && description.parameters.records.is_some();
    let keys = route.total_keys(&work.call, asked.keys)?;
    let (route, copy) = match Protocol::named(&description.protocol)?.remask() {
        Some(remask) => {
            MaskedCopy::of(work, session, route, remask).map(|(route, copy)| (route, Some(copy)))?
        }
        None => (route.fetch_parts(with_records, session)?, None),
    };
    // Padding must last as long as the mask, or it would be the keys that never come again.
    let blinds = copy.as_ref().map_or(&route.blinds, |copy| &copy.mask);
    let order = Order::Ranked(&asked.items, Padding::new(blinds, keys.saturating_sub(asked.keys)));
    let order = if copy.is_some() { order.shuffled(&work.room())? } else { order };
    let exchange = Exchange::new(description, blinds, &order, &work.cancel)?;
    let mut exchange = if route.is_already_sent() { exchange.already_sent()? } else { exchange };
    let ask = Ask { keys, input: asked.digest, aggregate: None };
    let (tags, version) = route.converse(work, session, ask, |link, progress| {
        if keys > 0 {
            exchange.meet(link, work.db.settings.timeout)?;
        }
        exchange.finish(link, lookup::recorder(with_records), &work.room(), progress)
    })?;
    let version = copy.map_or(version, |copy| copy.filter);
    lookup::run(&version, &tags, with_records, &work.room(), &mut session.progress)
}

/// The first half of a query by files: its messages, and what their blobs are to say.
pub fn request(work: &mut Work) -> Result<(Dictation<'static>, Envelope)> {
    audited(work, |work, session| {
        let version = imports::open(&work.db, &session.remote)?;
        let (description, blinds) = (accept(&version.manifest.description, &work.call)?, Secret::random()?);
        let mut messages = Dictation::new(None, &work.room());
        let ask = match description.parameters.reveal {
            Reveal::Aggregate => aggregate::request(work, session, &version, &blinds, &mut messages)?,
            _ => blind(work, session, &description, &blinds, &mut messages)?,
        };
        let (Description { dataset, epoch, .. }, query_id) = (description, session.entry.query_id.clone());
        pending::keep(&work.db, &session.remote, &query_id, &blinds, &ask)?;
        session.entry.keys = ask.keys;
        let Ask { keys, aggregate, .. } = ask;
        Ok((
            messages,
            Envelope { direction: Direction::Request, query_id, dataset, epoch, keys, aggregate, parts: 0 },
        ))
    })
}

fn blind(
    work: &mut Work,
    session: &mut Session,
    description: &Description,
    blinds: &Secret,
    link: &mut Dictation,
) -> Result<Ask> {
    let Session { entry, progress, .. } = session;
    if ["sum", "group_by"].iter().any(|option| work.call.text(option).is_some()) {
        description.parameters.reveal.allows("aggregate", &description.dataset)?;
    }
    let asked = Asked::read(work, description, &mut |_| Ok(()), progress)?;
    let keys = Padding::total(&work.call, asked.keys)?;
    progress.stage("blinding", Some(keys));
    let order = Order::Ranked(&asked.items, Padding::new(blinds, keys - asked.keys));
    let mut exchange = Exchange::new(description, blinds, &order, &work.cancel)?;
    while let sent @ 1.. = exchange.send(&mut entry.meter(link))? {
        progress.advance(sent)?;
    }
    Ok(Ask { keys, input: asked.digest, aggregate: None })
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
    for folder in
        [cache::folder_name(&remote), cache::folder_name(&masked::owner(&remote)), runs::folder_name(&remote)]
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
    let proven = parameters.public_key.is_some() || !call.flag("verifiable")?;
    ensure!(
        proven,
        NotAllowed,
        "dataset '{dataset}' is not verifiable; ask the publisher to publish it with verifiable := true"
    );
    let age = now().saturating_sub(parameters.published_at);
    ensure!(
        call.seconds("max_age")?.is_none_or(|seconds| age <= seconds as i64 * 1_000_000),
        NotAllowed,
        "dataset '{dataset}' was published {} seconds ago, which is older than max_age; ask the publisher to refresh it",
        age / 1_000_000
    );
    Ok(description.clone())
}
