//! Leader election by Lease. Every write carries a resource version, and all waits use this process's own clock.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::Lease,
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use tokio::time::Instant;

use crate::{
    api::names::LEADER_LEASE,
    cluster::access::{ApiError, Reader, Writer},
    model::object::Object,
};

pub struct Election {
    reader: Arc<dyn Reader>,
    writer: Arc<dyn Writer>,
    namespace: String,
    identity: String,
    duration: Duration,
    /// Until when this process may write.
    term: Mutex<Option<Instant>>,
}

/// The last version of someone else's Lease, and since when it has not changed.
type LeaseSighting = Option<(Option<String>, Instant)>;

impl Election {
    pub fn new<C: Reader + Writer + 'static>(
        cluster: Arc<C>,
        namespace: &str,
        duration: Duration,
    ) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "revroll".to_owned());
        let identity = format!("{host}_{:08x}", rand::random::<u32>());
        Self {
            reader: cluster.clone(),
            writer: cluster,
            namespace: namespace.to_owned(),
            identity,
            duration,
            term: Mutex::default(),
        }
    }

    pub fn is_leader(&self) -> bool {
        self.term().is_some_and(|end| Instant::now() < end)
    }

    fn term(&self) -> Option<Instant> {
        *self.term.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set_term(&self, end: Option<Instant>) {
        *self.term.lock().unwrap_or_else(PoisonError::into_inner) = end;
    }

    /// Returns once this process leads. `on_try` hears whether each try reached the Lease.
    pub async fn win(&self, on_try: impl Fn(bool)) {
        let mut sighting: LeaseSighting = None;
        loop {
            let outcome = self.try_once(&mut sighting).await;
            on_try(outcome.is_ok());
            match outcome {
                Ok(true) => return,
                Ok(false) => {}
                Err(error) => {
                    tracing::warn!(%error, namespace = self.namespace, "cannot read or take the Lease {LEADER_LEASE}")
                }
            }
            tokio::time::sleep(self.duration / 10).await;
        }
    }

    /// Renews the Lease, and returns once that has failed for too long or another process has it.
    pub async fn hold(&self) {
        while let Some(end) = self.term().filter(|end| Instant::now() < *end) {
            let renewal = async {
                tokio::time::sleep(self.duration / 6).await;
                self.try_once(&mut None).await
            };
            match tokio::time::timeout_at(end, renewal).await {
                Ok(Ok(true)) => {}
                Ok(Err(error)) => tracing::warn!(%error, "cannot renew the Lease {LEADER_LEASE}"),
                Ok(Ok(false)) | Err(_) => break,
            }
        }
        self.set_term(None);
    }

    /// Lets another process lead at once.
    pub async fn resign(&self) -> Result<(), ApiError> {
        self.set_term(None);
        let Some(mut lease) = self
            .reader
            .get_typed::<Lease>(Some(&self.namespace), LEADER_LEASE)
            .await?
        else {
            return Ok(());
        };
        if lease
            .spec
            .get_or_insert_default()
            .holder_identity
            .take()
            .as_ref()
            == Some(&self.identity)
        {
            self.writer.replace(&Object::from_typed(&lease)).await?;
        }
        Ok(())
    }

    async fn try_once(&self, sighting: &mut LeaseSighting) -> Result<bool, ApiError> {
        // The term counts from before the request, and ends well before anyone else may take over.
        let term = Instant::now() + self.duration * 2 / 3;
        let stored = self
            .reader
            .get_typed::<Lease>(Some(&self.namespace), LEADER_LEASE)
            .await?;
        let metadata = ObjectMeta {
            name: Some(LEADER_LEASE.into()),
            namespace: Some(self.namespace.clone()),
            ..Default::default()
        };
        let mut lease = stored.unwrap_or(Lease {
            metadata,
            spec: None,
        });
        let version = lease.metadata.resource_version.clone();
        let spec = lease.spec.get_or_insert_default();
        let now = Some(MicroTime(Timestamp::now()));
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            let since = sighting
                .take()
                .filter(|(seen, _)| *seen == version)
                .map_or_else(Instant::now, |(_, since)| since);
            *sighting = Some((version.clone(), since));
            let lasts = spec
                .lease_duration_seconds
                .and_then(|seconds| seconds.try_into().ok())
                .map(Duration::from_secs);
            let is_taken = spec
                .holder_identity
                .as_ref()
                .is_some_and(|holder| !holder.is_empty());
            if is_taken && since.elapsed() < lasts.unwrap_or(self.duration) {
                return Ok(false);
            }
            spec.lease_transitions = Some(
                spec.lease_transitions
                    .map_or(0, |count| count.saturating_add(1)),
            );
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = now.clone();
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = self.duration.as_millis().div_ceil(1000).try_into().ok();
        let lease = Object::from_typed(&lease);
        if version.is_some() {
            self.writer.replace(&lease).await
        } else {
            self.writer.create(&lease).await
        }?;
        self.set_term(Some(term));
        Ok(true)
    }
}
