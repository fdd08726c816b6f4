//! Who wrote which field, according to `metadata.managedFields`.

use serde_json::Value;

use crate::{
    api::text::sha256_hex,
    model::{
        field_path::{FieldPath, Segment},
        object::Object,
    },
};

const COMPOSED_PREFIX: &str = "apiextensions.crossplane.io/composed/";
/// Applies the status that a pipeline gives its composite resource.
pub const COMPOSITE_MANAGER: &str = "apiextensions.crossplane.io/composite";
/// Patches the resources of a Composition in `Resources` mode.
pub const PATCHING_MANAGER: &str = "crossplane";

/// The manager as which Crossplane applies this composite's resources.
pub fn composed_manager(composite: &Object) -> String {
    format!(
        "{COMPOSED_PREFIX}{}",
        sha256_hex(format!("{}{}", composite.name(), composite.kind()))
    )
}

/// One entry of `managedFields`.
#[derive(Clone, Copy)]
pub struct Manager<'a> {
    pub name: &'a str,
    pub applies: bool,
    pub writes_status: bool,
    pub fields: &'a Value,
}

pub fn managers(object: &Object) -> impl Iterator<Item = Manager<'_>> {
    object
        .items("/metadata/managedFields")
        .iter()
        .map(|entry| Manager {
            name: entry["manager"].as_str().unwrap_or_default(),
            applies: entry["operation"] == "Apply",
            writes_status: entry["subresource"] == "status",
            fields: &entry["fieldsV1"],
        })
}

impl Manager<'_> {
    /// Whether it set this field of `object`, or something within it.
    pub fn owns(&self, object: &Object, path: &FieldPath) -> bool {
        let (mut fields, mut value) = (self.fields, &object.0);
        for step in &path.0 {
            let inner = match step {
                Segment::Key(key) => fields.get(format!("f:{key}")).zip(value.get(key)),
                // A list without members of its own is owned whole.
                Segment::Index(_) if fields.as_object().is_some_and(serde_json::Map::is_empty) => {
                    return true;
                }
                Segment::Index(index) => value
                    .get(index)
                    .and_then(|item| Some((member(fields, item)?, item))),
            };
            let Some(inner) = inner else { return false };
            fields = inner.0;
            value = inner.1;
        }
        true
    }

    /// Whether it writes what a Composition says.
    pub fn composes(&self) -> bool {
        self.name.starts_with(COMPOSED_PREFIX) || self.name == PATCHING_MANAGER
    }
}

/// Whether a `k:` or `v:` entry of a field set stands for this item of a list.
pub fn selects(entry: &str, item: &Value) -> bool {
    match entry
        .split_once(':')
        .and_then(|(form, json)| Some((form, serde_json::from_str::<Value>(json).ok()?)))
    {
        Some(("k", Value::Object(keys))) => keys
            .iter()
            .all(|(key, value)| item.get(key).is_none_or(|own| own == value)),
        Some(("v", value)) => value == *item,
        _ => false,
    }
}

fn member<'a>(fields: &'a Value, item: &Value) -> Option<&'a Value> {
    fields
        .as_object()?
        .iter()
        .find(|(entry, _)| selects(entry, item))
        .map(|(_, inner)| inner)
}

pub fn is_composed(object: &Object, path: &FieldPath) -> bool {
    managers(object).any(|manager| manager.composes() && manager.owns(object, path))
}

/// A person or tool that set this field, as opposed to Crossplane, or a provider that filled it in.
pub fn outside_manager<'a>(object: &'a Object, path: &FieldPath) -> Option<&'a str> {
    let is_platform = |name: &str| {
        let reconciles =
            |manager: Manager<'_>| manager.name == name && manager.fields.get("f:status").is_some();
        name == "before-first-apply"
            || name.contains("crossplane")
            || name.starts_with("provider")
            || (!name.starts_with("kubectl") && managers(object).any(reconciles))
    };
    managers(object)
        .filter(|manager| manager.owns(object, path))
        .map(|manager| manager.name)
        .find(|name| !is_platform(name))
}
