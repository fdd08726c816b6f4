//! `start: OnPublish`: a follow-up run when a holdout's reason clears.

use std::collections::HashMap;

use jiff::Timestamp;

use super::{Situation, target_name};
use crate::{
    api::{
        duration::Duration,
        names,
        policy::Start,
        promotion::{ClaimPromotion, HoldReason},
        rollout::RevisionRollout,
        rollout_status::Phase,
    },
    decide::{
        plan::holds,
        run::follow_up::{free_name, retry},
    },
    model::claim::Claim,
};

const LONGEST_PAUSE_SECONDS: u64 = 86_400;

/// How sure it is that a new run would take a holdout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Prospect {
    /// The reason is seen to be gone, or the owner changed the claim.
    Cleared,
    /// Only a new plan or probe can tell.
    Unknown,
}

#[derive(Debug, PartialEq)]
pub enum Collection {
    Nothing,
    /// Some holdout is left. Look again then at the latest, since holds also run out by the clock.
    Later(Timestamp),
    Start(Box<RevisionRollout>),
}

/// Follows only a completed run to the proven revision, and only while it is the Composition's latest.
pub fn collection(
    situation: &Situation<'_>,
    proven: Option<&str>,
    parents_available: impl Fn(&Claim) -> bool,
    is_taken: impl Fn(&str) -> bool,
) -> Collection {
    let Some((run, finished)) = last_word(situation, proven) else {
        return Collection::Nothing;
    };
    let claims: HashMap<&str, &Claim> = situation
        .claims
        .iter()
        .map(|one| (one.reference().uid.as_str(), one))
        .collect();
    let prospects = situation.promotions_of(run).filter_map(|promotion| {
        prospect(
            promotion,
            claims.get(promotion.spec.claim.uid.as_str())?,
            &parents_available,
            situation.now,
        )
    });
    let fruitless = fruitless(run);
    match prospects
        .min()
        .map(|best| pause(best, fruitless).after(finished))
    {
        Some(due) if due <= situation.now => {
            Collection::Start(Box::new(follow_up(situation, run, fruitless, is_taken)))
        }
        due => {
            let soon = Duration::from_secs(60).after(situation.now);
            Collection::Later(due.map_or(soon, |due| due.min(soon)))
        }
    }
}

fn last_word<'a>(
    situation: &Situation<'a>,
    proven: Option<&str>,
) -> Option<(&'a RevisionRollout, Timestamp)> {
    let is_over = |run: &&RevisionRollout| matches!(run.phase(), Phase::Completed | Phase::Aborted);
    let run = *situation
        .runs
        .last()
        .filter(|_| situation.runs.iter().all(is_over))?;
    let status = run
        .status
        .as_ref()
        .filter(|status| status.phase == Phase::Completed && status.counts.held > 0)?;
    let follows =
        situation.policy.spec.start == Start::OnPublish && Some(target_name(run)?) == proven;
    // Runs are ordered by time. Behind a clock that was set back, a follow-up would not count as the latest, and
    // another would follow it at once.
    let started = |run: &RevisionRollout| run.status.as_ref().and_then(|status| status.started_at);
    let is_in_order = situation
        .runs
        .iter()
        .all(|other| started(other) <= status.started_at);
    let created = run.metadata.creation_timestamp.as_ref().map(|time| time.0);
    (follows && is_in_order)
        .then_some((run, status.finished_at.max(status.started_at).max(created)?))
}

fn prospect(
    promotion: &ClaimPromotion,
    claim: &Claim,
    parents_available: impl Fn(&Claim) -> bool,
    now: Timestamp,
) -> Option<Prospect> {
    let (status, target) = (promotion.status.as_ref()?, &promotion.spec.target.name);
    let reason = status
        .hold_reason()
        .filter(|_| holds::standing(claim, target, now).is_none())?;
    let arrived = claim.is_on(target) && status.from != *target;
    let edited = claim.edited.generation > promotion.spec.claim_generation;
    let accepted = claim
        .wishes()
        .is_some_and(|wishes| wishes.accept.as_ref() == Some(target));
    let cleared = match reason {
        _ if arrived => true,
        HoldReason::OwnerHold | HoldReason::Paused | HoldReason::Rekeying | HoldReason::Unbound => {
            true
        }
        HoldReason::ManagedElsewhere => status.started_at.is_none(),
        HoldReason::Conflict => accepted || edited,
        HoldReason::PlanBlocked | HoldReason::PlanTooLarge | HoldReason::NotSelected => edited,
        HoldReason::ParentUnavailable => parents_available(claim),
        HoldReason::OutsideWindow if holds::owner_window(claim).is_none() => true,
        HoldReason::UnhealthyBefore if !claim.is_ready() => false,
        HoldReason::UnhealthyBefore
        | HoldReason::OutsideWindow
        | HoldReason::PlanChanged
        | HoldReason::Inaccessible => {
            return Some(Prospect::Unknown);
        }
        HoldReason::Deleting
        | HoldReason::RollbackUnsafe
        | HoldReason::RolloutStopped
        | HoldReason::Skipped => false,
    };
    cleared.then_some(Prospect::Cleared)
}

/// The pause doubles with each follow-up that frees nobody, so that no tenant can keep runs coming.
fn pause(prospect: Prospect, fruitless: u32) -> Duration {
    let doublings: u64 = 1 << fruitless.min(16);
    let seconds = match prospect {
        Prospect::Cleared => 60 * (doublings - 1),
        Prospect::Unknown => 600 * doublings,
    };
    Duration::from_secs(seconds.min(LONGEST_PAUSE_SECONDS))
}

/// How many follow-ups in a row, up to this run, left as many holdouts as they found.
fn fruitless(run: &RevisionRollout) -> u32 {
    let number = |key: &str| {
        run.metadata
            .annotations
            .as_ref()?
            .get(key)?
            .parse::<u32>()
            .ok()
    };
    match number(names::HELD_BEFORE) {
        Some(before) if held(run) >= before => {
            number(names::FRUITLESS).unwrap_or(0).saturating_add(1)
        }
        _ => 0,
    }
}

fn held(run: &RevisionRollout) -> u32 {
    run.status.as_ref().map_or(0, |status| status.counts.held)
}

fn follow_up(
    situation: &Situation<'_>,
    run: &RevisionRollout,
    fruitless: u32,
    is_taken: impl Fn(&str) -> bool,
) -> RevisionRollout {
    let number = run
        .status
        .as_ref()
        .and_then(|status| status.target.as_ref())
        .map_or(0, |target| target.revision);
    let name = free_name(
        &format!("{}-r{number}-holdouts", situation.policy.name()),
        is_taken,
    );
    let mut follow_up = situation.started_by_policy(retry(run, &name));
    let notes = [
        (names::HELD_BEFORE, held(run)),
        (names::FRUITLESS, fruitless),
    ];
    follow_up.metadata.annotations = Some(
        notes
            .map(|(key, count)| (key.to_owned(), count.to_string()))
            .into(),
    );
    follow_up
}
