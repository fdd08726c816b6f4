//! An owner edits or pauses a claim that a run is about to move, or has moved.

use revroll_lab::{Behaviour, Change, Layout};
use serde_json::json;

use super::*;
use crate::{
    checks::follow_up,
    manifests::delay,
    pair::{assert_says, together},
    runs::{event, revisions},
};

#[test]
fn edits_before_the_turn_during_the_move_and_in_the_soak_are_planned_and_verified_again() {
    let pair = stores("o-edits");
    let [canary, other] = [&pair.claims[0], &pair.claims[1]];
    pair.fleet.provider(delay(1));
    let spec = json!({"cohorts": soaking("6s"), "onFailure": "RollBack"});
    let run = pair.start(&pair.fleet.publish_template(&store("b")), spec);
    run.wait_promotion(canary, "Verifying");
    set(canary, json!({"size": 2, "extra": true}));
    set(other, json!({"size": 5, "extra": true}));
    pair.lab.wait_until("the new plan", || {
        run.promotion(canary)["plan"]["count"] == 2
    });
    await_soak(&run, canary);
    let first = run.promotion(canary)["convergedAt"].clone();
    set(canary, json!({"size": 3, "extra": null}));

    run.verifies(2);
    let verified = run.promotion(canary);
    assert!(crate::runs::time(&verified["convergedAt"]) > crate::runs::time(&first));
    assert_eq!(
        (
            &verified["plan"]["count"],
            &verified["plan"]["rollback"]["verdict"]
        ),
        (&json!(1), &json!("Safe"))
    );
    assert_eq!(run.promotion(other)["plan"]["count"], 2);
    follow_up(&run, "rollback", &[]).verifies(2);
}

#[test]
fn an_edit_that_leaves_the_plan_as_it_was_and_a_changed_requirement_blame_nothing() {
    let require =
        "require: {colour: {apiVersion: v1, kind: ConfigMap, name: colour, namespace: o-around}}\n";
    let painted = |tier: &str| {
        store(&format!(
            "{tier}, colour: \"{{{{ required.colour[0].data.name }}}}\""
        )) + require
    };
    let lab = Lab::shared();
    lab.namespace("o-around");
    let paint = |name: &str| {
        lab.apply_object(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "colour", "namespace": "o-around"}, "data": {"name": name}}))
    };
    paint("red");
    let pair = Pair::templated(
        Layout::Namespaced,
        "o-around",
        Behaviour::default(),
        painted("a"),
    );
    let run = pair.start(
        &pair.fleet.publish_template(&painted("b")),
        json!({"cohorts": soaking("5s")}),
    );
    await_soak(&run, &pair.claims[0]);
    set(&pair.claims[1], json!({"size": 9}));
    paint("blue");
    // Crossplane would otherwise see it only at its next poll.
    pair.claims
        .iter()
        .for_each(|claim| annotate(claim, "crossplane.io/poke", Some("1")));
    run.verifies(2);
}

#[test]
fn an_edit_does_not_cover_for_what_only_the_target_does() {
    let is_reported = "(observed.files.status.conditions or []) | selectattr('observedGeneration', 'gt', 2) | list";
    let surprising = store(&format!(
        "b {{% if {is_reported} %}}, public: true {{% endif %}}"
    ));
    let pair = stores("o-surprise");
    let run = pair.start(
        &pair.fleet.publish_template(&surprising),
        json!({"cohorts": soaking("5m")}),
    );
    await_soak(&run, &pair.claims[0]);
    set(&pair.claims[0], json!({"size": 2}));
    let failed = pair.halts_at_canary(&run);
    assert_eq!(failed["reason"], "UnexpectedDiff");
    assert_says(&failed["message"], "public changed to true");
    assert!(!failed["message"].to_string().contains("size"), "{failed}");

    let again = paste_run(&run, "retry o-");
    assert_eq!(again.wait("Halted")["halt"]["reason"], "UnexpectedDiff");
    await_soak(&paste_run(&again, "retry --adopt"), &pair.claims[0]);
}

#[test]
fn a_bad_revision_that_meets_an_edit_and_a_pause_still_halts_at_one_claim() {
    let pair = databases("o-bad-edit");
    let canary = &pair.claims[0];
    let run = pair.start(
        &pair.fleet.publish(Change::BrokenNetwork),
        json!({"gates": login(), "errorGrace": "5s"}),
    );
    run.wait_promotion(canary, "Verifying");
    set(canary, json!({"networkPolicy": {"cidrs": ["10.9.0.0/16"]}}));
    annotate(canary, "crossplane.io/paused", Some("true"));
    run.waiting_for("Owner");
    annotate(canary, "crossplane.io/paused", None);
    assert_eq!(pair.halts_at_canary(&run)["gate"], "login");

    // The edit is no obstacle to going back.
    paste_run(&run, "rollback").verifies(1);
}

#[test]
fn a_run_that_halted_for_another_cause_completes_after_an_edit() {
    let pair = stores("o-retry");
    pair.fleet.provider(Behaviour {
        failure: Some("maintenance".into()),
        ..Behaviour::default()
    });
    let run = pair.start(
        &pair.fleet.publish_template(&store("b")),
        json!({"errorGrace": "3s"}),
    );
    pair.halts_at_canary(&run);
    pair.fleet.provider(Behaviour::default());
    set(&pair.claims[0], json!({"size": 4, "extra": true}));
    paste_run(&run, "revroll retry").verifies(2);
}

#[test]
fn a_pause_in_the_soak_keeps_the_slot_raises_an_alert_and_ends_with_the_printed_command() {
    let pair = stores("o-pause");
    let canary = &pair.claims[0];
    let spec = json!({"cohorts": soaking("4s"), "timeout": "12s", "errorGrace": "1s", "onFailure": "RollBack"});
    let run = pair.start(&pair.fleet.publish_template(&store("b")), spec);
    await_soak(&run, canary);
    annotate(canary, "crossplane.io/paused", Some("true"));
    assert_eq!(
        run.waiting_for("Owner")["waitingFor"]["subject"],
        "o-pause/db-0"
    );
    assert_says(
        event(&run.reference(), "NeedsAttention"),
        "o-pause/db-0: its owner has paused it",
    );
    assert_eq!(run.command("status", &[]).code, 3);
    assert_says(pair.lab.revroll(&["doctor"]).stdout, "o-pause-r2 is stuck");
    assert_eq!(revisions(&pair.fleet, &pair.claims), [2, 1]);

    paste(&run, "kubectl annotate");
    run.verifies(2);
}

#[test]
fn an_edit_that_breaks_a_working_claim_waits_for_its_owner_and_can_be_skipped() {
    let pair = databases("o-breaks");
    let cohorts = json!([{"name": "all", "soak": "4s"}]);
    let run = pair.start(
        &pair.fleet.publish(Change::Good),
        together(json!({"cohorts": cohorts, "errorGrace": "2s", "onFailure": "RollBack"})),
    );
    await_soak(&run, &pair.claims[0]);
    set(&pair.claims[0], json!({"engineVersion": "14"}));
    assert_says(
        &run.waiting_for("Owner")["waitingFor"]["message"],
        "cannot go down",
    );
    assert_eq!(revisions(&pair.fleet, &pair.claims), [2, 1]);

    paste(&run, "skip");
    let status = run.wait("Completed");
    assert_eq!(
        (
            &status["counts"]["verified"],
            &status["holdouts"][0]["reason"]
        ),
        (&json!(1), &json!("Skipped"))
    );
    assert_says(
        pair.lab
            .revroll(&["skip", &run.name, "o-breaks/db-1"])
            .stderr,
        "Completed",
    );
}
