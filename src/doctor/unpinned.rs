//! Names what can change each Composition's claims although they are pinned, and whether anything stands guard.

use super::diagnosis::Diagnosis;
use crate::{
    api::{
        policy::{Guard, RolloutPolicy},
        text::some_of,
    },
    cluster::access::{ApiError, Reader, if_served},
    crossplane::{
        inventory::Inventory,
        revision::{active_functions, function_kind},
    },
    model::{
        claim::Claim,
        object::Object,
        package::Package,
        unpinned::{self, UnpinnedInput},
    },
};

const TOPIC: &str = "inputs";

pub(super) async fn check(
    cluster: &dyn Reader,
    inventory: &Inventory,
    policies: &[RolloutPolicy],
) -> Result<Vec<Diagnosis>, ApiError> {
    let claims: Vec<Claim> = inventory.roster.claims().collect();
    let functions = if_served(cluster.list(&function_kind(), None, "").await)?;
    let by_composition = inventory.unpinned(&claims, &active_functions(cluster).await?);
    let checks = by_composition
        .iter()
        .filter(|(_, inputs)| !inputs.is_empty())
        .flat_map(|(composition, inputs)| {
            let policy = policies.iter().find(|policy| policy.name() == composition);
            let called = functions
                .iter()
                .filter(|function| unpinned::functions(inputs).any(|name| name == function.name()));
            [of_composition(composition, inputs, policy)]
                .into_iter()
                .chain(called.filter_map(follows_a_tag))
                .chain(policy.and_then(drifted))
        });
    Ok(checks.collect())
}

fn of_composition(
    name: &str,
    inputs: &[UnpinnedInput],
    policy: Option<&RolloutPolicy>,
) -> Diagnosis {
    let kinds = inputs.chunk_by(|one, other| one.kind == other.kind);
    let message = format!(
        "{name}: a pin does not hold {}",
        kinds.map(some_of).collect::<Vec<String>>().join("; ")
    );
    let is_unguarded = unpinned::functions(inputs).next().is_some()
        && policy.is_some_and(|policy| policy.spec.guard_functions != Guard::Deny);
    if is_unguarded {
        let fix = format!(
            "set guardFunctions: Deny in the RolloutPolicy {name}, and roll new code out with `revroll stamp`"
        );
        Diagnosis::warning(TOPIC, message, fix)
    } else {
        Diagnosis::ok(TOPIC, message)
    }
}

/// No edit of the Function brings such code, so no admission policy sees it come.
fn follows_a_tag(function: &Object) -> Option<Diagnosis> {
    let package = Package(function.text("/spec/package")?);
    (function.text("/spec/packagePullPolicy") == Some("Always") && package.digest().is_none()).then(
        || {
            let message = format!(
                "the Function {} runs whatever is pushed as {}",
                function.name(),
                package.0
            );
            Diagnosis::warning(
                TOPIC,
                message,
                "name its package by digest, or remove packagePullPolicy: Always",
            )
        },
    )
}

fn drifted(policy: &RolloutPolicy) -> Option<Diagnosis> {
    let mut conditions = policy.status.as_ref()?.conditions.iter();
    let found =
        conditions.find(|condition| condition.type_ == "Drifted" && condition.status != "False")?;
    Some(Diagnosis::warning(
        TOPIC,
        format!("{}: {}", policy.name(), found.message),
        "see `revroll docs pinned-claims-changed`",
    ))
}
