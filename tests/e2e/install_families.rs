//! The chart's values for other families of resources: asking providers to look again, and a team's own kinds.

use crate::{
    install::{CONTROLLER, HOME, installed, start_as_installed},
    manifests::*,
    runs::*,
    support::*,
};

#[test]
fn the_charts_values_reach_the_controller_and_grant_only_one_annotation() {
    let widgets = json!({"kinds": ["Widget.example.org"], "ready": "resource.status.up"});
    let lab =
        installed(&json!({"rbac": {"refreshProviders": true}, "knowledge": {"health": [widgets]}}));
    let app = |tag: &str| {
        let release = release(
            "{{ xr.metadata.name }}",
            json!({"wait": true, "values": {"tag": tag}}),
        );
        json!({"resources": {"app": release}}).to_string()
    };
    let options = FleetOptions {
        layout: Layout::Namespaced,
        template: Some(app("1")),
        ..FleetOptions::default()
    };
    let fleet = lab.fleet_with("refresh", options);
    let claims = fleet.populate(Claim::sample(1));
    let _controller = start_as_installed(&lab, &[]);

    // The provider's own poll is ten minutes away, which is longer than a test waits.
    let run = Run::start(
        &fleet,
        "r2",
        &fleet.publish_template(&app("2")),
        json!({"settle": "2s"}),
    );
    assert_eq!(run.wait("Completed")["counts"]["verified"], 1);
    let release = fleet.resources(&claims[0]).remove("app").unwrap();
    assert!(release["metadata"]["annotations"]["revroll.dev/look-again"].is_string());

    let stored = lab.get(&Ref::new("v1", "ConfigMap", "revroll-knowledge").within(HOME));
    let knowledge = parse_yaml(text(&stored["data"]["knowledge.yaml"])).unwrap();
    assert_eq!(knowledge, [json!({"health": [widgets]})]);

    let name = text(&release["metadata"]["name"]);
    for patch in [
        json!({"spec": {"forProvider": {"wait": false}}}),
        json!({"metadata": {"annotations": {"revroll.dev/note": "x"}}}),
        json!({"metadata": {"annotations": {"crossplane.io/paused": "true"}}}),
        json!({"metadata": {"labels": {"revroll.dev/scratch": "x"}}}),
    ] {
        let (kind, patch) = ("releases.helm.m.crossplane.io", patch.to_string());
        let args = [
            "--as",
            CONTROLLER,
            "patch",
            kind,
            name,
            "-n",
            "refresh",
            "--type=merge",
            "-p",
            &patch,
        ];
        let refusal = lab.kubectl(&args).stderr;
        assert!(
            refusal.contains("revroll-controller-writes"),
            "{patch}: {refusal}"
        );
    }
}
