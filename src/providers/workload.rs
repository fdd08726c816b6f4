//! Kubernetes' own workloads and volumes. A rollout is judged as `kubectl rollout status` judges it.

use super::{
    conditions,
    family::{Confirmation, Expectation, Family, Intent, PlannedUpdate, ResourceView},
};
use crate::{
    api::{plan::Expect, reference::Kind},
    model::{
        health::{Health, Trouble, pending, worst},
        object::Object,
        reason::Reason,
        value::quantity,
    },
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Workload {
    Deployment,
    StatefulSet,
    DaemonSet,
    Job,
    VolumeClaim,
}

/// Where a workload stands. Each sentence follows its name.
#[derive(Debug, PartialEq)]
enum RolloutState {
    Complete,
    /// Not complete, in a way that scaling or a node's coming and going explains too.
    Serving(String),
    UnderWay(String),
    Failed(String),
}

impl Workload {
    pub fn of(kind: &Kind) -> Option<&'static Self> {
        Some(match (kind.group(), kind.kind.as_str()) {
            ("apps", "Deployment") => &Self::Deployment,
            ("apps", "StatefulSet") => &Self::StatefulSet,
            ("apps", "DaemonSet") => &Self::DaemonSet,
            ("batch", "Job") => &Self::Job,
            ("", "PersistentVolumeClaim") => &Self::VolumeClaim,
            _ => return None,
        })
    }

    fn state(self, object: &Object) -> RolloutState {
        let is_unseen = count(object, "observedGeneration") < object.generation();
        match self {
            Self::Job => job(object),
            Self::VolumeClaim => volume_claim(object),
            _ if is_unseen => RolloutState::UnderWay(format!(
                "has not been looked at in generation {} yet",
                object.generation()
            )),
            Self::Deployment => deployment(object),
            Self::StatefulSet => stateful_set(object),
            Self::DaemonSet => daemon_set(object),
        }
    }

    fn judge(self, resource: ResourceView<'_>, must_be_complete: bool) -> Health {
        let about = |sentence: String| format!("{} {sentence}", resource.title);
        match self.state(resource.object()) {
            RolloutState::Complete => Health::Healthy,
            RolloutState::Serving(_) if !must_be_complete => Health::Healthy,
            RolloutState::Serving(why) | RolloutState::UnderWay(why) => {
                pending(Reason::NotRolledOut, about(why))
            }
            RolloutState::Failed(why) => {
                Health::Failing(Trouble::new(Reason::RolloutFailed, about(why)))
            }
        }
    }

    fn rolled_out(self) -> Expectation {
        let note = match self {
            Self::Job => "the Job is complete",
            Self::VolumeClaim => "its volume is bound, and of the size asked for",
            _ => "its rollout is complete, with every new Pod available",
        };
        Expectation::new(Expect::RolledOut, note)
    }
}

impl Family for Workload {
    fn health(&self, resource: ResourceView<'_>) -> Health {
        worst([
            conditions::of_titled(resource.title, resource.tree),
            self.judge(resource, false),
        ])
    }

    fn expect_creation(&self, resource: ResourceView<'_>) -> Expectation {
        if is_suspended(resource.object()) {
            Expectation::stored()
        } else {
            self.rolled_out()
        }
    }

    fn expect_update(&self, update: PlannedUpdate<'_>) -> Expectation {
        match frozen_by(update.after).filter(|_| update.path.is_under(&["spec", "template"])) {
            Some(setting) => {
                Expectation::new(Expect::Never, format!("{setting}, so no Pod is replaced"))
            }
            None if is_suspended(update.after) => Expectation::stored(),
            None => self.rolled_out(),
        }
    }

    fn confirm(&self, resource: ResourceView<'_>, intent: &Intent<'_>) -> Confirmation {
        self.judge(
            resource,
            !intent.was_confirmed && intent.changes_spec(resource.object()),
        )
        .into()
    }
}

fn count(object: &Object, field: &str) -> i64 {
    object.0["status"][field].as_i64().unwrap_or_default()
}

