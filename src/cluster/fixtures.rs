//! A cluster for unit tests that only get objects by name, or list a whole kind.

use async_trait::async_trait;
use serde_json::Value;

use super::access::{ApiError, Reader, Served};
use crate::{
    api::reference::{Kind, ObjectRef},
    model::object::Object,
};

pub(crate) struct Stored(Vec<Object>);

impl Stored {
    pub fn of(objects: impl IntoIterator<Item = Value>) -> Self {
        Self(objects.into_iter().map(Object).collect())
    }
}

fn unsupported<T>() -> Result<T, ApiError> {
    Err(ApiError::Unavailable(
        "this cluster only gets objects by name".to_owned(),
    ))
}

#[async_trait]
impl Reader for Stored {
    async fn get(&self, wanted: &ObjectRef) -> Result<Option<Object>, ApiError> {
        let found = self.0.iter().find(|object| {
            object.kind() == wanted.kind()
                && object.name() == wanted.name
                && object
                    .namespace()
                    .is_none_or(|own| wanted.namespace.as_deref() == Some(own))
        });
        Ok(found.cloned())
    }

    async fn served(&self, _: &Kind) -> Result<Served, ApiError> {
        unsupported()
    }

    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<Vec<Object>, ApiError> {
        if namespace.is_some() || !selector.is_empty() {
            return unsupported();
        }
        Ok(self
            .0
            .iter()
            .filter(|object| object.kind() == *kind)
            .cloned()
            .collect())
    }

    async fn document(&self, _: &str) -> Result<Value, ApiError> {
        unsupported()
    }

    async fn dry_run_apply(&self, _: &Object, _: &str) -> Result<Object, ApiError> {
        unsupported()
    }
}
