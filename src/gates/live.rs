//! The gates as the controller runs them.

use std::convert::Infallible;

use async_trait::async_trait;
use ipnet::IpNet;
use jiff::Timestamp;

use super::{
    attempts::Tasks,
    connectivity,
    contract::{GateContext, Gates, Progress, Stage},
    job_gate, jobs, metrics, restore,
    scratch::Sweeper,
    turn::{Stop, Turn},
    webhook,
};
use crate::{
    api::{
        duration::Duration,
        gate::{Check, Gate, GateRecord, Outcome, Probes},
        promotion::ClaimPromotion,
        text::clip,
    },
    decide::{
        assessment::Trouble,
        gate_spec,
        setback::{Reason, Sequel, Setback, Span},
    },
    observe::cluster::{ApiError, Reader, Writer},
};

const MAX_MESSAGE_BYTES: usize = 360;
const PROBE_IMAGE: &str = concat!("revroll:", env!("CARGO_PKG_VERSION"));
const MAX_RESTORES: u32 = 4;

#[derive(clap::Args, Clone, Debug)]
pub struct GateOptions {
    /// Networks that probes with `runIn: Controller` may dial. Without one, they dial nothing
    #[arg(
        long,
        value_name = "CIDR",
        value_delimiter = ',',
        env = "REVROLL_PROBE_CIDR"
    )]
    pub probe_cidr: Vec<IpNet>,
    /// The image of probe Jobs, unless a run names its own
    #[arg(long, value_name = "IMAGE", default_value = PROBE_IMAGE, env = "REVROLL_PROBE_IMAGE")]
    pub probe_image: String,
    /// How many claims may have scratch objects of one kind at once
    #[arg(long, value_name = "COUNT", default_value_t = MAX_RESTORES, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_restores: u32,
}

impl Default for GateOptions {
    fn default() -> Self {
        Self {
            probe_cidr: Vec::new(),
            probe_image: PROBE_IMAGE.to_owned(),
            max_restores: MAX_RESTORES,
        }
    }
}

pub struct LiveGates {
    pub(super) options: GateOptions,
    pub(super) namespace: String,
    pub(super) tasks: Tasks,
    pub(super) sweeper: Sweeper,
    /// Held while scratch objects are counted and one is created.
    pub(super) admission: tokio::sync::Mutex<()>,
}

impl LiveGates {
    /// `namespace` is the controller's own, which holds the Secrets of webhooks and Prometheus.
    pub fn new(options: GateOptions, namespace: &str) -> Result<Self, Infallible> {
        let (tasks, sweeper, admission) = Default::default();
        Ok(Self {
            options,
            namespace: namespace.to_owned(),
            tasks,
            sweeper,
            admission,
        })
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
        !gate_spec::creates(gate, probes).is_empty()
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
        let turn = Turn {
            gates: self,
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
        let turn = Turn {
            gates: self,
            gate,
            stage: Stage::Before,
            context,
            trouble_since: None,
        };
        match metrics::already_burning(burn, &turn).await {
            Ok(burning) => Ok(burning.as_ref().map(Setback::trouble)),
            Err(Stop::Api(error)) => Err(error),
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
            left.extend(self.sweeper.sweep(gate, promotion, reader, writer).await?);
        }
        left.extend(jobs::remove(promotion, reader, writer).await?);
        Ok(left)
    }
}

/// The evidence of a pass, or why there is none yet.
async fn step(turn: &Turn<'_>, record: &mut GateRecord) -> Result<String, Stop> {
    match turn.gate.check() {
        Some(Check::Connectivity(gate)) => connectivity::step(gate, turn, record).await,
        Some(Check::BackupRestore(gate)) => restore::step(gate, turn, record).await,
        Some(Check::BurnRate(gate)) => metrics::burn_step(gate, turn, record).await,
        Some(Check::Prometheus(gate)) => metrics::query_step(gate, turn, record).await,
        Some(Check::Job(gate)) => job_gate::step(gate, turn).await,
        Some(Check::Webhook(gate)) => webhook::step(gate, turn).await,
        Some(Check::ProviderDiff(_)) | None => Err(Reason::InvalidGate
            .failure("the gate has nothing to run")
            .into()),
    }
}

/// Puts what a step found on the record. While a claim soaks, only trouble and its end change the record.
fn conclude(
    found: Result<String, Stop>,
    turn: &Turn<'_>,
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
        Err(Stop::Api(error)) => return Err(error),
        Err(Stop::Wait(again_at)) => return Ok(Progress::Running { again_at }),
        Err(Stop::Busy { doing, again_at }) => {
            // A copy that keeps composing another revision is busy between setbacks, and must still time out.
            if record.reason != Reason::ScratchOnOtherRevision.to_string() {
                note(record, "", &doing, None);
                record.outcome = record.outcome.filter(|outcome| *outcome == Outcome::Passed);
            }
            return Ok(Progress::Running { again_at });
        }
        Err(Stop::Weighed(setback, sequel)) => (setback, sequel),
        Err(Stop::Setback(setback)) => {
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
