//! The `backup` gate.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Step;
use crate::api::duration::Duration;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Backup {
    /// Objects that are created in order, awaited, and kept.
    #[schemars(length(min = 1, max = 8))]
    pub steps: Vec<Step>,
    /// The least time for which they are kept once they are ready. They also stay while the claim is failed or unverified.
    pub keep: Duration,
    /// How to restore it, for `revroll backups` to show. May contain `{{ CEL }}` over the claim and `steps`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub restore: Option<String>,
}
