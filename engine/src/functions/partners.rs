//! Who we are, whom we know, and whether we listen.

use psi_connectors::{Identity, Url};
use psi_core::error::printable;
use psi_core::policy::Terms;
use psi_core::{Result, ensure, error};

use crate::job::Work;
use crate::query;
use crate::records::Partner;
use crate::values::Moment;

pub fn identity(work: &mut Work) -> Result<()> {
    work.emit(&[&work.db.keypair()?.identity()])
}

pub fn rotate_identity(work: &mut Work) -> Result<()> {
    work.db.rotate_identity().and_then(|()| identity(work))
}

pub fn rotate_master_key(work: &mut Work) -> Result<()> {
    work.db.rotate_master_key().and_then(|()| identity(work))
}

pub fn add(work: &mut Work) -> Result<()> {
    let Work { call, db, .. } = work;
    let name = call.name("name")?;
    let identities = call.text("identity").map(identities).transpose()?;
    let url = call.text("url").map(Url::parse).transpose()?.map(|url| url.to_string());
    // Made now, so that a query never has to write: it may run on a standby.
    db.keypair()?;
    let partner = db.update(&name, |old: Option<Partner>| {
        let (old_identities, old_url) = old.map(|old| (old.identities, old.url)).unzip();
        let missing = || error!(BadArgument, "a new partner needs its identity, as its psi.identity() shows");
        let identities = identities.clone().or(old_identities).ok_or_else(missing)?;
        Ok(Partner { identities, url: url.clone().or(old_url.flatten()) })
    })?;
    emit(work, &name, &partner)
}

pub fn drop(work: &mut Work) -> Result<()> {
    let name = work.call.name("name")?;
    if !work.call.flag("if_exists")? {
        work.db.partner(&name)?;
    }

    work.db.remove_where::<Terms>(|(_, partner)| partner == name)?;
    let partner = work.db.remove::<Partner>(&name)?;
    // Again, so that a grant that raced with this call does not pass to a later namesake.
    work.db.remove_where::<Terms>(|(_, partner)| partner == name)?;
    partner.map_or(Ok(()), |partner| emit(work, &name, &partner))
}

pub fn serve(work: &mut Work) -> Result<()> {
    let address = Url::parse(work.call.required("address")?)?;
    // A server without its key could only fail each handshake, with nobody to tell.
    work.db.keypair()?;
    work.emit(&[&work.listener.serve(&address)?])
}

pub fn stop(work: &mut Work) -> Result<()> {
    work.emit(&[&work.listener.stop()?])
}

pub fn offers(work: &mut Work) -> Result<()> {
    let partner = work.call.name("partner")?;
    for offer in query::offers(work, &partner)? {
        let [dataset, kind, reveal, protocol, share] =
            [offer.dataset, offer.kind, offer.reveal, offer.protocol, offer.share.join(", ")]
                .map(|text| printable(&text, 4096));
        work.emit(&[
            &dataset,
            &kind,
            &reveal,
            &protocol,
            &Some(share).filter(|share| !share.is_empty()),
            &offer.version,
            &Moment(offer.published_at),
            &offer.keys,
            &offer.keys_left,
            &offer.queries_left,
            &offer.epsilon_left,
        ])?;
    }
    Ok(())
}

pub fn emit(work: &mut Work, name: &str, partner: &Partner) -> Result<()> {
    work.emit(&[&name, &partner.identity_list(), &partner.url])
}

fn identities(list: &str) -> Result<Vec<Identity>> {
    if list == Partner::NO_IDENTITY {
        return Ok(Vec::new());
    }
    let texts = list.split(|c: char| c == ',' || c.is_whitespace()).filter(|text| !text.is_empty());
    let mut identities = texts.map(Identity::parse).collect::<Result<Vec<_>>>()?;
    identities.dedup();
    let few = (1..=2).contains(&identities.len());
    ensure!(few, BadArgument, "identity must list one identity, or two for a changeover");
    Ok(identities)
}
