//! Composite resources that compose others, with runs at several levels.

use revroll_lab::{Claim, Fleet, FleetOptions};
use serde_json::json;

use super::*;
use crate::{pair::assert_says, runs::revisions};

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

#[test]
fn a_bad_revision_below_stops_at_one_claim_that_is_not_held_and_the_run_above_is_not_blamed() {
    let inner = fleet("o-below", store("a"));
    let outer = fleet("o-above", nest(&inner, "1"));
    let tops = outer.populate(["held", "one", "two"].map(Claim::new));
    let leaves: Vec<Ref> = tops
        .iter()
        .map(|top| Ref::of(&outer.resources(top)["child"]))
        .collect();
    annotate(&tops[0], "revroll.dev/hold", Some("audit"));
    let refused = "  db: {apiVersion: {{ provider }}, kind: Instance, spec: {forProvider: {identifier: '{{ xr.metadata.uid }}', engineVersion: '15', region: eu-1, storageGB: 1, backupRetentionDays: 99}}}\n";
    let spec = json!({"cohorts": [{"name": "all"}], "errorGrace": "10s"});
    let below = Run::start(
        &inner,
        "r2",
        &inner.publish_template(&(store("a") + refused)),
        spec.clone(),
    );
    below.until("a claim in flight", |status| {
        status["counts"]["inFlight"] == 1
    });
    let above = Run::start(
        &outer,
        "r2",
        &outer.publish_template(&nest(&inner, "2")),
        spec,
    );

    assert_eq!(below.wait("Halted")["halt"]["reason"], "ProviderError");
    let moved = revisions(&inner, &leaves);
    assert!(moved[0] == 1 && moved[1] + moved[2] == 3, "{moved:?}");
    let counts = above.wait("Completed")["counts"].take();
    assert_eq!(
        (&counts["verified"], &counts["failed"]),
        (&json!(1), &json!(0))
    );
}

#[test]
fn a_run_that_waits_for_a_relative_names_the_run_that_moves_it() {
    let inner = fleet("o-child", store("a"));
    let outer = fleet("o-parent", nest(&inner, "1"));
    let top = outer.populate([Claim::new("one")]).remove(0);
    let leaf = Ref::of(&outer.resources(&top)["child"]);
    let above = Run::start(
        &outer,
        "r2",
        &outer.publish_template(&nest(&inner, "2")),
        json!({"cohorts": [{"name": "all", "soak": "5m"}]}),
    );
    await_soak(&above, &top);
    let below = Run::start(
        &inner,
        "r2",
        &inner.publish_template(&store("b")),
        json!({"cohorts": [{"name": "all"}]}),
    );
    below.waiting_for("Relative");
    assert_says(paste(&below, "status"), &above.name);
    assert_eq!(inner.desired(&leaf), Some(1));
    above.command("abort", &[]).success();
    below.verifies(1);
}
