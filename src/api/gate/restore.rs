//! The `backupRestore` gate.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Keys, Probe, exactly_one_of};
use crate::api::{
    duration::Duration,
    schema::{any_object, is_default},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackupRestore {
    /// Objects that are created in order, awaited, and always deleted.
    #[schemars(length(min = 1, max = 8))]
    pub steps: Vec<Step>,
    /// Reads from the restored copy.
    pub verify: Verify,
    /// A CEL expression over `steps` that gives the time of the restored backup, so that its age is recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub backup_time: Option<String>,
    /// Fails a backup that is older. Needs `backupTime`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_backup_age: Option<Duration>,
    /// Fails when the steps together take longer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_restore_time: Option<Duration>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// Later steps, `verify` and `restore` see the object as `steps.<name>`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = "^[a-zA-Z][a-zA-Z0-9_]*$"))]
    pub name: Option<String>,
    /// The object. Its name must be made from `{{ scratch }}`, and its string values may contain `{{ CEL }}`.
    #[schemars(schema_with = "any_object")]
    pub object: serde_json::Value,
    /// Omitted: the Ready condition; Complete for a Job; nothing for a ConfigMap or Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait_for: Option<WaitFor>,
    /// A CEL expression over `object`. When it is true, the gate fails at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub fail_when: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [exactly_one_of(&["condition", "when"])]))]
pub struct WaitFor {
    /// The type of a condition that must be True.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 316))]
    pub condition: Option<String>,
    /// A CEL expression over `object` that must be true. Until it can be evaluated, it counts as false.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub when: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [exactly_one_of(&Probe::PROTOCOLS)]))]
pub struct Verify {
    #[serde(flatten)]
    pub probe: Probe,
    /// The Secret of the database that is backed up. May contain `{{ CEL }}`. Omitted: the claim's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub source_secret: Option<String>,
    /// The keys of the source's Secret. Omitted: as in `keys`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_keys: Option<Keys>,
    /// Log in to the copy with the source's user, password and database, which snapshots and clones keep.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source_login: bool,
    /// A CEL expression over `restored`, `source` and `before`. Omitted: `restored == source`, unless `marker` is set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub expect: Option<String>,
    /// Write a row to the table revroll_marker before the first step, and require it in the copy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub marker: bool,
}

impl Verify {
    pub fn expectation(&self) -> Option<&str> {
        self.expect
            .as_deref()
            .or((!self.marker).then_some("restored == source"))
    }
}
