//! Claims that are alike share their trial renders, and no claim moves on another's word.

use super::*;

fn fleet_of(name: &str, template: &str, claims: &[Claim]) -> (Fleet, Vec<Ref>) {
    let options = FleetOptions {
        layout: Layout::Namespaced,
        template: Some(template.to_owned()),
        ..FleetOptions::default()
    };
    let fleet = Lab::shared().fleet_with(name, options);
    let claims = fleet.populate(claims.to_vec());
    (fleet, claims)
}

fn in_turn() -> Value {
    json!({"cohorts": [{"name": "all", "maxInFlight": 1}], "onBlocked": "Hold"})
}

/// Each claim's verdict by its name, and the function calls that it took.
fn plan(fleet: &Fleet, claims: &[Ref], target: &Revision, flags: &[&str]) -> (Value, Vec<usize>) {
    let (lab, run) = (
        Lab::shared(),
        Run::object(fleet, "plan", json!({"revision": target.number}), in_turn()),
    );
    let file = lab.write(&format!("{}-plan.json", fleet.composition), run.to_string());
    let before: Vec<usize> = claims.iter().map(|claim| fleet.previews(claim)).collect();
    let plan = lab
        .revroll(&[&["plan", "-f", &file, "-o", "json"], flags].concat())
        .json();
    let verdicts = plan["claims"].as_array().unwrap().iter();
    let calls = claims
        .iter()
        .zip(before)
        .map(|(claim, before)| fleet.previews(claim) - before);
    (
        verdicts
            .map(|claim| (text(&claim["name"]), claim["verdict"].clone()))
            .collect(),
        calls.collect(),
    )
}

fn sized(size: &str) -> String {
    format!(
        "resources:\n  data: {}\n",
        bucket(json!({"size": size, "tags": {"owner": format!("{NAME}-{size}")}}))
    )
}

#[test]
fn like_claims_take_three_renders_each_and_one_that_differs_is_tried_itself() {
    let usual = |name: &str| Claim::new(name).parameter("engineVersion", "15");
    let claims = [
        usual("one"),
        usual("two").namespace("other"),
        usual("three"),
        usual("own").parameter("size", "small"),
    ];
    let (fleet, claims) = fleet_of("f-alike", &sized("{{ params.size or 'small' }}"), &claims);
    let target = fleet.publish_template(&sized("large"));
    let expected = json!({"one": "Pass", "two": "Pass", "three": "Pass", "own": "Held"});

    let (verdicts, mut calls) = plan(&fleet, &claims, &target, &[]);
    calls[..3].sort();
    assert_eq!((verdicts, &calls[..3]), (expected.clone(), &[3, 3, 7][..]));

    let (verdicts, calls) = plan(&fleet, &claims, &target, &["--try-each"]);
    assert_eq!((verdicts, &calls[..3]), (expected, &[7, 7, 7][..]));
}

#[test]
fn what_a_precedent_hides_stops_the_claim_at_its_turn() {
    // No likeness can know that the length of a name matters. The delay has the other claim go first.
    let gated = |size: u32| {
        let ready = passage::holds("server", "Ready");
        format!(
            "delay: {{{{ 1 if xr.metadata.name | length > 5 else 0 }}}}\nresources:\n  server: {}\n\
             {{% if xr.metadata.name | length <= 5 or {ready} %}}\n  data: {}\n{{% endif %}}",
            bucket(json!({"size": size})),
            bucket(json!({"size": 1}))
        )
    };
    let (fleet, claims) = fleet_of(
        "f-hidden",
        &gated(1),
        &[Claim::new("short"), Claim::new("protracted")],
    );
    let data = |claim: &Ref| {
        fleet
            .resources(claim)
            .remove("data")
            .map(|data| data["metadata"]["uid"].clone())
    };
    Lab::shared().wait_until("the second stage", || data(&claims[1]).is_some());
    let (kept, target) = (data(&claims[1]), fleet.publish_template(&gated(2)));
    let (verdicts, _) = plan(&fleet, &claims, &target, &["--try-each"]);
    assert_eq!(verdicts, json!({"short": "Pass", "protracted": "Blocked"}));

    let run = Run::start(&fleet, "r2", &target, in_turn());
    assert_eq!(run.wait("Completed")["counts"]["verified"], 1);
    assert_eq!(
        (revisions(&fleet, &claims), data(&claims[1])),
        (vec![2, 1], kept)
    );
}

fn assert_like_claims_pass_unshared(name: &str, template: impl Fn(&str) -> String) {
    let claims = ["one", "two"].map(|name| Claim::new(name).parameter("engineVersion", "15"));
    let (fleet, claims) = fleet_of(name, &template("small"), &claims);
    let target = fleet.publish_template(&template("large"));
    let (verdicts, calls) = plan(&fleet, &claims, &target, &[]);
    assert_eq!(verdicts, json!({"one": "Pass", "two": "Pass"}));
    assert_eq!(calls, plan(&fleet, &claims, &target, &["--try-each"]).1);
}

#[test]
fn a_trial_that_the_pipeline_refuses_is_no_precedent() {
    let strict = |size: &str| {
        let refusal = "{% if params.engineVersion != '15' %}fatal: only 15{% endif %}";
        format!("{refusal}\n{}", sized(size))
    };
    assert_like_claims_pass_unshared("f-refused", strict);
}

#[test]
fn claims_with_a_nested_composite_resource_share_no_trial() {
    let (_children, nested) = passage::child("f-inner", "resources: {}".to_owned());
    let parent = |size: &str| {
        json!({"resources": {"data": bucket(json!({"size": size})), "child": nested}}).to_string()
    };
    assert_like_claims_pass_unshared("f-outer", parent);
}
