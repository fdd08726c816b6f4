//! `ClaimBackup`: the record of what a `backup` gate keeps.

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{duration::Duration, reference::ObjectRef};

/// One backup of one claim. The controller writes it before it creates the objects.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "revroll.dev",
    version = "v1alpha1",
    kind = "ClaimBackup",
    category = "revroll",
    derive = "PartialEq",
    doc = "What a backup gate keeps for one claim. It outlives its run. If it is deleted by hand, its objects stay for good.",
    printcolumn = r#"{"name":"Namespace","type":"string","jsonPath":".spec.claim.namespace"}"#,
    printcolumn = r#"{"name":"Claim","type":"string","jsonPath":".spec.claim.name"}"#,
    printcolumn = r#"{"name":"Rollout","type":"string","jsonPath":".spec.rollout"}"#,
    printcolumn = r#"{"name":"Usable","type":"date","jsonPath":".spec.usableAt"}"#,
    printcolumn = r#"{"name":"Keep","type":"string","jsonPath":".spec.keep"}"#
)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ClaimBackupSpec {
    pub claim: ObjectRef,
    pub composition: String,
    /// The name of the run.
    pub rollout: String,
    /// The name of the ClaimPromotion.
    pub promotion: String,
    pub gate: String,
    /// The revision that the claim was on.
    pub revision: String,
    /// In the order of the gate's steps.
    pub objects: Vec<ObjectRef>,
    pub started_at: Timestamp,
    /// When the last step was ready. Absent if it has not been seen to be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usable_at: Option<Timestamp>,
    /// The least time for which it is kept, from `usableAt` or else from `startedAt`.
    pub keep: Duration,
    /// How to restore it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub restore: String,
}

impl ClaimBackup {
    pub(crate) fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub(crate) fn keep_until(&self) -> Timestamp {
        self.spec
            .keep
            .after(self.spec.usable_at.unwrap_or(self.spec.started_at))
    }
}

impl ClaimBackupSpec {
    /// "Snapshot shop/revroll-1a2b".
    pub(crate) fn titles(&self) -> String {
        let titles = self
            .objects
            .iter()
            .map(|object| format!("{} {object}", object.kind));
        titles.collect::<Vec<String>>().join(", ")
    }
}
