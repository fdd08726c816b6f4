//! `revroll inventory` and `revroll plan`, each beside its baselines.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    meter::{self, Usage, median},
    stage::Stage,
};
use crate::kubernetes::object::items;

/// Each claim with its composite's revision, as an operator would get it by hand.
const JOIN: &str = r#"(.items | map(select(.kind == "XDatabase") | {key: .metadata.name, value: .}) | from_entries) as $xr
    | .items[] | select(.kind == "Database") | $xr[.spec.resourceRef.name].spec as $spec
    | [.metadata.namespace, .metadata.name, $spec.compositionUpdatePolicy, $spec.compositionRevisionRef.name] | @tsv"#;

/// The function calls that a claim took in the first release. The yardstick stays, so that saving a call counts.
const YARDSTICK_CALLS: usize = 6;

#[derive(Serialize, Deserialize)]
pub struct Inventory {
    pub revroll: Usage,
    pub kubectl: Usage,
    pub download_seconds: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub revroll: Usage,
    pub replay_seconds: f64,
    pub calls: usize,
    pub claims: usize,
}

/// Medians over rounds, in each of which the three take turns.
pub fn inventory(stage: &Stage, rounds: usize) -> Result<Inventory> {
    let (mut revroll, mut kubectl, mut downloads) = (Vec::new(), Vec::new(), Vec::new());
    let by_hand = format!(
        "kubectl get databases.{0},xdatabases.{0} -A -o json | jq -r '{JOIN}'",
        stage.fleet.group
    );
    for _ in 0..rounds {
        downloads.push(stage.download(&stage.claim_lists())?);
        let (usage, output) = meter::shell(&stage.lab, "revroll inventory -o json", 0)?;
        revroll.push(usage);
        ensure!(
            claims_in(&output)? == stage.size,
            "the inventory is not of the whole fleet"
        );
        let (usage, output) = meter::shell(&stage.lab, &by_hand, 0)?;
        kubectl.push(usage);
        ensure!(
            output.lines().count() == stage.size,
            "kubectl and jq did not list the whole fleet"
        );
    }
    Ok(Inventory {
        revroll: Usage::median(&revroll),
        kubectl: Usage::median(&kubectl),
        download_seconds: median(downloads),
    })
}

/// Unless the function `renders`, it answers from memory, which leaves only revroll's own work.
pub fn plan(stage: &Stage, renders: bool, rounds: usize) -> Result<Plan> {
    let run = stage.rollout("plan", &stage.target, json!([{"name": "all"}]));
    let command = format!(
        "revroll plan -o json -f '{}'",
        stage.lab.write("plan.json", run.to_string())
    );
    let (mut revroll, mut replays, mut calls) = (Vec::new(), Vec::new(), 0);
    for _ in 0..rounds {
        stage.function.rewind(renders);
        let (usage, output) = meter::shell(&stage.lab, &command, 0)?;
        revroll.push(usage);
        ensure!(
            claims_in(&output)? == stage.size,
            "the plan is not of the whole fleet"
        );
        calls = stage.function.calls();
        replays.push(
            stage
                .lab
                .block_on(stage.function.replay(YARDSTICK_CALLS * stage.size))?,
        );
    }
    stage.function.rewind(false);
    Ok(Plan {
        revroll: Usage::median(&revroll),
        replay_seconds: median(replays),
        calls,
        claims: stage.size,
    })
}

fn claims_in(output: &str) -> Result<usize> {
    Ok(items(&serde_json::from_str::<Value>(output)?["claims"]).len())
}
