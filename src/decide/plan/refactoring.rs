//! What keeps a claim from a change of keys or of Composition, beyond what keeps it from any move.

use super::holds::Hold;
use crate::{
    api::{
        promotion::HoldReason,
        rollout::RevisionRollout,
        selector::{Labels, as_query, has_all},
    },
    model::{
        claim::{Claim, Declarations},
        health::Trouble,
        inspection::Preview,
        reason::Reason,
    },
};

/// `composition` is the one that the claim's ref would be set to.
pub(super) fn hold(
    claim: &Claim,
    declared: &Declarations,
    composition: Option<&str>,
    preview: &Preview,
) -> Option<Hold> {
    if declared.mentions_pause && !preview.record.rekeys.is_empty() {
        let message = "it sets crossplane.io/paused to something other than true, which would lift the pause that moving a key needs";
        return Some(Hold::new(HoldReason::Paused, message));
    }
    composition.filter(|wanted| claim.composition() != Some(wanted))?;
    let manager = declared.composition_manager.as_ref()?;
    Some(Hold::new(
        HoldReason::ManagedElsewhere,
        format!("{manager} declares its Composition, and would take a change back"),
    ))
}

/// Crossplane reads a selector only once, but it still says what the owner wants. A revision has its Composition's labels.
pub(super) fn unselected(
    declared: &Declarations,
    composition: &str,
    labels: &Labels,
) -> Option<String> {
    let selector = &declared.composition_selector;
    (!has_all(labels, selector)).then(|| {
        format!(
            "it selects Compositions by {}, which {composition} lacks",
            as_query(selector)
        )
    })
}

/// The Composition that a claim's ref is set to as it goes to a revision of `owner`, if it is set at all. Crossplane
/// would overwrite it with an enforced one.
pub(crate) fn new_ref<'a>(
    run: &RevisionRollout,
    owner: &'a str,
    enforced: Option<&str>,
) -> Option<&'a str> {
    (run.spec.changes_composition() && enforced.is_none_or(|enforced| enforced == owner))
        .then_some(owner)
}

/// A rollback still takes the claim to its previous revision.
pub(crate) fn enforcement(run: &RevisionRollout, enforced: Option<&str>) -> Option<Trouble> {
    let destination = run.spec.destination();
    let enforced = enforced.filter(|name| {
        run.spec.changes_composition() && !run.is_rollback() && *name != destination
    })?;
    let message = format!(
        "its XRD enforces the Composition {enforced}. Remove enforcedCompositionRef, or pin the claims and set it to {destination}"
    );
    Some(Trouble::new(Reason::CannotCompose, message))
}
