//! A small model of Crossplane and one provider. A claim, its composite and its one managed resource share a name.

use std::sync::Arc;

use revroll::{
    api::reference::Kind,
    decide::object::Object,
    observe::{catalog::EXTENSIONS, revision::COMPOSITION_LABEL},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    api::{Api, Change, Request, kind_of},
    schedule::{Feature, Setup},
};

pub const COMPOSITION: &str = "db";
pub const VERSION: &str = "example.org/v1";
pub const CLAIM: &str = "Database";
pub const COMPOSITE: &str = "XDatabase";
/// Its spec is what was composed, and its status what the provider has done.
pub const INSTANCE: &str = "Instance";
pub const REVISION: &str = "CompositionRevision";
pub const PAUSED: &str = "crossplane.io/paused";

pub const SECOND_COMPOSITION: &str = "db2";
pub const KEY: &str = "crossplane.io/composition-resource-name";
pub const SNAPSHOT: &str = "Snapshot";
/// The composite as Crossplane read it, for a pass that is under way.
const PASS: &str = "Pass";

/// What is wrong with a revision.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Flaw {
    /// Its plan deletes the database.
    Destructive,
    /// The provider refuses the update.
    Refused,
    /// The provider never finishes.
    Stuck,
    /// The provider changes something that was not planned.
    Surprising,
    /// Everything is Ready, and logins fail.
    Unreachable,
    /// Logins fail only at the end of a soak.
    Decaying,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Quality {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flaw: Option<Flaw>,
    /// The flaw does not show on the claim `c0`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub spares_canary: bool,
    /// The provider cannot undo a move to it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub irreversible: bool,
    /// The provider says `Synced` at once, and that it has refused only later.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub asynchronous: bool,
    /// How many further resources a move to it changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bulk: Option<u16>,
}

impl Quality {
    /// Of a revision, or of what an instance has from one.
    pub fn of(holder: &Value) -> Self {
        Self::deserialize(&holder["quality"]).unwrap_or_default()
    }

    pub fn flaw_for(self, claim: &str) -> Option<Flaw> {
        self.flaw.filter(|_| !(self.spares_canary && claim == "c0"))
    }
}

pub fn kinds() -> [Kind; 2] {
    [CLAIM, COMPOSITE].map(|kind| Kind::new(VERSION, kind))
}

pub fn revision_of(object: &Object) -> Option<&str> {
    object.0["spec"]["compositionRevisionRef"]["name"].as_str()
}

pub fn is_manual(object: &Object) -> bool {
    object.0["spec"]["compositionUpdatePolicy"] == "Manual"
}

/// The object that the owner edits.
pub fn edited(api: &Api, name: &str) -> Option<Arc<Object>> {
    api.get(CLAIM, name).or_else(|| {
        api.get(COMPOSITE, name)
            .filter(|found| found.0["spec"]["claimRef"].is_null())
    })
}

fn number(revision: &str) -> usize {
    revision[1..].parse().unwrap()
}

fn has(api: &Api, feature: &str) -> bool {
    api.get("Composition", COMPOSITION)
        .is_some_and(|composition| composition.0["spec"][feature] == true)
}

/// The instance's key under a revision, where keys are modelled.
pub fn key_of(api: &Api, revision: &str) -> Option<&'static str> {
    has(api, "moved").then(|| ["even", "odd"][number(revision) % 2])
}

pub fn composition_of(api: &Api, revision: &str) -> &'static str {
    if has(api, "crossing") && number(revision).is_multiple_of(2) {
        SECOND_COMPOSITION
    } else {
        COMPOSITION
    }
}

pub fn has_stopped(composite: &Object) -> bool {
    composite.0["status"]["conditions"][0]["reason"] == "ReconcilePaused"
}

pub fn install(api: &mut Api, setup: &Setup) {
    let xrd = json!({
        "group": "example.org",
        "names": {"kind": COMPOSITE},
        "claimNames": {"kind": CLAIM},
        "versions": [{"name": "v1", "referenceable": true}],
    });
    let composition = json!({"compositeTypeRef": Kind::new(VERSION, COMPOSITE), "moved": setup.has(Feature::Moved), "crossing": setup.has(Feature::Crossing)});
    for (kind, name, spec) in [
        ("CompositeResourceDefinition", COMPOSITION, &xrd),
        ("Composition", COMPOSITION, &composition),
        ("Composition", SECOND_COMPOSITION, &composition),
    ] {
        let object = json!({"apiVersion": EXTENSIONS, "kind": kind, "metadata": {"name": name}, "spec": spec});
        api.create(Object(object)).unwrap();
    }
}

