//! Changes that reach the spec, are called Synced, and never reach the cloud.

use super::*;

fn is_blocked(name: &str, before: Value, after: Value, path: &str, cause: &str) {
    let pair = Pair::new(name, before);
    let target = pair.publish(after);
    assert_says(pair.is_blocked(&pair.start(&target, json!({}))), cause);
    assert_says(pair.expects(&target, path, "Never"), cause);
}

#[test]
fn a_change_under_policies_without_update_blocks_the_plan() {
    let bucket = |public: bool| {
        let bucket = json!({"apiVersion": "{{ provider }}", "kind": "Bucket", "spec": {"forProvider": {"public": public}}});
        json!({"files": without_update(bucket)})
    };
    is_blocked(
        "f-no-update",
        bucket(true),
        bucket(false),
        "spec.forProvider.public",
        "managementPolicies",
    );
}

#[test]
fn a_revision_that_takes_update_away_as_it_changes_a_field_blocks_the_plan() {
    let after = json!({"db": without_update(instance(json!({"backupRetentionPeriod": 14})))});
    let path = "spec.forProvider.backupRetentionPeriod";
    is_blocked(
        "f-update-taken",
        database(json!({})),
        after,
        path,
        "managementPolicies",
    );
}

/// Two security groups, and an instance with these settings.
fn networked(settings: Value) -> Value {
    let group = |tier: &str| security_group(&format!("{NAME}-{tier}"), tier);
    merged(
        json!({"a": group("a"), "b": group("b")}),
        database(settings),
    )
}

#[test]
fn a_reference_added_after_its_field_was_resolved_blocks_the_plan() {
    let using = |tiers: &[&str]| {
        let references: Value = tiers
            .iter()
            .map(|tier| json!({"name": format!("{NAME}-{tier}")}))
            .collect();
        networked(json!({"vpcSecurityGroupIdRefs": references}))
    };
    is_blocked(
        "f-ref",
        using(&["a"]),
        using(&["a", "b"]),
        "spec.forProvider.vpcSecurityGroupIdRefs",
        "resolve",
    );
}

#[test]
fn a_selector_changed_after_its_field_was_resolved_blocks_the_plan() {
    let selecting = |tier: &str| {
        let selector = json!({"matchControllerRef": true, "matchLabels": {"tier": tier}});
        networked(json!({"vpcSecurityGroupIdSelector": selector}))
    };
    let path = "spec.forProvider.vpcSecurityGroupIdSelector";
    is_blocked(
        "f-selector",
        selecting("a"),
        selecting("b"),
        path,
        "resolve",
    );
}
