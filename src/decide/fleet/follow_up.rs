//! The fleets that follow another: a retry, and a rollback.

use crate::api::{
    fleet::{FleetRollout, FleetRolloutSpec},
    rollout::Target,
    rollout_status::Phase,
    strategy::OnFailure,
};

/// The same fleet again, to the very digest that it fixed, over the clusters that there are now.
pub fn retry(fleet: &FleetRollout, name: &str) -> FleetRollout {
    let mut spec = successor(fleet);
    if let Some(digest) = fleet
        .status
        .as_ref()
        .and_then(|status| status.digest.clone())
    {
        spec.template.target = Target {
            digest: Some(digest),
            ..fleet.spec.template.target.same_composition()
        };
    }
    FleetRollout::new(name, spec)
}

/// A fleet that rolls back each cluster that `fleet` started, last first.
pub fn rollback(fleet: &FleetRollout, name: &str) -> FleetRollout {
    let mut spec = successor(fleet);
    spec.waves.reverse();
    spec.template.target = Target {
        before: Some(fleet.name().to_owned()),
        ..fleet.spec.template.target.same_composition()
    };
    spec.template.strategy.on_failure = OnFailure::Halt;
    spec.template.allow_unsafe.clear();
    spec.template.moved.clear();
    spec.template.adopt = false;
    FleetRollout::new(name, spec)
}

fn successor(fleet: &FleetRollout) -> FleetRolloutSpec {
    let supersedes = (fleet.phase() == Phase::Halted).then(|| fleet.name().to_owned());
    let mut spec = FleetRolloutSpec {
        supersedes,
        suspend: false,
        abort: false,
        ..fleet.spec.clone()
    };
    spec.template.override_windows = None;
    spec
}
