//! One look at one claim: its resource tree, and what has been read and learnt along the way.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{Platform, platform::Proposed};
use crate::{
    api::{names::PREFIX, reference::Kind, selector::Labels, text::brief_digest},
    cluster::{
        access::{ApiError, Reader},
        ttl_cache::{TtlCache, locked},
    },
    crossplane::{
        catalog::Catalog, proposal::edited, render_error::RenderError, tree_reader, unpinned,
    },
    model::{
        health::Trouble,
        key_map::KeyMap,
        object::Object,
        reason::Reason,
        redact::Redactor,
        tree::{ConnectionDetails, Tree},
        unpinned::UnpinnedInput,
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
    reader: &'a (dyn Reader + 'static),
    learnt: Arc<Learnt>,
    /// It is the target side of a look whose platform has a proposal.
    is_proposed: bool,
    /// Every render of one look sees the same inputs, and the next look reads them afresh.
    required: TtlCache<Wanted, Arc<Vec<Object>>>,
    credentials: TtlCache<(String, String), ConnectionDetails>,
}

/// What both sides of a look have found out.
#[derive(Default)]
struct Learnt {
    redactor: Mutex<Redactor>,
    /// The UID and version of each required resource that was read.
    versions: Mutex<BTreeSet<String>>,
    /// What functions have required, each with a hash that a change of status leaves alone.
    inputs: Mutex<BTreeMap<UnpinnedInput, String>>,
    has_met_silence: AtomicBool,
    has_met_failure: AtomicBool,
    is_overtaken: AtomicBool,
    /// The target's name, and how it renames the keys of every other revision.
    renaming: OnceLock<(String, KeyMap)>,
}

/// Without the bookkeeping of revroll, Crossplane and kubectl.
pub(crate) fn own_annotations(composite: &Object) -> Labels {
    let mut annotations = composite.strings("/metadata/annotations");
    annotations.retain(|key, _| {
        ![PREFIX, "crossplane.io/", "kubectl.kubernetes.io/"]
            .iter()
            .any(|prefix| key.starts_with(prefix))
    });
    annotations
}

impl<'a> Look<'a> {
    pub fn new(platform: &'a Platform, catalog: &'a Catalog) -> Self {
        let (required, credentials) = (TtlCache::new(Duration::MAX), TtlCache::new(Duration::MAX));
        Self {
            platform,
            catalog,
            reader: &*platform.reader,
            learnt: Arc::default(),
            is_proposed: false,
            required,
            credentials,
        }
    }

