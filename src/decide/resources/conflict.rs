//! Conflicts that need no rule: an owner's setting that the target would override.
//!
//! A pipeline is a black box, so whether it honours a parameter is found by rendering it with another value.

use serde_json::Value;

use super::{
    diff::{Difference, differences},
    forecast::value_in,
    ownership::{managers, outside_manager},
};
#[doc(hidden)]
pub use crate::released::decide::resources::conflict::*;
use crate::{
    api::plan::{Action, shown},
    model::{
        field_path::FieldPath,
        object::Object,
        redact::Redactor,
        tree::{Resources, Tree},
    },
};

/// The fields of a spec that are Crossplane's, and no parameter.
const MACHINERY: [&str; 13] = [
    "crossplane",
    "claimRef",
    "compositeDeletePolicy",
    "compositionRef",
    "compositionRevisionRef",
    "compositionRevisionSelector",
    "compositionSelector",
    "compositionUpdatePolicy",
    "environmentConfigRefs",
    "publishConnectionDetailsTo",
    "resourceRef",
    "resourceRefs",
    "writeConnectionSecretToRef",
];

/// A value that an owner set.
#[derive(Clone)]
pub struct Setting {
    pub path: FieldPath,
    pub value: Value,
    /// Another value that the schema allows.
    other: Value,
    is_required: bool,
}

/// A way to find out whether a pipeline reads a setting.
#[derive(Clone, Copy, PartialEq)]
pub enum Disturbance {
    Alter,
    Remove,
}

/// What the claim's owner set. A value that the XRD's default put there is not the owner's.
pub fn settings(claim: &Object, composite: &Tree) -> Vec<Setting> {
    let last_applied = claim.annotation("kubectl.kubernetes.io/last-applied-configuration");
    let last_applied: Value = last_applied
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default();
    let is_declared = |path: &FieldPath| {
        path.get(&last_applied).is_some()
            || managers(claim).any(|manager| manager.applies && manager.owns(claim, path))
    };
    let is_default = |path: &FieldPath, value: &Value| {
        let splits = (1..=path.0.len()).filter_map(|length| path.0.split_at_checked(length));
        splits.into_iter().any(|(head, rest)| {
            FieldPath(rest.to_vec()).get(&composite.schema.at(&FieldPath(head.to_vec()))["default"])
                == Some(value)
        })
    };
    let all = FieldPath::of(&["spec"])
        .leaves(&claim.0["spec"])
        .into_iter();
    all.filter(|(path, _)| {
        !MACHINERY
            .iter()
            .any(|field| path.is_under(&["spec", field]))
    })
    .filter(|(path, value)| !is_default(path, value) || is_declared(path))
    .map(|(path, value)| Setting {
        other: another(value, composite.schema.at(&path)),
        is_required: composite.schema.requires(&path),
        path,
        value: value.clone(),
    })
    .collect()
}

fn another(value: &Value, schema: &Value) -> Value {
    if let Some(choice) = schema["enum"]
        .as_array()
        .and_then(|choices| choices.iter().find(|choice| *choice != value))
    {
        return choice.clone();
    }
    match value {
        Value::Bool(flag) => (!flag).into(),
        Value::Number(number) => number.as_i64().map_or_else(
            || (number.as_f64().unwrap_or_default() + 1.0).into(),
            |whole| whole.saturating_add(1).into(),
        ),
        Value::String(text) => another_text(text).into(),
        Value::Array(items) if items.is_empty() => serde_json::json!(["other"]),
        Value::Array(items) => items
            .iter()
            .map(|item| another(item, &schema["items"]))
            .collect(),
        _ => value.clone(),
    }
}

/// Changes a digit where there is one, so that a version, a size or a CIDR stays one.
fn another_text(text: &str) -> String {
    let start = text
        .find(|c: char| c.is_ascii_digit())
        .unwrap_or(text.len());
    let (head, rest) = text.split_at(start);
    let (digits, tail) = rest.split_at(
        rest.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(rest.len()),
    );
    digits.parse::<u32>().map_or_else(
        |_| format!("{text}x"),
        |number| format!("{head}{}{tail}", u64::from(number) + 1),
    )
}

