//! Stands between revroll's controller and the lab's API server, and interferes.

use std::{
    collections::HashSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result};
use axum::{
    body::{Body, Bytes},
    extract::{Request, State},
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::scenario::Interference;
use crate::sync::lock;

const BODY_LIMIT: usize = 8 << 20;

pub struct Proxy {
    upstream: String,
    client: reqwest::Client,
    interference: Mutex<Interference>,
    requests: AtomicU64,
    writes: AtomicU64,
    faults: AtomicU64,
    /// Set once a write has doomed the controller. Nothing passes until it is replaced.
    tripped: Mutex<bool>,
    /// The resource versions that writes have returned. A write that returns one again changed nothing.
    versions: Mutex<HashSet<String>>,
}

impl Proxy {
    /// Serves plain HTTP on loopback and returns its URL. Callers bring their own token.
    pub async fn start(upstream: &str, ca: &str) -> Result<(Arc<Self>, String)> {
        let trusted = [reqwest::Certificate::from_pem(ca.as_bytes())?];
        let proxy = Arc::new(Self {
            upstream: upstream.into(),
            client: reqwest::Client::builder()
                .no_proxy()
                .tls_certs_only(trusted)
                .build()?,
            interference: Mutex::default(),
            requests: AtomicU64::default(),
            writes: AtomicU64::default(),
            faults: AtomicU64::default(),
            tripped: Mutex::default(),
            versions: Mutex::default(),
        });
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        tokio::spawn(
            axum::serve(
                listener,
                axum::Router::new()
                    .fallback(answer)
                    .with_state(proxy.clone()),
            )
            .into_future(),
        );
        Ok((proxy, url))
    }

    pub fn interfere(&self, interference: Interference) {
        *lock(&self.interference) = interference;
    }

    /// How often it has interfered.
    pub fn faults(&self) -> u64 {
        self.faults.load(Ordering::Relaxed)
    }

    pub fn is_tripped(&self) -> bool {
        *lock(&self.tripped)
    }

    pub fn reset(&self) {
        *lock(&self.tripped) = false;
    }

    fn strikes(&self, count: u64, every: u64) -> bool {
        // Scrambled, since a client that repeats n requests would otherwise fail at the same one for ever.
        let strikes =
            every > 0 && (count.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 33).is_multiple_of(every);
        self.faults.fetch_add(strikes.into(), Ordering::Relaxed);
        strikes
    }

    async fn forward(self: Arc<Self>, request: Request) -> Result<Response> {
        if self.is_tripped() {
            return std::future::pending().await;
        }
        let (interference, count) = (
            lock(&self.interference).clone(),
            self.requests.fetch_add(1, Ordering::Relaxed),
        );
        if self.strikes(count, interference.throttle) {
            return Ok((
                [(header::RETRY_AFTER, "1")],
                refusal(StatusCode::TOO_MANY_REQUESTS),
            )
                .into_response());
        }
        if self.strikes(count, interference.fail) {
            return Ok(refusal(StatusCode::INTERNAL_SERVER_ERROR));
        }
        let (mut parts, body) = request.into_parts();
        let path = parts.uri.path_and_query().context("no path")?.to_string();
        let is_write = parts.method != Method::GET && !path.contains("dryRun=");
        parts.headers.remove(header::HOST);
        parts.headers.remove(header::ACCEPT_ENCODING);
        let request = self
            .client
            .request(parts.method, format!("{}{path}", self.upstream))
            .headers(parts.headers);
        let reply = request
            .body(axum::body::to_bytes(body, BODY_LIMIT).await?)
            .send()
            .await?;
        let (status, kind) = (reply.status(), [(header::CONTENT_TYPE, "application/json")]);
        if path.contains("watch=true") && status.is_success() {
            return Ok((kind, self.relay_watch(reply)).into_response());
        }
        let body = reply.bytes().await?;
        if is_write && status.is_success() {
            if self.strikes(
                self.writes.fetch_add(1, Ordering::Relaxed),
                interference.lose_reply,
            ) {
                return Ok(refusal(StatusCode::INTERNAL_SERVER_ERROR));
            }
            if interference.kill_after_writes && self.is_progress(&body) {
                *lock(&self.tripped) = true;
                self.faults.fetch_add(1, Ordering::Relaxed);
                return std::future::pending().await;
            }
        }
        Ok((status, kind, body).into_response())
    }

    /// Leading and reporting events are what a controller does anew at every start, so they do not count.
    fn is_progress(&self, reply: &[u8]) -> bool {
        let object: Value = serde_json::from_slice(reply).unwrap_or_default();
        let leading =
            object["kind"] == "Lease" && object["metadata"]["labels"][super::LOCK_LABEL].is_null();
        let version = format!(
            "{}{}",
            object["metadata"]["resourceVersion"], object["details"]["uid"]
        );
        !leading && object["kind"] != "Event" && lock(&self.versions).insert(version)
    }

    /// However the watch ends, its client is told that it expired, and must list again.
    fn relay_watch(self: Arc<Self>, reply: reqwest::Response) -> Body {
        let events = stream::unfold(reply, |mut reply| async {
            Some((reply.chunk().await.ok()??, reply))
        });
        let expiry = async move {
            loop {
                let seconds = lock(&self.interference).expire_watches;
                tokio::time::sleep(Duration::from_secs(seconds.max(1))).await;
                if seconds > 0 {
                    return self.faults.fetch_add(1, Ordering::Relaxed);
                }
            }
        };
        let gone = Bytes::from(format!(
            "{}\n",
            json!({"type": "ERROR", "object": status(StatusCode::GONE)})
        ));
        Body::from_stream(
            events
                .take_until(expiry)
                .chain(stream::iter([gone]))
                .map(anyhow::Ok),
        )
    }
}

async fn answer(State(proxy): State<Arc<Proxy>>, request: Request) -> Response {
    proxy
        .forward(request)
        .await
        .unwrap_or_else(|_| refusal(StatusCode::BAD_GATEWAY))
}

fn status(code: StatusCode) -> Value {
    let reason = match code {
        StatusCode::GONE => "Expired",
        StatusCode::TOO_MANY_REQUESTS => "TooManyRequests",
        _ => "InternalError",
    };
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16(), "reason": reason, "message": "the lab interfered"})
}

fn refusal(code: StatusCode) -> Response {
    (code, axum::Json(status(code))).into_response()
}
