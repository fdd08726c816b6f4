//! The parts of a fleet's status that describe it: counts and conditions.

use jiff::Timestamp;

#[doc(hidden)]
pub use crate::released::fleet_summary::*;
use crate::{
    api::{
        fleet_status::{ClusterPhase, FleetStatus},
        rollout_status::{Counts, Phase},
        text::counted,
    },
    decide::run::{conditions::conditions, rollout::Overview},
};

/// Members report these numbers, so they may be anything.
pub fn sum(all: impl IntoIterator<Item = Counts>) -> Counts {
    all.into_iter().fold(Counts::default(), |sum, one| Counts {
        total: sum.total.saturating_add(one.total),
        verified: sum.verified.saturating_add(one.verified),
        in_flight: sum.in_flight.saturating_add(one.in_flight),
        pending: sum.pending.saturating_add(one.pending),
        held: sum.held.saturating_add(one.held),
        failed: sum.failed.saturating_add(one.failed),
    })
}

fn count(status: &mut FleetStatus) {
    for wave in &mut status.waves {
        let slots = || status.slots.iter().filter(|slot| slot.wave == wave.name);
        let in_phase =
            |phase: ClusterPhase| slots().filter(|slot| slot.phase == phase).count() as u32;
        let (holding, failed) = (slots().count() as u32, in_phase(ClusterPhase::Failed));
        let (stopped, unstarted) = (
            in_phase(ClusterPhase::Stopped),
            wave.counts.total.saturating_sub(wave.started),
        );
        let pending = if status.phase.is_stopped() {
            0
        } else {
            unstarted
        };
        wave.counts = Counts {
            total: wave.counts.total,
            verified: wave.started.saturating_sub(holding),
            in_flight: holding - failed - stopped,
            pending,
            held: stopped + unstarted - pending,
            failed,
        };
    }
    status.counts = sum(status.waves.iter().map(|wave| wave.counts));
    status.claims = sum(status
        .waves
        .iter()
        .map(|wave| wave.claims)
        .chain(status.slots.iter().map(|slot| slot.claims)));
    status.unreachable = status
        .slots
        .iter()
        .filter(|slot| slot.phase == ClusterPhase::Unreachable)
        .count() as u32;
}

pub fn progress(status: &FleetStatus) -> String {
    let (clusters, claims) = (status.counts, status.claims);
    let mut text = format!(
        "{} of {} complete; {} verified, {} held, {} failed",
        clusters.verified,
        counted(clusters.total as usize, "cluster"),
        counted(claims.verified as usize, "claim"),
        claims.held,
        claims.failed
    );
    for (outsiders, what) in [
        (&status.unmatched, "in no wave"),
        (&status.joined_later, "joined later"),
    ] {
        if outsiders.count > 0 {
            text += &format!("; {} {what}", counted(outsiders.count as usize, "cluster"));
        }
    }
    text
}

/// `invalid` is why a pending fleet cannot start.
pub fn describe(status: &mut FleetStatus, generation: i64, invalid: Option<&str>, now: Timestamp) {
    count(status);
    let left_behind = status.claims.verified < status.claims.total
        || status.unmatched.count + status.joined_later.count > 0;
    status.conditions = conditions(
        &Overview::from(&*status),
        &progress(status),
        left_behind,
        generation,
        invalid,
        now,
    );
    status.observed_generation = generation;
}

/// The wave that an approval would open now.
pub fn awaiting_approval(status: &FleetStatus) -> Option<usize> {
    status
        .waiting_for
        .as_ref()
        .filter(|waiting| waiting.reason == crate::api::rollout_status::WaitReason::Approval)?;
    status
        .waves
        .iter()
        .position(|wave| wave.phase == Phase::Pending)
}
