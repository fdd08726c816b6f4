//! A stand-in for provider-kubernetes, whose Objects all go to the lab's own cluster.
//!
//! It follows crossplane-contrib/provider-kubernetes 1.2, internal/controller/namespaced/object/object.go.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{
    kinds::Served,
    runtime::{Client, Observation, POLL, Pass},
};
use crate::kubernetes::{
    crd::open_object,
    object::{Condition, Ref, condition, items, name, remove, text},
};

const POLL_WHILE_UNREADY: Duration = Duration::from_secs(30);

pub fn definitions() -> Vec<Value> {
    let manifest = json!({"type": "object", "properties": {"manifest": open_object()}});
    let policies = ["SuccessfulCreate", "DeriveFromObject", "AllTrue"];
    let policy = json!({"type": "string", "enum": policies, "default": policies[0]});
    let served = Served {
        kind: "Object",
        prefix: "kubernetes",
        domain: "crossplane.io",
        cluster_version: "v1alpha2",
        namespaced_version: "v1alpha1",
    };
    served.definitions(|_| {
        json!({
            "spec": {"forProvider": manifest, "readiness": {"type": "object", "properties": {"policy": policy}}},
            "status": {"atProvider": manifest},
        })
    })
}

pub struct Objects;

#[tonic::async_trait]
impl Client for Objects {
    // `Observe` looks for what the manifest names now. What it named before is abandoned.
    async fn observe(&self, pass: &Pass, object: &mut Value) -> Result<Observation> {
        let (api, wanted) = (&pass.controller.api, manifest(object));
        let live = api.find(&Ref::of(&wanted)).await;
        let Some(live) = live.context("cannot get object")? else {
            return Ok(Observation::Missing);
        };
        report(object, live.clone());
        let applied = api.rehearse(&wanted, &field_manager(object)).await;
        if content(applied.context("cannot get desired state")?) != content(live) {
            return Ok(Observation::Outdated(wanted));
        }
        // `handleObservation`: by default an Object is ready once it is applied, and nothing takes that back.
        if matches!(policy(object), "" | "SuccessfulCreate") {
            Condition::available().set(object);
        }
        Ok(Observation::UpToDate)
    }

    async fn create(&self, pass: &Pass, object: &mut Value) -> Result<()> {
        let created = apply(pass, object, &manifest(object)).await;
        created.context("cannot create object")
    }

    async fn update(&self, pass: &Pass, object: &mut Value, wanted: Value) -> Result<()> {
        let applied = apply(pass, object, &wanted).await;
        applied.context("cannot apply object")
    }

    async fn delete(&self, pass: &Pass, object: &Value) -> Result<()> {
        pass.provider.misbehave(object).await?;
        let inner = Ref::of(&manifest(object));
        pass.controller.api.delete(&inner, "Background").await
    }

    // The poll interval hook in `Setup`. Watching the object inside is an alpha feature, and off.
    fn poll(&self, object: &Value) -> Duration {
        if condition(object, "Ready")["status"] == "True" {
            POLL
        } else {
            POLL_WHILE_UNREADY
        }
    }
}

// `Update` reports the API server's answer: the new spec, with the status of the old one.
async fn apply(pass: &Pass, object: &mut Value, wanted: &Value) -> Result<()> {
    pass.provider.misbehave(object).await?;
    let manager = field_manager(object);
    report(
        object,
        pass.controller.api.apply(wanted, "", &manager).await?,
    );
    Ok(())
}

// `parseManifest`.
fn manifest(object: &Value) -> Value {
    let mut manifest = object["spec"]["forProvider"]["manifest"].clone();
    if name(&manifest).is_empty() {
        manifest["metadata"]["name"] = json!(name(object));
    }
    manifest
}

fn field_manager(object: &Value) -> String {
    format!("provider-kubernetes/{}", name(object))
}

fn policy(object: &Value) -> &str {
    text(&object["spec"]["readiness"]["policy"])
}

/// What an apply can change.
fn content(mut inner: Value) -> Value {
    remove(&mut inner, "status");
    for field in ["managedFields", "resourceVersion"] {
        remove(&mut inner["metadata"], field);
    }
    inner
}

// `setAtProvider` and `updateConditionFromObserved`. No policy looks at a generation.
fn report(object: &mut Value, live: Value) {
    let conditions = items(&live["status"]["conditions"]);
    let ready = match policy(object) {
        "DeriveFromObject" => Some(condition(&live, "Ready")["status"] == "True"),
        "AllTrue" => {
            Some(!conditions.is_empty() && conditions.iter().all(|each| each["status"] == "True"))
        }
        _ => None,
    };
    match ready {
        Some(true) => Condition::available().set(object),
        Some(false) => Condition::unavailable().set(object),
        None => {}
    }
    object["status"]["atProvider"]["manifest"] = live;
}
