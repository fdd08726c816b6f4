//! The status of a `FleetRollout`. Its size is bounded whatever the number of clusters.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    fleet_membership::Member,
    rollout_status::{Counts, Phase, Waiting},
    schema::is_default,
};

/// What the hub has observed and decided.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct FleetStatus {
    /// The generation of the spec that this status answers.
    pub observed_generation: i64,
    /// Halted, Completed and Aborted fleets start no further cluster.
    pub phase: Phase,
    /// Present only while the fleet waits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<Waiting>,
    /// What the revision must do in every cluster. The first cluster fixes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// The package that each Function must have in every cluster.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub functions: BTreeMap<String, String>,
    /// Clusters. In a stopped fleet, `held` counts those that were not finished.
    pub counts: Counts,
    /// Clusters that hold a slot and do not answer.
    pub unreachable: u32,
    /// The claims of all clusters that have started.
    pub claims: Counts,
    /// Present once the clusters are fixed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waves: Vec<WaveStatus>,
    /// The clusters that have started and not completed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub slots: Vec<Slot>,
    /// Clusters that were there at the start, and match no wave.
    #[serde(skip_serializing_if = "is_default")]
    pub unmatched: Outsiders,
    /// Clusters that appeared after the start. A retry takes them in.
    #[serde(skip_serializing_if = "is_default")]
    pub joined_later: Outsiders,
    /// Why the fleet halted. One that is aborted or superseded afterwards keeps it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub halt: Option<FleetHalt>,
    /// The name of the fleet's RevisionRollout in each cluster, and of its FleetMembership.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// The fleet that took this one's place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<String>,
    /// When the clusters were fixed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    /// When the fleet halted, completed or was aborted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Timestamp>,
    /// Ready, Reconciling and Stalled as kstatus defines them, and Converged: no cluster or claim is left behind.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct WaveStatus {
    pub name: String,
    pub phase: Phase,
    /// Its clusters.
    pub counts: Counts,
    /// How many of its clusters have taken a slot. They do so in order, and those that no longer hold one completed.
    pub started: u32,
    /// The claims of its completed clusters.
    pub claims: Counts,
    /// A hash of the revision and the wave's clusters. An approval names it.
    pub plan_digest: String,
    /// Who approved the wave, where that was required.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opened_at: Option<Timestamp>,
    /// When its last cluster completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soaking_since: Option<Timestamp>,
}

/// One cluster that has started and not completed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Slot {
    pub cluster: Member,
    pub wave: String,
    pub phase: ClusterPhase,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The UID of its run, once that has been seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_uid: Option<String>,
    /// Its run was seen to plan the right revision, and may have moved claims since.
    #[serde(skip_serializing_if = "is_default")]
    pub released: bool,
    /// Its claims, as last seen.
    pub claims: Counts,
    /// Absent while the fleet is suspended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Timestamp>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
pub enum ClusterPhase {
    #[default]
    Pending,
    Starting,
    AwaitingRevision,
    Running,
    Suspended,
    Unreachable,
    Completed,
    Failed,
    Stopped,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Outsiders {
    pub count: u32,
    /// The first few clusters.
    pub examples: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FleetHalt {
    pub wave: String,
    /// Empty where no one cluster is the cause.
    pub cluster: String,
    /// Empty where no one claim is the cause.
    pub claim: String,
    /// Empty where no gate is the cause.
    pub gate: String,
    /// One word for the cause.
    pub reason: String,
    pub message: String,
}
