//! One pass over an XR: choose a revision, compose it, report.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::{Pass, composed, definition::is_legacy, revision::number};
use crate::{
    crossplane::{API, Version, machinery},
    kubernetes::{
        api::refusal,
        controller::RESYNC,
        object::{
            Condition, Ref, connection_secret, controller_of, entries, has_labels, is_deleting,
            items, name, secret_data, set_finalizer, text,
        },
    },
};

const FINALIZER: &str = "composite.apiextensions.crossplane.io";
const MANAGER: &str = "apiextensions.crossplane.io/composite";

impl Pass<'_> {
    pub(super) async fn reconcile_composite(&mut self) -> Result<Duration> {
        if is_deleting(&self.object) {
            return self.finalise_composite().await.map(|()| RESYNC);
        }
        let began_at = self.object["metadata"]["generation"].clone();
        let outcome = self.compose().await;
        if outcome
            .as_ref()
            .is_err_and(|error| refusal(error) == Some(409))
        {
            return outcome;
        }
        // `Synced` gets the generation at the end of the pass, which may be newer than what was composed.
        self.mark(Condition::synced(&outcome));
        if self.core.version == Version::V2 {
            Condition::new("Responsive", true, "WatchCircuitClosed")
                .stamp_with(began_at, &mut self.object);
        }
        self.save("/status").await?;
        outcome
    }

    /// Crossplane leaves this to the garbage collector, which can take half a minute to learn of a new kind.
    async fn finalise_composite(&mut self) -> Result<()> {
        let observed = self.observe().await?;
        for owned in observed
            .values()
            .map(Ref::of)
            .chain(connection_secret(&self.object))
        {
            self.api.delete(&owned, "Background").await?;
        }
        set_finalizer(&mut self.object, FINALIZER, false);
        self.save("").await
    }

    fn fields(&mut self) -> &mut Value {
        if is_legacy(&self.xrd) {
            &mut self.object["spec"]
        } else {
            &mut self.object["spec"]["crossplane"]
        }
    }

    async fn compose(&mut self) -> Result<Duration> {
        let revision = self.configure().await?;
        let observed = self.observe().await?;
        let outcome = self.run_pipeline(&revision["spec"], &observed).await?;
        let desired = &outcome.desired;
        let resources = self.render(&desired["resources"], &observed).await?;

        // What is no longer wanted goes first, and nothing waits for it.
        for (_, unwanted) in observed
            .iter()
            .filter(|(key, _)| !resources.contains_key(*key))
        {
            self.collect(unwanted).await?;
        }
        self.store_references(composed::references(
            &resources,
            self.xrd["spec"]["scope"] == "Cluster",
        ))
        .await?;
        let rejected = self.apply_resources(&resources, &observed).await?;
        self.store_status(&desired["composite"]["resource"]["status"])
            .await?;
        self.publish(&desired["composite"]["connectionDetails"])
            .await?;

        let unready = entries(&desired["resources"])
            .filter(|(_, resource)| resource["ready"] != "READY_TRUE");
        let unready: Vec<_> = unready.map(|(key, _)| key.as_str()).collect();
        let ready = desired["composite"]["ready"]
            .as_str()
            .map_or(unready.is_empty(), |ready| ready == "READY_TRUE");
        let creating = Condition::new("Ready", false, "Creating")
            .message(&format!("Unready resources: {}", unready.join(", ")));
        self.mark(if ready {
            Condition::available()
        } else {
            creating
        });
        ensure!(
            rejected.is_empty(),
            "Unsynced resources: {}",
            rejected.join(", ")
        );
        Ok(outcome.ttl.unwrap_or(RESYNC))
    }

    /// Settles the XR's Composition and revision, and returns the revision.
    async fn configure(&mut self) -> Result<Value> {
        set_finalizer(&mut self.object, FINALIZER, true);
        if self.object["metadata"]["labels"][composed::ROOT_LABEL].is_null() {
            self.object["metadata"]["labels"][composed::ROOT_LABEL] = json!(name(&self.object));
        }
        self.fields()["compositionRef"] = self.choose_composition()?;
        let default = self.xrd["spec"]["defaultCompositionRevisionSelector"].clone();
        let is_fresh = ["compositionRevisionSelector", "compositionRevisionRef"]
            .iter()
            .all(|field| machinery(&self.object)[field].is_null());
        if is_fresh && !default.is_null() {
            self.fields()["compositionRevisionSelector"] = default;
        }
        let revision = self
            .choose_revision()
            .await
            .context("cannot fetch Composition")?;
        self.fields()["compositionRevisionRef"] = json!({"name": name(&revision)});
        let (spec, xr) = (&revision["spec"], &mut self.object);
        if let Some(namespace) = spec["writeConnectionSecretsToNamespace"].as_str()
            && is_legacy(&self.xrd)
            && connection_secret(xr).is_none()
        {
            xr["spec"]["writeConnectionSecretToRef"] =
                json!({"name": xr["metadata"]["uid"], "namespace": namespace});
        }
        self.save("").await?;
        ensure!(
            self.fits(spec),
            "referenced composition is not compatible with this composite resource"
        );
        Ok(revision)
    }

    fn fits(&self, spec: &Value) -> bool {
        ["apiVersion", "kind"]
            .iter()
            .all(|field| spec["compositeTypeRef"][field] == self.object[field])
    }

    fn choose_composition(&self) -> Result<Value> {
        let (fields, xrd) = (machinery(&self.object), &self.xrd["spec"]);
        let selector = fields.get("compositionSelector");
        let default = xrd
            .get("defaultCompositionRef")
            .filter(|_| selector.is_none());
        if let Some(reference) = xrd
            .get("enforcedCompositionRef")
            .or(fields.get("compositionRef"))
            .or(default)
        {
            return Ok(reference.clone());
        }
        let labels = &fields["compositionSelector"]["matchLabels"];
        let compositions = self.controller.all(API, "Composition");
        match compositions
            .iter()
            .find(|composition| self.fits(&composition["spec"]) && has_labels(composition, labels))
        {
            Some(composition) => Ok(json!({"name": name(composition)})),
            None => bail!("cannot select Composition: no compatible Compositions found"),
        }
    }

    async fn choose_revision(&self) -> Result<Value> {
        let fields = machinery(&self.object);
        let policy = text(&fields["compositionUpdatePolicy"]);
        if let ("Manual", Some(pinned)) =
            (policy, fields["compositionRevisionRef"]["name"].as_str())
        {
            let revision = self
                .controller
                .find(&Ref::new(API, "CompositionRevision", pinned))
                .await?;
            return revision.with_context(|| format!("CompositionRevision {pinned:?} not found"));
        }
        let composition = Ref::new(API, "Composition", text(&fields["compositionRef"]["name"]));
        let composition = self
            .controller
            .find(&composition)
            .await?
            .with_context(|| format!("{composition} not found"))?;
        let labels = if policy == "Automatic" {
            &fields["compositionRevisionSelector"]["matchLabels"]
        } else {
            &Value::Null
        };
        let owned = |revision: &Value| {
            controller_of(revision)
                .is_some_and(|owner| owner["uid"] == composition["metadata"]["uid"])
        };
        let revisions = self.controller.all(API, "CompositionRevision");
        let candidates = revisions
            .iter()
            .filter(|revision| owned(revision) && has_labels(revision, labels));
        let newest = candidates
            .max_by_key(|revision| number(revision))
            .context("no compatible CompositionRevisions found")?;
        Ok(Value::clone(newest))
    }

    async fn store_references(&mut self, references: Vec<Value>) -> Result<()> {
        if items(&machinery(&self.object)["resourceRefs"]) != references {
            let (mut patch, fields) = (
                Ref::of(&self.object).stub(),
                json!({"resourceRefs": references}),
            );
            patch["spec"] = if is_legacy(&self.xrd) {
                fields
            } else {
                json!({"crossplane": fields})
            };
            self.load(self.api.apply(&patch, "", MANAGER).await?);
        }
        Ok(())
    }

    /// Like Crossplane's, this write has no precondition and loads the reply, with any edits made during the pass.
    async fn store_status(&mut self, status: &Value) -> Result<()> {
        let xr = Ref::of(&self.object);
        let reply = if status.is_object() {
            let mut patch = xr.stub();
            patch["status"] = status.clone();
            self.api
                .apply(&patch, "/status", MANAGER)
                .await
                .context("cannot apply composite resource status")?
        } else {
            self.api.get(&xr).await?
        };
        self.load(reply);
        Ok(())
    }

    async fn publish(&self, details: &Value) -> Result<()> {
        let (mut details, allowed) = (
            secret_data(&json!({"data": details})),
            items(&self.xrd["spec"]["connectionSecretKeys"]),
        );
        details.retain(|key, _| allowed.is_empty() || allowed.contains(&json!(key)));
        if self.api.publish_connection(&self.object, &details).await?
            && let Some(claim) = self.object["spec"].get("claimRef")
        {
            self.controller.wake(Ref::from_field(claim, ""));
        }
        Ok(())
    }
}
