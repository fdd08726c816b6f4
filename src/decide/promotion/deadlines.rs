//! How long a moved claim's trouble is borne, and when to look again.

use jiff::Timestamp;

use crate::{
    api::{
        duration::Duration,
        promotion::PromotionStatus,
        rollout_status::{WaitReason, Waiting},
        strategy::Strategy,
    },
    model::{
        backoff::Backoff,
        health::{Health, Trouble},
        reason::Reason,
    },
};

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    Good,
    Undecided,
    Failed(Trouble),
}

/// Judges a fresh look, and notes in `status` what later looks need. Only a look can fail a claim, never the clock
/// alone.
pub fn weigh(
    status: &mut PromotionStatus,
    health: Health,
    strategy: &Strategy,
    soak: Duration,
    now: Timestamp,
) -> Standing {
    let has_converged = status.converged_at.is_some();
    let (trouble, reason) = match health {
        Health::Healthy => {
            status.error_since = None;
            status.waiting_for = None;
            status.converged_at.get_or_insert(now);
            return Standing::Good;
        }
        Health::Pending(trouble)
            if !has_converged && Reason::ChangeDeferred.is(&trouble.reason) =>
        {
            (trouble, Some(WaitReason::MaintenanceWindow))
        }
        Health::Pending(trouble) if !has_converged => (trouble, None),
        Health::Retrying(trouble) if !has_converged => {
            return await_attempt(status, trouble, strategy, now);
        }
        // Falling back from convergence is an error, however it is worded.
        Health::Pending(trouble) | Health::Retrying(trouble) | Health::Failing(trouble) => {
            (trouble, Some(WaitReason::Health))
        }
        Health::Throttled(trouble) => (trouble, Some(WaitReason::Throttling)),
        Health::BreakerOpen(trouble) => (trouble, Some(WaitReason::CircuitBreaker)),
    };
    status.error_since = status
        .error_since
        .or(Some(now))
        .filter(|_| reason == Some(WaitReason::Health));
    // Providers put request ids in their messages, so a new wording alone is not worth a write.
    if status.waiting_for.as_ref().map(|waiting| waiting.reason) != reason {
        status.waiting_for = reason.map(|reason| Waiting::new(reason, &trouble.message));
    }
    let deadline = status
        .converged_at
        .map(|at| strategy.timeout.after(soak.after(at)))
        .or(status.deadline);
    if status
        .error_since
        .is_some_and(|since| strategy.error_grace.after(since) <= now)
    {
        Standing::Failed(trouble)
    } else if deadline.is_none_or(|deadline| deadline < now)
        && !(has_converged && status.error_since.is_some())
    {
        overdue(trouble, strategy)
    } else {
        Standing::Undecided
    }
}

/// An attempt under way neither ends an error nor proves that it lasts. If it fails too, the error has lasted all along.
fn await_attempt(
    status: &mut PromotionStatus,
    trouble: Trouble,
    strategy: &Strategy,
    now: Timestamp,
) -> Standing {
    if status.deadline.is_none_or(|deadline| deadline < now) {
        return overdue(trouble, strategy);
    }
    if status
        .waiting_for
        .as_ref()
        .is_none_or(|waiting| waiting.reason != WaitReason::Health)
    {
        status.waiting_for = Some(Waiting::new(
            WaitReason::Health,
            format!("trying again after: {}", trouble.message),
        ));
    }
    Standing::Undecided
}

fn overdue(trouble: Trouble, strategy: &Strategy) -> Standing {
    let message = format!(
        "not converged within {}: {}",
        strategy.timeout, trouble.message
    );
    Standing::Failed(Trouble { message, ..trouble })
}

/// When `settle` will have passed, for a claim that has nothing else to wait for. `None` once it has, or if the look
/// found something else, which makes it start over. The time does not count against the deadline.
pub(crate) fn settle(
    status: &mut PromotionStatus,
    is_settling: bool,
    length: Duration,
    now: Timestamp,
) -> Option<Timestamp> {
    // A clock that was set back starts it over, rather than put its end off.
    let since = status.settling_since.map_or(now, |since| since.min(now));
    let until = length.after(since);
    if is_settling && now < until {
        let message = format!(
            "a change cannot be confirmed, so it must go without an error until {until:.0}"
        );
        status.settling_since = Some(since);
        status.error_since = None;
        status.waiting_for = Some(Waiting::new(WaitReason::Settling, message));
        return Some(until);
    }
    if status.settling_since.take().is_some() {
        status.deadline = status
            .deadline
            .map(|deadline| Duration::between(since, now).after(deadline));
    }
    None
}

