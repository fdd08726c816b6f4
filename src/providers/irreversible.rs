//! What providers refuse or cannot undo. A CRD does not say, so this knowledge is data.

use std::{cmp::Ordering, collections::BTreeMap};

use serde::Deserialize;
use serde_json::Value;

use crate::{
    api::plan::is_stand_in,
    model::{
        field_path::{FieldPath, Segment, glob},
        object::Object,
        value::{is_zero, quantity},
    },
};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// As `Kind.group`, where `*` stands for any text.
    pub(super) kinds: Vec<String>,
    pub(super) fields: Vec<Field>,
    #[serde(default)]
    pub(super) when: When,
    /// Values that the resource must have before the change.
    #[serde(default, rename = "where")]
    pub(super) conditions: BTreeMap<String, Value>,
    #[serde(skip)]
    pub(super) is_shipped: bool,
    pub effect: Effect,
    pub because: String,
    /// Where the provider says so.
    pub source: Option<String>,
}

/// Under `spec.forProvider` or, for a kind without one, at the top; unless it starts with `spec` or `metadata`. One name
/// with a `*` in it stands for a field at any depth.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Field(pub FieldPath);

impl Field {
    /// Whether `path` is this field or lies in it. Providers have turned lists of one item into objects between API
    /// versions, so indexes do not count.
    pub fn holds(&self, path: &FieldPath) -> bool {
        let starts_with = |steps: &[Segment]| {
            let mut keys = path.keys();
            steps
                .iter()
                .all(|step| matches!((step, keys.next()), (Segment::Key(wanted), Some(key)) if wanted == key || wanted == "*"))
        };
        let settings = self
            .0
            .0
            .get(2..)
            .filter(|_| self.0.is_under(&["spec", "forProvider"]));
        match settings {
            Some([Segment::Key(name)]) if name.contains('*') => {
                !path.is_under(&["metadata"])
                    && path.keys().next_back().is_some_and(|last| glob(name, last))
            }
            Some(steps @ [_, ..]) if !path.is_under(&["spec"]) => starts_with(steps),
            _ => starts_with(&self.0.0),
        }
    }

    pub fn value_in<'a>(&self, resource: &'a Object) -> Option<&'a Value> {
        self.0.keys().try_fold(&resource.0, |block, key| {
            block.get(0).unwrap_or(block).get(key)
        })
    }
}

