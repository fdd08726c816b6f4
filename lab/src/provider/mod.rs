//! The lab's provider. Like a real one, it stamps `Synced` but not `Ready`, and late-initialises what a spec leaves out.

mod cloud;
mod families;
mod helm;
mod kinds;
mod object;
pub mod postgres;
mod runtime;
mod upjet;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use self::cloud::{Cloud, External};
pub use self::{
    families::Families,
    kinds::{KINDS, api_version, definitions, group},
    postgres::Postgres,
    upjet::Aws,
};
use crate::{
    kubernetes::{
        api::Api,
        controller::{Controller, RESYNC, Reconciler},
        object::{
            Condition, Ref, condition, controller_of, entries, is_deleting, is_paused, items,
            namespace, set_finalizer, text,
        },
    },
    sync::lock,
};

const FINALIZER: &str = "finalizer.managedresource.crossplane.io";

/// How the provider answers requests to create, update and delete.
#[derive(Clone, Debug, Default)]
pub struct Behaviour {
    /// How long each takes.
    pub delay: Duration,
    /// How many attempts at each are refused before one is accepted.
    pub throttle: u32,
    /// Refuses them all, with this message.
    pub failure: Option<String>,
    /// Has the lab's own kinds report `Synced` while an update still runs, and its outcome in `LastAsyncOperation`.
    /// Those of [`crate::Lab::aws`] always do.
    pub asynchronous: bool,
    /// Puts no `observedGeneration` in conditions, like a provider built on crossplane-runtime before 1.20.
    pub unstamped: bool,
}

pub struct Provider {
    cloud: Cloud,
    /// By the API group of the XRs that they apply to, or by the namespace of resources that have no XR.
    behaviours: Mutex<HashMap<String, Behaviour>>,
    attempts: Mutex<HashMap<Ref, u32>>,
}

impl Provider {
    pub fn new(postgres: Postgres) -> Arc<Self> {
        Arc::new(Self {
            cloud: Cloud::new(postgres),
            behaviours: Mutex::default(),
            attempts: Mutex::default(),
        })
    }

    pub fn postgres(&self) -> &Postgres {
        &self.cloud.postgres
    }

    pub fn behave(&self, group: &str, behaviour: Behaviour) {
        lock(&self.behaviours).insert(group.into(), behaviour);
    }

    fn behaviour(&self, resource: &Value) -> Behaviour {
        let group =
            controller_of(resource).and_then(|owner| text(&owner["apiVersion"]).split('/').next());
        let scope = group.unwrap_or(namespace(resource));
        lock(&self.behaviours)
            .get(scope)
            .cloned()
            .unwrap_or_default()
    }

    fn mark(&self, condition: Condition, resource: &mut Value) {
        if self.behaviour(resource).unstamped {
            condition.set(resource);
        } else {
            condition.stamp(resource);
        }
    }

    /// Takes as long, and fails as often, as the resource's fleet has asked for.
    async fn misbehave(&self, resource: &Value) -> Result<()> {
        let behaviour = self.behaviour(resource);
        tokio::time::sleep(behaviour.delay).await;
        if let Some(message) = behaviour.failure {
            bail!(message);
        }
        let mut attempts = lock(&self.attempts);
        let count = attempts.entry(Ref::of(resource)).or_default();
        *count += 1;
        ensure!(*count > behaviour.throttle, "Throttling: rate exceeded");
        attempts.remove(&Ref::of(resource));
        Ok(())
    }

    async fn finalise(&self, api: &Api, stored: &mut Value, resource: &mut Value) -> Result<()> {
        if !items(&resource["metadata"]["finalizers"]).contains(&json!(FINALIZER)) {
            return Ok(());
        }
        if deletes_external(&resource["spec"]) {
            self.misbehave(resource).await.context("delete failed")?;
            self.cloud.delete(&External::of(resource)).await?;
        }
        set_finalizer(resource, FINALIZER, false);
        api.save(stored, resource, "").await
    }

