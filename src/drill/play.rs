//! Takes a drill through its stages.

use std::ops::ControlFlow;

use anyhow::{Context, bail};

use super::{
    cleanup,
    fence::FENCE_MESSAGE,
    progress::{DrillProgress, OnDrillProgress, wait},
    script::{DrillStage, Script},
    verdict::{self, DrillVerdict, Position},
};
use crate::{
    api::{
        duration::Duration,
        names::FIELD_MANAGER,
        promotion::PromotionPhase,
        reference::ObjectRef,
        rollout::RevisionRollout,
        rollout_status::{RolloutStatus, WaitReason},
    },
    cluster::{
        access::{Reader, Writer},
        live::LiveCluster,
        promotions::promotions_of,
    },
    crossplane::{catalog::Catalog, subject::Subject},
    gates::{error_of, resource_tree},
    model::object::Object,
};

/// For what a healthy cluster does in a second or two.
const PROMPTLY: Duration = Duration::from_secs(90);

pub struct Play<'a> {
    cluster: &'a LiveCluster,
    script: &'a Script,
    timeout: Duration,
    tell: OnDrillProgress<'a>,
    has_begun: bool,
    claims: Vec<ObjectRef>,
}

impl<'a> Play<'a> {
    pub fn new(
        cluster: &'a LiveCluster,
        script: &'a Script,
        timeout: Duration,
        tell: OnDrillProgress<'a>,
    ) -> Self {
        Self {
            cluster,
            script,
            timeout,
            tell,
            has_begun: false,
            claims: Vec::new(),
        }
    }

    /// Whether there is anything of this drill's to delete. If another drill got there first, there is not.
    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    pub async fn all_stages(&mut self) -> anyhow::Result<DrillVerdict> {
        let script = self.script;
        self.set_up().await?;

        (self.tell)(DrillProgress::Begins("Verifying the good revision."));
        let good = self
            .run_until(DrillStage::Good, |status| status.phase.is_stopped())
            .await?;
        let mut checks = vec![verdict::good_passes(
            &good,
            self.claims.len(),
            self.obstacle(DrillStage::Good).await?.as_deref(),
        )];
        if checks.iter().any(|check| !check.passed) {
            return Ok(DrillVerdict::new(&script.parts.fault, checks));
        }

        (self.tell)(DrillProgress::Begins("Rolling out the broken revision."));
        let start = self.revisions().await?;
        self.publish(DrillStage::Broken).await?;
        let broken = self
            .run_until(DrillStage::Broken, |status| {
                status.phase.is_stopped() && status.slots.is_empty()
            })
            .await?;
        checks.push(verdict::halts(&broken));
        let Some(halt) = &broken.halt else {
            return Ok(DrillVerdict::new(&script.parts.fault, checks));
        };
        let at_halt = self.revisions().await?;

        (self.tell)(DrillProgress::Begins("Publishing a further revision."));
        self.publish(DrillStage::Next).await?;
        let is_locked = |status: &RolloutStatus| {
            status
                .waiting_for
                .as_ref()
                .is_some_and(|waiting| waiting.reason == WaitReason::Lock)
        };
        let next = self
            .run_until(DrillStage::Next, |status| {
                is_locked(status) || status.phase.is_stopped()
            })
            .await?;

        let index_of = |name: &str| script.cohorts.iter().position(|cohort| cohort.name == name);
        let positions =
            script
                .claims
                .iter()
                .zip(start.iter().zip(&at_halt))
                .map(|(claim, (from, to))| Position {
                    cohort: index_of(script.cohort_of(claim)).unwrap_or_default(),
                    has_moved: from != to,
                });
        checks.push(verdict::later_claims_stay(
            &positions.collect::<Vec<Position>>(),
            index_of(&halt.cohort),
        ));
        checks.push(verdict::next_waits(
            &next,
            self.revisions().await? != at_halt,
        ));
        Ok(DrillVerdict::new(&script.parts.fault, checks))
    }

    async fn create(&self, object: &Object) -> anyhow::Result<Object> {
        self.cluster
            .create(object)
            .await
            .with_context(|| format!("cannot create {} {}", object.kind().kind, object.name()))
    }

    async fn load(&self, run: &str) -> anyhow::Result<RevisionRollout> {
        let found = (self.cluster as &dyn Reader).get_typed(None, run).await?;
        found.with_context(|| format!("there is no run named {run:?}"))
    }

    async fn set_up(&mut self) -> anyhow::Result<()> {
        let (script, (policy, binding)) = (self.script, self.script.fence());
        (self.tell)(DrillProgress::Begins("Creating the copy and its claims."));
        self.create(&policy).await?;
        self.has_begun = true;
        self.create(&binding).await?;
        if let Some(namespace) = script.new_namespace() {
            self.create(&namespace).await?;
        }
        wait(PROMPTLY, self.tell, || self.fence_holds()).await?;
        self.create(&script.composition(DrillStage::Good)).await?;
        for claim in &script.claims {
            let created = self.create(claim).await?;
            self.claims.push(created.reference());
        }
        wait(self.timeout, self.tell, || self.claims_are_ready()).await
    }

