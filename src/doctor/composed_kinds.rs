//! Finds the kinds that the cluster's composites compose, and where.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::{
    api::reference::{Kind, ObjectRef},
    cluster::{
        access::{ApiError, Reader},
        projection::Outline,
    },
    crossplane::catalog::{Catalog, Layout},
    model::object::Object,
};

const NAMES: Outline = Outline::Only(&[("name", Outline::Whole), ("namespace", Outline::Whole)]);
const REFERENCES: Outline = Outline::Only(&[
    ("metadata", NAMES),
    (
        "spec",
        Outline::Only(&[
            ("resourceRefs", Outline::Whole),
            (
                "crossplane",
                Outline::Only(&[("resourceRefs", Outline::Whole)]),
            ),
        ]),
    ),
]);
/// A manifest can be a Secret, so nothing else of it is kept.
const MANIFEST: Outline = Outline::Only(&[
    ("apiVersion", Outline::Whole),
    ("kind", Outline::Whole),
    ("metadata", NAMES),
]);
const WRAPPED: Outline = Outline::Only(&[
    ("metadata", NAMES),
    (
        "spec",
        Outline::Only(&[("forProvider", Outline::Only(&[("manifest", MANIFEST)]))]),
    ),
]);

/// The namespaces that each kind's objects are in. The empty one stands for none.
pub(super) type KindsInUse = BTreeMap<Kind, BTreeSet<String>>;

#[derive(Default)]
pub(super) struct ComposedKinds {
    pub direct: KindsInUse,
    /// provider-kubernetes Objects, without UIDs.
    wrappers: BTreeSet<ObjectRef>,
}

impl ComposedKinds {
    /// Every composite is read, so one that is nested in another is too.
    pub async fn load(cluster: &dyn Reader, catalog: &Catalog) -> Result<Self, ApiError> {
        let mut found = Self::default();
        for xrd in &catalog.xrds {
            let mut note = |composite: Object| found.note(&composite, xrd.layout);
            none_if_unserved(
                cluster
                    .skim(&xrd.composite, None, REFERENCES, &mut note)
                    .await,
            )?;
        }
        Ok(found)
    }

    fn note(&mut self, composite: &Object, layout: Layout) {
        let listed = layout.fields(composite)["resourceRefs"].as_array();
        for entry in listed.into_iter().flatten() {
            let Ok(kind) = Kind::deserialize(entry) else {
                continue;
            };
            let namespace = composite.namespace().or(entry["namespace"].as_str());
            if let Some(name) = entry["name"].as_str().filter(|_| is_wrapper(&kind)) {
                self.wrappers.insert(kind.named(namespace, name));
            }
            add(&mut self.direct, kind, namespace);
        }
    }

    /// What the composed provider-kubernetes Objects hold.
    pub async fn wrapped(&self, cluster: &dyn Reader) -> Result<KindsInUse, ApiError> {
        let mut wrapped = KindsInUse::new();
        for kind in self.direct.keys().filter(|kind| is_wrapper(kind)) {
            let mut note = |object: Object| {
                if self
                    .wrappers
                    .contains(&kind.named(object.namespace(), object.name()))
                {
                    let manifest = Object(object.0["spec"]["forProvider"]["manifest"].clone());
                    add(
                        &mut wrapped,
                        manifest.kind(),
                        manifest.namespace().or(object.namespace()),
                    );
                }
            };
            none_if_unserved(cluster.skim(kind, None, WRAPPED, &mut note).await)?;
        }
        Ok(wrapped)
    }
}

/// Resources mode leaves an empty reference for a template that it has not composed.
fn add(kinds: &mut KindsInUse, kind: Kind, namespace: Option<&str>) {
    if !kind.api_version.is_empty() && !kind.kind.is_empty() {
        kinds
            .entry(kind)
            .or_default()
            .insert(namespace.unwrap_or_default().to_owned());
    }
}

fn is_wrapper(kind: &Kind) -> bool {
    kind.kind == "Object"
        && matches!(
            kind.group(),
            "kubernetes.crossplane.io" | "kubernetes.m.crossplane.io"
        )
}

/// A kind that is not served has no objects.
fn none_if_unserved(listed: Result<(), ApiError>) -> Result<(), ApiError> {
    match listed {
        Err(ApiError::UnknownKind(_)) => Ok(()),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use serde::de::DeserializeSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn references_are_found_in_either_layout_with_their_namespace() {
        let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "a", "namespace": "named"});
        let object = json!({"apiVersion": "kubernetes.m.crossplane.io/v1alpha1", "kind": "Object", "name": "b"});
        let unfilled = json!({"apiVersion": "", "kind": "", "name": ""});
        let legacy = json!({"spec": {"resourceRefs": [deployment, unfilled, {}]}});
        let modern = json!({"metadata": {"namespace": "own"}, "spec": {"crossplane": {"resourceRefs": [deployment, object]}}});
        let mut found = ComposedKinds::default();
        for (composite, layout) in [(legacy, Layout::Legacy), (modern, Layout::Modern)] {
            found.note(&Object(REFERENCES.deserialize(composite).unwrap()), layout);
        }
        let direct = found
            .direct
            .iter()
            .map(|(kind, namespaces)| format!("{} {namespaces:?}", kind.kind));
        assert_eq!(
            Vec::from_iter(direct),
            [r#"Deployment {"named", "own"}"#, r#"Object {"own"}"#]
        );
        assert_eq!(
            Vec::from_iter(found.wrappers.iter().map(ToString::to_string)),
            ["own/b"]
        );
    }
}
