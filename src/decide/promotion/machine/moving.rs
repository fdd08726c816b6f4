//! Writing the target to the claim, and waiting until its composite shows it.

use super::{Feedback, Machine, NextAction, PassEnd, TargetState, end, target_changed, wait_until};
use crate::{
    api::{
        blame::MisgivingCause,
        duration::Duration,
        promotion::{HoldReason, PromotionPhase},
        rollout_status::{Phase, WaitReason, Waiting},
    },
    decide::promotion::{
        deadlines::poll_after,
        patch::{MAX_WRITES, MoveStep, next_step},
        record::Ending,
    },
};

/// A pin that lands sooner is not worth reporting.
const SLOW_PIN: Duration = Duration::from_secs(5);

impl Machine<'_> {
    pub(super) fn carry(&mut self, feedback: Feedback) -> NextAction {
        let step = next_step(self.claim, &self.spec.target.name);
        let MoveStep::Write(revision) = step else {
            self.memory.leaving = None;
            return self.await_composite(step);
        };
        if let Some(ending) = self.memory.leaving.clone() {
            return self.call_off(ending, step);
        }
        match feedback {
            Feedback::Target(TargetState::Changed(how)) => self.call_off(target_changed(how), step),
            Feedback::Target(TargetState::AsPlanned) => self.prepare_patch(revision),
            Feedback::Plan(plan) => match self.weigh_plan(*plan) {
                None if self.moves_keys() => NextAction::Pause,
                None => self.announce_patch(revision),
                Some(PassEnd::End(ending)) => self.call_off(ending, step),
                Some(later) => NextAction::Finish(later),
            },
            Feedback::Stored => NextAction::Patch(revision.to_owned()),
            Feedback::Patched => self.count_write(),
            _ => match self.reason_to_stop(step) {
                Some(ending) => self.call_off(ending, step),
                // Crossplane accepts a ref to a revision that is gone, and then composes nothing.
                None => NextAction::ReadTarget {
                    afresh: !self.is_planned(),
                },
            },
        }
    }

    fn await_composite(&mut self, step: MoveStep<'_>) -> NextAction {
        if step == MoveStep::Arrived {
            return self.arrive();
        }
        if let Some(ending) = self.reason_to_stop(step) {
            return self.call_off(ending, step);
        }
        if self.claim.is_paused() {
            return self.await_owner();
        }
        if self.misgives(MisgivingCause::Paused, "") {
            self.renew_deadline();
        }
        let started = self.status.started_at.unwrap_or(self.now);
        // No revision has a say in whether Crossplane carries a claim's fields to its composite.
        if self
            .status
            .deadline
            .is_none_or(|deadline| deadline < self.now)
        {
            let awaited = match step {
                MoveStep::AwaitPin => "Manual",
                MoveStep::AwaitReturn => "the claim's revision",
                _ => "the target",
            };
            let message = format!(
                "its composite did not show {awaited} within {}; is Crossplane running?",
                self.strategy().timeout
            );
            self.wait_without_blame(
                MisgivingCause::Outage,
                "",
                Waiting::new(WaitReason::Outage, message).overdue_if(true),
            );
        } else if step == MoveStep::AwaitPin && SLOW_PIN.after(started) < self.now {
            self.status.waiting_for = Some(Waiting::new(
                WaitReason::Pinning,
                "its composite does not show Manual yet",
            ));
        }
        wait_until(poll_after(started, self.now))
    }

    pub(super) fn reason_to_stop(&self, step: MoveStep<'_>) -> Option<Ending> {
        let target = self.spec.target.name.as_str();
        let is_written = step == MoveStep::AwaitSync;
        if self.is_abandoned() || (!is_written && self.run.phase() != Phase::Progressing) {
            let state = if is_written {
                "after its move, so it is unverified"
            } else {
                "before its move"
            };
            return Some(Ending::held(
                HoldReason::RolloutStopped,
                format!("the run stopped {state}"),
            ));
        }
        if let Some(skipped) = self.skipped() {
            return Some(skipped);
        }
        let hold = self.standing_hold();
        if let Some(hold) = hold.filter(|hold| !is_written || hold.reason == HoldReason::Deleting) {
            return Some(Ending::Held(hold));
        }
        if let Some(asked) = self
            .claim
            .desired()
            .filter(|asked| *asked != self.status.from && *asked != target)
        {
            return Some(Ending::held(
                HoldReason::PlanChanged,
                format!("something else moved it to {asked} meanwhile"),
            ));
        }
        let is_fought = matches!(step, MoveStep::Write(_)) && self.writes() >= MAX_WRITES;
        is_fought.then(|| {
            Ending::held(
                HoldReason::ManagedElsewhere,
                format!("something took back each of {MAX_WRITES} writes"),
            )
        })
    }

    /// The time that something else kept the claim waiting does not count against it.
    fn renew_deadline(&mut self) {
        self.drop_misgiving();
        self.status.deadline = Some(self.strategy().timeout.after(self.now));
    }

    /// For the first moment at which the target can be tried: a claim gets at least half of its time from then on.
    pub(super) fn make_up_for_lost_time(&mut self) {
        let timeout = self.strategy().timeout;
        let halfway = Duration::from(timeout.std() / 2).after(self.now);
        if self
            .status
            .deadline
            .is_some_and(|deadline| deadline < halfway)
        {
            self.status.deadline = Some(timeout.after(self.now));
        }
    }

    /// The list of keys is made in the very pass that pauses the composite.
    fn moves_keys(&self) -> bool {
        self.status
            .plan
            .as_ref()
            .is_some_and(|plan| !plan.rekeys.is_empty())
    }

    fn is_planned(&self) -> bool {
        self.memory.planned.as_deref() == Some(self.claim_version)
    }

    /// The owner may edit the claim at any moment before the patch, so only a version that was planned is patched.
    fn prepare_patch(&mut self, revision: &str) -> NextAction {
        if revision != self.spec.target.name {
            NextAction::Patch(revision.to_owned())
        } else if self.is_planned() && !self.moves_keys() || self.claim.current() == Some(revision)
        {
            self.announce_patch(revision)
        } else {
            // Its health was judged as the move began. Pinning it since then unsettles it for a moment.
            NextAction::PlanAgain {
                is_health_judged: true,
            }
        }
    }

    /// Another leader may have seen an earlier version of the claim arrive. Only one of its write to the promotion and
    /// this one can succeed, so no patch follows an arrival.
    pub(super) fn announce_patch(&mut self, revision: &str) -> NextAction {
        if self.status.claim_version == self.claim_version {
            return NextAction::Patch(revision.to_owned());
        }
        self.status.claim_version = self.claim_version.to_owned();
        self.status.writes = self.writes();
        NextAction::Store
    }

    fn writes(&self) -> u32 {
        self.status.writes.max(self.memory.writes)
    }

    pub(super) fn count_write(&mut self) -> NextAction {
        self.memory.writes = self.writes() + 1;
        if self.memory.writes > 1 {
            self.status.writes = self.memory.writes;
        }
        // Time that the controller was away does not count against a claim that it had not written to yet.
        if self
            .status
            .deadline
            .is_some_and(|deadline| deadline < self.now)
        {
            self.renew_deadline();
        }
        wait_until(if self.claim.is_claimed() {
            poll_after(self.now, self.now)
        } else {
            self.now
        })
    }

    /// Ends a move. If the claim does not have the target, a patch may still be on its way.
    pub(super) fn call_off(&mut self, ending: Ending, step: MoveStep<'_>) -> NextAction {
        self.status.writes = self.writes();
        if step != MoveStep::AwaitSync {
            return NextAction::Finish(PassEnd::CallOff(ending));
        }
        self.status.moved_generation = self.composite_generation();
        end(ending)
    }

    /// The composite shows the target.
    pub(super) fn arrive(&mut self) -> NextAction {
        if self.status.misgiving.is_some() {
            self.renew_deadline();
        }
        // A patch can land long after it was sent, with no pass in between to notice the wait.
        self.make_up_for_lost_time();
        self.status.phase = PromotionPhase::Verifying;
        self.status.waiting_for = None;
        self.status.writes = self.writes();
        self.status.moved_generation = self.composite_generation();
        self.status.claim_version.clear();
        wait_until(self.now)
    }

    pub(super) fn composite_generation(&self) -> Option<i64> {
        self.claim
            .composite
            .as_ref()
            .map(|composite| composite.generation)
    }
}
