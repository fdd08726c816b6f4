//! Plays Crossplane and the provider at next to no cost, by storing what they really wrote for the first claim.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use kube::{
    Api,
    api::{DynamicObject, ListParams, WatchEvent, WatchParams},
};
use serde_json::{Value, json};
use tokio::{sync::watch, task::JoinHandle};

use super::{
    etcd::{Etcd, Put},
    mould::{Mould, index_of, key_of},
    stage::Stage,
};
use crate::{
    kubernetes::object::{Condition, remove},
    sync::lock,
};

/// It reacts to claims that are moved to the stage's target, until it is dropped.
pub struct Platform {
    script: Arc<Script>,
    task: JoinHandle<()>,
}

struct Script {
    etcd: Etcd,
    target: String,
    settle: Duration,
    /// The composite has run the target, and the resources have their new specs.
    composed: Mould,
    /// The provider reports the new specs.
    provided: Mould,
    converged: Vec<watch::Sender<bool>>,
    evidence: Mutex<Vec<Timestamp>>,
}

impl Platform {
    /// The provider takes `settle` on average, and from half to one and a half times that.
    pub fn start(stage: &Stage, settle: Duration) -> Result<Self> {
        let (before, after) = (&stage.before, &stage.after);
        let changed = || {
            after
                .resources
                .iter()
                .zip(&before.resources)
                .filter(|(new, old)| new["spec"] != old["spec"])
        };
        let unconfirmed = |(new, old): (&Value, &Value)| {
            let mut resource = new.clone();
            resource["status"] = old["status"].clone();
            resource
        };
        let applied: Vec<Value> = changed().map(unconfirmed).collect();
        let script = Arc::new(Script {
            etcd: stage.etcd.clone(),
            target: stage.target.name.clone(),
            settle,
            composed: after.mould(applied.iter().chain([&after.composite])),
            provided: after.mould(changed().map(|(new, _)| new)),
            converged: (0..stage.size).map(|_| watch::Sender::new(false)).collect(),
            evidence: Mutex::default(),
        });
        let (lab, fleet) = (&stage.lab, &stage.fleet);
        let claims = lab.block_on(lab.0.api.watchable(&fleet.api_version, &fleet.kind))?;
        let now = lab
            .block_on(claims.list(&ListParams::default().limit(1)))?
            .metadata
            .resource_version;
        let following = script.clone().follow(claims, now.unwrap_or_default());
        let task = lab.0.runtime.spawn(async { complain(following.await) });
        Ok(Self { script, task })
    }

    pub async fn converged(&self, index: usize) -> Result<()> {
        Ok(self.script.converged[index]
            .subscribe()
            .wait_for(|converged| *converged)
            .await
            .map(drop)?)
    }

    /// When each claim's last evidence was written, in order.
    pub fn evidence(&self) -> Vec<Timestamp> {
        lock(&self.script.evidence).clone()
    }
}

impl Drop for Platform {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn complain(outcome: Result<()>) {
    if let Err(error) = outcome {
        eprintln!(
            "error: the benchmark's platform failed, so a claim will not converge: {error:#}"
        );
    }
}

impl Script {
    async fn follow(
        self: Arc<Self>,
        claims: Api<DynamicObject>,
        mut version: String,
    ) -> Result<()> {
        let mut moved: HashSet<usize> = HashSet::new();
        loop {
            let mut events = claims
                .watch(&WatchParams::default(), &version)
                .await?
                .boxed();
            while let Some(event) = events.try_next().await? {
                let claim = match event {
                    WatchEvent::Modified(claim) => claim,
                    WatchEvent::Error(status) => return Err(status.into()),
                    _ => continue,
                };
                version = claim.metadata.resource_version.clone().unwrap_or_default();
                let claim = json!(claim);
                let is_moved = claim["spec"]["compositionRevisionRef"]["name"] == self.target;
                if let Some(index) =
                    index_of(&claim).filter(|index| is_moved && moved.insert(*index))
                {
                    let script = self.clone();
                    tokio::spawn(async move { complain(script.converge(index, claim).await) });
                }
            }
        }
    }

    async fn converge(&self, index: usize, mut claim: Value) -> Result<()> {
        Condition::synced(&Ok(())).stamp(&mut claim);
        Condition::available().stamp(&mut claim);
        remove(&mut claim["metadata"], "resourceVersion");
        let synced = Put {
            key: key_of(&claim),
            value: claim.to_string(),
        };
        self.etcd
            .store(self.composed.cast(index).into_iter().chain([synced]))
            .await?;
        // Multiples of the golden ratio spread evenly over any set of claims.
        tokio::time::sleep(
            self.settle
                .mul_f64(0.5 + (index as f64 * 0.618_034).fract()),
        )
        .await;
        let provided = self.provided.cast(index);
        lock(&self.evidence).push(Timestamp::now());
        self.etcd.store(provided).await?;
        self.converged[index].send_replace(true);
        Ok(())
    }
}
