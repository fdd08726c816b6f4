//! The status of a `RevisionRollout`. Its size is bounded whatever the number of claims.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    promotion::HoldReason,
    schema::{any_object, is_default},
    strategy::Rules,
};
use crate::api::team_rules::MeasureTotal;

/// What the controller has observed and decided.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStatus {
    /// The generation of the spec that this status answers.
    #[serde(default)]
    pub observed_generation: i64,
    /// Halted, Completed and Aborted runs start no further claim.
    #[serde(default)]
    pub phase: Phase,
    /// Present only while the run waits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<Waiting>,
    /// The revision, as resolved once. A rollback has none, since each claim has its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<ResolvedTarget>,
    /// Every claim of the Composition is counted once.
    #[serde(default)]
    pub counts: Counts,
    /// Claims on the target that revroll neither moved nor verified. Kept current while the run is halted.
    #[serde(default)]
    pub escaped: u32,
    /// With `moved`: the revisions that have the old keys. Admission keeps claims from leaving them by another way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub old_keys: Vec<String>,
    /// Present once every claim is planned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cohorts: Vec<CohortStatus>,
    /// Who stayed behind, by reason. `revroll holdouts` lists them all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holdouts: Vec<HoldoutGroup>,
    /// The run's measures, summed over its claims.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub measures: Vec<MeasureTotal>,
    /// Why the run halted. A run that is aborted or superseded afterwards keeps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub halt: Option<Halt>,
    /// The ClaimPromotions that may move their claim now.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub slots: Vec<String>,
    /// How often a claim has been planned anew in this run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replanned: u32,
    /// When a claim last took a slot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_admission: Option<Timestamp>,
    /// What the run took from its Composition's RolloutPolicy when it started.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "any_object")]
    pub inherited: Rules,
    /// The run that took this one's place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<String>,
    /// When the run took the lock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    /// The rollback that `onFailure: RollBack` created.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rolled_back_by: Option<String>,
    /// When the run halted, completed or was aborted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Timestamp>,
    /// Ready, Reconciling and Stalled as kstatus defines them, and Converged: no holdout is left.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
pub enum Phase {
    #[default]
    Pending,
    Progressing,
    Halted,
    Completed,
    Aborted,
}

impl Phase {
    /// Whether the run will never start another claim.
    pub fn is_stopped(self) -> bool {
        !matches!(self, Self::Pending | Self::Progressing)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Waiting {
    pub reason: WaitReason,
    pub message: String,
    /// When the wait ends by itself, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// The claim, cohort or run that is waited for.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subject: String,
    /// A kubectl command with which the claim's owner ends the wait.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub command: String,
    /// The wait has outlasted its deadline, and needs a person.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overdue: bool,
}

impl Waiting {
    pub fn new(reason: WaitReason, message: impl AsRef<str>) -> Self {
        Self {
            reason,
            message: super::text::clip(message.as_ref(), MESSAGE_BYTES),
            until: None,
            subject: String::new(),
            command: String::new(),
            overdue: false,
        }
    }

    pub(crate) fn about(self, subject: impl ToString) -> Self {
        Self {
            subject: subject.to_string(),
            ..self
        }
    }

    pub(crate) fn overdue_if(self, overdue: bool) -> Self {
        Self { overdue, ..self }
    }

    pub fn until(self, until: Option<Timestamp>) -> Self {
        Self { until, ..self }
    }
}

/// The longest message in a run's status.
pub const MESSAGE_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum WaitReason {
    Target,
    Lock,
    Planning,
    Pinning,
    Approval,
    Window,
    Resume,
    Health,
    ErrorBudget,
    Pace,
    Throttling,
    CircuitBreaker,
    Relative,
    Cleanup,
    Soak,
    Cluster,
    Settling,
    MaintenanceWindow,
    Policy,
    Owner,
    Outage,
    Candidate,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ResolvedTarget {
    pub name: String,
    pub revision: u32,
    pub uid: String,
    /// A hash of what the revision does, equal across clusters and Crossplane versions.
    pub digest: String,
    /// The package behind each Function that the revision calls.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub functions: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Counts {
    pub total: u32,
    pub verified: u32,
    pub in_flight: u32,
    pub pending: u32,
    pub held: u32,
    pub failed: u32,
}

impl Counts {
    /// Claims with a final verdict.
    pub fn decided(&self) -> u32 {
        self.verified + self.held + self.failed
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CohortStatus {
    pub name: String,
    pub phase: Phase,
    pub counts: Counts,
    /// A hash of the cohort's claims and their changes. An approval names it.
    pub plan_digest: String,
    /// Who approved the cohort, where that was required.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opened_at: Option<Timestamp>,
    /// Since when a claim of the cohort before has been unhealthy, keeping this one closed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocked_since: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HoldoutGroup {
    pub reason: HoldReason,
    pub count: u32,
    /// The first few claims.
    pub examples: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Halt {
    /// Empty where no one cohort is the cause.
    pub cohort: String,
    /// Empty where no one claim is the cause.
    pub claim: String,
    /// Empty where no gate is the cause.
    pub gate: String,
    /// One word for the cause.
    pub reason: String,
    pub message: String,
}
