//! The generated tables of what upjet providers would replace. docs/replacements.md has their format.

use std::{cmp::Ordering, collections::HashMap, sync::LazyLock};

use serde_json::Value;

use super::irreversible::{Effect, order};
use crate::{
    api::{plan::is_stand_in, reference::Kind},
    model::value::{is_zero, spelt},
};

type Index = LazyLock<HashMap<&'static str, &'static str>>;

static AWS: Index = LazyLock::new(|| index(include_str!("aws.txt")));
static GCP: Index = LazyLock::new(|| index(include_str!("gcp.txt")));
static AZURE: Index = LazyLock::new(|| index(include_str!("azure.txt")));

fn index(table: &'static str) -> HashMap<&'static str, &'static str> {
    table
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(' '))
        .collect()
}

/// One kind's line.
#[derive(Clone, Copy)]
pub(super) struct Replacements {
    /// The Terraform resource that the kind wraps.
    pub source: &'static str,
    entries: &'static str,
}

/// What is known of one field or block.
#[derive(Clone, Copy)]
pub(super) struct FieldFact {
    marks: &'static str,
    /// The field's default, or the moves that replace.
    detail: &'static str,
}

impl Replacements {
    /// In either scope, and at any version.
    pub fn of(kind: &Kind) -> Option<Self> {
        let group = kind.group().strip_suffix(".upbound.io")?;
        let group = group.strip_suffix(".m").unwrap_or(group);
        let (service, cloud) = group.split_once('.').unwrap_or((group, group));
        let table = match cloud {
            "aws" => &AWS,
            "gcp" => &GCP,
            "azure" => &AZURE,
            _ => return None,
        };
        let line = table.get(format!("{}.{service}", kind.kind).as_str())?;
        let (source, entries) = line.split_once(' ').unwrap_or((line, ""));
        Some(Self { source, entries })
    }

    fn after(self, name: &str, separator: char) -> Option<&'static str> {
        self.entries
            .split(' ')
            .find_map(|entry| entry.strip_prefix(name)?.strip_prefix(separator))
    }

    /// `name` is a path under `spec.forProvider`, without list indexes.
    pub fn fact(self, name: &str) -> Option<FieldFact> {
        let text = self.after(name, ':')?;
        let (marks, detail) = text.split_once('=').unwrap_or((text, ""));
        Some(FieldFact { marks, detail })
    }

    /// The field that a reference with this stem resolves into, where that has another name.
    pub fn resolved(self, stem: &str) -> Option<&'static str> {
        self.after(stem, '>')
    }
}

impl FieldFact {
    pub fn is_block(self) -> bool {
        self.marks.contains('#')
    }

    pub fn is_unordered(self) -> bool {
        self.marks.contains('~')
    }

    pub fn is_unanswered(self) -> bool {
        self.marks.contains('!')
    }

    /// `None` for a change that is made in place, both ways. A block's value is its number of items.
    pub fn effect(self, from: Option<&Value>, to: Option<&Value>) -> Option<Effect> {
        let is_unknown = to.and_then(Value::as_str).is_some_and(is_stand_in);
        if self.marks.contains('?') || (is_unknown && self.marks.contains(['u', 'd', 'v'])) {
            Some(Effect::Uncertain)
        } else if self.replaces(from, to) {
            Some(Effect::Refused)
        } else {
            // A dropped value that the provider keeps has nothing to come back from.
            (to.is_some() && self.replaces(to, from)).then_some(Effect::OneWay)
        }
    }

    fn replaces(self, from: Option<&Value>, to: Option<&Value>) -> bool {
        let is_given =
            |value: &&Value| **value != "" && !value.as_array().is_some_and(Vec::is_empty);
        match (from.filter(is_given), to.filter(is_given)) {
            (Some(from), Some(to)) if self.marks.contains('v') => {
                let wanted = format!("{}+{}", spelt(from), spelt(to));
                self.detail
                    .split(',')
                    .any(|listed| listed.eq_ignore_ascii_case(&wanted))
            }
            (Some(from), Some(to)) => {
                let direction = match order(from, to) {
                    Some(Ordering::Less) => 'u',
                    Some(Ordering::Greater) => 'd',
                    _ => 'c',
                };
                self.marks.contains(['c', direction])
            }
            (None, Some(to)) => self.marks.contains('s') && !self.is_default(to),
            (Some(from), None) => self.marks.contains('x') && !self.is_default(from),
            (None, None) => false,
        }
    }

    fn is_default(self, value: &Value) -> bool {
        if self.detail.is_empty() {
            is_zero(value)
        } else {
            self.detail == spelt(value)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_of_every_table_is_well_formed() {
        let entry = regex::Regex::new(
            r"^[\w.]+(>[\w.]+|:(!|v=[\w./+,-]+|(\?|[cud]?s?x?)#?~?(=[\w./-]+)?))$",
        )
        .unwrap();
        for (table, least) in [(&AWS, 900), (&GCP, 350), (&AZURE, 650)] {
            assert!(table.len() > least, "{} kinds", table.len());
            for (kind, line) in table.iter() {
                for text in line.split(' ').skip(1) {
                    assert!(entry.is_match(text), "{kind} {text}");
                }
            }
        }
    }
}
