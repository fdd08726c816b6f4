//! How a run's promotions decide its course: free slots, close cohorts, halt.

use std::sync::Arc;

use jiff::Timestamp;

use super::playbook;
use crate::{
    api::{
        duration::Duration,
        promotion::{HoldReason, PromotionPhase},
        rollout_status::{CohortStatus, Halt, MESSAGE_BYTES, Phase, RolloutStatus},
        strategy::OnBlocked,
    },
    decide::{
        plan::{run_plan::empty_cohort, team_rules::broken_limit},
        spec::rules::RunRules,
    },
    model::{
        promotion_index::{PromotionEntry, PromotionGroup, PromotionIndex},
        reason::Reason,
    },
};

/// The status of a run whose promotions all exist.
pub fn begin(status: &mut RolloutStatus, rules: &RunRules) {
    status.phase = Phase::Progressing;
    let named = rules.cohorts.iter().map(|cohort| CohortStatus {
        name: cohort.name.clone(),
        ..Default::default()
    });
    status.cohorts = named.collect();
}

pub fn halt(status: &mut RolloutStatus, mut halt: Halt, now: Timestamp) {
    halt.message = playbook::with_link(
        &halt.message,
        playbook::for_halt(&halt.reason),
        MESSAGE_BYTES,
    );
    for cohort in status
        .cohorts
        .iter_mut()
        .filter(|cohort| cohort.name == halt.cohort)
    {
        cohort.phase = Phase::Halted;
    }
    status.halt = Some(halt);
    stop(status, Phase::Halted, now);
}

pub fn stop(status: &mut RolloutStatus, phase: Phase, now: Timestamp) {
    status.phase = phase;
    status.waiting_for = None;
    status.finished_at.get_or_insert(now);
    for cohort in &mut status.cohorts {
        cohort.blocked_since = None;
        if cohort.phase == Phase::Progressing {
            cohort.phase = phase;
        }
    }
}

/// Whether the tally shows less than the status already knows, and so must be read again before it is believed.
pub fn is_behind(tally: &PromotionIndex, status: &RolloutStatus) -> bool {
    let (mut seen, known) = (tally.counts(None), status.counts);
    // A verdict that the status has yet to count must not stand in for one that the tally has lost.
    for slot in &status.slots {
        let count = match tally.get(slot).map(|entry| entry.phase) {
            None => return true,
            Some(PromotionPhase::Planned) => &mut seen.pending,
            Some(PromotionPhase::Moving | PromotionPhase::Verifying) => &mut seen.in_flight,
            Some(PromotionPhase::Verified) => &mut seen.verified,
            Some(PromotionPhase::Held) => &mut seen.held,
            Some(PromotionPhase::Failed) => &mut seen.failed,
        };
        *count = count.saturating_sub(1);
    }
    let was_decided = if status.phase.is_stopped() {
        known.verified + known.failed
    } else {
        known.decided()
    };
    tally.attempts() < status.replanned
        || seen.total < known.total
        || seen.in_flight > 0
        || seen.failed < known.failed
        || seen.verified < known.verified
        || seen.decided() < was_decided
}

/// Whether the two differ in what the run waits for, and in nothing else.
pub(crate) fn only_rewords(stored: &RolloutStatus, wanted: &RolloutStatus) -> bool {
    stored.waiting_for != wanted.waiting_for
        && *stored
            == RolloutStatus {
                waiting_for: stored.waiting_for.clone(),
                ..wanted.clone()
            }
}

/// `None` if the wait may be written now. A leader on its way out may see another one, and the two would answer each
/// other's every write.
pub(crate) fn next_rewording(last: Option<Timestamp>, now: Timestamp) -> Option<Timestamp> {
    let last = last.filter(|last| *last <= now)?;
    Some(Duration::from_secs(1).after(last)).filter(|next| now < *next)
}

