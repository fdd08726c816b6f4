//! Whether a cohort opens: the one before is still healthy, and no error budget is burning.

use std::sync::Arc;

use jiff::Timestamp;

use super::progress;
use crate::{
    api::{
        duration::Duration,
        promotion::PromotionPhase,
        reference::ObjectRef,
        rollout_status::{Halt, Phase, RolloutStatus, WaitReason, Waiting},
        strategy::Strategy,
    },
    decide::{promotion::deadlines::poll_after, spec::rules::RunRules},
    model::{
        claim::Claim,
        health::{Health, Trouble},
        promotion_index::{PromotionEntry, PromotionIndex},
        reason::Reason,
    },
};

const BUDGET_RECHECK: Duration = Duration::from_secs(5);

/// What keeps a cohort closed.
pub(crate) enum OpeningObstacle {
    /// A claim that the cohort before has verified.
    Unhealthy(Arc<PromotionEntry>, Health),
    /// Such a claim, with why its trouble may not be the revision's doing.
    Excused(Arc<PromotionEntry>, WaitReason, String),
    BudgetBurning(Trouble),
}

#[derive(Debug, PartialEq)]
pub(crate) enum Opening {
    Opened,
    /// There is no next look once the run has halted.
    Closed {
        next_look: Option<Timestamp>,
    },
}

/// Whether what the last look found still stands, since the next one is not due.
pub(crate) fn still_stands(waited: &Waiting, next_look: Option<Timestamp>, now: Timestamp) -> bool {
    matches!(
        waited.reason,
        WaitReason::Health | WaitReason::ErrorBudget | WaitReason::Owner | WaitReason::Outage
    ) && next_look.is_some_and(|due| now < due)
}

/// The claims that the nearest earlier cohort verified.
pub(crate) fn predecessors(
    rules: &RunRules,
    index: usize,
    tally: &PromotionIndex,
) -> Vec<Arc<PromotionEntry>> {
    let earlier = rules.cohorts.iter().take(index).rev();
    earlier
        .map(|cohort| {
            Vec::from_iter(
                tally
                    .in_cohort(&cohort.name, PromotionPhase::Verified)
                    .cloned(),
            )
        })
        .find(|verified| !verified.is_empty())
        .unwrap_or_default()
}

/// A claim that its owner has deleted, paused or moved away says nothing about the revision.
pub(crate) fn speaks_for(claim: &Claim, revision: &str) -> bool {
    claim.is_on(revision) && !claim.is_deleting() && !claim.is_paused()
}

/// What a verified claim's trouble means. `settings` are its present ones, and `failing` is an unmoved claim that fails.
pub(crate) fn of_unhealthy(
    entry: Arc<PromotionEntry>,
    health: Health,
    settings: &str,
    failing: Option<&ObjectRef>,
) -> OpeningObstacle {
    let cause = health.trouble().map_or("", |trouble| &trouble.message);
    let (reason, why) = match failing {
        _ if !entry.settings.is_empty() && entry.settings != settings => (
            WaitReason::Owner,
            "its owner has edited it since".to_owned(),
        ),
        Some(control) => (
            WaitReason::Outage,
            format!("so is {control}, which has not moved"),
        ),
        None => return OpeningObstacle::Unhealthy(entry, health),
    };
    OpeningObstacle::Excused(entry, reason, format!("{why}: {cause}"))
}

