//! The same resources under other keys.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    field_path::FieldPath,
    object::Object,
    tree::{KEY_ANNOTATION, Tree, is_below},
};
use crate::api::{
    moved::Rekey,
    plan::{Action, Change, PlanRecord},
};

/// The new key by the old one, for resources that the root composes itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct KeyMap(BTreeMap<String, String>);

impl KeyMap {
    pub fn of(rekeys: &[Rekey]) -> Self {
        Self(
            rekeys
                .iter()
                .map(|rekey| (rekey.from.clone(), rekey.to.clone()))
                .collect(),
        )
    }

    /// From the keys of the revision that a rollback returns to, which may lie more than one move back.
    pub fn of_plan(plan: &PlanRecord) -> Self {
        let moves = plan
            .changes
            .iter()
            .filter(|change| change.action == Action::Move);
        let pair = |change: &Change| {
            Some((
                change.from.as_ref()?.as_str()?.to_owned(),
                change.resource.clone(),
            ))
        };
        Self(moves.filter_map(pair).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[must_use]
    pub fn reversed(&self) -> Self {
        Self(
            self.0
                .iter()
                .map(|(old, new)| (new.clone(), old.clone()))
                .collect(),
        )
    }

    /// What lies below a nested composite resource follows it.
    fn full_key(&self, key: &str) -> String {
        let renamed = self
            .0
            .iter()
            .find(|(old, _)| key == *old || is_below(key, old));
        renamed.map_or_else(|| key.to_owned(), |(old, new)| key.replacen(old, new, 1))
    }

    /// The tree as it is once the keys are rewritten.
    pub fn tree(&self, tree: &Tree) -> Tree {
        let mut renamed = tree.clone();
        let moving: Vec<(&String, Tree)> = self
            .0
            .iter()
            .filter_map(|(old, new)| Some((new, renamed.children.remove(old)?)))
            .collect();
        for (key, mut child) in moving {
            child.object = with_key(&child.object, key);
            child.origin = child.origin.map(|origin| with_key(&origin, key));
            renamed.children.insert(key.clone(), child);
        }
        for key in renamed.positions.iter_mut().flatten() {
            *key = self.full_key(key);
        }
        renamed
    }

    pub fn plan(&self, mut plan: PlanRecord) -> PlanRecord {
        for change in &mut plan.changes {
            change.resource = self.full_key(&change.resource);
        }
        let prints = std::mem::take(&mut plan.fingerprints).into_iter();
        plan.fingerprints = prints
            .map(|(key, print)| (self.full_key(&key), print))
            .collect();
        plan
    }

    /// A plan under the keys that its rollback will have.
    pub fn undone(plan: PlanRecord) -> PlanRecord {
        Self::of_plan(&plan).reversed().plan(plan)
    }
}

fn with_key(object: &Object, key: &str) -> Arc<Object> {
    let mut renamed = object.clone();
    FieldPath::of(&["metadata", "annotations", KEY_ANNOTATION]).set(&mut renamed.0, key.into());
    Arc::new(renamed)
}
