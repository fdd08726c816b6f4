//! The controller when everything fails at once, and after a long life.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    audit::{self, Audit},
    meter::{self, Usage},
    stage::{self, Stage, start_controller, stop_controller},
};
use crate::{
    Claim, Controller, Fleet, FleetOptions, Lab, Ref, Revision, http_get, kubernetes::object::items,
};

const RUNS: usize = 200;
const XRDS: usize = 50;
/// By then the history is full, and every kind of metric has had its first sample.
const WARM_UP_RUNS: usize = 8;
const KEPT_RUNS: usize = 3;
/// Longer than the controller keeps a watch that no claim needs.
const REST: Duration = Duration::from_secs(45);

#[derive(Serialize, Deserialize)]
pub struct Halt {
    pub status_bytes: usize,
    pub peak_mib: f64,
    pub report: Usage,
}

#[derive(Serialize, Deserialize)]
pub struct Footprint {
    pub resident_mib: f64,
    pub watches: usize,
    pub series: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Churn {
    pub start: Footprint,
    pub end: Footprint,
    pub promotions: usize,
}

/// A run whose function fails for every claim with a message of 10 kB.
pub fn halt(stage: &Stage) -> Result<Halt> {
    let controller = stage.controller()?;
    stage
        .lab
        .create(&stage.rollout("broken", &stage.broken, json!([{"name": "all"}])));
    let status = stage.await_status("broken", |status| status["phase"] == "Halted")?;
    let peak_mib = meter::peak_mib(&controller)?;
    stop_controller(controller)?;
    let (report, output) = meter::shell(&stage.lab, "revroll report broken -o json", 0)?;
    let reported = items(&serde_json::from_str::<Value>(&output)?["claims"]).len();
    ensure!(
        reported == stage.size,
        "the report has {reported} of {} claims",
        stage.size
    );
    Ok(Halt {
        status_bytes: status.to_string().len(),
        peak_mib,
        report,
    })
}

/// Runs take one claim back and forth, on the lab's ordinary platform. All but the last few are deleted.
pub fn churn() -> Result<Churn> {
    let (lab, audit) = Audit::start_lab()?;
    let options = || FleetOptions {
        template: Some(stage::FIRST.into()),
        ..FleetOptions::default()
    };
    let fleet = lab.fleet_with("churn", options());
    fleet.populate([Claim::new("db")]);
    fleet.publish_template(&stage::second());
    let (revisions, controller) = (fleet.revisions(), start_controller(&lab, &audit)?);
    let round = |number: usize| {
        roll(&lab, &fleet, number, &revisions[number % 2]);
        if number.is_multiple_of(RUNS / XRDS) {
            add_and_remove(
                &lab,
                &lab.fleet_with(&format!("passing-{number}"), options()),
            );
        }
    };
    (1..=WARM_UP_RUNS).for_each(round);
    let start = footprint(&controller, &audit)?;
    (WARM_UP_RUNS + 1..=WARM_UP_RUNS + RUNS).for_each(round);
    let end = footprint(&controller, &audit)?;
    Ok(Churn {
        start,
        end,
        promotions: lab.list("revroll.dev/v1alpha1", "ClaimPromotion", "").len(),
    })
}

fn roll(lab: &Lab, fleet: &Fleet, number: usize, target: &Revision) {
    let named = |number: usize| Ref::revroll("RevisionRollout", &format!("run-{number}"));
    let mut run = named(number).stub();
    run["spec"] = json!({"composition": fleet.composition, "target": {"name": target.name}, "cohorts": [{"name": "all"}]});
    lab.create(&run);
    let status = &lab.wait_for_phase(&named(number).name, "Completed")["status"];
    assert!(
        status["counts"]["verified"] == 1,
        "a run did not verify its claim: {status}"
    );
    lab.delete(&named(number.saturating_sub(KEPT_RUNS)));
}

fn add_and_remove(lab: &Lab, fleet: &Fleet) {
    let composition = Ref::of(&fleet.composition_for(""));
    let crd = |kind: &str| {
        let name = format!("{}s.{}", kind.to_lowercase(), fleet.group);
        Ref::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name)
    };
    let revisions = fleet
        .revisions()
        .into_iter()
        .map(|revision| revision.reference());
    for object in [
        fleet.xrd(),
        composition,
        crd(&fleet.kind),
        crd(fleet.composite_kind()),
    ]
    .into_iter()
    .chain(revisions)
    {
        lab.delete(&object);
    }
    lab.wait_gone(&fleet.xrd());
}

fn footprint(controller: &Controller, audit: &Audit) -> Result<Footprint> {
    std::thread::sleep(REST);
    let (_, metrics) = http_get(&format!("http://{}/metrics", controller.address))?;
    Ok(Footprint {
        resident_mib: meter::resident_mib(controller)?,
        watches: audit::open_watches(&audit.since(0)?),
        series: metrics
            .lines()
            .filter(|line| !line.starts_with('#'))
            .count(),
    })
}
