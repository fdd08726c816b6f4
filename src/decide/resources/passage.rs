//! What can happen on the way to a move's end, and on the way back.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::json;

use super::diff::{Difference, updates};
use crate::{
    api::plan::{Action, NOT_YET_KNOWN, RANDOM},
    model::{
        field_path::FieldPath,
        object::Object,
        redact::is_secret_field,
        stand_in::mask_key,
        tree::{Tree, is_below},
    },
    providers::running,
};

/// The tree while its providers are still at work, and the keys of the resources that are not Ready for that.
pub(crate) fn while_unready(future: &Tree) -> (Tree, BTreeSet<String>) {
    let (mut tree, mut unready) = (future.clone(), BTreeSet::new());
    // Children come first, since a composite resource is not Ready while one of them is not.
    for (key, member) in future.resources().into_iter().rev() {
        let is_above = unready.iter().any(|other: &String| is_below(other, &key));
        let Some(found) = tree.find_mut(&key) else {
            continue;
        };
        found.applied = None;
        let template = |object: &Object| object.0["spec"]["template"].clone();
        let has_new_pods = member
            .origin
            .as_ref()
            .is_some_and(|live| template(live) != template(&member.object));
        if let Some(status) =
            running::status_while_replacing_pods(&member.object).filter(|_| has_new_pods)
        {
            json_patch::merge(
                &mut Arc::make_mut(&mut found.object).0,
                &json!({"status": status}),
            );
            unready.insert(key);
        } else if is_above || (is_at_work(member) && member.object.condition("Ready").is_some()) {
            let mut conditions = found.object.items("/status/conditions").to_vec();
            for ready in conditions
                .iter_mut()
                .filter(|condition| condition["type"] == "Ready")
            {
                json_patch::merge(ready, &json!({"status": "False", "reason": "Unavailable"}));
            }
            FieldPath::of(&["status", "conditions"])
                .set(&mut Arc::make_mut(&mut found.object).0, conditions.into());
            unready.insert(key);
        }
    }
    (tree, unready)
}

fn is_at_work(tree: &Tree) -> bool {
    let Some(origin) = &tree.origin else {
        return true;
    };
    let is_work = |change: &Difference| {
        let is_about_crossplane = tree.is_managed() && change.path.mirror().is_none();
        change.path.is_under(&["spec"])
            && !is_about_crossplane
            && !change
                .path
                .keys()
                .any(|key| matches!(key, "tags" | "labels"))
    };
    !tree.is_composite
        && !running::stays_ready(origin)
        && updates("", origin, tree).iter().any(is_work)
}

/// The live resources that `future` keeps and `meanwhile` does not, each with the reason.
pub(crate) fn dropped_meanwhile(
    future: &Tree,
    meanwhile: &Tree,
    unready: &BTreeSet<String>,
) -> BTreeMap<String, String> {
    let kept = meanwhile.resources();
    let lost = future
        .resources()
        .into_iter()
        .filter(|(key, tree)| !tree.is_new() && kept.get(key).is_none_or(|tree| tree.is_new()));
    let why = |key: &String| {
        let others: Vec<String> = unready
            .iter()
            .filter(|other| *other != key)
            .map(|other| mask_key(other))
            .collect();
        let cause = if others.is_empty() {
            "it".to_owned()
        } else {
            others.join(" or ")
        };
        format!("the target drops it while {cause} is not Ready, as can happen during this change")
    };
    lost.map(|(key, _)| (key.clone(), why(&key))).collect()
}

/// The changes that overwrite a value of which no template may have a copy.
pub(crate) fn overwritten_secrets<'a>(
    changes: &'a [Difference],
    live: &Tree,
) -> Vec<&'a Difference> {
    let resources = live.resources();
    let is_secret = |change: &Difference| {
        resources
            .get(&change.resource)
            .is_some_and(|tree| is_secret_field(&tree.object.0, &change.path))
    };
    let is_at_risk = |change: &&Difference| {
        change.action == Action::Update
            && change.from.is_some()
            && !change.path.keys().any(|key| key == "metadata")
            && (is_secret(change)
                || change.to.as_ref().is_some_and(|to| {
                    to == RANDOM || (to == NOT_YET_KNOWN && change.path.is_under(&["data"]))
                }))
    };
    changes.iter().filter(is_at_risk).collect()
}

/// Those of the changes whose old value is not in `returned`, the tree after a rollback.
pub(crate) fn not_returning(
    changes: &[&Difference],
    returned: &Tree,
) -> BTreeSet<(String, FieldPath)> {
    let resources = returned.resources();
    let lost = changes.iter().filter(|change| {
        resources
            .get(&change.resource)
            .and_then(|tree| change.path.get(&tree.object.0))
            != change.from.as_ref()
    });
    lost.map(|change| (change.resource.clone(), change.path.clone()))
        .collect()
}
