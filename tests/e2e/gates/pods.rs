//! Gates' Pods as guests in a tenant's namespace.

use serde_json::json;

use super::harness::{Trial, advisory};
use crate::support::*;

#[test]
fn a_pod_fits_its_namespace_and_is_gone_before_the_soak_ends() {
    let trial = Trial::of_one("guest");
    let lab = trial.lab;
    lab.patch(
        &Ref::new("v1", "Namespace", "guest"),
        json!({"metadata": {"annotations": {"openshift.io/sa.scc.uid-range": "1000650000/10000"}}}),
    );
    let limits = json!({"limits": [{"type": "Container", "maxLimitRequestRatio": {"cpu": 10}}]});
    lab.apply_object(&json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "ratio", "namespace": "guest"}, "spec": limits}));
    lab.apply_object(&json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "guest"}, "value": 1}));
    lab.apply_object(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "guest-ca", "namespace": "revroll-system"}, "stringData": {"ca.crt": lab.ca()}}));
    let code = lab.write("guest-code", "");
    let script = format!(
        "until [ -s {code} ]; do sleep 0.1; done; read code < {code}; echo 0 > {code}; exit $code"
    );
    let gates = [
        json!({"name": "smoke", "job": {"image": "example.org/shell:1", "command": ["sh", "-c", script]}}),
        json!({"name": "login", "connectivity": {"postgres": {}, "caSecret": "guest-ca", "sslMode": "verify-ca"}}),
        advisory(
            "failing",
            json!({"job": {"image": "example.org/shell:1", "command": ["false"]}}),
        ),
        json!({"name": "later", "prometheus": {"address": "http://127.0.0.1:1", "query": "up", "delay": "1h", "expect": "true"}}),
    ];
    let probes = json!({"runIn": "Job", "memory": "96Mi", "priorityClassName": "guest", "tolerations": [{"key": "pool", "operator": "Exists"}]});
    let run = trial.run(Change::Good, json!({"gates": gates, "probes": probes}));

    let mut running = None;
    lab.wait_until("the job gate's Pod", || {
        running = trial.scratch("v1", "Pod").into_iter().find(|pod| {
            pod["spec"]["containers"][0]["command"][0] == "sh"
                && pod["status"]["phase"] == "Running"
        });
        running.is_some()
    });
    let pod = running.unwrap();
    let (spec, container) = (&pod["spec"], &pod["spec"]["containers"][0]);
    assert_eq!(
        json!([
            spec["priority"],
            spec["tolerations"][0]["key"],
            container["resources"]["limits"]["memory"],
            container["securityContext"]["runAsUser"]
        ]),
        json!([1, "pool", "96Mi", null])
    );

    // Evicted, it exits with 1. That is no verdict, so it runs again.
    let evicted = json!({"status": {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}]}});
    lab.kubectl(&[
        "patch",
        "pod",
        "-n",
        "guest",
        pod["metadata"]["name"].as_str().unwrap(),
        "--subresource=status",
        "-p",
        &evicted.to_string(),
    ])
    .success();
    lab.write("guest-code", "1\n");
    lab.wait_until("the last gate", || {
        run.record("later")["message"].is_string()
    });
    run.shows("smoke", "Passed", "exited with 0");
    run.shows("login", "Passed", "gave 1");
    run.shows("failing", "JobFailed", "exited with 1");
    lab.wait_until("every Pod to go while the claim is undecided", || {
        trial.scratch("v1", "Pod").is_empty()
    });
    assert_eq!(run.promotion("db-0")["phase"], "Verifying");
}

#[test]
fn a_bare_connection_from_beside_a_sidecar_says_what_it_cannot_show() {
    let trial = Trial::of_one("meshed");
    let inject = "[JSONPatch{op: 'add', path: '/spec/containers/-', value: Object.spec.containers{name: 'proxy', image: 'example.org/proxy:1'}}]";
    let policy = json!({
        "reinvocationPolicy": "Never",
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "meshed"}},
            "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        },
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": inject}}],
    });
    trial.lab.mutate("mesh", policy);
    trial.lab.wait_until("the injection", || {
        let pod = "run any --image=any -n meshed --dry-run=server -o json";
        trial
            .lab
            .kubectl(&Vec::from_iter(pod.split(' ')))
            .stdout
            .contains("example.org/proxy")
    });
    let gates = json!([{"name": "port", "connectivity": {"tcp": {}}}]);
    let run = trial.run(
        Change::Good,
        json!({"gates": gates, "probes": {"runIn": "Job"}}),
    );
    run.completes().shows("port", "Passed", "beside a sidecar");
}
