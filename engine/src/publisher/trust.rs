//! What a partner must be trusted not to do, unless noise keeps it from doing so.

use psi_core::policy::{Reveal, Terms};
use psi_core::{Result, error};

use crate::state::dataset::Dataset;

/// Refuses exact figures to a partner that is not trusted with them, and offers the choices.
///
/// `terms` are those in force. `arguments` are what a `psi.grant` that mends them needs after the dataset's name.
pub fn require_noise_or_trust(terms: &Terms, dataset: &Dataset, arguments: &str) -> Result<()> {
    let name = &dataset.description.dataset;
    let grant = |term| format!("SELECT * FROM psi.grant('{name}', {arguments}, {term})");
    let trusting = grant("trust := 'honest'");
    match dataset.description.parameters.reveal {
        Reveal::Aggregate if !terms.honest && terms.epsilon.is_none() => Err(error!(
            NotAllowed,
            "a grant of dataset '{name}' needs noise or trust. The publisher runs {} for noisy figures, which hide \
             each key, or {trusting} for exact ones, from which a partner who tries can spell out its members and \
             their groups",
            grant("epsilon := 1")
        )),
        Reveal::Count if !terms.honest => Err(error!(
            NotAllowed,
            "a grant of dataset '{name}' needs noise or trust. The publisher runs {trusting} for exact counts, from \
             which a partner who tries can work out which keys match. For noisy counts, which hide each key, it \
             publishes with reveal := 'aggregate' and grants with epsilon := 1"
        )),
        _ => Ok(()),
    }
}
