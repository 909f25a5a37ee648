//! A version as one grant's partner gets it: the common filter, and shared columns that are its own.

use psi_core::{Digest, Result, error};

use super::database::Database;
use super::dataset::{Dataset, Edition};
use super::grant::{Grant, grant_parties};
use super::partner::Partner;

/// What a grant's edition is to hold.
#[derive(Clone)]
pub struct Selection {
    /// Names the edition, and with the dataset's secret gives the grant's. So it changes whenever that must.
    pub id: Digest,
    pub columns: Vec<String>,
    pub mutual: bool,
}

impl Selection {
    /// `None` if the partner gets the dataset as it is.
    pub fn of(grant: &Grant, dataset: &Dataset, partner_name: &str, partner: &Partner) -> Option<Self> {
        let columns = grant.columns(&dataset.recipe.share);
        if columns == dataset.description.parameters.share && !grant.mutual {
            return None;
        }
        let facts = (&grant.secret_id, partner_name, &partner.id, &partner.tenure, &columns, grant.mutual);
        let id = Digest::of(&serde_json::to_vec(&facts).unwrap_or_default());
        Some(Self { id, columns, mutual: grant.mutual })
    }

    /// Those of the grants that hold for `dataset`.
    pub fn all(db: &Database, dataset: &Dataset) -> Result<Vec<Self>> {
        let holders = db.grants_of(dataset)?;
        Ok(holders
            .iter()
            .filter_map(|(name, partner, grant)| Self::of(grant, dataset, name, partner))
            .collect())
    }
}

impl Dataset {
    pub fn has_edition(&self, selection: &Selection) -> bool {
        self.editions.contains_key(&selection.id.to_string())
    }

    /// The dataset as the partner with this selection sees it. It has no ledger.
    pub fn seen_through(&self, selection: &Selection) -> Result<Dataset> {
        let name = &self.description.dataset;
        let edition = self.editions.get(&selection.id.to_string()).ok_or_else(|| {
            error!(
                NotAllowed,
                "the columns of dataset '{name}' are not yet sealed for this grant; the publisher runs psi.grant for it \
                 again, or psi.refresh"
            )
        })?;
        Ok(self.with_edition(edition))
    }

    pub fn with_edition(&self, edition: &Edition) -> Dataset {
        let Edition { description, manifest, previous, archive } = edition.clone();
        Dataset { description, manifest, previous, archive, editions: Default::default(), ..self.clone() }
    }
}

impl Database {
    /// Each partner that has a grant of the dataset, expired or not, after its name.
    pub(crate) fn grants_of(&self, dataset: &Dataset) -> Result<Vec<(String, Partner, Grant)>> {
        let mut holders = Vec::new();
        for (key, grant) in self.list::<Grant>()? {
            let (granted, name) = grant_parties(&key);
            if granted == dataset.description.dataset
                && let Ok(Some(partner)) = self.get::<Partner>(name)
                && grant.holds_for(dataset, &partner)
            {
                holders.push((name.to_owned(), partner, grant));
            }
        }
        Ok(holders)
    }
}
