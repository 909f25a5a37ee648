//! Every protocol, with what it can do. Code elsewhere asks for a capability, and never for a protocol by name.

use crate::error::choose;
#[cfg(feature = "openmined")]
use crate::interop::openmined;
use crate::key::{Hash, KeySpec};
use crate::policy::{Reveal, Terms};
use crate::protocol::one_off::{self, OneOff};
use crate::protocol::{Remask, Tagged, bitwise, dh, gls254, oprf};
use crate::{Result, ensure, error};

pub struct Protocol {
    pub name: &'static str,
    pub way: Way,
    pub budget: Budget,
    /// What else it takes on trust, in a sentence.
    pub caveat: &'static str,
    pub reveals: &'static [Reveal],
    /// For which of those a query need not name it, since the publisher learns none of its keys. The first protocol
    /// that lists a value of `reveal` is the default of `publish`.
    pub implied_for: &'static [Reveal],
    pub capabilities: &'static [Capability],
    /// Present if the protocol is another project's.
    pub foreign: Option<Foreign>,
}

#[derive(Clone, Copy)]
pub enum Way {
    Tagged(Tagged),
    OneOff(&'static dyn OneOff),
    Circuit,
}

/// How well a protocol holds a cheating querier to its budget, from the strongest to the weakest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Budget {
    /// It tests one key for each that it is charged.
    Holds,
    /// It tests more, within a known multiple.
    Bounded,
    /// It tests more, and no bound is proven.
    Unproven,
    /// It tests any number of keys.
    Void,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Capability {
    /// Its answers can carry proofs.
    Proofs,
    /// The querier gets the very tags that the publisher has, which shared columns are sealed under.
    SharedColumns,
    /// Its messages can travel as our signed files.
    Files,
    /// Its dataset is no more than a secret, a ledger and a filter, so a cluster can make it.
    ClusterPublishing,
    /// None of its messages depends on another, so a cluster can make them.
    ClusterQueries,
}

/// What another project's protocol does its own way. Its messages travel in that project's files.
pub struct Foreign {
    /// From a key's canonical form to its item.
    pub key_hash: Hash,
    /// The value of `filter` for a plain list of masked keys.
    pub list_filter: &'static str,
    /// Refuses a `filter` that cannot serve `keys` keys at `fpr` for a whole query of `query_keys` keys.
    pub check_filter: fn(filter: &str, keys: u64, query_keys: u64, fpr: f64) -> Result<()>,
}

use Capability::*;

pub static PROTOCOLS: &[Protocol] = &[
    Protocol {
        reveals: &Reveal::ALL,
        implied_for: &[Reveal::Matches, Reveal::Count],
        capabilities: &[Proofs, SharedColumns, Files, ClusterPublishing, ClusterQueries],
        caveat: "The budget holds against a cheating querier. Without verifiable, a publisher can answer selectively.",
        ..Protocol::new(Protocol::DEFAULT, Way::Tagged(oprf::TAGGED), Budget::Holds)
    },
    Protocol {
        implied_for: &[Reveal::Matches],
        capabilities: &[SharedColumns],
        caveat: "It holds against either side, but a cheating querier can test under twice the keys that it is charged. It has no published proof.",
        ..Protocol::new("vole", Way::OneOff(&one_off::vole::Vole), Budget::Bounded)
    },
    Protocol {
        capabilities: &[SharedColumns, Files, ClusterPublishing, ClusterQueries],
        caveat: "The budget holds against a cheating querier. A publisher can answer selectively.",
        ..Protocol::new("oprf_gls254", Way::Tagged(gls254::TAGGED), Budget::Holds)
    },
    #[cfg(feature = "rsa")]
    Protocol {
        capabilities: &[SharedColumns],
        caveat: "The budget holds against a cheating querier. The publisher must prove its key well formed.",
        ..Protocol::new("rsa", Way::Tagged(crate::protocol::rsa::TAGGED), Budget::Holds)
    },
    Protocol {
        caveat: "A cheating querier can test some two keys for each one charged. The publisher sees repeated keys.",
        ..Protocol::new("dh", Way::Tagged(dh::TAGGED), Budget::Unproven)
    },
    Protocol {
        capabilities: &[SharedColumns, ClusterPublishing],
        caveat: "The budget holds against a cheating querier. The publisher must follow the protocol.",
        ..Protocol::new("naor_reingold", Way::Tagged(bitwise::NAOR_REINGOLD), Budget::Holds)
    },
    Protocol {
        capabilities: &[SharedColumns, ClusterPublishing],
        caveat: "The budget holds against a cheating querier. The publisher must follow the protocol.",
        ..Protocol::new("garbled_aes", Way::Tagged(bitwise::GARBLED_AES), Budget::Holds)
    },
    #[cfg(feature = "openmined")]
    Protocol {
        reveals: &[Reveal::Matches, Reveal::Count],
        foreign: Some(Foreign {
            key_hash: openmined::item,
            list_filter: openmined::Shape::RAW,
            check_filter: |filter, keys, query_keys, fpr| {
                openmined::Shape::plan(filter, keys, query_keys, fpr).map(drop)
            },
        }),
        caveat: "Both sides must follow the protocol, and its files are not signed.",
        ..Protocol::new(openmined::NAME, Way::Tagged(openmined::TAGGED), Budget::Unproven)
    },
    Protocol {
        caveat: "Both sides must follow the protocol: a cheating querier can test any number of keys.",
        ..Protocol::new("spot_fast", Way::OneOff(&one_off::spot_fast::SpotFast), Budget::Void)
    },
    Protocol {
        caveat: "A cheating querier can test any number of keys. It holds against a cheating publisher.",
        ..Protocol::new("spot_low", Way::OneOff(&one_off::spot_low::SpotLow), Budget::Void)
    },
    Protocol {
        caveat: "It holds against either side, but a cheating querier can test more keys than it pays for: a few percent by our estimate, and at most 16 times by the proof.",
        ..Protocol::new("poly_dh", Way::OneOff(&one_off::poly_dh::PolyDh), Budget::Bounded)
    },
    Protocol {
        reveals: &[Reveal::Count, Reveal::Aggregate],
        implied_for: &[Reveal::Count, Reveal::Aggregate],
        caveat: "It gives counts and sums, never rows; these figures are for a count. Its noise holds against a cheating querier. It has no published proof.",
        ..Protocol::new("circuit", Way::Circuit, Budget::Holds)
    },
];

impl Protocol {
    pub const DEFAULT: &str = "oprf";

