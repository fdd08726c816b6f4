//! What a simulation has written so far, which a function that requires it would read.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use super::look::Wanted;
use crate::{
    api::reference::ObjectRef,
    model::{object::Object, tree::Tree},
};

#[derive(Default)]
pub struct Written {
    /// By the resource's key: the object as it would be, and whether it is still there.
    objects: BTreeMap<String, (Arc<Object>, bool)>,
    /// How often an object has changed that no provider or pipeline stands behind, such as an EnvironmentConfig.
    pub edition: usize,
    reads: AtomicUsize,
}

impl Written {
    pub fn put(&mut self, key: &str, tree: &Tree) {
        if tree.origin.as_ref() == Some(&tree.object) {
            self.objects.remove(key);
        } else {
            self.note(key, tree, true);
        }
    }

    /// Whether `put` would change nothing.
    pub fn has(&self, key: &str, tree: &Tree) -> bool {
        match self.objects.get(key) {
            Some((object, exists)) => *exists && *object == tree.object,
            None => tree.origin.as_ref() == Some(&tree.object),
        }
    }

    pub fn delete(&mut self, key: &str, tree: &Tree) {
        self.note(key, tree, false);
    }

    fn note(&mut self, key: &str, tree: &Tree, exists: bool) {
        let entry = (Arc::clone(&tree.object), exists);
        let is_news = self.objects.insert(key.to_owned(), entry.clone()) != Some(entry);
        self.edition += usize::from(is_news && !tree.is_managed() && !tree.is_composite);
    }

    /// How often an answer has held or lacked something for what was written.
    pub fn reads(&self) -> usize {
        self.reads.load(Ordering::Relaxed)
    }

    /// What the API server would answer, where it now answers `found`.
    pub fn over<'a>(&'a self, wanted: &Wanted, found: &'a [Object]) -> Vec<&'a Object> {
        let is_wanted = |object: &Object| {
            object.kind().same_as(&wanted.kind)
                && wanted
                    .namespace
                    .as_deref()
                    .zip(object.namespace())
                    .is_none_or(|(wanted, its)| wanted == its)
                && wanted.name.as_deref().map_or_else(
                    || object.has_labels(&wanted.labels),
                    |name| name == object.name(),
                )
        };
        let written: Vec<ObjectRef> = self
            .objects
            .values()
            .map(|(object, _)| object.reference())
            .collect();
        let is_stale = |object: &&Object| {
            written
                .iter()
                .any(|other| other.same_name_as(&object.reference()))
        };
        let (stale, mut answer): (Vec<&Object>, Vec<&Object>) = found.iter().partition(is_stale);
        let fresh = self
            .objects
            .values()
            .filter(|(object, exists)| *exists && is_wanted(object));
        let kept = answer.len();
        answer.extend(fresh.map(|(object, _)| &**object));
        self.reads
            .fetch_add(stale.len() + answer.len() - kept, Ordering::Relaxed);
        answer.sort_by_key(|object| (object.namespace(), object.name()));
        answer
    }
}
