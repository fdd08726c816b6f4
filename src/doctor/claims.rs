//! Checks that every claim is listed, pinned, and on a revision of its own Composition.

use std::collections::BTreeMap;

use super::diagnosis::{Diagnosis, Invocation, or_ok};
use crate::{
    api::{
        policy::RolloutPolicy,
        reference::ObjectRef,
        text::{counted, some_of},
    },
    crossplane::inventory::Inventory,
    decide::policy::pins::would_jump,
    model::{
        claim::Claim,
        findings::{FindingKind, findings},
    },
};

pub fn check(
    inventory: &Inventory,
    policies: &[RolloutPolicy],
    invocation: &Invocation,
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
    checks.extend(automatic(&claims, policies, invocation));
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
    invocation: &Invocation,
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
                invocation.flags
            ),
            (None, false) => format!(
                "{} init {composition} --only policy | kubectl{} apply -f -",
                invocation.revroll(),
                invocation.flags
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
