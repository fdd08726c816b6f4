//! Which clusters take part, in which wave.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{cause, halt, waves::settings};
use crate::{
    api::{
        fleet::FleetRollout,
        fleet_membership::{MAX_MEMBERS, Member, Membership, SecretName, WaveMembers},
        fleet_status::{ClusterPhase, FleetStatus, Outsiders, Slot, WaveStatus},
        rollout_status::Phase,
        selector::Labels,
    },
    model::{problem::Problem, reason::Reason},
};

const EXAMPLES: usize = 5;

/// A cluster that the hub has a Secret for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Candidate {
    pub member: Member,
    pub labels: Labels,
    /// Why its credentials will not be used.
    pub refusal: Option<String>,
}

/// Each cluster joins the first wave that matches it.
pub fn assign(fleet: &FleetRollout, candidates: &[Candidate]) -> Result<Membership, Problem> {
    let named = fleet.spec.waves.iter().map(|wave| WaveMembers {
        name: wave.name.clone(),
        clusters: Vec::new(),
    });
    let mut membership = Membership {
        waves: named.collect(),
        ..Membership::default()
    };
    for candidate in candidates {
        let mut waves = fleet
            .spec
            .waves
            .iter()
            .zip(&mut membership.waves)
            .enumerate();
        let first = waves.find(|(_, (wave, _))| {
            wave.selector
                .as_ref()
                .is_none_or(|by| by.matches(&candidate.labels))
        });
        match (first, &candidate.refusal) {
            (Some((index, _)), Some(refusal)) => {
                return Err(Problem::new(format!("spec.waves[{index}]"), refusal));
            }
            (Some((_, (_, members))), None) => members.clusters.push(candidate.member.clone()),
            (None, _) => membership.unmatched.push(candidate.member.clone()),
        }
    }
    if membership.members().next().is_none() {
        let message = format!(
            "no cluster matches any wave, of the {} that the hub has a Secret for; see `revroll docs fleet`",
            candidates.len()
        );
        return Err(Problem::new("spec.waves", message));
    }
    if candidates.len() > MAX_MEMBERS {
        let message = format!(
            "the hub has {} clusters, and the limit is {MAX_MEMBERS}",
            candidates.len()
        );
        return Err(Problem::new("spec.waves", message));
    }
    Ok(membership)
}

/// The clusters in which `earlier` may have moved claims, last first. Those whose Secret is gone are `unmatched`.
pub fn reverse(earlier: &FleetRollout, was: &Membership, candidates: &[Candidate]) -> Membership {
    let status = earlier.status.clone().unwrap_or_default();
    let known: BTreeSet<&SecretName> = candidates
        .iter()
        .map(|candidate| &candidate.member.secret)
        .collect();
    let mut membership = Membership {
        undoes: Some(earlier.part_name()),
        ..Membership::default()
    };
    for (wave, state) in was.waves.iter().zip(&status.waves).rev() {
        let is_untouched = |member: &Member| {
            status
                .slots
                .iter()
                .any(|slot| slot.cluster == *member && !slot.released)
        };
        let touched = wave
            .clusters
            .iter()
            .take(state.started as usize)
            .rev()
            .filter(|member| !is_untouched(member));
        let (clusters, gone): (Vec<Member>, Vec<Member>) = touched
            .cloned()
            .partition(|member| known.contains(&member.secret));
        membership.waves.push(WaveMembers {
            name: wave.name.clone(),
            clusters,
        });
        membership.unmatched.extend(gone);
    }
    membership
}

/// The status of a fleet whose clusters are fixed. A wave that would prove nothing halts it before any starts.
pub fn begin(
    status: &mut FleetStatus,
    fleet: &FleetRollout,
    membership: &Membership,
    now: Timestamp,
) {
    status.phase = Phase::Progressing;
    status.waiting_for = None;
    status.started_at = Some(now);
    status.run = Some(fleet.part_name());
    status.unmatched = outsiders(membership.unmatched.iter());
    let fresh = |wave: &WaveMembers| {
        let mut state = WaveStatus {
            name: wave.name.clone(),
            ..WaveStatus::default()
        };
        state.counts.total = wave.clusters.len() as u32;
        state
    };
    status.waves = membership.waves.iter().map(fresh).collect();
    let mut early = membership.waves.iter().rev().skip(1).rev();
    if let Some(empty) =
        early.find(|wave| wave.clusters.is_empty() && !settings(fleet, &wave.name).optional)
    {
        let message = format!(
            "no cluster matches the wave {}; fix its selector, or set `optional: true`",
            empty.name
        );
        halt(
            status,
            cause(&empty.name, "", Reason::EmptyWave, message),
            now,
        );
    }
}

pub fn joined_later<'a>(membership: &Membership, candidates: &'a [Candidate]) -> Vec<&'a Member> {
    let known: BTreeSet<&SecretName> = membership
        .members()
        .chain(&membership.unmatched)
        .map(|member| &member.secret)
        .collect();
    let members = candidates.iter().map(|candidate| &candidate.member);
    // A rollback concerns only the clusters that were moved.
    members
        .filter(|member| membership.undoes.is_none() && !known.contains(&member.secret))
        .collect()
}

pub fn outsiders<'a>(members: impl ExactSizeIterator<Item = &'a Member>) -> Outsiders {
    Outsiders {
        count: members.len() as u32,
        examples: members.take(EXAMPLES).map(|one| one.name.clone()).collect(),
    }
}

/// Where each cluster stands, in order. The status lists only those with a slot, and implies the rest.
pub fn standings(status: &FleetStatus, membership: &Membership) -> Vec<Slot> {
    let of_waves = membership
        .waves
        .iter()
        .zip(&status.waves)
        .flat_map(|(wave, state)| {
            wave.clusters
                .iter()
                .enumerate()
                .map(move |(position, member)| {
                    let has_started = position < state.started as usize;
                    status
                        .slots
                        .iter()
                        .find(|slot| slot.cluster == *member)
                        .cloned()
                        .unwrap_or_else(|| Slot {
                            cluster: member.clone(),
                            wave: wave.name.clone(),
                            phase: match (has_started, status.phase.is_stopped()) {
                                (true, _) => ClusterPhase::Completed,
                                (false, true) => ClusterPhase::Stopped,
                                (false, false) => ClusterPhase::Pending,
                            },
                            released: has_started,
                            ..Slot::default()
                        })
                })
        });
    of_waves.collect()
}
