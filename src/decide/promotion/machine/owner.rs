//! What an owner does to a moved claim: a pause makes it wait, and an edit has it verified again.

use super::{Machine, NextAction, Recollection, wait_until};
use crate::{
    api::{
        blame::MisgivingCause,
        gate::GateRecord,
        rollout_status::{WaitReason, Waiting},
    },
    decide::{plan::holds, promotion::deadlines::poll_after},
};

impl Machine<'_> {
    /// Its owner may have paused it because the move broke something, so it keeps its slot.
    pub(super) fn await_owner(&mut self) -> NextAction {
        let composite = self
            .claim
            .composite
            .as_ref()
            .filter(|_| !self.claim.edited.paused);
        let paused = composite.unwrap_or(&self.claim.edited);
        let waiting = Waiting::new(
            WaitReason::Owner,
            "its owner has paused it after its move, so it cannot be verified",
        );
        self.wait_without_blame(
            MisgivingCause::Paused,
            "",
            Waiting {
                command: holds::unpause(&paused.object),
                ..waiting
            },
        );
        self.memory.failure = None;
        wait_until(poll_after(
            self.status
                .misgiving
                .as_ref()
                .map_or(self.now, |known| known.since),
            self.now,
        ))
    }

    /// What was seen before an edit or a pause no longer vouches for the claim.
    pub(super) fn notice_owner(&mut self) {
        let planned = self.status.plan.as_ref().map_or("", |plan| &plan.settings);
        let known = if self.status.edited_to.is_empty() {
            planned
        } else {
            &self.status.edited_to
        };
        if !known.is_empty() && !self.settings.is_empty() && known != self.settings {
            self.status.edited_to = self.settings.to_owned();
            self.status.before_edit = self.status.before_edit.max(self.milestone());
            self.start_over();
        } else if self.misgives(MisgivingCause::Paused, "") {
            self.start_over();
        }
    }

    /// Convergence, the gates and the soak begin again. What gates saw before the move stands.
    pub(super) fn start_over(&mut self) {
        let status = &mut *self.status;
        let stands = |record: &GateRecord| {
            self.gates
                .iter()
                .any(|its| its.gate.name == record.name && its.gate.precedes_move())
        };
        for record in status.gates.iter_mut().filter(|record| !stands(record)) {
            *record = record.baseline_only();
        }
        status.probed = 0;
        status.converged_at = None;
        status.settling_since = None;
        status.error_since = None;
        status.misgiving = None;
        status.waiting_for = None;
        status.retried_at = Some(self.now);
        status.deadline = status
            .deadline
            .max(Some(self.run.spec.strategy.timeout.after(self.now)));
        status.moved_generation = status.moved_generation.max(
            self.claim
                .composite
                .as_ref()
                .map(|composite| composite.generation),
        );
        *self.memory = Recollection::default();
    }
}
