//! A few bytes per resource that remember the state before a move, since a promotion has no room for the state itself.
//!
//! A fingerprint is `new`, or these hashes of three characters each: the object's UID; all that the target renders,
//! less what is planned to change; `+` and the path of each planned change; `!` and the path of each drifting
//! field; then, after `~`, the path and the value of each other field.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{diff::Difference, forecast::Causes};
use crate::{
    api::plan::{Action, FINGERPRINT_DETAIL, NEW_FINGERPRINT as NEW, PlanRecord, short_key},
    model::{
        field_path::{FieldPath, glob},
        object::Object,
        redact::is_secret_field,
        stand_in::mask_key,
        tree::{EXTERNAL_NAME, Tree},
    },
    providers::{
        family::ResourceView,
        knowledge::Knowledge,
        managed::{equal::agrees, is_identity},
    },
};

const NOT_RENDERED: &str = "...";
const PLANNED: char = '+';
const DRIFTING: char = '!';
const WIDTH: usize = 3;

fn hash(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD
        .encode(&Sha256::digest(text)[..WIDTH])
        .chars()
        .take(WIDTH)
        .collect()
}

/// The order of a list of scalars is the provider's business.
fn hash_value(value: &Value) -> String {
    let mut parts: Vec<String> = value.as_array().map_or_else(
        || vec![value.to_string()],
        |items| items.iter().map(Value::to_string).collect(),
    );
    parts.sort();
    hash(&parts.join(","))
}

/// One resource's fingerprint.
#[derive(Clone, Copy)]
pub struct Print<'a>(&'a str);

impl<'a> Print<'a> {
    /// The name under which `plan` knows this resource, and its fingerprint.
    fn entry(plan: &'a PlanRecord, key: &str, object: Option<&Object>) -> Option<(&'a str, Self)> {
        let prints = &plan.fingerprints;
        let by_key = prints
            .get_key_value(key)
            .or_else(|| prints.get_key_value(&short_key(key)));
        // A key may follow from a value that was not yet known, and an unnamed template may have been given a name.
        let by_pattern = || {
            prints
                .iter()
                .find(|(pattern, print)| *print == NEW && glob(pattern, key))
        };
        let by_uid =
            || object.and_then(|object| prints.iter().find(|(_, print)| Self(print).is_of(object)));
        by_key
            .or_else(by_pattern)
            .or_else(by_uid)
            .map(|(key, print)| (key.as_str(), Self(print)))
    }

    pub fn of(plan: &'a PlanRecord, key: &str, object: Option<&Object>) -> Option<Self> {
        Self::entry(plan, key, object).map(|(_, print)| print)
    }

    pub fn is_new(self) -> bool {
        self.0 == NEW
    }

    /// Whether the plan creates or changes the resource.
    pub fn is_touched(self) -> bool {
        self.is_new() || self.0.contains(PLANNED)
    }

    pub fn is_planned(self, path: &FieldPath) -> bool {
        self.marks(PLANNED, path)
    }

    pub fn is_drifting(self, path: &FieldPath) -> bool {
        self.marks(DRIFTING, path)
    }

    fn is_of(self, object: &Object) -> bool {
        !self.is_new() && self.0.starts_with(&hash(object.uid()))
    }

    fn marks(self, mark: char, path: &FieldPath) -> bool {
        let mut prefixes = (1..=path.0.len())
            .map(|length| FieldPath(path.0.iter().take(length).cloned().collect()));
        self.0.contains(mark)
            && prefixes.any(|prefix| {
                self.0
                    .contains(&format!("{mark}{}", hash(&prefix.to_string())))
            })
    }

    fn all_marks(self) -> &'a str {
        let rest = self.0.get(2 * WIDTH..).unwrap_or_default();
        rest.split(FINGERPRINT_DETAIL).next().unwrap_or_default()
    }

    /// Whether some field was seen to change for another cause than the move.
    pub(crate) fn has_drift(self) -> bool {
        self.all_marks().contains(DRIFTING)
    }

    fn is_open(self, path: &FieldPath) -> bool {
        self.is_planned(path) || self.is_drifting(path)
    }

    fn sum(self) -> &'a str {
        self.0.get(WIDTH..2 * WIDTH).unwrap_or(NOT_RENDERED)
    }

    /// The hashes of each field's path and value, if they were kept.
    fn fields(self) -> Option<Vec<(&'a str, &'a str)>> {
        let (_, detail) = self.0.split_once(FINGERPRINT_DETAIL)?;
        let pairs = (0..detail.len())
            .step_by(2 * WIDTH)
            .filter_map(|start| detail.get(start..start + 2 * WIDTH));
        Some(
            pairs
                .filter_map(|pair| pair.split_at_checked(WIDTH))
                .collect(),
        )
    }
}

