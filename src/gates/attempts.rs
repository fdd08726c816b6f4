//! Slow work as a series of attempts, of which only the latest matters.
//!
//! An attempt is a Job or a background task. Either remembers its own start and result, so the promotion stores no
//! counter, and repeating a step never starts a second attempt.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use async_trait::async_trait;
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use jiff::Timestamp;
use serde_json::Value;

use super::step::{GateStep, NotPassed};
use crate::{
    api::duration::Duration,
    decide::gate::retry::{Sequel, Setback, Span, next_poll},
    model::reason::Reason,
};

/// How long a step waits for a task, since most are done by then.
const INLINE_WAIT: std::time::Duration = std::time::Duration::from_millis(500);
/// Longer than any pause between two steps that still need a result.
const FORGET_AFTER: std::time::Duration = std::time::Duration::from_secs(600);

pub type AttemptResult = Result<Value, Setback>;

#[derive(Clone, Debug)]
pub enum Attempt {
    Running { started: Timestamp },
    Done { span: Span, finding: AttemptResult },
}

impl Attempt {
    fn started(&self) -> Timestamp {
        match self {
            Self::Running { started } => *started,
            Self::Done { span, .. } => span.started,
        }
    }
}

#[async_trait]
pub trait Attempts: Sync {
    async fn latest(&self) -> Result<Option<Attempt>, NotPassed>;

    async fn start(&self) -> Result<Attempt, NotPassed>;
    /// The latest attempt needs no successor. `latest` still gives it.
    async fn put_away(&self) -> Result<(), NotPassed> {
        Ok(())
    }
}

/// What a gate makes of a result.
pub enum Judged<T> {
    Accept(T),
    AskAgain(Timestamp),
}

/// Starts attempts until `judge` accepts a fresh one or patience ends, at most one for each call.
pub async fn pursue<T: Send>(
    turn: &GateStep<'_>,
    attempts: &dyn Attempts,
    mut judge: impl FnMut(AttemptResult, Span) -> Result<Judged<T>, Setback> + Send,
) -> Result<T, NotPassed> {
    let mut conclude = |attempt: Attempt| match attempt {
        Attempt::Running { started } => {
            Err((NotPassed::Wait(next_poll(started, turn.now())), None))
        }
        Attempt::Done { span, finding } => match judge(finding, span) {
            Ok(Judged::Accept(value)) if span.started >= turn.fresh_since() => Ok(value),
            Ok(Judged::Accept(_)) => Err((
                NotPassed::Wait(turn.fresh_since()),
                Some(turn.fresh_since()),
            )),
            Ok(Judged::AskAgain(at)) => Err((NotPassed::Wait(at), Some(at))),
            Err(setback) => match turn.weigh(&setback, span) {
                sequel @ Sequel::Retry { at, .. } => {
                    // After the clock was set back, the old attempt would seem to have just ended until it has caught up.
                    let is_set_back = turn.trouble_since > Some(turn.now());
                    let due = if is_set_back { turn.now() } else { at };
                    Err((NotPassed::Weighed(setback, sequel), Some(due)))
                }
                Sequel::GiveUp => Err((NotPassed::Weighed(setback, Sequel::GiveUp), None)),
            },
        },
    };
    let latest = attempts
        .latest()
        .await?
        .filter(|attempt| Some(attempt.started()) >= turn.retried_at());
    let noted = match latest.map(&mut conclude) {
        Some(Ok(value)) => return attempts.put_away().await.map(|()| value),
        // The claim goes on. Any other failure must outlast a crash, so it stays until the claim is decided.
        Some(Err((stop @ NotPassed::Weighed(_, Sequel::GiveUp), _))) if turn.gate.advisory => {
            return attempts.put_away().await.and(Err(stop));
        }
        Some(Err((stop, due))) if due.is_none_or(|due| turn.now() < due) => return Err(stop),
        Some(Err((stop, _))) => Some(stop),
        None => None,
    };
    let started = attempts.start().await?;
    conclude(started).map_err(|(stop, _)| match (stop, noted) {
        // The setback is recorded although its retry is under way, or a slow controller would never count it.
        (
            NotPassed::Wait(at),
            Some(NotPassed::Weighed(setback, Sequel::Retry { trouble_since, .. })),
        ) => NotPassed::Weighed(setback, Sequel::Retry { at, trouble_since }),
        (stop, _) => stop,
    })
}

/// The latest background task of each series.
#[derive(Default)]
pub struct Tasks(Mutex<HashMap<String, Task>>);

#[derive(Clone)]
struct Task {
    started: Timestamp,
    last_asked: Instant,
    outcome: Shared<BoxFuture<'static, (AttemptResult, Duration)>>,
}

impl Tasks {
    /// The attempts of this turn's gate for one purpose, each of which runs what `work` returns.
    pub fn series<F>(&self, turn: &GateStep<'_>, purpose: &str, work: F) -> Series<'_, F> {
        Series {
            tasks: self,
            key: format!("{}/{purpose}", turn.id()),
            now: turn.now(),
            work,
        }
    }

    fn table(&self) -> MutexGuard<'_, HashMap<String, Task>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Task {
    async fn attempt(self, wait: std::time::Duration) -> Attempt {
        match tokio::time::timeout(wait, self.outcome).await {
            Ok((finding, took)) => Attempt::Done {
                span: Span {
                    started: self.started,
                    ended: took.after(self.started),
                },
                finding,
            },
            Err(_) => Attempt::Running {
                started: self.started,
            },
        }
    }
}

pub struct Series<'a, F> {
    tasks: &'a Tasks,
    key: String,
    now: Timestamp,
    work: F,
}

#[async_trait]
impl<F, Work> Attempts for Series<'_, F>
where
    F: Fn() -> Work + Sync,
    Work: Future<Output = AttemptResult> + Send + 'static,
{
    async fn latest(&self) -> Result<Option<Attempt>, NotPassed> {
        let task = self.tasks.table().get_mut(&self.key).map(|task| {
            task.last_asked = Instant::now();
            task.clone()
        });
        let Some(task) = task else { return Ok(None) };
        Ok(Some(task.attempt(std::time::Duration::ZERO).await))
    }

    async fn start(&self) -> Result<Attempt, NotPassed> {
        let (work, began) = ((self.work)(), Instant::now());
        let running = tokio::spawn(async move { (work.await, Duration::from(began.elapsed())) });
        let outcome = running.map(|joined| {
            joined.unwrap_or_else(|_| {
                (
                    Err(Reason::BadReply.inconclusive("the client gave up on the reply")),
                    Duration::ZERO,
                )
            })
        });
        let task = Task {
            started: self.now,
            last_asked: began,
            outcome: outcome.boxed().shared(),
        };
        {
            let mut table = self.tasks.table();
            table.retain(|_, task| task.last_asked.elapsed() < FORGET_AFTER);
            table.insert(self.key.clone(), task.clone());
        }
        Ok(task.attempt(INLINE_WAIT).await)
    }
}
