//! The gates as the controller runs them.

use std::convert::Infallible;

use async_trait::async_trait;

use super::{
    contract::{GateContext, Gates},
    jobs,
    kinds::{backup, connectivity, job, metrics, restore, webhook},
    runtime::{GateOptions, GateRuntime},
    step::{GateStep, NotPassed},
};
use crate::{
    api::{
        gate::{Check, Gate, GateRecord, Probes},
        promotion::ClaimPromotion,
    },
    cluster::access::{ApiError, Reader, Writer},
    decide::{
        gate::{
            evidence,
            retry::Setback,
            stage::{self, Progress, Stage},
        },
        spec::validate_gates,
    },
    model::{health::Trouble, reason::Reason},
};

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
        stage::acts(gate, stage)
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
        // Such a gate does just what it would do after the move, and leaves the same evidence.
        let stage = if gate.precedes_move() {
            Stage::After
        } else {
            stage
        };
        if !evidence::begin(record, stage, context.now) {
            return Ok(Progress::Passed);
        }
        let turn = GateStep {
            runtime: &self.runtime,
            gate,
            stage,
            context,
            trouble_since: record.trouble_since,
        };
        let found = match step(&turn, record).await {
            Ok(seen) => Ok(seen),
            Err(not_passed) => Err(turn.weighed(not_passed)?),
        };
        let progress = evidence::conclude(record, found, stage, context.now);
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
        self.runtime
            .ended_jobs
            .forget_promotion(super::step::uid(promotion));
        left.extend(jobs::remove(promotion, reader, writer).await?);
        Ok(left)
    }
}

/// The evidence of a pass, or why there is none yet.
async fn step(turn: &GateStep<'_>, record: &mut GateRecord) -> Result<String, NotPassed> {
    match turn.gate.check() {
        Some(Check::Connectivity(gate)) => connectivity::step(gate, turn, record).await,
        Some(Check::BackupRestore(gate)) => restore::step(gate, turn, record).await,
        Some(Check::Backup(gate)) => backup::step(gate, turn, record).await,
        Some(Check::BurnRate(gate)) => metrics::burn_step(gate, turn, record).await,
        Some(Check::Prometheus(gate)) => metrics::query_step(gate, turn, record).await,
        Some(Check::Job(gate)) => job::step(gate, turn).await,
        Some(Check::Webhook(gate)) => webhook::step(gate, turn).await,
        Some(Check::ProviderDiff(_)) | None => Err(Reason::InvalidGate
            .failure("the gate has nothing to run")
            .into()),
    }
}
