//! An untyped client for the API server.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result};
use axum::http::{Method, Request};
use kube::{
    api::{ApiResource, DynamicObject, GroupVersionKind},
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::object::{
    Ref, SecretData, base64, connection_secret, contains, controlled_by, items, secret_data, text,
};
use crate::sync::lock;

const JSON: &str = "application/json";
const APPLY: &str = "application/apply-patch+yaml";

/// Where a kind is served.
#[derive(Clone)]
pub struct Served {
    plural: String,
    pub namespaced: bool,
}

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    /// The user agent, after which the server names the field manager of plain updates.
    agent: &'static str,
    kinds: Arc<Mutex<HashMap<(String, String), Served>>>,
    connections: Arc<Semaphore>,
}

/// The HTTP status with which the API server refused a request.
pub fn refusal(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<Refused>().map(|refused| refused.code)
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Refused {
    code: u16,
    message: String,
}

/// When a CRD changes, the handler of its old schema turns requests away unread, with these words.
fn met_a_retired_handler(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<Refused>()
        .is_some_and(|refused| refused.message.contains("apiserver is shutting down"))
}

fn root(api_version: &str) -> String {
    format!(
        "/{}/{api_version}",
        if api_version.contains('/') {
            "apis"
        } else {
            "api"
        }
    )
}

fn query(key: &str, value: &str) -> String {
    url::form_urlencoded::Serializer::new(String::new())
        .append_pair(key, value)
        .finish()
}

fn unless_missing<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if refusal(&error) == Some(404) => Ok(None),
        other => other.map(Some),
    }
}

impl Api {
    pub async fn connect(kubeconfig: &Path, agent: &'static str) -> Result<Self> {
        let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
        let mut config =
            kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        config.default_retry = false;
        config.disable_compression = true;
        config.proxy_url = None;
        Ok(Self {
            client: config.try_into()?,
            agent,
            kinds: Arc::default(),
            connections: Arc::new(Semaphore::new(8)),
        })
    }

