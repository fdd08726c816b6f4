//! provider-kubernetes' Object, which is Ready as soon as its manifest is applied. What counts is the object inside.

use std::sync::Arc;

use super::{
    conditions,
    family::{Confirmation, Expectation, Family, Intent, PlannedUpdate, ResourceView},
    managed::runtime,
};
use crate::{
    api::{
        plan::{Expect, Fate},
        reference::{Kind, ObjectRef},
    },
    model::{
        field_path::FieldPath,
        health::{Health, pending, worst},
        object::Object,
        reason::Reason,
        tree::Tree,
    },
};

pub(super) struct WrappingObject;

const MANIFEST: [&str; 3] = ["spec", "forProvider", "manifest"];

impl WrappingObject {
    pub fn is(kind: &Kind) -> bool {
        kind.kind == "Object"
            && matches!(
                kind.group(),
                "kubernetes.crossplane.io" | "kubernetes.m.crossplane.io"
            )
    }
}

/// The provider's copy of the object inside, which is as old as its last poll.
fn copy(wrapper: &Object) -> Option<Object> {
    Some(Object(
        wrapper.0["status"]["atProvider"].get("manifest")?.clone(),
    ))
    .filter(|copy| !copy.name().is_empty())
}

/// The object inside an Object, if it has a status that is worth reading at first hand. It may be in another cluster,
/// so only an object with this very UID is the one.
pub(crate) fn inner_reference(wrapper: &Object) -> Option<ObjectRef> {
    let copy = copy(wrapper).filter(|_| WrappingObject::is(&wrapper.kind()))?;
    let has_status = copy.0.get("status").is_some() || copy.generation() > 0;
    Some(copy.reference()).filter(|reference| has_status && !reference.uid.is_empty())
}

/// Asks about the object inside: as it was read, or else as the provider copied it.
fn with_inner<T>(resource: ResourceView<'_>, ask: impl FnOnce(ResourceView<'_>) -> T) -> Option<T> {
    let copied;
    let tree = match resource.tree.inner.as_deref() {
        Some(read) => read,
        None => {
            copied = Tree::live(copy(resource.object())?, Arc::default(), false);
            &copied
        }
    };
    let source = if resource.tree.inner.is_some() {
        ""
    } else {
        ", as of the provider's last poll,"
    };
    let title = format!(
        "{} {} in {}{source}",
        tree.object.kind().kind,
        tree.object.reference(),
        resource.title
    );
    Some(ask(ResourceView {
        tree,
        title: &title,
        ..resource
    }))
}

fn manifest(wrapper: &Object) -> Object {
    Object(
        FieldPath::of(&MANIFEST)
            .get(&wrapper.0)
            .cloned()
            .unwrap_or_default(),
    )
}

/// What an Object is to apply.
pub(crate) fn inner(wrapper: &Object) -> Option<Object> {
    WrappingObject::is(&wrapper.kind()).then(|| manifest(wrapper))
}

/// What a resource stands for: the kind inside an Object, or else its own.
pub(crate) fn essential_kind(resource: &Object) -> Kind {
    inner(resource).as_ref().unwrap_or(resource).kind()
}

/// What an Object is to apply, over the provider's copy of what the API server holds.
pub(super) fn inner_as_stored(wrapper: &Object) -> Option<Object> {
    let (manifest, mut stored) = (inner(wrapper)?, copy(wrapper).unwrap_or_default());
    json_patch::merge(&mut stored.0, &manifest.0);
    Some(stored)
}

/// A wrapper's field as one of the object inside.
pub(super) fn within(path: &FieldPath) -> Option<FieldPath> {
    Some(FieldPath(path.below(&FieldPath::of(&MANIFEST))?.to_vec()))
}

/// The provider finds no object of the new identity and creates one. It never looks at the old one again.
pub(super) fn displacement(
    before: &Object,
    after: &Object,
    path: &FieldPath,
) -> Option<(Fate, String)> {
    let (old, new, path) = (inner(before)?, inner(after)?, within(path)?);
    // A manifest without a name gets the Object's.
    let [old_name, new_name] = [&old, &new].map(|inner| {
        Some(inner.name())
            .filter(|name| !name.is_empty())
            .unwrap_or(before.name())
    });
    // The API server's own word tells a kind without a namespace, and which one an omitted namespace was.
    let is_moved = match copy(before) {
        Some(stored) => stored
            .namespace()
            .is_some_and(|own| new.namespace() != Some(own)),
        None => true,
    };
    let parts: [(&[&str], bool); 4] = [
        (&["kind"], old.kind().kind != new.kind().kind),
        (&["apiVersion"], old.kind().group() != new.kind().group()),
        (&["metadata", "name"], old_name != new_name),
        (
            &["metadata", "namespace"],
            is_moved && old.namespace() != new.namespace(),
        ),
    ];
    parts.iter().any(|(keys, differs)| *differs && path.overlaps(&FieldPath::of(keys))).then(|| {
        let why = format!("the provider creates an empty {} {new_name}, and leaves the {} {old_name} abandoned", new.kind().kind, old.kind().kind);
        (Fate::Abandoned, why)
    })
}