/// Returns the new revision's name.
pub fn publish(api: &mut Api, quality: Quality) -> String {
    let number = api
        .log(REVISION)
        .iter()
        .filter(|change| change.before.is_none())
        .count()
        + 1;
    let name = format!("r{number}");
    let revision = json!({
        "apiVersion": EXTENSIONS,
        "kind": REVISION,
        "metadata": {"name": name, "labels": {COMPOSITION_LABEL: composition_of(api, &name)}},
        "spec": {"revision": number, "release": name, "key": key_of(api, &name), "quality": quality, "compositeTypeRef": Kind::new(VERSION, COMPOSITE)},
    });
    api.create(Object(revision)).unwrap();
    name
}

/// The next thing that Crossplane or the provider may do for one name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Chore {
    Sync,
    Compose,
    Provide,
    Snapshot,
}

/// The chores that a change calls for.
pub fn chores(api: &Api, change: &Change) -> Vec<(Chore, String)> {
    let name = || change.object().name().to_owned();
    match kind_of(change.object()) {
        CLAIM => vec![(Chore::Sync, name())],
        COMPOSITE => vec![(Chore::Sync, name()), (Chore::Compose, name())],
        INSTANCE if has(api, "moved") => vec![(Chore::Provide, name()), (Chore::Compose, name())],
        INSTANCE => vec![(Chore::Provide, name())],
        PASS => vec![(Chore::Compose, name())],
        SNAPSHOT => vec![(Chore::Snapshot, name())],
        REVISION => api
            .all(COMPOSITE)
            .map(|composite| (Chore::Compose, composite.name().to_owned()))
            .collect(),
        _ => Vec::new(),
    }
}

impl Chore {
    /// `None` if there was nothing to do.
    pub fn run(self, api: &mut Api, name: &str) -> Option<()> {
        match self {
            Self::Sync => sync(api, name),
            Self::Compose => compose(api, name),
            Self::Provide => provide(api, name),
            Self::Snapshot => {
                let mut snapshot = Arc::unwrap_or_clone(api.get(SNAPSHOT, name)?);
                snapshot.0["status"] = json!({"conditions": [{"type": "Ready", "status": "True"}]});
                api.serve(Request::ReplaceStatus(snapshot)).ok().map(drop)
            }
        }
    }
}

/// While the composite is Automatic its ref overwrites the claim's, even a ref that came together with Manual.
fn sync(api: &mut Api, name: &str) -> Option<()> {
    let claim = api
        .get(CLAIM, name)
        .filter(|claim| claim.annotation(PAUSED).is_none())?;
    let mut spec = claim.0["spec"].clone();
    json_patch::merge(
        &mut spec,
        &json!({"resourceRef": null, "claimRef": claim.kind().named(claim.namespace(), name)}),
    );
    let Some(composite) = api.get(COMPOSITE, name) else {
        api.create(Object(json!({"apiVersion": VERSION, "kind": COMPOSITE, "metadata": {"name": name}, "spec": spec})))
            .ok()?;
        return api
            .merge(
                CLAIM,
                name,
                &json!({"spec": {"resourceRef": {"name": name}}}),
            )
            .ok()
            .map(drop);
    };
    if let Some(revision) = revision_of(&composite).filter(|_| !is_manual(&composite)) {
        spec["compositionRevisionRef"] = json!({"name": revision});
        api.merge(
            CLAIM,
            name,
            &json!({"spec": {"compositionRevisionRef": {"name": revision}}}),
        )
        .ok()?;
    }
    (spec != composite.0["spec"]).then_some(())?;
    api.merge(COMPOSITE, name, &json!({"spec": spec}))
        .ok()
        .map(drop)
}

