//! What Crossplane's conditions say of one resource.

use super::error_text::{of_composite, recognise};
use crate::model::{
    health::{Health, Trouble, pending},
    object::{Condition, Object},
    reason::Reason,
    tree::Tree,
};

pub fn of_resource(key: &str, tree: &Tree) -> Health {
    of_titled(&tree.title(key), tree)
}

pub(super) fn of_titled(title: &str, tree: &Tree) -> Health {
    let object = &tree.object;
    if object.is_deleting() {
        return of_deletion(title, object);
    }
    if let Some(failed) = failure(object) {
        return match of_error(title, failed, tree.is_composite) {
            Health::Failing(trouble) if !tree.is_composite && is_trying_again(object) => {
                Health::Retrying(trouble)
            }
            other => other,
        };
    }
    if let Some(missing) = tree.missing.first() {
        return pending(
            Reason::NotReady,
            format!(
                "{title} lists {} {missing}, which does not exist",
                missing.kind
            ),
        );
    }
    let unmet = ["Synced", "Ready"]
        .into_iter()
        .find_map(|kind| match object.condition(kind) {
            Some(condition) if condition.is_true() => None,
            Some(condition) => Some(format!("{title} is not {kind}: {}", said(condition))),
            None => tree
                .owes_conditions()
                .then(|| format!("{title} has no {kind} condition yet")),
        });
    match unmet {
        Some(_) if let Some(open) = open_breaker(title, object) => open,
        Some(message) => pending(Reason::NotReady, message),
        None => Health::Healthy,
    }
}

/// An asynchronous failure has the cloud's own words.
fn failure(object: &Object) -> Option<Condition<'_>> {
    let conditions = ["LastAsyncOperation", "Synced"]
        .into_iter()
        .filter_map(|kind| object.condition(kind));
    conditions
        .into_iter()
        .find(|condition| condition.status == "False")
}

/// Whether an error is left from an earlier attempt. upjet keeps `LastAsyncOperation` false until an attempt succeeds,
/// and sets `Synced` true while one runs.
fn is_trying_again(object: &Object) -> bool {
    let Some(synced) = object.condition("Synced") else {
        return false;
    };
    let is_finished = object
        .condition("AsyncOperation")
        .is_some_and(|operation| operation.reason == "Finished");
    synced
        .generation
        .is_some_and(|stamp| stamp < object.generation())
        || (synced.is_true() && !is_finished)
}

/// An object that should be gone, and is not.
pub fn of_deletion(title: &str, object: &Object) -> Health {
    match failure(object).filter(|_| object.is_deleting()) {
        Some(failed) => {
            let message = format!("{title} cannot be deleted: {}", said(failed));
            match recognise(failed.message) {
                Some(Reason::Throttled) => {
                    Health::Throttled(Trouble::new(Reason::Throttled, message))
                }
                _ => Health::Failing(Trouble::new(Reason::StuckDeletion, message)),
            }
        }
        None if object.is_deleting() => {
            let finalizers: Vec<&str> = object
                .items("/metadata/finalizers")
                .iter()
                .filter_map(|name| name.as_str())
                .collect();
            pending(
                Reason::StuckDeletion,
                format!(
                    "{title} is still being deleted; it waits for {}",
                    finalizers.join(", ")
                ),
            )
        }
        None if is_in_use(object) => pending(
            Reason::StuckDeletion,
            format!("a Usage keeps {title} from being deleted"),
        ),
        None => pending(
            Reason::NotApplied,
            format!("{title} has not been deleted yet"),
        ),
    }
}

pub fn is_in_use(object: &Object) -> bool {
    object.label("crossplane.io/in-use") == Some("true")
}

pub fn open_breaker(title: &str, composite: &Object) -> Option<Health> {
    let open = composite
        .condition("Responsive")
        .filter(|responsive| responsive.status == "False")?;
    let message = format!(
        "Crossplane's circuit breaker is delaying {title}: {}",
        said(open)
    );
    Some(Health::BreakerOpen(Trouble::new(
        Reason::CircuitOpen,
        message,
    )))
}

pub(crate) fn of_error(title: &str, condition: Condition<'_>, is_composite: bool) -> Health {
    let reason = match condition.reason {
        "ReconcilePaused" => Reason::Paused,
        _ if is_composite => of_composite(condition.message),
        _ => recognise(&format!("{} {}", condition.reason, condition.message))
            .unwrap_or(Reason::ProviderError),
    };
    let trouble = Trouble::new(reason, format!("{title}: {}", said(condition)));
    match reason {
        Reason::Throttled => Health::Throttled(trouble),
        Reason::Paused | Reason::DependencyNotReady | Reason::ChangeDeferred => {
            Health::Pending(trouble)
        }
        _ => Health::Failing(trouble),
    }
}

pub(crate) fn said(condition: Condition<'_>) -> &str {
    [condition.message, condition.reason]
        .into_iter()
        .find(|text| !text.is_empty())
        .unwrap_or(condition.status)
}
