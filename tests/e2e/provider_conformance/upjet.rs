//! The lab's provider in the manner of upjet. These hold it to what its comments cite; no real cloud runs them.

use super::*;

fn database(home: &str, settings: Value) -> Subject {
    Subject::new(home, instance(settings)).ready()
}

fn cloud() -> &'static Aws {
    Lab::shared().aws()
}

fn logs(name: &str) -> Value {
    instance(json!({"enabledCloudwatchLogsExports": [name]}))
}

#[track_caller]
fn reported(subject: &Subject, field: &str, value: Value) -> Value {
    subject.until(field, |now| at_provider(now)[field] == value)
}

#[test]
fn an_update_is_synced_and_ready_before_the_cloud_has_it() {
    let subject = database("pc-async", json!({}));
    subject.lab.provider_in("pc-async", delay(4));
    let early = subject.synced_at(&subject.apply(logs("postgresql")));
    assert!(cloud().is_busy(&early));
    assert!(is(&early, "Ready") && is(&early, "LastAsyncOperation"));
    assert!(condition(&early, "AsyncOperation").is_null());
    assert!(at_provider(&early)["enabledCloudwatchLogsExports"].is_null());
    reported(
        &subject,
        "enabledCloudwatchLogsExports",
        json!(["postgresql"]),
    );
}

#[test]
fn a_refusal_comes_later_outlasts_the_start_of_its_fix_and_ends_the_stamps() {
    let subject = database("pc-refusal", json!({}));
    subject.lab.provider_in("pc-refusal", delay(2));
    subject.apply(logs("audit"));
    let refused = subject.until("the second refusal", |now| {
        !is(now, "LastAsyncOperation") && is(now, "Synced")
    });
    let error = condition(&refused, "LastAsyncOperation").clone();
    assert_eq!(error["reason"], "AsyncUpdateFailure");
    assert!(error["observedGeneration"].is_null() && is(&refused, "Ready"));
    subject.until("the provider to rest", |now| {
        !is(now, "Synced") && !cloud().is_busy(now)
    });

    subject.lab.provider_in("pc-refusal", delay(5));
    let fixing = subject.synced_at(&subject.apply(logs("postgresql")));
    assert_eq!(*condition(&fixing, "LastAsyncOperation"), error);
    let fixed = reported(
        &subject,
        "enabledCloudwatchLogsExports",
        json!(["postgresql"]),
    );
    assert!(is(&fixed, "LastAsyncOperation") && is(&fixed, "Synced"));
}

#[test]
fn a_provider_before_runtime_1_20_stamps_nothing() {
    let (lab, home) = (Lab::shared(), "pc-unstamped");
    let unstamped = Behaviour {
        unstamped: true,
        ..Behaviour::default()
    };
    lab.provider_in(home, unstamped);
    let bucket = json!({"apiVersion": "db.m.lab.example.org/v1", "kind": "Bucket", "spec": {"forProvider": {}}});
    for resource in [instance(json!({})), bucket] {
        let ready = Subject::new(home, resource).ready().now();
        assert!(is(&ready, "Synced"));
        assert!(!ready["status"].to_string().contains("observedGeneration"));
    }
}

#[test]
fn zeros_are_reported_and_side_effects_find_their_way_into_the_spec() {
    let subject = database("pc-effects", json!({"applyImmediately": true}));
    let before = subject.now();
    assert_eq!(at_provider(&before)["iops"], 0);
    assert!(before["spec"]["forProvider"]["iops"].is_null());
    assert_eq!(before["spec"]["forProvider"]["port"], 5432);

    subject.apply(instance(
        json!({"applyImmediately": true, "storageType": "gp3"}),
    ));
    let after = reported(&subject, "storageThroughput", json!(125));
    assert_eq!(after["spec"]["forProvider"]["iops"], 3000);
}

#[test]
fn a_deferred_upgrade_is_reported_at_once_and_going_back_cancels_nothing() {
    let subject = database("pc-deferred", json!({}));
    subject.apply(instance(
        json!({"engineVersion": "15.7", "instanceClass": "db.t4g.large"}),
    ));
    let deferred = reported(&subject, "engineVersion", json!("15.7"));
    assert_eq!(at_provider(&deferred)["engineVersionActual"], "15.4");
    assert_eq!(at_provider(&deferred)["instanceClass"], "db.t4g.small");
    assert!(is(&deferred, "Ready") && is(&deferred, "Synced"));

    subject.apply(instance(json!({})));
    subject.until("the provider to rest", |now| {
        *stamp(now) == now["metadata"]["generation"] && !cloud().is_busy(now)
    });
    cloud().open_maintenance_window(&deferred);
    let upgraded = reported(&subject, "engineVersionActual", json!("15.7"));
    assert_eq!(at_provider(&upgraded)["instanceClass"], "db.t4g.large");
}

