//! Reads a resource tree by its `resourceRefs`, and the connection Secrets of its resources.

use std::sync::Arc;

use futures::future::{BoxFuture, try_join_all};
use serde::Deserialize;
use serde_json::Value;

use super::{
    catalog::{Catalog, Layout},
    subject::is_bound_to,
};
use crate::{
    api::reference::ObjectRef,
    cluster::access::{ApiError, Reader},
    decide::gate::secret_choice::written_by,
    model::{
        object::Object,
        tree::{KEY_ANNOTATION, Tree},
    },
};

/// The tree as Crossplane sees it, without schemas: a listed resource belongs to it unless something else controls it.
pub(crate) async fn as_composed(
    reader: &dyn Reader,
    catalog: &Catalog,
    composite: &Object,
) -> Result<Tree, ApiError> {
    let walk = Walk {
        reader,
        belonging: Belonging::Listed(catalog),
    };
    walk.tree(composite.clone(), Vec::new()).await
}

/// The tree of any object, then that of its composite if it is a claim.
///
/// The owner of a namespace can edit the references, so here each resource must name its parent in return.
pub(crate) async fn owned_by(reader: &dyn Reader, root: &Object) -> Result<Vec<Tree>, ApiError> {
    let walk = Walk {
        reader,
        belonging: Belonging::Controlled,
    };
    let mut trees = vec![walk.tree(root.clone(), Vec::new()).await?];
    let bound = walk
        .get(reference(root, &root.0["spec"]["resourceRef"]).as_ref())
        .await?;
    if let Some(composite) = bound.filter(|composite| is_bound_to(composite, root)) {
        trees.push(walk.tree(composite, Vec::new()).await?);
    }
    Ok(trees)
}

/// The object, then its composite and everything that they compose, as far as it exists.
pub async fn resource_tree(reader: &dyn Reader, root: &Object) -> Result<Vec<Object>, ApiError> {
    let trees = owned_by(reader, root).await?;
    let members = trees.iter().flat_map(Tree::members);
    Ok(members
        .map(|(_, member)| Object::clone(&member.object))
        .collect())
}

/// Reads each resource's connection Secret. Returns those that this user may not read.
pub(crate) async fn attach_connections(
    reader: &dyn Reader,
    root: &mut Tree,
) -> Result<Vec<String>, ApiError> {
    let mut open = vec![root];
    let mut reads = Vec::new();
    while let Some(Tree {
        object,
        connection,
        children,
        ..
    }) = open.pop()
    {
        open.extend(children.values_mut());
        let Some(place) = written_by(object) else {
            continue;
        };
        reads.push(async move {
            match reader.secret(&place.namespace, &place.name).await {
                Ok(secret) => *connection = secret.unwrap_or_default().0,
                Err(error) if error.is_forbidden() => {
                    return Ok(Some(format!("{}/{}", place.namespace, place.name)));
                }
                Err(ApiError::Malformed(_)) => {}
                Err(error) => return Err(error),
            }
            Ok(None)
        });
    }
    Ok(try_join_all(reads).await?.into_iter().flatten().collect())
}

/// The key of the resource of an unnamed template, as `crossplane beta convert` would name it.
pub(crate) fn unnamed(position: usize) -> String {
    format!("resource-{position}")
}

/// Where an object that looks like a composite resource or a claim keeps Crossplane's fields.
pub(crate) fn apparent_layout(object: &Object) -> Option<Layout> {
    [Layout::Modern, Layout::Legacy].into_iter().find(|layout| {
        let fields = layout.fields(object);
        fields["resourceRefs"].is_array() || fields["compositionRef"].is_object()
    })
}

#[derive(Clone, Copy)]
enum Belonging<'a> {
    Listed(&'a Catalog),
    Controlled,
}

impl Belonging<'_> {
    /// `None` for an object that composes nothing.
    fn layout(self, object: &Object) -> Option<Layout> {
        let Self::Listed(catalog) = self else {
            return apparent_layout(object);
        };
        let kind = object.kind();
        let xrd = catalog.defining(&kind)?;
        xrd.composite.same_as(&kind).then_some(xrd.layout)
    }

    fn admits(self, child: &Object, parent: &Object) -> bool {
        match child.controller() {
            Some(owner) => owner.uid == parent.uid(),
            None => matches!(self, Self::Listed(_)),
        }
    }
}

struct Walk<'a> {
    reader: &'a dyn Reader,
    belonging: Belonging<'a>,
}

/// What one entry of `resourceRefs` leads to.
enum Referent {
    Absent,
    Foreign,
    Child(Box<Tree>),
}

