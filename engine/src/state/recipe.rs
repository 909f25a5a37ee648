//! All that a publisher chose for a dataset. It is stored, so that a later version is made the same way.

use psi_core::dataset::Form;
use psi_core::dataset::share::{self, MAX_COLUMNS, MAX_RECORD_BYTES};
use psi_core::filter::{self, FPR_RANGE, Filter};
use psi_core::key::{Fallback, KeySpec};
use psi_core::policy::Reveal;
use psi_core::registry::{Capability, Protocol};
use psi_core::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::circuit_recipe::CircuitRecipe;
use crate::rows::columns;
use crate::rows::input::{Input, InputColumn};
use crate::rows::keys::KeyOptions;
use crate::system::settings::Caller;

pub const DEFAULT_FPR: f64 = 1e-12;

#[derive(Clone, Serialize, Deserialize)]
pub struct Recipe {
    /// Empty if a cluster made the dataset.
    pub source: String,
    pub owner: Caller,
    pub keys: KeyOptions,
    pub kind: String,
    pub reveal: Reveal,
    pub protocol: String,
    pub filter: String,
    pub fpr: f64,
    pub share: Vec<String>,
    pub max_share_bytes: u64,
    /// Whether a key may have several shared rows.
    pub several_rows: bool,
    /// A column. A circuit may have several, which its outline lists and this only shows.
    pub group_by: Option<String>,
    pub min_group: u64,
    pub verifiable: bool,
    /// For another project's protocol, whose `fpr` is that of a whole query of so many keys.
    #[serde(default)]
    pub max_query_keys: Option<u64>,
    #[serde(default)]
    pub fallback: Fallback,
    #[serde(default)]
    pub circuit: Option<CircuitRecipe>,
}

impl Recipe {
    /// Refuses options that do not go together, and gives the filter its one spelling.
    pub fn checked(mut self) -> Result<Self> {
        let protocol = self.protocol()?;
        self.filter = self.filter_name(protocol)?.to_owned();
        let has_alternatives = self.key_spec()?.alternatives().len() > 1;
        self.check_protocol(protocol)?;
        if protocol.reads_every_key() {
            let is_default = self.filter == filter::DEFAULT;
            ensure!(
                is_default,
                BadArgument,
                "protocol '{}' publishes no filter; leave filter out",
                protocol.name
            );
            self.filter = Form::Nothing.filter_name().to_owned();
        }
        if self.reveal != Reveal::Matches {
            ensure!(
                !has_alternatives || protocol.is_circuit(),
                BadArgument,
                "alternatives in a key need reveal := 'matches', or protocol := 'circuit'"
            );
            ensure!(
                self.fallback.is_always(),
                BadArgument,
                "fallback := 'if_missing' needs reveal := 'matches'"
            );
            ensure!(self.share.is_empty(), BadArgument, "share needs reveal := 'matches'");
            ensure!(
                !self.verifiable,
                BadArgument,
                "verifiable needs reveal := 'matches': a sorted answer has no proof"
            );
        }
        ensure!(
            share::are_few(&self.share),
            BadArgument,
            "share lists too many columns; the limit is {MAX_COLUMNS}"
        );
        let is_small = self.max_share_bytes <= MAX_RECORD_BYTES as u64;
        ensure!(is_small, BadArgument, "max_share_bytes may be at most {MAX_RECORD_BYTES}");
        Ok(self)
    }

