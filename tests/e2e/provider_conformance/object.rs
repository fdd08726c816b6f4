//! provider-kubernetes.

use super::*;

fn wrapped(home: &str, manifest: Value) -> Subject {
    let subject = Subject::new(home, object(home, manifest)).ready();
    wait_rolled_out(&deployment(home, "web"));
    subject
}

fn inner(object: &Value) -> &Value {
    &at_provider(object)["manifest"]
}

#[test]
fn an_object_stays_ready_and_shows_an_old_status_until_its_poll() {
    let home = "pc-object-stale";
    let subject = wrapped(home, workload("Deployment", "web", web("1")));
    subject.synced_at(&subject.apply(object(home, stuck_deployment("web"))));
    let live = subject
        .lab
        .wait_for(&deployment(home, "web"), "its deadline", is_past_deadline);

    let stale = subject.now();
    assert!(is(&stale, "Ready") && is(&stale, "Synced"));
    assert_eq!(inner(&stale)["metadata"]["uid"], live["metadata"]["uid"]);
    assert_eq!(inner(&stale)["spec"], live["spec"]);
    assert!(!is_past_deadline(inner(&stale)));

    subject.lab.poll(&subject.of);
    let fresh = subject.until("a fresh status", |now| is_past_deadline(inner(now)));
    assert!(is(&fresh, "Ready"));
    assert!(condition(&fresh, "Ready")["observedGeneration"].is_null());
}

#[test]
fn an_object_reports_quantities_and_defaults_as_the_api_server_stores_them() {
    let home = "pc-object-quantities";
    Lab::shared().namespace(home);
    let limits = json!({"resources": {"limits": {"cpu": "1000m", "memory": "2048Mi"}}});
    let manifest = workload("Deployment", "web", merged(web("1"), limits));
    let named = json!({"metadata": {"name": home}});
    let subject = Subject::of(&merged(cluster_scoped(object(home, manifest)), named)).ready();
    let reported = container(inner(&subject.now())).clone();
    assert_eq!(
        reported["resources"]["limits"],
        json!({"cpu": "1", "memory": "2Gi"})
    );
    assert_eq!(reported["imagePullPolicy"], "IfNotPresent");
}

#[test]
fn a_renamed_manifest_makes_a_second_object_and_abandons_the_first() {
    let home = "pc-object-renamed";
    let subject = wrapped(home, workload("Deployment", "web", web("1")));
    subject.apply(object(home, workload("Deployment", "site", web("1"))));
    subject.until("the new object", |now| {
        inner(now)["metadata"]["name"] == "site"
    });
    subject.lab.delete(&subject.of);
    subject.lab.wait_gone(&subject.of);
    subject.lab.wait_gone(&deployment(home, "site"));
    assert!(subject.lab.find(&deployment(home, "web")).is_some());
}

#[test]
fn a_manifest_that_the_api_server_refuses_leaves_the_object_ready() {
    let home = "pc-object-refused";
    let subject = wrapped(home, workload("Deployment", "web", web("1")));
    let reselected = merged(
        workload("Deployment", "other", web("1")),
        json!({"metadata": {"name": "web"}}),
    );
    let generation = subject.apply(object(home, reselected));
    let refused = subject.until("an error", |now| {
        !is(now, "Synced") && *stamp(now) == generation
    });
    assert!(is(&refused, "Ready"));
    assert!(
        condition(&refused, "Synced")["message"]
            .to_string()
            .contains("immutable")
    );
}

#[test]
fn an_object_that_may_not_update_is_synced_and_changes_nothing() {
    let home = "pc-object-policies";
    let subject = wrapped(home, workload("Deployment", "web", web("1")));
    let newer = without_update(object(home, workload("Deployment", "web", web("2"))));
    let synced = subject.synced_at(&subject.apply(newer));
    assert!(is(&synced, "Ready"));
    assert_eq!(container(inner(&synced))["image"], web("1")["image"]);
}
