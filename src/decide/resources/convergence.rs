//! Whether a move has taken effect. Each of the three parts has been seen to lie on its own.

use serde_json::Value;

use super::{
    diff::Difference,
    fingerprint::Print,
    health::{open_breaker, pending, worst},
};
use crate::{
    api::plan::{Action, Change, Evidence, PlanRecord, shown},
    model::{
        field_path::{FieldPath, Segment, glob},
        health::Health,
        object::Object,
        reason::Reason,
        redact::is_secret_field,
        tree::{Resources, Tree},
        value::is_zero,
    },
};

/// Part one: a pass over the composite both began and ended at or after `generation`, where Crossplane stamps them.
/// `Synced` alone can be stamped by a pass that began on the old revision.
pub fn composite_ran(
    title: &str,
    composite: &Object,
    generation: i64,
    trust_responsive: bool,
) -> Health {
    let lags = |kind: &str| {
        composite
            .condition(kind)
            .and_then(|condition| condition.generation)
            .is_some_and(|stamp| stamp < generation)
    };
    if lags("Synced") || (trust_responsive && lags("Responsive")) {
        let waiting = || {
            pending(
                Reason::NotApplied,
                format!("Crossplane has not yet run {title} at generation {generation}"),
            )
        };
        open_breaker(title, composite).unwrap_or_else(waiting)
    } else {
        Health::Healthy
    }
}

/// Whether a difference between the live tree and a fresh render shows that the render is not applied yet.
pub fn is_outstanding(plan: &PlanRecord, live: &Resources<'_>, difference: &Difference) -> bool {
    let Some(tree) = live
        .get(&difference.resource)
        .filter(|_| difference.action == Action::Update)
    else {
        return true;
    };
    let drifts = Print::of(plan, &difference.resource, Some(&tree.object))
        .is_some_and(|print| print.is_drifting(&difference.path));
    // The API server adds defaults to the list items of built-in kinds, which their schemas do not give.
    let is_default = tree.schema.is_built_in
        && difference.to.is_none()
        && difference.path != difference.path.outside_lists();
    !drifts && !is_default
}

/// Part two: what to say of a change that a fresh render still calls for.
pub fn not_applied(root: &Tree, change: &Change) -> Health {
    let waiting = || {
        pending(
            Reason::NotApplied,
            format!("Crossplane has not yet applied the target: {change}"),
        )
    };
    open_breaker(&root.title(""), &root.object).unwrap_or_else(waiting)
}

/// What the plan says of one resource. Either source may have been cut for room.
pub struct Planned<'a> {
    print: Option<Print<'a>>,
    changes: Vec<&'a Change>,
    is_unrecorded: bool,
}

impl<'a> Planned<'a> {
    pub fn of(plan: &'a PlanRecord, key: &str, object: &Object) -> Self {
        Self {
            print: Print::of(plan, key, Some(object)),
            changes: plan
                .changes
                .iter()
                .filter(|change| change.resource == key)
                .collect(),
            is_unrecorded: plan.fingerprints_dropped && plan.changes.len() < plan.count as usize,
        }
    }

    pub fn is_touched(&self) -> bool {
        self.is_unrecorded || !self.changes.is_empty() || self.print.is_some_and(Print::is_touched)
    }

    fn covers(&self, path: &FieldPath) -> bool {
        let names = |change: &&Change| {
            change
                .path
                .parse()
                .is_ok_and(|planned: FieldPath| planned.overlaps(path))
        };
        self.is_unrecorded
            || self.changes.iter().any(names)
            || self.print.is_some_and(|print| print.is_planned(path))
    }
}

/// Part three: each changed resource was reconciled at its new generation, and its provider reports the new values.
pub fn providers_confirm(plan: &PlanRecord, root: &Tree) -> Health {
    worst(root.resources().into_iter().map(|(key, tree)| {
        let planned = Planned::of(plan, &key, &tree.object);
        if !planned.is_touched() {
            Health::Healthy
        } else if tree.is_composite {
            composite_ran(
                &tree.title(&key),
                &tree.object,
                tree.object.generation(),
                false,
            )
        } else {
            provider_confirms(&planned, &tree.title(&key), tree)
        }
    }))
}

