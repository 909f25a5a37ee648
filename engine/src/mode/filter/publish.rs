//! Publishing a filter and, if columns are shared, a sealed record for each key.

use psi_core::Result;
use psi_core::crypto::labels;
use psi_core::crypto::secret::Key;
use psi_core::dataset::Form;
use psi_core::dataset::share::Records;
use psi_core::protocol::{Tag, Tagged};

use crate::context::Context;
use crate::mode::build::Build;
use crate::mode::build::attachment::Attachment;
use crate::mode::build::draft::{Draft, Masking};
use crate::mode::build::mask::ListEntries;
use crate::state::dataset::Dataset;
use crate::state::ledger::Masked;

pub fn publish(context: &Context, build: &Build, tagged: Tagged) -> Result<Dataset> {
    let recipe = &build.recipe;
    let draft = Draft::read(context, build, Attachment::Shared(recipe))?;
    recipe.check_foreign_filter(draft.members.count)?;
    let (layout, records) = draft.lay_out()?;
    let key = draft.resumable_key()?;
    let sealer =
        records.map(|records| RecordSealer { records, nonces: key.secret.derive(labels::RECORD_NONCES) });
    let list = sealer.as_ref().map(|sealer| sealer as &dyn ListEntries);
    let form = Form::Filter { filter: recipe.own_filter()?, records };
    draft.store(&key, form, layout, Some(Masking { tagged, list }))
}

struct RecordSealer {
    records: Records,
    nonces: Key,
}

impl ListEntries for RecordSealer {
    fn entry_bytes(&self) -> usize {
        self.records.entry_bytes()
    }

    fn key_of(&self, tag: &Tag) -> [u8; 32] {
        *tag.record_key().expose()
    }

    fn entry(&self, Masked { fingerprint, detail }: &Masked, record: &[u8]) -> Result<Vec<u8>> {
        self.records.entry(*fingerprint, &Key::new(detail.key), (&self.nonces, detail.since), record)
    }
}