/// Frees the slots of decided claims. A failure halts the run in the same status, so no claim starts in between.
pub fn settle(
    status: &mut RolloutStatus,
    rules: &RunRules,
    on_blocked: OnBlocked,
    tally: &PromotionIndex,
    now: Timestamp,
) {
    let lost = status.slots.iter().find(|slot| tally.get(slot).is_none()).map(|slot| Halt {
        reason: Reason::PromotionLost.to_string(),
        message: format!("the ClaimPromotion {slot} was deleted while its claim was moving, so its verdict is unknown"),
        ..Halt::default()
    });
    status
        .slots
        .retain(|slot| tally.get(slot).is_some_and(|entry| !entry.phase.is_final()));
    if status.phase != Phase::Progressing {
        return;
    }
    let blocked = || {
        tally
            .group(&PromotionGroup::Held(HoldReason::PlanBlocked))
            .next()
            .filter(|_| on_blocked == OnBlocked::Halt)
    };
    let cause = || {
        Some(
            *blocked()
                .map(AsRef::as_ref)
                .or_else(|| excess_failure(rules, tally))?
                .cause
                .clone()?,
        )
    };
    if let Some(found) = lost
        .or_else(cause)
        .or_else(|| broken_limit(&rules.measures, &tally.measures()))
        .or_else(|| close_cohorts(status, rules, tally))
    {
        halt(status, found, now);
    }
}

/// A claim can fail in the moment that its run is deleted. That still counts as a halt, which keeps the lock.
pub fn halt_after_stop(
    status: &mut RolloutStatus,
    rules: &RunRules,
    tally: &PromotionIndex,
    now: Timestamp,
) {
    if let Some(cause) = excess_failure(rules, tally)
        .and_then(|entry| entry.cause.clone())
        .filter(|_| status.halt.is_none())
    {
        halt(status, *cause, now);
    }
}

/// The failure that took a cohort past its `maxFailures`.
fn excess_failure<'a>(rules: &RunRules, tally: &'a PromotionIndex) -> Option<&'a PromotionEntry> {
    rules.cohorts.iter().find_map(|cohort| {
        let group = PromotionGroup::Cohort(cohort.name.clone(), PromotionPhase::Failed);
        (tally.size(&group) > cohort.max_failures).then_some(())?;
        let mut failed: Vec<&PromotionEntry> = tally.group(&group).map(AsRef::as_ref).collect();
        failed.sort_by_key(|entry| entry.finished);
        failed.get(cohort.max_failures as usize).copied()
    })
}

/// Completes, in order, each cohort but the last that has nothing left to decide.
fn close_cohorts(
    status: &mut RolloutStatus,
    rules: &RunRules,
    tally: &PromotionIndex,
) -> Option<Halt> {
    let early = rules.cohorts.len().saturating_sub(1);
    let is_repairing = tally.size(&PromotionGroup::Repair) > 0;
    for (cohort, state) in rules.cohorts.iter().zip(&mut status.cohorts).take(early) {
        let counts = tally.counts(Some(&cohort.name));
        if state.phase == Phase::Completed {
            continue;
        } else if is_repairing || counts.decided() < counts.total {
            break;
        } else if counts.verified == 0 && !cohort.optional {
            // Claims that were to be tried and have dropped out since can be replaced.
            let is_dropout = |entry: &Arc<PromotionEntry>| entry.first || entry.attempt > 0;
            let was_begun = state.opened_at.is_some()
                || tally
                    .in_cohort(&cohort.name, PromotionPhase::Held)
                    .any(is_dropout);
            return (counts.failed > 0 || !was_begun).then(|| empty_cohort(&cohort.name));
        }
        state.phase = Phase::Completed;
    }
    None
}

/// What a progressing run does next. Cohorts are given by index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunStage {
    /// Move the claims that an earlier run broke, starting with one of this cohort.
    Repair(usize),
    Open(usize),
    Admit(usize),
    /// Find a claim for a cohort whose own have all dropped out.
    Refill(usize),
    Finish,
}

pub fn stage(status: &RolloutStatus, tally: &PromotionIndex) -> RunStage {
    let index_of = |name: &str| status.cohorts.iter().position(|cohort| cohort.name == name);
    if let Some(cohort) = tally
        .group(&PromotionGroup::Repair)
        .filter_map(|entry| index_of(&entry.cohort))
        .min()
    {
        return RunStage::Repair(cohort);
    }
    let has_work = |cohort: &CohortStatus| {
        let counts = tally.counts(Some(&cohort.name));
        counts.decided() < counts.total
    };
    let last = status.cohorts.len().saturating_sub(1);
    let is_unfinished = |(index, cohort): &(usize, &CohortStatus)| {
        has_work(cohort) || (*index < last && cohort.phase != Phase::Completed)
    };
    match status.cohorts.iter().enumerate().find(is_unfinished) {
        Some((index, cohort)) if !has_work(cohort) => RunStage::Refill(index),
        Some((index, cohort)) if cohort.phase == Phase::Pending => RunStage::Open(index),
        Some((index, _)) => RunStage::Admit(index),
        None => RunStage::Finish,
    }
}

