//! Repeats requests that change nothing. A plan makes dozens for each claim, and fails as a whole if one of them does.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};

use super::access::ApiError;

const REPEATS: usize = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(25);

pub(super) async fn past_hiccups<T, F>(request: impl FnMut() -> F) -> Result<T, ApiError>
where
    F: Future<Output = Result<T, ApiError>>,
{
    let pauses = ExponentialBuilder::new()
        .with_min_delay(FIRST_PAUSE)
        .with_max_times(REPEATS)
        .with_jitter();
    request.retry(pauses).when(is_hiccup).await
}

/// The client itself repeats what gets 429, 503 or 504.
fn is_hiccup(error: &ApiError) -> bool {
    matches!(error.code(), Some(500 | 502)) && !error.is_schema_mismatch()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often a request is sent that is refused this many times, and whether it succeeds.
    async fn outcome(refusals: usize, code: u16, message: &str) -> (usize, bool) {
        let mut sent = 0;
        let answer = past_hiccups(|| {
            sent += 1;
            let refusal = ApiError::Refused {
                code,
                message: message.to_owned(),
            };
            std::future::ready(if sent > refusals {
                Ok(())
            } else {
                Err(refusal)
            })
        });
        let succeeded = answer.await.is_ok();
        (sent, succeeded)
    }

    #[tokio::test]
    async fn a_server_error_is_repeated_a_few_times() {
        assert_eq!(
            outcome(2, 500, "etcdserver: leader changed").await,
            (3, true)
        );
        assert_eq!(outcome(99, 502, "bad gateway").await, (REPEATS + 1, false));
    }

    #[tokio::test]
    async fn a_verdict_is_not() {
        assert_eq!(outcome(1, 403, "forbidden").await, (1, false));
        assert_eq!(
            outcome(1, 500, "failed to create typed patch object: unknown field").await,
            (1, false)
        );
    }
}
