//! What a rollback verdict rests on, and what follows from that.

use super::*;

#[test]
fn a_replacement_that_only_the_table_knows_is_blocked_and_its_neighbour_passes() {
    let pair = Pair::new(
        "f-table",
        json!({"nodes": node_group(json!({"clusterName": "main"}))}),
    );
    let target = pair.publish(json!({"nodes": node_group(json!({"clusterName": "other"}))}));
    let plan = canary_plan(&pair, &target);
    assert_eq!(
        (&plan["reason"], &plan["rollback"]["basis"]),
        (&json!("IrreversibleChange"), &json!("Table"))
    );
    assert_says(
        pair.run_plan(&target, json!({}), "table").stdout,
        "Rollback: Unsafe, by the table of replacements",
    );
    assert_says(
        pair.is_blocked(&pair.start(&target, json!({}))),
        "this takes a new resource (aws_eks_node_group)",
    );

    let larger = pair.publish(json!({"nodes": node_group(json!({"clusterName": "main", "scalingConfig": {"maxSize": 12}}))}));
    assert_eq!(
        canary_plan(&pair, &larger)["rollback"],
        json!({"verdict": "Safe", "basis": "Rule"})
    );
}

#[test]
fn a_change_that_no_rule_covers_goes_back_only_when_a_person_says_so() {
    let pair = Pair::new("f-unproven", json!({"files": bucket(json!({"tier": "a"}))}));
    let target = pair.publish(json!({"files": bucket(json!({"tier": "b"}))}));
    assert_says(
        pair.run_plan(&target, json!({}), "table").stdout,
        "so not automatic",
    );
    pair.fleet.provider(Behaviour {
        failure: Some("no such tier".into()),
        ..Behaviour::default()
    });
    let run = pair.start(
        &target,
        json!({"onFailure": "RollBack", "errorGrace": "3s"}),
    );
    let status = run.until("its rollback", |status| status["rolledBackBy"].is_string());
    let back = Run::named(text(&status["rolledBackBy"]));
    assert_says(
        &back.wait("Halted")["halt"]["message"],
        "no rule covers files (Bucket) spec.forProvider.tier",
    );
    assert_eq!(revisions(&pair.fleet, &pair.claims), [2, 1]);

    pair.fleet.provider(Behaviour::default());
    paste_run(&back, "revroll retry").verifies(1);
    assert_eq!(revisions(&pair.fleet, &pair.claims), [1, 1]);
}

#[test]
fn a_crd_that_refuses_the_way_back_makes_a_change_irreversible() {
    let rule = json!([{"rule": "self >= oldSelf", "message": "shards cannot be merged"}]);
    let spec = json!({"type": "object", "properties": {"shards": {"type": "integer", "x-kubernetes-validations": rule}, "note": {"type": "string"}}});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    Lab::shared().apply_object(&json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "logs.f-crd.example.net"},
        "spec": {"group": "f-crd.example.net", "scope": "Namespaced", "names": {"kind": "Log", "plural": "logs"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]},
    }));
    let log = |shards: u32| {
        format!(
            "resources:\n  log: {{apiVersion: f-crd.example.net/v1, kind: Log, spec: {{shards: {shards}, note: n{shards}}}}}\nready: {{log: true}}"
        )
    };
    let pair = templated("f-crd", &log(1));
    let plan = canary_plan(&pair, &pair.fleet.publish_template(&log(2)));
    assert_eq!(
        (&plan["changes"][0]["basis"], &plan["changes"][1]["basis"]),
        (&json!("Nothing"), &json!("Validation"))
    );
    assert_says(&plan["message"], "shards cannot be merged");
}

#[test]
fn renaming_what_is_inside_an_object_is_a_replacement_that_can_be_allowed() {
    let wrapped = |suffix: &str| json!({"settings": object(HOME, config_map(&format!("{NAME}-{suffix}"), json!({"level": "info"})))});
    let pair = Pair::new("f-inside", wrapped("old"));
    let target = pair.publish(wrapped("new"));
    let plan = canary_plan(&pair, &target);
    assert_eq!(
        (&plan["changes"][0]["action"], &plan["changes"][0]["fate"]),
        (&json!("Replace"), &json!("Abandoned"))
    );
    assert_eq!(plan["reason"], "DestructiveChange");

    let allow = json!([{"resource": "settings", "action": "Replace", "fate": "Abandoned"}]);
    pair.start(
        &target,
        together(json!({"gates": [{"name": "diff", "providerDiff": {"allow": allow}}]})),
    )
    .verifies(2);
    for name in ["db-0-old", "db-0-new"] {
        assert!(
            pair.lab
                .find(&Ref::new("v1", "ConfigMap", name).within("f-inside"))
                .is_some(),
            "{name}"
        );
    }
}
