//! Providers' CRDs, in Crossplane's cluster-scoped and namespaced styles.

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
    let own =
        json!({"spec": {"forProvider": parameters(kind)}, "status": {"atProvider": open_object()}});
    managed(group(namespaced), "v1", kind, namespaced, &own)
}

/// Adds what every managed resource has to a kind's own fields under `spec` and `status`.
fn managed(group: &str, version: &str, kind: &str, namespaced: bool, own: &Value) -> Value {
    let mut spec = json!({"type": "object", "required": ["forProvider"], "properties": {
        "managementPolicies": {"type": "array", "items": {"type": "string"}, "default": ["*"]},
        "writeConnectionSecretToRef": strings(if namespaced { &["name"] } else { &["name", "namespace"] }, &[]),
    }});
    if !namespaced {
        spec["properties"]["deletionPolicy"] =
            json!({"type": "string", "enum": ["Delete", "Orphan"], "default": "Delete"});
    }
    let mut status = json!({"type": "object", "properties": {"conditions": crd::conditions()}});
    json_patch::merge(&mut spec["properties"], &own["spec"]);
    json_patch::merge(&mut status["properties"], &own["status"]);
    let version = crd::version(version, spec, status, crd::health_columns());
    crd::definition(
        group,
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

/// A kind of a real provider, in `<prefix>.<domain>` and, namespaced, in `<prefix>.m.<domain>`.
pub struct Served<'a> {
    pub kind: &'a str,
    pub prefix: &'a str,
    pub domain: &'a str,
    pub cluster_version: &'a str,
    pub namespaced_version: &'a str,
}

impl Served<'_> {
    pub fn api_version(&self, namespaced: bool) -> String {
        format!("{}/{}", self.group(namespaced), self.version(namespaced))
    }

    fn group(&self, namespaced: bool) -> String {
        let scope = if namespaced { ".m" } else { "" };
        format!("{}{scope}.{}", self.prefix, self.domain)
    }

    fn version(&self, namespaced: bool) -> &str {
        if namespaced {
            self.namespaced_version
        } else {
            self.cluster_version
        }
    }

    /// `own` gives the kind's own fields under `spec` and `status`, for the namespaced style or the other.
    pub fn definitions(&self, own: impl Fn(bool) -> Value) -> Vec<Value> {
        let definition = |namespaced: bool| {
            let mut own = own(namespaced);
            let mut config = strings(&["name"], if namespaced { &["kind"] } else { &[] });
            config["default"] = json!({"name": "default"});
            if namespaced {
                config["default"]["kind"] = json!("ClusterProviderConfig");
            }
            own["spec"]["providerConfigRef"] = config;
            // Real CRDs declare this, and no provider sets it.
            own["status"]["observedGeneration"] = json!({"type": "integer", "format": "int64"});
            let (group, version) = (self.group(namespaced), self.version(namespaced));
            managed(&group, version, self.kind, namespaced, &own)
        };
        vec![definition(false), definition(true)]
    }
}
