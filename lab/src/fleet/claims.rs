//! Creating a fleet's claims, and seeing what is really true of them.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{Claim, Fleet, Layout, Revision};
use crate::{
    Ref, Version, condition,
    crossplane::{KEY_ANNOTATION, machinery},
    kubernetes::object::{connection_secret, items, namespace, text},
    lab::OrPanic,
    provider::postgres,
    sync::lock,
};

/// What each application has written by the time that its claim counts as ready.
const SEED: &str = "insert into orders select n, current_date - n from generate_series(1, 25) n on conflict do nothing";

impl Fleet {
    /// Creates the claims and waits until each is ready.
    #[track_caller]
    pub fn populate(&self, claims: impl IntoIterator<Item = Claim>) -> Vec<Ref> {
        let created: Vec<_> = claims.into_iter().map(|claim| self.create(claim)).collect();
        for claim in &created {
            self.wait_ready(claim);
        }
        created
    }

    #[track_caller]
    pub fn create(&self, claim: Claim) -> Ref {
        let object = self.object_for(claim);
        if ![self.composition.as_str(), ""].contains(&namespace(&object)) {
            self.lab.namespace(namespace(&object));
        }
        Ref::of(&self.lab.create(&object))
    }

    /// The object that [`Fleet::create`] would send.
    pub fn object_for(&self, claim: Claim) -> Value {
        let home = claim.namespace.map_or(self.composition.clone(), |suffix| {
            format!("{}-{suffix}", self.composition)
        });
        let of = Ref::new(&self.api_version, &self.kind, &claim.name);
        let mut object = of
            .within(if self.layout.is_namespaced() {
                &home
            } else {
                ""
            })
            .stub();
        let policy = if self.automatic || claim.automatic {
            "Automatic"
        } else {
            "Manual"
        };
        let fields = json!({"compositionRef": {"name": self.composition}, "compositionUpdatePolicy": policy});
        json_patch::merge(&mut object, &self.machinery(fields));
        object["spec"]["parameters"] = json!({});
        match self.layout {
            Layout::Claim => {
                object["spec"]["writeConnectionSecretToRef"] = json!({"name": claim.name})
            }
            Layout::LegacyComposite => {
                object["spec"]["writeConnectionSecretToRef"] =
                    json!({"name": claim.name, "namespace": self.composition});
            }
            Layout::Namespaced | Layout::Cluster => {}
        }
        json_patch::merge(&mut object, &claim.patch);
        object
    }

    /// Waits until the claim is Ready and, the first time, until its application has logged in and written its orders.
    #[track_caller]
    pub fn wait_ready(&self, claim: &Ref) {
        let stored = self.lab.wait_for(claim, "Ready", |claim| {
            condition(claim, "Ready")["status"] == "True"
        });
        let has_secret = !self.layout.is_legacy() || connection_secret(&stored).is_some();
        if self.has_databases && has_secret && lock(&self.seeded).insert(claim.clone()) {
            self.lab
                .eventually(&format!("a login to {claim}"), || self.sql(claim, SEED));
        }
    }

    #[track_caller]
    pub fn claims(&self) -> Vec<Ref> {
        self.lab
            .list(&self.api_version, &self.kind, "")
            .iter()
            .map(Ref::of)
            .collect()
    }

    #[track_caller]
    pub fn composite(&self, claim: &Ref) -> Value {
        self.try_composite(claim).or_panic()
    }

    fn try_composite(&self, claim: &Ref) -> Result<Value> {
        let stored = self.lab.try_get(claim)?;
        if claim.kind == self.composite_kind() {
            return Ok(stored);
        }
        let bound = stored["spec"]
            .get("resourceRef")
            .with_context(|| format!("{claim} is not bound"))?;
        self.lab.try_get(&Ref::from_field(bound, ""))
    }

    /// The composed resources that exist, by their key.
    #[track_caller]
    pub fn resources(&self, claim: &Ref) -> BTreeMap<String, Value> {
        let xr = self.composite(claim);
        let references = items(&machinery(&xr)["resourceRefs"]).iter();
        let resources = references
            .filter_map(|reference| self.lab.find(&Ref::from_field(reference, namespace(&xr))));
        resources
            .map(|resource| {
                (
                    text(&resource["metadata"]["annotations"][KEY_ANNOTATION]).into(),
                    resource,
                )
            })
            .collect()
    }

    /// The number of the revision that the claim's XR refers to.
    #[track_caller]
    pub fn desired(&self, claim: &Ref) -> Option<i64> {
        let xr = self.try_composite(claim).ok()?;
        let name = machinery(&xr)["compositionRevisionRef"]["name"].as_str()?;
        self.revisions()
            .iter()
            .find(|revision| revision.name == name)
            .map(|revision| revision.number)
    }