impl TryFrom<String> for Field {
    type Error = crate::model::field_path::BadPath;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let path: FieldPath = text.parse()?;
        let is_whole = path.is_under(&["spec"]) || path.is_under(&["metadata"]);
        Ok(Self(if is_whole {
            path
        } else {
            FieldPath::of(&["spec", "forProvider"]).join(&path.0)
        }))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub(super) enum When {
    #[default]
    Changes,
    Grows,
    Shrinks,
    MajorVersionChanges,
    VersionGoesDown,
    VersionGoesUp,
    TurnsOn,
    TurnsOff,
    Dropped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub enum Effect {
    /// An exception to a later rule.
    Reversible,
    /// Goes through, but may not come back. It passes the gate, with the rollback verdict Unknown.
    Uncertain,
    /// Goes through, and cannot be undone.
    OneWay,
    /// Takes a new resource, which a provider refuses to make.
    Refused,
}

impl When {
    /// `to` is null for a value that is dropped.
    pub(super) fn holds(self, from: Option<&Value>, to: &Value) -> bool {
        let is_unknown = to.as_str().is_some_and(is_stand_in);
        let sizes = from.and_then(quantity).zip(quantity(to));
        match self {
            Self::Dropped => to.is_null() && from.is_some_and(|from| !is_zero(from)),
            _ if is_unknown => true,
            Self::Changes if to.is_null() => from.is_some_and(|from| !is_zero(from)),
            Self::Changes => from.is_some() || !is_zero(to),
            Self::VersionGoesDown => {
                from.is_some_and(|from| version_order(from, to) == Some(Ordering::Greater))
            }
            Self::VersionGoesUp => {
                from.is_some_and(|from| version_order(from, to) == Some(Ordering::Less))
            }
            Self::Grows => sizes.is_some_and(|(from, to)| to > from),
            Self::Shrinks => sizes.is_some_and(|(from, to)| to < from),
            Self::MajorVersionChanges => {
                from.is_some_and(|from| is_another_major(&version(from), &version(to)))
            }
            Self::TurnsOn => from.is_none_or(is_zero) && !is_zero(to),
            Self::TurnsOff => from.is_some_and(|from| !is_zero(from)) && is_zero(to),
        }
    }

    /// Whether it compares sizes or versions, and one of these two is neither, as with the tag `latest`.
    pub(super) fn is_undecided(self, from: &Value, to: &Value) -> bool {
        let is_readable = |value: &Value| match self {
            Self::Grows | Self::Shrinks => quantity(value).is_some(),
            Self::MajorVersionChanges | Self::VersionGoesDown | Self::VersionGoesUp => {
                !version(value).is_empty()
            }
            Self::Changes | Self::TurnsOn | Self::TurnsOff | Self::Dropped => true,
        };
        !(is_readable(from) && is_readable(to))
    }
}

/// How two flags, sizes or versions compare.
pub(super) fn order(from: &Value, to: &Value) -> Option<Ordering> {
    match (from, to) {
        (Value::Bool(from), Value::Bool(to)) => Some(from.cmp(to)),
        (Value::Number(from), Value::Number(to)) => from.as_f64()?.partial_cmp(&to.as_f64()?),
        _ => version_order(from, to),
    }
}

/// `15` is neither above nor below `15.4`, since it stands for any of its minor versions.
fn version_order(from: &Value, to: &Value) -> Option<Ordering> {
    let (from, to) = (version(from), version(to));
    from.iter()
        .zip(&to)
        .map(|(from, to)| from.cmp(to))
        .find(|order| order.is_ne())
}

/// The numbers in `15.4`, `POSTGRES_15`, `8.0.mysql_aurora.3.05` or an image's tag.
pub(super) fn version(value: &Value) -> Vec<u64> {
    let text = value.to_string();
    let untagged = text.split('@').next().unwrap_or_default();
    let name = untagged.rsplit('/').next().unwrap_or_default();
    // A suffix such as `-3-bookworm` counts builds, and would make the version look like one of three parts.
    let tag = name
        .split_once(':')
        .map_or(name, |(_, tag)| tag.split('-').next().unwrap_or(tag));
    tag.split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
        .collect()
}

/// PostgreSQL from 10 on has one number for its major version; earlier ones, MySQL and MariaDB have two.
fn is_another_major(from: &[u64], to: &[u64]) -> bool {
    let has_two = from.first().is_some_and(|first| *first < 10) || (from.len() > 2 && to.len() > 2);
    from.iter()
        .zip(to)
        .take(if has_two { 2 } else { 1 })
        .any(|(from, to)| from != to)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{api::reference::Kind, providers::knowledge::Knowledge};

    #[test]
    fn major_versions_follow_each_engines_numbering() {
        let major =
            |from: &str, to: &str| is_another_major(&version(&json!(from)), &version(&json!(to)));
        for (from, to) in [
            ("9.5", "9.6"),
            ("15.4", "16.1"),
            ("POSTGRES_14", "POSTGRES_15"),
            ("8.0.39", "8.4.3"),
            ("10.6.1", "10.11.2"),
        ] {
            assert!(major(from, to), "{from} to {to}");
        }
        for (from, to) in [
            ("15.4", "15.7"),
            ("15", "15.7"),
            ("MYSQL_8_0", "MYSQL_8_0_36"),
            ("9.6.1", "9.6.2"),
        ] {
            assert!(!major(from, to), "{from} to {to}");
        }
    }

    fn effect(
        knowledge: &Knowledge,
        kind: &str,
        field: &str,
        from: Value,
        to: Value,
    ) -> Option<Effect> {
        let (kind, group) = kind.split_once('.').unwrap();
        let (kind, path) = (
            Kind::new(&format!("{group}/v1"), kind),
            format!("spec.forProvider.{field}").parse().unwrap(),
        );
        knowledge
            .rule(
                &kind,
                &path,
                Some(&from).filter(|from| !from.is_null()),
                &to,
            )
            .map(|rule| rule.effect)
    }

    #[test]
    fn the_shipped_rules_tell_final_changes_from_harmless_ones() {
        use Effect::*;
        let cases = [
            (
                "Instance.rds.aws.upbound.io",
                "engineVersion",
                json!("15.4"),
                json!("16.1"),
                Some(OneWay),
            ),
            (
                "Instance.rds.aws.m.upbound.io",
                "engineVersion",
                json!("15.4"),
                json!("15.7"),
                Some(Uncertain),
            ),
            (
                "Instance.rds.aws.upbound.io",
                "allocatedStorage",
                json!(20),
                json!(100),
                Some(OneWay),
            ),
            (
                "Instance.rds.aws.upbound.io",
                "storageEncrypted",
                json!(null),
                json!(true),
                Some(Refused),
            ),
            (
                "Instance.rds.aws.upbound.io",
                "storageEncrypted",
                json!(null),
                json!(false),
                None,
            ),
            (
                "Instance.rds.aws.upbound.io",
                "instanceClass",
                json!("small"),
                json!("large"),
                None,
            ),
            (
                "VPC.ec2.aws.upbound.io",
                "cidrBlock",
                json!("10.0.0.0/16"),
                json!("10.0.0.0/15"),
                Some(Refused),
            ),
            (
                "DatabaseInstance.sql.gcp.upbound.io",
                "settings[0].diskSize",
                json!(20),
                json!(10),
                Some(Refused),
            ),
            (
                "DatabaseInstance.sql.gcp.upbound.io",
                "settings.diskSize",
                json!(10),
                json!(20),
                Some(OneWay),
            ),
            (
                "FlexibleServer.dbforpostgresql.azure.upbound.io",
                "version",
                json!("15"),
                json!("16"),
                Some(OneWay),
            ),
            (
                "Database.postgresql.sql.crossplane.io",
                "encoding",
                json!("UTF8"),
                json!("LATIN1"),
                Some(Refused),
            ),
            (
                "Database.postgresql.sql.crossplane.io",
                "connectionLimit",
                json!(10),
                json!(20),
                None,
            ),
        ];
        let shipped = Knowledge::shipped().unwrap();
        for (kind, field, from, to, expected) in cases {
            assert_eq!(
                effect(&shipped, kind, field, from, to),
                expected,
                "{kind} {field}"
            );
        }
    }

    #[test]
    fn a_users_rules_add_to_the_shipped_ones_and_come_first() {
        let own = "rules:
            - {kinds: [Queue], fields: [fifo], effect: Refused, because: it is fixed}
            - {kinds: [Queue.example.org], fields: [region], effect: Reversible, because: it is only a hint}";
        let own = Knowledge::read(&Object(serde_saphyr::from_str(own).unwrap())).unwrap();
        let knowledge = own.followed_by(Knowledge::shipped().unwrap());
        assert_eq!(
            effect(
                &knowledge,
                "Queue.example.org",
                "fifo",
                json!(false),
                json!(true)
            ),
            Some(Effect::Refused)
        );
        assert_eq!(
            effect(
                &knowledge,
                "Queue.example.org",
                "region",
                json!("a"),
                json!("b")
            ),
            None
        );
        assert_eq!(
            effect(
                &knowledge,
                "Topic.example.org",
                "region",
                json!("a"),
                json!("b")
            ),
            Some(Effect::Refused)
        );
    }
}
