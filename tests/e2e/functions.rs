//! New code in a Function: planned, stamped and rolled out, refused in place, noticed, and tidied away.

use crate::{manifests::merged, pair::*, runs::*, support::*};

/// The code `renames` gives the bucket another key.
const TEMPLATE: &str = "resources:
  {{ 'store' if code == 'renames' else 'files' }}: {apiVersion: {{ provider }}, kind: Bucket, spec: {forProvider: {tags: {code: '{{ code }}'} } } }";

pub fn function(name: &str, version: &str) -> Value {
    let package = format!("registry.example.org/lab/{name}:{version}");
    json!({"apiVersion": "pkg.crossplane.io/v1", "kind": "Function", "metadata": {"name": name}, "spec": {"package": package}})
}

fn calling(fleet: &Fleet, function: &str, template: &str) -> Value {
    let mut composition = fleet.composition_for(template);
    composition["spec"]["pipeline"][0]["functionRef"]["name"] = json!(function);
    composition
}

fn namespaced(lab: &Lab, name: &str) -> Fleet {
    let options = FleetOptions {
        layout: Layout::Namespaced,
        template: Some(TEMPLATE.to_owned()),
        ..FleetOptions::default()
    };
    lab.fleet_with(name, options)
}

/// Two claims on a revision that calls the Function `name`, as its code `old`.
fn on_own_function(lab: &Lab, name: &str) -> (Fleet, Vec<Ref>) {
    let fleet = namespaced(lab, name);
    lab.install_function(&function(name, "v1"), "old");
    fleet.publish_object(calling(&fleet, name, TEMPLATE));
    let claims = fleet.populate(Claim::sample(2));
    (fleet, claims)
}

/// Lets the user `name` do all but list claims.
fn without_claims(lab: &Lab, name: &str) {
    let rules = json!([
        {"apiGroups": ["apiextensions.crossplane.io", "pkg.crossplane.io", "ops.crossplane.io", "revroll.dev"], "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": ["", "apiextensions.k8s.io"], "resources": ["secrets", "customresourcedefinitions"], "verbs": ["get"]},
    ]);
    let role =
        json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name});
    for (kind, body) in [
        ("ClusterRole", json!({"rules": rules})),
        (
            "ClusterRoleBinding",
            json!({"roleRef": role, "subjects": [{"kind": "User", "name": name}]}),
        ),
    ] {
        lab.apply_object(&merged(
            Ref::new("rbac.authorization.k8s.io/v1", kind, name).stub(),
            body,
        ));
    }
}

fn candidate(lab: &Lab, name: &str, code: &str) -> String {
    format!(
        "--candidate-function={name}=localhost:{}",
        lab.serve_function(code)
    )
}

#[test]
fn new_code_that_renames_a_key_is_blocked_however_it_is_planned() {
    let (lab, name) = (Lab::shared(), "fn-plan");
    let (fleet, _) = on_own_function(lab, name);
    let plan = |more: &[&str]| lab.revroll(&[&["plan"], more].concat());
    let (renames, tags) = (candidate(lab, name, "renames"), candidate(lab, name, "new"));

    assert_says(
        plan(&["--composition", name]).success().stdout,
        "Function fn-plan (registry.example.org/lab/fn-plan:v1)",
    );
    let harmless = plan(&["--composition", name, &tags, "-o", "json"])
        .success()
        .json();
    let change = &harmless["claims"][0]["changes"][0];
    assert_eq!(
        (&change["from"], &change["to"]),
        (&json!("old"), &json!("new")),
        "{harmless:#}"
    );

    let run = lab.write(
        "fn-plan-run.json",
        Run::object(&fleet, "same", json!({"revision": 2}), json!({})).to_string(),
    );
    let upgrade = lab.write("fn-plan-function.json", function(name, "v2").to_string());
    for arguments in [["--composition", name], ["-f", &run], ["-f", &upgrade]] {
        let blocked = plan(&[&arguments[..], &[&renames]].concat());
        assert_eq!(blocked.code, 3, "{}{}", blocked.stdout, blocked.stderr);
        assert_says(blocked.stdout, "Delete files");
    }
    let unseen = plan(&["-f", &upgrade]);
    assert_eq!(unseen.code, 3);
    assert_says(unseen.stdout, "pass --candidate-function fn-plan=ADDRESS");
    without_claims(lab, name);
    let blind = plan(&["--as", name, "-f", &upgrade]);
    assert_eq!(blind.code, 3, "{}{}", blind.stdout, blind.stderr);
    assert_says(blind.stdout, "whose claims may change");
    assert_says(
        plan(&[
            "--composition",
            name,
            "--candidate-function=fn-plam=localhost:1",
        ])
        .stderr,
        "names fn-plam",
    );
    assert_says(
        lab.revroll(&["inventory", name]).success().stderr,
        "Not held by a pin: Function fn-plan",
    );
}

