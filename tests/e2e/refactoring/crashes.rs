//! Both refactorings under the chart's rights and guards, with a controller that keeps being killed.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::*;
use crate::{
    install::{CONTROLLER, HOME, helm, installed, start_as_installed},
    manifests::merged,
    pair::assert_says,
};

fn kill(lab: &Lab, controller: Controller) {
    controller.kill();
    lab.delete(&Ref::new("coordination.k8s.io/v1", "Lease", "revroll-leader").within(HOME));
}

/// Kills the controller after every few writes to the run's promotions and composites, until the run has completed.
fn complete_despite_kills(lab: &Lab, fleet: &Fleet, run: &str, rng: &mut Xoshiro256PlusPlus) {
    let status = || lab.get(&Ref::revroll("RevisionRollout", run))["status"].take();
    let composites = || lab.list(&fleet.api_version, fleet.composite_kind(), "");
    let mut stages: Vec<String> = Vec::new();
    loop {
        let controller = start_as_installed(lab, &[]);
        let (mut left, mut seen) = (rng.random_range(2..7), Vec::new());
        let mut is_time = || {
            let versions: Vec<Value> = composites()
                .into_iter()
                .chain(lab.promotions(run))
                .map(|mut one| one["metadata"]["resourceVersion"].take())
                .collect();
            left -= i32::from(std::mem::replace(&mut seen, versions.clone()) != versions);
            left <= 0 || status()["finishedAt"].is_string()
        };
        // A pause is over sooner than a wait looks again.
        lab.wait_until("a few writes", || (0..100).any(|_| is_time()));
        if status()["finishedAt"].is_string() {
            return settle(lab, controller, run, &stages);
        }
        kill(lab, controller);
        let journals = composites().into_iter().filter_map(|xr| {
            serde_json::from_str::<Value>(
                xr["metadata"]["annotations"]["revroll.dev/rekeying"].as_str()?,
            )
            .ok()
        });
        stages.push(
            journals
                .map(|journal| text(&journal["stage"]).to_owned())
                .collect::<Vec<_>>()
                .join("+"),
        );
    }
}

fn settle(lab: &Lab, controller: Controller, run: &str, stages: &[String]) {
    let counts = lab.wait_for_phase(run, "Completed")["status"]["counts"].take();
    assert_eq!(
        counts["verified"],
        counts["total"],
        "{}",
        lab.revroll(&["holdouts", run]).stdout
    );
    println!(
        "{run}: killed {} times, with composites paused at {stages:?}",
        stages.len()
    );
    kill(lab, controller);
}

