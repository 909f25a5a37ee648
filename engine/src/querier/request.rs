//! The first half of a query by files.

use psi_core::crypto::secret::Secret;
use psi_core::wire::{Direction, Envelope, Sharing};
use psi_core::{Result, error};

use super::{QueryRequest, audited, imports, pending};
use crate::context::Context;
use crate::mode::aggregate::contributions::Contributions;
use crate::mode::aggregate::options::AggregateOptions;
use crate::mode::query::exchange::Exchange;
use crate::mode::query::keys::QueryKeys;
use crate::mode::query::order::{Order, padded_request_keys};
use crate::mode::{KeptAnswers, Mode, aggregate};
use crate::peer::QueryHeader;
use crate::peer::files::blobs::BlobSink;
use crate::peer::files::bundle::FileChannel;
use crate::peer::files::format::FileFormat;
use crate::peer::files::sent;
use crate::peer::metered::metered;
use crate::rows::keys::KeyOptions;

/// Reads the source, keeps the request's blinds, and gives `sink` its blobs.
pub fn request(
    context: &Context,
    request: &QueryRequest,
    keys: &KeyOptions,
    sums: &AggregateOptions,
    sink: BlobSink,
) -> Result<()> {
    let channel = FileChannel::new(context, None);
    let (version, partner, envelope) = audited(context, &request.remote, |session| {
        let version = imports::find(&context.db, &request.remote, request.foreign_formats)?;
        let version = version.ok_or_else(|| imports::missing(&request.remote))?;
        let description = version.description();
        request.accept(context, description)?;
        let mut blinds = Secret::random()?;
        let header = match Mode::of_version(description)? {
            Mode::Filter(tagged) => {
                let keys = QueryKeys::read(session, description, keys, &mut |_, _| Ok(()))?;
                let list = match request.terms.remember {
                    true => KeptAnswers::open(session, description)?.unasked(&keys, &context.spill())?,
                    false => Order::ranked(&keys, &blinds, keys.count).to_list(&context.spill())?,
                };
                let total = padded_request_keys(list.count, request.pad_to)?;
                if version.foreign.is_none() {
                    version.check_cells(|| context.cancel.check())?;
                    sent::save(session, &list, request.terms.remember)?;
                } else if let Some(earlier) =
                    pending::of_input(&context.db, &request.remote, total, keys.digest)?
                {
                    // A foreign response is told by the keys alone, so the same keys must be the same request.
                    (session.entry.query_id, blinds) = earlier;
                }
                session.progress.stage("blinding", Some(total));
                let order = Order::listed(&list, &blinds, total);
                let tick = || context.cancel.check();
                let options = description.parameters.options(&tick);
                let exchange = Exchange::new(tagged, &options, &blinds, &order)?;
                metered(&channel, None, &mut session.entry, |channel| {
                    exchange.send_all(channel, &mut session.progress)
                })?;
                QueryHeader {
                    blinding_key: options.blinding_key(),
                    remembers: request.terms.remember,
                    expects_proofs: options.verifiable,
                    ..QueryHeader::new(total, keys.digest)
                }
            }
            Mode::Aggregate(_) => {
                let contributions = Contributions::read(session, description, keys, sums)?;
                let total = padded_request_keys(contributions.measures.keys, request.pad_to)?;
                aggregate::ask::request(session, &version, &blinds, &contributions, total, &channel)?
            }
            Mode::Points(..) | Mode::OneOff(_) | Mode::Circuit => {
                return Err(error!(Internal, "no such version can be imported"));
            }
        };
        pending::keep(context, &request.remote, &session.entry.query_id, &blinds, &header)?;
        session.entry.keys = header.keys;
        let envelope = Envelope {
            aggregate: header.aggregate,
            sharing: Sharing::of_query(&description.parameters, &blinds)?,
            ..Envelope::new(Direction::Request, &session.entry.query_id, description, header.keys)
        };
        Ok((version, session.partner.clone(), envelope))
    })?;
    FileFormat::new(&partner, version.as_foreign()).write(context, envelope, &channel.into_sent(), sink)
}