    async fn converge(&self, api: &Api, stored: &mut Value, resource: &mut Value) -> Result<()> {
        let external = External::of(resource);
        let current = self.cloud.observe(&external);
        for (field, default) in entries(&external.defaults()) {
            if resource["spec"]["forProvider"][field].is_null() {
                resource["spec"]["forProvider"][field] =
                    current.as_ref().map_or(default, |now| &now[field]).clone();
            }
        }
        set_finalizer(resource, FINALIZER, true);
        api.save(stored, resource, "").await?;

        let wanted = resource["spec"]["forProvider"].clone();
        let verb = if current.is_some() {
            "Update"
        } else {
            "Create"
        };
        let mut outcome = Ok(());
        if current.as_ref() != Some(&wanted) && allows(&resource["spec"], verb) {
            let asynchronous = current.is_some() && self.behaviour(resource).asynchronous;
            if asynchronous && condition(resource, "LastAsyncOperation")["status"] != "False" {
                self.mark(Condition::synced(&outcome), resource);
                api.save(stored, resource, "/status").await?;
            }
            let change = async {
                self.cloud
                    .put(&external, self.misbehave(resource).await.map(|()| &wanted)?)
                    .await
            };
            outcome = change
                .await
                .with_context(|| format!("{} failed", verb.to_lowercase()));
            if let (true, Err(error)) = (asynchronous, &outcome) {
                Condition::new("LastAsyncOperation", false, "AsyncUpdateFailure")
                    .message(&format!("{error:#}"))
                    .set(resource);
            }
        }
        if outcome.is_ok() && condition(resource, "LastAsyncOperation").is_object() {
            Condition::new("LastAsyncOperation", true, "Success").set(resource);
        }
        match self.cloud.observe(&external) {
            Some(settings) => {
                api.publish_connection(resource, &self.cloud.connection_details(&external))
                    .await?;
                resource["status"]["atProvider"] = settings;
                Condition::available().set(resource);
            }
            None => Condition::new("Ready", false, "Creating").set(resource),
        }
        outcome
    }
}

fn allows(spec: &Value, verb: &str) -> bool {
    items(&spec["managementPolicies"])
        .iter()
        .any(|policy| policy == "*" || policy == verb)
}

/// An explicit `Delete` management policy beats `deletionPolicy: Orphan`.
fn deletes_external(spec: &Value) -> bool {
    let explicit = items(&spec["managementPolicies"]).contains(&json!("Delete"));
    explicit || allows(spec, "Delete") && spec["deletionPolicy"] != "Orphan"
}

#[tonic::async_trait]
impl Reconciler for Provider {
    fn affected(&self, controller: &Controller, changed: &Value) -> Vec<Ref> {
        let mut affected = vec![Ref::of(changed)];
        // Another resource may have adopted what this one is deleting, and must create it anew.
        if is_deleting(changed) && changed["kind"] == "Instance" {
            let (instances, external) = (
                controller.all(text(&changed["apiVersion"]), "Instance"),
                External::of(changed),
            );
            affected.extend(
                instances
                    .iter()
                    .filter(|other| External::of(other) == external)
                    .map(|other| Ref::of(other)),
            );
        }
        affected
    }

    async fn reconcile(
        &self,
        controller: &Arc<Controller>,
        mut resource: Value,
    ) -> Result<Duration> {
        let (api, mut stored) = (&controller.api, resource.clone());
        if is_paused(&resource) || items(&resource["spec"]["managementPolicies"]).is_empty() {
            self.mark(Condition::paused(), &mut resource);
            return api
                .save(&mut stored, &mut resource, "/status")
                .await
                .map(|()| RESYNC);
        }
        let outcome = if is_deleting(&resource) {
            self.finalise(api, &mut stored, &mut resource).await
        } else {
            self.converge(api, &mut stored, &mut resource).await
        };
        if outcome.is_err() || !is_deleting(&resource) {
            self.mark(Condition::synced(&outcome), &mut resource);
            api.save(&mut stored, &mut resource, "/status").await?;
        }
        outcome.map(|()| RESYNC)
    }
}
