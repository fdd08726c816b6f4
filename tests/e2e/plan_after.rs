//! A run is held to its plan: before the move, after it, and on the way back.

use crate::{
    plan::{BUCKET, Bench, another, bucket},
    runs::Run,
    support::*,
};

impl Bench {
    /// Publishes the template and starts a run to it. Returns the run's name.
    fn start(&self, template: &str, mut spec: Value) -> String {
        spec["target"] = json!({"name": self.fleet.publish_template(template).name});
        self.lab.controller();
        Ref::of(&self.lab.apply_object(&self.run("forth", spec))).name
    }

    fn status_in(&self, run: &str) -> Value {
        self.lab.promotions(run).pop().unwrap_or_default()["status"].take()
    }

    fn roll_back(&self, run: &str) -> String {
        self.lab
            .revroll(&["rollback", run])
            .success()
            .stdout
            .trim()
            .to_owned()
    }
}

#[test]
fn a_staged_move_is_verified_whole_and_a_deletion_only_once_it_is_done() {
    let bench = Bench::of_one("whole", &format!("{BUCKET}{}", another("old", "size: 1")));
    let (lab, old) = (bench.lab, bench.resource("old"));
    lab.patch(
        &old,
        json!({"metadata": {"finalizers": ["example.org/slow"]}}),
    );
    let follower = another("policy", "key: '{{ observed.key.metadata.uid }}'");
    let staged = format!(
        "{}{}{{% if observed.key.status.atProvider %}}\n{follower}{{% endif %}}",
        bucket("tier: warm"),
        another("key", "bits: 256")
    );
    let allow = json!([{"action": "Create"}, {"resource": "data"}, {"resource": "old", "action": "Delete"}]);
    let run = bench.start(
        &staged,
        json!({"errorGrace": "10m", "gates": [{"name": "diff", "providerDiff": {"allow": allow}}]}),
    );

    lab.wait_for(&old, "its provider to let go", |old| {
        old["metadata"]["finalizers"] == json!(["example.org/slow"])
            && old["metadata"]["deletionTimestamp"].is_string()
    });
    let stuck = json!({"type": "Synced", "status": "False", "reason": "ReconcileError", "message": "not empty", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    lab.patch_status(&old, json!({"status": {"conditions": [stuck]}}));
    lab.wait_until("the deletion to be awaited", || {
        bench
            .status_in(&run)
            .to_string()
            .contains("cannot be deleted: not empty")
    });
    lab.patch(&old, json!({"metadata": {"finalizers": null}}));
    lab.wait_for_phase(&run, "Completed");
    let plan = &bench.status_in(&run)["plan"];
    assert_eq!(
        (
            &plan["count"],
            &plan["method"],
            &plan["rollback"]["verdict"]
        ),
        (&json!(4), &json!("ServerDryRun"), &json!("Unsafe"))
    );
    assert!(
        plan["changes"]
            .as_array()
            .unwrap()
            .iter()
            .all(|change| change["evidence"] == "Observed"),
        "{plan}"
    );
}

#[test]
fn a_change_that_the_plan_did_not_predict_fails_the_claim() {
    let bench = Bench::of_one("surprise", &bucket("tier: cold, public: false"));
    // The second field follows from something that only the real move brings about.
    let template = bucket(
        "tier: warm, public: {{ 'true' if observed.data.metadata.generation > 1 else 'false' }}",
    );
    let run = bench.start(
        &template,
        json!({"cohorts": [{"name": "all", "soak": "2s"}]}),
    );
    bench.lab.wait_for_phase(&run, "Halted");
    let status = bench.status_in(&run);
    assert_eq!(
        (&status["reason"], &status["gate"]),
        (&json!("UnexpectedDiff"), &json!("provider-diff")),
        "{status}"
    );
    assert!(
        status["message"]
            .to_string()
            .contains("data spec.forProvider.public changed to true"),
        "{status}"
    );
}

#[test]
fn a_rollback_reports_what_did_not_come_back_with_its_patch() {
    let bench = Bench::of_one("lingers", BUCKET);
    let (lab, data) = (bench.lab, bench.resource("data"));
    let run = bench.start(&bucket("tier: warm, days: 14"), json!({}));
    lab.wait_for_phase(&run, "Completed");
    assert_eq!(bench.status_in(&run)["plan"]["rollback"]["verdict"], "Safe");
    // As a provider that late-initialises does, another manager comes to own the field too.
    let mut shared = data.stub();
    shared["spec"] = json!({"forProvider": {"days": 14}});
    let file = lab.write("lingers.json", shared.to_string());
    lab.kubectl(&[
        "apply",
        "--server-side",
        "--field-manager=provider",
        "-f",
        &file,
    ])
    .success();

    let back = bench.roll_back(&run);
    lab.wait_for_phase(&back, "Completed");
    assert_eq!(
        lab.get(&data)["spec"]["forProvider"],
        json!({"tier": "cold", "days": 14})
    );
    let left = &bench.status_in(&back)["plan"]["notRestored"];
    assert!(
        left.as_array().unwrap().len() == 1
            && left[0]["message"].to_string().contains("days is still 14"),
        "{left}"
    );
    let shown = lab.revroll(&["status", &back]).stdout;
    assert!(
        shown.contains(&format!(
            "kubectl patch bucket.db.lab.example.org {}",
            data.name
        )),
        "{shown}"
    );
}

#[test]
fn a_rollback_finds_a_renumbered_revision_and_never_refers_to_a_deleted_one() {
    let bench = Bench::of_one("renumbered", BUCKET);
    let (lab, fleet, claim) = (bench.lab, &bench.fleet, &bench.claims[0]);
    let carry = |suffix: &str, target: &Revision| {
        let run = Run::start(fleet, suffix, target, json!({"cohorts": [{"name": "all"}]}));
        run.wait("Completed");
        run
    };
    let on = || fleet.composite(claim)["spec"]["compositionRevisionRef"]["name"].take();
    let warm = fleet.publish_object(fleet.composition_for(&bucket("tier: warm")));
    carry("warm", &warm);
    let hot = carry("hot", &fleet.publish_template(&bucket("tier: hot")));
    let reverted = fleet.publish_object(fleet.composition_for(&bucket("tier: warm")));
    assert_eq!(
        (&reverted.name, warm.number, reverted.number),
        (&warm.name, 2, 4)
    );
    lab.wait_for_phase(&bench.roll_back(&hot.name), "Completed");
    assert_eq!(on(), warm.name);

    let last = fleet.publish_template(&bucket("tier: frozen"));
    let frozen = carry("frozen", &last);
    lab.delete(&warm.reference());
    lab.wait_gone(&warm.reference());
    let held = lab
        .revroll(&[
            "rollback",
            &frozen.name,
            "--allow-unsafe",
            "renumbered/db-0",
        ])
        .success()
        .stdout;
    let status = Run::named(&held).wait_promotion(claim, "Held");
    assert!(
        status["reason"] == "RollbackUnsafe"
            && status["message"].to_string().contains("was deleted"),
        "{status}"
    );
    assert_eq!(on(), last.name);
}

#[test]
fn an_unsafe_rollback_is_held_unless_the_claim_is_named() {
    let bench = Bench::of_one("one-way", &bucket("engineVersion: '15'"));
    let allow = json!([{"path": "spec.forProvider.engineVersion", "action": "Update"}]);
    let run = bench.start(
        &bucket("engineVersion: '16'"),
        json!({"gates": [{"name": "diff", "providerDiff": {"allow": allow}}]}),
    );
    bench.lab.wait_for_phase(&run, "Completed");

    let held = bench.roll_back(&run);
    bench.lab.wait_for_phase(&held, "Completed");
    let status = bench.status_in(&held);
    assert!(
        status["reason"] == "RollbackUnsafe"
            && status["message"].to_string().contains("engineVersion"),
        "{status}"
    );
    assert_eq!(bench.fleet.desired(&bench.claims[0]), Some(2));

    let named = bench
        .lab
        .revroll(&["rollback", &run, "--allow-unsafe", "one-way/db-0"])
        .success()
        .stdout;
    bench.lab.wait_for_phase(named.trim(), "Completed");
    assert_eq!(
        bench.lab.get(&bench.resource("data"))["spec"]["forProvider"]["engineVersion"],
        "15"
    );
}

#[test]
fn a_claim_whose_changes_differ_at_its_turn_is_held_and_an_edited_target_halts() {
    let bench = Bench::new("stays-true", Layout::Claim, BUCKET, Claim::sample(3));
    let lab = bench.lab;
    let cohorts = json!([{"name": "first", "size": 2, "approval": "Required"}, {"name": "rest", "approval": "Required"}]);
    let run = Run::named(&bench.start(
        &bucket("tier: {{ params.tier or 'warm' }}"),
        json!({"cohorts": cohorts}),
    ));
    run.waiting_for("Approval");
    lab.patch(
        &bench.claims[0],
        json!({"spec": {"parameters": {"tier": "hot"}}}),
    );
    lab.wait_until("the edit to reach the XR", || {
        bench.fleet.composite(&bench.claims[0])["spec"]["parameters"]["tier"] == "hot"
    });
    run.command("approve", &[]).success();
    assert_eq!(
        run.wait_promotion(&bench.claims[0], "Held")["reason"],
        "PlanChanged"
    );
    run.wait_promotion(&bench.claims[1], "Verified");

    let target = run.waiting_for("Approval")["target"]["name"].take();
    let revision = Ref::new(
        "apiextensions.crossplane.io/v1",
        "CompositionRevision",
        target.as_str().unwrap(),
    );
    lab.patch(
        &revision,
        json!({"spec": {"pipeline": [bench.fleet.step("render", &bucket("tier: lukewarm"))]}}),
    );
    run.command("approve", &[]);
    assert_eq!(run.wait("Halted")["halt"]["reason"], "TargetChanged");
    assert_eq!(
        bench
            .claims
            .iter()
            .map(|claim| bench.fleet.desired(claim).unwrap())
            .collect::<Vec<i64>>(),
        [1, 2, 1]
    );
}

#[test]
fn a_new_function_package_halts_the_run() {
    let bench = Bench::of_one("repacked", BUCKET);
    let function = bench.own_function(&bench.lab_endpoint());
    let target = bench
        .fleet
        .publish_object(bench.through_own_function(&bucket("tier: warm")));
    let run = Run::start(
        &bench.fleet,
        "forth",
        &target,
        json!({"cohorts": [{"name": "all", "approval": "Required"}]}),
    );
    run.waiting_for("Approval");
    bench.lab.patch(
        &function,
        json!({"spec": {"image": "registry.example.org/lab/repacked:v2.0.0"}}),
    );
    run.command("approve", &[]);
    let halt = &run.wait("Halted")["halt"];
    assert!(
        halt["reason"] == "TargetChanged" && halt["message"].to_string().contains("v2.0.0"),
        "{halt}"
    );
    assert_eq!(bench.fleet.desired(&bench.claims[0]), Some(1));

    let again = crate::runs::paste_run(&run, "revroll retry");
    again.waiting_for("Approval");
    crate::runs::paste(&again, "approve");
    again.verifies(1);
}