impl Walk<'_> {
    fn tree(
        &self,
        object: Object,
        mut ancestors: Vec<String>,
    ) -> BoxFuture<'_, Result<Tree, ApiError>> {
        Box::pin(async move {
            let layout = self.belonging.layout(&object);
            let is_cycle = ancestors.iter().any(|uid| uid == object.uid());
            let listed: Vec<Option<ObjectRef>> = layout
                .filter(|_| !is_cycle)
                .map(|layout| references(&object, layout))
                .unwrap_or_default();
            ancestors.push(object.uid().to_owned());
            let reads = listed
                .iter()
                .map(|reference| self.follow(reference.as_ref(), &object, &ancestors));
            let referents = try_join_all(reads).await?;
            let mut tree = Tree::live(object, Arc::default(), layout.is_some());
            for (position, (reference, referent)) in listed.into_iter().zip(referents).enumerate() {
                let key = match referent {
                    Referent::Child(child) => {
                        let named = child.object.annotation(KEY_ANNOTATION);
                        let key = named.map_or_else(|| unnamed(position), str::to_owned);
                        tree.children.insert(key.clone(), *child);
                        Some(key)
                    }
                    Referent::Absent => {
                        tree.missing.extend(reference);
                        None
                    }
                    Referent::Foreign => None,
                };
                tree.positions.push(key);
            }
            Ok(tree)
        })
    }

    async fn follow(
        &self,
        reference: Option<&ObjectRef>,
        parent: &Object,
        ancestors: &[String],
    ) -> Result<Referent, ApiError> {
        Ok(match self.get(reference).await? {
            None => Referent::Absent,
            Some(child) if !self.belonging.admits(&child, parent) => Referent::Foreign,
            Some(child) => Referent::Child(Box::new(self.tree(child, ancestors.to_vec()).await?)),
        })
    }

    async fn get(&self, reference: Option<&ObjectRef>) -> Result<Option<Object>, ApiError> {
        let Some(reference) = reference else {
            return Ok(None);
        };
        match self.reader.get(reference).await {
            Err(ApiError::UnknownKind(_) | ApiError::Malformed(_)) => Ok(None),
            found => found,
        }
    }
}

pub(crate) fn references(composite: &Object, layout: Layout) -> Vec<Option<ObjectRef>> {
    let entries = layout.fields(composite)["resourceRefs"].as_array();
    entries
        .into_iter()
        .flatten()
        .map(|entry| reference(composite, entry))
        .collect()
}

/// `None` for an entry without a name. A namespaced parent reaches no other namespace.
fn reference(parent: &Object, entry: &Value) -> Option<ObjectRef> {
    let reference = ObjectRef::deserialize(entry)
        .ok()
        .filter(|reference| !reference.name.is_empty())?;
    Some(ObjectRef {
        namespace: parent
            .namespace()
            .map(str::to_owned)
            .or(reference.namespace),
        ..reference
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{cluster::fixtures::Stored, crossplane::catalog::Xrd};

    fn map(namespace: &str, name: &str, controller: Option<&str>) -> Value {
        let owners = controller.map(|uid| json!([{"apiVersion": "example.org/v1", "kind": "App", "name": uid, "uid": uid, "controller": true}]));
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace, "name": name, "uid": name, "ownerReferences": owners}})
    }

    fn app_listing(resources: &[Value]) -> Object {
        let listed: Vec<ObjectRef> = resources
            .iter()
            .map(|resource| Object(resource.clone()).reference())
            .collect();
        Object(json!({
            "apiVersion": "example.org/v1", "kind": "App",
            "metadata": {"namespace": "shop", "name": "app", "uid": "app"},
            "spec": {"crossplane": {"resourceRefs": listed}},
        }))
    }

    #[tokio::test]
    async fn neither_walk_leaves_the_namespace_and_only_crossplanes_adopts() {
        let resources = [
            map("shop", "own", Some("app")),
            map("shop", "loose", None),
            map("shop", "foreign", Some("other")),
            map("bank", "far", Some("app")),
        ];
        let app = app_listing(&resources);
        let cluster = Stored::of(resources);
        let xrd = Xrd {
            name: "apps.example.org".to_owned(),
            composite: app.kind(),
            claim: None,
            layout: Layout::Modern,
            schema: Value::Null,
            default_composition: None,
            enforced_composition: None,
            default_revision_selector: serde_json::Value::Null,
        };

        let owned = resource_tree(&cluster, &app).await.unwrap();
        assert_eq!(
            owned.iter().map(Object::name).collect::<Vec<_>>(),
            ["app", "own"]
        );

        let composed = as_composed(&cluster, &Catalog { xrds: vec![xrd] }, &app)
            .await
            .unwrap();
        let names: Vec<&str> = composed
            .children
            .values()
            .map(|child| child.object.name())
            .collect();
        assert_eq!(names, ["own", "loose"]);
        assert_eq!(composed.missing[0].to_string(), "shop/far");
    }

    #[tokio::test]
    async fn a_wide_tree_is_read_whole() {
        let resources: Vec<Value> = (0..250)
            .map(|n| map("shop", &format!("m{n}"), Some("app")))
            .collect();
        let app = app_listing(&resources);
        assert_eq!(
            resource_tree(&Stored::of(resources), &app)
                .await
                .unwrap()
                .len(),
            251
        );
    }
}
