//! Which cohort of a run, or wave of a fleet, a person can approve, and the object that does it.

use super::rollout::Rollout;
use crate::api::{
    approval::{ApprovedRun, RolloutApproval, RolloutApprovalSpec},
    names::{COHORT_LABEL, ROLLOUT_LABEL},
    rollout_status::{CohortStatus, WaitReason},
    selector::Labels,
    text::unique_name,
};

/// The named batch, or else the one that is waited for. It must need an approval and have none.
pub(crate) fn choose<R: Rollout>(run: &R, named: Option<&str>) -> Result<CohortStatus, String> {
    let (name, overview, noun) = (run.name(), run.overview(), R::BATCH);
    if overview.batches.is_empty() {
        return Err(format!(
            "{name} has not planned its claims yet, so there is no plan to approve"
        ));
    }
    // A cohort that a claim has joined since it opened is waited for again.
    let awaited = overview
        .waiting
        .filter(|waiting| waiting.reason == WaitReason::Approval);
    let is_awaited = |batch: &&CohortStatus| {
        awaited.is_some_and(|waiting| waiting.subject == batch.name)
            && named.is_none_or(|named| named == batch.name)
    };
    if let Some(batch) = overview.batches.iter().find(is_awaited) {
        return Ok(batch.clone());
    }
    let mut closed = overview.batches.iter().filter(|batch| {
        run.needs_approval(&batch.name)
            && batch.approved_by.is_none()
            && batch.opened_at.is_none()
            && !batch.phase.is_stopped()
    });
    let Some(next) = closed.clone().next() else {
        return Err(format!("no {noun} of {name} needs an approval"));
    };
    match named {
        None if overview.waits_for(WaitReason::Approval) => Ok(next.clone()),
        None => Err(format!(
            "{name} is not waiting for an approval yet; `--{noun} {}` gives one ahead",
            next.name
        )),
        Some(named) => closed
            .find(|batch| batch.name == named)
            .cloned()
            .ok_or_else(|| {
                format!(
                    "{name} has no {noun} {named:?} that needs an approval; the next is {}",
                    next.name
                )
            }),
    }
}

pub(crate) fn approval<R: Rollout>(
    run: &R,
    batch: &CohortStatus,
    approver: &str,
) -> RolloutApproval {
    let of = run.run_ref();
    let identity = format!("{}/{}/{}/{approver}", of.uid, batch.name, batch.plan_digest);
    let mut approval = RolloutApproval::new(
        &unique_name(&format!("{}-{}", of.name, batch.name), &identity, 63),
        RolloutApprovalSpec {
            rollout: ApprovedRun {
                kind: R::KIND,
                name: of.name.clone(),
                uid: of.uid,
            },
            cohort: batch.name.clone(),
            plan_digest: batch.plan_digest.clone(),
            approver: approver.to_owned(),
        },
    );
    let labels = [
        (ROLLOUT_LABEL.to_owned(), of.name),
        (COHORT_LABEL.to_owned(), batch.name.clone()),
    ];
    approval.metadata.labels = Some(Labels::from(labels));
    approval.metadata.owner_references = run.owner_ref(&()).map(|owner| vec![owner]);
    approval
}
