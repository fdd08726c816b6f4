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
        let release = release_in(
            &lab,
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
    let target = fleet.publish_template(&app("2"));
    let spec = json!({"cohorts": [{"name": "all"}], "settle": "2s"});
    lab.apply_object(&Run::object(
        &fleet,
        "r2",
        json!({"name": target.name}),
        spec,
    ));
    assert_eq!(
        lab.wait_for_phase("refresh-r2", "Completed")["status"]["counts"]["verified"],
        1
    );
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
