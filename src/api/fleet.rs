//! `FleetRollout`: the same run over many clusters, in waves.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    duration::Duration,
    fleet_status::FleetStatus,
    moved::Moved,
    number::Amount,
    reference::{Kind, ObjectRef, RunRef},
    rollout::{RevisionRolloutSpec, Target, edit_rules},
    rollout_status::Phase,
    schema::{NAME_PATTERN, is_default},
    selector::Selector,
    strategy::{Approval, Strategy, Window},
    text::unique_name,
};

/// The most clusters that a fleet runs at once. It bounds the fleet's status.
pub const MAX_CLUSTERS_IN_FLIGHT: usize = 100;

/// What to roll out, and to which clusters. Only `suspend` and `abort` can be edited; anything else is a new fleet.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "revroll.dev",
    version = "v1alpha1",
    kind = "FleetRollout",
    status = "FleetStatus",
    shortname = "fr",
    category = "revroll",
    derive = "PartialEq",
    doc = "The same run over many clusters, in waves. Each cluster's own controller runs its part.",
    validation = Rule::new("size(self.metadata.name) <= 63").message("metadata.name must be at most 63 characters, since it becomes a label"),
    printcolumn = r#"{"name":"Composition","type":"string","jsonPath":".spec.template.composition"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Verified","type":"integer","jsonPath":".status.counts.verified"}"#,
    printcolumn = r#"{"name":"Failed","type":"integer","jsonPath":".status.counts.failed"}"#,
    printcolumn = r#"{"name":"Unreachable","type":"integer","jsonPath":".status.unreachable"}"#,
    printcolumn = r#"{"name":"Clusters","type":"integer","jsonPath":".status.counts.total"}"#,
    printcolumn = r#"{"name":"Waiting","type":"string","jsonPath":".status.waitingFor.reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = edit_rules(&["template", "waves", "windows", "timeout", "supersedes"])))]
pub struct FleetRolloutSpec {
    /// The run that each cluster gets.
    pub template: RunTemplate,
    /// Groups of clusters, opened in order. A cluster joins the first that matches.
    #[schemars(length(min = 1, max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub waves: Vec<Wave>,
    /// When clusters may start, in any wave. A started cluster goes on; the template's windows limit its claims.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub windows: Vec<Window>,
    /// How long one cluster may take. An unreachable one keeps its slot until then. Resuming starts the time again.
    #[serde(default = "a_day")]
    pub timeout: Duration,
    /// The halted fleet that this one takes over from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub supersedes: Option<String>,
    /// Start no further cluster, and suspend the running ones, until this is false again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend: bool,
    /// End the fleet and abort its runs. Nothing is rolled back, and it cannot be undone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub abort: bool,
}

fn a_day() -> Duration {
    Duration::from_secs(86_400)
}

/// A RevisionRollout's spec, less what the fleet steers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunTemplate {
    /// The Composition whose claims move.
    #[schemars(length(min = 1, max = 253))]
    pub composition: String,
    /// The revision. A number or name is the first cluster's, and `before` names a FleetRollout.
    pub target: Target,
    /// Resources whose key the target renames.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub moved: Vec<Moved>,
    #[serde(flatten)]
    pub strategy: Strategy,
    /// In each cluster, wait until the Composition has a RolloutPolicy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub require_policy: bool,
    /// Verify claims where they are even if they jumped to the target by themselves, under Automatic.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopt: bool,
    /// For a rollback: claims, as `namespace/name`, that go back in every cluster although that is not Safe.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(length(max = 317)))]
    pub allow_unsafe: Vec<String>,
    /// Why the fleet and its runs ignore all windows. The reason is recorded in an event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub override_windows: Option<String>,
}

impl RunTemplate {
    pub fn to_spec(&self) -> RevisionRolloutSpec {
        let Self {
            composition,
            target,
            moved,
            strategy,
            require_policy,
            adopt,
            allow_unsafe,
            override_windows,
        } = self.clone();
        RevisionRolloutSpec {
            composition,
            target,
            moved,
            strategy,
            require_policy,
            adopt,
            allow_unsafe,
            override_windows,
            ..Default::default()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Wave {
    /// Unique within the fleet.
    #[schemars(length(max = 63), regex(pattern = NAME_PATTERN))]
    pub name: String,
    /// Matches the labels of a cluster's Secret, and of its Cluster API Cluster. Omitted: every cluster that is left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<Selector>,
    /// How many clusters may be started and undecided at once, as a count or a percentage of the wave. At most 100.
    #[serde(default = "super::strategy::one_at_a_time")]
    pub max_in_flight: Amount,
    /// How long the fleet waits after the wave's last cluster completes. A cluster that is rolled back by then halts it.
    #[serde(default)]
    pub soak: Duration,
    /// Required: the wave opens only with a RolloutApproval for its clusters and revision.
    #[serde(default)]
    pub approval: Approval,
    /// When this wave's clusters may start, within the fleet's own windows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub windows: Vec<Window>,
    /// Lets the fleet go on when this wave has no cluster, or verifies no claim.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
}

impl Wave {
    /// Every cluster, one at a time.
    pub fn of_all(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            selector: None,
            max_in_flight: super::strategy::one_at_a_time(),
            soak: Duration::ZERO,
            approval: Approval::None,
            windows: Vec::new(),
            optional: false,
        }
    }
}

impl FleetRollout {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn run_ref(&self) -> RunRef {
        RunRef {
            name: self.name().to_owned(),
            uid: self.metadata.uid.clone().unwrap_or_default(),
        }
    }

    pub fn reference(&self) -> ObjectRef {
        ObjectRef {
            uid: self.run_ref().uid,
            ..Kind::of::<Self>().named(None, self.name())
        }
    }

    /// The name of its FleetMembership, and of its run in each cluster. A later fleet of the same name has another.
    pub fn part_name(&self) -> String {
        unique_name(self.name(), &self.run_ref().uid, 63)
    }

    pub fn is_rollback(&self) -> bool {
        self.spec.template.target.before.is_some()
    }

    /// Someone has aborted or deleted it.
    pub fn is_ending(&self) -> bool {
        self.spec.abort || self.metadata.deletion_timestamp.is_some()
    }

    pub fn phase(&self) -> Phase {
        self.status
            .as_ref()
            .map(|status| status.phase)
            .unwrap_or_default()
    }
}
