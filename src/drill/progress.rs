//! Waiting for the cluster, and saying what for.

use std::ops::ControlFlow;

use anyhow::bail;
use jiff::Timestamp;

use crate::{api::duration::Duration, cluster::access::ApiError, decide::gate::retry::next_poll};

#[derive(Clone, Copy)]
pub(crate) enum DrillProgress<'a> {
    Begins(&'a str),
    Waits(&'a str),
}

pub(super) type OnDrillProgress<'a> = &'a dyn Fn(DrillProgress);

/// Repeats `look` until it breaks with a value. Until then it says what it waits for, which is shown when that changes.
pub(super) async fn wait<T, Look>(
    timeout: Duration,
    tell: OnDrillProgress<'_>,
    mut look: impl FnMut() -> Look,
) -> anyhow::Result<T>
where
    Look: Future<Output = anyhow::Result<ControlFlow<T, String>>>,
{
    let (started, mut shown) = (Timestamp::now(), String::new());
    loop {
        let state = match look().await {
            Ok(ControlFlow::Break(value)) => return Ok(value),
            Ok(ControlFlow::Continue(state)) => state,
            Err(error) if error.downcast_ref().is_some_and(ApiError::is_transient) => {
                error.to_string()
            }
            Err(error) => return Err(error),
        };
        let now = Timestamp::now();
        if now >= timeout.after(started) {
            bail!("gave up after {timeout}: {state}");
        }
        if state != shown && now >= Duration::from_secs(2).after(started) {
            tell(DrillProgress::Waits(&state));
            shown = state;
        }
        tokio::time::sleep(Duration::between(now, next_poll(started, now)).std()).await;
    }
}
