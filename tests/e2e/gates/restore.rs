//! The `backupRestore` gate, and what becomes of scratch objects.

use std::time::Duration;

use super::harness::{Trial, advisory};
use crate::support::*;

fn restore(steps: Value, verify: Value) -> Value {
    let mut gate = json!({"name": "restore", "backupRestore": {"steps": steps, "verify": {"secret": "{{ scratch }}"}}});
    json_patch::merge(&mut gate["backupRestore"]["verify"], &verify);
    gate
}

fn by_count() -> Value {
    json!({"postgres": {"query": "select count(*) from orders"}})
}

fn by_marker() -> Value {
    json!({"postgres": {}, "marker": true})
}

/// A step that stands for a backup.
fn note(data: Value) -> Value {
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "{{ scratch }}-backup"}, "data": data});
    json!({"name": "backup", "object": object})
}

fn with(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

#[test]
fn a_restore_passes_a_good_revision_and_catches_empty_backups() {
    let trial = Trial::of_one("restore");
    let copy = with(
        trial.restore_step(),
        json!({"object": {"spec": {"parameters": {"restoreFrom": "{{ steps.backup.data.of }}"}}}}),
    );
    let verify = with(
        by_count(),
        json!({"marker": true, "expect": "restored == source"}),
    );
    let gate = restore(
        json!([note(json!({"of": "{{ claim.metadata.name }}"})), copy]),
        verify,
    );
    let limits = json!({"backupTime": "steps.backup.metadata.creationTimestamp", "maxBackupAge": "1h", "maxRestoreTime": "1h"});

    let good = trial.run(
        Change::Good,
        json!({"gates": [with(gate, json!({"backupRestore": limits}))], "probes": {"runIn": "Job"}}),
    );
    let good = good.completes();
    good.shows(
        "restore",
        "Passed",
        "with the marker; postgres `select count(*) from orders` gave 25 on the copy (source: 25)",
    );
    assert!(
        good.record("restore")["restoreTime"].is_string()
            && good.record("restore")["backupAge"].is_string()
    );
    assert_eq!(
        trial.lab.get(&good.reference())["status"]["counts"]["total"],
        1
    );
    trial.wait_clean();

    let steps = json!([trial.restore_step()]);
    let gates = [
        advisory("marker", restore(steps.clone(), by_marker())),
        restore(steps, by_count()),
    ];
    let bad = trial.run(
        Change::EmptyBackups,
        json!({"gates": gates, "errorGrace": "30s"}),
    );
    assert!(
        bad.halts("restore", "RestoreMismatch")
            .contains("gave 0 on the copy (source: 25)")
    );
    bad.shows("marker", "MarkerMissing", "empty or older");
    trial.wait_clean();
}

#[test]
fn a_scratch_claim_composes_the_target_although_a_newer_revision_exists() {
    for (name, layout) in [
        ("restore-claim", Layout::Claim),
        ("restore-xr", Layout::Namespaced),
    ] {
        if layout == Layout::Namespaced && Lab::shared().options().crossplane != Version::V2 {
            continue;
        }
        let trial = Trial::shared(
            name,
            FleetOptions {
                layout,
                ..FleetOptions::default()
            },
            Claim::sample(1),
        );
        let target = trial.fleet.publish(Change::Good);
        trial.fleet.publish(Change::ImmutableField);
        let step = with(
            trial.restore_step(),
            json!({"waitFor": {"when": "'proceed' in object.metadata.labels"}}),
        );
        let run = trial.start(
            &target,
            json!({"gates": [restore(json!([step]), by_marker())], "errorGrace": "1m"}),
        );

        trial
            .lab
            .wait_until("the scratch claim", || !trial.scratch_claims().is_empty());
        let scratch = Ref::of(&trial.scratch_claims()[0]);
        trial.fleet.wait_ready(&scratch);
        assert_eq!(trial.fleet.history(&scratch), [target.number]);
        let inventory = trial
            .lab
            .revroll(&["inventory", &trial.fleet.composition, "-o", "json"])
            .json();
        assert_eq!(inventory["claims"].as_array().unwrap().len(), 1);

        trial.lab.patch(
            &scratch,
            json!({"metadata": {"labels": {"proceed": "yes"}}}),
        );
        run.completes()
            .shows("restore", "Passed", "with the marker");
        trial.wait_clean();
    }
}

#[test]
fn each_way_a_restore_goes_wrong_has_its_own_reason() {
    let trial = Trial::of_one("restore-faults");
    let backup = |patch: Value| {
        json!([with(
            note(json!({"at": "2020-01-01T00:00:00Z", "phase": "failed"})),
            patch
        )])
    };
    let never = || backup(json!({"waitFor": {"when": "object.status.done"}}));
    let limited = |steps: Value, limits: Value| {
        with(restore(steps, by_count()), json!({"backupRestore": limits}))
    };
    let lost = with(
        trial.restore_step(),
        json!({"object": {"spec": {"parameters": {"restoreFrom": "nothing"}}}}),
    );
    // The source under another name stands for a clone, whose Secret has an address and no login.
    let address = json!({"object": {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "{{ scratch }}"}, "stringData": {"ip": "localhost"}}});
    let gates = [
        advisory(
            "old",
            limited(
                backup(json!({})),
                json!({"backupTime": "steps.backup.data.at", "maxBackupAge": "1d"}),
            ),
        ),
        advisory("slow", limited(never(), json!({"maxRestoreTime": "1s"}))),
        advisory(
            "endless",
            with(restore(never(), by_count()), json!({"timeout": "1s"})),
        ),
        advisory(
            "failed",
            restore(
                backup(json!({"failWhen": "object.data.phase == 'failed'"})),
                by_count(),
            ),
        ),
        advisory(
            "source",
            restore(
                backup(json!({})),
                with(by_count(), json!({"secret": "{{ claim.metadata.name }}"})),
            ),
        ),
        advisory(
            "login",
            restore(
                json!([address]),
                with(
                    by_count(),
                    json!({"sourceLogin": true, "keys": {"host": "ip"}, "sourceKeys": {}}),
                ),
            ),
        ),
        advisory("error", restore(json!([lost]), by_count())),
        advisory(
            "unchecked",
            restore(
                backup(json!({"failWhen": "object.data.phase > 1"})),
                by_count(),
            ),
        ),
    ];

    // Two runs, since a promotion with seven records shortens their messages to fit.
    let (limits, faults) = gates.split_at(4);
    let run = trial
        .run(Change::Cosmetic, json!({"gates": limits}))
        .completes();
    run.shows("old", "BackupTooOld", "the limit is 1d");
    run.shows("slow", "RestoreTooSlow", "step 1 of 1");
    run.shows("endless", "RestoreTimedOut", "after 1s");
    run.shows("failed", "StepFailed", "is true");

    let run = trial
        .run(Change::Cosmetic, json!({"gates": faults}))
        .completes();
    run.shows("source", "NotACopy", "the source itself");
    run.shows("login", "Passed", "gave 25 on the copy");
    run.shows("error", "StepFailed", "InstanceNotFound");
    run.shows("unchecked", "ExpressionError", "failWhen");
    trial.wait_clean();
}

