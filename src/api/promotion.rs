//! `ClaimPromotion`: one claim in one run. It has no status subresource, so that it is created whole in one write.

use jiff::Timestamp;
use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::Condition,
};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::{
    gate::GateRecord,
    plan::PlanRecord,
    reference::{ObjectRef, RevisionRef, RunRef},
    rollout_status::Waiting,
    schema::is_default,
};
use crate::api::{
    blame::{LastRun, Milestone, Misgiving},
    text::unique_name,
};

/// The most that a stored promotion takes, as JSON.
pub const MAX_PROMOTION_BYTES: usize = 4096;

/// Which claim, in which run. The controller writes it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "revroll.dev",
    version = "v1alpha1",
    kind = "ClaimPromotion",
    status = "PromotionStatus",
    shortname = "cpr",
    category = "revroll",
    derive = "PartialEq",
    doc = "One claim in one run: its previous revision, its plan, the evidence of its gates, or why it stayed.",
    printcolumn = r#"{"name":"Rollout","type":"string","jsonPath":".spec.rollout.name"}"#,
    printcolumn = r#"{"name":"Cohort","type":"string","jsonPath":".spec.cohort"}"#,
    printcolumn = r#"{"name":"Namespace","type":"string","jsonPath":".spec.claim.namespace"}"#,
    printcolumn = r#"{"name":"Claim","type":"string","jsonPath":".spec.claim.name"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.message"}"#
)]
#[serde(rename_all = "camelCase")]
// Atomic, so that managedFields take a few bytes of the size bound rather than a third of it.
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct ClaimPromotionSpec {
    pub rollout: RunRef,
    pub composition: String,
    /// The run's `target.composition`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_composition: Option<String>,
    /// A Crossplane claim, or a composite resource without one.
    pub claim: ObjectRef,
    /// The claim's generation when it was planned. A later one tells a policy that a holdout was edited.
    #[serde(default, skip_serializing_if = "is_default")]
    pub claim_generation: i64,
    /// Empty for a claim that no cohort selects.
    #[serde(default)]
    pub cohort: String,
    /// The claim's place in its cohort; lower goes first.
    #[serde(default)]
    pub order: u32,
    /// The revision that the claim moves to.
    pub target: RevisionRef,
    /// The claim failed in an earlier run, so being unhealthy does not hold it back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repair: bool,
    /// The claim failed in an earlier run and is still broken, so it goes before every cohort.
    #[serde(default, skip_serializing_if = "is_default")]
    pub first: bool,
    /// Set where an earlier run moved the claim to its present revision and verified it. If the claim has broken since,
    /// this run may be the fix.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_run: Option<LastRun>,
    /// The claim was created on the target, so it has never been seen to work.
    #[serde(default, skip_serializing_if = "is_default")]
    pub newborn: bool,
    /// How often the run has planned the claim anew after holding it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempt: u32,
    /// The claim needs an approval whatever its cohort: a rule says so, or it comes from a cohort that needs one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_approval: bool,
    /// The start of the UID of the claim's composite, then of each of its ancestors. Relatives never move at once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lineage: Vec<String>,
    /// In a rollback: the promotion whose move this one undoes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<String>,
}

/// How far the claim has come, with the evidence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct PromotionStatus {
    /// Verified, Failed and Held are final.
    #[serde(default)]
    pub phase: PromotionPhase,
    /// For a held claim, its holdout reason. For a failed one, the cause.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The parent or child whose owner's hold or window keeps the claim where it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_by: Option<ObjectRef>,
    /// The gate that failed the claim, held it or blocked its plan.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub gate: String,
    /// The revision that the claim was on when it was planned.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub from: String,
    /// The revision that a rollback returns to. After a failed run, the one from before that failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<RevisionRef>,
    /// What the move changes, and whether it can be undone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<PlanRecord>,
    /// What each gate ran and saw.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<GateRecord>,
    /// What the claim waits for, where that is not its own progress.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<Waiting>,
    /// The claim was on the target at its turn, so the run only verifies it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_place: bool,
    /// When the move began, or the verification of a claim that was on the target already.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    /// When the claim must have converged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Timestamp>,
    /// The composite resource's generation when it first showed the target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_generation: Option<i64>,
    /// While it is moving: the resource version of the claim that may be patched.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub claim_version: String,
    /// How often revroll has written to the claim for this move.
    #[serde(default, skip_serializing_if = "is_default")]
    pub writes: u32,
    /// How many of the cohort's gates are through their look before the move, or else the one after it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub probed: u32,
    /// Children that were unhealthy before the move, and so say nothing about it, by the start of their UID.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unhealthy_children: Vec<String>,
    /// Why its trouble is not laid on the revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub misgiving: Option<Misgiving>,
    /// A gate failed before the move too, and the move was taken for the fix.
    #[serde(default, skip_serializing_if = "is_default")]
    pub broken_before: bool,
    /// After an owner's edit: a hash of the claim's settings, as in `plan.settings`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub edited_to: String,
    /// How far it had come when its owner edited it. Cleared once it has passed its gates again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before_edit: Option<Milestone>,
    /// What a gate began before this no longer counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retried_at: Option<Timestamp>,
    /// Probes of other claims may have left Jobs in their namespaces.
    #[serde(default, skip_serializing_if = "is_default")]
    pub probed_others: bool,
    /// Since when an error has been seen without a break.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_since: Option<Timestamp>,
    /// Since when nothing but `settle` has been left to wait for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settling_since: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub converged_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Timestamp>,
    /// Objects that gates created may still exist.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_cleanup: bool,
    /// Ready, and Reconciling or Stalled where one is true, as kstatus defines them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

