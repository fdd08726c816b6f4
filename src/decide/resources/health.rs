//! The health of a resource tree. A composite stays green over a failing resource, so every one is looked at.

use crate::{
    model::{
        health::{Health, Trouble},
        object::{Condition, Object},
        reason::Reason,
        tree::Tree,
    },
    providers::error_text::{of_composite, recognise},
};

pub fn pending(reason: Reason, message: impl Into<String>) -> Health {
    Health::Pending(Trouble::new(reason, message))
}

/// The most serious of these; among equals, the first.
pub fn worst(findings: impl IntoIterator<Item = Health>) -> Health {
    let rank = |health: &Health| match health {
        Health::Failing(_) => 0,
        Health::Throttled(_) => 1,
        Health::BreakerOpen(_) => 2,
        Health::Pending(trouble) if !Reason::NotReady.is(&trouble.reason) => 3,
        Health::Pending(_) => 4,
        Health::Healthy => 5,
    };
    findings
        .into_iter()
        .min_by_key(rank)
        .unwrap_or(Health::Healthy)
}

/// Leaves come before composites, since a composite only repeats that something below it is not ready.
pub fn of_tree(tree: &Tree) -> Health {
    let (composites, leaves): (Vec<_>, Vec<_>) = tree
        .resources()
        .into_iter()
        .partition(|(_, tree)| tree.is_composite);
    let all = leaves
        .into_iter()
        .chain(composites.into_iter().rev())
        .chain([(String::new(), tree)]);
    worst(all.map(|(key, tree)| of_resource(&key, tree)))
}

/// A Crossplane claim, which gets its connection Secret only while it is Synced and Ready.
pub fn of_claim(claim: &Object) -> Health {
    let title = format!("{} {}", claim.kind().kind, claim.reference());
    match (claim.condition("Synced"), claim.condition("Ready")) {
        (Some(synced), _) if synced.status == "False" => of_error(&title, synced, true),
        (_, Some(ready)) if !ready.is_true() => pending(
            Reason::NotReady,
            format!("{title} is not ready: {}", said(ready)),
        ),
        _ => Health::Healthy,
    }
}

pub fn of_resource(key: &str, tree: &Tree) -> Health {
    let (object, title) = (&tree.object, tree.title(key));
    // An asynchronous failure is the steadier sign: each retry sets Synced to True for a while.
    let failed = ["LastAsyncOperation", "Synced"]
        .into_iter()
        .filter_map(|kind| object.condition(kind));
    let failed = failed
        .into_iter()
        .find(|condition| condition.status == "False");
    if object.is_deleting() {
        return of_deletion(&title, object);
    }
    if let Some(failed) = failed {
        return of_error(&title, failed, tree.is_composite);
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
        Some(_) if let Some(open) = open_breaker(&title, object) => open,
        Some(message) => pending(Reason::NotReady, message),
        None => Health::Healthy,
    }
}

/// An object that should be gone, and is not.
pub fn of_deletion(title: &str, object: &Object) -> Health {
    let failed = ["LastAsyncOperation", "Synced"]
        .into_iter()
        .filter_map(|kind| object.condition(kind));
    match failed
        .into_iter()
        .find(|condition| condition.status == "False" && object.is_deleting())
    {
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

fn of_error(title: &str, condition: Condition<'_>, is_composite: bool) -> Health {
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

fn said(condition: Condition<'_>) -> &str {
    [condition.message, condition.reason]
        .into_iter()
        .find(|text| !text.is_empty())
        .unwrap_or(condition.status)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::decide::resources::fixtures::*;

    fn under_a_nested_composite(conditions: Value) -> Health {
        let leaf = with(instance(json!({})), "status.conditions", conditions);
        of_tree(&composite([("db", composite([("instance", leaf)]))]))
    }

    fn failed(kind: &str, message: &str) -> Value {
        json!([{"type": "Ready", "status": "True"}, {"type": kind, "status": "False", "message": message}])
    }

    #[test]
    fn a_refused_update_is_found_under_green_composites() {
        let expected = Trouble::new(
            "ImmutableField",
            "db/instance (Instance orders-db): region is immutable",
        );
        assert_eq!(
            under_a_nested_composite(failed("Synced", "region is immutable")),
            Health::Failing(expected)
        );
        assert!(matches!(
            under_a_nested_composite(failed("LastAsyncOperation", "boom")),
            Health::Failing(_)
        ));
    }

    #[test]
    fn throttling_and_waiting_for_a_dependency_are_no_failures() {
        assert!(matches!(
            under_a_nested_composite(failed("Synced", "Rate exceeded")),
            Health::Throttled(_)
        ));
        assert!(matches!(
            under_a_nested_composite(failed("Synced", "cannot resolve references")),
            Health::Pending(_)
        ));
    }

    #[test]
    fn only_a_kind_that_has_conditions_must_show_them() {
        assert_eq!(under_a_nested_composite(json!([])), Health::Healthy);
        let schema =
            json!({"properties": {"status": {"properties": {"conditions": {"type": "array"}}}}});
        let mut leaf = with(instance(json!({})), "status.conditions", json!([]));
        leaf.schema = super::super::schema::Schema::custom(schema).into();
        assert!(matches!(
            of_tree(&composite([("instance", leaf)])),
            Health::Pending(_)
        ));
    }
}
