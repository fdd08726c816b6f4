//! Numbers that may be written as text.

use std::{borrow::Cow, fmt};

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A count such as `3`, or a percentage such as `25%`. Never zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "IntOrString", into = "IntOrString")]
pub enum Amount {
    Count(u32),
    Percent(u32),
}

impl Amount {
    /// How many this is out of `total`. A percentage rounds up, so it is never zero of something.
    pub fn of(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count as usize,
            Self::Percent(percent) => (total * percent as usize).div_ceil(100),
        }
    }
}

impl TryFrom<IntOrString> for Amount {
    type Error = String;

    fn try_from(written: IntOrString) -> Result<Self, String> {
        let text = text_of(written);
        match text.strip_suffix('%') {
            Some(percent) => percent
                .parse()
                .ok()
                .filter(|percent| (1..=100).contains(percent))
                .map(Self::Percent),
            None => positive(&text).map(Self::Count),
        }
        .ok_or_else(|| format!("{text} is neither a count from 1 nor a percentage from 1% to 100%"))
    }
}

impl From<Amount> for IntOrString {
    fn from(amount: Amount) -> Self {
        match amount {
            Amount::Count(count) => Self::Int(count.try_into().unwrap_or(i32::MAX)),
            Amount::Percent(percent) => Self::String(format!("{percent}%")),
        }
    }
}

impl JsonSchema for Amount {
    fn schema_name() -> Cow<'static, str> {
        "Amount".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true, "minimum": 1, "pattern": "^([1-9][0-9]{0,8}|([1-9][0-9]?|100)%)$"})
    }
}

/// A CompositionRevision's number. It is local to a cluster, and changes when a Composition is reverted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "IntOrString", into = "u32")]
pub struct RevisionNumber(pub u32);

impl TryFrom<IntOrString> for RevisionNumber {
    type Error = String;

    fn try_from(written: IntOrString) -> Result<Self, String> {
        let text = text_of(written);
        positive(&text)
            .map(Self)
            .ok_or_else(|| format!("{text} is not a revision number; for a name, use `name`"))
    }
}

impl From<RevisionNumber> for u32 {
    fn from(number: RevisionNumber) -> Self {
        number.0
    }
}

impl fmt::Display for RevisionNumber {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl JsonSchema for RevisionNumber {
    fn schema_name() -> Cow<'static, str> {
        "RevisionNumber".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true, "minimum": 1, "pattern": "^[1-9][0-9]{0,8}$"})
    }
}

pub(super) fn text_of(written: IntOrString) -> String {
    match written {
        IntOrString::Int(number) => number.to_string(),
        IntOrString::String(text) => text,
    }
}

fn positive(text: &str) -> Option<u32> {
    text.parse().ok().filter(|number| *number > 0)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn percentages_round_up() {
        assert_eq!(from_value::<Amount>(json!("25%")).unwrap().of(27), 7);
        assert_eq!(Amount::Percent(1).of(1), 1);
        assert_eq!(from_value::<Amount>(json!(3)).unwrap().of(27), 3);
    }

    #[test]
    fn zero_and_nonsense_are_refused() {
        for written in [
            json!(0),
            json!(-1),
            json!("0%"),
            json!("101%"),
            json!("half"),
        ] {
            assert!(from_value::<Amount>(written.clone()).is_err(), "{written}");
        }
    }

    #[test]
    fn a_quoted_revision_number_is_the_number() {
        assert_eq!(
            from_value::<RevisionNumber>(json!("9")).unwrap(),
            RevisionNumber(9)
        );
    }
}
