//! Checks of runs, locks and policies.

use k8s_openapi::api::coordination::v1::Lease;

use super::diagnosis::{Diagnosis, Invocation, or_ok};
use crate::{
    api::{
        names::LOCK_LABEL,
        policy::RolloutPolicy,
        reference::Kind,
        rollout::RevisionRollout,
        rollout_status::{Phase, WaitReason, Waiting},
    },
    cluster::access::{ApiError, Reader},
    decide::run::rollout::Rollout,
};

/// Whatever keeps the next run from starting.
pub async fn check(
    cluster: &dyn Reader,
    policies: &[RolloutPolicy],
    invocation: &Invocation,
) -> Result<Vec<Diagnosis>, ApiError> {
    let runs: Vec<RevisionRollout> = match cluster.list_typed("").await {
        Err(ApiError::UnknownKind(_)) => return Ok(Vec::new()),
        other => other?,
    };
    let revroll = invocation.revroll();
    let stuck = runs
        .iter()
        .filter(|run| run.phase() != Phase::Aborted)
        .filter_map(|run| {
            let overview = run.overview();
            let is_open_ended = |waiting: &&Waiting| {
                matches!(
                    waiting.reason,
                    WaitReason::Target
                        | WaitReason::Policy
                        | WaitReason::Owner
                        | WaitReason::Outage
                        | WaitReason::Candidate
                        | WaitReason::Cluster
                )
            };
            let why = overview.stall().or(overview
                .waiting
                .filter(is_open_ended)
                .map(|waiting| waiting.message.as_str()))?;
            Some(Diagnosis::warning(
                "runs",
                format!("{} is stuck: {why}", run.name()),
                format!("{revroll} status {}", run.name()),
            ))
        });
    let mut checks: Vec<Diagnosis> = stuck.collect();
    for lock in cluster.list(&Kind::of::<Lease>(), None, LOCK_LABEL).await? {
        if let Some(gone) = lock
            .text("/spec/holderIdentity")
            .filter(|name| !runs.iter().any(|run| run.name() == *name))
        {
            let message = format!(
                "{gone} was deleted, and still holds the lock {}",
                lock.name()
            );
            checks.push(Diagnosis::warning(
                "runs",
                message,
                format!("{revroll} abort {gone}"),
            ));
        }
    }
    for policy in policies {
        let mut conditions = policy.status.iter().flat_map(|status| &status.conditions);
        if let Some(unready) =
            conditions.find(|condition| condition.type_ == "Ready" && condition.status != "True")
        {
            let fix = format!(
                "kubectl{} describe rolloutpolicy {}",
                invocation.flags,
                policy.name()
            );
            checks.push(Diagnosis::warning(
                "runs",
                format!("the policy {}: {}", policy.name(), unready.message),
                fix,
            ));
        }
    }
    Ok(or_ok(
        checks,
        Diagnosis::ok("runs", "no run is halted or stalled"),
    ))
}
