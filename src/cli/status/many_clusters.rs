//! `revroll status` over clusters.

use std::time::Instant;

use anyhow::bail;
use jiff::Timestamp;
use serde_json::json;

use super::args::StatusArgs;
use crate::{
    api::duration::Duration,
    cli::{
        Answer, Connection,
        output::{self, Format},
        spread::{Spread, note_gaps},
    },
    cluster::access::ApiError,
    decide::{fleet::summary::progress, run::rollout::Rollout},
    report::{
        fleet::{self, ClusterRow, status::view},
        terminal::line,
    },
};

const POLL: Duration = Duration::from_secs(1);

pub async fn run(
    args: &StatusArgs,
    mut spread: Spread,
    connection: &Connection,
) -> anyhow::Result<Answer> {
    if !args.watch {
        return show(args, &spread, connection).await;
    }
    let (began, mut shown) = (Instant::now(), String::new());
    loop {
        let (is_over, frame) = glance(&spread).await;
        if is_over {
            break;
        } else if args.output.format.is_text() && frame != shown && !output::out_while_read(&frame)?
        {
            return Ok(Answer::Yes);
        } else if let Some(timeout) = args
            .timeout
            .filter(|timeout| began.elapsed() >= timeout.std())
        {
            bail!(
                "{} has not stopped after {timeout}; it goes on by itself",
                spread.run
            );
        }
        shown = frame;
        tokio::time::sleep(POLL.std()).await;
        match spread.again().await {
            Ok(newer) => spread = newer,
            Err(error) if error.downcast_ref().is_some_and(ApiError::is_transient) => {}
            Err(error) => return Err(error),
        }
    }
    show(args, &spread, connection).await
}

/// Whether there is nothing more to wait for, and how things stand.
async fn glance(spread: &Spread) -> (bool, String) {
    if let Some(fleet) = &spread.fleet {
        let status = fleet.status.clone().unwrap_or_default();
        let waiting = status
            .waiting_for
            .as_ref()
            .map(|waiting| format!("; {}", waiting.message))
            .unwrap_or_default();
        return (
            fleet.has_settled(),
            line(format!("{}: {}{waiting}", status.phase, progress(&status))) + "\n",
        );
    }
    let seen = spread
        .gather_runs(|_, run| async move { Ok(run.has_settled()) })
        .await;
    let parts = seen.iter().map(|(row, _)| match &row.error {
        Some(error) => format!("{} unknown ({error})", row.cluster),
        None => format!(
            "{} {} {}/{}",
            row.cluster, row.phase, row.counts.verified, row.counts.total
        ),
    });
    let frame = line(parts.collect::<Vec<String>>().join(", ")) + "\n";
    let is_nowhere = seen.iter().all(|(_, is_settled)| is_settled.is_none());
    (
        is_nowhere || seen.iter().all(|(_, is_settled)| *is_settled == Some(true)),
        frame,
    )
}

async fn show(
    args: &StatusArgs,
    spread: &Spread,
    connection: &Connection,
) -> anyhow::Result<Answer> {
    let Some(stored) = &spread.fleet else {
        let (rows, verdicts) = gather(spread).await;
        args.output
            .print(&json!({"clusters": rows}), &fleet::table(&rows))?;
        return Ok((note_gaps(&rows) && !verdicts.contains(&Some(false))).into());
    };
    let mut stored = stored.clone();
    stored.metadata.managed_fields = None;
    let format = args.output.format;
    if format.is_text() {
        output::out(view(&stored, &connection.invocation(), Timestamp::now()))?;
    }
    match format {
        Format::Json => output::json(&stored)?,
        Format::Yaml => output::yaml(&stored)?,
        Format::Table => {}
        Format::Wide | Format::Csv => {
            let (rows, _) = gather(spread).await;
            let table = fleet::table(&rows);
            output::out(if format == Format::Csv {
                table.csv()
            } else {
                format!("\n{}", table.text(true))
            })?;
            note_gaps(&rows);
        }
    }
    Ok(stored.is_fine().into())
}

async fn gather(spread: &Spread) -> (Vec<ClusterRow>, Vec<Option<bool>>) {
    spread
        .gather_runs(|_, run| async move { Ok(run.is_fine()) })
        .await
        .into_iter()
        .unzip()
}
