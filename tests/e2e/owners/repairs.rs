//! A fix for claims that broke after their verdict, or whose run was aborted.

use revroll_lab::Change;
use serde_json::json;

use super::*;
use crate::{pair::assert_says, runs::revisions};

/// It stops rendering once the claim is annotated, which is no edit of its settings.
fn fragile(tier: &str) -> String {
    store(tier) + "{% if xr.metadata.annotations.load %}fatal: too busy{% endif %}\n"
}

fn wreck(claim: &Ref) {
    annotate(claim, "load", Some("peak"));
    Lab::shared().wait_for(claim, "an error", |claim| {
        claim["status"]["conditions"]
            .to_string()
            .contains("too busy")
    });
}

fn began(run: &Run, claim: &Ref) -> jiff::Timestamp {
    crate::runs::time(&run.promotion(claim)["startedAt"])
}

#[test]
fn a_fix_goes_first_to_a_claim_that_broke_after_its_run_completed() {
    let pair = stores("o-later");
    pair.start(&pair.fleet.publish_template(&fragile("b")), json!({}))
        .wait("Completed");
    wreck(&pair.claims[1]);
    let fix = pair.start(
        &pair.fleet.publish_template(&store("c")),
        json!({"errorGrace": "3s"}),
    );
    fix.verifies(2);
    assert!(began(&fix, &pair.claims[1]) < began(&fix, &pair.claims[0]));
}

#[test]
fn a_fix_repairs_the_canary_that_kept_the_next_cohort_closed() {
    let pair = stores("o-canary");
    let cohorts = json!([{"name": "canary", "size": 1}, {"name": "rest", "approval": "Required"}]);
    let run = pair.start(
        &pair.fleet.publish_template(&fragile("b")),
        json!({"cohorts": cohorts, "errorGrace": "1s"}),
    );
    run.waiting_for("Approval");
    wreck(&pair.claims[0]);
    paste(&run, "approve");
    assert_eq!(run.wait("Halted")["halt"]["reason"], "CohortUnhealthy");
    let fix = pair.start(
        &pair.fleet.publish_template(&store("c")),
        json!({"supersedes": run.name, "errorGrace": "3s"}),
    );
    fix.verifies(2);
}

#[test]
fn a_bad_fix_for_an_aborted_run_stops_at_the_broken_claim_and_a_good_one_repairs_it() {
    let pair = databases("o-aborted");
    let run = pair.start(
        &pair.fleet.publish(Change::BrokenNetwork),
        json!({"gates": login(), "errorGrace": "5m"}),
    );
    pair.lab.wait_until("a refused login", || {
        run.promotion(&pair.claims[0])
            .to_string()
            .contains("LoginRefused")
    });
    run.command("abort", &[]).success();
    run.wait("Aborted");

    let spec = json!({"gates": login(), "errorGrace": "3s"});
    let bad = pair.start(&pair.fleet.publish(Change::BrokenNetwork), spec.clone());
    assert_eq!(bad.wait("Halted")["halt"]["gate"], "login");
    assert_eq!(revisions(&pair.fleet, &pair.claims), [3, 1]);
    let fix = pair.start(
        &pair.fleet.publish(Change::Good),
        crate::manifests::merged(spec, json!({"supersedes": bad.name})),
    );
    fix.verifies(2);
}

#[test]
fn claims_that_no_run_broke_are_repaired_by_the_command_that_the_halt_names() {
    let pair = Pair::templated(
        Layout::Namespaced,
        "o-repair",
        Behaviour::default(),
        store("a"),
    );
    pair.fleet.provider(Behaviour {
        failure: Some("quota".into()),
        ..Behaviour::default()
    });
    set(&pair.claims[0], json!({"size": 2}));
    pair.lab.wait_until("an error", || {
        pair.resource(&pair.claims[0], "files")["status"]
            .to_string()
            .contains("quota")
    });
    let run = pair.start(
        &pair.fleet.publish_template(&store("b")),
        json!({"errorGrace": "3s"}),
    );
    assert_eq!(run.wait("Halted")["halt"]["reason"], "EmptyCohort");
    assert_says(paste(&run, "holdouts"), "UnhealthyBefore");
    let repair = paste_run(&run, "--repair");
    repair.wait_promotion(&pair.claims[0], "Verifying");
    pair.fleet.provider(Behaviour::default());
    pair.lab.wait_until("its end", || {
        repair.promotion(&pair.claims[0])["finishedAt"].is_string()
    });
    assert_eq!(pair.fleet.desired(&pair.claims[0]), Some(2));
}

#[test]
fn a_rollback_that_must_leave_the_failed_claim_names_the_command_that_takes_it_back() {
    let pair = Pair::templated(
        Layout::Namespaced,
        "o-unsafe",
        Behaviour::default(),
        store("a, engineVersion: '15'"),
    );
    pair.fleet.provider(Behaviour {
        failure: Some("no such version".into()),
        ..Behaviour::default()
    });
    let allow = json!([{"path": "spec.forProvider.engineVersion", "action": "Update"}]);
    let spec =
        json!({"gates": [{"name": "diff", "providerDiff": {"allow": allow}}], "errorGrace": "3s"});
    let run = pair.start(
        &pair
            .fleet
            .publish_template(&store("a, engineVersion: '99'")),
        spec,
    );
    pair.halts_at_canary(&run);
    let back = paste_run(&run, "rollback");
    assert_eq!(back.wait("Halted")["halt"]["reason"], "RollbackUnsafe");
    pair.fleet.provider(Behaviour::default());
    paste_run(&back, "--allow-unsafe").verifies(1);
    assert_eq!(revisions(&pair.fleet, &pair.claims), [1, 1]);
}
