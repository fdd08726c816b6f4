//! `RolloutPolicy`: standing rules for the Composition of the same name.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{duration::Duration, schema::is_default, strategy::Strategy};

/// Standing rules for the Composition that has this object's name.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "revroll.dev",
    version = "v1alpha1",
    kind = "RolloutPolicy",
    plural = "rolloutpolicies",
    status = "PolicyStatus",
    shortname = "rrp",
    category = "revroll",
    doc = "Keeps the claims of the Composition of the same name pinned, guards its publishing, and starts its runs.",
    printcolumn = r#"{"name":"Proven","type":"string","jsonPath":".status.proven"}"#,
    printcolumn = r#"{"name":"Unpinned","type":"integer","jsonPath":".status.unpinned"}"#,
    printcolumn = r#"{"name":"Guard","type":"string","jsonPath":".spec.guard"}"#,
    printcolumn = r#"{"name":"Last-Rollout","type":"string","jsonPath":".status.lastRollout"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
pub struct RolloutPolicySpec {
    /// Keep every claim off Automatic without moving it, and start new claims on the proven revision.
    #[serde(default = "yes")]
    pub pin: bool,
    /// What happens to an edit of the Composition while some claim would jump to it.
    #[serde(default)]
    pub guard: Guard,
    /// What happens to a change or deletion of the package of a Function that a pinned claim's revision calls.
    #[serde(default = "warn", rename = "guardFunctions")]
    pub guard_functions: Guard,
    /// How often each claim is planned against its own revision, to report drift and changed inputs. Omitted: never.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recheck: Option<Duration>,
    /// Keep a ClaimNotice in each claim's namespace, which tells its owner what is coming and how it went.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub notices: bool,
    /// OnPublish creates a run from the template for each new revision, and a follow-up when a holdout's reason
    /// clears. It never supersedes a halt.
    #[serde(default)]
    pub start: Start,
    /// Which revisions count as supported in the inventory and the metrics. Omitted: all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub supported: Option<Supported>,
    /// The strategy of the runs that the policy starts. Other runs take from it the lists that they omit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<Strategy>,
}

impl Default for RolloutPolicySpec {
    fn default() -> Self {
        Self {
            pin: false,
            guard: Guard::default(),
            guard_functions: warn(),
            recheck: None,
            notices: false,
            start: Start::default(),
            supported: None,
            template: None,
        }
    }
}

fn warn() -> Guard {
    Guard::Warn
}

fn yes() -> bool {
    true
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Guard {
    #[default]
    Deny,
    Warn,
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Start {
    #[default]
    Never,
    OnPublish,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Supported {
    /// How many of the newest revisions are supported.
    #[schemars(range(min = 1))]
    pub last: u32,
}

/// What the controller has observed. The admission policies read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyStatus {
    /// The generation of the spec that this status answers.
    #[serde(default)]
    pub observed_generation: i64,
    /// Claims that would jump to a new revision.
    #[serde(default)]
    pub unpinned: u32,
    /// The revision that new claims start on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proven: Option<String>,
    /// The last completed run that `proven` takes into account.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proven_after: Option<FinishedRun>,
    /// The newest revision, as `name@number`, that has had its run. OnPublish starts no second one for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub published: Option<String>,
    /// The Composition's most recent run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_rollout: Option<String>,
    /// The Functions that the revisions of pinned claims call, and those of the proven and the targeted revisions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub functions: Vec<String>,
    /// Every claim could be listed, so `functions` is whole. Until then `guardFunctions` covers every Function.
    #[serde(default, skip_serializing_if = "is_default")]
    pub functions_known: bool,
    /// What the latest recheck found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recheck: Option<Recheck>,
    /// Ready, Reconciling and Stalled, as kstatus defines them. With `recheck`, also Drifted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recheck {
    pub checked_at: Timestamp,
    /// How many claims were looked at.
    #[serde(default)]
    pub claims: u32,
    /// Those whose resources are not what their own revision renders now, or for which it no longer renders.
    #[serde(default)]
    pub drifted: u32,
    /// Those that could not be planned.
    #[serde(default)]
    pub unchecked: u32,
    /// What was found for the first few of either.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<String>,
    /// The version of each unpinned input, to compare the next recheck with.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, String>,
    /// How many further inputs there are, whose changes show only as drift.
    #[serde(default)]
    pub untracked_inputs: u32,
    /// The inputs that have changed within the last day, each with when that was seen.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub changed_inputs: BTreeMap<String, Timestamp>,
}

/// Ordered by time, and then by name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FinishedRun {
    pub finished_at: Timestamp,
    pub name: String,
}

impl RolloutPolicy {
    /// Also the name of its Composition.
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }
}
