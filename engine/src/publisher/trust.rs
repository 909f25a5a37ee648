//! What a partner must be trusted not to do, unless noise keeps it from doing so.

use psi_core::policy::{Reveal, Terms};
use psi_core::{Result, error};

use crate::state::dataset::Dataset;

/// Refuses figures to a partner that could work out more from them and is not trusted not to. It offers the choices.
///
/// `terms` are those in force. `arguments` are what a `psi.grant` that mends them needs after the dataset's name.
pub fn require_noise_or_trust(terms: &Terms, dataset: &Dataset, arguments: &str) -> Result<()> {
    let reveal = dataset.description.parameters.reveal;
    let is_circuit = dataset.protocol()?.is_circuit();
    if reveal == Reveal::Matches || terms.honest || (is_circuit && terms.epsilon.is_some()) {
        return Ok(());
    }
    let name = &dataset.description.dataset;
    let grant = |term| format!("SELECT * FROM psi.grant('{name}', {arguments}, {term})");
    let trusting = grant("trust := 'honest'");
    let risk = match reveal {
        Reveal::Count => "work out which keys match",
        _ => "spell out its members and their groups",
    };
    if is_circuit {
        return Err(error!(
            NotAllowed,
            "a grant of dataset '{name}' needs noise or trust. The publisher runs {} for noisy figures, which hide each \
             key, or {trusting} for exact ones, from which a partner who tries can {risk}",
            grant("epsilon := 1")
        ));
    }
    Err(error!(
        NotAllowed,
        "a grant of dataset '{name}' needs noise or trust, and protocol '{}' has no noise that holds against altered \
         software. The publisher runs {trusting} for a partner that will not try to {risk}. For noisy figures, which hide \
         each key, it publishes with protocol := 'circuit' and grants with epsilon := 1",
        dataset.description.protocol
    ))
}
