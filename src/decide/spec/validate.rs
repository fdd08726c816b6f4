//! The mistakes that can be found in a run without a cluster.

use super::{rules::RunRules, validate_allow, validate_gates, validate_moved};
use crate::{
    api::{
        duration::Duration,
        number::Amount,
        policy::{RolloutPolicy, RolloutPolicySpec},
        rollout::{RevisionRollout, RevisionRolloutSpec},
        selector::{Operator, Selector},
        strategy::{Cohort, MAX_IN_FLIGHT, Rules, Strategy},
    },
    decide::spec::rules::{ONLY_COHORT, effective_rules, from_policy},
    model::problem::Problem,
};

pub fn problems(spec: &RevisionRolloutSpec) -> Vec<Problem> {
    let mut problems = strategy_problems(&spec.strategy, "spec");
    let target = &spec.target;
    let ways = [&target.name, &target.digest, &target.before]
        .into_iter()
        .flatten()
        .count()
        + usize::from(target.revision.is_some())
        + usize::from(target.match_labels.is_some());
    if ways != 1 {
        problems.push(Problem::new(
            "spec.target",
            "give exactly one of revision, name, matchLabels, digest and before",
        ));
    }
    problems.extend(validate_moved::problems(&spec.moved));
    if target.before.is_some() && !spec.moved.is_empty() {
        problems.push(Problem::new(
            "spec.moved",
            "a rollback moves keys back by itself; remove this",
        ));
    }
    if target.before.is_none() && !spec.allow_unsafe.is_empty() {
        problems.push(Problem::new(
            "spec.allowUnsafe",
            "only a rollback, which sets target.before, can have this",
        ));
    }
    problems
}

/// Why a run that requires a policy cannot start yet.
pub(crate) fn missing_policy(
    spec: &RevisionRolloutSpec,
    policy: Option<&RolloutPolicy>,
) -> Option<Problem> {
    (spec.require_policy && policy.is_none()).then(|| {
        let message = format!(
            "there is no RolloutPolicy {}, and the run requires it; apply it",
            spec.composition
        );
        Problem::new("spec.requirePolicy", message)
    })
}

/// Fills in what the run takes from its policy, and returns the mistakes of the whole.
pub(crate) fn take_policy(
    run: &mut RevisionRollout,
    policy: Option<&RolloutPolicy>,
) -> Vec<Problem> {
    run.status.get_or_insert_default().inherited = from_policy(&run.spec.strategy.rules, policy);
    let mut spec = run.spec.clone();
    spec.strategy.rules = effective_rules(run);
    [
        problems(&spec),
        gates_without_cohorts(&spec.strategy.rules, "spec"),
    ]
    .concat()
}

/// The gates that name a cohort, in rules that have none and can take none from a policy any more.
pub(crate) fn gates_without_cohorts(rules: &Rules, field: &str) -> Vec<Problem> {
    match rules.cohorts {
        Some(_) => Vec::new(),
        None => unknown_cohorts(rules, &[Cohort::of_all(ONLY_COHORT)], field),
    }
}

pub(crate) fn unknown_cohorts(rules: &Rules, cohorts: &[Cohort], field: &str) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (index, gate) in rules.gates.iter().flatten().enumerate() {
        for unknown in gate
            .cohorts
            .iter()
            .flatten()
            .filter(|name| !cohorts.iter().any(|known| known.name == **name))
        {
            let message =
                format!("there is no cohort {unknown}, so the gate would not run where you expect");
            problems.push(Problem::new(
                format!("{field}.gates[{index}].cohorts"),
                message,
            ));
        }
    }
    problems
}

pub fn policy_problems(spec: &RolloutPolicySpec) -> Vec<Problem> {
    let ceaseless = spec.recheck.filter(|every| *every == Duration::ZERO);
    spec.template
        .iter()
        .flat_map(|template| strategy_problems(template, "spec.template"))
        .chain(ceaseless.map(|_| {
            Problem::new(
                "spec.recheck",
                "must be longer than 0, such as 1h; omit it for no rechecks",
            )
        }))
        .collect()
}

/// `field` is where the strategy stands, such as `spec.template`.
pub fn strategy_problems(strategy: &Strategy, field: &str) -> Vec<Problem> {
    let mut problems: Vec<Problem> = Vec::new();
    let rules = &strategy.rules;
    RunRules::compile(rules, field, &mut problems);
    if strategy.timeout == Duration::ZERO {
        problems.push(Problem::new(
            format!("{field}.timeout"),
            "no claim can converge in no time; try 30m",
        ));
    }
    if rules.cohorts.as_ref().is_some_and(Vec::is_empty) {
        problems.push(Problem::new(
            format!("{field}.cohorts"),
            "an empty list moves no claim; add a cohort or omit it",
        ));
    }
    problems.extend(duplicates(
        field,
        "cohorts",
        rules.cohorts.iter().flatten().map(|cohort| &cohort.name),
    ));
    problems.extend(duplicates(
        field,
        "conflicts",
        rules.conflicts.iter().flatten().map(|rule| &rule.name),
    ));
    problems.extend(duplicates(
        field,
        "gates",
        rules.gates.iter().flatten().map(|gate| &gate.name),
    ));
    problems.extend(duplicates(
        field,
        "rules",
        rules.rules.iter().flatten().map(|rule| &rule.name),
    ));
    problems.extend(duplicates(
        field,
        "measures",
        rules.measures.iter().flatten().map(|measure| &measure.name),
    ));
    for (index, cohort) in rules.cohorts.iter().flatten().enumerate() {
        problems.extend(cohort_problems(
            cohort,
            &format!("{field}.cohorts[{index}]"),
        ));
    }
    problems.extend(gate_problems(rules, field));
    problems.extend(
        rules
            .probes
            .iter()
            .flat_map(|probes| validate_gates::probes_problems(probes, &format!("{field}.probes"))),
    );
    problems
}

