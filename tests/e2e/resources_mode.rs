//! Compositions in Crossplane 1.x's `Resources` mode.

use crate::{
    plan::{BUCKET, Bench, bucket, changes},
    runs::Run,
    support::*,
};

/// One bucket, whose size is the claim's.
fn templated(fleet: &Fleet, tier: &str) -> Value {
    let base = json!({"apiVersion": "db.lab.example.org/v1", "kind": "Bucket", "spec": {"forProvider": {"tier": tier}}});
    let patch =
        json!({"fromFieldPath": "spec.parameters.size", "toFieldPath": "spec.forProvider.size"});
    let templates = json!([{"name": "data", "base": base, "patches": [patch]}]);
    let mut composition = fleet.composition_for("");
    let mode = json!({"mode": "Resources", "pipeline": null, "resources": templates});
    json_patch::merge(&mut composition["spec"], &mode);
    composition
}

#[test]
fn without_its_function_a_plan_says_how_to_proceed() {
    let lab = Lab::shared();
    // Real Crossplane 2 refuses the mode altogether, and a lab with real functions has the one that it needs.
    if !(lab.is_stand_in() || lab.options().crossplane != Version::V2)
        || !lab.start_real_functions().is_empty()
    {
        return;
    }
    let bench = Bench::of_one("templated", BUCKET);
    let blocked = bench.plan_object(&templated(&bench.fleet, "warm"), &[]);
    assert!(
        blocked.code == 3
            && blocked
                .stdout
                .contains("function-patch-and-transform. Install that"),
        "{}{}",
        blocked.stdout,
        blocked.stderr
    );
}

#[test]
#[ignore = "needs the binaries of Crossplane 1.20 and function-patch-and-transform"]
fn a_claim_moves_between_templates_and_on_to_a_pipeline_with_the_same_resource() {
    let lab = Lab::shared();
    assert!(
        !lab.is_stand_in() && lab.options().crossplane != Version::V2,
        "set REVROLL_LAB_CROSSPLANE to 1.20"
    );
    assert!(
        lab.start_real_functions()
            .contains(&"function-patch-and-transform".into()),
        "set REVROLL_LAB_FUNCTIONS"
    );
    let fleet = lab.fleet_with(
        "converted",
        FleetOptions {
            template: Some("{}".into()),
            ..FleetOptions::default()
        },
    );
    fleet.publish_object(templated(&fleet, "cold"));
    let claim = fleet.create(Claim::new("db").parameter("size", "small"));
    lab.wait_for(&claim, "Ready", |claim| {
        condition(claim, "Ready")["status"] == "True"
    });
    let bench = Bench {
        lab,
        fleet,
        claims: vec![claim],
    };
    let data = bench.resource("data");
    let uid = lab.get(&data)["metadata"]["uid"].take();

    let pipeline = bench
        .fleet
        .composition_for(&bucket("tier: hot, size: {{ params.size }}"));
    for (tier, composition) in [("warm", templated(&bench.fleet, "warm")), ("hot", pipeline)] {
        let plan = bench
            .plan_object(&composition, &["-o", "json"])
            .success()
            .json();
        assert_eq!(
            changes(&plan["claims"][0]),
            [format!(r#"Update data spec.forProvider.tier "{tier}""#)]
        );
        let target = bench.fleet.publish_object(composition);
        let run = Run::start(
            &bench.fleet,
            tier,
            &target,
            json!({"cohorts": [{"name": "all"}]}),
        );
        assert_eq!(run.wait("Completed")["counts"]["verified"], 1);
        let live = lab.get(&data);
        assert_eq!(
            (
                &live["metadata"]["uid"],
                &live["status"]["atProvider"]["tier"]
            ),
            (&uid, &json!(tier))
        );
    }
}
