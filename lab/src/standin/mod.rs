//! A small stand-in for Crossplane's core. It copies the order of Crossplane's writes, and with it the races and the
//! misleading conditions that revroll must cope with; the conformance suite holds it to that.

mod claim;
mod composed;
mod composite;
mod definition;
mod kinds;
mod pipeline;
mod revision;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::Result;
use serde_json::Value;

pub use self::kinds::definitions;
use self::pipeline::Functions;
use crate::{
    crossplane::{API, PACKAGE_API, Syncer, Version, machinery},
    host::pki::Pki,
    kubernetes::{
        api::Api,
        controller::{Controller, RESYNC, Reconciler},
        object::{Condition, Ref, controller_of, is_paused, namespace, remove, text},
    },
    sync::lock,
};

const XRD: &str = "CompositeResourceDefinition";
/// On an XR: its circuit breaker opens at the worst moment, in the pass that finds it paused.
const TRIPS_BREAKER: &str = "lab.example.org/trips-breaker";
/// How long an open breaker drops every event.
const DEAF_FOR: Duration = Duration::from_secs(30);

pub struct StandIn {
    version: Version,
    syncer: Syncer,
    functions: Functions,
    /// The XRD of each XR and claim kind, by API version and kind.
    xrds: Mutex<HashMap<(String, String), Arc<Value>>>,
    /// What each manager last applied to an object, and the result. Repeating it would only cost the API server time.
    applied: Mutex<HashMap<(Ref, String), (Value, Value)>>,
    /// When each XR's circuit breaker opened.
    breakers: Mutex<HashMap<Ref, Instant>>,
}

/// One reconcile of a claim or XR.
struct Pass<'a> {
    core: &'a StandIn,
    controller: &'a Arc<Controller>,
    api: &'a Api,
    xrd: Arc<Value>,
    stored: Value,
    object: Value,
}

impl StandIn {
    pub fn new(version: Version, syncer: Syncer, pki: &Pki) -> Arc<Self> {
        let (xrds, applied, breakers) = Default::default();
        Arc::new(Self {
            version,
            syncer,
            functions: Functions::new(pki),
            xrds,
            applied,
            breakers,
        })
    }

    pub fn watch(controller: &Arc<Controller>) {
        [XRD, "Composition", "CompositionRevision"]
            .iter()
            .for_each(|kind| controller.watch(API, kind));
        controller.watch(PACKAGE_API, "FunctionRevision");
    }

    fn xrd_of(&self, object: &Value) -> Option<Arc<Value>> {
        lock(&self.xrds)
            .get(&(
                text(&object["apiVersion"]).into(),
                text(&object["kind"]).into(),
            ))
            .cloned()
    }

    /// A forced server-side apply, skipped if neither `wanted` nor `live` changed since the last one.
    async fn apply(
        &self,
        api: &Api,
        wanted: &Value,
        live: Option<&Value>,
        manager: &str,
    ) -> Result<Value> {
        let key = (Ref::of(wanted), manager.to_owned());
        if let Some(live) = live
            && lock(&self.applied)
                .get(&key)
                .is_some_and(|(sent, result)| sent == wanted && *result == essence(live))
        {
            return Ok(live.clone());
        }
        let reply = api.apply(wanted, "", manager).await?;
        lock(&self.applied).insert(key, (wanted.clone(), essence(&reply)));
        Ok(reply)
    }
}

/// An object without the parts that an apply does not govern.
fn essence(object: &Value) -> Value {
    let mut object = object.clone();
    remove(&mut object, "status");
    for field in ["resourceVersion", "managedFields", "finalizers"] {
        remove(&mut object["metadata"], field);
    }
    object
}

impl Pass<'_> {
    async fn save(&mut self, subresource: &str) -> Result<()> {
        self.api
            .save(&mut self.stored, &mut self.object, subresource)
            .await
    }

    fn load(&mut self, reply: Value) {
        self.stored = reply.clone();
        self.object = reply;
    }

    /// Crossplane 1.x stamps no condition with a generation.
    fn mark(&mut self, condition: Condition) {
        match self.core.version {
            Version::V1_20 => condition.set(&mut self.object),
            Version::V2 => condition.stamp(&mut self.object),
        }
    }
}

#[tonic::async_trait]
impl Reconciler for StandIn {
    fn affected(&self, controller: &Controller, changed: &Value) -> Vec<Ref> {
        let owner = controller_of(changed).map(|owner| (owner, Ref::from_field(owner, "")));
        let mut affected = Vec::new();
        match (text(&changed["apiVersion"]), text(&changed["kind"])) {
            (API, XRD | "Composition") => affected.push(Ref::of(changed)),
            (API, "CompositionRevision") => {
                let (kind, composition) = (
                    &changed["spec"]["compositeTypeRef"],
                    owner.map(|(_, of)| of),
                );
                let follows =
                    |xr: &&Arc<Value>| machinery(xr)["compositionUpdatePolicy"] != "Manual";
                let all = controller.all(text(&kind["apiVersion"]), text(&kind["kind"]));
                affected.extend(
                    all.iter()
                        .filter(follows)
                        .map(|xr| Ref::of(xr))
                        .chain(composition),
                );
            }
            _ => {
                if self.xrd_of(changed).is_some() {
                    affected.push(Ref::of(changed));
                    affected.extend(
                        changed["spec"]
                            .get("claimRef")
                            .map(|claim| Ref::from_field(claim, "")),
                    );
                }
                if let Some((xrd, of)) =
                    owner.and_then(|(owner, of)| Some((self.xrd_of(owner)?, of)))
                    && xrd["spec"]["names"]["kind"] == of.kind
                {
                    affected.push(of.within(if xrd["spec"]["scope"] == "Namespaced" {
                        namespace(changed)
                    } else {
                        ""
                    }));
                }
            }
        }
        let breakers = lock(&self.breakers);
        affected.retain(|of| {
            breakers
                .get(of)
                .is_none_or(|opened| opened.elapsed() > DEAF_FOR)
        });
        affected
    }

    async fn reconcile(&self, controller: &Arc<Controller>, object: Value) -> Result<Duration> {
        let Some(xrd) = self.xrd_of(&object) else {
            match text(&object["kind"]) {
                XRD => self.define(controller, object).await?,
                _ => self.revise(&controller.api, &object).await?,
            }
            return Ok(RESYNC);
        };
        let is_claim = xrd["spec"]["names"]["kind"] != object["kind"];
        let mut pass = Pass {
            core: self,
            controller,
            api: &controller.api,
            xrd,
            stored: object.clone(),
            object,
        };
        if is_paused(&pass.object) {
            pass.mark(Condition::paused());
            if !is_claim && pass.object["metadata"]["annotations"][TRIPS_BREAKER] == "true" {
                lock(&self.breakers).insert(Ref::of(&pass.object), Instant::now());
                pass.mark(Condition::new("Responsive", false, "WatchCircuitOpen"));
            }
            return pass.save("/status").await.map(|()| RESYNC);
        }
        if is_claim {
            pass.reconcile_claim().await.map(|()| RESYNC)
        } else {
            pass.reconcile_composite().await
        }
    }
}
