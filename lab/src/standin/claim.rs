//! Keeping a claim and its XR in step.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Pass, composed::CLAIM_LABELS};
use crate::{
    crossplane::Syncer,
    host::pki::random_token,
    kubernetes::{
        api::refusal,
        object::{
            Condition, Ref, condition, connection_secret, contains, entries, is_deleting, name,
            namespace, remove, set_finalizer, text,
        },
    },
};

const FINALIZER: &str = "finalizer.apiextensions.crossplane.io";
const MANAGER: &str = "apiextensions.crossplane.io/claim";
const POLICY: &str = "compositionUpdatePolicy";
const REVISION: &str = "compositionRevisionRef";
const CLAIM_ONLY: [&str; 3] = [
    "resourceRef",
    "writeConnectionSecretToRef",
    "compositeDeletePolicy",
];
const COMPOSITE_ONLY: [&str; 3] = ["claimRef", "writeConnectionSecretToRef", "resourceRefs"];

impl Pass<'_> {
    pub(super) async fn reconcile_claim(&mut self) -> Result<()> {
        let bound = self.object["spec"]
            .get("resourceRef")
            .map(|reference| Ref::from_field(reference, ""));
        let xr = match &bound {
            Some(of) => self.controller.find(of).await?,
            None => None,
        };
        if is_deleting(&self.object) {
            return self.finalise_claim(xr).await;
        }
        let of = bound.unwrap_or_else(|| {
            let name = format!("{:.57}-{:.5}", name(&self.object), random_token());
            Ref::new(
                text(&self.object["apiVersion"]),
                text(&self.xrd["spec"]["names"]["kind"]),
                &name,
            )
        });
        set_finalizer(&mut self.object, FINALIZER, true);
        self.object["spec"]["resourceRef"] =
            json!({"apiVersion": of.api_version, "kind": of.kind, "name": of.name});
        let outcome = match self.core.syncer {
            Syncer::ServerSide => self.sync_server_side(&of, xr).await,
            Syncer::ClientSide => self.sync_client_side(&of, xr).await,
        };
        let outcome = outcome.context("cannot bind and sync claim with composite resource");
        match &outcome {
            Ok(xr) => self.mirror(xr).await?,
            Err(error) if refusal(error) == Some(409) => return outcome.map(drop),
            Err(_) => {}
        }
        // This says only that the spec reached the XR. The XR's own `Synced` is never copied.
        self.mark(Condition::synced(&outcome));
        self.save("/status").await?;
        outcome.map(drop)
    }

    async fn finalise_claim(&mut self, xr: Option<Value>) -> Result<()> {
        if let Some(xr) = xr {
            let propagation = text(&self.object["spec"]["compositeDeletePolicy"]);
            self.api.delete(&Ref::of(&xr), propagation).await?;
            if propagation == "Foreground" {
                return Ok(());
            }
        }
        if let Some(secret) = connection_secret(&self.object) {
            self.api.delete(&secret, "Background").await?;
        }
        set_finalizer(&mut self.object, FINALIZER, false);
        self.save("").await
    }

    /// What the claim asks of its XR. The XR's policy, not the claim's, decides whether that includes the revision.
    fn request(&self, of: &Ref, xr: &Value) -> Value {
        let (claim, mut request) = (&self.object, of.stub());
        for part in ["labels", "annotations"] {
            let reserved = |key: &str| {
                key.split('/').next().is_some_and(|prefix| {
                    prefix.ends_with("kubernetes.io") || prefix.ends_with("k8s.io")
                })
            };
            for (key, value) in entries(&claim["metadata"][part]).filter(|(key, _)| !reserved(key))
            {
                request["metadata"][part][key] = value.clone();
            }
        }
        for (label, value) in CLAIM_LABELS
            .into_iter()
            .zip([name(claim), namespace(claim)])
        {
            request["metadata"]["labels"][label] = json!(value);
        }
        request["spec"] = entries(&claim["spec"])
            .filter(|(key, _)| !CLAIM_ONLY.contains(&key.as_str()))
            .map(|(key, value)| (key, value.clone()))
            .collect();
        if xr["spec"][POLICY] != "Manual" {
            remove(&mut request["spec"], REVISION);
        }
        request["spec"]["claimRef"] = json!({"apiVersion": claim["apiVersion"], "kind": claim["kind"], "namespace": namespace(claim), "name": name(claim)});
        request
    }

    fn follow_revision(&mut self, xr: &Value) {
        if xr["spec"][POLICY] == "Automatic" && xr["spec"][REVISION].is_object() {
            self.object["spec"][REVISION] = xr["spec"][REVISION].clone();
        }
    }

    fn fill_from(&mut self, xr: &Value, wanted: impl Fn(&str) -> bool) {
        for (key, value) in entries(&xr["spec"]).filter(|(key, _)| wanted(key)) {
            if self.object["spec"].get(key).is_none() {
                self.object["spec"][key] = value.clone();
            }
        }
    }

    /// Judges the XR before writing it, so one patch that pins and moves a claim loses the move.
    async fn sync_server_side(&mut self, of: &Ref, xr: Option<Value>) -> Result<Value> {
        let before = xr.as_ref().unwrap_or(&Value::Null);
        let request = self.request(of, before);
        self.fill_from(before, |key| key == "compositionRef");
        self.follow_revision(before);
        self.save("").await?;
        self.core
            .apply(self.api, &request, xr.as_ref(), MANAGER)
            .await
            .context("cannot apply composite resource")
    }

    /// Judges the XR after writing it, and fills every gap in the claim from it.
    async fn sync_client_side(&mut self, of: &Ref, xr: Option<Value>) -> Result<Value> {
        let request = self.request(of, xr.as_ref().unwrap_or(&Value::Null));
        self.save("").await?;
        let xr = match xr {
            Some(xr) if contains(&xr, &request) => xr,
            Some(_) => self.api.merge(of, "", &request).await?,
            None => self.api.create(&request).await?,
        };
        self.fill_from(&xr, |key| key != REVISION && !COMPOSITE_ONLY.contains(&key));
        self.follow_revision(&xr);
        self.save("").await?;
        Ok(xr)
    }

    async fn mirror(&mut self, xr: &Value) -> Result<()> {
        for (key, value) in entries(&xr["status"]).filter(|(key, _)| *key != "conditions") {
            self.object["status"][key] = value.clone();
        }
        if condition(xr, "Ready")["status"] != "True" {
            let message = "Claim is waiting for composite resource to become Ready";
            self.mark(Condition::new("Ready", false, "Waiting").message(message));
            return Ok(());
        }
        if connection_secret(&self.object).is_some() && connection_secret(xr).is_some() {
            self.api
                .publish_connection(&self.object, &self.api.connection_details(xr).await?)
                .await?;
        }
        self.mark(Condition::available());
        Ok(())
    }
}
