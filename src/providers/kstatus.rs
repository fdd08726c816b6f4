//! Any other kind, judged by the conventions that kstatus reads: `observedGeneration`, Ready, Reconciling and Stalled.

use super::{
    conditions,
    family::{Confirmation, Expectation, Family, Intent, PlannedUpdate, ResourceView},
};
use crate::{
    api::plan::Expect,
    model::{
        field_path::FieldPath,
        health::{Health, Trouble, pending, worst},
        object::Object,
        reason::Reason,
        tree::Tree,
    },
};

pub(super) struct OtherKind;

/// The conditions by which a controller says that it is done.
const VERDICTS: [&str; 2] = ["Ready", "Synced"];

/// The generation that the object's controller last looked at, where it says.
fn seen_generation(object: &Object) -> Option<i64> {
    let stated = &object.0["status"]["observedGeneration"];
    // Argo Rollouts writes it as text.
    let stated = stated.as_i64().or_else(|| stated.as_str()?.parse().ok());
    stated.or_else(|| {
        VERDICTS
            .iter()
            .filter_map(|kind| object.condition(kind)?.generation)
            .max()
    })
}

/// Pending if the object's controller is known not to have looked at its spec yet.
pub(super) fn unseen(resource: ResourceView<'_>) -> Option<Health> {
    let (generation, title) = (resource.object().generation(), resource.title);
    let message =
        format!("the controller of {title} has not yet looked at generation {generation}");
    seen_generation(resource.object())
        .filter(|seen| *seen < generation)
        .map(|_| pending(Reason::NotRolledOut, message))
}

/// Whether a controller acts on the kind and reports nothing that dates its report. Built-in kinds that do so, such
/// as a Service, are done once they are stored.
fn is_silent(tree: &Tree) -> bool {
    let has_status = tree.object.0.get("status").is_some()
        || !tree.schema.at(&FieldPath::of(&["status"])).is_null();
    let is_built_in = tree.schema.is_built_in || !tree.object.kind().group().contains('.');
    has_status && !is_built_in && seen_generation(&tree.object).is_none()
}

impl Family for OtherKind {
    fn health(&self, resource: ResourceView<'_>) -> Health {
        let stalled = resource
            .object()
            .condition("Stalled")
            .filter(|stalled| stalled.is_true());
        let stalled = stalled
            .filter(|_| unseen(resource).is_none())
            .map(|stalled| {
                Health::Failing(Trouble::new(
                    Reason::RolloutFailed,
                    format!(
                        "{} is stalled: {}",
                        resource.title,
                        conditions::said(stalled)
                    ),
                ))
            });
        worst(
            stalled
                .into_iter()
                .chain([conditions::of_titled(resource.title, resource.tree)]),
        )
    }

    fn expect_creation(&self, resource: ResourceView<'_>) -> Expectation {
        let schema = &resource.tree.schema;
        if schema.is_built_in || schema.at(&FieldPath::of(&["status"])).is_null() {
            Expectation::stored()
        } else {
            Expectation::new(
                Expect::Settled,
                "it is Ready or, if it says nothing, `settle` has passed with no error",
            )
        }
    }

    fn expect_update(&self, update: PlannedUpdate<'_>) -> Expectation {
        if seen_generation(update.before.object()).is_some() {
            Expectation::new(
                Expect::RolledOut,
                "its controller has finished with its new generation",
            )
        } else if is_silent(update.before.tree) {
            Expectation::settled("its controller does not say which generation it has seen")
        } else {
            Expectation::stored()
        }
    }

    fn confirm(&self, resource: ResourceView<'_>, intent: &Intent<'_>) -> Confirmation {
        let object = resource.object();
        if intent.was_confirmed {
            return Health::Healthy.into();
        }
        let busy = object
            .condition("Reconciling")
            .filter(|busy| busy.is_true())
            .map(|busy| {
                pending(
                    Reason::NotRolledOut,
                    format!(
                        "{} is still reconciling: {}",
                        resource.title,
                        conditions::said(busy)
                    ),
                )
            });
        // A new object has no earlier Ready that could be mistaken for news.
        let is_newly_ready = intent.is_creation && object.condition("Ready").is_some();
        let settles = is_silent(resource.tree) && intent.changes_spec(object) && !is_newly_ready;
        unseen(resource)
            .or(busy)
            .map_or(Confirmation::settling(settles), Confirmation::from)
    }
}
