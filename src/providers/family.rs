//! The one interface to what a family of resources means.

use super::{conditions, knowledge::Knowledge, window::MaintenanceWindow};
use crate::{
    api::plan::{Change, Expect},
    model::{
        field_path::FieldPath,
        health::Health,
        object::Object,
        tree::{EXTERNAL_NAME, Tree},
    },
};

/// A resource, with what it takes to judge it and to speak of it.
#[derive(Clone, Copy)]
pub(crate) struct ResourceView<'a> {
    pub tree: &'a Tree,
    pub title: &'a str,
    pub knowledge: &'a Knowledge,
}

/// One field that a move is going to change.
#[derive(Clone, Copy)]
pub(crate) struct PlannedUpdate<'a> {
    pub before: ResourceView<'a>,
    pub after: &'a Object,
    pub path: &'a FieldPath,
}

/// What will count as the evidence for a change.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Expectation {
    pub expect: Expect,
    pub note: String,
    /// Why the evidence is weaker than a reader would think.
    pub warning: Option<String>,
    /// For a deferred change.
    pub window: Option<MaintenanceWindow>,
    /// A count that the provider raises when it carries the change out.
    pub provider_revision: Option<i64>,
}

/// What a move set out to do to one resource.
#[derive(Clone)]
pub(crate) struct Intent<'a> {
    /// Whether the plan changes a field. It knows even the changes that `listed` had no room for.
    pub covers: &'a dyn Fn(&FieldPath) -> bool,
    pub listed: &'a [&'a Change],
    pub is_creation: bool,
    /// The move has been seen to take effect, so a workload that scales now is not still rolling out.
    pub was_confirmed: bool,
    /// Where the resource lies within the one that the plan names.
    pub within: FieldPath,
}

/// How far a resource's changes have come.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Confirmation {
    pub health: Health,
    /// Some change has no evidence but time without an error.
    pub settles: bool,
    /// Some change waits for this.
    pub window: Option<MaintenanceWindow>,
}

pub(crate) trait Family {
    /// How the resource is doing, whether or not a move has touched it.
    fn health(&self, resource: ResourceView<'_>) -> Health {
        conditions::of_titled(resource.title, resource.tree)
    }

    fn expect_creation(&self, resource: ResourceView<'_>) -> Expectation;

    /// Not asked about labels and annotations that only the API server acts on.
    fn expect_update(&self, update: PlannedUpdate<'_>) -> Expectation;

    /// Whether the changes have taken effect. The absence of an error is no answer.
    fn confirm(&self, resource: ResourceView<'_>, intent: &Intent<'_>) -> Confirmation;

    /// Whether a field that changed unplanned may do so without the revision being to blame.
    fn is_incidental(
        &self,
        _resource: ResourceView<'_>,
        _path: &FieldPath,
        _is_touched: bool,
    ) -> bool {
        false
    }

    /// Whether only the provider's next poll keeps it from reporting news.
    fn awaits_poll(&self, _resource: ResourceView<'_>) -> bool {
        false
    }
}

impl PlannedUpdate<'_> {
    pub fn expectation(self) -> Expectation {
        let is_external_name = self
            .path
            .is_under(&["metadata", "annotations", EXTERNAL_NAME]);
        if self.path.is_under(&["metadata"]) && !(is_external_name && self.before.tree.is_managed())
        {
            return Expectation::stored();
        }
        self.before.family().expect_update(self)
    }
}

impl Expectation {
    pub fn new(expect: Expect, note: impl Into<String>) -> Self {
        Self {
            expect,
            note: note.into(),
            ..Self::default()
        }
    }

    pub fn stored() -> Self {
        Self::new(Expect::Stored, "the API server holds it")
    }

    /// `why` says what keeps it from being confirmed.
    pub fn settled(why: &str) -> Self {
        Self::new(
            Expect::Settled,
            format!("{why}, so `settle` must pass with no error"),
        )
    }
}

impl Intent<'_> {
    pub fn covers(&self, path: &FieldPath) -> bool {
        (self.covers)(&self.within.join(&path.0))
    }

    /// The listed changes that lie at, above or below this field.
    pub fn changes_at(&self, path: &FieldPath) -> impl Iterator<Item = &Change> {
        let path = self.within.join(&path.0);
        let overlaps = move |change: &&Change| {
            change
                .path
                .parse()
                .is_ok_and(|planned: FieldPath| planned.overlaps(&path))
        };
        self.listed.iter().copied().filter(overlaps)
    }

    /// Whether the move gives the object's controller anything to do.
    pub fn changes_spec(&self, object: &Object) -> bool {
        let spec = FieldPath::of(&["spec"]);
        self.is_creation
            || self.covers(&spec)
            || spec
                .leaves(&object.0["spec"])
                .iter()
                .any(|(path, _)| self.covers(path))
    }
}

impl From<Health> for Confirmation {
    fn from(health: Health) -> Self {
        Self {
            health,
            settles: false,
            window: None,
        }
    }
}

impl Confirmation {
    pub fn settling(settles: bool) -> Self {
        Self {
            settles,
            ..Health::Healthy.into()
        }
    }
}

impl<'a> ResourceView<'a> {
    pub fn object(self) -> &'a Object {
        &self.tree.object
    }
}
