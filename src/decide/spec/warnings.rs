//! What is allowed in a run or a policy, but does less than its writer may think.

use crate::{
    api::{
        rollout::{RevisionRolloutSpec, Target},
        strategy::{OnFailure, Rules},
    },
    model::problem::Problem,
};

/// `rules` include those from the policy.
pub(crate) fn unguarded(rules: &Rules, target: &Target) -> Option<&'static str> {
    let is_bare = rules.cohorts.is_none() && rules.gates.as_ref().is_none_or(Vec::is_empty);
    (is_bare && target.before.is_none()).then_some(
        "the run has no cohorts and no gates, so every claim moves with no probe or approval. If they are to come from a RolloutPolicy, set requirePolicy: true",
    )
}

/// The fields of gates that have no effect. `field` is where the rules stand.
pub(crate) fn idle_in_gates(rules: &Rules, field: &str) -> Vec<Problem> {
    let mut found = Vec::new();
    for (index, gate) in rules.gates.iter().flatten().enumerate() {
        if gate.provider_diff.is_some() && gate.timeout.is_some() {
            let message =
                "has no effect on a providerDiff gate; the run's own timeout limits the wait";
            found.push(Problem::new(
                format!("{field}.gates[{index}].timeout"),
                message,
            ));
        }
    }
    found
}

/// The fields that a rollback passes over.
pub(crate) fn idle_in_rollback(spec: &RevisionRolloutSpec, field: &str) -> Vec<Problem> {
    let given = [
        ("adopt", spec.adopt),
        ("repair", spec.repair),
        ("onFailure", spec.strategy.on_failure == OnFailure::RollBack),
        (
            "windows",
            spec.strategy
                .rules
                .windows
                .as_ref()
                .is_some_and(|windows| !windows.is_empty()),
        ),
    ];
    let idle = given
        .into_iter()
        .filter(|(_, is_given)| *is_given && spec.target.before.is_some());
    idle.map(|(name, _)| Problem::new(format!("{field}.{name}"), "has no effect in a rollback"))
        .collect()
}

/// The fields of a template that only the policy's own runs get. `is_given` says whether the file has one.
pub(crate) fn idle_without_own_runs(is_given: impl Fn(&str) -> bool) -> Vec<Problem> {
    let message = "has no effect under start: Never, since other runs do not take it from a policy; set it in each run";
    let given = ["timeout", "errorGrace", "onBlocked", "onFailure"]
        .into_iter()
        .filter(|name| is_given(name));
    given
        .map(|name| Problem::new(format!("spec.template.{name}"), message))
        .collect()
}