#[test]
fn scratch_objects_go_after_an_abort_or_a_deletion_and_one_that_sticks_is_reported() {
    let trial = Trial::of_one("restore-stopped");
    let lab = trial.lab;
    let waiting = with(
        note(json!({})),
        json!({"waitFor": {"condition": "Done"}, "object": {"metadata": {"finalizers": ["example.org/keep"]}}}),
    );
    let spec = json!({"gates": [restore(json!([trial.restore_step(), waiting]), by_count())], "errorGrace": "20s"});
    let second_step = || {
        lab.wait_until("the second step", || {
            !trial.scratch("v1", "ConfigMap").is_empty()
        });
        Ref::of(&trial.scratch("v1", "ConfigMap")[0])
    };

    let aborted = trial.run(Change::Good, spec.clone());
    let stuck = second_step();
    lab.revroll(&["abort", &aborted.name]).success();
    lab.wait_until("the report", || {
        let waiting = &aborted.promotion("db-0")["waitingFor"];
        waiting["message"]
            .as_str()
            .is_some_and(|message| message.contains(&stuck.name))
    });
    assert_eq!(
        trial.scratch_claims().len(),
        1,
        "an earlier step outlives a later one"
    );
    lab.patch(&stuck, json!({"metadata": {"finalizers": null}}));
    trial.wait_clean();

    let deleted = trial.run(Change::Cosmetic, spec);
    lab.patch(&second_step(), json!({"metadata": {"finalizers": null}}));
    lab.delete(&deleted.reference());
    lab.wait_gone(&deleted.reference());
    trial.wait_clean();
}

