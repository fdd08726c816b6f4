//! A composite resource with everything that it composes, as it is or as it would be.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    field_path::FieldPath,
    health::Trouble,
    object::Object,
    schema::{Schema, field},
};
use crate::api::reference::ObjectRef;

pub const KEY_ANNOTATION: &str = "crossplane.io/composition-resource-name";
pub const EXTERNAL_NAME: &str = "crossplane.io/external-name";
/// The labels that Crossplane copies from a composite resource to what it composes.
pub const INHERITED_LABELS: [&str; 3] = [
    "crossplane.io/composite",
    "crossplane.io/claim-name",
    "crossplane.io/claim-namespace",
];

pub type ConnectionDetails = BTreeMap<String, Vec<u8>>;

/// Cloning shares the objects. It has no `Debug`, since it holds secret values.
#[derive(Clone, Default)]
pub struct Tree {
    pub object: Arc<Object>,
    /// The live object that this one continues, at the same API version. `None` for one that is yet to be created.
    pub origin: Option<Arc<Object>>,
    pub schema: Arc<Schema>,
    pub is_composite: bool,
    pub connection: ConnectionDetails,
    /// By key in the Composition.
    pub children: BTreeMap<String, Tree>,
    /// The key at each position of `resourceRefs`, which is all that identifies an unnamed template's resource.
    pub positions: Vec<Option<String>>,
    /// Listed in `resourceRefs`, but not there.
    pub missing: Vec<ObjectRef>,
    /// The object that this one wraps, where that is in this cluster and could be read.
    pub inner: Option<Arc<Tree>>,
    /// In a simulation: what Crossplane would send to the API server.
    pub applied: Option<Applied>,
}

#[derive(Clone)]
pub struct Applied {
    pub desired: Arc<Object>,
    pub manager: String,
    /// Why the API server would not accept it, or why a nested composite could not compose.
    pub refusal: Option<Trouble>,
}

/// Every resource below a root, by its full key.
pub type Resources<'a> = BTreeMap<String, &'a Tree>;

/// The full key of a resource under the composite that has the full key `parent`.
pub fn child_key(parent: &str, key: &str) -> String {
    if parent.is_empty() {
        key.to_owned()
    } else {
        format!("{parent}/{key}")
    }
}

/// Whether the resource with the full key `key` is composed by `ancestor`, at any depth.
pub(crate) fn is_below(key: &str, ancestor: &str) -> bool {
    key.strip_prefix(ancestor)
        .is_some_and(|rest| rest.starts_with('/'))
}

impl Tree {
    pub fn live(object: Object, schema: Arc<Schema>, is_composite: bool) -> Self {
        let object = Arc::new(object);
        Self {
            origin: Some(Arc::clone(&object)),
            object,
            schema,
            is_composite,
            ..Self::default()
        }
    }

    pub fn resources(&self) -> Resources<'_> {
        let mut found = Resources::new();
        let mut open = vec![(String::new(), self)];
        while let Some((parent, tree)) = open.pop() {
            for (key, child) in &tree.children {
                found.insert(child_key(&parent, key), child);
                open.push((child_key(&parent, key), child));
            }
        }
        found
    }

    /// The root, whose key is empty, and then every resource. A parent comes before its children.
    pub(crate) fn members(&self) -> impl Iterator<Item = (String, &Self)> {
        std::iter::once((String::new(), self)).chain(self.resources())
    }

    /// The resource with this full key.
    pub fn find_mut(&mut self, full_key: &str) -> Option<&mut Self> {
        if self.children.contains_key(full_key) {
            return self.children.get_mut(full_key);
        }
        self.children
            .iter_mut()
            .find_map(|(key, child)| child.find_mut(full_key.strip_prefix(key)?.strip_prefix('/')?))
    }

    pub fn is_new(&self) -> bool {
        self.origin.is_none()
    }

    pub fn has_new_resources(&self) -> bool {
        self.children
            .values()
            .any(|child| child.is_new() || child.has_new_resources())
    }

    pub fn is_managed(&self) -> bool {
        self.object.0["spec"].get("forProvider").is_some()
    }

    /// Whether Ready and Synced are due, so that their absence means "not yet".
    pub fn owes_conditions(&self) -> bool {
        self.is_composite
            || (self.is_managed()
                && !field(self.schema.at(&FieldPath::of(&["status"])), "conditions").is_null())
    }

    /// How messages name the resource that has this full key.
    pub fn title(&self, key: &str) -> String {
        let (kind, name) = (self.object.kind().kind, self.object.name());
        if key.is_empty() {
            format!("{kind} {name}")
        } else {
            format!("{key} ({kind} {name})")
        }
    }
}
