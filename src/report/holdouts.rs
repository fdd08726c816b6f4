//! Who stayed behind in a run, and why.

use serde::Serialize;

use super::table::Table;
use crate::{
    api::{
        plan::Action,
        promotion::{ClaimPromotion, HoldReason, PromotionPhase},
        reference::ObjectRef,
        rollout::RevisionRollout,
    },
    decide::plan::holds::remedy,
    model::findings::Revisions,
};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Holdout {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    /// The number of the revision that the run left it on. `None` if it had none, or that revision is gone.
    pub revision: Option<u32>,
    pub reason: HoldReason,
    pub message: String,
    pub cohort: String,
    /// What clears the reason. A new run then collects the claim.
    pub next_step: String,
    #[serde(skip)]
    pub claim: ObjectRef,
    /// The name of the revision that it was to move to.
    #[serde(skip)]
    pub target: String,
    /// The move would delete a resource unless its key is rewritten first, or that cannot be ruled out.
    #[serde(skip)]
    pub moves_keys: bool,
}

/// The held claims, and those that a stopped run will never start.
pub fn holdouts(
    run: &RevisionRollout,
    promotions: &[ClaimPromotion],
    revisions: &Revisions,
) -> Vec<Holdout> {
    let mut holdouts: Vec<Holdout> = promotions
        .iter()
        .filter_map(|one| Holdout::of(run, one, revisions))
        .collect();
    holdouts
        .sort_by(|a, b| (a.reason, &a.namespace, &a.name).cmp(&(b.reason, &b.namespace, &b.name)));
    holdouts
}

impl Holdout {
    pub fn of(
        run: &RevisionRollout,
        promotion: &ClaimPromotion,
        revisions: &Revisions,
    ) -> Option<Self> {
        let status = promotion.status.clone().unwrap_or_default();
        let (reason, message) = match status.hold_reason() {
            Some(reason) => (reason, status.message),
            None if status.phase == PromotionPhase::Planned && run.phase().is_stopped() => (
                HoldReason::RolloutStopped,
                format!("the run was {} before this claim's turn", run.phase()),
            ),
            None => return None,
        };
        let (claim, target) = (
            promotion.spec.claim.clone(),
            promotion.spec.target.name.clone(),
        );
        let plan = status.plan.unwrap_or_default();
        let moves_keys = plan
            .changes
            .iter()
            .any(|change| change.action == Action::Move)
            || !(run.spec.moved.is_empty() || plan.has_fingerprints());
        let holder = status.held_by.as_ref().unwrap_or(&claim);
        let recorded = status
            .previous
            .filter(|previous| previous.name == status.from)
            .map(|from| from.revision);
        Some(Self {
            kind: claim.kind.clone(),
            namespace: claim.namespace.clone(),
            name: claim.name.clone(),
            revision: revisions
                .get(&status.from)
                .map(|revision| revision.number)
                .or(recorded),
            reason,
            message,
            cohort: promotion.spec.cohort.clone(),
            next_step: remedy(reason, holder, &target, run.name())
                .unwrap_or_else(|| advice(run, reason, &claim)),
            claim,
            target,
            moves_keys,
        })
    }
}

/// For the reasons that no command of the owner's lifts.
fn advice(run: &RevisionRollout, reason: HoldReason, claim: &ObjectRef) -> String {
    let (object, name) = (claim.kubectl_args(), run.name());
    match reason {
        HoldReason::Deleting => "nothing; it is going away".to_owned(),
        HoldReason::Rekeying
        | HoldReason::Unbound
        | HoldReason::UnhealthyBefore
        | HoldReason::ParentUnavailable => {
            format!("kubectl describe {object}")
        }
        HoldReason::Inaccessible => "revroll doctor".to_owned(),
        HoldReason::PlanTooLarge => "spread the change over several revisions".to_owned(),
        HoldReason::NotSelected => "add a cohort that selects it".to_owned(),
        HoldReason::PlanBlocked => {
            "allow the change in a providerDiff gate, or fix the revision".to_owned()
        }
        HoldReason::RollbackUnsafe => {
            format!(
                "revroll rollback {} --allow-unsafe {claim}",
                run.spec.target.before.as_deref().unwrap_or(name)
            )
        }
        HoldReason::RolloutStopped => format!("revroll status {name}"),
        _ => format!("revroll retry {name}"),
    }
}

pub fn table(holdouts: &[Holdout]) -> Table {
    let mut table = Table::new(&["NAMESPACE", "NAME", "REVISION", "REASON", "MESSAGE"]).wide(&[
        "KIND",
        "COHORT",
        "NEXT-STEP",
    ]);
    for holdout in holdouts {
        table.row([
            &holdout.namespace.clone().unwrap_or_default(),
            &holdout.name,
            &holdout
                .revision
                .map(|number| number.to_string())
                .unwrap_or_default(),
            &holdout.reason.to_string(),
            &holdout.message,
            &holdout.kind,
            &holdout.cohort,
            &holdout.next_step,
        ]);
    }
    table
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::report::samples::{promotion, run};

    #[test]
    fn a_planned_claim_is_a_holdout_only_once_the_run_has_stopped() {
        let promotions = [
            promotion("waiting", json!({"phase": "Planned"})),
            promotion(
                "custom",
                json!({"phase": "Held", "reason": "Conflict", "message": "its own policy"}),
            ),
            promotion("broken", json!({"phase": "Failed", "reason": "Conflict"})),
        ];
        let reasons = |phase: &str| -> Vec<HoldReason> {
            let found = holdouts(
                &run(json!({"phase": phase})),
                &promotions,
                &Revisions::new(),
            );
            found.iter().map(|holdout| holdout.reason).collect()
        };
        assert_eq!(reasons("Progressing"), [HoldReason::Conflict]);
        assert_eq!(
            reasons("Halted"),
            [HoldReason::Conflict, HoldReason::RolloutStopped]
        );
    }

    #[test]
    fn a_conflict_comes_with_the_command_that_accepts_it() {
        let held = [promotion(
            "ledger",
            json!({"phase": "Held", "reason": "Conflict"}),
        )];
        let holdout = holdouts(&run(json!({})), &held, &Revisions::new()).remove(0);
        assert_eq!(holdout.revision, Some(8));
        assert_eq!(
            holdout.next_step,
            "revroll accept database.example.org/ledger -n shop postgres-new"
        );
    }
}
