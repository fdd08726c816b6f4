//! CompositionRevisions, and the Function packages that they call.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::catalog::EXTENSIONS;
use crate::{
    api::{
        reference::{Kind, RevisionRef},
        text::digest,
    },
    cluster::access::{ApiError, Reader},
    model::object::Object,
};

pub const COMPOSITION_LABEL: &str = "crossplane.io/composition-name";
pub const PACKAGE_LABEL: &str = "pkg.crossplane.io/package";

pub fn composition_kind() -> Kind {
    Kind::new(EXTENSIONS, "Composition")
}

pub(crate) fn function_kind() -> Kind {
    Kind::new("pkg.crossplane.io/v1", "Function")
}

pub fn revision_kind() -> Kind {
    Kind::new(EXTENSIONS, "CompositionRevision")
}

#[derive(Clone, Debug, PartialEq)]
pub struct Revision {
    pub object: Object,
    pub reference: RevisionRef,
}

impl Revision {
    pub fn new(object: Object) -> Self {
        let number = object.0["spec"]["revision"]
            .as_u64()
            .and_then(|number| number.try_into().ok())
            .unwrap_or(0);
        let reference = RevisionRef {
            name: object.name().to_owned(),
            revision: number,
            digest: digest(&behaviour(&object)),
        };
        Self { object, reference }
    }

    pub async fn get(cluster: &dyn Reader, name: &str) -> Result<Option<Self>, ApiError> {
        Ok(cluster
            .get(&revision_kind().named(None, name))
            .await?
            .map(Self::new))
    }

    /// A Composition's revisions, oldest first.
    pub async fn of(cluster: &dyn Reader, composition: &str) -> Result<Vec<Self>, ApiError> {
        let objects = cluster
            .list(
                &revision_kind(),
                None,
                &format!("{COMPOSITION_LABEL}={composition}"),
            )
            .await?;
        let mut revisions: Vec<Self> = objects.into_iter().map(Self::new).collect();
        revisions.sort_by_key(|revision| revision.reference.revision);
        Ok(revisions)
    }

    pub fn name(&self) -> &str {
        &self.reference.name
    }

    pub fn composition(&self) -> &str {
        self.object.label(COMPOSITION_LABEL).unwrap_or_default()
    }

    /// The composite kind that it composes.
    pub fn composes(&self) -> Kind {
        Kind::deserialize(&self.object.0["spec"]["compositeTypeRef"]).unwrap_or_default()
    }

    pub fn is_pipeline(&self) -> bool {
        self.object.text("/spec/mode") == Some("Pipeline")
    }

    /// The Functions that its pipeline names.
    pub(crate) fn functions(&self) -> impl Iterator<Item = &str> {
        super::stamp::called(&self.object).filter(|_| self.is_pipeline())
    }

    /// The revision that would follow this one if only the code of its functions changed.
    pub(crate) fn republished(&self) -> Self {
        let mut object = self.object.clone();
        let name = format!("{}-candidate", self.composition());
        object.0["metadata"] = json!({"name": name, "labels": self.object.labels()});
        object.0["spec"]["revision"] = self.reference.revision.saturating_add(1).into();
        Self::new(object)
    }

    /// The package of each Function that the pipeline names and that has an active revision.
    pub async fn function_packages(
        &self,
        cluster: &dyn Reader,
    ) -> Result<BTreeMap<String, String>, ApiError> {
        if self.functions().next().is_none() {
            return Ok(BTreeMap::new());
        }
        let mut active = active_functions(cluster).await?;
        let called = self
            .functions()
            .filter_map(|name| active.remove_entry(name));
        Ok(called
            .map(|(name, function)| {
                (
                    name,
                    function.text("/spec/image").unwrap_or_default().to_owned(),
                )
            })
            .collect())
    }
}

/// The active FunctionRevision of each Function. Like Crossplane, this takes the first where there are several.
pub async fn active_functions(cluster: &dyn Reader) -> Result<BTreeMap<String, Object>, ApiError> {
    let revisions = match cluster
        .list(
            &Kind::new("pkg.crossplane.io/v1", "FunctionRevision"),
            None,
            "",
        )
        .await
    {
        Err(ApiError::UnknownKind(_)) => {
            cluster
                .list(
                    &Kind::new("pkg.crossplane.io/v1beta1", "FunctionRevision"),
                    None,
                    "",
                )
                .await?
        }
        other => other?,
    };
    let active = revisions
        .into_iter()
        .rev()
        .filter(|revision| revision.text("/spec/desiredState") == Some("Active"));
    Ok(active
        .filter_map(|revision| Some((revision.label(PACKAGE_LABEL)?.to_owned(), revision)))
        .collect())
}

/// The spec, less the number and the one default that only Crossplane 1.x adds.
pub fn behaviour(revision: &Object) -> Value {
    let mut spec = revision.0["spec"].clone();
    if let Some(fields) = spec.as_object_mut() {
        fields.remove("revision");
        let store = "publishConnectionDetailsWithStoreConfigRef";
        if fields.get(store) == Some(&json!({"name": "default"})) {
            fields.remove(store);
        }
    }
    spec
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_ignores_name_number_and_crossplane_version_but_not_the_pipeline() {
        let digest = |name: &str, spec: Value| {
            Revision::new(Object(json!({"metadata": {"name": name}, "spec": spec})))
                .reference
                .digest
        };
        let on_two = digest(
            "a",
            json!({"revision": 9, "mode": "Pipeline", "pipeline": [{"step": "x"}]}),
        );
        let on_one = json!({"revision": 2, "mode": "Pipeline", "pipeline": [{"step": "x"}],
            "publishConnectionDetailsWithStoreConfigRef": {"name": "default"}});
        assert_eq!(on_two, digest("b", on_one));
        assert_ne!(
            on_two,
            digest(
                "a",
                json!({"revision": 9, "mode": "Pipeline", "pipeline": [{"step": "y"}]})
            )
        );
    }
}
