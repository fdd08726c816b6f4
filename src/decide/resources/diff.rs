//! The differences between two states of a resource tree, by resource key.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::{Map, Value, json};

#[doc(hidden)]
pub use crate::released::decide::resources::diff::*;
use crate::{
    api::plan::Action,
    model::{
        field_path::FieldPath,
        object::Object,
        stand_in::is_invented,
        tree::{EXTERNAL_NAME, INHERITED_LABELS, KEY_ANNOTATION, Tree},
        value,
    },
};

/// A change with its real values, secret ones included, so it has no `Debug`.
#[derive(Clone, Default, PartialEq)]
pub struct Difference {
    pub resource: String,
    pub action: Action,
    pub path: FieldPath,
    pub from: Option<Value>,
    pub to: Option<Value>,
}

/// What would have to happen to `live` to give `future`.
pub fn differences(live: &Tree, future: &Tree) -> Vec<Difference> {
    let (before, after) = (live.resources(), future.resources());
    let keys: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let of_resource = |key: &String| {
        let whole = |action, to| {
            vec![Difference {
                resource: key.clone(),
                action,
                to,
                ..Difference::default()
            }]
        };
        let Some(tree) = after.get(key) else {
            return whole(Action::Delete, None);
        };
        match &tree.origin {
            Some(origin) => updates(key, origin, tree),
            None if before.contains_key(key) => whole(Action::Replace, Some(content(&tree.object))),
            None => whole(Action::Create, Some(content(&tree.object))),
        }
    };
    keys.into_iter().flat_map(of_resource).collect()
}

/// The fields in which a resource differs from `old`.
pub fn updates(key: &str, old: &Arc<Object>, new: &Tree) -> Vec<Difference> {
    let mut found = Vec::new();
    if !Arc::ptr_eq(old, &new.object) {
        let mut comparison = Comparison {
            key,
            is_built_in: new.schema.is_built_in,
            found: &mut found,
        };
        let marks = (old.0["metadata"]["labels"] != new.object.0["metadata"]["labels"]
            || old.0["metadata"]["annotations"] != new.object.0["metadata"]["annotations"])
            .then(|| [old, &new.object].map(|object| marks(object)));
        let keys = [old, &new.object]
            .into_iter()
            .flat_map(|object| content_fields(object))
            .map(|(key, _)| key.as_str());
        for key in keys.chain(["metadata"]).collect::<BTreeSet<&str>>() {
            let path = FieldPath::of(&[key]);
            match (key, &marks) {
                ("metadata", Some([from, to])) => comparison.compare(&path, Some(from), Some(to)),
                ("metadata", None) => {}
                _ => comparison.compare(&path, old.0.get(key), new.object.0.get(key)),
            }
        }
    }
    found
}

/// What a Composition says of an object: everything but its identity, its status and Crossplane's own marks.
pub fn content(object: &Object) -> Value {
    let fields = content_fields(object).map(|(key, value)| (key.as_str(), value.clone()));
    let mut content: Value = fields.chain([("metadata", marks(object))]).collect();
    let external_name = FieldPath::of(&["metadata", "annotations", EXTERNAL_NAME]);
    if external_name.get(&content).is_some_and(is_invented) {
        external_name.remove(&mut content);
    }
    if let Some(metadata) = content["metadata"].as_object_mut() {
        metadata.retain(|_, map| !value::is_zero(map));
        if metadata.is_empty() {
            FieldPath::of(&["metadata"]).remove(&mut content);
        }
    }
    content
}

fn content_fields(object: &Object) -> impl Iterator<Item = (&String, &Value)> {
    let fields = object.0.as_object().into_iter().flatten();
    fields.filter(|(key, _)| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata" | "status"))
}

/// Always both maps, so that each label and annotation is a change of its own.
fn marks(object: &Object) -> Value {
    let (mut labels, mut annotations) = (object.labels(), object.strings("/metadata/annotations"));
    labels.retain(|key, _| !INHERITED_LABELS.contains(&key.as_str()));
    annotations.remove(KEY_ANNOTATION);
    // The API server counts a DaemonSet's templates here, in a dry run too.
    annotations.remove("deprecated.daemonset.template.generation");
    json!({"labels": labels, "annotations": annotations})
}

struct Comparison<'a> {
    key: &'a str,
    is_built_in: bool,
    found: &'a mut Vec<Difference>,
}

