//! `Reader` and `Writer` over a real API server.

use std::{
    collections::HashMap,
    num::NonZeroU32,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use http::Method;
use serde_json::{Value, json};

use super::{
    access::{ApiError, Reader, Served, Writer},
    projection::Outline,
    rate_limit::Pace,
    retry::past_hiccups,
};
use crate::{
    api::{
        names::FIELD_MANAGER,
        reference::{Kind, ObjectRef},
        text::error_chain,
    },
    model::object::Object,
};

/// The client sets no read timeout of its own.
const DEADLINE: Duration = Duration::from_secs(60);
const REQUESTS_A_SECOND: NonZeroU32 = NonZeroU32::new(500).expect("it is not zero");
const JSON: &str = "application/json";
/// Without strict validation, a patch to a path that the schema lacks is dropped silently.
const WRITE_OPTIONS: [(&str, &str); 2] = [
    ("fieldManager", FIELD_MANAGER),
    ("fieldValidation", "Strict"),
];

pub struct LiveCluster {
    client: kube::Client,
    served: Mutex<HashMap<Kind, Served>>,
    pub(super) pace: Pace,
}

impl LiveCluster {
    pub fn new(client: kube::Client) -> Self {
        Self {
            client,
            served: Mutex::default(),
            pace: Pace::new(REQUESTS_A_SECOND),
        }
    }

    #[must_use]
    pub fn limited_to(self, requests_a_second: Option<NonZeroU32>) -> Self {
        Self {
            pace: requests_a_second.map_or(self.pace, Pace::new),
            ..self
        }
    }

    pub fn client(&self) -> &kube::Client {
        &self.client
    }

    async fn send(
        &self,
        method: Method,
        url: String,
        body: Option<(&str, &Value)>,
    ) -> Result<Value, ApiError> {
        let is_read = method == Method::GET;
        let request = http::Request::builder().method(method).uri(url);
        let request = match body {
            Some((content_type, body)) => request
                .header("Content-Type", content_type)
                .body(body.to_string().into_bytes()),
            None => request.body(Vec::new()),
        };
        let request = request.map_err(|error| ApiError::Malformed(error.to_string()))?;
        if is_read {
            self.pace.turn().await;
        }
        let answer = in_time(self.client.request::<Value>(request)).await;
        // A write pays afterwards, so that no wait comes between the checks that allowed it and the write itself.
        if !is_read {
            self.pace.turn().await;
        }
        Ok(answer??)
    }

    /// For a kind that is no longer served.
    pub(super) fn forget(&self, kind: &Kind) -> ApiError {
        self.served
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .remove(kind);
        ApiError::UnknownKind(kind.clone())
    }

    /// The URL path of a kind's objects.
    pub async fn collection(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
    ) -> Result<String, ApiError> {
        collection(self, kind, namespace).await
    }

    async fn path(&self, object: &ObjectRef) -> Result<String, ApiError> {
        Ok(format!(
            "{}/{}",
            self.collection(&object.kind(), object.namespace.as_deref())
                .await?,
            segment(&object.name)?
        ))
    }

    async fn write(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<Object, ApiError> {
        self.send(
            method,
            with_query(path, &WRITE_OPTIONS),
            Some((content_type, body)),
        )
        .await
        .map(Object)
    }
}

pub(super) async fn collection(
    reader: &dyn Reader,
    kind: &Kind,
    namespace: Option<&str>,
) -> Result<String, ApiError> {
    let served = reader.served(kind).await?;
    let root = group_path(kind)?;
    Ok(match namespace.filter(|_| served.namespaced) {
        Some(namespace) => format!(
            "{root}/namespaces/{}/{}",
            segment(namespace)?,
            served.plural
        ),
        None => format!("{root}/{}", served.plural),
    })
}

pub(super) async fn in_time<T>(answer: impl Future<Output = T>) -> Result<T, ApiError> {
    let silent =
        |_| ApiError::Unavailable(format!("the API server did not answer within {DEADLINE:?}"));
    tokio::time::timeout(DEADLINE, answer).await.map_err(silent)
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused {
                code: status.code,
                message: status.message,
            },
            other => Self::Unavailable(format!(
                "cannot reach the API server: {}",
                error_chain(&other)
            )),
        }
    }
}

/// Names come from claims and functions, so none may add to or climb out of its place in a URL.
fn segment(name: &str) -> Result<String, ApiError> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        return Err(ApiError::Malformed(format!(
            "{name:?} is not a Kubernetes name"
        )));
    }
    Ok(url::form_urlencoded::byte_serialize(name.as_bytes())
        .collect::<String>()
        .replace('+', "%20"))
}

fn group_path(kind: &Kind) -> Result<String, ApiError> {
    Ok(match kind.api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group)?, segment(version)?),
        None => format!("/api/{}", segment(&kind.api_version)?),
    })
}