#[test]
fn an_older_version_or_a_smaller_size_than_the_cloud_has_is_never_sent() {
    let growing = json!({"applyImmediately": true, "maxAllocatedStorage": 200});
    let subject = database("pc-suppressed", growing.clone());
    cloud().change(
        &subject.now(),
        json!({"engineVersion": "15.12", "allocatedStorage": 80}),
    );
    reported(&subject, "engineVersion", json!("15.12"));
    let lower =
        json!({"engineVersion": "15.7", "allocatedStorage": 50, "backupRetentionPeriod": 9});
    subject.apply(instance(merged(growing, lower)));
    let after = reported(&subject, "backupRetentionPeriod", json!(9));
    assert_eq!(at_provider(&after)["engineVersion"], "15.12");
    assert_eq!(at_provider(&after)["allocatedStorage"], 80);
}

#[test]
fn an_update_leaves_alone_what_only_init_provider_sets() {
    let subject = Subject::new("pc-init", node_group(json!({}))).ready();
    assert_eq!(
        at_provider(&subject.now())["scalingConfig"]["desiredSize"],
        2
    );
    let sizes = |max: i64| json!({"minSize": 1, "maxSize": max, "desiredSize": 5});
    cloud().change(&subject.now(), json!({"scalingConfig": sizes(9)}));
    subject.apply(node_group(json!({"scalingConfig": {"maxSize": 12}})));
    reported(&subject, "scalingConfig", sizes(12));
}

#[test]
fn references_are_resolved_once_unless_their_policy_says_always() {
    let home = "pc-references";
    let [first, second] = ["a", "b"].map(|name| {
        let group = Subject::new(home, security_group(name, name)).ready();
        at_provider(&group.now())["id"].clone()
    });
    let selecting = |tier: &str, resolve: &str| {
        let selector = json!({"matchLabels": {"tier": tier}, "policy": {"resolve": resolve}});
        instance(json!({"vpcSecurityGroupIdSelector": selector}))
    };
    let subject = Subject::new(home, selecting("a", "IfNotPresent")).ready();
    let ignored = subject.synced_at(&subject.apply(selecting("b", "IfNotPresent")));
    assert_eq!(
        ignored["spec"]["forProvider"]["vpcSecurityGroupIds"],
        json!([first])
    );
    assert_eq!(
        ignored["spec"]["forProvider"]["vpcSecurityGroupIdRefs"],
        json!([{"name": "a"}])
    );
    subject.apply(selecting("b", "Always"));
    reported(&subject, "vpcSecurityGroupIds", json!([second]));
}

#[test]
fn a_change_that_the_policies_forbid_is_synced_and_never_sent() {
    let subject = database("pc-policies", json!({}));
    let synced = subject.synced_at(&subject.apply(without_update(logs("postgresql"))));
    assert!(is(&synced, "Ready") && !cloud().is_busy(&synced));
    assert_eq!(
        cloud().actual(&synced)["enabledCloudwatchLogsExports"],
        json!([])
    );
}

#[test]
fn a_change_that_needs_a_new_resource_is_refused() {
    let named = json!({"metadata": {"name": "pc-replace"}});
    let subject = Subject::of(&merged(cluster_scoped(instance(json!({}))), named)).ready();
    subject.apply(instance(json!({"storageEncrypted": true})));
    let refused = subject.until("a refusal", |now| !is(now, "LastAsyncOperation"));
    let message = condition(&refused, "LastAsyncOperation")["message"].to_string();
    assert!(message.contains("requires replacing it") && message.contains("storage_encrypted"));
}

#[test]
fn a_set_of_objects_comes_back_reordered_and_with_defaults() {
    let group = parameter_group(&[("work_mem", "8192"), ("log_connections", "1")]);
    let ready = Subject::new("pc-parameters", group).ready().now();
    assert_eq!(
        at_provider(&ready)["parameter"][0],
        json!({"name": "log_connections", "value": "1", "applyMethod": "immediate"})
    );
}
