//! Playing one scenario over three clusters.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    federation::Federation,
    scenario::{Interference, Scenario},
    trial::{Outcome, check_ending},
};
use crate::{
    Change, Ref,
    kubernetes::object::{items, text},
};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct FleetScenario {
    /// What the last cluster publishes under the same label instead.
    last_cluster_has: Option<Change>,
    #[serde(default)]
    steps: Vec<Step>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Step {
    /// Waits until the hub has let this cluster's run go.
    AwaitRunning(String),
    /// Waits until this cluster's own run has this phase.
    AwaitRun {
        cluster: String,
        phase: String,
    },
    /// Waits until the hub counts a cluster as unreachable.
    AwaitUnreachable,
    AwaitEnd,
    CutOff(String),
    Reconnect(String),
    Abort,
}

pub fn play(
    federation: &Federation,
    scenario: &Scenario,
    script: &FleetScenario,
) -> Result<Outcome> {
    let (name, estate) = (&scenario.name, federation.estate(&scenario.name));
    let changes = [
        scenario.revision,
        scenario.revision,
        script.last_cluster_has.unwrap_or(scenario.revision),
    ];
    let revisions: Vec<_> = (0..)
        .zip(changes)
        .map(|(index, change)| estate.publish_in(index, change, name))
        .collect();
    let faults_before = federation.faults();
    federation.interfere(&scenario.interference);
    let trial = Trial {
        federation,
        fleet: federation.create_fleet(name, name, &json!(scenario.run))?,
    };
    script.steps.iter().for_each(|step| trial.take(step));
    let status = trial.await_end();
    let faults = federation.faults() - faults_before;
    ensure!(
        faults > 0 || scenario.interference == Interference::default(),
        "the interference never struck"
    );
    federation.interfere(&Interference::default());

    let (moved, most_in_flight) = (
        estate.reached(&revisions).iter().sum(),
        federation.most_at_once(name)?,
    );
    ensure!(
        most_in_flight <= 1,
        "{most_in_flight} clusters were under way at once"
    );
    estate.check_data()?;
    check_ending(&scenario.expect, &status, moved)
        .with_context(|| format!("the fleet has {status:#}"))?;
    federation.hub().delete(&trial.fleet);
    trial.wait("the deleted fleet to go", || {
        federation.hub().find(&trial.fleet).is_none()
    });
    Ok(Outcome {
        status,
        moved,
        most_in_flight,
        faults,
    })
}

struct Trial<'a> {
    federation: &'a Federation,
    fleet: Ref,
}

impl Trial<'_> {
    fn take(&self, step: &Step) {
        let run_in = |cluster: &str| self.federation.cluster(cluster).run_of(&self.fleet.name);
        match step {
            Step::AwaitRunning(cluster) => {
                self.wait("a running cluster", || {
                    run_in(cluster).is_some_and(|run| run["spec"]["suspend"] != true)
                });
            }
            Step::AwaitRun { cluster, phase } => {
                self.wait(phase, || {
                    run_in(cluster).is_some_and(|run| run["status"]["phase"] == *phase)
                });
            }
            Step::AwaitUnreachable => self.wait("an unreachable cluster", || {
                self.status()["unreachable"] == 1
            }),
            Step::AwaitEnd => drop(self.await_end()),
            Step::CutOff(cluster) => self.federation.cluster(cluster).cut_off(true),
            Step::Reconnect(cluster) => self.federation.cluster(cluster).cut_off(false),
            Step::Abort => drop(
                self.federation
                    .hub()
                    .patch(&self.fleet, json!({"spec": {"abort": true}})),
            ),
        }
    }

    fn wait(&self, what: &str, mut holds: impl FnMut() -> bool) {
        self.federation.hub().wait_until(what, || {
            self.federation.supervise();
            holds()
        });
    }

    fn status(&self) -> Value {
        self.federation.hub().get(&self.fleet)["status"].take()
    }

    fn await_end(&self) -> Value {
        self.wait("the fleet to end", || {
            let status = self.status();
            ["Completed", "Halted", "Aborted"].contains(&text(&status["phase"]))
                && items(&status["slots"])
                    .iter()
                    .all(|slot| slot["phase"] != "Running")
        });
        self.status()
    }
}
