//! One look at one claim: its resource tree, and what has been read and learnt along the way.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::future::{BoxFuture, try_join_all};
use serde::Deserialize;
use serde_json::Value;

use super::Platform;
use crate::{
    api::reference::{Kind, ObjectRef},
    cluster::{
        access::{ApiError, Reader},
        ttl_cache::{TtlCache, locked},
    },
    crossplane::{catalog::Catalog, render_error::RenderError},
    model::{
        object::Object,
        redact::Redactor,
        tree::{ConnectionDetails, KEY_ANNOTATION, Tree},
    },
    providers::object::inner_reference,
};

/// Far deeper than any real nesting. It ends a Composition that composes its own kind for ever.
pub const MAX_DEPTH: usize = 32;

/// What a function requires: objects of a kind, by name or by label selector.
#[derive(Clone, Hash, PartialEq, Eq)]
pub struct Wanted {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub labels: String,
}

pub struct Look<'a> {
    pub platform: &'a Platform,
    pub catalog: &'a Catalog,
    redactor: Mutex<Redactor>,
    /// Every render of one look sees the same inputs, and the next look reads them afresh.
    required: TtlCache<Wanted, Arc<Vec<Object>>>,
    credentials: TtlCache<(String, String), ConnectionDetails>,
}

impl<'a> Look<'a> {
    pub fn new(platform: &'a Platform, catalog: &'a Catalog) -> Self {
        let (required, credentials) = (TtlCache::new(Duration::MAX), TtlCache::new(Duration::MAX));
        Self {
            platform,
            catalog,
            redactor: Mutex::default(),
            required,
            credentials,
        }
    }

