//! What happens between a move's start and its end.

use super::*;

pub(super) fn holds(key: &str, condition: &str) -> String {
    format!(
        "(observed.{key}.status.conditions or []) | selectattr('type', 'eq', '{condition}') | selectattr('status', 'eq', 'True') | list"
    )
}

#[test]
fn a_resource_that_is_dropped_while_another_is_not_ready_blocks_only_a_change_to_that_other() {
    let gated = |server: Value| {
        format!(
            "resources:\n  server: {}\n{{% if {} %}}\n  data: {}\n{{% endif %}}",
            bucket(server),
            holds("server", "Ready"),
            bucket(json!({"size": 1}))
        )
    };
    let pair = templated("f-gated", &gated(json!({"size": 1})));
    pair.lab.wait_until("the second stage", || {
        pair.fleet.resources(&pair.claims[0]).contains_key("data")
    });
    let plan = canary_plan(
        &pair,
        &pair.fleet.publish_template(&gated(json!({"size": 2}))),
    );
    assert_says(
        &plan["message"],
        "Replace data (Bucket): the target drops it while server is not Ready",
    );
    let tagged = pair
        .fleet
        .publish_template(&gated(json!({"size": 1, "tags": {"team": "a"}})));
    assert_eq!(canary_plan(&pair, &tagged)["verdict"], "Pass");
}

#[test]
fn a_stage_that_waits_for_a_new_deployment_is_planned_and_a_dropped_field_gets_its_default() {
    let waiting = config_map(NAME, json!({"page": "soon"}));
    let pair = templated(
        "f-stage",
        &format!("resources:\n  waiting: {waiting}\nready: {{waiting: true}}"),
    );
    let app = workload("Deployment", NAME, web("1"));
    let staged = format!(
        "resources:\n  app: {app}\n{{% if not {} %}}\n  waiting: {waiting}\n{{% endif %}}\nready: {{app: true}}",
        holds("app", "Available")
    );
    assert_says(
        &canary_plan(&pair, &pair.fleet.publish_template(&staged))["message"],
        "Delete waiting",
    );

    let with = |app: &Value| json!({"resources": {"app": app}, "ready": {"app": true}}).to_string();
    let pair = templated(
        "f-default",
        &with(&merged(app.clone(), json!({"spec": {"replicas": 2}}))),
    );
    let change = &pair.plan(&pair.fleet.publish_template(&with(&app)))[0];
    assert_eq!((&change["from"], &change["to"]), (&json!(2), &json!(1)));
    assert_says(&change["note"], "returns to its default");
}

#[test]
fn two_claims_or_keys_that_would_create_one_name_are_blocked() {
    let own = json!({"files": bucket(json!({"size": 1}))});
    let pair = Pair::new("f-names", own.clone());
    let adding = |more: Value| pair.publish(merged(own.clone(), more));
    let shared = adding(json!({"a": config_map("shared", json!({}))}));
    assert_says(
        pair.is_blocked(&pair.start(&shared, json!({}))),
        "would each create the ConfigMap f-names/shared",
    );
    let twice = adding(json!({"a": config_map(NAME, json!({})), "b": config_map(NAME, json!({}))}));
    assert_says(
        &canary_plan(&pair, &twice)["message"],
        "a and b would both be the ConfigMap f-names/db-0",
    );

    let elsewhere = merged(
        config_map(NAME, json!({})),
        json!({"metadata": {"namespace": "other"}}),
    );
    let plan = canary_plan(&pair, &adding(json!({"a": elsewhere})));
    assert_eq!(plan["verdict"], "Pass");
    assert_says(
        &plan["notes"],
        "a names the namespace other, which Crossplane overrides",
    );
}

#[test]
fn overwriting_a_password_is_irreversible_only_if_the_old_revision_would_not_render_it_again() {
    let login = |password: &str| {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": format!("{NAME}-login")}, "data": {"password": password}});
        json!({"resources": {"login": secret}, "ready": {"login": true}}).to_string()
    };
    for (name, old, verdict) in [
        (
            "f-kept",
            "{{ observed.login.data.password or 'Zmlyc3Qtb25l' }}",
            "Unsafe",
        ),
        ("f-fixed", "Zmlyc3Qtb25l", "Safe"),
    ] {
        let pair = templated(name, &login(old));
        let plan = canary_plan(
            &pair,
            &pair.fleet.publish_template(&login("c2Vjb25kLW9uZQ==")),
        );
        assert_eq!(plan["rollback"]["verdict"], verdict, "{plan:#}");
    }
}

#[test]
fn a_password_does_not_return_with_a_revision_that_no_longer_renders() {
    let login = |password: &str| {
        format!(
            "resources:\n  login: {{apiVersion: v1, kind: Secret, data: {{password: {password} }} }}\nready: {{login: true}}\n"
        )
    };
    let pair = templated(
        "f-gone",
        &(login("Zmlyc3Qtb25l") + "{% if params.broken %}fatal: cannot{% endif %}"),
    );
    let target = pair.fleet.publish_template(&login("c2Vjb25kLW9uZQ=="));
    pair.lab.patch(
        &pair.claims[0],
        json!({"spec": {"parameters": {"broken": true}}}),
    );
    let plan = pair.run_plan(&target, json!({}), "json").json();
    let verdict = |claim: &Ref| {
        let mut claims = plan["claims"].as_array().unwrap().iter();
        claims.find(|found| found["name"] == claim.name).unwrap()["rollback"]["verdict"].clone()
    };
    assert_eq!(
        [verdict(&pair.claims[0]), verdict(&pair.claims[1])],
        ["Unsafe", "Safe"],
        "{plan:#}"
    );
}

