//! An XRD that is not applied yet, and what Crossplane would make of it.

use serde_json::{Value, json};

use crate::{
    cluster::access::Served,
    crossplane::{catalog::Xrd, subject::MACHINERY},
    model::{field_path::FieldPath, object::Object, problem::Problem},
};

/// What Crossplane adds to the status of every composite resource.
const STATUS_MACHINERY: [&str; 4] = [
    "conditions",
    "connectionDetails",
    "claimConditionTypes",
    "crossplane",
];

#[derive(Clone, Debug)]
pub(crate) struct ProposedXrd {
    pub xrd: Xrd,
    pub(super) object: Object,
}

impl ProposedXrd {
    pub fn read(manifest: &Object) -> Result<Self, Problem> {
        let mut object = manifest.clone();
        // The two API versions differ in this default.
        if object.kind().api_version.ends_with("/v2") && object.text("/spec/scope").is_none() {
            FieldPath::of(&["spec", "scope"]).set(&mut object.0, "Namespaced".into());
        }
        let xrd = Xrd::read(&object).ok_or_else(|| {
            Problem::new(
                "spec",
                "needs a group, names.kind, and one version with `referenceable: true`",
            )
        })?;
        Ok(Self { xrd, object })
    }

    pub fn served(&self) -> Served {
        Served {
            plural: self
                .object
                .text("/spec/names/plural")
                .unwrap_or_default()
                .to_owned(),
            namespaced: self.object.text("/spec/scope") == Some("Namespaced"),
        }
    }

    /// Its composite's CRD, as far as a plan reads one. Crossplane's own fields accept anything.
    pub(super) fn crd(&self) -> Object {
        let open = json!({"x-kubernetes-preserve-unknown-fields": true});
        let section = |fields: &[&str]| {
            let properties: Value = fields.iter().map(|field| (*field, open.clone())).collect();
            json!({"type": "object", "properties": properties})
        };
        let mut schema = json!({"type": "object", "properties": {
            "apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"},
            "spec": section(&MACHINERY), "status": section(&STATUS_MACHINERY),
        }});
        if self.xrd.schema.is_object() {
            json_patch::merge(&mut schema, &self.xrd.schema);
        }
        let version = self.xrd.composite.api_version.rsplit('/').next();
        Object(json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": self.xrd.name},
            "spec": {"versions": [{"name": version, "schema": {"openAPIV3Schema": schema}}]},
        }))
    }
}