pub fn with_query(path: &str, options: &[(&str, &str)]) -> String {
    let given = options.iter().filter(|(_, value)| !value.is_empty());
    format!(
        "{path}?{}",
        url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(given)
            .finish()
    )
}

#[async_trait]
impl Reader for LiveCluster {
    async fn served(&self, kind: &Kind) -> Result<Served, ApiError> {
        if let Some(served) = self
            .served
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get(kind)
        {
            return Ok(served.clone());
        }
        let group = match self.document(&group_path(kind)?).await {
            Err(error) if error.code() == Some(404) => Object::default(),
            other => Object(other?),
        };
        let mut known = self.served.lock().unwrap_or_else(PoisonError::into_inner);
        for resource in group.items("/resources") {
            if let (Some(plural), Some(name)) =
                (resource["name"].as_str(), resource["kind"].as_str())
                && !plural.contains('/')
            {
                let served = Served {
                    plural: plural.to_owned(),
                    namespaced: resource["namespaced"] == true,
                };
                known.insert(Kind::new(&kind.api_version, name), served);
            }
        }
        known
            .get(kind)
            .cloned()
            .ok_or_else(|| ApiError::UnknownKind(kind.clone()))
    }

    async fn get(&self, object: &ObjectRef) -> Result<Option<Object>, ApiError> {
        match self.document(&self.path(object).await?).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            other => other.map(|found| Some(Object(found))),
        }
    }

    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<Vec<Object>, ApiError> {
        let mut objects: Vec<Object> = Vec::new();
        self.for_each(kind, namespace, selector, &mut |object| {
            objects.push(object)
        })
        .await?;
        Ok(objects)
    }

    async fn for_each(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &str,
        visit: &mut (dyn FnMut(Object) + Send),
    ) -> Result<(), ApiError> {
        self.list_into(kind, namespace, selector, Outline::Whole, visit)
            .await
            .map(drop)
    }

    async fn skim(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        outline: Outline,
        visit: &mut (dyn FnMut(Object) + Send),
    ) -> Result<(), ApiError> {
        self.list_into(kind, namespace, "", outline, visit)
            .await
            .map(drop)
    }

    async fn document(&self, path: &str) -> Result<Value, ApiError> {
        past_hiccups(|| self.send(Method::GET, path.to_owned(), None)).await
    }

    async fn dry_run_apply(&self, object: &Object, manager: &str) -> Result<Object, ApiError> {
        let options = [
            ("dryRun", "All"),
            ("force", "true"),
            ("fieldManager", manager),
        ];
        let url = with_query(&self.path(&object.reference()).await?, &options);
        let body = Some(("application/apply-patch+yaml", &object.0));
        past_hiccups(|| self.send(Method::PATCH, url.clone(), body))
            .await
            .map(Object)
    }
}

#[async_trait]
impl Writer for LiveCluster {
    async fn create(&self, object: &Object) -> Result<Object, ApiError> {
        self.write(
            Method::POST,
            &self.collection(&object.kind(), object.namespace()).await?,
            JSON,
            &object.0,
        )
        .await
    }

    async fn replace(&self, object: &Object) -> Result<Object, ApiError> {
        self.write(
            Method::PUT,
            &self.path(&object.reference()).await?,
            JSON,
            &object.0,
        )
        .await
    }

    async fn replace_status(&self, object: &Object) -> Result<Object, ApiError> {
        self.write(
            Method::PUT,
            &format!("{}/status", self.path(&object.reference()).await?),
            JSON,
            &object.0,
        )
        .await
    }

    async fn merge(&self, object: &ObjectRef, patch: &Value) -> Result<Object, ApiError> {
        self.write(
            Method::PATCH,
            &self.path(object).await?,
            "application/merge-patch+json",
            patch,
        )
        .await
    }

    async fn delete(&self, object: &ObjectRef) -> Result<(), ApiError> {
        let options =
            json!({"preconditions": {"uid": object.uid}, "propagationPolicy": "Background"});
        match self
            .send(
                Method::DELETE,
                self.path(object).await?,
                Some((JSON, &options)),
            )
            .await
        {
            Err(error) if error.code() == Some(404) => Ok(()),
            // A conflict is either another object under that name, or a webhook that protects this one.
            Err(error) if error.is_conflict() => {
                match (self as &dyn Reader).get_same(object).await? {
                    Some(_) => Err(error),
                    None => Ok(()),
                }
            }
            other => other.map(drop),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_segment_of_a_url() {
        assert_eq!(segment("system:view?x y").unwrap(), "system%3Aview%3Fx%20y");
        for name in ["", "..", "../secrets", "%2e%2e"] {
            assert!(segment(name).is_err(), "{name}");
        }
    }
}
