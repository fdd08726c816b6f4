//! An XR's composed resources: finding, naming, applying and deleting them.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Pass;
use crate::{
    crossplane::{KEY_ANNOTATION, Version, machinery},
    host::pki::random_token,
    kubernetes::{
        api::refusal,
        object::{
            Ref, controlled_by, controller_of, entries, items, name, namespace, remove, sha256,
            text,
        },
    },
};

pub const ROOT_LABEL: &str = "crossplane.io/composite";
pub const CLAIM_LABELS: [&str; 2] = ["crossplane.io/claim-name", "crossplane.io/claim-namespace"];

/// By their key in the pipeline's output.
pub type Resources = BTreeMap<String, Value>;

pub fn references(resources: &Resources, with_namespaces: bool) -> Vec<Value> {
    let mut all: Vec<_> = resources.values().map(Ref::of).collect();
    all.sort();
    let reference = |of: Ref| {
        let mut reference = json!({"apiVersion": of.api_version, "kind": of.kind, "name": of.name});
        if with_namespaces && !of.namespace.is_empty() {
            reference["namespace"] = json!(of.namespace);
        }
        reference
    };
    all.into_iter().map(reference).collect()
}

impl Pass<'_> {
    pub(super) async fn observe(&self) -> Result<Resources> {
        let (xr, mut observed) = (&self.object, Resources::new());
        for reference in items(&machinery(xr)["resourceRefs"]) {
            let of = Ref::from_field(reference, namespace(xr));
            let namespaced = self.api.served(&of.api_version, &of.kind).await?.namespaced;
            // A legacy XR's references have no namespace, so it cannot find a namespaced resource again.
            if namespaced && of.namespace.is_empty() {
                continue;
            }
            let Some(resource) = self.controller.find(&of).await? else {
                continue;
            };
            if controller_of(&resource).is_none_or(|owner| owner["uid"] == xr["metadata"]["uid"]) {
                let key = resource["metadata"]["annotations"][KEY_ANNOTATION].as_str();
                observed.insert(
                    key.with_context(|| format!("{of} has no {KEY_ANNOTATION} annotation"))?
                        .into(),
                    resource,
                );
            }
        }
        Ok(observed)
    }

    /// Gives the pipeline's resources their names, labels and owner.
    pub(super) async fn render(&self, desired: &Value, observed: &Resources) -> Result<Resources> {
        let (xr, mut resources) = (&self.object, Resources::new());
        for (key, entry) in entries(desired) {
            let mut resource = entry["resource"].clone();
            remove(&mut resource, "status");
            let served = self
                .api
                .served(text(&resource["apiVersion"]), text(&resource["kind"]))
                .await;
            let namespaced = served
                .with_context(|| format!("cannot apply composed resource {key:?}"))?
                .namespaced;
            ensure!(
                namespaced || namespace(xr).is_empty(),
                "cannot apply cluster scoped composed resource {key:?} for a namespaced composite resource"
            );
            self.identify(key, &mut resource["metadata"], observed.get(key));
            if !namespaced {
                remove(&mut resource["metadata"], "namespace");
            }
            resources.insert(key.clone(), resource);
        }
        Ok(resources)
    }

    fn identify(&self, key: &str, metadata: &mut Value, live: Option<&Value>) {
        let (xr, labels) = (&self.object, &self.object["metadata"]["labels"]);
        metadata["annotations"][KEY_ANNOTATION] = json!(key);
        metadata["ownerReferences"] = controlled_by(xr);
        for label in CLAIM_LABELS.into_iter().chain([ROOT_LABEL]) {
            if labels[label].is_string() || self.core.version == Version::V1_20 {
                metadata["labels"][label] = json!(text(&labels[label]));
            }
        }
        // The key is the identity: what the function now calls an existing resource does not matter.
        for field in ["name", "namespace", "generateName"] {
            if let Some(value) = live.and_then(|live| live["metadata"].get(field)) {
                metadata[field] = value.clone();
            }
        }
        if !namespace(xr).is_empty() {
            metadata["namespace"] = json!(namespace(xr));
        }
        if metadata["generateName"].is_null() {
            metadata["generateName"] = json!(format!("{}-", text(&labels[ROOT_LABEL])));
        }
        if metadata["name"].is_null() {
            let prefix = text(&metadata["generateName"]);
            metadata["name"] = json!(match self.core.version {
                Version::V1_20 => format!("{prefix:.58}{:.5}", random_token()),
                Version::V2 => {
                    let hash = sha256(&format!("{}{key}", text(&xr["metadata"]["uid"])));
                    format!("{:.50}-{hash:.12}", prefix.trim_end_matches('-'))
                }
            });
        }
    }

    pub(super) async fn collect(&self, resource: &Value) -> Result<()> {
        let labels: Value = CLAIM_LABELS
            .into_iter()
            .chain([ROOT_LABEL])
            .map(|label| (label, Value::Null))
            .collect();
        self.api
            .merge(
                &Ref::of(resource),
                "",
                // Crossplane updates the copy in its cache, so it deletes nothing on the word of a stale one.
&json!({"metadata": {"labels": labels, "resourceVersion": resource["metadata"]["resourceVersion"]}}),
            )
            .await?;
        let propagation = if self.core.version == Version::V2 {
            "Foreground"
        } else {
            "Background"
        };
        self.api.delete(&Ref::of(resource), propagation).await
    }

    /// Returns the keys of those that the API server called invalid. Any other error ends the pass halfway.
    pub(super) async fn apply_resources(
        &self,
        resources: &Resources,
        observed: &Resources,
    ) -> Result<Vec<String>> {
        let (xr, group) = (&self.object, text(&self.xrd["spec"]["group"]));
        let identity = sha256(&format!("{}{}.{group}", name(xr), text(&xr["kind"])));
        let (manager, mut rejected) = (
            format!("apiextensions.crossplane.io/composed/{identity}"),
            Vec::new(),
        );
        for (key, resource) in resources {
            self.controller
                .watch(text(&resource["apiVersion"]), text(&resource["kind"]));
            match self
                .core
                .apply(self.api, resource, observed.get(key), &manager)
                .await
            {
                Ok(_) => {}
                Err(error) if refusal(&error) == Some(422) => rejected.push(key.clone()),
                Err(error) => {
                    return Err(error.context(format!(
                        "cannot compose resources: cannot apply composed resource {key:?}"
                    )));
                }
            }
        }
        Ok(rejected)
    }
}