    pub async fn send(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> Result<String> {
        for _ in 0..20 {
            match self
                .send_once(method.clone(), path, content_type, body)
                .await
            {
                Err(error) if met_a_retired_handler(&error) => {
                    tokio::time::sleep(Duration::from_millis(100)).await
                }
                outcome => return outcome,
            }
        }
        self.send_once(method, path, content_type, body).await
    }

    async fn send_once(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> Result<String> {
        let request = Request::builder().method(method).uri(path);
        let request = request
            .header("content-type", content_type)
            .header("user-agent", self.agent);
        let request = request.body(
            body.map(serde_json::to_vec)
                .transpose()?
                .unwrap_or_default(),
        )?;
        let _connection = self.connections.acquire().await?;
        match tokio::time::timeout(Duration::from_secs(90), self.client.request_text(request))
            .await?
        {
            Err(kube::Error::Api(status)) => Err(Refused {
                code: status.code,
                message: status.message,
            }
            .into()),
            other => Ok(other?),
        }
    }

    async fn json(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> Result<Value> {
        Ok(serde_json::from_str(
            &self.send(method, path, content_type, body).await?,
        )?)
    }

    pub async fn served(&self, api_version: &str, kind: &str) -> Result<Served> {
        let key = (api_version.to_owned(), kind.to_owned());
        if let Some(served) = lock(&self.kinds).get(&key) {
            return Ok(served.clone());
        }
        let list = unless_missing(self.json(Method::GET, &root(api_version), JSON, None).await)?
            .unwrap_or_default();
        let entry = items(&list["resources"])
            .iter()
            .find(|entry| entry["kind"] == kind && !text(&entry["name"]).contains('/'))
            .with_context(|| format!("no matches for kind {kind:?} in version {api_version:?}"))?;
        let served = Served {
            plural: text(&entry["name"]).into(),
            namespaced: entry["namespaced"] == true,
        };
        lock(&self.kinds).insert(key, served.clone());
        Ok(served)
    }

    pub async fn watchable(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<kube::Api<DynamicObject>> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let plural = self.served(api_version, kind).await?.plural;
        let resource = ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(group, version, kind),
            &plural,
        );
        Ok(kube::Api::all_with(self.client.clone(), &resource))
    }

    async fn collection(&self, of: &Ref) -> Result<String> {
        let Served { plural, namespaced } = self.served(&of.api_version, &of.kind).await?;
        let scoped = namespaced && !of.namespace.is_empty();
        let scope = if scoped {
            format!("/namespaces/{}", of.namespace)
        } else {
            String::new()
        };
        Ok(format!("{}{scope}/{plural}", root(&of.api_version)))
    }

    async fn at(
        &self,
        method: Method,
        of: &Ref,
        suffix: &str,
        content: &str,
        body: Option<&Value>,
    ) -> Result<Value> {
        self.json(
            method,
            &format!("{}/{}{suffix}", self.collection(of).await?, of.name),
            content,
            body,
        )
        .await
    }

    pub async fn get(&self, of: &Ref) -> Result<Value> {
        self.at(Method::GET, of, "", JSON, None).await
    }

    pub async fn find(&self, of: &Ref) -> Result<Option<Value>> {
        unless_missing(self.get(of).await)
    }

    pub async fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        labels: &str,
    ) -> Result<Vec<Value>> {
        let collection = self
            .collection(&Ref::new(api_version, kind, "").within(namespace))
            .await?;
        let path = format!("{collection}?{}", query("labelSelector", labels));
        let mut objects: Vec<Value> = serde_json::from_value(
            self.json(Method::GET, &path, JSON, None).await?["items"].take(),
        )?;
        // Lists of built-in kinds leave these out.
        for object in &mut objects {
            object["apiVersion"] = json!(api_version);
            object["kind"] = json!(kind);
        }
        Ok(objects)
    }

    pub async fn create(&self, object: &Value) -> Result<Value> {
        self.json(
            Method::POST,
            &self.collection(&Ref::of(object)).await?,
            JSON,
            Some(object),
        )
        .await
    }

    pub async fn post(&self, of: &Ref, subresource: &str, body: &Value) -> Result<Value> {
        self.at(Method::POST, of, subresource, JSON, Some(body))
            .await
    }

    /// Replaces the object or a subresource such as `/status` if it differs from `stored`, and loads the reply into both.
    pub async fn save(
        &self,
        stored: &mut Value,
        edited: &mut Value,
        subresource: &str,
    ) -> Result<()> {
        let differs = |part: &&str| stored[part] != edited[part];
        let parts: &[&str] = if subresource.is_empty() {
            &["metadata", "spec"]
        } else {
            &["status"]
        };
        if parts.iter().any(differs) {
            *stored = self
                .at(
                    Method::PUT,
                    &Ref::of(edited),
                    subresource,
                    JSON,
                    Some(edited),
                )
                .await?;
            edited.clone_from(stored);
        }
        Ok(())
    }

    pub async fn merge(&self, of: &Ref, subresource: &str, patch: &Value) -> Result<Value> {
        self.at(
            Method::PATCH,
            of,
            subresource,
            "application/merge-patch+json",
            Some(patch),
        )
        .await
    }

    /// A forced server-side apply.
    pub async fn apply(&self, object: &Value, subresource: &str, manager: &str) -> Result<Value> {
        let suffix = format!(
            "{subresource}?force=true&{}",
            query("fieldManager", manager)
        );
        self.at(
            Method::PATCH,
            &Ref::of(object),
            &suffix,
            APPLY,
            Some(object),
        )
        .await
    }

    /// What [`Api::apply`] would store.
    pub async fn rehearse(&self, object: &Value, manager: &str) -> Result<Value> {
        let suffix = format!("?dryRun=All&force=true&{}", query("fieldManager", manager));
        self.at(
            Method::PATCH,
            &Ref::of(object),
            &suffix,
            APPLY,
            Some(object),
        )
        .await
    }

    /// Deletes with `Background` or `Foreground` propagation. A missing object is no error.
    pub async fn delete(&self, of: &Ref, propagation: &str) -> Result<()> {
        let options = json!({"propagationPolicy": propagation});
        unless_missing(self.at(Method::DELETE, of, "", JSON, Some(&options)).await).map(drop)
    }

    /// The content of an object's connection Secret; empty if it has none yet.
    pub async fn connection_details(&self, object: &Value) -> Result<SecretData> {
        let Some(secret) = connection_secret(object) else {
            return Ok(SecretData::new());
        };
        Ok(secret_data(&self.find(&secret).await?.unwrap_or_default()))
    }

    /// Merges keys into the connection Secret of `owner`, so that dropped ones linger. Says whether it wrote.
    pub async fn publish_connection(&self, owner: &Value, details: &SecretData) -> Result<bool> {
        let Some(target) = connection_secret(owner) else {
            return Ok(false);
        };
        let mut secret = target.stub();
        secret["type"] = json!("connection.crossplane.io/v1alpha1");
        secret["metadata"]["ownerReferences"] = controlled_by(owner);
        secret["data"] = details
            .iter()
            .map(|(key, value)| (key, base64(value.clone())))
            .collect();
        match self.find(&target).await? {
            Some(stored) if contains(&stored, &secret) => return Ok(false),
            Some(_) => self.merge(&target, "", &secret).await?,
            None => self.create(&secret).await?,
        };
        Ok(true)
    }
}