#[test]
fn stamped_code_stops_at_one_claim_goes_back_and_is_pruned() {
    let (lab, name) = (Lab::shared(), "fn-stamp");
    let fleet = lab.fleet(name);
    let template = format!(
        "{{% if code == 'faulty' %}}{}{{% else %}}{}{{% endif %}}",
        Change::BrokenNetwork.template(),
        Change::Good.template()
    );
    let stamped = |version: &str| {
        let manifests = json!([function(name, version), calling(&fleet, name, &template)]);
        let source = lab.write(&format!("fn-stamp-{version}.json"), manifests.to_string());
        let printed = lab.revroll(&["stamp", "-f", &source]).success().stdout;
        (
            lab.write("fn-stamp.yaml", &printed),
            parse_yaml(&printed).unwrap(),
        )
    };
    let release = |version: &str, code: &str| {
        let (_, objects) = stamped(version);
        lab.install_function(&objects[0], code);
        (
            Ref::of(&objects[0]),
            fleet.publish_object(objects[1].clone()),
        )
    };
    let (first, good) = release("v1", "good");
    let claims = fleet.populate(Claim::sample(2));

    let by_plain_name = lab.revroll(&[
        "plan",
        "--composition",
        name,
        &candidate(lab, name, "faulty"),
    ]);
    assert_says(by_plain_name.success().stdout, "NetworkRule");
    let (file, objects) = stamped("v2");
    let planned = lab
        .revroll(&[
            "plan",
            "-f",
            &file,
            &candidate(lab, name, "faulty"),
            "-o",
            "json",
        ])
        .success()
        .json();
    assert_eq!(
        planned["plans"][0]["claims"][0]["changes"][0]["kind"], "NetworkRule",
        "{planned:#}"
    );
    // The run starts before the package manager has made the new Function's revision.
    let mut paused = objects[0].clone();
    paused["metadata"]["annotations"]["crossplane.io/paused"] = json!("true");
    let (second, faulty) = (
        Ref::of(&lab.apply_object(&paused)),
        fleet.publish_object(objects[1].clone()),
    );
    let gates = json!([{"name": "login", "connectivity": {"postgres": {}}}]);
    let run = Run::start(
        &fleet,
        "faulty",
        &faulty,
        json!({"gates": gates, "errorGrace": "15s"}),
    );
    run.until("another plan", |status| {
        status["waitingFor"]["message"]
            .to_string()
            .contains("no endpoint yet")
    });
    lab.install_function(&objects[0], "faulty");
    let halted = run.wait("Halted");
    assert_eq!(halted["halt"]["reason"], "LoginRefused", "{halted:#}");
    assert_eq!(
        halted["target"]["functions"][&second.name],
        objects[0]["spec"]["package"]
    );
    assert_eq!(revisions(&fleet, &claims), [faulty.number, good.number]);

    let (third, fixed) = release("v3", "good");
    let unused = |more: &[&str]| -> Vec<String> {
        let listed = lab
            .revroll(&[&["prune", name, "-o", "json"], more].concat())
            .success()
            .json();
        listed["unused"]
            .as_array()
            .unwrap()
            .iter()
            .map(|object| text(&object["name"]).to_owned())
            .collect()
    };
    let stock = fleet.revisions().remove(0);
    assert_eq!(unused(&[]), std::slice::from_ref(&stock.name));
    let listed = lab
        .revroll(&["revisions", name, "-o", "json"])
        .success()
        .json();
    assert_eq!(
        listed["revisions"][1]["runs"][0]["reason"], "LoginRefused",
        "{listed:#}"
    );
    assert_eq!(
        listed["revisions"][2]["keptFor"],
        json!(["InUse", "Rollback"])
    );

    without_claims(lab, name);
    let blind = lab.revroll(&["--as", name, "prune", name, "--yes"]);
    assert_eq!(
        (blind.code, fleet.revisions().len()),
        (3, 4),
        "{}",
        blind.stderr
    );

    paste_run(&run, "rollback").verifies(1);
    assert!(
        claims
            .iter()
            .all(|claim| fleet.orders(claim).unwrap() == 25)
    );
    assert_eq!(
        unused(&["--yes"]),
        [faulty.name, stock.name, second.name.clone()]
    );
    let left: Vec<String> = fleet
        .revisions()
        .into_iter()
        .map(|revision| revision.name)
        .collect();
    assert_eq!(left, [good.name, fixed.name]);
    lab.wait_gone(&second);
    assert!(lab.find(&first).is_some() && lab.find(&third).is_some());
}

