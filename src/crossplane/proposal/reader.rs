//! Reads a cluster through objects that are not in it yet.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use crate::{
    api::reference::{Kind, ObjectRef},
    cluster::access::{ApiError, Reader, Served},
    model::object::Object,
};

pub(super) struct ProposedReader {
    pub cluster: Arc<dyn Reader>,
    /// The kinds that proposed XRDs define, which the cluster may not serve yet.
    pub served: Vec<(Kind, Served)>,
    /// All of them are cluster-scoped.
    pub objects: Vec<Object>,
}

impl ProposedReader {
    /// A kind that is only proposed has no objects.
    fn or_none<T: Default>(&self, answer: Result<T, ApiError>) -> Result<T, ApiError> {
        match answer {
            Err(ApiError::UnknownKind(kind))
                if self.served.iter().any(|(proposed, _)| *proposed == kind) =>
            {
                Ok(T::default())
            }
            other => other,
        }
    }

    fn proposed(&self, kind: &Kind, name: &str) -> Option<&Object> {
        self.objects
            .iter()
            .find(|object| object.name() == name && object.kind().same_as(kind))
    }
}

#[async_trait]
impl Reader for ProposedReader {
    async fn served(&self, kind: &Kind) -> Result<Served, ApiError> {
        match self.served.iter().find(|(proposed, _)| proposed == kind) {
            Some((_, served)) => Ok(served.clone()),
            None => self.cluster.served(kind).await,
        }
    }

    async fn get(&self, object: &ObjectRef) -> Result<Option<Object>, ApiError> {
        match self.proposed(&object.kind(), &object.name) {
            Some(proposed) => Ok(Some(proposed.clone())),
            None => self.or_none(self.cluster.get(object).await),
        }
    }

    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<Vec<Object>, ApiError> {
        let mut found = self.or_none(self.cluster.list(kind, namespace, selector).await)?;
        found.retain(|object| self.proposed(kind, object.name()).is_none());
        let proposed = self
            .objects
            .iter()
            .filter(|object| object.kind().same_as(kind) && object.has_labels(selector));
        found.extend(proposed.cloned());
        Ok(found)
    }

    async fn document(&self, path: &str) -> Result<Value, ApiError> {
        self.cluster.document(path).await
    }

    async fn dry_run_apply(&self, object: &Object, manager: &str) -> Result<Object, ApiError> {
        self.cluster.dry_run_apply(object, manager).await
    }
}