    /// Reads the claim's own objects through `reader`, rather than the platform's.
    #[must_use]
    pub(crate) fn through(self, reader: &'a (dyn Reader + 'static)) -> Self {
        Self { reader, ..self }
    }

    pub(crate) fn note_overtaken(&self) {
        self.learnt.is_overtaken.store(true, Ordering::Relaxed);
    }

    /// Whether a resource was seen to have changed since it was read.
    pub(crate) fn is_overtaken(&self) -> bool {
        self.learnt.is_overtaken.load(Ordering::Relaxed)
    }

    /// The look for the target side and the tree that it starts from, if the platform has a proposal.
    pub(crate) async fn proposed(
        &self,
        claim: &Object,
        live: &Tree,
    ) -> Result<Option<(Self, Tree)>, RenderError> {
        let Some(Proposed {
            platform,
            catalog,
            proposal,
        }) = self.platform.proposed.as_deref()
        else {
            return Ok(None);
        };
        let look = Self {
            learnt: Arc::clone(&self.learnt),
            is_proposed: true,
            ..Self::new(platform, catalog)
        };
        let schema = platform.schema(&live.object.kind()).await?;
        let mut root = Object::clone(&live.object);
        schema.prune(&mut root.0);
        if let Some(manifest) = proposal.edit_of(claim) {
            let unedited = root.clone();
            root = edited(&root, claim, manifest);
            schema.fill_defaults(&mut root.0);
            if let Some(why) = schema.refusal(&root.0, Some(&unedited.0)) {
                let message = format!("the API server would refuse its manifest: {why}");
                return Err(RenderError::Cannot(Trouble::new(
                    Reason::InvalidResource,
                    message,
                )));
            }
        }
        schema.fill_defaults(&mut root.0);
        Ok(Some((
            look,
            Tree {
                object: Arc::new(root),
                schema,
                ..live.clone()
            },
        )))
    }

    /// A proposal can reach a nested composite resource whose own spec stays the same.
    pub(super) fn compares_proposal(&self) -> bool {
        self.is_proposed || self.platform.proposed.is_some()
    }

    /// What functions have required so far, each with a hash of its version.
    pub(crate) fn inputs(&self) -> Vec<(UnpinnedInput, String)> {
        locked(&self.learnt.inputs).clone().into_iter().collect()
    }

    pub(super) fn note_input(&self, wanted: &Wanted, found: &[Object]) {
        let version = |object: &Object| match object.generation() {
            0 => json!([object.uid(), object.resource_version()]),
            generation => json!([object.uid(), generation]),
        };
        let selection = unpinned::selected(
            wanted.namespace.as_deref(),
            wanted.name.as_deref(),
            Some(&wanted.labels),
        );
        let input =
            UnpinnedInput::required(&wanted.kind.kind, &self.redactor(&[]).text(&selection));
        locked(&self.learnt.inputs)
            .entry(input)
            .or_insert_with(|| brief_digest(&found.iter().map(version).collect()));
    }

    /// From now on trees have the target's keys, also those that another revision is given and returns.
    pub(crate) fn use_keys_of(&self, target: &str, keys: KeyMap) {
        if !keys.is_empty() {
            self.learnt
                .renaming
                .get_or_init(|| (target.to_owned(), keys));
        }
    }

    /// From this revision's keys to the target's, where they differ.
    pub(super) fn renaming_after(&self, revision: &str) -> Option<&KeyMap> {
        let (target, keys) = self.learnt.renaming.get()?;
        (target != revision).then_some(keys)
    }

    pub(super) fn note_silence(&self) {
        self.learnt.has_met_silence.store(true, Ordering::Relaxed);
    }

    /// For a failed render that a simulation or a trial outlives. Returns its cause, and remembers that there was one.
    pub(crate) fn go_on_after(&self, error: RenderError) -> Result<Trouble, ApiError> {
        self.learnt.has_met_failure.store(true, Ordering::Relaxed);
        error.into_trouble()
    }

    /// Whether the plan has gone on after a failed render, at any depth.
    pub(crate) fn has_met_failure(&self) -> bool {
        self.learnt.has_met_failure.load(Ordering::Relaxed)
    }

    /// Whether some function has not answered.
    pub(crate) fn has_met_silence(&self) -> bool {
        self.learnt.has_met_silence.load(Ordering::Relaxed)
    }

    /// For a render beside the plan's own, whose refusal is no objection: `None` if a pipeline refuses. A function
    /// that falls silent during it, at any depth, has not refused, and leaves the question open.
    pub(crate) async fn unless_refused<T>(
        &self,
        render: impl Future<Output = Result<T, RenderError>>,
    ) -> Result<Option<T>, RenderError> {
        let was_silent = self.has_met_silence();
        match render.await {
            Err(RenderError::Api(error)) => Err(error.into()),
            Err(error) if was_silent => Err(error),
            result if !was_silent && self.has_met_silence() => {
                let why = match result {
                    Err(RenderError::Cannot(trouble)) => self.redactor(&[]).text(&trouble.message),
                    _ => "the function of a nested composite resource does not answer".to_owned(),
                };
                Err(ApiError::Unavailable(format!("the plan cannot be completed: {why}")).into())
            }
            Err(refusal) => Ok(self.go_on_after(refusal).map(|_| None)?),
            Ok(rendered) => Ok(Some(rendered)),
        }
    }

    /// A hash of what the renders of `live` have rested on so far, apart from its settings and its resources' state.
    pub(crate) fn surroundings(&self, live: &Tree) -> String {
        let annotations = own_annotations(&live.object);
        let nested = live
            .resources()
            .into_values()
            .filter(|tree| tree.is_composite);
        let nested: Vec<i64> = nested.map(|tree| tree.object.generation()).collect();
        brief_digest(&json!([
            *locked(&self.learnt.versions),
            annotations,
            nested
        ]))
    }

    pub fn reader(&self) -> &'a (dyn Reader + 'static) {
        self.reader
    }

    /// Knows the secrets that were read so far, and those in these trees.
    pub fn redactor(&self, trees: &[&Tree]) -> Redactor {
        let mut redactor = locked(&self.learnt.redactor).clone();
        trees.iter().for_each(|tree| redactor.learn_tree(tree));
        redactor
    }

    /// The tree below a composite resource, without connection details.
    pub async fn tree(&self, composite: &Object) -> Result<Tree, ApiError> {
        let mut root = tree_reader::as_composed(self.reader(), self.catalog, composite).await?;
        let mut open = vec![&mut root];
        let mut reads = Vec::new();
        while let Some(Tree {
            object,
            schema,
            inner,
            children,
            ..
        }) = open.pop()
        {
            open.extend(children.values_mut());
            reads.push(async move {
                *schema = self.platform.schema(&object.kind()).await?;
                *inner = self.inner(object).await?;
                Ok::<(), ApiError>(())
            });
        }
        try_join_all(reads).await?;
        Ok(root)
    }

    /// The object inside a wrapper, if it is in this cluster and may be read. Otherwise the provider's copy must do.
    async fn inner(&self, wrapper: &Object) -> Result<Option<Arc<Tree>>, ApiError> {
        let Some(reference) = inner_reference(wrapper) else {
            return Ok(None);
        };
        match self.reader().get_same(&reference).await {
            Ok(Some(object)) => {
                let schema = self.platform.schema(&reference.kind()).await?;
                Ok(Some(Arc::new(Tree::live(object, schema, false))))
            }
            Err(error) if error.is_transient() => Err(error),
            Ok(None) | Err(_) => Ok(None),
        }
    }

    /// Reads each resource's connection Secret. Returns those that this user may not read.
    pub async fn attach_connections(&self, root: &mut Tree) -> Result<Vec<String>, ApiError> {
        tree_reader::attach_connections(self.reader(), root).await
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
                .for_each(|(key, value)| locked(&self.learnt.redactor).learn(key, value));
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
                .for_each(|object| locked(&self.learnt.redactor).learn_object(&object.0));
            locked(&self.learnt.versions).extend(
                found
                    .iter()
                    .map(|object| format!("{} {}", object.uid(), object.resource_version())),
            );
            Ok(Arc::new(found))
        };
        self.required.get(wanted.clone(), read).await
    }
}
