//! `when: Before`, and the `backup` gate.

use super::*;
use crate::{
    gates::servers::{Scripted, respond},
    pair::assert_says,
};

/// A copy of the claim's database, as the lab's provider makes one.
fn snapshot(fleet: &Fleet, keep: &str) -> Value {
    let source = format!("{0}.{0}.{{{{ claim.metadata.name }}}}", fleet.composition);
    let settings = json!({"identifier": "{{ scratch }}", "engineVersion": "15", "region": "eu-1", "storageGB": 20, "backupRetentionDays": 7, "restoreFrom": source});
    let object = json!({"apiVersion": "db.lab.example.org/v1", "kind": "Instance", "metadata": {"name": "{{ scratch }}"}, "spec": {"forProvider": settings}});
    let restore =
        "Create an Instance with restoreFrom: {{ steps.copy.spec.forProvider.identifier }}";
    json!({"name": "snapshot", "when": "Before", "backup": {"steps": [{"name": "copy", "object": object}], "keep": keep, "restore": restore}})
}

fn backups(fleet: &Fleet) -> Vec<Value> {
    let listed = Lab::shared()
        .revroll(&["backups", "-n", &fleet.composition, "-o", "json"])
        .success()
        .json();
    listed["backups"].as_array().unwrap().clone()
}

#[test]
fn a_backup_comes_before_a_one_way_move_and_stays_until_its_claim_is_well() {
    let lab = Lab::shared();
    let fleet = lab.fleet("backup");
    let claims = fleet.populate(Claim::sample(2));
    let allow = json!([{"resource": "instance", "action": "Update"}, {"resource": "network"}]);
    let gates = |keep: &str| json!([{"name": "diff", "providerDiff": {"allow": allow}}, {"name": "login", "connectivity": {"postgres": {}}}, snapshot(&fleet, keep)]);
    let broken = fleet.publish_template(
        &Change::EngineUpgrade
            .template()
            .replace("127.0.0.0/8, ", ""),
    );
    let run = Run::start(
        &fleet,
        "r2",
        &broken,
        json!({"gates": gates("1s"), "errorGrace": "3s"}),
    );
    let halt = run.wait("Halted")["halt"].take();
    let [backup] = backups(&fleet).try_into().unwrap();
    let (name, copy) = (
        text(&backup["name"]),
        Ref::new("db.lab.example.org/v1", "Instance", text(&backup["name"])),
    );
    assert!(time(&backup["usableAt"]) <= time(&run.promotion(&claims[0])["startedAt"]));
    let advice = format!("`revroll backups {name}` shows how to restore it");
    assert_says(&halt["message"], &advice);
    let shown = lab.revroll(&["backups", name]).success().stdout;
    assert_says(run.command("status", &[]).stdout, &advice);
    assert_says(
        shown,
        &format!("Create an Instance with restoreFrom: {name}"),
    );

    let rollback = run.command("rollback", &[]).success();
    assert_says(rollback.stderr, &advice);
    let back = Run::named(&rollback.stdout);
    assert_says(&back.wait("Halted")["halt"]["message"], &advice);
    lab.delete(&run.reference());
    lab.wait_gone(&run.reference());
    assert_eq!(backups(&fleet)[0]["state"], "Needed");

    assert!(lab.get(&copy)["metadata"]["ownerReferences"].is_null());

    let fix = Run::start(
        &fleet,
        "r3",
        &fleet.publish(Change::EngineUpgrade),
        json!({"gates": gates("7d"), "supersedes": back.name}),
    );
    fix.verifies(2);
    lab.wait_gone(&copy);
    lab.wait_until("the first backup's record to go", || {
        backups(&fleet).len() == 2
    });
    assert!(
        backups(&fleet)
            .iter()
            .all(|backup| backup["state"] == "Kept" && backup["rollout"] == fix.name)
    );
}

#[test]
fn a_claim_whose_gate_fails_before_the_move_stays_even_in_a_repair() {
    let lab = Lab::shared();
    let fleet = lab.fleet("before");
    let claims = fleet.populate(Claim::sample(4));
    let server = Scripted::start(|call, _| {
        respond(
            if call.body["claim"]["name"] == "db-1" {
                "409"
            } else {
                "200"
            },
            "change freeze",
        )
    });
    let hook =
        json!({"name": "freeze", "when": "Before", "webhook": {"url": server.url("/freeze")}});
    let job = json!({"name": "prepare", "when": "Before", "job": {"image": "example.org/shell:1", "command": ["test"], "args": ["{{ claim.metadata.name }}", "!=", "db-2"]}});
    let mut backup = snapshot(&fleet, "1h");
    backup["backup"]["steps"][0]["failWhen"] = json!("claim.metadata.name == 'db-3'");
    let run = Run::start(
        &fleet,
        "r2",
        &fleet.publish(Change::Good),
        json!({"gates": [hook, job, backup], "repair": true}),
    );
    run.verifies(1);
    assert_eq!(revisions(&fleet, &claims), [2, 1, 1, 1]);
    for (claim, words) in claims[1..].iter().zip([
        "freeze failed before the move",
        "prepare failed before the move",
        "snapshot failed before the move",
    ]) {
        assert_says(&run.promotion(claim)["message"], words);
    }
    let records = run.promotion(&claims[0])["gates"].take();
    assert!(
        records
            .as_array()
            .unwrap()
            .iter()
            .all(|record| record["outcome"] == "Passed"),
        "{records:#}"
    );
    let calls = server.calls("/freeze");
    assert_eq!(calls[0].body["when"], "Before");
    let unusable: Vec<Value> = backups(&fleet)
        .into_iter()
        .filter(|backup| backup["usableAt"].is_null())
        .collect();
    assert_says(
        lab.revroll(&["backups", text(&unusable[0]["name"])]).stdout,
        "not seen to become usable",
    );

    Run::named(&run.command("rollback", &[]).success().stdout).verifies(1);
    assert_eq!(
        server.calls("/freeze").len(),
        calls.len(),
        "a rollback does not wait for it"
    );
}

#[test]
fn a_record_that_lacks_a_step_is_no_backup() {
    let lab = Lab::shared();
    let fleet = lab.fleet("backup-edited");
    let claims = fleet.populate(Claim::sample(1));
    let mut backup = snapshot(&fleet, "1h");
    backup["backup"]["steps"][0]["waitFor"] = json!({"when": "false"});
    let run = Run::start(
        &fleet,
        "r2",
        &fleet.publish(Change::Good),
        json!({"gates": [backup]}),
    );
    lab.wait_until("the record", || backups(&fleet).len() == 1);
    lab.patch(
        &Ref::revroll("ClaimBackup", text(&backups(&fleet)[0]["name"])),
        json!({"spec": {"objects": []}}),
    );
    lab.wait_until("the gate to fail", || {
        run.promotion(&claims[0])["message"]
            .to_string()
            .contains("one object for each step")
    });
    assert_eq!(revisions(&fleet, &claims), [1]);
}
