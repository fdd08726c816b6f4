//! Deployments inside provider-kubernetes Objects, whose copy of the status is up to ten minutes old.

use super::*;

fn wrapped(container: Value) -> Value {
    object(HOME, workload("Deployment", NAME, container))
}

fn limited(limits: Value) -> Value {
    wrapped(merged(web("1"), json!({"resources": {"limits": limits}})))
}

fn has_limits(pair: &Pair, claim: &Ref, limits: &Value) -> bool {
    let live = pair.lab.get(&workload_of(claim, "Deployment"));
    is_rolled_out(&live) && container(&live)["resources"]["limits"] == *limits
}

#[test]
fn a_wrapped_deployment_whose_new_pod_never_gets_ready_halts_at_the_canary() {
    let pair = Pair::new("f-object", json!({"app": wrapped(web("1"))})).running("Deployment");
    let broken = pair.publish(json!({"app": object(HOME, stuck_deployment(NAME))}));
    let failed = pair.halts_at_canary(&pair.start(&broken, json!({})));
    assert_eq!(failed["reason"], "RolloutFailed");
}

#[test]
fn memory_that_comes_back_in_another_unit_completes() {
    let app = |memory: &str| json!({"app": limited(json!({"memory": memory}))});
    let pair = Pair::new("f-object-memory", app("512Mi")).running("Deployment");
    let run = pair.start(&pair.publish(app("2048Mi")), json!({}));
    pair.completes_only_after(&run, |claim| {
        has_limits(&pair, claim, &json!({"memory": "2Gi"}))
    });
}

#[test]
fn a_whole_processor_written_in_thousandths_completes_for_claims_too() {
    let app = |cpu: &str| json!({"app": cluster_scoped(limited(json!({"cpu": cpu})))});
    let pair = Pair::of(Layout::Claim, "f-object-cpu", app("250m")).running("Deployment");
    let target = pair.publish(app("1000m"));
    pair.expects(&target, "spec.forProvider.manifest", "RolledOut");
    let run = pair.start(&target, json!({}));
    pair.completes_only_after(&run, |claim| has_limits(&pair, claim, &json!({"cpu": "1"})));
}
