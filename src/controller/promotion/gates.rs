//! Steps a claim's gates, in order: before the move, after it, and through the soak.

use super::{PassEnd, PromotionPass};
use crate::{
    api::{
        duration::Duration,
        gate::{Gate, GateRecord, Outcome as Verdict},
        promotion::{ClaimPromotion, HoldReason},
    },
    cluster::access::ApiError,
    crossplane::revision::Revision,
    decide::{
        gate::stage::{Progress, Stage},
        promotion::{deadlines::soak_round, record::Ending},
    },
    gates::contract::GateContext,
    model::inspection::Objection,
    planner::one_claim::variables,
};

impl PromotionPass<'_, '_> {
    /// `None` once every probe has taken its look. A probe that fails now says nothing about the revision.
    pub(super) async fn probe_before(
        &mut self,
        target: &Revision,
    ) -> Result<Option<PassEnd>, ApiError> {
        let spec = self.record.spec();
        if spec.first {
            return Ok(None);
        }
        let may_fail = spec.repair || self.run.is_rollback() || self.claim.is_on(target.name());
        let gates = self.gates;
        for (count, gate) in (1..).zip(gates).skip(self.record.status.probed as usize) {
            if !self.context.gates.acts(gate, Stage::Before) {
                continue;
            }
            match self.step(gate, Stage::Before, target).await? {
                Progress::Running { again_at } => return Ok(Some(PassEnd::At(again_at))),
                Progress::Failed(trouble) if !may_fail && !gate.advisory => {
                    let message = format!(
                        "the gate {} fails before the move: {}",
                        gate.name, trouble.message
                    );
                    return Ok(Some(PassEnd::End(Ending::held(
                        HoldReason::UnhealthyBefore,
                        message,
                    ))));
                }
                Progress::Failed(_) => {
                    let records = self
                        .record
                        .status
                        .gates
                        .iter_mut()
                        .filter(|record| record.name == gate.name);
                    records.for_each(|record| *record = record.baseline_only());
                }
                Progress::Passed => {}
            }
            self.record.status.probed = count;
        }
        Ok(None)
    }

    /// `None` once every gate has passed, or is advisory and has ended.
    pub(super) async fn run_gates(
        &mut self,
        target: &Revision,
    ) -> Result<Option<PassEnd>, ApiError> {
        let gates = self.gates;
        for (count, gate) in (1..).zip(gates).skip(self.record.status.probed as usize) {
            if !self.context.gates.acts(gate, Stage::After) {
                continue;
            }
            if let Some(outcome) = conclude(gate, self.step(gate, Stage::After, target).await?) {
                return Ok(Some(outcome));
            }
            self.record.status.probed = count;
        }
        Ok(None)
    }

    pub(super) fn soak_length(&self) -> Duration {
        self.rules
            .cohort(&self.record.spec().cohort)
            .map_or(Duration::ZERO, |cohort| cohort.soak)
    }

    /// `None` once a round of probes that began at the soak's end has passed.
    pub(super) async fn soak(&mut self, target: &Revision) -> Result<Option<PassEnd>, ApiError> {
        let (length, gates) = (self.soak_length(), self.gates);
        let converged = self
            .record
            .status
            .converged_at
            .unwrap_or_else(|| self.context.now());
        while self.memory.last_round.unwrap_or(converged) < length.after(converged) {
            let due = || {
                soak_round(
                    converged,
                    length,
                    self.memory.last_round,
                    self.context.now(),
                )
                .map(|since| (since, 0))
            };
            let (since, done) = match self.memory.round.map_or_else(due, Ok) {
                Ok(round) => round,
                Err(next) => return Ok(Some(PassEnd::At(next))),
            };
            for (index, gate) in gates.iter().enumerate().skip(done) {
                self.memory.round = Some((since, index));
                let record = self
                    .record
                    .status
                    .gates
                    .iter()
                    .find(|record| record.name == gate.name);
                let has_failed =
                    record.is_some_and(|record| record.outcome == Some(Verdict::Failed));
                if self.context.gates.acts(gate, Stage::Soak { since })
                    && !(gate.advisory && has_failed)
                    && let Some(outcome) =
                        conclude(gate, self.step(gate, Stage::Soak { since }, target).await?)
                {
                    return Ok(Some(outcome));
                }
            }
            (self.memory.round, self.memory.last_round) = (None, Some(since));
        }
        Ok(None)
    }

    async fn step(
        &mut self,
        gate: &Gate,
        stage: Stage,
        target: &Revision,
    ) -> Result<Progress, ApiError> {
        let context = self.context;
        if context.gates.creates_objects(gate, &self.rules.probes) {
            // Stored first, so that a crash cannot leave objects that nobody knows to delete.
            self.record.status.needs_cleanup = true;
            self.record.store().await?;
        }
        let status = &self.record.status;
        let index = status
            .gates
            .iter()
            .position(|record| record.name == gate.name);
        let mut record = index
            .and_then(|index| status.gates.get(index))
            .cloned()
            .unwrap_or(GateRecord::named(&gate.name));
        let changes = status.plan.as_ref().map_or(&[][..], |plan| &plan.changes);
        let about = GateContext {
            reader: context.reader.as_ref(),
            writer: context.writer.as_ref(),
            catalog: self.catalog,
            promotion: &ClaimPromotion {
                status: Some(status.clone()),
                ..self.record.stored.clone()
            },
            subject: self.subject,
            variables: &variables(self.run, self.subject, target, changes),
            probes: &self.rules.probes,
            error_grace: self.run.spec.strategy.error_grace,
            now: context.now(),
        };
        let progress = context
            .gates
            .advance(gate, stage, &mut record, about)
            .await?;
        let records = &mut self.record.status.gates;
        match index.and_then(|index| records.get_mut(index)) {
            Some(old) => *old = record,
            None => records.push(record),
        }
        Ok(progress)
    }
}

/// `None` if the next gate may go.
fn conclude(gate: &Gate, progress: Progress) -> Option<PassEnd> {
    match progress {
        Progress::Running { again_at } => Some(PassEnd::At(again_at)),
        Progress::Failed(trouble) if !gate.advisory => {
            Some(PassEnd::End(Ending::Failed(Objection {
                gate: gate.name.clone(),
                trouble,
            })))
        }
        Progress::Failed(_) | Progress::Passed => None,
    }
}
