//! What a run and a fleet have in common, so that both take turns, are approved and report in the same way.

use std::borrow::Cow;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::Resource;

use crate::{
    api::{
        approval::RunKind,
        reference::{Kind, ObjectRef, RunRef},
        rollout::RevisionRollout,
        rollout_status::{CohortStatus, Counts, Halt, Phase, RolloutStatus, WaitReason, Waiting},
        strategy::Approval,
    },
    decide::spec::rules::effective_rules,
};

/// A run moves claims in cohorts, and a fleet moves clusters in waves. Either of those is a batch.
pub(crate) trait Rollout: Resource<DynamicType = ()> + Sized {
    const KIND: RunKind;
    /// What people call one of its batches.
    const BATCH: &'static str;

    fn steering(&self) -> Steering<'_>;

    /// The default until the controller has seen it.
    fn overview(&self) -> Overview<'_>;

    fn needs_approval(&self, batch: &str) -> bool;

    fn name(&self) -> &str {
        self.meta().name.as_deref().unwrap_or_default()
    }

    fn run_ref(&self) -> RunRef {
        RunRef {
            name: self.name().to_owned(),
            uid: self.meta().uid.clone().unwrap_or_default(),
        }
    }

    fn reference(&self) -> ObjectRef {
        ObjectRef {
            uid: self.run_ref().uid,
            ..Kind::of::<Self>().named(None, self.name())
        }
    }

    fn phase(&self) -> Phase {
        self.overview().phase
    }

    /// Whether there is nothing more to wait for, unless a person acts.
    fn has_settled(&self) -> bool {
        let overview = self.overview();
        let is_current = overview.observed_generation >= self.meta().generation.unwrap_or_default();
        overview.phase.is_stopped() || is_current && overview.stall().is_some()
    }

    fn is_fine(&self) -> bool {
        let overview = self.overview();
        overview.stall().is_none() && !matches!(overview.phase, Phase::Halted | Phase::Aborted)
    }
}

/// The shared part of a spec.
pub(crate) struct Steering<'a> {
    pub composition: &'a str,
    pub supersedes: Option<&'a str>,
    /// What a rollback takes back.
    pub undoes: Option<&'a str>,
    pub override_windows: Option<&'a str>,
    pub suspend: bool,
    pub abort: bool,
}

/// The shared part of a status.
#[derive(Default)]
pub(crate) struct Overview<'a> {
    pub observed_generation: i64,
    pub phase: Phase,
    pub waiting: Option<&'a Waiting>,
    /// The target's number. A fleet has none, since each cluster numbers its own revisions.
    pub revision: Option<u32>,
    pub counts: Counts,
    pub batches: Cow<'a, [CohortStatus]>,
    pub halt: Option<Halt>,
    /// Whether something that it started has yet to come to rest.
    pub is_busy: bool,
    pub superseded_by: Option<&'a str>,
    pub conditions: &'a [Condition],
}

impl<'a> Overview<'a> {
    pub fn waits_for(&self, reason: WaitReason) -> bool {
        self.waiting.is_some_and(|waiting| waiting.reason == reason)
    }

    pub fn is_overdue(&self) -> bool {
        self.waiting.is_some_and(|waiting| waiting.overdue)
    }

    /// Why it cannot go on without a person, if it cannot.
    pub fn stall(&self) -> Option<&'a str> {
        let stalled = self
            .conditions
            .iter()
            .find(|condition| condition.type_ == "Stalled" && condition.status == "True")?;
        Some(&stalled.message)
    }
}

impl<'a> From<&'a RolloutStatus> for Overview<'a> {
    fn from(status: &'a RolloutStatus) -> Self {
        Self {
            observed_generation: status.observed_generation,
            phase: status.phase,
            waiting: status.waiting_for.as_ref(),
            revision: status.target.as_ref().map(|target| target.revision),
            counts: status.counts,
            batches: Cow::Borrowed(&status.cohorts),
            halt: status.halt.clone(),
            is_busy: !status.slots.is_empty(),
            superseded_by: status.superseded_by.as_deref(),
            conditions: &status.conditions,
        }
    }
}

impl Rollout for RevisionRollout {
    const KIND: RunKind = RunKind::RevisionRollout;
    const BATCH: &'static str = "cohort";

    fn steering(&self) -> Steering<'_> {
        let spec = &self.spec;
        Steering {
            composition: &spec.composition,
            supersedes: spec.supersedes.as_deref(),
            undoes: spec.target.before.as_deref(),
            override_windows: spec.override_windows.as_deref(),
            suspend: spec.suspend,
            abort: spec.abort,
        }
    }

    fn overview(&self) -> Overview<'_> {
        self.status.as_ref().map(Overview::from).unwrap_or_default()
    }

    fn needs_approval(&self, batch: &str) -> bool {
        let cohorts = effective_rules(self).cohorts.unwrap_or_default();
        cohorts
            .iter()
            .any(|cohort| cohort.name == batch && cohort.approval == Approval::Required)
    }
}
