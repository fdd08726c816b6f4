//! Playing Crossplane's passes over a tree in memory, until nothing more changes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::future::BoxFuture;

use super::{
    Look,
    composed::{decorate, on_revision, revision_of},
    look::MAX_DEPTH,
    pipeline::{self, Rendered},
    templates,
    written::Written,
};
use crate::{
    crossplane::{catalog::Xrd, render_error::RenderError, revision::Revision},
    decide::resources::{
        apply::{ComposedWrite, predict, predict_status},
        diff::content,
        forecast::Simulation,
        invent::{Inventor, follow_spec, mentioned_fields},
        ownership::{PATCHING_MANAGER, composed_manager},
    },
    model::{
        field_path::FieldPath,
        health::Trouble,
        object::Object,
        reason::Reason,
        stand_in::{is_invented, mask_key},
        tree::{Applied, KEY_ANNOTATION, Tree, child_key},
    },
};

/// The most stages that a pipeline is followed through.
const MAX_PASSES: usize = 20;

/// Whether to render a nested composite whose own spec stays the same.
pub type Descend<'a> = &'a (dyn Fn(&str, &Tree) -> bool + Sync);

pub struct Simulator<'a> {
    look: &'a Look<'a>,
    inventor: Inventor,
    descend: Descend<'a>,
    /// The revisions being rendered, from the root's down.
    revisions: Vec<Revision>,
    /// The latest pass's remarks, by the key of what they are about.
    remarks: BTreeMap<String, Vec<String>>,
    /// By composite: a new resource that stand-in values did not make ready in the latest pass.
    awaited: BTreeMap<String, Option<String>>,
    written: Written,
    /// By nested composite: the edition of `written` that it has been rendered with.
    editions: BTreeMap<String, usize>,
    result: Simulation,
}

/// The composite resource that a pass is about.
struct Parent<'a> {
    key: &'a str,
    object: &'a Object,
    write: ComposedWrite<'a>,
}

impl<'a> Simulator<'a> {
    pub fn new(look: &'a Look<'a>, inventor: Inventor) -> Self {
        let result = Simulation {
            is_settled: true,
            ..Simulation::default()
        };
        Self {
            look,
            inventor,
            descend: &|_, _| false,
            revisions: Vec::new(),
            remarks: BTreeMap::new(),
            awaited: BTreeMap::new(),
            written: Written::default(),
            editions: BTreeMap::new(),
            result,
        }
    }

    pub fn descending(self, descend: Descend<'a>) -> Self {
        Self { descend, ..self }
    }

    pub async fn run(self, live: &Tree, revision: &Revision) -> Result<Simulation, RenderError> {
        self.run_for(live, revision, None).await
    }

    /// As `run`, but stops after `limit` passes over the root.
    pub async fn run_for(
        mut self,
        live: &Tree,
        revision: &Revision,
        limit: Option<usize>,
    ) -> Result<Simulation, RenderError> {
        let renaming = self.look.renaming_after(revision.name());
        let start = renaming.map_or_else(|| live.clone(), |keys| keys.reversed().tree(live));
        self.result.tree = self.settle("", start, revision.clone(), limit).await?;
        if let Some(keys) = renaming {
            self.result.tree = keys.tree(&self.result.tree);
            self.result.after_first_pass = keys.tree(&self.result.after_first_pass);
        }
        if let Some(key) = self
            .awaited
            .values()
            .flatten()
            .next()
            .map(|key| mask_key(key))
        {
            self.result.notes.insert(format!(
                "whether more follows once {key} is ready is not yet known"
            ));
            self.result.is_cut_short = true;
        }
        self.result
            .notes
            .extend(self.remarks.into_values().flatten());
        let (first, last) = (
            self.result.after_first_pass.resources(),
            self.result.tree.resources(),
        );
        let fleeting = first
            .iter()
            .filter(|(key, tree)| tree.is_new() && !last.contains_key(*key));
        let fleeting: Vec<String> = fleeting
            .map(|(key, _)| format!("{} is created on the way, and deleted again", mask_key(key)))
            .collect();
        self.result.notes.extend(fleeting);
        Ok(self.result)
    }

