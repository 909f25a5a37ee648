//! Asking under the same lasting mask that the querier's own filter was made with.

use psi_core::Result;
use psi_core::protocol::{Remask, Tagged};

use super::masked_copy::MaskedCopy;
use crate::mode::filter::lookup::{self, RankedFingerprint};
use crate::mode::query::exchange::Exchange;
use crate::mode::query::keys::QueryKeys;
use crate::mode::query::matches::Matches;
use crate::mode::query::order::Order;
use crate::peer::session::Session;
use crate::peer::{Peer, QueryHeader};

pub fn ask(
    session: &mut Session,
    mut peer: Peer,
    tagged: Tagged,
    remask: Remask,
    keys: &QueryKeys,
) -> Result<Matches> {
    let context = session.context;
    let total = peer.total_keys(keys.count)?;
    let copy = MaskedCopy::of(session, &mut peer, remask)?;

    // Padding must last as long as the mask, or it would be the keys that never come again.
    let order = Order::ranked(keys, &copy.mask, total).shuffled(&context.spill())?;
    let exchange = Exchange::new(tagged, &peer.options(&|| context.cancel.check())?, &copy.mask, &order)?;
    let header = QueryHeader::new(total, keys.digest);
    let tags = exchange.converse(session, peer, header, RankedFingerprint::of)?;
    let ranks = lookup::in_filter(&copy.filter, &tags, &mut session.progress)?;
    Ok(Matches::without_records(ranks, &context.spill()))
}
