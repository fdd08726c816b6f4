//! The controller's rights on composed kinds: what `doctor` finds missing, and the chart value that grants it.

use crate::{
    install::{HOME, helm, installed},
    support::*,
};

const OBJECTS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: objects.kubernetes.crossplane.io}
spec:
  group: kubernetes.crossplane.io
  scope: Cluster
  names: {kind: Object, plural: objects}
  versions:
    - name: v1alpha2
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
";

fn findings(lab: &Lab) -> Vec<Value> {
    let report = lab.revroll(&["doctor", "-o", "json"]).json();
    let checks = report["checks"].as_array().unwrap().iter();
    checks
        .filter(|check| check["topic"] == "composed")
        .cloned()
        .collect()
}

fn await_no_finding(lab: &Lab) {
    lab.wait_until(
        "doctor to find every composed kind readable",
        || matches!(&findings(lab)[..], [only] if only["level"] == "Ok"),
    );
}

/// The entries that a finding says to add to the chart's value.
fn entries(finding: &Value) -> Vec<Value> {
    let (_, value) = finding["fix"]
        .as_str()
        .unwrap()
        .split_once("rbac.composedResources: ")
        .unwrap();
    serde_json::from_str(value).unwrap()
}

fn reference(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "name": name, "namespace": "apps"})
}

/// Creates a provider-kubernetes Object, and returns a reference to it.
fn wrap(lab: &Lab, name: &str, api_version: &str, kind: &str) -> Value {
    let manifest = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "apps"}});
    let object = json!({"apiVersion": "kubernetes.crossplane.io/v1alpha2", "kind": "Object",
        "metadata": {"name": name}, "spec": {"forProvider": {"manifest": manifest}}});
    lab.eventually("Objects to be served", || lab.try_apply_object(&object));
    json!({"apiVersion": object["apiVersion"], "kind": "Object", "name": name})
}

#[test]
fn doctor_names_the_composed_kinds_that_cannot_be_read_and_its_fix_grants_only_reading() {
    let lab = installed(&json!({}));
    let fleet = lab.fleet("apps");
    let claims = fleet.populate(Claim::sample(2));
    await_no_finding(&lab);

    // Crossplane would put the composites' own references back.
    lab.pause_crossplane(true);
    lab.apply(OBJECTS);
    wrap(&lab, "not-composed", "apps/v1", "DaemonSet");
    let [outer, nested] = [0, 1].map(|index| Ref::of(&fleet.composite(&claims[index])));
    let of_outer = json!([
        {"apiVersion": fleet.api_version, "kind": fleet.composite_kind(), "name": nested.name},
        reference("apps/v1", "Deployment", "web"),
        reference("v1", "Secret", "password"),
        reference("uninstalled.example.org/v1", "Queue", "jobs"),
    ]);
    let of_nested = json!([
        reference("v1", "Service", "web"),
        wrap(&lab, "store", "apps/v1", "StatefulSet")
    ]);
    lab.patch(&outer, json!({"spec": {"resourceRefs": of_outer}}));
    lab.patch(&nested, json!({"spec": {"resourceRefs": of_nested}}));

    let [composed, wrapped]: [Value; 2] = findings(&lab).try_into().unwrap();
    let entry =
        |group: &str, resource: &str| json!({"apiGroups": [group], "resources": [resource]});
    assert_eq!(
        [&composed["level"], &wrapped["level"]],
        ["Problem", "Warning"]
    );
    assert_eq!(
        entries(&composed),
        [
            entry("", "services"),
            entry("apps", "deployments"),
            entry("kubernetes.crossplane.io", "objects")
        ]
    );
    assert_eq!(entries(&wrapped), [entry("apps", "statefulsets")]);

    let all = [entries(&composed), entries(&wrapped)].concat();
    let values = lab.write(
        "composed.json",
        json!({"rbac": {"composedResources": all}}).to_string(),
    );
    helm(
        &lab,
        &[
            "upgrade",
            "revroll",
            "deploy/chart",
            "--force-conflicts",
            "--values",
            &values,
        ],
    );
    await_no_finding(&lab);
    let controller = format!("system:serviceaccount:{HOME}:revroll");
    let may = |verb: &str, resource: &str| {
        lab.kubectl(&["auth", "can-i", verb, resource, "-A", "--as", &controller])
            .code
            == 0
    };
    assert!(may("list", "deployments") && may("watch", "deployments"));
    assert!(!may("patch", "deployments") && !may("list", "secrets"));
}
