//! Answering a request that came as files, and taking a report that did.

use psi_core::channel::Channel;
use psi_core::wire::{Direction, Envelope, Offer};
use psi_core::{Result, ensure, error};

use super::granted::{Granted, Opening, has_cells};
use crate::context::Context;
use crate::mode::answering::Resources;
use crate::peer::files::blobs::BlobSink;
use crate::peer::files::bundle::{Bundle, FileChannel, Sent};
use crate::peer::files::format::{FileFormat, ForeignFormats};
use crate::state::audit::Entry;
use crate::state::directory::Directory;
use crate::system::memory::Allowance;

/// Reads the request from the current input, and gives `sink` the blobs of the response.
///
/// A request in another project's format does not name its dataset, so the caller does.
pub fn respond(
    context: &Context,
    partner_name: &str,
    dataset_name: Option<&str>,
    foreign_formats: ForeignFormats,
    sink: BlobSink,
) -> Result<()> {
    let db = &context.db;
    let partner = db.partner(partner_name)?;
    let named = dataset_name.map(|name| db.dataset(name)).transpose()?.map(|dataset| dataset.description);
    let foreign = named.as_ref().and_then(|about| Some((foreign_formats(&about.protocol)?, about)));
    let format = FileFormat::new(&partner, foreign);
    let mut entry = Entry::new(&db.settings, "publisher", "", context.operation, dataset_name);
    entry.partner = Some(partner_name.to_owned());
    entry.identity = Some(partner.identity_list());

    let answered = format.read(context, Direction::Request).and_then(|request| {
        let is_named = dataset_name.is_none_or(|name| name == request.envelope.dataset);
        ensure!(is_named, BadData, "the request is for another dataset");
        entry.name_query(&request.envelope.query_id, &request.envelope.dataset);
        let (sent, offer) = answer(context, partner_name, &request, &mut entry)?;
        Ok((Envelope { direction: Direction::Response, offer: Some(offer.into()), ..request.envelope }, sent))
    });
    let (envelope, sent) = entry.close(db, answered)?;
    format.write(context, envelope, &sent, sink)
}

/// Reads a report from the current input. Gives its dataset, and how many matches it has.
pub fn take_report(context: &Context, partner_name: &str) -> Result<(String, u64)> {
    let db = &context.db;
    let partner = db.partner(partner_name)?;
    let mut entry = Entry::new(&db.settings, "publisher", "", context.operation, None);
    entry.partner = Some(partner_name.to_owned());
    entry.identity = Some(partner.identity_list());
    let taken = Bundle::read(context, &partner.identities, Direction::Report).and_then(|report| {
        let Envelope { query_id, dataset, sharing, .. } = &report.envelope;
        entry.name_query(query_id, dataset);
        let header = sharing.report.as_ref().ok_or_else(|| error!(Malformed, "the report has no header"))?;
        let directory = Directory::read(db)?;
        let names = directory.with_aliases(partner_name);
        let granted =
            Granted::choose(db, &directory, &names, dataset, 0, None, has_cells(Some(header.secret_id)))?;
        let memory = Allowance::new(&db.settings);
        let resources =
            Resources { cancel: &context.cancel, spill: context.spill(), memory: &memory, pool: None };
        let matches =
            granted.take_report(query_id, header, &resources, &FileChannel::new(context, Some(&report)))?;
        entry.details = Some(format!("a report of {matches} matches"));
        Ok((granted.dataset.description.dataset, matches))
    });
    entry.close(db, taken)
}

fn answer(context: &Context, partner: &str, request: &Bundle, entry: &mut Entry) -> Result<(Sent, Offer)> {
    let Envelope { query_id, dataset, epoch, keys, aggregate, sharing, .. } = &request.envelope;
    let directory = Directory::read(&context.db)?;
    let names = directory.with_aliases(partner);
    let is_meant = has_cells(sharing.reply_to.map(|reply_to| reply_to.secret_id));
    let granted =
        Granted::choose(&context.db, &directory, &names, dataset, *keys, Some(request.digest), is_meant)?;
    entry.partner = Some(granted.partner.clone());
    let protocol = granted.dataset.protocol()?;
    if protocol.foreign.is_none() {
        protocol.require_files()?;
    }
    ensure!(
        *epoch == granted.dataset.description.epoch,
        BadData,
        "the request is for another version of dataset '{dataset}', from before its secret key was replaced; send the \
         partner a new psi.export, and ask for a new request"
    );
    let memory = Allowance::new(&context.db.settings);
    let resources =
        Resources { cancel: &context.cancel, spill: context.spill(), memory: &memory, pool: None };
    let opening = Opening {
        query_id,
        sharing,
        keys: *keys,
        manifest: granted.seen()?.manifest,
        plan: aggregate.as_ref(),
        circuit: None,
        request: Some(request.digest),
    };
    let channel = FileChannel::new(context, Some(request));
    let last = granted.answer(opening, resources, entry, &channel)?;
    entry.bytes_sent += last.len() as u64;
    channel.send(&last)?;
    Ok((channel.into_sent(), granted.current_offer()?))
}
