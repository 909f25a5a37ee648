//! The course of every query: agree on a version, read the source, and ask unless the answer is known already.

use std::sync::Arc;

use psi_core::dataset::Description;
use psi_core::wire::{Direction, Envelope, Sharing};
use psi_core::{Digest, Result, ensure, error};

use super::questions::{Counted, HowMany, Question, WhatTotals, WhichMatch};
use super::report::{OwnRows, Report};
use super::runs::{Head, SavedRun};
use super::{QueryRequest, audited, first_matches, imports, pending};
use crate::context::Context;
use crate::mode::aggregate::options::AggregateOptions;
use crate::mode::cells::ResultCell;
use crate::mode::query::keys::{QueryKeys, Watch};
use crate::mode::query::matches::{Matches, RankedTime, Wanted};
use crate::mode::query::verdicts::Matched;
use crate::peer::files::blobs::{BlobSink, each_blob};
use crate::peer::files::bundle::{Bundle, FileChannel};
use crate::peer::files::format::FileFormat;
use crate::peer::files::terms;
use crate::peer::session::Session;
use crate::peer::version::Version;
use crate::peer::{Peer, QueryHeader};
use crate::rows::keys::KeyOptions;
use crate::rows::spill::Sorted;
use crate::state::sealed_file::PieceReader;

#[derive(Default)]
pub struct Count {
    /// `None` if it was withheld.
    pub matches: Option<i64>,
    pub keys: u64,
    pub skipped: u64,
    pub deviation: f64,
    pub trimmed_rows: u64,
    pub not_asked: u64,
}

struct Answered<Q: Question> {
    description: Description,
    question: Q,
    answer: Arc<Q::Answer>,
}

/// When each key that matches first did. It is empty unless the call remembers.
type FirstMatched = Sorted<RankedTime>;

/// A peer whose version is known, before the source is read.
enum Opened {
    Ready(Box<Peer>),
    /// A response in another project's format does not say which request it answers. Only the source can tell.
    Unnamed(Box<Version>, Box<Bundle>),
}

pub fn find_matches(
    context: &Context,
    request: &QueryRequest,
    options: &KeyOptions,
    wanted: Wanted,
    watch: Watch,
) -> Result<Matched> {
    let (answered, first_matched) = run(context, request, which_match(request, options, wanted, watch))?;
    let Answered { description, question, answer } = answered;
    Ok(Matched {
        keys: question.keys,
        matches: answer,
        shared_names: description.parameters.share,
        first_matched,
    })
}

/// Opens a response, and gives `sink` the blobs of the report of its matches.
pub fn report_by_files(
    context: &Context,
    request: &QueryRequest,
    options: &KeyOptions,
    sink: BlobSink,
) -> Result<()> {
    let (answered, _) =
        run(context, request, which_match(request, options, Wanted::Keys, &mut |_, _| Ok(())))?;
    let both = answered.question.own.as_ref().zip(answered.answer.evidence.as_ref());
    let (own, evidence) = both.ok_or_else(|| error!(Internal, "a mutual query left no evidence"))?;
    let report = Report::new(own, evidence, &context.spill())?;
    let channel = FileChannel::new(context, None);
    report.send(&channel)?;
    let envelope = Envelope {
        sharing: Sharing::of_report(report.header),
        ..Envelope::new(Direction::Report, &evidence.query_id, &answered.description, 0)
    };
    FileFormat::Signed(&[]).write(context, envelope, &channel.into_sent(), sink)
}

fn which_match(
    request: &QueryRequest,
    options: &KeyOptions,
    wanted: Wanted,
    watch: Watch,
) -> impl FnOnce(&mut Session, &Description) -> Result<WhichMatch> {
    move |session, description| {
        let spill = session.context.spill();
        let mut own = OwnRows::new(&request.own_columns, options.columns()?.len(), &spill);
        let keys = QueryKeys::read(session, description, options, &mut |batch, keys| {
            own.read(batch, keys)?;
            watch(batch, keys)
        })?;
        let own = request.agrees_to_report().then(|| own.finish(&spill)).transpose()?;
        Ok(WhichMatch { keys, wanted, own })
    }
}

