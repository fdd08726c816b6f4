//! A lab with a converged fleet of any size, and nothing at work in it but the API server.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use axum::http::Method;
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use serde_json::{Value, json};

use super::{
    audit::Audit,
    etcd::Etcd,
    function::Recorder,
    mould::{Snapshot, claim_name},
};
use crate::{
    Claim, Controller, Fleet, FleetOptions, Lab, Ref, Revision, condition, function,
    kubernetes::object::{contains, text},
};

pub const FIRST: &str = include_str!("resources.yaml.j2");
const SEEDS_AT_ONCE: usize = 8;
/// Ten thousand claims on a busy machine take longer than the lab's own waits allow.
const PATIENCE: Duration = Duration::from_secs(3600);

/// It changes a field of two of the three resources.
pub fn second() -> String {
    FIRST
        .replace("Days: 7", "Days: 14")
        .replace("0/8]", "0/8, 10.20.0.0/16]")
}

pub struct Stage {
    pub size: usize,
    pub audit: Audit,
    pub etcd: Etcd,
    pub function: Arc<Recorder>,
    /// The first claim, converged on the first revision and on `target`.
    pub before: Snapshot,
    pub after: Snapshot,
    pub target: Revision,
    /// Its function fails, with a long message.
    pub broken: Revision,
    pub fleet: Fleet,
    pub lab: Lab,
}

impl Stage {
    pub fn set(size: usize) -> Result<Self> {
        let (lab, audit) = Audit::start_lab()?;
        lab.install_crds();
        let fleet = lab.fleet_with(
            "bench",
            FleetOptions {
                template: Some(FIRST.into()),
                ..FleetOptions::default()
            },
        );
        let model = fleet.create(
            Claim::new(&claim_name(0))
                .label("env", "prod")
                .parameter("size", json!("small")),
        );
        fleet.wait_ready(&model);
        let before = converged(&lab, &fleet, &model);
        let target = fleet.publish_template(&second());
        fleet.move_to(&model, &target);
        let after = converged(&lab, &fleet, &model);
        let broken = fleet.publish_template(&format!(
            "{FIRST}fatal: {}\n",
            "the vault is unreachable; ".repeat(400)
        ));

        lab.stop_platform();
        let function = lab.block_on(Recorder::start(lab.0.function.clone(), &lab.0.pki))?;
        lab.register_function(function::NAME, function.port)?;
        let etcd = lab.block_on(Etcd::connect(&lab.0.cluster.etcd_url))?;
        let stage = Self {
            size,
            audit,
            etcd,
            function,
            before,
            after,
            target,
            broken,
            fleet,
            lab,
        };
        stage.seed(size)?;
        Ok(stage)
    }

    /// Puts the first `count` claims on the first revision, and waits until the API server's caches have them.
    pub fn seed(&self, count: usize) -> Result<()> {
        let mould = self.before.mould(self.before.objects());
        let stores = stream::iter(0..count).map(|index| self.etcd.store(mould.cast(index)));
        self.lab
            .block_on(stores.buffer_unordered(SEEDS_AT_ONCE).try_collect::<()>())?;
        // A write that nothing follows, and that differs from any before it.
        let mut last = self.before.clone();
        for object in [&mut last.claim, &mut last.composite]
            .into_iter()
            .chain(&mut last.resources)
        {
            object["metadata"]["annotations"]["lab.example.org/seeded"] =
                json!(jiff::Timestamp::now());
        }
        self.lab
            .block_on(self.etcd.store(last.mould(last.objects()).cast(0)))?;
        for object in last.objects() {
            let path = format!(
                "{}/{}?resourceVersion=0",
                home(object),
                text(&object["metadata"]["name"])
            );
            patiently("the API server's cache", || {
                let cached = self.lab.block_on(self.lab.0.api.send(
                    Method::GET,
                    &path,
                    "text/plain",
                    None,
                ))?;
                let cached: Value = serde_json::from_str(&cached)?;
                Ok(
                    (cached["metadata"]["annotations"] == object["metadata"]["annotations"])
                        .then_some(()),
                )
            })?;
        }
        Ok(())
    }

    pub fn claim(&self, index: usize) -> Ref {
        Ref {
            name: claim_name(index),
            ..Ref::of(&self.before.claim)
        }
    }

