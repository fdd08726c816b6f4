//! A model inspector and model gates. They tell the truth about the model's instances, and note what they saw.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use jiff::Timestamp;
use revroll::{
    api::{
        duration::Duration,
        gate::{Gate, GateRecord, Outcome, Probes},
        names::SCRATCH_LABEL,
        plan::{PlanRecord, Rollback, RollbackVerdict},
        promotion::ClaimPromotion,
        reference::{Kind, ObjectRef},
    },
    decide::{
        assessment::{Convergence, Health, Objection, Preview, Trouble},
        object::Object,
    },
    gates::contract::{GateContext, Gates, Progress, Stage},
    observe::{
        catalog::Catalog,
        cluster::{ApiError, Reader, Writer},
        inspect::{Inspector, Move},
        subject::Subject,
    },
};
use serde_json::json;

use crate::crossplane::{Flaw, INSTANCE, Quality, VERSION};

pub const SCRATCH: &str = "Job";
pub const SOAK: Duration = Duration::from_secs(2);
/// On an instance: it is down, whatever its revision.
pub const OUTAGE: &str = "outage";
pub const CONVERGENCE: &str = "convergence";
pub const SOAKED: &str = "the end of the soak";

/// The checks that have passed: by claim UID, revision and check.
#[derive(Clone, Default)]
pub struct Witness(pub Arc<Mutex<BTreeSet<[String; 3]>>>);

impl Witness {
    fn note(&self, claim: &str, revision: &str, check: &str) {
        self.0
            .lock()
            .unwrap()
            .insert([claim, revision, check].map(str::to_owned));
    }

    pub fn saw(&self, claim: &str, revision: &str, check: &str) -> bool {
        self.0
            .lock()
            .unwrap()
            .contains(&[claim, revision, check].map(str::to_owned))
    }

    /// What was seen before a move says nothing about it.
    pub fn forget(&self, claim: &str) {
        self.0.lock().unwrap().retain(|[of, ..]| of != claim);
    }
}

async fn instance(reader: &dyn Reader, subject: &Subject) -> Result<Object, ApiError> {
    Ok(reader
        .get(&Kind::new(VERSION, INSTANCE).named(None, subject.claim.name()))
        .await?
        .unwrap_or_default())
}

fn health_of(instance: &Object) -> Health {
    let (spec, status) = (&instance.0["spec"], &instance.0["status"]);
    if instance.annotation(OUTAGE).is_some()
        || Quality::of(spec).flaw_for(instance.name()) == Some(Flaw::Refused)
    {
        Health::Failing(Trouble::new(
            "ProviderError",
            "the provider reports an error",
        ))
    } else if spec.is_null() || spec != status {
        Health::Pending(Trouble::new("Timeout", "the provider has not finished"))
    } else {
        Health::Healthy
    }
}

fn flaw_of(change: Move<'_>) -> Option<Flaw> {
    Quality::of(&change.target.object.0["spec"]).flaw_for(change.subject.claim.name())
}

fn objection(reason: &str) -> Objection {
    Objection {
        gate: "provider-diff".to_owned(),
        trouble: Trouble::new(reason, "a change is not allowed"),
    }
}

pub struct ModelInspector {
    pub reader: Arc<dyn Reader>,
    pub witness: Witness,
}

#[async_trait]
impl Inspector for ModelInspector {
    async fn health(&self, _: &Catalog, subject: &Subject) -> Result<Health, ApiError> {
        Ok(health_of(&instance(&*self.reader, subject).await?))
    }

    async fn preview(&self, change: Move<'_>) -> Result<Preview, ApiError> {
        let (from, to) = (
            change.subject.revision().unwrap_or_default(),
            change.target.name(),
        );
        let parameters = &change.subject.claim.0["spec"]["parameters"];
        let is_unsafe = Quality::of(&change.target.object.0["spec"]).irreversible && from != to;
        let verdict = if is_unsafe {
            RollbackVerdict::Unsafe
        } else {
            RollbackVerdict::Safe
        };
        let record = PlanRecord {
            digest: format!("{from} to {to} at size {}", parameters["size"]),
            count: u32::from(from != to),
            rollback: Rollback {
                verdict,
                ..Rollback::default()
            },
            ..PlanRecord::default()
        };
        let conflicts =
            (parameters["custom"] == true).then(|| "it would override a custom setting".to_owned());
        Ok(Preview {
            record,
            conflicts: conflicts.into_iter().collect(),
            ..Preview::default()
        })
    }

