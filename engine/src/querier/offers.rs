//! Asking a partner what it has granted us.

use psi_core::Result;
use psi_core::wire::Offer;

use crate::context::Context;
use crate::peer::files::terms;
use crate::peer::network::Network;
use crate::peer::online::all_offers;
use crate::peer::session::querier_entry;
use crate::state::exchanges::Import;

/// Only a failure is audited, since nothing of ours is sent.
pub fn offers(context: &Context, network: &dyn Network, name: &str) -> Result<Vec<Offer>> {
    let partner = context.db.partner(name)?;
    if partner.url.is_none()
        && let by_files @ [_, ..] = &imported_offers(context, name)?[..]
    {
        return Ok(by_files.to_vec());
    }
    let entry = querier_entry(context, name, &partner, None);
    let offers = all_offers(context, network, name, &partner, &entry);
    if offers.is_ok() { offers } else { entry.close(&context.db, offers) }
}

/// The terms that came with a partner's last export or response.
fn imported_offers(context: &Context, partner: &str) -> Result<Vec<Offer>> {
    let remotes = context.db.list::<Import>()?.into_iter().map(|(remote, _)| remote);
    let theirs = remotes.filter(|remote| remote.starts_with(&format!("{partner}.")));
    Ok(theirs.filter_map(|remote| terms::find(&context.db.settings.home, &remote)).collect())
}