fn wanted_replicas(object: &Object) -> i64 {
    object.0["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn is_suspended(object: &Object) -> bool {
    object.0["spec"]["suspend"] == true
}

/// The setting by which a new Pod template reaches no running Pod.
fn frozen_by(object: &Object) -> Option<&'static str> {
    let spec = &object.0["spec"];
    let partition = spec["updateStrategy"]["rollingUpdate"]["partition"]
        .as_i64()
        .unwrap_or_default();
    if spec["paused"] == true {
        Some("spec.paused is true")
    } else if spec["updateStrategy"]["type"] == "OnDelete" {
        Some("its updateStrategy is OnDelete")
    } else {
        (partition > 0 && partition >= wanted_replicas(object))
            .then_some("its partition covers every replica")
    }
}

/// Once every Pod is new: complete if all are available, and still serving if most are.
fn availability(available: i64, wanted: i64) -> RolloutState {
    let sentence = format!("has {available} of {wanted} Pods available");
    if available >= wanted {
        RolloutState::Complete
    } else if available * 2 > wanted {
        RolloutState::Serving(sentence)
    } else {
        RolloutState::UnderWay(sentence)
    }
}

fn deployment(object: &Object) -> RolloutState {
    let progressing = object.condition("Progressing");
    if let Some(exceeded) =
        progressing.filter(|progressing| progressing.reason == "ProgressDeadlineExceeded")
    {
        return RolloutState::Failed(format!(
            "has exceeded its progress deadline: {}",
            conditions::said(exceeded)
        ));
    }
    let wanted = wanted_replicas(object);
    let [all, updated, available] =
        ["replicas", "updatedReplicas", "availableReplicas"].map(|field| count(object, field));
    let refusal = object
        .condition("ReplicaFailure")
        .filter(|failure| failure.is_true());
    let refusal = refusal
        .map(|failure| format!(": {}", conditions::said(failure)))
        .unwrap_or_default();
    // Old Pods keep a Deployment available, so they must be gone before its Pods are counted.
    if all > updated && frozen_by(object).is_none() {
        return RolloutState::UnderWay(format!(
            "still runs {} old Pods beside {updated} new ones{refusal}",
            all - updated
        ));
    }
    let has_finished_once =
        progressing.is_some_and(|progressing| progressing.reason == "NewReplicaSetAvailable");
    match availability(available, wanted) {
        // An autoscaler may ask for many more Pods at once. Those that ran before still serve.
        RolloutState::UnderWay(why) if has_finished_once && available > 0 => {
            RolloutState::Serving(why + &refusal)
        }
        RolloutState::UnderWay(why) => RolloutState::UnderWay(why + &refusal),
        other => other,
    }
}

fn stateful_set(object: &Object) -> RolloutState {
    let wanted = wanted_replicas(object);
    let partition = object.0["spec"]["updateStrategy"]["rollingUpdate"]["partition"]
        .as_i64()
        .unwrap_or_default();
    let updated = count(object, "updatedReplicas");
    let is_updated = if partition > 0 {
        updated >= wanted.saturating_sub(partition)
    } else {
        object.text("/status/updateRevision") == object.text("/status/currentRevision")
    };
    if !is_updated && frozen_by(object).is_none() {
        return RolloutState::UnderWay(format!(
            "has updated {updated} of {wanted} Pods, of which the last may not be ready"
        ));
    }
    availability(count(object, "readyReplicas"), wanted)
}

fn daemon_set(object: &Object) -> RolloutState {
    let [wanted, running, updated] = [
        "desiredNumberScheduled",
        "currentNumberScheduled",
        "updatedNumberScheduled",
    ]
    .map(|field| count(object, field));
    if updated < running && frozen_by(object).is_none() {
        return RolloutState::UnderWay(format!("has updated {updated} of {wanted} Pods"));
    }
    availability(count(object, "numberAvailable"), wanted)
}

fn job(object: &Object) -> RolloutState {
    let holds = |kind| {
        object
            .condition(kind)
            .filter(|condition| condition.is_true())
    };
    match holds("Failed").or_else(|| holds("FailureTarget")) {
        Some(failed) => RolloutState::Failed(format!("has failed: {}", conditions::said(failed))),
        None if holds("Complete").is_some() || is_suspended(object) => RolloutState::Complete,
        None => RolloutState::Serving("is not complete".to_owned()),
    }
}