    /// A new admission policy takes a moment to come into force.
    async fn fence_holds(&self) -> anyhow::Result<ControlFlow<(), String>> {
        match self
            .cluster
            .dry_run_apply(&self.script.intruder(), FIELD_MANAGER)
            .await
        {
            Ok(_) => Ok(ControlFlow::Continue(
                "waiting for the admission policy to come into force".to_owned(),
            )),
            Err(error) if error.to_string().contains(FENCE_MESSAGE) => Ok(ControlFlow::Break(())),
            Err(error) => {
                bail!(
                    "the API server refuses the drill's claims; pass one that it accepts with --claim: {error}"
                )
            }
        }
    }

    async fn claims_are_ready(&self) -> anyhow::Result<ControlFlow<(), String>> {
        let reader: &dyn Reader = self.cluster;
        let mut members: Vec<Object> = Vec::new();
        for claim in &self.claims {
            let found = reader
                .get_same(claim)
                .await?
                .with_context(|| format!("the claim {claim} was deleted"))?;
            members.extend(resource_tree(reader, &found).await?);
        }
        let unready = members
            .iter()
            .find(|member| match member.condition("Ready") {
                Some(ready) => !ready.is_true(),
                None => self.claims.contains(&member.reference()),
            });
        cleanup::require_unshared(reader, &members, &self.script.name).await?;
        Ok(
            match members
                .iter()
                .rev()
                .find_map(error_of)
                .or(unready.map(|member| format!("{} {}", member.kind().kind, member.name())))
            {
                Some(awaited) => ControlFlow::Continue(format!("waiting for {awaited}")),
                None => ControlFlow::Break(()),
            },
        )
    }

    async fn publish(&self, stage: DrillStage) -> anyhow::Result<()> {
        wait(PROMPTLY, self.tell, || async {
            let mut composition = self.script.composition(stage);
            let stored = self
                .cluster
                .get(&composition.reference())
                .await?
                .context("the copied Composition was deleted")?;
            composition.0["metadata"]["resourceVersion"] = stored.resource_version().into();
            self.cluster
                .replace(&composition)
                .await
                .with_context(|| format!("cannot publish the {stage} revision"))?;
            Ok(ControlFlow::Break(()))
        })
        .await
    }

    async fn run_until(
        &self,
        stage: DrillStage,
        is_done: impl Fn(&RolloutStatus) -> bool,
    ) -> anyhow::Result<RolloutStatus> {
        let run = self.create(&self.script.run(stage)).await?;
        wait(PROMPTLY.min(self.timeout), self.tell, || async {
            let advice =
                "the controller has not picked the run up; is it running? See `revroll doctor`";
            let status = self.load(run.name()).await?.status;
            Ok(status.map_or_else(
                || ControlFlow::Continue(advice.to_owned()),
                |_| ControlFlow::Break(()),
            ))
        })
        .await?;
        wait(self.timeout, self.tell, || async {
            let run = self.load(run.name()).await?;
            let statuses = promotions_of(self.cluster, &run)
                .await?
                .into_iter()
                .filter_map(|found| found.status);
            let retrying = statuses
                .flat_map(|status| status.gates)
                .find(|gate| gate.trouble_since.is_some());
            let retrying =
                retrying.map(|gate| format!("the gate {} retries: {}", gate.name, gate.message));
            let status = run.status.unwrap_or_default();
            let waiting = status
                .waiting_for
                .as_ref()
                .map(|waiting| waiting.message.clone())
                .or(retrying);
            let waiting = waiting
                .map(|cause| format!("; {cause}"))
                .unwrap_or_default();
            let state = format!(
                "{} of {} claims decided{waiting}",
                status.counts.decided(),
                self.claims.len()
            );
            Ok(if is_done(&status) {
                ControlFlow::Break(status)
            } else {
                ControlFlow::Continue(state)
            })
        })
        .await
    }

    /// Why a claim was not verified. A failure explains more than the holdouts that follow from it.
    async fn obstacle(&self, stage: DrillStage) -> anyhow::Result<Option<String>> {
        let run = self.load(self.script.run(stage).name()).await?;
        let statuses = promotions_of(self.cluster, &run)
            .await?
            .into_iter()
            .filter_map(|promotion| promotion.status);
        let unverified = statuses
            .filter(|status| matches!(status.phase, PromotionPhase::Failed | PromotionPhase::Held));
        Ok(unverified.min_by_key(|status| status.phase).map(|status| {
            let gate = if status.gate.is_empty() {
                String::new()
            } else {
                format!(", gate {}", status.gate)
            };
            format!("{}{gate}: {}", status.reason, status.message)
        }))
    }

    /// The revision that each claim's composite refers to.
    async fn revisions(&self) -> anyhow::Result<Vec<Option<String>>> {
        let catalog = Catalog {
            xrds: vec![self.script.parts.xrd.clone()],
        };
        let mut revisions: Vec<Option<String>> = Vec::new();
        for claim in &self.claims {
            let subject = Subject::load(self.cluster, &catalog, claim).await?;
            revisions.push(
                subject
                    .as_ref()
                    .and_then(Subject::revision)
                    .map(str::to_owned),
            );
        }
        Ok(revisions)
    }
}
