//! Deployments, StatefulSets, DaemonSets and Jobs that an XR composes itself.

use super::*;

fn app(kind: &str, container: Value) -> Value {
    json!({"app": workload(kind, NAME, container)})
}

fn running(name: &str, kind: &str) -> Pair {
    Pair::new(name, app(kind, web("1"))).running(kind)
}

#[test]
fn a_deployment_whose_new_pod_never_gets_ready_halts_at_the_canary() {
    let pair = running("f-deployment", "Deployment");
    let broken = pair.publish(json!({"app": stuck_deployment(NAME)}));
    let failed = pair.halts_at_canary(&pair.start(&broken, json!({})));
    assert_eq!(failed["reason"], "RolloutFailed");
    assert!(pair.runs(&pair.claims[1], "Deployment", "1"));
}

/// The shape of Crossplane's own first example: two replicas and a Service, with an XR that stays Ready.
#[test]
fn an_app_whose_image_does_not_exist_halts_although_its_old_pods_keep_it_available() {
    let with_service = |deployment: Value| {
        let service =
            json!({"selector": {"app": NAME}, "ports": [{"port": 8080, "targetPort": 80}]});
        json!({
            "app": merged(deployment, json!({"spec": {"replicas": 2}})),
            "service": {"apiVersion": "v1", "kind": "Service", "spec": service},
        })
    };
    let first = with_service(workload("Deployment", NAME, web("1")));
    let pair = Pair::new("f-app", first).running("Deployment");
    let broken = pair.publish(with_service(stuck_deployment(NAME)));
    let failed = pair.halts_at_canary(&pair.start(&broken, json!({})));
    assert_eq!(failed["reason"], "RolloutFailed");
    let stuck = pair.resource(&pair.claims[0], "app");
    assert_eq!(condition(&stuck, "Available")["status"], "True");
}

fn is_verified_once_rolled_out(name: &str, kind: &str) {
    let pair = running(name, kind);
    let probe = json!({"readinessProbe": {"tcpSocket": {"port": 80}, "initialDelaySeconds": 4}});
    let slow = pair.publish(app(kind, merged(web("2"), probe)));
    pair.expects(&slow, "spec.template", "RolledOut");
    let run = pair.start(&slow, together(json!({})));
    pair.completes_only_after(&run, |claim| pair.runs(claim, kind, "2"));
    assert_eq!(pair.evidence(&run), "Observed");
}

#[test]
fn a_deployment_is_verified_once_it_has_rolled_out() {
    is_verified_once_rolled_out("f-deployment-slow", "Deployment");
}

#[test]
fn a_stateful_set_is_verified_once_it_has_rolled_out() {
    is_verified_once_rolled_out("f-stateful-slow", "StatefulSet");
}

#[test]
fn a_daemon_set_is_verified_once_it_has_rolled_out() {
    is_verified_once_rolled_out("f-daemon-slow", "DaemonSet");
}

#[test]
fn a_stateful_set_that_is_stuck_fails_at_the_timeout() {
    let pair = running("f-stateful", "StatefulSet");
    let broken = pair.publish(app("StatefulSet", web(MISSING_TAG)));
    let run = pair.start(&broken, json!({"timeout": "15s"}));
    assert_eq!(pair.halts_at_canary(&run)["reason"], "NotRolledOut");
}

/// A revision that adds a migration, which runs this script once.
fn migrating(name: &str, script: &str) -> (Pair, Run) {
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"schema": "1"}});
    let pair = Pair::new(name, json!({"settings": settings}));
    let container = merged(web("1"), json!({"command": ["sh", "-c", script]}));
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "spec": {
        "backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never", "containers": [container]}},
    }});
    let target = pair.publish(json!({"settings": settings, "migration": job}));
    let run = pair.start(&target, json!({}));
    (pair, run)
}

#[test]
fn a_job_that_fails_halts_at_the_canary() {
    let (pair, run) = migrating("f-job-failed", "sleep 2; exit 1");
    assert_eq!(pair.halts_at_canary(&run)["reason"], "RolloutFailed");
}

#[test]
fn a_job_is_verified_once_it_is_complete() {
    let (pair, run) = migrating("f-job", "sleep 2");
    pair.completes_only_after(&run, |claim| {
        condition(&pair.resource(claim, "migration"), "Complete")["status"] == "True"
    });
}
