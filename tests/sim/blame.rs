//! P9 and progress: a good revision never halts, and completes once the faults stop.

use revroll::api::{
    promotion::{ClaimPromotion, PromotionPhase},
    rollout_status::{Phase, WaitReason},
};

use crate::{
    crossplane::revision_of,
    ledger::{Breach, Ledger, require},
    schedule::{Action, ClaimEdit, Fault, Part, PlatformEdit, RunEdit, Schedule},
};

/// Whether another claim could have shown that a failure was an outage.
pub fn has_control(ledger: &Ledger, api: &crate::api::Api, failed: &ClaimPromotion) -> bool {
    let run = &ledger.runs[&failed.spec.rollout.uid];
    ledger.promotions_of(run).any(|other| {
        let is_idle = other.phase() == PromotionPhase::Planned
            && !crate::ledger::slots(run)
                .iter()
                .any(|slot| slot == other.name());
        let Some(claim) = api.get(&other.spec.claim.kind, &other.spec.claim.name) else {
            return false;
        };
        // One that is on the target and not verified could fail for the revision's sake too.
        let is_unmoved = is_idle
            && !other.spec.repair
            && !run.is_rollback()
            && revision_of(&claim) != Some(&other.spec.target.name);
        is_unmoved || other.phase() == PromotionPhase::Verified
    })
}

pub fn only_the_revision(ledger: &Ledger, schedule: &Schedule) -> Result<(), Breach> {
    let count = |wanted: &dyn Fn(Action) -> bool| {
        schedule
            .steps
            .iter()
            .filter(|step| wanted(step.then))
            .count()
    };
    let has = |wanted: &dyn Fn(Action) -> bool| count(wanted) > 0;
    let outages = count(&|action| {
        matches!(
            action,
            Action::Platform(PlatformEdit::Outage(Part::Database | Part::Function))
        )
    });
    let is_claim_edit = |action| matches!(action, Action::Claim(_, edit) if !matches!(edit, ClaimEdit::Resize | ClaimEdit::Window | ClaimEdit::Customise));
    let has_stale_cache =
        has(&|action| matches!(action, Action::Fault(Fault::Stall(_) | Fault::Rewind(..))));
    // What looks exactly like a bad revision: one claim's own outage, an outage with nobody to compare with or one that
    // comes and goes between the probes, and a provider that takes longer than `timeout` because the clock has jumped.
    let is_lookalike = has(&|action| {
        matches!(
            action,
            Action::Claim(_, ClaimEdit::Outage) | Action::Fault(Fault::Jump(1..))
        )
    }) || (outages > 0
        && (ledger.has_failed_alone || outages > 2 || has(&is_claim_edit) || has_stale_cache));
    if ledger
        .qualities
        .values()
        .any(|quality| quality.flaw.is_some())
        || is_lookalike
    {
        return Ok(());
    }
    let is_tampered = has(&|action| matches!(action, Action::Run(_, RunEdit::DeleteTarget)));
    for run in ledger.runs.values() {
        let Some(halt) = run.status.as_ref().and_then(|status| status.halt.as_ref()) else {
            continue;
        };
        let was_opened = run
            .status
            .iter()
            .flat_map(|status| &status.cohorts)
            .any(|cohort| cohort.name == halt.cohort && cohort.opened_at.is_some());
        // A rollback's target is what the earlier run recorded, and that goes with the run.
        let has_lost_its_record = ledger.runs.values().any(|earlier| {
            run.spec.target.before.as_deref() == Some(earlier.name())
                && earlier.metadata.deletion_timestamp.is_some()
        });
        let is_fair = match halt.reason.as_str() {
            // These say that the run cannot do its job, and blame no revision.
            "Escaped" | "RollbackUnsafe" => true,
            "TargetChanged" => is_tampered || has_lost_its_record,
            "EmptyCohort" => !was_opened || ledger.deserted.contains(&run.run_ref().uid),
            _ => false,
        };
        require(
            is_fair,
            "P9",
            &format!("a good revision halted with {}", halt.reason),
        )?;
    }
    require(
        is_tampered || !ledger.has_failure,
        "P9",
        "a claim failed on a good revision",
    )?;
    // Only a cohort whose claims are gone for good needs a person.
    let loses_claims = has(&|action| {
        matches!(
            action,
            Action::Claim(
                _,
                ClaimEdit::Delete | ClaimEdit::Create(_) | ClaimEdit::Pin(_) | ClaimEdit::Automate
            ) | Action::Run(..)
        )
    });
    let is_helped = ledger
        .rescues
        .iter()
        .all(|reason| *reason == WaitReason::Candidate && loses_claims);
    require(
        is_helped,
        "liveness",
        "a good revision needed a person after the faults had stopped",
    )?;
    let is_steered = has(
        &|action| matches!(action, Action::Run(_, edit) if !matches!(edit, RunEdit::Suspend | RunEdit::Resume | RunEdit::Approve)),
    );
    let is_over = |phase| matches!(phase, Phase::Completed | Phase::Halted);
    require(
        is_steered
            || !ledger.rescues.is_empty()
            || ledger.runs.values().all(|run| is_over(run.phase())),
        "liveness",
        "a good revision did not complete",
    )
}
