//! What a provider does with a kind's fields that its CRD does not say. It is data, which users can add to.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::window::MaintenanceWindow;
use crate::{
    model::{field_path::FieldPath, object::Object, tree::Tree, value::is_zero},
    providers::irreversible::{Field, version},
};

/// One entry of `habits` in a file of knowledge.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct HabitEntry {
    /// As `Kind.group`, where `*` stands for any text.
    pub kinds: Vec<String>,
    deferred: Option<Deferral>,
    /// The field beside it in `atProvider` that has a setting's actual value. One named `<field>Actual` needs no entry.
    #[serde(default)]
    actual: BTreeMap<String, String>,
    #[serde(default)]
    at_least: Vec<Floor>,
    /// Fields that an autoscaler or the cloud changes.
    #[serde(default)]
    self_moving: Vec<Field>,
    /// Fields that `atProvider` declares, and does not show as they were set.
    #[serde(default)]
    unreported: Vec<Field>,
}

/// Fields that wait for the maintenance window.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Deferral {
    fields: Vec<Field>,
    /// Fields that wait only when they change to or from zero.
    #[serde(default)]
    at_zero: Vec<Field>,
    /// The switch that applies them at once. The entry is only for kinds that have it.
    unless: Field,
    /// Where the window may be set.
    window: Vec<Field>,
}

/// A setting that the provider ignores once the resource has more.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Floor {
    field: Field,
    /// Only while this field is set.
    r#while: Option<Field>,
}

/// The entries for one kind.
pub(crate) struct Habits<'a>(pub Vec<&'a HabitEntry>);

impl Habits<'_> {
    /// What is reported for the setting `key` of the block at `parent`, whose report is `block`.
    pub(super) fn actual<'v>(
        &self,
        parent: &FieldPath,
        key: &str,
        block: &'v Value,
    ) -> Option<&'v Value> {
        let is_top = parent.0.len() == 2;
        let named = self
            .0
            .iter()
            .find_map(|entry| entry.actual.get(key))
            .filter(|_| is_top);
        let actual = named
            .and_then(|name| block.get(name))
            .or_else(|| block.get(format!("{key}Actual")));
        actual
            .filter(|actual| !is_zero(actual))
            .or_else(|| block.get(key))
    }

    pub(super) fn is_unreported(&self, path: &FieldPath) -> bool {
        self.0
            .iter()
            .flat_map(|entry| &entry.unreported)
            .any(|field| field.holds(path))
    }

    pub(super) fn is_self_moving(&self, path: &FieldPath) -> bool {
        self.0
            .iter()
            .flat_map(|entry| &entry.self_moving)
            .any(|field| field.holds(path))
    }

    pub(super) fn is_surpassed(
        &self,
        resource: &Object,
        path: &FieldPath,
        wanted: &Value,
        reported: &Value,
    ) -> bool {
        let is_on = |switch: &Field| {
            switch
                .value_in(resource)
                .is_some_and(|value| !is_zero(value))
        };
        let applies =
            |floor: &Floor| floor.field.holds(path) && floor.r#while.as_ref().is_none_or(is_on);
        let is_more = match (wanted.as_f64(), reported.as_f64()) {
            (Some(wanted), Some(reported)) => reported > wanted,
            _ => version(reported) > version(wanted),
        };
        is_more && self.0.iter().flat_map(|entry| &entry.at_least).any(applies)
    }

    /// For a kind with no entry: whether the resource itself says that a lagging setting may wait for a window.
    pub(super) fn guess_deferral(&self, resource: &Object) -> Option<MaintenanceWindow> {
        let is_pending = !is_zero(&resource.0["status"]["atProvider"]["pendingModifiedValues"]);
        let is_switched_off = resource.0["spec"]["forProvider"]["applyImmediately"] == false;
        let has_entry = self.0.iter().any(|entry| entry.deferred.is_some());
        (is_pending || (is_switched_off && !has_entry)).then(MaintenanceWindow::default)
    }

    /// The window that a setting waits for, if it does. `reported` is its value now.
    pub(super) fn deferral(
        &self,
        asked: &Object,
        answered: &Tree,
        path: &FieldPath,
        reported: Option<&Value>,
    ) -> Option<MaintenanceWindow> {
        let crosses_zero = path.get(&asked.0).is_none_or(is_zero) != reported.is_none_or(is_zero);
        let waits = |deferral: &&Deferral| {
            let has_switch = deferral.unless.value_in(asked).is_some()
                || !answered.schema.at(&deferral.unless.0).is_null();
            let mut fields = deferral
                .fields
                .iter()
                .chain(deferral.at_zero.iter().filter(|_| crosses_zero));
            has_switch
                && deferral.unless.value_in(asked).is_none_or(is_zero)
                && fields.any(|field| field.holds(path))
        };
        let deferral = self
            .0
            .iter()
            .filter_map(|entry| entry.deferred.as_ref())
            .find(waits)?;
        let window = deferral.window.iter().find_map(|field| {
            let reported = || field.0.mirror()?.get(&answered.object.0);
            field.value_in(asked).or_else(reported)?.as_str()
        });
        Some(window.map(MaintenanceWindow::read).unwrap_or_default())
    }
}