impl Comparison<'_> {
    fn compare(&mut self, path: &FieldPath, from: Option<&Value>, to: Option<&Value>) {
        match (
            from.filter(|value| !value.is_null()),
            to.filter(|value| !value.is_null()),
        ) {
            (from, to) if from == to => {}
            (Some(Value::Object(old)), Some(Value::Object(new))) => {
                let differing = old
                    .keys()
                    .chain(new.keys())
                    .filter(|key| old.get(*key) != new.get(*key));
                for key in differing.collect::<BTreeSet<&String>>() {
                    self.compare(&path.key(key), old.get(key), new.get(key));
                }
            }
            (Some(Value::Array(old)), Some(Value::Array(new))) if old.len() == new.len() => {
                for (index, (old, new)) in old.iter().zip(new).enumerate() {
                    self.compare(&path.index(index), Some(old), Some(new));
                }
            }
            (from, to) if self.is_built_in && is_stored_alike(path, from, to) => {}
            (from, to) => self.found.push(Difference {
                resource: self.key.to_owned(),
                action: Action::Update,
                path: path.clone(),
                from: from.cloned(),
                to: to.cloned(),
            }),
        }
    }
}

/// Built-in kinds omit empty values and respell quantities.
fn is_stored_alike(path: &FieldPath, from: Option<&Value>, to: Option<&Value>) -> bool {
    let is_quantity = path.keys().any(|key| {
        matches!(
            key,
            "requests" | "limits" | "hard" | "capacity" | "sizeLimit"
        )
    });
    match (from, to) {
        (None, Some(value)) => {
            path.is_under(&["spec"]) && value::is_zero(value)
                || value.as_object().is_some_and(Map::is_empty)
        }
        (Some(from), Some(to)) => {
            is_quantity
                && value::quantity(from).is_some_and(|from| Some(from) == value::quantity(to))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{decide::resources::fixtures::*, model::schema::Schema};

    fn paths(old: Value, new: Value, schema: Schema) -> Vec<String> {
        let new = Tree::live(Object(new), Arc::new(schema), false);
        updates("a", &Arc::new(Object(old)), &new)
            .iter()
            .map(|found| found.path.to_string())
            .collect()
    }

    #[test]
    fn lists_differ_by_item_unless_their_length_changes() {
        let old = json!({"spec": {"same": [1, 2], "longer": [1]}, "status": {"a": 1}});
        let new = json!({"spec": {"same": [1, 3], "longer": [1, 2], "tags": {"a": "b"}},
            "metadata": {"labels": {"team": "x", "crossplane.io/composite": "y"}}});
        assert_eq!(
            paths(old, new, Schema::default()),
            [
                "metadata.labels.team",
                "spec.longer",
                "spec.same[1]",
                "spec.tags"
            ]
        );
    }

    #[test]
    fn a_built_in_kind_stores_equal_quantities_and_empty_values_alike() {
        let old = json!({"spec": {"limits": {"cpu": "500m", "memory": "1Gi"}, "image": "1.10"}});
        let new = json!({"spec": {"limits": {"cpu": 0.5, "memory": "1024Mi"}, "image": "1.1", "paused": false}});
        assert_eq!(
            paths(old, new, Schema::built_in(Value::Null)),
            ["spec.image"]
        );
    }

    #[test]
    fn the_key_is_the_identity() {
        let live = composite([
            ("kept", instance(json!({}))),
            ("old", instance(json!({}))),
            ("swapped", instance(json!({}))),
        ]);
        let mut future = live.clone();
        future.children.remove("old");
        future
            .children
            .extend(["new", "swapped"].map(|key| (key.to_owned(), created(instance(json!({}))))));
        let found: Vec<_> = differences(&live, &future)
            .into_iter()
            .map(|found| (found.resource, found.action))
            .collect();
        let expected = [
            ("new", Action::Create),
            ("old", Action::Delete),
            ("swapped", Action::Replace),
        ];
        assert_eq!(
            found,
            expected.map(|(key, action)| (key.to_owned(), action))
        );
    }
}
