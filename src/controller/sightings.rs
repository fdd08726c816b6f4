//! The objects of the claims in flight, as they were last read or as a watch last told of them.
//!
//! They may lag. No verdict rests on them, and no patch that is not guarded by their version.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use async_trait::async_trait;
use serde_json::Value;

use super::queue::Key;
use crate::{
    api::reference::{Kind, ObjectRef},
    cluster::{
        access::{ApiError, Reader, Served},
        packed::Packed,
        ttl_cache::locked,
    },
    model::object::Object,
};

/// Of one claim, each with its resource version. A deleted object keeps that, so that no late answer brings it back.
#[derive(Default)]
pub(super) struct Sightings(Mutex<HashMap<ObjectRef, (u64, Option<Packed>)>>);

fn place(object: &ObjectRef) -> ObjectRef {
    object
        .kind()
        .named(object.namespace.as_deref(), &object.name)
}

impl Sightings {
    /// Unless a later version is known. Secrets are not kept.
    fn note(&self, object: &Object, exists: bool) {
        let (place, mut all) = (place(&object.reference()), locked(&self.0));
        let version = object.resource_version().parse::<u64>().ok();
        let is_news = |version: &u64| all.get(&place).is_none_or(|(known, _)| known < version);
        if let Some(version) = version
            .filter(is_news)
            .filter(|_| !place.kind().is_secret())
        {
            all.insert(place, (version, exists.then(|| Packed::new(object, &[]))));
        }
    }

    fn get(&self, object: &ObjectRef) -> Option<Object> {
        locked(&self.0).get(&place(object))?.1.as_ref()?.open(&[])
    }
}

/// Where the watches find each promotion's sightings, which last as long as its reconciler's memory.
#[derive(Default)]
pub(super) struct Lookouts(Mutex<HashMap<String, Weak<Sightings>>>);

impl Lookouts {
    pub fn post(&self, promotion: &str) -> Arc<Sightings> {
        let (sightings, mut all) = (Arc::default(), locked(&self.0));
        all.retain(|_, sightings| sightings.strong_count() > 0);
        all.insert(promotion.to_owned(), Arc::downgrade(&sightings));
        sightings
    }

    /// Call it before the promotions among `keys` are woken.
    pub fn tell(&self, keys: &[Key], object: &Object, exists: bool) {
        for key in keys {
            let Key::Promotion(name) = key else { continue };
            let sightings = locked(&self.0).get(name).and_then(Weak::upgrade);
            sightings.inspect(|sightings| sightings.note(object, exists));
        }
    }
}

/// Reads from the API server, and notes each object that it gets.
pub(super) struct SightedReader {
    pub cluster: Arc<dyn Reader>,
    pub sightings: Arc<Sightings>,
    /// An object that has been sighted is not asked for.
    pub may_lag: bool,
}

#[async_trait]
impl Reader for SightedReader {
    async fn served(&self, kind: &Kind) -> Result<Served, ApiError> {
        self.cluster.served(kind).await
    }

    async fn get(&self, object: &ObjectRef) -> Result<Option<Object>, ApiError> {
        if self.may_lag
            && let Some(sighted) = self.sightings.get(object)
        {
            return Ok(Some(sighted));
        }
        let found = self.cluster.get(object).await?;
        Ok(found.inspect(|found| self.sightings.note(found, true)))
    }

    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<Vec<Object>, ApiError> {
        self.cluster.list(kind, namespace, selector).await
    }

    async fn document(&self, path: &str) -> Result<Value, ApiError> {
        self.cluster.document(path).await
    }

    async fn dry_run_apply(&self, object: &Object, manager: &str) -> Result<Object, ApiError> {
        self.cluster.dry_run_apply(object, manager).await
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::fixtures::Stored;

    fn object(kind: &str, version: u64) -> Object {
        Object(
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a", "uid": "u", "resourceVersion": version.to_string()}}),
        )
    }

    #[tokio::test]
    async fn a_sighting_never_goes_back_and_a_secret_is_never_kept() {
        let (lookouts, keys) = (Lookouts::default(), [Key::Promotion("p".into())]);
        let (cluster, sightings) = (
            Arc::new(Stored::of([object("Thing", 9).0, object("Secret", 9).0])),
            lookouts.post("p"),
        );
        let read = async |kind: &str, may_lag: bool| {
            let reader = SightedReader {
                cluster: cluster.clone(),
                sightings: sightings.clone(),
                may_lag,
            };
            reader
                .get(&object(kind, 0).reference())
                .await
                .unwrap()
                .unwrap()
                .resource_version()
                .to_owned()
        };
        for kind in ["Thing", "Secret"] {
            lookouts.tell(&keys, &object(kind, 5), true);
        }
        assert_eq!(
            [read("Thing", true).await, read("Secret", true).await],
            ["5", "9"]
        );
        assert_eq!(read("Thing", false).await, "9");
        lookouts.tell(&keys, &object("Thing", 7), true);
        assert_eq!(read("Thing", true).await, "9");

        lookouts.tell(&keys, &object("Thing", 11), false);
        lookouts.tell(&keys, &object("Thing", 10), true);
        assert_eq!(sightings.get(&object("Thing", 0).reference()), None);
    }
}