#[test]
fn every_row_survives_a_rename_and_another_composition_there_and_back() {
    let lab = installed(&json!({}));
    let fleet = lab.fleet("kills");
    let claims = fleet.populate(Claim::sample(3));
    let (uids, home) = (instances(&fleet, &claims), place(&fleet, &claims[0]));
    let renamed = fleet.publish(Change::RenamedKey);
    let start = |suffix: &str, target: Value, spec: Value| {
        let gates = json!({"gates": [{"name": "login", "connectivity": {"postgres": {}}}]});
        text(
            &lab.apply_object(&Run::object(&fleet, suffix, target, merged(gates, spec)))["metadata"]
                ["name"],
        )
        .to_owned()
    };
    let roll_back = |run: &str| {
        lab.revroll(&["rollback", run])
            .success()
            .stdout
            .trim()
            .to_owned()
    };

    admission_refuses_what_no_value_grants(&lab, &fleet, &claims[0]);
    let moving = json!([{"apiGroups": ["db.lab.example.org"], "resources": ["instances"]}]);
    helm(
        &lab,
        &[
            "upgrade",
            "revroll",
            "deploy/chart",
            "--force-conflicts",
            "--set",
            "rbac.changeComposition=true",
            "--set-json",
            &format!("rbac.movedResources={moving}"),
        ],
    );
    admission_grants_no_more(&lab, &fleet, &claims[0]);

    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(1);
    let run = start(
        "r2",
        json!({"name": renamed.name}),
        merged(moved(), json!({"suspend": true})),
    );
    let controller = start_as_installed(&lab, &[]);
    let jump = |to: &str| {
        let patch = fleet
            .machinery(json!({"compositionRevisionRef": {"name": to}}))
            .to_string();
        lab.kubectl(&[
            "patch",
            "xdatabase",
            text(&fleet.composite(&claims[0])["metadata"]["name"]),
            "--type=merge",
            "--dry-run=server",
            "-p",
            &patch,
        ])
        .stderr
    };
    lab.wait_until("the guard to refuse any later revision", || {
        jump("later").contains("renames keys")
    });
    assert_says(jump(&renamed.name), "may delete resources and their data");
    kill(&lab, controller);
    lab.revroll(&["resume", &run]).success();
    complete_despite_kills(&lab, &fleet, &run, rng);
    assert_kept(&fleet, &claims, &uids, "database");
    let by_hand = lab.try_patch(
        &claims[0],
        fleet.machinery(json!({"compositionRevisionRef": {"name": home[1]}})),
    );
    assert_says(format!("{:#}", by_hand.unwrap_err()), "renames keys");
    complete_despite_kills(&lab, &fleet, &roll_back(&run), rng);
    assert_kept(&fleet, &claims, &uids, "instance");

    let (name, target) = large(&fleet, Change::RenamedKey);
    let run = start(
        "large",
        json!({"composition": name, "revision": 1}),
        moved(),
    );
    complete_despite_kills(&lab, &fleet, &run, rng);
    assert_kept(&fleet, &claims, &uids, "database");
    assert!(
        claims
            .iter()
            .all(|claim| place(&fleet, claim) == [name.clone(), target.name.clone()])
    );
    complete_despite_kills(&lab, &fleet, &roll_back(&run), rng);
    assert_kept(&fleet, &claims, &uids, "instance");
    assert!(claims.iter().all(|claim| place(&fleet, claim) == home));

    a_key_that_cannot_be_written_leaves_the_claim_as_it_was(&lab, &fleet, &start);
    assert_kept(&fleet, &claims, &uids, "instance");
    a_composite_that_cannot_be_resumed_stays_paused_and_says_so(&lab, &fleet, &claims[0], &renamed);
    assert_kept(&fleet, &claims, &uids, "instance");
}

/// What a dry run would not show, since the controller may ask for any.
fn as_controller(lab: &Lab, object: &Value, patch: Value) -> Output {
    let of = Ref::of(object);
    let kind = format!("{}.{}", of.kind, of.api_version.split('/').next().unwrap());
    lab.kubectl(&[
        "--as",
        CONTROLLER,
        "patch",
        &kind,
        &of.name,
        "-n",
        &of.namespace,
        "--type=merge",
        "-p",
        &patch.to_string(),
    ])
}

