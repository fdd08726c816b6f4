//! Opening waves, giving out slots, and soaking.

use jiff::Timestamp;
use serde_json::json;

use super::{cause, halt, slots::Sighting, stop};
#[doc(hidden)]
pub use crate::released::decide::fleet::waves::*;
use crate::{
    api::{
        approval::{RolloutApprovalSpec, RunKind},
        duration::Duration,
        fleet::{FleetRollout, MAX_CLUSTERS_IN_FLIGHT, Wave},
        fleet_membership::{Member, Membership},
        fleet_status::{ClusterPhase, FleetStatus, Slot, WaveStatus},
        rollout::RevisionRollout,
        rollout_status::{Phase, WaitReason, Waiting},
        strategy::{Approval, Window},
        text::digest,
    },
    decide::spec::windows::Calendar,
    model::reason::Reason,
};

/// Bounds the search for a moment that the fleet's windows and the wave's both allow.
const WINDOW_STEPS: usize = 200;

/// What must be seen before the fleet can go further.
#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    Nothing,
    /// The target in this cluster, for `fix_target`.
    Target(Member),
    /// The clusters of the wave with this index, for `end_soak`.
    Review(usize),
}

/// A wave's settings. A rollback waits for no approval, window or soak, and skips empty waves.
pub fn settings(fleet: &FleetRollout, name: &str) -> Wave {
    let wave = fleet
        .spec
        .waves
        .iter()
        .find(|wave| wave.name == name)
        .cloned()
        .unwrap_or_else(|| Wave::of_all(name));
    if fleet.is_rollback() {
        Wave {
            max_in_flight: wave.max_in_flight,
            optional: true,
            ..Wave::of_all(name)
        }
    } else {
        wave
    }
}

pub struct WaveProgress<'a> {
    pub fleet: &'a FleetRollout,
    pub membership: &'a Membership,
    pub approvals: &'a [RolloutApprovalSpec],
    pub now: Timestamp,
}

