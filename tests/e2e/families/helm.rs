//! provider-helm Releases.

use super::*;

fn app(settings: Value) -> Value {
    json!({"app": release(NAME, settings)})
}

fn installed(name: &str, wait: bool) -> Pair {
    Pair::new(name, app(json!({"wait": wait, "values": {"tag": "1"}}))).running("Deployment")
}

/// The provider's poll comes as soon as an upgrade is over, instead of ten minutes later.
fn completes_only_after(pair: &Pair, target: &Revision, is_done: impl Fn(&Ref) -> bool) {
    let run = pair.start(target, together(json!({"settle": "6s"})));
    pair.completes_with(&run, is_done, || {
        for release in pair.claims.iter().map(|claim| pair.resource(claim, "app")) {
            if condition(&release, "Ready")["status"] == "False" {
                pair.lab.poll(&Ref::of(&release));
            }
        }
    });
}

fn is_upgraded(pair: &Pair, claim: &Ref) -> bool {
    let release = pair.resource(claim, "app");
    at_provider(&release)["state"] == "deployed" && at_provider(&release)["revision"] == 2
}

#[test]
fn new_values_with_wait_are_verified_once_they_run() {
    let pair = installed("f-helm-wait", true);
    pair.fleet.provider(delay(3));
    let target = pair.publish(app(json!({"wait": true, "values": {"tag": "2"}})));
    completes_only_after(&pair, &target, |claim| pair.runs(claim, "Deployment", "2"));
}

#[test]
fn new_values_without_wait_are_verified_once_deployed_and_the_plan_warns() {
    let pair = installed("f-helm-no-wait", false);
    let target = pair.publish(app(json!({"wait": false, "values": {"tag": "2"}})));
    assert_says(&pair.plan(&target)[0]["expectNote"], "wait");
    completes_only_after(&pair, &target, |claim| is_upgraded(&pair, claim));
}

#[test]
fn an_upgrade_that_helm_gives_up_on_halts_without_waiting_for_the_timeout() {
    let pair = installed("f-helm-failed", true);
    let settings = json!({"wait": true, "waitTimeout": "3s", "values": {"tag": MISSING_TAG}});
    let run = pair.start(
        &pair.publish(app(settings)),
        json!({"errorGrace": "5s", "timeout": "1h"}),
    );
    assert_says(&pair.halts_at_canary(&run)["message"], "failed");
}

#[test]
fn a_provider_that_stamps_nothing_is_not_believed_before_its_upgrade_has_ended() {
    let unstamped = Behaviour {
        unstamped: true,
        ..delay(3)
    };
    let first = app(json!({"wait": true, "values": {"tag": "1"}}));
    let pair = Pair::behaving(Layout::Namespaced, "f-helm-unstamped", unstamped, first);
    let target = pair.publish(app(json!({"wait": true, "values": {"tag": "2"}})));
    completes_only_after(&pair, &target, |claim| is_upgraded(&pair, claim));
}
