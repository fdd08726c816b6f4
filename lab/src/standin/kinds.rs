//! Loose CRDs for Crossplane's own kinds, with the defaults that differ between its versions.

use serde_json::{Value, json};

use crate::{
    crossplane::Version,
    kubernetes::crd::{self, column, open_object},
};

const GROUP: &str = "apiextensions.crossplane.io";

/// An open object with defaults for some of its fields.
fn defaulting(defaults: Value) -> Value {
    let property = |default: &Value| {
        let mut schema = if default.is_object() {
            open_object()
        } else {
            json!({"type": "string"})
        };
        schema["default"] = default.clone();
        schema
    };
    let mut schema = open_object();
    schema["properties"] = crate::kubernetes::object::entries(&defaults)
        .map(|(key, value)| (key, property(value)))
        .collect();
    schema
}

fn version(name: &str, spec: Value) -> Value {
    let mut version = crd::version(name, spec, open_object(), Vec::new());
    version["schema"]["openAPIV3Schema"]["x-kubernetes-preserve-unknown-fields"] = json!(true);
    version
}

fn kind(group: &str, kind: &str, versions: Vec<Value>) -> Value {
    crd::definition(
        group,
        crd::names(kind),
        "crossplane",
        kind == "Usage" && group != GROUP,
        versions,
    )
}

pub fn definitions(crossplane: Version) -> Vec<Value> {
    let xrd = |name: &str, scope: Option<&str>| {
        let mut defaults = json!({"defaultCompositionUpdatePolicy": "Automatic", "defaultCompositeDeletePolicy": "Background"});
        if let Some(scope) = scope {
            defaults["scope"] = json!(scope);
        }
        let mut version = version(name, defaulting(defaults));
        version["storage"] = json!(name == "v1");
        version
    };
    let (xrd_versions, composition) = match crossplane {
        Version::V1_20 => (
            vec![xrd("v1", None)],
            json!({"mode": "Resources", "publishConnectionDetailsWithStoreConfigRef": {"name": "default"}}),
        ),
        Version::V2 => (
            vec![
                xrd("v1", Some("LegacyCluster")),
                xrd("v2", Some("Namespaced")),
            ],
            json!({"mode": "Pipeline"}),
        ),
    };
    let mut xrds = kind(GROUP, super::XRD, xrd_versions);
    xrds["spec"]["names"]["shortNames"] = json!(["xrd", "xrds"]);
    let mut revision = version("v1", defaulting(composition.clone()));
    revision["additionalPrinterColumns"] = json!([column("Revision", ".spec.revision")]);
    let mut all = vec![
        xrds,
        kind(
            GROUP,
            "Composition",
            vec![version("v1", defaulting(composition))],
        ),
        kind(GROUP, "CompositionRevision", vec![revision]),
        kind(
            GROUP,
            "EnvironmentConfig",
            vec![version("v1beta1", open_object())],
        ),
        kind(GROUP, "Usage", vec![version("v1beta1", open_object())]),
        kind(
            "pkg.crossplane.io",
            "Function",
            vec![version("v1", open_object())],
        ),
        kind(
            "pkg.crossplane.io",
            "FunctionRevision",
            vec![version("v1", open_object())],
        ),
    ];
    if crossplane == Version::V2 {
        all.extend(["Usage", "ClusterUsage"].map(|name| {
            kind(
                "protection.crossplane.io",
                name,
                vec![version("v1beta1", open_object())],
            )
        }));
    }
    all
}