/// The fingerprint of each resource that the move will leave in `future`.
pub fn take(future: &Tree, causes: &Causes) -> BTreeMap<String, String> {
    take_again(&PlanRecord::default(), future, causes)
}

/// As [`take`], after the move: what `plan` creates, changes or knows to drift keeps its mark.
pub(crate) fn take_again(
    plan: &PlanRecord,
    future: &Tree,
    causes: &Causes,
) -> BTreeMap<String, String> {
    let of_resource = |key: &str, tree: &Tree| {
        let earlier = Print::of(plan, key, tree.origin.as_deref());
        let is_created = causes
            .changes
            .iter()
            .any(|change| change.resource == key && change.action == Action::Create);
        let Some(live) = tree
            .origin
            .as_ref()
            .filter(|_| !is_created && !earlier.is_some_and(Print::is_new))
        else {
            return NEW.to_owned();
        };
        let kept = earlier.map_or("", Print::all_marks);
        let marks = |mark: char, differences: &[Difference]| -> String {
            let paths = differences
                .iter()
                .filter(|difference| difference.resource == key);
            let paths: BTreeSet<FieldPath> = paths
                .flat_map(|difference| affected(&difference.path))
                .collect();
            let marks = paths
                .iter()
                .map(|path| format!("{mark}{}", hash(&path.to_string())));
            marks.filter(|mark| !kept.contains(mark)).collect()
        };
        let marks = kept.to_owned()
            + &marks(PLANNED, &causes.changes)
            + &marks(DRIFTING, &causes.background);
        let watched = leaves(live).into_iter().filter(|(path, value)| {
            !Print(&marks).is_open(path) && is_watched(tree, live, path, value)
        });
        let detail: String = watched
            .map(|(path, value)| hash(&path.to_string()) + &hash_value(value))
            .collect();
        format!(
            "{}{}{marks}{FINGERPRINT_DETAIL}{detail}",
            hash(live.uid()),
            sum(tree, Print(&marks))
        )
    };
    future
        .resources()
        .into_iter()
        .map(|(key, tree)| (mask_key(&key), of_resource(&key, tree)))
        .collect()
}

/// The fields that change along with this one.
fn affected(path: &FieldPath) -> Vec<FieldPath> {
    let endpoint = (path.keys().next_back() == Some("port"))
        .then(|| FieldPath::of(&["status", "atProvider", "endpoint"]));
    [
        Some(path.whole_list()),
        path.outside_lists().mirror(),
        endpoint,
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Every field but metadata, conditions and secrets, and the external name.
fn leaves(object: &Object) -> Vec<(FieldPath, &Value)> {
    let is_content =
        |key: &&String| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata" | "status");
    let content = object
        .0
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys())
        .filter(is_content);
    let others = [
        FieldPath::of(&["status", "atProvider"]),
        FieldPath::of(&["metadata", "annotations", EXTERNAL_NAME]),
    ];
    let roots = content.map(|key| FieldPath::of(&[key])).chain(others);
    let all = roots.flat_map(|root| {
        root.get(&object.0)
            .map(|value| root.leaves(value))
            .unwrap_or_default()
    });
    all.filter(|(path, _)| !is_secret_field(&object.0, path))
        .collect()
}

pub(super) fn is_rendered(tree: &Tree, path: &FieldPath) -> bool {
    tree.applied
        .as_ref()
        .is_some_and(|applied| path.get(&applied.desired.0).is_some())
}

/// Configuration and identity are watched. What else a provider reports, such as its last backup, moves by itself.
fn is_watched(tree: &Tree, live: &Object, path: &FieldPath, value: &Value) -> bool {
    let Some(steps) = path.below(&FieldPath::of(&["status", "atProvider"])) else {
        return path.mirror().is_some() || path.is_under(&["metadata"]) || is_rendered(tree, path);
    };
    let setting = FieldPath::of(&["spec", "forProvider"]).join(steps);
    match (setting.get(&live.0), steps) {
        (Some(wanted), _) => agrees(wanted, value),
        (None, _) if is_identity(steps) => value != "",
        (None, _) => !tree.schema.at(&setting).is_null(),
    }
}

/// Items of lists are left out, since their places in a render need not be their places in the live object.
fn sum(tree: &Tree, print: Print<'_>) -> String {
    let Some(applied) = &tree.applied else {
        return NOT_RENDERED.to_owned();
    };
    let counts = |path: &FieldPath| {
        !print.is_open(path) && !path.is_under(&["status"]) && *path == path.outside_lists()
    };
    let rendered = leaves(&applied.desired)
        .into_iter()
        .filter(|(path, _)| counts(path));
    hash(
        &rendered
            .map(|(path, value)| format!("{path}={}\n", hash_value(value)))
            .collect::<String>(),
    )
}

/// What has happened to the tree that `plan` did not predict. `now` holds the live objects and a fresh render.
/// An Update without a path stands for fields that there was no room to name.
pub fn unplanned(plan: &PlanRecord, now: &Tree) -> Vec<Difference> {
    unplanned_knowing(plan, now, &Knowledge::default())
}

/// As `unplanned`, less what a family knows to change by itself or along with a planned change.
pub(crate) fn unplanned_knowing(
    plan: &PlanRecord,
    now: &Tree,
    knowledge: &Knowledge,
) -> Vec<Difference> {
    let whole = |key: &str, action| Difference {
        resource: key.to_owned(),
        action,
        ..Difference::default()
    };
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    for (key, tree) in now
        .resources()
        .into_iter()
        .filter(|_| plan.has_fingerprints())
    {
        let Some(live) = &tree.origin else { continue };
        let entry = Print::entry(plan, &key, Some(live));
        seen.extend(entry.map(|(name, _)| name));
        match entry.map(|(_, print)| print) {
            None => found.push(whole(&key, Action::Create)),
            Some(print) if print.is_new() => {}
            Some(print) if !print.is_of(live) => found.push(whole(&key, Action::Replace)),
            Some(print) => found.extend(
                changed_fields(print, tree, live, knowledge)
                    .into_iter()
                    .map(|(path, to)| Difference {
                        path,
                        to,
                        ..whole(&key, Action::Update)
                    }),
            ),
        }
    }
    found.extend(gone(plan, &seen).map(|key| whole(key, Action::Delete)));
    found
}

/// The resources that `plan` was to keep, and that are gone or have been replaced by empty ones. One sentence each.
pub(crate) fn losses(plan: &PlanRecord, live: &Tree, knowledge: &Knowledge) -> Vec<String> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    for (key, tree) in live.resources() {
        let Some((name, print)) = Print::entry(plan, &key, Some(&tree.object)) else {
            continue;
        };
        seen.insert(name);
        let can_hold_data =
            tree.is_composite || tree.is_managed() || knowledge.holds_data(&tree.object.kind());
        if print.is_new() {
            continue;
        }
        if tree.object.is_deleting() {
            found.push(format!("{key} is being deleted, which was not planned"));
        } else if can_hold_data && !print.is_of(&tree.object) {
            found.push(format!("{key} was replaced, which was not planned"));
        }
    }
    found.extend(gone(plan, &seen).map(|key| format!("{key} was deleted, which was not planned")));
    found
}

