//! Claims that come, go or are held while a run lasts.

use revroll_lab::{Change, Claim};
use serde_json::json;

use super::*;
use crate::{pair::assert_says, runs::revisions};

const HOLD: &str = "revroll.dev/hold";

fn cohort_of(run: &Run, claim: &Ref) -> Value {
    let promotions = Lab::shared().promotions(&run.name);
    promotions
        .into_iter()
        .find(|it| it["spec"]["claim"]["name"] == claim.name)
        .unwrap()["spec"]["cohort"]
        .take()
}

#[test]
fn a_released_holdout_joins_the_last_cohort_and_no_earlier_approval_covers_it() {
    let pair = stores("o-rejoin");
    let third = pair
        .fleet
        .populate([Claim::new("third").label("env", "staging")])
        .remove(0);
    let (prod, target) = (&pair.claims[1], pair.fleet.publish_template(&store("b")));
    annotate(prod, HOLD, Some("sale"));
    let cohorts = json!([
        {"name": "early", "selector": {"matchExpressions": [{"key": "env", "operator": "In", "values": ["sandbox", "prod"]}]}, "approval": "Required"},
        {"name": "last", "soak": "5s"},
    ]);
    let run = pair.start(&target, json!({"cohorts": cohorts}));
    run.waiting_for("Approval");
    paste(&run, "approve");
    await_soak(&run, &third);
    annotate(prod, HOLD, None);
    assert_eq!(run.waiting_for("Approval")["waitingFor"]["subject"], "last");
    assert_eq!(
        (cohort_of(&run, prod), pair.fleet.desired(prod)),
        (json!("last"), Some(1))
    );
    assert_says(paste(&run, "approve"), "o-rejoin/db-1");
    run.verifies(3);
}

#[test]
fn a_canary_that_drops_out_is_waited_for_until_another_can_stand_in() {
    let pair = stores("o-stand-in");
    let run = pair.start(
        &pair.fleet.publish_template(&store("b")),
        json!({"suspend": true}),
    );
    run.waiting_for("Resume");
    annotate(&pair.claims[0], HOLD, Some("demo"));
    paste(&run, "resume");
    run.waiting_for("Candidate");
    assert_says(
        paste(&run, "holdouts"),
        "revroll release database.o-stand-in.example.org/db-0 -n o-stand-in",
    );
    assert_eq!(revisions(&pair.fleet, &pair.claims), [1, 1]);

    pair.lab.patch(
        &pair.claims[1],
        json!({"metadata": {"labels": {"env": "sandbox"}}}),
    );
    run.verifies(1);
    assert_eq!(cohort_of(&run, &pair.claims[1]), "canary");
}

#[test]
fn doctor_names_what_would_stall_a_run_and_its_fixes_clear_that() {
    let pair = stores("o-doctor");
    annotate(&pair.claims[0], "revroll.dev/window", Some("saturdays"));
    annotate(&pair.claims[1], "revroll.dev/hold-until", Some("soon"));
    let canary =
        json!([{"name": "canary", "selector": {"matchLabels": {"env": "lab"}}}, {"name": "rest"}]);
    let spec = json!({"template": {"cohorts": canary}});
    let policy = pair.lab.apply_object(&json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RolloutPolicy", "metadata": {"name": "o-doctor"}, "spec": spec}));
    let stalls = || {
        let mut checks = pair.lab.revroll(&["doctor", "-o", "json"]).json()["checks"]
            .as_array()
            .unwrap()
            .clone();
        checks.retain(|check| {
            check["topic"] == "stalls" && check["message"].to_string().contains("o-doctor")
        });
        checks
    };
    let found = stalls();
    for words in [
        "a window that cannot be read",
        "until a time that cannot be read",
        "the cohort canary of the policy o-doctor",
    ] {
        assert_says(json!(found), words);
    }
    for fix in found
        .iter()
        .map(|check| check["fix"].as_str().unwrap())
        .filter(|fix| fix.contains("o-doctor"))
    {
        Output::of(&mut pair.lab.shell(fix)).success();
    }
    pair.lab.delete(&Ref::of(&policy));
    assert!(!json!(stalls()).to_string().contains("cannot be read"));
}

#[test]
fn a_new_claim_with_no_tables_is_no_evidence_for_or_against_the_revision() {
    for (name, change, phase) in [
        ("o-new", Change::Good, "Completed"),
        ("o-new-bad", Change::BrokenNetwork, "Halted"),
    ] {
        let pair = databases(name);
        pair.claims.iter().for_each(|claim| {
            drop(
                pair.fleet
                    .sql(claim, "create table migrations (id int)")
                    .unwrap(),
            )
        });
        let gates = json!([{"name": "login", "connectivity": {"postgres": {"query": "select count(*) from migrations"}}}]);
        let run = pair.start(
            &pair.fleet.publish(change),
            json!({"gates": gates, "errorGrace": "3s", "suspend": true}),
        );
        run.waiting_for("Resume");
        let new = pair.fleet.create(Claim::new("new"));
        run.until("the new claim", |status| status["counts"]["total"] == 3);
        run.command("resume", &[]).success();
        let status = run.wait(phase);
        if change == Change::Good {
            assert_says(
                &run.promotion(&new)["message"],
                "it is new and has never worked",
            );
            assert_eq!(status["counts"]["verified"], 2);
        } else {
            pair.halts_at_canary(&run);
        }
    }
}

#[test]
fn the_lock_is_free_after_a_run_is_deleted_in_its_soak_and_each_wait_names_its_way_on() {
    let pair = stores("o-waits");
    let target = pair.fleet.publish_template(&store("b"));
    let first = pair.start(&target, json!({"cohorts": soaking("5m")}));
    await_soak(&first, &pair.claims[0]);
    let closed = json!([{"kind": "Allow", "schedule": "0 0 29 2 *", "duration": "1m"}]);
    let next = Run::start(
        &pair.fleet,
        "next",
        &target,
        json!({"windows": closed, "requirePolicy": true, "gates": []}),
    );
    next.waiting_for("Policy");
    paste(&next, "init");
    assert_eq!(
        next.waiting_for("Lock")["waitingFor"]["subject"],
        first.name
    );
    assert_says(paste(&next, "kubectl get"), &first.name);

    pair.lab.delete(&first.reference());
    next.waiting_for("Window");
    paste_run(&next, "--override-windows").verifies(2);

    let early = Run::object(
        &pair.fleet,
        "early",
        json!({"matchLabels": {"release": "next"}}),
        json!({}),
    );
    let early = Run::named(
        pair.lab.apply_object(&early)["metadata"]["name"]
            .as_str()
            .unwrap(),
    );
    early.waiting_for("Target");
    assert_says(paste(&early, "kubectl get"), &target.name);
    paste(&early, "abort");
    early.wait("Aborted");
}
