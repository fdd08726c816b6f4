//! What must hold after every write, and once everything has come to rest. It reads stored objects only.

use std::sync::Arc;

use revroll::{api::fleet::FleetRollout, decide::object::Object};
use serde_json::Value;

use super::{
    member::{Member, RUN, is_live, phase},
    world::{FLEET, MAX_IN_FLIGHT},
};
use crate::api::{Api, Change, kind_of};

pub type Verdict = Result<(), String>;

fn require(holds: bool, breach: &str) -> Verdict {
    if holds {
        Ok(())
    } else {
        Err(breach.to_owned())
    }
}

fn part_name(fleet: &Object) -> String {
    fleet.parse::<FleetRollout>().unwrap().part_name()
}

fn started(fleet: &Object) -> u64 {
    fleet
        .items("/status/waves")
        .iter()
        .filter_map(|wave| wave["started"].as_u64())
        .sum()
}

/// Whether a run of this name has ever completed there, even if it was deleted afterwards.
fn has_completed(member: &Member, run: &str) -> bool {
    member
        .api
        .log(RUN)
        .iter()
        .any(|change| change.object().name() == run && phase(change.object()) == "Completed")
}

fn is_moving(run: &Object) -> bool {
    is_live(run) && run.0["spec"]["suspend"] != true
}

pub fn after_hub_write(hub: &Api, members: &[Member], change: &Change) -> Verdict {
    let (Some(before), Some(after)) = (&change.before, &change.after) else {
        return Ok(());
    };
    if kind_of(after) != FLEET {
        return Ok(());
    }
    let is_told_to_stop = before.0["spec"]["suspend"] == true
        || before.0["spec"]["abort"] == true
        || before.is_deleting();
    let may_start = is_live(before) && !is_told_to_stop;
    require(
        may_start || started(after) == started(before),
        "a stopped or suspended fleet started a cluster",
    )?;
    require(
        after.items("/status/slots").len() <= MAX_IN_FLIGHT,
        "more slots than maxInFlight",
    )?;
    let run = part_name(after);
    let completed = members
        .iter()
        .filter(|member| has_completed(member, &run))
        .count() as u64;
    let counted = after.0["status"]["counts"]["verified"]
        .as_u64()
        .unwrap_or(0);
    require(counted <= completed, "a cluster counts as done that is not")?;
    let in_turn = hub
        .all(FLEET)
        .filter(|fleet| matches!(phase(fleet), "Progressing" | "Halted"));
    require(
        in_turn.count() <= 1,
        "a fleet started beside a running or halted one",
    )
}

pub fn after_member_write(
    hub: &Api,
    members: &[Member],
    index: usize,
    change: &Change,
    by_hub: bool,
) -> Verdict {
    let run = change.object();
    require(
        !by_hub || (kind_of(run) == RUN && change.after.is_some()),
        "the hub wrote something else than a run",
    )?;
    if kind_of(run) != RUN || change.after.is_none() {
        return Ok(());
    }
    let versions = || {
        hub.log(FLEET)
            .iter()
            .map(Change::object)
            .filter(|fleet| Some(fleet.name()) == run.label("revroll.dev/fleet"))
    };
    let fleet = versions().next_back().ok_or("a run belongs to no fleet")?;
    if change.before.is_none() {
        return require(!is_moving(run), "a run was created unsuspended");
    }
    let has_moved = ["verified", "failed"]
        .iter()
        .any(|count| run.0["status"]["counts"][count].as_u64() > Some(0));
    let [theirs, ours] = [&run.0["status"]["target"], &fleet.0["status"]]
        .map(|of| (&of["digest"], &of["functions"]));
    require(
        !has_moved || theirs == ours,
        "a claim moved to another revision or package",
    )?;
    let Some(before) = change
        .before
        .as_ref()
        .filter(|before| !is_moving(before) && is_moving(run))
    else {
        return Ok(());
    };
    require(
        before.annotation("revroll.dev/fleet-order") != Some("Halt"),
        "a run was resumed after its halt",
    )?;
    let cluster = index.to_string();
    let is_released = |slot: &Value| slot["cluster"]["name"] == cluster && slot["released"] == true;
    require(
        versions().any(|fleet| fleet.items("/status/slots").iter().any(is_released)),
        "resumed without a slot",
    )?;
    let moving = members
        .iter()
        .filter_map(|member| member.api.get(RUN, run.name()))
        .filter(|run| is_moving(run));
    require(
        moving.count() <= MAX_IN_FLIGHT,
        "more clusters move than maxInFlight",
    )?;
    let membership = hub
        .get("FleetMembership", run.name())
        .ok_or("a run has no membership")?;
    let indexes = |wave: &Value| -> Vec<usize> {
        wave["clusters"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| one["name"].as_str().unwrap().parse().unwrap())
            .collect()
    };
    let mut earlier = membership
        .items("/spec/waves")
        .iter()
        .map(indexes)
        .take_while(|wave| !wave.contains(&index))
        .flatten();
    require(
        earlier.all(|other| has_completed(&members[other], run.name())),
        "a wave opened before the last was done",
    )
}

/// Every member is back, so every order must have reached it.
pub fn at_rest(hub: &Api, members: &[Member]) -> Verdict {
    for fleet in hub.all(FLEET) {
        require(!fleet.is_deleting(), "a deleted fleet stays")?;
        let reason = fleet.condition("Ready").map(|ready| ready.reason);
        require(
            !is_live(fleet) || matches!(reason, Some("WaitingForLock" | "InvalidSpec")),
            "a fleet never ends",
        )?;
    }
    for run in members.iter().flat_map(|member| member.api.all(RUN)) {
        require(!is_moving(run), "a run of a stopped fleet still moves")?;
        let fleet: Option<Arc<Object>> = hub.get(FLEET, run.label("revroll.dev/fleet").unwrap());
        // A create that arrives after its fleet has ended was never told anything.
        let was_told = run.annotation("revroll.dev/fleet-order").is_some();
        let has_ended = fleet.as_ref().is_none_or(|fleet| phase(fleet) == "Aborted");
        require(
            !(has_ended && was_told && is_live(run)),
            "a run outlives its fleet",
        )?;
        let is_aborted = fleet.is_some_and(|fleet| fleet.0["spec"]["abort"] == true);
        require(
            !(is_aborted && phase(run) == "Halted"),
            "an abort did not reach a halted run",
        )?;
    }
    Ok(())
}
