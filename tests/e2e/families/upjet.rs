//! Updates that an upjet provider calls Synced while the cloud is still at work, or is about to refuse them.

use super::*;

const LOGS: &str = "enabledCloudwatchLogsExports";

fn exporting(logs: &[&str]) -> Value {
    database(json!({LOGS: logs}))
}

/// Moves both claims from `before` to `after`, which takes the cloud eight seconds.
fn is_verified_once_applied(
    name: &str,
    before: Value,
    after: Value,
    is_done: impl Fn(&Value) -> bool,
) {
    let pair = Pair::new(name, before);
    pair.fleet.provider(delay(8));
    let run = pair.start(&pair.publish(after), together(json!({})));
    pair.completes_only_after(&run, |claim| is_done(&pair.actual(claim, "db")));
    assert_eq!(pair.evidence(&run), "Observed");
}

#[test]
fn a_first_log_export_that_is_refused_later_halts_at_the_canary_and_a_slow_fix_completes() {
    let pair = Pair::new("f-logs", database(json!({})));
    pair.fleet.provider(delay(3));
    let bad = pair.start(
        &pair.publish(exporting(&["audit"])),
        json!({"errorGrace": "5s"}),
    );
    assert_says(&pair.halts_at_canary(&bad)["message"], "audit");

    // A spec that changes during a failing attempt would wait for the provider's poll.
    let canary = pair.resource(&pair.claims[0], "db");
    pair.lab
        .wait_until("the provider to rest", || !pair.lab.aws().is_busy(&canary));
    pair.fleet.provider(delay(8));
    let spec = json!({"errorGrace": "5s", "supersedes": bad.name});
    let fix = pair.start(&pair.publish(exporting(&["postgresql"])), spec);
    pair.completes_only_after(&fix, |claim| {
        pair.actual(claim, "db")[LOGS] == json!(["postgresql"])
    });
}

#[test]
fn a_list_that_is_set_for_the_first_time_is_awaited() {
    is_verified_once_applied(
        "f-first-list",
        database(json!({})),
        exporting(&["upgrade"]),
        |actual| actual[LOGS] == json!(["upgrade"]),
    );
}

#[test]
fn a_list_item_is_awaited_although_another_item_has_its_new_value() {
    let logging = |value: &str| json!({"db": parameter_group(&[("log_disconnections", value), ("log_connections", "1")])});
    is_verified_once_applied("f-list-item", logging("0"), logging("1"), |actual| {
        actual["parameter"][1]["value"] == "1"
    });
}

#[test]
fn the_removal_of_a_list_item_is_awaited() {
    let (kept, dropped) = (("log_connections", "1"), ("work_mem", "8192"));
    let group = |parameters: &[(&str, &str)]| json!({"db": parameter_group(parameters)});
    is_verified_once_applied(
        "f-item-removed",
        group(&[kept, dropped]),
        group(&[kept]),
        |actual| actual["parameter"][1].is_null(),
    );
}

#[test]
fn the_removal_of_a_tag_is_awaited() {
    let tagged = |tags: Value| database(json!({"tags": tags}));
    let (before, after) = (
        tagged(json!({"team": "shop", "old": "yes"})),
        tagged(json!({"team": "shop"})),
    );
    is_verified_once_applied("f-tag-removed", before, after, |actual| {
        actual["tags"]["old"].is_null()
    });
}

#[test]
fn a_reference_that_is_always_resolved_is_awaited_and_its_resolved_field_is_no_surprise() {
    let (a, b) = (format!("{NAME}-a"), format!("{NAME}-b"));
    let using = |names: &[&String]| {
        let reference = |name| json!({"name": name, "policy": {"resolve": "Always"}});
        let references: Value = names.iter().map(reference).collect();
        let groups = json!({"a": security_group(&a, "a"), "b": security_group(&b, "b")});
        merged(
            groups,
            database(json!({"vpcSecurityGroupIdRefs": references})),
        )
    };
    let pair = Pair::new("f-ref-always", using(&[&a]));
    pair.fleet.provider(delay(3));
    let run = pair.start(
        &pair.publish(using(&[&a, &b])),
        together(json!({"settle": "8s"})),
    );
    pair.completes_only_after(&run, |claim| {
        pair.actual(claim, "db")["vpcSecurityGroupIds"][1].is_string()
    });
}

/// Claims whose password, which no status shows, is about to become `password`.
fn changing_password(name: &str, behaviour: Behaviour, password: &str) -> (Pair, Revision) {
    let lab = Lab::shared();
    lab.namespace(name);
    let passwords = json!({"stringData": {"old": "the-old-password", "new": password}});
    lab.apply_object(&merged(Ref::secret(name, "passwords").stub(), passwords));
    let using =
        |key: &str| database(json!({"passwordSecretRef": {"name": "passwords", "key": key}}));
    let pair = Pair::behaving(Layout::Namespaced, name, behaviour, using("old"));
    let target = pair.publish(using("new"));
    (pair, target)
}

#[test]
fn a_write_only_change_that_is_refused_while_it_settles_halts_at_the_canary() {
    let (pair, target) = changing_password("f-password-bad", delay(2), "short");
    let run = pair.start(&target, json!({"settle": "8s", "errorGrace": "4s"}));
    assert_says(&pair.halts_at_canary(&run)["message"], "shorter than 8");
}

#[test]
fn a_write_only_change_settles_outside_the_timeout_and_is_only_acknowledged() {
    let (pair, target) = changing_password("f-password", delay(2), "the-new-password");
    pair.expects(&target, "spec.forProvider.passwordSecretRef", "Settled");
    let run = pair.start(
        &target,
        together(json!({"settle": "22s", "timeout": "20s"})),
    );
    pair.completes_only_after(&run, |claim| {
        pair.actual(claim, "db")["password"] == "the-new-password"
    });
    assert_eq!(pair.evidence(&run), "Acknowledged");
}

#[test]
fn a_provider_that_stamps_nothing_is_given_time_to_refuse() {
    let unstamped = Behaviour {
        unstamped: true,
        ..delay(2)
    };
    let (pair, target) = changing_password("f-unstamped", unstamped, "short");
    let run = pair.start(&target, json!({"settle": "8s", "errorGrace": "4s"}));
    assert_says(&pair.halts_at_canary(&run)["message"], "shorter than 8");
}