/// In a lab with the guards and a controller.
pub fn an_upgrade_in_place_is_refused_unless_it_is_deliberate_and_is_then_noticed(
    lab: &Lab,
    controller: &Controller,
) {
    let name = "fn-guard";
    let (_fleet, _) = on_own_function(lab, name);
    let spec = json!({"guardFunctions": "Deny", "recheck": "1s"});
    let policy = Ref::of(&lab.apply_object(&json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RolloutPolicy", "metadata": {"name": name}, "spec": spec})));
    let drifted = |reason: &str| {
        lab.wait_for(&policy, reason, |policy| {
            condition(policy, "Drifted")["reason"] == reason
        })
    };
    assert_eq!(drifted("AsPinned")["status"]["functions"], json!([name]));
    an_unlisted_composition_guards_every_function(lab);

    let kubectl = |verb: &str, more: &[&str]| {
        lab.kubectl(
            &[
                &[verb, "function.pkg.crossplane.io", name, "--dry-run=server"],
                more,
            ]
            .concat(),
        )
    };
    let patch = |patch: Value| kubectl("patch", &["--type=merge", "-p", &patch.to_string()]);
    let upgrade = || patch(json!({"spec": function(name, "v2")["spec"]}));
    lab.wait_until("the guard to refuse", || upgrade().code != 0);
    assert_says(
        upgrade().stderr,
        "`revroll stamp` installs that beside the old code",
    );
    assert_says(kubectl("delete", &[]).stderr, "revroll.dev/allow-deletion");
    assert_ne!(
        patch(json!({"spec": {"packagePullPolicy": "Always"}})).code,
        0
    );
    patch(json!({"metadata": {"labels": {"team": "platform"}}})).success();
    assert_says(
        lab.revroll(&["doctor"]).stdout,
        "revroll-functions-deny refused new code",
    );

    let installed = Ref::of(&function(name, "v1"));
    let status = json!({"currentRevision": "fn-guard-0123456789ab", "currentIdentifier": function(name, "v1")["spec"]["package"]});
    lab.patch_status(&installed, json!({"status": status}));
    let by_digest = |start: &str| {
        patch(json!({"spec": {"package": format!("mirror.example.org/f@sha256:{start}{}", "0".repeat(52))}})).code
    };
    assert_eq!(
        [by_digest("0123456789ab"), by_digest("0123456789ac")],
        [0, 1]
    );

    let mut fix = function(name, "v2");
    fix["metadata"]["annotations"] = json!({"revroll.dev/allow-package": fix["spec"]["package"]});
    lab.install_function(&fix, "fixed");
    assert_ne!(patch(json!({"spec": function(name, "v3")["spec"]})).code, 0);
    assert_says(
        &condition(&drifted("InputsChanged"), "Drifted")["message"],
        "Function fn-guard",
    );
    let metrics = http_get(&format!("http://{}/metrics", controller.address))
        .unwrap()
        .1;
    assert_says(
        metrics,
        r#"revroll_inputs_changed{composition="fn-guard"} 1"#,
    );

    lab.patch(
        &policy,
        json!({"spec": {"guardFunctions": "Warn", "recheck": null}}),
    );
    lab.wait_until("the guard to warn", || {
        let output = kubectl("delete", &[]);
        output.code == 0 && output.stderr.contains("Warning")
    });
}

/// A policy that the controller cannot read never gets a status.
fn an_unlisted_composition_guards_every_function(lab: &Lab) {
    let name = "fn-unlisted";
    lab.install_function(&function(name, "v1"), "old");
    let spec = json!({"guardFunctions": "Deny", "template": {"cohorts": [{"name": "all", "soak": "99999999999999999999h"}]}});
    let policy = Ref::of(&lab.apply_object(&json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RolloutPolicy", "metadata": {"name": name}, "spec": spec})));
    let deletion = || {
        lab.kubectl(&[
            "delete",
            "function.pkg.crossplane.io",
            name,
            "--dry-run=server",
        ])
    };
    lab.wait_until("the guard to refuse", || deletion().code != 0);
    assert_says(
        deletion().stderr,
        "which revroll has not listed in full yet",
    );
    lab.delete(&policy);
    lab.wait_until("the guard to let go", || deletion().code == 0);
}

#[test]
fn a_recheck_finds_drift_and_a_changed_environment() {
    let (lab, name) = (Lab::shared(), "fn-recheck");
    lab.controller();
    let environment = |tier: &str| {
        lab.apply_object(&json!({"apiVersion": "apiextensions.crossplane.io/v1beta1", "kind": "EnvironmentConfig", "metadata": {"name": name}, "data": {"tier": tier}}))
    };
    environment("a");
    let pair = Pair::templated(
        Layout::Namespaced,
        name,
        Behaviour::default(),
        crate::pull_requests::reading(name),
    );
    let policy = Ref::of(&lab.apply_object(&json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RolloutPolicy", "metadata": {"name": name}, "spec": {"recheck": "1s"}})));
    lab.wait_for(&policy, "a recheck", |policy| {
        condition(policy, "Drifted")["status"] == "False"
    });

    lab.patch(
        &pair.claims[0],
        json!({"metadata": {"annotations": {"crossplane.io/paused": "true"}}}),
    );
    lab.wait_for(&pair.claims[0], "the pause", |claim| {
        condition(claim, "Synced")["status"] == "False"
    });
    environment("b");
    let found = lab.wait_for(&policy, "drift", |policy| {
        let found = &policy["status"]["recheck"];
        found["drifted"].as_u64() > Some(0) && found["changedInputs"].is_object()
    });
    assert!(
        found["status"]["recheck"]["changedInputs"]["EnvironmentConfig fn-recheck"].is_string(),
        "{found:#}"
    );
    assert_says(
        text(&found["status"]["recheck"]["findings"][0]),
        r#"drift: files spec.forProvider.tier is "a""#,
    );
    lab.delete(&policy);
}
