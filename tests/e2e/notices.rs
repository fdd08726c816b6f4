//! What an owner is told, with no right but to view their namespace.

use serde_json::{Value, json};

use crate::{
    install::{await_approval, claims_with_a_conflict, installed, start_as_installed, story},
    pair::assert_says,
    support::*,
};

#[test]
fn an_owner_learns_what_is_coming_and_how_it_went_in_three_writes() {
    let lab = installed(&json!({}));
    let fleet = lab.fleet("told");
    fleet.populate(claims_with_a_conflict(3));
    let _controller = start_as_installed(&lab, &[]);
    lab.apply("apiVersion: revroll.dev/v1alpha1\nkind: RolloutPolicy\nmetadata: {name: told}\nspec: {notices: true, guard: None}");
    lab.kubectl(&[
        "create",
        "rolebinding",
        "owner",
        "-n",
        "told",
        "--clusterrole=view",
        "--user=owner",
    ])
    .success();
    let explain = |claim: &str, more: &[&str]| {
        lab.revroll(&[&["explain", claim, "-n", "told", "--as", "owner"], more].concat())
    };
    let await_state = |claim: &str, state: &str| {
        let mut said = Value::Null;
        lab.wait_until(&format!("{claim} to be told {state}"), || {
            said =
                serde_json::from_str(&explain(claim, &["-o", "json"]).stdout).unwrap_or_default();
            said["state"] == state
        });
        said
    };
    assert_says(
        lab.revroll(&["explain", "db-1", "-n", "told"]).stderr,
        "has no notice",
    );

    let target = fleet.publish(Change::Good);
    lab.create(&story("told-r2", &fleet, &target));
    await_approval(&lab, "told-r2");
    let coming = await_state("db-1", "Planned");
    assert_eq!(
        json!([coming["revision"], coming["target"], coming["reason"]]),
        json!([1, 2, ""])
    );
    assert_says(&coming["changes"], "backupRetentionDays: 7 -> 14");
    let text = explain("database/db-1", &[]).success().stdout;
    for words in [
        "cohort 2 of 2, and moves after an approval",
        "no earlier than",
        "revroll hold database.told.example.org/db-1 -n told",
    ] {
        assert_says(&text, words);
    }
    assert_eq!(await_state("ledger", "Held")["reason"], "Conflict");
    assert_says(
        explain("ledger", &[]).stdout,
        &format!(
            "revroll accept database.told.example.org/ledger -n told {}",
            target.name
        ),
    );
    assert_says(
        lab.revroll(&["explain", "db-1", "-n", "default", "--as", "owner"])
            .stderr,
        "forbidden",
    );

    lab.revroll(&["approve", "told-r2"]).success();
    for claim in ["db-0", "db-1", "db-2"] {
        assert_eq!(await_state(claim, "Verified")["revision"], 2);
    }
    lab.wait_for_phase("told-r2", "Completed");
    let notices = || lab.list("revroll.dev/v1alpha1", "ClaimNotice", "");
    let settled = notices();
    assert!(
        settled.len() == 4
            && settled
                .iter()
                .all(|notice| notice["metadata"]["generation"].as_u64() <= Some(3)),
        "{settled:#?}"
    );

    // A follow-up that finds everything as it was has nothing to tell.
    let retry = lab.revroll(&["retry", "told-r2"]).success().stdout;
    lab.wait_for_phase(retry.trim(), "Completed");
    assert_eq!(notices(), settled);

    lab.create(&story(
        "told-r3",
        &fleet,
        &fleet.publish(Change::BrokenNetwork),
    ));
    assert_eq!(await_state("db-0", "Failed")["reason"], "LoginRefused");
    assert_eq!(await_state("db-1", "Held")["reason"], "RolloutStopped");
    lab.kubectl(&["delete", "databases.told.example.org", "db-2", "-n", "told"])
        .success();
    lab.wait_until("the notice to go with its claim", || notices().len() == 3);
}
