//! `revroll holdouts` over clusters.

use serde_json::json;

use super::{Spread, sites::note_gaps};
use crate::{
    cli::{
        Answer, Usage,
        holdouts::{HoldoutsArgs, select},
        output::{self, Output},
    },
    report::{
        fleet::{ClusterRow, tagged},
        holdouts::{Holdout, table},
        table::Table,
    },
};

pub async fn run(args: &HoldoutsArgs, spread: &Spread) -> anyhow::Result<Answer> {
    let one_cluster = format!(
        "-o patch takes one cluster: `revroll holdouts {} --context CLUSTER -o patch`",
        spread.run
    );
    let format = args.output.plain().ok_or(Usage(one_cluster))?;
    let gathered = spread
        .gather_runs(|cluster, run| async move { Ok(select(args, &*cluster, &run).await?.0) })
        .await;
    let rows: Vec<&ClusterRow> = gathered.iter().map(|(row, _)| row).collect();
    let held: Vec<(&str, &Vec<Holdout>)> = gathered
        .iter()
        .filter_map(|(row, held)| Some((row.cluster.as_str(), held.as_ref()?)))
        .collect();
    let all: Vec<_> = held
        .iter()
        .flat_map(|(cluster, held)| tagged(cluster, json!(held)))
        .collect();
    let stacked = Table::stack(
        "CLUSTER",
        held.iter().map(|(cluster, held)| (*cluster, table(held))),
    );
    let is_complete = note_gaps(rows.iter().copied());
    Output { format }.print(
        &json!({"complete": is_complete, "holdouts": all, "clusters": rows}),
        &stacked,
    )?;
    let unstarted: Vec<&str> = gathered
        .iter()
        .filter(|(row, held)| held.is_none() && row.error.is_none())
        .map(|(row, _)| &*row.cluster)
        .collect();
    if !unstarted.is_empty() {
        output::note(format!(
            "No run, so no claim has moved, in: {}",
            crate::api::text::some_of(&unstarted)
        ));
    } else if all.is_empty() && is_complete && format.is_text() {
        output::note("No holdouts found.");
    }
    Ok(is_complete.into())
}
