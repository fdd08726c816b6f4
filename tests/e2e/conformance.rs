//! The Crossplane behaviours that revroll relies on. Each holds on the lab's stand-in and on real Crossplane.

use crate::support::*;

/// Makes a test of each case on the shared lab, and one that runs them all on 1.20.
macro_rules! cases {
    ($($case:ident),* $(,)?) => {
        mod by_default {
            $(#[test] fn $case() { super::$case(super::Lab::shared()); })*
        }

        #[test]
        fn every_case_holds_on_1_20() {
            let lab = Lab::start(Options { crossplane: Version::V1_20, ..Options::default() });
            let cases: &[fn(&Lab)] = &[$($case),*];
            for batch in cases.chunks(4) {
                std::thread::scope(|scope| batch.iter().for_each(|case| drop(scope.spawn(|| case(&lab)))));
            }
        }
    };
}

cases![
    one_patch_that_pins_and_moves_a_claim_loses_the_move_under_the_server_side_syncer,
    pinning_first_and_moving_second_works,
    one_patch_pins_and_moves_an_xr,
    synced_can_vouch_for_a_revision_that_never_ran_but_responsive_cannot,
    only_some_conditions_carry_a_generation,
    a_revision_that_cannot_compose_leaves_everything_ready,
    a_refused_update_shows_only_on_the_managed_resource,
    a_new_claim_may_compose_the_newest_revision_despite_its_pin,
    a_manual_claim_never_shows_the_ref_that_its_xr_chose,
    editing_a_compositions_metadata_makes_a_revision_and_reverting_renumbers_one,
    a_renamed_or_dropped_key_deletes_the_data,
    a_paused_xr_takes_a_new_revision_and_composition_and_keeps_a_rekeyed_resource,
    an_orphaned_database_survives_and_is_adopted_again,
    a_renamed_key_that_reuses_the_name_overrides_orphan,
    a_new_kind_under_the_same_key_leaks_the_old_resource,
    a_dropped_field_is_not_a_reset,
    a_nested_xr_keeps_its_pin_and_its_errors_to_itself,
    removing_the_ref_from_a_claim_can_block_its_sync,
];

#[test]
fn the_client_side_syncer_keeps_a_move_made_with_the_pin_and_fills_in_the_policy() {
    let lab = Lab::start(Options {
        crossplane: Version::V1_20,
        syncer: Syncer::ClientSide,
        ..Options::default()
    });
    one_patch_that_pins_and_moves_a_claim_loses_the_move_under_the_server_side_syncer(&lab);
    let fleet = buckets(&lab, "c-backfill", Layout::Claim);
    let claim =
        fleet.create(Claim::new("app").with(json!({"spec": {"compositionUpdatePolicy": null}})));
    lab.wait_for(&claim, "the XR's policy", |claim| {
        claim["spec"]["compositionUpdatePolicy"] == "Automatic"
    });
}

const BUCKET: &str = "resources: {bucket: {apiVersion: {{ provider }}, kind: Bucket, spec: {forProvider: {size: 1} } } }\n";

/// A fleet that needs no database.
fn buckets(lab: &Lab, name: &str, layout: Layout) -> Fleet {
    lab.fleet_with(
        name,
        FleetOptions {
            layout,
            template: Some(BUCKET.into()),
            ..FleetOptions::default()
        },
    )
}

fn one(fleet: &Fleet, claim: Claim) -> Ref {
    fleet.populate([claim]).remove(0)
}

fn is(object: &Value, kind: &str) -> bool {
    condition(object, kind)["status"] == "True"
}

fn is_v2(lab: &Lab) -> bool {
    lab.options().crossplane == Version::V2
}

fn pin(revision: &Revision) -> Value {
    json!({"compositionUpdatePolicy": "Manual", "compositionRevisionRef": {"name": revision.name}})
}

fn orphaning(template: &str) -> String {
    template.replace(
        "kind: Instance\n    spec:\n",
        "kind: Instance\n    spec:\n      deletionPolicy: Orphan\n",
    )
}

/// An Automatic claim that has followed its Composition to revision 2, with both revisions.
fn followed(lab: &Lab, fleet: &Fleet) -> (Ref, Revision, Revision) {
    let claim = one(fleet, Claim::new("app").automatic());
    let second = fleet.publish_template(BUCKET);
    fleet.wait_observed(&claim, 2);
    lab.wait_for(&claim, "the new ref", |claim| {
        claim["spec"].to_string().contains(&second.name)
    });
    (claim, fleet.revisions().remove(0), second)
}

fn wait_manual(lab: &Lab, fleet: &Fleet, claim: &Ref) {
    lab.wait_until("a Manual XR", || {
        fleet.composite(claim)["spec"]["compositionUpdatePolicy"] == "Manual"
    });
}

fn one_patch_that_pins_and_moves_a_claim_loses_the_move_under_the_server_side_syncer(lab: &Lab) {
    let fleet = buckets(lab, "c-one-patch", Layout::Claim);
    let (claim, first, second) = followed(lab, &fleet);
    lab.patch(&claim, fleet.machinery(pin(&first)));
    wait_manual(lab, &fleet, &claim);
    if lab.options().syncer == Syncer::ClientSide {
        return fleet.wait_observed(&claim, 1);
    }
    assert_eq!(
        lab.get(&claim)["spec"]["compositionRevisionRef"]["name"],
        second.name
    );
    assert_eq!(fleet.desired(&claim), Some(2));
}

fn pinning_first_and_moving_second_works(lab: &Lab) {
    let fleet = buckets(lab, "c-two-steps", Layout::Claim);
    let (claim, first, second) = followed(lab, &fleet);
    lab.patch(&claim, fleet.machinery(pin(&second)));
    wait_manual(lab, &fleet, &claim);
    fleet.wait_composing(&claim);
    lab.patch(&claim, fleet.machinery(pin(&first)));
    fleet.wait_observed(&claim, 1);
}

fn one_patch_pins_and_moves_an_xr(lab: &Lab) {
    let fleet = buckets(
        lab,
        "c-xr-patch",
        if is_v2(lab) {
            Layout::Namespaced
        } else {
            Layout::LegacyComposite
        },
    );
    let (xr, first, _) = followed(lab, &fleet);
    lab.patch(&xr, fleet.machinery(pin(&first)));
    fleet.wait_observed(&xr, 1);
}

fn synced_can_vouch_for_a_revision_that_never_ran_but_responsive_cannot(lab: &Lab) {
    if !is_v2(lab) {
        return;
    }
    let slow = format!("{BUCKET}delay: {{{{ params.delay or 0 }}}}\n");
    let options = FleetOptions {
        layout: Layout::Namespaced,
        template: Some(slow.clone()),
        ..FleetOptions::default()
    };
    let fleet = lab.fleet_with("c-stamps", options);
    let xr = one(&fleet, Claim::new("app"));
    let failing = fleet.publish_template(&format!("{slow}fatal: broken"));
    lab.patch(&xr, json!({"spec": {"parameters": {"delay": 5}}}));
    fleet.wait_composing(&xr);
    let moved = lab.patch(&xr, fleet.machinery(pin(&failing)))["metadata"]["generation"].clone();

    let stamped = |xr: &Value, kind: &str| condition(xr, kind)["observedGeneration"] == moved;
    let early = lab.wait_for(&xr, "Synced at the new generation", |xr| {
        stamped(xr, "Synced")
    });
    assert!(
        is(&early, "Synced") && !stamped(&early, "Responsive"),
        "{:#}",
        early["status"]
    );
    let settled = lab.wait_for(&xr, "Responsive at the new generation", |xr| {
        stamped(xr, "Responsive")
    });
    assert!(!is(&settled, "Synced"), "{:#}", settled["status"]);
}

fn only_some_conditions_carry_a_generation(lab: &Lab) {
    let fleet = buckets(lab, "c-generations", Layout::Claim);
    let claim = one(&fleet, Claim::new("app"));
    let stamped =
        |object: &Value, kind: &str| condition(object, kind)["observedGeneration"].is_number();
    for object in [lab.get(&claim), fleet.composite(&claim)] {
        assert_eq!(
            [stamped(&object, "Synced"), stamped(&object, "Ready")],
            [is_v2(lab); 2],
            "{object:#}"
        );
    }
    let bucket = &fleet.resources(&claim)["bucket"];
    assert!(stamped(bucket, "Synced") && !stamped(bucket, "Ready"));
}

fn a_revision_that_cannot_compose_leaves_everything_ready(lab: &Lab) {
    let fleet = lab.fleet("c-stale-ready");
    let claim = one(&fleet, Claim::new("app"));
    let xr = Ref::of(&fleet.composite(&claim));
    for (change, cause) in [
        (Change::FailingFunction, "backup vault"),
        (Change::InvalidResource, "Unsynced resources"),
    ] {
        fleet.move_to(&claim, &fleet.publish(change));
        let xr = lab.wait_for(&xr, cause, |xr| {
            condition(xr, "Synced")["message"]
                .to_string()
                .contains(cause)
        });
        assert!(!is(&xr, "Synced") && is(&xr, "Ready"), "{:#}", xr["status"]);
        let claim = lab.get(&claim);
        assert!(
            is(&claim, "Synced") && is(&claim, "Ready"),
            "{:#}",
            claim["status"]
        );
    }
}

fn a_refused_update_shows_only_on_the_managed_resource(lab: &Lab) {
    let fleet = lab.fleet("c-refused");
    let claim = one(&fleet, Claim::new("app"));
    fleet.move_to(&claim, &fleet.publish(Change::RefusedUpdate));
    let instance = lab.wait_for(
        &Ref::of(&fleet.resources(&claim)["instance"]),
        "the refusal",
        |it| !is(it, "Synced"),
    );
    assert!(is(&instance, "Ready"));
    for object in [fleet.composite(&claim), lab.get(&claim)] {
        assert!(
            is(&object, "Synced") && is(&object, "Ready"),
            "{:#}",
            object["status"]
        );
    }
}

/// It is a race, which some claim soon loses.
fn a_new_claim_may_compose_the_newest_revision_despite_its_pin(lab: &Lab) {
    let fleet = buckets(lab, "c-newborn", Layout::Claim);
    let first = fleet.revisions().remove(0);
    fleet.publish_template(BUCKET);
    let strayed = (0..40).any(|index| {
        let claim =
            fleet.create(Claim::new(&format!("app-{index}")).with(fleet.machinery(pin(&first))));
        fleet.wait_observed(&claim, 1);
        fleet.history(&claim) == [2, 1]
    });
    assert!(strayed);
}

fn a_manual_claim_never_shows_the_ref_that_its_xr_chose(lab: &Lab) {
    let fleet = buckets(lab, "c-no-ref", Layout::Claim);
    let claim = one(&fleet, Claim::new("app"));
    assert_eq!(fleet.desired(&claim), Some(1));
    assert!(
        lab.get(&claim)["spec"]
            .get("compositionRevisionRef")
            .is_none()
    );
}

fn editing_a_compositions_metadata_makes_a_revision_and_reverting_renumbers_one(lab: &Lab) {
    let fleet = buckets(lab, "c-metadata", Layout::LegacyComposite);
    let first = fleet.revisions().remove(0);
    for (part, number) in [("labels", 2), ("annotations", 3)] {
        let mut composition = fleet.composition_for(BUCKET);
        composition["metadata"][part] = json!({"team": "data"});
        assert_eq!(fleet.publish_object(composition).number, number);
    }
    assert_eq!(
        fleet.publish_object(fleet.composition_for(BUCKET)),
        Revision { number: 4, ..first }
    );
}

fn a_renamed_or_dropped_key_deletes_the_data(lab: &Lab) {
    let fleet = lab.fleet("c-keys");
    let first = fleet.revisions().remove(0);
    let claims = fleet.populate(Claim::sample(2));
    for (claim, change) in claims
        .iter()
        .zip([Change::RenamedKey, Change::DroppedInstance])
    {
        let instance = Ref::of(&fleet.resources(claim)["instance"]);
        fleet.move_to(claim, &fleet.publish(change));
        lab.wait_gone(&instance);
        lab.wait_for(&Ref::of(&fleet.composite(claim)), "green", |xr| {
            is(xr, "Synced") && is(xr, "Ready")
        });
        fleet.move_to(claim, &first);
        assert_eq!(
            lab.eventually("a login after the rollback", || fleet.orders(claim)),
            0
        );
    }
}

fn a_paused_xr_takes_a_new_revision_and_composition_and_keeps_a_rekeyed_resource(lab: &Lab) {
    let fleet = lab.fleet("c-rekey");
    let claim = one(&fleet, Claim::new("db"));
    let (xr, instance) = (
        Ref::of(&fleet.composite(&claim)),
        fleet.resources(&claim).remove("instance").unwrap(),
    );
    let mut other = fleet.composition_for(&Change::RenamedKey.template());
    other["metadata"]["name"] = json!("c-rekey-other");
    let target = fleet.publish_object(other);
    let annotate = |of: &Ref, key: &str, value: Value| {
        lab.patch(of, json!({"metadata": {"annotations": {key: value}}}))
    };

    annotate(&xr, "crossplane.io/paused", json!("true"));
    lab.wait_for(&xr, "a pause", |xr| {
        condition(xr, "Synced")["reason"] == "ReconcilePaused"
    });
    annotate(
        &Ref::of(&instance),
        "crossplane.io/composition-resource-name",
        json!("database"),
    );
    lab.patch(&claim, json!({"spec": {"compositionRef": {"name": "c-rekey-other"}, "compositionRevisionRef": {"name": target.name}}}));
    let moved = lab.wait_for(&xr, "the target", |xr| {
        xr["spec"]["compositionRevisionRef"]["name"] == target.name
    });
    assert_eq!(moved["spec"]["compositionRef"]["name"], "c-rekey-other");
    annotate(&xr, "crossplane.io/paused", Value::Null);
    let kept = lab.wait_for(&Ref::of(&instance), "the target's settings", |live| {
        live["spec"]["forProvider"]["backupRetentionDays"] == 14
    });
    assert_eq!(kept["metadata"]["uid"], instance["metadata"]["uid"]);
    assert_eq!(fleet.orders(&claim).unwrap(), 25);
}

fn an_orphaned_database_survives_and_is_adopted_again(lab: &Lab) {
    let template = Some(orphaning(&Change::Good.template()));
    let fleet = lab.fleet_with(
        "c-orphan",
        FleetOptions {
            template,
            ..FleetOptions::default()
        },
    );
    let claim = one(&fleet, Claim::new("app"));
    let instance = Ref::of(&fleet.resources(&claim)["instance"]);
    fleet.move_to(&claim, &fleet.publish(Change::DroppedInstance));
    lab.wait_gone(&instance);
    fleet.move_to(&claim, &fleet.revisions()[0]);
    lab.wait_until("a new Instance", || {
        fleet
            .resources(&claim)
            .get("instance")
            .is_some_and(|it| is(it, "Ready"))
    });
    assert_eq!(fleet.orders(&claim).unwrap(), 25);
}

fn a_renamed_key_that_reuses_the_name_overrides_orphan(lab: &Lab) {
    let named = |template: String| {
        template.replace(
            "kind: Instance\n",
            "metadata: {name: c-reused}\n    kind: Instance\n",
        )
    };
    let template = Some(orphaning(&named(Change::Good.template())));
    let fleet = lab.fleet_with(
        "c-reused",
        FleetOptions {
            template,
            ..FleetOptions::default()
        },
    );
    let claim = one(&fleet, Claim::new("app"));
    let instance = Ref::of(&fleet.resources(&claim)["instance"]);
    // The pause stands for a provider that is slower than Crossplane's next write.
    let pause = |value: Value| {
        lab.patch(
            &instance,
            json!({"metadata": {"annotations": {"crossplane.io/paused": value}}}),
        )
    };
    pause(json!("true"));
    fleet.move_to(
        &claim,
        &fleet.publish_template(&named(Change::RenamedKey.template())),
    );
    let doomed = lab.wait_for(&instance, "Delete", |it| {
        it["spec"]["deletionPolicy"] == "Delete"
    });
    assert!(doomed["metadata"]["deletionTimestamp"].is_string());
    pause(Value::Null);
    lab.wait_until("the rows to be lost", || {
        !fleet.orders(&claim).is_ok_and(|rows| rows > 0)
    });
}

fn a_new_kind_under_the_same_key_leaks_the_old_resource(lab: &Lab) {
    let fleet = buckets(lab, "c-new-kind", Layout::Claim);
    let claim = one(&fleet, Claim::new("app"));
    let old = Ref::of(&fleet.resources(&claim)["bucket"]);
    let rule = BUCKET
        .replace("kind: Bucket", "kind: NetworkRule")
        .replace("size: 1", "instance: none");
    fleet.move_to(&claim, &fleet.publish_template(&rule));
    lab.wait_until("the new kind", || {
        fleet
            .resources(&claim)
            .get("bucket")
            .is_some_and(|it| it["kind"] == "NetworkRule")
    });
    assert_eq!(
        fleet.composite(&claim)["spec"]["resourceRefs"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert!(lab.get(&old)["metadata"].get("deletionTimestamp").is_none());
}

fn a_dropped_field_is_not_a_reset(lab: &Lab) {
    let good = Change::Good.template();
    let fleet = lab.fleet_with(
        "c-dropped",
        FleetOptions {
            template: Some(orphaning(&good)),
            ..FleetOptions::default()
        },
    );
    let claim = one(&fleet, Claim::new("app"));
    fleet.move_to(
        &claim,
        &fleet.publish_template(&good.replace("backupRetentionDays: 14", "")),
    );
    lab.wait_for(
        &Ref::of(&fleet.resources(&claim)["instance"]),
        "Delete, and the old retention",
        |it| {
            it["spec"]["deletionPolicy"] == "Delete"
                && it["spec"]["forProvider"]["backupRetentionDays"] == 14
        },
    );
}

fn a_nested_xr_keeps_its_pin_and_its_errors_to_itself(lab: &Lab) {
    let children = buckets(lab, "c-child", Layout::LegacyComposite);
    let template = |spec: &str| {
        format!(
            "resources: {{child: {{apiVersion: {}, kind: Database, spec: {{ {spec} }} }} }}",
            children.api_version
        )
    };
    let options = FleetOptions {
        template: Some(template("parameters: {a: 1}")),
        ..FleetOptions::default()
    };
    let parents = lab.fleet_with("c-parent", options);
    let claim = one(&parents, Claim::new("app"));
    let child = Ref::of(&parents.resources(&claim)["child"]);

    children.move_to(
        &child,
        &children.publish_template(&format!("{BUCKET}fatal: broken")),
    );
    lab.wait_for(&child, "its failure", |child| !is(child, "Synced"));
    parents.move_to(
        &claim,
        &parents.publish_template(&template("parameters: {a: 2}")),
    );
    let pinned = lab.wait_for(&child, "its parent's edit", |child| {
        child["spec"]["parameters"]["a"] == 2
    });
    assert_eq!(pinned["spec"]["compositionUpdatePolicy"], "Manual");
    let parent = parents.composite(&claim);
    assert!(
        is(&parent, "Synced") && is(&parent, "Ready"),
        "{:#}",
        parent["status"]
    );

    parents.move_to(
        &claim,
        &parents.publish_template(&template("compositionUpdatePolicy: Automatic")),
    );
    lab.wait_for(&child, "the pin to be taken back", |child| {
        child["spec"]["compositionUpdatePolicy"] == "Automatic"
    });
}

/// It depends on who first wrote the XR's ref, which is a race.
fn removing_the_ref_from_a_claim_can_block_its_sync(lab: &Lab) {
    if !is_v2(lab) || lab.options().syncer == Syncer::ClientSide {
        return;
    }
    let fleet = buckets(lab, "c-unref", Layout::Claim);
    let first = fleet.revisions().remove(0);
    fleet.publish_template(BUCKET);
    let blocked = (0..20).any(|index| {
        let claim = one(&fleet, Claim::new(&format!("app-{index}")).with(fleet.machinery(pin(&first))));
        fleet.wait_observed(&claim, 1);
        let edited =
            lab.patch(&claim, json!({"spec": {"compositionRevisionRef": null}}))["metadata"]["generation"].clone();
        let claim = lab.wait_for(&claim, "a sync", |claim| condition(claim, "Synced")["observedGeneration"] == edited);
        condition(&claim, "Synced")["message"].to_string().contains("Invalid value")
    });
    assert!(blocked);
}