fn volume_claim(object: &Object) -> RolloutState {
    let (asked, given) = (
        &object.0["spec"]["resources"]["requests"]["storage"],
        &object.0["status"]["capacity"]["storage"],
    );
    match object.text("/status/phase") {
        Some("Lost") => RolloutState::Failed("has lost its volume".to_owned()),
        Some("Bound") if quantity(given) >= quantity(asked) => RolloutState::Complete,
        Some("Bound") => RolloutState::Serving(format!("has {given} of the {asked} asked for")),
        // Some storage classes bind a volume only for its first Pod.
        _ => RolloutState::Serving("is not bound".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    #[rustfmt::skip]
    fn old_pods_never_vouch_for_a_rollout_and_scaling_never_counts_against_one() {
        use Workload::*;
        let progressing = |reason: &str| json!([{"type": "Progressing", "status": "True", "reason": reason}]);
        let holds = |kind: &str| json!([{"type": kind, "status": "True"}]);
        let size = json!({"resources": {"requests": {"storage": "2048Mi"}}});
        let table = [
            (Deployment, json!({}), json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}), "under way"),
            (Deployment, json!({}), json!({"replicas": 2, "updatedReplicas": 1, "availableReplicas": 1}), "under way"),
            (Deployment, json!({}), json!({"replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}), "complete"),
            (Deployment, json!({"replicas": 0}), json!({}), "complete"),
            (Deployment, json!({}), json!({"conditions": progressing("ProgressDeadlineExceeded")}), "failed"),
            (Deployment, json!({}), json!({"observedGeneration": 1, "conditions": progressing("ProgressDeadlineExceeded")}), "under way"),
            (Deployment, json!({"replicas": 9}), json!({"replicas": 9, "updatedReplicas": 9, "availableReplicas": 2, "conditions": progressing("NewReplicaSetAvailable")}), "serving"),
            (Deployment, json!({}), json!({"replicas": 1, "updatedReplicas": 1, "conditions": progressing("NewReplicaSetAvailable")}), "under way"),
            (StatefulSet, json!({}), json!({"readyReplicas": 1, "currentRevision": "a", "updateRevision": "b"}), "under way"),
            (StatefulSet, json!({}), json!({"readyReplicas": 1, "currentRevision": "b", "updateRevision": "b"}), "complete"),
            (StatefulSet, json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}}), json!({"readyReplicas": 3, "updatedReplicas": 1, "updateRevision": "b"}), "complete"),
            (DaemonSet, json!({}), json!({"desiredNumberScheduled": 3, "currentNumberScheduled": 3, "updatedNumberScheduled": 2, "numberAvailable": 3}), "under way"),
            (DaemonSet, json!({}), json!({"desiredNumberScheduled": 4, "currentNumberScheduled": 3, "updatedNumberScheduled": 3, "numberAvailable": 3}), "serving"),
            (Job, json!({}), json!({}), "serving"),
            (Job, json!({}), json!({"conditions": holds("Complete")}), "complete"),
            (Job, json!({}), json!({"conditions": holds("Failed")}), "failed"),
            (VolumeClaim, size.clone(), json!({"phase": "Bound", "capacity": {"storage": "1Gi"}}), "serving"),
            (VolumeClaim, size.clone(), json!({"phase": "Bound", "capacity": {"storage": "2Gi"}}), "complete"),
            (VolumeClaim, size, json!({"phase": "Lost"}), "failed"),
        ];
        for (row, (workload, spec, status, expected)) in table.into_iter().enumerate() {
            let mut object = json!({"metadata": {"generation": 2}, "spec": spec, "status": {"observedGeneration": 2}});
            json_patch::merge(&mut object["status"], &status);
            let state = match workload.state(&Object(object)) {
                RolloutState::Complete => "complete",
                RolloutState::Serving(_) => "serving",
                RolloutState::UnderWay(_) => "under way",
                RolloutState::Failed(_) => "failed",
            };
            assert_eq!(state, expected, "row {row}");
        }
    }
}