    pub fn rollout(&self, name: &str, target: &Revision, cohorts: Value) -> Value {
        let mut run = Ref::revroll("RevisionRollout", name).stub();
        run["spec"] = json!({"composition": self.fleet.composition, "target": {"name": target.name}, "cohorts": cohorts});
        run
    }

    pub fn controller(&self) -> Result<Controller> {
        start_controller(&self.lab, &self.audit)
    }

    /// Waits until a run's status `holds`, and returns that status. Any other halt is an error.
    pub fn await_status(&self, run: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        patiently(run, || {
            let status = self.lab.try_get(&Ref::revroll("RevisionRollout", run))?["status"].take();
            ensure!(
                holds(&status) || status["phase"] != "Halted",
                "{run} halted: {}",
                status["halt"]
            );
            Ok(holds(&status).then_some(status))
        })
    }

    /// The lists of all claims and of all composites.
    pub fn claim_lists(&self) -> Vec<String> {
        [&self.before.claim, &self.before.composite]
            .map(|object| collection(object, ""))
            .into()
    }

    /// The seconds for the quickest way to fetch these lists: at once, whole, uncompressed, unparsed, and from the
    /// API server's cache however stale that is.
    pub fn download(&self, lists: &[String]) -> Result<f64> {
        let trusted = [reqwest::Certificate::from_pem(self.lab.ca().as_bytes())?];
        let client = reqwest::Client::builder()
            .no_proxy()
            .http1_only()
            .tls_certs_only(trusted)
            .build()?;
        let cluster = &self.lab.0.cluster;
        let fetch = async |list: &String| -> Result<()> {
            let request = client.get(format!("{}{list}?resourceVersion=0", cluster.url()));
            let mut reply = request
                .bearer_auth(&cluster.admin_token)
                .send()
                .await?
                .error_for_status()?;
            while reply.chunk().await?.is_some() {}
            Ok(())
        };
        let began = Instant::now();
        self.lab.block_on(try_join_all(lists.iter().map(fetch)))?;
        Ok(began.elapsed().as_secs_f64())
    }
}

/// Its Lease is long, so that a starved machine does not cost it the leadership.
pub fn start_controller(lab: &Lab, audit: &Audit) -> Result<Controller> {
    lab.try_start_controller(
        &["--lease-duration", "2m"],
        &[("KUBECONFIG", &audit.kubeconfig)],
    )
}

/// Lets the controller give up its Lease, so that the next one need not wait for it.
pub fn stop_controller(controller: Controller) -> Result<()> {
    controller.terminate();
    patiently("the controller to exit", || Ok(controller.exit_code())).map(drop)
}

fn patiently<T>(what: &str, mut look: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        if let Some(found) = look()? {
            return Ok(found);
        }
        std::thread::sleep(Duration::from_millis(200));
    }
    bail!("gave up after {PATIENCE:?} waiting for {what}")
}

fn collection(object: &Value, scope: &str) -> String {
    format!(
        "/apis/{}{scope}/{}s",
        text(&object["apiVersion"]),
        text(&object["kind"]).to_lowercase()
    )
}

fn home(object: &Value) -> String {
    let scope = object["metadata"]["namespace"]
        .as_str()
        .map(|namespace| format!("/namespaces/{namespace}"));
    collection(object, &scope.unwrap_or_default())
}

fn converged(lab: &Lab, fleet: &Fleet, claim: &Ref) -> Snapshot {
    lab.eventually("the first claim to converge", || {
        let resources = fleet.resources(claim).into_values().collect();
        let snapshot = Snapshot {
            claim: lab.get(claim),
            composite: fleet.composite(claim),
            resources,
        };
        for object in snapshot.objects() {
            let is_current = condition(object, "Synced")["observedGeneration"]
                == object["metadata"]["generation"];
            ensure!(
                is_current && condition(object, "Ready")["status"] == "True",
                "it has {object}"
            );
        }
        for resource in &snapshot.resources {
            ensure!(
                contains(
                    &resource["status"]["atProvider"],
                    &resource["spec"]["forProvider"]
                ),
                "it has {resource}"
            );
        }
        Ok(snapshot)
    })
}