/// These need a controller or admission policies of their own, and so share a lab.
#[test]
fn limits_restarts_and_guards() {
    let lab = Lab::start(Options::default());
    crate::install::install_guards(&lab);
    let _controller = a_restart_adopts_what_runs_and_the_controllers_limits_hold(&lab);
    a_scratch_claim_gets_the_unproven_target_under_a_policy_too(&lab);
}

fn a_restart_adopts_what_runs_and_the_controllers_limits_hold(lab: &Lab) -> Controller {
    let start = || {
        lab.start_controller(
            &["--max-restores", "1", "--probe-cidr", "127.0.1.0/24"],
            &[],
        )
    };
    let controller = start();
    let trial = Trial::new(lab, "restart", FleetOptions::default(), Claim::sample(2));

    let guarded = trial
        .run(
            Change::Cosmetic,
            json!({"gates": [{"name": "port", "connectivity": {"tcp": {}}}]}),
        )
        .completes();
    assert!(
        guarded.promotion("db-0")["message"]
            .as_str()
            .unwrap()
            .contains("outside --probe-cidr")
    );

    let (starts, proceed) = (lab.write("starts", ""), lab.write("proceed", ""));
    let script = format!("echo started >> {starts}; until [ -s {proceed} ]; do sleep 0.1; done");
    let job = json!({"name": "job", "job": {"image": "example.org/shell:1", "command": ["sh", "-c", script]}});
    let gates = json!([restore(json!([trial.restore_step()]), by_count()), job]);
    trial.fleet.provider(Behaviour {
        delay: Duration::from_millis(300),
        ..Behaviour::default()
    });
    let cohorts = json!([{"name": "all", "maxInFlight": 2}]);
    let run = trial.run(
        Change::Good,
        json!({"gates": gates, "cohorts": cohorts, "probes": {"runIn": "Job"}, "errorGrace": "1m"}),
    );
    let started = || std::fs::read_to_string(&starts).unwrap().lines().count();
    let within_limit = || assert!(trial.scratch_claims().len() <= 1);
    lab.wait_until("the first claim's Job", || {
        within_limit();
        started() == 1
    });

    controller.kill();
    let restarted = start();
    lab.write("proceed", "yes");
    lab.wait_until("both claims", || {
        within_limit();
        ["db-0", "db-1"]
            .iter()
            .all(|claim| run.promotion(claim)["phase"] == "Verified")
    });
    assert_eq!(started(), 2, "one Job for each claim");
    trial.wait_clean();
    restarted
}

#[test]
fn the_examples_are_valid_runs() {
    let lab = Lab::shared();
    lab.install_crds();
    for (folder, objects) in [("restore", 3), ("backup", 3), ("complete", 4)] {
        let examples = &format!("{}/examples/{folder}", env!("CARGO_MANIFEST_DIR"));
        assert_eq!(
            lab.revroll(&["lint", "-f", examples, "-o", "json"])
                .success()
                .json()["checked"],
            objects
        );
        lab.kubectl(&[
            "create",
            "--dry-run=server",
            "--validate=strict",
            "-f",
            examples,
        ])
        .success();
    }
}

fn a_scratch_claim_gets_the_unproven_target_under_a_policy_too(lab: &Lab) {
    let trial = Trial::new(
        lab,
        "restore-policy",
        FleetOptions::default(),
        Claim::sample(1),
    );
    let name = &trial.fleet.composition;
    let policy = json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RolloutPolicy", "metadata": {"name": name}, "spec": {"pin": true, "guard": "None"}});
    lab.wait_for(
        &Ref::of(&lab.apply_object(&policy)),
        "a proven revision",
        |policy| policy["status"]["proven"].is_string(),
    );
    let spec = json!({"gates": [restore(json!([trial.restore_step()]), by_count())], "errorGrace": "1m", "probes": {"runIn": "Job"}});

    // The gate passes only a copy on the target: first the newest revision, then one that is not.
    let newest = trial.run(Change::Good, spec.clone()).completes();
    newest.shows("restore", "Passed", "gave 25 on the copy");
    let target = trial.fleet.publish(Change::Cosmetic);
    trial.fleet.publish(Change::ImmutableField);
    trial
        .start(&target, spec)
        .completes()
        .shows("restore", "Passed", "gave 25 on the copy");
    trial.wait_clean();
}
