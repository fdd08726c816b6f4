//! Composite resources that compose others, with runs at several levels.

use revroll_lab::{Claim, Fleet, FleetOptions};
use serde_json::json;

use super::*;
use crate::pair::assert_says;

fn fleet(name: &str, template: String) -> Fleet {
    Lab::shared().fleet_with(
        name,
        FleetOptions {
            layout: Layout::Namespaced,
            template: Some(template),
            ..FleetOptions::default()
        },
    )
}

/// Composes one XR of `child` with this size.
fn nest(child: &Fleet, size: &str) -> String {
    let crossplane =
        json!({"compositionRef": {"name": child.composition}, "compositionUpdatePolicy": "Manual"});
    let spec = json!({"crossplane": crossplane, "parameters": {"size": size}});
    json!({"resources": {"child": {"apiVersion": child.api_version, "kind": child.kind, "spec": spec}}}).to_string()
}

#[test]
fn runs_at_two_of_three_levels_both_complete_and_holds_reach_up_and_down() {
    let inner = fleet("o-inner", store("a"));
    let middle = fleet("o-middle", nest(&inner, "{{ params.size }}"));
    let outer = fleet("o-outer", nest(&middle, "1"));
    let tops = outer.populate([Claim::new("one"), Claim::new("two")]);
    let child_of = |fleet: &Fleet, claim: &Ref| Ref::of(&fleet.resources(claim)["child"]);
    let leaves: Vec<Ref> = tops
        .iter()
        .map(|top| child_of(&middle, &child_of(&outer, top)))
        .collect();
    let all = json!({"cohorts": [{"name": "all", "maxInFlight": 2, "soak": "1s"}]});
    let start = |fleet: &Fleet, template: String| {
        let target = fleet.publish_template(&template);
        Run::start(fleet, &format!("r{}", target.number), &target, all.clone())
    };

    let runs = [start(&outer, nest(&middle, "2")), start(&inner, store("b"))];
    runs.iter().for_each(|run| run.verifies(2));

    annotate(&tops[0], "revroll.dev/hold", Some("audit"));
    annotate(&tops[1], "revroll.dev/window", Some("0 0 30 2 *;1m"));
    let below = start(&inner, store("c"));
    assert_eq!(below.wait("Completed")["counts"]["held"], 2);
    assert_says(
        &below.promotion(&leaves[0])["message"],
        "o-outer/one, which composes it, is on hold: audit",
    );
    assert_eq!(below.promotion(&leaves[1])["reason"], "OutsideWindow");
    for holdout in below.command("holdouts", &["-o", "json"]).success().json()["holdouts"]
        .as_array()
        .unwrap()
    {
        Output::of(&mut Lab::shared().shell(holdout["nextStep"].as_str().unwrap())).success();
    }

    annotate(&leaves[0], "revroll.dev/hold", Some("migration"));
    let above = start(&outer, nest(&middle, "3"));
    above.verifies(1);
    let held = above.promotion(&tops[0]);
    assert_eq!(
        (&held["reason"], &held["heldBy"]["name"]),
        (&json!("OwnerHold"), &json!(leaves[0].name))
    );
    assert_says(&held["message"], "which is held: migration");
}
