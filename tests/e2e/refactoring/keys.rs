//! `moved`.

use super::*;
use crate::{manifests::merged, pair::*};

#[test]
fn a_renamed_key_keeps_its_database_there_and_back() {
    let lab = Lab::shared();
    let fleet = lab.fleet("moved");
    let first = fleet.revisions().remove(0);
    let all = fleet.populate(Claim::sample(2).into_iter().chain([
        Claim::new("git"),
        Claim::new("unpaused").annotation("crossplane.io/paused", "false"),
    ]));
    declare(
        lab,
        &fleet,
        &all[2],
        json!({"compositionRevisionRef": {"name": first.name}}),
    );
    let (claims, uids) = (&all[..2], instances(&fleet, &all));
    let target = fleet.publish(Change::RenamedKey);

    let blocked = plan(&fleet, json!({"revision": 2}), json!({}));
    assert_eq!(blocked.code, 3);
    assert_says(
        blocked.stdout,
        r#"give the run `moved: [{"from":"instance","to":"database"}]`"#,
    );
    let allow = json!([{"resource": "database", "path": "spec.forProvider.backupRetentionDays"}, {"resource": "network"}]);
    let spec = merged(
        moved(),
        json!({"gates": [{"name": "diff", "providerDiff": {"allow": allow}}, {"name": "login", "connectivity": {"postgres": {}}}]}),
    );
    let shown = plan(&fleet, json!({"revision": 2}), spec.clone())
        .success()
        .stdout;

    for words in [
        "database (Instance): move",
        "its key was instance",
        "backupRetentionDays: 7 -> 14",
    ] {
        assert_says(&shown, words);
    }

    let run = Run::start(&fleet, "r2", &target, spec);
    run.verifies(2);
    assert_kept(&fleet, claims, &uids, "database");
    assert_eq!(revisions(&fleet, &all), [2, 2, 1, 1]);
    let change = run.promotion(&claims[0])["plan"]["changes"][0].take();
    assert_eq!(
        [&change["action"], &change["evidence"]],
        ["Move", "Observed"]
    );
    assert_says(&run.promotion(&all[3])["message"], "would lift the pause");
    let patches = run.command("holdouts", &["-o", "patch"]).success();
    assert_eq!(patches.stdout, "");
    assert_says(patches.stderr, "No patch for moved/git");

    // What the promotions recorded is enough to go back.
    lab.delete(&run.reference());
    lab.wait_gone(&run.reference());
    Run::named(&run.command("rollback", &[]).success().stdout).verifies(2);
    assert_kept(&fleet, claims, &uids, "instance");
    assert_eq!(revisions(&fleet, &all), [1; 4]);
}

#[test]
fn a_bad_revision_with_new_keys_stops_at_one_claim_and_a_fix_on_top_rolls_back_whole() {
    let fleet = Lab::shared().fleet("moved-bad");
    let claims = fleet.populate(Claim::sample(2));
    let uids = instances(&fleet, &claims);
    let broken = Change::RenamedKey.template().replace("127.0.0.0/8, ", "");
    let login =
        json!({"errorGrace": "3s", "gates": [{"name": "login", "connectivity": {"postgres": {}}}]});
    let bad = Run::start(
        &fleet,
        "r2",
        &fleet.publish_template(&broken),
        merged(moved(), login.clone()),
    );
    assert_eq!(bad.wait("Halted")["halt"]["gate"], "login");
    assert_eq!(revisions(&fleet, &claims), [2, 1]);

    let again = broken
        .replace("\n  database:", "\n  store:")
        .replace("connection.database", "connection.store");
    let entries = json!([{"from": "database", "to": "store"}]);
    let spec = json!({"supersedes": bad.name, "moved": entries, "onBlocked": "Hold", "onFailure": "RollBack"});
    let fix = Run::start(
        &fleet,
        "r3",
        &fleet.publish_template(&again),
        merged(login, spec),
    );
    let back = fix.until("a rollback", |status| status["rolledBackBy"].is_string());
    Run::named(text(&back["rolledBackBy"])).verifies(1);
    assert_kept(&fleet, &claims, &uids, "instance");
    assert_eq!(fleet.history(&claims[0]), [1, 2, 3, 1]);
}

