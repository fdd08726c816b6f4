//! The loop that every real provider gets from crossplane-runtime, around a client of its own.
//!
//! It follows crossplane/crossplane-runtime, pkg/reconciler/managed/reconciler.go, `Reconcile`.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{FINALIZER, Provider, allows, deletes_external};
use crate::{
    kubernetes::{
        api::refusal,
        controller::{Controller, RESYNC, Reconciler},
        object::{Condition, Ref, is_deleting, is_paused, items, set_finalizer},
    },
    sync::lock,
};

pub const EXTERNAL_NAME: &str = "crossplane.io/external-name";

/// The default of `--poll` in provider-kubernetes, provider-helm and the upjet providers.
pub const POLL: Duration = Duration::from_secs(600);
const AT_ONCE: Duration = Duration::ZERO;
// crossplane-runtime, pkg/ratelimiter/default.go, `NewController`.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(60);

pub enum Observation {
    Missing,
    UpToDate,
    /// With what an update must send.
    Outdated(Value),
}

/// What a client has to work with.
#[derive(Clone)]
pub struct Pass {
    pub controller: Arc<Controller>,
    pub provider: Arc<Provider>,
}

/// A provider's own part. Each step may edit the resource, which the loop then stores.
#[tonic::async_trait]
pub trait Client: Send + Sync + 'static {
    /// Runs initialisers and resolves references.
    async fn prepare(&self, _pass: &Pass, _resource: &mut Value) -> Result<()> {
        Ok(())
    }

    async fn observe(&self, pass: &Pass, resource: &mut Value) -> Result<Observation>;

    async fn create(&self, pass: &Pass, resource: &mut Value) -> Result<()>;

    async fn update(&self, pass: &Pass, resource: &mut Value, change: Value) -> Result<()>;

    async fn delete(&self, pass: &Pass, resource: &Value) -> Result<()>;

    fn poll(&self, _resource: &Value) -> Duration {
        POLL
    }
}

pub struct Managed {
    client: Arc<dyn Client>,
    provider: Arc<Provider>,
    /// What each resource's last event showed of its desired state.
    desired: Mutex<HashMap<Ref, Value>>,
    retries: Mutex<HashMap<Ref, Duration>>,
}

impl Managed {
    pub fn new(client: Arc<dyn Client>, provider: Arc<Provider>) -> Arc<Self> {
        Arc::new(Self {
            client,
            provider,
            desired: Mutex::default(),
            retries: Mutex::default(),
        })
    }

    /// Returns the pause before the next pass.
    async fn converge(
        &self,
        pass: &Pass,
        stored: &mut Value,
        resource: &mut Value,
    ) -> Result<Duration> {
        let api = &pass.controller.api;
        self.client.prepare(pass, resource).await?;
        set_finalizer(resource, FINALIZER, true);
        api.save(stored, resource, "").await?;

        let observation = self.client.observe(pass, resource).await;
        let observation = observation.context("observe failed")?;
        // Storing late-initialised fields discards the status just observed, and not the change just computed.
        api.save(stored, resource, "").await?;
        match observation {
            Observation::Missing if allows(&resource["spec"], "Create") => {
                self.mark(Condition::new("Ready", false, "Creating"), resource);
                let created = self.client.create(pass, resource).await;
                return created.map(|()| AT_ONCE).context("create failed");
            }
            Observation::Outdated(change) if allows(&resource["spec"], "Update") => {
                let updated = self.client.update(pass, resource, change).await;
                updated.context("update failed")?;
            }
            // A change that the policies forbid is a success like any other.
            _ => {}
        }
        Ok(self.client.poll(resource))
    }

    async fn finalise(&self, pass: &Pass, stored: &mut Value, resource: &mut Value) -> Result<()> {
        let is_ours = items(&resource["metadata"]["finalizers"]).contains(&json!(FINALIZER));
        if is_ours && deletes_external(&resource["spec"]) {
            let deleted = self.client.delete(pass, resource).await;
            deleted.context("delete failed")?;
        }
        set_finalizer(resource, FINALIZER, false);
        pass.controller.api.save(stored, resource, "").await
    }

    // crossplane-runtime, pkg/conditions/manager.go, `MarkConditions`, which came with 1.20.
    fn mark(&self, condition: Condition, resource: &mut Value) {
        let generation = resource["metadata"]["generation"].as_i64();
        let stamps = !self.provider.behaviour(resource).unstamped;
        condition.set_unless_equal(generation.filter(|_| stamps), resource);
    }

    fn back_off(&self, resource: &Value) -> Duration {
        *lock(&self.retries)
            .entry(Ref::of(resource))
            .and_modify(|pause| *pause = (*pause * 2).min(LAST_RETRY))
            .or_insert(FIRST_RETRY)
    }
}

#[tonic::async_trait]
impl Reconciler for Managed {
    // crossplane-runtime, pkg/resource/predicates.go, `DesiredStateChanged`: a new status wakes nobody.
    fn affected(&self, _controller: &Controller, changed: &Value) -> Vec<Ref> {
        let desired = ["uid", "generation", "labels", "annotations"];
        let desired = json!(desired.map(|field| &changed["metadata"][field]));
        let before = lock(&self.desired).insert(Ref::of(changed), desired.clone());
        Vec::from_iter((before != Some(desired)).then(|| Ref::of(changed)))
    }

    async fn reconcile(
        &self,
        controller: &Arc<Controller>,
        mut resource: Value,
    ) -> Result<Duration> {
        let (api, mut stored) = (&controller.api, resource.clone());
        let pass = Pass {
            controller: controller.clone(),
            provider: self.provider.clone(),
        };
        if is_paused(&resource) || items(&resource["spec"]["managementPolicies"]).is_empty() {
            self.mark(Condition::paused(), &mut resource);
            api.save(&mut stored, &mut resource, "/status").await?;
            return Ok(RESYNC);
        }
        let outcome = if is_deleting(&resource) {
            match self.finalise(&pass, &mut stored, &mut resource).await {
                Ok(()) => return Ok(RESYNC),
                Err(error) => Err(error),
            }
        } else {
            self.converge(&pass, &mut stored, &mut resource).await
        };
        if outcome
            .as_ref()
            .is_err_and(|error| refusal(error) == Some(409))
        {
            return outcome;
        }
        self.mark(Condition::synced(&outcome), &mut resource);
        api.save(&mut stored, &mut resource, "/status").await?;
        if outcome.is_ok() {
            lock(&self.retries).remove(&Ref::of(&resource));
        }
        Ok(outcome.unwrap_or_else(|_| self.back_off(&resource)))
    }
}
