//! Asking a partner what it has granted us.

use psi_core::Result;
use psi_core::wire::Offer;

use crate::context::Context;
use crate::peer::network::Network;
use crate::peer::online::all_offers;
use crate::peer::session::querier_entry;

/// Only a failure is audited, since nothing of ours is sent.
pub fn offers(context: &Context, network: &dyn Network, name: &str) -> Result<Vec<Offer>> {
    let partner = context.db.partner(name)?;
    let entry = querier_entry(context, name, &partner, None);
    let offers = all_offers(context, network, name, &partner, &entry);
    if offers.is_ok() { offers } else { entry.close(&context.db, offers) }
}
