//! When a run goes back, and what there is to take back.

use crate::{
    api::{
        plan::{Action, Change, RollbackVerdict, UNVERIFIED},
        promotion::{ClaimPromotion, PromotionPhase},
        rollout::{RevisionRollout, RevisionRolloutSpec},
        rollout_status::RolloutStatus,
        strategy::OnFailure,
    },
    model::reason::Reason,
};

/// Whether a halted run starts its own rollback now. Only a claim that went wrong calls for one. The rollback itself
/// leaves what cannot be undone.
pub(crate) fn is_due(spec: &RevisionRolloutSpec, status: &RolloutStatus) -> bool {
    let is_wanted = spec.strategy.on_failure == OnFailure::RollBack && spec.target.before.is_none();
    let is_unhealthy = status
        .halt
        .as_ref()
        .is_some_and(|halt| Reason::CohortUnhealthy.is(&halt.reason));
    is_wanted && status.rolled_back_by.is_none() && (status.counts.failed > 0 || is_unhealthy)
}

/// The rollback of the run `name` that an earlier pass or a person has started, if it is still going.
pub(crate) fn under_way<'a>(
    name: &str,
    runs: &'a [RevisionRollout],
) -> Option<&'a RevisionRollout> {
    runs.iter().find(|other| {
        other.spec.target.before.as_deref() == Some(name) && !other.phase().is_stopped()
    })
}

/// Whether the run took the claim off its previous revision, or set out to.
pub fn was_moved(promotion: &ClaimPromotion) -> bool {
    departure(promotion).is_some_and(|(_, previous)| previous != promotion.spec.target.name)
}

/// Also true of a move that leads from an unverified revision back to the previous one, and so leaves nothing to undo.
pub(crate) fn changed_revision(promotion: &ClaimPromotion) -> bool {
    let target = &promotion.spec.target.name;
    departure(promotion).is_some_and(|(from, previous)| from != target || previous != target)
}

/// The revision that the claim was planned from and its previous one, if its move began and was not called off.
fn departure(promotion: &ClaimPromotion) -> Option<(&str, &str)> {
    let status = promotion.status.as_ref()?;
    let previous = status.previous.as_ref()?;
    let called_off = status.phase == PromotionPhase::Held && status.moved_generation.is_none();
    (status.started_at.is_some() && !called_off).then_some((&status.from, &previous.name))
}

/// The revision that the stored changes are counted from, where an unverified move has taken the claim off it.
pub(crate) fn counted_from(promotion: &ClaimPromotion) -> Option<u32> {
    let status = promotion.status.as_ref()?;
    let previous = status.previous.as_ref()?;
    (status.from != previous.name && status.from != promotion.spec.target.name)
        .then_some(previous.revision)
}

/// The stored changes, for people. One that takes an unverified move back is stored with one value on both sides.
pub(crate) fn shown_changes(promotion: &ClaimPromotion) -> impl Iterator<Item = Change> {
    let follows_a_move = counted_from(promotion).is_some();
    promotion
        .plan()
        .into_iter()
        .flat_map(|plan| &plan.changes)
        .map(move |change| {
            let mut shown = change.without_content();
            if follows_a_move && change.action == Action::Update && change.from == change.to {
                shown.from = Some(UNVERIFIED.into());
            }
            shown
        })
}

pub fn rollback_verdict(promotion: &ClaimPromotion) -> RollbackVerdict {
    promotion
        .plan()
        .map(|plan| plan.rollback.verdict)
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn run(target: Value, on_failure: &str, status: Value) -> RevisionRollout {
        let spec = json!({"composition": "postgres", "target": target, "onFailure": on_failure});
        serde_json::from_value(json!({"metadata": {}, "spec": spec, "status": status})).unwrap()
    }

    #[test]
    fn a_run_rolls_itself_back_once_and_only_for_a_claim_that_went_wrong() {
        let (forward, back) = (json!({"revision": 9}), json!({"before": "r8"}));
        for (case, target, on_failure, reason, failed, rolled_back_by, expected) in [
            (
                "a failed claim",
                &forward,
                "RollBack",
                "ProviderError",
                1,
                None,
                true,
            ),
            (
                "a claim fell ill",
                &forward,
                "RollBack",
                "CohortUnhealthy",
                0,
                None,
                true,
            ),
            (
                "only the plan",
                &forward,
                "RollBack",
                "PlanBlocked",
                0,
                None,
                false,
            ),
            (
                "not asked for",
                &forward,
                "Halt",
                "ProviderError",
                1,
                None,
                false,
            ),
            (
                "a rollback itself",
                &back,
                "RollBack",
                "ProviderError",
                1,
                None,
                false,
            ),
            (
                "done before",
                &forward,
                "RollBack",
                "ProviderError",
                1,
                Some("back"),
                false,
            ),
        ] {
            let status = json!({"halt": {"reason": reason}, "counts": {"failed": failed}, "rolledBackBy": rolled_back_by});
            let run = run(target.clone(), on_failure, status);
            assert_eq!(is_due(&run.spec, &run.status.unwrap()), expected, "{case}");
        }
    }

    #[test]
    fn only_an_unfinished_rollback_of_the_same_run_is_under_way() {
        for (before, phase, expected) in [
            ("r9", "Pending", true),
            ("r9", "Progressing", true),
            ("r9", "Halted", false),
            ("r8", "Pending", false),
        ] {
            let runs = [run(
                json!({"before": before}),
                "Halt",
                json!({"phase": phase}),
            )];
            assert_eq!(
                under_way("r9", &runs).is_some(),
                expected,
                "{before} {phase}"
            );
        }
    }
}
