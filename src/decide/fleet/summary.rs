//! The parts of a fleet's status that describe it: counts and conditions.

use jiff::Timestamp;

use crate::{
    api::{
        fleet::FleetRollout,
        fleet_status::{ClusterPhase, FleetStatus, Slot},
        rollout::{RevisionRollout, RevisionRolloutSpec},
        rollout_status::{CohortStatus, Counts, Halt, Phase, RolloutStatus},
        text::counted,
    },
    decide::run::status::describe_as,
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
    let mut outline = outline(status);
    describe_as(
        &mut outline,
        &progress(status),
        left_behind,
        generation,
        invalid,
        now,
    );
    (status.conditions, status.observed_generation) = (outline.conditions, generation);
}

/// A fleet as a run whose claims are clusters and whose cohorts are waves. Both take turns and report alike.
pub fn as_run(fleet: &FleetRollout) -> RevisionRollout {
    let spec = &fleet.spec;
    RevisionRollout {
        metadata: fleet.metadata.clone(),
        spec: RevisionRolloutSpec {
            supersedes: spec.supersedes.clone(),
            suspend: spec.suspend,
            abort: spec.abort,
            ..spec.template.to_spec()
        },
        status: fleet.status.as_ref().map(outline),
    }
}

fn outline(status: &FleetStatus) -> RolloutStatus {
    // A cluster that is away must not keep a fix or a rollback from all the others. Its own lock orders its runs.
    let is_busy = |slot: &&Slot| {
        !matches!(
            slot.phase,
            ClusterPhase::Unreachable | ClusterPhase::Failed | ClusterPhase::Stopped
        )
    };
    let cohorts = status.waves.iter().map(|wave| CohortStatus {
        name: wave.name.clone(),
        phase: wave.phase,
        counts: wave.counts,
        plan_digest: wave.plan_digest.clone(),
        approved_by: wave.approved_by.clone(),
        opened_at: wave.opened_at,
        ..CohortStatus::default()
    });
    RolloutStatus {
        phase: status.phase,
        waiting_for: status.waiting_for.clone(),
        counts: status.counts,
        cohorts: cohorts.collect(),
        halt: status.halt.clone().map(|halt| {
            let place: Vec<String> = [halt.cluster, halt.claim]
                .into_iter()
                .filter(|part| !part.is_empty())
                .collect();
            Halt {
                cohort: halt.wave,
                claim: place.join(": "),
                gate: halt.gate,
                reason: halt.reason,
                message: halt.message,
            }
        }),
        slots: status
            .slots
            .iter()
            .filter(is_busy)
            .map(|slot| slot.cluster.name.clone())
            .collect(),
        superseded_by: status.superseded_by.clone(),
        conditions: status.conditions.clone(),
        ..RolloutStatus::default()
    }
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
