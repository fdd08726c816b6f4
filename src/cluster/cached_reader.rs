//! A `Reader` for one plan of a whole fleet: once a kind proves popular, one list replaces its gets.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{
    access::{ApiError, Reader, Served},
    live::{LiveCluster, collection, with_query},
    packed::Shelf,
    projection::Outline,
    ttl_cache::locked,
};
use crate::{
    api::reference::{Kind, ObjectRef},
    model::object::Object,
};

/// Fewer gets of a kind than this are not worth a thought.
pub(crate) const MIN_GETS: u64 = 24;
/// Roughly how many listed objects cost as much as one get.
const OBJECTS_PER_GET: u64 = 20;

/// Of a kind with more objects than this, each is given up as it is read, which makes room for the plans.
const MANY_OBJECTS: u64 = 2000;

type ListRequest = (Kind, Option<String>, String);

#[derive(Default)]
struct Demand {
    gets: AtomicU64,
    /// How many objects the kind has. `None` if it may not be listed.
    population: OnceCell<Option<u64>>,
    /// By `namespace/name`, or by name.
    listing: OnceCell<Mutex<Shelf>>,
}

/// What it returns is as old as the plan, so no claim may be moved on its word.
pub struct CachedReader {
    cluster: Arc<dyn Reader>,
    reads_once: bool,
    demand: Mutex<HashMap<Kind, Arc<Demand>>>,
    lists: Mutex<HashMap<ListRequest, Arc<OnceCell<Vec<Object>>>>>,
}

impl CachedReader {
    pub fn new(cluster: Arc<LiveCluster>) -> Self {
        Self::over(cluster, false)
    }

    /// With `reads_once`, an object that is asked for again may cost a request.
    pub(crate) fn over(cluster: Arc<dyn Reader>, reads_once: bool) -> Self {
        Self {
            reads_once,
            cluster,
            demand: Mutex::default(),
            lists: Mutex::default(),
        }
    }

    fn demand_for(&self, kind: &Kind) -> Arc<Demand> {
        Arc::clone(locked(&self.demand).entry(kind.clone()).or_default())
    }

    async fn listed(&self, object: &ObjectRef) -> Option<Object> {
        let kind = object.kind();
        // Secrets are read by name, never listed.
        if kind.is_secret() {
            return None;
        }
        let demand = self.demand_for(&kind);
        let gets = demand.gets.fetch_add(1, Ordering::Relaxed);
        if gets < MIN_GETS {
            return None;
        }
        let population = (*demand
            .population
            .get_or_init(|| self.population(&kind))
            .await)?;
        if population > gets * OBJECTS_PER_GET {
            return None;
        }
        let listing = demand.listing.get_or_init(|| self.listing(&kind)).await;
        let is_namespaced = self.cluster.served(&kind).await.ok()?.namespaced;
        let key = if is_namespaced {
            object.to_string()
        } else {
            object.name.clone()
        };
        let mut listing = locked(listing);
        let found = listing.get(&key);
        if self.reads_once && population > MANY_OBJECTS {
            listing.remove(&key);
        }
        found
    }

    async fn population(&self, kind: &Kind) -> Option<u64> {
        let path = collection(&*self.cluster, kind, None).await.ok()?;
        let page = self
            .cluster
            .document(&with_query(&path, &[("limit", "1")]))
            .await
            .ok()?;
        Some(
            page["metadata"]["remainingItemCount"]
                .as_u64()
                .unwrap_or_default(),
        )
    }

    async fn listing(&self, kind: &Kind) -> Mutex<Shelf> {
        let mut listing = Shelf::default();
        let mut keep = |object: Object| listing.put(&object.reference().to_string(), &object);
        // Whatever a failed list lacks is read by a get, which reports the error if it lasts.
        self.cluster.for_each(kind, None, "", &mut keep).await.ok();
        listing.into()
    }
}

#[async_trait]
impl Reader for CachedReader {
    async fn served(&self, kind: &Kind) -> Result<Served, ApiError> {
        self.cluster.served(kind).await
    }

    async fn get(&self, object: &ObjectRef) -> Result<Option<Object>, ApiError> {
        match self.listed(object).await {
            Some(found) => Ok(Some(found)),
            None => self.cluster.get(object).await,
        }
    }

    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<Vec<Object>, ApiError> {
        let request = (
            kind.clone(),
            namespace.map(str::to_owned),
            selector.to_owned(),
        );
        let cell = Arc::clone(locked(&self.lists).entry(request).or_default());
        cell.get_or_try_init(|| self.cluster.list(kind, namespace, selector))
            .await
            .cloned()
    }

    async fn for_each(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &str,
        visit: &mut (dyn FnMut(Object) + Send),
    ) -> Result<(), ApiError> {
        self.cluster
            .for_each(kind, namespace, selector, visit)
            .await
    }

    async fn skim(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        outline: Outline,
        visit: &mut (dyn FnMut(Object) + Send),
    ) -> Result<(), ApiError> {
        self.cluster.skim(kind, namespace, outline, visit).await
    }

    fn expect_gets(&self, kind: &Kind, count: u64) {
        self.demand_for(kind)
            .gets
            .fetch_max(count, Ordering::Relaxed);
    }

    async fn document(&self, path: &str) -> Result<Value, ApiError> {
        self.cluster.document(path).await
    }

    async fn dry_run_apply(&self, object: &Object, manager: &str) -> Result<Object, ApiError> {
        self.cluster.dry_run_apply(object, manager).await
    }
}
