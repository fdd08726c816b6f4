//! How a fleet goes through its clusters: who takes part, what each cluster's state means, and what starts next.

pub mod difference;
pub mod follow_up;
pub mod membership;
pub mod orders;
pub(crate) mod rollout;
pub mod slots;
pub mod summary;
#[cfg(test)]
pub(crate) mod tests;
pub mod validate;
pub mod waves;

use jiff::Timestamp;

use super::run::playbook;
use crate::{
    api::{
        fleet_status::{FleetHalt, FleetStatus},
        rollout_status::{MESSAGE_BYTES, Phase},
    },
    model::reason::Reason,
};

/// Only the first cause counts.
pub fn halt(status: &mut FleetStatus, mut halt: FleetHalt, now: Timestamp) {
    if status.phase.is_stopped() {
        return;
    }
    halt.message = playbook::with_link(&halt.message, playbook::FLEET_HALTED, MESSAGE_BYTES);
    for wave in status
        .waves
        .iter_mut()
        .filter(|wave| wave.name == halt.wave)
    {
        wave.phase = Phase::Halted;
    }
    status.halt = Some(halt);
    stop(status, Phase::Halted, now);
}

pub fn stop(status: &mut FleetStatus, phase: Phase, now: Timestamp) {
    status.phase = phase;
    status.waiting_for = None;
    status.finished_at.get_or_insert(now);
    for wave in status
        .waves
        .iter_mut()
        .filter(|wave| wave.phase == Phase::Progressing)
    {
        wave.phase = phase;
    }
}

fn cause(wave: &str, cluster: &str, reason: Reason, message: String) -> FleetHalt {
    FleetHalt {
        wave: wave.to_owned(),
        cluster: cluster.to_owned(),
        reason: reason.to_string(),
        message,
        ..FleetHalt::default()
    }
}
