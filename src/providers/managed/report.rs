//! Compares a managed resource's settings with what its provider reports, one setting at a time.

use serde_json::Value;

use super::{
    equal::{agrees, pair_off},
    reference,
};
use crate::{
    model::{
        field_path::FieldPath, object::Object, redact::is_secret_field, schema::Schema,
        value::is_zero,
    },
    providers::habits::Habits,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Agreement {
    Exact,
    /// The same, in another spelling or order.
    Equivalent,
    /// The provider has more, and ignores a setting that asks for less.
    Surpassed,
    Lags,
    /// `atProvider` has no place for it.
    Unreported,
}

/// A scalar, a list, or an entry that a map has lost.
pub(super) struct SettingReport<'a> {
    pub path: FieldPath,
    pub wanted: Option<&'a Value>,
    pub reported: Option<&'a Value>,
    pub agreement: Agreement,
}

pub(super) struct ReportReader<'a> {
    /// The object whose `forProvider` is meant, and the one whose `atProvider` is.
    pub asked: &'a Object,
    pub answered: &'a Object,
    pub schema: &'a Schema,
    pub habits: &'a Habits<'a>,
    /// Whether a field is among those of interest.
    pub covers: &'a dyn Fn(&FieldPath) -> bool,
}

impl<'a> ReportReader<'a> {
    pub fn settings(&self) -> Vec<SettingReport<'a>> {
        let mut found = Vec::new();
        let (wanted, reported) = (
            &self.asked.0["spec"]["forProvider"],
            self.answered.0["status"].get("atProvider"),
        );
        self.walk(
            FieldPath::of(&["spec", "forProvider"]),
            wanted,
            reported,
            &mut found,
        );
        found
    }

    fn walk(
        &self,
        path: FieldPath,
        wanted: &'a Value,
        reported: Option<&'a Value>,
        found: &mut Vec<SettingReport<'a>>,
    ) {
        let reported = reported.filter(|reported| !reported.is_null());
        match wanted {
            Value::Null => {}
            Value::Object(fields) => {
                for (key, inner) in fields {
                    let actual =
                        reported.and_then(|reported| self.habits.actual(&path, key, reported));
                    self.walk(path.key(key), inner, actual, found);
                }
                found.extend(self.lost_entries(&path, wanted, reported));
            }
            // Older API versions hold each block as a list of one.
            Value::Array(items) if is_block(wanted) && reported.is_none_or(is_block) => {
                self.walk(
                    path.index(0),
                    &items[0],
                    reported.map(|reported| &reported[0]),
                    found,
                );
            }
            _ if (self.covers)(&path)
                || path
                    .leaves(wanted)
                    .iter()
                    .any(|(leaf, _)| (self.covers)(leaf)) =>
            {
                let agreement = self.compare(&path, wanted, reported);
                found.push(SettingReport {
                    path,
                    wanted: Some(wanted),
                    reported,
                    agreement,
                });
            }
            _ => {}
        }
    }

    /// Entries that the plan takes out of a map, and that are still reported. Others may be the provider's own.
    fn lost_entries(
        &self,
        path: &FieldPath,
        wanted: &Value,
        reported: Option<&'a Value>,
    ) -> Vec<SettingReport<'a>> {
        let is_planned_whole = (self.covers)(&path.key(""));
        let entries = reported
            .and_then(Value::as_object)
            .filter(|_| self.is_map(path) && !is_planned_whole);
        let lost = entries
            .into_iter()
            .flatten()
            .filter(|(key, _)| wanted.get(key).is_none() && (self.covers)(&path.key(key)));
        lost.map(|(key, value)| SettingReport {
            path: path.key(key),
            wanted: None,
            reported: Some(value),
            agreement: Agreement::Lags,
        })
        .collect()
    }

    fn is_map(&self, path: &FieldPath) -> bool {
        self.schema.at(path)["additionalProperties"].is_object()
    }

    /// Whether `atProvider` shows the field whenever it has a value.
    pub fn has_place_for(&self, path: &FieldPath) -> bool {
        let Some(mirror) = path.mirror().filter(|_| !self.is_never_shown(path)) else {
            return false;
        };
        let parent = |path: &FieldPath| {
            FieldPath(
                path.0
                    .split_last()
                    .map(|(_, parent)| parent.to_vec())
                    .unwrap_or_default(),
            )
        };
        let is_in_reported_map =
            self.is_map(&parent(path)) && parent(&mirror).get(&self.answered.0).is_some();
        !self.schema.at(&mirror).is_null() || is_in_reported_map
    }

    fn is_never_shown(&self, path: &FieldPath) -> bool {
        is_secret_field(&self.asked.0, path)
            || reference::is_indirect(path)
            || self.habits.is_unreported(path)
    }

    fn compare(&self, path: &FieldPath, wanted: &Value, reported: Option<&Value>) -> Agreement {
        match reported {
            _ if self.is_never_shown(path) => Agreement::Unreported,
            None if !self.has_place_for(path) => Agreement::Unreported,
            // Empty values are left out.
            None if is_zero(wanted) => Agreement::Exact,
            None => Agreement::Lags,
            Some(reported) if reported == wanted => Agreement::Exact,
            Some(reported) if self.shows(path, wanted, Some(reported)) => Agreement::Equivalent,
            Some(reported) if self.habits.is_surpassed(self.asked, path, wanted, reported) => {
                Agreement::Surpassed
            }
            Some(_) => Agreement::Lags,
        }
    }

    /// Items of a list are compared whole, so that one item's value cannot stand in for another's.
    fn shows(&self, path: &FieldPath, wanted: &Value, reported: Option<&Value>) -> bool {
        match (wanted, reported.filter(|reported| !reported.is_null())) {
            _ if self.is_never_shown(path) => true,
            (Value::Object(fields), reported) => fields.iter().all(|(key, inner)| {
                self.shows(
                    &path.key(key),
                    inner,
                    reported.and_then(|reported| reported.get(key)),
                )
            }),
            (_, None) => is_zero(wanted) || !self.has_place_for(path),
            (Value::Array(wanted), Some(Value::Array(reported))) => {
                pair_off(wanted, reported, |wanted, reported| {
                    self.shows(&path.index(0), wanted, Some(reported))
                })
            }
            (_, Some(reported)) => agrees(wanted, reported),
        }
    }
}

fn is_block(value: &Value) -> bool {
    matches!(
        value.as_array().map(Vec::as_slice),
        Some([Value::Object(_)])
    )
}
