//! The plans of several clusters.

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::{
    decide::plan::run_plan::Verdict,
    report::{markdown, table::Table, terminal::strong},
};

const HEADERS: [&str; 6] = [
    "CLUSTER", "WAVE", "REVISION", "CLAIMS", "VERDICT", "MESSAGE",
];

#[derive(Default, Serialize)]
pub struct ClusterPlan {
    pub cluster: String,
    pub wave: String,
    pub revision: Option<u32>,
    pub digest: Option<String>,
    /// `None` where nothing could be planned, which never passes.
    #[serde(serialize_with = "serialize_verdict")]
    pub verdict: Option<Verdict>,
    /// What is wrong with the cluster as a whole.
    pub message: String,
    #[serde(skip)]
    pub claims: Vec<Value>,
    #[serde(skip)]
    pub table: Table,
    /// Its own plan, already in the format that is wanted.
    #[serde(skip)]
    pub detail: String,
}

fn word(verdict: Option<Verdict>) -> String {
    verdict.map_or("Unknown".to_owned(), |verdict| format!("{verdict:?}"))
}

fn serialize_verdict<S: Serializer>(
    verdict: &Option<Verdict>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&word(*verdict))
}

impl ClusterPlan {
    fn cells(&self) -> [String; 6] {
        let claims = self
            .verdict
            .map(|_| self.claims.len().to_string())
            .unwrap_or_default();
        let revision = super::revision(self.revision, self.digest.as_deref());
        [
            self.cluster.clone(),
            self.wave.clone(),
            revision,
            claims,
            word(self.verdict),
            self.message.clone(),
        ]
    }
}

fn detailed(plans: &[ClusterPlan]) -> impl Iterator<Item = &ClusterPlan> {
    plans.iter().filter(|plan| !plan.detail.is_empty())
}

/// The overview comes last, where a terminal leaves it in sight.
pub fn text(plans: &[ClusterPlan]) -> String {
    let mut table = Table::new(&HEADERS);
    plans.iter().for_each(|plan| table.row(plan.cells()));
    let details = detailed(plans).map(|plan| {
        format!(
            "{}\n{}\n",
            strong(format!("== {}", plan.cluster)),
            plan.detail
        )
    });
    details.chain([table.text(true)]).collect()
}

pub fn markdown(plans: &[ClusterPlan]) -> String {
    let overview = markdown::table(HEADERS, plans.iter().map(ClusterPlan::cells));
    let details = detailed(plans)
        .map(|plan| format!("\n## {}\n\n{}", markdown::text(&plan.cluster), plan.detail));
    [overview].into_iter().chain(details).collect()
}
