//! How resources look while they start or change, and once they run. A plan shows a pipeline both.

use serde_json::{Value, json};

use super::{cloudnative_pg, object, replacements::Replacements};
use crate::model::{field_path::FieldPath, object::Object};

/// What a new object's own controller will report, apart from Ready and Synced. `address` stands for one that it gets.
pub(crate) fn status_once_running(new: &Object, address: &str) -> Value {
    if let Some(mut inner) = object::inner(new).filter(|inner| inner.0.is_object()) {
        inner.0["status"] = status_once_running(&inner, address);
        return json!({"atProvider": {"manifest": inner.0}});
    }
    let (kind, spec) = (new.kind(), &new.0["spec"]);
    let count = |field: &str| spec[field].as_i64().unwrap_or(1);
    let conditions = |kinds: &[&str]| -> Value {
        kinds
            .iter()
            .map(|kind| json!({"type": kind, "status": "True"}))
            .collect()
    };
    let balancer = json!({"loadBalancer": {"ingress": [{"hostname": address, "ip": address}]}});
    match (kind.group(), kind.kind.as_str()) {
        ("apps", "Deployment" | "StatefulSet" | "ReplicaSet") => {
            let all = count("replicas");
            json!({
                "conditions": conditions(&["Available", "Progressing"]),
                "replicas": all, "readyReplicas": all, "availableReplicas": all, "updatedReplicas": all, "currentReplicas": all,
                "currentRevision": address, "updateRevision": address,
            })
        }
        ("apps", "DaemonSet") => {
            json!({"desiredNumberScheduled": 1, "currentNumberScheduled": 1, "updatedNumberScheduled": 1, "numberReady": 1, "numberAvailable": 1})
        }
        ("batch", "Job") => {
            json!({"conditions": conditions(&["Complete"]), "succeeded": count("completions")})
        }
        ("", "Pod") => json!({"phase": "Running", "conditions": conditions(&["Ready"])}),
        ("", "PersistentVolumeClaim") => {
            json!({"phase": "Bound", "capacity": spec["resources"]["requests"]})
        }
        ("", "Namespace") => json!({"phase": "Active"}),
        ("", "Service") if spec["type"] == "LoadBalancer" => balancer,
        ("networking.k8s.io", "Ingress") => balancer,
        ("postgresql.cnpg.io", "Cluster") => {
            json!({"phase": cloudnative_pg::HEALTHY, "instances": count("instances"), "readyInstances": count("instances")})
        }
        _ => json!({}),
    }
}

/// What a workload reports in place of its usual counts while its Pods are replaced.
pub(crate) fn status_while_replacing_pods(workload: &Object) -> Option<Value> {
    let kind = workload.kind();
    let fewer = workload.0["status"]["readyReplicas"]
        .as_i64()
        .map(|ready| ready - 1)
        .filter(|ready| *ready > 0);
    match (kind.group(), kind.kind.as_str()) {
        ("apps", "Deployment") if workload.text("/spec/strategy/type") == Some("Recreate") => {
            Some(json!({
                "conditions": [{"type": "Available", "status": "False"}], "updatedReplicas": null, "readyReplicas": null, "availableReplicas": null,
            }))
        }
        ("apps", "Deployment") => Some(json!({"updatedReplicas": null})),
        ("apps", "StatefulSet") => Some(
            json!({"updatedReplicas": null, "readyReplicas": fewer, "availableReplicas": fewer.unwrap_or(0)}),
        ),
        _ => None,
    }
}

pub(super) fn with_defaults(mut resource: Object) -> Object {
    for (path, default) in built_in_defaults(&resource) {
        if path.get(&resource.0).is_none() {
            path.set(&mut resource.0, default);
        }
    }
    resource
}

/// Whether its provider is known to leave Ready true all through an update.
pub(crate) fn stays_ready(resource: &Object) -> bool {
    let kind = resource.kind();
    let is_ready_once_applied = resource
        .text("/spec/readiness/policy")
        .is_none_or(|policy| policy == "SuccessfulCreate");
    Replacements::of(&kind).is_some()
        || [".sql.crossplane.io", ".sql.m.crossplane.io"]
            .iter()
            .any(|ending| kind.group().ends_with(ending))
        || (object::inner(resource).is_some() && is_ready_once_applied)
}

/// The defaults that no schema at hand has: a built-in kind's are in the API server's code.
pub(crate) fn built_in_defaults(resource: &Object) -> Vec<(FieldPath, Value)> {
    let kind = resource.kind();
    let pod = json!({"spec": {"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler", "terminationGracePeriodSeconds": 30}});
    let spec = match (kind.group(), kind.kind.as_str()) {
        ("apps", "Deployment") => {
            let mut spec = json!({"replicas": 1, "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600, "strategy": {"type": "RollingUpdate"}, "template": pod});
            if resource.text("/spec/strategy/type") != Some("Recreate") {
                spec["strategy"]["rollingUpdate"] =
                    json!({"maxSurge": "25%", "maxUnavailable": "25%"});
            }
            spec
        }
        ("apps", "StatefulSet") => json!({
            "replicas": 1, "revisionHistoryLimit": 10, "podManagementPolicy": "OrderedReady", "updateStrategy": {"type": "RollingUpdate"},
            "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"}, "template": pod,
        }),
        ("apps", "DaemonSet") => {
            json!({"revisionHistoryLimit": 10, "updateStrategy": {"type": "RollingUpdate"}, "template": pod})
        }
        ("apps", "ReplicaSet") => json!({"replicas": 1, "template": pod}),
        ("batch", "Job") => json!({"backoffLimit": 6, "parallelism": 1, "suspend": false}),
        ("batch", "CronJob") => {
            json!({"concurrencyPolicy": "Allow", "suspend": false, "successfulJobsHistoryLimit": 3, "failedJobsHistoryLimit": 1})
        }
        ("autoscaling", "HorizontalPodAutoscaler") => json!({"minReplicas": 1}),
        ("", "Service") => json!({"type": "ClusterIP", "sessionAffinity": "None"}),
        ("", "PersistentVolumeClaim") => json!({"volumeMode": "Filesystem"}),
        ("postgresql.cnpg.io", "Cluster") => json!({"postgresUID": 26, "postgresGID": 26}),
        ("", "Secret") => return vec![(FieldPath::of(&["type"]), json!("Opaque"))],
        _ => return Vec::new(),
    };
    FieldPath::of(&["spec"])
        .leaves(&spec)
        .into_iter()
        .map(|(path, value)| (path, value.clone()))
        .collect()
}
