//! What each protocol would take, from its messages' sizes and a short run of it on this machine.

mod calibration;

use psi_core::Result;
use psi_core::key::Side;
use psi_core::protocol::CHUNK_KEYS;
use psi_core::protocol::aggregate::Points;
use psi_core::protocol::circuit::{
    self, MAX_SLOTS, Proposal, ReleaseTerms, Schema, Shape, padded_identifiers,
};
use psi_core::protocol::one_off::Sizes;
use psi_core::registry::{PROTOCOLS, Protocol, Way};

use self::calibration::Calibration;
use crate::context::Context;
use crate::state::recipe::DEFAULT_FPR;
use crate::system::memory::Allowance;

/// SpOT-Light's section 6.2.4: an m5.large in the USA, and traffic between two regions there with the
/// charge for a public address.
pub const USD_PER_HOUR: f64 = 0.096;
pub const USD_PER_GB: f64 = 0.02 + 0.01;

/// What a query takes whatever its size: the TLS handshake and the offer, and the durable writes.
const QUERY_BYTES: f64 = 7000.0;
const QUERY_SECONDS: f64 = 0.02;
const MANIFEST_BYTES: f64 = 2000.0;

/// What a blob of a filter has beside its payload, and about how many keys go into one.
const BLOB_BYTES: f64 = 1100.0;
const PART_KEYS: f64 = 131_072.0;

/// Encrypting, copying and decrypting, which matters only where messages are very large.
const SECONDS_A_BYTE: f64 = 2e-9;

/// TLS, HTTP/2 and Arrow.
const FRAMING: f64 = 1.002;

/// What a user means to do.
pub struct Scenario {
    pub sizes: Sizes,
    pub queries: f64,
    pub bytes_a_second: f64,
    pub threads: f64,
    pub usd_per_hour: f64,
    pub usd_per_gb: f64,
}

/// What one protocol would take for a whole scenario.
pub struct Advice {
    pub estimate: Estimate,
    pub total: Expense,
    pub usd: f64,
}

pub struct Estimate {
    pub protocol: &'static Protocol,
    /// This includes the download of the filter.
    pub publishing: Expense,
    pub query: Expense,
    pub memory_limit: Option<u64>,
}

#[derive(Clone, Copy, Default)]
pub struct Expense {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub bytes: f64,
}

/// Every protocol that takes the scenario's sizes, the fastest first.
pub fn advise(context: &Context, scenario: &Scenario) -> Result<Vec<Advice>> {
    let calibration = Calibration::new(context)?;
    let mut advice = Vec::new();
    for protocol in PROTOCOLS {
        if let Some(estimate) = scenario.estimate(protocol, &calibration)? {
            let total = scenario.total(&estimate);
            // Both machines are paid for throughout.
            let usd = total.seconds / 3600.0 * 2.0 * scenario.usd_per_hour
                + total.bytes / 1e9 * scenario.usd_per_gb;
            advice.push(Advice { estimate, total, usd });
        }
    }
    advice.sort_by(|a, b| a.total.seconds.total_cmp(&b.total.seconds));
    Ok(advice)
}