/// Opens the cohort, makes the run wait, or halts it. `waited` is what the run waited for before this look.
pub(crate) fn open(
    status: &mut RolloutStatus,
    index: usize,
    strategy: &Strategy,
    obstacle: Option<OpeningObstacle>,
    waited: Option<Waiting>,
    now: Timestamp,
) -> Opening {
    let Some(cohort) = status.cohorts.get_mut(index) else {
        return Opening::Closed { next_look: None };
    };
    // After an outage, a claim gets its time to recover.
    let was_excused = waited
        .as_ref()
        .is_some_and(|waited| matches!(waited.reason, WaitReason::Owner | WaitReason::Outage));
    let is_excused = matches!(obstacle, Some(OpeningObstacle::Excused(..)));
    let since = cohort
        .blocked_since
        .take()
        .filter(|_| was_excused == is_excused)
        .unwrap_or(now);
    let (waiting, next_look) = match obstacle {
        None => {
            cohort.phase = Phase::Progressing;
            cohort.opened_at = Some(now);
            return Opening::Opened;
        }
        Some(OpeningObstacle::BudgetBurning(trouble)) => {
            let message = format!("{} stays closed: {}", cohort.name, trouble.message);
            (
                Waiting::new(WaitReason::ErrorBudget, message),
                BUDGET_RECHECK.after(now),
            )
        }
        Some(OpeningObstacle::Excused(entry, reason, why)) => {
            cohort.blocked_since = Some(since);
            let waiting = Waiting::new(
                reason,
                format!(
                    "{}, of the cohort before, is unhealthy, but {why}",
                    entry.claim
                ),
            );
            (
                waiting
                    .about(&entry.claim)
                    .overdue_if(strategy.timeout.after(since) <= now),
                poll_after(since, now),
            )
        }
        Some(OpeningObstacle::Unhealthy(entry, health)) => {
            cohort.blocked_since = Some(since);
            let cause = health.trouble().map_or("", |trouble| &trouble.message);
            if grace(&health, strategy).after(since) <= now {
                let halt = unhealthy(&entry, &cohort.name, cause);
                progress::halt(status, halt, now);
                return Opening::Closed { next_look: None };
            }
            let message = format!(
                "{}, of the cohort before, is unhealthy: {cause}",
                entry.claim
            );
            (
                Waiting::new(WaitReason::Health, message).about(&entry.claim),
                poll_after(since, now),
            )
        }
    };
    // Figures in the message change with every look, which alone is not worth a write.
    status.waiting_for = waited
        .filter(|old| (old.reason, old.overdue) == (waiting.reason, waiting.overdue))
        .or(Some(waiting));
    Opening::Closed {
        next_look: Some(next_look),
    }
}

/// Throttling and an open breaker say nothing about the revision, so they get longer.
fn grace(health: &Health, strategy: &Strategy) -> Duration {
    match health {
        Health::Throttled(_) | Health::BreakerOpen(_) => strategy.timeout,
        _ => strategy.error_grace,
    }
}

