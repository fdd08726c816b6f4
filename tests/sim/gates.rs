//! The real gates, on a model node: each Job's Pod has ended by the time that anyone looks.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use revroll::{
    api::{
        gate::{Gate, GateRecord, Probes},
        promotion::ClaimPromotion,
        reference::{Kind, ObjectRef},
    },
    decide::{assessment::Trouble, object::Object},
    gates::{
        GateOptions, LiveGates,
        contract::{GateContext, Gates, Progress, Stage},
    },
    observe::cluster::{ApiError, Reader, Served, Writer},
};
use serde_json::{Value, json};

use crate::{
    api::{Api, Request},
    crossplane::{Flaw, Quality},
    probes::{SOAK, SOAKED, Witness, instance},
    schedule::Part,
};

const RESULT: &str = "result";

/// A `job` gate's Jobs are in the simulated API server. A probe's live and die with the process, as one in the
/// controller would, which keeps schedules short.
pub struct WitnessedGates {
    real: LiveGates,
    probe_jobs: Mutex<Api>,
    witness: Witness,
}

impl WitnessedGates {
    pub fn new(witness: Witness) -> Self {
        let Ok(real) = LiveGates::new(GateOptions::default(), "revroll");
        Self {
            real,
            probe_jobs: Mutex::default(),
            witness,
        }
    }
}

/// What one step of a gate sees of the cluster.
struct Node<'a> {
    /// `None` for the simulated API server's.
    own_jobs: Option<&'a Mutex<Api>>,
    cluster: &'a dyn Reader,
    /// What a probe that starts now prints.
    reply: Value,
    latest_job: Mutex<Option<Object>>,
}

impl Node<'_> {
    fn serve(&self, request: Request) -> Result<Vec<Object>, ApiError> {
        let answer = self.own_jobs.unwrap().lock().unwrap().serve(request)?;
        Ok(answer.into_iter().map(Arc::unwrap_or_clone).collect())
    }

    fn pod(&self) -> Option<Object> {
        let job = self.latest_job.lock().unwrap().clone()?;
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": job.name(), "uid": job.uid(), "controller": true});
        let ended = json!({"exitCode": 0, "message": job.annotation(RESULT), "finishedAt": job.annotation("revroll.dev/started")});
        let status =
            json!({"containerStatuses": [{"name": "gate", "state": {"terminated": ended}}]});
        Some(Object(
            json!({"metadata": {"ownerReferences": [owner]}, "status": status}),
        ))
    }
}

#[async_trait]
impl Reader for Node<'_> {
    async fn served(&self, kind: &Kind) -> Result<Served, ApiError> {
        self.cluster.served(kind).await
    }

    async fn get(&self, object: &ObjectRef) -> Result<Option<Object>, ApiError> {
        if object.kind == "Namespace" {
            return Ok(None);
        }
        assert_eq!(object.kind, "Secret");
        let metadata = json!({"name": object.name, "uid": "secret"});
        let data = json!({"host": "ZGI=", "port": "NTQzMg=="});
        Ok(Some(Object(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}),
        )))
    }

    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<Vec<Object>, ApiError> {
        if kind.kind == "Pod" {
            return Ok(self.pod().into_iter().collect());
        }
        let jobs = match self.own_jobs {
            Some(_) => self.serve(Request::List(kind.clone(), selector.to_owned()))?,
            None => self.cluster.list(kind, namespace, selector).await?,
        };
        *self.latest_job.lock().unwrap() = jobs.iter().max_by_key(|job| job.uid()).cloned();
        Ok(jobs)
    }

    async fn document(&self, path: &str) -> Result<Value, ApiError> {
        self.cluster.document(path).await
    }

    async fn dry_run_apply(&self, object: &Object, manager: &str) -> Result<Object, ApiError> {
        self.cluster.dry_run_apply(object, manager).await
    }
}

