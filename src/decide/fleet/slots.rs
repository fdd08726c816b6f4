//! What a look at a cluster means for its slot, and for the fleet.

use jiff::Timestamp;

use super::{cause, difference, halt, summary::sum};
use crate::{
    api::{
        fleet::FleetRollout,
        fleet_status::{ClusterPhase, FleetHalt, FleetStatus, Slot},
        rollout::RevisionRollout,
        rollout_status::{Phase, ResolvedTarget},
        text::clip,
    },
    decide::run::playbook,
    model::reason::Reason,
};

const MESSAGE_BYTES: usize = 400;

/// One look at one cluster.
#[derive(Clone, Debug, PartialEq)]
pub enum Sighting {
    /// Nothing is known.
    Unreachable(String),
    /// Its Secret is gone, so nothing can be known.
    Forgotten,
    /// It has no run yet, and this is what keeps it from getting one.
    Lacks(String),
    /// It has no run yet. `differences` is from the first cluster's revision, where that could be read.
    Has {
        revision: ResolvedTarget,
        differences: String,
    },
    /// It has no run, and there was no need to look for a revision.
    NoRun,
    Run(Box<RevisionRollout>),
}

/// Takes in a look at the cluster `name`. Its slot is freed only if its run is seen to be complete.
pub fn observe(
    status: &mut FleetStatus,
    fleet: &FleetRollout,
    name: &str,
    sighting: &Sighting,
    now: Timestamp,
) {
    let Some(index) = status
        .slots
        .iter()
        .position(|slot| slot.cluster.name == name)
    else {
        return;
    };
    let mut slot = status.slots.remove(index);
    let had_failed = slot.phase == ClusterPhase::Failed;
    if let Sighting::Run(run) = sighting {
        slot.run_uid.get_or_insert(run.run_ref().uid);
        slot.claims = run
            .status
            .as_ref()
            .map(|status| status.counts)
            .unwrap_or_default();
    }
    if let Some(failure) = failure(status, fleet, &slot, sighting).filter(|_| !had_failed) {
        slot.phase = ClusterPhase::Failed;
        slot.message = clip(&failure.message, MESSAGE_BYTES);
        halt(status, failure, now);
    } else if !had_failed {
        let (phase, message) = standing(status, &slot, sighting);
        slot.phase = phase;
        slot.message = clip(&message, MESSAGE_BYTES);
        let is_planned =
            matches!(sighting, Sighting::Run(run) if run.phase() == Phase::Progressing);
        slot.released |=
            is_planned && !status.phase.is_stopped() && !fleet.spec.suspend && !fleet.is_ending();
        keep_time(status, fleet, &mut slot, now);
    }
    if slot.phase != ClusterPhase::Completed {
        status.slots.insert(index, slot);
    } else if let Some(wave) = status.waves.iter_mut().find(|wave| wave.name == slot.wave) {
        wave.claims = sum([wave.claims, slot.claims]);
    }
}

fn failure(
    status: &FleetStatus,
    fleet: &FleetRollout,
    slot: &Slot,
    sighting: &Sighting,
) -> Option<FleetHalt> {
    let because = |reason: Reason, message: String| {
        Some(cause(&slot.wave, &slot.cluster.name, reason, message))
    };
    let is_running = !status.phase.is_stopped();
    let run = match sighting {
        Sighting::Unreachable(_) | Sighting::Forgotten => return None,
        Sighting::Run(run) if slot.run_uid == run.metadata.uid => run,
        _ if slot.run_uid.is_some() && is_running => {
            return because(
                Reason::RunLost,
                format!(
                    "its run {} was deleted, so its verdict is unknown",
                    fleet.part_name()
                ),
            );
        }
        Sighting::Has {
            revision,
            differences,
        } => {
            let message = difference::of_target(status, revision)?;
            let detail = if differences.is_empty() {
                String::new()
            } else {
                format!(": {differences}")
            };
            return because(Reason::RevisionDiffers, message + &detail);
        }
        _ => return None,
    };
    let state = run.status.as_ref()?;
    if let Some(halt) = &state.halt {
        // The fleet's own playbook leads to the run's.
        let message = playbook::without_link(&halt.message, playbook::for_halt(&halt.reason));
        // A member may be of a later release, with reasons that this one does not know.
        return Some(FleetHalt {
            wave: slot.wave.clone(),
            cluster: slot.cluster.name.clone(),
            reason: clip(&halt.reason, 63),
            claim: clip(&halt.claim, 317),
            gate: clip(&halt.gate, 63),
            message: message.to_owned(),
        });
    }
    if let Some(message) = state
        .target
        .as_ref()
        .and_then(|target| difference::of_target(status, target))
    {
        return because(Reason::RevisionDiffers, message);
    }
    let ready = state
        .conditions
        .iter()
        .find(|condition| condition.type_ == "Ready");
    match (state.phase, ready) {
        (Phase::Pending, Some(ready)) if Reason::InvalidSpec.is(&ready.reason) => {
            because(Reason::InvalidSpec, ready.message.clone())
        }
        (Phase::Aborted, _) if is_running => {
            let how = state
                .superseded_by
                .as_ref()
                .map_or("aborted".to_owned(), |by| format!("superseded by {by}"));
            because(
                Reason::RunAborted,
                format!("its run {} was {how} in that cluster", run.name()),
            )
        }
        _ => None,
    }
}

