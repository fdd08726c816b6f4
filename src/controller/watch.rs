//! Feeds the cache: one watch for each of revroll's kinds, and for each claim and composite kind while its XRD exists.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::TryStreamExt;
use kube::api::WatchEvent;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::{cache::fixed_kinds, context::Context, queue::backoff};
use crate::{
    api::reference::Kind,
    cluster::{access::ApiError, lists::Detail, live::LiveCluster, projection::Outline},
    crossplane::{
        catalog::{Xrd, xrd_kind},
        claim_reader,
    },
    model::object::Object,
    telemetry::supervisor::TaskKind,
};

/// Crossplane serves a kind a moment after its XRD appears, so it is missed this often without a warning.
const QUIET_RETRIES: u32 = 6;
/// Keeps a proxy that ends every watch at once from causing a flood.
pub(super) const BETWEEN_WATCHES: Duration = Duration::from_millis(250);
const WITHOUT_MANAGERS: Outline = Outline::Trimmed(&[(
    "metadata",
    Outline::Trimmed(&[("managedFields", Outline::Nothing)]),
)]);

struct Watcher {
    context: Arc<Context>,
    cluster: Arc<LiveCluster>,
    kind: Kind,
    listed: Arc<Notify>,
    changed: Option<Arc<Notify>>,
    /// How far the cache has followed the kind. `None` calls for a list.
    version: Option<String>,
    /// Since the last watch that worked.
    failures: u32,
}

/// Never returns. `listed` is notified each time a kind has been listed in full.
pub async fn watch_all(context: &Arc<Context>, cluster: &Arc<LiveCluster>, listed: &Arc<Notify>) {
    let redefined = Arc::new(Notify::new());
    // A changed XRD restarts its watches, since its schema decides how its objects are read.
    let mut watches: BTreeMap<Kind, (Option<Xrd>, AbortOnDropHandle<()>)> = BTreeMap::new();
    loop {
        let catalog = context.cache.catalog();
        let defined = catalog
            .xrds
            .iter()
            .flat_map(|xrd| xrd.kinds().map(move |kind| (kind.clone(), Some(xrd))));
        let wanted: BTreeMap<Kind, Option<&Xrd>> = fixed_kinds()
            .into_iter()
            .map(|kind| (kind, None))
            .chain(defined)
            .collect();
        watches.retain(|kind, (xrd, _)| wanted.get(kind) == Some(&xrd.as_ref()));
        for (kind, xrd) in wanted {
            watches.entry(kind.clone()).or_insert_with(|| {
                let changed = (kind == xrd_kind()).then(|| redefined.clone());
                let (context, cluster, listed) = (context.clone(), cluster.clone(), listed.clone());
                let watcher = Watcher {
                    context,
                    cluster,
                    kind,
                    listed,
                    changed,
                    version: None,
                    failures: 0,
                };
                (
                    xrd.cloned(),
                    AbortOnDropHandle::new(tokio::spawn(watcher.run_supervised())),
                )
            });
        }
        redefined.notified().await;
    }
}

impl Watcher {
    /// Without its watch the cache stands still, and may be half updated, so only a restart helps.
    async fn run_supervised(self) {
        let (telemetry, kind) = (self.context.telemetry.clone(), self.kind.clone());
        telemetry
            .supervisor()
            .depend_on(TaskKind::Watch, kind, self.run())
            .await;
    }

    async fn run(mut self) {
        loop {
            let Err(error) = self.follow().await else {
                tokio::time::sleep(BETWEEN_WATCHES).await;
                continue;
            };
            self.failures = self.failures.saturating_add(1);
            let is_new =
                matches!(error, ApiError::UnknownKind(_)) && self.failures <= QUIET_RETRIES;
            if !is_new && error.code() != Some(410) {
                tracing::warn!(kind = %self.kind, %error, "a watch failed, and will be retried");
            }
            // Only a lost connection or a busy server leaves the version good to continue from.
            if !matches!(
                error,
                ApiError::Unavailable(_) | ApiError::Refused { code: 429, .. }
            ) || self.failures > QUIET_RETRIES
            {
                self.version = None;
            }
            tokio::time::sleep(backoff(self.failures)).await;
        }
    }

    /// Returns when the API server ends the watch.
    async fn follow(&mut self) -> Result<(), ApiError> {
        let version = match self.version.clone() {
            Some(version) => version,
            None => self.list().await?,
        };
        let mut events = self
            .cluster
            .watch::<Object>(&self.kind, &version, Detail::Whole)
            .await?;
        while let Some(event) = events.try_next().await? {
            let context = &self.context;
            self.version = Some(match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    context.hear(&object, true);
                    object.resource_version().to_owned()
                }
                WatchEvent::Deleted(object) => {
                    context.hear(&object, false);
                    object.resource_version().to_owned()
                }
                WatchEvent::Bookmark(mark) => mark.metadata.resource_version,
                WatchEvent::Error(_) => continue,
            });
            self.failures = 0;
            self.changed.iter().for_each(|changed| changed.notify_one());
        }
        Ok(())
    }

    async fn list(&mut self) -> Result<String, ApiError> {
        let context = &self.context;
        let mut seen: BTreeSet<String> = BTreeSet::new();
        let mut visit = |object: Object| {
            seen.insert(object.reference().to_string());
            context.remember(&object);
        };
        let outline = if fixed_kinds().contains(&self.kind) {
            WITHOUT_MANAGERS
        } else {
            claim_reader::OUTLINE
        };
        let version = self
            .cluster
            .list_into(&self.kind, None, "", outline, &mut visit)
            .await?;
        context.wakeups.wake(
            context
                .cache
                .write(|state| state.relisted(&self.kind, &seen)),
        );
        self.listed.notify_one();
        self.changed.iter().for_each(|changed| changed.notify_one());
        Ok(self.version.insert(version).clone())
    }
}
