//! `revroll report` over clusters.

use jiff::Timestamp;

use super::Spread;
use crate::{cli::report::of_run, report::fleet::document::FleetReport};

pub async fn load(spread: &Spread) -> anyhow::Result<FleetReport> {
    let spread = spread.again().await?;
    let clusters = spread
        .gather_runs(|cluster, run| async move { of_run(&*cluster, &run).await })
        .await;
    Ok(FleetReport::new(
        spread.fleet.as_ref(),
        &spread.run,
        clusters,
        Timestamp::now(),
    ))
}
