//! The evidence that a gate leaves on a promotion.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{
    duration::Duration,
    schema::{any_value, is_default},
};

/// What one gate ran and saw for one claim.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GateRecord {
    pub name: String,
    /// Absent until the gate has looked after the move, or with `when: Before` ahead of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// One word for why the gate did not pass.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    /// What ran, and what it saw.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// The probe's result from before the move.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub before: Option<Value>,
    /// How the probe connected before the move.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
    /// When the gate first looked after the move.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    /// The time from then to the verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub took: Option<Duration>,
    /// Since when the gate has been retrying.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trouble_since: Option<Timestamp>,
    /// Since when every answer has passed, or when the source of a restore was read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passing_since: Option<Timestamp>,
    /// What the source gave just before the backup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub source: Option<Value>,
    /// How long the steps of a restore took.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restore_time: Option<Duration>,
    /// How old the restored backup was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup_age: Option<Duration>,
    /// The ClaimBackup that the gate keeps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Baseline {
    /// The keys of the Secret that the probe used, separated by commas.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keys: String,
    /// Changes with the credentials. It is a short hash, salted with the Secret's UID.
    #[serde(default, skip_serializing_if = "is_default")]
    pub credentials: String,
    /// The Secret that the probe found, where neither the gate nor the claim names one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

impl GateRecord {
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..Self::default()
        }
    }

    /// What a later run keeps: only what was seen before the move.
    #[must_use]
    pub fn baseline_only(&self) -> Self {
        Self {
            before: self.before.clone(),
            baseline: self.baseline.clone(),
            ..Self::named(&self.name)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum Outcome {
    Passed,
    Failed,
    Inconclusive,
}