fn annotations(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

fn admission_refuses_what_no_value_grants(lab: &Lab, fleet: &Fleet, claim: &Ref) {
    let (composite, instance) = (
        fleet.composite(claim),
        fleet.resources(claim).remove("instance").unwrap(),
    );
    let pause = annotations(json!({"crossplane.io/paused": "true", "revroll.dev/rekeying": "{}"}));
    assert_says(
        as_controller(lab, &composite, pause).stderr,
        "rbac.movedResources",
    );
    assert_says(
        as_controller(
            lab,
            &lab.get(claim),
            fleet.machinery(json!({"compositionRef": {"name": "other"}})),
        )
        .stderr,
        "rbac.changeComposition",
    );
    assert_says(
        as_controller(
            lab,
            &instance,
            annotations(json!({"crossplane.io/composition-resource-name": "x"})),
        )
        .stderr,
        "cannot patch",
    );
}

fn admission_grants_no_more(lab: &Lab, fleet: &Fleet, claim: &Ref) {
    let (composite, instance) = (
        fleet.composite(claim),
        fleet.resources(claim).remove("instance").unwrap(),
    );
    lab.wait_until("the new policy", || {
        as_controller(
            lab,
            &instance,
            annotations(json!({"revroll.dev/called-off": "1"})),
        )
        .code
            == 0
    });
    for (object, patch) in [
        (
            &composite,
            annotations(json!({"crossplane.io/paused": "true"})),
        ),
        (
            &instance,
            annotations(json!({"crossplane.io/composition-resource-name": null})),
        ),
        (
            &instance,
            annotations(json!({"crossplane.io/external-name": "other"})),
        ),
        (
            &instance,
            annotations(json!({"crossplane.io/paused": "true", "revroll.dev/rekeying": "{}"})),
        ),
        (
            &instance,
            json!({"spec": {"forProvider": {"storageGB": 21}}}),
        ),
    ] {
        assert_says(
            as_controller(lab, object, patch).stderr,
            "revroll-controller-writes",
        );
    }
}

/// The chart grants Instances alone.
fn a_key_that_cannot_be_written_leaves_the_claim_as_it_was(
    lab: &Lab,
    fleet: &Fleet,
    start: &dyn Fn(&str, Value, Value) -> String,
) {
    let target = fleet.publish_template(
        &Change::RenamedKey
            .template()
            .replace("\n  network:", "\n  firewall:"),
    );
    let entries =
        json!([{"from": "instance", "to": "database"}, {"from": "network", "to": "firewall"}]);
    // So slow that Crossplane always copies the claim's fence to the composite before that is resumed.
    let controller = start_as_installed(lab, &["--qps=12"]);
    let run = start(
        "refused",
        json!({"name": target.name}),
        json!({"moved": entries}),
    );
    let is_held = |promotion: &Value| {
        promotion["status"]["reason"] == "Inaccessible"
            && text(&promotion["status"]["message"])
                .contains("cannot patch resource \"networkrules\"")
    };
    lab.wait_until("the canary to be held", || {
        lab.promotions(&run).iter().any(is_held)
    });
    lab.delete(&Ref::revroll("RevisionRollout", &run));
    lab.wait_gone(&Ref::revroll("RevisionRollout", &run));
    kill(lab, controller);
}

/// As a controller that died after its first key would leave it, had someone then chosen a third revision.
fn a_composite_that_cannot_be_resumed_stays_paused_and_says_so(
    lab: &Lab,
    fleet: &Fleet,
    claim: &Ref,
    renamed: &Revision,
) {
    let (composite, instance) = (
        fleet.composite(claim),
        fleet.resources(claim).remove("instance").unwrap(),
    );
    let ([_, from], xr) = (place(fleet, claim), Ref::of(&composite));
    let object = json!({"apiVersion": instance["apiVersion"], "kind": "Instance", "name": instance["metadata"]["name"], "uid": instance["metadata"]["uid"]});
    let journal = json!({
        "stage": "Rewriting", "since": "2026-01-01T00:00:00Z", "composite": composite["metadata"]["uid"], "promotion": "gone",
        "from": from, "to": renamed.name, "generations": [0, 0], "keys": [{"object": object, "from": "instance", "to": "database"}],
    });
    lab.patch(
        &xr,
        annotations(
            json!({"crossplane.io/paused": "true", "revroll.dev/rekeying": journal.to_string()}),
        ),
    );
    lab.wait_for(&xr, "a pause", |xr| {
        condition(xr, "Synced")["reason"] == "ReconcilePaused"
    });
    lab.patch(
        &Ref::of(&instance),
        annotations(json!({"crossplane.io/composition-resource-name": "database"})),
    );
    let pin = |revision: &str| {
        let patch = fleet.machinery(json!({"compositionRevisionRef": {"name": revision}}));
        lab.patch(
            claim,
            merged(
                patch,
                annotations(json!({"revroll.dev/keys-fit": revision})),
            ),
        )
    };
    pin(&fleet.publish(Change::Good).name);

    let controller = start_as_installed(lab, &[]);
    let metrics = format!("http://{}/metrics", controller.address);
    lab.wait_until("the gauge", || {
        http_get(&metrics)
            .unwrap()
            .1
            .contains(r#"revroll_composites_left_paused{composition="kills"} 1"#)
    });
    assert_says(
        lab.revroll(&["doctor"]).stdout,
        "left paused while their keys were moved",
    );
    let lifted = lab.try_patch(&xr, annotations(json!({"crossplane.io/paused": null})));
    assert_says(
        format!("{:#}", lifted.unwrap_err()),
        "resuming it now may delete them",
    );
    pin(&from);
    // The test paused it under its own name, as an owner would.
    let closed = lab.wait_for(&xr, "the journal to go", |xr| {
        xr["metadata"]["annotations"]["revroll.dev/rekeying"].is_null()
    });
    assert_eq!(
        closed["metadata"]["annotations"]["crossplane.io/paused"],
        "true"
    );
    lab.patch(&xr, annotations(json!({"crossplane.io/paused": null})));
    lab.wait_for(&xr, "a pass", |xr| {
        condition(xr, "Synced")["status"] == "True"
    });
}