    pub fn named(name: &str) -> Result<&'static Protocol> {
        choose("protocol", name, PROTOCOLS, |protocol| protocol.name)
    }

    pub fn default_for(reveal: Reveal) -> &'static Protocol {
        PROTOCOLS.iter().find(|protocol| protocol.implied_for.contains(&reveal)).unwrap_or(&PROTOCOLS[0])
    }

    pub fn is_circuit(&self) -> bool {
        matches!(self.way, Way::Circuit)
    }

    /// Whether each query reads all of the publisher's keys.
    pub fn reads_every_key(&self) -> bool {
        !matches!(self.way, Way::Tagged(_))
    }

    /// A grant's terms with the defaults for a dataset of this protocol that reveals so much.
    pub fn terms_in_force(&self, terms: &Terms, reveal: Reveal) -> Terms {
        let mut terms = terms.clone();
        if reveal != Reveal::Matches || self.reads_every_key() {
            terms = terms.with_limited_queries();
        }
        terms = if self.has_threshold_and_noise(reveal) {
            terms.with_release_defaults(reveal)
        } else {
            terms.without_release()
        };
        Terms {
            max_bytes: self.is_circuit().then(|| terms.max_bytes.unwrap_or(Terms::DEFAULT_MAX_BYTES)),
            ..terms
        }
    }

    pub fn has_threshold_and_noise(&self, reveal: Reveal) -> bool {
        reveal == Reveal::Aggregate || self.is_circuit()
    }

    pub fn can(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    /// Refuses `what` unless this protocol is fit for it. The error names the first one that is.
    pub fn require(&self, what: &str, is_fit: impl Fn(&Protocol) -> bool) -> Result<()> {
        let first_fit = PROTOCOLS.iter().find(|other| is_fit(other)).map_or("", |other| other.name);
        ensure!(is_fit(self), BadArgument, "{what} needs protocol '{first_fit}', not '{}'", self.name);
        Ok(())
    }

    /// Refuses a protocol whose messages cannot travel as our signed files.
    pub fn require_files(&self) -> Result<()> {
        self.require("an exchange of files", |protocol| protocol.can(Files))
    }

    /// The names of the protocols that have a capability, for a message.
    pub fn names_with(capability: Capability) -> String {
        let able = PROTOCOLS.iter().filter(|protocol| protocol.can(capability));
        able.map(|protocol| protocol.name).collect::<Vec<_>>().join(", ")
    }

    /// Whether a grant must say that the partner is trusted.
    pub fn needs_honest_querier(&self) -> bool {
        self.budget == Budget::Void
    }

    /// What a query of so many keys is charged, if it is not refused.
    pub fn charge_for(&self, keys: u64) -> u64 {
        self.one_off()
            .filter(|one_off| (1..=one_off.max_keys()).contains(&keys))
            .map_or(keys, |one_off| one_off.charge(keys))
    }

    pub fn one_off(&self) -> Option<&'static dyn OneOff> {
        if let Way::OneOff(protocol) = self.way { Some(protocol) } else { None }
    }

    pub fn tagged(&self) -> Result<Tagged> {
        match self.way {
            Way::Tagged(tagged) => Ok(tagged),
            Way::OneOff(_) | Way::Circuit => {
                Err(error!(Internal, "protocol '{}' has no lasting tags", self.name))
            }
        }
    }

    /// If a dataset is a list of points, of which the querier makes its own filter.
    pub fn remask(&self) -> Option<Remask> {
        self.tagged().ok()?.remask
    }

    /// How keys of `spec` become items under this protocol. Another project's clients know of no composite key.
    pub fn adapt(&self, spec: KeySpec) -> Result<KeySpec> {
        let Some(foreign) = &self.foreign else { return Ok(spec) };
        ensure!(
            spec.alternatives().concat().len() == 1,
            BadArgument,
            "protocol '{}' takes a key of one column; join the parts into one text in the source, as the other \
             side does",
            self.name
        );
        Ok(spec.with_hash(foreign.key_hash))
    }

    /// A protocol that finds matches, and can do nothing else.
    const fn new(name: &'static str, way: Way, budget: Budget) -> Self {
        Self {
            name,
            way,
            budget,
            caveat: "",
            reveals: &[Reveal::Matches],
            implied_for: &[],
            capabilities: &[],
            foreign: None,
        }
    }
}

#[cfg(test)]
mod tests;
