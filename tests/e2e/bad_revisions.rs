//! Revisions that leave every claim Ready, and the runs that catch them.

use crate::{runs::*, support::*};

fn gated(fleet: &Fleet) -> Value {
    json!({
        "errorGrace": "8s",
        "gates": [
            {"name": "provider-state", "providerDiff": {"allow": [
                {"resource": "instance", "path": "spec.forProvider.backupRetentionDays"},
                {"kind": "NetworkRule", "path": "spec.forProvider.cidrs"},
            ]}},
            {"name": "app-login", "connectivity": {
                "postgres": {"query": "select count(*) from orders"},
                "expect": "result >= before",
            }},
            {"name": "restore", "cohorts": ["canary"], "backupRestore": {
                "steps": [{"object": {
                    "apiVersion": fleet.api_version,
                    "kind": fleet.kind,
                    "metadata": {"name": "{{ scratch }}"},
                    "spec": {
                        "parameters": {"restoreFrom": "{{ claim.metadata.name }}"},
                        "writeConnectionSecretToRef": {"name": "{{ scratch }}"},
                    },
                }}],
                "verify": {
                    "secret": "{{ scratch }}",
                    "postgres": {"query": "select count(*) from orders"},
                    "expect": "restored == source",
                },
            }},
        ],
    })
}

/// Three claims, and a run to a bad revision that has halted at the first of them.
fn halted(name: &str, change: Change, gate: &str, cause: &str) -> (Fleet, Vec<Ref>, Run) {
    let fleet = Lab::shared().fleet(name);
    let claims = fleet.populate(Claim::sample(3));
    let run = Run::start(&fleet, "bad", &fleet.publish(change), gated(&fleet));
    let halt = run.wait("Halted")["halt"].clone();
    assert_eq!(
        (text(&halt["claim"]), text(&halt["gate"])),
        (format!("{name}/db-0").as_str(), gate),
        "{halt}"
    );
    assert!(text(&halt["message"]).contains(cause), "{halt}");
    assert_eq!(
        [fleet.history(&claims[1]), fleet.history(&claims[2])],
        [[1], [1]]
    );
    (fleet, claims, run)
}

#[test]
fn refused_logins_halt_the_run_until_a_fix_repairs_that_claim_first() {
    let (fleet, claims, bad) = halted(
        "bad-network",
        Change::BrokenNetwork,
        "app-login",
        "pg_hba.conf",
    );
    let screen = bad.command("status", &[]);
    assert_eq!(screen.code, 3);
    assert!(
        screen.stdout.contains("bad-network/db-0") && screen.stdout.lines().count() <= 24,
        "{}",
        screen.stdout
    );
    assert!(event(&claims[0], "RevisionFailed").contains(&bad.name));
    assert!(event(&bad.reference(), "Halted").contains("db-0"));

    let next = Run::start(&fleet, "next", &fleet.publish(Change::Cosmetic), json!({}));
    assert!(text(&next.waiting_for("Lock")["waitingFor"]["message"]).contains(&bad.name));

    // The broken claim is in no early cohort of the fix, and still goes first.
    let mut spec = gated(&fleet);
    spec["supersedes"] = json!(bad.name);
    spec["cohorts"] = json!([{"name": "canary", "selector": {"matchLabels": {"tolerance": "high"}}}, {"name": "rest"}]);
    let fix = Run::start(&fleet, "fix", &fleet.publish(Change::Good), spec);
    assert_eq!(fix.wait("Completed")["counts"]["verified"], 3);

    let repaired = fix.promotion(&claims[0]);
    assert!(time(&repaired["finishedAt"]) <= time(&fix.promotion(&claims[1])["startedAt"]));
    assert_eq!(repaired["previous"]["revision"], 1);
    assert_eq!(
        claims
            .iter()
            .map(|claim| fleet.history(claim))
            .collect::<Vec<_>>(),
        [&[1, 2, 4][..], &[1, 4], &[1, 4]]
    );
    assert_eq!(fleet.orders(&claims[0]).unwrap(), 25);
    for older in [bad, next] {
        assert_eq!(older.wait("Aborted")["supersededBy"], json!(fix.name));
    }
}

#[test]
fn an_update_that_the_provider_refuses_halts_with_its_error_and_a_retry_breaks_no_second_claim() {
    let (fleet, claims, bad) = halted(
        "bad-update",
        Change::RefusedUpdate,
        "",
        "backupRetentionDays",
    );
    let retry = Run::named(&bad.command("retry", &[]).success().stdout);
    assert_eq!(retry.wait("Halted")["halt"]["claim"], "bad-update/db-0");
    assert_eq!(revisions(&fleet, &claims), [2, 1, 1]);
}

#[test]
fn backups_that_restore_empty_halt_the_run_and_leave_no_scratch_claim() {
    let (fleet, claims, _) = halted(
        "bad-backups",
        Change::EmptyBackups,
        "restore",
        "restored == source",
    );
    Lab::shared().wait_until("the copy to go", || {
        fleet.claims().len() == 3 && fleet.databases().len() == 3
    });
    assert_eq!(fleet.orders(&claims[0]).unwrap(), 25);
}

#[test]
fn a_failing_function_halts_the_run_before_anything_moves() {
    let (fleet, claims, _) = halted(
        "bad-function",
        Change::FailingFunction,
        "provider-state",
        "fatal",
    );
    assert_eq!(fleet.history(&claims[0]), [1]);
}

#[test]
fn on_failure_rolls_the_broken_claim_back() {
    let fleet = Lab::shared().fleet("undone");
    let claims = fleet.populate(Claim::sample(2));
    let mut spec = gated(&fleet);
    spec["onFailure"] = json!("RollBack");
    spec["gates"].as_array_mut().unwrap().pop();
    let run = Run::start(&fleet, "bad", &fleet.publish(Change::BrokenNetwork), spec);

    assert_eq!(
        Run::named(&format!("{}-rollback", run.name)).wait("Completed")["counts"]["verified"],
        1
    );
    assert_eq!(
        [fleet.history(&claims[0]), fleet.history(&claims[1])],
        [&[1, 2, 1][..], &[1]]
    );
    assert_eq!(fleet.orders(&claims[0]).unwrap(), 25);
}
