//! Attempts that run as Jobs.

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    attempts::{Attempt, AttemptResult, Attempts},
    ended_jobs::JobAndPod,
    pod::{self, CONTAINER},
    step::{GateStep, NotPassed, uid},
};
use crate::{
    api::{
        duration::Duration,
        names,
        promotion::ClaimPromotion,
        reference::Kind,
        text::{clip, unique_name},
    },
    cluster::access::{ApiError, Reader, Writer},
    decide::gate::retry::{Span, next_poll},
    expr::ExpressionError,
    model::{object::Object, reason::Reason, redact::Untrusted},
};

const SERIES_LABEL: &str = "revroll.dev/series";
const NUMBER: &str = "revroll.dev/attempt";
const STARTED: &str = "revroll.dev/started";
const CLAIM: &str = "revroll.dev/claim";

fn job_kind() -> Kind {
    Kind::new("batch/v1", "Job")
}

/// How a container ended.
pub struct Exit<'a> {
    pub code: i64,
    /// The kubelet's word, such as OOMKilled.
    pub reason: &'a str,
    pub message: Untrusted,
    /// Something added a container to the Pod, as a mesh does.
    pub has_sidecar: bool,
}

pub struct JobSeries<'a> {
    pub turn: &'a GateStep<'a>,
    pub purpose: &'a str,
    pub namespace: &'a str,
    /// Its name and restrictions are added.
    pub container: Value,
    /// For its image, besides the run's own.
    pub pull_secrets: &'a [String],
    /// How long a Job may take, from its creation.
    pub allowance: Duration,
    pub read_exit: &'a (dyn Fn(Exit<'_>) -> AttemptResult + Sync),
}

impl JobSeries<'_> {
    fn series(&self) -> String {
        unique_name(
            &format!("{}-{}", self.turn.gate.name, self.purpose),
            &(self.turn.id() + self.purpose),
            40,
        )
    }

    fn key(&self) -> (String, String) {
        (uid(self.turn.context.promotion).to_owned(), self.series())
    }

    async fn newest(&self) -> Result<Option<JobAndPod>, ApiError> {
        let Some(job) = self.jobs().await?.pop() else {
            return Ok(None);
        };
        let selector = format!("batch.kubernetes.io/controller-uid={}", job.uid());
        let pods = self
            .turn
            .context
            .reader
            .list(&Kind::new("v1", "Pod"), Some(self.namespace), &selector)
            .await?;
        let pod = pods
            .into_iter()
            .find(|pod| pod.controller().is_some_and(|owner| owner.uid == job.uid()));
        Ok(Some((job, pod)))
    }

    /// Oldest first.
    async fn jobs(&self) -> Result<Vec<Object>, ApiError> {
        let selector = format!(
            "{}={},{SERIES_LABEL}={}",
            names::SCRATCH_LABEL,
            uid(self.turn.context.promotion),
            self.series()
        );
        let mut jobs = self
            .turn
            .context
            .reader
            .list(&job_kind(), Some(self.namespace), &selector)
            .await?;
        jobs.sort_by_key(number);
        Ok(jobs)
    }

    fn manifest(&self, number: u32) -> Result<Object, ExpressionError> {
        let turn = self.turn;
        let mut metadata = json!({
            "name": format!("revroll-{}-{number}", self.series()),
            "namespace": self.namespace,
            "labels": {SERIES_LABEL: self.series(), "app.kubernetes.io/managed-by": "revroll"},
            "annotations": {NUMBER: number.to_string(), STARTED: turn.now(), CLAIM: turn.context.promotion.spec.claim.name},
        });
        json_patch::merge(&mut metadata, &turn.ownership());
        Ok(Object(json!({
            "apiVersion": "batch/v1", "kind": "Job", "metadata": metadata,
            "spec": {
                "backoffLimit": 0,
                // Later than the gate gives up, since the deadline deletes the Pod that says what went wrong.
                "activeDeadlineSeconds": self.allowance.std().as_secs() + 30,
                "template": pod::template(turn, &self.container, self.pull_secrets)?,
            },
        })))
    }

    /// Goes by the container rather than the Job, which a mesh's sidecar keeps from completing.
    fn attempt(&self, job: &Object, pod: Option<&Object>) -> Attempt {
        let now = self.turn.now();
        let stated = job
            .annotation(STARTED)
            .and_then(|time| time.parse::<Timestamp>().ok());
        let started = stated.or(job.created()).unwrap_or(now).min(now);
        let statuses = pod
            .map(|pod| pod.items("/status/containerStatuses"))
            .unwrap_or_default();
        let state = statuses
            .iter()
            .find(|status| status["name"] == CONTAINER)
            .map_or(&Value::Null, |status| &status["state"]);
        let ended = &state["terminated"];
        if let Some(code) = ended["exitCode"].as_i64() {
            let text = |field: &str| ended[field].as_str().unwrap_or_default();
            let has_sidecar = statuses.len() > 1
                || pod.is_some_and(|pod| !pod.items("/status/initContainerStatuses").is_empty());
            // A program that is told to stop may exit with any code, and that is no verdict.
            let finding = match pod
                .and_then(|pod| pod.condition("DisruptionTarget"))
                .filter(|target| target.is_true())
            {
                Some(target) => Err(Reason::JobUnfinished.inconclusive(format!(
                    "its Pod was disrupted: {}",
                    clip(target.reason, 80)
                ))),
                None => (self.read_exit)(Exit {
                    code,
                    reason: text("reason"),
                    message: text("message").into(),
                    has_sidecar,
                }),
            };
            let ended = text("finishedAt")
                .parse()
                .unwrap_or(now)
                .clamp(started, now);
            return Attempt::Done {
                span: Span { started, ended },
                finding,
            };
        }
        let deadline = self.allowance.after(started);
        let failure = job.condition("Failed").filter(|failed| failed.is_true());
        if now < deadline && failure.is_none() && job.condition("Complete").is_none() {
            return Attempt::Running { started };
        }
        let message = format!(
            "Job {} gave no result: {}",
            job.reference(),
            clip(&obstacle(job, pod, state), 160)
        );
        Attempt::Done {
            span: Span {
                started,
                ended: deadline.min(now),
            },
            finding: Err(Reason::JobUnfinished.inconclusive(message)),
        }
    }
}

