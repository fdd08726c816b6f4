//! A claim's gates, in order: before the move, after it, and through the soak.

use jiff::Timestamp;

use super::{Machine, NextAction, blame::Suspicion, end, wait_until};
use crate::{
    api::{
        gate::{Gate, GateRecord, Outcome},
        promotion::HoldReason,
    },
    decide::{
        gate::stage::{CohortGate, Progress, Stage},
        plan::holds::Hold,
        promotion::{deadlines::soak_round, record::Ending},
    },
    model::{health::Trouble, inspection::Objection},
};

impl Machine<'_> {
    /// The first gate that has yet to take its look before or after the move.
    pub(super) fn next_gate(&mut self, stage: Stage) -> Option<NextAction> {
        let index = self.next_index(stage)?;
        Some(self.step_gate(index, stage))
    }

    fn next_index(&self, stage: Stage) -> Option<usize> {
        let is_due = |candidate: &CohortGate| {
            candidate.acts(stage)
                && (stage != Stage::Before || self.is_needed_before(&candidate.gate))
        };
        (self.status.probed as usize..self.gates.len()).find(|index| is_due(&self.gates[*index]))
    }

    /// A rollback waits only for a backup, and only where going back may lose data.
    fn is_needed_before(&self, gate: &Gate) -> bool {
        let is_unsafe = || {
            self.run
                .spec
                .allow_unsafe
                .contains(&self.spec.claim.to_string())
        };
        !self.is_on_target()
            && (!gate.precedes_move()
                || !self.run.is_rollback()
                || (gate.backup.is_some() && is_unsafe()))
    }

    /// Whether a gate with `when: Before` is next, and has not begun. It does so only for a plan that still passes.
    pub(super) fn is_about_to_prepare(&self) -> bool {
        self.next_index(Stage::Before)
            .map(|index| &self.gates[index].gate)
            .is_some_and(|gate| {
                gate.precedes_move()
                    && !self
                        .status
                        .gates
                        .iter()
                        .any(|record| record.name == gate.name)
            })
    }

    fn step_gate(&mut self, index: usize, stage: Stage) -> NextAction {
        // Stored first, so that a crash cannot leave objects that nobody knows to delete.
        let store_first = self.gates[index].creates_objects;
        self.status.needs_cleanup |= store_first;
        NextAction::StepGate {
            index,
            stage,
            store_first,
        }
    }

    pub(super) fn keep(&mut self, record: GateRecord) {
        match self
            .status
            .gates
            .iter_mut()
            .find(|old| old.name == record.name)
        {
            Some(old) if *old == record => return,
            Some(old) => *old = record,
            None => self.status.gates.push(record),
        }
        self.memory.is_look_latest = false;
    }

    /// `None` if the next probe may go. One that fails now says nothing about the revision.
    pub(super) fn probed_before(
        &mut self,
        index: usize,
        record: GateRecord,
        progress: Progress,
    ) -> Option<NextAction> {
        let gate = &self.gates[index].gate;
        if gate.precedes_move() {
            return self.prepared(index, record, progress);
        }
        let may_fail = gate.advisory
            || self.spec.repair
            || self.run.spec.repair
            || self.run.is_rollback()
            || self.is_on_target();
        match progress {
            Progress::Running { again_at } => {
                self.keep(record);
                return Some(wait_until(again_at));
            }
            Progress::Failed(trouble) if !may_fail => {
                return Some(self.suspect_gate(index, record, trouble));
            }
            Progress::Failed(_) => self.pass_before(index, record.baseline_only()),
            Progress::Passed => self.pass_before(index, record),
        }
        None
    }

    /// The verdict of a gate with `when: Before`. Not even a repair goes ahead without it.
    fn prepared(
        &mut self,
        index: usize,
        record: GateRecord,
        progress: Progress,
    ) -> Option<NextAction> {
        match progress {
            Progress::Running { again_at } => {
                self.keep(record);
                return Some(wait_until(again_at));
            }
            Progress::Failed(trouble) if !self.gates[index].gate.advisory => {
                let (gate, message) = (
                    record.name.clone(),
                    format!(
                        "the gate {} failed before the move: {}",
                        record.name, trouble.message
                    ),
                );
                self.keep(record);
                return Some(end(Ending::HeldByGate(
                    gate,
                    Hold::new(HoldReason::UnhealthyBefore, message),
                )));
            }
            Progress::Failed(_) => {}
            Progress::Passed => {
                if let Some(plan) = &mut self.status.plan {
                    plan.rollback.backup = plan.rollback.backup.take().or(record.backup.clone());
                }
            }
        }
        self.pass_before(index, record);
        None
    }

    pub(super) fn pass_before(&mut self, index: usize, record: GateRecord) {
        self.clear_of(&record.name);
        self.keep(record);
        self.status.probed = index as u32 + 1;
        self.status.error_since = None;
    }

    /// The gate's verdict is not kept until it stands.
    fn suspect_gate(&mut self, index: usize, record: GateRecord, trouble: Trouble) -> NextAction {
        let objection = Objection {
            gate: record.name.clone(),
            trouble,
        };
        self.suspect(
            Suspicion {
                objection,
                gate: Some((index, record)),
                seen: self.now,
                is_early: false,
            },
            None,
        )
    }

    /// `None` if the next gate may go.
    pub(super) fn probed_after(
        &mut self,
        index: usize,
        stage: Stage,
        record: GateRecord,
        progress: Progress,
    ) -> Option<NextAction> {
        let gate = &self.gates[index].gate;
        match progress {
            Progress::Running { again_at } => {
                self.keep(record);
                return Some(self.wait_or_look(again_at));
            }
            Progress::Failed(trouble) if !gate.advisory => {
                return Some(self.suspect_gate(index, record, trouble));
            }
            Progress::Failed(_) | Progress::Passed => {}
        }
        self.clear_of(&record.name);
        self.keep(record);
        match stage {
            Stage::Soak { since } => self.memory.round = Some((since, index + 1)),
            Stage::Before | Stage::After => self.status.probed = index as u32 + 1,
        }
        None
    }

    /// `None` once a round of probes that began at the soak's end has passed.
    pub(super) fn next_in_soak(&mut self) -> Option<NextAction> {
        let converged = self.status.converged_at.unwrap_or(self.now);
        while self.memory.last_round.unwrap_or(converged) < self.soak.after(converged) {
            let (since, done) = match self.memory.round {
                Some(round) => round,
                None => match soak_round(converged, self.soak, self.memory.last_round, self.now) {
                    Ok(since) => (since, 0),
                    Err(next) => return Some(self.wait_or_look(next)),
                },
            };
            let stage = Stage::Soak { since };
            if let Some(index) =
                (done..self.gates.len()).find(|index| self.is_soaking(&self.gates[*index], stage))
            {
                self.memory.round = Some((since, index));
                return Some(self.step_gate(index, stage));
            }
            self.memory.round = None;
            self.memory.last_round = Some(since);
            self.memory.is_look_latest = false;
        }
        None
    }

    /// An advisory gate that has failed has said all that it can.
    fn is_soaking(&self, candidate: &CohortGate, stage: Stage) -> bool {
        let record = self
            .status
            .gates
            .iter()
            .find(|record| record.name == candidate.gate.name);
        let has_failed = record.is_some_and(|record| record.outcome == Some(Outcome::Failed));
        candidate.acts(stage) && !(candidate.gate.advisory && has_failed)
    }

    /// Waits for a gate, but no longer than until the claim's health is due for another look.
    fn wait_or_look(&self, moment: Timestamp) -> NextAction {
        wait_until(
            self.memory
                .healthy_until
                .map_or(moment, |due| due.min(moment)),
        )
    }
}
