//! A claim whose composite is paused for its keys: move it once they are rewritten, and keep its slot until it is resumed.

use super::{Feedback, Machine, NextAction, TargetState, target_changed, wait_until};
use crate::{
    api::{
        blame::MisgivingCause,
        promotion::HoldReason,
        rollout_status::{WaitReason, Waiting},
    },
    decide::promotion::{
        deadlines::poll_after,
        patch::{MoveStep, next_step},
        record::Ending,
    },
    model::rekeying::{RekeyStage, Rekeying},
};

impl Machine<'_> {
    pub(super) fn carry_paused(&mut self, journal: &Rekeying, feedback: Feedback) -> NextAction {
        let step = match next_step(self.claim, &self.spec.target.name) {
            MoveStep::Arrived => MoveStep::AwaitSync,
            step => step,
        };
        if step == MoveStep::AwaitSync || journal.stage == RekeyStage::Restoring {
            // A pause that needs a person outlasts the run, and has an alert of its own.
            let is_left =
                journal.trouble.is_some() && (self.is_abandoned() || self.skipped().is_some());
            return match self.reason_to_stop(step).filter(|_| is_left) {
                Some(ending) => self.call_off(ending, step),
                None => self.await_keys(journal),
            };
        }
        let may_move =
            journal.stage == RekeyStage::Rewritten && step == MoveStep::Write(&journal.to);
        match feedback {
            Feedback::Target(TargetState::Changed(how)) => self.turn_back(target_changed(how)),
            Feedback::Target(TargetState::AsPlanned) => self.announce_patch(&journal.to),
            Feedback::Stored => NextAction::Patch(journal.to.clone()),
            Feedback::Patched => self.count_write(),
            _ => match self.reason_to_stop(step).or_else(|| self.outdated(journal)) {
                Some(ending) => self.turn_back(ending),
                None if may_move => NextAction::ReadTarget { afresh: true },
                None => self.await_keys(journal),
            },
        }
    }

    /// A paused claim cannot be planned again, so any change to it ends this attempt.
    fn outdated(&self, journal: &Rekeying) -> Option<Ending> {
        let generations = [
            self.claim.edited.generation,
            self.composite_generation().unwrap_or_default(),
        ];
        let is_as_planned = journal.generations == generations
            && self
                .status
                .plan
                .as_ref()
                .is_some_and(|plan| plan.settings == self.settings);
        match &journal.trouble {
            Some(trouble) => Some(Ending::held(
                HoldReason::Inaccessible,
                format!("its keys could not be moved: {trouble}"),
            )),
            None => (!is_as_planned).then(|| {
                Ending::held(
                    HoldReason::PlanChanged,
                    "it changed while its keys were being moved",
                )
            }),
        }
    }

    /// Whatever ends the pause without a move would end the next one too.
    pub(super) fn note_pause(&mut self) -> NextAction {
        self.memory.leaving = Some(Ending::held(
            HoldReason::PlanChanged,
            "its composite was resumed before it could be moved",
        ));
        self.await_pause(None)
    }

    fn turn_back(&mut self, ending: Ending) -> NextAction {
        self.memory.leaving = Some(ending);
        NextAction::TurnBack
    }

    fn await_keys(&mut self, journal: &Rekeying) -> NextAction {
        self.await_pause(
            journal
                .trouble
                .as_ref()
                .map(|trouble| format!("its composite stays paused: {trouble}")),
        )
    }

    /// No revision has a say in whether Crossplane stops and starts.
    pub(super) fn await_pause(&mut self, trouble: Option<String>) -> NextAction {
        let is_late = self
            .status
            .deadline
            .is_none_or(|deadline| deadline < self.now);
        let late = || {
            is_late
                .then(|| "its keys have not been moved in time; is Crossplane running?".to_owned())
        };
        if let Some(message) = trouble.or_else(late) {
            self.wait_without_blame(
                MisgivingCause::Outage,
                "",
                Waiting::new(WaitReason::Outage, message).overdue_if(true),
            );
        }
        wait_until(poll_after(
            self.status.started_at.unwrap_or(self.now),
            self.now,
        ))
    }
}