impl PromotionStatus {
    pub fn hold_reason(&self) -> Option<HoldReason> {
        let reason = HoldReason::iter().find(|reason| reason.to_string() == self.reason);
        reason.filter(|_| self.phase == PromotionPhase::Held)
    }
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
pub enum PromotionPhase {
    #[default]
    Planned,
    Moving,
    Verifying,
    Verified,
    Failed,
    Held,
}

impl PromotionPhase {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Verified | Self::Failed | Self::Held)
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumIter,
)]
pub enum HoldReason {
    Conflict,
    OwnerHold,
    ManagedElsewhere,
    Paused,
    Deleting,
    Unbound,
    UnhealthyBefore,
    ParentUnavailable,
    OutsideWindow,
    NotSelected,
    PlanBlocked,
    PlanChanged,
    RollbackUnsafe,
    RolloutStopped,
    PlanTooLarge,
    Inaccessible,
    Skipped,
    Rekeying,
}

impl HoldReason {
    /// Those of the first release. `iter` gives today's.
    #[doc(hidden)]
    pub const ALL: [Self; 14] = [
        Self::Conflict,
        Self::OwnerHold,
        Self::ManagedElsewhere,
        Self::Paused,
        Self::Deleting,
        Self::Unbound,
        Self::UnhealthyBefore,
        Self::ParentUnavailable,
        Self::OutsideWindow,
        Self::NotSelected,
        Self::PlanBlocked,
        Self::PlanChanged,
        Self::RollbackUnsafe,
        Self::RolloutStopped,
    ];
}

/// The derived definition, less the status subresource that the derive always adds.
pub fn crd() -> CustomResourceDefinition {
    let mut crd = ClaimPromotion::crd();
    for version in &mut crd.spec.versions {
        version.subresources = None;
    }
    crd
}

const SCRATCH_PREFIX: &str = "revroll-";

/// Whether a gate may have made this name. Only a promotion can say that it did.
pub(crate) fn is_named_as_scratch(name: &str) -> bool {
    name.contains(SCRATCH_PREFIX)
}

impl ClaimPromotion {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// What the name of each object contains that this gate creates. It is unique across namespaces, and short enough
    /// for a cloud database's name after a suffix or two.
    pub(crate) fn scratch_name(&self, gate: &str) -> String {
        let uid = self.metadata.uid.as_deref().unwrap_or_default();
        unique_name(SCRATCH_PREFIX, &format!("{uid}/{gate}"), 20)
    }

    /// The same for what a `backup` gate keeps. A claim that is planned anew gets a new backup.
    pub(crate) fn backup_name(&self, gate: &str) -> String {
        self.scratch_name(&format!("{gate}/{}", self.spec.attempt))
    }

    /// Those of the gates whose objects may exist now.
    pub(crate) fn scratch_names(&self) -> Vec<String> {
        let gates = self
            .status
            .iter()
            .filter(|status| status.needs_cleanup)
            .flat_map(|status| &status.gates);
        gates.map(|gate| self.scratch_name(&gate.name)).collect()
    }

    pub(crate) fn plan(&self) -> Option<&PlanRecord> {
        self.status.as_ref()?.plan.as_ref()
    }

    pub(crate) fn plan_mut(&mut self) -> Option<&mut PlanRecord> {
        self.status.as_mut()?.plan.as_mut()
    }

    pub fn phase(&self) -> PromotionPhase {
        self.status
            .as_ref()
            .map(|status| status.phase)
            .unwrap_or_default()
    }
}