pub(super) fn child(name: &str, template: String) -> (Fleet, Value) {
    let options = FleetOptions {
        layout: Layout::Namespaced,
        template: Some(template),
        ..FleetOptions::default()
    };
    let fleet = Lab::shared().fleet_with(name, options);
    let spec = json!({"crossplane": {"compositionRef": {"name": fleet.composition}}, "parameters": {"source": NAME}});
    let resource = json!({"apiVersion": fleet.api_version, "kind": fleet.kind, "spec": spec});
    (fleet, resource)
}

/// The child's key comes first, so it is rendered before its source is written.
fn parent(nested: &Value, version: &str) -> String {
    json!({"resources": {"a": nested, "z": config_map(NAME, json!({"version": version}))}, "ready": {"z": true}}).to_string()
}

/// Parents of this child, and the file of a run that changes only their ConfigMap and whose plan passes.
fn passing_run_over(name: &str, nested: &Value) -> (Pair, String) {
    let pair = templated(name, &parent(nested, "15"));
    let target = json!({"revision": pair.fleet.publish_template(&parent(nested, "17")).number});
    let run = Run::object(&pair.fleet, "plan", target, json!({}));
    let file = pair.lab.write(&format!("{name}.json"), run.to_string());
    pair.lab.revroll(&["plan", "-f", &file]).success();
    (pair, file)
}

#[test]
fn a_value_that_a_child_reads_from_its_parents_resource_is_planned_in_the_child() {
    let reading = "require: {source: {apiVersion: v1, kind: ConfigMap, name: '{{ params.source }}', namespace: '{{ xr.metadata.namespace }}'}}\n";
    let server = bucket(json!({"engineVersion": "{{ required.source[0].data.version or '15' }}"}));
    let (_fleet, nested) = child(
        "f-reader",
        format!("{reading}resources:\n  server: {server}"),
    );
    let pair = templated("f-writer", &parent(&nested, "15"));
    let plan = canary_plan(&pair, &pair.fleet.publish_template(&parent(&nested, "17")));
    assert_eq!(plan["reason"], "IrreversibleChange", "{plan:#}");
    assert_says(
        text(&plan["message"]),
        r#"a/server (Bucket) spec.forProvider.engineVersion: "15" -> "17""#,
    );
}

#[test]
fn a_child_whose_function_does_not_answer_is_not_taken_to_stay_as_it_is() {
    let reading = "require: {source: {apiVersion: v1, kind: ConfigMap, name: '{{ params.source }}', namespace: '{{ xr.metadata.namespace }}'}}\n";
    let (fleet, nested) = child("f-silent", reading.to_owned());
    let mut step = fleet.step("render", reading);
    step["functionRef"]["name"] = json!("function-lab-v1beta1");
    fleet.publish_pipeline(json!([step]));
    let (pair, file) = passing_run_over("f-asker", &nested);

    let closing = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("function-lab-v1beta1={}", closing.local_addr().unwrap());
    std::thread::spawn(move || closing.incoming().for_each(drop));
    let plan = pair
        .lab
        .revroll(&["plan", "-f", &file, "--function", &address]);
    assert_eq!(plan.code, 1, "{}", plan.stdout);
    assert_says(plan.stderr, "the plan cannot be completed");
}

#[test]
fn a_synced_child_that_does_not_render_is_not_taken_to_stay_as_it_is() {
    let failing = "{% if code == 'faulty' %}error: out of memory{% endif %}\nresources: {}";
    let (_fleet, nested) = child("f-faulty", failing.to_owned());
    let (pair, file) = passing_run_over("f-doubter", &nested);

    let address = format!(
        "function-lab=127.0.0.1:{}",
        pair.lab.serve_function("faulty")
    );
    let plan = pair
        .lab
        .revroll(&["plan", "-f", &file, "-o", "json", "--function", &address])
        .json();
    assert_eq!(plan["claims"][0]["verdict"], "Blocked", "{plan:#}");
    assert_says(&plan["claims"][0]["message"], "out of memory");
}

#[test]
fn a_new_child_is_planned_with_the_revision_that_its_xrd_selects() {
    let (fleet, nested) = child(
        "f-selected",
        template(json!({"stable": bucket(json!({"size": 1}))})),
    );
    let stable = fleet.revisions().remove(0);
    let lab = Lab::shared();
    lab.patch(
        &stable.reference(),
        json!({"metadata": {"labels": {"channel": "stable"}}}),
    );
    lab.patch(&fleet.xrd(), json!({"spec": {"defaultCompositionRevisionSelector": {"matchLabels": {"channel": "stable"}}}}));
    fleet.publish_template(&template(json!({"trial": bucket(json!({"size": 9}))})));

    let own = json!({"files": bucket(json!({"size": 1}))});
    let pair = Pair::new("f-defaulted", own.clone());
    let automatic = merged(
        nested,
        json!({"spec": {"crossplane": {"compositionUpdatePolicy": "Automatic"}}}),
    );
    let target = pair.publish(merged(own, json!({"store": automatic})));
    assert_eq!(pair.plan(&target)[1]["resource"], "store/stable");
    pair.start(&target, together(json!({}))).verifies(2);
}
