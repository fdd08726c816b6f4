//! Good revisions that look bad, and the bad one that must not hide among them.

use super::*;

fn at_once(settings: Value) -> Value {
    database(merged(json!({"applyImmediately": true}), settings))
}

/// Both claims together, and watched for a while after they are verified.
fn soaking() -> Value {
    json!({"cohorts": [{"name": "all", "maxInFlight": 2, "soak": "3s"}]})
}

/// Changes each claim's resource in the cloud, and waits until the provider reports that.
fn change_in_cloud(pair: &Pair, field: &str, value: Value) {
    for claim in &pair.claims {
        let resource = pair.resource(claim, "db");
        pair.lab.aws().change(&resource, json!({field: value}));
        pair.lab.wait_for(&Ref::of(&resource), field, |now| {
            at_provider(now)[field] == value
        });
    }
}

/// Waits until the provider is carrying out the claim's move.
fn wait_updating(pair: &Pair, claim: &Ref) -> Value {
    let resource = pair.resource(claim, "db");
    pair.lab
        .wait_until("an update", || pair.lab.aws().is_busy(&resource));
    resource
}

#[test]
fn gp3_completes_although_it_also_sets_iops_and_throughput() {
    let pair = Pair::new("f-gp3", at_once(json!({})));
    let run = pair.start(
        &pair.publish(at_once(json!({"storageType": "gp3"}))),
        soaking(),
    );
    pair.completes_only_after(&run, |claim| pair.actual(claim, "db")["iops"] == 3000);
}

#[test]
fn performance_insights_complete_although_they_bring_a_key_and_a_retention() {
    let before = json!({"db": cluster_scoped(instance(json!({})))});
    let after =
        json!({"db": cluster_scoped(instance(json!({"performanceInsightsEnabled": true})))});
    let pair = Pair::of(Layout::Claim, "f-insights", before);
    pair.completes_only_after(&pair.start(&pair.publish(after), soaking()), |claim| {
        pair.actual(claim, "db")["performanceInsightsRetentionPeriod"] == 7
    });
}

#[test]
fn an_autoscaler_may_resize_what_init_provider_sized() {
    let nodes = |pool: &str| json!({"db": node_group(json!({"labels": {"pool": pool}}))});
    let pair = Pair::new("f-autoscaler", nodes("blue"));
    pair.fleet.provider(delay(4));
    let run = pair.start(&pair.publish(nodes("green")), soaking());
    let sizes = json!({"scalingConfig": {"minSize": 1, "maxSize": 9, "desiredSize": 5}});
    pair.lab
        .aws()
        .change(&wait_updating(&pair, &pair.claims[0]), sizes);
    pair.completes_only_after(&run, |claim| {
        pair.actual(claim, "db")["labels"]["pool"] == "green"
    });
    let scaled = pair.resource(&pair.claims[0], "db");
    assert_eq!(at_provider(&scaled)["scalingConfig"]["desiredSize"], 5);
}

#[test]
fn storage_may_grow_by_itself_during_a_move() {
    let keeping =
        |days: i64| at_once(json!({"maxAllocatedStorage": 200, "backupRetentionPeriod": days}));
    let pair = Pair::new("f-storage-grows", keeping(7));
    pair.fleet.provider(delay(4));
    let run = pair.start(&pair.publish(keeping(14)), soaking());
    let moving = wait_updating(&pair, &pair.claims[0]);
    pair.lab
        .aws()
        .change(&moving, json!({"allocatedStorage": 80}));
    pair.completes_only_after(&run, |claim| {
        pair.actual(claim, "db")["backupRetentionPeriod"] == 14
    });
}

#[test]
fn a_version_that_the_cloud_has_already_passed_completes() {
    let pair = Pair::new("f-newer-engine", database(json!({})));
    change_in_cloud(&pair, "engineVersion", json!("15.12"));
    let run = pair.start(
        &pair.publish(database(json!({"engineVersion": "15.7"}))),
        soaking(),
    );
    pair.completes_only_after(&run, |claim| {
        pair.actual(claim, "db")["engineVersion"] == "15.12"
    });
}

#[test]
fn a_size_that_autoscaling_has_already_passed_completes() {
    let sized = |size: i64| at_once(json!({"allocatedStorage": size, "maxAllocatedStorage": 200}));
    let pair = Pair::new("f-larger-disk", sized(20));
    change_in_cloud(&pair, "allocatedStorage", json!(80));
    let growth = json!({"path": "spec.forProvider.allocatedStorage", "action": "Update"});
    let gates = json!({"gates": [{"name": "diff", "providerDiff": {"allow": [growth]}}]});
    let run = pair.start(&pair.publish(sized(50)), merged(soaking(), gates));
    pair.completes_only_after(&run, |claim| {
        pair.actual(claim, "db")["allocatedStorage"] == 80
    });
}

#[test]
fn an_error_left_from_an_earlier_attempt_does_not_fail_the_one_that_works() {
    let pair = Pair::new("f-stale-error", database(json!({})));
    pair.fleet.provider(Behaviour {
        failure: Some("InvalidDBInstanceState: a backup is running".into()),
        ..delay(4)
    });
    let target = pair.publish(database(json!({"backupRetentionPeriod": 14})));
    let run = pair.start(&target, json!({"errorGrace": "5s"}));
    let canary = wait_updating(&pair, &pair.claims[0]);
    pair.fleet.provider(delay(10));
    pair.lab.wait_for(
        &Ref::of(&canary),
        "the old error during the next attempt",
        |now| {
            condition(now, "LastAsyncOperation")["status"] == "False"
                && condition(now, "Synced")["status"] == "True"
        },
    );
    pair.fleet.provider(Behaviour::default());
    pair.completes_only_after(&run, |claim| {
        pair.actual(claim, "db")["backupRetentionPeriod"] == 14
    });
}

/// No plan can foresee this one: the revision reacts to a side effect of its own change.
#[test]
fn a_rendered_field_that_changes_unplanned_beside_side_effects_still_halts() {
    let pair = Pair::new(
        "f-unplanned",
        at_once(json!({"backupWindow": "01:00-01:30"})),
    );
    let window = "{{ '12:00-12:30' if observed.db.status.atProvider.iops else '01:00-01:30' }}";
    let target = pair.publish(at_once(
        json!({"storageType": "gp3", "backupWindow": window}),
    ));
    let cohorts = json!([{"name": "canary", "selector": {"matchLabels": {"env": "sandbox"}}, "soak": "10s"}, {"name": "rest"}]);
    let status = pair
        .start(&target, json!({"cohorts": cohorts}))
        .wait("Halted");
    assert_eq!(status["halt"]["reason"], "UnexpectedDiff");
    assert_says(&status["halt"]["message"], "backupWindow");
    assert_eq!(revisions(&pair.fleet, &pair.claims), [2, 1]);
}
