//! A team's own rules and measures.

use super::*;

fn store(settings: Value) -> Value {
    json!({"files": bucket(merged(json!({"size": 10}), settings))})
}

fn rule(effect: &str) -> Value {
    let when = "change.path.endsWith('publiclyAccessible') && change.to == true";
    json!([{"name": "no-public", "when": when, "effect": effect, "message": "{{ claim.metadata.name }} would be public"}])
}

fn measure(limit: Value) -> Value {
    json!([merged(
        json!({"name": "storage-gb", "kinds": ["Bucket"], "value": "resource.spec.forProvider.size"}),
        limit
    )])
}

#[test]
fn a_rule_denies_warns_or_asks_for_an_approval_and_measures_follow_the_run() {
    let pair = Pair::new("f-rules", store(json!({})));
    let target = pair.publish(store(json!({"size": 12, "publiclyAccessible": true})));
    let warned = pair
        .run_plan(
            &target,
            json!({"rules": rule("Warn"), "measures": measure(json!({}))}),
            "table",
        )
        .success()
        .stdout;
    assert_says(
        &warned,
        "Warning: the rule no-public warns: db-0 would be public",
    );
    assert_says(&warned, "storage-gb: 20 -> 24 (+20.0%)");

    let policy = json!({"template": {"rules": rule("Deny")}});
    let policy = pair.lab.apply_object(&json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RolloutPolicy", "metadata": {"name": "f-rules"}, "spec": policy}));
    let denied = pair.start(&target, json!({}));
    assert_says(
        pair.is_blocked(&denied),
        "the rule no-public denies it: db-0 would be public",
    );
    pair.lab.delete(&Ref::of(&policy));

    let spec = json!({"supersedes": denied.name, "rules": rule("RequireApproval"), "measures": measure(json!({"max": 24, "maxIncrease": "20%"}))});
    let run = Run::start(&pair.fleet, "asks", &target, spec);
    run.waiting_for("Approval");
    assert_says(
        paste(&run, "approve"),
        "the rule no-public requires an approval",
    );
    run.until("the second approval", |status| {
        status["waitingFor"]["subject"] == "rest"
    });
    assert_says(
        paste(&run, "approve"),
        "storage-gb: 10 -> 12 (+20.0%); the verified claims were planned at 12 and observed at 12",
    );
    run.verifies(2);
    assert_says(
        run.command("report", &["-o", "markdown"]).stdout,
        "| 20 | 24 | 24 | 0 |",
    );
    let metrics = http_get(&format!("http://{}/metrics", pair.lab.controller().address))
        .unwrap()
        .1;
    assert_says(
        metrics,
        r#"rollout="f-rules-asks",measure="storage-gb",stage="observed"} 24"#,
    );
}

#[test]
fn stages_that_the_plan_cannot_reach_get_past_no_rule_and_no_limit() {
    let pair = Pair::new("f-unseen", store(json!({})));
    let files = bucket(json!({"size": 10}));
    let target = pair.fleet.publish_template(&format!(
        "resources:\n  files: {files}\n  first: {files}\n{{% if observed.first %}}fatal: not on these values{{% endif %}}"
    ));
    let asked = pair.run_plan(&target, json!({"rules": rule("Deny")}), "table");
    assert_says(
        asked.success().stdout,
        "the rule no-public requires an approval: it cannot judge the target's later stages",
    );
    let limited = pair.run_plan(
        &target,
        json!({"measures": measure(json!({"max": 999}))}),
        "table",
    );
    assert_eq!(limited.code, 3, "{}", limited.stdout);
}

#[test]
fn a_limit_that_is_passed_or_cannot_be_checked_halts_the_run_before_anything_moves() {
    let pair = Pair::new("f-limit", store(json!({})));
    let target = pair.publish(store(json!({"size": 13})));
    let run = pair.start(
        &target,
        json!({"measures": measure(json!({"maxIncrease": "20%"}))}),
    );
    let halt = run.wait("Halted")["halt"].take();
    assert_eq!(halt["reason"], "MeasureExceeded");
    assert_says(
        &halt["message"],
        "storage-gb: 20 -> 26 (+30.0%) would pass its maxIncrease of 20%",
    );
    assert_says(paste(&run, "report"), "| 20 | 26 | 20 | 0 |");
    assert_eq!(revisions(&pair.fleet, &pair.claims), [1, 1]);

    let misspelt = pair.run_plan(
        &target,
        json!({"measures": measure(json!({"max": 99, "value": "resource.spec.sise"}))}),
        "table",
    );
    assert_eq!(misspelt.code, 3);
    assert_says(misspelt.stdout, "sise");
    let refused = pair.run_plan(
        &target,
        json!({"rules": [{"name": "typo", "when": "chnage.to == 1", "effect": "Deny"}]}),
        "table",
    );
    assert_says(refused.stderr, "spec.rules[0].when");
}