pub(crate) fn duplicates<'a>(
    field: &str,
    list: &str,
    names: impl Iterator<Item = &'a String>,
) -> Vec<Problem> {
    let names: Vec<&String> = names.collect();
    let repeated = names
        .iter()
        .enumerate()
        .filter(|(index, name)| names[..*index].contains(name));
    repeated
        .map(|(index, name)| {
            Problem::new(
                format!("{field}.{list}[{index}].name"),
                format!("{name} is used twice"),
            )
        })
        .collect()
}

fn cohort_problems(cohort: &Cohort, field: &str) -> Vec<Problem> {
    let selectors = [
        ("selector", &cohort.selector),
        ("namespaceSelector", &cohort.namespace_selector),
    ];
    let given = selectors
        .into_iter()
        .filter_map(|(name, selector)| Some((name, selector.as_ref()?)));
    let mut problems: Vec<Problem> = given
        .flat_map(|(name, selector)| selector_problems(selector, &format!("{field}.{name}")))
        .collect();
    if matches!(cohort.max_in_flight, Amount::Count(count) if count as usize > MAX_IN_FLIGHT) {
        problems.push(Problem::new(
            format!("{field}.maxInFlight"),
            format!("the limit is {MAX_IN_FLIGHT}"),
        ));
    }
    problems
}

pub fn selector_problems(selector: &Selector, field: &str) -> Vec<Problem> {
    let wrong = selector
        .match_expressions
        .iter()
        .enumerate()
        .filter(|(_, requirement)| {
            matches!(requirement.operator, Operator::In | Operator::NotIn)
                == requirement.values.is_empty()
        });
    let message = "In and NotIn need values; Exists and DoesNotExist take none";
    wrong
        .map(|(index, _)| {
            Problem::new(format!("{field}.matchExpressions[{index}].values"), message)
        })
        .collect()
}

fn gate_problems(rules: &Rules, field: &str) -> Vec<Problem> {
    let mut problems: Vec<Problem> = Vec::new();
    for (index, gate) in rules.gates.iter().flatten().enumerate() {
        let field = format!("{field}.gates[{index}]");
        problems.extend(validate_gates::problems(gate, &field));
        if let Some(diff) = &gate.provider_diff {
            problems.extend(validate_allow::problems(
                diff,
                &format!("{field}.providerDiff"),
            ));
        }
    }
    // Omitted cohorts may still come from a policy.
    problems.extend(
        rules
            .cohorts
            .iter()
            .flat_map(|cohorts| unknown_cohorts(rules, cohorts, field)),
    );
    problems
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fields(mut spec: serde_json::Value) -> Vec<String> {
        spec["composition"] = "postgres".into();
        spec["target"] = json!({"revision": 9});
        problems(&serde_json::from_value(spec).unwrap())
            .into_iter()
            .map(|problem| problem.field)
            .collect()
    }

    #[test]
    fn each_mistake_names_its_field() {
        assert_eq!(fields(json!({})), [""; 0]);
        assert_eq!(
            fields(json!({"cohorts": [{"name": "a"}, {"name": "a"}]})),
            ["spec.cohorts[1].name"]
        );
        assert_eq!(
            fields(json!({"cohorts": [{"name": "a", "when": "clam.x"}]})),
            ["spec.cohorts[0].when"]
        );
        assert_eq!(
            fields(json!({"cohorts": [{"name": "a", "maxInFlight": 501}]})),
            ["spec.cohorts[0].maxInFlight"]
        );
        assert_eq!(
            fields(json!({"conflicts": [{"name": "a", "when": "has("}]})),
            ["spec.conflicts[0].when"]
        );
        assert_eq!(
            fields(json!({"windows": [{"schedule": "daily", "duration": "1h"}]})),
            ["spec.windows[0]"]
        );
        assert_eq!(
            fields(json!({"allowUnsafe": ["a/b"]})),
            ["spec.allowUnsafe"]
        );
        assert_eq!(
            fields(
                json!({"cohorts": [{"name": "a"}], "gates": [{"name": "g", "cohorts": ["b"], "providerDiff": {}}]})
            ),
            ["spec.gates[0].cohorts"]
        );
    }
}
