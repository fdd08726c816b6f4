//! A bounded queue of JSON documents for one URL, so that a slow or dead destination delays nobody else.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use prometheus::IntCounterVec;
use reqwest::{Client, StatusCode, header::HeaderMap, redirect::Policy};
use serde_json::Value;
use tokio::sync::mpsc;
use url::Url;

use super::{
    options::StartError,
    supervisor::{Supervisor, TaskKind},
};
use crate::api::text::error_chain;

/// Room for a full set of slots to finish at once, twice over.
pub const CAPACITY: usize = 1024;
const TIMEOUT: Duration = Duration::from_secs(10);
/// About a minute of retries.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .with_max_times(6)
    .with_jitter();

/// It has no `Debug`, since a webhook's URL is its password.
pub struct Destination {
    pub name: &'static str,
    pub url: Url,
    pub headers: HeaderMap,
}

pub struct Outbox {
    queue: mpsc::Sender<Value>,
    dropped: prometheus::IntCounter,
}

impl Outbox {
    pub fn open(
        destination: Destination,
        deliveries: &IntCounterVec,
        supervisor: Supervisor,
    ) -> Result<Self, StartError> {
        let client = Client::builder()
            .timeout(TIMEOUT)
            .redirect(Policy::none())
            .build()
            .map_err(StartError::Client)?;
        let [sent, failed, dropped] = ["sent", "failed", "dropped"]
            .map(|result| deliveries.with_label_values(&[destination.name, result]));
        let (queue, mut queued) = mpsc::channel::<Value>(CAPACITY);
        tokio::runtime::Handle::try_current()?.spawn(async move {
            while let Some(document) = queued.recv().await {
                let delivery = deliver(&client, &destination, &document);
                match supervisor
                    .survive(TaskKind::Delivery, destination.name, delivery)
                    .await
                {
                    Some(true) => sent.inc(),
                    Some(false) | None => failed.inc(),
                }
            }
        });
        Ok(Self { queue, dropped })
    }

    pub fn post(&self, document: Value) {
        if self.queue.try_send(document).is_err() {
            self.dropped.inc();
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{0}")]
    Unreachable(String),
    #[error("it answered {0}")]
    Refused(StatusCode),
}

impl Failure {
    fn may_pass(&self) -> bool {
        match self {
            Self::Unreachable(_) => true,
            Self::Refused(status) => matches!(status.as_u16(), 408 | 429 | 500..),
        }
    }
}

/// False if it gave up.
async fn deliver(client: &Client, destination: &Destination, document: &Value) -> bool {
    let attempt = || send(client, destination, document);
    let outcome = attempt.retry(BACKOFF).when(Failure::may_pass).await;
    if let Err(failure) = &outcome {
        tracing::warn!(destination = destination.name, error = %failure, "gave up on a delivery");
    }
    outcome.is_ok()
}

async fn send(client: &Client, destination: &Destination, document: &Value) -> Result<(), Failure> {
    let request = client
        .post(destination.url.clone())
        .headers(destination.headers.clone())
        .json(document);
    let answer = request
        .send()
        .await
        .map_err(|error| Failure::Unreachable(error_chain(&error.without_url())))?;
    if answer.status().is_success() {
        Ok(())
    } else {
        Err(Failure::Refused(answer.status()))
    }
}