    fn judge(&self, change: Move<'_>, _: &Preview, _: &[Gate]) -> Option<Objection> {
        (flaw_of(change) == Some(Flaw::Destructive)).then(|| objection("Deletion"))
    }

    async fn convergence(
        &self,
        change: Move<'_>,
        _: &PlanRecord,
        moved_generation: i64,
        _: &[Gate],
        _: Timestamp,
    ) -> Result<Convergence, ApiError> {
        let instance = instance(&*self.reader, change.subject).await?;
        let stamp = change
            .subject
            .composite
            .as_ref()
            .and_then(|composite| composite.condition("Synced")?.generation);
        let has_run = stamp >= Some(moved_generation)
            && instance.0["spec"]["revision"] == change.target.name();
        let health = if has_run {
            health_of(&instance)
        } else {
            Health::Pending(Trouble::new("Timeout", "not run"))
        };
        let is_surprising = health == Health::Healthy && flaw_of(change) == Some(Flaw::Surprising);
        if health == Health::Healthy && !is_surprising {
            self.witness.note(
                change.subject.claim.uid(),
                change.target.name(),
                CONVERGENCE,
            );
        }
        let objection = is_surprising.then(|| objection("UnexpectedDiff"));
        Ok(Convergence {
            health,
            plan: None,
            gates: Vec::new(),
            objection,
        })
    }
}

/// A `connectivity` gate logs in at every stage. A `job` gate creates a scratch object, and passes once it exists.
pub struct ModelGates {
    pub witness: Witness,
}

fn scratch_of(promotion: &ClaimPromotion) -> ObjectRef {
    Kind::new("batch/v1", SCRATCH).named(
        Some("apps"),
        promotion.metadata.uid.as_deref().unwrap_or_default(),
    )
}

async fn run_job(context: GateContext<'_>) -> Result<Progress, ApiError> {
    let job = scratch_of(context.promotion);
    if context.reader.get(&job).await?.is_some() {
        return Ok(Progress::Passed);
    }
    let metadata =
        json!({"namespace": job.namespace, "name": job.name, "labels": {SCRATCH_LABEL: job.name}});
    context
        .writer
        .create(&Object(
            json!({"apiVersion": job.api_version, "kind": job.kind, "metadata": metadata}),
        ))
        .await?;
    Ok(Progress::Running {
        again_at: Duration::from_millis(5).after(context.now),
    })
}

#[async_trait]
impl Gates for ModelGates {
    fn acts(&self, gate: &Gate, stage: Stage) -> bool {
        gate.connectivity.is_some() || (gate.job.is_some() && stage == Stage::After)
    }

    fn creates_objects(&self, gate: &Gate, _: &Probes) -> bool {
        gate.job.is_some()
    }

    async fn advance(
        &self,
        gate: &Gate,
        stage: Stage,
        record: &mut GateRecord,
        context: GateContext<'_>,
    ) -> Result<Progress, ApiError> {
        let instance = instance(context.reader, context.subject).await?;
        let converged = context
            .promotion
            .status
            .as_ref()
            .and_then(|status| status.converged_at);
        let is_last = matches!((stage, converged), (Stage::Soak { since }, Some(at)) if since >= SOAK.after(at));
        let flaw = Quality::of(&instance.0["status"]).flaw_for(instance.name());
        let progress = if gate.job.is_some() {
            run_job(context).await?
        } else if flaw == Some(Flaw::Unreachable) || (flaw == Some(Flaw::Decaying) && is_last) {
            Progress::Failed(Trouble::new("Refused", "the login was refused"))
        } else {
            Progress::Passed
        };
        if stage != Stage::Before && progress == Progress::Passed {
            let revision = instance.0["status"]["revision"]
                .as_str()
                .unwrap_or_default();
            self.witness.note(
                context.subject.claim.uid(),
                revision,
                if is_last { SOAKED } else { &gate.name },
            );
            record.outcome = Some(Outcome::Passed);
        }
        Ok(progress)
    }

    async fn keeps_closed(
        &self,
        _: &Gate,
        _: GateContext<'_>,
    ) -> Result<Option<Trouble>, ApiError> {
        Ok(None)
    }

    async fn clean_up(
        &self,
        _: &[Gate],
        promotion: &ClaimPromotion,
        reader: &dyn Reader,
        writer: &dyn Writer,
    ) -> Result<Vec<String>, ApiError> {
        if let Some(job) = reader.get(&scratch_of(promotion)).await? {
            writer.delete(&job.reference()).await?;
        }
        Ok(Vec::new())
    }
}
