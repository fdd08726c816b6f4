//! Which holdouts a run tries again while it lasts, and where they go.

use jiff::Timestamp;

use crate::{
    api::{
        duration::Duration,
        promotion::{ClaimPromotion, HoldReason, PromotionPhase},
        rollout::RevisionRollout,
        rollout_status::{Phase, RolloutStatus, WaitReason, Waiting},
        strategy::Approval,
    },
    decide::{
        plan::{claim_plan::Entrance, holds, run_plan::empty_cohort},
        run::progress,
        spec::rules::RunRules,
    },
    model::{
        backoff::Backoff,
        claim::Claim,
        claim_index::ClaimIndex,
        promotion_index::{PromotionEntry, PromotionGroup, PromotionIndex},
        reason::Reason,
    },
};

/// An owner who keeps editing a claim must not keep the run from its end.
const MOST_ATTEMPTS: u32 = 10;
/// Only its turn can show that a gate passes now, and each turn that fails holds up the others.
const MOST_PROBED_ATTEMPTS: u32 = 2;
const RECHECKS: Backoff = Backoff {
    divisor: 4,
    shortest: Duration::from_secs(5),
    longest: Duration::from_secs(300),
};

/// For the claims that a run cannot go on without.
const WHILE_AWAITED: Backoff = Backoff {
    longest: Duration::from_secs(30),
    ..RECHECKS
};

/// A plan that left a claim where it was.
#[derive(Clone, Debug)]
pub(crate) struct LastTry {
    pub claim: Claim,
    pub at: Timestamp,
}

pub(crate) struct SecondChances<'a> {
    pub run: &'a RevisionRollout,
    pub rules: &'a RunRules,
    pub status: &'a RolloutStatus,
    pub tally: &'a PromotionIndex,
    pub roster: &'a ClaimIndex,
    /// The run is about to complete.
    pub is_last_call: bool,
    pub now: Timestamp,
}