#[test]
fn a_resume_that_the_circuit_breaker_drops_is_repeated() {
    let lab = Lab::shared();
    let fleet = lab.fleet("moved-breaker");
    let claims = fleet.populate(
        Claim::sample(1)
            .into_iter()
            .map(|claim| claim.annotation("lab.example.org/trips-breaker", "true")),
    );
    let uids = instances(&fleet, &claims);
    Run::start(&fleet, "r2", &fleet.publish(Change::RenamedKey), moved()).verifies(1);
    assert_kept(&fleet, &claims, &uids, "database");
    lab.wait_until("the note of the resume to go", || {
        fleet.composite(&claims[0])["metadata"]["annotations"]["revroll.dev/resumed"].is_null()
    });
}

fn buckets(prefix: &str, more: &str) -> String {
    let bucket =
        "{apiVersion: {{ provider }}, kind: Bucket, spec: {forProvider: {user: {{ user }}}}}";
    let fixed = bucket.replace("{{ user }}", "admin");
    format!(
        "resources:\n  user-admin: {fixed}\n{{% for user in params.users or ['ann', 'bob'] %}}\n  {prefix}-{{{{ user }}}}: {bucket}\n{{% endfor %}}\n{more}"
    )
}

#[test]
fn a_pattern_moves_the_keys_of_a_loop_and_no_other() {
    let pair = Pair::templated(
        Layout::LegacyComposite,
        "moved-loop",
        Behaviour::default(),
        buckets("user", ""),
    );
    let (lab, fleet, claim) = (pair.lab, &pair.fleet, &pair.claims[0]);
    let uids = |keys: [&str; 3]| keys.map(|key| uid_under(fleet, claim, key));
    let before = uids(["user-admin", "user-ann", "user-bob"]);
    let pattern = json!({"moved": [{"from": "user-*", "to": "account-*"}]});

    let renamed = buckets("account", "");
    let with = |metadata: &str| {
        renamed.replace(
            "kind: Bucket, spec: {forProvider: {user: {{",
            &format!("kind: Bucket, metadata: {metadata}, spec: {{forProvider: {{user: {{{{"),
        )
    };
    for (template, words) in [
        (
            buckets(
                "account",
                "  user-ann: {apiVersion: {{ provider }}, kind: Bucket, spec: {forProvider: {}}}",
            ),
            "uses the key user-ann for something else",
        ),
        (with("{name: other-{{ user }}}"), "keep its metadata.name"),
        (
            with("{annotations: {crossplane.io/external-name: other}}"),
            "another identity",
        ),
        (
            renamed.replace(
                "Bucket, spec: {forProvider: {user: {{ user }}}",
                "NetworkRule, spec: {forProvider: {instance: none, cidrs: []}",
            ),
            "user-ann is a Bucket",
        ),
    ] {
        let refused = plan(
            fleet,
            json!({"name": fleet.publish_template(&template).name}),
            pattern.clone(),
        );
        assert_eq!(refused.code, 3, "{refused:?}");
        assert_says(refused.stdout, words);
    }

    let run = pair.start(&fleet.publish_template(&renamed), pattern);
    run.verifies(2);
    assert_eq!(uids(["user-admin", "account-ann", "account-bob"]), before);
    lab.patch(
        claim,
        json!({"spec": {"parameters": {"users": ["ann", "bob", "cy"]}}}),
    );
    lab.wait_until("a third account", || {
        fleet
            .resources(claim)
            .get("account-cy")
            .is_some_and(|added| condition(added, "Ready")["status"] == "True")
    });
    let added = uid_under(fleet, claim, "account-cy");
    Run::named(&run.command("rollback", &[]).success().stdout).verifies(2);
    assert_eq!(
        (
            uids(["user-admin", "user-ann", "user-bob"]),
            uid_under(fleet, claim, "user-cy")
        ),
        (before, added)
    );
}