impl WaveProgress<'_> {
    /// Takes every step that needs no further look at a cluster.
    pub fn advance(&self, status: &mut FleetStatus) -> Need {
        while status.phase == Phase::Progressing && !self.fleet.is_ending() {
            status.waiting_for = None;
            if self.fleet.spec.suspend {
                let message = format!("suspended; `revroll resume {}` goes on", self.fleet.name());
                status.waiting_for = Some(Waiting::new(WaitReason::Resume, message));
                break;
            }
            if let Some(first) = self.membership.members().next()
                && status.digest.is_none()
                && !self.fleet.is_rollback()
            {
                return Need::Target(first.clone());
            }
            let Some(index) = status
                .waves
                .iter()
                .position(|wave| wave.phase != Phase::Completed)
            else {
                stop(status, Phase::Completed, self.now);
                break;
            };
            if let Some(need) = self.work_on(status, index) {
                return need;
            }
        }
        Need::Nothing
    }

    /// `None` once the wave is over.
    fn work_on(&self, status: &mut FleetStatus, index: usize) -> Option<Need> {
        let (members, is_last) = (
            self.membership.of_wave(index),
            index + 1 == status.waves.len(),
        );
        let Some(state) = status.waves.get_mut(index) else {
            return Some(Need::Nothing);
        };
        let wave = settings(self.fleet, &state.name);
        if (state.started as usize) < members.len() {
            status.waiting_for = self
                .open(state, &wave)
                .or_else(|| self.closed_window(&wave));
            if status.waiting_for.is_none() {
                self.admit(state, &mut status.slots, &wave, members);
            }
        }
        if (state.started as usize) < members.len() || !status.slots.is_empty() {
            status.waiting_for = status.waiting_for.take().or_else(|| stuck(&status.slots));
            return Some(Need::Nothing);
        }
        if state.claims.verified == 0 && !wave.optional && !is_last {
            let message = format!(
                "the wave {} verified no claim, so it proves nothing to the next",
                wave.name
            );
            halt(
                status,
                cause(&wave.name, "", Reason::EmptyWave, message),
                self.now,
            );
            return None;
        }
        if members.is_empty() || wave.soak == Duration::ZERO {
            state.phase = Phase::Completed;
            return None;
        }
        let until = wave
            .soak
            .after(*state.soaking_since.get_or_insert(self.now));
        let message = format!("the wave {} soaks until {until:.0}", wave.name);
        status.waiting_for = Some(Waiting::new(WaitReason::Soak, message).until(Some(until)));
        Some(if self.now < until {
            Need::Nothing
        } else {
            Need::Review(index)
        })
    }

    fn open(&self, state: &mut WaveStatus, wave: &Wave) -> Option<Waiting> {
        if state.phase == Phase::Pending && wave.approval == Approval::Required {
            let given = self.approvals.iter().find(|approval| {
                approval.rollout.kind == RunKind::FleetRollout
                    && approval.rollout.uid == self.fleet.run_ref().uid
                    && approval.cohort == state.name
                    && approval.plan_digest == state.plan_digest
            });
            let Some(approval) = given else {
                let message = format!(
                    "the wave {} needs approval: `revroll approve {}`",
                    wave.name,
                    self.fleet.name()
                );
                return Some(Waiting::new(WaitReason::Approval, message));
            };
            state.approved_by = Some(approval.approver.clone());
        }
        state.phase = Phase::Progressing;
        state.opened_at.get_or_insert(self.now);
        None
    }

    fn closed_window(&self, wave: &Wave) -> Option<Waiting> {
        if self.fleet.is_rollback() || self.fleet.spec.template.override_windows.is_some() {
            return None;
        }
        let opening = next_opening([&self.fleet.spec.windows, &wave.windows], self.now);
        let message = match opening {
            Some(moment) if moment == self.now => return None,
            Some(moment) => format!(
                "the next window for the wave {} opens at {moment:.0}",
                wave.name
            ),
            None => format!(
                "no window for the wave {} opens in the foreseeable future",
                wave.name
            ),
        };
        Some(Waiting::new(WaitReason::Window, message).until(opening))
    }

    fn admit(
        &self,
        state: &mut WaveStatus,
        slots: &mut Vec<Slot>,
        wave: &Wave,
        members: &[Member],
    ) {
        let room = wave
            .max_in_flight
            .of(members.len())
            .min(MAX_CLUSTERS_IN_FLIGHT)
            .saturating_sub(slots.len());
        for member in members.iter().skip(state.started as usize).take(room) {
            state.started += 1;
            slots.push(Slot {
                cluster: member.clone(),
                wave: wave.name.clone(),
                phase: ClusterPhase::Starting,
                deadline: Some(self.fleet.spec.timeout.after(self.now)),
                ..Slot::default()
            });
        }
    }

    /// The first cluster's revision becomes the fleet's. False while it has none to show.
    pub fn fix_target(
        &self,
        status: &mut FleetStatus,
        first: &Member,
        sighting: &Sighting,
    ) -> bool {
        let (reason, why) = match sighting {
            Sighting::Has { revision, .. } => {
                status.digest = Some(revision.digest.clone());
                status.functions = revision.functions.clone();
                for (state, wave) in status.waves.iter_mut().zip(&self.membership.waves) {
                    state.plan_digest = digest(&json!([revision.digest, revision.functions, wave]));
                }
                return true;
            }
            Sighting::Lacks(what) => (Reason::Timeout, what.as_str()),
            Sighting::Unreachable(why) => (Reason::Unreachable, why.as_str()),
            _ => (Reason::Unreachable, "its Secret is gone"),
        };
        let message = format!(
            "the first cluster, {}, must show the revision: {why}",
            first.name
        );
        let since = status.started_at.unwrap_or(self.now);
        let wave = self
            .membership
            .waves
            .iter()
            .find(|wave| !wave.clusters.is_empty())
            .map_or("", |wave| &wave.name);
        if self.now >= self.fleet.spec.timeout.after(since) {
            halt(status, cause(wave, &first.name, reason, message), self.now);
        } else {
            status.waiting_for = Some(Waiting::new(WaitReason::Target, message));
        }
        false
    }

    /// Ends a soak, given the first cluster of the wave that could not be seen to stand by its run.
    pub fn end_soak(
        &self,
        status: &mut FleetStatus,
        index: usize,
        doubt: Option<(&Member, Doubt)>,
    ) -> bool {
        let Some(state) = status.waves.get_mut(index) else {
            return false;
        };
        let Some((member, doubt)) = doubt else {
            state.phase = Phase::Completed;
            return true;
        };
        let wave = settings(self.fleet, &state.name);
        let deadline = self
            .fleet
            .spec
            .timeout
            .after(wave.soak.after(state.soaking_since.unwrap_or(self.now)));
        let (reason, message) = match doubt {
            Doubt::RolledBack(by) => (
                Reason::RolledBack,
                format!("the run {by} rolled it back during the soak"),
            ),
            Doubt::Unreachable(why) if self.now < deadline => {
                let message = format!("{} must answer before the soak ends: {why}", member.name);
                status.waiting_for = Some(Waiting::new(WaitReason::Cluster, message));
                return false;
            }
            Doubt::Unreachable(why) => (
                Reason::Unreachable,
                format!("it did not answer after the soak: {why}"),
            ),
        };
        halt(
            status,
            cause(&wave.name, &member.name, reason, message),
            self.now,
        );
        false
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    /// By the run of this name.
    RolledBack(String),
    Unreachable(String),
}

/// What a cluster's `runs` say against the fleet's completed one.
pub fn doubt(fleet: &FleetRollout, runs: &[RevisionRollout]) -> Option<Doubt> {
    let ours = Some(fleet.part_name());
    runs.iter()
        .find(|run| run.spec.target.before == ours)
        .map(|run| Doubt::RolledBack(run.name().to_owned()))
}

/// Why nothing moves, if no cluster with a slot can.
fn stuck(slots: &[Slot]) -> Option<Waiting> {
    let reason = |slot: &Slot| match slot.phase {
        ClusterPhase::AwaitingRevision => Some(WaitReason::Target),
        ClusterPhase::Unreachable => Some(WaitReason::Cluster),
        _ => None,
    };
    let first = slots
        .first()
        .filter(|_| slots.iter().all(|slot| reason(slot).is_some()))?;
    Some(Waiting::new(
        reason(first)?,
        format!("{}: {}", first.cluster.name, first.message),
    ))
}

/// The first moment from `now` on that each set of windows allows. A window that cannot be read never opens.
fn next_opening(sets: [&[Window]; 2], now: Timestamp) -> Option<Timestamp> {
    let mut calendars = [Calendar::default(), Calendar::default()];
    for (calendar, windows) in calendars.iter_mut().zip(sets) {
        windows
            .iter()
            .try_for_each(|window| calendar.add(window))
            .ok()?;
    }
    let mut moment = now;
    for _ in 0..WINDOW_STEPS {
        let next = calendars.iter().try_fold(moment, |moment, calendar| {
            calendar.next_opening(None, moment)
        })?;
        if next == moment {
            return Some(moment);
        }
        moment = next;
    }
    None
}
