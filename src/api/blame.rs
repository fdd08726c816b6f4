//! What a promotion remembers in order to blame the revision only for what the revision did.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Trouble that is not laid on the revision, or not yet. The claim keeps its slot meanwhile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Misgiving {
    pub cause: MisgivingCause,
    /// The gate that is in trouble. Empty where the claim's resources are.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub gate: String,
    pub since: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum MisgivingCause {
    /// Its owner has paused it.
    Paused,
    /// Its owner's edit may be the cause.
    Edit,
    /// Other claims, or its previous revision, have the same trouble.
    Outage,
    /// It had trouble before the move too.
    BrokenBefore,
    /// Other claims are well, so one more failure settles it.
    Unconfirmed,
}

/// How far a moved claim has come.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Milestone {
    Converged,
    PassedGates,
}

/// How the run ended that moved a claim to the revision that it is on, and verified it there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LastRun {
    Completed,
    Stopped,
}
