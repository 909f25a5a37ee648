//! Asking about a filter: check every part, have the keys evaluated, hang up, and look them up.

use psi_core::dataset::Form;
use psi_core::policy::Reveal;
use psi_core::protocol::Tagged;
use psi_core::{Result, error};

use super::lookup::{self, KeyedFingerprint, RankedFingerprint};
use super::{answers, cells};
use crate::mode::query::exchange::Exchange;
use crate::mode::query::keys::QueryKeys;
use crate::mode::query::matches::{Matches, Wanted};
use crate::mode::query::order::Order;
use crate::peer::files::format::RankedPoint;
use crate::peer::session::Session;
use crate::peer::version::Version;
use crate::peer::{Parts, Peer, QueryHeader};
use crate::rows::spill::Sorted;

pub fn ask(
    session: &mut Session,
    mut peer: Peer,
    tagged: Tagged,
    keys: &QueryKeys,
    wanted: Wanted,
) -> Result<Matches> {
    let context = session.context;
    let version = peer.version.clone();
    let parameters = version.parameters();
    let opens_records =
        parameters.is_mutual() || (wanted == Wanted::KeysAndRecords && !parameters.share.is_empty());
    let asks_these_keys = !peer.remembers && peer.requested_input().is_none_or(|input| input == keys.digest);
    let total = asks_these_keys.then(|| peer.total_keys(keys.count)).transpose()?;
    peer.fetch_parts(session, if opens_records { Parts::All } else { Parts::Filter })?;
    if parameters.is_mutual() {
        version.check_cells(|| session.progress.advance(0))?;
    }

    let Some(total) = total else {
        let answers = answers::gather(session, peer, tagged, keys)?;
        let matches = look_up(session, &version, &answers.tags, opens_records)?;
        let counted = (parameters.reveal != Reveal::Matches).then_some(answers.sent);
        return Ok(Matches { not_asked: answers.not_asked, counted, ..matches });
    };
    let order = Order::ranked(keys, &peer.blinds, total);
    let exchange = Exchange::new(tagged, &peer.options(&|| context.cancel.check())?, &peer.blinds, &order)?;
    let header = QueryHeader::new(total, keys.digest);
    if opens_records {
        let tags = exchange.converse(session, peer, header, KeyedFingerprint::of)?;
        return look_up(session, &version, &tags, opens_records);
    }
    let ranks = match version.foreign {
        Some(format) => {
            let points = exchange
                .converse(session, peer, header, |tag, rank| RankedPoint { point: tag.wide_point(), rank })?;
            let replaced = || error!(Stale, "the set-up was replaced during the query");
            let setup = version.store.get(version.digest)?.ok_or_else(replaced)?;
            format.look_up(&setup, &points, &mut session.progress)?
        }
        None => {
            let tags = exchange.converse(session, peer, header, RankedFingerprint::of)?;
            lookup::in_filter(&version, &tags, &mut session.progress)?
        }
    };
    Ok(Matches::without_records(ranks, &context.spill()))
}

fn look_up(
    session: &mut Session,
    version: &Version,
    tags: &Sorted<KeyedFingerprint>,
    opens_records: bool,
) -> Result<Matches> {
    let spill = session.context.spill();
    match version.parameters().form {
        Form::Cells { cells, .. } if opens_records => cells::look_up(session, version, cells, tags),
        Form::Filter { records: Some(records), .. } if opens_records => {
            lookup::with_records(version, records, tags, &spill, &mut session.progress)
        }
        _ => Ok(Matches::without_records(lookup::in_filter(version, tags, &mut session.progress)?, &spill)),
    }
}