impl SecondChances<'_> {
    /// The claim and its way back in, if a new plan may free it now.
    pub fn due(&self, entry: &PromotionEntry, last: Option<&LastTry>) -> Option<(Claim, Entrance)> {
        let reason = entry.hold.filter(|_| self.is_at_rest(entry))?;
        let claim = self
            .roster
            .claim(&entry.claim)
            .filter(|claim| claim.reference().uid == entry.claim.uid)?;
        let composers: Vec<Claim> = self.roster.composers(&claim).collect();
        // An owner who has chosen another revision since has not asked for the target.
        let asks_for_another = claim
            .desired()
            .is_some_and(|asked| asked != entry.from && asked != entry.target);
        let is_where_it_was = entry.from.is_empty()
            || (!asks_for_another
                && (claim.current() == Some(&entry.from) || claim.is_on(&entry.target)));
        if !is_where_it_was
            || holds::standing_among(&claim, &composers, &entry.target, self.now).is_some()
        {
            return None;
        }
        // One that is on the target is tried without any sign of recovery, so two such would take turns for ever.
        if keeps_failing(entry)
            && entry.from == entry.target
            && claim.edited.generation <= entry.claim_generation
        {
            return None;
        }
        let held_since = entry.finished.unwrap_or(self.now).min(self.now);
        let has_changed = last.is_some_and(|last| last.claim != claim);
        let rechecks = if self.sole_hope_of(entry).is_some() {
            &WHILE_AWAITED
        } else {
            &RECHECKS
        };
        let is_recheck_due = rechecks.next(
            held_since,
            last.map_or(held_since, |last| last.at.min(self.now)),
        ) <= self.now;
        let is_unseen = last.is_none() || has_changed;
        let is_due = match reason {
            HoldReason::Deleting
            | HoldReason::RollbackUnsafe
            | HoldReason::RolloutStopped
            | HoldReason::Skipped => false,
            HoldReason::ManagedElsewhere if entry.was_fought => false,
            HoldReason::Conflict
            | HoldReason::PlanBlocked
            | HoldReason::PlanTooLarge
            | HoldReason::NotSelected => {
                let is_accepted = claim
                    .wishes()
                    .is_some_and(|wishes| wishes.accept.as_ref() == Some(&entry.target));
                is_unseen && (is_accepted || claim.edited.generation > entry.claim_generation)
            }
            HoldReason::UnhealthyBefore if entry.held_by_gate.is_some() => {
                is_recheck_due && self.may_probe_again(entry)
            }
            HoldReason::UnhealthyBefore | HoldReason::Inaccessible => {
                has_changed || is_recheck_due || self.is_last_call
            }
            _ => is_unseen || is_recheck_due || self.is_last_call,
        };
        is_due.then(|| (claim, self.entrance(entry)))
    }

    /// Not while the stored run may still give it a slot, or its gates' objects are being deleted.
    fn is_at_rest(&self, entry: &PromotionEntry) -> bool {
        let has_slot = self
            .run
            .status
            .as_ref()
            .is_some_and(|stored| stored.slots.contains(&entry.name));
        let rest = if keeps_failing(entry) {
            self.run.spec.strategy.timeout
        } else {
            RECHECKS.shortest
        };
        let has_rested = entry
            .finished
            .is_none_or(|held| self.now < held || rest.after(held) <= self.now);
        let has_attempts =
            entry.attempt < MOST_ATTEMPTS || (has_rested && self.sole_hope_of(entry).is_some());
        has_attempts
            && !(has_slot || entry.was_moved || entry.needs_cleanup || self.run.skips(&entry.claim))
    }

    /// Nobody is asked to approve again for a claim that may well fail its probe again.
    fn may_probe_again(&self, entry: &PromotionEntry) -> bool {
        if self.sole_hope_of(entry).is_some() {
            return entry.held_by_gate.is_some_and(Reason::is_silence);
        }
        let last = self.rules.cohorts.last().map_or("", |cohort| &cohort.name);
        entry.attempt < MOST_PROBED_ATTEMPTS
            && !self.needs_approval(entry)
            && !requires_approval(self.rules, last)
    }

    /// The claim's cohort, if that has nobody else to be verified by.
    fn sole_hope_of(&self, entry: &PromotionEntry) -> Option<usize> {
        let index = self
            .unfinished_cohort(entry)
            .filter(|index| index + 1 < self.rules.cohorts.len())?;
        let counts = self.tally.counts(Some(&entry.cohort));
        (counts.held == counts.total && !self.rules.cohorts.get(index)?.optional).then_some(index)
    }

    fn unfinished_cohort(&self, entry: &PromotionEntry) -> Option<usize> {
        self.status
            .cohorts
            .iter()
            .position(|cohort| cohort.name == entry.cohort && cohort.phase != Phase::Completed)
    }

    /// A claim whose plan has only gone stale keeps its cohort, if that is not over.
    fn entrance(&self, entry: &PromotionEntry) -> Entrance {
        let own = self
            .unfinished_cohort(entry)
            .filter(|_| entry.hold == Some(HoldReason::PlanChanged));
        match own.or_else(|| self.sole_hope_of(entry)) {
            Some(index) => Entrance::Into(index),
            None if entry.cohort.is_empty() => Entrance::Late,
            None => Entrance::Into(self.rules.cohorts.len().saturating_sub(1)),
        }
    }

    fn needs_approval(&self, entry: &PromotionEntry) -> bool {
        entry.needs_approval || requires_approval(self.rules, &entry.cohort)
    }
}

/// Each attempt begins a new wait, so none of them would last long enough to call a person.
fn keeps_failing(entry: &PromotionEntry) -> bool {
    entry.attempt >= MOST_ATTEMPTS && entry.hold == Some(HoldReason::UnhealthyBefore)
}

fn requires_approval(rules: &RunRules, cohort: &str) -> bool {
    rules
        .cohort(cohort)
        .is_some_and(|cohort| cohort.approval == Approval::Required)
}

