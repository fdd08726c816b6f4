//! A move from its forecast to its verification and its rollback.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    convergence::{evidence, providers_confirm},
    fingerprint::unplanned,
    fixtures::*,
    forecast::{Forecast, Simulation},
    rollback::{after_unsettled_move, not_restored},
};
use crate::{
    api::plan::{Action, Evidence, Fate, PlanRecord, RollbackVerdict},
    model::{
        health::Health,
        inspection::Preview,
        redact::Redactor,
        tree::{Applied, Tree},
    },
    providers::{composite::composite_ran, knowledge::Knowledge, managed::equal::agrees},
};

const DAYS: &str = "spec.forProvider.days";

fn database(settings: Value) -> Tree {
    composite([(
        "instance",
        with(instance(settings.clone()), "status.atProvider", settings),
    )])
}

/// As a render returns it: each resource is what the pipeline asks for.
fn rendered(tree: &Tree) -> Tree {
    let mut tree = tree.clone();
    for child in tree.children.values_mut() {
        child.applied = Some(Applied {
            desired: Arc::clone(&child.object),
            manager: String::new(),
            refusal: None,
        });
    }
    tree
}

fn forecast(live: &Tree, current: &Tree, target: &Tree, again: &Tree) -> Preview {
    let simulated = |tree: &Tree| Simulation {
        tree: rendered(tree),
        is_settled: true,
        ..Simulation::default()
    };
    let (target, current) = (&simulated(target), Some(&simulated(current)));
    let knowledge = Knowledge::shipped().unwrap();
    Forecast {
        live,
        target,
        again,
        current,
        now: Timestamp::UNIX_EPOCH,
    }
    .preview(None, &knowledge, &Redactor::default())
}

fn plan(live: &Tree, target: &Tree) -> Preview {
    forecast(live, live, target, target)
}

/// The live tree some time later, with these fields of its instance set.
fn later(live: &Tree, fields: &[(&str, Value)]) -> Tree {
    let instance = fields
        .iter()
        .fold(live.children["instance"].clone(), |tree, (path, value)| {
            with(tree, path, value.clone())
        });
    composite([("instance", instance)])
}

#[test]
fn drift_is_a_note_and_leaves_the_digest_alone() {
    let settled = database(json!({"days": 7, "tier": "small"}));
    let drifted = later(
        &settled,
        &[("spec.forProvider.tier", json!("large")), (DAYS, json!(3))],
    );
    let current = changed(
        &changed(
            &drifted,
            "instance",
            "spec.forProvider.tier",
            json!("small"),
        ),
        "instance",
        DAYS,
        json!(7),
    );
    let target = changed(&current, "instance", DAYS, json!(14));
    let preview = forecast(&drifted, &current, &target, &target);
    assert_eq!(
        preview
            .changes
            .iter()
            .map(|change| change.path.as_str())
            .collect::<Vec<&str>>(),
        [DAYS]
    );
    assert!(preview.has_drift());
    assert!(
        preview.notes[0].starts_with("drift: instance spec.forProvider.tier"),
        "{:?}",
        preview.notes
    );
    assert_eq!(
        preview.record.digest,
        plan(&settled, &changed(&settled, "instance", DAYS, json!(14)))
            .record
            .digest
    );
    assert_ne!(
        preview.record.digest,
        plan(&settled, &changed(&settled, "instance", DAYS, json!(15)))
            .record
            .digest
    );
}

#[test]
fn random_output_is_a_change_only_if_the_target_brings_it() {
    let live = database(json!({"nonce": "a"}));
    let drawing = |nonce: &str| changed(&live, "instance", "spec.forProvider.nonce", json!(nonce));
    let in_both = forecast(&live, &drawing("b"), &drawing("c"), &drawing("d"));
    assert!(
        in_both.changes.is_empty() && in_both.notes[0].starts_with("random output"),
        "{in_both:?}"
    );
    assert!(!in_both.has_drift());

    let (first, second) = (
        forecast(&live, &live, &drawing("c"), &drawing("d")),
        forecast(&live, &live, &drawing("e"), &drawing("f")),
    );
    assert_eq!(first.changes[0].to, Some(json!("(random)")));
    assert_eq!(first.record.digest, second.record.digest);

    let stamped = drawing("1970-01-01T00:00:01Z");
    assert_eq!(plan(&live, &stamped).record.digest, first.record.digest);
}