#[async_trait]
impl Attempts for JobSeries<'_> {
    async fn latest(&self) -> Result<Option<Attempt>, NotPassed> {
        let found = self
            .newest()
            .await?
            .or_else(|| self.turn.runtime.ended_jobs.get(&self.key()));
        Ok(found.map(|(job, pod)| self.attempt(&job, pod.as_ref())))
    }

    async fn put_away(&self) -> Result<(), NotPassed> {
        if let Some(ended) = self.newest().await? {
            self.turn.runtime.ended_jobs.keep(self.key(), &ended);
            self.turn
                .context
                .writer
                .delete(&ended.0.reference())
                .await?;
        }
        Ok(())
    }

    async fn start(&self) -> Result<Attempt, NotPassed> {
        self.turn.runtime.ended_jobs.forget(&self.key());
        let (earlier, now) = (self.jobs().await?, self.turn.now());
        let job = self.manifest(
            earlier
                .last()
                .map_or(1, |job| number(job).saturating_add(1)),
        )?;
        match self.turn.context.writer.create(&job).await {
            // The name is fixed, so another leader's Job is adopted at the next step.
            Err(error) if error.is_conflict() && self.jobs().await?.len() > earlier.len() => {
                return Err(NotPassed::Wait(next_poll(now, now)));
            }
            Err(error) if error.is_conflict() => {
                return Err(Reason::NameTaken
                    .inconclusive(format!("Job {} belongs to someone else", job.reference()))
                    .into());
            }
            created => created?,
        };
        for job in &earlier {
            self.turn.context.writer.delete(&job.reference()).await?;
        }
        Ok(Attempt::Running { started: now })
    }
}

fn number(job: &Object) -> u32 {
    job.annotation(NUMBER)
        .and_then(|number| number.parse().ok())
        .unwrap_or_default()
}

/// What keeps a Job from a result.
fn obstacle(job: &Object, pod: Option<&Object>, state: &Value) -> String {
    let unscheduled = pod
        .and_then(|pod| pod.condition("PodScheduled"))
        .filter(|scheduled| !scheduled.is_true());
    if let Some(reason) = state["waiting"]["reason"].as_str() {
        format!(
            "{reason} {}",
            state["waiting"]["message"].as_str().unwrap_or_default()
        )
    } else if let Some(condition) = unscheduled.or(job.condition("Failed")) {
        format!("{} {}", condition.reason, condition.message)
    } else if state["running"].is_object() {
        "it was still running".to_owned()
    } else if pod.is_some() {
        "its Pod did not start".to_owned()
    } else {
        "it has no Pod; look for a quota or an admission policy in the namespace's events"
            .to_owned()
    }
}

/// Deletes the promotion's Jobs, and names those that something holds back.
pub async fn remove(
    promotion: &ClaimPromotion,
    reader: &dyn Reader,
    writer: &dyn Writer,
) -> Result<Vec<String>, ApiError> {
    let selector = format!("{}={},{SERIES_LABEL}", names::SCRATCH_LABEL, uid(promotion));
    let mut left: Vec<String> = Vec::new();
    let is_scattered = promotion
        .status
        .as_ref()
        .is_some_and(|status| status.probed_others);
    let namespace = promotion
        .spec
        .claim
        .namespace
        .as_deref()
        .filter(|_| !is_scattered);
    for job in reader.list(&job_kind(), namespace, &selector).await? {
        writer.delete(&job.reference()).await?;
        if !job.items("/metadata/finalizers").is_empty() {
            left.push(format!("Job {}", job.reference()));
        }
    }
    Ok(left)
}
