//! A team's own rules over planned changes, and its measures of cost or quota.

use std::{borrow::Cow, fmt};

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::api::{
    schema::{NAME_PATTERN, is_default},
    text::counted,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangeRule {
    /// Unique within the run.
    #[schemars(length(max = 63), regex(pattern = NAME_PATTERN))]
    pub name: String,
    /// A CEL expression over `change`, and over what a cohort's `when` can use. One that cannot be evaluated blocks the
    /// plan.
    #[schemars(length(max = 4096))]
    pub when: String,
    /// What a change that matches does: Deny blocks the claim's plan, Warn says so, and RequireApproval has its cohort
    /// wait for an approval.
    pub effect: RuleEffect,
    /// What to tell the reader. May contain `{{ CEL }}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum RuleEffect {
    Deny,
    Warn,
    RequireApproval,
}

/// A rule that one of a claim's changes matches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RuleMatch {
    pub name: String,
    pub effect: RuleEffect,
    /// The rule's message, and the first change that matches.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Measure {
    /// Unique within the run.
    #[schemars(length(max = 32), regex(pattern = NAME_PATTERN))]
    pub name: String,
    /// The resources that count, as `Kind`, or as `Kind.group` in which `*` stands for any text.
    #[schemars(length(min = 1, max = 16), inner(length(max = 253)))]
    pub kinds: Vec<String>,
    /// A CEL expression over `resource`, which gives a number or a quantity such as `20Gi`.
    #[schemars(length(max = 4096))]
    pub value: String,
    /// A run that raises the sum over all its claims past this halts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
    /// The same for the rise of that sum, as a whole number or a percentage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_increase: Option<Increase>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "IntOrString", into = "IntOrString")]
pub enum Increase {
    By(u32),
    Percent(u32),
}

impl TryFrom<IntOrString> for Increase {
    type Error = String;

    fn try_from(written: IntOrString) -> Result<Self, String> {
        let text = super::number::text_of(written);
        match text.strip_suffix('%') {
            Some(percent) => percent.parse().map(Self::Percent),
            None => text.parse().map(Self::By),
        }
        .map_err(|_| {
            format!("{text} is neither a whole number from 0 nor a percentage such as 20%")
        })
    }
}

impl From<Increase> for IntOrString {
    fn from(increase: Increase) -> Self {
        match increase {
            Increase::By(amount) => Self::Int(amount.try_into().unwrap_or(i32::MAX)),
            Increase::Percent(_) => Self::String(increase.to_string()),
        }
    }
}

impl fmt::Display for Increase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::By(amount) => write!(formatter, "{amount}"),
            Self::Percent(percent) => write!(formatter, "{percent}%"),
        }
    }
}

impl JsonSchema for Increase {
    fn schema_name() -> Cow<'static, str> {
        "Increase".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true, "minimum": 0, "pattern": "^[0-9]{1,9}%?$"})
    }
}

/// A measure's sum over one claim's resources. A sum is absent where some resource gives no value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClaimMeasure {
    pub name: String,
    /// When the claim was planned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<f64>,
    /// On the target, by the plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub planned: Option<f64>,
    /// Once the move has converged, with the values that providers report.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<f64>,
}

/// A measure's sum over a run's claims.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MeasureTotal {
    pub name: String,
    pub before: f64,
    /// Once every claim that is to move has moved.
    pub planned: f64,
    /// So far. A claim that has not converged counts as it was before.
    pub observed: f64,
    /// How many claims the sums lack.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unmeasured: u32,
}

impl fmt::Display for MeasureTotal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}: {} -> {}",
            self.name, self.before, self.planned
        )?;
        if self.before > 0.0 && self.planned != self.before {
            write!(
                formatter,
                " ({:+.1}%)",
                (self.planned / self.before - 1.0) * 100.0
            )?;
        }
        if self.unmeasured > 0 {
            write!(
                formatter,
                ", without {} that could not be measured",
                counted(self.unmeasured as usize, "claim")
            )?;
        }
        Ok(())
    }
}
