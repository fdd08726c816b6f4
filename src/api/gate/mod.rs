//! Gates: what they are told to check, and the evidence that they leave.

mod backup;
mod custom;
mod metrics;
mod probe;
mod record;
mod restore;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{
    backup::Backup,
    custom::{EnvSource, HttpAccess, JobGate, Webhook},
    metrics::{BurnRate, BurnWindow, PrometheusGate},
    probe::{
        Connectivity, Http, Keys, Probe, Probes, Protocol, Redis, RunIn, Sql, SslMode, Tcp,
        Toleration,
    },
    record::{Baseline, GateRecord, Outcome},
    restore::{BackupRestore, Step, Verify, WaitFor},
};
use super::{
    duration::Duration,
    plan::ProviderDiff,
    schema::{NAME_PATTERN, is_default},
};

/// The fields of a gate that give it its type.
pub(crate) const ALL_GATE_TYPES: [&str; 8] = [
    "providerDiff",
    "connectivity",
    "backupRestore",
    "burnRate",
    "prometheus",
    "job",
    "webhook",
    "backup",
];

/// Those of the first release.
#[doc(hidden)]
pub const GATE_TYPES: [&str; 7] = [
    "providerDiff",
    "connectivity",
    "backupRestore",
    "burnRate",
    "prometheus",
    "job",
    "webhook",
];

/// One check. It sets exactly one of the gate types.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [exactly_one_of(&ALL_GATE_TYPES)]))]
pub struct Gate {
    /// Unique within the run.
    #[schemars(length(max = 63), regex(pattern = NAME_PATTERN))]
    pub name: String,
    /// The cohorts that the gate applies to. Omitted: all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 32), inner(length(max = 63)))]
    pub cohorts: Option<Vec<String>>,
    /// How long an inconclusive gate is retried before it fails. Omitted: 1h for backupRestore and backup, 15m for job, else 5m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// Record the verdict without acting on it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub advisory: bool,
    /// For job, webhook and backup: whether it runs before the move or after it. Omitted: After.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<GateTime>,
    /// Compares the target's resources with the live ones before the move, and checks what happened after it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_diff: Option<ProviderDiff>,
    /// Connects with the claim's own Secret before the move, after it and through the soak.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connectivity: Option<Connectivity>,
    /// Restores a backup into scratch objects and reads from the copy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup_restore: Option<BackupRestore>,
    /// Fails a claim whose error budget burns after the move, and keeps a cohort closed while it already burns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub burn_rate: Option<BurnRate>,
    /// Repeats a Prometheus query, and judges every answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prometheus: Option<PrometheusGate>,
    /// Runs a container in the claim's namespace. Exit 0 passes, 1 fails, and anything else is inconclusive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<JobGate>,
    /// Asks an HTTP service.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<Webhook>,
    /// Takes a backup, waits until it is usable, and keeps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<Backup>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum GateTime {
    /// Once the claim has its slot and its plan has passed. If the gate fails, the claim stays where it is.
    Before,
    /// Once the move has taken effect.
    After,
}

/// A gate by its type.
#[derive(Clone, Copy, Debug)]
pub enum Check<'a> {
    ProviderDiff(&'a ProviderDiff),
    Connectivity(&'a Connectivity),
    BackupRestore(&'a BackupRestore),
    BurnRate(&'a BurnRate),
    Prometheus(&'a PrometheusGate),
    Job(&'a JobGate),
    Webhook(&'a Webhook),
    Backup(&'a Backup),
}

impl Gate {
    pub fn applies_to(&self, cohort: &str) -> bool {
        self.cohorts
            .as_ref()
            .is_none_or(|cohorts| cohorts.iter().any(|name| name == cohort))
    }

    /// Whether it gives its verdict before the move, and none after it.
    pub(crate) fn precedes_move(&self) -> bool {
        self.when == Some(GateTime::Before)
    }

    /// `None` unless exactly one type is set.
    pub fn check(&self) -> Option<Check<'_>> {
        only([
            self.provider_diff.as_ref().map(Check::ProviderDiff),
            self.connectivity.as_ref().map(Check::Connectivity),
            self.backup_restore.as_ref().map(Check::BackupRestore),
            self.burn_rate.as_ref().map(Check::BurnRate),
            self.prometheus.as_ref().map(Check::Prometheus),
            self.job.as_ref().map(Check::Job),
            self.webhook.as_ref().map(Check::Webhook),
            self.backup.as_ref().map(Check::Backup),
        ])
    }

    /// The field that gives the gate its type.
    pub fn type_name(&self) -> &'static str {
        match self.check() {
            Some(Check::ProviderDiff(_)) => "providerDiff",
            Some(Check::Connectivity(_)) => "connectivity",
            Some(Check::BackupRestore(_)) => "backupRestore",
            Some(Check::BurnRate(_)) => "burnRate",
            Some(Check::Prometheus(_)) => "prometheus",
            Some(Check::Job(_)) => "job",
            Some(Check::Webhook(_)) => "webhook",
            Some(Check::Backup(_)) => "backup",
            None => "invalid",
        }
    }

    pub fn timeout_or_default(&self) -> Duration {
        let minutes = match self.check() {
            Some(Check::BackupRestore(_) | Check::Backup(_)) => 60,
            Some(Check::Job(_)) => 15,
            _ => 5,
        };
        self.timeout.unwrap_or(Duration::from_secs(minutes * 60))
    }
}

fn only<T>(options: impl IntoIterator<Item = Option<T>>) -> Option<T> {
    let mut given = options.into_iter().flatten();
    given.next().filter(|_| given.next().is_none())
}

/// A validation rule for the API server.
fn exactly_one_of(fields: &[&str]) -> serde_json::Value {
    let given: Vec<String> = fields
        .iter()
        .map(|field| format!("has(self.{field})"))
        .collect();
    serde_json::json!({
        "rule": format!("[{}].exists_one(given, given)", given.join(", ")),
        "message": format!("give exactly one of {}", fields.join(", ")),
    })
}
