//! The mistakes in one of revroll's objects that show without a cluster.

use serde_json::Value;

use super::{Document, Invalid, Mistake};
use crate::{
    api::{
        approval::RolloutApproval, fleet::FleetRollout, policy::RolloutPolicy,
        rollout::RevisionRollout,
    },
    decide::{fleet, spec::validate},
    model::problem::Problem,
};

const MAX_RUN_NAME: usize = 63;

pub(crate) fn check(document: &Document) -> Vec<Mistake> {
    let problems = match document.object.kind().kind.as_str() {
        "RevisionRollout" => document.typed().map(|run: RevisionRollout| {
            [validate::problems(&run.spec), name_problems(run.name())].concat()
        }),
        "FleetRollout" => document.typed().map(|fleet: FleetRollout| {
            [
                fleet::validate::problems(&fleet.spec),
                name_problems(fleet.name()),
            ]
            .concat()
        }),
        "RolloutPolicy" => document
            .typed()
            .map(|policy: RolloutPolicy| validate::policy_problems(&policy.spec)),
        "RolloutApproval" => document.typed().map(|_: RolloutApproval| Vec::new()),
        _ => document.typed().map(|_: Value| Vec::new()),
    };
    let mut mistakes = match problems {
        Ok(problems) => problems
            .iter()
            .map(|problem| document.locate(problem))
            .collect(),
        Err(Invalid(mistakes)) => mistakes,
    };
    mistakes.sort();
    mistakes
}

fn name_problems(name: &str) -> Vec<Problem> {
    let message = format!("it becomes a label, so the limit is {MAX_RUN_NAME} characters");
    (name.len() > MAX_RUN_NAME)
        .then(|| Problem::new("metadata.name", message))
        .into_iter()
        .collect()
}
