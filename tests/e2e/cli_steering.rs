//! Following and steering runs from the command line.

use crate::support::*;

fn start(lab: &Lab, composition: &str, rules: &str) -> Ref {
    lab.controller();
    let run = lab.apply(&format!(
        "apiVersion: revroll.dev/v1alpha1
kind: RevisionRollout
metadata: {{name: {composition}-r2}}
spec: {{composition: {composition}, target: {{revision: 2}}, errorGrace: 2s, {rules}}}"
    ));
    Ref::of(&run[0])
}

fn wait_for_reason(lab: &Lab, run: &Ref, reason: &str) {
    lab.wait_for(run, reason, |run| {
        run["status"]["waitingFor"]["reason"] == reason
    });
}

#[test]
fn a_run_is_suspended_approved_watched_and_its_holdout_collected() {
    let lab = Lab::shared();
    let fleet = lab.fleet("steered");
    let held = Claim::new("audited").annotation("revroll.dev/hold", "=audit\u{1b}[2J");
    let claims = fleet.populate(Claim::sample(2).into_iter().chain([held]));
    fleet.publish(Change::Good);
    let cohorts = "cohorts: [{name: first, selector: {matchLabels: {env: sandbox}}}, {name: rest, approval: Required}]";
    let run = start(lab, "steered", cohorts);
    let revroll = |args: &[&str]| lab.revroll(&[&[args[0], "steered-r2"], &args[1..]].concat());

    wait_for_reason(lab, &run, "Approval");
    assert!(
        revroll(&["status"])
            .success()
            .stdout
            .contains("revroll approve steered-r2")
    );
    assert!(revroll(&["retry"]).stderr.contains("is still Progressing"));
    assert_eq!(revroll(&["status", "--watch", "--timeout", "1s"]).code, 1);
    let briefing = revroll(&["approve", "--dry-run"]).success().stdout;
    assert!(
        briefing.contains("steered/db-1") && briefing.contains("backupRetentionDays: 7 -> 14"),
        "{briefing}"
    );
    assert_eq!(revroll(&["approve", "--plan-digest", "sha256:0"]).code, 1);

    revroll(&["suspend"]).success();
    wait_for_reason(lab, &run, "Resume");
    revroll(&["approve", "--cohort", "rest"]).success();
    assert_eq!(fleet.desired(&claims[1]), Some(1));
    revroll(&["resume"]).success();
    let watched = revroll(&["status", "--watch", "--timeout", "3m"])
        .success()
        .stdout;
    assert!(
        watched.contains("2 of 3 claims verified, 1 held") && watched.contains("approved by"),
        "{watched}"
    );

    let holdout = revroll(&["holdouts", "-o", "json"]).success().json()["holdouts"][0].clone();
    assert_eq!(
        json!([holdout["name"], holdout["revision"], holdout["reason"]]),
        json!(["audited", 1, "OwnerHold"])
    );
    assert!(
        revroll(&["holdouts", "-o", "csv"])
            .stdout
            .contains(r"'=audit\u{1b}[2J")
    );
    assert_eq!(
        revroll(&["holdouts", "-l", "env=prod"]).success().stdout,
        ""
    );

    let lift: Vec<&str> = holdout["nextStep"]
        .as_str()
        .unwrap()
        .split(' ')
        .skip(1)
        .collect();
    lab.revroll(&lift).success();
    assert_eq!(revroll(&["retry"]).success().stdout, "steered-r2-retry\n");
    wait_for_reason(
        lab,
        &Ref::revroll("RevisionRollout", "steered-r2-retry"),
        "Approval",
    );
    lab.revroll(&["approve", "steered-r2-retry"]).success();
    lab.wait_for_phase("steered-r2-retry", "Completed");
    assert_eq!(fleet.observed(&claims[2]), Some(2));
}

#[test]
fn a_halt_is_explained_on_one_screen_and_rolled_back_even_once_deleted() {
    let lab = Lab::shared();
    let fleet = lab.fleet("explained");
    let claims = fleet.populate(Claim::sample(2));
    fleet.publish(Change::RefusedUpdate);
    let run = start(
        lab,
        "explained",
        "cohorts: [{name: first, selector: {matchLabels: {env: sandbox}}}, {name: rest}]",
    );
    assert_eq!(
        lab.revroll(&["status", "explained-r2", "--watch", "--timeout", "3m"])
            .code,
        3
    );

    let screen = lab.revroll(&["status", "explained-r2"]).stdout;
    let instance = &fleet.resources(&claims[0])["instance"];
    let providers_words = condition(instance, "Synced")["message"].as_str().unwrap();
    for expected in [
        providers_words,
        "On revision 2 now: 1 of 2: explained/db-0",
        "revroll rollback explained-r2",
    ] {
        assert!(
            screen.contains(expected) && screen.lines().count() <= 24,
            "{expected}\n{screen}"
        );
    }
    assert!(
        lab.revroll(&["holdouts", "explained-r2"])
            .stdout
            .contains("RolloutStopped")
    );
    assert!(
        lab.revroll(&["resume", "explained-r2"])
            .stderr
            .contains("it is Halted")
    );
    assert_eq!(
        lab.revroll(&[
            "rollback",
            "explained-r2",
            "--allow-unsafe",
            "explained/db-1"
        ])
        .code,
        1
    );

    lab.revroll(&["rollback", "explained-r2", "--dry-run"])
        .success();
    lab.delete(&run);
    lab.wait_gone(&run);
    let back = lab
        .revroll(&[
            "rollback",
            "explained-r2",
            "--allow-unsafe",
            "explained/db-0",
        ])
        .success()
        .stdout;
    lab.revroll(&["status", back.trim(), "--watch", "--timeout", "3m"])
        .success();
    assert_eq!(fleet.observed(&claims[0]), Some(1));
}

#[test]
fn abort_releases_the_lock_of_a_halted_run_that_was_deleted() {
    let lab = Lab::shared();
    let fleet = lab.fleet("abandoned");
    fleet.populate(Claim::sample(1));
    fleet.publish(Change::DroppedInstance);
    let run = start(lab, "abandoned", "onBlocked: Halt");
    lab.wait_for_phase(&run.name, "Halted");
    assert!(
        lab.revroll(&["rollback", &run.name])
            .stderr
            .contains("nothing to roll back")
    );
    lab.delete(&run);
    lab.wait_gone(&run);

    let findings = lab.revroll(&["doctor", "--service-account", "default/powerless"]);
    assert!(
        findings.stdout.contains("fix: revroll abort abandoned-r2"),
        "{}",
        findings.stdout
    );
    assert!(
        findings.code == 3
            && findings
                .stdout
                .contains("default/powerless may not list revisionrollouts")
    );
    assert!(
        lab.revroll(&["abort", &run.name])
            .success()
            .stdout
            .contains("its lock is released")
    );
    assert!(
        lab.revroll(&["abort", &run.name])
            .stderr
            .contains("there is no run named")
    );
}
