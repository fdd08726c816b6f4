//! Which other claims can show whether a claim's trouble is an outage.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    api::{promotion::PromotionPhase, rollout::RevisionRollout},
    decide::plan::holds,
    model::{
        claim::Claim,
        claim_index::ClaimIndex,
        promotion_index::{PromotionEntry, PromotionIndex},
    },
};

const MOST_CONTROLS: usize = 3;

/// Claims that the run has yet to move and expects to be well. In a rollback, those are on the revision that failed.
pub(crate) fn unmoved<'a>(
    run: &'a RevisionRollout,
    tally: &'a PromotionIndex,
    roster: &'a ClaimIndex,
    now: Timestamp,
) -> impl Iterator<Item = &'a Arc<PromotionEntry>> {
    let slots = run.status.as_ref().map_or(&[][..], |status| &status.slots);
    let waiting = tally
        .in_phase(PromotionPhase::Planned)
        .filter(|entry| !run.is_rollback() && !entry.repair && !slots.contains(&entry.name));
    waiting.filter(move |entry| {
        serving(entry, roster, now).is_some_and(|claim| !claim.is_on(&entry.target))
    })
}

/// Unmoved claims first. One that the run has verified is known to have passed its gates, so it gets a place too.
pub(crate) fn choose(
    run: &RevisionRollout,
    tally: &PromotionIndex,
    roster: &ClaimIndex,
    now: Timestamp,
) -> Vec<Arc<PromotionEntry>> {
    let verified = tally.in_phase(PromotionPhase::Verified).filter(|entry| {
        serving(entry, roster, now).is_some_and(|claim| claim.is_on(&entry.target))
    });
    unmoved(run, tally, roster, now)
        .take(MOST_CONTROLS - 1)
        .chain(verified)
        .take(MOST_CONTROLS)
        .cloned()
        .collect()
}

fn serving(entry: &PromotionEntry, roster: &ClaimIndex, now: Timestamp) -> Option<Claim> {
    let claim = roster
        .claim(&entry.claim)
        .filter(|claim| claim.reference().uid == entry.claim.uid)?;
    may_serve(
        &claim,
        &roster.composers(&claim).collect::<Vec<Claim>>(),
        now,
    )
    .then_some(claim)
}

/// A claim that is held is left alone, even by a probe.
pub(crate) fn may_serve(claim: &Claim, composers: &[Claim], now: Timestamp) -> bool {
    let is_held = std::iter::once(claim)
        .chain(composers)
        .any(|link| holds::owner_hold(link, now).is_some());
    !(is_held
        || claim.is_paused()
        || claim.rekeying().is_some()
        || claim.is_deleting()
        || claim.is_unbound())
}
