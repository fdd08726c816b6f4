//! A `Reader` and `Writer` whose calls wait until the simulation serves them, and again until it answers.

use std::sync::{Arc, mpsc};

use async_trait::async_trait;
use futures::channel::oneshot;
use revroll::{
    api::reference::{Kind, ObjectRef},
    decide::object::Object,
    observe::cluster::{ApiError, Reader, Served, Writer},
};
use serde_json::Value;

use crate::api::{Answer, Request, kind_of};

pub struct Call {
    pub request: Request,
    pub reply: oneshot::Sender<Answer>,
}

pub struct Client(pub mpsc::Sender<Call>);

impl Client {
    async fn call(&self, request: Request) -> Result<Vec<Object>, ApiError> {
        let (reply, answer) = oneshot::channel();
        self.0
            .send(Call { request, reply })
            .expect("the simulation outlives its clients");
        let objects = answer
            .await
            .unwrap_or_else(|_| Err(ApiError::Unavailable("the request timed out".into())))?;
        Ok(objects.into_iter().map(Arc::unwrap_or_clone).collect())
    }

    async fn write(&self, request: Request) -> Result<Object, ApiError> {
        Ok(self
            .call(request)
            .await?
            .pop()
            .expect("a write answers with its object"))
    }
}

#[async_trait]
impl Reader for Client {
    async fn served(&self, kind: &Kind) -> Result<Served, ApiError> {
        let served = Served {
            plural: "snapshots".to_owned(),
            namespaced: false,
        };
        (kind.kind == crate::crossplane::SNAPSHOT)
            .then_some(served)
            .ok_or_else(|| ApiError::UnknownKind(kind.clone()))
    }

    async fn get(&self, object: &ObjectRef) -> Result<Option<Object>, ApiError> {
        Ok(self.call(Request::Get(object.clone())).await?.pop())
    }

    async fn list(
        &self,
        kind: &Kind,
        _: Option<&str>,
        selector: &str,
    ) -> Result<Vec<Object>, ApiError> {
        self.call(Request::List(kind.clone(), selector.to_owned()))
            .await
    }

    async fn document(&self, path: &str) -> Result<Value, ApiError> {
        panic!("only the real inspector reads {path}")
    }

    async fn dry_run_apply(&self, _: &Object, _: &str) -> Result<Object, ApiError> {
        panic!("only the real inspector makes dry runs")
    }
}

#[async_trait]
impl Writer for Client {
    async fn create(&self, object: &Object) -> Result<Object, ApiError> {
        // Nothing reads events, so they would only make schedules longer.
        if kind_of(object) == "Event" {
            return Ok(object.clone());
        }
        self.write(Request::Create(object.clone())).await
    }

    async fn replace(&self, object: &Object) -> Result<Object, ApiError> {
        self.write(Request::Replace(object.clone())).await
    }

    async fn replace_status(&self, object: &Object) -> Result<Object, ApiError> {
        self.write(Request::ReplaceStatus(object.clone())).await
    }

    async fn merge(&self, object: &ObjectRef, patch: &Value) -> Result<Object, ApiError> {
        self.write(Request::Merge(object.clone(), patch.clone()))
            .await
    }

    async fn delete(&self, object: &ObjectRef) -> Result<(), ApiError> {
        self.call(Request::Delete(object.clone())).await.map(drop)
    }
}
