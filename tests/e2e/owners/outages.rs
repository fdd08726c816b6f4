//! Parts of the platform that are away. PostgreSQL's outages are among the chaos scenarios, which have a lab of their own.

use revroll_lab::{Change, Claim};
use serde_json::json;

use super::*;
use crate::{pair::assert_says, runs::revisions};

#[test]
fn a_function_that_is_away_past_the_grace_delays_a_good_revision_and_a_bad_one() {
    let pair = stores("o-function");
    let spec = json!({"cohorts": soaking("4s"), "errorGrace": "2s"});
    let target = pair.fleet.publish_template(&store("b"));
    pair.fleet.stop_function(true);
    let run = pair.start(&target, spec.clone());
    run.until("another plan", |status| {
        status["waitingFor"]["message"]
            .to_string()
            .contains("planning again")
    });
    assert_says(
        Output::of(&mut next_step(&run, "doctor")).stdout,
        "Crossplane",
    );
    pair.fleet.stop_function(false);
    await_soak(&run, &pair.claims[0]);
    pair.fleet.stop_function(true);
    assert_says(
        &run.waiting_for("Outage")["waitingFor"]["message"],
        "its previous revision does not render now either",
    );
    let mut follow = next_step(&run, "--watch");
    pair.fleet.stop_function(false);
    Output::of(&mut follow).success();
    run.verifies(2);

    let bad = pair
        .fleet
        .publish_template(&(store("c") + "fatal: cannot\n"));
    pair.fleet.stop_function(true);
    let run = pair.start(&bad, spec);
    run.until("another plan", |status| {
        status["waitingFor"]["message"]
            .to_string()
            .contains("planning again")
    });
    pair.fleet.stop_function(false);
    assert_says(&run.wait("Halted")["halt"]["message"], "fatal result");
    assert_eq!(revisions(&pair.fleet, &pair.claims), [2, 2]);
    assert_says(paste(&run, "holdouts"), "PlanBlocked");
    paste(&run, "abort");
    run.wait("Aborted");
}

