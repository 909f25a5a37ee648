//! Asking about a filter: check every part, have the keys evaluated, hang up, and look them up.

use psi_core::protocol::Tagged;
use psi_core::{Result, error};

use super::lookup::{self, KeyedFingerprint, RankedFingerprint};
use crate::mode::query::exchange::Exchange;
use crate::mode::query::keys::QueryKeys;
use crate::mode::query::matches::{Matches, Wanted};
use crate::mode::query::order::Order;
use crate::peer::files::format::RankedPoint;
use crate::peer::session::Session;
use crate::peer::{Parts, Peer, QueryHeader};

pub fn ask(
    session: &mut Session,
    mut peer: Peer,
    tagged: Tagged,
    keys: &QueryKeys,
    wanted: Wanted,
) -> Result<Matches> {
    let context = session.context;
    let version = peer.version.clone();
    let records = version.parameters().form.records().filter(|_| wanted == Wanted::KeysAndRecords);
    let total = peer.total_keys(keys.count)?;
    peer.fetch_parts(session, if records.is_some() { Parts::All } else { Parts::Filter })?;

    let order = Order::ranked(keys, &peer.blinds, total);
    let exchange = Exchange::new(tagged, &peer.options(&|| context.cancel.check())?, &peer.blinds, &order)?;
    let header = QueryHeader::new(total, keys.digest);
    if let Some(records) = records {
        let tags = exchange.converse(session, peer, header, KeyedFingerprint::of)?;
        return lookup::with_records(&version, records, &tags, &context.spill(), &mut session.progress);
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