/// Ends a run in which every claim is decided. One that leaves a claim broken has not put things right.
pub fn finish(status: &mut RolloutStatus, tally: &PromotionIndex, now: Timestamp) {
    let stuck = tally
        .group(&PromotionGroup::Held(HoldReason::RollbackUnsafe))
        .find(|entry| entry.first);
    if let Some(cause) = stuck.and_then(|entry| entry.cause.clone()) {
        return halt(status, *cause, now);
    }
    for cohort in &mut status.cohorts {
        cohort.phase = Phase::Completed;
    }
    stop(status, Phase::Completed, now);
}

#[cfg(test)]
pub mod fixtures {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::rollout::RevisionRollout;

    /// A progressing run with this spec.
    pub fn run(mut spec: Value) -> (RevisionRollout, RunRules) {
        spec["composition"] = "postgres".into();
        spec["target"] = json!({"revision": 9});
        let object = json!({"metadata": {"name": "r9", "uid": "uid-r9"}, "spec": spec});
        let mut run: RevisionRollout = serde_json::from_value(object).unwrap();
        let rules = RunRules::of(&run).unwrap();
        begin(run.status.get_or_insert_default(), &rules);
        (run, rules)
    }
}

#[cfg(test)]
mod tests {
    use PromotionPhase::*;
    use serde_json::{Value, json};

    use super::{fixtures::run, *};
    use crate::model::promotion_index::fixtures::*;

    fn settled(
        canary: Value,
        slots: &[&str],
        entries: Vec<PromotionEntry>,
    ) -> (RolloutStatus, RunStage) {
        let (run, rules) = run(json!({"cohorts": [canary, {"name": "rest"}]}));
        let (mut status, tally) = (run.status.unwrap(), tally(entries));
        status.slots = slots.iter().map(|slot| slot.to_string()).collect();
        settle(
            &mut status,
            &rules,
            OnBlocked::Halt,
            &tally,
            Timestamp::UNIX_EPOCH,
        );
        let next = stage(&status, &tally);
        (status, next)
    }

    #[test]
    fn a_failure_frees_its_slot_and_halts_at_once() {
        let entries = vec![
            entry("a", "canary", Failed),
            entry("b", "canary", Verifying),
        ];
        let (status, _) = settled(json!({"name": "canary"}), &["a", "b"], entries.clone());
        assert_eq!(
            (status.phase, status.slots),
            (Phase::Halted, vec!["b".to_owned()])
        );
        assert_eq!(status.halt.unwrap().claim, "a");
        assert_eq!(
            settled(json!({"name": "canary", "maxFailures": 1}), &["a"], entries)
                .0
                .phase,
            Phase::Progressing
        );
    }

    #[test]
    fn a_cohort_that_proves_nothing_halts_unless_it_is_optional() {
        let entries = vec![entry("a", "canary", Held), entry("b", "rest", Planned)];
        assert_eq!(
            settled(json!({"name": "canary"}), &[], entries.clone())
                .0
                .halt
                .unwrap()
                .reason,
            "EmptyCohort"
        );
        assert_eq!(
            settled(json!({"name": "canary", "optional": true}), &[], entries).1,
            RunStage::Open(1)
        );
    }

    #[test]
    fn a_broken_claim_goes_before_every_cohort() {
        let entries = vec![
            entry("a", "canary", Planned),
            PromotionEntry {
                first: true,
                ..entry("b", "rest", Planned)
            },
        ];
        assert_eq!(
            settled(json!({"name": "canary"}), &[], entries).1,
            RunStage::Repair(1)
        );
    }

    #[test]
    fn a_lost_promotion_is_no_pass() {
        let (status, _) = settled(
            json!({"name": "canary"}),
            &["gone"],
            vec![entry("a", "canary", Verified)],
        );
        assert_eq!(status.halt.unwrap().reason, "PromotionLost");
    }
}
