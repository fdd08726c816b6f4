//! Whether deleting a managed resource deletes the real thing.

use crate::model::object::Object;

/// Whether deleting this managed resource is sure to leave its external resource.
///
/// An explicit Delete policy beats Orphan. An empty list of policies only pauses the resource, and so promises nothing.
pub fn is_orphaned(object: &Object) -> bool {
    let policies = object.items("/spec/managementPolicies");
    let has = |policy: &str| policies.iter().any(|given| given == policy);
    let manages_all = policies.is_empty() || has("*");
    let deletes_by_default = object.text("/spec/deletionPolicy") != Some("Orphan");
    !(has("Delete") || (manages_all && deletes_by_default))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_real_thing_stays_only_where_the_policies_agree_on_it() {
        for (spec, stays) in [
            (json!({}), false),
            (json!({"managementPolicies": []}), false),
            (json!({"managementPolicies": ["*"]}), false),
            (
                json!({"deletionPolicy": "Orphan", "managementPolicies": ["Observe", "Delete"]}),
                false,
            ),
            (json!({"deletionPolicy": "Orphan"}), true),
            (
                json!({"deletionPolicy": "Orphan", "managementPolicies": ["*"]}),
                true,
            ),
            (
                json!({"deletionPolicy": "Delete", "managementPolicies": ["Observe"]}),
                true,
            ),
        ] {
            assert_eq!(is_orphaned(&Object(json!({"spec": spec}))), stays, "{spec}");
        }
    }
}