impl Scenario {
    /// `None` if the protocol takes no sets of these sizes.
    fn estimate(&self, protocol: &'static Protocol, calibration: &Calibration) -> Result<Option<Estimate>> {
        let ours = self.sizes.publisher as f64;
        let theirs = self.sizes.querier as f64;
        // Rows are read and sorted mostly on one thread, and a few keys do not keep every thread busy.
        let rows = |keys: f64| Expense::serial(QUERY_SECONDS + keys * calibration.row_seconds);
        let spread = |cpu_seconds: f64, keys: f64, chunk: usize| {
            let threads = (keys / chunk as f64).clamp(1.0, self.threads);
            Expense { seconds: cpu_seconds / threads, cpu_seconds, bytes: 0.0 }
        };
        let publishing = rows(ours).then(self.sending(MANIFEST_BYTES));
        let query = rows(theirs).then(self.sending(QUERY_BYTES));
        Ok(Some(match protocol.way {
            Way::Tagged(tagged) => {
                let rates = calibration.tagged(tagged)?;
                let (masking, each) = match tagged.remask {
                    // The querier downloads the points themselves, and masks them again.
                    Some(_) => (2.0 * ours, Points::ENTRY_BYTES as f64),
                    None => (ours, ((1.25 / DEFAULT_FPR).log2() + 1.7) / 8.0),
                };
                let blobs = 1.0 + (ours / PART_KEYS).ceil();
                let download = self.sending(ours * each + blobs * (BLOB_BYTES + rates.setup_bytes));
                let up = rates.bytes_up.at(theirs);
                let down = rates.bytes_down.at(theirs);
                // Batches are pipelined, and the link carries both directions at once.
                let work = rates.query_seconds.at(theirs) + (up + down) * SECONDS_A_BYTE;
                let exchange = spread(work, theirs, tagged.chunk_keys.min(tagged.batch_keys))
                    .beside(self.sending(up).beside(self.sending(down)));
                Estimate {
                    protocol,
                    publishing: publishing
                        .then(spread(rates.mask_seconds.at(masking), ours, tagged.chunk_keys))
                        .then(download),
                    query: query.then(exchange),
                    memory_limit: None,
                }
            }
            Way::Circuit => {
                let schema = Schema::of_count();
                let mut keys_by_rows = [0; MAX_SLOTS];
                keys_by_rows[0] = self.sizes.querier;
                let plan = Proposal::of_count(Proposal::classes_for(&keys_by_rows));
                let Ok(shape) = Shape::new(&schema, padded_identifiers(self.sizes.publisher), &plan) else {
                    return Ok(None);
                };
                let expense = circuit::Expense::of(&shape, &ReleaseTerms::EXACT);
                let (seconds_a_byte, seconds_an_identifier) = calibration.circuit()?;
                let store = Expense::serial(ours * (seconds_an_identifier + 3.0 * calibration.sort_seconds));
                let work = expense.bytes() as f64 * (seconds_a_byte + SECONDS_A_BYTE);
                let exchange = spread(work, theirs, CHUNK_KEYS).beside(self.sending(expense.bytes() as f64));
                let least = [Side::Publisher, Side::Querier].map(|side| *expense.memory(side).start());
                let memory_limit = least.into_iter().max().map(Allowance::limit_for);
                Estimate { protocol, publishing, query: query.then(store).then(exchange), memory_limit }
            }
            Way::OneOff(one_off) => {
                let sizes = Sizes { querier: self.sizes.querier.max(one_off.min_keys()), ..self.sizes };
                if sizes.publisher.max(sizes.querier) > one_off.max_keys() {
                    return Ok(None);
                }
                let (asking, answering) = calibration.one_off(one_off, sizes)?;
                let (up, down) = one_off.traffic(sizes);
                let reply = one_off.reply(sizes, DEFAULT_FPR);
                let sorting = Expense::serial((theirs + reply.tags as f64) * calibration.sort_seconds);
                let query = query
                    .then(spread(asking, theirs, CHUNK_KEYS).beside(self.sending(up as f64)))
                    .then(spread(answering, ours, CHUNK_KEYS))
                    .then(sorting)
                    .then(self.sending((down + reply.bytes()) as f64));
                let least = [Side::Publisher, Side::Querier].map(|side| *one_off.memory(sizes, side).start());
                Estimate {
                    protocol,
                    publishing,
                    query,
                    memory_limit: least.into_iter().max().map(Allowance::limit_for),
                }
            }
        }))
    }

    fn sending(&self, bytes: f64) -> Expense {
        Expense { seconds: FRAMING * bytes / self.bytes_a_second, cpu_seconds: 0.0, bytes: FRAMING * bytes }
    }

    fn total(&self, Estimate { publishing, query, .. }: &Estimate) -> Expense {
        let [seconds, cpu_seconds, bytes] =
            [query.seconds, query.cpu_seconds, query.bytes].map(|each| each * self.queries);
        publishing.then(Expense { seconds, cpu_seconds, bytes })
    }
}

impl Expense {
    fn serial(seconds: f64) -> Self {
        Self { seconds, cpu_seconds: seconds, bytes: 0.0 }
    }

    fn then(self, next: Self) -> Self {
        Self {
            seconds: self.seconds + next.seconds,
            cpu_seconds: self.cpu_seconds + next.cpu_seconds,
            bytes: self.bytes + next.bytes,
        }
    }

    fn beside(self, other: Self) -> Self {
        Self { seconds: self.seconds.max(other.seconds), ..self.then(other) }
    }
}
