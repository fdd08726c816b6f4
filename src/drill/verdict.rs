//! What a drill found.

use serde::Serialize;

use crate::api::{
    rollout_status::{Phase, RolloutStatus, WaitReason},
    text::counted,
};

#[derive(Debug, Serialize)]
pub struct DrillVerdict {
    pub passed: bool,
    pub fault: String,
    /// A check that an earlier one made pointless is left out.
    pub checks: Vec<DrillCheck>,
}

#[derive(Debug, Serialize)]
pub struct DrillCheck {
    pub name: &'static str,
    pub passed: bool,
    pub detail: String,
}

/// Where one drill claim is after the broken revision's run.
pub struct Position {
    /// The index of its cohort.
    pub cohort: usize,
    pub has_moved: bool,
}

impl DrillVerdict {
    pub fn new(fault: &str, checks: Vec<DrillCheck>) -> Self {
        Self {
            passed: checks.iter().all(|check| check.passed),
            fault: fault.to_owned(),
            checks,
        }
    }
}

fn outcome(status: &RolloutStatus) -> String {
    let Some(halt) = &status.halt else {
        return format!(
            "{}, with {} of {} verified",
            status.phase,
            status.counts.verified,
            counted(status.counts.total as usize, "claim")
        );
    };
    let place = [("cohort", &halt.cohort), ("gate", &halt.gate)]
        .into_iter()
        .filter(|(_, name)| !name.is_empty());
    let place: String = place
        .map(|(kind, name)| format!(", {kind} {name}"))
        .collect();
    format!("{}{place}: {}", halt.reason, halt.message)
}

/// Without this, gates that fail everything would pass the drill. `obstacle` is why a claim was not verified.
pub fn good_passes(status: &RolloutStatus, claims: usize, obstacle: Option<&str>) -> DrillCheck {
    let passed = status.phase == Phase::Completed && status.counts.verified as usize == claims;
    let detail = match obstacle.filter(|_| !passed) {
        Some(obstacle) => {
            format!("{obstacle}; if a gate cannot judge a scratch claim, use --without-gate")
        }
        None => outcome(status),
    };
    DrillCheck {
        name: "good-revision-passes",
        passed,
        detail,
    }
}

pub fn halts(status: &RolloutStatus) -> DrillCheck {
    DrillCheck {
        name: "broken-revision-halts",
        passed: status.phase == Phase::Halted,
        detail: outcome(status),
    }
}

/// `halted_in` is the cohort that the halt names.
pub fn later_claims_stay(positions: &[Position], halted_in: Option<usize>) -> DrillCheck {
    let moved = positions.iter().filter(|position| position.has_moved);
    let is_contained = moved
        .clone()
        .all(|position| halted_in.is_some_and(|cohort| position.cohort <= cohort));
    let stayed = positions.len() - moved.count();
    let detail = format!(
        "{stayed} of {} stayed on the good revision",
        counted(positions.len(), "claim")
    );
    DrillCheck {
        name: "later-claims-stay",
        passed: is_contained && stayed > 0,
        detail,
    }
}

pub fn next_waits(status: &RolloutStatus, has_any_moved: bool) -> DrillCheck {
    let lock = status
        .waiting_for
        .as_ref()
        .filter(|waiting| waiting.reason == WaitReason::Lock && !has_any_moved);
    let detail = lock.map_or_else(
        || format!("its run did not wait: {}", outcome(status)),
        |lock| lock.message.clone(),
    );
    DrillCheck {
        name: "next-revision-waits",
        passed: lock.is_some(),
        detail,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stays(moved: &[bool], halted_in: Option<usize>) -> bool {
        let positions = moved
            .iter()
            .enumerate()
            .map(|(cohort, has_moved)| Position {
                cohort,
                has_moved: *has_moved,
            });
        later_claims_stay(&positions.collect::<Vec<Position>>(), halted_in).passed
    }

    #[test]
    fn a_halt_protects_only_if_some_claim_stayed_and_no_later_cohort_moved() {
        assert!(stays(&[true, false, false], Some(0)));
        assert!(stays(&[false, false], None));
        assert!(!stays(&[true, true], Some(1)));
        assert!(!stays(&[true, true, false], Some(0)));
    }
}
