//! Each family through the one interface: what it expects of a change, and when it believes that it has happened.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    family::{Intent, PlannedUpdate, ResourceView},
    knowledge::Knowledge,
};
use crate::{
    api::plan::{Change, Expect},
    model::{field_path::FieldPath, health::Health, object::Object, schema::Schema, tree::Tree},
};

fn merged(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

fn conditions(stamp: Option<i64>) -> Value {
    json!([{"type": "Ready", "status": "True"}, {"type": "Synced", "status": "True", "observedGeneration": stamp}])
}

fn managed(api_version: &str, kind: &str, settings: Value, reported: Value) -> Value {
    json!({
        "apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "generation": 2},
        "spec": {"forProvider": settings}, "status": {"atProvider": reported, "conditions": conditions(Some(2))},
    })
}

fn rds(settings: Value, reported: Value) -> Value {
    managed(
        "rds.aws.m.upbound.io/v1beta1",
        "Instance",
        settings,
        reported,
    )
}

/// Only the RDS instance has a schema.
fn tree(object: &Value) -> Tree {
    let scalars = [
        "applyImmediately",
        "instanceClass",
        "engineVersion",
        "logs",
        "port",
        "groupIds",
    ];
    let mut fields: Value = scalars.into_iter().map(|name| (name, json!({}))).collect();
    fields["tags"] = json!({"additionalProperties": {"type": "string"}});
    fields["flags"] = json!({"items": {"properties": {"name": {}, "value": {}}}});
    let settings = merged(
        fields.clone(),
        json!({"groupIdRefs": {"items": {"properties": {"policy": {}}}}}),
    );
    let schema = json!({"properties": {
        "spec": {"properties": {"forProvider": {"properties": settings}, "initProvider": {}}},
        "status": {"properties": {"atProvider": {"properties": fields}}},
    }});
    let schema = if object["kind"] == "Instance" {
        Schema::custom(schema)
    } else {
        Schema::default()
    };
    Tree::live(Object(object.clone()), Arc::new(schema), false)
}

fn knowledge() -> Knowledge {
    let own = json!({"health": [{
        "kinds": ["Topic.queue.example.org"],
        "ready": "resource.status.state == 'Up'",
        "failed": "resource.status.state == 'Broken'",
        "progressing": "resource.status.?moving.orValue(false)",
    }]});
    Knowledge::read(&Object(own))
        .unwrap()
        .followed_by(Knowledge::shipped().unwrap())
}

fn in_short(health: Health) -> String {
    match health {
        Health::Healthy => "healthy".to_owned(),
        Health::Failing(trouble) => format!("failing {}", trouble.reason),
        Health::Retrying(_) => "retrying".to_owned(),
        other => other.trouble().unwrap().reason.clone(),
    }
}

/// What is expected of the change `edit` at `path`, and the verdict before and after the provider has reported `news`.
fn play(before: &Value, path: &str, edit: Value, news: Value) -> (Expect, String, String) {
    let (knowledge, path): (_, FieldPath) = (knowledge(), path.parse().unwrap());
    let after = merged(before.clone(), json!({"spec": edit}));
    let view = |tree| ResourceView {
        tree,
        title: "a",
        knowledge: &knowledge,
    };
    let trees = [
        tree(before),
        tree(&after),
        tree(&merged(after.clone(), json!({"status": news}))),
    ];
    let expected = PlannedUpdate {
        before: view(&trees[0]),
        after: &Object(after),
        path: &path,
    }
    .expectation();
    let change = Change {
        path: path.to_string(),
        expect: Some(expected.expect),
        provider_revision: expected.provider_revision,
        ..Change::default()
    };
    let intent = Intent {
        covers: &|field| field.overlaps(&path),
        listed: &[&change],
        is_creation: false,
        was_confirmed: false,
        within: FieldPath::default(),
    };
    let [moved, reported] = [&trees[1], &trees[2]].map(|tree| {
        let family = view(tree).family();
        in_short(crate::model::health::worst([
            family.health(view(tree)),
            family.confirm(view(tree), &intent).health,
        ]))
    });
    (expected.expect, moved, reported)
}

#[test]
#[rustfmt::skip]
fn a_managed_setting_is_pending_until_its_provider_shows_it() {
    use Expect::*;
    let flags = |second: &str| json!([{"name": "a", "value": "on"}, {"name": "b", "value": second}]);
    let both = |settings: Value| rds(settings.clone(), settings);
    let table = [
        (both(json!({})), "logs", json!({"logs": ["audit"]}), json!({"logs": ["audit"]}), Observed, "NotObserved"),
        (both(json!({"flags": flags("off")})), "flags[1].value", json!({"flags": flags("on")}), json!({"flags": flags("on")}), Observed, "NotObserved"),
        (both(json!({"flags": flags("on")})), "flags", json!({"flags": [{"name": "a", "value": "on"}]}), json!({"flags": [{"name": "a", "value": "on"}]}), Observed, "NotObserved"),
        (both(json!({"tags": {"a": "1", "b": "2"}})), "tags.b", json!({"tags": {"b": null}}), json!({"tags": {"b": null}}), Observed, "NotObserved"),
        (both(json!({"logs": ["audit"]})), "logs", json!({"logs": []}), json!({"logs": null}), Observed, "NotObserved"),
        (both(json!({"instanceClass": "s"})), "instanceClass", json!({"instanceClass": "l"}), json!({"instanceClass": "l"}), Deferred, "ChangeDeferred"),
        (both(json!({"instanceClass": "s", "applyImmediately": true})), "instanceClass", json!({"instanceClass": "l"}), json!({"instanceClass": "l"}), Observed, "NotObserved"),
        (rds(json!({"engineVersion": "15.4"}), json!({"engineVersion": "15.7", "engineVersionActual": "15.4"})), "engineVersion", json!({"engineVersion": "15.7"}), json!({"engineVersionActual": "15.7"}), Deferred, "ChangeDeferred"),
        (rds(json!({"engineVersion": "15.4"}), json!({"engineVersion": "15.12"})), "engineVersion", json!({"engineVersion": "15.7"}), json!({}), Acknowledged, "healthy"),
        (rds(json!({"port": "default"}), json!({"port": 5432})), "port", json!({"port": "other"}), json!({}), Settled, "healthy"),
        (both(json!({"port": 1})), "port", json!({"port": null}), json!({}), Settled, "healthy"),
        (both(json!({})), "passwordSecretRef", json!({"passwordSecretRef": {"name": "a"}}), json!({}), Settled, "healthy"),
        (both(json!({"groupIds": ["1"]})), "groupIdRefs", json!({"groupIdRefs": [{"name": "b"}]}), json!({}), Never, "healthy"),
        (both(json!({"groupIds": ["1"]})), "groupIdRefs", json!({"groupIdRefs": [{"name": "b", "policy": {"resolve": "Always"}}], "groupIds": ["2"]}), json!({"groupIds": ["2"]}), Observed, "NotObserved"),
        (merged(both(json!({"port": 1})), json!({"spec": {"managementPolicies": ["Observe"]}})), "port", json!({"port": 2}), json!({}), Never, "healthy"),
        (managed("sql.crossplane.io/v1", "Role", json!({}), json!({})), "login", json!({"login": true}), json!({}), Acknowledged, "healthy"),
        (merged(managed("sql.crossplane.io/v1", "Role", json!({}), json!({})), json!({"status": {"conditions": conditions(None)}})), "login", json!({"login": true}), json!({}), Settled, "healthy"),
    ];
    for (row, (before, path, edit, news, expect, meanwhile)) in table.into_iter().enumerate() {
        let played = play(&before, &format!("spec.forProvider.{path}"), json!({"forProvider": edit}), json!({"atProvider": news}));
        assert_eq!(played, (expect, meanwhile.to_owned(), "healthy".to_owned()), "row {row}");
    }
}

#[test]
#[rustfmt::skip]
fn other_families_wait_for_their_own_sign() {
    use Expect::*;
    let plain = |api_version: &str, kind: &str, status: Value| {
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "generation": 2}, "spec": {}, "status": status})
    };
    let rolling = plain("apps/v1", "Deployment", json!({"observedGeneration": 1}));
    let rolled = json!({"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1});
    let wrapper = managed("kubernetes.crossplane.io/v1alpha2", "Object", json!({"manifest": rolling}), json!({"manifest": rolling}));
    let release = managed("helm.crossplane.io/v1beta1", "Release", json!({}), json!({"state": "deployed", "revision": 1, "version": "1"}));
    let unstamped = merged(release.clone(), json!({"status": {"conditions": conditions(None)}}));
    let cluster = plain("postgresql.cnpg.io/v1", "Cluster", json!({"phase": "Cluster in healthy state", "readyInstances": 1}));
    let topic = |status| plain("queue.example.org/v1", "Topic", status);
    let table = [
        (&rolling, "spec.replicas", json!({}), rolled.clone(), RolledOut, "NotRolledOut", "healthy"),
        (&rolling, "spec.template", json!({"paused": true}), rolled.clone(), Never, "NotRolledOut", "healthy"),
        (&wrapper, "spec.forProvider.manifest.spec.replicas", json!({}), json!({"atProvider": {"manifest": {"status": rolled}}}), RolledOut, "NotRolledOut", "healthy"),
        (&release, "spec.forProvider.chart.version", json!({"forProvider": {"chart": {"version": "2"}}}), json!({"atProvider": {"version": "2"}}), Observed, "NotObserved", "healthy"),
        (&unstamped, "spec.forProvider.values.a", json!({}), json!({"atProvider": {"revision": 2}}), Observed, "NotObserved", "healthy"),
        (&unstamped, "spec.forProvider.values.a", json!({}), json!({"atProvider": {"revision": 2, "state": "failed"}}), Observed, "NotObserved", "failing RolloutFailed"),
        (&cluster, "spec.instances", json!({"instances": 2}), json!({"readyInstances": 2}), Settled, "NotRolledOut", "healthy"),
        (&cluster, "spec.instances", json!({"instances": 1}), json!({"phase": "Cluster has incomplete or invalid image catalog"}), Settled, "healthy", "failing RolloutFailed"),
        (&plain("a.example.org/v1", "Thing", json!({"observedGeneration": "1"})), "spec.a", json!({}), json!({"observedGeneration": 2}), RolledOut, "NotRolledOut", "healthy"),
        (&plain("a.example.org/v1", "Thing", json!({})), "spec.a", json!({}), json!({"conditions": [{"type": "Stalled", "status": "True"}]}), Settled, "healthy", "failing RolloutFailed"),
        (&plain("v1", "Service", json!({})), "spec.type", json!({}), json!({}), Stored, "healthy", "healthy"),
        (&topic(json!({})), "spec.a", json!({}), json!({"state": "Up"}), Settled, "NotRolledOut", "healthy"),
        (&topic(json!({"state": "Up", "moving": true})), "spec.a", json!({}), json!({"state": "Broken", "moving": false}), Settled, "NotRolledOut", "failing RolloutFailed"),
        (&topic(json!({"state": "Up", "observedGeneration": 1})), "spec.a", json!({}), json!({"observedGeneration": 2}), RolledOut, "NotRolledOut", "healthy"),
    ];
    for (row, (before, path, edit, news, expect, meanwhile, at_last)) in table.into_iter().enumerate() {
        assert_eq!(play(before, path, edit, news), (expect, meanwhile.to_owned(), at_last.to_owned()), "row {row}");
    }
}

#[test]
fn an_error_is_old_while_the_provider_tries_again_or_has_not_seen_the_new_spec() {
    let knowledge = knowledge();
    for (synced, stamp, expected) in [
        ("False", 2, "failing ProviderError"),
        ("True", 2, "retrying"),
        ("False", 1, "retrying"),
    ] {
        let conditions = json!([
            {"type": "Synced", "status": synced, "observedGeneration": stamp},
            {"type": "LastAsyncOperation", "status": "False", "message": "no"},
        ]);
        let tree = tree(&merged(
            rds(json!({}), json!({})),
            json!({"status": {"conditions": conditions}}),
        ));
        let resource = ResourceView {
            tree: &tree,
            title: "a",
            knowledge: &knowledge,
        };
        assert_eq!(in_short(resource.family().health(resource)), expected);
    }
}

#[test]
#[rustfmt::skip]
fn only_identity_and_what_the_composition_sets_count_against_a_changed_resource() {
    let rendered = json!({"port": 1, "engineVersion": "15.4"});
    let reported = json!({"port": 2, "engineVersion": "15.12", "iops": 3000, "members": ["a"], "size": 5, "arn": "other"});
    let live = merged(rds(rendered, reported), json!({"spec": {"initProvider": {"size": 1}}}));
    let (tree, knowledge) = (tree(&live), knowledge());
    let resource = ResourceView { tree: &tree, title: "a", knowledge: &knowledge };
    let table = [("port", false, false), ("arn", false, false), ("engineVersion", true, true), ("iops", true, false), ("members", true, true), ("size", true, true)];
    for (field, if_touched, if_untouched) in table {
        let path = FieldPath::of(&["status", "atProvider", field]);
        assert_eq!([true, false].map(|is_touched| resource.family().is_incidental(resource, &path, is_touched)), [if_touched, if_untouched], "{field}");
    }
}

#[test]
fn a_mistake_in_a_teams_own_kind_names_its_place() {
    let read = |entry: Value| {
        Knowledge::read(&Object(json!({"health": [entry]})))
            .unwrap_err()
            .to_string()
    };
    assert!(read(json!({"kinds": ["A"], "ready": "status.up"})).contains("health[0].ready"));
    assert!(read(json!({"kinds": [], "ready": "true"})).contains("health[0].kinds"));
    assert!(read(json!({"kinds": ["A"]})).contains("ready"));
}
