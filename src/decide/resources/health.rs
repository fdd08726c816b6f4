//! The health of a resource tree. A composite stays green over a failing resource, so every one is looked at.

use std::sync::Arc;

#[doc(hidden)]
pub use crate::released::decide::resources::health::*;
use crate::{
    model::{
        health::{self, Health},
        object::Object,
        reason::Reason,
        tree::Tree,
    },
    providers::{
        conditions::{of_error, said},
        family::ResourceView,
        knowledge::Knowledge,
    },
};

/// Leaves come before composites, since a composite only repeats that something below it is not ready.
pub(crate) fn of_families(tree: &Tree, knowledge: &Knowledge) -> Health {
    let (composites, leaves): (Vec<_>, Vec<_>) = tree
        .resources()
        .into_iter()
        .partition(|(_, tree)| tree.is_composite);
    let all = leaves
        .into_iter()
        .chain(composites.into_iter().rev())
        .chain([(String::new(), tree)]);
    health::worst(all.map(|(key, tree)| {
        let resource = ResourceView {
            tree,
            title: &tree.title(&key),
            knowledge,
        };
        resource.family().health(resource)
    }))
}

/// The keys of the resources that are not well. A composite only repeats what is below it, so it is left out.
pub(crate) fn ailing(root: &Tree, knowledge: &Knowledge) -> Vec<String> {
    let is_ailing = |tree: &Tree| {
        let resource = ResourceView {
            tree,
            title: "",
            knowledge,
        };
        !tree.is_composite && resource.family().health(resource) != Health::Healthy
    };
    root.resources()
        .into_iter()
        .filter(|(_, tree)| is_ailing(tree))
        .map(|(key, _)| key)
        .collect()
}

/// Without a team's own kinds.
pub fn of_tree(tree: &Tree) -> Health {
    of_families(tree, &Knowledge::default())
}

/// The resources whose provider has news that it reports only at its next poll.
pub(crate) fn awaiting_poll(root: &Tree, knowledge: &Knowledge) -> Vec<Arc<Object>> {
    let awaits = |tree: &&Tree| {
        let resource = ResourceView {
            tree,
            title: "",
            knowledge,
        };
        resource.family().awaits_poll(resource)
    };
    root.resources()
        .into_values()
        .filter(awaits)
        .map(|tree| Arc::clone(&tree.object))
        .collect()
}

/// A Crossplane claim, which gets its connection Secret only while it is Synced and Ready.
pub fn of_claim(claim: &Object) -> Health {
    let title = format!("{} {}", claim.kind().kind, claim.reference());
    match (claim.condition("Synced"), claim.condition("Ready")) {
        (Some(synced), _) if synced.status == "False" => of_error(&title, synced, true),
        (_, Some(ready)) if !ready.is_true() => health::pending(
            Reason::NotReady,
            format!("{title} is not ready: {}", said(ready)),
        ),
        _ => Health::Healthy,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{decide::resources::fixtures::*, model::health::Trouble};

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
