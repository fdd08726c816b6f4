//! The gates as the controller runs them.

use std::convert::Infallible;

use async_trait::async_trait;
use jiff::Timestamp;

use super::{
    attempts::Tasks,
    contract::{GateContext, Gates},
    jobs,
    kinds::{connectivity, job, metrics, restore, webhook},
    runtime::{GateOptions, GateRuntime},
    scratch::Sweeper,
    step::{GateStep, NotPassed},
};
use crate::{
    api::{
        duration::Duration,
        gate::{Check, Gate, GateRecord, Outcome, Probes},
        promotion::ClaimPromotion,
        text::clip,
    },
    cluster::access::{ApiError, Reader, Writer},
    decide::{
        gate::{
            retry::{Sequel, Setback, Span},
            stage::{Progress, Stage},
        },
        spec::validate_gates,
    },
    model::{health::Trouble, reason::Reason},
};

const MAX_MESSAGE_BYTES: usize = 360;

pub struct LiveGates {
    runtime: GateRuntime,
}

impl LiveGates {
    /// `namespace` is the controller's own, which holds the Secrets of webhooks and Prometheus.
    pub fn new(options: GateOptions, namespace: &str) -> Result<Self, Infallible> {
        let runtime = GateRuntime {
            options,
            namespace: namespace.to_owned(),
            ..GateRuntime::default()
        };
        Ok(Self { runtime })
    }
}

#[async_trait]
impl Gates for LiveGates {
    fn acts(&self, gate: &Gate, stage: Stage) -> bool {
        match gate.check() {
            Some(Check::ProviderDiff(_)) => false,
            Some(Check::Connectivity(_) | Check::BackupRestore(_)) => true,
            Some(Check::BurnRate(_) | Check::Prometheus(_)) => stage != Stage::Before,
            Some(Check::Job(_) | Check::Webhook(_)) | None => stage == Stage::After,
        }
    }

    fn creates_objects(&self, gate: &Gate, probes: &Probes) -> bool {
        !validate_gates::creates(gate, probes).is_empty()
    }

    async fn advance(
        &self,
        gate: &Gate,
        stage: Stage,
        record: &mut GateRecord,
        context: GateContext<'_>,
    ) -> Result<Progress, ApiError> {
        if stage == Stage::Before && record.baseline.is_some() {
            return Ok(Progress::Passed);
        }
        if stage == Stage::After && record.started_at.is_none() {
            *record = GateRecord {
                started_at: Some(context.now),
                ..record.baseline_only()
            };
        }
        let turn = GateStep {
            runtime: &self.runtime,
            gate,
            stage,
            context,
            trouble_since: record.trouble_since,
        };
        let progress = conclude(step(&turn, record).await, &turn, record)?;
        if matches!(progress, Progress::Failed(_)) {
            // A failing restore can slow its source, and an advisory gate's claim goes on.
            restore::sweep(&turn).await;
        }
        Ok(progress)
    }

    async fn keeps_closed(
        &self,
        gate: &Gate,
        context: GateContext<'_>,
    ) -> Result<Option<Trouble>, ApiError> {
        let Some(burn) = gate.burn_rate.as_ref().filter(|_| !gate.advisory) else {
            return Ok(None);
        };
        let turn = GateStep {
            runtime: &self.runtime,
            gate,
            stage: Stage::Before,
            context,
            trouble_since: None,
        };
        match metrics::already_burning(burn, &turn).await {
            Ok(burning) => Ok(burning.as_ref().map(Setback::trouble)),
            Err(NotPassed::Api(error)) => Err(error),
            Err(_) => Ok(None),
        }
    }

    async fn clean_up(
        &self,
        gates: &[Gate],
        promotion: &ClaimPromotion,
        reader: &dyn Reader,
        writer: &dyn Writer,
    ) -> Result<Vec<String>, ApiError> {
        let mut left: Vec<String> = Vec::new();
        for gate in gates
            .iter()
            .filter(|gate| gate.applies_to(&promotion.spec.cohort))
        {
            left.extend(
                self.runtime
                    .sweeper
                    .sweep(gate, promotion, reader, writer)
                    .await?,
            );
        }
        left.extend(jobs::remove(promotion, reader, writer).await?);
        Ok(left)
    }
}

