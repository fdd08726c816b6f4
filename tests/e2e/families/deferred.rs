//! RDS changes that wait for the maintenance window, which in the lab is days away.

use super::*;

fn upgraded() -> Value {
    database(json!({"engineVersion": "15.7", "applyImmediately": false}))
}

fn resized() -> Value {
    database(json!({"instanceClass": "db.t4g.large"}))
}

/// Waits until the cloud has put off a change of this claim, and returns its Instance.
fn pending(pair: &Pair, claim: &Ref) -> Value {
    let db = pair.resource(claim, "db");
    pair.lab.wait_until("a pending change", || {
        pair.lab.aws().pending(&db) != json!({})
    });
    db
}

#[test]
fn an_upgrade_that_the_timeout_cannot_cover_blocks_the_plan() {
    let pair = Pair::new("f-deferred", database(json!({"applyImmediately": false})));
    let target = pair.publish(upgraded());
    assert_says(
        pair.is_blocked(&pair.start(&target, json!({}))),
        "onDeferred",
    );
    let note = pair.expects(&target, "spec.forProvider.engineVersion", "Deferred");
    assert_says(note, "maintenance window");
}

#[test]
fn an_unset_apply_immediately_defers_too_but_not_every_field() {
    let pair = Pair::new("f-deferred-unset", database(json!({})));
    let both = json!({"instanceClass": "db.t4g.large", "tags": {"team": "shop"}});
    let target = pair.publish(database(both));
    pair.expects(&target, "spec.forProvider.instanceClass", "Deferred");
    pair.expects(&target, "spec.forProvider.tags", "Observed");
    pair.is_blocked(&pair.start(&target, json!({})));
}

#[test]
fn a_run_that_waits_verifies_nothing_until_the_engine_runs_the_new_version() {
    let pair = Pair::new(
        "f-deferred-wait",
        database(json!({"applyImmediately": false})),
    );
    let run = pair.start(
        &pair.publish(upgraded()),
        json!({"onDeferred": "Wait", "timeout": "10s"}),
    );
    let (aws, canary) = (pair.lab.aws(), &pair.claims[0]);
    let db = pending(&pair, canary);
    let overdue = time(&run.wait_promotion(canary, "Verifying")["startedAt"])
        + jiff::SignedDuration::from_secs(13);
    pair.lab
        .wait_until("a wait for the window, past the timeout", || {
            let promotion = run.promotion(canary);
            assert_eq!(promotion["phase"], "Verifying");
            let said = json!([promotion["message"], promotion["waitingFor"]]).to_string();
            said.contains("maintenance window") && jiff::Timestamp::now() > overdue
        });
    assert_eq!(
        at_provider(&pair.resource(canary, "db"))["engineVersion"],
        "15.7"
    );
    assert_eq!(revisions(&pair.fleet, &pair.claims), [2, 1]);

    run.waiting_for("MaintenanceWindow");
    aws.open_maintenance_window(&db);
    aws.open_maintenance_window(&pending(&pair, &pair.claims[1]));
    pair.completes_only_after(&run, |claim| {
        pair.actual(claim, "db")["engineVersion"] == "15.7"
    });
}

#[test]
fn a_rollback_cancels_a_pending_change_or_says_that_it_cannot() {
    let pair = Pair::new("f-deferred-back", database(json!({})));
    let run = pair.start(&pair.publish(resized()), json!({"onDeferred": "Wait"}));
    let db = pending(&pair, &pair.claims[0]);
    run.command("abort", &[]).success();
    pair.lab.wait_for_phase(&run.name, "Aborted");

    let rollback = Run::named(&run.command("rollback", &[]).success().stdout);
    rollback.until("its end", |status| status["finishedAt"].is_string());
    if pair.lab.aws().pending(&db) != json!({}) {
        let said =
            rollback.command("status", &[]).stdout + &rollback.command("holdouts", &[]).stdout;
        assert_says(&said, "instanceClass");
        assert_says(&said, "maintenance window");
    }
    assert_eq!(pair.fleet.desired(&pair.claims[1]), Some(1));
}
