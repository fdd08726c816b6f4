//! A Composition's revisions as rows.

use super::table::Table;
use crate::decide::policy::usage::{RevisionUse, RunOutcome};

pub(crate) fn table(revisions: &[RevisionUse]) -> Table {
    let headers = [
        "REVISION", "NAME", "CLAIMS", "VERIFIED", "FAILED", "LAST-RUN", "KEPT-FOR",
    ];
    let mut table = Table::new(&headers).wide(&["CREATED", "FUNCTIONS", "USED-BY"]);
    for revision in revisions {
        let sum = |count: fn(&RunOutcome) -> u32| {
            revision.runs.iter().map(count).sum::<u32>().to_string()
        };
        let last_run = revision.runs.last().map(|run| {
            let reason = run.reason.as_ref().map(|reason| format!(":{reason}"));
            format!("{}:{}{}", run.name, run.phase, reason.unwrap_or_default())
        });
        table.row([
            revision.reference.revision.to_string(),
            revision.reference.name.clone(),
            revision.claims.len().to_string(),
            sum(|run| run.verified),
            sum(|run| run.failed),
            last_run.unwrap_or_default(),
            revision
                .kept_for
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<String>>()
                .join(","),
            revision.created.to_string(),
            revision.functions.join(","),
            revision.claims.join(","),
        ]);
    }
    table
}