/// The evidence of a pass, or why there is none yet.
async fn step(turn: &GateStep<'_>, record: &mut GateRecord) -> Result<String, NotPassed> {
    match turn.gate.check() {
        Some(Check::Connectivity(gate)) => connectivity::step(gate, turn, record).await,
        Some(Check::BackupRestore(gate)) => restore::step(gate, turn, record).await,
        Some(Check::BurnRate(gate)) => metrics::burn_step(gate, turn, record).await,
        Some(Check::Prometheus(gate)) => metrics::query_step(gate, turn, record).await,
        Some(Check::Job(gate)) => job::step(gate, turn).await,
        Some(Check::Webhook(gate)) => webhook::step(gate, turn).await,
        Some(Check::ProviderDiff(_)) | None => Err(Reason::InvalidGate
            .failure("the gate has nothing to run")
            .into()),
    }
}

/// Puts what a step found on the record. While a claim soaks, only trouble and its end change the record.
fn conclude(
    found: Result<String, NotPassed>,
    turn: &GateStep<'_>,
    record: &mut GateRecord,
) -> Result<Progress, ApiError> {
    let now = turn.now();
    let (setback, sequel) = match found {
        Ok(evidence) => {
            if !matches!(turn.stage, Stage::Soak { .. }) || record.trouble_since.is_some() {
                note(record, "", &evidence, None);
            }
            if turn.stage == Stage::After {
                finish(record, Outcome::Passed, now);
            }
            return Ok(Progress::Passed);
        }
        Err(NotPassed::Api(error)) => return Err(error),
        Err(NotPassed::Wait(again_at)) => return Ok(Progress::Running { again_at }),
        Err(NotPassed::Busy { doing, again_at }) => {
            // A copy that keeps composing another revision is busy between setbacks, and must still time out.
            if !Reason::ScratchOnOtherRevision.is(&record.reason) {
                note(record, "", &doing, None);
                record.outcome = record.outcome.filter(|outcome| *outcome == Outcome::Passed);
            }
            return Ok(Progress::Running { again_at });
        }
        Err(NotPassed::Weighed(setback, sequel)) => (setback, sequel),
        Err(NotPassed::Setback(setback)) => {
            let sequel = turn.weigh(
                &setback,
                Span {
                    started: now,
                    ended: now,
                },
            );
            (setback, sequel)
        }
    };
    let reason = setback.reason.to_string();
    match sequel {
        Sequel::Retry { at, trouble_since } => {
            // Messages differ in small ways from one attempt to the next, and each change is a write.
            if record.reason != reason || record.trouble_since.is_none() {
                note(record, &reason, &setback.message, Some(trouble_since));
            }
            if turn.stage == Stage::After {
                record.outcome = Some(Outcome::Inconclusive);
            }
            Ok(Progress::Running { again_at: at })
        }
        Sequel::GiveUp => {
            note(record, &reason, &setback.message, None);
            if turn.stage != Stage::Before {
                finish(record, Outcome::Failed, now);
            }
            Ok(Progress::Failed(Trouble::new(
                reason,
                record.message.as_str(),
            )))
        }
    }
}

fn note(record: &mut GateRecord, reason: &str, message: &str, trouble_since: Option<Timestamp>) {
    reason.clone_into(&mut record.reason);
    record.message = clip(message, MAX_MESSAGE_BYTES);
    record.trouble_since = trouble_since;
}

fn finish(record: &mut GateRecord, outcome: Outcome, now: Timestamp) {
    record.outcome = Some(outcome);
    record.took = record
        .started_at
        .map(|started| Duration::between(started, now));
    record.passing_since = None;
}
