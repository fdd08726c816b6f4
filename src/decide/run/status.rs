//! The parts of a run's status that describe it: counts, holdouts and conditions.

use jiff::Timestamp;
use strum::IntoEnumIterator;

use super::{conditions::conditions, rollout::Overview};
use crate::{
    api::{
        promotion::{HoldReason, PromotionPhase},
        rollout_status::{Counts, HoldoutGroup, RolloutStatus},
        text::counted,
    },
    model::promotion_index::{PromotionEntry, PromotionGroup, PromotionIndex},
};

const EXAMPLES: usize = 3;

/// A claim with a slot is in flight. In a stopped run, one that has not started is a holdout.
pub fn count(status: &mut RolloutStatus, tally: &PromotionIndex) {
    let starting = status
        .slots
        .iter()
        .filter_map(|slot| tally.get(slot).map(AsRef::as_ref));
    let starting: Vec<&PromotionEntry> = starting
        .filter(|entry| entry.phase == PromotionPhase::Planned)
        .collect();
    let is_stopped = status.phase.is_stopped();
    let counts_of = |cohort: Option<&str>| {
        let mut counts: Counts = tally.counts(cohort);
        for _ in starting
            .iter()
            .filter(|entry| cohort.is_none_or(|name| name == entry.cohort))
        {
            counts.pending = counts.pending.saturating_sub(1);
            counts.in_flight += 1;
        }
        if is_stopped {
            counts.held += std::mem::take(&mut counts.pending);
        }
        counts
    };
    status.counts = counts_of(None);
    status.replanned = tally.attempts();
    status.measures = tally.measures();
    for cohort in &mut status.cohorts {
        cohort.counts = counts_of(Some(&cohort.name));
        cohort.plan_digest = tally.plan_digest(&cohort.name);
    }
    let unstarted = status.counts.held.saturating_sub(tally.counts(None).held);
    let holdouts = HoldReason::iter().filter_map(|reason| {
        let also = if reason == HoldReason::RolloutStopped {
            unstarted
        } else {
            0
        };
        let never_started = tally
            .entries()
            .filter(|entry| entry.phase == PromotionPhase::Planned);
        let never_started = never_started
            .filter(|entry| !status.slots.contains(&entry.name))
            .take(also as usize);
        let examples = tally
            .group(&PromotionGroup::Held(reason))
            .chain(never_started)
            .take(EXAMPLES);
        let examples: Vec<String> = examples.map(|entry| entry.claim.to_string()).collect();
        let count = tally.size(&PromotionGroup::Held(reason)) + also;
        (count > 0).then_some(HoldoutGroup {
            reason,
            count,
            examples,
        })
    });
    status.holdouts = holdouts.collect();
}

/// `invalid` is why a pending run cannot start.
pub fn describe(
    status: &mut RolloutStatus,
    generation: i64,
    invalid: Option<&str>,
    now: Timestamp,
) {
    let Counts {
        total,
        verified,
        held,
        failed,
        ..
    } = status.counts;
    let progress = format!(
        "{verified} of {} verified, {held} held, {failed} failed",
        counted(total as usize, "claim")
    );
    status.conditions = conditions(
        &Overview::from(&*status),
        &progress,
        verified < total,
        generation,
        invalid,
        now,
    );
    status.observed_generation = generation;
}

#[cfg(test)]
mod tests {
    use PromotionPhase::*;

    use super::*;
    use crate::{api::rollout_status::Phase, model::promotion_index::fixtures::*};

    #[test]
    fn every_claim_of_a_halted_run_is_accounted_for() {
        let phases = [
            ("a", Failed),
            ("b", Planned),
            ("c", Planned),
            ("d", Held),
            ("e", Verified),
        ];
        let mut status = RolloutStatus {
            phase: Phase::Halted,
            slots: vec!["b".into()],
            ..Default::default()
        };
        count(
            &mut status,
            &tally(phases.map(|(name, phase)| entry(name, "all", phase))),
        );
        assert_eq!(
            status.counts,
            Counts {
                total: 5,
                verified: 1,
                in_flight: 1,
                pending: 0,
                held: 2,
                failed: 1
            }
        );
        let holdouts: Vec<_> = status
            .holdouts
            .iter()
            .map(|group| (group.reason, group.examples.join(",")))
            .collect();
        assert_eq!(
            holdouts,
            [
                (HoldReason::OwnerHold, "team/d".into()),
                (HoldReason::RolloutStopped, "team/c".into())
            ]
        );
    }

    #[test]
    fn conditions_read_as_kstatus_expects() {
        let true_ones = |phase: Phase, verified: u32, invalid: Option<&str>| {
            let counts = Counts {
                total: 2,
                verified,
                ..Counts::default()
            };
            let mut status = RolloutStatus {
                phase,
                counts,
                ..Default::default()
            };
            describe(&mut status, 1, invalid, Timestamp::UNIX_EPOCH);
            status
                .conditions
                .into_iter()
                .filter(|one| one.status == "True")
                .map(|one| one.type_)
                .collect::<Vec<_>>()
        };
        assert_eq!(true_ones(Phase::Progressing, 0, None), ["Reconciling"]);
        assert_eq!(
            true_ones(Phase::Pending, 0, Some("spec.composition: unknown")),
            ["Stalled"]
        );
        assert_eq!(true_ones(Phase::Halted, 0, None), ["Stalled"]);
        assert_eq!(true_ones(Phase::Completed, 1, None), ["Ready"]);
        assert_eq!(true_ones(Phase::Completed, 2, None), ["Ready", "Converged"]);
    }
}
