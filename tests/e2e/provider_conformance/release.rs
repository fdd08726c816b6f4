//! provider-helm.

use super::*;

fn installed(home: &str) -> Subject {
    let subject = Subject::new(home, release("web", json!({}))).ready();
    wait_rolled_out(&deployment(home, "web"));
    subject
}

fn image(home: &str) -> Value {
    container(&Lab::shared().get(&deployment(home, "web")))["image"].clone()
}

#[test]
fn an_upgrade_leaves_a_release_unready_until_its_poll_and_then_ready_whatever_its_pods_do() {
    let home = "pc-release-poll";
    let subject = installed(home);
    let broken = release("web", json!({"values": {"tag": MISSING_TAG}}));
    let upgraded = subject.synced_at(&subject.apply(broken));
    assert_eq!(condition(&upgraded, "Ready")["reason"], "Unavailable");
    assert_eq!(at_provider(&upgraded)["state"], "deployed");
    assert_eq!(at_provider(&upgraded)["revision"], 2);
    assert!(upgraded["status"]["synced"].is_null());
    assert!(!at_provider(&upgraded).to_string().contains(MISSING_TAG));
    assert_eq!(image(home), web(MISSING_TAG)["image"]);

    subject.lab.poll(&subject.of);
    assert_eq!(subject.ready().now()["status"]["synced"], true);
    assert!(!is_rolled_out(&Lab::shared().get(&deployment(home, "web"))));
}

#[test]
fn a_release_that_waits_says_nothing_meanwhile_and_is_synced_after_it_failed() {
    let home = "pc-release-wait";
    let subject = installed(home);
    let settings = json!({"wait": true, "waitTimeout": "6s", "values": {"tag": MISSING_TAG}});
    let generation = subject.apply(release("web", settings));
    subject.lab.wait_until("the upgrade to begin", || {
        image(home) == web(MISSING_TAG)["image"]
    });
    let waiting = subject.now();
    assert!(is(&waiting, "Ready") && is(&waiting, "Synced"));
    assert_ne!(*stamp(&waiting), generation);

    let failed = subject.synced_at(&generation);
    assert_eq!(at_provider(&failed)["state"], "failed");
    assert_eq!(at_provider(&failed)["revision"], 2);
    assert!(!is(&failed, "Ready") && failed["status"]["synced"] == true);
}

#[test]
fn a_release_that_waits_is_deployed_only_once_its_pods_are_ready() {
    let home = "pc-release-version";
    let settings =
        |version| json!({"namespace": home, "wait": true, "chart": {"version": version}});
    let subject = Subject::of(&cluster_scoped(release(home, settings("1.0.0")))).ready();
    let upgraded = subject.synced_at(&subject.apply(release(home, settings("1.1.0"))));
    assert_eq!(at_provider(&upgraded)["state"], "deployed");
    let live = subject.lab.get(&deployment(home, home));
    assert_eq!(
        live["spec"]["template"]["metadata"]["labels"]["chart"],
        "1.1.0"
    );
    assert!(is_rolled_out(&live), "{live:#}");
}

#[test]
fn a_release_that_may_not_update_is_ready_and_changes_nothing() {
    let home = "pc-release-policies";
    let subject = installed(home);
    let newer = without_update(release("web", json!({"values": {"tag": "2"}})));
    let synced = subject.synced_at(&subject.apply(newer));
    assert!(is(&synced, "Ready") && synced["status"]["synced"] == true);
    assert_eq!(image(home), web("1")["image"]);
}
