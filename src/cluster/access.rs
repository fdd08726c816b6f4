//! The Kubernetes API as revroll uses it. Reading and writing are separate, so a planner cannot write.

use std::collections::BTreeMap;

use async_trait::async_trait;
use k8s_openapi::api::core::v1::Secret;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::projection::Outline;
use crate::{
    api::reference::{Kind, ObjectRef},
    model::object::Object,
};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ApiError {
    /// The API server answered, and said no.
    #[error("{message}")]
    Refused { code: u16, message: String },
    /// The API server does not serve this kind.
    #[error("the cluster does not serve {} {}", .0.api_version, .0.kind)]
    UnknownKind(Kind),
    /// No usable answer. A write may or may not have happened.
    #[error("{0}")]
    Unavailable(String),
    /// An object is not what its kind promises.
    #[error("{0}")]
    Malformed(String),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// The object changed since it was read, or already exists.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    pub fn is_forbidden(&self) -> bool {
        self.code() == Some(403)
    }

    /// An apply with an unknown field or a wrong type gets HTTP 500, which no retry will change.
    pub fn is_schema_mismatch(&self) -> bool {
        self.to_string()
            .contains("failed to create typed patch object")
    }

    /// Whether the same request may well succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::Refused { code: 401 | 408..=410 | 429 | 500.., .. })
    }
}

/// A kind that the cluster does not serve has no objects.
pub(crate) fn if_served<T: Default>(answer: Result<T, ApiError>) -> Result<T, ApiError> {
    match answer {
        Err(ApiError::UnknownKind(_)) => Ok(T::default()),
        other => other,
    }
}

/// How the API server serves a kind.
#[derive(Clone, Debug, PartialEq)]
pub struct Served {
    pub plural: String,
    pub namespaced: bool,
}

/// Every read goes to the API server, and shows every write that was stored before it began.
#[async_trait]
pub trait Reader: Send + Sync {
    async fn served(&self, kind: &Kind) -> Result<Served, ApiError>;

    /// The object of that name, whatever its UID. A cluster-scoped kind ignores the namespace.
    async fn get(&self, object: &ObjectRef) -> Result<Option<Object>, ApiError>;

    /// Every match, in one namespace or in all. `selector` is a label selector, or empty.
    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<Vec<Object>, ApiError>;

    /// As `list`, but hands over each object as it arrives, so that a long list need not fit in memory.
    async fn for_each(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &str,
        visit: &mut (dyn FnMut(Object) + Send),
    ) -> Result<(), ApiError> {
        self.list(kind, namespace, selector)
            .await?
            .into_iter()
            .for_each(visit);
        Ok(())
    }

    /// As `for_each`, for a caller that reads only what is in `outline`. The rest may be left out.
    async fn skim(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        _outline: Outline,
        visit: &mut (dyn FnMut(Object) + Send),
    ) -> Result<(), ApiError> {
        self.for_each(kind, namespace, "", visit).await
    }

    /// A hint that about `count` objects of this kind are going to be read one by one.
    fn expect_gets(&self, _kind: &Kind, _count: u64) {}

    /// A JSON document that is no object, such as `/openapi/v3`.
    async fn document(&self, path: &str) -> Result<Value, ApiError>;

    /// What a forced server-side apply as `manager` would store. Nothing is stored.
    async fn dry_run_apply(&self, object: &Object, manager: &str) -> Result<Object, ApiError>;
}

#[async_trait]
pub trait Writer: Send + Sync {
    async fn create(&self, object: &Object) -> Result<Object, ApiError>;

    /// Fails with a conflict unless the stored object has this one's resource version.
    async fn replace(&self, object: &Object) -> Result<Object, ApiError>;

    /// As `replace`, for the status subresource.
    async fn replace_status(&self, object: &Object) -> Result<Object, ApiError>;

    /// A JSON merge patch. Put `metadata.uid` and `metadata.resourceVersion` in it to guard it.
    async fn merge(&self, object: &ObjectRef, patch: &Value) -> Result<Object, ApiError>;

    /// Deletes the object that has this UID, and its dependents in the background. Already gone is success.
    async fn delete(&self, object: &ObjectRef) -> Result<(), ApiError>;
}

/// A Secret's values by key. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Default, PartialEq)]
pub struct SecretData(pub BTreeMap<String, Vec<u8>>);