#[test]
fn status_says_when_the_leaders_lease_has_run_out_and_keeps_its_exit_code() {
    let lab = Lab::start(revroll_lab::Options::default());
    let controller = lab.start_controller(&[], &[]);
    let fleet = lab.fleet("o-lease");
    let run = lab.apply_object(&Run::object(
        &fleet,
        "next",
        json!({"matchLabels": {"release": "next"}}),
        json!({}),
    ));
    lab.wait_for(&Ref::of(&run), "a status", |run| {
        run["status"]["waitingFor"]["reason"] == "Target"
    });
    let status = |format: &str| {
        lab.revroll(&["status", "o-lease-next", "-o", format])
            .success()
    };
    assert!(!status("table").stdout.contains("controller is running"));

    drop(controller);
    let lease =
        Ref::new("coordination.k8s.io/v1", "Lease", "revroll-leader").within("revroll-system");
    lab.patch(
        &lease,
        json!({"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}),
    );
    assert_says(status("table").stdout, "No controller is running");
    assert_says(status("json").stderr, "No controller is running");
    assert_says(lab.revroll(&["doctor"]).stdout, "no controller is leading");
}

/// These waits are brief or hard to bring about, so each is written into the status of a real run whose controller is gone.
#[test]
fn the_steps_that_the_rarer_waits_name_take_a_run_to_its_end() {
    let lab = Lab::start(revroll_lab::Options::default());
    let controller = lab.start_controller(&[], &[]);
    let options = revroll_lab::FleetOptions {
        layout: Layout::Namespaced,
        template: Some(store("a")),
        ..Default::default()
    };
    let fleet = lab.fleet_with("o-rare", options);
    let claims = fleet.populate(Claim::sample(2));
    let target = json!({"revision": fleet.publish_template(&store("b")).number});
    let run =
        Ref::of(&lab.apply_object(&Run::object(&fleet, "r2", target, json!({"suspend": true}))));
    lab.wait_for(&run, "a plan", |run| {
        run["status"]["waitingFor"]["reason"] == "Resume"
    });
    drop(controller);
    let lease =
        Ref::new("coordination.k8s.io/v1", "Lease", "revroll-leader").within("revroll-system");
    let hold_lease = |holder: Value| {
        lab.patch(
            &lease,
            json!({"spec": {"holderIdentity": holder, "leaseDurationSeconds": 3600}}),
        )
    };
    hold_lease(json!("gone"));

    let subject = format!("{}/{}", claims[1].namespace, claims[1].name);
    let steps = |reason: &str| -> Vec<String> {
        let waiting = json!({"reason": reason, "message": "", "subject": subject});
        lab.patch_status(&run, json!({"status": {"waitingFor": waiting}}));
        let shown = lab.revroll(&["status", &run.name]).stdout;
        shown
            .lines()
            .skip_while(|line| *line != "Next:")
            .skip(1)
            .map(str::to_owned)
            .collect()
    };
    let passing = [
        "ErrorBudget",
        "Pace",
        "CircuitBreaker",
        "Cleanup",
        "Soak",
        "Settling",
        "MaintenanceWindow",
    ]
    .map(steps);
    let stuck = ["Pinning", "Cluster"].map(steps);
    let paste = |step: &String| Output::of(&mut lab.shell(step));
    for steps in &stuck {
        assert_says(paste(&steps[0]).stdout, "Crossplane");
        paste(&steps[1]).success();
    }

    hold_lease(Value::Null);
    let _controller = lab.start_controller(&[], &[]);
    lab.revroll(&["resume", &run.name]).success();
    for steps in &passing {
        assert_says(paste(&steps[0]).success().stdout, "Completed");
    }
    assert_eq!(revisions(&fleet, &claims), [2, 1]);
}

#[test]
fn a_claim_whose_resource_is_forbidden_or_has_lost_its_kind_is_a_holdout() {
    let secret = "{% if params.odd %}  odd: {apiVersion: {{ params.odd }}, kind: Odd, spec: {}}\n{% endif %}";
    let pair = Pair::templated(
        Layout::Namespaced,
        "o-odd",
        Behaviour::default(),
        store("a") + secret + "ready: {odd: true}\n",
    );
    let (lab, group) = (pair.lab, "odd.o-odd.example.net");
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let crd = lab.apply_object(&json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("odds.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Odd", "plural": "odds"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]},
    }));
    let odd = pair
        .fleet
        .populate([Claim::new("odd").parameter("odd", format!("{group}/v1"))])
        .remove(0);
    let target = pair
        .fleet
        .publish_template(&(store("b") + secret + "ready: {odd: true}\n"));

    let groups = json!([
        "",
        "apiextensions.k8s.io",
        "apiextensions.crossplane.io",
        "pkg.crossplane.io",
        "revroll.dev",
        "db.m.lab.example.org",
        pair.fleet.group
    ]);
    let rules = json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list"]}]);
    let rbac = |kind: &str, body: Value| {
        let object = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"name": "o-odd"}});
        lab.apply_object(&crate::manifests::merged(object, body));
    };
    rbac("ClusterRole", json!({"rules": rules}));
    let role =
        json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "o-odd"});
    rbac(
        "ClusterRoleBinding",
        json!({"roleRef": role, "subjects": [{"kind": "User", "name": "o-odd"}]}),
    );
    let file = lab.write(
        "o-odd.json",
        Run::object(&pair.fleet, "plan", json!({"revision": 2}), json!({})).to_string(),
    );
    let reader = lab.kubeconfig_for("o-odd", &[]).display().to_string();
    let plan = lab
        .revroll(&["--kubeconfig", &reader, "plan", "-f", &file, "-o", "json"])
        .success()
        .json();
    let held: Vec<&Value> = plan["claims"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|claim| claim["verdict"] != "Pass")
        .collect();
    assert_eq!(
        (held.len(), &held[0]["name"], &held[0]["reason"]),
        (1, &json!("odd"), &json!("Inaccessible")),
        "{plan:#}"
    );

    lab.delete(&Ref::of(&crd));
    lab.wait_gone(&Ref::of(&crd));
    let run = pair.start(&target, json!({"errorGrace": "2s", "suspend": true}));
    run.waiting_for("Resume");
    assert_says(
        lab.revroll(&["--kubeconfig", &reader, "status", &run.name])
            .success()
            .stdout,
        "is unknown: you may not list Leases",
    );
    run.command("resume", &[]).success();
    run.verifies(2);
    assert_eq!(run.promotion(&odd)["phase"], "Held");
}

#[test]
fn a_login_that_fails_for_every_claim_frees_no_slot_and_blames_nothing() {
    let pair = databases("o-controls");
    pair.claims.iter().for_each(|claim| {
        drop(
            pair.fleet
                .sql(claim, "create table stock (id int)")
                .unwrap(),
        )
    });
    let gates = json!([{"name": "login", "connectivity": {"postgres": {"query": "select count(*) from stock"}}}]);
    let spec = json!({"cohorts": soaking("6s"), "gates": gates, "errorGrace": "2s", "probes": {"runIn": "Job"}, "onFailure": "RollBack"});
    let run = pair.start(&pair.fleet.publish(Change::Good), spec);
    await_soak(&run, &pair.claims[0]);
    let rename = |from: &str, to: &str| {
        pair.claims.iter().rev().for_each(|claim| {
            drop(
                pair.fleet
                    .sql(claim, &format!("alter table {from} rename to {to}"))
                    .unwrap(),
            )
        })
    };
    rename("stock", "away");
    assert_says(
        &run.waiting_for("Outage")["waitingFor"]["message"],
        "other claims fail too, such as o-controls/db-1 (QueryFailed)",
    );
    assert_eq!(revisions(&pair.fleet, &pair.claims), [2, 1]);
    rename("away", "stock");
    run.verifies(2);
    let jobs = pair.lab.list("batch/v1", "Job", "revroll.dev/scratch");
    assert!(
        jobs.iter()
            .all(|job| job["metadata"]["namespace"] != "o-controls"),
        "{jobs:#?}"
    );
}
