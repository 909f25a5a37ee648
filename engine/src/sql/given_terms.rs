//! The arguments of `grant`, and the grant that they make of the one before.

use std::collections::BTreeSet;

use psi_core::error::{choose, printable};
use psi_core::policy::{EPSILON_UNITS, Terms};
use psi_core::{Result, ensure, error};

use super::call::Call;
use super::param::Param;
use crate::rows::columns;
use crate::state::dataset::Dataset;
use crate::state::disclosure::Disclosure;
use crate::state::grant::Grant;
use crate::state::partner::Partner;
use crate::system::clock::now;

/// The terms that a call of `grant` gives. Those that it leaves out are kept.
pub struct GivenTerms {
    max_keys: Option<u64>,
    max_queries: Option<u64>,
    period: Option<u64>,
    expires: Option<i64>,
    min_count: Option<u64>,
    epsilon: Option<u64>,
    max_epsilon: Option<u64>,
    honest: Option<bool>,
    max_bytes: Option<u64>,
    share: Option<Vec<String>>,
    mutual: Option<bool>,
}

impl GivenTerms {
    pub fn of(call: &Call) -> Result<Self> {
        let in_units = |parameter| -> Result<_> {
            let epsilon = call.number(parameter, 1e-6..=1e6)?;
            Ok(epsilon.map(|epsilon| (epsilon * EPSILON_UNITS as f64).round() as u64))
        };
        let trust = call
            .text(Param::Trust)
            .map(|text| choose("trust", text, &Terms::TRUST, |name| name))
            .transpose()?;
        Ok(Self {
            max_keys: call.count(Param::MaxKeys)?,
            max_queries: call.count(Param::MaxQueries)?,
            period: call.period(Param::Period)?,
            expires: call.moment(Param::Expires)?,
            min_count: call.count(Param::MinCount)?,
            epsilon: in_units(Param::Epsilon)?,
            max_epsilon: in_units(Param::MaxEpsilon)?,
            honest: trust.map(|trust| *trust == Terms::TRUST[1]),
            max_bytes: call.count(Param::MaxBytes)?,
            share: call
                .text(Param::Share)
                .map(
                    |text| if text.trim().is_empty() { Ok(Vec::new()) } else { columns::list("share", text) },
                )
                .transpose()?,
            mutual: call.text(Param::Mutual).map(|_| call.flag(Param::Mutual)).transpose()?,
        })
    }

    pub fn check_fits(&self, dataset: &Dataset) -> Result<()> {
        let protocol = dataset.protocol()?;
        ensure!(
            protocol.has_threshold_and_noise(dataset.description.parameters.reveal)
                || self.min_count.or(self.epsilon).or(self.max_epsilon).is_none(),
            BadArgument,
            "min_count, epsilon and max_epsilon need a dataset with reveal := 'aggregate', or with protocol := 'circuit'; no \
             other can keep to them. One with reveal := 'count' otherwise gives exact counts, and is granted with trust := 'honest'"
        );
        ensure!(
            protocol.is_circuit() || self.max_bytes.is_none(),
            BadArgument,
            "max_bytes needs a dataset of protocol 'circuit'"
        );
        ensure!(
            dataset.recipe.verifiable || self.mutual != Some(true),
            BadArgument,
            "mutual needs a dataset that was published with verifiable := true, since without proofs a report would \
             tell the publisher about other keys than the matches"
        );
        Ok(())
    }

    /// `fresh_secret_id` is taken unless the old grant is in force, has the same columns, and is as mutual.
    pub fn next_grant(
        &self,
        old: Option<&Grant>,
        dataset: &Dataset,
        partner: &Partner,
        fresh_secret_id: &str,
    ) -> Result<Grant> {
        let shared = &dataset.recipe.share;
        let old_columns = old.map(|old| old.columns(shared));
        let columns = self.columns_of(shared)?.or(old_columns.clone()).unwrap_or_else(|| shared.clone());
        let mutual = self.mutual.or(old.map(|old| old.mutual)).unwrap_or(false);
        let in_force = old.filter(|old| old.terms.expires.is_none_or(|expires| expires > now()));
        let unchanged = in_force.filter(|old| old.mutual == mutual && old_columns.as_ref() == Some(&columns));
        Ok(Grant {
            terms: self.apply(old.map(|old| old.terms.clone()))?,
            partner_id: partner.id.clone(),
            dataset_id: dataset.id.clone(),
            disclosure: Some(Disclosure::of(&dataset.recipe)),
            share: Some(columns),
            mutual,
            secret_id: unchanged.map_or(fresh_secret_id, |old| &old.secret_id).to_owned(),
        })
    }

    /// The columns that the call names, in the dataset's order and spelling.
    fn columns_of(&self, shared: &[String]) -> Result<Option<Vec<String>>> {
        let Some(names) = &self.share else { return Ok(None) };
        let position = |name: &String| {
            let in_any_case =
                || shared.iter().position(|column| column.to_lowercase() == name.to_lowercase());
            shared.iter().position(|column| column == name).or_else(in_any_case).ok_or_else(|| {
                let list = if shared.is_empty() { "none".to_owned() } else { shared.join(", ") };
                error!(
                    BadArgument,
                    "the dataset shares no column \"{}\"; it shares {list}",
                    printable(name, 80)
                )
            })
        };
        let positions = names.iter().map(position).collect::<Result<BTreeSet<_>>>()?;
        Ok(Some(positions.into_iter().map(|position| shared[position].clone()).collect()))
    }

    fn apply(&self, old: Option<Terms>) -> Result<Terms> {
        let missing =
            || error!(BadArgument, "a first grant needs max_keys := the keys that the partner may ask about");
        let max_keys = self.max_keys.or(old.as_ref().map(|old| old.max_keys)).ok_or_else(missing)?;
        let old = old.unwrap_or(Terms { period: Terms::DEFAULT_PERIOD_SECONDS, ..Terms::default() });
        ensure!(
            self.expires.is_some() || old.expires.is_none_or(|expires| expires > now()),
            NotReady,
            "this grant has expired, and would stay so; nothing was changed. Pass expires := its new end, or \
             psi.revoke it first for a grant without an end"
        );
        let terms = Terms {
            max_keys,
            max_queries: self.max_queries.or(old.max_queries),
            period: self.period.unwrap_or(old.period),
            expires: self.expires.or(old.expires),
            min_count: self.min_count.or(old.min_count),
            epsilon: self.epsilon.or(old.epsilon),
            max_epsilon: self.max_epsilon.or(old.max_epsilon),
            lowest_epsilon: [self.epsilon, old.epsilon, old.lowest_epsilon].into_iter().flatten().min(),
            honest: self.honest.unwrap_or(old.honest),
            max_bytes: self.max_bytes.or(old.max_bytes),
        };
        ensure!(
            terms.epsilon.is_some() || terms.max_epsilon.is_none(),
            BadArgument,
            "max_epsilon needs epsilon := what each query spends"
        );
        Ok(terms)
    }
}