    /// The last of [`Fleet::history`].
    #[track_caller]
    pub fn observed(&self, claim: &Ref) -> Option<i64> {
        self.history(claim).pop()
    }

    /// The revisions with which Crossplane has called the lab's function for this claim, in order. No object records this.
    #[track_caller]
    pub fn history(&self, claim: &Ref) -> Vec<i64> {
        let Ok(xr) = self.try_composite(claim) else {
            return Vec::new();
        };
        let (names, revisions) = (self.lab.0.function.calls(&xr).revisions, self.revisions());
        let known = names
            .iter()
            .filter_map(|name| revisions.iter().find(|revision| revision.name == *name));
        known.map(|revision| revision.number).collect()
    }

    /// How often revroll has called the lab's function for this claim.
    #[track_caller]
    pub fn previews(&self, claim: &Ref) -> usize {
        self.lab.0.function.calls(&self.composite(claim)).previews
    }

    /// Waits until Crossplane has called the lab's function for the XR as it is now. That pass may still be running.
    #[track_caller]
    pub fn wait_composing(&self, claim: &Ref) {
        self.lab.wait_until(&format!("a pass over {claim}"), || {
            let xr = self.composite(claim);
            xr["metadata"]["generation"] == self.lab.0.function.calls(&xr).generation
        });
    }

    /// On 2.x this includes the end of that pass. The provider may still be at work.
    #[track_caller]
    pub fn wait_observed(&self, claim: &Ref, number: i64) {
        self.lab
            .eventually(&format!("{claim} to observe revision {number}"), || {
                let history = self.history(claim);
                ensure!(
                    history.last() == Some(&number),
                    "it has observed {history:?}"
                );
                let xr = self.try_composite(claim)?;
                let finished = condition(&xr, "Responsive")["observedGeneration"]
                    == xr["metadata"]["generation"];
                ensure!(
                    finished || self.lab.options().crossplane == Version::V1_20,
                    "its XR has {}",
                    xr["status"]
                );
                Ok(())
            });
    }

    /// Pins the claim if need be and moves it, as an operator would by hand. Waits until it observes the revision.
    #[track_caller]
    pub fn move_to(&self, claim: &Ref, revision: &Revision) {
        let fields = json!({"compositionUpdatePolicy": "Manual", "compositionRevisionRef": {"name": revision.name}});
        // Crossplane takes the ref back for as long as it sees the XR on Automatic.
        self.lab
            .wait_until(&format!("{claim} to refer to {}", revision.name), || {
                self.lab.patch(claim, self.machinery(fields.clone()));
                self.desired(claim) == Some(revision.number)
            });
        self.wait_observed(claim, revision.number);
    }

    /// Logs in as the claim's application would, and returns the rows as text.
    pub fn sql(&self, claim: &Ref, statements: &str) -> Result<Vec<Vec<String>>> {
        let login = self.login(claim)?;
        self.lab
            .block_on(async { postgres::rows(&postgres::connect(&login).await?, statements).await })
    }

    pub(crate) fn login(&self, claim: &Ref) -> Result<tokio_postgres::Config> {
        let home = if claim.namespace.is_empty() {
            &self.composition
        } else {
            &claim.namespace
        };
        let source = connection_secret(&self.lab.try_get(claim)?)
            .unwrap_or_else(|| Ref::secret(home, &claim.name));
        let secret = self.lab.try_secret(&source.namespace, &source.name)?;
        let key = |key: &str| {
            secret
                .get(key)
                .with_context(|| format!("{source} has no {key}"))
        };
        let mut config = tokio_postgres::Config::new();
        config.host(key("endpoint")?).port(key("port")?.parse()?);
        config
            .user(key("username")?)
            .password(key("password")?)
            .dbname(key("database")?);
        Ok(config)
    }

    /// How many orders the claim's application sees: 25, unless something was lost.
    pub fn orders(&self, claim: &Ref) -> Result<i64> {
        Ok(self
            .sql(claim, "select count(*) from orders")?
            .concat()
            .concat()
            .parse()?)
    }

    /// The databases on the PostgreSQL server that the stock template made for this fleet, whether or not a claim is left.
    #[track_caller]
    pub fn databases(&self) -> Vec<String> {
        let prefix = self.group.split_inclusive('.').next().unwrap_or_default();
        let mut databases = self
            .lab
            .block_on(self.lab.postgres().databases())
            .or_panic();
        databases.retain(|name| name.starts_with(prefix));
        databases
    }
}
