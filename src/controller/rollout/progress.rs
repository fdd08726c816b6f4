//! A progressing run: free slots, open cohorts, admit claims, and complete.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::MutexGuard;

use super::RunPass;
use crate::{
    api::{
        duration::Duration,
        rollout_status::{Phase, WaitReason, Waiting},
        text::counted,
    },
    cluster::access::ApiError,
    controller::queue::Next,
    decide::{
        run::{
            census,
            progress::{self, RunStage},
            slots,
            slots::Admission,
        },
        spec::rules::RunRules,
    },
    model::promotion_index::{PromotionEntry, PromotionGroup},
};

const WHEN_IDLE: Duration = Duration::from_secs(30);

impl<'a> RunPass<'a> {
    pub(super) async fn progress(&mut self) -> Result<Next, ApiError> {
        let (context, rules) = (self.context, self.rules()?);
        let has_census = census::is_due(self.memory.last_census, context.now());
        self.catch_up().await?;
        let decided = self.decide(&rules, has_census).await;
        if let Err(error) = &decided {
            // Nothing starts without its checks, but verdicts still count and the status says what is wrong.
            self.status = self.run.status.clone().unwrap_or_default();
            if self.settle(&rules).is_some() && !error.is_conflict() {
                self.status.waiting_for =
                    Some(Waiting::new(WaitReason::Cluster, error.to_string()));
            }
        }
        if self.status.phase.is_stopped() {
            self.count_escaped();
        }
        let resting = self.rest_from_rewording();
        self.count_and_store().await?;
        drop(decided?);
        if let Some(until) = resting {
            return Ok(Next::at(until, context.now()));
        }
        Ok(Next::at(
            self.next_look(has_census && self.memory.skipped_sweeps == 0),
            context.now(),
        ))
    }

    /// Puts off a new wait that comes on the heels of another, and says until when.
    fn rest_from_rewording(&mut self) -> Option<Timestamp> {
        let (stored, now) = (self.run.status.as_ref()?, self.context.now());
        if !progress::only_rewords(stored, &self.status) {
            return None;
        }
        let until = progress::next_rewording(self.memory.last_rewording, now);
        match until {
            Some(_) => self.status.waiting_for.clone_from(&stored.waiting_for),
            None => self.memory.last_rewording = Some(now),
        }
        until
    }

