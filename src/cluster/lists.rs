//! Lists and watches on a real API server. A list is never older than the moment at which it was asked for.

use std::time::Duration;

use futures::{AsyncBufRead, AsyncBufReadExt, StreamExt, stream::BoxStream};
use kube::api::WatchEvent;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    access::ApiError,
    list_parser::Page,
    live::{LiveCluster, in_time, with_query},
    projection::Outline,
    retry::past_hiccups,
};
use crate::{
    api::{reference::Kind, text::error_chain},
    model::object::Object,
};

/// Most lists end within their first page. For a long one it mainly tells the size and the resource version.
const FIRST_PAGE: &str = "100";
/// Without a selector, the API server says how many more there are. So a short list is never taken for a long one.
const FIRST_PAGE_OF_ALL: &str = "20";
const PAGE: u64 = 500;
/// The API server waits three seconds for its cache to catch up, and then refuses.
const CACHE_PATIENCE: Duration = Duration::from_millis(3500);
/// The API server ends a watch after this long, so a longer silence is a dead connection.
const WATCH_SECONDS: u64 = 290;
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS + 10);

/// How much of each object a watch sends.
#[derive(Clone, Copy)]
pub enum Detail {
    Whole,
    Metadata,
}

impl LiveCluster {
    /// Visits every match once, and returns the resource version from which a watch continues the list.
    pub async fn list_into(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &str,
        outline: Outline,
        visit: &mut (dyn FnMut(Object) + Send),
    ) -> Result<String, ApiError> {
        let path = self.collection(kind, namespace).await?;
        let url = |options: &[(&str, &str)]| {
            with_query(&path, &[&[("labelSelector", selector)], options].concat())
        };
        let mut visit = |item: Value| visit(complete(item, kind));
        let mut first: Vec<Value> = Vec::new();
        let limit = if selector.is_empty() {
            FIRST_PAGE_OF_ALL
        } else {
            FIRST_PAGE
        };
        let body = self.open(kind, url(&[("limit", limit)])).await?;
        let mut metadata = read(body, outline, &mut |item| first.push(item)).await?;

        // The cache is several times quicker than etcd. The first page was a consistent read, and the API server
        // answers from its cache only once that has reached the first page's version, so the answer is not stale.
        let version = field(&metadata, "resourceVersion");
        let is_long = metadata["remainingItemCount"]
            .as_u64()
            .is_none_or(|remaining| remaining > PAGE);
        if is_long && !field(&metadata, "continue").is_empty() && !version.is_empty() {
            let cached = url(&[
                ("resourceVersion", &version),
                ("resourceVersionMatch", "NotOlderThan"),
            ]);
            if let Ok(Ok(body)) =
                tokio::time::timeout(CACHE_PATIENCE, self.open(kind, cached)).await
            {
                return Ok(field(
                    &read(body, outline, &mut visit).await?,
                    "resourceVersion",
                ));
            }
        }
        first.into_iter().for_each(&mut visit);
        while let next = field(&metadata, "continue")
            && !next.is_empty()
        {
            let body = self
                .open(
                    kind,
                    url(&[("limit", &PAGE.to_string()), ("continue", &next)]),
                )
                .await?;
            metadata = read(body, outline, &mut visit).await?;
        }
        Ok(version)
    }

    /// The resource version from which a watch reports only what is yet to happen.
    pub async fn present(&self, kind: &Kind) -> Result<String, ApiError> {
        let url = with_query(&self.collection(kind, None).await?, &[("limit", "1")]);
        Ok(field(
            &read(self.open(kind, url).await?, Outline::Whole, &mut drop).await?,
            "resourceVersion",
        ))
    }

    /// The changes after `version`, for some minutes. An error of code 410 means that they are no longer known.
    pub async fn watch<T: Clone + DeserializeOwned + Send + 'static>(
        &self,
        kind: &Kind,
        version: &str,
        detail: Detail,
    ) -> Result<BoxStream<'static, Result<WatchEvent<T>, ApiError>>, ApiError> {
        let seconds = WATCH_SECONDS.to_string();
        let options = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &seconds),
            ("resourceVersion", version),
        ];
        let accept = match detail {
            Detail::Whole => "application/json",
            Detail::Metadata => {
                "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
            }
        };
        let request = get(
            with_query(&self.collection(kind, None).await?, &options),
            accept,
        )?;
        self.pace.turn().await;
        let events = in_time(self.client().request_events::<T>(request)).await??;
        let events = events.map(|event| match event? {
            WatchEvent::Error(status) => Err(ApiError::Refused {
                code: status.code,
                message: status.message,
            }),
            other => Ok(other),
        });
        Ok(events.take_until(tokio::time::sleep(SILENCE)).boxed())
    }

    async fn open(&self, kind: &Kind, url: String) -> Result<impl AsyncBufRead + use<>, ApiError> {
        let request = || async {
            self.pace.turn().await;
            Ok(in_time(
                self.client()
                    .request_stream(get(url.clone(), "application/json")?),
            )
            .await??)
        };
        match past_hiccups(request).await {
            Err(error) if error.code() == Some(404) => Err(self.forget(kind)),
            other => other,
        }
    }
}

