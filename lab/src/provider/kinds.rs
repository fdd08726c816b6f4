//! The provider's CRDs, in Crossplane's cluster-scoped and namespaced styles.

use serde_json::{Value, json};

use crate::kubernetes::crd::{self, open_object, strings};

pub const KINDS: [&str; 3] = ["Instance", "NetworkRule", "Bucket"];

pub fn group(namespaced: bool) -> &'static str {
    if namespaced {
        "db.m.lab.example.org"
    } else {
        "db.lab.example.org"
    }
}

pub fn api_version(namespaced: bool) -> String {
    format!("{}/v1", group(namespaced))
}

pub fn definitions() -> Vec<Value> {
    KINDS
        .iter()
        .flat_map(|kind| [definition(kind, false), definition(kind, true)])
        .collect()
}

fn definition(kind: &str, namespaced: bool) -> Value {
    let mut spec = json!({"type": "object", "required": ["forProvider"], "properties": {
        "forProvider": parameters(kind),
        "managementPolicies": {"type": "array", "items": {"type": "string"}, "default": ["*"]},
        "writeConnectionSecretToRef": strings(if namespaced { &["name"] } else { &["name", "namespace"] }, &[]),
    }});
    if !namespaced {
        spec["properties"]["deletionPolicy"] =
            json!({"type": "string", "enum": ["Delete", "Orphan"], "default": "Delete"});
    }
    let status = json!({"type": "object", "properties": {"atProvider": open_object(), "conditions": crd::conditions()}});
    let version = crd::version("v1", spec, status, crd::health_columns());
    crd::definition(
        group(namespaced),
        crd::names(kind),
        "managed",
        namespaced,
        vec![version],
    )
}

fn parameters(kind: &str) -> Value {
    match kind {
        "Instance" => json!({"type": "object", "properties": {
            "identifier": {"type": "string"},
            "engineVersion": {"type": "string"},
            "region": {"type": "string"},
            "storageGB": {"type": "integer", "minimum": 1},
            "backupRetentionDays": {"type": "integer"},
            "restoreFrom": {"type": "string"},
            "tags": {"type": "object", "additionalProperties": {"type": "string"}},
        }}),
        "NetworkRule" => json!({"type": "object", "required": ["instance"], "properties": {
            "instance": {"type": "string"},
            "cidrs": {"type": "array", "items": {"type": "string"}},
        }}),
        _ => open_object(),
    }
}
