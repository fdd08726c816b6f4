//! The lab's provider in the manner of upjet: a few kinds of provider-upjet-aws, on a cloud that takes its time.
//!
//! It follows crossplane/upjet, pkg/controller/external_async_tfpluginsdk.go, unless a comment names another file.

mod aws;
mod cloud;
mod references;
mod schema;
mod terraform;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

pub use self::{aws::Aws, schema::definitions};
use self::{cloud::Resource, schema::Kind};
use super::{
    allows,
    runtime::{Client, EXTERNAL_NAME, Observation, Pass},
};
use crate::{
    kubernetes::{
        api::{Api, refusal},
        object::{Condition, Ref, SecretData, entries, name, namespace, secret_data, sha256, text},
    },
    sync::lock,
};

/// No operation is quicker, on top of its fleet's delay. A deferred change is sent over and over, at this pace.
const ROUND_TRIP: Duration = Duration::from_millis(500);

/// An object's latest operation.
#[derive(Clone, Default)]
struct Operation {
    running: bool,
    /// Kept until an operation succeeds or none is needed.
    error: Option<String>,
}

#[derive(Clone, Default)]
pub struct Upjet {
    /// By kind, namespace and external name: each namespace has an account of its own.
    cloud: Arc<Mutex<HashMap<Ref, Resource>>>,
    operations: Arc<Mutex<HashMap<Ref, Operation>>>,
}

fn kind_of(resource: &Value) -> Result<&'static Kind> {
    Kind::named(text(&resource["kind"]))
}

/// The resource in the cloud that this object stands for, or will.
fn external(resource: &Value) -> Result<Ref> {
    let (kind, metadata) = (kind_of(resource)?, &resource["metadata"]);
    let id = match (
        metadata["annotations"][EXTERNAL_NAME].as_str(),
        &kind.id_prefix,
    ) {
        (Some(id), _) => id.to_owned(),
        (None, Some(prefix)) => format!("{prefix}{:.17}", sha256(text(&metadata["uid"]))),
        (None, None) => name(resource).to_owned(),
    };
    Ok(Ref::new(&kind.service, &kind.kind, &id).within(namespace(resource)))
}

/// The spec, with the password that it refers to.
async fn revealed(api: &Api, resource: &Value) -> Result<Value> {
    let mut spec = resource["spec"].clone();
    let source = &resource["spec"]["forProvider"]["passwordSecretRef"];
    if source.is_object() {
        let home = source["namespace"].as_str().unwrap_or(namespace(resource));
        let secret = api.find(&Ref::secret(home, text(&source["name"]))).await?;
        let password = secret_data(&secret.unwrap_or_default()).remove(text(&source["key"]));
        spec["forProvider"]["password"] = json!(String::from_utf8(password.unwrap_or_default())?);
    }
    Ok(spec)
}

// provider-upjet-aws, config/namespaced/rds/config.go, `AdditionalConnectionDetailsFn`.
fn connection_details(state: &Value) -> SecretData {
    let sources = [
        ("endpoint", "endpoint"),
        ("address", "address"),
        ("host", "address"),
        ("port", "port"),
        ("username", "username"),
        ("password", "password"),
        ("attribute.password", "password"),
    ];
    let detail = |(key, source): (&str, &str)| {
        let value = state.get(source)?;
        let plain = value
            .as_str()
            .map_or_else(|| value.to_string(), String::from);
        Some((key.to_owned(), plain.into_bytes()))
    };
    sources.into_iter().filter_map(detail).collect()
}

// pkg/controller/api.go, `callbackFn`. Neither condition is stamped, and clients of the SDK set no `AsyncOperation`.
fn conclude(resource: &mut Value, verb: &str, error: Option<&str>) {
    let conditions = match error {
        None => [
            Condition::new("LastAsyncOperation", true, "Success"),
            Condition::synced(&Ok(())),
        ],
        Some(error) => [
            Condition::new("LastAsyncOperation", false, &format!("Async{verb}Failure"))
                .message(error),
            Condition::new("Synced", false, "ReconcileError")
                .message(&format!("{} failed: {error}", verb.to_lowercase())),
        ],
    };
    for condition in conditions {
        condition.set_unless_equal(None, resource);
    }
}

impl Upjet {
    fn operation(&self, resource: &Value) -> Operation {
        let operations = lock(&self.operations);
        operations
            .get(&Ref::of(resource))
            .cloned()
            .unwrap_or_default()
    }

    fn change<T>(&self, of: &Ref, edit: impl FnOnce(&mut Resource) -> Result<T>) -> Result<T> {
        let mut cloud = lock(&self.cloud);
        edit(
            cloud
                .get_mut(of)
                .with_context(|| format!("the cloud has no {of}"))?,
        )
    }

