//! A run from its creation to its end: layouts, invalid specs, the lock, steering and deletion.

use crate::{runs::*, support::*};

fn one_cohort(mut cohort: Value) -> Value {
    cohort["name"] = json!("all");
    json!({"cohorts": [cohort]})
}

#[test]
fn every_layout_moves_and_kubectl_can_wait_for_it() {
    let lab = Lab::shared();
    let layouts = [
        Layout::Claim,
        Layout::LegacyComposite,
        Layout::Namespaced,
        Layout::Cluster,
    ];
    let count = if lab.options().crossplane == Version::V2 {
        4
    } else {
        2
    };
    for (index, layout) in layouts.into_iter().take(count).enumerate() {
        let fleet = lab.fleet_with(
            &format!("moves{index}"),
            FleetOptions {
                layout,
                ..FleetOptions::default()
            },
        );
        let claim = &fleet.populate(Claim::sample(1))[0];
        let run = Run::start(
            &fleet,
            "r2",
            &fleet.publish(Change::Good),
            json!({"cohorts": null}),
        );
        lab.kubectl(&[
            "wait",
            "--for=condition=Converged",
            "--timeout=180s",
            &format!("rr/{}", run.name),
        ])
        .success();

        assert_eq!(
            fleet.resources(claim)["instance"]["status"]["atProvider"]["backupRetentionDays"],
            14
        );
        let promotion = run.promotion(claim);
        assert_eq!(
            (&promotion["phase"], &promotion["previous"]["revision"]),
            (&json!("Verified"), &json!(1))
        );
        let table = lab
            .kubectl(&[
                "get",
                "cpr",
                "-l",
                &format!("revroll.dev/rollout={}", run.name),
            ])
            .success()
            .stdout;
        assert!(
            table.contains("COHORT") && table.contains("Verified"),
            "{table}"
        );
    }
}

#[test]
fn an_automatic_claim_is_pinned_before_it_moves() {
    let lab = Lab::shared();
    let fleet = lab.fleet("two-step");
    let (good, _newest) = (fleet.publish(Change::Good), fleet.publish(Change::Cosmetic));
    let claim = &fleet.populate([Claim::new("db").automatic()])[0];
    Run::start(&fleet, "back", &good, one_cohort(json!({}))).wait("Completed");

    assert_eq!(fleet.history(claim), [3, 2]);
    let stored = lab.get(claim);
    assert_eq!(stored["spec"]["compositionUpdatePolicy"], "Manual");
    assert_eq!(
        stored["metadata"]["annotations"]["revroll.dev/pinned-from"],
        "Automatic"
    );
}

#[test]
fn claims_that_jumped_halt_the_run_unless_it_adopts_them() {
    let fleet = Lab::shared().fleet("jumped");
    let claim = &fleet.populate([Claim::new("db").automatic()])[0];
    let target = fleet.publish(Change::Good);
    fleet.wait_observed(claim, 2);
    let run = Run::start(&fleet, "r2", &target, one_cohort(json!({})));
    assert_eq!(run.wait("Halted")["halt"]["reason"], "Escaped");
    run.until("one escaped claim", |status| status["escaped"] == 1);

    let adopting = Run::start(
        &fleet,
        "adopt",
        &target,
        json!({"cohorts": null, "adopt": true, "supersedes": run.name}),
    );
    let status = adopting.wait("Completed");
    assert_eq!(
        (&status["counts"]["verified"], &status["escaped"]),
        (&json!(1), &json!(0))
    );

    let next = fleet.publish(Change::Cosmetic);
    fleet.wait_observed(claim, 3);
    let again = Run::start(&fleet, "r3", &next, one_cohort(json!({})));
    assert_eq!(again.wait("Halted")["halt"]["reason"], "Escaped");
    crate::runs::paste_run(&again, "retry --adopt").verifies(1);
}

#[test]
fn an_invalid_run_is_refused_or_stalls_and_names_the_field() {
    let lab = Lab::shared();
    lab.controller();
    let (fleet, other) = (lab.fleet("invalid"), lab.fleet("invalid-other"));
    let claim = &fleet.populate(Claim::sample(1))[0];
    fleet.publish(Change::Good);
    let foreign = json!({"target": {"revision": null, "name": other.revisions()[0].name}});
    let cases = [
        (json!({"composition": "nowhere"}), "spec.composition"),
        (json!({"target": {"revision": 7}}), "spec.target.revision"),
        (foreign, "spec.target.name"),
        (
            json!({"target": {"revision": null, "before": "nothing"}}),
            "spec.target.before",
        ),
        (json!({"target": {"name": "both"}}), "spec.target"),
        (
            json!({"conflicts": [{"name": "typo", "when": "has(claim.spec"}]}),
            "spec.conflicts[0].when",
        ),
        (
            json!({"cohorts": [{"name": "twice"}, {"name": "twice"}]}),
            "spec.cohorts",
        ),
        (json!({"timeout": "-5m"}), "spec.timeout"),
        (json!({"errorGrace": "99999d"}), "99999d"),
        (
            json!({"windows": [{"schedule": "0 2 * * *", "duration": "1h", "timeZone": "Nowhere"}]}),
            "spec.windows[0]",
        ),
    ];
    for (index, (spec, field)) in cases.into_iter().enumerate() {
        let message = match lab.try_apply_object(&Run::object(
            &fleet,
            &index.to_string(),
            json!({"revision": 2}),
            spec,
        )) {
            Err(refusal) => format!("{refusal:#}"),
            Ok(run) => {
                let stalled = lab.wait_for(&Ref::of(&run), field, |run| {
                    condition(run, "Stalled")["status"] == "True"
                });
                lab.delete(&Ref::of(&run));
                text(&condition(&stalled, "Stalled")["message"]).to_owned()
            }
        };
        assert!(message.contains(field), "{field}: {message}");
    }
    assert_eq!(fleet.history(claim), [1]);
}

