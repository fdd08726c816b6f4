//! `RevisionRollout`: one run that takes one Composition's claims to one revision.

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    moved::Moved,
    number::RevisionNumber,
    reference::{ObjectRef, RunRef},
    rollout_status::RolloutStatus,
    schema::is_default,
    selector::Labels,
    strategy::Strategy,
};

/// What to roll out, and how. Only `suspend`, `skip` and `abort` can be edited; anything else is a new run.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "revroll.dev",
    version = "v1alpha1",
    kind = "RevisionRollout",
    status = "RolloutStatus",
    shortname = "rr",
    category = "revroll",
    derive = "PartialEq",
    doc = "One run that moves the claims of a Composition to a revision, in cohorts and through gates.",
    validation = Rule::new("size(self.metadata.name) <= 63").message("metadata.name must be at most 63 characters, since it becomes a label"),
    printcolumn = r#"{"name":"Composition","type":"string","jsonPath":".spec.composition"}"#,
    printcolumn = r#"{"name":"Target","type":"integer","jsonPath":".status.target.revision"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Verified","type":"integer","jsonPath":".status.counts.verified"}"#,
    printcolumn = r#"{"name":"Held","type":"integer","jsonPath":".status.counts.held"}"#,
    printcolumn = r#"{"name":"Failed","type":"integer","jsonPath":".status.counts.failed"}"#,
    printcolumn = r#"{"name":"Total","type":"integer","jsonPath":".status.counts.total"}"#,
    printcolumn = r#"{"name":"Waiting","type":"string","jsonPath":".status.waitingFor.reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = edit_rules(&[IMMUTABLE_FIELDS.as_slice(), &FURTHER_IMMUTABLE_FIELDS].concat())))]
pub struct RevisionRolloutSpec {
    /// The Composition whose claims move.
    #[schemars(length(min = 1, max = 253))]
    pub composition: String,
    /// The revision that they move to.
    pub target: Target,
    /// Resources whose key the target renames. Each is kept under its new key, rather than deleted and created anew.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub moved: Vec<Moved>,
    #[serde(flatten)]
    pub strategy: Strategy,
    /// Wait until the Composition has a RolloutPolicy, rather than start without the rules that it would give.
    #[serde(default, skip_serializing_if = "is_default")]
    pub require_policy: bool,
    /// The halted run that this one takes over from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub supersedes: Option<String>,
    /// Verify claims that are on the target as they are now, even if they jumped there by themselves, under Automatic, or
    /// differ from the plan of an earlier move.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopt: bool,
    /// The target is a fix: unhealthy claims go first, and a gate that fails before the move holds no claim.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repair: bool,
    /// For a rollback: claims, as `namespace/name`, that go back although their rollback verdict is not Safe.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(length(max = 317)))]
    pub allow_unsafe: Vec<String>,
    /// Why this run ignores its own and the owners' windows. The reason is recorded in an event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub override_windows: Option<String>,
    /// Start no further claim until this is false again. Started claims finish.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend: bool,
    /// Claims, as `namespace/name`, that the run goes on without. One that has moved stays on the target, unverified.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(length(max = 317)))]
    pub skip: Vec<String>,
    /// End the run and release its lock. Nothing is rolled back, and it cannot be undone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub abort: bool,
}

/// The fields of a run's spec that cannot be edited.
pub const IMMUTABLE_FIELDS: [&str; 15] = [
    "composition",
    "target",
    "cohorts",
    "conflicts",
    "gates",
    "probes",
    "windows",
    "timeout",
    "errorGrace",
    "onBlocked",
    "onFailure",
    "supersedes",
    "adopt",
    "allowUnsafe",
    "overrideWindows",
];

/// The same for later fields, since the length of `IMMUTABLE_FIELDS` is part of its released type.
const FURTHER_IMMUTABLE_FIELDS: [&str; 7] = [
    "moved",
    "settle",
    "onDeferred",
    "requirePolicy",
    "repair",
    "rules",
    "measures",
];

pub(super) fn edit_rules(immutable: &[&str]) -> Vec<serde_json::Value> {
    let immutable = immutable.iter().map(|field| {
        serde_json::json!({
            "rule": format!("has(self.{field}) ? has(oldSelf.{field}) && self.{field} == oldSelf.{field} : !has(oldSelf.{field})"),
            "message": format!("{field} cannot be edited. Create a new run instead"),
        })
    });
    let final_abort = serde_json::json!({
        "rule": "!has(oldSelf.abort) || !oldSelf.abort || (has(self.abort) && self.abort)",
        "message": "abort cannot be taken back; `revroll retry` creates a new run",
    });
    immutable.chain([final_abort]).collect()
}

/// Exactly one way to name the revision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = Rule::new(
    "[has(self.revision), has(self.name), has(self.matchLabels), has(self.digest), has(self.before)].exists_one(given, given)"
).message("give exactly one of revision, name, matchLabels, digest and before"))]
pub struct Target {
    /// Another Composition of the same XRD, which the claims move to and whose revision is meant. A rollback repeats that of
    /// the run that it undoes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub composition: Option<String>,
    /// The revision's number when the run starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<RevisionNumber>,
    /// The CompositionRevision's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub name: Option<String>,
    /// The newest revision with these labels. The run waits for one, without taking the lock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("minProperties" = 1))]
    pub match_labels: Option<Labels>,
    /// The newest revision with this digest. The run waits for one, without taking the lock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^sha256:[0-9a-f]{64}$"))]
    pub digest: Option<String>,
    /// Makes this run a rollback: each claim that the named run moved goes to the revision that it had before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub before: Option<String>,
}

impl Target {
    /// This target with no revision named, for a run that follows.
    pub(crate) fn same_composition(&self) -> Self {
        Self {
            composition: self.composition.clone(),
            ..Self::default()
        }
    }
}

impl RevisionRolloutSpec {
    /// The Composition that the target is a revision of.
    pub(crate) fn destination(&self) -> &str {
        self.target
            .composition
            .as_deref()
            .unwrap_or(&self.composition)
    }

    pub(crate) fn changes_composition(&self) -> bool {
        self.destination() != self.composition
    }

    /// The Compositions that the run locks. Every run takes its locks in this order, so none can wait in a circle.
    pub(crate) fn compositions(&self) -> Vec<&str> {
        let mut both = vec![self.composition.as_str(), self.destination()];
        both.sort_unstable();
        both.dedup();
        both
    }
}

impl RevisionRollout {
    /// Someone has aborted or deleted the run.
    pub(crate) fn is_ending(&self) -> bool {
        self.spec.abort || self.metadata.deletion_timestamp.is_some()
    }

    pub(crate) fn gives_slot_to(&self, promotion: &str) -> bool {
        let mut slots = self.status.iter().flat_map(|status| &status.slots);
        slots.any(|slot| slot == promotion)
    }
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
            ..super::reference::Kind::of::<Self>().named(None, self.name())
        }
    }

    pub(crate) fn skips(&self, claim: &ObjectRef) -> bool {
        !self.spec.skip.is_empty() && self.spec.skip.contains(&claim.to_string())
    }

    pub fn is_rollback(&self) -> bool {
        self.spec.target.before.is_some()
    }

    pub fn phase(&self) -> super::rollout_status::Phase {
        self.status
            .as_ref()
            .map(|status| status.phase)
            .unwrap_or_default()
    }
}
