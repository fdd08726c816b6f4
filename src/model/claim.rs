//! The small record that revroll keeps of a claim, in place of its objects.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::rekeying::RekeyState;
use crate::api::{
    reference::{Kind, ObjectRef},
    selector::Labels,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum UpdatePolicy {
    Automatic,
    Manual,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FacetRole {
    Claim,
    #[default]
    Composite,
}

/// What shows that a composite ran the revision that it refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
pub enum AppliedEvidence {
    /// Its conditions are stamped with its current generation.
    Stamped,
    /// It is Synced, on a Crossplane that does not say for which generation.
    Unstamped,
}

/// What the owner says through annotations, as written.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wishes {
    pub hold: Option<String>,
    pub hold_until: Option<String>,
    pub accept: Option<String>,
    pub window: Option<String>,
}

/// A parent that a claim names in its parameters, or the composite that composed it.
#[derive(Clone, Debug, PartialEq)]
pub struct ParentRef {
    pub name: String,
    /// The kinds that it may be, in order.
    pub kinds: Vec<Kind>,
    /// The platform's own verdict on the parent, where it publishes one.
    pub available: Option<bool>,
    pub message: String,
    /// The parent composed this object.
    pub composes: bool,
}

/// One object: a Crossplane claim, or a composite resource.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facet {
    pub object: ObjectRef,
    pub role: FacetRole,
    pub generation: i64,
    pub created: Timestamp,
    pub labels: Labels,
    /// A claim's composite, or a composite's claim.
    pub partner: Option<Box<ObjectRef>>,
    pub parents: Vec<ParentRef>,
    pub composition: Option<String>,
    pub policy: Option<UpdatePolicy>,
    pub revision: Option<String>,
    pub revision_selector: Labels,
    pub applied: Option<AppliedEvidence>,
    pub ready: bool,
    /// By someone other than revroll.
    pub paused: bool,
    /// Set while revroll has it paused for a run's `moved`.
    pub rekeying: Option<RekeyState>,
    /// That pause is over, and Crossplane may not have noticed yet.
    pub resuming: bool,
    pub deleting: bool,
    pub scratch: bool,
    /// Who declares the revision or Automatic, and so would take a move back.
    pub manager: Option<String>,
    pub pinned_from: Option<String>,
    pub wishes: Option<Box<Wishes>>,
}

/// What a claim's manifest says that only a change of keys or of Composition has to respect.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declarations {
    /// Who declares `compositionRef`.
    pub composition_manager: Option<String>,
    pub composition_selector: Labels,
    /// It or its composite has Crossplane's pause annotation, with whatever value.
    pub mentions_pause: bool,
}

/// The object that its owner edits, with its composite. Without a Crossplane claim they are the same.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub edited: Arc<Facet>,
    /// `None` while a Crossplane claim is unbound.
    pub composite: Option<Arc<Facet>>,
}

impl Claim {
    pub fn reference(&self) -> &ObjectRef {
        &self.edited.object
    }

    pub fn labels(&self) -> &Labels {
        &self.edited.labels
    }

    /// The facet that decides what Crossplane does.
    fn effective(&self) -> &Facet {
        self.composite.as_deref().unwrap_or(&self.edited)
    }

    fn facets(&self) -> [&Facet; 2] {
        [&self.edited, self.effective()]
    }

    /// Whether a Crossplane claim stands before the composite.
    pub fn is_claimed(&self) -> bool {
        self.edited.role == FacetRole::Claim
    }

    pub fn composition(&self) -> Option<&str> {
        self.effective()
            .composition
            .as_deref()
            .or(self.edited.composition.as_deref())
    }

    pub fn policy(&self) -> UpdatePolicy {
        self.effective().policy.unwrap_or(UpdatePolicy::Automatic)
    }

    pub fn revision_selector(&self) -> &Labels {
        &self.effective().revision_selector
    }

    /// The revision that the composite refers to.
    pub fn current(&self) -> Option<&str> {
        self.composite.as_ref()?.revision.as_deref()
    }

    /// The revision that is asked for. Under Automatic a claim's own ref is only an echo of its composite's.
    pub fn desired(&self) -> Option<&str> {
        match self.edited.policy.unwrap_or(self.policy()) {
            UpdatePolicy::Manual => self.edited.revision.as_deref().or(self.current()),
            UpdatePolicy::Automatic => self.current(),
        }
    }

    /// The revision that the composite is seen to have run.
    pub fn observed(&self) -> Option<(&str, AppliedEvidence)> {
        Some((self.current()?, self.composite.as_ref()?.applied?))
    }

    /// Whether the claim is on this revision and asks for no other.
    pub fn is_on(&self, revision: &str) -> bool {
        self.current() == Some(revision) && self.desired() == Some(revision)
    }

    pub fn is_ready(&self) -> bool {
        self.composite
            .as_ref()
            .is_some_and(|composite| composite.ready)
    }

    /// A claim without its composite, a composite whose claim is gone, or one that has chosen no revision yet.
    pub fn is_unbound(&self) -> bool {
        self.current().is_none() || (!self.is_claimed() && self.edited.partner.is_some())
    }

    pub fn is_paused(&self) -> bool {
        self.facets().iter().any(|facet| facet.paused)
    }

    pub(crate) fn rekeying(&self) -> Option<RekeyState> {
        self.composite.as_ref()?.rekeying
    }

    pub fn is_deleting(&self) -> bool {
        self.facets().iter().any(|facet| facet.deleting)
    }

    pub fn manager(&self) -> Option<&str> {
        self.facets()
            .into_iter()
            .find_map(|facet| facet.manager.as_deref())
    }

    pub fn pinned_from(&self) -> Option<&str> {
        self.edited.pinned_from.as_deref()
    }

    pub fn wishes(&self) -> Option<&Wishes> {
        self.edited.wishes.as_deref()
    }

    pub fn parents(&self) -> &[ParentRef] {
        &self.effective().parents
    }

    /// What relatives know this claim by: its composite's UID.
    pub fn kin_id(&self) -> &str {
        &self.effective().object.uid
    }
}

#[cfg(test)]
pub mod fixtures {
    use super::*;

    /// A ready, Manual composite `team/<name>` of the Composition `postgres`, on `postgres-8`.
    pub fn facet(name: &str) -> Facet {
        Facet {
            object: ObjectRef {
                uid: format!("uid-{name}"),
                ..Kind::new("example.org/v1", "Database").named(Some("team"), name)
            },
            composition: Some("postgres".into()),
            policy: Some(UpdatePolicy::Manual),
            revision: Some("postgres-8".into()),
            applied: Some(AppliedEvidence::Stamped),
            ready: true,
            ..Facet::default()
        }
    }

    pub fn unclaimed(facet: Facet) -> Claim {
        let facet = Arc::new(facet);
        Claim {
            edited: facet.clone(),
            composite: Some(facet),
        }
    }

    pub fn claimed(claim: Facet, composite: Facet) -> Claim {
        Claim {
            edited: Arc::new(Facet {
                role: FacetRole::Claim,
                ..claim
            }),
            composite: Some(Arc::new(composite)),
        }
    }
}
