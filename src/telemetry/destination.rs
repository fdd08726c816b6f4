//! Posting a notification to a URL.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use jiff::Timestamp;
use reqwest::{Client, ClientBuilder, StatusCode, header::RETRY_AFTER, redirect::Policy};
use serde_json::Value;
use url::Url;

use super::{options::StartError, outbox::Courier};
use crate::api::{duration, text::error_chain};

const TIMEOUT: Duration = Duration::from_secs(10);
/// About a minute of retries.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .with_max_times(6)
    .with_jitter();
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub fn http_client() -> ClientBuilder {
    Client::builder().timeout(TIMEOUT).redirect(Policy::none())
}

/// It has no `Debug`, since a webhook's URL is its password.
pub struct Destination {
    name: &'static str,
    url: Url,
    client: Client,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{0}")]
    Unreachable(String),
    /// With the pause that it asks for.
    #[error("it answered {0}")]
    Refused(StatusCode, Option<Duration>),
}

impl Failure {
    fn may_pass(&self) -> bool {
        match self {
            Self::Unreachable(_) => true,
            Self::Refused(status, _) => matches!(status.as_u16(), 408 | 429 | 500..),
        }
    }

    fn pause(&self, planned: Duration) -> Duration {
        match self {
            Self::Refused(_, Some(asked)) => planned.max(LONGEST_PAUSE.min(*asked)),
            _ => planned,
        }
    }
}

impl Destination {
    pub fn new(name: &'static str, url: Url) -> Result<Self, StartError> {
        Ok(Self {
            name,
            url,
            client: http_client().build().map_err(StartError::Client)?,
        })
    }

    async fn send(&self, document: &Value) -> Result<(), Failure> {
        let answer = self
            .client
            .post(self.url.clone())
            .json(document)
            .send()
            .await;
        let answer =
            answer.map_err(|error| Failure::Unreachable(error_chain(&error.without_url())))?;
        if answer.status().is_success() {
            return Ok(());
        }
        let header = answer
            .headers()
            .get(RETRY_AFTER)
            .and_then(|value| value.to_str().ok());
        let asked =
            header.and_then(|header| duration::Duration::of_retry_after(header, Timestamp::now()));
        Err(Failure::Refused(
            answer.status(),
            asked.map(|asked| asked.std()),
        ))
    }
}

impl Courier for Destination {
    type Item = Value;

    fn name(&self) -> &'static str {
        self.name
    }

    async fn deliver(&self, document: Value) -> Result<(), String> {
        let attempts = (|| self.send(&document))
            .retry(BACKOFF)
            .when(Failure::may_pass);
        attempts
            .adjust(|failure, planned| planned.map(|planned| failure.pause(planned)))
            .await
            .map_err(|failure| failure.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_lengthens_a_pause_up_to_a_minute() {
        let pause = |asked| {
            Failure::Refused(
                StatusCode::TOO_MANY_REQUESTS,
                Some(Duration::from_secs(asked)),
            )
            .pause(Duration::from_secs(2))
            .as_secs()
        };
        assert_eq!([1, 30, 9999].map(pause), [2, 30, 60]);
    }
}
