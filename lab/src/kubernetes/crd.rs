//! Building CustomResourceDefinitions.

use serde_json::{Value, json};

use super::object::{items, text};

pub fn open_object() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// An object with the given properties, all of them strings.
pub fn strings(required: &[&str], optional: &[&str]) -> Value {
    let properties: Value = required
        .iter()
        .chain(optional)
        .map(|key| (*key, json!({"type": "string"})))
        .collect();
    json!({"type": "object", "required": required, "properties": properties})
}

pub fn conditions() -> Value {
    let mut condition = strings(
        &["type", "status", "reason", "lastTransitionTime"],
        &["message"],
    );
    condition["properties"]["observedGeneration"] = json!({"type": "integer", "format": "int64"});
    json!({"type": "array", "items": condition, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]})
}

pub fn column(name: &str, path: &str) -> Value {
    json!({"name": name, "type": "string", "jsonPath": path})
}

pub fn health_columns() -> Vec<Value> {
    ["Synced", "Ready"]
        .map(|kind| {
            column(
                kind,
                &format!(".status.conditions[?(@.type=='{kind}')].status"),
            )
        })
        .into()
}

/// A served and stored version with a status subresource.
pub fn version(name: &str, spec: Value, status: Value, columns: Vec<Value>) -> Value {
    json!({
        "name": name, "served": true, "storage": true, "subresources": {"status": {}}, "additionalPrinterColumns": columns,
        "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec, "status": status}}},
    })
}

pub fn names(kind: &str) -> Value {
    json!({"kind": kind, "plural": format!("{}s", kind.to_lowercase())})
}

pub fn definition(
    group: &str,
    mut names: Value,
    category: &str,
    namespaced: bool,
    versions: Vec<Value>,
) -> Value {
    names["categories"] = items(&names["categories"])
        .iter()
        .cloned()
        .chain([json!(category)])
        .collect();
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{group}", text(&names["plural"]))},
        "spec": {
            "group": group, "names": names, "versions": versions,
            "scope": if namespaced { "Namespaced" } else { "Cluster" },
        },
    })
}
