//! A Kubernetes object of any kind.

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    field_path::{FieldPath, Segment},
    problem::Problem,
};
use crate::api::{
    reference::{Kind, ObjectRef},
    selector::Labels,
};

/// The accessors never fail: what is missing or of the wrong type reads as absent.
// With `Eq`, an `Arc` is seen to equal itself without a look inside.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Object(pub Value);

/// One entry of `status.conditions`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Condition<'a> {
    pub status: &'a str,
    pub reason: &'a str,
    pub message: &'a str,
    /// The generation that it speaks of, where its writer says.
    pub generation: Option<i64>,
}

impl Condition<'_> {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }
}

/// Where reading stopped, as far as that is known. The object as a whole is `.`.
fn field_of(path: &serde_path_to_error::Path) -> String {
    use serde_path_to_error::Segment::{Enum, Map, Seq, Unknown};
    let steps = path.iter().map_while(|step| match step {
        Seq { index } => Some(Segment::Index(*index)),
        Map { key } | Enum { variant: key } => Some(Segment::Key(key.clone())),
        Unknown => None,
    });
    let path = FieldPath(steps.collect());
    if path.0.is_empty() {
        ".".to_owned()
    } else {
        path.to_string()
    }
}

impl Object {
    pub fn from_typed(typed: &impl Serialize) -> Self {
        Self(serde_json::to_value(typed).unwrap_or_default())
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        serde_path_to_error::deserialize(&self.0)
            .map_err(|error| Problem::new(field_of(error.path()), error.inner()))
    }

    /// `Value::pointer` allocates twice for each step, to undo escapes that few pointers have.
    fn at(&self, pointer: &str) -> Option<&Value> {
        let plain = || {
            pointer
                .split('/')
                .skip(1)
                .try_fold(&self.0, |inner, field| inner.get(field))
        };
        if pointer
            .bytes()
            .any(|byte| byte == b'~' || byte.is_ascii_digit())
        {
            self.0.pointer(pointer)
        } else {
            plain()
        }
    }

    /// The non-empty string at a JSON pointer.
    pub fn text(&self, pointer: &str) -> Option<&str> {
        self.at(pointer)?.as_str().filter(|text| !text.is_empty())
    }

    /// The list at a JSON pointer.
    pub fn items(&self, pointer: &str) -> &[Value] {
        self.at(pointer)
            .and_then(Value::as_array)
            .map_or(&[], Vec::as_slice)
    }

    /// The map of strings at a JSON pointer.
    pub fn strings(&self, pointer: &str) -> Labels {
        let entries = self
            .at(pointer)
            .and_then(Value::as_object)
            .into_iter()
            .flatten();
        entries
            .filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())))
            .collect()
    }

    fn metadata(&self, field: &str) -> Option<&str> {
        self.0["metadata"][field]
            .as_str()
            .filter(|text| !text.is_empty())
    }

    pub fn kind(&self) -> Kind {
        Kind::new(
            self.0["apiVersion"].as_str().unwrap_or_default(),
            self.0["kind"].as_str().unwrap_or_default(),
        )
    }

    pub fn name(&self) -> &str {
        self.metadata("name").unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.metadata("namespace")
    }

    pub fn uid(&self) -> &str {
        self.metadata("uid").unwrap_or_default()
    }

    pub fn resource_version(&self) -> &str {
        self.metadata("resourceVersion").unwrap_or_default()
    }

    pub fn generation(&self) -> i64 {
        self.0["metadata"]["generation"]
            .as_i64()
            .unwrap_or_default()
    }

    pub fn created(&self) -> Option<Timestamp> {
        self.metadata("creationTimestamp")?.parse().ok()
    }

    pub fn is_deleting(&self) -> bool {
        self.metadata("deletionTimestamp").is_some()
    }

    /// Its controller says so. The lack of the condition says nothing.
    pub(crate) fn is_unsynced(&self) -> bool {
        self.condition("Synced")
            .is_some_and(|synced| !synced.is_true())
    }

    pub fn reference(&self) -> ObjectRef {
        ObjectRef {
            uid: self.uid().to_owned(),
            ..self.kind().named(self.namespace(), self.name())
        }
    }

    pub fn labels(&self) -> Labels {
        self.strings("/metadata/labels")
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.0["metadata"]["labels"][key].as_str()
    }

    /// Whether it has each `key=value` of a label selector.
    pub(crate) fn has_labels(&self, selector: &str) -> bool {
        let mut terms = selector.split(',').filter_map(|term| term.split_once('='));
        terms.all(|(key, value)| self.label(key) == Some(value))
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.0["metadata"]["annotations"][key].as_str()
    }

    /// The owner that controls this object. Its namespace is this object's, which a cluster-scoped kind ignores.
    pub fn controller(&self) -> Option<ObjectRef> {
        let owner = self
            .items("/metadata/ownerReferences")
            .iter()
            .find(|owner| owner["controller"] == true)?;
        let owner = ObjectRef::deserialize(owner).ok()?;
        Some(ObjectRef {
            namespace: self.namespace().map(str::to_owned),
            ..owner
        })
    }

    pub fn condition(&self, kind: &str) -> Option<Condition<'_>> {
        let found = self.0["status"]["conditions"]
            .as_array()?
            .iter()
            .find(|condition| condition["type"] == kind)?;
        let text = |field: &str| found[field].as_str().unwrap_or_default();
        Some(Condition {
            status: text("status"),
            reason: text("reason"),
            message: text("message"),
            generation: found["observedGeneration"]
                .as_i64()
                .filter(|generation| *generation > 0),
        })
    }
}
