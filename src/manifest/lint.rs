//! The mistakes in one of revroll's objects that show without a cluster.

use serde_json::Value;

use super::{Document, Invalid, Mistake};
use crate::{
    api::{
        approval::RolloutApproval,
        fleet::FleetRollout,
        policy::{RolloutPolicy, Start},
        rollout::{RevisionRollout, RevisionRolloutSpec},
    },
    decide::{
        fleet,
        spec::{rules::with_policy, validate, warnings},
    },
    model::problem::Problem,
};

const MAX_RUN_NAME: usize = 63;

#[derive(Default)]
pub(crate) struct LintReport {
    pub mistakes: Vec<Mistake>,
    pub warnings: Vec<Mistake>,
}

/// What is found in one object, before it has line numbers.
#[derive(Default)]
struct Remarks {
    problems: Vec<Problem>,
    warnings: Vec<Problem>,
}

/// Checks objects that are applied together, so that a run finds its policy among them.
pub(crate) fn review(documents: &[&Document]) -> LintReport {
    let policies = documents
        .iter()
        .filter(|document| document.object.kind().kind == "RolloutPolicy");
    // One that cannot be read is reported in its own turn.
    let policies: Vec<RolloutPolicy> = policies
        .filter_map(|document| document.typed().ok())
        .collect();
    let mut review = LintReport::default();
    for document in documents {
        let located = |problems: &[Problem]| {
            let mut found: Vec<Mistake> = problems
                .iter()
                .map(|problem| document.locate(problem))
                .collect();
            found.sort();
            found
        };
        match remarks(document, &policies) {
            Ok(remarks) => {
                review.mistakes.extend(located(&remarks.problems));
                review.warnings.extend(located(&remarks.warnings));
            }
            Err(Invalid(mistakes)) => review.mistakes.extend(mistakes),
        }
    }
    review
}

fn remarks(document: &Document, policies: &[RolloutPolicy]) -> Result<Remarks, Invalid> {
    let (mut remarks, own) = match document.object.kind().kind.as_str() {
        "RevisionRollout" => {
            let run: RevisionRollout = document.typed()?;
            (
                of_run(&run.spec, "spec", policies),
                validate::problems(&run.spec),
            )
        }
        "FleetRollout" => {
            let fleet: FleetRollout = document.typed()?;
            (
                of_run(&fleet.spec.template.to_spec(), "spec.template", policies),
                fleet::validate::problems(&fleet.spec),
            )
        }
        "RolloutPolicy" => return Ok(of_policy(&document.typed()?, document)),
        "RolloutApproval" => {
            return document
                .typed()
                .map(|_: RolloutApproval| Remarks::default());
        }
        _ => return document.typed().map(|_: Value| Remarks::default()),
    };
    remarks.problems.extend(own);
    remarks
        .problems
        .extend(name_problem(document.object.name()));
    Ok(remarks)
}

/// What depends on the run's policy, and the warnings.
fn of_run(spec: &RevisionRolloutSpec, field: &str, policies: &[RolloutPolicy]) -> Remarks {
    let own = &spec.strategy.rules;
    let policy = policies
        .iter()
        .find(|policy| policy.name() == spec.composition);
    let rules = with_policy(own, policy);
    let mut remarks = Remarks {
        problems: Vec::new(),
        warnings: [
            warnings::idle_in_gates(own, field),
            warnings::idle_in_rollback(spec, field),
        ]
        .concat(),
    };
    if policy.is_none() && spec.require_policy {
        let unseen = "unless its policy has it; lint the two together";
        remarks.warnings.extend(
            validate::gates_without_cohorts(own, field)
                .into_iter()
                .map(|problem| with_advice(problem, unseen)),
        );
        return remarks;
    }
    remarks.problems = match (&rules.cohorts, &own.cohorts, &own.gates) {
        // Those of its own gates and cohorts are among its other problems.
        (_, Some(_), Some(_)) => Vec::new(),
        (Some(cohorts), ..) => validate::unknown_cohorts(&rules, cohorts, field),
        (None, ..) => {
            let advice = "unless a policy has it; add the cohort, or lint the policy too";
            validate::gates_without_cohorts(&rules, field)
                .into_iter()
                .map(|problem| with_advice(problem, advice))
                .collect()
        }
    };
    remarks.warnings.extend(
        warnings::unguarded(&rules, &spec.target).map(|message| Problem::new(field, message)),
    );
    remarks
}

fn of_policy(policy: &RolloutPolicy, document: &Document) -> Remarks {
    const FIELD: &str = "spec.template";
    let mut remarks = Remarks {
        problems: validate::policy_problems(&policy.spec),
        warnings: Vec::new(),
    };
    let Some(template) = &policy.spec.template else {
        return remarks;
    };
    let homeless = validate::gates_without_cohorts(&template.rules, FIELD);
    remarks.warnings = warnings::idle_in_gates(&template.rules, FIELD);
    if policy.spec.start == Start::Never {
        let given = &document.object.0["spec"]["template"];
        remarks
            .warnings
            .extend(warnings::idle_without_own_runs(|name| {
                !given[name].is_null()
            }));
        remarks.warnings.extend(
            homeless
                .into_iter()
                .map(|problem| with_advice(problem, "unless each run has it")),
        );
    } else {
        remarks.problems.extend(homeless);
    }
    remarks
}

fn with_advice(problem: Problem, advice: &str) -> Problem {
    Problem::new(problem.field, format!("{}, {advice}", problem.message))
}

fn name_problem(name: &str) -> Option<Problem> {
    let message = format!("it becomes a label, so the limit is {MAX_RUN_NAME} characters");
    (name.len() > MAX_RUN_NAME).then(|| Problem::new("metadata.name", message))
}