fn expect_new_inner(resource: ResourceView<'_>, wrapper: &Object) -> Expectation {
    let tree = Tree::live(manifest(wrapper), Arc::default(), false);
    let inner = ResourceView {
        tree: &tree,
        ..resource
    };
    inner.family().expect_creation(inner)
}

impl Family for WrappingObject {
    fn health(&self, resource: ResourceView<'_>) -> Health {
        let own = conditions::of_titled(resource.title, resource.tree);
        // Until the provider has applied a new manifest, trouble inside is the old one's.
        let inner = with_inner(resource, |inner| inner.family().health(inner))
            .filter(|_| runtime::unseen(resource).is_none());
        worst([own].into_iter().chain(inner))
    }

    fn expect_creation(&self, resource: ResourceView<'_>) -> Expectation {
        match expect_new_inner(resource, resource.object()) {
            Expectation {
                expect: Expect::Stored,
                ..
            } => Expectation::new(Expect::Observed, "it is Ready"),
            inner => inner,
        }
    }

    fn expect_update(&self, update: PlannedUpdate<'_>) -> Expectation {
        let Some(inside) = update.path.below(&FieldPath::of(&MANIFEST)) else {
            return runtime::expect_other(update, "the object inside does not show it");
        };
        if let Some(never) = runtime::never_updated(update.after) {
            return never;
        }
        let (after, path) = (manifest(update.after), FieldPath(inside.to_vec()));
        let is_another = path.is_under(&["kind"])
            || ["name", "namespace"]
                .iter()
                .any(|key| path.is_under(&["metadata", key]));
        let inner = with_inner(update.before, |before| {
            PlannedUpdate {
                before,
                after: &after,
                path: &path,
            }
            .expectation()
        });
        let inner = inner
            .filter(|_| !is_another)
            .unwrap_or_else(|| expect_new_inner(update.before, update.after));
        match inner.expect {
            Expect::Never | Expect::Deferred => inner,
            _ if !runtime::stamps(update.before.object()) => {
                Expectation::settled(runtime::UNSTAMPED)
            }
            Expect::Stored => Expectation::new(Expect::Acknowledged, "the provider has applied it"),
            _ => inner,
        }
    }

    fn confirm(&self, resource: ResourceView<'_>, intent: &Intent<'_>) -> Confirmation {
        if let Some(unseen) = runtime::unseen(resource) {
            return unseen.into();
        }
        let wrapper = resource.object();
        let identity = [
            &["kind"][..],
            &["metadata", "name"],
            &["metadata", "namespace"],
        ];
        let mut inside = Intent {
            within: intent.within.join(&FieldPath::of(&MANIFEST).0),
            ..intent.clone()
        };
        inside.is_creation |= identity
            .iter()
            .any(|keys| inside.covers(&FieldPath::of(keys)));
        let missing = || {
            pending(
                Reason::NotObserved,
                format!("{} does not show the object inside yet", resource.title),
            )
            .into()
        };
        let inner = with_inner(resource, |inner| inner.family().confirm(inner, &inside))
            .unwrap_or_else(missing);
        let is_unstamped =
            !runtime::stamps(wrapper) && !intent.is_creation && intent.changes_spec(wrapper);
        Confirmation {
            settles: inner.settles || is_unstamped,
            ..inner
        }
    }

    fn is_incidental(
        &self,
        resource: ResourceView<'_>,
        path: &FieldPath,
        is_touched: bool,
    ) -> bool {
        let copy = FieldPath::of(&["status", "atProvider", "manifest"]);
        let Some(inside) = path.below(&copy).map(|steps| FieldPath(steps.to_vec())) else {
            return false;
        };
        // The API server adds defaults to list items, and an autoscaler sets the replicas.
        inside.is_under(&["spec", "replicas"])
            || (is_touched && inside.get(&manifest(resource.object()).0).is_none())
    }

    fn awaits_poll(&self, resource: ResourceView<'_>) -> bool {
        let everything = |_: &FieldPath| true;
        let intent = Intent {
            covers: &everything,
            listed: &[],
            is_creation: false,
            was_confirmed: false,
            within: FieldPath::default(),
        };
        let is_unfinished = with_inner(resource, |inner| {
            inner.family().confirm(inner, &intent).health != Health::Healthy
        });
        resource.tree.inner.is_none()
            && runtime::unseen(resource).is_none()
            && is_unfinished == Some(true)
    }
}
