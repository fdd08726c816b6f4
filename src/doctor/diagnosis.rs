//! What a check found, and how to put it right.

use serde::Serialize;

use crate::cluster::access::ApiError;

/// How a suggested command must be written to reach the same cluster.
pub(crate) struct Invocation {
    pub program: &'static str,
    /// Each after a space. kubectl takes the same ones.
    pub flags: String,
}

impl Invocation {
    pub(super) fn revroll(&self) -> String {
        format!("{}{}", self.program, self.flags)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
pub(crate) enum Level {
    Ok,
    Warning,
    Problem,
}

#[derive(Debug, Serialize)]
pub(crate) struct Diagnosis {
    pub topic: &'static str,
    pub level: Level,
    pub message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub fix: String,
}

impl Diagnosis {
    pub(super) fn ok(topic: &'static str, message: impl Into<String>) -> Self {
        Self {
            topic,
            level: Level::Ok,
            message: message.into(),
            fix: String::new(),
        }
    }

    pub(super) fn warning(
        topic: &'static str,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self {
            topic,
            level: Level::Warning,
            message: message.into(),
            fix: fix.into(),
        }
    }

    pub(super) fn problem(
        topic: &'static str,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self {
            level: Level::Problem,
            ..Self::warning(topic, message, fix)
        }
    }

    /// A check that could not be made is never reported as passed.
    pub(super) fn or_unknown(
        topic: &'static str,
        checks: Result<Vec<Self>, ApiError>,
    ) -> Vec<Self> {
        checks.unwrap_or_else(|error| {
            let fix = if error.is_forbidden() {
                "run doctor as a cluster administrator"
            } else {
                "try again"
            };
            vec![Self::warning(topic, format!("not checked: {error}"), fix)]
        })
    }
}

pub(super) fn or_ok(findings: Vec<Diagnosis>, ok: Diagnosis) -> Vec<Diagnosis> {
    if findings.is_empty() {
        vec![ok]
    } else {
        findings
    }
}