#[test]
fn the_live_resources_policies_decide_what_a_deletion_takes_with_it() {
    let cases = [
        (json!({}), Fate::Deleted),
        (json!({"deletionPolicy": "Orphan"}), Fate::Orphaned),
        (
            json!({"deletionPolicy": "Orphan", "managementPolicies": ["*"]}),
            Fate::Orphaned,
        ),
        (
            json!({"deletionPolicy": "Orphan", "managementPolicies": ["Observe", "Delete"]}),
            Fate::Deleted,
        ),
        (
            json!({"managementPolicies": ["Observe", "Update"]}),
            Fate::Orphaned,
        ),
    ];
    for (spec, fate) in cases {
        let preview = plan(
            &composite([("instance", with(instance(json!({})), "spec", spec.clone()))]),
            &composite([]),
        );
        let verdict = if fate == Fate::Deleted {
            RollbackVerdict::Unsafe
        } else {
            RollbackVerdict::Unknown
        };
        assert_eq!(
            (preview.changes[0].fate, preview.record.rollback.verdict),
            (Some(fate), verdict),
            "{spec}"
        );
        assert_eq!(
            preview.record.leaving["Instance db.example.org/v1"],
            ["orders-db"]
        );
    }
}

#[test]
fn a_renamed_key_drops_the_data_unless_both_revisions_orphan_or_the_name_is_new() {
    let orphaned = with(
        instance(json!({"days": 7})),
        "spec.deletionPolicy",
        json!("Orphan"),
    );
    let deletion = |successor: Tree| {
        let preview = plan(
            &composite([("old", orphaned.clone())]),
            &Tree {
                children: [("new".to_owned(), created(successor))].into(),
                ..composite([])
            },
        );
        preview
            .changes
            .into_iter()
            .find(|change| change.action == Action::Delete)
            .unwrap()
    };
    let same_name = deletion(instance(json!({"days": 7})));
    assert_eq!(same_name.fate, Some(Fate::Deleted));
    assert!(
        same_name.note.contains("renamed to new")
            && same_name.note.contains("this drops your data"),
        "{same_name}"
    );
    assert_eq!(deletion(orphaned.clone()).fate, Some(Fate::Orphaned));
    assert_eq!(
        deletion(with(
            instance(json!({"days": 7})),
            "metadata.name",
            json!("other")
        ))
        .fate,
        Some(Fate::Orphaned)
    );
}

#[test]
fn only_a_reported_condition_makes_a_resource_unsynced() {
    let reporting = |conditions: Value| {
        with(composite([]), "status.conditions", conditions)
            .object
            .is_unsynced()
    };
    assert!(reporting(json!([{"type": "Synced", "status": "False"}])));
    assert!(!reporting(json!([{"type": "Synced", "status": "True"}])));
    assert!(!reporting(json!([])));
}

#[test]
fn an_object_is_taken_for_a_renamed_one_only_if_it_holds_the_same_kind() {
    let holding = |name: &str, kind: &str| {
        let manifest = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "web", "namespace": "shop"}});
        [
            ("apiVersion", "kubernetes.crossplane.io/v1alpha2"),
            ("kind", "Object"),
            ("metadata.name", name),
        ]
        .into_iter()
        .fold(
            instance(json!({"manifest": manifest})),
            |tree, (path, value)| with(tree, path, json!(value)),
        )
    };
    let note = |kind: &str| {
        let target = Tree {
            children: [("new".to_owned(), created(holding("second", kind)))].into(),
            ..composite([])
        };
        let changes = plan(
            &composite([("old", holding("first", "ConfigMap"))]),
            &target,
        )
        .changes;
        changes
            .into_iter()
            .find(|change| change.action == Action::Delete)
            .unwrap()
            .note
    };
    assert!(note("ConfigMap").contains("give the run `moved:"));
    assert_eq!(note("Service"), "the external resource is deleted with it");
}

#[test]
fn the_rollback_verdict_is_the_worst_of_the_changes_and_names_it() {
    let live = database(json!({"days": 7, "engineVersion": "15.4"}));
    let verdict = |version: &str| {
        let target = changed(
            &changed(&live, "instance", DAYS, json!(14)),
            "instance",
            "spec.forProvider.engineVersion",
            json!(version),
        );
        let rollback = plan(&live, &target).record.rollback;
        (
            rollback.verdict,
            rollback
                .because
                .iter()
                .filter(|reason| reason.contains("engineVersion"))
                .count(),
        )
    };
    assert_eq!(verdict("15.4"), (RollbackVerdict::Safe, 0));
    assert_eq!(verdict("15.7"), (RollbackVerdict::Unknown, 1));
    assert_eq!(verdict("16.1"), (RollbackVerdict::Unsafe, 1));
}

