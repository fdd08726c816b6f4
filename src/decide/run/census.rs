//! Which claims a run has not accounted for: those that are new, and those that reached its target without it.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::{
    api::{duration::Duration, promotion::PromotionPhase},
    model::{claim::Claim, promotion_index::PromotionIndex},
};

pub(crate) const EVERY: Duration = Duration::from_secs(2);

/// Each census may go through this many claims on average, so a run's work stays proportional to its size.
const CLAIMS_A_CENSUS: u32 = 1000;

pub(crate) fn is_due(last: Option<Timestamp>, now: Timestamp) -> bool {
    last.is_none_or(|last| now < last || EVERY.after(last) <= now)
}

/// Whether this census leaves the claims out, as the `skipped` before it did.
pub(crate) fn skips_claims(skipped: u32, claims: u32) -> bool {
    (skipped + 1) * CLAIMS_A_CENSUS < claims
}

/// The claims that the run has no promotion for.
#[derive(Default)]
pub(crate) struct Newcomers {
    /// By UID.
    pub settled: BTreeSet<String>,
    /// One that is still being created. Planning it now would only make it a holdout.
    pub arriving: Option<String>,
}

/// `claims` are those of the run's Composition. Each has `grace` from its creation to become ready.
pub(crate) fn newcomers(
    claims: impl Iterator<Item = Claim>,
    tally: &PromotionIndex,
    grace: Duration,
    now: Timestamp,
) -> Newcomers {
    let mut newcomers = Newcomers::default();
    for claim in claims.filter(|claim| tally.of_claim(&claim.reference().uid).is_none()) {
        let is_young = now < grace.after(claim.edited.created);
        if is_young && (claim.is_unbound() || !claim.is_ready() || claim.observed().is_none()) {
            newcomers
                .arriving
                .get_or_insert_with(|| claim.reference().to_string());
        } else {
            newcomers.settled.insert(claim.reference().uid.clone());
        }
    }
    newcomers
}

/// How many of `claims` are on `target` although the run has neither moved nor verified them, nor is repairing them.
pub(crate) fn escaped(
    claims: impl Iterator<Item = Claim>,
    tally: &PromotionIndex,
    target: &str,
) -> u32 {
    let is_accounted = |claim: &Claim| {
        tally.of_claim(&claim.reference().uid).is_some_and(|entry| {
            entry.attempted.is_some() || entry.first || entry.phase == PromotionPhase::Verified
        })
    };
    let escaped = claims.filter(|claim| claim.current() == Some(target) && !is_accounted(claim));
    escaped.count().try_into().unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use std::iter::once;

    use super::*;
    use crate::model::{
        claim::{
            Facet,
            fixtures::{facet, unclaimed},
        },
        promotion_index::{
            PromotionEntry,
            fixtures::{entry, tally},
        },
    };

    fn at(second: u64) -> Timestamp {
        Duration::from_secs(second).after(Timestamp::UNIX_EPOCH)
    }

    #[test]
    fn a_newcomer_is_waited_for_only_while_it_is_young_and_unfinished() {
        let new = || facet("new");
        let unready = || Facet {
            ready: false,
            ..new()
        };
        let known = tally([entry("known", "all", PromotionPhase::Held)]);
        for (case, claim, age, expected) in [
            ("planned before", facet("known"), 0, (0, None)),
            ("ready at once", new(), 0, (1, None)),
            ("not ready yet", unready(), 59, (0, Some("team/new"))),
            ("never ready", unready(), 60, (1, None)),
            (
                "no revision yet",
                Facet {
                    revision: None,
                    ..new()
                },
                0,
                (0, Some("team/new")),
            ),
            (
                "not composed yet",
                Facet {
                    applied: None,
                    ..new()
                },
                0,
                (0, Some("team/new")),
            ),
        ] {
            let found = newcomers(
                once(unclaimed(claim)),
                &known,
                Duration::from_secs(60),
                at(age),
            );
            assert_eq!(
                (found.settled.len(), found.arriving.as_deref()),
                expected,
                "{case}"
            );
        }
    }

    #[test]
    fn a_claim_has_escaped_if_the_run_cannot_account_for_its_being_on_the_target() {
        use PromotionPhase::{Failed, Held, Planned, Verified};
        let of = |phase| entry("a", "all", phase);
        for (case, promotion, target, expected) in [
            ("elsewhere", Some(of(Planned)), "postgres-9", 0),
            ("unplanned", None, "postgres-8", 1),
            ("before its turn", Some(of(Planned)), "postgres-8", 1),
            ("held", Some(of(Held)), "postgres-8", 1),
            ("carried over", Some(of(Verified)), "postgres-8", 0),
            (
                "moved",
                Some(PromotionEntry {
                    attempted: Some(at(0)),
                    ..of(Failed)
                }),
                "postgres-8",
                0,
            ),
            (
                "to be repaired",
                Some(PromotionEntry {
                    first: true,
                    ..of(Planned)
                }),
                "postgres-8",
                0,
            ),
        ] {
            assert_eq!(
                escaped(once(unclaimed(facet("a"))), &tally(promotion), target),
                expected,
                "{case}"
            );
        }
    }

    #[test]
    fn censuses_are_spaced_by_time_and_by_the_size_of_the_run() {
        let due = [None, Some(8), Some(9), Some(11)].map(|last| is_due(last.map(at), at(10)));
        assert_eq!(due, [true, true, false, true]);
        let skips = [(0, 1000), (0, 1001), (1, 1001), (1, 2001)]
            .map(|(skipped, claims)| skips_claims(skipped, claims));
        assert_eq!(skips, [false, true, false, true]);
    }
}