/// Most waits are short, so the first looks come quickly and later ones less often.
pub fn poll_after(since: Timestamp, now: Timestamp) -> Timestamp {
    const POLLS: Backoff = Backoff {
        divisor: 4,
        shortest: Duration::from_millis(100),
        longest: Duration::from_secs(10),
    };
    POLLS.next(since, now)
}

/// The round of a soak's probes that is due, by when it was due, or else when the next one is.
/// The last round is at the soak's end.
pub fn soak_round(
    converged: Timestamp,
    soak: Duration,
    done: Option<Timestamp>,
    now: Timestamp,
) -> Result<Timestamp, Timestamp> {
    let every = Duration::from(soak.std() / 5)
        .clamp(Duration::from_secs(2), Duration::from_secs(60))
        .std();
    let passed = Duration::between(converged, now).std().as_millis() / every.as_millis();
    let round = |count: u128| {
        Duration::from(every.saturating_mul(count.try_into().unwrap_or(u32::MAX)))
            .min(soak)
            .after(converged)
    };
    let latest = if now >= soak.after(converged) {
        soak.after(converged)
    } else {
        round(passed)
    };
    if latest > done.unwrap_or(converged) {
        Ok(latest)
    } else {
        Err(round(passed + 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    type Look = (i64, fn(Trouble) -> Health);

    /// With a two-minute grace and a deadline at 1800.
    fn after(looks: &[Look]) -> Standing {
        let mut status = PromotionStatus {
            deadline: Some(at(1800)),
            ..PromotionStatus::default()
        };
        let mut look = |(second, health): &Look| {
            weigh(
                &mut status,
                health(Trouble::new("Cause", "")),
                &Strategy::default(),
                Duration::ZERO,
                at(*second),
            )
        };
        looks
            .iter()
            .map(&mut look)
            .collect::<Vec<_>>()
            .pop()
            .unwrap()
    }

    fn healthy(_: Trouble) -> Health {
        Health::Healthy
    }

    #[test]
    fn an_error_fails_a_claim_only_if_it_lasts() {
        assert_eq!(
            after(&[(0, Health::Failing), (119, Health::Failing)]),
            Standing::Undecided
        );
        assert!(matches!(
            after(&[(0, Health::Failing), (120, Health::Failing)]),
            Standing::Failed(_)
        ));
        assert_eq!(
            after(&[
                (0, Health::Failing),
                (60, Health::Pending),
                (130, Health::Failing)
            ]),
            Standing::Undecided
        );
        assert_eq!(
            after(&[(0, Health::Throttled), (900, Health::Throttled)]),
            Standing::Undecided
        );
        assert!(matches!(
            after(&[(0, healthy), (10, Health::Pending), (130, Health::Pending)]),
            Standing::Failed(_)
        ));
    }

    #[test]
    fn a_deadline_fails_only_what_is_still_not_there() {
        assert_eq!(
            after(&[(0, Health::Pending), (9000, healthy)]),
            Standing::Good
        );
        assert!(matches!(
            after(&[(1801, Health::Pending)]),
            Standing::Failed(_)
        ));
        assert!(matches!(
            after(&[(1801, Health::Throttled)]),
            Standing::Failed(_)
        ));
    }

    #[test]
    fn a_soak_ends_with_a_round_at_its_end() {
        let round = |done: Option<i64>, now: i64| {
            soak_round(at(0), Duration::from_secs(330), done.map(at), at(now))
        };
        assert_eq!(round(None, 10), Err(at(60)));
        assert_eq!(round(None, 130), Ok(at(120)));
        assert_eq!(round(Some(300), 310), Err(at(330)));
        assert_eq!(round(Some(300), 5000), Ok(at(330)));
    }
}