#[test]
fn spelling_out_what_the_provider_already_has_is_reversible() {
    let live = later(
        &database(json!({})),
        &[("status.atProvider.region", json!("eu"))],
    );
    let reversible = |region: &str| {
        plan(
            &live,
            &changed(&live, "instance", "spec.forProvider.region", json!(region)),
        )
        .changes[0]
            .reversible
    };
    assert!(reversible("eu") && !reversible("us"));
}

#[test]
fn synced_alone_does_not_show_that_the_composite_ran() {
    let ran = |conditions: Value| {
        composite_ran(
            "XR",
            &with(composite([]), "status.conditions", conditions).object,
            5,
            true,
        )
    };
    let stamped = |kind: &str, status: &str, generation: i64| json!({"type": kind, "status": status, "observedGeneration": generation});
    assert!(matches!(
        ran(json!([
            stamped("Synced", "True", 5),
            stamped("Responsive", "True", 4)
        ])),
        Health::Pending(_)
    ));
    assert!(matches!(
        ran(json!([
            stamped("Synced", "True", 4),
            stamped("Responsive", "False", 4)
        ])),
        Health::BreakerOpen(_)
    ));
    assert_eq!(
        ran(json!([
            stamped("Synced", "True", 6),
            stamped("Responsive", "True", 5)
        ])),
        Health::Healthy
    );
    assert_eq!(
        ran(json!([{"type": "Synced", "status": "True"}])),
        Health::Healthy
    );
}

fn retention_move() -> (Tree, PlanRecord) {
    let live = later(
        &database(json!({"days": 7, "tier": "small"})),
        &[
            ("status.atProvider.id", json!("a")),
            ("status.atProvider.lastBackup", json!(1)),
        ],
    );
    let record = plan(&live, &changed(&live, "instance", DAYS, json!(14))).record;
    (
        later(
            &live,
            &[(DAYS, json!(14)), ("status.atProvider.days", json!(14))],
        ),
        record,
    )
}

#[test]
fn a_change_counts_once_the_provider_has_seen_its_generation_and_reports_it() {
    let (moved, mut record) = retention_move();
    let waits_for = |record: &PlanRecord, fields: &[(&str, Value)]| {
        providers_confirm(record, &later(&moved, fields))
            .trouble()
            .map(|trouble| trouble.reason.clone())
    };
    let stale = ("status.atProvider.days", json!(7));
    assert_eq!(waits_for(&record, &[]), None);
    assert_eq!(
        waits_for(&record, &[("metadata.generation", json!(2))]).as_deref(),
        Some("NotObserved")
    );
    assert_eq!(
        waits_for(
            &record,
            &[
                stale.clone(),
                ("spec.forProvider.applyImmediately", json!(false))
            ]
        )
        .as_deref(),
        Some("ChangeDeferred")
    );
    assert_eq!(
        evidence(&record.changes[0], &moved.resources()),
        Some(Evidence::Observed)
    );
    assert_eq!(
        evidence(
            &record.changes[0],
            &later(&moved, &[("status.atProvider", json!({}))]).resources()
        ),
        Some(Evidence::Acknowledged)
    );
    // However little room the promotion has, the change is still awaited.
    while record.shrink() {
        assert_eq!(
            waits_for(&record, std::slice::from_ref(&stale)).as_deref(),
            Some("NotObserved"),
            "{record:?}"
        );
    }
}

#[test]
fn a_provider_may_say_more_than_was_asked_but_not_something_else() {
    for (wanted, reported) in [
        (json!("15"), json!("15.4")),
        (json!(["a", "b"]), json!(["b", "a"])),
        (json!(5), json!(5.0)),
        (json!("GP3"), json!("gp3")),
    ] {
        assert!(agrees(&wanted, &reported), "{wanted} {reported}");
    }
    for (wanted, reported) in [
        (json!("1"), json!("15")),
        (json!(["a"]), json!(["a", "b"])),
        (json!("15.4"), json!("15")),
        (json!({"a": 1}), json!({"a": 2})),
    ] {
        assert!(!agrees(&wanted, &reported), "{wanted} {reported}");
    }
}