impl Setting {
    pub fn allows(&self, probe: Disturbance) -> bool {
        probe == Disturbance::Alter || !self.is_required
    }

    pub fn disturb(&self, composite: &mut Object, probe: Disturbance) {
        match probe {
            Disturbance::Alter => self.path.set(&mut composite.0, self.other.clone()),
            Disturbance::Remove => self.path.remove(&mut composite.0),
        }
    }
}

/// The updates whose old value the current revision renders, and whose new one the target renders at once.
pub fn suspects<'a>(
    changes: &'a [Difference],
    current: &Tree,
    target: &Tree,
) -> Vec<&'a Difference> {
    let (current, target) = (current.resources(), target.resources());
    let is_suspect = |change: &&Difference| {
        change.action == Action::Update
            && value_in(&current, change) == change.from
            && value_in(&target, change) != change.from
    };
    changes.iter().filter(is_suspect).collect()
}

/// A revision's render with the claim as it is, and with a setting disturbed.
pub struct Trial<'a> {
    pub plain: &'a Tree,
    pub disturbed: &'a Tree,
}

impl Trial<'_> {
    /// Whether the setting decides this field.
    pub fn moves(&self, change: &Difference) -> bool {
        let disturbed = self.disturbed.resources();
        disturbed.contains_key(&change.resource)
            && value_in(&self.plain.resources(), change) != value_in(&disturbed, change)
    }

    /// Whether the setting decides anything at all.
    fn moves_anything(&self) -> bool {
        let outcome = |tree: &Tree| differences(&Tree::default(), tree);
        outcome(self.plain) != outcome(self.disturbed)
    }
}

/// Whether the target overrides a setting that decides `change` today. `target` is `None` if its trial failed.
pub fn is_overridden(setting: &Setting, change: &Difference, target: Option<&Trial<'_>>) -> bool {
    let Some(target) = target else {
        return change.from.as_ref() == Some(&setting.value);
    };
    // A setting that has moved to another field, or only left a label, is still honoured.
    let is_label = change
        .path
        .keys()
        .any(|key| matches!(key, "labels" | "annotations" | "tags"));
    // Nor is a setting overridden by a field that it merely did not ask for, unless it said no.
    let had_say = change.from.is_some() || setting.value == false;
    let is_replaced = had_say
        && change.to.is_some()
        && (!is_label || change.from.as_ref() == Some(&setting.value));
    !target.moves(change) && (is_replaced || !target.moves_anything())
}

fn hidden(redactor: &Redactor, object: &Object, path: &FieldPath, value: Option<&Value>) -> String {
    shown(
        value
            .map(|value| redactor.value(&object.0, path, value))
            .as_ref(),
    )
}

fn transition(change: &Difference, live: &Resources<'_>, redactor: &Redactor) -> String {
    let object = live
        .get(&change.resource)
        .map(|tree| tree.object.clone())
        .unwrap_or_default();
    let [from, to] = [&change.from, &change.to]
        .map(|value| hidden(redactor, &object, &change.path, value.as_ref()));
    format!(
        "{} {} would go from {from} to {to}",
        change.resource, change.path
    )
}

pub fn overridden_message(
    claim: &Object,
    setting: &Setting,
    change: &Difference,
    live: &Resources<'_>,
    redactor: &Redactor,
) -> String {
    let value = hidden(redactor, claim, &setting.path, Some(&setting.value));
    format!(
        "the target ignores {} ({value}), which the owner set: {}",
        setting.path,
        transition(change, live, redactor)
    )
}

/// The changes that take a field from a person or tool that manages it on the composed resource.
pub fn takeovers(changes: &[Difference], live: &Resources<'_>, redactor: &Redactor) -> Vec<String> {
    let of_change = |change: &Difference| {
        let manager = outside_manager(&live.get(&change.resource)?.object, &change.path)?;
        Some(format!(
            "the target takes over a field that {manager} manages: {}",
            transition(change, live, redactor)
        ))
    };
    changes
        .iter()
        .filter(|change| change.action == Action::Update)
        .filter_map(of_change)
        .collect()
}
