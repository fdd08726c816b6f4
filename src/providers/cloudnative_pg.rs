//! CloudNativePG's Cluster. Nothing in its status names a generation, so a healthy report may predate the move.

use super::{
    conditions,
    family::{Confirmation, Expectation, Family, Intent, PlannedUpdate, ResourceView},
};
use crate::{
    api::{plan::Expect, reference::Kind},
    model::{
        health::{Health, Trouble, pending},
        object::Object,
        reason::Reason,
    },
};

pub(super) struct CloudNativePg;

pub(super) const HEALTHY: &str = "Cluster in healthy state";

/// Parts of the phases in which the operator has stopped, from its api/v1/cluster_types.go.
const STUCK: [&str; 6] = [
    "unrecoverable",
    "cannot proceed",
    "cannot execute",
    "Unable to create",
    "invalid",
    "Invalid",
];

impl CloudNativePg {
    pub fn is(kind: &Kind) -> bool {
        kind.group() == "postgresql.cnpg.io" && kind.kind == "Cluster"
    }
}

/// What the status says is not yet as the spec asks.
fn shortfall(cluster: &Object) -> Option<String> {
    let (spec, status) = (&cluster.0["spec"], &cluster.0["status"]);
    let Some(phase) = cluster.text("/status/phase") else {
        return cluster
            .condition("Ready")
            .is_none()
            .then(|| "it has no status yet".to_owned());
    };
    let ready = status["readyInstances"].as_i64().unwrap_or_default();
    let is_hibernating = cluster.annotation("cnpg.io/hibernation") == Some("on");
    if phase != HEALTHY {
        Some(phase.to_owned())
    } else if spec["instances"]
        .as_i64()
        .is_some_and(|wanted| wanted != ready)
        && !is_hibernating
    {
        Some(format!(
            "{ready} of {} instances are ready",
            spec["instances"]
        ))
    } else {
        let (wanted, running) = cluster
            .text("/spec/imageName")
            .zip(cluster.text("/status/image"))?;
        (wanted != running).then(|| format!("it still runs {running}"))
    }
}

impl Family for CloudNativePg {
    fn health(&self, resource: ResourceView<'_>) -> Health {
        let cluster = resource.object();
        match cluster
            .text("/status/phase")
            .filter(|phase| STUCK.iter().any(|sign| phase.contains(sign)))
        {
            Some(phase) => {
                let cause = cluster
                    .text("/status/phaseReason")
                    .map(|cause| format!(": {cause}"))
                    .unwrap_or_default();
                Health::Failing(Trouble::new(
                    Reason::RolloutFailed,
                    format!("{}: {phase}{cause}", resource.title),
                ))
            }
            None => conditions::of_titled(resource.title, resource.tree),
        }
    }

    fn expect_creation(&self, _: ResourceView<'_>) -> Expectation {
        Expectation::new(
            Expect::RolledOut,
            "it is healthy, with every instance ready",
        )
    }

    fn expect_update(&self, _: PlannedUpdate<'_>) -> Expectation {
        let note = "it is healthy on its image with every instance ready, and stays so for `settle`, since \
                    CloudNativePG does not say which generation it has seen";
        Expectation::new(Expect::Settled, note)
    }

    fn confirm(&self, resource: ResourceView<'_>, intent: &Intent<'_>) -> Confirmation {
        match shortfall(resource.object()).filter(|_| !intent.was_confirmed) {
            Some(why) => pending(
                Reason::NotRolledOut,
                format!("{} is not rolled out: {why}", resource.title),
            )
            .into(),
            None => Confirmation::settling(
                !intent.is_creation && intent.changes_spec(resource.object()),
            ),
        }
    }
}