/// `fresh` in the place of the `old` promotion. A holdout takes its need for an approval along.
pub(crate) fn succeed(
    rules: &RunRules,
    old: &ClaimPromotion,
    mut fresh: ClaimPromotion,
    now: Timestamp,
) -> ClaimPromotion {
    let was_held = old.phase() == PromotionPhase::Held;
    fresh.spec.needs_approval |=
        old.spec.needs_approval || (was_held && requires_approval(rules, &old.spec.cohort));
    fresh.spec.attempt = old.spec.attempt.saturating_add(1);
    fresh.spec.newborn |= old.spec.newborn;
    fresh.status.get_or_insert_default().retried_at = Some(now);
    fresh.metadata = kube::api::ObjectMeta {
        labels: fresh.metadata.labels,
        ..old.metadata.clone()
    };
    fresh
}

/// The `old` promotion with the reason of `fresh`, if it is still held but for another cause. Its plan stays, and so do
/// the approvals of its cohort.
pub(crate) fn with_new_reason(
    old: &ClaimPromotion,
    fresh: ClaimPromotion,
) -> Option<ClaimPromotion> {
    let (mut updated, found) = (old.clone(), fresh.status?);
    let status = updated.status.as_mut().filter(|status| {
        status.phase == PromotionPhase::Held
            && (&status.reason, &status.held_by) != (&found.reason, &found.held_by)
    })?;
    status.reason = found.reason;
    status.message = found.message;
    status.gate = found.gate;
    status.held_by = found.held_by;
    updated.spec.claim_generation = fresh.spec.claim_generation;
    Some(updated)
}

/// A cohort whose claims have all dropped out, and that has no stand-in, waits for one of them if time can bring it back.
pub(crate) fn await_candidate(
    status: &mut RolloutStatus,
    index: usize,
    run: &RevisionRollout,
    tally: &PromotionIndex,
    now: Timestamp,
) {
    let Some(cohort) = status.cohorts.get(index).map(|cohort| cohort.name.clone()) else {
        return;
    };
    let may_return = |entry: &&std::sync::Arc<PromotionEntry>| match entry.hold {
        Some(HoldReason::UnhealthyBefore) => entry.held_by_gate.is_none_or(Reason::is_silence),
        Some(HoldReason::ManagedElsewhere) => !entry.was_fought,
        Some(HoldReason::PlanBlocked | HoldReason::PlanTooLarge | HoldReason::Skipped) => false,
        _ => true,
    };
    let Some(latest) = tally
        .group(&PromotionGroup::Cohort(
            cohort.clone(),
            PromotionPhase::Held,
        ))
        .filter(may_return)
        .max_by_key(|entry| entry.finished)
    else {
        return progress::halt(status, empty_cohort(&cohort), now);
    };
    let reason = latest
        .hold
        .map(|reason| reason.to_string())
        .unwrap_or_default();
    let message = format!(
        "the cohort {cohort} has verified no claim: {} is held ({reason}), and no other claim can stand in for it",
        latest.claim
    );
    let is_overdue = keeps_failing(latest)
        || latest
            .finished
            .is_some_and(|since| run.spec.strategy.timeout.after(since) <= now);
    status.waiting_for = Some(
        Waiting::new(WaitReason::Candidate, message)
            .about(&latest.claim)
            .overdue_if(is_overdue),
    );
}

/// The claims of later cohorts that could stand in, as far as their labels tell.
pub(crate) fn stand_ins<'a>(
    rules: &'a RunRules,
    index: usize,
    tally: &'a PromotionIndex,
    labelled: &'a ClaimIndex,
) -> impl Iterator<Item = (&'a PromotionEntry, Claim)> {
    let selector = rules
        .cohorts
        .get(index)
        .and_then(|cohort| cohort.selector.as_ref());
    let later = rules
        .cohorts
        .iter()
        .skip(index + 1)
        .flat_map(|cohort| tally.in_cohort(&cohort.name, PromotionPhase::Planned));
    let claims = later.filter_map(|entry| Some((entry.as_ref(), labelled.claim(&entry.claim)?)));
    claims
        .filter(move |(_, claim)| selector.is_none_or(|selector| selector.matches(claim.labels())))
}

/// Whether a claim that could not stand in is worth another plan.
pub(crate) fn is_worth_asking(last: Option<&LastTry>, claim: &Claim, now: Timestamp) -> bool {
    last.is_none_or(|last| {
        last.claim != *claim || now < last.at || RECHECKS.longest.after(last.at) <= now
    })
}
