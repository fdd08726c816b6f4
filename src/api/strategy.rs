//! How a run proceeds: cohorts, conflicts, gates and windows. Shared by runs and policy templates.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    duration::Duration,
    gate::{Gate, Probes},
    number::Amount,
    schema::{NAME_PATTERN, is_default},
    selector::Selector,
};
use crate::api::team_rules::{ChangeRule, Measure};

/// The most claims that a run moves at once. It bounds the run's status.
pub const MAX_IN_FLIGHT: usize = 500;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Strategy {
    #[serde(flatten)]
    pub rules: Rules,
    /// How long one claim may take to converge after its move.
    #[serde(default = "default_timeout")]
    pub timeout: Duration,
    /// How long an error must last before it fails a claim.
    #[serde(default = "default_error_grace")]
    pub error_grace: Duration,
    /// What a plan that fails its gate does: Halt the run before anything moves, or Hold that claim alone.
    #[serde(default)]
    pub on_blocked: OnBlocked,
    /// What a failed claim does: Halt the run, or also RollBack the claims that can safely go back.
    #[serde(default)]
    pub on_failure: OnFailure,
}

impl Default for Strategy {
    fn default() -> Self {
        Self {
            rules: Rules::default(),
            timeout: default_timeout(),
            error_grace: default_error_grace(),
            on_blocked: OnBlocked::default(),
            on_failure: OnFailure::default(),
        }
    }
}

fn default_timeout() -> Duration {
    Duration::from_secs(30 * 60)
}

fn default_error_grace() -> Duration {
    Duration::from_secs(2 * 60)
}

/// The parts of a strategy that a run takes from its Composition's RolloutPolicy when it omits them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rules {
    /// Groups of claims, opened in order. A claim joins the first that matches and has room.
    /// Omitted: the policy's, or else one cohort that moves every claim, one at a time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub cohorts: Option<Vec<Cohort>>,
    /// Rules that hold a claim back until its owner accepts the revision. Omitted: the policy's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub conflicts: Option<Vec<ConflictRule>>,
    /// Checks that each moved claim must pass, in order. Omitted: the policy's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 12), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub gates: Option<Vec<Gate>>,
    /// Where and how probes run. Omitted: the policy's, or else as Jobs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probes: Option<Probes>,
    /// When claims may start. Started work always finishes. Omitted: the policy's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    pub windows: Option<Vec<Window>>,
    /// How long a change that nothing can confirm must go without an error. It does not count against `timeout`.
    /// Omitted: the policy's, or else 2m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settle: Option<Duration>,
    /// What a change does that waits for a maintenance window beyond `timeout`: Block the plan, or Wait, with the
    /// deadline starting after the window. Omitted: the policy's, or else Block.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_deferred: Option<OnDeferred>,
    /// The team's own rules, tried on each planned change. Omitted: the policy's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub rules: Option<Vec<ChangeRule>>,
    /// Sums over all resources before and after the run, for a cost or a quota. Omitted: the policy's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 8), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub measures: Option<Vec<Measure>>,
}

impl Rules {
    /// These rules, with each part that they omit taken from `fallback`.
    pub fn or(&self, fallback: &Self) -> Self {
        Self {
            cohorts: self.cohorts.clone().or_else(|| fallback.cohorts.clone()),
            conflicts: self
                .conflicts
                .clone()
                .or_else(|| fallback.conflicts.clone()),
            gates: self.gates.clone().or_else(|| fallback.gates.clone()),
            probes: self.probes.clone().or_else(|| fallback.probes.clone()),
            windows: self.windows.clone().or_else(|| fallback.windows.clone()),
            settle: self.settle.or(fallback.settle),
            on_deferred: self.on_deferred.or(fallback.on_deferred),
            rules: self.rules.clone().or_else(|| fallback.rules.clone()),
            measures: self.measures.clone().or_else(|| fallback.measures.clone()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cohort {
    /// Unique within the run.
    #[schemars(length(max = 63), regex(pattern = NAME_PATTERN))]
    pub name: String,
    /// Matches the claim's labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<Selector>,
    /// Matches the labels of the claim's namespace. It never matches a claim without one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<Selector>,
    /// A CEL expression over `claim`, `composite`, `rollout`, `target` and `changes`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub when: Option<String>,
    /// How many of the matching claims join, as a count or a percentage. Omitted: all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<Amount>,
    /// How many claims may be moved and undecided at once, as a count or a percentage of the cohort. At most 500.
    #[serde(default = "one_at_a_time")]
    pub max_in_flight: Amount,
    /// The most claims that start in any minute. Omitted: no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_per_minute: Option<u32>,
    /// How many claims may fail without halting the run.
    #[serde(default)]
    pub max_failures: u32,
    /// How long each claim is watched and probed after it converges.
    #[serde(default)]
    pub soak: Duration,
    /// Required: the cohort opens only with a RolloutApproval for its plan.
    #[serde(default)]
    pub approval: Approval,
    /// Lets the run go on when no claim of this cohort is verified.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
}

impl Cohort {
    /// Every claim, one at a time.
    pub fn of_all(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            selector: None,
            namespace_selector: None,
            when: None,
            size: None,
            max_in_flight: one_at_a_time(),
            max_per_minute: None,
            max_failures: 0,
            soak: Duration::ZERO,
            approval: Approval::None,
            optional: false,
        }
    }
}

pub(super) fn one_at_a_time() -> Amount {
    Amount::Count(1)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConflictRule {
    /// Unique within the run.
    #[schemars(length(max = 63), regex(pattern = NAME_PATTERN))]
    pub name: String,
    /// A CEL expression. The claim is held when it is true, or cannot be evaluated.
    #[schemars(length(max = 4096))]
    pub when: String,
    /// What to tell the claim's owner. May contain `{{ CEL }}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// With any Allow window, claims start only inside one. A Deny window always wins.
    #[serde(default)]
    pub kind: WindowKind,
    /// When the window opens, as five cron fields.
    #[schemars(length(max = 128))]
    pub schedule: String,
    /// How long it stays open, in elapsed time.
    pub duration: Duration,
    /// An IANA zone name, such as Europe/Berlin.
    #[serde(default = "utc")]
    #[schemars(length(max = 64))]
    pub time_zone: String,
}

fn utc() -> String {
    "UTC".to_owned()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum WindowKind {
    #[default]
    Allow,
    Deny,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Approval {
    #[default]
    None,
    Required,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum OnBlocked {
    #[default]
    Halt,
    Hold,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum OnDeferred {
    #[default]
    Block,
    Wait,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum OnFailure {
    #[default]
    Halt,
    RollBack,
}
