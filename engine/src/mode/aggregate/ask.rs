//! The querier's side of an aggregate: plan, upload, hang up, and decrypt the cells.

use std::time::Duration;

use psi_core::channel::Channel;
use psi_core::crypto::secret::Secret;
use psi_core::protocol::aggregate::{Amount, Asker, Group, NANOS, Plan};
use psi_core::{Cancel, Digest, Result, error};

use super::contributions::{Contributions, Measures};
use super::options::group_digest_text;
use super::upload::{self, SealedCells, Upload};
use crate::mode::cells::ResultCell;
use crate::mode::query::order::Padding;
use crate::peer::metered::metered;
use crate::peer::session::Session;
use crate::peer::version::Version;
use crate::peer::{Parts, Peer, QueryHeader};
use crate::rows::amounts::Bound;

/// How slowly a publisher may add up before we give up on it.
const SLOWEST_KEYS_A_SECOND: u64 = 1000;

/// One query's secrets, and what it tells the publisher of itself.
struct Query<'a> {
    asker: Asker,
    contributions: &'a Contributions<'a>,
    version: &'a Version,
    plan: Plan,
    /// The number under which the publisher sees each of our groups.
    group_numbers: Vec<u16>,
    padding: Padding,
    total_keys: u64,
}

pub fn ask(session: &mut Session, mut peer: Peer, contributions: &Contributions) -> Result<Vec<ResultCell>> {
    let context = session.context;
    let version = peer.version.clone();
    let total_keys = peer.total_keys(contributions.measures.keys)?;
    let query = Query::new(&peer.blinds, contributions, &version, total_keys)?;
    if peer.is_over_budget(session, total_keys)? {
        // The publisher is asked all the same, so that both audits have its refusal, but before any key is encrypted.
        return peer.converse(session, query.header(), |_, _| {
            Err(error!(Stale, "the budget changed as the query began"))
        });
    }
    peer.fetch_parts(session, Parts::All)?;
    let upload = if peer.is_already_sent() { None } else { Some(query.upload(session)?) };

    let all_keys = total_keys.saturating_add(version.parameters().keys);
    let longest_wait =
        Duration::from_secs(all_keys / SLOWEST_KEYS_A_SECOND) + 10 * context.db.settings.timeout;
    let answer = peer.converse(session, query.header(), |channel, progress| {
        if let Some(upload) = upload {
            upload.send(channel, progress)?;
        }
        upload::receive(channel, &query.plan, version.parameters().groups().len(), longest_wait)
    })?;
    session.progress.stage("decrypting", None);
    query.open(&answer, &context.cancel)
}

/// Writes the messages of a request by files.
pub fn request(
    session: &mut Session,
    version: &Version,
    blinds: &Secret,
    contributions: &Contributions,
    total_keys: u64,
    channel: &dyn Channel,
) -> Result<QueryHeader> {
    let query = Query::new(blinds, contributions, version, total_keys)?;
    let upload = query.upload(session)?;
    metered(channel, None, &mut session.entry, |channel| upload.send(channel, &mut session.progress))?;
    Ok(query.header())
}

impl<'a> Query<'a> {
    fn new(
        blinds: &Secret,
        contributions: &'a Contributions,
        version: &'a Version,
        total_keys: u64,
    ) -> Result<Self> {
        let Contributions { options, groups, measures, .. } = contributions;
        let asker = Asker::new(blinds)?;
        let in_units = |bounds: &Vec<Bound>| {
            bounds.iter().zip(&measures.units).map(|(bound, unit)| (bound.amount.0 / unit) as u64).collect()
        };
        let plan = Plan {
            manifest: version.digest,
            groups: groups.len() as u16,
            sums: measures.units.len() as u8,
            bounds: options.bounds.as_ref().map(in_units),
            public_key: asker.public_key(),
        };
        plan.check(version.parameters().groups().len(), None)?;
        let group_numbers = number_groups(&asker, groups);
        let padding = Padding::new(blinds, total_keys.saturating_sub(measures.keys));
        Ok(Self { asker, contributions, version, plan, group_numbers, padding, total_keys })
    }

    /// A response's cells are those of the version that was asked about, so that counts as input too.
    fn header(&self) -> QueryHeader {
        let input = Digest::of_all(&[&self.contributions.measures.digest.0, &self.version.digest.0]);
        QueryHeader { aggregate: Some(self.plan.clone()), ..QueryHeader::new(self.total_keys, input) }
    }

    fn upload(&self, session: &mut Session) -> Result<Upload> {
        let spill = session.context.spill();
        let progress = &mut session.progress;
        let padding = self.padding.clone();
        Ok(Upload {
            hashes: upload::hashes(&self.asker, self.version, &spill, progress)?,
            entries: upload::entries(
                &self.asker,
                self.contributions,
                &self.group_numbers,
                padding,
                &spill,
                progress,
            )?,
        })
    }

    fn open(&self, answer: &SealedCells, cancel: &Cancel) -> Result<Vec<ResultCell>> {
        let Measures { units, ranges, .. } = &self.contributions.measures;
        let figures = self.asker.open(&self.plan, answer.epsilon, ranges, &answer.cells, cancel)?;
        let mut deviations = self.plan.deviations(answer.epsilon);
        for (deviation, unit) in deviations[1..].iter_mut().zip(units) {
            *deviation *= *unit as f64 / NANOS as f64;
        }
        let amounts = |sums: &[i64]| {
            sums.iter().zip(units).map(|(sum, unit)| Amount(i128::from(*sum) * unit)).collect()
        };
        let mut ours: Vec<_> = self.contributions.groups.iter().zip(&self.group_numbers).collect();
        ours.sort();

        let mut cells = Vec::new();
        for (Group(name, _, is_remainder), figures) in
            self.version.parameters().groups().iter().zip(figures.chunks(ours.len()))
        {
            cells.extend(ours.iter().map(|(own_name, number)| ResultCell {
                publisher_group: name.clone(),
                querier_group: (*own_name).clone(),
                is_remainder: *is_remainder,
                figures:
                    figures[usize::from(**number)].as_ref().map(|(matches, sums)| (*matches, amounts(sums))),
                deviations: deviations.clone(),
                ..ResultCell::default()
            }));
        }
        Ok(cells)
    }
}

/// Numbers the groups in a secret order, so that a number says nothing of a name.
fn number_groups(asker: &Asker, names: &[Option<String>]) -> Vec<u16> {
    let order_of = |name: &Option<String>| asker.group_order(group_digest_text(name.as_deref()).as_bytes());
    let orders: Vec<_> = names.iter().map(order_of).collect();
    let mut sorted = orders.clone();
    sorted.sort();
    orders.iter().map(|order| sorted.partition_point(|other| other < order) as u16).collect()
}
