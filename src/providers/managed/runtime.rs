//! What every provider has from crossplane-runtime: the stamp on `Synced`, and management policies.

use crate::{
    api::plan::Expect,
    model::{
        field_path::FieldPath,
        health::{Health, pending},
        object::Object,
        reason::Reason,
        tree::Tree,
    },
    providers::family::{Expectation, PlannedUpdate, ResourceView},
};

pub(crate) const UNSTAMPED: &str = "the provider does not say which generation it has seen";

/// Providers built on crossplane-runtime before 1.20 stamp nothing.
pub(crate) fn stamps(resource: &Object) -> bool {
    resource
        .condition("Synced")
        .is_some_and(|synced| synced.generation.is_some())
}

/// upjet stamps `Synced` when an update starts. Its kinds are the ones with `initProvider`.
fn is_asynchronous(tree: &Tree) -> bool {
    !tree
        .schema
        .at(&FieldPath::of(&["spec", "initProvider"]))
        .is_null()
        || tree.object.condition("LastAsyncOperation").is_some()
        || tree.object.kind().group().ends_with(".upbound.io")
}

/// Why `Synced` does not show that an update is over, if it does not.
pub(crate) fn doubt(tree: &Tree) -> Option<&'static str> {
    if stamps(&tree.object) {
        is_asynchronous(tree).then_some("the provider reports Synced before it has finished")
    } else {
        Some(UNSTAMPED)
    }
}

/// Pending if the provider is known not to have dealt with the resource's spec yet.
pub(crate) fn unseen(resource: ResourceView<'_>) -> Option<Health> {
    let (object, title) = (resource.object(), resource.title);
    let stamp = object
        .condition("Synced")
        .and_then(|synced| synced.generation);
    let message = if stamp.is_some_and(|stamp| stamp < object.generation()) {
        format!(
            "the provider has not yet looked at generation {} of {title}",
            object.generation()
        )
    } else if object
        .condition("AsyncOperation")
        .is_some_and(|operation| operation.reason == "Ongoing")
    {
        format!("the provider is still working on {title}")
    } else {
        return None;
    };
    Some(pending(Reason::NotObserved, message))
}

/// A provider calls a change that its policies forbid a success like any other.
pub(crate) fn never_updated(resource: &Object) -> Option<Expectation> {
    let policies = resource.0["spec"]["managementPolicies"].as_array()?;
    let may_update = policies
        .iter()
        .any(|policy| policy == "*" || policy == "Update");
    (!may_update).then(|| {
        Expectation::new(
            Expect::Never,
            "its managementPolicies lack Update, so the provider never applies it",
        )
    })
}

/// For a field that nothing reports. `why` says so.
pub(crate) fn expect_other(update: PlannedUpdate<'_>, why: &str) -> Expectation {
    let is_in = |field: &str| update.path.is_under(&["spec", field]);
    if is_in("deletionPolicy") {
        return Expectation::stored();
    }
    if is_in("initProvider") {
        return Expectation::new(
            Expect::Stored,
            "the API server holds it; only a new resource is made with it",
        );
    }
    // Metadata has no generation to stamp.
    let doubt = update
        .path
        .is_under(&["metadata"])
        .then_some(UNSTAMPED)
        .or(doubt(update.before.tree));
    match doubt {
        Some(doubt) => Expectation::settled(&format!("{why} and {doubt}")),
        None => Expectation::new(
            Expect::Acknowledged,
            format!("{why}; the provider reports Synced after its update"),
        ),
    }
}