/// Where keys are modelled, a pass goes on with what it has read, whatever happens to the composite meanwhile.
fn compose(api: &mut Api, name: &str) -> Option<()> {
    if let Some(pass) = api.get(PASS, name) {
        api.delete(&pass.reference()).ok()?;
        let read = Object(pass.0["spec"].clone());
        return api
            .get(COMPOSITE, name)
            .filter(|now| now.uid() == read.uid())
            .and_then(|_| apply(api, &read));
    }
    let (composite, has_keys) = (api.get(COMPOSITE, name)?, has(api, "moved"));
    if composite.annotation(PAUSED).is_some() {
        let mut stopped = Object::clone(&composite);
        stopped.0["status"]["conditions"] = json!([
            {"type": "Synced", "status": "False", "reason": "ReconcilePaused", "observedGeneration": composite.generation()},
            {"type": "Ready", "status": "True"},
        ]);
        return has_keys.then(|| drop(api.serve(Request::ReplaceStatus(stopped))));
    }
    let own = api.all(REVISION).filter(|revision| {
        revision.label(COMPOSITION_LABEL) == composite.text("/spec/compositionRef/name")
    });
    let newest = own
        .max_by_key(|revision| revision.0["spec"]["revision"].as_u64())
        .map(|revision| revision.name().to_owned());
    let wanted = revision_of(&composite)
        .filter(|_| is_manual(&composite))
        .or(newest.as_deref())?;
    if revision_of(&composite) != Some(wanted) {
        let patch = json!({"spec": {"compositionRevisionRef": {"name": wanted}}});
        return api.merge(COMPOSITE, name, &patch).ok().map(drop);
    }
    let has_other_key = api
        .get(INSTANCE, name)
        .is_some_and(|instance| instance.annotation(KEY) != key_of(api, wanted));
    (composite.0["status"]["conditions"][0]["observedGeneration"] != composite.generation()
        || has_stopped(&composite)
        || has_other_key)
        .then_some(())?;
    if has_keys {
        api.get(REVISION, wanted)?;
        return api.create(Object(json!({"apiVersion": VERSION, "kind": PASS, "metadata": {"name": name}, "spec": composite.0}))).ok().map(drop);
    }
    apply(api, &composite)
}

fn apply(api: &mut Api, composite: &Object) -> Option<()> {
    let (name, wanted) = (composite.name(), revision_of(composite)?);
    let (revision, key) = (api.get(REVISION, wanted)?, key_of(api, wanted));
    if let Some(unwanted) = api
        .get(INSTANCE, name)
        .filter(|instance| instance.annotation(KEY) != key)
    {
        api.delete(&unwanted.reference()).ok()?;
    }
    let mut spec = json!({"revision": wanted, "quality": revision.0["spec"]["quality"], "size": composite.0["spec"]["parameters"]["size"]});
    let mut instance = api.get(INSTANCE, name).map_or_else(
        || Object(json!({"apiVersion": VERSION, "kind": INSTANCE, "metadata": {"name": name}})),
        Arc::unwrap_or_clone,
    );

    if Quality::of(&spec).asynchronous {
        let is_same = instance.0["spec"]["revision"] == wanted;
        spec["since"] = if is_same {
            instance.0["spec"]["since"].clone()
        } else {
            json!(api.now)
        };
    }
    instance.0["spec"] = spec;
    if key.is_some() {
        let owner = json!({"apiVersion": VERSION, "kind": COMPOSITE, "name": name, "uid": composite.uid(), "controller": true});
        json_patch::merge(
            &mut instance.0,
            &json!({"metadata": {"annotations": {KEY: key}, "ownerReferences": [owner]}}),
        );
    }
    api.serve(if instance.uid().is_empty() {
        Request::Create(instance)
    } else {
        Request::Replace(instance)
    })
    .ok()?;
    let stamp = |kind: &str| json!({"type": kind, "status": "True", "observedGeneration": composite.generation()});
    let mut stamped = composite.clone();
    stamped.0["status"] = json!({"conditions": [stamp("Synced"), stamp("Ready")]});
    api.serve(Request::ReplaceStatus(stamped)).ok().map(drop)
}

fn provide(api: &mut Api, name: &str) -> Option<()> {
    let mut instance = Arc::unwrap_or_clone(api.get(INSTANCE, name)?);
    let spec = instance.0["spec"].clone();
    let is_applied = !matches!(
        Quality::of(&spec).flaw_for(name),
        Some(Flaw::Refused | Flaw::Stuck)
    );
    (is_applied && instance.0["status"] != spec).then_some(())?;
    instance.0["status"] = spec;
    api.serve(Request::Replace(instance)).ok().map(drop)
}
