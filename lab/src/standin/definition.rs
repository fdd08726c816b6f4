//! From an XRD to the CRDs of its XR and claim.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::StandIn;
use crate::{
    crossplane::Version,
    kubernetes::{
        controller::Controller,
        crd::{self, strings},
        object::{Condition, controlled_by, entries, is_deleting, items, remove, text},
    },
    sync::lock,
};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Claim,
    Composite,
}

/// Legacy XRs keep Crossplane's fields in `spec`, publish connection Secrets, and may have claims.
pub fn is_legacy(xrd: &Value) -> bool {
    matches!(xrd["spec"]["scope"].as_str(), None | Some("LegacyCluster"))
}

impl StandIn {
    pub(super) async fn define(&self, controller: &Arc<Controller>, mut xrd: Value) -> Result<()> {
        if is_deleting(&xrd) {
            return Ok(());
        }
        let (api, mut stored, shared) = (&controller.api, xrd.clone(), Arc::new(xrd.clone()));
        let spec = &shared["spec"];
        let current = items(&spec["versions"])
            .iter()
            .find(|version| version["referenceable"] == true);
        let current = current.context("no version is referenceable")?;
        let api_version = format!("{}/{}", text(&spec["group"]), text(&current["name"]));
        let roles = [
            (Role::Composite, "names", "Established"),
            (Role::Claim, "claimNames", "Offered"),
        ];
        for (role, names, condition) in roles
            .into_iter()
            .filter(|(_, names, _)| spec[names].is_object())
        {
            let kind = text(&spec[names]["kind"]);
            self.apply(
                api,
                &self.crd(&shared, role, &spec[names]),
                None,
                "crossplane",
            )
            .await?;
            api.served(&api_version, kind).await?;
            lock(&self.xrds).insert((api_version.clone(), kind.into()), shared.clone());
            controller.watch(&api_version, kind);
            let reason = if role == Role::Claim {
                "WatchingCompositeResourceClaim"
            } else {
                "WatchingCompositeResource"
            };
            Condition::new(condition, true, reason).set(&mut xrd);
        }
        api.save(&mut stored, &mut xrd, "/status").await
    }

    fn crd(&self, xrd: &Value, role: Role, names: &Value) -> Value {
        let versions = items(&xrd["spec"]["versions"]).iter().map(|given| {
            let part = |name: &str, added: Value| {
                let mut schema = given["schema"]["openAPIV3Schema"]["properties"][name].clone();
                drop_extensions(&mut schema);
                schema["type"] = json!("object");
                if name == "status" {
                    remove(&mut schema, "x-kubernetes-preserve-unknown-fields");
                }
                entries(&added)
                    .for_each(|(key, property)| schema["properties"][key] = property.clone());
                schema
            };
            let (spec, status) = (
                part("spec", spec_fields(xrd, role)),
                part("status", self.status_fields()),
            );
            let mut version =
                crd::version(text(&given["name"]), spec, status, crd::health_columns());
            version["served"] = given["served"].clone();
            version["storage"] = json!(given["referenceable"] == true);
            version
        });
        let category = if role == Role::Claim {
            "claim"
        } else {
            "composite"
        };
        let namespaced = role == Role::Claim || xrd["spec"]["scope"] == "Namespaced";
        let mut crd = crd::definition(
            text(&xrd["spec"]["group"]),
            names.clone(),
            category,
            namespaced,
            versions.collect(),
        );
        crd["metadata"]["ownerReferences"] = controlled_by(xrd);
        crd
    }

    fn status_fields(&self) -> Value {
        let mut conditions = crd::conditions();
        if self.version == Version::V1_20 {
            remove(&mut conditions["items"]["properties"], "observedGeneration");
        }
        json!({"conditions": conditions})
    }
}

fn spec_fields(xrd: &Value, role: Role) -> Value {
    let labels = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let selector = json!({"type": "object", "required": ["matchLabels"], "properties": {"matchLabels": labels}});
    let mut fields = json!({
        "compositionRef": strings(&["name"], &[]),
        "compositionSelector": selector,
        "compositionRevisionRef": strings(&["name"], &[]),
        "compositionRevisionSelector": selector,
        "compositionUpdatePolicy": {"type": "string", "enum": ["Automatic", "Manual"]},
    });
    if role == Role::Claim {
        fields["resourceRef"] = strings(&["apiVersion", "kind", "name"], &[]);
        fields["writeConnectionSecretToRef"] = strings(&["name"], &[]);
        fields["compositeDeletePolicy"] =
            json!({"type": "string", "default": xrd["spec"]["defaultCompositeDeletePolicy"]});
        return fields;
    }
    fields["compositionUpdatePolicy"]["default"] =
        xrd["spec"]["defaultCompositionUpdatePolicy"].clone();
    let optional: &[&str] = if xrd["spec"]["scope"] == "Cluster" {
        &["name", "namespace"]
    } else {
        &["name"]
    };
    fields["resourceRefs"] = json!({"type": "array", "x-kubernetes-list-type": "atomic", "items": strings(&["apiVersion", "kind"], optional)});
    if !is_legacy(xrd) {
        return json!({"crossplane": {"type": "object", "properties": fields}});
    }
    fields["claimRef"] = strings(&["apiVersion", "kind", "namespace", "name"], &[]);
    fields["writeConnectionSecretToRef"] = strings(&["name", "namespace"], &[]);
    fields
}

/// Crossplane reads a schema into a Go type, which has no room for extensions other than Kubernetes's own.
fn drop_extensions(schema: &mut Value) {
    if let Some(fields) = schema.as_object_mut() {
        fields.retain(|key, _| !key.starts_with("x-") || key.starts_with("x-kubernetes-"));
        fields.values_mut().for_each(drop_extensions);
    }
}