#[test]
fn an_unplanned_change_in_spec_or_provider_state_is_named() {
    let (moved, record) = retention_move();
    let found = |fields: &[(&str, Value)]| -> Vec<String> {
        unplanned(&record, &rendered(&later(&moved, fields)))
            .iter()
            .map(|found| format!("{} {}", found.action, found.path))
            .collect()
    };
    assert_eq!(
        found(&[("status.atProvider.lastBackup", json!(2))]),
        [""; 0]
    );
    assert_eq!(
        found(&[("spec.forProvider.tier", json!("large"))]),
        ["Update spec.forProvider.tier"]
    );
    assert_eq!(
        found(&[("spec.forProvider.public", json!(true))]),
        ["Update spec.forProvider.public"]
    );
    assert_eq!(
        found(&[("status.atProvider.tier", json!("large"))]),
        ["Update status.atProvider.tier"]
    );
    assert_eq!(
        found(&[("status.atProvider.id", json!("b"))]),
        ["Update status.atProvider.id"]
    );

    let mut filled_in = later(&moved, &[("spec.forProvider.zone", json!("a"))]);
    filled_in.find_mut("instance").unwrap().applied =
        rendered(&moved).children["instance"].applied.clone();
    assert!(unplanned(&record, &filled_in).is_empty());

    let actions: Vec<Action> = unplanned(&record, &composite([("other", instance(json!({})))]))
        .iter()
        .map(|found| found.action)
        .collect();
    assert_eq!(actions, [Action::Create, Action::Delete]);
}

#[test]
fn a_large_plan_shrinks_to_its_share_of_a_promotion_and_still_notices_a_change() {
    let settings: Value = (0..60)
        .map(|field| (format!("setting{field}"), json!(field)))
        .collect();
    let keys: Vec<String> = (0..20)
        .map(|number| format!("route-table-association-{number}"))
        .collect();
    let build = |days: i64, last: i64| {
        let resource = |key: &String| {
            composite([(
                key.as_str(),
                with(
                    with(instance(settings.clone()), DAYS, json!(days)),
                    "spec.forProvider.setting59",
                    json!(last),
                ),
            )])
        };
        Tree {
            children: keys.iter().flat_map(|key| resource(key).children).collect(),
            ..composite([])
        }
    };
    let live = build(7, 0);
    let mut record = plan(
        &live,
        &keys.iter().fold(live.clone(), |tree, key| {
            changed(&tree, key, DAYS, json!(14))
        }),
    )
    .record;
    while serde_json::to_vec(&record).unwrap().len() > 1500 {
        assert!(record.shrink());
    }
    assert_eq!((record.count, record.fingerprints_dropped), (20, false));
    assert!(unplanned(&record, &rendered(&build(14, 0))).is_empty());
    assert_eq!(unplanned(&record, &rendered(&build(14, 1))).len(), 20);
}

#[test]
fn after_a_rollback_a_value_that_stayed_gets_the_patch_that_restores_it() {
    let live = later(
        &database(json!({})),
        &[("status.atProvider.days", json!(1))],
    );
    let record = plan(&live, &changed(&live, "instance", DAYS, json!(14))).record;
    let report = |tree: &Tree| not_restored(&record, &tree.resources(), &Redactor::default());
    assert_eq!(report(&live), []);
    let kept = report(&later(&live, &[(DAYS, json!(14))]));
    assert_eq!(kept[0].message, "spec.forProvider.days is 14, and was 1");
    assert_eq!(
        kept[0].patch,
        r#"kubectl patch instance.db.example.org orders-db --type merge -p '{"spec":{"forProvider":{"days":1}}}'"#
    );
    assert_eq!(
        report(&later(&live, &[("status.atProvider.days", json!(14))])),
        kept
    );
}

#[test]
fn after_a_fix_the_values_to_return_to_are_those_from_before_the_failure() {
    let (good, bad) = (database(json!({"days": 7})), database(json!({"days": 90})));
    let setting =
        |live: &Tree, days: i64| plan(live, &changed(live, "instance", DAYS, json!(days))).record;
    let both = after_unsettled_move(setting(&bad, 14), setting(&good, 90));
    assert_eq!((both.count, &both.digest), (1, &setting(&bad, 14).digest));
    assert_eq!(
        not_restored(&both, &good.resources(), &Redactor::default()),
        []
    );
}