/// Gives the count, and the number of the version that it is of.
pub fn count(
    context: &Context,
    request: &QueryRequest,
    keys: &KeyOptions,
    options: &AggregateOptions,
) -> Result<(Count, u64)> {
    let (answered, _) = run(context, request, |session, description| {
        if description.parameters.form.schema().is_some() {
            return WhatTotals::read(session, description, keys, options, request.pad_to)
                .map(HowMany::Circuit);
        }
        options.check_without_circuit(description)?;
        let keys = QueryKeys::read(session, description, keys, &mut |_, _| Ok(()))?;
        Ok(HowMany::Matching(WhichMatch { keys, wanted: Wanted::Keys, own: None }.into()))
    })?;
    let count = match (&answered.question, &*answered.answer) {
        (HowMany::Matching(question), Counted::Matches(matches)) => {
            let keys = &question.keys;
            let counts = keys.count_matches(matches, &context.spill())?;
            Count {
                matches: Some(counts.matching as i64),
                keys: counts.asked,
                not_asked: counts.not_asked,
                skipped: keys.reader.skipped,
                ..Count::default()
            }
        }
        (HowMany::Circuit(WhatTotals::Circuit(places, _)), Counted::Cells(cells)) if cells.len() == 1 => {
            Count {
                matches: cells[0].figures.as_ref().map(|(matches, _)| *matches),
                keys: places.keys,
                skipped: places.skipped,
                deviation: cells[0].deviations[0],
                trimmed_rows: places.counts[0].trimmed_rows,
                not_asked: 0,
            }
        }
        _ => return Err(error!(Malformed, "the publisher answered a count with more than one figure")),
    };
    Ok((count, answered.description.version))
}

/// Gives the cells, and the number of the version that they are of.
pub fn aggregate(
    context: &Context,
    request: &QueryRequest,
    keys: &KeyOptions,
    options: &AggregateOptions,
) -> Result<(Vec<ResultCell>, u64)> {
    let (answered, _) = run(context, request, |session, description| {
        WhatTotals::read(session, description, keys, options, request.pad_to)
    })?;
    Ok((answered.question.complete(&answered.answer), answered.description.version))
}

/// `read` makes the question of the source, for the version that it is given.
fn run<Q: Question>(
    context: &Context,
    request: &QueryRequest,
    read: impl FnOnce(&mut Session, &Description) -> Result<Q>,
) -> Result<(Answered<Q>, FirstMatched)> {
    audited(context, &request.remote, |session| {
        let answered = answer(session, request, read)?;
        let mut first_matched = Sorted::empty(&context.spill());
        if let Some((keys, matches)) = answered.question.matches(&answered.answer) {
            tell_not_asked(session, keys, matches);
            if request.terms.remember {
                first_matched = first_matches::note(session, keys, matches)?;
            }
        }
        Ok((answered, first_matched))
    })
}

fn answer<Q: Question>(
    session: &mut Session,
    request: &QueryRequest,
    read: impl FnOnce(&mut Session, &Description) -> Result<Q>,
) -> Result<Answered<Q>> {
    let context = session.context;
    let run = request.run_id.map(|id| SavedRun::new(session, id)).transpose()?;
    let saved = || run.as_ref().map_or(Ok(None), SavedRun::open);
    if let Some((head, reader)) = saved()? {
        // A repeat has no use for a response, but must read past it to its source.
        if request.has_response {
            each_blob(context, |_, _| Ok(()))?;
        }
        let question = read(session, &head.description)?;
        return repeat(session, head, reader, question);
    }

    let opened = Opened::open(session, request)?;
    request.accept(context, opened.description())?;
    let question = read(session, opened.description())?;
    let mut peer = opened.into_peer(session, question.digest())?;
    peer.remembers |= request.terms.remember;
    // Of two calls with one id, the second waits here and is then the repeat. Each must have read its source: a host
    // with few threads cannot feed the first while the second waits.
    let _turn = run.as_ref().map(|run| run.file.lock(&context.cancel)).transpose()?;
    if let Some((head, reader)) = saved()? {
        return repeat(session, head, reader, question);
    }
    let (description, answer) = ask_once(session, request, peer, &question)?;
    let head = Head { description, input: question.digest() };
    if let Some(run) = &run {
        run.file.save(&head, |writer| Q::save(&answer, writer))?;
    }
    Ok(Answered { description: head.description, question, answer })
}