    /// Returns the turn among relatives if it took one, which is kept until the slots are stored.
    async fn decide(
        &mut self,
        rules: &RunRules,
        has_census: bool,
    ) -> Result<Option<MutexGuard<'a, ()>>, ApiError> {
        let context = self.context;
        if has_census {
            self.take_census(rules).await?;
        }
        let stage = self.settle(rules);
        let waited = self.status.waiting_for.take();
        let mut turn: Option<MutexGuard<'a, ()>> = None;
        match stage {
            None => {}
            // A claim that was held just now can be planned anew only once its slot is stored as free.
            Some(RunStage::Finish | RunStage::Refill(_)) if self.has_just_held() => {}
            Some(RunStage::Finish) => self.finish(rules).await?,
            Some(RunStage::Refill(index)) => self.refill(rules, index).await?,
            Some(RunStage::Repair(index) | RunStage::Open(index) | RunStage::Admit(index)) => {
                let may_admit = self.ask_permission(rules, index)
                    && (stage != Some(RunStage::Open(index))
                        || self.open(rules, index, waited).await?);
                if may_admit {
                    let mut elsewhere: Vec<Arc<PromotionEntry>> = Vec::new();
                    if context.cache.read(|state| {
                        state
                            .tally(&self.run.run_ref())
                            .size(&PromotionGroup::Related)
                            > 0
                    }) {
                        turn = Some(context.relatives.lock().await);
                        elsewhere = self.moving_elsewhere().await?;
                    }
                    self.admit(
                        rules,
                        index,
                        stage == Some(RunStage::Repair(index)),
                        &elsewhere,
                    );
                }
            }
        }
        Ok(turn)
    }

    fn has_just_held(&self) -> bool {
        let mut stored = self.run.status.iter().flat_map(|status| &status.slots);
        self.context.cache.read(|state| {
            stored.any(|slot| state.entry(slot).is_some_and(|entry| entry.hold.is_some()))
        })
    }

    /// `None` once the run has stopped.
    fn settle(&mut self, rules: &RunRules) -> Option<RunStage> {
        self.context.cache.read(|state| {
            let tally = state.tally(&self.run.run_ref());
            progress::settle(
                &mut self.status,
                rules,
                self.run.spec.strategy.on_blocked,
                tally,
                self.context.now(),
            );
            (self.status.phase == Phase::Progressing).then(|| progress::stage(&self.status, tally))
        })
    }

    fn ask_permission(&mut self, rules: &RunRules, index: usize) -> bool {
        let (Some(cohort), Some(state)) =
            (rules.cohorts.get(index), self.status.cohorts.get_mut(index))
        else {
            return false;
        };
        let permission = self.context.cache.read(|cache| {
            let (run, now) = (&self.run, self.context.now());
            Admission {
                run,
                course: rules,
                cohort,
                tally: cache.tally(&run.run_ref()),
                now,
            }
            .permission(cache.approvals.values())
        });
        match permission {
            Ok(approver) => state.approved_by = approver,
            Err(waiting) => {
                state.blocked_since = None;
                state
                    .approved_by
                    .take_if(|_| waiting.reason == WaitReason::Approval);
                self.status.waiting_for = Some(waiting);
            }
        }
        // A claim that needs a person must not hide behind a wait that passes by itself.
        let overdue = self
            .context
            .cache
            .read(|cache| slots::reported(&self.status, cache.tally(&self.run.run_ref())));
        if let (Some(waiting), Some(overdue)) = (
            &mut self.status.waiting_for,
            overdue.filter(|reported| reported.overdue),
        ) {
            *waiting = overdue;
        }
        self.status.waiting_for.is_none()
    }

    /// Settles and asks again under the same lock, so that no claim is admitted past a failure that was stored meanwhile,
    /// or a window that has closed.
    fn admit(
        &mut self,
        rules: &RunRules,
        index: usize,
        repairs_only: bool,
        elsewhere: &[Arc<PromotionEntry>],
    ) {
        let Some(cohort) = rules.cohorts.get(index) else {
            return;
        };
        self.context.cache.read(|state| {
            let (run, tally, now) = (
                &self.run,
                state.tally(&self.run.run_ref()),
                self.context.now(),
            );
            progress::settle(
                &mut self.status,
                rules,
                run.spec.strategy.on_blocked,
                tally,
                now,
            );
            if self.status.phase == Phase::Progressing {
                let admission = Admission {
                    run,
                    course: rules,
                    cohort,
                    tally,
                    now,
                };
                self.status.waiting_for = match admission.permission(state.approvals.values()) {
                    Ok(_) => {
                        admission.admit(&mut self.status, repairs_only, &state.roster, elsewhere)
                    }
                    Err(waiting) => Some(waiting),
                };
            }
        });
    }

    async fn moving_elsewhere(&self) -> Result<Vec<Arc<PromotionEntry>>, ApiError> {
        let mut runs = self.context.live_runs().await?;
        runs.retain(|other| other.name() != self.run.name());
        let slots = runs
            .into_iter()
            .flat_map(|other| other.status.unwrap_or_default().slots);
        let unknown = |slot: &str| {
            ApiError::Unavailable(format!("the promotion {slot} has not been seen yet"))
        };
        self.context.cache.read(|state| {
            slots
                .map(|slot| state.entry(&slot).cloned().ok_or_else(|| unknown(&slot)))
                .collect()
        })
    }

    /// Completes the run, unless a claim has come that it does not know, or scratch objects are still going.
    async fn finish(&mut self, rules: &RunRules) -> Result<(), ApiError> {
        let run = self.run.run_ref();
        let cleaning = self.context.cache.read(|state| {
            state
                .tally(&run)
                .group(&PromotionGroup::Cleaning)
                .filter(|entry| entry.waiting.is_none())
                .count()
        });
        if cleaning > 0 {
            let message = format!(
                "deleting the scratch objects of {}",
                counted(cleaning, "claim")
            );
            self.status.waiting_for = Some(Waiting::new(WaitReason::Cleanup, message));
            return Ok(());
        }
        self.status.waiting_for = self.last_call(rules).await?;
        if self.status.waiting_for.is_none() && self.settle(rules) == Some(RunStage::Finish) {
            self.context.cache.read(|state| {
                progress::finish(&mut self.status, state.tally(&run), self.context.now())
            });
        }
        Ok(())
    }

    /// A pass without a census may have been woken by something that only a census sees.
    fn next_look(&self, had_census: bool) -> Timestamp {
        let waiting = self.status.waiting_for.as_ref();
        let is_unwatched = waiting.is_some_and(|waiting| {
            matches!(
                waiting.reason,
                WaitReason::Relative | WaitReason::Planning | WaitReason::Candidate
            )
        });
        let pause = if had_census && !is_unwatched {
            WHEN_IDLE
        } else {
            census::EVERY
        };
        let planned = [
            waiting.and_then(|waiting| waiting.until),
            self.memory.next_opening.filter(|_| waiting.is_some()),
        ];
        let now = self.context.now();
        planned
            .into_iter()
            .flatten()
            .filter(|moment| *moment > now)
            .fold(pause.after(now), Timestamp::min)
    }
}
