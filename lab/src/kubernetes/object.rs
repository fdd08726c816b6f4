//! Kubernetes objects as plain JSON.

use std::{collections::BTreeMap, fmt};

use anyhow::{Context, Result};
use k8s_openapi::ByteString;
use serde_json::{Value, json};

/// Names one object. The namespace is empty for a cluster-scoped one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Ref {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Ref {
    pub fn new(api_version: &str, kind: &str, name: &str) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: String::new(),
            name: name.into(),
        }
    }

    pub fn within(self, namespace: &str) -> Self {
        Self {
            namespace: namespace.into(),
            ..self
        }
    }

    pub fn of(object: &Value) -> Self {
        Self::new(
            text(&object["apiVersion"]),
            text(&object["kind"]),
            name(object),
        )
        .within(namespace(object))
    }

    /// Reads a reference such as an entry of `resourceRefs`, in `fallback` if it names no namespace.
    pub fn from_field(field: &Value, fallback: &str) -> Self {
        Self::new(
            text(&field["apiVersion"]),
            text(&field["kind"]),
            text(&field["name"]),
        )
        .within(field["namespace"].as_str().unwrap_or(fallback))
    }

    /// One of revroll's own kinds.
    pub fn revroll(kind: &str, name: &str) -> Self {
        Self::new("revroll.dev/v1alpha1", kind, name)
    }

    pub fn secret(namespace: &str, name: &str) -> Self {
        Self::new("v1", "Secret", name).within(namespace)
    }

    /// An object with nothing but its identity.
    pub fn stub(&self) -> Value {
        let mut object = json!({"apiVersion": self.api_version, "kind": self.kind, "metadata": {"name": self.name}});
        if !self.namespace.is_empty() {
            object["metadata"]["namespace"] = json!(self.namespace);
        }
        object
    }
}

impl fmt::Display for Ref {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(
            f,
            "{} {}{separator}{}",
            self.kind, self.namespace, self.name
        )
    }
}

/// The string, or an empty one.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The array's items, or none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The map's entries, or none.
pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn namespace(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

pub fn remove(map: &mut Value, key: &str) -> Option<Value> {
    map.as_object_mut()?.remove(key)
}

/// Whether merging `part` into `whole` would change nothing.
pub fn contains(whole: &Value, part: &Value) -> bool {
    if part.is_object() {
        entries(part).all(|(key, value)| contains(&whole[key], value))
    } else {
        whole == part
    }
}

pub fn has_labels(object: &Value, labels: &Value) -> bool {
    entries(labels).all(|(key, value)| object["metadata"]["labels"][key] == *value)
}

pub fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub fn is_paused(object: &Value) -> bool {
    object["metadata"]["annotations"]["crossplane.io/paused"] == "true"
}

pub fn set_finalizer(object: &mut Value, finalizer: &str, present: bool) {
    let mut all = items(&object["metadata"]["finalizers"]).to_vec();
    if all.contains(&json!(finalizer)) != present {
        all.retain(|other| other != finalizer);
        all.extend(present.then(|| json!(finalizer)));
        object["metadata"]["finalizers"] = json!(all);
    }
}

/// The `ownerReferences` of an object that `owner` controls.
pub fn controlled_by(owner: &Value) -> Value {
    json!([{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name(owner), "uid": owner["metadata"]["uid"],
        "controller": true, "blockOwnerDeletion": true,
    }])
}

pub fn controller_of(object: &Value) -> Option<&Value> {
    items(&object["metadata"]["ownerReferences"])
        .iter()
        .find(|owner| owner["controller"] == true)
}

/// The status condition of this type, or null.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(&object["status"]["conditions"])
        .iter()
        .find(|condition| condition["type"] == kind)
        .unwrap_or(&Value::Null)
}

/// A status condition about to be set.
pub struct Condition(Value);

impl Condition {
    pub fn new(kind: &str, status: bool, reason: &str) -> Self {
        Self(
            json!({"type": kind, "status": if status { "True" } else { "False" }, "reason": reason}),
        )
    }

    pub fn synced<T>(outcome: &Result<T>) -> Self {
        match outcome {
            Ok(_) => Self::new("Synced", true, "ReconcileSuccess"),
            Err(error) => {
                Self::new("Synced", false, "ReconcileError").message(&format!("{error:#}"))
            }
        }
    }

    pub fn paused() -> Self {
        Self::new("Synced", false, "ReconcilePaused")
            .message("Reconciliation is paused by an annotation")
    }

    pub fn available() -> Self {
        Self::new("Ready", true, "Available")
    }

    pub fn unavailable() -> Self {
        Self::new("Ready", false, "Unavailable")
    }

    pub fn message(mut self, message: &str) -> Self {
        self.0["message"] = json!(message);
        self
    }

    /// Sets it along with the object's generation.
    pub fn stamp(self, object: &mut Value) {
        self.stamp_with(object["metadata"]["generation"].clone(), object);
    }

    pub fn stamp_with(mut self, generation: Value, object: &mut Value) {
        self.0["observedGeneration"] = generation;
        self.set(object);
    }

    /// Sets it as providers do since crossplane-runtime 2.2 (crossplane/crossplane, apis/core/v2/condition.go, `Equal`).
    /// A missing generation equals any, so a condition that was once set without one stays so until its text changes.
    pub fn set_unless_equal(self, generation: Option<i64>, object: &mut Value) {
        let old = condition(object, text(&self.0["type"]));
        let says_the_same = ["status", "reason", "message"]
            .iter()
            .all(|field| old[field] == self.0[field]);
        match generation {
            None if says_the_same => {}
            None => self.set(object),
            Some(_) if says_the_same && old["observedGeneration"].is_null() => {}
            Some(generation) => self.stamp_with(json!(generation), object),
        }
    }

    /// Sets it, keeping the transition time of an equal condition.
    pub fn set(mut self, object: &mut Value) {
        let mut all = items(&object["status"]["conditions"]).to_vec();
        let slot = all.iter_mut().find(|other| other["type"] == self.0["type"]);
        let fields = ["status", "reason", "message", "observedGeneration"];
        self.0["lastTransitionTime"] = now();
        match slot {
            Some(old) if fields.iter().all(|field| old[field] == self.0[field]) => return,
            Some(old) => *old = self.0,
            None => all.push(self.0),
        }
        object["status"]["conditions"] = json!(all);
    }
}

pub fn now() -> Value {
    json!(format!("{:.0}", jiff::Timestamp::now()))
}

pub type SecretData = BTreeMap<String, Vec<u8>>;

pub fn secret_data(secret: &Value) -> SecretData {
    let decode = |value: &Value| {
        serde_json::from_value::<ByteString>(value.clone())
            .unwrap_or_default()
            .0
    };
    entries(&secret["data"])
        .map(|(key, value)| (key.clone(), decode(value)))
        .collect()
}

pub fn base64(bytes: impl Into<Vec<u8>>) -> Value {
    json!(ByteString(bytes.into()))
}

/// The Secret that an object's `writeConnectionSecretToRef` names.
pub fn connection_secret(object: &Value) -> Option<Ref> {
    let field = &object["spec"]["writeConnectionSecretToRef"];
    Some(Ref::secret(
        field["namespace"].as_str().unwrap_or(namespace(object)),
        field["name"].as_str()?,
    ))
}

/// The objects in a stream of YAML documents.
pub fn parse_yaml(yaml: &str) -> Result<Vec<Value>> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(yaml).context("invalid YAML")?;
    Ok(documents
        .into_iter()
        .filter(|document| !document.is_null())
        .collect())
}

pub fn sha256(text: &str) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(text))
}
