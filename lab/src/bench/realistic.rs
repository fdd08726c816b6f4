//! Runs on the lab's ordinary platform, where Crossplane and the providers take their own steps.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    audit::Audit,
    meter::{self, Usage},
    run::Cost,
    stage::{start_controller, stop_controller},
};
use crate::{Change, Claim, Fleet, FleetOptions, Lab, Ref, Revision};

const WIDE_CLAIMS: usize = 10;
const LOGIN_CLAIMS: usize = 100;
const INSTANCES: &str = "rds.aws.upbound.io/v1beta3";

#[derive(Serialize, Deserialize)]
pub struct Realistic {
    /// With 4 resources a claim, and with 40.
    pub narrow: Shape,
    pub wide: Shape,
    pub with_login: Cost,
}

#[derive(Serialize, Deserialize)]
pub struct Shape {
    pub object_bytes: usize,
    pub plan: Usage,
    pub run: Cost,
}

pub fn measure() -> Result<Realistic> {
    let (lab, audit) = Audit::start_lab()?;
    lab.install_crds();
    lab.aws();
    Ok(Realistic {
        narrow: shape(&lab, &audit, 4)?,
        wide: shape(&lab, &audit, 40)?,
        with_login: with_login(&lab, &audit)?,
    })
}

fn claims(count: usize) -> impl Iterator<Item = Claim> {
    (0..count).map(|index| Claim::new(&format!("db-{index}")).parameter("size", json!("small")))
}

/// The new revision changes every fourth resource.
fn shape(lab: &Lab, audit: &Audit, resources: usize) -> Result<Shape> {
    let template = |days: &str| {
        include_str!("upjet.yaml.j2")
            .replace("$RESOURCES", &resources.to_string())
            .replace("$API_VERSION", INSTANCES)
            .replace("$DAYS", days)
    };
    let options = FleetOptions {
        template: Some(template("7")),
        ..FleetOptions::default()
    };
    let fleet = lab.fleet_with(&format!("upjet-{resources}"), options);
    // One at a time, or two cores would not get any of them ready within the lab's patience.
    let created: Vec<Ref> = claims(WIDE_CLAIMS)
        .flat_map(|claim| fleet.populate([claim]))
        .collect();
    let run = rollout(&fleet, &fleet.publish_template(&template("14")), json!([]));
    let file = lab.write("realistic.json", run.to_string());
    let (plan, _) = meter::shell(lab, &format!("revroll plan -o json -f '{file}'"), 0)?;
    Ok(Shape {
        object_bytes: fleet.resources(&created[0])["db-0"].to_string().len(),
        plan,
        run: roll(lab, audit, &run, WIDE_CLAIMS)?,
    })
}

fn with_login(lab: &Lab, audit: &Audit) -> Result<Cost> {
    let fleet = lab.fleet("login");
    fleet.populate(claims(LOGIN_CLAIMS));
    let login = json!({"name": "login", "connectivity": {"postgres": {"query": "select count(*) from orders"}}});
    let run = rollout(
        &fleet,
        &fleet.publish_template(&Change::Good.template()),
        json!([login]),
    );
    roll(lab, audit, &run, LOGIN_CLAIMS)
}

fn rollout(fleet: &Fleet, target: &Revision, gates: Value) -> Value {
    let mut run = Ref::revroll("RevisionRollout", &fleet.composition).stub();
    run["spec"] = json!({
        "composition": fleet.composition,
        "target": {"name": target.name},
        "cohorts": [{"name": "all", "maxInFlight": 30}],
        "gates": gates,
        "probes": {"runIn": "Controller"},
    });
    run
}

fn roll(lab: &Lab, audit: &Audit, run: &Value, claims: usize) -> Result<Cost> {
    let controller = start_controller(lab, audit)?;
    let (mark, began) = (audit.mark()?, std::time::Instant::now());
    let cpu_before = meter::cpu_seconds(&controller)?;
    lab.create(run);
    let status = &lab.wait_for_phase(&Ref::of(run).name, "Completed")["status"];
    ensure!(
        status["counts"]["verified"] == claims,
        "not every claim was verified: {status}"
    );
    let mut cost = Cost::of(
        &controller,
        claims,
        &audit.since(mark)?,
        began.elapsed().as_secs_f64(),
    )?;
    cost.cpu_seconds -= cpu_before;
    stop_controller(controller)?;
    Ok(cost)
}