fn provider_confirms(planned: &Planned<'_>, title: &str, tree: &Tree) -> Health {
    let object = &tree.object;
    let stamp = object
        .condition("Synced")
        .and_then(|synced| synced.generation);
    if stamp.is_some_and(|stamp| stamp < object.generation()) {
        return pending(
            Reason::NotObserved,
            format!(
                "the provider has not yet looked at generation {} of {title}",
                object.generation()
            ),
        );
    }
    if object
        .condition("AsyncOperation")
        .is_some_and(|operation| operation.reason == "Ongoing")
    {
        return pending(
            Reason::NotObserved,
            format!("the provider is still working on {title}"),
        );
    }
    let settings = FieldPath::of(&["spec", "forProvider"]).leaves(&object.0["spec"]["forProvider"]);
    let changed = settings
        .iter()
        .filter(|(path, _)| planned.covers(path) && !is_secret_field(&object.0, path));
    let Some(path) = changed
        .map(|(path, _)| path)
        .find(|path| is_mirrored(tree, path) == Some(false))
    else {
        return Health::Healthy;
    };
    let (wanted, reported) = (
        shown(path.get(&object.0)),
        shown(path.mirror().and_then(|mirror| mirror.get(&object.0))),
    );
    let message = format!("{title}: {path} is {wanted}, but the provider reports {reported}");
    if is_deferred(object) {
        pending(
            Reason::ChangeDeferred,
            format!("{message}; it holds the change until its maintenance window"),
        )
    } else {
        pending(Reason::NotObserved, message)
    }
}

fn is_deferred(object: &Object) -> bool {
    let (settings, state) = (
        &object.0["spec"]["forProvider"],
        &object.0["status"]["atProvider"],
    );
    let at_once = ["applyImmediately", "applyModificationsImmediately"]
        .into_iter()
        .find_map(|field| settings[field].as_bool());
    !is_zero(&state["pendingModifiedValues"])
        || at_once.map_or(settings.get("maintenanceWindow").is_some(), |at_once| {
            !at_once
        })
}

/// Whether `status.atProvider` agrees with this field, or `None` if it does not mirror it.
fn is_mirrored(tree: &Tree, path: &FieldPath) -> Option<bool> {
    // A provider may order a list its own way, so the items of one are looked for rather than looked up.
    let (object, outer) = (&tree.object.0, path.outside_lists());
    let Some(reported) = outer.mirror()?.get(object) else {
        let parent = FieldPath(outer.0.split_last()?.1.to_vec());
        let is_map_entry = tree.schema.at(&parent)["additionalProperties"].is_object();
        return (is_map_entry && parent.mirror()?.get(object).is_some()).then_some(false);
    };
    let wanted = path
        .below(&outer)?
        .iter()
        .rev()
        .fold(path.get(object)?.clone(), |inner, step| match step {
            Segment::Key(key) => serde_json::json!({key: inner}),
            Segment::Index(_) => serde_json::json!([inner]),
        });
    Some(agrees(&wanted, reported))
}

/// Whether a provider's report bears out a setting. It may say more: `15.4` for `15`, or further fields.
pub fn agrees(wanted: &Value, reported: &Value) -> bool {
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
            .to_lowercase()
    };
    match (wanted, reported) {
        (Value::Object(wanted), Value::Object(_)) => wanted.iter().all(|(key, wanted)| {
            reported
                .get(key)
                .is_none_or(|reported| agrees(wanted, reported))
        }),
        (Value::Array(wanted), Value::Array(reported)) => {
            let among = |item: &Value| reported.iter().any(|reported| agrees(item, reported));
            let is_wanted =
                |item: &Value| item.is_object() || wanted.iter().any(|wanted| agrees(wanted, item));
            wanted.iter().all(among) && reported.iter().all(is_wanted)
        }
        (Value::Number(wanted), Value::Number(reported)) => wanted.as_f64() == reported.as_f64(),
        (Value::String(version), Value::String(reported))
            if version.starts_with(|c: char| c.is_ascii_digit()) =>
        {
            reported
                .strip_prefix(version)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        }
        _ => {
            let as_json = |value: &Value| {
                value
                    .as_str()
                    .and_then(|text| serde_json::from_str::<Value>(text).ok())
            };
            text(wanted) == text(reported)
                || as_json(wanted).is_some_and(|wanted| Some(wanted) == as_json(reported))
        }
    }
}

/// The evidence for one change of a tree that has converged. `None` for one that did not come about.
pub fn evidence(change: &Change, live: &Resources<'_>) -> Option<Evidence> {
    let tree = live
        .iter()
        .find(|(key, _)| glob(&change.resource, key))
        .map(|(_, tree)| tree);
    if change.action == Action::Delete {
        return tree.is_none().then_some(Evidence::Observed);
    }
    let tree = tree?;
    let is_reported = |path: FieldPath| {
        path.get(&tree.object.0).is_some()
            && path
                .mirror()
                .is_some_and(|mirror| mirror.get(&tree.object.0).is_some())
    };
    Some(match change.action {
        Action::Update if change.path.parse().is_ok_and(is_reported) => Evidence::Observed,
        Action::Create | Action::Replace if tree.object.condition("Ready").is_some() => {
            Evidence::Observed
        }
        _ if tree.object.condition("Synced").is_some() => Evidence::Acknowledged,
        _ => Evidence::Stored,
    })
}