#[test]
fn a_run_may_come_before_its_revision_and_be_suspended_but_not_edited() {
    let lab = Lab::shared();
    lab.controller();
    let fleet = lab.fleet("early");
    let claims = fleet.populate(Claim::sample(2));
    let object = Run::object(
        &fleet,
        "next",
        json!({"matchLabels": {"release": "next"}}),
        json!({"suspend": true}),
    );
    let run = Run::named(text(&lab.apply_object(&object)["metadata"]["name"]));
    run.waiting_for("Target");

    let mut composition = fleet.composition_for(&Change::Good.template());
    composition["metadata"]["labels"] = json!({"release": "next"});
    fleet.publish_object(composition);
    assert_eq!(run.waiting_for("Resume")["counts"]["pending"], 2);
    assert_eq!(revisions(&fleet, &claims), [1, 1]);
    let edit = lab.try_patch(&run.reference(), json!({"spec": {"timeout": "1s"}}));
    assert!(format!("{:#}", edit.unwrap_err()).contains("timeout cannot be edited"));

    let late = fleet.populate([Claim::new("late")]).remove(0);
    run.until("the late claim", |status| {
        status["cohorts"][1]["counts"]["total"] == 2
    });
    run.command("resume", &[]).success();
    assert_eq!(run.wait("Completed")["counts"]["verified"], 3);
    assert_eq!(fleet.desired(&late), Some(2));
}

#[test]
fn an_abort_ends_a_soak_and_frees_the_lock_and_a_retry_verifies_in_place() {
    let fleet = Lab::shared().fleet("aborted");
    let claims = fleet.populate(Claim::sample(2));
    let target = fleet.publish(Change::Good);
    let run = Run::start(&fleet, "slow", &target, one_cohort(json!({"soak": "1h"})));
    Lab::shared().wait_until("the soak", || {
        run.promotion(&claims[0])["convergedAt"].is_string()
    });
    let next = Run::start(&fleet, "quick", &target, one_cohort(json!({"soak": "1s"})));
    next.waiting_for("Lock");

    run.command("abort", &[]).success();
    assert_eq!(run.wait("Aborted")["holdouts"][0]["count"], 2);
    assert_eq!(next.wait("Completed")["counts"]["verified"], 2);
    let kept = next.promotion(&claims[0]);
    assert_eq!(
        (&kept["previous"]["revision"], &kept["writes"]),
        (&json!(1), &Value::Null)
    );
}

#[test]
fn deleting_a_halted_run_does_not_lift_its_halt() {
    let lab = Lab::shared();
    let fleet = lab.fleet("deleted");
    let claim = &fleet.populate([Claim::new("db")])[0];
    let target = fleet.publish(Change::Good);
    let halted = Run::start(&fleet, "no-canary", &target, json!({}));
    assert_eq!(halted.wait("Halted")["halt"]["reason"], "EmptyCohort");
    lab.delete(&halted.reference());
    lab.wait_gone(&halted.reference());

    let next = Run::start(&fleet, "next", &target, one_cohort(json!({"soak": "1h"})));
    assert!(text(&next.waiting_for("Lock")["waitingFor"]["message"]).contains("was deleted"));
    halted.command("abort", &[]).success();
    next.wait_promotion(claim, "Verifying");

    lab.delete(&next.reference());
    lab.wait_gone(&next.reference());
    assert_eq!(fleet.desired(claim), Some(2));
    let lock = Ref::new("coordination.k8s.io/v1", "Lease", "revroll-lock-deleted")
        .within("revroll-system");
    assert_eq!(lab.get(&lock)["spec"]["holderIdentity"], Value::Null);
}

#[test]
fn a_claim_that_never_converges_fails_at_its_deadline() {
    let fleet = Lab::shared().fleet("deadline");
    let claims = fleet.populate(Claim::sample(2));
    fleet.provider(Behaviour {
        delay: std::time::Duration::from_secs(600),
        ..Behaviour::default()
    });
    let status = Run::start(
        &fleet,
        "r2",
        &fleet.publish(Change::Good),
        json!({"timeout": "3s"}),
    )
    .wait("Halted");
    assert!(
        text(&status["halt"]["message"]).contains("within 3s"),
        "{status}"
    );
    assert_eq!(revisions(&fleet, &claims), [2, 1]);
}
