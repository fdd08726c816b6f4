//! Checks of what is running: functions, claims, policies and runs.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::coordination::v1::Lease;

use super::Diagnosis;
use crate::{
    api::{
        names::LOCK_LABEL,
        policy::RolloutPolicy,
        reference::{Kind, ObjectRef},
        rollout::RevisionRollout,
        rollout_status::Phase,
        text::{counted, some_of},
    },
    cli::Connection,
    cluster::access::{ApiError, Reader},
    crossplane::{
        inventory::Inventory,
        revision::{Revision, active_functions},
    },
    decide::policy::{pins::would_jump, support::newest_first},
    model::{
        claim::Claim,
        findings::{FindingKind, findings},
    },
    report::status::stall,
};

/// Every Function that a revision in use, or the newest of a Composition in use, calls.
pub async fn functions(
    cluster: &dyn Reader,
    inventory: &Inventory,
) -> Result<Vec<Diagnosis>, ApiError> {
    let claims: Vec<Claim> = inventory.roster.claims().collect();
    let compositions: BTreeSet<&str> = claims.iter().filter_map(Claim::composition).collect();
    let newest = compositions
        .iter()
        .filter_map(|name| newest_first(&inventory.revisions, name).first().copied());
    let names: BTreeSet<&str> = claims
        .iter()
        .filter_map(Claim::current)
        .chain(newest.map(|one| one.name.as_str()))
        .collect();
    let mut callers: BTreeMap<String, &str> = BTreeMap::new();
    for name in names {
        let revision = Revision::get(cluster, name)
            .await?
            .filter(Revision::is_pipeline);
        let steps = revision
            .iter()
            .flat_map(|revision| revision.object.items("/spec/pipeline"));
        callers.extend(
            steps.filter_map(|step| Some((step["functionRef"]["name"].as_str()?.to_owned(), name))),
        );
    }
    let active = active_functions(cluster).await?;
    let trouble = callers.iter().filter_map(|(function, caller)| {
        let why = match active.get(function) {
            None => "is not installed",
            Some(revision) if revision.text("/status/endpoint").is_none() => "has no endpoint yet",
            Some(revision) => {
                let is_false = |kind: &&str| {
                    revision
                        .condition(kind)
                        .is_some_and(|found| found.status == "False")
                };
                ["Healthy", "RuntimeHealthy", "RevisionHealthy"]
                    .into_iter()
                    .find(is_false)
                    .map(|_| "is not healthy")?
            }
        };
        let fix = format!("kubectl describe function.pkg.crossplane.io {function}");
        Some(Diagnosis::problem(
            "functions",
            format!("{function}, which {caller} calls, {why}"),
            fix,
        ))
    });
    Ok(or_ok(
        trouble.collect(),
        Diagnosis::ok(
            "functions",
            format!(
                "{} in use, each with an endpoint",
                counted(callers.len(), "function")
            ),
        ),
    ))
}

pub fn claims(
    inventory: &Inventory,
    policies: &[RolloutPolicy],
    connection: &Connection,
) -> Vec<Diagnosis> {
    let claims: Vec<Claim> = inventory.roster.claims().collect();
    let unlisted = inventory.unlisted.iter().map(|unlisted| {
        let message = format!("cannot list {}: {}", unlisted.kind, unlisted.error);
        Diagnosis::problem(
            "claims",
            message,
            "check that its XRD is established, and that you may list it",
        )
    });
    let mut checks: Vec<Diagnosis> = unlisted.collect();
    checks.extend(automatic(&claims, policies, connection));
    for (kind, what) in [
        (
            FindingKind::MissingRevision,
            "on a revision that does not exist",
        ),
        (
            FindingKind::ForeignRevision,
            "on another Composition's revision",
        ),
    ] {
        let has_it = |claim: &&Claim| {
            findings(claim, &inventory.revisions)
                .iter()
                .any(|found| found.reason == kind)
        };
        let affected: Vec<&ObjectRef> =
            claims.iter().filter(has_it).map(Claim::reference).collect();
        if !affected.is_empty() {
            let fix = "set compositionRevisionRef to a revision of the claim's own Composition";
            checks.push(Diagnosis::warning(
                "claims",
                format!("{what}: {}", some_of(&affected)),
                fix,
            ));
        }
    }
    or_ok(
        checks,
        Diagnosis::ok(
            "claims",
            format!("{}, none on Automatic", counted(claims.len(), "claim")),
        ),
    )
}

fn automatic(
    claims: &[Claim],
    policies: &[RolloutPolicy],
    connection: &Connection,
) -> Vec<Diagnosis> {
    let mut groups: BTreeMap<(&str, Option<&str>), Vec<&ObjectRef>> = BTreeMap::new();
    for claim in claims.iter().filter(|claim| would_jump(claim)) {
        if let Some(composition) = claim.composition() {
            groups
                .entry((composition, claim.manager()))
                .or_default()
                .push(claim.reference());
        }
    }
    let check = |((composition, manager), claims): ((&str, Option<&str>), Vec<&ObjectRef>)| {
        let fix = match (
            manager,
            policies
                .iter()
                .any(|policy| policy.name() == composition && policy.spec.pin),
        ) {
            (Some(manager), _) => {
                format!("remove compositionUpdatePolicy from the manifests that {manager} applies")
            }
            (None, true) => format!(
                "kubectl{} describe rolloutpolicy {composition}",
                connection.flags()
            ),
            (None, false) => format!(
                "{} init {composition} --only policy | kubectl{} apply -f -",
                connection.invocation(),
                connection.flags()
            ),
        };
        let count = counted(claims.len(), "claim");
        Diagnosis::warning(
            "claims",
            format!(
                "{composition} has {count} on Automatic: {}",
                some_of(&claims)
            ),
            fix,
        )
    };
    groups.into_iter().map(check).collect()
}

/// Whatever keeps the next run from starting.
pub async fn runs(
    cluster: &dyn Reader,
    policies: &[RolloutPolicy],
    connection: &Connection,
) -> Result<Vec<Diagnosis>, ApiError> {
    let runs: Vec<RevisionRollout> = match cluster.list_typed("").await {
        Err(ApiError::UnknownKind(_)) => return Ok(Vec::new()),
        other => other?,
    };
    let revroll = connection.invocation();
    let stuck = runs
        .iter()
        .filter(|run| run.phase() != Phase::Aborted)
        .filter_map(|run| {
            Some(Diagnosis::warning(
                "runs",
                format!("{} is stuck: {}", run.name(), stall(run)?),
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
                connection.flags(),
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

fn or_ok(findings: Vec<Diagnosis>, ok: Diagnosis) -> Vec<Diagnosis> {
    if findings.is_empty() {
        vec![ok]
    } else {
        findings
    }
}