fn unhealthy(entry: &PromotionEntry, closed: &str, cause: &str) -> Halt {
    Halt {
        cohort: entry.cohort.clone(),
        claim: entry.claim.to_string(),
        gate: String::new(),
        reason: Reason::CohortUnhealthy.to_string(),
        message: format!("it was verified and is now unhealthy, so {closed} stays closed: {cause}"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::rollout::RevisionRollout,
        model::{
            claim::{
                Facet,
                fixtures::{facet, unclaimed},
            },
            promotion_index::fixtures::{entry, tally},
        },
    };

    fn run() -> (RevisionRollout, RunRules) {
        let cohorts = json!([{"name": "a", "size": 1}, {"name": "b", "size": 1}, {"name": "c"}]);
        progress::fixtures::run(json!({"cohorts": cohorts, "errorGrace": "1m", "timeout": "10m"}))
    }

    fn at(second: u64) -> Timestamp {
        Duration::from_secs(second).after(Timestamp::UNIX_EPOCH)
    }

    fn sick(health: fn(Trouble) -> Health) -> Option<OpeningObstacle> {
        let verified = Arc::new(entry("orders", "a", PromotionPhase::Verified));
        Some(OpeningObstacle::Unhealthy(
            verified,
            health(Trouble::new("Broken", "no quota")),
        ))
    }

    fn burning(message: &str) -> Option<OpeningObstacle> {
        Some(OpeningObstacle::BudgetBurning(Trouble::new(
            "Burning", message,
        )))
    }

    /// The status after looks at the cohort `b`, each at its second.
    fn after(looks: Vec<(u64, Option<OpeningObstacle>)>) -> RolloutStatus {
        let (run, _) = run();
        let mut status = run.status.unwrap();
        for (second, obstacle) in looks {
            let waited = status.waiting_for.take();
            let opening = open(
                &mut status,
                1,
                &run.spec.strategy,
                obstacle,
                waited,
                at(second),
            );
            assert_eq!(
                opening == Opening::Opened,
                status.cohorts[1].opened_at.is_some()
            );
            let looks_again =
                matches!(opening, Opening::Closed { next_look: Some(next) } if next > at(second));
            assert_eq!(looks_again, status.waiting_for.is_some());
        }
        status
    }

    #[test]
    fn a_cohort_opens_waits_or_halts_by_what_is_wrong_and_for_how_long() {
        use Health::{BreakerOpen, Failing, Pending, Throttled};
        let lasting = |health, seconds| vec![(0, sick(health)), (seconds, sick(health))];
        for (case, looks, expected) in [
            ("nothing wrong", vec![(0, None)], "open"),
            (
                "a brief error",
                lasting(Failing as fn(Trouble) -> Health, 59),
                "Health",
            ),
            ("a lasting error", lasting(Failing, 60), "CohortUnhealthy"),
            (
                "not ready for long",
                lasting(Pending, 60),
                "CohortUnhealthy",
            ),
            ("throttled", lasting(Throttled, 599), "Health"),
            (
                "throttled for ever",
                lasting(Throttled, 600),
                "CohortUnhealthy",
            ),
            ("an open breaker", lasting(BreakerOpen, 599), "Health"),
            ("recovered", vec![(0, sick(Failing)), (70, None)], "open"),
            (
                "a budget never halts",
                vec![(0, burning("")), (9999, burning(""))],
                "ErrorBudget",
            ),
            (
                "a recovery restarts the grace",
                vec![(0, sick(Failing)), (30, burning("")), (70, sick(Failing))],
                "Health",
            ),
        ] {
            let status = after(looks);
            let found = match (status.halt, status.waiting_for) {
                (Some(halt), _) => halt.reason,
                (None, Some(waiting)) => waiting.reason.to_string(),
                (None, None) => "open".to_owned(),
            };
            assert_eq!(found, expected, "{case}");
        }
    }

    #[test]
    fn a_halt_blames_the_cohort_before_and_a_wait_keeps_its_first_message() {
        let halt = after(vec![
            (0, sick(Health::Failing)),
            (60, sick(Health::Failing)),
        ])
        .halt
        .unwrap();
        assert_eq!([halt.cohort, halt.claim], ["a", "team/orders"]);
        assert!(halt.message.contains("b stays closed: no quota"));
        let waiting = after(vec![(0, burning("3x")), (5, burning("4x"))])
            .waiting_for
            .unwrap();
        assert_eq!(waiting.message, "b stays closed: 3x");
    }

    #[test]
    fn a_finding_stands_only_until_the_next_look() {
        for (reason, next_look, expected) in [
            (WaitReason::Health, Some(11), true),
            (WaitReason::ErrorBudget, Some(11), true),
            (WaitReason::Health, Some(10), false),
            (WaitReason::Health, None, false),
            (WaitReason::Approval, Some(11), false),
        ] {
            let stands = still_stands(&Waiting::new(reason, ""), next_look.map(at), at(10));
            assert_eq!(stands, expected, "{reason} {next_look:?}");
        }
    }

    #[test]
    fn the_nearest_cohort_that_verified_anything_is_looked_at() {
        use PromotionPhase::{Held, Verified};
        for (index, second, expected) in [
            (0, Verified, &[][..]),
            (1, Verified, &["one"]),
            (2, Verified, &["two"]),
            (2, Held, &["one"]),
        ] {
            let tally = tally([entry("one", "a", Verified), entry("two", "b", second)]);
            let found = predecessors(&run().1, index, &tally);
            assert_eq!(
                Vec::from_iter(found.iter().map(|one| one.name.as_str())),
                expected
            );
        }
    }

    #[test]
    fn what_an_owner_did_says_nothing_about_the_revision() {
        for (claim, revision, expected) in [
            (facet("a"), "postgres-8", true),
            (facet("a"), "postgres-9", false),
            (
                Facet {
                    paused: true,
                    ..facet("a")
                },
                "postgres-8",
                false,
            ),
            (
                Facet {
                    deleting: true,
                    ..facet("a")
                },
                "postgres-8",
                false,
            ),
        ] {
            assert_eq!(speaks_for(&unclaimed(claim), revision), expected);
        }
    }
}