fn get(url: String, accept: &str) -> Result<http::Request<Vec<u8>>, ApiError> {
    let request = http::Request::get(url)
        .header("Accept", accept)
        .body(Vec::new());
    request.map_err(|error| ApiError::Malformed(error.to_string()))
}

/// Visits the items of one page, and returns its metadata.
async fn read(
    body: impl AsyncBufRead,
    outline: Outline,
    visit: &mut (dyn FnMut(Value) + Send),
) -> Result<Value, ApiError> {
    let broken = |error: &(dyn std::error::Error + 'static)| {
        ApiError::Unavailable(format!(
            "cannot read the API server's list: {}",
            error_chain(error)
        ))
    };
    let (mut body, mut page) = (std::pin::pin!(body), Page::new(outline));
    loop {
        let bytes = in_time(body.fill_buf())
            .await?
            .map_err(|error| broken(&error))?;
        if bytes.is_empty() {
            return page.finish(visit).map_err(|error| broken(&error));
        }
        page.feed(bytes, visit).map_err(|error| broken(&error))?;
        let taken = bytes.len();
        body.consume_unpin(taken);
    }
}

fn field(metadata: &Value, name: &str) -> String {
    metadata[name].as_str().unwrap_or_default().to_owned()
}

/// Lists of built-in kinds leave the kind out of their items.
fn complete(mut item: Value, kind: &Kind) -> Object {
    if let Some(fields) = item
        .as_object_mut()
        .filter(|fields| !fields.contains_key("kind"))
    {
        fields.insert("apiVersion".to_owned(), kind.api_version.as_str().into());
        fields.insert("kind".to_owned(), kind.kind.as_str().into());
    }
    Object(item)
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use kube::client::Body;
    use serde_json::json;

    use super::*;

    /// etcd is at version 7 and has `first` and `second`. The cache has `cached`, and answers as the API server's does.
    fn answer(uri: &http::Uri, remaining: u64, cache_version: u64) -> (u16, Value) {
        let page = |name: &str, metadata: Value| {
            (
                200,
                json!({"items": [{"metadata": {"name": name}}], "metadata": metadata}),
            )
        };
        match uri.query().unwrap_or_default() {
            "" => (
                200,
                json!({"resources": [{"name": "things", "kind": "Thing"}]}),
            ),
            "limit=20" => page(
                "first",
                json!({"resourceVersion": "7", "continue": "on", "remainingItemCount": remaining}),
            ),
            "limit=500&continue=on" => page("second", json!({"resourceVersion": "7"})),
            "resourceVersion=7&resourceVersionMatch=NotOlderThan" if cache_version >= 7 => page(
                "cached",
                json!({"resourceVersion": cache_version.to_string()}),
            ),
            _ => (
                504,
                json!({"kind": "Status", "code": 504, "message": "Too large resource version"}),
            ),
        }
    }

    async fn list(remaining: u64, cache_version: u64) -> (String, String) {
        let server = tower::service_fn(move |request: http::Request<Body>| async move {
            let (code, content) = answer(request.uri(), remaining, cache_version);
            let body = Body::from(content.to_string().into_bytes());
            Ok::<_, Infallible>(http::Response::builder().status(code).body(body).unwrap())
        });
        let (cluster, mut names) = (
            LiveCluster::new(kube::Client::new(server, "default")),
            Vec::<String>::new(),
        );
        let (kind, mut visit) = (Kind::new("example.org/v1", "Thing"), |found: Object| {
            names.push(found.name().to_owned())
        });
        let version = cluster
            .list_into(&kind, None, "", Outline::Whole, &mut visit)
            .await
            .unwrap();
        (names.join(" "), version)
    }

    #[tokio::test]
    async fn only_a_long_list_comes_from_the_cache_and_only_once_that_has_caught_up() {
        assert_eq!(list(9000, 8).await, ("cached".into(), "8".into()));
        assert_eq!(list(9000, 6).await, ("first second".into(), "7".into()));
        assert_eq!(list(1, 8).await, ("first second".into(), "7".into()));
    }
}