    pub fn reader(&self) -> &'a (dyn Reader + 'static) {
        &*self.platform.reader
    }

    /// Knows the secrets that were read so far, and those in these trees.
    pub fn redactor(&self, trees: &[&Tree]) -> Redactor {
        let mut redactor = locked(&self.redactor).clone();
        trees.iter().for_each(|tree| redactor.learn_tree(tree));
        redactor
    }

    /// The tree below a composite resource, without connection details.
    pub async fn tree(&self, composite: &Object) -> Result<Tree, ApiError> {
        self.load(composite.clone(), Vec::new()).await
    }

    fn load(
        &self,
        object: Object,
        mut ancestors: Vec<String>,
    ) -> BoxFuture<'_, Result<Tree, ApiError>> {
        Box::pin(async move {
            let kind = object.kind();
            let xrd = self
                .catalog
                .defining(&kind)
                .filter(|xrd| xrd.composite.same_as(&kind));
            let is_cycle = ancestors.iter().any(|uid| uid == object.uid());
            let listed = xrd
                .filter(|_| !is_cycle)
                .map(|xrd| references(&object, xrd.layout.fields(&object)))
                .unwrap_or_default();
            ancestors.push(object.uid().to_owned());
            let mut tree = Tree::live(object, self.platform.schema(&kind).await?, xrd.is_some());
            tree.inner = self.inner(&tree.object).await?;
            let children = try_join_all(
                listed
                    .iter()
                    .map(|reference| self.child(reference.as_ref(), &ancestors)),
            )
            .await?;
            for (position, (reference, child)) in listed.into_iter().zip(children).enumerate() {
                tree.missing.extend(reference.filter(|_| child.is_none()));
                // Like Crossplane, this skips a resource that something else controls.
                let child = child.filter(|child| {
                    child
                        .object
                        .controller()
                        .is_none_or(|owner| owner.uid == tree.object.uid())
                });
                let key = |child: &Tree| {
                    child
                        .object
                        .annotation(KEY_ANNOTATION)
                        .map_or_else(|| unnamed(position), str::to_owned)
                };
                tree.positions.push(child.as_ref().map(key));
                tree.children
                    .extend(child.map(|child| (key(&child), child)));
            }
            Ok(tree)
        })
    }

    /// The object inside a wrapper, if it is in this cluster and may be read. Otherwise the provider's copy must do.
    async fn inner(&self, wrapper: &Object) -> Result<Option<Arc<Tree>>, ApiError> {
        let Some(reference) = inner_reference(wrapper) else {
            return Ok(None);
        };
        match self.reader().get_same(&reference).await {
            Ok(Some(object)) => Ok(Some(Arc::new(Tree::live(
                object,
                self.platform.schema(&reference.kind()).await?,
                false,
            )))),
            Err(error) if error.is_transient() => Err(error),
            Ok(None) | Err(_) => Ok(None),
        }
    }

    async fn child(
        &self,
        reference: Option<&ObjectRef>,
        ancestors: &[String],
    ) -> Result<Option<Tree>, ApiError> {
        let Some(reference) = reference else {
            return Ok(None);
        };
        match self.reader().get(reference).await {
            Ok(Some(object)) => self.load(object, ancestors.to_vec()).await.map(Some),
            Ok(None) | Err(ApiError::UnknownKind(_) | ApiError::Malformed(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Reads each resource's connection Secret. Returns those that this user may not read.
    pub async fn attach_connections(&self, root: &mut Tree) -> Result<Vec<String>, ApiError> {
        let (mut open, mut reads) = (vec![root], Vec::new());
        while let Some(Tree {
            object,
            connection,
            children,
            ..
        }) = open.pop()
        {
            open.extend(children.values_mut());
            let namespace = object
                .namespace()
                .or(object.text("/spec/writeConnectionSecretToRef/namespace"));
            let Some((namespace, name)) =
                namespace.zip(object.text("/spec/writeConnectionSecretToRef/name"))
            else {
                continue;
            };
            reads.push(async move {
                match self.reader().secret(namespace, name).await {
                    Ok(secret) => *connection = secret.unwrap_or_default().0,
                    Err(error) if error.is_forbidden() => {
                        return Ok(Some(format!("{namespace}/{name}")));
                    }
                    Err(ApiError::Malformed(_)) => {}
                    Err(error) => return Err(error),
                }
                Ok(None)
            });
        }
        Ok(try_join_all(reads).await?.into_iter().flatten().collect())
    }

    /// The data of a pipeline step's credentials.
    pub async fn credentials(&self, entry: &Value) -> Result<ConnectionDetails, RenderError> {
        let [namespace, name] = ["namespace", "name"]
            .map(|field| entry["secretRef"][field].as_str().unwrap_or_default());
        let read = async {
            let secret = self
                .reader()
                .secret(namespace, name)
                .await
                .map_err(|error| RenderError::of_read("credentials", error))?;
            let secret = secret.ok_or_else(|| {
                RenderError::cannot_compose(format!(
                    "the credentials Secret {namespace}/{name} does not exist"
                ))
            })?;
            secret
                .0
                .iter()
                .for_each(|(key, value)| locked(&self.redactor).learn(key, value));
            Ok(secret.0)
        };
        self.credentials
            .get((namespace.to_owned(), name.to_owned()), read)
            .await
    }

    pub async fn required(&self, wanted: Wanted) -> Result<Arc<Vec<Object>>, RenderError> {
        let read = async {
            let (kind, namespace) = (&wanted.kind, wanted.namespace.as_deref());
            let found = match &wanted.name {
                Some(name) => self
                    .reader()
                    .get(&kind.named(namespace, name))
                    .await
                    .map(Vec::from_iter),
                None => self.reader().list(kind, namespace, &wanted.labels).await,
            };
            let mut found = found
                .map_err(|error| RenderError::of_read("a function's required resource", error))?;
            found.sort_by(|left, right| {
                (left.namespace(), left.name()).cmp(&(right.namespace(), right.name()))
            });
            found
                .iter()
                .for_each(|object| locked(&self.redactor).learn_object(&object.0));
            Ok(Arc::new(found))
        };
        self.required.get(wanted.clone(), read).await
    }
}

/// The key of the resource of an unnamed template, as `crossplane beta convert` would name it.
pub fn unnamed(position: usize) -> String {
    format!("resource-{position}")
}

/// Each entry of `resourceRefs`; `None` for one without a name.
fn references(composite: &Object, fields: &Value) -> Vec<Option<ObjectRef>> {
    let read = |entry| {
        let reference = ObjectRef::deserialize(entry)
            .ok()
            .filter(|reference| !reference.name.is_empty())?;
        Some(ObjectRef {
            namespace: composite
                .namespace()
                .map(str::to_owned)
                .or(reference.namespace),
            ..reference
        })
    };
    fields["resourceRefs"]
        .as_array()
        .into_iter()
        .flatten()
        .map(read)
        .collect()
}
