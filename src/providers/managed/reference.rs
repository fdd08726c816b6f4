//! References and selectors, which a provider resolves into another field once, unless told to do so always.

use crate::model::{
    field_path::{FieldPath, Segment},
    object::Object,
    schema::Schema,
    value::is_zero,
};

const SUFFIXES: [&str; 3] = ["Refs", "Ref", "Selector"];

/// The step of a path that names a reference or a selector, and the stem of its name.
fn find(path: &FieldPath) -> Option<(usize, &str)> {
    path.0
        .iter()
        .enumerate()
        .skip(2)
        .find_map(|(position, step)| {
            let Segment::Key(key) = step else { return None };
            Some((
                position,
                SUFFIXES
                    .iter()
                    .find_map(|suffix| key.strip_suffix(suffix))?,
            ))
        })
}

/// Whether the field only says where a value is to be found: in another resource, or in a Secret.
pub(super) fn is_indirect(path: &FieldPath) -> bool {
    // Kinds have selectors of their own too, such as a node selector, which resolve nothing.
    find(path).is_some_and(
        |(position, _)| match path.0.get(position + 1..).unwrap_or_default() {
            [] => true,
            [Segment::Key(key), ..] | [Segment::Index(_), Segment::Key(key), ..] => [
                "name",
                "namespace",
                "key",
                "policy",
                "matchLabels",
                "matchControllerRef",
            ]
            .contains(&key.as_str()),
            _ => true,
        },
    )
}

/// A reference or selector of a managed resource.
pub(super) struct FieldReference {
    path: FieldPath,
    /// The field that it is resolved into, where its name gives that away.
    pub resolved: Option<FieldPath>,
}

impl FieldReference {
    /// The one that `path` lies in. Those that resolve have a `policy`, which sets them apart from a Secret's.
    pub fn around(path: &FieldPath, schema: &Schema) -> Option<Self> {
        let (position, stem) = find(path)?;
        let (own, parent) = (
            FieldPath(path.0.get(..=position)?.to_vec()),
            FieldPath(path.0.get(..position)?.to_vec()),
        );
        let has_policy = [own.key("policy"), own.index(0).key("policy")]
            .iter()
            .any(|policy| !schema.at(policy).is_null());
        let resolved = names_for(stem)
            .map(|name| parent.key(&name))
            .find(|field| !schema.at(field).is_null());
        has_policy.then_some(Self {
            path: own,
            resolved,
        })
    }

    pub fn is_set(&self, resource: &Object) -> bool {
        self.path.get(&resource.0).is_some()
    }

    /// Whether the provider will look for the value again. `before` is the resource ahead of the move.
    pub fn is_resolved_anew(&self, before: &Object, after: &Object) -> bool {
        let sources = self.path.get(&after.0).map(|set| {
            set.as_array()
                .map_or(std::slice::from_ref(set), Vec::as_slice)
        });
        let is_always = sources
            .unwrap_or_default()
            .iter()
            .any(|source| source["policy"]["resolve"] == "Always");
        let has_value = match &self.resolved {
            Some(field) => field.get(&after.0).is_some_and(|value| !is_zero(value)),
            None => self.is_set(before),
        };
        is_always || !has_value
    }
}

/// A reference, a selector or a Secret's reference, known by its name alone.
pub(crate) struct Twin {
    pub path: FieldPath,
    pub parent: FieldPath,
    /// Its path without the ending of its name.
    pub stem: FieldPath,
}

impl Twin {
    /// The one that `path` lies in.
    pub fn around(path: &FieldPath) -> Option<Self> {
        let (position, stem) =
            find(path).filter(|_| path.mirror().is_some() && is_indirect(path))?;
        let parent = FieldPath(path.0.get(..position)?.to_vec());
        Some(Self {
            path: FieldPath(path.0.get(..=position)?.to_vec()),
            stem: parent.key(stem.strip_suffix("Secret").unwrap_or(stem)),
            parent,
        })
    }

    /// The fields that it may stand for.
    pub fn fields(&self) -> Vec<FieldPath> {
        let stem = self.stem.keys().next_back().unwrap_or_default();
        names_for(stem).map(|name| self.parent.key(&name)).collect()
    }
}

fn names_for(stem: &str) -> impl Iterator<Item = String> {
    let plural = stem
        .strip_suffix('y')
        .map_or(format!("{stem}s"), |stem| format!("{stem}ies"));
    let endings =
        ["", "Id", "Ids", "Arn", "Arns", "Name", "Names"].map(|ending| format!("{stem}{ending}"));
    [plural].into_iter().chain(endings)
}

/// Whether the resource has a reference or a selector for this field.
pub(crate) fn has_twin(field: &FieldPath, resource: &Object) -> bool {
    let field = field.whole_list();
    let Some((Segment::Key(name), parent)) = field.0.split_last() else {
        return false;
    };
    let siblings = FieldPath(parent.to_vec())
        .get(&resource.0)
        .and_then(serde_json::Value::as_object);
    let mut stems = siblings
        .into_iter()
        .flatten()
        .filter_map(|(key, _)| SUFFIXES.iter().find_map(|suffix| key.strip_suffix(suffix)));
    stems.any(|stem| names_for(stem).any(|candidate| candidate == *name))
}
