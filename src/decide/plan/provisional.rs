//! When a plan is made again rather than stored, since a restart or an outage may have shaped it.

use crate::{
    api::{blame::LastRun, duration::Duration, promotion::HoldReason, rollout::RevisionRollout},
    decide::plan::run_plan::{ClaimPlan, RunPlan, Verdict},
    model::reason::Reason,
};

/// A healthy claim is often unsynced for a moment, which should not make it a holdout.
pub const LONGEST_BLIP: Duration = Duration::from_secs(6);

/// Why this claim's plan should not be stored yet. `waited` is how long such trouble has been seen.
pub(crate) fn of_claim(claim: &ClaimPlan, grace: Duration, waited: Duration) -> Option<String> {
    let preview = &claim.preview;
    let would_go = claim.hold.as_ref().is_none_or(|hold| {
        matches!(
            hold.reason,
            HoldReason::Conflict | HoldReason::UnhealthyBefore
        )
    });
    let is_outage = preview.is_provisional && preview.current_fails_too;
    let may_pass = preview.is_provisional
        || (preview.current_fails_too && claim.verdict() == Verdict::Blocked);
    (would_go && (is_outage || (may_pass && waited < grace))).then(|| {
        format!(
            "{}: {}",
            claim.claim,
            claim
                .why()
                .map_or("its plan is not final yet", |(_, message)| message)
        )
    })
}

/// The same for a whole run. A few unhealthy claims are held, and tried again while the run lasts.
pub(crate) fn of_run(run: &RevisionRollout, plan: &RunPlan, waited: Duration) -> Option<String> {
    let grace = run.spec.strategy.error_grace;
    let is_futile = plan
        .halt
        .as_ref()
        .is_some_and(|halt| Reason::EmptyCohort.is(&halt.reason))
        || plan
            .claims
            .iter()
            .all(|claim| claim.verdict() != Verdict::Pass);
    let unhealthy = |claim: &ClaimPlan| {
        let is_held = claim
            .hold
            .as_ref()
            .is_some_and(|hold| hold.reason == HoldReason::UnhealthyBefore);
        let last_run = claim
            .legacy
            .last_run
            .filter(|_| claim.legacy.broken && !run.is_rollback() && !run.spec.repair);
        let patience = match last_run {
            Some(LastRun::Completed) => grace,
            None if is_held && is_futile => grace,
            None if !is_held => Duration::ZERO,
            _ => grace.min(LONGEST_BLIP),
        };
        (waited < patience).then(|| format!("{} is unhealthy, and may recover", claim.claim))
    };
    plan.claims
        .iter()
        .find_map(|claim| of_claim(claim, grace, waited).or_else(|| unhealthy(claim)))
}
