//! Several clusters side by side.

pub mod document;
pub mod matrix;
pub mod plan;
pub mod status;

use serde::Serialize;
use serde_json::Value;

use super::table::Table;
use crate::{
    api::{
        fleet_status::Slot,
        rollout_status::{Counts, RolloutStatus},
    },
    decide::fleet::difference::short_digest,
};

/// Where one cluster stands.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ClusterRow {
    pub cluster: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub wave: String,
    /// In a fleet, as the hub sees it. Otherwise its run's.
    pub phase: String,
    /// The target's number in that cluster.
    pub revision: Option<u32>,
    pub digest: Option<String>,
    /// Its claims.
    pub counts: Counts,
    pub message: String,
    /// Why the cluster could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl ClusterRow {
    pub fn new(site: &Slot, is_in_fleet: bool) -> Self {
        Self {
            cluster: site.cluster.name.clone(),
            wave: site.wave.clone(),
            phase: if is_in_fleet {
                site.phase.to_string()
            } else {
                "Unknown".to_owned()
            },
            counts: site.claims,
            message: site.message.clone(),
            ..Self::default()
        }
    }

    pub fn with_run(mut self, run: &RolloutStatus) -> Self {
        if self.wave.is_empty() {
            let ready = run
                .conditions
                .iter()
                .find(|condition| condition.type_ == "Ready");
            self.phase = run.phase.to_string();
            self.message = ready.map(|it| it.message.clone()).unwrap_or_default();
        }
        let (revision, digest) = run
            .target
            .as_ref()
            .map(|target| (target.revision, target.digest.clone()))
            .unzip();
        Self {
            revision,
            digest,
            counts: run.counts,
            ..self
        }
    }

    pub fn cells(&self) -> [String; 9] {
        let count = |count: u32| {
            if self.counts.total == 0 {
                String::new()
            } else {
                count.to_string()
            }
        };
        [
            self.cluster.clone(),
            self.wave.clone(),
            self.phase.clone(),
            revision(self.revision, self.digest.as_deref()),
            count(self.counts.verified),
            count(self.counts.held),
            count(self.counts.failed),
            count(self.counts.total),
            self.error.clone().unwrap_or_else(|| self.message.clone()),
        ]
    }
}

const HEADERS: [&str; 9] = [
    "CLUSTER", "WAVE", "PHASE", "REVISION", "VERIFIED", "HELD", "FAILED", "CLAIMS", "MESSAGE",
];

pub fn table(rows: &[ClusterRow]) -> Table {
    let mut table = Table::new(&HEADERS);
    rows.iter().for_each(|row| table.row(row.cells()));
    table
}

/// The local number, and the digest that compares across clusters.
fn revision(number: Option<u32>, digest: Option<&str>) -> String {
    number
        .zip(digest)
        .map(|(number, digest)| format!("{number}@{}", short_digest(digest)))
        .unwrap_or_default()
}

/// The objects of a JSON list, each with a `cluster`.
pub fn tagged(cluster: &str, list: Value) -> Vec<Value> {
    let Value::Array(mut items) = list else {
        return Vec::new();
    };
    for fields in items.iter_mut().filter_map(Value::as_object_mut) {
        fields.insert("cluster".to_owned(), cluster.into());
    }
    items
}
