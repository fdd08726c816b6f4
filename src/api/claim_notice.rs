//! `ClaimNotice`: what a claim's owner is told.

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    plan::RollbackVerdict,
    reference::{ObjectRef, RunRef},
    schema::is_default,
};

/// What the latest run means for one claim. Only the controller writes it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "revroll.dev",
    version = "v1alpha1",
    kind = "ClaimNotice",
    namespaced,
    category = "revroll",
    derive = "PartialEq",
    doc = "Tells a claim's owner what is coming, roughly when, and how it went. It goes with the claim.",
    printcolumn = r#"{"name":"Claim","type":"string","jsonPath":".spec.claim.name"}"#,
    printcolumn = r#"{"name":"Revision","type":"integer","jsonPath":".spec.revision"}"#,
    printcolumn = r#"{"name":"Target","type":"integer","jsonPath":".spec.target"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".spec.state"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".spec.reason"}"#
)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ClaimNoticeSpec {
    pub claim: ObjectRef,
    pub rollout: RunRef,
    /// The number of the revision that the claim is on, or was last sent to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u32>,
    /// The number of the revision that the run moves to.
    pub target: u32,
    /// Its name, which `revroll accept` takes.
    pub target_name: String,
    pub state: NoticeState,
    /// Why it is held, or has failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    /// The same in words, or for a planned move what comes before it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// The earliest start that the windows and the soaks of earlier cohorts allow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Timestamp>,
    /// The first changes to the claim's own resources.
    #[serde(default)]
    pub changes: Vec<String>,
    /// How many more there are.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more_changes: u32,
    /// Whether the move can be undone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<RollbackVerdict>,
    /// Changes with the plan.
    pub plan: String,
    /// How often it was written in this run: at most three times.
    pub writes: u8,
    pub updated_at: Timestamp,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
pub(crate) enum NoticeState {
    #[default]
    Planned,
    Moving,
    Verified,
    Failed,
    Held,
}

impl ClaimNotice {
    pub(crate) fn name_for(claim: &ObjectRef) -> String {
        let readable = format!("{}-{}", claim.kind.to_lowercase(), claim.name);
        super::text::unique_name(&readable, &claim.uid, 63)
    }
}
