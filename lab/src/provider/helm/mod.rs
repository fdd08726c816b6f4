//! A stand-in for provider-helm, which installs the lab's chart in the lab's own cluster.
//!
//! It follows crossplane-contrib/provider-helm, pkg/controller/namespaced/release/release.go.

pub mod chart;

use std::{collections::HashMap, sync::Mutex, time::Duration};

use anyhow::{Context, Result};
use jiff::SignedDuration;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{
    allows,
    kinds::Served,
    runtime::{Client, EXTERNAL_NAME, Observation, Pass},
};
use crate::{
    kubernetes::{
        api::Api,
        crd::{open_object, strings},
        object::{Condition, Ref, name, namespace, text},
    },
    sync::lock,
};

const DEFAULT_WAIT: &str = "5m";

pub fn definitions() -> Vec<Value> {
    let served = Served {
        kind: "Release",
        prefix: "helm",
        domain: "crossplane.io",
        cluster_version: "v1beta1",
        namespaced_version: "v1beta1",
    };
    let mut settings = strings(&[], &["namespace", "waitTimeout"]);
    settings["properties"]["chart"] = strings(&["repository", "name", "version"], &[]);
    settings["properties"]["values"] = open_object();
    settings["properties"]["wait"] = json!({"type": "boolean"});
    settings["properties"]["skipCreateNamespace"] = json!({"type": "boolean"});
    let mut observed = strings(&[], &["state", "releaseDescription", "version"]);
    observed["properties"]["revision"] = json!({"type": "integer"});
    served.definitions(|_| {
        json!({
            "spec": {"forProvider": settings},
            "status": {"atProvider": observed, "synced": {"type": "boolean"}},
        })
    })
}

/// Helm's record of a release's last revision.
#[derive(Clone)]
struct Record {
    /// The chart and values that were tried, whether or not that worked.
    input: Value,
    /// `generateObservation`, in observe.go, which shows no values.
    observation: Value,
}

#[derive(Default)]
pub struct Releases(Mutex<HashMap<Ref, Record>>);

/// A release is known by its namespace and name, which are also those of the chart's Deployment.
fn identity(release: &Value) -> Ref {
    let home = release["spec"]["forProvider"]["namespace"].as_str();
    let name = text(&release["metadata"]["annotations"][EXTERNAL_NAME]);
    Ref::new("apps/v1", "Deployment", name).within(home.unwrap_or(namespace(release)))
}

fn input(release: &Value) -> Value {
    let settings = &release["spec"]["forProvider"];
    let chart = &settings["chart"];
    json!([chart["name"], chart["version"], settings["values"]])
}

impl Releases {
    fn last(&self, release: &Value) -> Option<Record> {
        lock(&self.0).get(&identity(release)).cloned()
    }

    // `deploy`. It blocks while Helm waits, so the status says nothing of an upgrade until that ends.
    async fn deploy(&self, pass: &Pass, release: &mut Value, verb: &str) -> Result<()> {
        pass.provider.misbehave(release).await?;
        let (api, of) = (&pass.controller.api, identity(release));
        let settings = &release["spec"]["forProvider"];
        let deployment = chart::render(&of, &settings["chart"], &settings["values"])?;
        api.apply(&deployment, "", "helm").await?;
        let outcome = wait_if_asked(api, &of, settings).await;

        let last = self.last(release);
        let last = last.and_then(|last| last.observation["revision"].as_i64());
        let (state, description) = match &outcome {
            Ok(()) => ("deployed", format!("{verb} complete")),
            Err(error) => ("failed", format!("{verb} {:?} failed: {error:#}", of.name)),
        };
        let observation = json!({
            "state": state, "releaseDescription": description,
            "revision": last.unwrap_or_default() + 1, "version": settings["chart"]["version"],
        });
        let record = Record {
            input: input(release),
            observation: observation.clone(),
        };
        lock(&self.0).insert(of, record);
        outcome?;
        release["status"]["atProvider"] = observation;
        Ok(())
    }
}

// pkg/clients/helm/client.go, `NewClient`: without `wait`, which is the default, Helm waits only for hooks.
async fn wait_if_asked(api: &Api, of: &Ref, settings: &Value) -> Result<()> {
    if settings["wait"] != true {
        return Ok(());
    }
    let limit = settings["waitTimeout"].as_str().unwrap_or(DEFAULT_WAIT);
    let limit = limit.parse::<SignedDuration>()?.unsigned_abs();
    let rolled_out = async {
        while !api.get(of).await.is_ok_and(|live| is_rolled_out(&live)) {
            sleep(Duration::from_millis(250)).await;
        }
    };
    timeout(limit, rolled_out).await.ok().with_context(|| {
        let Ref {
            namespace, name, ..
        } = of;
        format!("resource Deployment/{namespace}/{name} not ready: context deadline exceeded")
    })
}

fn is_rolled_out(deployment: &Value) -> bool {
    let status = &deployment["status"];
    status["observedGeneration"] == deployment["metadata"]["generation"]
        && ["replicas", "updatedReplicas", "availableReplicas"]
            .iter()
            .all(|count| status[count] == deployment["spec"]["replicas"])
}

#[tonic::async_trait]
impl Client for Releases {
    async fn prepare(&self, _pass: &Pass, release: &mut Value) -> Result<()> {
        if release["metadata"]["annotations"][EXTERNAL_NAME].is_null() {
            release["metadata"]["annotations"][EXTERNAL_NAME] = json!(name(release));
        }
        Ok(())
    }

    // `Observe` turns Ready off before an upgrade, and only the next poll turns it on again. By `isUpToDate`, in
    // observe.go, a failed upgrade is up to date, so it is Synced and is not tried again.
    async fn observe(&self, _pass: &Pass, release: &mut Value) -> Result<Observation> {
        let Some(last) = self.last(release) else {
            return Ok(Observation::Missing);
        };
        let synced = last.input == input(release) || !allows(&release["spec"], "Update");
        if synced && last.observation["state"] == "deployed" {
            Condition::available().set(release);
        } else {
            Condition::unavailable().set(release);
        }
        release["status"]["atProvider"] = last.observation;
        // The API server drops a null, as `omitempty` does a false.
        release["status"]["synced"] = json!(synced.then_some(true));
        Ok(if synced {
            Observation::UpToDate
        } else {
            Observation::Outdated(Value::Null)
        })
    }

    async fn create(&self, pass: &Pass, release: &mut Value) -> Result<()> {
        // As `Create` in 1.3 does, this takes the field as it is, although the release defaults to its own namespace.
        let settings = &release["spec"]["forProvider"];
        if settings["skipCreateNamespace"] != true {
            let home = Ref::new("v1", "Namespace", text(&settings["namespace"]));
            if home.name.is_empty() || pass.controller.api.find(&home).await?.is_none() {
                pass.controller
                    .api
                    .create(&home.stub())
                    .await
                    .context("failed to create namespace for release")?;
            }
        }
        let installed = self.deploy(pass, release, "Install").await;
        installed.context("failed to install release")
    }

    async fn update(&self, pass: &Pass, release: &mut Value, _change: Value) -> Result<()> {
        let upgraded = self.deploy(pass, release, "Upgrade").await;
        upgraded.context("failed to upgrade release")
    }

    async fn delete(&self, pass: &Pass, release: &Value) -> Result<()> {
        pass.provider.misbehave(release).await?;
        let of = identity(release);
        pass.controller.api.delete(&of, "Background").await?;
        lock(&self.0).remove(&of);
        Ok(())
    }
}