#[async_trait]
impl Writer for Node<'_> {
    async fn create(&self, job: &Object) -> Result<Object, ApiError> {
        let mut job = job.clone();
        job.0["metadata"]["annotations"][RESULT] = self.reply.to_string().into();
        Ok(self.serve(Request::Create(job))?.remove(0))
    }

    async fn delete(&self, job: &ObjectRef) -> Result<(), ApiError> {
        self.serve(Request::Delete(job.clone())).map(drop)
    }

    async fn replace(&self, _: &Object) -> Result<Object, ApiError> {
        panic!("a probe only creates and deletes")
    }

    async fn replace_status(&self, object: &Object) -> Result<Object, ApiError> {
        self.replace(object).await
    }

    async fn merge(&self, _: &ObjectRef, _: &Value) -> Result<Object, ApiError> {
        panic!("a probe only creates and deletes")
    }
}

#[async_trait]
impl Gates for WitnessedGates {
    fn acts(&self, gate: &Gate, stage: Stage) -> bool {
        self.real.acts(gate, stage)
    }

    fn creates_objects(&self, gate: &Gate, probes: &Probes) -> bool {
        gate.connectivity.is_none() && self.real.creates_objects(gate, probes)
    }

    async fn advance(
        &self,
        gate: &Gate,
        stage: Stage,
        record: &mut GateRecord,
        context: GateContext<'_>,
    ) -> Result<Progress, ApiError> {
        if gate.backup.is_some() {
            return self.real.advance(gate, stage, record, context).await;
        }
        let instance = instance(context.reader, context.subject).await?;
        let changes = context
            .variables
            .get("changes")
            .and_then(|changes| Some(changes.as_array()?.len()));
        let plan = context
            .promotion
            .status
            .as_ref()
            .and_then(|status| status.plan.as_ref());
        if changes < plan.map(crate::probes::bulk_of) {
            self.witness.note_cut_plan();
        }
        let converged = context
            .promotion
            .status
            .as_ref()
            .and_then(|status| status.converged_at);
        let is_last = matches!((stage, converged), (Stage::Soak { since }, Some(at)) if since >= SOAK.after(at));
        let flaw = Quality::of(&instance.0["status"]).flaw_for(instance.name());
        let is_refused =
            flaw == Some(Flaw::Unreachable) || (flaw == Some(Flaw::Decaying) && is_last);
        let is_away = self.witness.is_away(Part::Database);
        let reason = if is_away {
            "ConnectionRefused"
        } else {
            "LoginRefused"
        };
        let (is_refused, refusal) = (
            is_refused || is_away,
            json!({"Err": {"reason": reason, "message": "no login"}}),
        );
        let node = Node {
            own_jobs: gate.connectivity.as_ref().map(|_| &self.probe_jobs),
            cluster: context.reader,
            reply: if is_refused {
                refusal
            } else {
                json!({"Ok": true})
            },
            latest_job: Mutex::default(),
        };
        let mut gate = gate.clone();
        if let Some(login) = &mut gate.connectivity {
            login.probe.secret = Some("connection".to_owned());
        }
        let context = GateContext {
            reader: &node,
            writer: if node.own_jobs.is_some() {
                &node
            } else {
                context.writer
            },
            probes: &Probes {
                namespace: Some("apps".to_owned()),
                ..Probes::default()
            },
            ..context
        };
        let mut progress = self.real.advance(&gate, stage, record, context).await?;
        if node.own_jobs.is_some() && matches!(progress, Progress::Running { .. }) {
            progress = self.real.advance(&gate, stage, record, context).await?;
        }
        // The witness goes by the instance, so a gate that passes a refused login breaks a promise.
        if stage != Stage::Before
            && progress == Progress::Passed
            && !(is_refused && node.own_jobs.is_some())
        {
            let revision = instance.0["status"]["revision"]
                .as_str()
                .unwrap_or_default();
            self.witness.note(
                context.subject.claim.uid(),
                revision,
                if is_last { SOAKED } else { &gate.name },
            );
        }
        Ok(progress)
    }

    async fn keeps_closed(
        &self,
        gate: &Gate,
        context: GateContext<'_>,
    ) -> Result<Option<Trouble>, ApiError> {
        self.real.keeps_closed(gate, context).await
    }

    async fn clean_up(
        &self,
        gates: &[Gate],
        promotion: &ClaimPromotion,
        reader: &dyn Reader,
        writer: &dyn Writer,
    ) -> Result<Vec<String>, ApiError> {
        self.real.clean_up(gates, promotion, reader, writer).await
    }
}
