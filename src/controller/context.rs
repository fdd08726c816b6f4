//! What every reconciler works with.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};

use super::{cache::Cache, queue::Wakeups};
use crate::{
    api::{names::GROUP, reference::Kind, rollout::RevisionRollout},
    cluster::{
        access::{ApiError, Reader, Writer, typed},
        members::Members,
    },
    gates::contract::Gates,
    model::object::Object,
    planner::inspector::Inspector,
    telemetry::Telemetry,
};

pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// It lasts for one term of leadership.
pub struct Context {
    pub reader: Arc<dyn Reader>,
    /// Always a `GuardedWriter`.
    pub writer: Arc<dyn Writer>,
    pub inspector: Arc<dyn Inspector>,
    pub gates: Arc<dyn Gates>,
    pub members: Members,
    /// Where the records of finished runs go.
    pub archive: Option<Arc<crate::archive::Archive>>,
    pub telemetry: Arc<Telemetry>,
    pub cache: Arc<Cache>,
    pub wakeups: Wakeups,
    pub clock: Clock,
    /// Where the Leases are.
    pub namespace: String,
    /// Held while a run admits claims that have relatives, so that two runs cannot each admit one of a pair.
    pub relatives: tokio::sync::Mutex<()>,
}

impl Context {
    /// To the millisecond, which is all that is worth storing.
    pub fn now(&self) -> Timestamp {
        let now = (self.clock)();
        Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
    }

    /// Puts the answer to a read or write in the cache, ahead of the watch. An answer can also come after the watch
    /// has told of something newer, so this is only for runs, fleets and promotions, whose versions the cache compares.
    pub fn remember(&self, object: &Object) {
        self.wakeups
            .wake(self.cache.write(|state| state.observe(object)));
    }

    /// Takes in a whole object from a watch.
    pub fn hear(&self, object: &Object, exists: bool) {
        let keys = self.cache.write(|state| {
            if exists {
                state.observe(object)
            } else {
                state.observe_deletion(object)
            }
        });
        if object.kind().group() != GROUP {
            self.cache.lookouts.tell(&keys, object, exists);
        }
        self.wakeups.wake(keys);
    }

    /// Reads a run or a fleet, and brings the cache in line. `None` if it is gone, or so malformed that all it gets is
    /// a status that says so.
    pub(super) async fn load<K, Status>(
        &self,
        name: &str,
        describe: fn(&mut Status, i64, Option<&str>, Timestamp),
    ) -> Result<Option<K>, ApiError>
    where
        K: kube::Resource<DynamicType = ()> + DeserializeOwned,
        Status: Clone + Default + PartialEq + Serialize + DeserializeOwned,
    {
        let reference = Kind::of::<K>().named(None, name);
        let Some(mut object) = self.reader.get(&reference).await? else {
            self.wakeups
                .wake(self.cache.write(|state| state.forget(&reference)));
            return Ok(None);
        };
        let problem = match object.parse() {
            Ok(found) => {
                self.remember(&object);
                return Ok(Some(found));
            }
            Err(problem) => problem.to_string(),
        };
        let stored: Status = Object(object.0["status"].clone())
            .parse()
            .unwrap_or_default();
        let mut status = stored.clone();
        describe(&mut status, object.generation(), Some(&problem), self.now());
        if status != stored {
            json_patch::merge(&mut object.0, &serde_json::json!({"status": status}));
            self.writer.replace_status(&object).await?;
        }
        Ok(None)
    }

    pub async fn create<K: Serialize + DeserializeOwned>(&self, object: &K) -> Result<K, ApiError> {
        let stored = self.writer.create(&Object::from_typed(object)).await?;
        self.remember(&stored);
        typed(&stored)
    }

    pub async fn replace<K: Serialize + DeserializeOwned>(
        &self,
        object: &K,
    ) -> Result<K, ApiError> {
        let stored = self.writer.replace(&Object::from_typed(object)).await?;
        self.remember(&stored);
        typed(&stored)
    }

    /// Every run, from the API server.
    pub async fn live_runs(&self) -> Result<Vec<RevisionRollout>, ApiError> {
        self.reader.list_runs(None).await
    }

    /// A run of another Composition that does not parse is no obstacle to this.
    pub(super) async fn live_runs_of(
        &self,
        composition: &str,
    ) -> Result<Vec<RevisionRollout>, ApiError> {
        self.reader.list_runs(Some(composition)).await
    }
}