/// The resources that `plan` was to keep, and that are not among those `seen`.
fn gone<'a>(plan: &'a PlanRecord, seen: &BTreeSet<&str>) -> impl Iterator<Item = &'a String> {
    let kept = plan.fingerprints.iter().filter(|(_, print)| *print != NEW);
    kept.map(|(key, _)| key)
        .filter(|key| !seen.contains(key.as_str()))
}

fn changed_fields(
    print: Print<'_>,
    tree: &Tree,
    live: &Arc<Object>,
    knowledge: &Knowledge,
) -> Vec<(FieldPath, Option<Value>)> {
    let mut named = Vec::new();
    if let Some(before) = print.fields() {
        let fields = leaves(live)
            .into_iter()
            .filter(|(path, _)| !print.is_open(path));
        let fields: Vec<_> = fields
            .map(|(path, value)| (hash(&path.to_string()), hash_value(value), path, value))
            .collect();
        let is_kept = |old: &(&str, &str)| {
            fields
                .iter()
                .any(|(path, value, ..)| (path.as_str(), value.as_str()) == *old)
        };
        for (path_hash, _, path, value) in &fields {
            let mut old = before
                .iter()
                .filter(|(old_path, _)| old_path == path_hash)
                .peekable();
            let is_added =
                old.peek().is_none() && !path.is_under(&["status"]) && is_rendered(tree, path);
            if is_added || old.any(|old| !is_kept(old)) {
                named.push((path.clone(), Some((*value).clone())));
            }
        }
    }
    if !named.is_empty() {
        let tree = &Tree {
            object: Arc::clone(live),
            ..tree.clone()
        };
        let resource = ResourceView {
            tree,
            title: "",
            knowledge,
        };
        named.retain(|(path, _)| {
            !resource
                .family()
                .is_incidental(resource, path, print.is_touched())
        });
    }
    // A mirror that follows its field says nothing more.
    let mirrors: Vec<FieldPath> = named.iter().filter_map(|(path, _)| path.mirror()).collect();
    named.retain(|(path, _)| !mirrors.contains(path));
    let sums = [print.sum(), &sum(tree, print)];
    if named.is_empty() && sums[0] != sums[1] && !sums.contains(&NOT_RENDERED) {
        named.push((FieldPath::default(), None));
    }
    named
}
