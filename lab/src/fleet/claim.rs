//! Describing a claim before it exists.

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Claim {
    pub(super) name: String,
    pub(super) namespace: Option<String>,
    pub(super) automatic: bool,
    /// Merged over what the fleet would create.
    pub(super) patch: Value,
}

impl Claim {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            namespace: None,
            automatic: false,
            patch: json!({}),
        }
    }

    /// `db-0` is a sandbox. The rest take turns: production of high tolerance, of low tolerance, and staging.
    pub fn sample(count: usize) -> Vec<Self> {
        let sample = |index: usize| {
            let claim = Self::new(&format!("db-{index}"));
            match index % 3 {
                _ if index == 0 => claim.label("env", "sandbox"),
                1 => claim.label("env", "prod").label("tolerance", "high"),
                2 => claim.label("env", "prod").label("tolerance", "low"),
                _ => claim.label("env", "staging"),
            }
        };
        (0..count).map(sample).collect()
    }

    /// Puts it in the namespace `<fleet>-<suffix>` instead of `<fleet>`.
    pub fn namespace(self, suffix: &str) -> Self {
        Self {
            namespace: Some(suffix.into()),
            ..self
        }
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    pub fn parameter(self, key: &str, value: impl Into<Value>) -> Self {
        self.with(json!({"spec": {"parameters": {key: value.into()}}}))
    }

    pub fn automatic(self) -> Self {
        Self {
            automatic: true,
            ..self
        }
    }

    /// Merges anything into the object. A null removes what the fleet would have set.
    pub fn with(mut self, patch: Value) -> Self {
        overlay(&mut self.patch, patch);
        self
    }
}

/// Combines two merge patches, keeping their nulls.
fn overlay(base: &mut Value, top: Value) {
    match top {
        Value::Object(map) if base.is_object() => map
            .into_iter()
            .for_each(|(key, value)| overlay(&mut base[key], value)),
        other => *base = other,
    }
}
