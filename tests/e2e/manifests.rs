//! Workloads and managed resources, with only what each needs to run.

use crate::support::*;

pub const MISSING_TAG: &str = "no-such-tag";

pub fn merged(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

/// The container of every workload here.
pub fn web(tag: &str) -> Value {
    json!({"name": "web", "image": format!("registry.example.org/web:{tag}")})
}

/// A Deployment or StatefulSet of one replica, or a DaemonSet.
pub fn workload(kind: &str, name: &str, container: Value) -> Value {
    let labels = json!({"app": name});
    json!({
        "apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    })
}

/// A Deployment whose Pods never start, and which soon says so.
pub fn stuck_deployment(name: &str) -> Value {
    let deadline = json!({"spec": {"progressDeadlineSeconds": 3}});
    merged(workload("Deployment", name, web(MISSING_TAG)), deadline)
}

pub fn container(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]["containers"][0]
}

/// Whether every Pod is of the current template, and ready.
pub fn is_rolled_out(workload: &Value) -> bool {
    let status = &workload["status"];
    let (wanted, counts) = if workload["kind"] == "DaemonSet" {
        (
            &json!(1),
            [
                "currentNumberScheduled",
                "updatedNumberScheduled",
                "numberAvailable",
            ],
        )
    } else {
        (
            &workload["spec"]["replicas"],
            ["replicas", "updatedReplicas", "availableReplicas"],
        )
    };
    status["observedGeneration"] == workload["metadata"]["generation"]
        && counts.iter().all(|count| status[count] == *wanted)
}

/// A namespaced Object of provider-kubernetes.
pub fn object(namespace: &str, manifest: Value) -> Value {
    Lab::shared().start_provider_kubernetes();
    let manifest = merged(manifest, json!({"metadata": {"namespace": namespace}}));
    json!({"apiVersion": "kubernetes.m.crossplane.io/v1alpha1", "kind": "Object", "spec": {"forProvider": {"manifest": manifest}}})
}

/// A namespaced Release of provider-helm, which makes a Deployment of the same name.
pub fn release(name: &str, settings: Value) -> Value {
    release_in(Lab::shared(), name, settings)
}

pub fn release_in(lab: &Lab, name: &str, settings: Value) -> Value {
    let repository = lab.start_provider_helm();
    let chart = json!({"chart": {"repository": repository, "name": "web", "version": "1.0.0"}, "skipCreateNamespace": settings["namespace"].is_null()});
    json!({
        "apiVersion": "helm.m.crossplane.io/v1beta1", "kind": "Release", "metadata": {"name": name},
        "spec": {"forProvider": merged(chart, settings)},
    })
}

fn aws(service: &str, kind: &str, settings: Value) -> Value {
    Lab::shared().aws();
    json!({
        "apiVersion": format!("{service}.aws.m.upbound.io/v1beta1"), "kind": kind,
        "spec": {"forProvider": merged(json!({"region": "eu-west-1"}), settings)},
    })
}

/// A namespaced RDS instance, which leaves `applyImmediately` unset as most Compositions do.
pub fn instance(settings: Value) -> Value {
    let usual = json!({
        "engine": "postgres", "engineVersion": "15.4", "instanceClass": "db.t4g.small",
        "allocatedStorage": 20, "storageType": "gp2", "backupRetentionPeriod": 7,
    });
    aws("rds", "Instance", merged(usual, settings))
}

pub fn parameter_group(parameters: &[(&str, &str)]) -> Value {
    let parameter = |(name, value): &(&str, &str)| json!({"name": name, "value": value});
    let parameters: Value = parameters.iter().map(parameter).collect();
    aws(
        "rds",
        "ParameterGroup",
        json!({"family": "postgres15", "parameter": parameters}),
    )
}

pub fn security_group(name: &str, tier: &str) -> Value {
    let metadata = json!({"metadata": {"name": name, "labels": {"tier": tier}}});
    merged(aws("ec2", "SecurityGroup", json!({})), metadata)
}

/// A node group that leaves its size to an autoscaler.
pub fn node_group(settings: Value) -> Value {
    let usual = json!({"clusterName": "main", "scalingConfig": {"minSize": 1, "maxSize": 9}});
    let at_first = json!({"spec": {"initProvider": {"scalingConfig": {"desiredSize": 2}}}});
    merged(aws("eks", "NodeGroup", merged(usual, settings)), at_first)
}

/// The same managed resource in its provider's cluster-scoped group.
pub fn cluster_scoped(resource: Value) -> Value {
    let api_version = match resource["kind"].as_str() {
        Some("Instance") => "rds.aws.upbound.io/v1beta3",
        Some("Object") => "kubernetes.crossplane.io/v1alpha2",
        Some("Release") => "helm.crossplane.io/v1beta1",
        other => panic!("no cluster-scoped version of {other:?} is known"),
    };
    merged(resource, json!({"apiVersion": api_version}))
}

pub fn without_update(resource: Value) -> Value {
    merged(
        resource,
        json!({"spec": {"managementPolicies": ["Observe", "Create", "Delete"]}}),
    )
}

pub fn at_provider(resource: &Value) -> &Value {
    &resource["status"]["atProvider"]
}

pub fn delay(seconds: u64) -> Behaviour {
    Behaviour {
        delay: std::time::Duration::from_secs(seconds),
        ..Behaviour::default()
    }
}