    fn settle<'s>(
        &'s mut self,
        key: &'s str,
        tree: Tree,
        revision: Revision,
        limit: Option<usize>,
    ) -> BoxFuture<'s, Result<Tree, RenderError>> {
        Box::pin(async move {
            if self.revisions.len() >= MAX_DEPTH {
                return Err(RenderError::cannot_compose(format!(
                    "composite resources nest more than {MAX_DEPTH} deep"
                )));
            }
            self.revisions.push(revision.clone());
            let settled = self.repeat_passes(key, tree, &revision, limit).await;
            self.revisions.pop();
            settled
        })
    }

    async fn repeat_passes(
        &mut self,
        key: &str,
        mut tree: Tree,
        revision: &Revision,
        limit: Option<usize>,
    ) -> Result<Tree, RenderError> {
        let mut previous = BTreeSet::new();
        for pass in 1..=limit.unwrap_or(MAX_PASSES) {
            let next = match self.pass(key, &tree, revision).await {
                // A function may rightly choke on a value that no provider would report.
                Err(error) if pass > 1 && tree.has_new_resources() => {
                    let trouble = self.look.go_on_after(error)?;
                    return Ok(self.cut_short(&trouble, tree));
                }
                other => other?,
            };
            let moved = movement(&tree, &next);
            tree = next;
            if key.is_empty() && pass == 1 {
                self.result.after_first_pass = tree.clone();
            }
            // The same fields changing twice running are random, and will never stop.
            if moved.is_empty() || moved == previous {
                self.result.is_settled &= moved.is_empty();
                return Ok(tree);
            }
            if key.is_empty() {
                self.result.passes = pass;
            }
            previous = moved;
        }
        let restless = previous
            .first()
            .map(|what| mask_key(what))
            .unwrap_or_default();
        limit.map(|_| tree).ok_or_else(|| {
            RenderError::cannot_compose(format!(
                "the revision still changes {restless} after {MAX_PASSES} passes"
            ))
        })
    }

    fn cut_short(&mut self, trouble: &Trouble, tree: Tree) -> Tree {
        let message = mask_key(&trouble.message);
        self.result.notes.insert(format!(
            "what follows the new resources is not yet known; on stand-in values, {message}"
        ));
        self.result.is_cut_short = true;
        tree
    }

    async fn pass(
        &mut self,
        key: &str,
        tree: &Tree,
        revision: &Revision,
    ) -> Result<Tree, RenderError> {
        let composite = on_revision(
            &tree.object,
            self.xrd(&tree.object, revision)?.layout,
            revision,
            key.is_empty(),
        );
        let Rendered {
            resources,
            status,
            connection,
            warnings,
            unready,
        } = self.render(key, tree, &composite, revision).await?;
        self.remarks.insert(
            key.to_owned(),
            warnings
                .into_iter()
                .chain(self.uninstalled(revision).await?)
                .collect(),
        );

        let is_new = |name: &&String| tree.children.get(*name).is_some_and(Tree::is_new);
        self.awaited.insert(
            key.to_owned(),
            unready
                .iter()
                .filter(is_new)
                .min()
                .map(|name| child_key(key, name)),
        );

        let manager = composed_manager(&composite);
        let write = if revision.is_pipeline() {
            ComposedWrite::Apply(&manager)
        } else {
            ComposedWrite::Patch
        };
        let parent = Parent {
            key,
            object: &composite,
            write,
        };
        let mut children = BTreeMap::new();
        for (name, desired) in resources {
            let child = self
                .compose(&parent, &name, desired, tree.children.get(&name))
                .await?;
            children.insert(name, child);
        }
        for (name, gone) in tree
            .children
            .iter()
            .filter(|(name, _)| !children.contains_key(*name))
        {
            self.written.delete(&child_key(key, name), gone);
        }
        if write == ComposedWrite::Patch && templates::is_by_position(revision, tree) {
            let forgotten = tree
                .children
                .keys()
                .filter(|name| !children.contains_key(*name));
            self.result
                .abandoned
                .extend(forgotten.map(|name| child_key(key, name)));
        }
        let mut object = Arc::clone(&tree.object);
        let status = predict_status(
            tree.origin.as_ref().unwrap_or(&tree.object),
            &status,
            write,
            &tree.schema,
        );
        if status != object.0["status"] {
            FieldPath::of(&["status"]).set(&mut Arc::make_mut(&mut object).0, status);
        }
        Ok(Tree {
            object,
            children,
            connection,
            missing: Vec::new(),
            ..tree.clone()
        })
    }

    fn xrd(&self, composite: &Object, revision: &Revision) -> Result<&'a Xrd, RenderError> {
        let xrd = self
            .look
            .catalog
            .defining(&composite.kind())
            .filter(|xrd| xrd.composite == revision.composes());
        xrd.ok_or_else(|| {
            let composes = revision.composes();
            RenderError::cannot_compose(format!(
                "{} composes {} {}, which is not the referenceable version of {}",
                revision.name(),
                composes.api_version,
                composes.kind,
                composite.kind()
            ))
        })
    }

    async fn render(
        &self,
        key: &str,
        tree: &Tree,
        composite: &Object,
        revision: &Revision,
    ) -> Result<Rendered, RenderError> {
        if !revision.is_pipeline() {
            let step = templates::step(self.look.platform, revision, tree).await?;
            return pipeline::run(self.look, &self.written, &[step], composite, tree).await;
        }
        if let Some((name, child)) = tree
            .children
            .iter()
            .find(|(_, child)| child.object.annotation(KEY_ANNOTATION).is_none())
        {
            return Err(RenderError::cannot_compose(format!(
                "Crossplane cannot run a pipeline here, since {} has no {KEY_ANNOTATION} annotation. First roll out \
                 a revision in Resources mode that names every template",
                child.title(&child_key(key, name))
            )));
        }
        pipeline::run(
            self.look,
            &self.written,
            revision.object.items("/spec/pipeline"),
            composite,
            tree,
        )
        .await
    }

    /// Functions that were reached by `--function` alone.
    async fn uninstalled(&self, revision: &Revision) -> Result<Vec<String>, RenderError> {
        let active = self.look.platform.active_functions().await?;
        let missing = revision
            .functions()
            .filter(|name| !active.contains_key(*name));
        Ok(missing
            .map(|name| {
                format!("the function {name} is not installed, and must be before Crossplane can run this revision")
            })
            .collect())
    }

    /// One resource after Crossplane has applied `desired`, and its provider or its own pipeline has followed.
    async fn compose(
        &mut self,
        parent: &Parent<'_>,
        name: &str,
        mut desired: Object,
        mut observed: Option<&Tree>,
    ) -> Result<Tree, RenderError> {
        let (key, kind) = (child_key(parent.key, name), desired.kind());
        let of_read = |error| RenderError::of_read(&key, error);
        let is_namespaced = self
            .look
            .reader()
            .served(&kind)
            .await
            .map_err(of_read)?
            .namespaced;
        // Only in Resources mode can a patch rename a resource, which makes another object.
        if observed.is_some_and(|old| !["", old.object.name()].contains(&desired.name())) {
            self.result
                .asked_names
                .insert(key.clone(), desired.name().to_owned());
            if parent.write == ComposedWrite::Patch {
                observed = None;
                self.result.abandoned.insert(key.clone());
            }
        }
        let suffix = self.inventor.text(&format!("{key} name"));
        if let Some((asked, own)) = desired
            .namespace()
            .zip(parent.object.namespace())
            .filter(|(asked, own)| asked != own)
        {
            self.result.notes.insert(format!("{key} names the namespace {asked}, which Crossplane overrides with the composite resource's own, {own}"));
        }
        decorate(
            &mut desired,
            name,
            parent.object,
            observed.map(|tree| &*tree.object),
            is_namespaced,
            &suffix,
        )
        .map_err(|why| RenderError::cannot_compose(format!("{key} ({}): {why}", kind.kind)))?;
        let prior = self.continued(parent, &key, &desired, observed)?;
        let manager = if let ComposedWrite::Apply(manager) = parent.write {
            manager
        } else {
            PATCHING_MANAGER
        };
        // What follows depends only on the live object and on what is applied to it, and most passes repeat both.
        let is_repeat =
            |applied: &Applied| *applied.desired == desired && applied.manager == manager;
        if let Some(same) = prior.filter(|prior| {
            self.written.has(&key, prior)
                && !prior.is_new()
                && !prior.is_composite
                && prior.applied.as_ref().is_some_and(is_repeat)
        }) {
            return Ok(same.clone());
        }
        let origin = match prior.and_then(|prior| prior.origin.clone()) {
            Some(live) if live.kind() != kind => {
                Some(self.at_version(&key, &live, &desired).await?)
            }
            same => same,
        };
        let schema = self.look.platform.schema(&kind).await.map_err(of_read)?;
        let predicted = predict(origin.as_deref(), &desired, parent.write, &schema);
        let invalid = schema.refusal(&predicted.0, origin.as_ref().map(|live| &live.0));
        let refusal = match invalid {
            None if origin.is_none() => self.taken_name(&key, parent, &desired).await?,
            invalid => invalid,
        };
        let refusal = refusal.map(|why| {
            Trouble::new(
                Reason::InvalidResource,
                format!("the API server would refuse {key} ({}): {why}", kind.kind),
            )
        });
        let mut tree = Tree {
            object: origin
                .clone()
                .filter(|live| **live == predicted)
                .unwrap_or_else(|| Arc::new(predicted)),
            origin,
            schema,
            is_composite: self
                .look
                .catalog
                .defining(&kind)
                .is_some_and(|xrd| xrd.composite.same_as(&kind)),
            applied: Some(Applied {
                desired: Arc::new(desired),
                manager: manager.to_owned(),
                refusal,
            }),
            ..prior.cloned().unwrap_or_default()
        };
        if tree.is_new() {
            let mentioned: Vec<FieldPath> = self
                .revisions
                .iter()
                .flat_map(|revision| mentioned_fields(&revision.object.0["spec"].to_string()))
                .collect();
            self.inventor.provision(&key, &mut tree, &mentioned);
        }
        if tree.is_composite {
            tree = self.compose_nested(&key, tree, prior).await?;
        } else {
            follow_spec(&mut tree);
        }
        if kind.kind == "EnvironmentConfig"
            && tree
                .origin
                .as_ref()
                .is_some_and(|live| live.0["data"] != tree.object.0["data"])
        {
            self.result.notes.insert(format!("whatever else reads the EnvironmentConfig {key} changes with it, and is not in this plan"));
        }
        self.written.put(&key, &tree);
        Ok(tree)
    }

    /// The observed resource, unless the key now stands for another kind. Crossplane then loses sight of the old object.
    fn continued<'t>(
        &mut self,
        parent: &Parent<'_>,
        key: &str,
        desired: &Object,
        observed: Option<&'t Tree>,
    ) -> Result<Option<&'t Tree>, RenderError> {
        let Some(old) = observed.filter(|old| !old.object.kind().same_as(&desired.kind())) else {
            return Ok(observed);
        };
        let (old, new) = (old.object.kind().kind, desired.kind().kind);
        if parent.write == ComposedWrite::Patch && old != new {
            return Err(RenderError::cannot_compose(format!(
                "{key}: in Resources mode Crossplane cannot change a kind from {old} to {new}"
            )));
        }
        self.result.abandoned.insert(key.to_owned());
        Ok(None)
    }

    /// The same object as the API server converts it.
    async fn at_version(
        &mut self,
        key: &str,
        live: &Object,
        desired: &Object,
    ) -> Result<Arc<Object>, RenderError> {
        let (old, new) = (live.kind().api_version, desired.kind().api_version);
        self.result.notes.insert(format!(
            "{key} moves from {old} to {new}, and stays the same object"
        ));
        let converted = self.look.reader().get(&desired.reference()).await?;
        Ok(Arc::new(converted.unwrap_or_else(|| live.clone())))
    }

    /// Why a new resource cannot have the name that it asks for.
    async fn taken_name(
        &mut self,
        key: &str,
        parent: &Parent<'_>,
        desired: &Object,
    ) -> Result<Option<String>, RenderError> {
        if is_invented(&desired.0["metadata"]["name"]) {
            return Ok(None);
        }
        let existing = self
            .look
            .reader()
            .get(&desired.reference())
            .await
            .map_err(|error| RenderError::of_read(key, error))?;
        Ok(match existing.as_ref().map(Object::controller) {
            Some(Some(owner)) if owner.uid != parent.object.uid() => Some(format!(
                "{} exists, and {} {} controls it",
                desired.name(),
                owner.kind,
                owner.name
            )),
            Some(None) => {
                self.result.notes.insert(format!(
                    "{key} takes over the existing {} {}",
                    desired.kind().kind,
                    desired.reference()
                ));
                None
            }
            _ => None,
        })
    }

    /// Whether a nested composite, or one below it, may require something that has changed since it was last rendered.
    async fn has_news_for(&mut self, key: &str, tree: &Tree) -> Result<bool, RenderError> {
        if self
            .editions
            .insert(key.to_owned(), self.written.edition)
            .unwrap_or_default()
            == self.written.edition
        {
            return Ok(false);
        }
        let reads = self.written.reads();
        for (_, member) in tree.members().filter(|(_, member)| member.is_composite) {
            let Some(xrd) = self.look.catalog.defining(&member.object.kind()) else {
                continue;
            };
            let render = async {
                let revision = revision_of(self.look, xrd, &member.object).await?;
                self.render(key, member, &member.object, &revision).await
            };
            // One that Crossplane cannot render either is a matter of the claim's health.
            if self.look.unless_refused(render).await?.is_none() && !member.object.is_unsynced() {
                return Ok(true);
            }
        }
        Ok(self.written.reads() > reads)
    }

    async fn compose_nested(
        &mut self,
        key: &str,
        mut tree: Tree,
        prior: Option<&Tree>,
    ) -> Result<Tree, RenderError> {
        if let Some(prior) = prior {
            if prior.object.0["status"] != tree.object.0["status"] {
                FieldPath::of(&["status"]).set(
                    &mut Arc::make_mut(&mut tree.object).0,
                    prior.object.0["status"].clone(),
                );
            }
            let is_due = prior.applied.is_none()
                && (self.look.compares_proposal() || (self.descend)(key, prior));
            if !is_due
                && content(&prior.object) == content(&tree.object)
                && !self.has_news_for(key, &tree).await?
            {
                let earlier = prior
                    .applied
                    .as_ref()
                    .and_then(|applied| applied.refusal.clone());
                return Ok(refused(tree, earlier));
            }
        }
        let Some(xrd) = self.look.catalog.defining(&tree.object.kind()) else {
            return Ok(tree);
        };
        let settled = match revision_of(self.look, xrd, &tree.object).await {
            Ok(revision) => self.settle(key, tree.clone(), revision, None).await,
            Err(stop) => Err(stop),
        };
        match settled {
            Ok(mut settled) => {
                // Its parent sees its Secret, in which old keys linger.
                let has_secret = tree.is_new()
                    || !tree.connection.is_empty()
                    || tree.object.0["spec"]
                        .get("writeConnectionSecretToRef")
                        .is_some();
                tree.connection.append(&mut settled.connection);
                Ok(Tree {
                    connection: if has_secret {
                        tree.connection
                    } else {
                        BTreeMap::new()
                    },
                    ..settled
                })
            }
            Err(error) => {
                let trouble = self.look.go_on_after(error)?;
                let spec = FieldPath::default().leaves(&tree.object.0["spec"]);
                if spec.iter().any(|(_, value)| is_invented(value)) {
                    return Ok(self.cut_short(&trouble, tree));
                }
                // The parent goes on, and a later pass may give this one what it lacks.
                let message = format!("{key}: {}", trouble.message);
                Ok(refused(tree, Some(Trouble { message, ..trouble })))
            }
        }
    }
}

fn refused(mut tree: Tree, trouble: Option<Trouble>) -> Tree {
    if let Some(applied) = &mut tree.applied {
        applied.refusal = applied.refusal.take().or(trouble);
    }
    tree
}

/// What one pass changed that the next would observe.
fn movement(before: &Tree, after: &Tree) -> BTreeSet<String> {
    let fields = |key: &str, old: &Tree, new: &Tree| -> Vec<String> {
        let operations = if old.object == new.object {
            Vec::new()
        } else {
            json_patch::diff(&old.object.0, &new.object.0).0
        };
        operations
            .iter()
            .map(|operation| format!("{key} {}", operation.path()))
            .collect()
    };
    let mut moved: BTreeSet<String> = fields("", before, after).into_iter().collect();
    let (before, after) = (before.resources(), after.resources());
    for (key, new) in &after {
        match before.get(key) {
            Some(old) => moved.extend(
                fields(key, old, new)
                    .into_iter()
                    .chain((old.connection != new.connection).then(|| format!("{key} connection"))),
            ),
            None => drop(moved.insert(format!("{key} created"))),
        }
    }
    moved.extend(
        before
            .keys()
            .filter(|key| !after.contains_key(*key))
            .map(|key| format!("{key} deleted")),
    );
    moved
}
