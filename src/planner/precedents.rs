//! The trial renders that one plan of many claims need not repeat, since a like claim has come through them.
//!
//! Only a trial that ran to its end and found nothing is a precedent. The plan at a claim's turn to move has none.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use serde_json::json;
use tokio::sync::OwnedMutexGuard;

use crate::{
    cluster::ttl_cache::locked,
    crossplane::{
        render::{Look, own_annotations},
        revision::Revision,
        subject::Subject,
    },
    decide::resources::{
        conflict::settings,
        likeness::{Traits, Vocabulary},
    },
    model::tree::Tree,
};

/// The trials that found nothing.
#[derive(Clone, Copy, Default)]
pub(super) struct Passed {
    /// A second render gave the same.
    pub is_stable: bool,
    /// Nothing was dropped while resources were not Ready.
    pub is_uninterrupted: bool,
    /// No setting of the owner's was overridden.
    pub honours_settings: bool,
}

type SharedPassed = Arc<tokio::sync::Mutex<Option<Passed>>>;

#[derive(Default)]
pub struct Precedents {
    /// By the digests of the current revision and the target.
    vocabularies: Mutex<HashMap<String, Arc<Vocabulary>>>,
    /// By the same, and likeness.
    slots: Mutex<HashMap<String, SharedPassed>>,
}

/// What one claim may take as settled.
#[derive(Default)]
pub(super) struct Precedent {
    pub passed: Passed,
    /// The first of its like holds this, and the others wait for it.
    first: Option<OwnedMutexGuard<Option<Passed>>>,
}

impl Precedents {
    /// `revisions` are the current one and the target, and `renders` are as in [`Traits`].
    pub(super) async fn of(
        &self,
        look: &Look<'_>,
        subject: &Subject,
        live: &Tree,
        revisions: [&Revision; 2],
        renders: [&Tree; 3],
    ) -> Precedent {
        // A likeness knows nothing of a nested composite's revision, nor of what a failed render would have said.
        let is_nested = |tree: &Tree| tree.children.values().any(|child| child.is_composite);
        if look.has_met_failure() || is_nested(live) || renders.into_iter().any(is_nested) {
            return Precedent::default();
        }
        let pair = revisions
            .map(|revision| revision.reference.digest.as_str())
            .concat();
        let vocabulary = Arc::clone(
            locked(&self.vocabularies)
                .entry(pair.clone())
                .or_insert_with(|| {
                    Vocabulary::of(revisions.map(|revision| &revision.object)).into()
                }),
        );
        let traits = Traits {
            claim: &subject.claim,
            live,
            parameters: json!(subject.parameters()),
            settings: &settings(&subject.claim, live),
            annotations: own_annotations(&live.object),
            inputs: json!(look.inputs()),
            renders,
        };
        let key = pair + &traits.likeness(&vocabulary);
        let slot = Arc::clone(locked(&self.slots).entry(key).or_default());
        let slot = slot.lock_owned().await;
        Precedent {
            passed: slot.unwrap_or_default(),
            first: slot.is_none().then_some(slot),
        }
    }
}

impl Precedent {
    pub fn set(self, passed: Passed) {
        if let Some(mut slot) = self.first {
            *slot = Some(passed);
        }
    }
}
