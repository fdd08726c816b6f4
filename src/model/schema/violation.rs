//! One way in which a value breaks its schema.

use std::fmt;

use serde_json::Value;

use crate::{api::plan::shown, model::field_path::FieldPath};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Violation {
    /// Empty for the object as a whole.
    pub path: FieldPath,
    pub flaw: Flaw,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Flaw {
    Missing,
    Undeclared,
    /// With the type that is wanted.
    WrongType(String),
    NotAChoice(Vec<Value>),
    /// With the pattern.
    Mismatch(String),
    TooSmall(Excess),
    TooLarge(Excess),
    /// With the message of a CEL rule.
    BrokenRule(String),
    BadLabelValue(Value),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Excess {
    /// Such as `maxItems`.
    pub keyword: &'static str,
    pub bound: f64,
    /// The number, or the count of characters or entries.
    pub size: f64,
}

impl fmt::Display for Flaw {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => formatter.write_str("is required"),
            Self::Undeclared => formatter.write_str("field not declared in schema"),
            Self::WrongType(wanted) => write!(formatter, "must be of type {wanted}"),
            Self::NotAChoice(choices) => {
                write!(
                    formatter,
                    "must be one of {}",
                    shown(Some(&Value::from(choices.clone())))
                )
            }
            Self::Mismatch(pattern) => write!(formatter, "must match {pattern}"),
            Self::TooSmall(excess) | Self::TooLarge(excess) => {
                write!(
                    formatter,
                    "breaks its {} of {}",
                    excess.keyword, excess.bound
                )
            }
            Self::BrokenRule(message) => formatter.write_str(message),
            Self::BadLabelValue(value) => write!(
                formatter,
                "{} is not a valid label value",
                shown(Some(value))
            ),
        }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.path.0.is_empty() { "" } else { ": " };
        write!(formatter, "{}{separator}{}", self.path, self.flaw)
    }
}
