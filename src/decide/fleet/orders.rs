//! What the hub writes to a member: it creates one run, suspended, and then only steers it.
//!
//! A run is born suspended, so a create that arrives late moves nothing. Each order is stored on the run, so
//! that one from a hub that has fallen behind can be told from the order that replaced it.

use serde_json::{Value, json};

use crate::api::{
    fleet::FleetRollout,
    fleet_membership::Membership,
    fleet_status::Slot,
    names::{FLEET_GENERATION, FLEET_LABEL, FLEET_ORDER},
    rollout::{RevisionRollout, RevisionRolloutSpec, Target},
    rollout_status::Phase,
};

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Order {
    /// Plan, and move nothing.
    Prepare,
    Run,
    Suspend,
    /// Suspend for good.
    Halt,
    /// Abort, unless the run is halted. That keeps its lock for the run that supersedes it.
    Withdraw,
    Abort,
}

/// `fleet` must be as stored, so that no order is ahead of the status.
pub fn order(fleet: &FleetRollout, slot: &Slot) -> Order {
    match fleet.phase() {
        _ if fleet.spec.abort => Order::Abort,
        _ if fleet.is_ending() => Order::Withdraw,
        Phase::Aborted | Phase::Completed => Order::Withdraw,
        Phase::Halted => Order::Halt,
        _ if fleet.spec.suspend => Order::Suspend,
        _ if slot.released => Order::Run,
        _ => Order::Prepare,
    }
}

/// The fleet that created a run.
pub fn fleet_of(run: &RevisionRollout) -> Option<&str> {
    run.metadata
        .labels
        .as_ref()?
        .get(FLEET_LABEL)
        .map(String::as_str)
}

/// The fleet's run for one cluster. `supersedes` is a halted run that an earlier fleet left there.
pub fn member_run(
    fleet: &FleetRollout,
    membership: &Membership,
    supersedes: Option<String>,
) -> RevisionRollout {
    let digest = fleet
        .status
        .as_ref()
        .and_then(|status| status.digest.clone());
    let target = Target {
        digest,
        before: membership.undoes.clone(),
        ..fleet.spec.template.target.same_composition()
    };
    let spec = RevisionRolloutSpec {
        target,
        supersedes,
        suspend: true,
        ..fleet.spec.template.to_spec()
    };
    let mut run = RevisionRollout::new(&fleet.part_name(), spec);
    run.metadata.labels = Some([(FLEET_LABEL.to_owned(), fleet.name().to_owned())].into());
    run
}

/// The guarded patch that gives `run` this order, unless it has it already. No other run is ever patched.
pub fn patch(fleet: &FleetRollout, run: &RevisionRollout, order: Order) -> Option<Value> {
    let noted = |key: &str| {
        run.metadata
            .annotations
            .as_ref()?
            .get(key)
            .map(String::as_str)
    };
    let last = noted(FLEET_ORDER).unwrap_or_default();
    let generation = fleet.metadata.generation.unwrap_or_default();
    let is_overtaken = noted(FLEET_GENERATION).and_then(|text| text.parse::<i64>().ok())
        > Some(generation)
        || last == Order::Halt.to_string();
    let is_new = last != order.to_string();
    let is_live = !run.phase().is_stopped();
    let spec = match order {
        _ if fleet_of(run) != Some(fleet.name()) || run.spec.abort => return None,
        // Only once, so that the cluster's own administrator can suspend the run.
        Order::Run if is_live && is_new && !is_overtaken => json!({"suspend": false}),
        Order::Suspend if is_live && (is_new || !run.spec.suspend) && !is_overtaken => {
            json!({"suspend": true})
        }
        Order::Halt if is_live && (is_new || !run.spec.suspend) => json!({"suspend": true}),
        Order::Withdraw if is_live => json!({"abort": true}),
        Order::Abort if is_live || run.phase() == Phase::Halted => json!({"abort": true}),
        _ => return None,
    };
    let annotations =
        json!({FLEET_ORDER: order.to_string(), FLEET_GENERATION: generation.to_string()});
    let (uid, version) = (&run.metadata.uid, &run.metadata.resource_version);
    Some(
        json!({"metadata": {"uid": uid, "resourceVersion": version, "annotations": annotations}, "spec": spec}),
    )
}

/// The halted run among a cluster's `runs` whose fleet has been superseded. Any other halt is not the hub's to lift.
pub fn inherited_halt(
    fleet: &FleetRollout,
    fleets: &[FleetRollout],
    runs: &[RevisionRollout],
) -> Option<String> {
    let was_superseded = |name: &str| {
        fleet.spec.supersedes.as_deref() == Some(name)
            || fleets.iter().any(|other| {
                let has_successor = other
                    .status
                    .as_ref()
                    .is_some_and(|status| status.superseded_by.is_some());
                (other.name() == name && has_successor)
                    || other.spec.supersedes.as_deref() == Some(name)
            })
    };
    let mut halted = runs
        .iter()
        .filter(|run| run.phase() == Phase::Halted && !run.spec.abort);
    let found = halted.find(|run| {
        run.spec.composition == fleet.spec.template.composition
            && fleet_of(run).is_some_and(was_superseded)
    });
    found.map(|run| run.name().to_owned())
}
