//! Why a gate has not passed, and how long it keeps trying.

use jiff::Timestamp;

use crate::{
    api::duration::Duration,
    expr::ExpressionError,
    model::{backoff::Backoff, health::Trouble, reason::Reason},
};

const RETRIES: Backoff = Backoff {
    divisor: 2,
    shortest: Duration::from_secs(1),
    longest: Duration::from_secs(30),
};
const POLLS: Backoff = Backoff {
    divisor: 5,
    shortest: Duration::from_millis(250),
    longest: Duration::from_secs(15),
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The answer is no. Asking again would not help.
    Failure,
    /// The claim is in error, which fails it if that outlasts `errorGrace`.
    Error,
    /// The gate could not find out. It tries until its timeout.
    Inconclusive,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Setback {
    pub severity: Severity,
    pub reason: Reason,
    pub message: String,
    /// The pause that a server asked for.
    pub retry_after: Option<Duration>,
}

impl Reason {
    pub fn failure(self, message: impl Into<String>) -> Setback {
        self.with(Severity::Failure, message)
    }

    pub fn error(self, message: impl Into<String>) -> Setback {
        self.with(Severity::Error, message)
    }

    pub fn inconclusive(self, message: impl Into<String>) -> Setback {
        self.with(Severity::Inconclusive, message)
    }

    fn with(self, severity: Severity, message: impl Into<String>) -> Setback {
        Setback {
            severity,
            reason: self,
            message: message.into(),
            retry_after: None,
        }
    }
}

impl Setback {
    /// Puts what ran before the message.
    #[must_use]
    pub fn of(self, subject: &str) -> Self {
        Self {
            message: format!("{subject}: {}", self.message),
            ..self
        }
    }

    pub fn trouble(&self) -> Trouble {
        Trouble::new(self.reason, self.message.as_str())
    }
}

impl From<ExpressionError> for Setback {
    fn from(error: ExpressionError) -> Self {
        Reason::ExpressionError.failure(error.to_string())
    }
}

/// When one attempt began and ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub started: Timestamp,
    pub ended: Timestamp,
}

/// How long a gate bears setbacks.
#[derive(Clone, Copy, Debug)]
pub struct RetryPolicy {
    pub error_grace: Duration,
    pub timeout: Duration,
    /// When the present run of setbacks began, if one has.
    pub trouble_since: Option<Timestamp>,
}

/// What follows a setback.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sequel {
    Retry {
        at: Timestamp,
        trouble_since: Timestamp,
    },
    GiveUp,
}

impl RetryPolicy {
    /// Only an attempt that ends past the deadline gives up, so a controller that was down fails nothing.
    pub fn after(&self, setback: &Setback, attempt: Span) -> Sequel {
        let (allowed, first_seen) = match setback.severity {
            Severity::Failure => return Sequel::GiveUp,
            Severity::Error => (self.error_grace.min(self.timeout), attempt.ended),
            Severity::Inconclusive => (self.timeout, attempt.started),
        };
        let trouble_since = self.trouble_since.unwrap_or(first_seen);
        let deadline = allowed.after(trouble_since);
        let earliest = setback.retry_after.unwrap_or_default().after(attempt.ended);
        if attempt.ended >= deadline || earliest > deadline {
            return Sequel::GiveUp;
        }
        Sequel::Retry {
            at: RETRIES
                .next(trouble_since, attempt.ended)
                .clamp(earliest, deadline),
            trouble_since,
        }
    }
}

/// When to look again at something that has been under way since `started`: soon at first, then less often.
pub fn next_poll(started: Timestamp, now: Timestamp) -> Timestamp {
    POLLS.next(started, now)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// With a grace of 10s and a timeout of 100s.
    fn sequel(setback: Setback, trouble_since: Option<i64>, started: i64, ended: i64) -> Sequel {
        let patience = RetryPolicy {
            error_grace: Duration::from_secs(10),
            timeout: Duration::from_secs(100),
            trouble_since: trouble_since.map(at),
        };
        patience.after(
            &setback,
            Span {
                started: at(started),
                ended: at(ended),
            },
        )
    }

    fn retry(second: i64, since: i64) -> Sequel {
        Sequel::Retry {
            at: at(second),
            trouble_since: at(since),
        }
    }

    #[test]
    fn an_error_is_borne_for_the_grace_and_the_last_look_is_at_its_end() {
        let error = || Reason::ConnectionRefused.error("");
        assert_eq!(sequel(error(), None, 0, 50), retry(51, 50));
        assert_eq!(sequel(error(), Some(50), 58, 58), retry(60, 50));
        assert_eq!(sequel(error(), Some(50), 60, 60), Sequel::GiveUp);
    }

    #[test]
    fn an_inconclusive_gate_backs_off_until_its_timeout() {
        let unknown = || Reason::NoData.inconclusive("");
        assert_eq!(sequel(unknown(), Some(0), 20, 20), retry(30, 0));
        assert_eq!(sequel(unknown(), Some(0), 64, 64), retry(94, 0));
        assert_eq!(sequel(unknown(), Some(0), 100, 100), Sequel::GiveUp);
        assert_eq!(
            sequel(unknown(), None, 0, 100),
            Sequel::GiveUp,
            "one attempt can use up the timeout"
        );
    }

    #[test]
    fn a_failure_is_final_at_once() {
        assert_eq!(
            sequel(Reason::JobFailed.failure(""), None, 0, 0),
            Sequel::GiveUp
        );
    }

    #[test]
    fn a_server_is_never_asked_sooner_than_it_said() {
        let busy = |pause| Setback {
            retry_after: Some(Duration::from_secs(pause)),
            ..Reason::NotDecided.inconclusive("")
        };
        assert_eq!(sequel(busy(60), None, 0, 0), retry(60, 0));
        assert_eq!(sequel(busy(101), None, 0, 0), Sequel::GiveUp);
    }
}