fn tell_not_asked(session: &mut Session, keys: &QueryKeys, matches: &Matches) {
    if !matches.not_asked.is_empty() {
        let news = format!(
            "{} of the source's {} keys were not asked, since it has changed after the request; they are in no result \
             until a new request",
            matches.not_asked.len(),
            keys.count
        );
        session.context.db.store.warn(&news);
        session.entry.details = Some(news);
    }
}

fn repeat<Q: Question>(
    session: &mut Session,
    head: Head,
    mut reader: PieceReader,
    question: Q,
) -> Result<Answered<Q>> {
    session.entry.details = Some("a repeat of an earlier run_id, free of charge".to_owned());
    ensure!(
        question.digest() == head.input,
        BadData,
        "this run_id was used before with other input; use a new run_id"
    );
    let answer = question.load(&mut reader, &session.context.spill())?;
    Ok(Answered { description: head.description, question, answer: answer.into() })
}

/// Asks, unless the same call in the same statement has asked about the same input.
fn ask_once<Q: Question>(
    session: &mut Session,
    request: &QueryRequest,
    peer: Peer,
    question: &Q,
) -> Result<(Description, Arc<Q::Answer>)> {
    let context = session.context;
    let name = Digest::of_all(&[&question.digest().0, &request.signature.0]);
    let mut is_repeat = true;
    let answered = request.statement.once(name, &context.cancel, || {
        is_repeat = false;
        let description = peer.version.description().clone();
        let answer = question.ask(session, peer)?;
        if !request.has_response {
            question.report(session, request.network, &answer)?;
        }
        Ok((description, Arc::new(answer)))
    })?;
    if is_repeat {
        session.entry.details = Some("a repeat within one statement, free of charge".to_owned());
    }
    Ok((*answered).clone())
}

impl Opened {
    /// With a response, this reads the call's first input.
    fn open(session: &mut Session, request: &QueryRequest) -> Result<Self> {
        if !request.has_response {
            return Peer::online(session, request.network, request.pad_to)
                .map(|peer| Self::Ready(peer.into()));
        }
        let Session { context, remote, partner, entry, .. } = session;
        let version = imports::find(&context.db, remote, request.foreign_formats)?;
        let format = FileFormat::new(partner, version.as_ref().and_then(Version::as_foreign));
        let response = format.read(context, Direction::Response)?;
        let requested = match format {
            FileFormat::Signed(_) => Some(pending::find(&context.db, remote, &response.envelope.query_id)?),
            FileFormat::Foreign(..) => None,
        };
        let version = version.ok_or_else(|| imports::missing(remote))?;
        entry.name_query(&response.envelope.query_id, &remote.dataset);
        let has_same_points =
            response.envelope.aggregate.as_ref().is_none_or(|plan| plan.manifest == version.digest);
        ensure!(
            response.envelope.epoch == version.description().epoch && has_same_points,
            BadData,
            "the response is for another version than the one imported since; make a new request"
        );
        if let Some(offer) = &response.envelope.offer {
            terms::keep(&context.db.settings.home, remote, offer)?;
        }
        Ok(match requested {
            Some((blinds, header)) => Self::Ready(Peer::by_files(version, response, blinds, header).into()),
            None => Self::Unnamed(version.into(), response.into()),
        })
    }

    fn description(&self) -> &Description {
        match self {
            Self::Ready(peer) => peer.version.description(),
            Self::Unnamed(version, _) => version.description(),
        }
    }

    /// `input` is the digest of the source.
    fn into_peer(self, session: &mut Session, input: Digest) -> Result<Peer> {
        let (version, response) = match self {
            Self::Ready(peer) => return Ok(*peer),
            Self::Unnamed(version, response) => (*version, *response),
        };
        let keys = response.envelope.keys;
        let Some((query_id, blinds)) = pending::of_input(&session.context.db, &session.remote, keys, input)?
        else {
            return Err(error!(
                BadData,
                "the response has {keys} keys, and answers no request made of this source; run it on the same rows \
                 as the request, or make a new request"
            ));
        };
        session.entry.query_id = query_id;
        Ok(Peer::by_files(version, response, blinds, QueryHeader::new(keys, input)))
    }
}