    // `Create` and `Update` return at once, with the error of the operation before.
    fn start(
        &self,
        pass: &Pass,
        resource: &Value,
        verb: &'static str,
        work: impl FnOnce(&Self) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (of, earlier) = (Ref::of(resource), self.operation(resource).error);
        lock(&self.operations)
            .entry(of.clone())
            .or_default()
            .running = true;
        let (this, pass, resource) = (self.clone(), pass.clone(), resource.clone());
        let is_retry = earlier.is_some();
        tokio::spawn(async move {
            let outcome = pass.provider.misbehave(&resource).await;
            tokio::time::sleep(ROUND_TRIP).await;
            let error = outcome.and_then(|()| work(&this)).err();
            let error =
                error.map(|error| format!("async {} failed: {error:#}", verb.to_lowercase()));
            let ended = Operation {
                running: false,
                error: error.clone(),
            };
            lock(&this.operations).insert(of.clone(), ended);
            while let Err(refused) = report(&pass.controller.api, &of, verb, error.as_deref()).await
                && refusal(&refused) == Some(409)
            {}
            // A second failure asks for no pass, so a spec that changed meanwhile waits for the poll.
            if error.is_none() || !is_retry {
                pass.controller.wake(of);
            }
        });
        match earlier {
            Some(error) => bail!(error),
            None => Ok(()),
        }
    }
}

async fn report(api: &Api, of: &Ref, verb: &str, error: Option<&str>) -> Result<()> {
    let mut resource = api.get(of).await?;
    let mut stored = resource.clone();
    conclude(&mut resource, verb, error);
    api.save(&mut stored, &mut resource, "/status").await
}

#[tonic::async_trait]
impl Client for Upjet {
    async fn prepare(&self, pass: &Pass, resource: &mut Value) -> Result<()> {
        let (api, kind) = (&pass.controller.api, kind_of(resource)?);
        // pkg/config/resource.go, `Tagger`.
        let group = text(&resource["apiVersion"])
            .split('/')
            .next()
            .unwrap_or_default();
        let tags = json!({
            "crossplane-kind": format!("{}.{group}", kind.kind.to_lowercase()),
            "crossplane-name": name(resource),
            "crossplane-providerconfig": resource["spec"]["providerConfigRef"]["name"],
        });
        let resolved = references::resolve(api, kind, resource).await;
        resolved.context("cannot resolve references")?;
        for (key, value) in entries(&tags) {
            resource["spec"]["forProvider"]["tags"][key] = value.clone();
        }
        Ok(())
    }

    async fn observe(&self, pass: &Pass, resource: &mut Value) -> Result<Observation> {
        // While an operation runs, any spec is up to date: Synced is true at its generation, and nothing else moves.
        if self.operation(resource).running {
            return Ok(Observation::UpToDate);
        }
        let (api, kind, of) = (
            &pass.controller.api,
            kind_of(resource)?,
            external(resource)?,
        );
        let Some(state) = lock(&self.cloud).get(&of).map(Resource::read) else {
            return Ok(Observation::Missing);
        };
        api.publish_connection(resource, &connection_details(&state))
            .await?;

        // external_tfpluginsdk.go, `Observe`: Ready means that it exists, and the diff precedes late initialisation.
        Condition::available().set(resource);
        let change = terraform::diff(kind, &revealed(api, resource).await?, &state);
        if allows(&resource["spec"], "LateInitialize") {
            terraform::late_initialise(kind, &mut resource["spec"], &state);
        }
        resource["metadata"]["annotations"][EXTERNAL_NAME] = json!(of.name);
        resource["status"]["atProvider"] = terraform::at_provider(kind, &state);
        if change != json!({}) {
            return Ok(Observation::Outdated(change));
        }
        lock(&self.operations).remove(&Ref::of(resource));
        conclude(resource, "Update", None);
        Ok(Observation::UpToDate)
    }

    async fn create(&self, pass: &Pass, resource: &mut Value) -> Result<()> {
        let (kind, of) = (kind_of(resource)?, external(resource)?);
        let settings = terraform::initial(kind, &revealed(&pass.controller.api, resource).await?);
        self.start(pass, resource, "Create", move |this| {
            let created = Resource::create(kind, &of.name, settings);
            lock(&this.cloud).insert(of, created.context("failed to create the resource")?);
            Ok(())
        })
    }

    async fn update(&self, pass: &Pass, resource: &mut Value, change: Value) -> Result<()> {
        let (kind, of) = (kind_of(resource)?, external(resource)?);
        self.start(pass, resource, "Update", move |this| {
            this.change(&of, |live| {
                terraform::refuse_replacement(kind, &change, &live.actual)?;
                live.modify(&change)
                    .context("failed to update the resource")
            })
        })
    }

    async fn delete(&self, pass: &Pass, resource: &Value) -> Result<()> {
        pass.provider.misbehave(resource).await?;
        lock(&self.cloud).remove(&external(resource)?);
        lock(&self.operations).remove(&Ref::of(resource));
        Ok(())
    }
}