    pub fn protocol(&self) -> Result<&'static Protocol> {
        Protocol::named(&self.protocol)
    }

    /// How its keys are made, by this release's rules.
    pub fn key_spec(&self) -> Result<KeySpec> {
        self.protocol()?.adapt(KeySpec::parse(&self.kind)?.with_fallback(self.fallback)?)
    }

    /// Refuses a number of keys that the filter of another project's protocol cannot hold.
    pub fn check_foreign_filter(&self, keys: u64) -> Result<()> {
        let Some(foreign) = &self.protocol()?.foreign else { return Ok(()) };
        (foreign.check_filter)(&self.filter, keys, self.max_query_keys.unwrap_or(1), self.fpr)
    }

    /// Whether the publisher keeps what it takes to make cells, which a grant with columns or a mutual one needs.
    pub fn keeps_own_copy(&self) -> bool {
        !self.source.is_empty() && (!self.share.is_empty() || self.verifiable)
    }

    /// The name of an option in which the two differ. A refresh may have another source, and another period.
    pub fn differing_option(&self, old: &Self) -> Option<&'static str> {
        let options = |recipe: &Self| {
            let mut circuit = recipe.circuit.clone();
            if let Some(timing) = circuit.as_mut().and_then(|circuit| circuit.outline.time.as_mut()) {
                timing.period.start = 0;
                timing.period.end = 0;
            }
            [
                ("key", json!(recipe.keys.key)),
                ("kind", json!(recipe.kind)),
                ("region", json!(recipe.keys.region)),
                ("max_invalid", json!(recipe.keys.max_invalid)),
                ("reveal", json!(recipe.reveal)),
                ("protocol", json!(recipe.protocol)),
                ("filter", json!(recipe.filter)),
                ("fpr", json!(format!("{:.9e}", recipe.fpr))),
                ("share", json!(recipe.share)),
                ("max_share_bytes", json!(recipe.max_share_bytes)),
                ("on_duplicate", json!(recipe.several_rows)),
                ("group_by", json!(recipe.group_by)),
                ("min_group", json!(recipe.min_group)),
                ("verifiable", json!(recipe.verifiable)),
                ("max_query_keys", json!(recipe.max_query_keys)),
                ("fallback", json!(recipe.fallback)),
                ("sums, caps or times", json!(circuit)),
            ]
        };
        options(self).into_iter().zip(options(old)).find(|(new, old)| new != old).map(|((name, _), _)| name)
    }

    /// The shared columns as results show them.
    pub fn share_list(&self) -> Option<String> {
        Some(columns::written_list(&self.share)).filter(|list| !list.is_empty())
    }

    /// The filter that partners on this extension download.
    pub fn own_filter(&self) -> Result<&'static dyn Filter> {
        filter::named(if self.is_plain_list(self.protocol()?) { filter::DEFAULT } else { &self.filter })
    }

    /// The rate of false positives for one key.
    pub fn key_fpr(&self) -> f64 {
        (self.fpr / self.max_query_keys.unwrap_or(1) as f64).max(*FPR_RANGE.start())
    }

    /// The key's columns, then the shared ones, the group, or those of a circuit.
    pub fn input(&self) -> Result<Input> {
        ensure!(
            !self.source.is_empty(),
            NotReady,
            "a cluster made this dataset; publish it there again, or name a source"
        );
        if let Some(circuit) = &self.circuit {
            return Ok(Input::new(&self.source, [self.keys.columns()?, circuit.columns()].concat()));
        }
        let shared = self.share.iter().cloned().map(InputColumn::typed);
        let group = self.group_by.clone().map(InputColumn::as_text);
        Ok(Input::new(&self.source, self.keys.columns()?.into_iter().chain(shared).chain(group).collect()))
    }

    fn filter_name(&self, protocol: &Protocol) -> Result<&'static str> {
        match &protocol.foreign {
            Some(foreign) if self.is_plain_list(protocol) => Ok(foreign.list_filter),
            _ => Ok(filter::named(&self.filter)?.name()),
        }
    }

    fn is_plain_list(&self, protocol: &Protocol) -> bool {
        protocol
            .foreign
            .as_ref()
            .is_some_and(|foreign| self.filter.trim().eq_ignore_ascii_case(foreign.list_filter))
    }

    /// Refuses what the protocol cannot do.
    fn check_protocol(&self, protocol: &Protocol) -> Result<()> {
        let name = protocol.name;
        let reveal = format!("reveal := '{}'", self.reveal.name());
        protocol.require(&reveal, |protocol| protocol.reveals.contains(&self.reveal))?;
        if self.verifiable {
            protocol.require("verifiable", |protocol| protocol.can(Capability::Proofs))?;
        }
        if self.max_query_keys.is_some() {
            protocol.require("max_query_keys", |protocol| protocol.foreign.is_some())?;
        }
        let is_sized = self.max_query_keys.map_or(self.is_plain_list(protocol), |keys| keys > 0);
        ensure!(
            is_sized || protocol.foreign.is_none(),
            BadArgument,
            "protocol '{name}' needs max_query_keys := the most keys that one query may have"
        );
        self.check_foreign_filter(0)?;
        let can_share = self.share.is_empty() || protocol.can(Capability::SharedColumns);
        ensure!(can_share, BadArgument, "protocol '{name}' cannot share columns; use protocol 'oprf'");
        Ok(())
    }
}
