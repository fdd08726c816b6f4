//! What a render rests on that a pin does not hold.

use std::{collections::BTreeMap, fmt};

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
pub enum InputKind {
    Function,
    /// Code or templates that a function fetches by a name whose content can change.
    Source,
    EnvironmentConfig,
    RequiredResource,
    XrdDefault,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct UnpinnedInput {
    pub kind: InputKind,
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

/// By the name of a CompositionRevision.
pub type DeclaredInputs = BTreeMap<String, Vec<UnpinnedInput>>;

impl UnpinnedInput {
    pub(crate) fn new(kind: InputKind, name: impl Into<String>) -> Self {
        Self {
            kind,
            name: name.into(),
            detail: String::new(),
        }
    }

    /// The objects of one kind that `selection` names or selects.
    pub(crate) fn required(kind: &str, selection: &str) -> Self {
        match kind {
            "EnvironmentConfig" => Self::new(InputKind::EnvironmentConfig, selection),
            _ => Self::new(InputKind::RequiredResource, format!("{kind} {selection}")),
        }
    }

    #[must_use]
    pub(crate) fn with_detail(self, detail: impl Into<String>) -> Self {
        Self {
            detail: detail.into(),
            ..self
        }
    }
}

impl fmt::Display for UnpinnedInput {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind, self.name)?;
        if self.detail.is_empty() {
            Ok(())
        } else {
            write!(formatter, " ({})", self.detail)
        }
    }
}

/// The names of the Functions among them.
pub(crate) fn functions(inputs: &[UnpinnedInput]) -> impl Iterator<Item = &str> {
    inputs
        .iter()
        .filter(|input| input.kind == InputKind::Function)
        .map(|input| input.name.as_str())
}