impl dyn Writer + '_ {
    /// As `merge`, for one of revroll's own kinds.
    pub(crate) async fn merge_typed<K: DeserializeOwned>(
        &self,
        object: &ObjectRef,
        patch: &Value,
    ) -> Result<K, ApiError> {
        typed(&self.merge(object, patch).await?)
    }
}

impl dyn Reader + '_ {
    /// The object, unless it is gone or another has taken its name.
    pub async fn get_same(&self, object: &ObjectRef) -> Result<Option<Object>, ApiError> {
        Ok(self
            .get(object)
            .await?
            .filter(|found| found.uid() == object.uid))
    }

    pub async fn get_typed<K>(
        &self,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<K>, ApiError>
    where
        K: kube::Resource<DynamicType = ()> + DeserializeOwned,
    {
        self.get(&Kind::of::<K>().named(namespace, name))
            .await?
            .as_ref()
            .map(typed)
            .transpose()
    }

    /// Every match in all namespaces. One malformed object fails the list, since leaving it out would be a guess.
    pub async fn list_typed<K>(&self, selector: &str) -> Result<Vec<K>, ApiError>
    where
        K: kube::Resource<DynamicType = ()> + DeserializeOwned,
    {
        self.list(&Kind::of::<K>(), None, selector)
            .await?
            .iter()
            .map(typed)
            .collect()
    }

    /// As `list_typed`, with a reading of the caller's. Each object is dropped as soon as that is made.
    pub(crate) async fn list_as<T: Send>(
        &self,
        kind: &Kind,
        selector: &str,
        mut read: impl FnMut(Object) -> Result<T, ApiError> + Send,
    ) -> Result<Vec<T>, ApiError> {
        let (mut all, mut failure) = (Vec::new(), None);
        let mut visit = |object: Object| match read(object) {
            Ok(item) => all.push(item),
            Err(error) => drop(failure.get_or_insert(error)),
        };
        self.for_each(kind, None, selector, &mut visit).await?;
        failure.map_or(Ok(all), Err)
    }

    /// The runs or fleets of one Composition, or of all, with the runs that move claims to it. One that does not parse is
    /// left out only if it never started.
    pub(crate) async fn list_runs<K>(&self, composition: Option<&str>) -> Result<Vec<K>, ApiError>
    where
        K: kube::Resource<DynamicType = ()> + DeserializeOwned,
    {
        let mut runs = Vec::new();
        for object in self.list(&Kind::of::<K>(), None, "").await? {
            let its = object
                .text("/spec/composition")
                .or(object.text("/spec/template/composition"));
            let destination = object.text("/spec/target/composition");
            match typed(&object) {
                _ if composition
                    .zip(its)
                    .is_some_and(|(wanted, its)| wanted != its && Some(wanted) != destination) => {}
                Ok(run) => runs.push(run),
                Err(error) if object.text("/status/startedAt").is_some() => return Err(error),
                Err(_) => {}
            }
        }
        Ok(runs)
    }

    pub async fn secret(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Option<SecretData>, ApiError> {
        let secret: Option<Secret> = self.get_typed(Some(namespace), name).await?;
        Ok(secret.map(|secret| {
            SecretData(
                secret
                    .data
                    .into_iter()
                    .flatten()
                    .map(|(key, value)| (key, value.0))
                    .collect(),
            )
        }))
    }
}

pub fn typed<K: DeserializeOwned>(object: &Object) -> Result<K, ApiError> {
    object.parse().map_err(|problem| {
        ApiError::Malformed(format!(
            "{} {}: {problem}",
            object.kind().kind,
            object.name()
        ))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{api::rollout::RevisionRollout, cluster::fixtures::Stored};

    #[tokio::test]
    async fn a_started_run_that_does_not_parse_is_an_error_for_its_composition() {
        let run = |composition: &str, status: Value| {
            json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RevisionRollout",
            "metadata": {"name": composition}, "spec": {"composition": composition, "target": {}, "timeout": "soon"}, "status": status})
        };
        let cluster = Stored::of([
            run("started", json!({"startedAt": "2026-01-01T00:00:00Z"})),
            run("refused", json!({})),
        ]);
        let cluster: &dyn Reader = &cluster;
        for composition in [Some("started"), None] {
            let error = cluster
                .list_runs::<RevisionRollout>(composition)
                .await
                .unwrap_err();
            assert!(
                error.to_string().starts_with("RevisionRollout started: "),
                "{error}"
            );
        }
        assert_eq!(
            cluster.list_runs::<RevisionRollout>(Some("refused")).await,
            Ok(Vec::new())
        );
    }
}
