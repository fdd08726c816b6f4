//! What the stand-in and real Crossplane have in common.

pub mod real;

use serde_json::{Value, json};

pub const NAMESPACE: &str = "crossplane-system";
pub const API: &str = "apiextensions.crossplane.io/v1";
pub const PACKAGE_API: &str = "pkg.crossplane.io/v1";
pub const COMPOSITION_LABEL: &str = "crossplane.io/composition-name";
pub const KEY_ANNOTATION: &str = "crossplane.io/composition-resource-name";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Version {
    #[value(name = "1.20")]
    V1_20,
    #[value(name = "2")]
    V2,
}

/// How a claim's spec reaches its XR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Syncer {
    ServerSide,
    ClientSide,
}

/// The part of a claim or XR that holds Crossplane's own fields.
pub fn machinery(object: &Value) -> &Value {
    object["spec"].get("crossplane").unwrap_or(&object["spec"])
}

/// A paused FunctionRevision for a function that already runs, which spares Crossplane its package manager.
pub fn function_revision(name: &str, port: u16, version: Version) -> Value {
    let mut revision = json!({
        "apiVersion": PACKAGE_API, "kind": "FunctionRevision",
        "metadata": {
            "name": format!("{name}-1"),
            "labels": {"pkg.crossplane.io/package": name},
            "annotations": {"crossplane.io/paused": "true"},
        },
        "spec": {"desiredState": "Active", "revision": 1, "image": format!("registry.example.org/lab/{name}:v1.0.0")},
        "status": {"endpoint": format!("dns:///localhost:{port}")},
    });
    if version == Version::V2 {
        revision["status"]["capabilities"] = json!(["composition"]);
    }
    revision
}

/// The roles that Crossplane's RBAC manager, which the lab does not run, makes for an XRD or a provider.
pub fn aggregated_roles(prefix: &str, groups: &[&str], tenant_facing: bool) -> [Value; 2] {
    let role = |suffix: &str, targets: &[&str], verbs: &[&str]| {
        let targets = targets
            .iter()
            .filter(|target| tenant_facing || !target.starts_with("ns-"));
        let labels: Value = targets
            .map(|target| (format!("rbac.crossplane.io/aggregate-to-{target}"), "true"))
            .collect();
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
            "metadata": {"name": format!("crossplane:{prefix}:aggregate-to-{suffix}"), "labels": labels},
            "rules": [{"apiGroups": groups, "resources": ["*"], "verbs": verbs}],
        })
    };
    [
        role("view", &["view", "ns-view"], &["get", "list", "watch"]),
        role(
            "edit",
            &["edit", "ns-edit", "admin", "ns-admin", "crossplane"],
            &["*"],
        ),
    ]
}
