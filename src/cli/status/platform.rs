//! `revroll status` with no run.

use jiff::Timestamp;

use super::present::leadership;
use crate::{
    cli::{
        Answer,
        connection::Connection,
        output::{self, Output},
        runs,
    },
    cluster::access::{ApiError, Reader, if_served},
    crossplane::inventory::Inventory,
    report::platform::{PlatformFacts, PlatformStatus},
};

pub async fn read(cluster: &dyn Reader) -> anyhow::Result<PlatformStatus> {
    let inventory = Inventory::load(cluster, None)
        .await
        .map_err(runs::explain)?;
    let mut gaps: Vec<String> = inventory
        .unlisted
        .iter()
        .map(|gap| format!("cannot list {}: {}", gap.kind, gap.error))
        .collect();
    let runs = or_gap(cluster.list_runs(None).await, "runs", &mut gaps);
    let fleets = or_gap(cluster.list_runs(None).await, "fleets", &mut gaps);
    let policies = or_gap(cluster.list_typed("").await, "policies", &mut gaps);
    let facts = PlatformFacts {
        claims: inventory.roster.claims().collect(),
        revisions: inventory.revisions,
        runs,
        fleets,
        policies,
        controller: leadership(cluster).await,
        gaps,
    };
    Ok(PlatformStatus::new(&facts, Timestamp::now()))
}

fn or_gap<T>(listed: Result<Vec<T>, ApiError>, noun: &str, gaps: &mut Vec<String>) -> Vec<T> {
    if_served(listed).unwrap_or_else(|error| {
        gaps.push(format!("cannot list {noun}: {error}"));
        Vec::new()
    })
}

pub async fn run(format: Output, connection: &Connection) -> anyhow::Result<Answer> {
    let platform = read(&*connection.cluster().await?).await?;
    format.print(&platform, &platform.table())?;
    if format.format.is_text() {
        output::out(platform.needs(&connection.invocation()))?;
    }
    platform
        .gaps
        .iter()
        .for_each(|gap| output::note(format!("incomplete: {gap}")));
    Ok(platform.is_fine().into())
}
