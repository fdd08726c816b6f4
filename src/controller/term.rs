//! One term of leadership: fill the cache, and then serve the queue.

use std::{sync::Arc, time::Instant};

use tokio::sync::Notify;

use super::{
    Memory,
    cache::fixed_kinds,
    composed,
    context::Context,
    queue::{self, Key, Next},
    reconcile, watch,
};
use crate::{
    cluster::{access::ApiError, live::LiveCluster},
    telemetry::{Telemetry, supervisor::TaskKind},
};

/// Watches and reconciles until the future is dropped.
pub async fn lead(context: Arc<Context>, cluster: Arc<LiveCluster>) {
    let listed = Arc::new(Notify::new());
    let work = async {
        let is_listed = |kinds: &[_]| {
            context
                .cache
                .read(|state| kinds.iter().all(|kind| state.listed.contains(kind)))
        };
        while !is_listed(&fixed_kinds()) {
            listed.notified().await;
        }
        // A kind that cannot be listed must not hold up the runs of all the others.
        let defined: Vec<_> = context
            .cache
            .catalog()
            .xrds
            .iter()
            .flat_map(|xrd| xrd.kinds().cloned())
            .collect();
        let all_listed = async {
            while !is_listed(&defined) {
                listed.notified().await;
            }
        };
        if tokio::time::timeout(std::time::Duration::from_secs(20), all_listed)
            .await
            .is_err()
        {
            tracing::warn!("starting before every claim kind is listed");
        }
        context.wakeups.wake([Key::Backups]);
        queue::serve(&context.wakeups, |key, mut memory: Memory| {
            let context = context.clone();
            async move {
                let pass = async {
                    let result = reconcile(&context, &key, &mut memory).await;
                    (memory, result)
                };
                supervised(&context.telemetry, &key, pass).await
            }
        })
        .await;
    };
    tokio::join!(
        watch::watch_all(&context, &cluster, &listed),
        composed::watch_all(&context, &cluster),
        work
    );
}

/// A pass that panics counts as one that failed, and is tried again with nothing remembered.
async fn supervised<M: Default>(
    telemetry: &Telemetry,
    key: &Key,
    pass: impl Future<Output = (M, Result<Next, ApiError>)>,
) -> (M, Result<Next, ApiError>) {
    let began = Instant::now();
    let outcome = telemetry
        .supervisor()
        .survive(TaskKind::Reconciler, key, pass)
        .await;
    outcome.unwrap_or_else(|| {
        telemetry.reconciled(key.reconciler(), began.elapsed(), false);
        (
            M::default(),
            Err(ApiError::Unavailable("the pass panicked".to_owned())),
        )
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;
    use crate::controller::{cache::Cache, queue::Wakeups};

    #[tokio::test]
    async fn a_pass_that_panics_is_counted_as_an_error_and_tried_again() {
        let (telemetry, wakeups) = (Arc::new(Telemetry::default()), Wakeups::default());
        let (passes, done) = (AtomicU32::new(0), Arc::new(Notify::new()));
        wakeups.wake([Key::Run("r9".into())]);
        let serving = queue::serve(&wakeups, |key, (): ()| {
            let is_first = passes.fetch_add(1, Ordering::Relaxed) == 0;
            let (telemetry, done) = (telemetry.clone(), done.clone());
            let pass = async move {
                assert!(!is_first);
                done.notify_one();
                ((), Ok(Next::Done))
            };
            async move { supervised(&telemetry, &key, pass).await }
        });
        tokio::select! {
            () = serving => {}
            () = done.notified() => {}
        }
        let metrics = telemetry.scrape(&Cache::default()).unwrap();
        for line in [
            r#"revroll_panics_total{task="reconciler"} 1"#,
            r#"revroll_panics_total{task="watch"} 0"#,
            r#"revroll_reconciles_total{reconciler="rollout",result="error"} 1"#,
        ] {
            assert!(metrics.contains(line), "{line}\n{metrics}");
        }
        assert_eq!(telemetry.supervisor().loss(), None);
    }
}