fn standing(status: &FleetStatus, slot: &Slot, sighting: &Sighting) -> (ClusterPhase, String) {
    let run = match sighting {
        Sighting::Unreachable(why) => return (ClusterPhase::Unreachable, why.clone()),
        Sighting::Forgotten => {
            let phase = if status.phase == Phase::Aborted {
                ClusterPhase::Stopped
            } else {
                ClusterPhase::Unreachable
            };
            return (phase, format!("its Secret {} is gone", slot.cluster.secret));
        }
        Sighting::Run(run) => run,
        _ if status.phase.is_stopped() => {
            return (ClusterPhase::Stopped, "it has no run".to_owned());
        }
        Sighting::Lacks(what) => return (ClusterPhase::AwaitingRevision, what.clone()),
        Sighting::Has { .. } | Sighting::NoRun => return (ClusterPhase::Starting, String::new()),
    };
    let Some(state) = &run.status else {
        return (
            ClusterPhase::Starting,
            "its controller has not answered yet; is revroll running there?".to_owned(),
        );
    };
    let waiting = state
        .waiting_for
        .as_ref()
        .map(|waiting| waiting.message.clone())
        .unwrap_or_default();
    match state.phase {
        Phase::Completed => (ClusterPhase::Completed, String::new()),
        Phase::Aborted | Phase::Halted if state.slots.is_empty() => {
            (ClusterPhase::Stopped, "aborted".to_owned())
        }
        Phase::Pending => (ClusterPhase::Starting, waiting),
        Phase::Progressing if run.spec.suspend && (slot.released || status.phase.is_stopped()) => {
            (ClusterPhase::Suspended, String::new())
        }
        Phase::Progressing if run.spec.suspend => (ClusterPhase::Starting, String::new()),
        _ => (ClusterPhase::Running, waiting),
    }
}

/// This follows a fresh look, so a hub that was away fails no cluster that completed meanwhile.
fn keep_time(status: &mut FleetStatus, fleet: &FleetRollout, slot: &mut Slot, now: Timestamp) {
    if status.phase.is_stopped() || slot.phase == ClusterPhase::Completed {
        return;
    } else if fleet.spec.suspend {
        slot.deadline = None;
        return;
    }
    let timeout = fleet.spec.timeout;
    if now >= *slot.deadline.get_or_insert(timeout.after(now)) {
        let reason = if slot.phase == ClusterPhase::Unreachable {
            Reason::Unreachable
        } else {
            Reason::Timeout
        };
        let detail = if slot.message.is_empty() {
            slot.phase.to_string()
        } else {
            slot.message.clone()
        };
        let message = format!("it did not complete within {timeout}: {detail}");
        halt(
            status,
            cause(&slot.wave, &slot.cluster.name, reason, message),
            now,
        );
    }
}

/// Shows why the hub's last write to a cluster failed, which a look alone would not.
pub fn complain(status: &mut FleetStatus, name: &str, error: &str) {
    let can_show =
        |slot: &&mut Slot| !matches!(slot.phase, ClusterPhase::Failed | ClusterPhase::Unreachable);
    if let Some(slot) = status
        .slots
        .iter_mut()
        .filter(can_show)
        .find(|slot| slot.cluster.name == name)
    {
        slot.message = clip(
            &format!("the hub cannot write its run: {error}"),
            MESSAGE_BYTES,
        );
    }
}
