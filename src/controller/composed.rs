//! Wakes a promotion when one of its claim's composed resources changes.
//!
//! A kind is watched only while a claim in flight has one, and only such a claim's objects are kept. The watches only say
//! when to look: without them a promotion polls, and comes to the same verdict.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::TryStreamExt;
use kube::api::WatchEvent;
use serde::Deserialize;
use tokio::{sync::Notify, task::JoinSet, time::Instant};

use super::{context::Context, queue::Key};
use crate::{
    api::reference::{Kind, ObjectRef},
    cluster::{access::ApiError, lists::Detail, live::LiveCluster},
    crossplane::{catalog::Catalog, subject::Subject, tree_reader},
    model::object::Object,
    telemetry::supervisor::TaskKind,
};

/// Longer than a promotion ever waits between two looks.
const LINGER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Composed {
    kinds: Mutex<BTreeMap<Kind, Interest>>,
    added: Notify,
}

struct Interest {
    until: Instant,
    watch: Watch,
}

#[derive(Clone, Copy, PartialEq)]
enum Watch {
    Wanted,
    /// Starting, or between attempts.
    Down,
    Up,
}

impl Composed {
    /// Asks for watches on the kinds of the claim's resources. True if every later change to them wakes its promotion.
    pub fn follow(&self, subject: &Subject, catalog: &Catalog) -> bool {
        let Some(composite) = &subject.composite else {
            return false;
        };
        let references = tree_reader::references(composite, subject.layout);
        let (mut kinds, mut is_followed) = (self.kinds(), true);
        // Secrets are read by name only. No provider reports on one, so the composite's own status comes later.
        for kind in references
            .iter()
            .flatten()
            .map(ObjectRef::kind)
            .filter(|kind| !kind.is_secret())
        {
            // What a nested composite composes is not known here.
            is_followed &= catalog.defining(&kind).is_none();
            let until = Instant::now() + LINGER;
            let interest = kinds.entry(kind).or_insert_with(|| {
                self.added.notify_one();
                Interest {
                    until,
                    watch: Watch::Wanted,
                }
            });
            interest.until = until;
            is_followed &= interest.watch == Watch::Up;
        }
        is_followed
    }

    fn kinds(&self) -> MutexGuard<'_, BTreeMap<Kind, Interest>> {
        self.kinds.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set(&self, kind: &Kind, watch: Watch) {
        self.kinds()
            .get_mut(kind)
            .into_iter()
            .for_each(|interest| interest.watch = watch);
    }

    /// Returns, and forgets the kind, once no claim has asked for it for a while.
    async fn unwanted(&self, kind: &Kind) {
        loop {
            let until = {
                let mut kinds = self.kinds();
                match kinds
                    .get(kind)
                    .map(|interest| interest.until)
                    .filter(|until| *until > Instant::now())
                {
                    Some(until) => until,
                    None => {
                        kinds.remove(kind);
                        return;
                    }
                }
            };
            tokio::time::sleep_until(until).await;
        }
    }
}

/// Never returns.
pub(super) async fn watch_all(context: &Arc<Context>, cluster: &Arc<LiveCluster>) {
    let (composed, mut watches) = (&context.cache.composed, JoinSet::new());
    // The watches of an earlier term ended with it.
    composed.kinds().clear();
    loop {
        tokio::select! {
            () = composed.added.notified() => {}
            Some(_) = watches.join_next() => {}
        }
        for (kind, interest) in composed
            .kinds()
            .iter_mut()
            .filter(|(_, interest)| interest.watch == Watch::Wanted)
        {
            interest.watch = Watch::Down;
            watches.spawn(watch(context.clone(), cluster.clone(), kind.clone()));
        }
    }
}

async fn watch(context: Arc<Context>, cluster: Arc<LiveCluster>, kind: Kind) {
    let keep_trying = async {
        loop {
            let relay = relay(&context, &cluster, &kind);
            if let Some(Err(error)) = context
                .telemetry
                .supervisor()
                .survive(TaskKind::Watch, &kind, relay)
                .await
            {
                tracing::debug!(%kind, %error, "cannot watch this kind, so it is polled");
            }
            context.cache.composed.set(&kind, Watch::Down);
            tokio::time::sleep(LINGER.mul_f64(rand::random_range(0.5..1.0))).await;
        }
    };
    tokio::select! {
        () = keep_trying => {}
        () = context.cache.composed.unwanted(&kind) => {}
    }
}

async fn relay(
    context: &Context,
    cluster: &LiveCluster,
    kind: &Kind,
) -> Result<std::convert::Infallible, ApiError> {
    let mut version = cluster.present(kind).await?;
    loop {
        let mut events = cluster
            .watch::<Object>(kind, &version, Detail::Whole)
            .await?;
        context.cache.composed.set(kind, Watch::Up);
        while let Some(event) = events.try_next().await? {
            let exists = !matches!(event, WatchEvent::Deleted(_));
            version = match event {
                WatchEvent::Added(changed)
                | WatchEvent::Modified(changed)
                | WatchEvent::Deleted(changed) => {
                    wake_owners(context, &changed, exists);
                    changed.resource_version().to_owned()
                }
                WatchEvent::Bookmark(mark) => mark.metadata.resource_version,
                WatchEvent::Error(_) => continue,
            };
        }
        tokio::time::sleep(super::watch::BETWEEN_WATCHES).await;
    }
}

/// An owner is in its resource's namespace, or in none.
fn wake_owners(context: &Context, resource: &Object, exists: bool) {
    let owners = resource.items("/metadata/ownerReferences").iter();
    for owner in owners.filter_map(|owner| ObjectRef::deserialize(owner).ok()) {
        for namespace in std::iter::once(None).chain(resource.namespace().map(Some)) {
            let owner = owner.kind().named(namespace, &owner.name);
            let keys: Vec<Key> = context
                .cache
                .read(|state| state.promotions_in_flight(&owner))
                .collect();
            context.cache.lookouts.tell(&keys, resource, exists);
            context.wakeups.wake(keys);
        }
    }
}
